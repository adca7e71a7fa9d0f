"""What has changed in a table: between two snapshots, or with each new one."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from pagehop import _arguments, _native, _plan
from pagehop._arguments import Blobs, End, InputSpec, Layout, Mode, Path, Point, Query, Strings, TimeUnit
from pagehop._filters.parameters import Parameters
from pagehop._filters.where import Where, filtered
from pagehop._native import Batch, Input, Storage
from pagehop._plan import Split

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa


class Changes:
    """The changes between two snapshots. Consume them as a `Scan`, or `plan` them for other processes.

    The first column is each row's kind: `+I`, `-U`, `+U` or `-D`.
    """

    def __init__(self, found: _native.Changes, spec: InputSpec, query: Query) -> None:
        self._found = found
        self._spec = spec
        self._query = query
        self._scan = found.scan(query)

    @property
    def from_snapshot(self) -> int:
        """The snapshot that they start from. 0 is the table before its first commit."""
        return self._found.ends()[0]

    @property
    def to_snapshot(self) -> int:
        """The snapshot that they lead to. Once they are dealt with, resume with this as `after`."""
        return self._found.ends()[1]

    @property
    def metrics(self) -> dict[str, int]:
        """The work done and avoided so far by the latest pass."""
        return self._scan.metrics

    def plan(self, *, split_size: int | None = None) -> list[Split]:
        """Divides them into splits of about `split_size` stored bytes, 128 MiB by default.

        All changes of a key are in one split. Each split applies a `limit` to its own rows.
        """
        _plan.refuse_credentials(self._spec)
        query = replace(self._query, split_size=_arguments.number("split_size", split_size, least=1))
        return _plan.table_splits(self._found, query)

    def to_arrow(self, *, progress: bool = False) -> "pa.Table":
        """As `Scan.to_arrow`."""
        return self._scan.to_arrow(progress=progress)

    def to_polars(self, *, progress: bool = False) -> "pl.DataFrame":
        """As `Scan.to_polars`."""
        return self._scan.to_polars(progress=progress)

    def to_pandas(self, *, progress: bool = False) -> "pd.DataFrame":
        """As `Scan.to_pandas`."""
        return self._scan.to_pandas(progress=progress)

    def __arrow_c_schema__(self) -> object:
        return self._scan.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._scan.__arrow_c_stream__(requested_schema)

    def __iter__(self) -> Iterator[Batch]:
        return iter(self._scan)

    def __repr__(self) -> str:
        return f"<pagehop.Changes from snapshot {self.from_snapshot} to {self.to_snapshot}>"


class Follower:
    """An endless iterator over the `Changes` of one snapshot after another, which waits for each commit.

    After an exception, Ctrl-C included, it is where it was, and can be asked again.
    """

    def __init__(
        self,
        table: Input,
        spec: InputSpec,
        query: Query,
        *,
        after: int | None,
        mode: str,
        layout: str,
        poll_interval: float,
    ) -> None:
        self._table = table
        self._spec = spec
        self._query = query
        self._after = _arguments.number("after", after)
        self._mode = _arguments.required_text("mode", mode)
        self._layout = _arguments.required_text("layout", layout)
        self._poll_interval = _arguments.seconds("poll_interval", poll_interval)
        self._follower: _native.Follower | None = None
        self._lock = threading.Lock()
        # A wrong column fails now, and not at the next commit, which may be hours away.
        no_changes(table, mode, layout).scan(query)

    def poll(self) -> Changes | None:
        """The next changes, or `None` if their snapshot is not yet committed. It does not wait for that.

        Raises:
            SnapshotExpiredError: The table no longer has a snapshot that they need.
        """
        with self._lock:
            follower = self._follower or self._table.follow(self._after, self._mode, self._layout)
            # It may move past changes that an exception then keeps from the caller, so only success keeps it.
            self._follower = None
            found = follower.poll()
            changes = None
            if found is not None:
                changes = Changes(found, self._spec, self._query)
                self._after = changes.to_snapshot
            self._follower = follower
            return changes

    def __iter__(self) -> "Follower":
        return self

    def __next__(self) -> Changes:
        while (changes := self.poll()) is None:
            time.sleep(self._poll_interval)
        return changes

    def __repr__(self) -> str:
        position = "before its full read" if self._after is None else f"after snapshot {self._after}"
        return f"<pagehop.Follower {position}>"


def changes(
    path: Path,
    *,
    after: Point,
    up_to: Point | None = None,
    mode: Mode = "exact",
    layout: Layout = "row_kind",
    columns: Iterable[str] | None = None,
    where: "Where | None" = None,
    params: Parameters | None = None,
    limit: int | None = None,
    branch: str | None = None,
    strings: Strings = "view",
    int96_unit: TimeUnit | None = None,
    blobs: Blobs = "stored",
    threads: int | None = None,
    batch_size: int | None = None,
    open_files: int | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> Changes:
    """Finds two snapshots of a Paimon table. The changes between them are read when the result is consumed.

    Exact changes are those of the rows that `scan` gives with the same `columns` and `where`. The arguments
    that are not listed here are those of `scan`.

    Args:
        path: The table's folder, as a path or a URL.
        after: Where to start: a snapshot's id, a tag's name, or a time with a time zone. 0 is the table
            before its first commit.
        up_to: Where to end, in the same way. By default, at the latest snapshot.
        mode: "exact" for what turns the rows of one end into those of the other. "delta" and "changelog" for
            the records that the commits between them have stored in data files and in changelog files.
        layout: "row_kind" for the column `_row_kind` and then the table's. "audit_log" and "binlog" for the
            columns of Paimon's system tables of those names.

    Raises:
        SnapshotExpiredError: The table no longer has a snapshot that they need.
    """
    query = replace(
        _arguments.query(columns, strings, int96_unit, blobs),
        limit=_arguments.number("limit", limit),
    )
    query = _arguments.with_resources(query, threads, batch_size, open_files)
    start = _arguments.end("after", after)
    end = End() if up_to is None else _arguments.end("up_to", up_to)
    spec = _arguments.table_spec(path, branch)
    table = Input(spec, Storage(_arguments.settings(storage_options)))
    return between(table, spec, filtered(query, table, where, params), start, end, mode, layout)


def between(
    table: Input, spec: InputSpec, query: Query, start: End, end: End, mode: str, layout: str
) -> Changes:
    mode = _arguments.required_text("mode", mode)
    layout = _arguments.required_text("layout", layout)
    return Changes(table.changes(start, end, mode, layout), spec, query)


def follow(
    path: Path,
    *,
    after: int | None = None,
    poll_interval: float = 1.0,
    mode: Mode = "exact",
    layout: Layout = "row_kind",
    columns: Iterable[str] | None = None,
    where: "Where | None" = None,
    params: Parameters | None = None,
    branch: str | None = None,
    strings: Strings = "view",
    int96_unit: TimeUnit | None = None,
    blobs: Blobs = "stored",
    threads: int | None = None,
    batch_size: int | None = None,
    open_files: int | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> Follower:
    """Follows a Paimon table. The result yields the `Changes` of each snapshot, once and in order.

    The arguments that are not listed here are those of `changes`.

    Args:
        after: Begins with the snapshot after the one with this id. By default, it begins with a full read:
            the rows of the latest snapshot, as inserts.
        poll_interval: How many seconds iteration waits before it looks for a new snapshot again.
    """
    query = _arguments.query(columns, strings, int96_unit, blobs)
    query = _arguments.with_resources(query, threads, batch_size, open_files)
    spec = _arguments.table_spec(path, branch)
    table = Input(spec, Storage(_arguments.settings(storage_options)))
    query = filtered(query, table, where, params)
    return Follower(table, spec, query, after=after, mode=mode, layout=layout, poll_interval=poll_interval)


def no_changes(table: Input, mode: str, layout: str) -> _native.Changes:
    """An empty range in the schema of `table`, which tells the columns that its changes have."""
    version = table.table_version()
    nothing = End(snapshot=0, schema_id=None if version is None else version[1])
    # Both stored modes have the same columns, and a table without a changelog is to be warned of only once.
    return table.changes(nothing, nothing, "delta" if mode == "changelog" else mode, layout)
