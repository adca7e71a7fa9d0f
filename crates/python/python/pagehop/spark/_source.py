"""The classes that Spark calls. It pickles them from one Python process to the next."""

from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql.datasource import DataSource, DataSourceReader, Filter, InputPartition
from pyspark.sql.types import StructType

from pagehop._plan import Split
from pagehop.spark import _filters, _options, _types
from pagehop.spark._pinned import Pinned, pin

_INT96_ADVICE = "choose a coarser INT96 unit with the argument int96_unit"
_INT96_ADVICE_FOR_SPARK = "Spark has no coarser unit, so leave the column out with the option 'columns'"


@dataclass
class _Partition(InputPartition):
    split: Split


class _Reader(DataSourceReader):
    def __init__(self, pinned: Pinned, schema: StructType) -> None:
        self._pinned = pinned
        self._schema = schema
        self._conditions: list[str] = []

    def partitions(self) -> list[InputPartition]:
        return [_Partition(split) for split in self._pinned.splits(self._conditions)]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        # Given no partitions, Spark makes up one of its own.
        if not isinstance(partition, _Partition):
            return
        batches = map(pa.record_batch, partition.split.read(storage_options=self._pinned.settings))
        try:
            yield from _types.converted(batches, self._schema)
        except OverflowError as error:
            raise OverflowError(str(error).replace(_INT96_ADVICE, _INT96_ADVICE_FOR_SPARK)) from None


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


class PagehopSource(DataSource):
    def __init__(self, options: MutableMapping[str, str]) -> None:
        super().__init__(options)
        parsed = _options.parse(options)
        self._pinned = pin(parsed)
        self._reader_class = _FilteringReader if parsed.pushdown else _Reader

    @classmethod
    def name(cls) -> str:
        return "pagehop"

    def schema(self) -> StructType:
        return _types.spark_schema(self._pinned.schema)

    def reader(self, schema: StructType) -> DataSourceReader:
        if schema != self.schema():
            raise ValueError("the schema comes from the data; choose columns with the option 'columns'")
        return self._reader_class(self._pinned, schema)
