"""Runs DuckDB, Polars and pyarrow on single files for the suite: a JSON request on each line in, an answer out.

Each uses one thread and gives Arrow batches. What needs no data is prepared before the clock starts.
"""

import functools
import json
import operator
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

Request = dict[str, Any]
Scan = Callable[[], Iterable[Any]]

BATCH_ROWS = 65536  # They are quicker with this than with 8,192.
NULL_DIGEST = 0x9E3779B9
OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def conditions(request: Request, schema: Any, column: Callable[[str], Any], is_in: str, literal: Any) -> Any:
    """The filter as an expression of Polars or pyarrow, or None.

    `column` and `literal` make the library's expressions, and `is_in` names its method for a list.
    """
    parts = []
    for condition in request["workload"]["filter"]:
        name = condition["column"]
        values = pa.array(condition["values"]).cast(schema.field(name).type)
        if condition["operator"] == "LIKE":
            # Only Polars is asked. It has no LIKE, and these patterns have nothing to escape.
            parts.append(column(name).str.contains(values[0].as_py().strip("%").replace("%", ".*")))
        elif len(values) > 1:
            parts.append(getattr(column(name), is_in)(values.to_pylist()))
        else:
            parts.append(OPERATORS[condition["operator"]](column(name), literal(values[0])))
    return functools.reduce(operator.and_, parts) if parts else None


def with_pyarrow(request: Request) -> Scan:
    fields = pq.read_schema(request["path"])
    keep = conditions(request, fields, pc.field, "isin", lambda value: value)
    columns = request["workload"]["columns"] or None
    # pyarrow cannot filter string views, which some files ask for.
    schema = pa.schema(
        field.with_type(pa.string()) if field.type == pa.string_view() else field for field in fields
    )
    return lambda: ds.dataset(request["path"], schema).to_batches(
        columns=columns, filter=keep, batch_size=BATCH_ROWS, use_threads=False
    )


def with_polars(request: Request, source: str | bytes | None = None) -> Scan:
    import polars as pl

    schema = pq.read_schema(request["path"])
    keep = conditions(request, schema, pl.col, "is_in", lambda value: pl.lit(value.as_py()))

    def scan() -> Iterable[Any]:
        frame = pl.scan_parquet(source or request["path"])
        if keep is not None:
            frame = frame.filter(keep)
        return [frame.select(request["workload"]["columns"] or pl.all()).collect()]

    return scan


def with_polars_from_memory(request: Request) -> Scan:
    return with_polars(request, content_of(request["path"]))


@functools.lru_cache(maxsize=1)
def content_of(path: str) -> bytes:
    return Path(path).read_bytes()


def with_duckdb(request: Request) -> Scan:
    import duckdb

    connection = duckdb.connect(config={"threads": 1})
    return lambda: duckdb_batches(connection.read_parquet(request["path"]), request)


def with_duckdb_table(request: Request) -> Scan:
    connection = database_of(request["path"])
    return lambda: duckdb_batches(connection.table("copied"), request)


@functools.lru_cache(maxsize=1)
def database_of(path: str) -> Any:
    """The file's rows in a table in memory, where DuckDB leaves them uncompressed."""
    import duckdb

    connection = duckdb.connect(config={"threads": 1})
    connection.read_parquet(path).create("copied")
    return connection


def duckdb_batches(relation: Any, request: Request) -> Iterable[Any]:
    columns = ", ".join(request["workload"]["columns"]) or "*"
    return relation.filter(request["sql"] or "true").select(columns).to_arrow_reader(BATCH_ROWS)


def sequence_digests(parts: Any, offsets: Any) -> Any:
    """For the parts between each two offsets: 257 times their sum, plus their count."""
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(parts, dtype=np.uint64)])
    return np.diff(running[offsets]) * np.uint64(257) + np.diff(offsets).astype(np.uint64)


def digests(array: Any) -> Any:
    """The same digests as worker/src/checksum.rs."""
    kind = array.type
    window = slice(array.offset, array.offset + len(array))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        values = sequence_digests(digests(array.values), array.offsets.to_numpy())
    elif pa.types.is_decimal(kind):
        values = np.frombuffer(array.buffers()[1], np.uint64)[::2][window]
    elif pa.types.is_primitive(kind):
        values = np.frombuffer(array.buffers()[1], f"<i{kind.bit_width // 8}")[window].astype(np.uint64)
    else:
        text = array.cast(pa.large_string())
        offsets = np.frombuffer(text.buffers()[1], np.int64)[text.offset :][: len(text) + 1]
        data = np.frombuffer(text.buffers()[2] or b"", np.uint8)
        values = sequence_digests(data[offsets[0] : offsets[-1]], offsets - offsets[0])
    return np.where(array.is_null().to_numpy(zero_copy_only=False), np.uint64(NULL_DIGEST), values)


def checksum(results: Iterable[Any]) -> dict[str, int]:
    count = 0
    total = 0
    for result in results:
        table = result.to_arrow() if hasattr(result, "to_arrow") else pa.table(result)
        for batch in table.to_batches():
            if len(batch) == 0:
                continue
            rows = np.zeros(len(batch), np.uint64)
            for column in batch.columns:
                rows = (rows + digests(column)) * np.uint64(0x9E3779B97F4A7C15)
                rows ^= rows >> np.uint64(29)
            count += len(batch)
            total += int(rows.sum())
    return {"rows": count, "in_any_order": total % 2**64}


def seconds(scan: Scan) -> float:
    started = time.perf_counter()
    for _ in scan():
        pass
    return time.perf_counter() - started


def quickest(peer: str, ways: dict[str, Scan]) -> Scan:
    if len(ways) == 1:
        return next(iter(ways.values()))
    times = {name: min(seconds(scan), seconds(scan)) for name, scan in ways.items()}
    way = min(times, key=lambda name: times[name])
    print(f"{peer} is quickest with: {way}", file=sys.stderr)
    return ways[way]


def serve(scan_of: Callable[[Request], Scan]) -> None:
    """Answers the suite's requests until its input ends."""
    for line in sys.stdin:
        request = json.loads(line)
        scan = scan_of(request)
        answer = seconds(scan) if request["question"] == "seconds" else checksum(scan())
        print(json.dumps(answer), flush=True)


def serve_quickest(ways_of: Callable[[Request], dict[str, Scan]]) -> None:
    """The same, where a peer has several ways to run a workload. Its first request picks the quickest."""
    chosen: dict[tuple[str, str, str], Scan] = {}

    def scan_of(request: Request) -> Scan:
        key = (request["peer"], request["path"], request["workload"]["name"])
        if key not in chosen:
            chosen[key] = quickest(request["peer"], ways_of(request))
        return chosen[key]

    serve(scan_of)


def main() -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"
    pa.set_cpu_count(1)
    pa.set_io_thread_count(1)
    peers: dict[str, Callable[[Request], Scan]] = {
        "pyarrow": with_pyarrow,
        "polars": with_polars,
        "polars from memory": with_polars_from_memory,
        "duckdb": with_duckdb,
        "duckdb table": with_duckdb_table,
    }
    serve(lambda request: peers[request["peer"]](request))


if __name__ == "__main__":
    main()
