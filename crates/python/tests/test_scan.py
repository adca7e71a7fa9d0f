"""Each argument of `scan` chooses the right rows."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path
from shutil import copytree
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyroaring import BitMap, BitMap64

import pagehop
from store import Store
from support import ROW_COUNT, copy_before_commit, expected, known_reads, table, unordered


def ids(path: Path | str, **arguments: Any) -> list[int]:
    return list(pa.table(pagehop.scan(path, **arguments))["id"].to_pylist())


@pytest.mark.parametrize("threads", [1, 3])
def test_a_file_comes_whole_and_in_order(numbers_file: Path, numbers: pa.Table, threads: int) -> None:
    assert pa.table(pagehop.scan(numbers_file, strings="utf8", threads=threads)).equals(numbers)


def test_columns_may_be_nested_or_none(numbers_file: Path) -> None:
    scan = pagehop.scan(numbers_file, columns=["point.y", "id"], where="id = 5", row_numbers="at")
    assert pa.table(scan).to_pylist() == [{"point": {"y": 2.5}, "id": 5, "at": 5}]
    assert sum(map(len, pagehop.scan(numbers_file, columns=[]))) == ROW_COUNT


def test_a_column_with_a_dot_and_a_nested_field_are_told_apart(tmp_path: Path) -> None:
    pq.write_table(pa.table({"a": [{"b": 1, "c": 2}], "a.b": [3]}), tmp_path / "dots.parquet")
    columns = ['"a.b"', "a.b"]
    rows = [{"a.b": 3, "a": {"b": 1}}]
    assert pa.table(pagehop.scan(tmp_path / "dots.parquet", columns=columns)).to_pylist() == rows
    assert pa.table(pagehop.plan(tmp_path, columns=columns)[0].read()).to_pylist() == rows


def test_rows_deletes_filter_and_limit_combine(numbers_file: Path) -> None:
    rows = [range(10, 20), 3, range(5, 0), range(ROW_COUNT - 1, 10**12)]
    assert ids(numbers_file, rows=rows, deletes={11}, where="name IS NOT NULL") == [
        n for n in [3, *range(10, 20), ROW_COUNT - 1] if n != 11 and n % 7
    ]
    assert ids(numbers_file, rows=range(5, 50), limit=2) == [5, 6]
    assert ids(numbers_file, rows=[]) == ids(numbers_file, limit=0) == []


@pytest.mark.parametrize("deletes", [range(1, 3), BitMap([1, 2]).serialize(), BitMap64([1, 2]).serialize()])
def test_deletes_are_positions_or_a_bitmap(numbers_file: Path, deletes: Any) -> None:
    assert ids(numbers_file, deletes=deletes, limit=3) == [0, 3, 4]


@pytest.mark.parametrize(
    ("strings", "arrow"),
    [
        ("view", pa.string_view()),
        ("utf8", pa.string()),
        ("dictionary", pa.dictionary(pa.int32(), pa.string())),
    ],
)
def test_strings_have_the_chosen_type(
    numbers_file: Path, numbers: pa.Table, strings: Any, arrow: pa.DataType
) -> None:
    names = pa.table(pagehop.scan(numbers_file, strings=strings))["name"]
    names.validate(full=True)
    assert names.type == arrow
    assert names.to_pylist() == numbers["name"].to_pylist()


def test_int96_reaches_far_dates_in_a_coarser_unit(tmp_path: Path) -> None:
    path = tmp_path / "old.parquet"
    times = pa.table({"at": [datetime(9999, 12, 31)]})
    pq.write_table(times, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert pa.table(pagehop.scan(path, int96_unit="us")).equals(times)
    with pytest.raises(OverflowError, match='column "at"'):
        list(pagehop.scan(path))


def test_batches_are_no_larger_than_asked(numbers_file: Path) -> None:
    batches = [pa.record_batch(batch) for batch in pagehop.scan(numbers_file, rows=range(5), batch_size=2)]
    assert [batch["id"].to_pylist() for batch in batches] == [[0, 1], [2, 3], [4]]


def test_metrics_show_the_skipping_of_the_latest_pass(numbers_file: Path) -> None:
    scan = pagehop.scan(numbers_file, where="id = 15000")
    assert not any(scan.metrics.values())
    for _ in range(2):
        pa.table(scan)
        metrics = scan.metrics
        assert (metrics["rows"], metrics["row_groups_read"], metrics["row_groups_skipped"]) == (1, 1, 3)
        assert metrics["pages_read"] == 4 < metrics["pages_skipped"]
        # A later pass may find its pages in the cache.
        assert metrics["bytes_read"] > 0 or metrics["cache_hits"] >= 4
        assert metrics["bytes_read"] < numbers_file.stat().st_size / 10


@pytest.mark.parametrize(("name", "answer", "revision"), known_reads())
def test_tables_give_the_rows_that_java_gives(name: str, answer: str, revision: dict[str, Any]) -> None:
    assert unordered(pagehop.scan(table(name), **revision)) == unordered(expected(name, answer))


def test_as_of_is_exact_in_any_time_zone() -> None:
    millis = json.loads((table("orders") / "snapshot" / "snapshot-2").read_text())["timeMillis"]
    time = datetime.fromtimestamp(0, timezone(timedelta(hours=9))) + timedelta(milliseconds=millis)
    for as_of, answer in [(time, "snapshot-2"), (time - timedelta(microseconds=1), "snapshot-1")]:
        rows = pagehop.scan(table("orders"), as_of=as_of)
        assert unordered(rows) == unordered(expected("orders", f"{answer}.parquet"))


def test_a_branch_has_its_own_snapshots(tmp_path: Path) -> None:
    copytree(table("orders"), tmp_path / "orders")
    copy_before_commit("orders", 1, tmp_path / "orders" / "branch" / "branch-old")
    rows = pagehop.scan(tmp_path / "orders", branch="old")
    assert unordered(rows) == unordered(expected("orders", "snapshot-1.parquet"))


def test_a_scan_keeps_its_snapshot(tmp_path: Path) -> None:
    commit = copy_before_commit("orders", 1, tmp_path / "orders")
    scan = pagehop.scan(tmp_path / "orders")
    commit()
    assert unordered(scan) == unordered(expected("orders", "snapshot-1.parquet"))
    assert unordered(pagehop.scan(tmp_path / "orders")) == unordered(expected("orders"))


def test_storage_options_reach_the_store(store: Store) -> None:
    assert ids(store.url, where="id = 7", storage_options={"token": "letmein"}) == [7]
    assert store.authorizations == {"Bearer letmein"}
