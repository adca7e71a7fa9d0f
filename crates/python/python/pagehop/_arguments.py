"""Checks what callers pass, and turns it into the plain values that the native module reads."""

import io
import math
import operator
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

if TYPE_CHECKING:
    import pyarrow as pa

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]
Strings = Literal["view", "utf8", "dictionary"]
TimeUnit = Literal["s", "ms", "us", "ns"]
Rows = range | Iterable[range | SupportsIndex]
Deletes = bytes | bytearray | memoryview | Iterable[SupportsIndex]
Point = int | str | datetime
Blobs = Literal["stored", "descriptors", "contents"]
Mode = Literal["exact", "delta", "changelog"]
Layout = Literal["row_kind", "audit_log", "binlog"]
SystemTable = Literal[
    "snapshots",
    "schemas",
    "options",
    "tags",
    "branches",
    "partitions",
    "buckets",
    "files",
    "manifests",
    "ro",
    "row_tracking",
    "audit_log",
    "binlog",
]

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_URL = re.compile(r"[a-z0-9+]{2,}://|file:/", re.IGNORECASE)
_MAX_NUMBER = 2**63 - 1


@dataclass(frozen=True)
class InputSpec:
    """What to open: which files or table, how to read folders' names, and which state of a table."""

    locations: tuple[str, ...] = field(repr=False)
    is_list: bool = False
    """A list is a dataset even if it has one file, so that its columns do not depend on its length."""
    partitions: bool = True
    partition_types: dict[str, str] = field(default_factory=dict)
    snapshot: int | None = None
    tag: str | None = None
    as_of: int | None = None
    branch: str | None = None
    schema_id: int | None = None
    system_table: str | None = None
    schema: bytes | None = field(default=None, repr=False)
    """A dataset's fixed schema, as an Arrow IPC stream."""


@dataclass(frozen=True)
class End:
    """One end of a range of changes. By default, the latest snapshot."""

    snapshot: int | None = None
    tag: str | None = None
    as_of: int | None = None
    schema_id: int | None = None


@dataclass(frozen=True)
class Source:
    """The file of a `_FileSplit`. Stored pickles name this class, so it has to stay in this module."""

    location: str = field(repr=False)


@dataclass(frozen=True)
class Query:
    """What to read of an input, and how.

    The splits that version 0.1.0 pickled hold one. So its fields keep their names, and a new one needs a
    default.
    """

    columns: list[str] | None = None
    conditions: tuple[str, ...] = ()
    rows: list[tuple[int, int]] | None = None
    deletes: bytes | list[int] | None = None
    limit: int | None = None
    row_numbers: str | None = None
    strings: str = "view"
    int96_unit: str | None = None
    threads: int | None = None
    batch_size: int | None = None
    split_size: int | None = None
    open_files: int | None = None
    blobs: str = "stored"
    use_indexes: bool = True
    ordered: bool = False
    exact_names: bool = False
    """Whether `columns` are top-level names, in which dots and quotes mean nothing."""
    narrowing: tuple[str, ...] | None = None
    """Further conditions. If it is set, neither they nor the limit have a say in a dataset's schema."""


def input_spec(
    path: Paths,
    *,
    partitions: bool,
    partition_types: Mapping[str, str] | None,
    snapshot: int | None,
    tag: str | None,
    as_of: datetime | None,
    branch: str | None,
    system_table: str | None,
) -> InputSpec:
    spec = InputSpec(
        locations=_locations(path),
        is_list=_is_list(path),
        partitions=flag("partitions", partitions),
        partition_types=text_mapping("partition_types", partition_types),
        system_table=text("system_table", system_table),
    )
    return at_revision(spec, snapshot, tag, as_of, branch)


def at_revision(
    spec: InputSpec, snapshot: int | None, tag: str | None, as_of: datetime | None, branch: str | None
) -> InputSpec:
    if sum(point is not None for point in (snapshot, tag, as_of)) > 1:
        raise ValueError("give at most one of snapshot, tag and as_of")
    return replace(
        spec,
        snapshot=number("snapshot", snapshot),
        tag=text("tag", tag),
        as_of=None if as_of is None else _millis("as_of", as_of),
        branch=text("branch", branch),
        schema_id=None,
    )


def table_spec(path: Path, branch: str | None) -> InputSpec:
    return InputSpec(locations=(location(path),), branch=text("branch", branch))


def end(name: str, point: Point) -> End:
    if isinstance(point, str):
        return End(tag=required_text(name, point))
    if isinstance(point, datetime):
        return End(as_of=_millis(name, point))
    if isinstance(point, SupportsIndex):
        return End(snapshot=required_number(name, point))
    raise _wrong_type(name, "a snapshot's id, a tag's name or a datetime", point)


def query(
    columns: Iterable[str] | None,
    strings: Strings,
    int96_unit: TimeUnit | None,
    blobs: str,
) -> Query:
    """The part of a query that scanning and planning share."""
    return Query(
        columns=None
        if columns is None
        else [required_text("columns", name) for name in _items("columns", columns)],
        strings=required_text("strings", strings),
        int96_unit=text("int96_unit", int96_unit),
        blobs=required_text("blobs", blobs),
    )


