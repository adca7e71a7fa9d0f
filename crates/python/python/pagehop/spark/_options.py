"""The options of `spark.read` and `spark.readStream`, which come as text."""

import csv
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from pagehop import _arguments
from pagehop._arguments import End, InputSpec, Query

_NAMES = (
    "path",
    "paths",
    "columns",
    "where",
    "pushdown",
    "partitions",
    "partition_types",
    "snapshot",
    "tag",
    "as_of",
    "branch",
    "system_table",
    "split_size",
    "blobs",
    "changes",
    "after",
    "after_tag",
    "after_time",
)
_STORAGE = "storage."


@dataclass(frozen=True)
class ChangeOptions:
    mode: str
    after: End | None


@dataclass(frozen=True)
class Options:
    spec: InputSpec
    query: Query
    pushdown: bool
    changes: ChangeOptions | None
    settings: dict[str, str] = field(repr=False)


def parse(options: Mapping[str, str]) -> Options:
    settings = {}
    for name, value in options.items():
        if name.startswith(_STORAGE):
            settings[name.removeprefix(_STORAGE)] = value
        elif name not in _NAMES:
            # A misspelt "snapshot" must not read the latest one.
            raise ValueError(f"unknown option {name!r}; there are {', '.join(_NAMES)} and {_STORAGE}NAME")
    spec = _arguments.input_spec(
        _paths(options),
        partitions=_flag(options, "partitions", default=True),
        partition_types=_types(options, "partition_types"),
        snapshot=_integer(options, "snapshot"),
        tag=options.get("tag"),
        as_of=_time(options, "as_of"),
        branch=options.get("branch"),
        system_table=options.get("system_table"),
    )
    blobs = options.get("blobs", "stored").lower()
    where = _arguments.text("where", options.get("where"))
    query = replace(
        _arguments.query(_names(options, "columns"), "utf8", int96_unit="us", blobs=blobs),
        conditions=() if where is None else (where,),
        split_size=_arguments.number("split_size", _integer(options, "split_size"), least=1),
    )
    return Options(spec, query, _flag(options, "pushdown", default=False), _changes(options), settings)


def _changes(options: Mapping[str, str]) -> ChangeOptions | None:
    points = {
        "after": _integer(options, "after"),
        "after_tag": options.get("after_tag"),
        "after_time": _time(options, "after_time"),
    }
    starts = [_arguments.end(name, point) for name, point in points.items() if point is not None]
    if len(starts) > 1:
        raise ValueError("give at most one of after, after_tag and after_time")
    if "changes" in options:
        return ChangeOptions(options["changes"].lower(), starts[0] if starts else None)
    if starts:
        raise ValueError("after, after_tag and after_time need the option 'changes'")
    return None


def _paths(options: Mapping[str, str]) -> str | list[str]:
    if "paths" in options:
        # Spark passes several paths as JSON.
        paths: list[str] = json.loads(options["paths"])
        if "path" in options:
            paths.append(options["path"])
        return paths
    if "path" not in options:
        raise ValueError("give load() the path of a file, folder or table")
    return options["path"]


def _types(options: Mapping[str, str], name: str) -> dict[str, str]:
    """One option for all columns, because Spark would lower the case of a column in an option's name."""
    types = {}
    for pair in _names(options, name) or []:
        column, equals, type_name = pair.rpartition("=")
        if not equals:
            raise ValueError(f"{name}: expected pairs such as year=int32, not {pair!r}")
        types[column.strip()] = type_name.strip()
    return types


def _names(options: Mapping[str, str], name: str) -> list[str] | None:
    if name not in options:
        return None
    try:
        names = next(csv.reader([options[name].strip()], skipinitialspace=True, strict=True))
    except csv.Error:
        names = []
    if not names:
        raise ValueError(f"{name}: expected names with commas between them, not {options[name]!r}")
    return names


def _flag(options: Mapping[str, str], name: str, *, default: bool) -> bool:
    if name not in options:
        return default
    value = options[name].lower()
    if value not in ("true", "false"):
        raise ValueError(f"{name}: expected true or false, not {options[name]!r}")
    return value == "true"


def _integer(options: Mapping[str, str], name: str) -> int | None:
    if name not in options:
        return None
    try:
        return int(options[name])
    except ValueError:
        raise ValueError(f"{name}: expected an integer, not {options[name]!r}") from None


def _time(options: Mapping[str, str], name: str) -> datetime | None:
    if name not in options:
        return None
    try:
        # Python 3.10 does not know the Z.
        return datetime.fromisoformat(options[name].replace("Z", "+00:00"))
    except ValueError:
        raise ValueError(
            f"{name}: expected a time such as 2026-05-01T12:00:00Z, not {options[name]!r}"
        ) from None
