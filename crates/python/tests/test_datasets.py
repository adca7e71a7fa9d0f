"""Folders, globs and lists of files scan and plan like one file."""

import pickle
import shutil
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pagehop
from support import SALES, unordered


def ids(path: Any, **arguments: Any) -> list[int]:
    return sorted(pa.table(pagehop.scan(path, **arguments))["id"].to_pylist())


def read_all(splits: list[pagehop.Split]) -> list[str]:
    return sorted(row for split in splits for row in unordered(split.read()))


def test_a_hive_folder_gives_the_rows_that_duckdb_gives(sales: Path) -> None:
    with duckdb.connect() as database:
        answer = database.sql(f"SELECT * FROM read_parquet('{sales}/*/*/*.parquet')")
        assert unordered(pagehop.scan(sales)) == unordered(answer) == unordered(SALES)


def test_a_glob_and_a_list_choose_files(sales: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    assert ids(sales / "*" / "city=Oslo" / "*.parquet") == [0, 1, 4]
    files = sorted(sales.glob("year=2025/*/*.parquet"))
    assert ids(files) == ids(map(str, files)) == [4, 5]
    monkeypatch.chdir(sales)
    assert ids(["year=2024", "year=2025/city=Oslo/*"], partitions=False) == [0, 1, 2, 3, 4]


def test_a_list_of_one_file_has_the_columns_of_a_longer_one(sales: Path) -> None:
    files = sorted(sales.glob("*/city=Oslo/*.parquet"))
    assert pa.schema(pagehop.scan(files[:1])) == pa.schema(pagehop.scan(files))
    assert pa.schema(pagehop.scan(files[0])).names == ["id"]
    with pytest.raises(ValueError, match="not for a list"):
        pagehop.scan(files[:1], snapshot=1)


def test_the_current_folder_is_not_part_of_a_glob(
    sales: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(shutil.copytree(sales, tmp_path / "run[1]"))
    assert ids("year=2025/*/*.parquet") == [4, 5]


def test_partitions_can_be_switched_off_or_given_types(sales: Path) -> None:
    assert pa.schema(pagehop.scan(sales, partitions=False)).names == ["id"]
    assert pa.types.is_integer(pa.schema(pagehop.scan(sales)).field("year").type)
    as_text = pagehop.scan(sales, partition_types={"year": "string"}, where="year = '2025'", strings="utf8")
    assert pa.table(as_text)["year"].to_pylist() == ["2025", "2025"]
    split = pagehop.plan(sales, partition_types={"year": "int16"})[0]
    assert pa.schema(split.read()).field("year").type == pa.int16()


def test_a_filter_on_partitions_leaves_other_files_unopened(sales: Path) -> None:
    for file in sales.glob("year=2024/*/*"):
        file.write_text("not Parquet")
    assert ids(sales, where="year = 2025 AND id > 0") == [4, 5]
    assert len(read_all(pagehop.plan(sales, where="year = 2025"))) == 2
    with pytest.raises(pagehop.CorruptDataError, match="year=2024"):
        pagehop.scan(sales)


def test_every_pass_reads_the_files_that_scan_found(sales: Path) -> None:
    scan = pagehop.scan(sales, open_files=1, threads=3)
    shutil.copytree(sales / "year=2025", sales / "year=2026")
    assert unordered(scan) == unordered(scan) == unordered(SALES)
    assert scan.metrics["files_read"] == 4
    assert len(ids(sales)) == len(SALES) + 2


def test_schemas_unite_by_name(tmp_path: Path) -> None:
    pq.write_table(pa.table({"id": pa.array([1], pa.int32()), "a": ["x"]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"b": [0.5], "id": [2**40]}), tmp_path / "2.parquet")
    assert pa.table(pagehop.scan(tmp_path)).to_pydict() == {
        "id": [1, 2**40],
        "a": ["x", None],
        "b": [None, 0.5],
    }
    pq.write_table(pa.table({"a": [1]}), tmp_path / "3.parquet")
    with pytest.raises(ValueError, match=r"1\.parquet.*3\.parquet"):
        pagehop.scan(tmp_path)


@pytest.mark.parametrize("split_size", [None, 1])
def test_pickled_splits_add_up_to_the_scan(sales: Path, split_size: int | None) -> None:
    query: dict[str, Any] = {"columns": ["city", "id"], "where": "id > 0"}
    splits = pickle.loads(pickle.dumps(pagehop.plan(sales, split_size=split_size, **query)))
    assert (len(splits) == 1) == (split_size is None)
    assert read_all(splits) == unordered(pagehop.scan(sales, **query))
    assert unordered(splits[0].read(open_files=1, threads=2)) == unordered(splits[0].read())


def test_a_split_fails_if_one_of_its_files_was_replaced(sales: Path) -> None:
    splits = pagehop.plan(sales)
    pq.write_table(pa.table({"id": [7]}), next(sales.glob("year=2025/city=Oslo/*")))
    with pytest.raises(OSError, match="city=Oslo"):
        read_all(splits)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"partitions": "no"}, TypeError, "partitions: expected True or False, not str"),
        ({"partition_types": ["year"]}, TypeError, "partition_types: expected a mapping"),
        ({"partition_types": {"year": int}}, TypeError, "expected a string, not type"),
        ({"partition_types": {"year": "nonsense"}}, ValueError, "nonsense"),
        ({"partition_types": {"city": "int32"}}, ValueError, "city"),
        ({"open_files": 0}, ValueError, "open_files: expected an integer from 1"),
        ({"columns": ["absent"]}, ValueError, "absent"),
        ({"snapshot": 1}, ValueError, "table"),
        ({"rows": range(2)}, ValueError, "file"),
    ],
)
def test_a_wrong_call_fails_at_once(
    sales: Path, arguments: dict[str, Any], error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        pagehop.scan(sales, **arguments)


def test_wrong_paths_are_named(sales: Path) -> None:
    with pytest.raises(ValueError, match="path: the list is empty"):
        pagehop.scan([])
    with pytest.raises(TypeError, match="path: expected a string, not int"):
        ids([sales, 7])
    with pytest.raises(FileNotFoundError, match=r"\*\.orc"):
        pagehop.scan(sales / "*.orc")
    with pytest.raises(FileNotFoundError, match="absent"):
        pagehop.scan([sales, sales / "absent"])
    with pytest.raises(ValueError, match="credentials"):
        pagehop.plan([sales, "http://me:secret@127.0.0.1/file.parquet"])
