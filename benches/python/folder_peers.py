"""Runs DuckDB and Polars on folders of Hive partitions, by the line protocol of peers.py.

usage: folder_peers.py THREADS

Each reader is told the types of the partitions, may return rows in any order, and runs in the quickest of
several ways. Every run lists the folder and reads the footers anew.
"""

import functools
import os
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from peers import BATCH_ROWS, Request, Scan, conditions, serve_quickest


def first_file(request: Request) -> Path:
    return next(Path(request["path"]).rglob("*.parquet"))


def partition_keys(request: Request) -> list[str]:
    """All are integers."""
    folders = first_file(request).relative_to(request["path"]).parent.parts
    return [folder.partition("=")[0] for folder in folders]


def pattern_by_level(request: Request) -> str:
    """A pattern for all files, with a star for each level of folders."""
    levels = "*/" * len(partition_keys(request))
    return f"{request['path']}/{levels}*.parquet"


def duckdb_ways(request: Request, threads: int) -> dict[str, Scan]:
    import duckdb

    settings: dict[str, Any] = {
        "threads": threads,
        "preserve_insertion_order": False,
        "enable_external_file_cache": False,
    }
    connection: Any = duckdb.connect(config=settings)
    connection.execute("SET parquet_metadata_cache = false")
    columns = ", ".join(request["workload"]["columns"])
    types = ", ".join(f"'{key}': BIGINT" for key in partition_keys(request))

    def query(pattern: str) -> str:
        files = f"read_parquet('{pattern}', hive_partitioning = true, hive_types = {{{types}}})"
        return f"SELECT {columns} FROM {files} WHERE {request['sql']}"

    by_level = query(pattern_by_level(request))
    any_depth = query(f"{request['path']}/**/*.parquet")
    # `execute` copies the rows once more than `sql` does, and warns of it. It may still be the quicker.
    warnings.filterwarnings("ignore", "Arrow output on a DB-API result")
    return {
        "a stream": lambda: connection.sql(by_level).to_arrow_reader(BATCH_ROWS),
        "a table": lambda: [connection.sql(by_level).to_arrow_table(BATCH_ROWS)],
        "a table, by execute": lambda: [connection.execute(by_level).to_arrow_table(BATCH_ROWS)],
        "a table, with **": lambda: [connection.sql(any_depth).to_arrow_table(BATCH_ROWS)],
    }


def polars_ways(request: Request, threads: int) -> dict[str, Scan]:
    # Polars reads this when it is first imported.
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import polars as pl

    keys = partition_keys(request)
    schema = pq.read_schema(first_file(request))
    for key in keys:
        schema = schema.append(pa.field(key, pa.int64()))
    keep = conditions(request, schema, pl.col, "is_in", lambda value: pl.lit(value.as_py()))
    types = dict.fromkeys(keys, pl.Int64)

    def scan(source: str, engine: Any, parallel: Any) -> Iterable[Any]:
        frame = pl.scan_parquet(source, hive_partitioning=True, hive_schema=types, parallel=parallel)
        return [frame.filter(keep).select(request["workload"]["columns"]).collect(engine=engine)]

    folder = request["path"]
    pattern = pattern_by_level(request)
    return {
        "the folder, streaming": functools.partial(scan, folder, "streaming", "auto"),
        "the folder, streaming, not prefiltered": functools.partial(scan, folder, "streaming", "columns"),
        "the folder, in memory": functools.partial(scan, folder, "in-memory", "auto"),
        "a pattern, streaming": functools.partial(scan, pattern, "streaming", "auto"),
    }


def main(threads: int) -> None:
    peers = {"duckdb": duckdb_ways, "polars": polars_ways}
    serve_quickest(lambda request: peers[request["peer"]](request, threads))


if __name__ == "__main__":
    main(int(sys.argv[1]))
