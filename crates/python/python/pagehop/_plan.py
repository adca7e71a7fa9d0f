"""Dividing a scan among processes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from pagehop import _arguments
from pagehop._arguments import Path, Query, Source, Strings, TimeUnit
from pagehop._native import Input, Scan, read_split

_URL_WITH_USER = re.compile(r"[^/]*://(?:[^/]*|[^/]*:(?!\d+/).*)@")


class Split(ABC):
    """A share of a scan. It can be pickled and read anywhere, any number of times, and holds no secret."""

    estimated_rows: int
    """About how many rows it has before filtering and merging."""

    def read(self, *, threads: int = 1, storage_options: Mapping[str, str] | None = None) -> Scan:
        """Its rows. The `storage_options` given to `plan` are not remembered."""
        return self._read(
            _arguments.number("threads", threads, least=1), _arguments.settings(storage_options)
        )

    @abstractmethod
    def _read(self, threads: int | None, settings: dict[str, str]) -> Scan: ...

    def __repr__(self) -> str:
        return f"<pagehop.Split of about {self.estimated_rows} rows>"


@dataclass(repr=False)
class _TableSplit(Split):
    encoded: bytes
    estimated_rows: int

    def _read(self, threads: int | None, settings: dict[str, str]) -> Scan:
        return read_split(self.encoded, Query(threads=threads), settings)


@dataclass(repr=False)
class _FileSplit(Split):
    source: Source
    query: Query
    fingerprint: int
    estimated_rows: int

    def _read(self, threads: int | None, settings: dict[str, str]) -> Scan:
        return reopen_file(self.source, self.fingerprint, settings).scan(replace(self.query, threads=threads))


def plan(
    path: Path,
    *,
    columns: Iterable[str] | None = None,
    where: str | None = None,
    snapshot: int | None = None,
    tag: str | None = None,
    as_of: datetime | None = None,
    branch: str | None = None,
    strings: Strings = "view",
    int96_unit: TimeUnit | None = None,
    split_size: int | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> list[Split]:
    """Divides a scan into splits that share no row. The arguments are those of `scan`.

    A table's splits cover about `split_size` stored bytes each, 128 MiB by default. A file's are its
    row groups.
    """
    query = replace(
        _arguments.query(columns, where, strings, int96_unit),
        split_size=_arguments.number("split_size", split_size, least=1),
    )
    source = _arguments.source(path, snapshot, tag, as_of, branch)
    refuse_credentials(source)
    return splits_of(Input(source, _arguments.settings(storage_options)), source, query)


def splits_of(opened: Input, source: Source, query: Query) -> list[Split]:
    # This refuses a wrong query here, and not in every worker.
    opened.scan(query)
    fingerprint = opened.fingerprint()
    if fingerprint is None:
        return [_TableSplit(encoded, rows) for encoded, rows in opened.table_splits(query)]
    return [
        _FileSplit(source, replace(query, rows=[(start, end)]), fingerprint, end - start)
        for start, end in opened.row_groups()
    ]


def reopen_file(source: Source, fingerprint: int, settings: dict[str, str]) -> Input:
    """Opens a file unless it has changed, so that splits never mix the rows of two versions."""
    opened = Input(source, settings)
    if opened.fingerprint() != fingerprint:
        raise OSError(f"{source.location}: the file has changed since the scan was planned")
    return opened


def refuse_credentials(source: Source) -> None:
    if _arguments.is_url(source.location) and _URL_WITH_USER.match(source.location):
        raise ValueError("path: splits would carry the URL's credentials; give them as storage options")
