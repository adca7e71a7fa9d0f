"""All of a scan's rows in a library's own table.

They iterate over the batches, and do not hand over the stream, so that errors keep their classes.
"""

import re
from typing import TYPE_CHECKING

from pagehop._native import Scan
from pagehop._progress import progress_if

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

_MAX_EXACT_FLOAT = 2**53
# Polars panics on these. The last is a time zone that is an offset of no whole hours.
_NOT_IN_POLARS = re.compile(r'Decimal256\(|Interval\(|Timestamp\(\w+, "[+-]\d\d:?(?!00)\d\d"')


def to_arrow(scan: Scan, progress: bool) -> "pa.Table":
    import pyarrow as pa

    scan = scan._reshaped(keep_views=False)
    with progress_if(progress, scan):
        return pa.Table.from_batches(map(pa.record_batch, scan), pa.schema(scan))


def to_polars(scan: Scan, progress: bool) -> "pl.DataFrame":
    import polars as pl

    schema = polars_schema(scan)
    with progress_if(progress, scan):
        frames = [pl.DataFrame(batch) for batch in scan._reshaped(keep_views=True)]
    return pl.concat(frames, rechunk=False) if frames else pl.DataFrame(schema=schema)


def to_pandas(scan: Scan, progress: bool) -> "pd.DataFrame":
    import pandas as pd
    import pyarrow as pa

    table = to_arrow(scan, progress)
    if not any(_would_be_rounded(column) for column in table.columns):
        return table.to_pandas()
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    return table.to_pandas(types_mapper=nullable.get, integer_object_nulls=True)


def _would_be_rounded(column: "pa.ChunkedArray") -> bool:
    """pyarrow gives pandas floats for integers that have nulls among them, which changes large ids."""
    import pyarrow as pa
    import pyarrow.compute as pc

    data_type = column.type
    if pa.types.is_struct(data_type):
        return any(_would_be_rounded(field) for field in column.flatten())
    if pa.types.is_nested(data_type) and column.num_chunks > 0:
        return _would_be_rounded(pa.chunked_array([chunk.values for chunk in column.chunks]))
    if data_type not in (pa.int64(), pa.uint64()) or column.null_count in (0, len(column)):
        return False
    return any(abs(bound) > _MAX_EXACT_FLOAT for bound in pc.min_max(column).as_py().values())


def polars_schema(scan: Scan) -> "pl.Schema":
    import polars as pl

    for name, type_name in scan._columns():
        if _NOT_IN_POLARS.search(type_name):
            raise NotImplementedError(f"Polars has no type for the column {name!r}, which is {type_name}")
    return pl.Schema(scan)
