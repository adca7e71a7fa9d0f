"""Writes lineitem as other writers do.

usage: writers.py zstd|snappy|none|duckdb|tpchgen|hive-FILES|parts-FILES SOURCE TARGET
"""

import math
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SUPPLIER_GROUPS = 100


def with_pyarrow(codec: str, source: str, target: str) -> None:
    """Paimon's default layout."""
    pq.write_table(
        pq.read_table(source),
        target,
        row_group_size=3_000_000,
        max_rows_per_page=20_000,
        data_page_version="1.0",
        compression=codec,
        compression_level=1 if codec == "zstd" else None,
        write_page_index=True,
        store_decimal_as_integer=True,
        store_schema=False,
    )


def with_duckdb(source: str, target: str) -> None:
    import duckdb

    duckdb.read_parquet(source).write_parquet(target)


def with_tpchgen(target: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = ["tpchgen-cli", "parquet", "-s", "1", "--tables", "lineitem", "--output-dir", folder]
        subprocess.run(command, check=True)
        shutil.move(Path(folder) / "lineitem.parquet", target)


def as_hive_folder(file_count: int, source: str, target: str) -> None:
    """Two levels of partitions, with one file in each, written with pyarrow's defaults.

    The first level is the same for any number of files, so a filter on it keeps the same rows.
    """
    table = pq.read_table(source)
    day_groups = file_count // SUPPLIER_GROUPS
    suppliers = table["l_suppkey"].to_numpy()
    days = table["l_shipdate"].cast(pa.int32()).to_numpy()
    partitions = suppliers % SUPPLIER_GROUPS * day_groups + days % day_groups

    table = table.combine_chunks().take(np.argsort(partitions, kind="stable"))
    first_row = 0
    for partition, row_count in enumerate(np.bincount(partitions)):
        supplier_group, day_group = divmod(partition, day_groups)
        folder = Path(target, f"supplier_group={supplier_group}", f"day_group={day_group}")
        folder.mkdir(parents=True)
        pq.write_table(table.slice(first_row, row_count), folder / "part-0.parquet")
        first_row += row_count


def as_flat_folder(file_count: int, source: str, target: str) -> None:
    """Equal runs of rows, written with pyarrow's defaults."""
    table = pq.read_table(source)
    file_rows = math.ceil(len(table) / file_count)
    Path(target).mkdir()
    for part in range(file_count):
        pq.write_table(table.slice(part * file_rows, file_rows), Path(target, f"part-{part}.parquet"))


def main(variant: str, source: str, target: str) -> None:
    if variant == "duckdb":
        with_duckdb(source, target)
    elif variant == "tpchgen":
        with_tpchgen(target)
    elif variant.startswith("hive-"):
        as_hive_folder(int(variant.removeprefix("hive-")), source, target)
    elif variant.startswith("parts-"):
        as_flat_folder(int(variant.removeprefix("parts-")), source, target)
    else:
        with_pyarrow(variant, source, target)


if __name__ == "__main__":
    main(*sys.argv[1:])
