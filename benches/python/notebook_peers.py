"""Runs TPC-H's query 6 as it is written in a notebook, by the line protocol of peers.py.

A peer is named "SOURCE in LIBRARY". The library, Polars or DuckDB, computes the sum, and the source reads
the rows. Every run opens the table or folder anew, and uses the cores that the process is given.

pypaimon needs an older pyarrow and Polars than the other sources, so each source imports its own package.
"""

import functools
import itertools
import os
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any

import duckdb
import polars as pl

from peers import BATCH_ROWS, Request, Scan, serve_quickest

POLARS_FILTER = (
    (pl.col("l_shipdate") >= date(1994, 1, 1))
    & (pl.col("l_shipdate") < date(1995, 1, 1))
    & pl.col("l_discount").is_between(Decimal("0.05"), Decimal("0.07"))
    & (pl.col("l_quantity") < 24)
)
POLARS_SUM = (pl.col("l_extendedprice") * pl.col("l_discount")).sum()

SQL_SUM = "SELECT sum(l_extendedprice * l_discount) FROM lineitem"
SQL_QUERY = f"""
    {SQL_SUM}
    WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
      AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24
"""

CORES = len(os.sched_getaffinity(0))
CONNECTION: Any = duckdb.connect(config={"threads": CORES})


def query_in_polars(frame: Any, engine: Any = "auto") -> Iterable[Any]:
    return [frame.filter(POLARS_FILTER).select(POLARS_SUM).collect(engine=engine)]


def query_in_duckdb(lineitem: Any, sql: str = SQL_QUERY) -> Iterable[Any]:
    """DuckDB finds `lineitem` by its name among the variables."""
    return [CONNECTION.sql(sql).to_arrow_table()]


def pagehop_ways(path: str, library: str) -> dict[str, Scan]:
    import pagehop

    if library == "Polars":
        return {"its defaults": lambda: query_in_polars(pagehop.open(path).lazy())}
    return {"its defaults": lambda: query_in_duckdb(pagehop.open(path).to_arrow_dataset())}


def scan_parquet_ways(path: str, library: str) -> dict[str, Scan]:
    def scan(engine: str, parallel: Any) -> Iterable[Any]:
        # The query names no partition column, so Polars is spared parsing them.
        return query_in_polars(pl.scan_parquet(path, hive_partitioning=False, parallel=parallel), engine)

    engines = ["streaming", "in-memory"]
    modes = ["auto", "columns", "row_groups", "prefiltered", "none"]
    return {
        f"{engine}, parallel={mode}": functools.partial(scan, engine, mode)
        for engine, mode in itertools.product(engines, modes)
    }


def open_with_pypaimon(path: str) -> Any:
    from pypaimon.table.file_store_table import FileStoreTable

    return FileStoreTable.from_path(path)


def plain_pypaimon_ways(path: str, library: str) -> dict[str, Scan]:
    """pypaimon learns nothing of the query, and reads the whole table."""

    def scan() -> Iterable[Any]:
        builder = open_with_pypaimon(path).new_read_builder()
        splits = builder.new_scan().plan().splits()
        # Its `to_duckdb` only registers this table.
        table = builder.new_read().to_arrow(splits)
        if library == "Polars":
            return query_in_polars(polars_frame(table))
        return query_in_duckdb(table)

    return {"its defaults": scan}


def polars_frame(table: Any) -> Any:
    frame: Any = pl.from_arrow(table, rechunk=False)
    return frame.lazy()


def pypaimon_predicate(builder: Any) -> Any:
    conditions = [
        builder.greater_or_equal("l_shipdate", date(1994, 1, 1)),
        builder.less_than("l_shipdate", date(1995, 1, 1)),
        builder.between("l_discount", Decimal("0.05"), Decimal("0.07")),
        builder.less_than("l_quantity", Decimal("24.00")),
    ]
    return builder.and_predicates(conditions)


def refuse_fallback(reason: str, *details: object, **options: object) -> None:
    """pypaimon would go on with its Python reader, at times without a word."""
    raise RuntimeError(f"pypaimon's native reader has not run: {reason}")


def tuned_pypaimon_ways(path: str, library: str) -> dict[str, Scan]:
    """pypaimon is given the predicate and the projection, which leaves only the sum to the library."""

    def scan(reader: str, batch_rows: int, output: str) -> Iterable[Any]:
        options = {
            "read.native.enabled": str(reader == "native").lower(),
            "read.batch-size": str(batch_rows),
            # It reads each split on one thread, so each file gets its own.
            "source.split.target-size": "1 mb",
        }
        builder = open_with_pypaimon(path).copy(options).new_read_builder()
        builder = builder.with_filter(pypaimon_predicate(builder.new_predicate_builder()))
        builder = builder.with_projection(["l_extendedprice", "l_discount"])
        splits = builder.new_scan().plan().splits()
        if len(splits) < CORES:
            raise RuntimeError(f"pypaimon has {len(splits)} splits for {CORES} cores")
        read = builder.new_read()
        if reader == "native":
            read._native_fallback = refuse_fallback
        if output == "stream":
            return query_in_duckdb(read.to_arrow_batch_reader(splits, parallelism=CORES), SQL_SUM)
        table = read.to_arrow(splits, parallelism=CORES)
        if library == "Polars":
            return [polars_frame(table).select(POLARS_SUM).collect()]
        return query_in_duckdb(table, SQL_SUM)

    outputs = ["table"] if library == "Polars" else ["table", "stream"]
    return {
        f"the {reader} reader, batches of {rows}, as a {output}": functools.partial(
            scan, reader, rows, output
        )
        for reader, rows, output in itertools.product(["Python", "native"], [8192, BATCH_ROWS], outputs)
    }


def ways_of(request: Request) -> dict[str, Scan]:
    sources = {
        "pagehop": pagehop_ways,
        "scan_parquet": scan_parquet_ways,
        "plain pypaimon": plain_pypaimon_ways,
        "tuned pypaimon": tuned_pypaimon_ways,
    }
    source, library = request["peer"].split(" in ")
    return sources[source](os.path.abspath(request["path"]), library)


if __name__ == "__main__":
    serve_quickest(ways_of)
