from collections.abc import Iterator
from typing import final

from pagehop._arguments import End, InputSpec, Query

__all__ = [
    "VERSION",
    "Batch",
    "Changes",
    "CorruptDataError",
    "Follower",
    "Input",
    "ReadWarning",
    "Scan",
    "SnapshotExpiredError",
    "filter_dataset_splits",
    "read_dataset_split",
    "read_table_split",
]

VERSION: str

class CorruptDataError(OSError):
    """A file or table breaks its format or contradicts itself."""

class SnapshotExpiredError(LookupError):
    """Changes need a snapshot that the table no longer has."""

class ReadWarning(UserWarning):
    """Something that does not stop a read, such as an unknown storage option or an ignored file."""

@final
class Scan:
    """The rows of a scan. Pass it to anything that takes an Arrow stream, or iterate over its batches."""

    def __arrow_c_schema__(self) -> object: ...
    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...
    def __iter__(self) -> Iterator[Batch]: ...
    @property
    def metrics(self) -> dict[str, int]:
        """The work done and avoided so far by the latest pass."""

@final
class Batch:
    """Some rows. Pass it to anything that takes an Arrow array, such as `pyarrow.record_batch`."""

    def __arrow_c_array__(self, requested_schema: object | None = None) -> tuple[object, object]: ...
    def __len__(self) -> int: ...

@final
class Input:
    def __new__(cls, spec: InputSpec, settings: dict[str, str]) -> Input: ...
    def table_version(self) -> tuple[int | None, int] | None: ...
    def fingerprint(self) -> int | None: ...
    def row_groups_if_names_repeat(self, query: Query) -> list[tuple[int, int]] | None: ...
    def plan(self, query: Query) -> list[tuple[bytes, int]]: ...
    def scan(self, query: Query) -> Scan: ...
    def changes(self, after: End, up_to: End, mode: str, layout: str) -> Changes: ...
    def system_table(self, name: str) -> Changes: ...
    def follow(self, after: int | None, mode: str, layout: str) -> Follower: ...

@final
class Changes:
    def ends(self) -> tuple[int, int]: ...
    def plan(self, query: Query) -> list[tuple[bytes, int]]: ...
    def scan(self, query: Query) -> Scan: ...

@final
class Follower:
    def poll(self, up_to: int | None = None) -> Changes | None: ...
    def latest_snapshot(self) -> int: ...

def read_table_split(split: bytes, query: Query, settings: dict[str, str]) -> Scan: ...
def read_dataset_split(split: bytes, query: Query, settings: dict[str, str], checks_first: bool) -> Scan: ...
def filter_dataset_splits(splits: list[bytes], conditions: list[str]) -> list[tuple[bytes, int] | None]: ...
