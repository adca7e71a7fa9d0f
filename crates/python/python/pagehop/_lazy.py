"""A Polars `LazyFrame` whose queries reach pagehop."""

from collections.abc import Iterator

import polars as pl
from polars.io.plugins import register_io_source

from pagehop._filters.polars import translate
from pagehop._frames import polars_schema
from pagehop._progress import progress_if
from pagehop._pushdown import Source


def lazy_frame(source: Source) -> pl.LazyFrame:
    schema = polars_schema(source.whole)

    def read(
        columns: list[str] | None, predicate: pl.Expr | None, first_rows: int | None, batch_size: int | None
    ) -> Iterator[pl.DataFrame]:
        # The columns include those that the predicate tests.
        names = source.column_names if columns is None else columns
        if predicate is None or first_rows is not None:
            # `first_rows` counts before the predicate, and pagehop's limit after it.
            scan = source.read(names, limit=first_rows).scan
        else:
            pushed = source.read(names, translate(predicate, schema))
            scan = pushed.scan
            if not pushed.needs_filtering:
                predicate = None

        with progress_if(source.progress, scan):
            for batch in scan._reshaped(keep_views=True):
                frame = pl.DataFrame(batch)
                yield frame if predicate is None else frame.filter(predicate)

    # Pure, so that Polars may read it once for several uses in a query.
    return register_io_source(read, schema=schema, is_pure=True)
