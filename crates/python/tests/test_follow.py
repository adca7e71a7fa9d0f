"""Following gives each snapshot once, whatever ends a poll."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

import pagehop
from bucket import Bucket
from history import (
    GrowingTable,
    add_column_and_commit,
    applied,
    events_before_their_new_column,
    kinds,
    rows_at,
    update_json,
)
from support import table, unordered


@pytest.mark.parametrize("start", [0, 2])
def test_a_full_read_and_then_each_snapshot(tmp_path: Path, start: int) -> None:
    accounts = GrowingTable("accounts", start, tmp_path)
    follower = pagehop.follow(accounts.path)
    accounts.commit_up_to(5)
    rows: list[str] = []
    for snapshot in range(max(start, 1), 6):
        changes = next(follower)
        assert changes.to_snapshot == snapshot
        rows = applied(rows, changes)
        assert rows == rows_at("accounts", snapshot)
    assert follower.poll() is None


@pytest.mark.parametrize("mode", ["exact", "delta"])
def test_resuming_after_a_snapshot(mode: Any) -> None:
    query: dict[str, Any] = {
        "mode": mode,
        "layout": "binlog",
        "columns": ["balance"],
        "where": "account_id > 3",
    }
    follower = pagehop.follow(table("accounts"), after=3, **query)
    given = list(iter(follower.poll, None))
    assert [(changes.from_snapshot, changes.to_snapshot) for changes in given] == [(3, 4), (4, 5)]
    alone = pagehop.changes(table("accounts"), after=3, up_to=4, **query)
    assert unordered(given[0]) == unordered(given[0].plan()[0].read()) == unordered(alone) != []


def test_iteration_waits_for_a_commit_and_lets_python_run(tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 1, tmp_path)
    with Bucket(tmp_path) as bucket:
        url = bucket.url(accounts.path)
        follower = pagehop.follow(url, after=1, poll_interval=0.1, storage_options=bucket.options)
        assert follower.poll() is None
        bucket.requests.clear()
        assert follower.poll() is None
        assert len(bucket.requests) == 1

        threading.Timer(0.3, accounts.commit_up_to, [2]).start()
        assert next(follower).to_snapshot == 2
        assert len(bucket.requests) < 20


def test_threads_share_the_snapshots_out() -> None:
    follower = pagehop.follow(table("accounts"), after=0)
    with ThreadPoolExecutor(5) as threads:
        given = threads.map(lambda _: next(follower).to_snapshot, range(5))
    assert sorted(given) == [1, 2, 3, 4, 5]


def test_expiry_is_an_error_and_skips_nothing(tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 1, tmp_path)
    follower = pagehop.follow(accounts.path, after=1)
    assert follower.poll() is None
    accounts.commit_up_to(5)
    accounts.expire_before(4)
    for _ in range(2):
        with pytest.raises(pagehop.SnapshotExpiredError, match="has expired; the earliest is 4"):
            follower.poll()


def test_an_exception_loses_no_snapshot(tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 2, tmp_path)
    follower = pagehop.follow(accounts.path, mode="changelog")
    with warnings.catch_warnings(), pytest.raises(pagehop.ReadWarning):
        warnings.simplefilter("error")
        follower.poll()
    with pytest.warns(pagehop.ReadWarning):
        again = follower.poll()
    assert again is not None
    assert applied([], again) == rows_at("accounts", 2)


def test_new_columns_appear(tmp_path: Path) -> None:
    events = events_before_their_new_column(tmp_path)
    follower = pagehop.follow(events.path)
    add_column_and_commit(events)
    assert "device" not in pa.schema(next(follower)).names
    added = next(follower)
    assert "device" in pa.schema(added).names
    assert kinds(added) == {"+I"}


def test_a_dropped_column_stops_it_at_that_snapshot(tmp_path: Path) -> None:
    events = events_before_their_new_column(tmp_path)
    follower = pagehop.follow(events.path, after=1, columns=["visitor"])
    add_column_and_commit(events)
    update_json(events.path / "schema" / "schema-1", fields=[{"id": 1, "name": "kind", "type": "STRING"}])
    for _ in range(2):
        with pytest.raises(ValueError, match="visitor"):
            follower.poll()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"after": "launch"}, TypeError, "after: expected an integer"),
        ({"poll_interval": 0}, ValueError, "poll_interval: expected"),
        ({"poll_interval": float("nan")}, ValueError, "poll_interval: expected"),
        ({"poll_interval": "1s"}, TypeError, "poll_interval: expected"),
        ({"mode": "diff"}, ValueError, "exact, delta and changelog"),
        ({"where": "nothing = 1"}, ValueError, "nothing"),
    ],
)
def test_a_wrong_call_fails_at_once(arguments: dict[str, Any], error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        pagehop.follow(table("accounts"), **arguments)
