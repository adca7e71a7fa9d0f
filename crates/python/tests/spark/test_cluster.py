"""Executors give the answer of a single process, whatever happens meanwhile."""

import json
import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

import pagehop
from store import Store
from support import ROW_COUNT, copy_before_commit, expected, table, unordered

PUSHDOWN = "spark.sql.python.filterPushdown.enabled"


def load(spark: SparkSession, path: Path | str, **options: str) -> DataFrame:
    return spark.read.format("pagehop").options(**options).load(str(path))


@pytest.mark.parametrize("name", ["orders", "events", "accounts", "totals"])
def test_a_table(spark: SparkSession, name: str) -> None:
    rows = load(spark, table(name), split_size="1").toArrow()
    assert unordered(rows) == unordered(pagehop.scan(table(name))) == unordered(expected(name))


def test_a_file_with_columns_and_a_condition(spark: SparkSession, numbers_file: Path) -> None:
    frame = load(spark, numbers_file, columns="point.x, id", where="id < 3 OR id > 39990", pushdown="true")
    alone = pagehop.scan(numbers_file, columns=["point.x", "id"], where="(id < 3 OR id > 39990) AND id > 0")
    assert unordered(frame.where("id > 0").toArrow()) == unordered(alone)


def test_a_tag_whose_snapshot_has_expired(spark: SparkSession, tmp_path: Path) -> None:
    copy_before_commit("events", 0, tmp_path / "events")
    rows = load(spark, tmp_path / "events", tag="launch").toArrow()
    assert unordered(rows) == unordered(expected("events", "tag-launch.parquet"))


def test_storage_options_reach_the_executors(spark: SparkSession, store: Store) -> None:
    assert load(spark, store.url, **{"storage.token": "letmein"}).count() == ROW_COUNT
    assert store.authorizations == {"Bearer letmein"}


def test_queries_on_one_frame_do_not_share_filters(spark: SparkSession) -> None:
    frame = load(spark, table("orders"))
    regions = expected("orders")["region"].to_pylist()
    east = frame.where("region = 'east'")
    assert east.count() == regions.count("east")
    assert frame.count() == len(regions)
    assert east.union(frame).union(frame.where("region = 'west'")).count() == 2 * len(regions)


def test_pushed_filters_rule_out_splits(spark: SparkSession) -> None:
    def orders(region: str) -> DataFrame:
        return load(spark, table("orders"), split_size="1", pushdown="true").where(f"region = '{region}'")

    where = "region = 'east'"
    assert unordered(orders("east").toArrow()) == unordered(pagehop.scan(table("orders"), where=where))
    assert orders("east").rdd.getNumPartitions() == len(
        pagehop.plan(table("orders"), where=where, split_size=1)
    )
    assert orders("north").count() == 0


def test_spark_filters_when_pushdown_is_off(spark: SparkSession, numbers_file: Path) -> None:
    spark.conf.set(PUSHDOWN, "false")
    try:
        assert [row.id for row in load(spark, numbers_file).where("id = 7").collect()] == [7]
    finally:
        spark.conf.set(PUSHDOWN, "true")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("snapshot-id", "1", "unknown option 'snapshot-id'"),
        ("snapshot", "first", "snapshot: expected an integer"),
        ("as_of", "2026-01-01", "as_of: the time needs a time zone"),
        ("as_of", "2001-01-01T00:00:00Z", "there is no snapshot as old"),
        ("columns", '"price', "columns: expected names"),
        ("pushdown", "yes", "pushdown: expected true or false"),
    ],
)
def test_a_wrong_option_fails_the_load(spark: SparkSession, name: str, value: str, message: str) -> None:
    with pytest.raises(PySparkException, match=message):
        load(spark, table("orders"), **{name: value})


def test_a_schema_of_the_callers_is_refused(spark: SparkSession) -> None:
    with pytest.raises(PySparkException, match="the schema comes from the data"):
        spark.read.format("pagehop").schema("price INT").load(str(table("orders"))).collect()


def test_a_frame_keeps_its_snapshot_and_schema(spark: SparkSession, tmp_path: Path) -> None:
    folder = tmp_path / "events"
    commit = copy_before_commit("events", 1, folder)
    frame = load(spark, folder)
    alone = pagehop.scan(folder)
    # The columns were altered after that snapshot, and now are again.
    assert "device" in frame.columns and "device" not in expected("events", "snapshot-1.parquet").column_names
    schema = json.loads((folder / "schema" / "schema-1").read_text())
    (folder / "schema" / "schema-2").write_text(
        json.dumps({**schema, "id": 2, "fields": schema["fields"][:2]})
    )
    commit()
    assert unordered(frame.toArrow()) == unordered(alone)


def test_an_executor_dies_and_a_snapshot_is_committed_mid_job(spark: SparkSession, tmp_path: Path) -> None:
    folder = tmp_path / "orders"
    busy = tmp_path / "busy"
    gate = tmp_path / "gate"
    busy.mkdir()
    commit = copy_before_commit("orders", 2, folder)
    frame = load(spark, folder, split_size="1")

    def hold_at_the_gate(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        # A task's Python is forked by a daemon, whose parent is the executor.
        executor = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1]
        for batch in batches:
            yield batch
            (busy / executor).touch()
            while not gate.exists():
                time.sleep(0.05)

    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(frame.mapInArrow(hold_at_the_gate, frame.schema).toArrow)
        try:
            while len(executors := os.listdir(busy)) < 2:
                assert not job.done(), job.result()
                time.sleep(0.05)
            assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executors[0]}/cmdline").read_bytes()
            commit()
            os.kill(int(executors[0]), signal.SIGKILL)
        finally:
            gate.touch()
        assert unordered(job.result()) == unordered(expected("orders", "snapshot-2.parquet"))
    assert unordered(load(spark, folder).toArrow()) == unordered(expected("orders"))
