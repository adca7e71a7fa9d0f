"""A folder behind as much of S3's protocol as a reader needs, on loopback. It counts its traffic."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

KEYS_PER_PAGE = 1000


class Bucket(ThreadingHTTPServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = folder
        self.requests: list[str] = []
        self.body_sizes: list[int] = []
        self.options = {
            "endpoint": f"http://127.0.0.1:{self.server_port}",
            "region": "us-east-1",
            "access_key_id": "test",
            "secret_access_key": "test",
        }
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def url(self, path: Path) -> str:
        return f"s3://bucket/{path.relative_to(self.folder)}"

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Bucket

    def do_GET(self) -> None:
        self.server.requests.append(self.path)
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if "list-type" in query:
            return self._list(
                query.get("prefix", ""), "delimiter" in query, int(query.get("continuation-token", 0))
            )
        file = self.server.folder / unquote(url.path).removeprefix("/bucket/")
        if not file.is_file():
            return self._answer(404, b"")
        content = file.read_bytes()
        if "Range" not in self.headers:
            return self._answer(200, content)
        size = len(content)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start = int(first) if first else max(size - int(last), 0)
        end = min(int(last) + 1, size) if first and last else size
        self._answer(206, content[start:end], content_range=f"bytes {start}-{end - 1}/{size}")

    do_HEAD = do_GET

    def _list(self, prefix: str, is_one_level: bool, start: int) -> None:
        folder = self.server.folder / prefix
        paths = sorted(folder.glob("*" if is_one_level else "**/*"))
        files = [path for path in paths if path.is_file()]
        end = start + KEYS_PER_PAGE
        page = f"<IsTruncated>{str(end < len(files)).lower()}</IsTruncated>"
        if end < len(files):
            page += f"<NextContinuationToken>{end}</NextContinuationToken>"
        for file in files[start:end]:
            page += (
                f"<Contents><Key>{prefix}{file.relative_to(folder)}</Key><Size>{file.stat().st_size}</Size>"
            )
            page += "<LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"
        if is_one_level and start == 0:
            for path in filter(Path.is_dir, paths):
                page += f"<CommonPrefixes><Prefix>{prefix}{path.name}/</Prefix></CommonPrefixes>"
        self._answer(200, f"<ListBucketResult>{page}</ListBucketResult>".encode())

    def _answer(self, status: int, body: bytes, content_range: str | None = None) -> None:
        self.send_response(status)
        if content_range:
            self.send_header("Content-Range", content_range)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.server.body_sizes.append(len(body))
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests out of the tests' output."""
