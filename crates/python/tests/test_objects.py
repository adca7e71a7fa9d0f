"""Catalogs, tables and datasets that stay open."""

import pickle
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import pagehop
from bucket import Bucket
from history import GrowingTable, rows_at
from support import NEWER_TABLES, ROW_COUNT, TABLES, expected, known_reads, table, unordered


@pytest.fixture
def bucket() -> Iterator[Bucket]:
    with Bucket(TABLES) as bucket:
        yield bucket


@pytest.fixture
def warehouse(tmp_path: Path) -> Path:
    for name in ["orders", "accounts"]:
        shutil.copytree(table(name), tmp_path / "shop.db" / name)
    return tmp_path


def test_open_tells_tables_from_files(numbers_file: Path, sales: Path) -> None:
    assert type(pagehop.open(table("orders"))) is pagehop.Table
    assert type(pagehop.open(f"{table('orders')}$files")) is pagehop.Relation
    paths: list[Any] = [numbers_file, sales, f"{sales}/*/*/*.parquet", [numbers_file, numbers_file]]
    assert [pagehop.open(path).count() for path in paths] == [ROW_COUNT, 6, 6, 2 * ROW_COUNT]
    assert all(type(pagehop.open(path)) is pagehop.Dataset for path in paths)
    with pytest.raises(FileNotFoundError, match="absent"):
        pagehop.open(sales / "absent")


@pytest.mark.parametrize(("name", "answer", "revision"), known_reads())
def test_every_way_of_reading_gives_javas_rows(name: str, answer: str, revision: dict[str, Any]) -> None:
    opened = pagehop.open(table(name)).at(**revision)
    rows = unordered(expected(name, answer))
    assert unordered(opened.to_arrow()) == unordered(opened.to_polars()) == rows
    assert unordered(opened.lazy().collect()) == unordered(opened.to_arrow_dataset().to_table()) == rows
    assert opened.count() == len(rows)
    assert opened.schema == opened.to_arrow().schema == opened.to_arrow_dataset().schema


def test_a_table_describes_itself() -> None:
    orders = pagehop.open(table("orders"))
    assert (orders.snapshot_id, orders.schema_id, orders.location) == (4, 0, str(table("orders")))
    assert (orders.primary_keys, orders.partition_keys) == (["region", "order_id"], ["region"])
    assert orders.options["bucket"] == "1"
    assert orders.column_names == expected("orders").column_names
    lines = repr(orders).splitlines()
    assert lines[:2] == [f"pagehop.Table at {table('orders')}, snapshot 4", "primary key: region, order_id"]
    assert "  price     Decimal128(8, 2)" in lines


def test_a_dataset_shows_its_columns_after_one_file(tmp_path: Path) -> None:
    pq.write_to_dataset(pa.table({"k": range(20), "n": range(20)}), tmp_path / "s", partition_cols=["k"])
    with Bucket(tmp_path) as bucket:
        shown = repr(pagehop.open("s3://bucket/s", storage_options=bucket.options))
        assert shown == "pagehop.Dataset at s3://bucket/s, whose first file has\n  n  Int64\n  k  Int64"
        assert sum(".parquet" in path for path in bucket.requests) == 1


def test_a_table_stays_at_its_snapshot(tmp_path: Path) -> None:
    growing = GrowingTable("accounts", 3, tmp_path)
    accounts = pagehop.open(growing.path)
    frame = accounts.lazy()
    parcel = pickle.dumps(accounts)
    growing.commit_up_to(5)

    assert unordered(frame.collect()) == unordered(pickle.loads(parcel)) == rows_at("accounts", 3)
    assert accounts.changes(1).to_snapshot == 3
    assert unordered(accounts.changes(1)) == unordered(pagehop.changes(table("accounts"), after=1, up_to=3))
    assert [next(accounts.follow(after)).to_snapshot for after in (None, 3)] == [3, 4]
    assert accounts.latest().snapshot_id == 5
    assert unordered(accounts.latest().at(snapshot=2)) == rows_at("accounts", 2)


def test_a_table_that_cannot_be_pinned_is_not_pickled() -> None:
    with pytest.raises(TypeError, match="pickle its shards"):
        pickle.dumps(pagehop.open(NEWER_TABLES / "branch_primary" / "table"))


