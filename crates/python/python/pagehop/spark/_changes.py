"""A table's changes as splits: those of a range for `spark.read`, and of micro-batches for `readStream`."""

from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from pagehop import _native, _plan
from pagehop._arguments import End, InputSpec, Query
from pagehop._changes import no_changes
from pagehop._native import Input, SnapshotExpiredError, Storage
from pagehop._plan import Split
from pagehop.spark import _types
from pagehop.spark._options import ChangeOptions, Options

Offset = dict[str, Any]
"""Where a micro-batch ends. Checkpoints hold these, so the keys have to keep their names and meanings.

- `snapshot`: the last snapshot that it covers.
- `mode`: the mode of the changes.
- `after`: the snapshot that the stream began after. It is absent if the stream began with a full read.

Spark does not store the offset that a stream starts from, but asks for it again when it replays the first
micro-batch. So that one is empty, and the end alone says what the first micro-batch is.
"""

_LAYOUT = "row_kind"


@dataclass(repr=False)
class PinnedChanges:
    """The schema that `load()` found, and the snapshot at which a range ends.

    `load()` cannot tell a range from a stream. So it does not look for the start, which may have expired long
    before a stream restarts from its checkpoint.
    """

    schema: pa.Schema
    settings: dict[str, str]
    spec: InputSpec
    query: Query
    options: ChangeOptions
    snapshot: int
    schema_id: int

    def splits(self, conditions: list[str]) -> list[Split]:
        assert not conditions, "a condition would give other changes, and not only fewer"
        if self.options.after is None:
            raise ValueError("a range of changes needs one of the options after, after_tag and after_time")
        # A tag outlives the expiry of its snapshot, which the id does not.
        end = End(snapshot=self.snapshot) if self.spec.tag is None else End(tag=self.spec.tag)
        end = replace(end, schema_id=self.schema_id)
        found = self.open().changes(self.options.after, end, self.options.mode, _LAYOUT)
        if found.ends()[1] != self.snapshot:
            raise OSError(f"{self.location}: the tag was replaced after the DataFrame was made")
        return self.splits_of(found)

    @property
    def location(self) -> str:
        return self.spec.locations[0]

    def open(self, snapshot: int | None = None) -> Input:
        """The table at this snapshot or the latest, in the pinned schema unless the snapshot's is newer."""
        spec = replace(self.spec, snapshot=snapshot, tag=None, as_of=None, schema_id=self.schema_id)
        return Input(spec, Storage(self.settings))

    def splits_of(self, found: _native.Changes) -> list[Split]:
        """Plans changes, if they have the columns of the DataFrame."""
        try:
            schema = pa.schema(found.scan(self.query))
        except ValueError as error:
            # The options were right for the columns that `load()` found.
            raise self._columns_changed(str(error)) from None
        columns = _types.spark_schema(schema)
        loaded = _types.spark_schema(self.schema)
        if columns != loaded:
            raise self._columns_changed(f"from {loaded.simpleString()} to {columns.simpleString()}")
        return _plan.table_splits(found, self.query)

    def _columns_changed(self, how: str) -> ValueError:
        return ValueError(
            f"{self.location}: the table's columns have changed ({how}); call load() again. "
            "A stream can then go on from its checkpoint"
        )


def pin_changes(options: Options, changes: ChangeOptions) -> PinnedChanges:
    table = _plan.open_for_planning(options.spec, options.settings)
    schema = pa.schema(no_changes(table, changes.mode, _LAYOUT).scan(options.query))
    version = table.table_version()
    assert version is not None, "only a table has changes"
    snapshot, schema_id = version
    return PinnedChanges(
        schema, options.settings, options.spec, options.query, changes, snapshot or 0, schema_id
    )


class MicroBatches:
    """Finds and plans the micro-batches of a stream. A micro-batch's rows depend only on its two offsets."""

    def __init__(self, pinned: PinnedChanges) -> None:
        self._pinned = pinned
        self._mode = pinned.options.mode
        self._after = None if pinned.options.after is None else pinned.options.after.snapshot
        self._table = pinned.open()
        self._latest = 0
        self._watcher: _native.Follower | None = None

    def latest_offset(self) -> Offset:
        # A poll of an idle table is one request, however many a listing of its snapshots would take.
        if self._watcher is None or self._has_new_snapshot(self._watcher):
            self._latest = self._follow(self._latest).latest_snapshot()
            self._watcher = self._follow(self._latest)

        offset: Offset = {"snapshot": self._latest, "mode": self._mode}
        if self._after is not None:
            if self._after > self._latest:
                raise ValueError(
                    f"after: snapshot {self._after} is not yet committed; the latest is {self._latest}"
                )
            offset["after"] = self._after
        return offset

    def splits(self, start: Offset, end: Offset) -> list[Split]:
        stored_mode = (start or end)["mode"]
        if stored_mode != self._mode:
            # The modes report a commit at different snapshots, so rows would be lost or repeated.
            raise ValueError(f"changes: the checkpoint is of a stream of {stored_mode}, not of {self._mode}")
        after: int | None = start["snapshot"] if start else end.get("after")
        last: int = end["snapshot"]
        if last == (after or 0):
            return []

        try:
            found = self._full_read(last) if after is None else self._follow(after).poll(up_to=last)
        except SnapshotExpiredError as error:
            raise SnapshotExpiredError(
                f"{error}. The stream cannot go on without losing changes; start one with a new checkpoint"
            ) from None
        if found is None or found.ends()[1] != last:
            raise ValueError(
                f"{self._pinned.location}: the checkpoint is at snapshot {max(after or 0, last)}, which the "
                "table has not reached; it has been rolled back, or is another table"
            )
        return self._pinned.splits_of(found)

    def _has_new_snapshot(self, watcher: _native.Follower) -> bool:
        try:
            return watcher.poll() is not None
        except SnapshotExpiredError:
            # Only newer snapshots make one expire. Whether the stream needs it shows when it is planned.
            return True

    def _full_read(self, snapshot: int) -> _native.Changes | None:
        # Opening the snapshot would not tell one that has expired from one that never was.
        self._table.changes(End(snapshot=0), End(snapshot=snapshot), "exact", _LAYOUT)
        return self._pinned.open(snapshot).follow(None, self._mode, _LAYOUT).poll()

    def _follow(self, after: int) -> _native.Follower:
        return self._table.follow(after, self._mode, _LAYOUT)
