"""Planning a scan as splits for other processes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from pagehop import _arguments, _native
from pagehop._arguments import Blobs, InputSpec, Paths, Query, Source, Strings, SystemTable, TimeUnit
from pagehop._filters.parameters import Parameters
from pagehop._filters.where import Where, filtered
from pagehop._native import Input, Scan, Storage

# A password may have a slash in it, so `host:80/a@b` and `user:pass/word@host` differ only by the digits.
_URL_WITH_USER = re.compile(r"[^/]*://(?:[^/]*|[^/]*:(?!\d+/).*)@")
_AZURE_CONTAINER = re.compile(r"(?:abfs|wasb)s?://[^/:@]*@", re.IGNORECASE)


class Split(ABC):
    """A part of a scan. It can be pickled and read anywhere, any number of times, and holds no secret."""

    # Stored pickles name this module's subclasses and their fields, so neither may be renamed or moved.

    estimated_rows: int
    """About how many rows it has before filtering and merging."""

    def read(
        self,
        *,
        threads: int = 1,
        open_files: int | None = None,
        storage_options: Mapping[str, str] | None = None,
    ) -> Scan:
        """Its rows. The `storage_options` given to `plan` are not remembered."""
        resources = _arguments.with_resources(Query(), threads, None, open_files)
        return self._read(resources, Storage(_arguments.settings(storage_options)))

    @abstractmethod
    def _read(self, resources: Query, storage: Storage) -> Scan: ...

    def __repr__(self) -> str:
        return f"<pagehop.Split of about {self.estimated_rows} rows>"


@dataclass(repr=False)
class _TableSplit(Split):
    encoded: bytes
    estimated_rows: int

    def _read(self, resources: Query, storage: Storage) -> Scan:
        return _native.read_table_split(self.encoded, resources, storage)


@dataclass(repr=False)
class DatasetSplit(Split):
    """Some of a dataset's files, or a part of one."""

    encoded: bytes
    estimated_rows: int
    checks_first: bool
    """Whether `read` itself fails if a file has changed, and not only the first batch from that file."""

    def _read(self, resources: Query, storage: Storage) -> Scan:
        return _native.read_dataset_split(self.encoded, resources, storage, self.checks_first)


@dataclass(repr=False)
class _FileSplit(Split):
    """A row group, as version 0.1.0 pickled it.

    `plan` still makes these for a file with two columns of one name, which a dataset cannot tell apart.
    """

    source: Source
    query: Query
    fingerprint: int
    estimated_rows: int

    def _read(self, resources: Query, storage: Storage) -> Scan:
        opened = Input(InputSpec(locations=(self.source.location,)), storage)
        if opened.fingerprint() != self.fingerprint:
            raise OSError(f"{self.source.location}: the file has changed since the scan was planned")
        return opened.scan(replace(self.query, threads=resources.threads))


@dataclass(repr=False)
class _MetadataSplit(Split):
    """All of a system table that shows metadata, which its reader opens again."""

    spec: InputSpec
    query: Query
    estimated_rows: int

    def _read(self, resources: Query, storage: Storage) -> Scan:
        return Input(self.spec, storage).scan(self.query)


def plan(
    path: Paths,
    *,
    columns: Iterable[str] | None = None,
    where: "Where | None" = None,
    params: Parameters | None = None,
    partitions: bool = True,
    partition_types: Mapping[str, str] | None = None,
    snapshot: int | None = None,
    tag: str | None = None,
    as_of: datetime | None = None,
    branch: str | None = None,
    system_table: SystemTable | None = None,
    strings: Strings = "view",
    int96_unit: TimeUnit | None = None,
    blobs: Blobs = "stored",
    split_size: int | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> list[Split]:
    """Divides a scan into splits that share no row. The arguments are those of `scan`.

    The splits of a table or of many files cover about `split_size` stored bytes each, 128 MiB by default.
    A single file's are its row groups, and a table's metadata is one split.
    """
    query = replace(
        _arguments.query(columns, strings, int96_unit, blobs),
        split_size=_arguments.number("split_size", split_size, least=1),
    )
    spec = _arguments.input_spec(
        path,
        partitions=partitions,
        partition_types=partition_types,
        snapshot=snapshot,
        tag=tag,
        as_of=as_of,
        branch=branch,
        system_table=system_table,
    )
    opened = open_for_planning(spec, _arguments.settings(storage_options))
    query = filtered(query, opened, where, params)
    if opened.kind() == "metadata":
        return metadata_splits(opened, spec, query)
    if opened.kind() != "files":
        return table_splits(opened, query)
    fingerprint = opened.fingerprint()
    row_groups = opened.row_groups_if_names_repeat(query)
    if fingerprint is None or row_groups is None:
        return list(dataset_splits(opened, query))
    source = Source(spec.locations[0])
    return [
        _FileSplit(source, replace(query, rows=[(start, end)]), fingerprint, end - start)
        for start, end in row_groups
    ]


def open_for_planning(spec: InputSpec, settings: dict[str, str]) -> Input:
    refuse_credentials(spec)
    return Input(spec, Storage(settings))


def refuse_credentials(spec: InputSpec) -> None:
    for location in spec.locations:
        has_user = _URL_WITH_USER.match(location) and not _AZURE_CONTAINER.match(location)
        if _arguments.is_url(location) and has_user:
            raise ValueError("path: splits would carry the URL's credentials; give them as storage options")


def splits_of(opened: Input, query: Query) -> list[Split]:
    return list(dataset_splits(opened, query)) if opened.kind() == "files" else table_splits(opened, query)


def table_splits(table: Input | _native.Changes, query: Query) -> list[Split]:
    return [_TableSplit(encoded, rows) for encoded, rows in table.plan(query)]


def metadata_splits(metadata: Input, spec: InputSpec, query: Query) -> list[Split]:
    metadata.scan(query)  # A wrong column fails now, and not in the reader.
    rows = sum(map(len, metadata.scan(Query(columns=[]))))
    # A snapshot's id would take the other branch as it was at that commit.
    return [_MetadataSplit(spec if metadata.has_two_branches() else pinned_spec(metadata, spec), query, rows)]


def pinned_spec(opened: Input, spec: InputSpec) -> InputSpec:
    """What opens the same snapshot and schema as `spec` did, whatever is committed meanwhile."""
    version = opened.table_version()
    assert version is not None, "only a table has versions"
    snapshot, schema_id = version
    spec = replace(spec, as_of=None, schema_id=schema_id)
    # A tag outlives the expiry of its snapshot, which the id does not.
    return replace(spec, snapshot=snapshot) if spec.tag is None else spec


def dataset_splits(files: Input, query: Query) -> list[DatasetSplit]:
    is_single_file = files.fingerprint() is not None
    return [DatasetSplit(encoded, rows, checks_first=is_single_file) for encoded, rows in files.plan(query)]


def narrowed(splits: list[DatasetSplit], conditions: list[str]) -> list[Split]:
    """The same splits under further conditions, without those whose partition values these rule out."""
    remaining = _native.filter_dataset_splits([split.encoded for split in splits], conditions)
    kept: list[Split] = []
    for split, left in zip(splits, remaining, strict=True):
        if left is not None:
            encoded, rows = left
            kept.append(replace(split, encoded=encoded, estimated_rows=rows))
    return kept
