"""Copies of tables that grow and expire, and how to apply their changes."""

import json
import shutil
from collections import Counter
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import pyarrow as pa

from support import copy_before_commit, expected, table, unordered


class GrowingTable:
    """A copy of a checked-in table as it was at a snapshot."""

    def __init__(self, name: str, snapshot: int, folder: Path) -> None:
        self.name = name
        self.path = folder / name
        self.latest = snapshot
        copy_before_commit(name, snapshot, self.path)

    def commit_up_to(self, snapshot: int) -> None:
        for number in range(self.latest + 1, snapshot + 1):
            # A follower on another thread must not see half a file.
            shutil.copy(table(self.name) / "snapshot" / f"snapshot-{number}", self.path / "pending")
            (self.path / "pending").rename(self.snapshot_file(number))
        self._set_latest(snapshot)

    def roll_back_to(self, snapshot: int) -> None:
        for number in range(snapshot + 1, self.latest + 1):
            self.snapshot_file(number).unlink()
        self._set_latest(snapshot)

    def expire_before(self, snapshot: int) -> None:
        for number in range(1, snapshot):
            self.snapshot_file(number).unlink(missing_ok=True)
        (self.path / "snapshot" / "EARLIEST").write_text(str(snapshot))

    def snapshot_file(self, snapshot: int) -> Path:
        return self.path / "snapshot" / f"snapshot-{snapshot}"

    def _set_latest(self, snapshot: int) -> None:
        self.latest = snapshot
        (self.path / "snapshot" / "LATEST").write_text(str(snapshot))


def events_before_their_new_column(folder: Path) -> GrowingTable:
    """The table `events` at snapshot 1. `add_column_and_commit` goes on from there."""
    events = GrowingTable("events", 1, folder)
    (events.path / "schema" / "schema-1").unlink()
    return events


def add_column_and_commit(events: GrowingTable) -> None:
    shutil.copy(table("events") / "schema" / "schema-1", events.path / "schema")
    events.commit_up_to(2)


def update_json(path: Path, **fields: object) -> None:
    path.write_text(json.dumps({**json.loads(path.read_text()), **fields}))


def commit_time(name: str, snapshot: int) -> datetime:
    millis = json.loads((table(name) / "snapshot" / f"snapshot-{snapshot}").read_text())["timeMillis"]
    return datetime.fromtimestamp(0, timezone.utc) + timedelta(milliseconds=millis)


def rows_at(name: str, snapshot: int) -> list[str]:
    """The rows that Java's Paimon read."""
    return unordered(expected(name, f"snapshot-{snapshot}.parquet")) if snapshot else []


def records(changes: object) -> list[dict[str, Any]]:
    return list(pa.table(changes).to_pylist())


def kinds(changes: object) -> set[str]:
    return set(pa.table(changes).column(0).to_pylist())


def applied(rows: list[str], changes: object) -> list[str]:
    """`rows` after exact changes, which must retract only what is there."""
    counts = Counter(rows)
    for row in records(changes):
        is_retraction = row.pop("_row_kind") in ("-U", "-D")
        counts[repr(row)] += -1 if is_retraction else 1
        assert counts[repr(row)] >= 0, row
    return sorted(counts.elements())