def test_system_tables_are_those_of_its_snapshot() -> None:
    accounts = pagehop.open(table("accounts"), snapshot=2)
    names: list[Any] = ["files", "snapshots", "audit_log", "ro"]
    for name in names:
        by_path = pagehop.scan(table("accounts"), snapshot=2, system_table=name)
        assert unordered(accounts.system_table(name)) == unordered(by_path)
    snapshots = accounts.system_table("snapshots").lazy()
    assert snapshots.filter(pl.col("snapshot_id") == 2).select("snapshot_id").collect().item() == 2
    with pytest.raises(ValueError, match="no system table"):
        accounts.system_table("nothing")


def test_later_lookups_cost_few_requests(bucket: Bucket) -> None:
    url = bucket.url(table("accounts"))
    pa.table(pagehop.scan(url, where="account_id = 7", storage_options=bucket.options))
    from_scratch = len(bucket.requests)

    accounts = pagehop.open(url, storage_options=bucket.options)
    costs = []
    for key in [7, 8, 9, 10, 7]:
        bucket.requests.clear()
        assert accounts.lookup([key]).to_arrow()["account_id"].to_pylist() == [key]
        costs.append(len(bucket.requests))
    assert max(costs[2:]) <= from_scratch / 3

    bucket.requests.clear()
    accounts.latest().lookup([7]).to_arrow()
    assert not any("manifest" in path for path in bucket.requests)


def test_keys_come_in_many_forms() -> None:
    orders = pagehop.open(table("orders"))
    wanted = expected("orders").take([3, 700, 1499])
    keys = wanted.select(["order_id", "region"])
    forms = [
        keys,
        keys.to_batches()[0],
        keys.to_pydict(),
        keys.to_pylist(),
        keys.to_pandas(),
        keys.to_pandas().set_index("region"),
        pl.DataFrame(wanted),
        orders.lookup(keys),
        [(key["region"], key["order_id"]) for key in keys.to_pylist()] * 2 + [("east", -1), ("east", None)],
    ]
    for form in forms:
        assert unordered(orders.lookup(form)) == unordered(wanted)
    assert orders.lookup([]).to_arrow().schema == orders.schema
    assert orders.lookup(keys, columns=["price"], where="price < ?", params=[0]).to_arrow().shape == (0, 1)

    accounts = pagehop.open(table("accounts"))
    for column in [
        [1, 2],
        range(1, 3),
        np.array([1, 2]),
        pl.Series([1, 2]),
        pd.Series([1, 2]),
        pa.array([1, 2]),
    ]:
        assert sorted(accounts.lookup(column).to_polars()["account_id"]) == [1, 2]


