"""Mistakes and damage raise ordinary exceptions that say what is wrong."""

from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pagehop
from store import Store
from support import table


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"columns": "id"}, TypeError, "columns: expected a list, not str"),
        ({"columns": [1]}, TypeError, "columns: expected a string, not int"),
        ({"columns": ["nmae"]}, ValueError, "nmae"),
        ({"where": "id >"}, ValueError, "where: "),
        ({"where": "id = 'one'"}, ValueError, "id"),
        ({"where": "name = '\ud800'"}, ValueError, "where: the string is not valid Unicode"),
        ({"rows": 5}, TypeError, "rows: expected a list, not int"),
        ({"rows": [(0, 5)]}, TypeError, "rows: expected an integer, not tuple"),
        ({"rows": [True, False]}, TypeError, "rows: expected an integer, not bool"),
        ({"rows": range(0, 9, 2)}, ValueError, "has a step"),
        ({"rows": [-1]}, ValueError, "rows: expected an integer from 0"),
        ({"deletes": b"junk"}, ValueError, "not a portable Roaring bitmap"),
        ({"deletes": "bitmap.bin"}, TypeError, "deletes: expected a list, not str"),
        ({"limit": 2**64}, ValueError, "limit: expected an integer from 0"),
        ({"threads": 0}, ValueError, "threads: expected an integer from 1"),
        ({"strings": "large"}, ValueError, "expected view, utf8 or dictionary"),
        ({"int96_unit": "day"}, ValueError, "expected s, ms, us or ns"),
        ({"snapshot": 1}, ValueError, "this is a single file"),
        ({"snapshot": 1, "tag": "a"}, ValueError, "at most one"),
        ({"as_of": datetime(2026, 1, 1)}, ValueError, "needs a time zone"),
        ({"storage_options": {"key": b"secret"}}, TypeError, "expected a string, not bytes$"),
    ],
)
def test_a_wrong_call_fails_at_once(
    numbers_file: Path, arguments: dict[str, Any], error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        pagehop.scan(numbers_file, **arguments)


def test_what_cannot_be_opened_is_named(tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError, match="absent.parquet"):
        pagehop.scan(tmp_path / "absent.parquet")
    with pytest.raises(FileNotFoundError, match=tmp_path.name):
        pagehop.scan(tmp_path)
    with pytest.raises(pagehop.CorruptDataError, match="test_errors.py"):
        pagehop.scan(__file__)
    with pytest.raises(NotImplementedError, match="gopher"):
        pagehop.scan("gopher://127.0.0.1/file")
    with pytest.raises(ValueError, match="there is no snapshot 99"):
        pagehop.scan(table("orders"), snapshot=99)
    with pytest.raises(ValueError, match="table"):
        pagehop.scan(table("orders"), rows=range(5))


@pytest.fixture
def damaged(numbers_file: Path, tmp_path: Path) -> pagehop.Scan:
    content = bytearray(numbers_file.read_bytes())
    start = pq.read_metadata(numbers_file).row_group(2).column(0).data_page_offset
    content[start : start + 16] = b"\xff" * 16
    (tmp_path / "damaged.parquet").write_bytes(content)
    return pagehop.scan(tmp_path / "damaged.parquet")


def test_damage_reaches_every_consumer_with_its_place(damaged: pagehop.Scan) -> None:
    place = 'damaged.parquet, row group 2, column "id"'
    with pytest.raises(pagehop.CorruptDataError, match=place):
        list(damaged)
    with pytest.raises(OSError, match=place):
        pa.table(damaged)
    with pytest.raises(Exception, match=place):
        pl.DataFrame(damaged)
    with duckdb.connect() as database, pytest.raises(duckdb.Error, match=place):
        database.from_arrow(damaged).sum("id").fetchall()


def test_a_failed_stream_never_looks_finished(damaged: pagehop.Scan) -> None:
    reader = pa.RecordBatchReader.from_stream(damaged)
    for _ in range(2):
        with pytest.raises(OSError, match="row group 2"):
            reader.read_all()


def test_a_nul_in_a_column_name_is_refused(tmp_path: Path) -> None:
    pq.write_table(pa.table({"a\0b": [1], "c": [2]}), tmp_path / "nul.parquet")
    with pytest.raises(NotImplementedError, match="Null byte"):
        pagehop.scan(tmp_path / "nul.parquet")
    assert pa.table(pagehop.scan(tmp_path / "nul.parquet", columns=["c"])).to_pydict() == {"c": [2]}


def test_a_nul_in_a_message_crosses_the_c_stream(store: Store) -> None:
    scan = pagehop.scan(store.url + "\0")
    store.content = bytes(len(store.content))
    with pytest.raises(OSError, match=r"numbers.parquet\\0"):
        pa.table(scan)


def test_an_int96_overflow_names_the_argument(tmp_path: Path) -> None:
    rows = pa.table({"at": [datetime(9999, 12, 31)]})
    pq.write_table(rows, tmp_path / "f", use_deprecated_int96_timestamps=True, store_schema=False)
    advice = "choose a coarser INT96 unit with the argument int96_unit"
    with pytest.raises(OverflowError, match=advice):
        list(pagehop.scan(tmp_path / "f"))
    with pytest.raises(pa.ArrowException, match=advice):
        pa.table(pagehop.scan(tmp_path / "f"))
    assert pa.table(pagehop.scan(tmp_path / "f", int96_unit="us")) == rows
