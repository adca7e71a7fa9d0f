"""The Spark source of version 0.1.0, used as a program written against it would.

Never edit this file: a change that breaks it breaks such programs. For that reason it shares no code with
the other tests.
"""

import json
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from datetime import datetime, time, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

import pagehop.spark

TESTS = Path(__file__).parents[1]
TABLES = TESTS.parents[2] / "format-tests" / "tables"
ORDERS = TABLES / "orders" / "table"
# Three row groups of ten rows: `id` from 0, `name` as "row 0", `point` as {x: id % 3, y: -id}, and `at`,
# an INT96 timestamp of `id` days after 1970.
NUMBERS = TESTS / "release" / "numbers.parquet"


@pytest.fixture(scope="module")
def session() -> Iterator[SparkSession]:
    """A process has one session at most, so this takes a running one if there is one."""
    running = SparkSession.getActiveSession()
    if running is not None:
        pagehop.spark.register(spark=running)
        yield running
        return
    builder = (
        SparkSession.builder.master("local[1]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.python.filterPushdown.enabled", "true")
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "PYSPARK_PYTHON", sys.executable)
        patch.setitem(os.environ, "SPARK_LOCAL_IP", "127.0.0.1")
        with builder.getOrCreate() as started:
            pagehop.spark.register(spark=started)
            yield started


def load(session: SparkSession, path: Path | str, **options: str) -> DataFrame:
    return session.read.format("pagehop").options(**options).load(str(path))


def unordered(rows: pa.Table) -> list[str]:
    return sorted(map(repr, rows.to_pylist()))


def expected(table: str, answer: str) -> list[str]:
    """What Java Paimon read from a sample table."""
    return unordered(pq.read_table(TABLES / table / "expected" / f"{answer}.parquet"))


def test_a_file_has_a_task_for_each_row_group(session: SparkSession, tmp_path: Path) -> None:
    (tmp_path / "year=2024").mkdir()
    frame = load(session, shutil.copy(NUMBERS, tmp_path / "year=2024"))
    assert frame.dtypes == [
        ("id", "bigint"),
        ("name", "string"),
        ("point", "struct<x:bigint,y:bigint>"),
        ("at", "timestamp_ntz"),
    ]
    assert frame.rdd.getNumPartitions() == 3
    assert sorted(row.id for row in frame.collect()) == list(range(30))


def test_columns_and_where(session: SparkSession, tmp_path: Path) -> None:
    pq.write_table(pa.table({"a,b": [1, 2], "c": [3, 4], "p": [{"x": 5, "y": 6}] * 2}), tmp_path / "f")
    frame = load(session, tmp_path / "f", columns='p.y, "a,b"', where="c = 4")
    assert frame.toArrow().to_pylist() == [{"p": {"y": 6}, "a,b": 2}]


def test_revisions_of_a_table(session: SparkSession, tmp_path: Path) -> None:
    millis = json.loads((ORDERS / "snapshot" / "snapshot-2").read_text())["timeMillis"]
    as_of = datetime.fromtimestamp(0, timezone.utc) + timedelta(milliseconds=millis)
    branched = shutil.copytree(ORDERS, tmp_path / "orders")
    branch = shutil.copytree(ORDERS, branched / "branch" / "branch-old")
    (branch / "snapshot" / "snapshot-4").unlink()
    (branch / "snapshot" / "snapshot-3").unlink()
    (branch / "snapshot" / "LATEST").write_text("2")
    cases = [
        (ORDERS, {}, expected("orders", "latest")),
        (ORDERS, {"snapshot": "1"}, expected("orders", "snapshot-1")),
        (ORDERS, {"as_of": as_of.isoformat().replace("+00:00", "Z")}, expected("orders", "snapshot-2")),
        (TABLES / "events" / "table", {"tag": "launch"}, expected("events", "tag-launch")),
        (branched, {"branch": "old"}, expected("orders", "snapshot-2")),
    ]
    for path, options, answer in cases:
        assert unordered(load(session, path, **options).toArrow()) == answer


def test_split_size_and_pushdown_which_is_off_by_default(session: SparkSession) -> None:
    def tasks(**options: str) -> int:
        return load(session, ORDERS, **options).where("region = 'east'").rdd.getNumPartitions()

    every_split = tasks(split_size="1")
    assert tasks() < every_split
    assert tasks(split_size="1", pushdown="false") == every_split
    assert tasks(split_size="1", pushdown="TRUE") < every_split


def test_storage_options(session: SparkSession) -> None:
    authorizations = set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            authorizations.add(self.headers["Authorization"])
            self.send_error(403)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with pytest.raises(PySparkException, match="PermissionError"):
                load(session, f"http://127.0.0.1:{server.server_port}/f.parquet", **{"storage.token": "key"})
        finally:
            server.shutdown()
    assert authorizations == {"Bearer key"}


def test_types_that_spark_lacks(session: SparkSession, tmp_path: Path) -> None:
    types = {
        pa.uint8(): "smallint",
        pa.uint16(): "int",
        pa.uint32(): "bigint",
        pa.uint64(): "decimal(20,0)",
        pa.float16(): "float",
        pa.binary(2): "binary",
        pa.dictionary(pa.int8(), pa.string()): "string",
        pa.timestamp("ms"): "timestamp_ntz",
        pa.timestamp("ns", "+09:00"): "timestamp",
        pa.duration("s"): "interval day to second",
    }
    columns = {str(arrow): pa.nulls(1, arrow) for arrow in types}
    pq.write_table(pa.table({**columns, "clock": [time(12)]}), tmp_path / "f")
    with pytest.raises(PySparkException, match="NotImplementedError.*clock"):
        load(session, tmp_path / "f")
    frame = load(session, tmp_path / "f", columns=",".join(f'"{name}"' for name in columns))
    assert [name for _, name in frame.dtypes] == list(types.values())


@pytest.mark.parametrize(
    ("name", "value"),
    [("no_such_option", "1"), ("snapshot", "first"), ("as_of", "2026-01-01"), ("pushdown", "maybe")],
)
def test_a_wrong_option_fails_the_load(session: SparkSession, name: str, value: str) -> None:
    with pytest.raises(PySparkException, match=f"ValueError.*{name}"):
        load(session, ORDERS, **{name: value})
