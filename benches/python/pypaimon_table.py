"""Writes lineitem as a table of five runs with pypaimon, whose files have no page indexes.

usage: pypaimon_table.py SOURCE TARGET
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pypaimon import CatalogFactory, Schema

UPDATING_RUNS = 4
UPDATED_SHARE = 0.1


def commit(table: Any, rows: pa.Table) -> None:
    builder = table.new_batch_write_builder()
    writer = builder.new_write()
    writer.write_arrow(rows)
    builder.new_commit().commit(writer.prepare_commit())
    writer.close()


def main(source: str, target: str) -> None:
    rows = pq.read_table(source)
    random = np.random.default_rng(1)
    with tempfile.TemporaryDirectory(dir=Path(target).parent) as warehouse:
        catalog = CatalogFactory.create({"warehouse": warehouse})
        catalog.create_database("bench", False)
        keys = ["l_orderkey", "l_linenumber"]
        schema = Schema.from_pyarrow_schema(rows.schema, primary_keys=keys, options={"bucket": "1"})
        catalog.create_table("bench.lineitem", schema, False)
        table = catalog.get_table("bench.lineitem")

        commit(table, rows)
        part_key = rows.schema.get_field_index("l_partkey")
        for run in range(1, UPDATING_RUNS + 1):
            updated = rows.filter(random.random(len(rows)) < UPDATED_SHARE)
            commit(table, updated.set_column(part_key, "l_partkey", pc.add(updated["l_partkey"], run)))
        shutil.move(Path(warehouse, "bench.db", "lineitem"), target)


if __name__ == "__main__":
    main(*sys.argv[1:])
