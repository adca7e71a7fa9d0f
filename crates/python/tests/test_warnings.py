"""What does not stop a read reaches Python's `warnings`, whoever consumes the scan."""

import warnings
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import pagehop
from store import Store
from support import copy_with_lost_file


@pytest.mark.parametrize("consume", [list, pa.table, pl.DataFrame])
def test_an_ignored_file_is_warned_of_and_counted(
    tmp_path: Path, consume: Callable[[pagehop.Scan], object]
) -> None:
    lost = copy_with_lost_file(tmp_path / "t")
    scan = pagehop.scan(tmp_path / "t")
    with pytest.warns(pagehop.ReadWarning, match=lost):
        consume(scan)
    assert scan.metrics["files_ignored"] == 1


def test_splits_warn_too(tmp_path: Path) -> None:
    lost = copy_with_lost_file(tmp_path / "t")
    with pytest.warns(pagehop.ReadWarning, match=lost):
        assert [batch for split in pagehop.plan(tmp_path / "t") for batch in split.read()]


def test_an_engine_with_its_own_threads_does_not_hide_a_warning(
    tmp_path: Path, capfd: pytest.CaptureFixture[str], recwarn: pytest.WarningsRecorder
) -> None:
    lost = copy_with_lost_file(tmp_path / "t")
    with duckdb.connect() as database:
        database.from_arrow(pagehop.scan(tmp_path / "t")).count("*").fetchall()
    assert lost in capfd.readouterr().err + "".join(str(warning.message) for warning in recwarn)


def test_a_warning_that_is_raised_costs_no_batch(tmp_path: Path) -> None:
    copy_with_lost_file(tmp_path / "t")
    scan = pagehop.scan(tmp_path / "t")
    batches = iter(scan)
    rows = 0
    with warnings.catch_warnings(), pytest.raises(pagehop.ReadWarning):
        warnings.simplefilter("error")
        for batch in batches:
            rows += len(batch)
    assert rows + sum(map(len, batches)) == scan.metrics["rows"] > 0


def test_an_unknown_storage_option_is_warned_of(store: Store) -> None:
    with pytest.warns(pagehop.ReadWarning, match="pasword"):
        pagehop.scan(store.url, storage_options={"pasword": "dummy"})
