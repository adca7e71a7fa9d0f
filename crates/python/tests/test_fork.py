"""A forked process has none of its parent's threads: what was begun fails there, and new scans work."""

import gc
import os
import signal
import traceback
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pytest

import pagehop
from store import Store
from support import ROW_COUNT

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]

HANG_SECONDS = 120


def in_child(action: Callable[[], object]) -> None:
    child = os.fork()
    if child == 0:
        signal.alarm(HANG_SECONDS)
        try:
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    _, status = os.waitpid(child, 0)
    assert os.waitstatus_to_exitcode(status) == 0


@pytest.fixture(params=["local", "remote"])
def location(request: pytest.FixtureRequest, numbers_file: Path, store: Store) -> str:
    return store.url if request.param == "remote" else str(numbers_file)


@pytest.mark.parametrize("begin", [iter, pa.RecordBatchReader.from_stream])
def test_what_was_begun_fails_in_the_child_and_goes_on_in_the_parent(
    location: str, begin: Callable[[pagehop.Scan], pa.RecordBatchReader]
) -> None:
    begun = [begin(pagehop.scan(location, batch_size=100, threads=2))]
    first = len(next(begun[0]))

    def read_on_and_drop() -> None:
        for _ in range(2):
            with pytest.raises(OSError, match="before a fork"):
                next(begun[0])
        begun.clear()
        gc.collect()

    in_child(read_on_and_drop)
    assert first + sum(map(len, begun[0])) == ROW_COUNT


def test_the_child_scans_anew(location: str) -> None:
    scan = pagehop.scan(location, batch_size=100)
    unread = pa.RecordBatchReader.from_stream(scan)
    begun = iter(scan)
    next(begun)

    def read_all() -> None:
        assert scan.metrics["rows"] == 0
        for batches in [scan, unread, pagehop.scan(location)]:
            assert sum(map(len, batches)) == ROW_COUNT
        assert scan.metrics["rows"] == ROW_COUNT

    in_child(read_all)
