"""Changes on a cluster: a range of them, and a stream that fails and restarts."""

from pathlib import Path

import pyarrow as pa
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming.query import StreamingQuery

import pagehop
from history import (
    GrowingTable,
    add_column_and_commit,
    applied,
    commit_time,
    events_before_their_new_column,
    records,
    rows_at,
)
from support import table, unordered


def load(spark: SparkSession, path: Path, **options: str) -> DataFrame:
    return spark.read.format("pagehop").options(**options).load(str(path))


class Sink:
    """Keeps every attempt at a micro-batch, and fails the first attempt at those in `failing`."""

    def __init__(self, checkpoint: Path, failing: set[int]) -> None:
        self.attempts: list[tuple[int, pa.Table]] = []
        self._checkpoint = checkpoint
        self._failing = failing

    def start(self, changes: DataFrame) -> StreamingQuery:
        writer = changes.writeStream.foreachBatch(self._write).trigger(processingTime="200 milliseconds")
        return writer.option("checkpointLocation", str(self._checkpoint)).start()

    def _write(self, frame: DataFrame, batch: int) -> None:
        self.attempts.append((batch, frame.toArrow()))
        if batch in self._failing:
            self._failing.remove(batch)
            raise OSError("the sink is down")


def stream(spark: SparkSession, path: Path, **options: str) -> DataFrame:
    return spark.readStream.format("pagehop").options(changes="exact", **options).load(str(path))


def test_a_stream_loses_and_repeats_nothing_across_restarts(spark: SparkSession, tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 1, tmp_path)
    sink = Sink(tmp_path / "checkpoint", failing={0, 1})
    for next_commit in [4, 5]:
        with pytest.raises(PySparkException, match="the sink is down"):
            sink.start(stream(spark, accounts.path, split_size="1")).processAllAvailable()
        accounts.commit_up_to(next_commit)
    query = sink.start(stream(spark, accounts.path, split_size="1"))
    query.processAllAvailable()
    query.stop()

    batches, changes = zip(*sink.attempts, strict=True)
    assert batches == (0, 0, 1, 1, 2)
    assert changes[0].column_names[0] == "_row_kind"
    assert unordered(changes[0]) == unordered(changes[1])
    assert unordered(changes[2]) == unordered(changes[3])
    assert applied([], changes[1]) == rows_at("accounts", 1)
    assert applied(rows_at("accounts", 1), changes[3]) == rows_at("accounts", 4)
    assert applied(rows_at("accounts", 4), changes[4]) == rows_at("accounts", 5)


def test_a_stream_that_runs_now_and_then(spark: SparkSession, tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 0, tmp_path)
    output = str(tmp_path / "output")
    for snapshot in [2, 2, 5]:
        accounts.commit_up_to(snapshot)
        writer = stream(spark, accounts.path, after="0").writeStream.trigger(availableNow=True)
        writer.option("checkpointLocation", str(tmp_path / "checkpoint")).start(output).awaitTermination()
    parts = [pagehop.changes(accounts.path, after=start, up_to=end) for start, end in [(0, 2), (2, 5)]]
    assert unordered(spark.read.parquet(output).toArrow()) == unordered(
        pa.concat_tables(map(pa.table, parts))
    )


def test_a_running_stream_meets_a_new_column(spark: SparkSession, tmp_path: Path) -> None:
    events = events_before_their_new_column(tmp_path)
    sink = Sink(tmp_path / "checkpoint", failing=set())
    query = sink.start(stream(spark, events.path, after="1", pushdown="true").where("event_id >= 0"))
    query.processAllAvailable()
    assert [changes.num_rows for _, changes in sink.attempts] == [0]
    add_column_and_commit(events)
    with pytest.raises(PySparkException, match="columns have changed"):
        query.awaitTermination(120)


def test_a_range_is_pinned_and_takes_no_filter_from_spark(spark: SparkSession, tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 4, tmp_path)
    frame = load(spark, accounts.path, changes="exact", after="1", pushdown="true")
    changes = records(pagehop.changes(accounts.path, after=1))
    balance = next(row["balance"] for row in changes if row["_row_kind"] == "+U")
    accounts.commit_up_to(5)
    # Pushed down, the filter would make an insert of that update.
    wanted = sorted(repr(row) for row in changes if row["balance"] == balance)
    assert unordered(frame.where(f"balance = {balance}").toArrow()) == wanted
    assert frame.count() == len(changes)


def test_a_range_between_times_and_tags(spark: SparkSession) -> None:
    after_time = commit_time("accounts", 1).isoformat()
    delta = load(spark, table("accounts"), changes="delta", after_time=after_time, snapshot="4")
    alone = pagehop.changes(table("accounts"), after=1, up_to=4, mode="delta")
    assert unordered(delta.toArrow()) == unordered(alone)

    to_launch = load(spark, table("events"), changes="exact", after="0", tag="launch")
    assert applied([], to_launch.toArrow()) == rows_at("events", 1)
    with pytest.raises(PySparkException, match="needs one of the options after"):
        load(spark, table("events"), changes="exact").collect()
