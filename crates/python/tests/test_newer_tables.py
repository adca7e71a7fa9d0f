"""Tables with blobs and variants."""

from typing import Any

import pyarrow as pa
import pytest

import pagehop
from support import NEWER_TABLES

BLOBS = NEWER_TABLES / "blob_updated" / "table"
DESCRIPTOR_START = b"\x02CSEDBOLB"


def test_blobs_are_bytes_or_descriptors() -> None:
    query: dict[str, Any] = {"columns": ["sound"], "where": "id = -499"}
    (stored,) = pa.table(pagehop.scan(BLOBS, **query))["sound"].to_pylist()
    assert stored.startswith(b"\x1e\xff\x91\x9f")

    splits = pagehop.plan(BLOBS, blobs="descriptors", **query)
    planned = pa.concat_tables(pa.table(split.read()) for split in splits)
    assert planned == pa.table(pagehop.scan(BLOBS, blobs="descriptors", **query))
    assert planned["sound"][0].as_py().startswith(DESCRIPTOR_START)

    unknown: Any = "bytes"
    with pytest.raises(ValueError, match="blobs: expected"):
        pagehop.scan(BLOBS, blobs=unknown)


def test_a_variant_has_arrows_extension_type() -> None:
    rows = pa.table(pagehop.scan(NEWER_TABLES / "variant_shredded" / "table", columns=["doc"]))
    field = rows.schema.field("doc")
    # Only newer releases of pyarrow know the type.
    name = getattr(field.type, "extension_name", None) or field.metadata[b"ARROW:extension:name"].decode()
    assert name == "arrow.parquet.variant"
    assert len(rows) == 1120
