"""The API of version 0.1.0, used as a program written against it would.

Never edit this file or the data beside it: a change that breaks them breaks such programs. For that
reason it shares no code with the other tests.
"""

import inspect
import json
import os
import pickle
import shutil
import threading
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyroaring import BitMap, BitMap64

import pagehop

HERE = Path(__file__).parent
TABLES = HERE.parents[3] / "format-tests" / "tables"
ORDERS = TABLES / "orders" / "table"
# Three row groups of ten rows: `id` from 0, `name` as "row 0", `point` as {x: id % 3, y: -id}, and `at`,
# an INT96 timestamp of `id` days after 1970.
NUMBERS = HERE / "numbers.parquet"


def ids(rows: object) -> list[int]:
    return list(pa.table(rows)["id"].to_pylist())


def unordered(*parts: object) -> list[str]:
    return sorted(repr(row) for part in parts for row in pa.table(part).to_pylist())


def expected(table: str, answer: str) -> pa.Table:
    """What Java Paimon read from a sample table."""
    return pq.read_table(TABLES / table / "expected" / f"{answer}.parquet")


def read_all(splits: list[pagehop.Split]) -> list[str]:
    return unordered(*(split.read() for split in splits))


class Server(ThreadingHTTPServer):
    """Serves NUMBERS under any name."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/numbers.parquet"
        self.authorizations: set[str | None] = set()


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        self.server.authorizations.add(self.headers["Authorization"])
        content = NUMBERS.read_bytes()
        first, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
        start = int(first) if first else max(len(content) - int(last), 0)
        end = min(int(last) + 1, len(content)) if first and last else len(content)
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(content)}")
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[start:end])

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests out of the tests' output."""


@pytest.fixture
def server() -> Iterator[Server]:
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_names_of_the_package() -> None:
    assert {"Batch", "CorruptDataError", "Scan", "Split", "plan", "scan"} <= set(pagehop.__all__)
    assert all(hasattr(pagehop, name) for name in pagehop.__all__)
    assert isinstance(pagehop.__version__, str)
    assert issubclass(pagehop.CorruptDataError, OSError)
    assert (Path(pagehop.__file__).parent / "py.typed").exists()


SHARED_DEFAULTS = {
    "columns": None,
    "where": None,
    "snapshot": None,
    "tag": None,
    "as_of": None,
    "branch": None,
    "strings": "view",
    "int96_unit": None,
    "storage_options": None,
}
SCAN_DEFAULTS = {
    "rows": None,
    "deletes": None,
    "limit": None,
    "row_numbers": None,
    "threads": None,
    "batch_size": None,
}


