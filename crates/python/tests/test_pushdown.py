"""A library's query reads as little as the call that a user would write by hand. A server counts the bytes."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import pagehop
from bucket import Bucket
from paimon_writer import write_append_table
from support import table

FILE_COUNT = 4
FILE_ROWS = 30_000
LAYOUT = {"write_page_index": True, "data_page_size": 8192, "use_dictionary": False}


@dataclass
class Remote:
    bucket: Bucket
    url: str
    rows: pa.Table

    def open(self) -> Any:
        return pagehop.open(self.url, storage_options=self.bucket.options)

    def measure(self, read: Callable[[Any], object]) -> tuple[Any, int]:
        """What `read` gives, and all the bytes that opening and reading have moved."""
        self.bucket.body_sizes.clear()
        result = read(self.open())
        return result, sum(self.bucket.body_sizes)

    def by_hand(self, **arguments: Any) -> tuple[list[Any], int]:
        self.bucket.body_sizes.clear()
        rows = pa.table(pagehop.scan(self.url, storage_options=self.bucket.options, **arguments))
        return sorted(rows.column(0).to_pylist()), sum(self.bucket.body_sizes)


@pytest.fixture(scope="module", params=["table", "folder"])
def remote(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Remote]:
    numbers = random.Random(1)
    files = []
    for start in range(0, FILE_COUNT * FILE_ROWS, FILE_ROWS):
        columns: dict[str, Any] = {"uid": range(start, start + FILE_ROWS)}
        columns["name"] = [f"{uid:06}{numbers.random()}" for uid in columns["uid"]]
        for name in ["f1", "f2", "f3", "f4"]:
            columns[name] = [numbers.random() for _ in range(FILE_ROWS)]
        files.append(pa.table(columns))

    folder = tmp_path_factory.mktemp("bucket") / "s"
    if request.param == "table":
        write_append_table(folder, files, **LAYOUT)
    else:
        for day, rows in enumerate(files):
            (folder / f"day={day}").mkdir(parents=True)
            pq.write_table(rows, folder / f"day={day}" / "part.parquet", **LAYOUT)
    with Bucket(folder.parent) as bucket:
        yield Remote(bucket, bucket.url(folder), pa.concat_tables(files))


def in_duckdb(opened: Any, query: str) -> list[Any]:
    s = opened.to_arrow_dataset()  # noqa: F841 (DuckDB finds it by its name)
    return sorted(row[0] for row in duckdb.execute(query).fetchall())


def in_polars(opened: Any, predicate: pl.Expr) -> list[Any]:
    return sorted(opened.lazy().filter(predicate).select("f1").collect()["f1"])


QUERIES = [
    ("uid = 12345", pl.col("uid") == 12345),
    ("uid IN (7, 12345, 99999)", pl.col("uid").is_in([7, 12345, 99999])),
    (
        "uid BETWEEN 500 AND 600 OR uid > 119990",
        pl.col("uid").is_between(500, 600) | (pl.col("uid") > 119990),
    ),
    ("name >= '0123' AND name < '0124'", pl.col("name").str.starts_with("0123")),
]


@pytest.mark.parametrize(("where", "predicate"), QUERIES, ids=[where for where, _ in QUERIES])
def test_a_query_reads_what_the_call_by_hand_does(remote: Remote, where: str, predicate: pl.Expr) -> None:
    answer, by_hand = remote.by_hand(columns=["f1"], where=where)
    _, everything = remote.by_hand()
    assert answer != [] and 10 * by_hand < everything

    for query in [
        lambda opened: in_duckdb(opened, f"select f1 from s where {where}"),
        lambda opened: in_polars(opened, predicate),
        lambda opened: sorted(opened.to_polars(columns=["f1"], where=predicate)["f1"]),
    ]:
        rows, moved = remote.measure(query)
        assert rows == answer
        assert moved <= 1.2 * by_hand


def test_the_part_that_translates_is_pushed_and_the_rest_still_holds(remote: Remote) -> None:
    _, by_hand = remote.by_hand(columns=["f1"], where="uid < 100")
    answer = sorted(remote.rows["f1"].to_pylist()[0:100:7])
    multiple_of_7 = pc.field("uid") / 7 * 7 == pc.field("uid")
    for query in [
        lambda opened: in_polars(opened, (pl.col("uid") < 100) & (pl.col("uid") % 7 == 0)),
        lambda opened: in_duckdb(opened, "select f1 from s where uid < 100 and uid % 7 = 0"),
        lambda opened: sorted(
            opened.to_arrow_dataset()
            .to_table(["f1"], (pc.field("uid") < 100) & multiple_of_7)["f1"]
            .to_pylist()
        ),
    ]:
        rows, moved = remote.measure(query)
        assert rows == answer
        assert moved <= 1.2 * by_hand


def test_a_limit_reaches_pagehop(remote: Remote) -> None:
    _, everything = remote.by_hand()
    for query in [
        lambda opened: opened.lazy().head(3).collect(),
        lambda opened: opened.to_arrow_dataset().head(3),
    ]:
        rows, moved = remote.measure(query)
        assert len(rows) == 3
        assert 10 * moved < everything


def test_polars_limit_counts_before_its_filter(numbers_file: Path) -> None:
    numbers = pagehop.open(numbers_file).lazy()
    assert numbers.head(10).filter(pl.col("id") > 6).collect()["id"].to_list() == [7, 8, 9]
    assert numbers.filter(pl.col("id") > 6).head(2).collect()["id"].to_list() == [7, 8]


def test_partitions_rule_out_files_and_leave_the_schema_alone(tmp_path: Path) -> None:
    files = {"k=1": pa.table({"n": pa.array([1], pa.int8())}), "k=x": pa.table({"n": [2], "new": ["a"]})}
    for folder, rows in files.items():
        (tmp_path / folder).mkdir()
        pq.write_table(rows, tmp_path / folder / "part.parquet")
    opened = pagehop.open(tmp_path)

    frame = opened.lazy()
    for query in [frame.filter(pl.col("k") == "1"), frame.head(1)]:
        assert query.collect().schema == frame.collect_schema()
        assert query.collect().to_dicts() == [{"n": 1, "new": None, "k": "1"}]
        assert opened.metrics["files_read"] == 1
    assert in_duckdb(opened, "select n from s where k = '1' and new is null") == [1]
    assert opened.metrics["files_read"] == 1


def test_a_fixed_schema_spares_the_other_partitions_footers(tmp_path: Path) -> None:
    pq.write_to_dataset(pa.table({"k": range(20), "n": range(20)}), tmp_path / "s", partition_cols=["k"])
    with Bucket(tmp_path) as bucket:
        schema = pa.schema({"n": pa.int64(), "k": pa.int32()})
        opened = pagehop.open("s3://bucket/s", schema=schema, storage_options=bucket.options)
        assert in_duckdb(opened, "select n from s where k = 7") == [7]
        assert {path.split("/")[3] for path in bucket.requests if ".parquet" in path} <= {"k=7", "k%3D7"}


def test_tpch_query_6_is_pushed_whole(tmp_path: Path) -> None:
    money = pa.decimal128(15, 2)
    lineitem = pa.table(
        {
            "shipdate": [date(1994, 6, 1)] * 4 + [date(1995, 1, 1)],
            "discount": pa.array(map(Decimal, ["0.04", "0.05", "0.07", "0.08", "0.06"]), money),
            "quantity": pa.array([Decimal(23)] * 5, money),
        }
    )
    pq.write_table(lineitem, tmp_path / "lineitem.parquet")
    opened = pagehop.open(tmp_path / "lineitem.parquet")
    in_1994 = pl.col("shipdate").is_between(pl.date(1994, 1, 1), date(1995, 1, 1), closed="left")
    discount = pl.col("discount")
    for is_discounted in [
        (discount >= 0.05) & (discount <= 0.07),
        discount.is_between(Decimal("0.05"), Decimal("0.07")),
    ]:
        query = opened.lazy().filter(in_1994, is_discounted, pl.col("quantity") < 24)
        assert query.collect().height == opened.metrics["rows"] == 2
    # In a query Polars would keep this test to itself.
    assert opened.count(where=in_1994 & discount.is_between(0.05, 0.07) & (pl.col("quantity") < 24)) == 2
    where = "year(shipdate) = 1994 and discount between 0.05 and 0.07 and quantity < 24"
    assert len(in_duckdb(opened, f"select 1 from s where {where}")) == 2
    assert opened.metrics["rows"] <= 3


def test_every_object_can_be_read_again() -> None:
    orders = pagehop.open(table("orders"))
    count = orders.count()
    frame = orders.lazy()
    dataset = orders.to_arrow_dataset()
    scanner = dataset.scanner(columns=["price"])
    relation: Any = duckdb.sql("select count(*) from dataset a join dataset b using (region, order_id)")
    for _ in range(3):
        assert frame.collect().height == frame.collect(engine="streaming").height == count > 0
        assert (
            frame.select(pl.len()).collect().item()
            == len(pl.scan_pyarrow_dataset(dataset).collect())
            == count
        )
        assert len(dataset.to_table()) == len(scanner.to_reader().read_all()) == dataset.count_rows() == count
        assert relation.fetchall() == [(count,)]
        assert len(pa.table(orders)) == count


@pytest.mark.parametrize("name", ["orders", "accounts"])
def test_polars_sees_a_table_in_one_order(name: str) -> None:
    opened = pagehop.open(table(name))
    frame = opened.lazy(threads=4)
    whole = frame.collect()
    for _ in range(10):
        # Polars reads the source once for each part, and trusts the rows to line up.
        columns = pl.concat([frame.select(column) for column in opened.column_names], how="horizontal")
        assert columns.collect().equals(whole)
    pages = [frame.slice(start, 10).collect() for start in (0, 10, 20)]
    assert pl.concat(pages).equals(whole.head(30))


def test_polars_own_stream_scan_is_warned_of(numbers_file: Path) -> None:
    for source in [
        pagehop.scan(numbers_file),
        pagehop.open(numbers_file),
        pagehop.changes(table("orders"), after=0),
    ]:
        with pytest.warns(pagehop.ReadWarning, match=r"second query.*lazy\(\)"):
            pl.scan_arrow_c_stream(source)
