"""Writes a Paimon append table around some Parquet files, for tests that need one of some size."""

import json
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

_TYPES = {pa.int64(): "BIGINT", pa.float64(): "DOUBLE", pa.string(): "STRING"}
# A binary row of no fields: its arity, and a header of eight bytes.
_EMPTY_ROW = bytes(12)
_NO_STATS = {"_MIN_VALUES": _EMPTY_ROW, "_MAX_VALUES": _EMPTY_ROW, "_NULL_COUNTS": []}


def write_append_table(folder: Path, files: list[pa.Table], **layout: Any) -> Path:
    """One commit, with a data file for each of `files` and no statistics in its manifest."""
    for name in ["schema", "snapshot", "manifest", "bucket-0"]:
        (folder / name).mkdir(parents=True)
    fields = [
        {"id": number, "name": field.name, "type": _TYPES[field.type]}
        for number, field in enumerate(files[0].schema)
    ]
    schema = {"version": 3, "id": 0, "fields": fields, "partitionKeys": [], "primaryKeys": [], "options": {}}
    (folder / "schema" / "schema-0").write_text(json.dumps(schema))

    entries = []
    for number, rows in enumerate(files):
        path = folder / "bucket-0" / f"data-{number}.parquet"
        pq.write_table(rows, path, **layout)
        entries.append(_entry(path, len(rows), number))
    manifest = _write_avro(folder / "manifest" / "manifest-0", entries)
    listed = {
        "_VERSION": 2,
        "_FILE_NAME": manifest.name,
        "_FILE_SIZE": manifest.stat().st_size,
        "_NUM_ADDED_FILES": len(files),
        "_NUM_DELETED_FILES": 0,
        "_PARTITION_STATS": _NO_STATS,
        "_SCHEMA_ID": 0,
    }
    snapshot = {
        "version": 3,
        "id": 1,
        "schemaId": 0,
        "baseManifestList": _write_avro(folder / "manifest" / "list-0", [], like=listed).name,
        "deltaManifestList": _write_avro(folder / "manifest" / "list-1", [listed]).name,
        "commitUser": "test",
        "commitIdentifier": 1,
        "commitKind": "APPEND",
        "timeMillis": 0,
        "totalRecordCount": sum(map(len, files)),
    }
    (folder / "snapshot" / "snapshot-1").write_text(json.dumps(snapshot))
    (folder / "snapshot" / "LATEST").write_text("1")
    return folder


def _entry(path: Path, row_count: int, sequence_number: int) -> dict[str, Any]:
    file = {
        "_FILE_NAME": path.name,
        "_FILE_SIZE": path.stat().st_size,
        "_ROW_COUNT": row_count,
        "_MIN_KEY": _EMPTY_ROW,
        "_MAX_KEY": _EMPTY_ROW,
        "_KEY_STATS": _NO_STATS,
        "_VALUE_STATS": _NO_STATS,
        "_MIN_SEQUENCE_NUMBER": sequence_number,
        "_MAX_SEQUENCE_NUMBER": sequence_number,
        "_SCHEMA_ID": 0,
        "_LEVEL": 0,
        "_EXTRA_FILES": [],
        "_VALUE_STATS_COLS": [],
    }
    return {
        "_VERSION": 2,
        "_KIND": 0,
        "_PARTITION": _EMPTY_ROW,
        "_BUCKET": 0,
        "_TOTAL_BUCKETS": -1,
        "_FILE": file,
    }


def _write_avro(path: Path, records: list[dict[str, Any]], like: dict[str, Any] | None = None) -> Path:
    with path.open("wb") as file:
        fastavro.writer(file, _avro_type("record", like or records[0]), records)
    return path


def _avro_type(name: str, value: object) -> Any:
    if isinstance(value, dict):
        fields = [{"name": key, "type": _avro_type(f"{name}{key}", item)} for key, item in value.items()]
        return {"type": "record", "name": name, "fields": fields}
    if isinstance(value, list):
        return {"type": "array", "items": "long" if name.endswith("_NULL_COUNTS") else "string"}
    return {int: "long", str: "string", bytes: "bytes"}[type(value)]
