"""What all open objects can do: be read, by pagehop's own calls and by the queries of other libraries."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict

from pagehop import _arguments
from pagehop._arguments import Blobs, Query, Strings, TimeUnit
from pagehop._filters.parameters import Parameters
from pagehop._filters.where import Where, filtered
from pagehop._native import Input, Scan
from pagehop._pushdown import Source

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import pyarrow.dataset as ds
    from typing_extensions import Unpack

_COLUMNS_SHOWN = 40


class ReadOptions(TypedDict, total=False):
    """The arguments that every way of reading takes."""

    columns: Iterable[str] | None
    where: Where | None
    params: Parameters | None
    strings: Strings
    int96_unit: TimeUnit | None
    blobs: Blobs
    threads: int | None
    batch_size: int | None
    open_files: int | None
    use_indexes: bool
    ordered: bool


class Relation:
    """Rows that stay as they were when opened, and can be read any number of times and from any thread.

    `Dataset` and `Table` are relations, and so is a system table. The `options` of its methods are these arguments
    of `pagehop.scan`: `columns`, `where`, `params`, `strings`, `int96_unit`, `blobs`, `threads`, `batch_size`
    and `open_files`. `use_indexes=False` reads without statistics and indexes, for data whose metadata is false.
    `ordered=False` lets a table's rows come in any order, which can be quicker.
    """

    def __init__(self, opened: Input) -> None:
        self._opened = opened
        self._latest_scan: Scan | None = None

    @property
    def schema(self) -> pa.Schema:
        """The schema of `to_arrow()`."""
        import pyarrow as pa

        return pa.schema(self._opened.scan(Query(strings="utf8"))._reshaped(keep_views=False))

    @property
    def column_names(self) -> list[str]:
        return [name for name, _ in self._opened.scan(Query())._columns()]

    @property
    def metrics(self) -> dict[str, int]:
        """The work done and avoided by its latest read, which may be a query of Polars or DuckDB.

        `count` and `explain` are no reads.
        """
        return {} if self._latest_scan is None else self._latest_scan.metrics

    def scan(self, *, limit: int | None = None, **options: Unpack[ReadOptions]) -> Scan:
        """The rows as a stream of batches, which are read when it is consumed."""
        return self._watched(self._opened.scan(self._query(limit, **options)))

    def to_arrow(
        self, *, limit: int | None = None, progress: bool = False, **options: Unpack[ReadOptions]
    ) -> pa.Table:
        """The rows as a `pyarrow.Table`, with plain strings. `progress` shows a bar."""
        options.setdefault("strings", "utf8")
        return self.scan(limit=limit, **options).to_arrow(progress=progress)

    def to_polars(
        self, *, limit: int | None = None, progress: bool = False, **options: Unpack[ReadOptions]
    ) -> pl.DataFrame:
        """The rows as a `polars.DataFrame`. `progress` shows a bar."""
        return self.scan(limit=limit, **options).to_polars(progress=progress)

    def to_pandas(
        self, *, limit: int | None = None, progress: bool = False, **options: Unpack[ReadOptions]
    ) -> pd.DataFrame:
        """The rows as a `pandas.DataFrame`. `progress` shows a bar."""
        options.setdefault("strings", "utf8")
        return self.scan(limit=limit, **options).to_pandas(progress=progress)

    def lazy(self, *, progress: bool = False, **options: Unpack[ReadOptions]) -> pl.LazyFrame:
        """A Polars `LazyFrame`. Each query reads only the columns, rows and pages that it needs.

        The `options` hold for all its queries, and `columns` takes top-level names only.
        """
        from pagehop._lazy import lazy_frame

        return lazy_frame(Source(self._opened, self._query(**options), progress, self._watched))

    def to_arrow_dataset(self, *, progress: bool = False, **options: Unpack[ReadOptions]) -> ds.Dataset:
        """A `pyarrow.dataset.Dataset`, which DuckDB queries by its variable's name. Otherwise as `lazy`."""
        from pagehop._arrow_dataset import ArrowDataset

        # DuckDB hands over no filter at all if one column is a string view.
        options.setdefault("strings", "utf8")
        return ArrowDataset(Source(self._opened, self._query(**options), progress, self._watched))

    def count(
        self, *, where: Where | None = None, params: Parameters | None = None, use_indexes: bool = True
    ) -> int:
        """How many rows there are, or how many pass `where`. Files whose metadata tells are not read."""
        query = self._query(columns=[], where=where, params=params, use_indexes=use_indexes)
        counted = self._opened.count(query)
        return sum(map(len, self._opened.scan(query))) if counted is None else counted

    def __arrow_c_schema__(self) -> object:
        return self._opened.scan(Query()).__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """All the rows. A library's own filter does not reach pagehop this way."""
        return self.scan().__arrow_c_stream__(requested_schema)

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError(
            "a system table cannot be pickled; pickle its Table, and call system_table() on the other side"
        )

    def __repr__(self) -> str:
        return "\n".join([*self._heading(), *self._column_lines()])

    def _heading(self) -> list[str]:
        return [f"pagehop.Relation: a system table of {self._opened.shown_locations()[0]}"]

    def _column_lines(self) -> list[str]:
        try:
            # The limit keeps a dataset from listing and opening more than its first file.
            columns = self._opened.scan(Query(strings="utf8", limit=0))._columns()
        except (OSError, ValueError, NotImplementedError, OverflowError) as error:
            return [f"  The columns cannot be shown: {error}"]
        shown = columns[:_COLUMNS_SHOWN]
        width = max((len(name) for name, _ in shown), default=0)
        lines = [f"  {name:<{width}}  {type_name}" for name, type_name in shown]
        if len(columns) > len(shown):
            lines.append(f"  and {len(columns) - len(shown):,} more columns")
        return lines

    def _watched(self, scan: Scan) -> Scan:
        self._latest_scan = scan
        return scan

    def _query(
        self,
        limit: int | None = None,
        /,
        *,
        columns: Iterable[str] | None = None,
        where: Where | None = None,
        params: Parameters | None = None,
        strings: Strings = "view",
        int96_unit: TimeUnit | None = None,
        blobs: Blobs = "stored",
        threads: int | None = None,
        batch_size: int | None = None,
        open_files: int | None = None,
        use_indexes: bool = True,
        ordered: bool = True,
        **unknown: object,
    ) -> Query:
        if unknown:
            known = ", ".join(ReadOptions.__annotations__)
            raise TypeError(
                f"{next(iter(unknown))}: this method has no such argument; every read takes {known}"
            )
        query = _arguments.query(columns, strings, int96_unit, blobs)
        query = _arguments.with_resources(query, threads, batch_size, open_files)
        query = replace(
            query,
            limit=_arguments.number("limit", limit),
            use_indexes=_arguments.flag("use_indexes", use_indexes),
            ordered=_arguments.flag("ordered", ordered),
        )
        return filtered(query, self._opened, where, params)
