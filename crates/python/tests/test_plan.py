"""Splits divide a scan's rows, and survive the trip to another process."""

import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pagehop
from store import Store
from support import GROUP_ROWS, TABLES, expected, known_reads, table, unordered


def read(split: pagehop.Split) -> list[str]:
    return unordered(split.read())


@pytest.mark.parametrize(("name", "answer", "revision"), known_reads())
def test_pickled_splits_add_up_to_the_table(name: str, answer: str, revision: dict[str, Any]) -> None:
    splits = pickle.loads(pickle.dumps(pagehop.plan(table(name), split_size=1, **revision)))
    assert sorted(row for split in splits for row in read(split)) == unordered(expected(name, answer))


def test_other_processes_read_them_from_another_folder(
    numbers_file: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    queries: list[tuple[Path, dict[str, Any]]] = [
        (table("orders"), {"columns": ["price", "region"], "where": "price > 20"}),
        (numbers_file, {"columns": ["name"], "where": "point.x = 3"}),
    ]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        for path, query in queries:
            monkeypatch.chdir(path.parent)
            splits = pagehop.plan(path.name, split_size=1, **query)
            monkeypatch.chdir(TABLES)
            rows = [row for rows in processes.map(read, splits) for row in rows]
            assert len(splits) > 1 and rows
            assert sorted(rows) == unordered(pagehop.scan(path, **query))


def test_a_filter_rules_out_splits() -> None:
    count = len(pagehop.plan(table("orders"), split_size=1))
    assert 0 < len(pagehop.plan(table("orders"), split_size=1, where="region = 'east'")) < count


def test_a_wrong_query_fails_when_planning(numbers_file: Path) -> None:
    with pytest.raises(ValueError, match="absent"):
        pagehop.plan(numbers_file, where="absent = 1")


def test_a_replaced_file_is_refused(numbers_file: Path, numbers: pa.Table, tmp_path: Path) -> None:
    path = shutil.copy(numbers_file, tmp_path)
    splits = pagehop.plan(path)
    assert [split.estimated_rows for split in splits] == [GROUP_ROWS] * 4
    pq.write_table(numbers.sort_by([("id", "descending")]), path, row_group_size=GROUP_ROWS)
    with pytest.raises(OSError, match="has changed since"):
        splits[0].read()


def test_a_file_may_have_two_columns_of_one_name(tmp_path: Path) -> None:
    rows = pa.table([[1, 2], [3, 4]], names=["a", "a"])
    pq.write_table(rows, tmp_path / "twice.parquet", row_group_size=1)
    splits = pickle.loads(pickle.dumps(pagehop.plan(tmp_path / "twice.parquet")))
    assert [pa.table(split.read()) for split in splits] == [rows.slice(0, 1), rows.slice(1, 1)]


def test_splits_hold_no_secret(store: Store) -> None:
    options = {"token": "letmein"}
    split = pagehop.plan(store.url, storage_options=options)[0]
    scan = split.read(storage_options=options)
    assert pa.table(scan).num_rows == GROUP_ROWS
    assert store.authorizations == {"Bearer letmein"}
    assert "letmein" not in f"{pickle.dumps(split)!r} {split!r} {scan!r}"
    with pytest.raises(ValueError, match="^path: splits would carry the URL's credentials"):
        pagehop.plan(store.url.replace("//", "//me:let/mein@"))
