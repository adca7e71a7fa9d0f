"""A progress bar for terminals and notebooks."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from pagehop._native import Scan

_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 30


@contextmanager
def progress(scan: Scan) -> Iterator[Scan]:
    """Shows on standard error how far `scan` has come, while the block consumes it.

    A thread draws the bar, since a selective scan may go far without giving a row.
    """
    if not isinstance(scan, Scan):
        raise TypeError(f"scan: expected a pagehop.Scan, not {type(scan).__name__}")
    has_ended = threading.Event()

    def redraw() -> None:
        while not has_ended.wait(_REDRAW_SECONDS):
            _draw(scan, is_complete=False, end="")

    drawing = threading.Thread(target=redraw, name="pagehop-progress", daemon=True)
    drawing.start()
    try:
        yield scan
    finally:
        has_ended.set()
        drawing.join()
        _draw(scan, is_complete=scan._has_ended(), end="\n")


def progress_if(is_wanted: bool, scan: Scan) -> AbstractContextManager[Scan]:
    return progress(scan) if is_wanted else nullcontext(scan)


def _draw(scan: Scan, *, is_complete: bool, end: str) -> None:
    rows_done, stored_rows = scan._progress()
    metrics = scan.metrics
    line = f"{metrics['rows']:,} rows found, {metrics['bytes_read'] / 1e6:,.1f} MB read"
    if stored_rows is not None:
        percent = 100 if is_complete else min(100 * rows_done // max(stored_rows, 1), 99)
        filled = _BAR_WIDTH * percent // 100
        line = f"[{'#' * filled:<{_BAR_WIDTH}}] {percent:3}%  {line}"
    print(f"\r{line}", end=end, file=sys.stderr, flush=True)
