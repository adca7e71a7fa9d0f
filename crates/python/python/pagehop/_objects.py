"""Datasets and tables, which keep their connections, their metadata and a cache between reads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, SupportsIndex

from pagehop import _arguments, _changes, _plan, _shards
from pagehop._arguments import End, InputSpec, Layout, Mode, Paths, Point, Query, SystemTable
from pagehop._changes import Changes, Follower
from pagehop._explain import Explanation, explanation
from pagehop._native import Input, Scan
from pagehop._origin import Connection, Origin
from pagehop._plan import Split
from pagehop._relation import ReadOptions, Relation
from pagehop._shards import Shard

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Unpack

_LOCATIONS_SHOWN = 3


class _Stored(Relation):
    """Rows in data files."""

    def __init__(self, opened: Input, origin: Origin, spec: InputSpec) -> None:
        super().__init__(opened)
        self._origin = origin
        self._spec = spec

    def take(self, positions: Iterable[SupportsIndex], **options: Unpack[ReadOptions]) -> Scan:
        """The rows at these positions, in this order and as often as they are named.

        Positions count from 0 in the order of `scan()`. It takes no `where`.
        """
        if options.get("where") is not None:
            raise ValueError("where: rows are taken by their positions alone")
        return self._watched(self._opened.take(_arguments.positions(positions), self._query(**options)))

    def explain(self, *, limit: int | None = None, **options: Unpack[ReadOptions]) -> Explanation:
        """What such a scan would read. It reads metadata and indexes, and no page."""
        return explanation(self._opened.explain(self._query(limit, **options)))

    def plan(
        self, *, split_size: int | None = None, seed: int | None = None, **options: Unpack[ReadOptions]
    ) -> list[Split]:
        """Splits that share no row, as `pagehop.plan` gives them. With a `seed`, they come shuffled."""
        splits = _plan.splits_of(self._opened, self._planned_query(split_size, options))
        return _shards.shuffled(splits, _arguments.number("seed", seed))

    def shards(
        self,
        count: int,
        *,
        split_size: int | None = None,
        seed: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> list[Shard]:
        """Exactly `count` shards with about as many rows each, which together have every row once.

        A `seed` shuffles the splits among and within the shards, though not the rows within a split. The same
        arguments give the same shards in every process. By default, `split_size` is chosen to balance them.
        """
        count = _arguments.required_number("count", count, least=1)
        query = self._planned_query(split_size, options)
        return _shards.shards(self._opened, query, count, _arguments.number("seed", seed))

    def read(self, split: Split, *, threads: int = 1, open_files: int | None = None) -> Scan:
        """The rows of one of its splits or shards, read with its own connections, credentials and cache."""
        if not isinstance(split, Split):
            raise TypeError(f"split: expected a Split or a Shard, not {type(split).__name__}")
        resources = _arguments.with_resources(Query(), threads, None, open_files)
        return self._watched(split._read(resources, self._opened.storage))

    def _planned_query(self, split_size: int | None, options: ReadOptions) -> Query:
        _plan.refuse_credentials(self._spec)
        if "batch_size" in options:
            raise TypeError("batch_size: splits do not keep it")
        return replace(
            self._query(**options), split_size=_arguments.number("split_size", split_size, least=1)
        )


class Dataset(_Stored):
    """One Parquet file, or many. `pagehop.open` makes one.

    It lists each folder and reads each footer once, when a read first needs it, so open it again to see new files.
    Its pickle has the `storage_options`, and opens the same locations anew.
    """

    def __reduce__(self) -> tuple[object, ...]:
        return open_in, (self._origin, self._spec)

    def _heading(self) -> list[str]:
        locations = self._opened.shown_locations()
        heading = f"pagehop.Dataset at {', '.join(locations[:_LOCATIONS_SHOWN])}"
        if len(locations) > _LOCATIONS_SHOWN:
            heading += f" and {len(locations) - _LOCATIONS_SHOWN:,} more"
        is_whole_schema = self._opened.fingerprint() is not None or self._spec.schema is not None
        return [heading if is_whole_schema else f"{heading}, whose first file has"]


class Table(_Stored):
    """A Paimon table at one snapshot, which later commits do not change. `pagehop.open` and `Catalog` make one.

    Its rows are not sorted, but come in the same order every time. Its pickle has the `storage_options` and any catalog's options, and opens
    the same snapshot.
    """

    @property
    def location(self) -> str:
        """Its folder."""
        return self._opened.shown_locations()[0]

    @property
    def snapshot_id(self) -> int | None:
        """The snapshot that it reads. `None` before the table's first commit."""
        return self._version()[0]

    @property
    def schema_id(self) -> int:
        return self._version()[1]

    @property
    def primary_keys(self) -> list[str]:
        """The columns of the primary key. An append table has none."""
        return self._opened.table_facts()["primary_keys"]

    @property
    def partition_keys(self) -> list[str]:
        return self._opened.table_facts()["partition_keys"]

    @property
    def options(self) -> dict[str, str]:
        return self._opened.table_facts()["options"]

    def at(
        self,
        *,
        snapshot: int | None = None,
        tag: str | None = None,
        as_of: datetime | None = None,
        branch: str | None = None,
    ) -> Table:
        """The same table at another snapshot, by default its branch's latest. Both share connections and cache."""
        branch = self._spec.branch if branch is None else branch
        spec = _arguments.at_revision(self._spec, snapshot, tag, as_of, branch)
        return Table(self._origin.open(spec), self._origin, spec)

    def latest(self) -> Table:
        """The same table with all that has been committed since."""
        return self.at()

    def system_table(self, name: SystemTable) -> Relation:
        """One of Paimon's system tables, such as "snapshots" or "files"."""
        opened = self._opened.system_table(_arguments.required_text("name", name).removeprefix("$"))
        return _as_object(opened, self._origin, replace(self._spec, system_table=name.removeprefix("$")))

    def lookup(self, keys: Any, **options: Unpack[ReadOptions]) -> Scan:
        """The rows with these primary keys, in no promised order. A key that is absent or deleted gives none.

        `keys` is a list of values, of tuples in the order of `primary_keys`, or of dicts. It may also be a mapping
        of columns, or a table of pyarrow, Polars or pandas. It needs pyarrow.
        """
        from pagehop._keys import encode_keys

        if not self.primary_keys:
            raise ValueError(f"{self.location}: the table has no primary key to look up")
        key_columns = self._opened.scan(Query(columns=self.primary_keys, exact_names=True, strings="utf8"))
        return self._watched(self._opened.lookup(encode_keys(keys, key_columns), self._query(**options)))

    def changes(
        self,
        after: Point,
        up_to: Point | None = None,
        *,
        mode: Mode = "exact",
        layout: Layout = "row_kind",
        limit: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> Changes:
        """As `pagehop.changes`, but by default they end at this table's own snapshot."""
        if up_to is not None:
            end = _arguments.end("up_to", up_to)
        elif self._spec.tag is not None:
            end = End(tag=self._spec.tag, schema_id=self.schema_id)
        else:
            end = End(snapshot=self.snapshot_id or 0, schema_id=self.schema_id)
        query = self._query(limit, **options)
        return _changes.between(
            self._opened, self._spec, query, _arguments.end("after", after), end, mode, layout
        )

    def follow(
        self,
        after: int | None = None,
        *,
        poll_interval: float = 1.0,
        mode: Mode = "exact",
        layout: Layout = "row_kind",
        **options: Unpack[ReadOptions],
    ) -> Follower:
        """As `pagehop.follow`. Without `after`, it begins with the rows of this table's own snapshot."""
        query = self._query(**options)
        return Follower(
            self._opened,
            self._spec,
            query,
            after=after,
            mode=mode,
            layout=layout,
            poll_interval=poll_interval,
        )

    def __reduce__(self) -> tuple[object, ...]:
        if self.snapshot_id is None or self._opened.has_two_branches():
            raise TypeError(
                "a table without a commit, or with a fallback or primary branch, would have other rows when opened "
                "again; pickle its shards instead"
            )
        return open_in, (self._origin, _plan.pinned_spec(self._opened, self._spec))

    def _version(self) -> tuple[int | None, int]:
        version = self._opened.table_version()
        assert version is not None, "every table has a version"
        return version

    def _heading(self) -> list[str]:
        state = "with no commit yet" if self.snapshot_id is None else f"snapshot {self.snapshot_id}"
        if self._spec.branch is not None:
            state += f" of the branch {self._spec.branch}"
        lines = [f"pagehop.Table at {self.location}, {state}"]
        if self._opened.table_facts()["is_system_table"]:
            lines.append("a system table of it: $ro or $row_tracking")
        if self.primary_keys:
            lines.append(f"primary key: {', '.join(self.primary_keys)}")
        if self.partition_keys:
            lines.append(f"partitioned by: {', '.join(self.partition_keys)}")
        return lines


def open(
    path: Paths,
    *,
    partitions: bool = True,
    partition_types: Mapping[str, str] | None = None,
    schema: pa.Schema | None = None,
    snapshot: int | None = None,
    tag: str | None = None,
    as_of: datetime | None = None,
    branch: str | None = None,
    storage_options: Mapping[str, str] | None = None,
    cache_size: int | None = None,
) -> Any:
    """Opens a Paimon table as a `Table`, and a Parquet file, folder, glob or list as a `Dataset`.

    A path such as `TABLE$files` gives that system table, as a `Relation`. The arguments that are not listed here are
    those of `scan`.

    Args:
        schema: Fixes a dataset's columns, partition columns among them, so that no footer is read to find them.
        cache_size: The bytes of metadata and decompressed pages that it keeps between reads. By default, 128 MiB.
    """
    spec = _arguments.input_spec(
        _arguments.with_home_expanded(path),
        partitions=partitions,
        partition_types=partition_types,
        snapshot=snapshot,
        tag=tag,
        as_of=as_of,
        branch=branch,
        system_table=None,
    )
    if schema is not None:
        spec = replace(spec, is_list=True, schema=_arguments.encoded_schema(schema))
    return open_in(Connection(storage_options, cache_size), spec)


def open_in(origin: Origin, spec: InputSpec) -> Relation:
    """Stored pickles name this function."""
    return _as_object(origin.open(spec), origin, spec)


def _as_object(opened: Input, origin: Origin, spec: InputSpec) -> Relation:
    match opened.kind():
        case "files":
            return Dataset(opened, origin, spec)
        case "rows":
            return Table(opened, origin, spec)
    return Relation(opened)
