"""A filter keeps the same rows whether pagehop applies it or Spark does."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from math import inf, nan
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import collect_list, expr, sort_array, when

NOON = datetime(2026, 5, 1, 12)
TIMES = [NOON + timedelta(microseconds=n) for n in (-1, 0, 1)] + [NOON - timedelta(hours=5.5), None]
WIDE = 10**37

COLUMNS = {
    "id": range(5),
    "small": pa.array([-128, 0, 1, 127, None], pa.int8()),
    "big": pa.array([0, 1, 2**63, 2**64 - 1, None], pa.uint64()),
    "flag": [True, False, True, None, None],
    "single": pa.array([0.1, -0.0, nan, inf, None], pa.float32()),
    "double": [0.1, -0.0, nan, -inf, None],
    "price": pa.array([*map(Decimal, ["0.29", "0.30", "-1", "100"]), None], pa.decimal128(8, 2)),
    "wide": pa.array([Decimal(WIDE + n) for n in range(4)] + [None], pa.decimal128(38, 0)),
    "text": ["it's", "a\\", "50%_!", "50 é\U0001f600", None],
    "kind": pa.array(["a", "b", "a", "", None]).dictionary_encode(),
    "bytes": [b"\x00", b"\x7f", b"\xff", b"", None],
    "day": [date(2026, 5, 1), date(1969, 12, 31), date(1582, 10, 10), date(1582, 10, 15), None],
    "local": pa.array(TIMES, pa.timestamp("us")),
    "instant": pa.array(
        [time and time.replace(tzinfo=timezone.utc) for time in TIMES], pa.timestamp("ns", "+09:00")
    ),
    "p": [{"x": 1}, {"x": 2}, {"x": None}, None, {"x": 1}],
    "p.x": [2, 1, 1, 1, None],
    'odd "name" OR': [1, 2, 3, 4, None],
    "tags": [["a"], [], None, [None], ["b"]],
}

TAKEN = [
    "small >= 0",
    "small IN (0, 127, NULL)",
    "small NOT IN (0, 1)",
    "NOT small <=> 1",
    "big > 9223372036854775808",
    "flag = true",
    "single = 0.1F",
    "double = 0",
    "double >= double('NaN')",
    "double > double('-Infinity')",
    "double < 1e-300D",
    "price >= 0.30",
    "text = 'it\\'s'",
    "text = 'a\\\\'",
    "startswith(text, '50%_!')",
    "text > '50 é\uffff'",
    "kind != 'a'",
    "bytes > X'7F'",
    "day < DATE '1970-01-01'",
    "local > TIMESTAMP_NTZ '2026-05-01 12:00:00'",
    "instant = TIMESTAMP '2026-05-01 12:00:00'",
    "instant >= TIMESTAMP '2026-05-01 12:00:00Z'",
    "p.x = 1",
    "`p.x` = 1",
    '`odd "name" OR` = 2',
    "tags IS NULL",
]
LEFT_TO_SPARK = [
    f"wide = {WIDE + 1}",
    "double IN (0D, 0.1D)",
    "day = DATE '1582-10-10'",
    "text LIKE '%s'",
    "text COLLATE UTF8_LCASE = 'IT\\'S'",
    "small = 0 OR price < 0",
]


@pytest.fixture(scope="module")
def path(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("files") / "awkward.parquet"
    pq.write_table(pa.table(COLUMNS), path)
    return path


@pytest.fixture(scope="module")
def kept_by_spark(spark: SparkSession, path: Path) -> dict[str, list[int]]:
    everything = spark.read.format("pagehop").load(str(path))
    kept = {sql: sort_array(collect_list(when(expr(sql), everything.id))) for sql in TAKEN + LEFT_TO_SPARK}
    return dict(zip(kept, everything.select(*kept.values()).collect()[0], strict=True))


def is_filtered_by_spark(frame: DataFrame, capsys: pytest.CaptureFixture[str]) -> bool:
    frame.explain()
    return "Filter " in capsys.readouterr().out


@pytest.mark.parametrize("sql", TAKEN + LEFT_TO_SPARK)
def test_the_same_rows_are_kept(
    spark: SparkSession,
    path: Path,
    kept_by_spark: dict[str, list[int]],
    sql: str,
    capsys: pytest.CaptureFixture[str],
) -> None:
    frame = spark.read.format("pagehop").option("pushdown", True).load(str(path)).where(sql).select("id")
    assert [row.id for row in frame.collect()] == kept_by_spark[sql]
    assert 0 < len(kept_by_spark[sql]) < 5
    assert is_filtered_by_spark(frame, capsys) == (sql in LEFT_TO_SPARK)
