"""Types that Spark lacks arrive with their values, or are refused by name."""

from datetime import datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

NOON = datetime(2026, 5, 1, 12, 0, 0, 123000)

# The type in the file, a value, and the type in Spark.
CONVERSIONS = [
    (pa.uint8(), 255, "smallint"),
    (pa.uint16(), 2**16 - 1, "int"),
    (pa.uint32(), 2**32 - 1, "bigint"),
    (pa.uint64(), 2**64 - 1, "decimal(20,0)"),
    (pa.float16(), 0.5, "float"),
    (pa.decimal256(30, 2), Decimal("1.25"), "decimal(30,2)"),
    (pa.binary(2), b"ab", "binary"),
    (pa.large_string(), "text", "string"),
    (pa.string_view(), "text", "string"),
    (pa.dictionary(pa.int8(), pa.string()), "text", "string"),
    (pa.null(), None, "void"),
    (pa.date64(), NOON.date(), "date"),
    (pa.timestamp("ms"), NOON, "timestamp_ntz"),
    (pa.timestamp("ns", "+09:00"), NOON.replace(tzinfo=timezone.utc), "timestamp"),
    (pa.duration("s"), timedelta(days=2), "interval day to second"),
    (pa.large_list(pa.uint8()), [255, None], "array<smallint>"),
    (pa.list_(pa.field("element", pa.uint8(), nullable=False), 2), [1, 255], "array<smallint>"),
    (pa.map_(pa.uint8(), pa.list_(pa.binary(1))), [(255, [b"a"])], "map<smallint,array<binary>>"),
    (pa.struct({"at": pa.timestamp("ns")}), {"at": NOON}, "struct<at:timestamp_ntz>"),
]


def through_a_file(spark: SparkSession, rows: pa.Table, folder: Path) -> DataFrame:
    pq.write_table(rows, folder / "types.parquet")
    return spark.read.format("pagehop").load(str(folder / "types.parquet"))


def test_values_survive_their_conversion(spark: SparkSession, tmp_path: Path) -> None:
    rows = pa.table({str(arrow): pa.array([value, value], arrow) for arrow, value, _ in CONVERSIONS})
    frame = through_a_file(spark, rows, tmp_path)
    assert [name for _, name in frame.dtypes] == [name for _, _, name in CONVERSIONS]
    arrived = [column.to_pylist() for column in frame.toArrow().columns]
    assert arrived == [[value, value] for _, value, _ in CONVERSIONS]


@pytest.mark.parametrize(
    "column", [pa.array([{"b": time(12)}]), pa.array([{"b": 1}], pa.struct({"b": pa.decimal256(39, 0)}))]
)
def test_a_type_without_a_match_is_refused(spark: SparkSession, tmp_path: Path, column: pa.Array) -> None:
    with pytest.raises(PySparkException, match="column 'a.b' is .*, for which Spark has no type"):
        through_a_file(spark, pa.table({"a": column}), tmp_path)


def test_nanoseconds_are_not_rounded_away(spark: SparkSession, tmp_path: Path) -> None:
    frame = through_a_file(spark, pa.table({"at": pa.array([1], pa.timestamp("ns"))}), tmp_path)
    with pytest.raises(PySparkException, match="column 'at' has a value that Spark cannot hold"):
        frame.collect()


def test_an_int96_beyond_spark_names_an_option_that_spark_has(spark: SparkSession, tmp_path: Path) -> None:
    rows = pa.table({"at": pa.array([2**44], pa.timestamp("s"))})
    pq.write_table(rows, tmp_path / "f", use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.raises(PySparkException, match="Spark has no coarser unit, so .* the option 'columns'"):
        spark.read.format("pagehop").load(str(tmp_path / "f")).collect()
