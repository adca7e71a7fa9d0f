"""The options of `spark.read`, which come as text."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from pagehop import _arguments
from pagehop._arguments import Query, Source

_NAMES = ("path", "columns", "where", "pushdown", "snapshot", "tag", "as_of", "branch", "split_size")
_STORAGE = "storage."


@dataclass(frozen=True)
class Options:
    source: Source
    query: Query
    pushdown: bool
    settings: dict[str, str] = field(repr=False)


def parse(options: Mapping[str, str]) -> Options:
    # A misspelt "snapshot" must not read the latest one.
    for name in options:
        if name not in _NAMES and not name.startswith(_STORAGE):
            raise ValueError(f"unknown option {name!r}; there are {', '.join(_NAMES)} and {_STORAGE}NAME")
    if "path" not in options:
        raise ValueError("give load() the path of one file or table")
    snapshot, as_of = _integer(options, "snapshot"), _time(options, "as_of")
    query = _arguments.query(_names(options, "columns"), options.get("where"), "utf8", int96_unit="us")
    return Options(
        _arguments.source(options["path"], snapshot, options.get("tag"), as_of, options.get("branch")),
        replace(query, split_size=_arguments.number("split_size", _integer(options, "split_size"), least=1)),
        _flag(options, "pushdown"),
        {name.removeprefix(_STORAGE): value for name, value in options.items() if name.startswith(_STORAGE)},
    )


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


def _flag(options: Mapping[str, str], name: str) -> bool:
    value = options.get(name, "false").lower()
    if value not in ("true", "false"):
        raise ValueError(f"{name}: expected true or false, not {options[name]!r}")
    return value == "true"


def _integer(options: Mapping[str, str], name: str) -> int | None:
    try:
        return int(options[name]) if name in options else None
    except ValueError:
        raise ValueError(f"{name}: expected an integer, not {options[name]!r}") from None


def _time(options: Mapping[str, str], name: str) -> datetime | None:
    try:
        # Python 3.10 does not know the Z.
        return datetime.fromisoformat(options[name].replace("Z", "+00:00")) if name in options else None
    except ValueError:
        raise ValueError(
            f"{name}: expected a time such as 2026-05-01T12:00:00Z, not {options[name]!r}"
        ) from None
