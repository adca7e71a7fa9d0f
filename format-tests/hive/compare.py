"""Compares `pagehop scan` with DuckDB on Hive folders that pyarrow, DuckDB and Spark write.

    python format-tests/hive/compare.py target/debug/pagehop [--spark]

It needs pyarrow and duckdb, and with `--spark` also pyspark and Java. Each writer partitions the same rows by
a column of each kind. Every folder is then read in two ways:

- with inferred partition types, which must give DuckDB's columns, types and rows;
- with `--partition-type`, which must give back the values that were written.

In both, a filter on each partition's value must give the rows of that partition.
"""

from __future__ import annotations

import argparse
import datetime as dt
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

Row = dict[str, Any]
Writer = Callable[[pa.Table, Path], None]


@dataclass(frozen=True)
class Case:
    """The values of the partition column `k`."""

    name: str
    arrow_type: pa.DataType
    # As `--partition-type` spells it.
    type_name: str
    values: list[Any]

    def table(self) -> pa.Table:
        """Two rows for each value, in the partitions `k` and `half`."""
        keys = self.values * 2
        return pa.table(
            {
                "id": pa.array(range(len(keys)), pa.int64()),
                "text": [f"row {row}" for row in range(len(keys))],
                "k": pa.array(keys, self.arrow_type),
                "half": pa.array([row // len(self.values) for row in range(len(keys))], pa.int64()),
            }
        )


def text_case(name: str, values: list[str | None]) -> Case:
    return Case(name, pa.string(), "string", values)


CASES = [
    Case("integers", pa.int64(), "int64", [-(2**63), -1, 0, 7, 2**63 - 1, None]),
    Case("only_null", pa.int32(), "int32", [None]),
    text_case(
        "escapes", ["a/b", "a=b", "100%", "%41", "12:30", "a b", " a ", "a+b", "a\\b", "it's", "#?*[{", None]
    ),
    text_case("unicode", ["é", "日本語", "🦀"]),
    text_case("hidden_names", ["_a", ".a", ".."]),
    text_case("leading_zeros", ["007", "010", "7"]),
    text_case("empty", ["", "a"]),
    text_case("mixed", ["1", "2024-01-01", "x"]),
    Case(
        "dates",
        pa.date32(),
        "date",
        [dt.date(1969, 12, 31), dt.date(2024, 2, 29), dt.date(9999, 12, 31), None],
    ),
    Case(
        "timestamps",
        pa.timestamp("us"),
        "timestamp",
        [dt.datetime(2024, 2, 29), dt.datetime(2024, 2, 29, 13, 30, 5, 250_000), None],
    ),
    Case("booleans", pa.bool_(), "bool", [True, False, None]),
    Case(
        "decimals",
        pa.decimal128(9, 2),
        "decimal(9,2)",
        [Decimal("-0.50"), Decimal("1.00"), Decimal("12.34"), None],
    ),
    Case("doubles", pa.float64(), "double", [-1.5, 2.0, 1e20, None]),
]


def write_with_pyarrow(table: pa.Table, folder: Path) -> None:
    ds.write_dataset(table, folder, format="parquet", partitioning=["k", "half"], partitioning_flavor="hive")


def write_with_duckdb(table: pa.Table, folder: Path, options: str = "") -> None:
    with duckdb.connect() as connection:
        connection.register("source", table)
        connection.execute(
            f"COPY source TO {sql_text(str(folder))} (FORMAT parquet, PARTITION_BY (k, half){options})"
        )


def write_with_duckdb_keeping_columns(table: pa.Table, folder: Path) -> None:
    """The partition columns are in the files as well as in their paths."""
    write_with_duckdb(table, folder, ", WRITE_PARTITION_COLUMNS true")


def spark_writer() -> Writer:
    """Spark also leaves `_SUCCESS` and `.crc` files."""
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[1]")
    for name, value in [
        ("spark.ui.enabled", "false"),
        ("spark.driver.host", "127.0.0.1"),
        ("spark.driver.bindAddress", "127.0.0.1"),
        ("spark.sql.session.timeZone", "UTC"),
    ]:
        builder = builder.config(name, value)
    spark = builder.getOrCreate()

    def write(table: pa.Table, folder: Path) -> None:
        source = folder.with_suffix(".source")
        pq.write_table(table, source)
        spark.read.parquet(str(source)).write.partitionBy("k", "half").parquet(str(folder))

    return write


def write_evolved_folder(folder: Path) -> None:
    """Files whose columns differ in their order, their number and their width."""
    tables = [
        pa.table({"id": pa.array([0], pa.int32()), "a": pa.array([1.5], pa.float32())}),
        pa.table({"b": ["new"], "id": pa.array([1], pa.int64())}),
        pa.table({"a": [2.25], "id": pa.array([2], pa.int16()), "point": [{"x": 1}]}),
        pa.table({"id": pa.array([3], pa.uint8()), "point": [{"y": "why", "x": 2}]}),
    ]
    for number, table in enumerate(tables):
        partition = folder / f"k={number}"
        partition.mkdir(parents=True)
        pq.write_table(table, partition / "part.parquet")


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def sql_condition(value: Any) -> str:
    if value is None:
        return "k IS NULL"
    if isinstance(value, (str, dt.date)):
        return f"k = {sql_text(str(value))}"
    return f"k = {value}"


def read_with_duckdb(folder: Path) -> pa.Table:
    files = sql_text(f"{folder}/**/*.parquet")
    with duckdb.connect() as connection:
        query = f"FROM read_parquet({files}, hive_partitioning = true, union_by_name = true)"
        return pa.table(connection.sql(query))


def rows_of(table: pa.Table) -> list[Row]:
    rows: list[Row] = table.sort_by("id").to_pylist()
    return rows


def columns_of(table: pa.Table) -> list[str]:
    return [f"{field.name}: {field.type}" for field in table.schema]


class ScanFailed(Exception):
    """The command ended with an error."""


@dataclass(frozen=True)
class Pagehop:
    binary: Path

    def scan(self, folder: Path, *flags: str) -> pa.Table:
        command = [str(self.binary), "scan", str(folder), "--format", "arrow", "--strings", "utf8", *flags]
        result = subprocess.run(command, capture_output=True, check=False)
        if result.returncode != 0:
            raise ScanFailed(result.stderr.decode().strip())
        return pa.ipc.open_stream(result.stdout).read_all()


def difference(what: str, actual: list[Any], expected: list[Any]) -> Iterator[str]:
    """Nothing if the lists are equal, and otherwise where they first differ."""
    for ours, theirs in zip(actual, expected):
        if ours != theirs:
            yield f"{what}: pagehop has {ours} for {theirs}"
            return
    if len(actual) != len(expected):
        yield f"{what}: pagehop has {len(actual)} for {len(expected)}"


def compare_partitions(pagehop: Pagehop, folder: Path, flags: list[str], rows: list[Row]) -> Iterator[str]:
    """Filters by each value of `k` among `rows`, which are all that the folder holds."""
    for value in dict.fromkeys(row["k"] for row in rows):
        condition = sql_condition(value)
        actual = pagehop.scan(folder, *flags, "--where", condition)
        yield from difference(condition, rows_of(actual), [row for row in rows if row["k"] == value])


def compare_with_duckdb(pagehop: Pagehop, folder: Path) -> Iterator[str]:
    actual = pagehop.scan(folder)
    expected = read_with_duckdb(folder)
    yield from difference("DuckDB's columns", columns_of(actual), columns_of(expected))
    yield from difference("DuckDB's rows", rows_of(actual), rows_of(expected))


def compare_with_written(pagehop: Pagehop, folder: Path, case: Case, written: list[Row]) -> Iterator[str]:
    flags = ["--partition-type", f"k={case.type_name}"]
    yield from difference("the written rows", rows_of(pagehop.scan(folder, *flags)), written)
    yield from compare_partitions(pagehop, folder, flags, written)


def check_case(pagehop: Pagehop, writer_name: str, write: Writer, case: Case, folder: Path) -> Iterator[str]:
    table = case.table()
    write(table, folder)
    written = rows_of(table)
    if writer_name == "spark":
        # Spark puts the empty string in the folder for nulls.
        written = [{**row, "k": None} if row["k"] == "" else row for row in written]
    yield from compare_with_duckdb(pagehop, folder)
    yield from compare_partitions(pagehop, folder, [], rows_of(read_with_duckdb(folder)))
    yield from compare_with_written(pagehop, folder, case, written)


def report(name: str, differences: Iterator[str]) -> bool:
    """Runs a comparison and prints its outcome. Returns whether it passed."""
    try:
        found = list(differences)
    except ScanFailed as error:
        found = [str(error)]
    print("FAILED" if found else "ok    ", name)
    for line in found:
        print("       ", line)
    return not found


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path, help="the pagehop command")
    parser.add_argument("--spark", action="store_true", help="also compare folders that Spark writes")
    arguments = parser.parse_args()

    pagehop = Pagehop(arguments.binary.resolve())
    writers: dict[str, Writer] = {
        "pyarrow": write_with_pyarrow,
        "duckdb": write_with_duckdb,
        "duckdb_keeping_columns": write_with_duckdb_keeping_columns,
    }
    if arguments.spark:
        writers["spark"] = spark_writer()

    outcomes = []
    with tempfile.TemporaryDirectory() as temporary:
        for writer_name, write in writers.items():
            for case in CASES:
                name = f"{writer_name}-{case.name}"
                differences = check_case(pagehop, writer_name, write, case, Path(temporary) / name)
                outcomes.append(report(name, differences))
        # Not filtered: DuckDB would keep the columns of the other partitions, which pagehop never opens.
        evolved = Path(temporary) / "evolved"
        write_evolved_folder(evolved)
        outcomes.append(report("evolved", compare_with_duckdb(pagehop, evolved)))

    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
