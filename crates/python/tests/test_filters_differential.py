"""Random filters keep the same rows through pagehop as each library finds among the rows in memory."""

import math
import operator
import os
import random
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import pagehop

SEEDS = range(*map(int, os.environ.get("PAGEHOP_SEEDS", "0..400").split("..")))
ROW_COUNT = 300
OSLO = ZoneInfo("Europe/Oslo")

INTEGERS = [
    0,
    1,
    -1,
    2,
    24,
    127,
    128,
    -129,
    2**24 + 1,
    2**31,
    2**53,
    2**53 + 1,
    2**63 - 1,
    -(2**63),
    2**64 - 1,
]
FLOATS = [
    0.0,
    -0.0,
    0.05,
    0.07,
    0.1,
    0.5,
    1.0,
    1.5,
    -1.5,
    20.5,
    2.0**24,
    2.0**53,
    1e-46,
    1e39,
    0.10000000149011612,
]
FLOATS += [math.nan, math.inf, -math.inf]
DECIMALS = [
    Decimal(text) for text in ["0", "0.05", "0.06", "0.07", "0.071", "0.1", "-1.5", "20.5", "24", "1e15"]
]
TEXTS = ["", "a", "ab", "b", "A", "a%", "a_", "a!", "a\\b", "a\nb", "it's", "é", "\U0001f600", "a.", "1"]
BYTES = [b"", b"a", b"\x00", b"\xff", b"a\xff"]
DATES = [date(1, 1, 1), date(1969, 12, 31), date(1970, 1, 1), date(2024, 10, 27), date(9999, 12, 31)]
# Oslo's clocks showed 02:30 twice on this day.
LOCAL = [datetime.fromisoformat(text) for text in ["1969-12-31 23:59:59.999999", "1970-01-01", "2024-10-27"]]
LOCAL += [
    LOCAL[-1] + timedelta(minutes=minutes, microseconds=micros)
    for minutes in (30, 90)
    for micros in (0, 1, 1000)
]
INSTANTS = [moment.replace(tzinfo=timezone.utc) for moment in LOCAL]
TIMES = [time(0), time(0, 0, 0, 500), time(0, 0, 0, 1000), time(12), time(23, 59, 59, 999_999)]

NUMBERS = [*INTEGERS, *FLOATS, *DECIMALS]
MOMENTS = [*DATES, *LOCAL, *INSTANTS, *(moment.astimezone(OSLO) for moment in INSTANTS)]
# Each column's type, its values, and the constants that it is compared with.
COLUMNS: dict[str, tuple[pa.DataType, list[Any], list[Any]]] = {
    "i8": (pa.int8(), INTEGERS, NUMBERS),
    "i32": (pa.int32(), INTEGERS, NUMBERS),
    "i64": (pa.int64(), INTEGERS, NUMBERS),
    "u64": (pa.uint64(), INTEGERS, NUMBERS),
    "f32": (pa.float32(), FLOATS, NUMBERS),
    "f64": (pa.float64(), FLOATS, NUMBERS),
    "d15": (pa.decimal128(15, 2), DECIMALS, NUMBERS),
    "d38": (pa.decimal128(38, 10), DECIMALS, NUMBERS),
    "flag": (pa.bool_(), [True, False], [True, False]),
    'a "b".c': (pa.string(), TEXTS, TEXTS),
    "coded": (pa.dictionary(pa.int32(), pa.string()), TEXTS, TEXTS),
    "blob": (pa.binary(), BYTES, BYTES),
    "day": (pa.date32(), DATES, MOMENTS),
    "local_ms": (pa.timestamp("ms"), LOCAL, MOMENTS),
    "local_ns": (pa.timestamp("ns"), LOCAL, MOMENTS),
    "oslo_ms": (pa.timestamp("ms", "Europe/Oslo"), INSTANTS, MOMENTS),
    "utc_us": (pa.timestamp("us", "UTC"), INSTANTS, MOMENTS),
    "utc_ns": (pa.timestamp("ns", "UTC"), INSTANTS, MOMENTS),
    "clock": (pa.time64("us"), TIMES, TIMES),
}
NESTED = "f32"
"""This column is also the field `x` of the struct `s`."""
COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def fitting(values: list[Any], data_type: pa.DataType) -> list[Any]:
    kept = []
    for value in values:
        try:
            pa.array([value], data_type)
        except (pa.ArrowException, OverflowError):
            continue
        kept.append(value)
    return kept


