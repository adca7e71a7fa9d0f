"""Parameters and other libraries' expressions as `where`."""

import enum
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import pagehop
from support import table, unordered

NOON = datetime.fromisoformat("2024-05-01 12:00:00.000001")
TRICK = "x' OR 1 = 1 -- ? */ :a \0"
ROWS = pa.table(
    {
        "n": [0, 1, -2],
        "text": ["a", TRICK, None],
        "bytes": [b"", b"\xff'", None],
        "price": [Decimal("0.1"), Decimal("100.00"), None],
        "ratio": [0.1, float("nan"), 5e-324],
        "flag": [False, True, None],
        "day": [date(1, 1, 1), NOON.date(), None],
        "local": pa.array([0, pd.Timestamp(NOON).value + 1, None], pa.timestamp("ns")),
        "instant": [NOON.replace(tzinfo=timezone.utc) + timedelta(hours=2 * n) for n in range(3)],
        "clock": [time(0), NOON.time(), None],
    }
)


class Number(enum.IntEnum):
    ONE = 1


@pytest.fixture(scope="module")
def file(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("where") / "rows.parquet"
    pq.write_table(ROWS, path)
    return path


def found(file: Path, where: Any, params: Any = None) -> list[int]:
    rows: list[int] = (
        pagehop.scan(file, columns=["n"], where=where, params=params).to_arrow()["n"].to_pylist()
    )
    return rows


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *[("n", one) for one in [1, 1.0, Number.ONE, np.int8(1), np.array(1), pa.scalar(1)]],
        ("text", TRICK),
        ("bytes", b"\xff'"),
        ("price", Decimal("1E+2")),
        ("ratio", np.float64("nan")),
        ("flag", np.True_),
        ("day", NOON.date()),
        ("day", np.datetime64("2024-05-01")),
        ("local", pd.Timestamp(NOON) + pd.Timedelta(1, "ns")),
        ("local", np.datetime64("2024-05-01T12:00:00.000001001")),
        ("instant", NOON.replace(tzinfo=timezone(timedelta(hours=-2)))),
        ("clock", NOON.time()),
    ],
)
def test_a_parameter_is_one_value(file: Path, column: str, value: object) -> None:
    assert found(file, f"{column} = ?", [value]) == [1]
    assert found(file, f"{column} IN :values", {"values": [value, None]}) == [1]


@pytest.mark.parametrize(
    ("where", "params", "rows"),
    [
        ("n=?OR n=?", (0, -2), [0, -2]),
        ("n = $2 OR n IN ($1, $2)", [0, 1], [0, 1]),
        ("n >= $low AND n <= :low", {"low": 1, "unused": 2}, [1]),
        ("n IN (?)", [range(5)], [0, 1]),
        ("n IN (?)", [1], [1]),
        ("n NOT IN ?", [[]], [0, 1, -2]),
        ("n IN ?", [np.array([1, -2])], [1, -2]),
        ("n IN ?", [pl.Series([1])], [1]),
        ("local IN ?", [pl.Series(ROWS["local"])], [0, 1]),
        ("local IN ?", [ROWS["local"]], [0, 1]),
        ("instant IN ?", [pl.Series(ROWS["instant"][1:2]).dt.convert_time_zone("Asia/Tokyo")], [1]),
        ("clock > ?", [pa.scalar(1, pa.time64("ns"))], [1]),
        ("clock < ?", [pa.scalar(1, pa.time64("ns"))], [0]),
        ("day >= ?", [np.datetime64("2024-05")], [1]),
        ("(n, text) IN ?", [[(0, "a"), (1, "a")]], [0]),
        ("text LIKE ?", ["x'%"], [1]),
        ("text IS NOT DISTINCT FROM ?", [None], [-2]),
        ("local IS NOT DISTINCT FROM ?", [pd.NaT], [-2]),
        ("ratio = ?", [5e-324], [-2]),
        ("text != '?' /* ? */ AND n = ? -- :n", [0], [0]),
    ],
)
def test_placeholders(file: Path, where: str, params: object, rows: list[int]) -> None:
    assert found(file, where, params) == rows


@pytest.mark.parametrize(
    ("where", "params", "error", "message"),
    [
        ("n = ?", [], ValueError, "0 values do not fit"),
        ("n = ?", [1, 2], ValueError, "2 values do not fit"),
        ("n = $0", [1], ValueError, "do not fit"),
        ("n = ? OR n = $1", [1], ValueError, r"all \? or all numbered"),
        ("n = :a", {"b": 1}, ValueError, "no value for :a"),
        ("n = ?", {"a": 1}, ValueError, "with names"),
        ("n = ?", "1", TypeError, "a list or a mapping"),
        ("n = ?", [object()], TypeError, "parameter 1 cannot be of the type object"),
        ("n = ?", [np.timedelta64(1, "ns")], TypeError, "timedelta64"),
        ("n = 1 -?", [-1], ValueError, "where: "),
        ("text = ?", ["\ud800"], ValueError, "not valid Unicode"),
        ("n = ?", None, ValueError, "there are no params"),
        ("text IN ?", [pd.DataFrame({"text": ["a"]})], TypeError, "a data frame"),
        (None, [1], ValueError, "need a where"),
        (pl.col("n") == 1, [1], ValueError, "SQL text"),
        (pl.col("absent") == 1, None, ValueError, "where: .*absent"),
        (pc.field("absent") == 1, None, ValueError, "where: .*absent"),
        (pl.col("n"), None, ValueError, "where: "),
        (pc.field("n"), None, ValueError, "where: "),
        (pl.col("n") % 2 == 0, None, ValueError, r"no test that means the same as .*%.*lazy\(\)"),
        ((pl.col("n") > 0) & (pl.col("n") > pl.col("n").mean()), None, ValueError, "mean"),
        (pc.field("n") + 1 == 2, None, ValueError, "the function add"),
        (True, None, TypeError, "where: expected a string, or an expression"),
    ],
)
def test_what_cannot_be_used_is_refused(
    file: Path, where: object, params: object, error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        found(file, where, params)


def test_polars_selectors_see_every_column(file: Path) -> None:
    assert found(file, pl.any_horizontal(pl.all().is_null())) == [-2]


@pytest.mark.parametrize(
    "where", [{"where": "balance > ?", "params": [300]}, {"where": pl.col("balance") > 300}]
)
def test_every_function_takes_them(where: dict[str, Any]) -> None:
    accounts = table("accounts")
    by_text: dict[str, Any] = {"where": "balance > 300"}
    reads: list[Callable[..., object]] = [
        lambda **where: pa.concat_tables(pa.table(split.read()) for split in pagehop.plan(accounts, **where)),
        lambda **where: pagehop.changes(accounts, after=1, **where),
        lambda **where: next(pagehop.follow(accounts, **where)),
        lambda **where: pagehop.open(accounts).lazy(**where).filter(pl.col("owner") != "Bo").collect(),
    ]
    for read in reads:
        assert unordered(read(**where)) == unordered(read(**by_text)) != []