@pytest.mark.parametrize(
    ("name", "keys", "error", "message"),
    [
        ("events", [1], ValueError, "no primary key"),
        ("orders", [1], ValueError, r"every column of the primary key \(region, order_id\)"),
        ("orders", {"region": ["east"]}, ValueError, "lack 'order_id'"),
        ("orders", {"region": "east", "order_id": 1}, TypeError, "a list for each column"),
        ("accounts", "12", TypeError, "keys: expected a list"),
        ("accounts", [1.5], ValueError, "account_id"),
        ("accounts", [1, "x"], ValueError, "keys: "),
    ],
)
def test_wrong_keys_are_refused(name: str, keys: object, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        pagehop.open(table(name)).lookup(keys)


def test_take_counts_in_the_order_of_a_scan(numbers_file: Path, sales: Path) -> None:
    for path in [numbers_file, sales, table("orders"), table("accounts")]:
        opened = pagehop.open(path)
        rows = opened.to_arrow()
        positions = np.array([len(rows) - 1, 0, 3, 3, len(rows) // 2])
        taken = opened.take(positions)
        assert taken.to_arrow() == taken.to_arrow() == rows.take(positions)
        with pytest.raises(ValueError, match=f"no row {len(rows)} to take"):
            opened.take([len(rows)]).to_arrow()
        with pytest.raises(ValueError, match="positions"):
            opened.take([-1])
        with pytest.raises(ValueError, match="where"):
            opened.take([0], where="1 = 1")


def test_explain_reads_no_page_and_foretells_the_scan(numbers_file: Path) -> None:
    numbers = pagehop.open(numbers_file)
    plan = numbers.explain(columns=["name"], where=pl.col("id") == 12345)
    numbers.to_arrow(columns=["name"], where="id = 12345")
    assert (plan.row_groups, plan.planned_row_groups) == (4, 1)
    assert sum(column.planned_pages for column in plan.columns.values()) == numbers.metrics["pages_read"]
    assert 0 < 10 * plan.planned_bytes < plan.stored_bytes

    plan = pagehop.open(table("orders")).explain(where="region = 'east'")
    assert all("region=east" in file for file in plan.files)
    assert "files in other partitions" in str(plan)


def test_a_catalog_finds_tables_by_name(warehouse: Path) -> None:
    catalog = pagehop.Catalog(warehouse)
    assert repr(catalog) == f"<pagehop.Catalog at {warehouse}>"
    assert (catalog.databases(), catalog.tables("shop")) == (["shop"], ["accounts", "orders"])
    accounts = catalog.table("shop.accounts", snapshot=2)
    assert unordered(accounts) == unordered(pickle.loads(pickle.dumps(accounts))) == rows_at("accounts", 2)
    assert accounts.latest().snapshot_id == catalog.table("shop", "accounts").snapshot_id == 5
    assert catalog.table("shop.accounts$snapshots").count() == 5
    assert unordered(accounts.system_table("ro").latest()) == unordered(catalog.table("shop.accounts$ro"))

    with pytest.raises(FileNotFoundError, match=r"no table \"shop\.nothing\""):
        catalog.table("shop.nothing")
    with pytest.raises(ValueError, match=r"database\.table"):
        catalog.table("orders")


def test_a_catalogs_options_reach_its_tables_and_their_splits(warehouse: Path) -> None:
    with Bucket(warehouse.parent) as bucket:
        options = {f"s3.{name}": value for name, value in bucket.options.items()}
        orders = pagehop.Catalog(bucket.url(warehouse), options).table("shop.orders")
        [shard] = orders.shards(1)
        assert bucket.options["endpoint"].encode() not in pickle.dumps(shard)
        assert unordered(orders.read(shard)) == unordered(expected("orders"))


def test_a_blob_is_filtered_by_the_library() -> None:
    opened = pagehop.open(NEWER_TABLES / "blob_updated" / "table")
    rows = opened.to_polars()
    [name, *_] = [name for name, dtype in rows.schema.items() if dtype == pl.Binary]
    is_first = pl.col(name) == rows[name].drop_nulls()[0]
    assert unordered(opened.lazy().filter(is_first).collect()) == unordered(rows.filter(is_first)) != []


def test_a_variant_is_a_struct_to_the_libraries() -> None:
    opened = pagehop.open(NEWER_TABLES / "variant_shredded" / "table")
    has_value = pc.field("doc", "value").is_valid()
    count = ds.dataset(opened.to_arrow()).count_rows(filter=has_value)
    assert opened.to_arrow_dataset().count_rows(filter=has_value) == count > 0


def test_false_statistics_can_be_ignored(tmp_path: Path) -> None:
    path = tmp_path / "false.parquet"
    pq.write_table(pa.table({"text": ["aaaa", "mmmm", "zzzz"]}), path)
    content = path.read_bytes()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    path.write_bytes(content[:footer] + content[footer:].replace(b"zzzz", b"bbbb"))
    for use_indexes, rows in [(True, 0), (False, 1)]:
        frame = pagehop.open(path).lazy(use_indexes=use_indexes)
        assert frame.filter(pl.col("text") == "mmmm").collect().height == rows


def test_an_argument_that_would_be_ignored_is_refused(numbers_file: Path) -> None:
    numbers = pagehop.open(numbers_file)
    for read, name in [
        (numbers.lazy, "limit"),
        (numbers.to_arrow_dataset, "limit"),
        (numbers.to_arrow, "filter"),
    ]:
        with pytest.raises(TypeError, match=f"{name}: this method has no such argument"):
            read(**{name: 1})


def test_a_tilde_is_the_home_folder(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOME", str(TABLES))
    assert pagehop.open("~/orders/table").location == str(table("orders"))