@pytest.fixture(scope="module")
def rows() -> pa.Table:
    choices = random.Random(0)
    columns = {"row": pa.array(range(ROW_COUNT))}
    for name, (data_type, values, _) in COLUMNS.items():
        # Runs of one value give pages that statistics can settle, and the rest gives pages that they cannot.
        values = [*fitting(values, data_type), None]
        in_runs = [value for value in choices.choices(values, k=ROW_COUNT // 20) for _ in range(10)]
        columns[name] = pa.array(in_runs + choices.choices(values, k=ROW_COUNT // 2), data_type)
        if name.endswith("_ns"):
            nanos = pa.array(choices.choices([0, 0, 1, 999], k=ROW_COUNT), pa.duration("ns"))
            columns[name] = pc.add(columns[name], nanos)
    is_null = pa.array([choices.random() < 0.1 for _ in range(ROW_COUNT)])
    columns["s"] = pa.StructArray.from_arrays([columns[NESTED]], ["x"], mask=is_null)
    return pa.table(columns)


@pytest.fixture(scope="module", params=["file", "folder"])
def opened(request: pytest.FixtureRequest, rows: pa.Table, tmp_path_factory: pytest.TempPathFactory) -> Any:
    folder = tmp_path_factory.mktemp("filters")
    layout = {"row_group_size": 50, "write_batch_size": 10, "data_page_size": 1, "write_page_index": True}
    if request.param == "file":
        pq.write_table(rows, folder / "all.parquet", **layout)
        return pagehop.open(folder / "all.parquet")
    for start in range(0, ROW_COUNT, 100):
        pq.write_table(rows.slice(start, 100), folder / f"{start:03}.parquet", **layout)
    return pagehop.open(folder)


class Filters:
    """Makes random filters. A subclass spells them in one library."""

    def __init__(self, seed: int) -> None:
        self.choices = random.Random(seed)

    def filter(self, depth: int = 2) -> Any:
        shape = self.choices.choice(["test", "test", "test", "and", "or", "not"]) if depth > 0 else "test"
        if shape == "test":
            name = self.choices.choice(list(COLUMNS))
            is_nested = name == NESTED and self.choices.random() < 0.3
            return self.test(self.column(["s", "x"] if is_nested else [name]), name)
        parts = [self.filter(depth - 1) for _ in range(1 if shape == "not" else 2)]
        return self.combine(shape, parts)

    def constant(self, name: str) -> Any:
        _, own, others = COLUMNS[name]
        return self.choices.choice(self.choices.choice([own, own, others, [*own, None]]))

    def constants(self, name: str) -> list[Any]:
        data_type, own, _ = COLUMNS[name]
        values = [*self.choices.choice([fitting(own, data_type), own]), None]
        return self.choices.choices(values, k=self.choices.randrange(5))

    def similar_column(self, name: str) -> Any:
        names = [other for other in COLUMNS if COLUMNS[other][2] is COLUMNS[name][2]]
        return self.column([self.choices.choice(names)])

    def combine(self, shape: str, parts: list[Any]) -> Any:
        combinations: dict[str, Any] = {"and": operator.and_, "or": operator.or_, "not": operator.invert}
        return combinations[shape](*parts)

    def column(self, path: list[str]) -> Any:
        raise NotImplementedError

    def test(self, column: Any, name: str) -> Any:
        raise NotImplementedError


class PolarsFilters(Filters):
    def column(self, path: list[str]) -> pl.Expr:
        return pl.col(path[0]).struct.field(path[1]) if len(path) == 2 else pl.col(path[0])

    def test(self, column: pl.Expr, name: str) -> Any:
        compare = self.choices.choice(list(COMPARISONS.values()))
        constant = pl.lit(self.constant(name))
        closed: Any = self.choices.choice(["both", "left", "right", "none"])
        tests: list[Callable[[], Any]] = [lambda: compare(column, constant)] * 4 + [
            lambda: compare(constant, column),
            lambda: compare(column, self.similar_column(name)),
            lambda: column.is_between(constant, pl.lit(self.constant(name)), closed),
            lambda: column.is_in(self.constants(name), nulls_equal=self.choices.random() < 0.5),
            lambda: self.choices.choice([column.eq_missing, column.ne_missing])(constant),
            self.choices.choice([column.is_null, column.is_not_null]),
            lambda: compare(column.fill_null(constant), constant),
        ]
        if COLUMNS[name][1] is TEXTS:
            text = self.choices.choice(TEXTS)
            tests += [lambda: column.str.starts_with(text), lambda: column.str.ends_with(text)]
            tests += [lambda: column.str.contains(text, literal=self.choices.random() < 0.5)] * 2
        if COLUMNS[name][2] is NUMBERS:
            target: Any = self.choices.choice([pl.Int8, pl.Int64, pl.Float32, pl.Float64, pl.Decimal(20, 2)])
            tests += [lambda: compare(column.cast(target, strict=False), constant)] * 2
            tests += [self.choices.choice([column.is_nan, column.is_not_nan])]
        return self.choices.choice(tests)()


def pyarrow_heeds_scales() -> bool:
    """pyarrow 19's expressions compare two decimals by their unscaled digits."""
    row = pa.table({"larger": [Decimal("0.2")], "smaller": [Decimal("0.11")]})
    return len(row.filter(pc.field("larger") > pc.field("smaller"))) == 1


class ArrowFilters(Filters):
    def column(self, path: list[str]) -> pc.Expression:
        return pc.field(*path)

    def test(self, column: pc.Expression, name: str) -> Any:
        compare = self.choices.choice(list(COMPARISONS.values()))
        constant = self.constant(name)
        if pa.types.is_decimal(COLUMNS[name][0]) and not pyarrow_heeds_scales():
            return compare(column, pa.scalar(constant, COLUMNS[name][0]))
        tests: list[Callable[[], Any]] = [lambda: compare(column, constant)] * 4 + [
            lambda: compare(pc.scalar(constant), column),
            lambda: compare(column, pa.scalar(constant, COLUMNS[name][0])),
            lambda: compare(column, self.similar_column(name)),
            lambda: column.isin(self.constants(name)),
            lambda: pc.is_in(column, pa.array(self.constants(name), COLUMNS[name][0]), skip_nulls=True),
            lambda: column.is_null(nan_is_null=self.choices.random() < 0.5),
            column.is_valid,
            lambda: compare(pc.coalesce(column, constant), constant),
        ]
        if COLUMNS[name][1] is TEXTS:
            search = self.choices.choice([pc.starts_with, pc.ends_with, pc.match_substring])
            tests += [
                lambda: search(column, self.choices.choice(TEXTS), ignore_case=self.choices.random() < 0.2)
            ] * 4
        if COLUMNS[name][2] is NUMBERS:
            tests += [column.is_nan]
        return self.choices.choice(tests)()


class SqlFilters(Filters):
    def column(self, path: list[str]) -> str:
        return ".".join('"' + name.replace('"', '""') + '"' for name in path)

    def combine(self, shape: str, parts: list[str]) -> str:
        return f"NOT ({parts[0]})" if shape == "not" else f"({parts[0]}) {shape} ({parts[1]})"

    def test(self, column: str, name: str) -> str:
        comparison = self.choices.choice(list(COMPARISONS))
        negation = self.choices.choice(["", "NOT"])
        first, second = self.literal(self.constant(name)), self.literal(self.constant(name))
        listed = ", ".join([first, *map(self.literal, self.constants(name))])
        tests = [f"{column} {comparison} {first}"] * 4 + [
            f"{column} {negation} BETWEEN {first} AND {second}",
            f"{column} {negation} IN ({listed})",
            f"{column} IS {negation} NULL",
            f"{column} IS {negation} DISTINCT FROM {first}",
        ]
        return self.choices.choice(tests)

    def literal(self, value: object) -> str:
        match value:
            case None:
                return "NULL"
            case float():
                return f"'{value}'::{self.choices.choice(['DOUBLE', 'FLOAT'])}"
            case bytes():
                return f"unhex('{value.hex()}')"
            case int() | Decimal():
                return str(value)
        return "'" + str(value).replace("'", "''") + "'"


def check(
    make: Callable[[int], Any],
    answer: Callable[[Any], list[int]],
    readers: list[Callable[[Any], Any]],
    opened: Any,
) -> None:
    """The first reader is a library's query. Any others give the filter as `where`, which may refuse it."""
    answered = selective = pushed = 0
    for seed in SEEDS:
        try:
            filter = make(seed)
            expected = answer(filter)
        except (pl.exceptions.PolarsError, pa.ArrowException, duckdb.Error, TypeError, OverflowError):
            continue  # The library refuses it, mostly for its types.
        answered += 1
        assert sorted(readers[0](filter)) == expected, f"seed {seed}: {filter}"
        if 0 < len(expected) < ROW_COUNT:
            selective += 1
            pushed += opened.metrics["rows"] == len(expected)
        for read in readers[1:]:
            try:
                found = read(filter)
            except ValueError as error:
                assert "no test that means the same" in str(error), f"seed {seed}: {filter}"
                continue
            assert found == expected, f"seed {seed}, as where: {filter}"
    # Leaving every filter to the library would give the right rows too. DuckDB keeps about half of them.
    assert answered > len(SEEDS) / 2 and pushed > selective / 3


def test_polars(opened: Any, rows: pa.Table) -> None:
    in_memory = pl.DataFrame(rows)
    frame = opened.lazy()
    check(
        lambda seed: PolarsFilters(seed).filter(),
        lambda filter: in_memory.filter(filter)["row"].to_list(),
        [
            lambda filter: frame.filter(filter).select("row").collect()["row"],
            lambda filter: opened.to_polars(columns=["row"], where=filter)["row"].to_list(),
        ],
        opened,
    )


def test_pyarrow(opened: Any, rows: pa.Table) -> None:
    in_memory = ds.dataset(rows)
    dataset = opened.to_arrow_dataset()
    check(
        lambda seed: ArrowFilters(seed).filter(),
        lambda filter: in_memory.to_table(["row"], filter)["row"].to_pylist(),
        [
            lambda filter: dataset.to_table(["row"], filter)["row"].to_pylist(),
            lambda filter: opened.to_arrow(columns=["row"], where=filter)["row"].to_pylist(),
        ],
        opened,
    )


def test_duckdb(opened: Any, rows: pa.Table) -> None:
    with duckdb.connect() as database:
        database.execute("SET TimeZone = 'Europe/Oslo'")
        database.register("pushed", opened.to_arrow_dataset())
        # Its own table, since it would hand the filter of an Arrow table to pyarrow.
        database.from_arrow(rows).create("in_memory")

        def query(table: str, filter: str) -> list[int]:
            return sorted(
                row for (row,) in database.sql(f"SELECT row FROM {table} WHERE {filter}").fetchall()
            )

        check(
            lambda seed: SqlFilters(seed).filter(),
            lambda filter: query("in_memory", filter),
            [lambda filter: query("pushed", filter)],
            opened,
        )


def test_long_and_deep_filters_stay_right(tmp_path: Path) -> None:
    pq.write_table(pa.table({"n": range(2000)}), tmp_path / "n.parquet")
    opened = pagehop.open(tmp_path / "n.parquet")
    libraries: list[tuple[Any, Callable[[Any], Any]]] = [
        (pl.col("n"), lambda filter: opened.lazy().filter(filter).collect()),
        (pc.field("n"), lambda filter: opened.to_arrow_dataset().to_table(filter=filter)),
    ]
    for column, read in libraries:
        chain = nest = column == 0
        for number in range(1, 300):
            chain = chain | (column == 2 * number)
            nest = (nest & (column >= 0)) | (column == 2 * number)
        assert len(read(chain)) == opened.metrics["rows"] == 300
        assert len(read(nest)) == 300
