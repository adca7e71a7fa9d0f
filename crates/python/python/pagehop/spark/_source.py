"""The classes that Spark calls. It pickles them from one Python process to the next."""

from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
from pyspark.sql.datasource import (
    DataSource,
    DataSourceReader,
    DataSourceStreamReader,
    Filter,
    InputPartition,
)
from pyspark.sql.types import StructType

from pagehop._plan import Split
from pagehop.spark import _filters, _options, _types
from pagehop.spark._changes import MicroBatches, Offset, PinnedChanges
from pagehop.spark._pinned import Pinned, PinnedFiles, PinnedTable, pin

_INT96_ADVICE = "choose a coarser INT96 unit with the argument int96_unit"
_INT96_ADVICE_FOR_SPARK = "Spark has no coarser unit, so leave the column out with the option 'columns'"


@dataclass
class _Partition(InputPartition):
    split: Split


def _read(
    partition: InputPartition, settings: dict[str, str], schema: StructType
) -> Iterator[pa.RecordBatch]:
    # Given no partitions, Spark makes up one of its own.
    if not isinstance(partition, _Partition):
        return
    batches = map(pa.record_batch, partition.split.read(storage_options=settings))
    try:
        yield from _types.converted(batches, schema)
    except OverflowError as error:
        raise OverflowError(str(error).replace(_INT96_ADVICE, _INT96_ADVICE_FOR_SPARK)) from None


class _Reader(DataSourceReader):
    def __init__(self, pinned: Pinned, schema: StructType) -> None:
        self._pinned = pinned
        self._schema = schema
        self._conditions: list[str] = []

    def partitions(self) -> list[InputPartition]:
        return [_Partition(split) for split in self._pinned.splits(self._conditions)]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        return _read(partition, self._pinned.settings, self._schema)


class _FilteringReader(_Reader):
    """Only on request, because Spark keeps one reader for each `load()`: the one last given filters.

    A second scan of the same DataFrame thus loses rows to the first one's filters, and no call
    reaches Python by which a source could notice.
    """

    def pushFilters(self, filters: list[Filter]) -> list[Filter]:
        self._conditions = []
        left_to_spark = []
        for offered in filters:
            condition = _filters.condition(offered, self._pinned.schema)
            if condition is None:
                left_to_spark.append(offered)
            else:
                self._conditions.append(condition)
        return left_to_spark


class _StreamReader(DataSourceStreamReader):
    def __init__(self, pinned: PinnedChanges, schema: StructType) -> None:
        self._pinned = pinned
        self._schema = schema

    @cached_property
    def _micro_batches(self) -> MicroBatches:
        """Made at first use, since an open table cannot be pickled with the reader that goes to executors."""
        return MicroBatches(self._pinned)

    def initialOffset(self) -> Offset:
        return {}

    # Spark 4.1 passes no arguments. Later releases pass none to a method that takes none.
    def latestOffset(self) -> Offset:  # type: ignore[override]
        return self._micro_batches.latest_offset()

    def partitions(self, start: Offset, end: Offset) -> list[InputPartition]:
        return [_Partition(split) for split in self._micro_batches.splits(start, end)]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        return _read(partition, self._pinned.settings, self._schema)


class PagehopSource(DataSource):
    def __init__(self, options: MutableMapping[str, str]) -> None:
        super().__init__(options)
        parsed = _options.parse(options)
        self._pinned = pin(parsed)
        # Under a filter, an update that leaves it is a delete. Spark's filters are to see the update.
        takes_filters = parsed.pushdown and isinstance(self._pinned, PinnedFiles | PinnedTable)
        self._reader_class = _FilteringReader if takes_filters else _Reader

    @classmethod
    def name(cls) -> str:
        return "pagehop"

    def schema(self) -> StructType:
        return _types.spark_schema(self._pinned.schema)

    def reader(self, schema: StructType) -> DataSourceReader:
        self._check_schema(schema)
        return self._reader_class(self._pinned, schema)

    def streamReader(self, schema: StructType) -> DataSourceStreamReader:
        pinned = self._pinned
        # Spark asks for the schema without saying that it is for a stream, so an option has to.
        if not isinstance(pinned, PinnedChanges):
            raise ValueError("a stream needs the option 'changes': exact, delta or changelog")  # noqa: TRY004
        spec = pinned.spec
        if any(point is not None for point in (spec.snapshot, spec.tag, spec.as_of)):
            raise ValueError("a stream has no end, so it takes none of snapshot, tag and as_of")
        if pinned.options.after is not None and pinned.options.after.snapshot is None:
            raise ValueError("a stream starts after a snapshot's id, and not after a tag or a time")
        self._check_schema(schema)
        return _StreamReader(pinned, schema)

    def _check_schema(self, schema: StructType) -> None:
        if schema != self.schema():
            raise ValueError("the schema comes from the data; choose columns with the option 'columns'")
