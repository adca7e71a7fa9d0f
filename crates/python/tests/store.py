"""One file behind HTTP on loopback. Python serves it, so whoever reads it has to release the GIL."""

import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Store(ThreadingHTTPServer):
    def __init__(self, content: bytes) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.content = content
        self.url = f"http://127.0.0.1:{self.server_port}/numbers.parquet"
        self.authorizations: set[str | None] = set()
        self.on_stall: Callable[[], object] | None = None
        self.stall_lock = threading.Lock()
        self.is_stalling = False
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def stall(self, then: Callable[[], object]) -> None:
        """Answers nothing from now on, and calls `then` at the first request."""
        self.on_stall = then
        self.is_stalling = True

    def server_close(self) -> None:
        self.closed.set()
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Store

    def do_GET(self) -> None:
        store = self.server
        store.authorizations.add(self.headers["Authorization"])
        if store.is_stalling:
            return self._stall()
        size = len(store.content)
        first, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
        start = int(first) if first else max(size - int(last), 0)
        end = min(int(last) + 1, size) if first and last else size
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(store.content[start:end])

    do_HEAD = do_GET

    def _stall(self) -> None:
        with self.server.stall_lock:
            then = self.server.on_stall
            self.server.on_stall = None
        if then:
            then()
        self.server.closed.wait()

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests out of the tests' output."""
