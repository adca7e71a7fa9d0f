"""A `pyarrow.dataset.Dataset` whose queries reach pagehop. DuckDB hands its columns and filter to `scanner`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.fs

from pagehop import _arguments
from pagehop._filters.arrow import translate
from pagehop._filters.arrow_tree import column_names
from pagehop._progress import progress_if
from pagehop._pushdown import Pushed, Source

Columns = Sequence[str] | Mapping[str, pc.Expression]

# pyarrow's C++ code cannot call a subclass. Where it is given this dataset, it finds only this file, and fails
# with that text. With no file it would give no rows, and with no C++ object it would crash.
_NO_FILE = f"{os.devnull}/pagehop's dataset is read through its own methods, such as scanner().to_reader()"


class ArrowDataset(ds.FileSystemDataset):  # type: ignore[misc]
    """It can be read any number of times. Of pyarrow's options for tuning a scan, only `batch_size` counts."""

    def __init__(self, source: Source, filter: pc.Expression | None = None) -> None:
        schema = pa.schema(source.whole._reshaped(keep_views=False))
        file_format = ds.IpcFileFormat()
        super().__init__(
            [file_format.make_fragment(_NO_FILE, pyarrow.fs.LocalFileSystem())], schema, file_format
        )
        self._source = source
        self._filter = filter

    def scanner(
        self,
        columns: Columns | None = None,
        filter: pc.Expression | None = None,
        batch_size: int | None = None,
        **tuning: Any,
    ) -> "Scanner":
        batch_size = _arguments.number("batch_size", batch_size, least=1)
        return Scanner(self._source, self.schema, columns, _both(self._filter, filter), batch_size)

    def filter(self, expression: pc.Expression) -> "ArrowDataset":
        return ArrowDataset(self._source, _both(self._filter, expression))

    def to_table(self, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).to_table()

    def to_batches(self, *arguments: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        return self.scanner(*arguments, **options).to_batches()

    def head(self, num_rows: int, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).head(num_rows)

    def take(self, indices: Any, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).take(indices)

    def count_rows(self, filter: pc.Expression | None = None, **tuning: Any) -> int:
        return self.scanner(filter=filter).count_rows()

    def sort_by(self, *arguments: Any, **options: Any) -> ds.Dataset:
        return _in_memory(self).sort_by(*arguments, **options)

    def join(self, right_dataset: ds.Dataset, *arguments: Any, **options: Any) -> ds.Dataset:
        return _in_memory(self).join(_in_memory(right_dataset), *arguments, **options)

    def join_asof(self, right_dataset: ds.Dataset, *arguments: Any, **options: Any) -> ds.Dataset:
        return _in_memory(self).join_asof(_in_memory(right_dataset), *arguments, **options)

    def get_fragments(self, filter: pc.Expression | None = None) -> NoReturn:
        raise NotImplementedError("pagehop's dataset has no fragments; plan() and shards() divide a scan")

    def replace_schema(self, schema: pa.Schema) -> NoReturn:
        raise NotImplementedError("the schema of pagehop's dataset cannot be replaced")

    def __reduce__(self) -> NoReturn:
        raise TypeError("pickle the Table or Dataset, and call to_arrow_dataset() on the other side")

    def __repr__(self) -> str:
        return f"<pagehop's Arrow dataset of {', '.join(self.schema.names)}>"


class Scanner:
    """It has the methods of `pyarrow.dataset.Scanner`. One of pyarrow's own could be read only once."""

    def __init__(
        self,
        source: Source,
        schema: pa.Schema,
        columns: Columns | None,
        filter: pc.Expression | None,
        batch_size: int | None,
    ) -> None:
        self._source = source
        self._columns = schema.names if columns is None else columns
        self._filter = filter
        self._batch_size = batch_size
        self.dataset_schema = schema
        # This also has pyarrow check the names and types.
        checked = ds.dataset([], schema=schema).scanner(columns=columns, filter=filter)
        self.projected_schema = checked.projected_schema

    def to_reader(self) -> pa.RecordBatchReader:
        return self._reader(limit=None)

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        return self._batches(self._read(limit=None))

    def to_table(self) -> pa.Table:
        return pa.Table.from_batches(self.to_batches(), self.projected_schema)

    def head(self, num_rows: int) -> pa.Table:
        batches = []
        rows_left = num_rows
        for batch in self._batches(self._read(_arguments.number("num_rows", num_rows))):
            batches.append(batch.slice(0, rows_left))
            rows_left -= len(batches[-1])
            if rows_left == 0:
                break
        return pa.Table.from_batches(batches, self.projected_schema)

    def take(self, indices: Any) -> pa.Table:
        """It reads all the rows up to the last index. `Dataset.take` and `Table.take` read only the wanted ones."""
        last = pc.max(indices).as_py() if len(indices) > 0 else -1
        return self.head(last + 1).take(indices)

    def count_rows(self) -> int:
        without_columns = Scanner(self._source, self.dataset_schema, [], self._filter, None)
        return sum(map(len, without_columns.to_batches()))

    def _reader(self, limit: int | None) -> pa.RecordBatchReader:
        pushed = self._read(limit)
        if (
            pushed.needs_filtering
            or not self._has_plain_columns()
            or self._batch_size
            or self._source.progress
        ):
            return pa.RecordBatchReader.from_batches(self.projected_schema, self._batches(pushed))
        # This way the consumer's threads never wait for the GIL.
        return pa.RecordBatchReader.from_stream(pushed.scan._reshaped(keep_views=False))

    def _read(self, limit: int | None) -> Pushed:
        if self._has_plain_columns():
            columns = list(self._columns)
        elif isinstance(self._columns, Mapping):
            columns = self._used_by(list(self._columns.values()))
        else:
            columns = self.dataset_schema.names
        if self._filter is None:
            return self._source.read(columns, limit=limit)
        condition = translate(self._filter, self.dataset_schema)
        return self._source.read(columns, condition, self._used_by([self._filter]), limit)

    def _batches(self, pushed: Pushed) -> Iterator[pa.RecordBatch]:
        filter = self._filter if pushed.needs_filtering else None
        is_finished = filter is None and self._has_plain_columns()
        with progress_if(self._source.progress, pushed.scan):
            for batch in map(pa.record_batch, pushed.scan._reshaped(keep_views=False)):
                if is_finished:
                    rows = pa.Table.from_batches([batch])
                else:
                    rows = ds.dataset(batch).to_table(columns=self._columns, filter=filter, use_threads=False)
                yield from rows.to_batches(max_chunksize=self._batch_size)

    def _has_plain_columns(self) -> bool:
        """Whether it returns top-level columns, each once and under its own name."""
        if isinstance(self._columns, Mapping):
            return False
        names = set(self._columns)
        return len(names) == len(self._columns) and names <= set(self.dataset_schema.names)

    def _used_by(self, expressions: list[pc.Expression]) -> list[str]:
        all_names: list[str] = self.dataset_schema.names
        used: set[str] = set()
        for expression in expressions:
            names = column_names(expression)
            if names is None:
                return all_names
            used |= names
        return [name for name in all_names if name in used]


def _both(first: pc.Expression | None, second: pc.Expression | None) -> pc.Expression | None:
    if first is None or second is None:
        return second if first is None else first
    return first & second


def _in_memory(dataset: ds.Dataset) -> ds.Dataset:
    return ds.dataset(dataset.to_table()) if isinstance(dataset, ArrowDataset) else dataset
