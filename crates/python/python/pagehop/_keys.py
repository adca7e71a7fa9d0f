"""The keys of a lookup, in whichever form a caller has them."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from pagehop._arguments import ipc_stream
from pagehop._native import Scan


def encode_keys(keys: Any, key_columns: Scan) -> bytes:
    """An Arrow IPC stream with each of `key_columns`. The table converts their types."""
    schema = pa.schema(key_columns)
    key_names = schema.names
    try:
        table = _as_table(keys, key_names)
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(f"keys: {error}") from error
    columns = []
    for field in schema:
        if field.name not in table.column_names:
            raise ValueError(f"keys: they lack {field.name!r}; the primary key is ({', '.join(key_names)})")
        column = table[field.name]
        # An empty list has no type to convert from.
        columns.append(pa.nulls(len(column), field.type) if pa.types.is_null(column.type) else column)
    return ipc_stream(pa.table(columns, key_names))


def _as_table(keys: Any, key_names: Sequence[str]) -> pa.Table:
    if isinstance(keys, Mapping):
        return pa.table({name: _as_column(values) for name, values in keys.items()})
    if hasattr(keys, "collect"):
        raise TypeError("keys: a lazy frame has to be collected first")
    # Data frames of pandas and Polars have `columns`, and so have pyarrow's tables and batches.
    if hasattr(keys, "columns"):
        pandas = sys.modules.get("pandas")
        if pandas and isinstance(keys, pandas.DataFrame):
            return pa.Table.from_pandas(keys)
        return pa.table(keys)
    if isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
        raise TypeError(
            f"keys: expected a list, a mapping of columns or a data frame, not {type(keys).__name__}"
        )
    if hasattr(keys, "__arrow_c_schema__"):
        return pa.table(keys)  # A scan of another table.
    if len(key_names) == 1 and (hasattr(keys, "dtype") or hasattr(keys, "type")):
        return pa.table({key_names[0]: _as_column(keys)})

    rows = [_as_row(key, key_names) for key in keys]
    return pa.table({name: _as_column([row[index] for row in rows]) for index, name in enumerate(key_names)})


def _as_row(key: object, key_names: Sequence[str]) -> Sequence[object]:
    row: Sequence[object] = [key]
    if isinstance(key, Mapping):
        row = [key[name] for name in key_names if name in key]
    elif isinstance(key, tuple | list):
        row = key
    if len(row) != len(key_names):
        raise ValueError(
            f"keys: each needs a value for every column of the primary key ({', '.join(key_names)})"
        )
    return row


def _as_column(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"keys: expected a list for each column, not {type(values).__name__}")
    if hasattr(values, "__arrow_c_stream__"):
        return pa.chunked_array(values)
    return pa.array(values)
