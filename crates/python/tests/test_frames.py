"""Results as tables and data frames, and the progress bar."""

import re
import shutil
import threading
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import pagehop
from store import Store
from support import ROW_COUNT, table


def test_pyarrows_functions_take_the_result(tmp_path: Path) -> None:
    rows = pa.table(
        {
            "text": ["b", "a", None],
            "bytes": [b"b", None, b"a"],
            "nested": [[{"x": "b"}], None, []],
            "map": pa.array([{"k": "v"}, {}, None], pa.map_(pa.string(), pa.string())),
        }
    )
    pq.write_table(rows, tmp_path / "rows.parquet")
    opened = pagehop.open(tmp_path / "rows.parquet")
    [split] = opened.plan()
    for result in [
        opened.to_arrow(),
        opened.scan().to_arrow(),
        opened.to_arrow(strings="view"),
        split.read().to_arrow(),
    ]:
        assert result.sort_by("text") == rows.sort_by("text")
        assert result.filter(pc.field("text") == "a") == rows.slice(1, 1)
    assert opened.to_pandas().sort_values("text")["text"].tolist()[:2] == ["a", "b"]
    assert opened.to_polars().sort("text", nulls_last=True)["text"].to_list() == ["a", "b", None]

    changes = pagehop.changes(table("accounts"), after=1)
    assert (
        len(changes.to_arrow().sort_by("owner")) == len(changes.to_polars()) == len(changes.to_pandas()) > 0
    )


def test_no_rows_still_have_the_columns(numbers_file: Path) -> None:
    numbers = pagehop.open(numbers_file)
    assert numbers.to_arrow(where="id < 0").schema == numbers.schema
    assert numbers.to_polars(where="id < 0").schema == numbers.lazy().collect_schema()
    assert numbers.to_pandas(where="id < 0").columns.tolist() == numbers.column_names
    assert numbers.lazy().filter(pl.col("id") < 0).collect().columns == numbers.column_names


def test_small_batches_are_joined(numbers_file: Path, numbers: pa.Table) -> None:
    rows = pagehop.open(numbers_file).to_arrow(batch_size=10)
    assert rows == numbers
    assert rows["id"].num_chunks < 30


def test_pandas_keeps_large_integers_beside_nulls(tmp_path: Path) -> None:
    large = 2**53 + 1
    pq.write_table(
        pa.table({"id": [large, None], "ids": [[large, None], None], "n": [1, None]}), tmp_path / "f"
    )
    opened = pagehop.open(tmp_path / "f")
    assert int(opened.to_pandas(columns=["id"])["id"][0]) == large
    assert int(opened.to_pandas(columns=["ids"])["ids"][0][0]) == large
    assert opened.to_pandas(columns=["n"]).equals(pq.read_table(tmp_path / "f", columns=["n"]).to_pandas())


@pytest.mark.parametrize("data_type", [pa.decimal256(50, 0), pa.timestamp("ms", "+05:30")])
def test_a_type_that_polars_lacks_is_refused_by_name(tmp_path: Path, data_type: pa.DataType) -> None:
    pq.write_table(pa.table({"n": [1], "wide": pa.array([1], data_type)}), tmp_path / "f")
    opened = pagehop.open(tmp_path / "f")
    for read in [opened.lazy, opened.to_polars]:
        with pytest.raises(NotImplementedError, match="'wide'"):
            read()
    assert opened.lazy(columns=["n"]).collect().item() == 1


def test_a_failure_is_never_a_short_result(numbers_file: Path, tmp_path: Path) -> None:
    damaged = Path(shutil.copy(numbers_file, tmp_path))
    with damaged.open("r+b") as file:
        file.seek(pq.read_metadata(damaged).row_group(3).column(0).data_page_offset)
        file.write(b"\xff" * 100)
    opened = pagehop.open(damaged)
    for read in [opened.to_arrow, opened.to_polars, opened.to_pandas, opened.to_arrow_dataset().to_table]:
        with pytest.raises(pagehop.CorruptDataError, match="row group 3"):
            read()
    dataset = opened.to_arrow_dataset()
    for query in [opened.lazy().collect, duckdb.from_arrow(dataset).sum("id").fetchall]:
        with pytest.raises(Exception, match="row group 3"):
            query()


def test_the_arrow_dataset_does_what_pyarrows_does(
    numbers_file: Path, numbers: pa.Table, tmp_path: Path
) -> None:
    ours = pagehop.open(numbers_file).to_arrow_dataset()
    few = pc.field("id") < 50
    uses: list[Callable[[ds.Dataset], object]] = [
        lambda dataset: dataset.to_table(columns=["name", "id"], filter=few),
        lambda dataset: dataset.to_table(
            columns={"twice": pc.field("id") * 2, "x": pc.field("point", "x")}, filter=few
        ),
        lambda dataset: dataset.to_table(columns=["point.x"], filter=few),
        lambda dataset: dataset.to_table(columns=["name"], filter=pc.field(0) == 1),
        lambda dataset: dataset.filter(few).filter(pc.field("name").is_null()).to_table(),
        lambda dataset: dataset.head(3, filter=pc.field("id") * 2 > 50),
        lambda dataset: dataset.take([7, 2], columns=["id"]),
        lambda dataset: dataset.count_rows(filter=pc.field("id") * 2 < 50),
        lambda dataset: max(map(len, dataset.to_batches(batch_size=100))),
        lambda dataset: dataset.sort_by([("id", "descending")]).head(2),
    ]
    for use in uses:
        assert use(ours) == use(ds.dataset(numbers))

    ds.write_dataset(ours.scanner(filter=few).to_reader(), tmp_path / "copy", format="parquet")
    assert pagehop.open(tmp_path / "copy").count() == 50
    # pyarrow's own scanner passes by the subclass.
    with pytest.raises(OSError, match="read through its own methods"):
        ds.Scanner.from_dataset(ours).to_table()


def test_the_bar_ends_full(numbers_file: Path, capsys: pytest.CaptureFixture[str]) -> None:
    numbers = pagehop.open(numbers_file)
    dataset = numbers.to_arrow_dataset(progress=True)
    for read in [
        lambda: numbers.to_pandas(progress=True),
        numbers.lazy(progress=True).collect,
        duckdb.from_arrow(dataset).sum("id").fetchall,
    ]:
        read()
        last = capsys.readouterr().err.split("\r")[-1]
        assert re.fullmatch(rf"\[#+\] 100%  {ROW_COUNT:,} rows found, [\d.]+ MB read\n", last)
    numbers.to_arrow()
    assert capsys.readouterr().err == ""


def test_the_bar_is_drawn_while_no_row_comes(store: Store, monkeypatch: pytest.MonkeyPatch) -> None:
    drawn: list[str] = []
    was_drawn = threading.Event()

    class Terminal:
        def write(self, text: str) -> None:
            drawn.append(text)

        def flush(self) -> None:
            was_drawn.set()

    monkeypatch.setattr("sys.stderr", Terminal())
    scan = pagehop.scan(store.url)
    store.stall(lambda: None)
    with pagehop.progress(scan):
        waiting = iter(scan)
        assert was_drawn.wait(60)
    del waiting
    assert "  0%  0 rows found" in drawn[0] and "100%" not in "".join(drawn)