def with_resources(
    query: Query, threads: int | None, batch_size: int | None, open_files: int | None
) -> Query:
    return replace(
        query,
        threads=number("threads", threads, least=1),
        batch_size=number("batch_size", batch_size, least=1),
        open_files=number("open_files", open_files, least=1),
    )


def settings(storage_options: Mapping[str, str] | None) -> dict[str, str]:
    return text_mapping("storage_options", storage_options)


def row_ranges(rows: Rows | None) -> list[tuple[int, int]] | None:
    if rows is None:
        return None
    if isinstance(rows, range):
        return [_row_range(rows)]
    return [_row_range(part) for part in _items("rows", rows)]


def deleted_rows(deletes: Deletes | None) -> bytes | list[int] | None:
    if deletes is None:
        return None
    if isinstance(deletes, bytes | bytearray | memoryview):
        return bytes(deletes)
    return [required_number("deletes", position) for position in _items("deletes", deletes)]


def positions(values: Iterable[SupportsIndex]) -> list[int]:
    return [required_number("positions", position) for position in _items("positions", values)]


def encoded_schema(schema: Any) -> bytes:
    import pyarrow as pa

    if not hasattr(schema, "__arrow_c_schema__"):
        raise _wrong_type("schema", "an Arrow schema", schema)
    return ipc_stream(pa.Table.from_batches([], pa.schema(schema)))


def ipc_stream(table: "pa.Table") -> bytes:
    import pyarrow as pa

    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def number(name: str, value: int | None, least: int = 0) -> int | None:
    return None if value is None else required_number(name, value, least)


def text(name: str, value: str | None) -> str | None:
    return None if value is None else required_text(name, value)


def seconds(name: str, value: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _wrong_type(name, "a number of seconds", value)
    if not 0 < value < math.inf:
        raise ValueError(f"{name}: expected a number of seconds above 0, not {value}")
    return value


def with_home_expanded(path: Paths) -> Paths:
    """`~/data` as a shell would take it. What is no path is left for later checks."""
    if _is_list(path):
        return [_expanded(each) for each in _items("path", path)]
    return _expanded(path)


def _expanded(path: Any) -> str:
    expanded: str = os.path.expanduser(path) if isinstance(path, str | os.PathLike) else path
    return expanded


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def _is_list(path: object) -> bool:
    return isinstance(path, Iterable) and not isinstance(path, str | bytes | os.PathLike)


def _locations(path: object) -> tuple[str, ...]:
    if not _is_list(path):
        return (location(path),)
    locations = tuple(location(each) for each in _items("path", path))
    if not locations:
        raise ValueError("path: the list is empty")
    return locations


def location(path: object) -> str:
    given = required_text("path", os.fspath(path) if isinstance(path, os.PathLike) else path)
    if not given:
        raise ValueError("path: it is empty")
    if is_url(given) or os.path.isabs(given):
        return given
    # Absolute, because it may be opened later, or by another process.
    return os.path.join(os.getcwd(), given)


def _millis(name: str, time: object) -> int:
    if not isinstance(time, datetime):
        raise _wrong_type(name, "a datetime", time)
    if time.utcoffset() is None:
        raise ValueError(f"{name}: the time needs a time zone")
    return (time - _EPOCH) // timedelta(milliseconds=1)


def _row_range(part: object) -> tuple[int, int]:
    if not isinstance(part, range):
        position = required_number("rows", part)
        return position, position + 1
    if part.step != 1:
        raise ValueError(f"rows: {part} has a step; list its positions instead")
    return required_number("rows", part.start), required_number("rows", max(part.start, part.stop))


def _items(name: str, values: object) -> Iterable[object]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise _wrong_type(name, "a list", values)
    return values


def text_mapping(name: str, mapping: object) -> dict[str, str]:
    if mapping is None:
        return {}
    if not isinstance(mapping, Mapping):
        raise _wrong_type(name, "a mapping", mapping)
    return {
        required_text(name, key): required_text(f"{name}[{key!r}]", value) for key, value in mapping.items()
    }


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise _wrong_type(name, "True or False", value)
    return value


def required_number(name: str, value: object, least: int = 0) -> int:
    # A mask of booleans must not pass for the positions 0 and 1.
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise _wrong_type(name, "an integer", value)
    whole = operator.index(value)
    if not least <= whole <= _MAX_NUMBER:
        raise ValueError(f"{name}: expected an integer from {least} to 2**63 - 1, not {whole}")
    return whole


def required_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise _wrong_type(name, "a string", value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{name}: the string is not valid Unicode") from None
    return value


def _wrong_type(name: str, expected: str, value: object) -> TypeError:
    # Not the value itself, which may be a secret.
    return TypeError(f"{name}: expected {expected}, not {type(value).__name__}")
