"""Fills the corpora of the targets avro, binary_row, file_index, java_split and split. Needs fastavro with zstd.

Usage: seed.py [FOLDER...], where each folder has further tables, such as those of format-tests/paimon.
"""

import hashlib
import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastavro

HERE = Path(__file__).parent
# As many as src/paimon.rs has.
TYPE_COUNT = 15
# Longer inputs only slow the fuzzer down.
MAX_BYTES = 12_000
ROW_FIELDS = {"_PARTITION", "_MIN_KEY", "_MAX_KEY", "_MIN_VALUES", "_MAX_VALUES"}
INDEX_KIND = re.compile(rb"\x00.(?:bitmap|bloom-filter|bsi|range-bitmap)", re.DOTALL)


def add(target: str, data: bytes) -> None:
    if len(data) > MAX_BYTES:
        return
    folder = HERE / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def add_index(container: bytes) -> None:
    """Adds it for each of its columns, in every type."""
    head = container[: int.from_bytes(container[12:16], "big")]
    for kind in INDEX_KIND.finditer(head):
        # A column's name follows its length, and precedes the count of its indexes.
        name = head[: kind.start() - 4].rpartition(b"\0")[2]
        for number in range(TYPE_COUNT):
            add("file_index", bytes([number]) + name + container)


def binary_fields(record: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
    for name, value in record.items():
        if isinstance(value, bytes):
            yield name, value
        elif isinstance(value, dict):
            yield from binary_fields(value)


def add_manifest(path: Path) -> None:
    original = path.read_bytes()
    add("avro", original)
    reader = fastavro.reader(io.BytesIO(original))
    records: list[Any] = list(reader)

    # A mutation of compressed bytes seldom gets past the codec.
    uncompressed = io.BytesIO()
    fastavro.writer(uncompressed, reader.writer_schema, records[:2])
    add("avro", uncompressed.getvalue())

    for record in records:
        for name, value in binary_fields(record):
            if name in ROW_FIELDS:
                add("binary_row", value)
            elif name == "_EMBEDDED_FILE_INDEX":
                add_index(value)


def main() -> None:
    for folder in [HERE.parent / "tables", *map(Path, sys.argv[1:])]:
        for path in folder.glob("**/manifest/*manifest-*"):
            add_manifest(path)
        for path in folder.glob("**/*.index"):
            add_index(path.read_bytes())
    for folder in [HERE.parent / "java-splits", *map(Path, sys.argv[1:])]:
        for path in [*folder.glob("**/*.bare"), *folder.glob("**/*.framed")]:
            add("java_split", path.read_bytes())
    for path in (HERE.parent / "splits").glob("*/*"):
        add("split", path.read_bytes()[:-4])


if __name__ == "__main__":
    main()
