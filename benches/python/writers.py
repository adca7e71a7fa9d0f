"""Writes lineitem as other writers do.

usage: writers.py zstd|snappy|none|duckdb|tpchgen SOURCE TARGET
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq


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


def main(variant: str, source: str, target: str) -> None:
    if variant == "duckdb":
        with_duckdb(source, target)
    elif variant == "tpchgen":
        with_tpchgen(target)
    else:
        with_pyarrow(variant, source, target)


if __name__ == "__main__":
    main(*sys.argv[1:])