@pytest.mark.parametrize(
    ("function", "first", "defaults"),
    [
        (pagehop.scan, "path", SHARED_DEFAULTS | SCAN_DEFAULTS),
        (pagehop.plan, "path", SHARED_DEFAULTS | {"split_size": None}),
        (pagehop.Split.read, "self", {"threads": 1, "storage_options": None}),
    ],
)
def test_arguments_and_their_defaults(
    function: Callable[..., object], first: str, defaults: dict[str, object]
) -> None:
    positional, *others = inspect.signature(function).parameters.values()
    assert (positional.name, positional.kind) == (first, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    assert defaults.items() <= {other.name: other.default for other in others}.items()
    assert all(other.default is not inspect.Parameter.empty for other in others)


def test_a_path_is_text_a_path_object_or_a_url(monkeypatch: pytest.MonkeyPatch, server: Server) -> None:
    monkeypatch.chdir(HERE)
    paths: list[str | Path] = [NUMBERS, str(NUMBERS), NUMBERS.name, NUMBERS.as_uri(), server.url]
    scans = [pagehop.scan(path=path) for path in paths]
    monkeypatch.chdir(TABLES)
    for scan in scans:
        assert ids(scan) == list(range(30))


def test_a_named_file_is_only_that_file(tmp_path: Path) -> None:
    odd = tmp_path / "year=2024" / "_run[1].parquet"
    odd.parent.mkdir()
    shutil.copy(NUMBERS, odd)
    assert unordered(pagehop.scan(odd)) == unordered(pagehop.scan(NUMBERS))
    assert read_all(pagehop.plan(odd)) == unordered(pagehop.scan(NUMBERS))


def test_columns_where_and_row_numbers() -> None:
    scan = pagehop.scan(NUMBERS, columns=iter(["point.y", "id"]), where="name = 'row 12'", row_numbers="n")
    assert pa.table(scan).column_names == ["point", "id", "n"]
    assert pa.table(scan).to_pylist() == [{"point": {"y": -12}, "id": 12, "n": 12}]
    assert pa.schema(pagehop.scan(NUMBERS)).names == ["id", "name", "point", "at"]
    assert sum(map(len, pagehop.scan(NUMBERS, columns=[]))) == 30


def test_rows_and_limit() -> None:
    assert ids(pagehop.scan(NUMBERS, rows=range(8, 12))) == [8, 9, 10, 11]
    assert ids(pagehop.scan(NUMBERS, rows=[range(28, 99), 3, range(5, 0)])) == [3, 28, 29]
    assert ids(pagehop.scan(NUMBERS, rows=range(5, 20), limit=2)) == [5, 6]
    assert ids(pagehop.scan(NUMBERS, rows=[])) == []
    assert ids(pagehop.scan(NUMBERS, limit=0)) == []


@pytest.mark.parametrize(
    "deletes",
    [
        [1, 2],
        {2, 1},
        range(1, 3),
        BitMap([1, 2]).serialize(),
        bytearray(BitMap([1, 2]).serialize()),
        memoryview(BitMap64([1, 2]).serialize()),
    ],
)
def test_deletes(deletes: Any) -> None:
    assert ids(pagehop.scan(NUMBERS, deletes=deletes, limit=3)) == [0, 3, 4]


@pytest.mark.parametrize(
    ("arguments", "column", "arrow"),
    [
        ({}, "name", pa.string_view()),
        ({"strings": "view"}, "name", pa.string_view()),
        ({"strings": "utf8"}, "name", pa.string()),
        ({"strings": "dictionary"}, "name", pa.dictionary(pa.int32(), pa.string())),
        ({}, "at", pa.timestamp("ns")),
        ({"int96_unit": "s"}, "at", pa.timestamp("s")),
        ({"int96_unit": "ms"}, "at", pa.timestamp("ms")),
        ({"int96_unit": "us"}, "at", pa.timestamp("us")),
        ({"int96_unit": "ns"}, "at", pa.timestamp("ns")),
    ],
)
def test_types(arguments: dict[str, Any], column: str, arrow: pa.DataType) -> None:
    assert pa.table(pagehop.scan(NUMBERS, **arguments))[column].type == arrow
    assert pa.table(pagehop.plan(NUMBERS, **arguments)[0].read())[column].type == arrow


def test_threads_and_batch_size(tmp_path: Path) -> None:
    pq.write_table(pa.table({"id": range(20_000)}), tmp_path / "long.parquet")
    assert max(map(len, pagehop.scan(tmp_path / "long.parquet"))) == 8192
    assert max(map(len, pagehop.scan(NUMBERS, batch_size=4))) == 4
    for threads in [1, 3]:
        assert ids(pagehop.scan(tmp_path / "long.parquet", threads=threads)) == list(range(20_000))


def test_a_scan_is_an_arrow_stream_and_has_batches() -> None:
    scan = pagehop.scan(NUMBERS, columns=["id"], limit=3)
    assert isinstance(scan, pagehop.Scan)
    assert pa.schema(scan) == pa.schema([("id", pa.int64())])
    assert "arrow_schema" in repr(scan.__arrow_c_schema__())
    assert "arrow_array_stream" in repr(scan.__arrow_c_stream__(requested_schema=None))
    assert ids(scan) == ids(scan) == [0, 1, 2]

    batches = iter(scan)
    assert iter(batches) is batches
    batch = next(batches)
    assert isinstance(batch, pagehop.Batch)
    assert len(batch) == 3
    assert len(batch.__arrow_c_array__(requested_schema=None)) == 2
    assert pa.record_batch(batch).to_pydict() == {"id": [0, 1, 2]}
    assert next(batches, None) is None


def test_metrics() -> None:
    scan = pagehop.scan(NUMBERS, where="id = 15")
    assert not any(scan.metrics.values())
    pa.table(scan)
    metrics = scan.metrics
    assert isinstance(metrics, dict)
    traffic = {"bytes_read", "requests", "retries", "files_read", "pages_read", "pages_skipped"}
    assert all(isinstance(metrics[name], int) for name in traffic)
    assert (metrics["rows"], metrics["row_groups_read"], metrics["row_groups_skipped"]) == (1, 1, 2)


def test_revisions_of_a_table(tmp_path: Path) -> None:
    millis = json.loads((ORDERS / "snapshot" / "snapshot-2").read_text())["timeMillis"]
    time = datetime.fromtimestamp(0, timezone(timedelta(hours=9))) + timedelta(milliseconds=millis)
    branched = tmp_path / "orders"
    shutil.copytree(ORDERS, branched)
    branch = shutil.copytree(ORDERS, branched / "branch" / "branch-old")
    (branch / "snapshot" / "snapshot-4").unlink()
    (branch / "snapshot" / "snapshot-3").unlink()
    (branch / "snapshot" / "LATEST").write_text("2")
    cases: list[tuple[Path, dict[str, Any], pa.Table]] = [
        (ORDERS, {}, expected("orders", "latest")),
        (ORDERS, {"snapshot": 1}, expected("orders", "snapshot-1")),
        (ORDERS, {"as_of": time}, expected("orders", "snapshot-2")),
        (TABLES / "events" / "table", {"tag": "launch"}, expected("events", "tag-launch")),
        (branched, {"branch": "old"}, expected("orders", "snapshot-2")),
    ]
    for path, revision, answer in cases:
        assert unordered(pagehop.scan(path, **revision)) == unordered(answer)
        assert read_all(pagehop.plan(path, **revision)) == unordered(answer)


def test_storage_options_reach_the_store_but_no_split(server: Server) -> None:
    options = {"token": "letmein"}
    assert len(ids(pagehop.scan(server.url, storage_options=options))) == 30
    split = pagehop.plan(server.url, storage_options=options)[1]
    assert ids(split.read(threads=2, storage_options=options)) == list(range(10, 20))
    assert server.authorizations == {"Bearer letmein"}
    assert b"letmein" not in pickle.dumps(split)
    with pytest.raises(ValueError):
        pagehop.plan(server.url.replace("//", "//me:letmein@"))


@pytest.mark.parametrize("split_size", [None, 1, 2**40])
def test_a_files_splits_are_its_row_groups(split_size: int | None) -> None:
    splits = pagehop.plan(NUMBERS, split_size=split_size)
    assert isinstance(splits, list)
    assert all(isinstance(split, pagehop.Split) for split in splits)
    assert [split.estimated_rows for split in splits] == [10, 10, 10]
    assert [ids(split.read()) for split in splits] == [list(range(n, n + 10)) for n in (0, 10, 20)]


def test_a_files_splits_fail_once_its_footer_has_changed(tmp_path: Path) -> None:
    path = shutil.copy(NUMBERS, tmp_path)
    split = pagehop.plan(path)[0]
    pq.write_table(pq.read_table(NUMBERS).sort_by([("id", "descending")]), path, row_group_size=10)
    with pytest.raises(OSError):
        split.read()


def test_splits_pickle_with_their_columns_and_filter() -> None:
    cases: list[tuple[Path, dict[str, Any]]] = [
        (NUMBERS, {"columns": ["name", "point.x"], "where": "id > 4"}),
        (ORDERS, {"columns": ["price", "region"], "where": "price > 20"}),
    ]
    for path, query in cases:
        splits = pickle.loads(pickle.dumps(pagehop.plan(path, split_size=1, **query)))
        assert len(splits) > 1
        assert isinstance(splits[0].read(), pagehop.Scan)
        assert read_all(splits) == read_all(splits) == unordered(pagehop.scan(path, **query))
    assert len(pagehop.plan(ORDERS)) < len(pagehop.plan(ORDERS, split_size=1))


# A split holds an absolute path. Those stored here begin with this one, so that they work in any clone.
needs_linux = pytest.mark.skipif(not os.path.isdir("/proc/self/cwd"), reason="the splits name /proc/self/cwd")


@needs_linux
def test_a_files_splits_that_the_release_pickled(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    """`plan(NUMBERS, columns=["id", "name", "at"], where="point.x = 0", strings="utf8", int96_unit="s")`"""
    monkeypatch.chdir(HERE)
    splits = pickle.loads((HERE / "file-splits.pickle").read_bytes())
    assert all(isinstance(split, pagehop.Split) for split in splits)
    assert [split.estimated_rows for split in splits] == [10, 10, 10]
    assert [ids(split.read(threads=2)) for split in splits] == [[0, 3, 6, 9], [12, 15, 18], [21, 24, 27]]
    assert pa.schema(splits[0].read()).types == [pa.int64(), pa.string(), pa.timestamp("s")]
    assert read_all(pickle.loads(pickle.dumps(splits))) == read_all(splits)

    monkeypatch.chdir(tmp_path)
    pq.write_table(pq.read_table(NUMBERS).slice(1), NUMBERS.name)
    with pytest.raises(OSError):
        splits[0].read()


@needs_linux
@pytest.mark.parametrize("table", ["orders", "events", "accounts", "totals"])
def test_a_tables_splits_that_the_release_pickled(monkeypatch: pytest.MonkeyPatch, table: str) -> None:
    """`plan(table, split_size=1)` for each sample table"""
    monkeypatch.chdir(TABLES)
    splits = pickle.loads((HERE / "table-splits.pickle").read_bytes())[table]
    assert all(isinstance(split, pagehop.Split) and split.estimated_rows > 0 for split in splits)
    assert read_all(splits) == unordered(expected(table, "latest"))
    assert read_all(pickle.loads(pickle.dumps(splits))) == read_all(splits)


@needs_linux
def test_filtered_splits_that_the_release_pickled(monkeypatch: pytest.MonkeyPatch) -> None:
    """`plan(ORDERS, columns=["price", "region"], where="price > 20", snapshot=2, strings="utf8")`"""
    monkeypatch.chdir(TABLES)
    splits = pickle.loads((HERE / "table-splits.pickle").read_bytes())["filtered orders"]
    rows = expected("orders", "snapshot-2").select(["price", "region"]).to_pylist()
    assert read_all(splits) == sorted(repr(row) for row in rows if row["price"] > 20)
    assert pa.schema(splits[0].read()).field("region").type == pa.string()


@pytest.mark.parametrize("function", [pagehop.scan, pagehop.plan])
@pytest.mark.parametrize(
    ("path", "arguments", "error"),
    [
        (7, {}, TypeError),
        (b"numbers.parquet", {}, TypeError),
        ("", {}, ValueError),
        (HERE / "absent.parquet", {}, FileNotFoundError),
        (__file__, {}, pagehop.CorruptDataError),
        ("gopher://127.0.0.1/file", {}, NotImplementedError),
        (NUMBERS, {"columns": "id"}, TypeError),
        (NUMBERS, {"columns": [1]}, TypeError),
        (NUMBERS, {"columns": ["absent"]}, ValueError),
        (NUMBERS, {"where": 1}, TypeError),
        (NUMBERS, {"where": "id >"}, ValueError),
        (NUMBERS, {"where": "id = 'one'"}, ValueError),
        (NUMBERS, {"where": "absent = 1"}, ValueError),
        (NUMBERS, {"strings": "nonsense"}, ValueError),
        (NUMBERS, {"int96_unit": "nonsense"}, ValueError),
        (NUMBERS, {"snapshot": 1}, ValueError),
        (NUMBERS, {"storage_options": ["token"]}, TypeError),
        (NUMBERS, {"storage_options": {"token": b"secret"}}, TypeError),
        (ORDERS, {"columns": ["absent"]}, ValueError),
        (ORDERS, {"snapshot": 99}, ValueError),
        (ORDERS, {"snapshot": "1"}, TypeError),
        (ORDERS, {"snapshot": 1, "tag": "a"}, ValueError),
        (ORDERS, {"as_of": datetime(2026, 1, 1)}, ValueError),
        (ORDERS, {"as_of": 1}, TypeError),
    ],
)
def test_a_wrong_call_raises_at_once(
    function: Callable[..., object], path: object, arguments: dict[str, Any], error: type[Exception]
) -> None:
    with pytest.raises(error):
        function(path, **arguments)


@pytest.mark.parametrize(
    ("function", "path", "arguments", "error"),
    [
        (pagehop.scan, NUMBERS, {"rows": 5}, TypeError),
        (pagehop.scan, NUMBERS, {"rows": [True]}, TypeError),
        (pagehop.scan, NUMBERS, {"rows": [-1]}, ValueError),
        (pagehop.scan, NUMBERS, {"rows": range(0, 9, 2)}, ValueError),
        (pagehop.scan, NUMBERS, {"deletes": b"junk"}, ValueError),
        (pagehop.scan, NUMBERS, {"deletes": "bitmap.bin"}, TypeError),
        (pagehop.scan, NUMBERS, {"limit": -1}, ValueError),
        (pagehop.scan, NUMBERS, {"row_numbers": True}, TypeError),
        (pagehop.scan, NUMBERS, {"threads": 0}, ValueError),
        (pagehop.scan, NUMBERS, {"batch_size": 0}, ValueError),
        (pagehop.scan, ORDERS, {"rows": range(5)}, ValueError),
        (pagehop.plan, ORDERS, {"split_size": 0}, ValueError),
    ],
)
def test_a_wrong_number_raises_at_once(
    function: Callable[..., object], path: Path, arguments: dict[str, Any], error: type[Exception]
) -> None:
    with pytest.raises(error):
        function(path, **arguments)


def test_bad_data_raises_while_reading(tmp_path: Path) -> None:
    content = bytearray(NUMBERS.read_bytes())
    start = pq.read_metadata(NUMBERS).row_group(1).column(0).data_page_offset
    content[start : start + 16] = b"\xff" * 16
    (tmp_path / "damaged.parquet").write_bytes(content)
    damaged = pagehop.scan(tmp_path / "damaged.parquet")
    with pytest.raises(pagehop.CorruptDataError, match="damaged.parquet"):
        list(damaged)
    with pytest.raises(OSError, match="damaged.parquet"):
        pa.table(damaged)

    far = pa.table({"at": [datetime(9999, 12, 31)]})
    pq.write_table(far, tmp_path / "far.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.raises(OverflowError):
        list(pagehop.scan(tmp_path / "far.parquet"))
