"""A table's metadata as rows."""

import pickle
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

import pagehop
from history import GrowingTable
from support import REPOSITORY, expected, set_option, table, unordered

KEYED = REPOSITORY / "format-tests" / "system-tables" / "system_keyed"


@pytest.mark.parametrize("name", ["snapshots", "options", "tags", "partitions", "buckets", "manifests"])
def test_a_suffix_and_an_argument_give_the_rows_of_java(name: Any) -> None:
    answer = unordered(pagehop.scan(KEYED / "expected" / f"system-{name}.parquet"))
    assert answer
    assert unordered(pagehop.scan(f"{KEYED / 'table'}${name}")) == answer
    assert unordered(pagehop.scan(KEYED / "table", system_table=name)) == answer


def test_columns_filters_and_snapshots_apply() -> None:
    files = pagehop.scan(f"{table('orders')}$files", snapshot=3, columns=["partition"], where="level = 0")
    assert pa.table(files).to_pydict() == {"partition": ["{east}", "{west}"]}


def test_a_split_keeps_the_snapshot_that_was_planned(tmp_path: Path) -> None:
    orders = GrowingTable("orders", 1, tmp_path)
    (split,) = pagehop.plan(orders.path, system_table="files", columns=["level"])
    orders.commit_up_to(4)
    assert pa.table(pickle.loads(pickle.dumps(split)).read()).to_pydict() == {"level": [0, 0]}
    assert split.estimated_rows == 2
    with pytest.raises(ValueError, match="no column"):
        pagehop.plan(orders.path, system_table="files", columns=["levels"])


def test_the_read_optimized_rows_are_planned_as_a_table_is() -> None:
    splits = pagehop.plan(f"{table('orders')}$ro", snapshot=2)
    rows = pa.concat_tables(pa.table(split.read()) for split in splits)
    assert unordered(rows) == unordered(expected("orders", "snapshot-2.parquet"))


def test_a_table_that_cannot_be_read_has_them_too(tmp_path: Path) -> None:
    orders = GrowingTable("orders", 4, tmp_path).path
    set_option(orders, "chain-table.enabled", "true")
    with pytest.raises(NotImplementedError, match="chain table"):
        pagehop.scan(orders)
    assert len(pa.table(pagehop.scan(orders, system_table="files"))) == 3


def test_an_unknown_name_is_refused_with_the_known_ones() -> None:
    with pytest.raises(ValueError, match=r"no system table \$file; there are \$snapshots"):
        pagehop.scan(f"{table('orders')}$file")
