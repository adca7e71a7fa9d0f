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
        # Polars may keep a scan that it has stopped reading. Its bar must not go on into a notebook's later cells.
        drawn = None
        while not has_ended.wait(_REDRAW_SECONDS):
            line = _line(scan)
            if line != drawn:
                print(f"\r{line}", end="", file=sys.stderr, flush=True)
                drawn = line

    drawing = threading.Thread(target=redraw, name="pagehop-progress", daemon=True)
    drawing.start()
    try:
        yield scan
    finally:
        has_ended.set()
        drawing.join()
        print(f"\r{_line(scan)}", file=sys.stderr, flush=True)


def progress_if(is_wanted: bool, scan: Scan) -> AbstractContextManager[Scan]:
    return progress(scan) if is_wanted else nullcontext(scan)


def _line(scan: Scan) -> str:
    rows_done, stored_rows = scan._progress()
    metrics = scan.metrics
    line = f"{metrics['rows']:,} rows found, {metrics['bytes_read'] / 1e6:,.1f} MB read"
    if stored_rows is not None:
        percent = 100 if scan._has_ended() else min(100 * rows_done // max(stored_rows, 1), 99)
        filled = _BAR_WIDTH * percent // 100
        line = f"[{'#' * filled:<{_BAR_WIDTH}}] {percent:3}%  {line}"
    return line
