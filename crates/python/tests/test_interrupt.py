"""Ctrl-C ends a scan that would otherwise go on for long."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pagehop
from history import GrowingTable
from store import Store

Consumer = Callable[[pagehop.Scan], object]
consumers = pytest.mark.parametrize("consume", [list, pa.table, pl.DataFrame])


@pytest.fixture(autouse=True)
def heed_ctrl_c() -> Iterator[None]:
    """A process that a shell starts in the background would ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def press_ctrl_c() -> None:
    os.kill(os.getpid(), signal.SIGINT)


def assert_interrupted(action: Callable[[], object]) -> None:
    with pytest.raises(KeyboardInterrupt):
        try:
            action()
        except Exception as error:
            # A consumer of the C stream raises its own error first, and Ctrl-C follows at the next call.
            assert "KeyboardInterrupt" in str(error)


def test_while_opening(store: Store) -> None:
    store.stall(then=press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        pagehop.scan(store.url)


@pytest.mark.parametrize("start", [pagehop.scan, pagehop.plan])
def test_while_loading_the_footers_of_many_files(store: Store, start: Callable[[list[str]], object]) -> None:
    store.stall(then=press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        start([store.url.replace("numbers", name) for name in ["a", "b", "c"]])


@consumers
def test_while_waiting_for_a_store(store: Store, consume: Consumer) -> None:
    scan = pagehop.scan(store.url)
    store.stall(then=press_ctrl_c)
    assert_interrupted(lambda: consume(scan))
    assert scan.metrics["retries"] == 0


def test_while_waiting_for_a_commit(tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 1, tmp_path)
    follower = pagehop.follow(accounts.path, after=1, poll_interval=3600)
    threading.Timer(0.2, press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        next(follower)
    accounts.commit_up_to(2)
    assert next(follower).to_snapshot == 2


@pytest.fixture(scope="module")
def haystack(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Even numbers, whose statistics do not rule out a 1."""
    path = tmp_path_factory.mktemp("files") / "haystack.parquet"
    group = pa.table({"n": [0, 2] * 250_000})
    encoding = {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED", "compression": "none"}
    with pq.ParquetWriter(path, group.schema, **encoding) as file:
        for _ in range(400):
            file.write_table(group)
    return path


@consumers
@pytest.mark.parametrize("threads", [1, 2])
def test_while_finding_no_row(haystack: Path, consume: Consumer, threads: int) -> None:
    scan = pagehop.scan(haystack, where="n = 1", threads=threads)

    def press_once_under_way() -> None:
        while scan.metrics["bytes_read"] < 200_000:
            time.sleep(0.001)
        press_ctrl_c()

    threading.Thread(target=press_once_under_way).start()
    assert_interrupted(lambda: consume(scan))
    assert settled(lambda: scan.metrics["bytes_read"]) < haystack.stat().st_size / 2


def settled(count: Callable[[], int]) -> int:
    """The count once it has stopped rising."""
    before = None
    while (now := count()) != before:
        before = now
        time.sleep(0.2)
    return now
