"""The streaming source, called as Spark calls it, but without a cluster."""

import pickle
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

import pagehop
from bucket import KEYS_PER_PAGE, Bucket
from history import (
    GrowingTable,
    add_column_and_commit,
    applied,
    events_before_their_new_column,
    records,
    rows_at,
    update_json,
)
from pagehop.spark._changes import Offset
from pagehop.spark._source import PagehopSource
from support import table, unordered


class Stream:
    """One run of a query. Another with the same offsets is a restart."""

    def __init__(self, path: Path | str, **options: str) -> None:
        source = pickle.loads(pickle.dumps(PagehopSource({"path": str(path), "changes": "exact", **options})))
        self._driver = source.streamReader(source.schema())
        self._executor = pickle.loads(pickle.dumps(self._driver))

    def latest(self) -> Offset:
        return dict(self._driver.latestOffset())

    def read(self, start: Offset | None, end: Offset) -> pa.Table:
        partitions = self._driver.partitions(start or self._driver.initialOffset(), end)
        parcels = pickle.loads(pickle.dumps(partitions))
        batches = [batch for partition in parcels for batch in self._executor.read(partition)]
        return pa.Table.from_batches(batches) if batches else pa.table({})


@pytest.mark.parametrize("start", [0, 1])
def test_a_full_read_and_then_changes(tmp_path: Path, start: int) -> None:
    accounts = GrowingTable("accounts", start, tmp_path)
    stream = Stream(accounts.path)
    rows: list[str] = []
    offset = None
    for snapshot in [start, 2, 3, 5]:
        accounts.commit_up_to(snapshot)
        end = stream.latest()
        rows = applied(rows, stream.read(offset, end))
        assert rows == rows_at("accounts", snapshot)
        offset = end
    assert stream.latest() == offset


@pytest.mark.parametrize("mode", ["exact", "delta"])
def test_a_replay_gives_the_same_rows_after_later_commits(tmp_path: Path, mode: str) -> None:
    accounts = GrowingTable("accounts", 2, tmp_path)
    stream = Stream(accounts.path, changes=mode)
    first = stream.latest()
    accounts.commit_up_to(4)
    second = stream.latest()
    changes = unordered(stream.read(first, second))
    accounts.commit_up_to(5)

    # Once there is a checkpoint, the option `after` has no say.
    restarted = Stream(accounts.path, changes=mode, after="1")
    assert applied([], restarted.read(None, first)) == rows_at("accounts", 2)
    assert unordered(restarted.read(first, second)) == changes != []


def test_the_offsets_that_checkpoints_hold() -> None:
    offset = {"snapshot": 5, "mode": "delta", "after": 3}
    assert Stream(table("accounts"), changes="Delta", after="3").latest() == offset
    delta = pagehop.changes(table("accounts"), after=3, mode="delta")
    assert unordered(Stream(table("accounts"), changes="delta").read(None, offset)) == unordered(delta)


def test_a_restart_does_not_need_the_snapshot_it_began_after(tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 4, tmp_path)
    first = Stream(accounts.path, after="1").latest()
    accounts.commit_up_to(5)
    accounts.expire_before(4)
    restarted = Stream(accounts.path, after="1")
    assert applied(rows_at("accounts", 4), restarted.read(first, restarted.latest())) == rows_at(
        "accounts", 5
    )


@pytest.mark.parametrize("snapshots", [5, KEYS_PER_PAGE + 5])
def test_an_idle_table_costs_one_request_a_trigger(tmp_path: Path, snapshots: int) -> None:
    accounts = GrowingTable("accounts", 5, tmp_path)
    for number in range(6, snapshots + 1):
        accounts.snapshot_file(number).write_bytes(accounts.snapshot_file(5).read_bytes())
        update_json(accounts.snapshot_file(number), id=number)
    with Bucket(tmp_path) as bucket:
        settings = {f"storage.{name}": value for name, value in bucket.options.items()}
        stream = Stream(bucket.url(accounts.path), **settings)
        assert applied([], stream.read(None, stream.latest())) == rows_at("accounts", 5)
        stream.latest()
        bucket.requests.clear()
        assert [stream.latest()["snapshot"] for _ in range(10)] == [snapshots] * 10
        assert len(bucket.requests) == 10


def test_an_expired_snapshot_stops_it(tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 1, tmp_path)
    stream = Stream(accounts.path)
    first = stream.latest()
    accounts.commit_up_to(5)
    accounts.expire_before(4)
    for start, end in [(None, first), (first, stream.latest())]:
        with pytest.raises(pagehop.SnapshotExpiredError, match="snapshot 1 has expired.*new checkpoint"):
            stream.read(start, end)


def test_a_rollback_stops_it(tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 2, tmp_path)
    stream = Stream(accounts.path)
    first = stream.latest()
    accounts.commit_up_to(5)
    second = stream.latest()
    accounts.roll_back_to(4)
    with pytest.raises(ValueError, match="rolled back"):
        stream.latest()
    restarted = Stream(accounts.path)
    for start, end in [(first, second), (second, restarted.latest())]:
        with pytest.raises(ValueError, match="rolled back"):
            restarted.read(start, end)


def test_other_columns_stop_it_until_it_is_loaded_again(tmp_path: Path) -> None:
    events = events_before_their_new_column(tmp_path)
    stream = Stream(events.path)
    narrow = Stream(events.path, columns="kind")
    first = stream.latest()
    add_column_and_commit(events)
    second = stream.latest()
    assert applied([], stream.read(None, first)) == rows_at("events", 1)
    with pytest.raises(ValueError, match="columns have changed.*device"):
        stream.read(first, second)

    restarted = Stream(events.path)
    assert "device" in restarted.read(None, first).column_names
    assert len(records(narrow.read(first, second))) == restarted.read(first, second).num_rows > 0


def test_a_dropped_column_stops_it(tmp_path: Path) -> None:
    events = events_before_their_new_column(tmp_path)
    stream = Stream(events.path, columns="visitor", after="1")
    add_column_and_commit(events)
    update_json(events.path / "schema" / "schema-1", fields=[{"id": 1, "name": "kind", "type": "STRING"}])
    with pytest.raises(ValueError, match="columns have changed.*visitor"):
        stream.read(None, stream.latest())


def test_a_checkpoint_of_another_mode_is_refused() -> None:
    stream = Stream(table("accounts"), changes="delta")
    with pytest.raises(ValueError, match="a stream of exact, not of delta"):
        stream.read({"snapshot": 1, "mode": "exact"}, stream.latest())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"changes": "true"}, "exact, delta and changelog"),
        ({"snapshot": "1"}, "a stream has no end"),
        ({"after_tag": "launch"}, "not after a tag"),
        ({"after": "1", "after_tag": "launch"}, "at most one of after"),
        ({"after": "3"}, "snapshot 3 is not yet committed"),
    ],
)
def test_a_wrong_option(options: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        Stream(table("events"), **options).latest()


def test_the_option_changes_is_needed() -> None:
    source = PagehopSource({"path": str(table("events"))})
    with pytest.raises(ValueError, match="a stream needs the option 'changes'"):
        source.streamReader(source.schema())
    with pytest.raises(ValueError, match="need the option 'changes'"):
        PagehopSource({"path": str(table("events")), "after": "1"})
