"""Checks that the C++ worker of `examples` gives Java's rows for the splits that Java planned.

Usage: compare.py WORKER TABLES             every plan in a folder from format-tests/paimon/generate
       compare.py WORKER PLAN ANSWER        one folder from examples/planner, and a Parquet file of its rows

pyarrow reads the answers, so neither pagehop nor the worker has a part in what is expected.
"""

import json
import math
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class MismatchError(Exception):
    """The worker has failed, or has printed other rows."""


def json_values(array: pa.Array) -> list[Any]:
    """The values as examples/worker/json.h describes them."""
    kind = array.type
    if pa.types.is_struct(kind):
        names = [field.name for field in kind]
        fields = [json_values(field) for field in array.flatten()]
        return with_nulls(array, [dict(zip(names, row, strict=True)) for row in zip(*fields, strict=True)])
    if pa.types.is_list(kind) or pa.types.is_map(kind):
        items = json_values(array.values)
        offsets = array.offsets.to_pylist()
        return with_nulls(array, [items[offsets[row] : offsets[row + 1]] for row in range(len(array))])
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        ticks = array.view(pa.int64() if kind.bit_width == 64 else pa.int32()).fill_null(0).to_pylist()
        factor = NANOSECONDS[kind.unit]
        return with_nulls(array, [count * factor for count in ticks])
    if pa.types.is_date(kind):
        array = array.view(pa.int32())

    values: list[Any] = array.to_pylist()
    if pa.types.is_decimal(kind):
        return [None if value is None else format(value, "f") for value in values]
    if pa.types.is_binary(kind):
        return [None if value is None else value.hex() for value in values]
    if pa.types.is_floating(kind):
        return [value if value is None or math.isfinite(value) else str(value) for value in values]
    return values


def with_nulls(array: pa.Array, values: list[Any]) -> list[Any]:
    if array.null_count == 0:
        return values
    validity = array.is_valid().to_pylist()
    return [value if is_valid else None for value, is_valid in zip(values, validity, strict=True)]


def normalise(value: Any, kind: pa.DataType) -> None:
    """Java keeps a map's entries in no particular order.

    A variant has several encodings, so only its presence counts here. The tests in Rust compare its value.
    """
    if value is None:
        return
    if pa.types.is_struct(kind) and [field.name for field in kind] == ["value", "metadata"]:
        value.clear()
    elif pa.types.is_struct(kind):
        for field in kind:
            normalise(value[field.name], field.type)
    elif pa.types.is_list(kind):
        for item in value:
            normalise(item, kind.value_type)
    elif pa.types.is_map(kind):
        for entry in value:
            normalise(entry["value"], kind.item_type)
        value.sort(key=repr)


def count_rows(rows: list[Any], schema: pa.Schema, unordered: list[str]) -> Counter[str]:
    """By their text, which tells -0.0 from 0.0 and true from 1."""
    for field in schema:
        if pa.types.is_nested(field.type):
            for row in rows:
                normalise(row[field.name], field.type)
        if field.name in unordered:
            for row in rows:
                if row[field.name] is not None:
                    row[field.name].sort(key=repr)
    return Counter(map(repr, rows))


class Answer:
    """Java's rows for one read."""

    def __init__(self, path: Path, unordered: list[str]) -> None:
        table = pq.ParquetFile(path).read()
        rows = []
        for batch in table.to_batches():
            rows += json_values(batch.to_struct_array())
        self.schema = table.schema
        self.unordered = unordered
        self.rows = count_rows(rows, self.schema, unordered)

    def check(self, worker: str, plan: Path, splits: list[Path]) -> Counter[str]:
        """Runs the worker, and tells how much has been compared."""
        run = subprocess.run([worker, plan / "schema.json", *splits], capture_output=True, check=False)
        # A sanitizer that finds anything changes the status.
        if run.returncode != 0:
            raise MismatchError(f"{plan}: status {run.returncode}\n{run.stderr.decode(errors='replace')}")
        printed = [json.loads(line) for line in run.stdout.splitlines()]
        found = count_rows(printed, self.schema, self.unordered)
        if found != self.rows:
            missing = list(self.rows - found)[:1]
            extra = list(found - self.rows)[:1]
            raise MismatchError(
                f"{plan}: {found.total()} rows for {self.rows.total()}\n  missing: {missing}\n  extra: {extra}"
            )
        return Counter(plans=1, splits=len(splits), rows=found.total())


def contents(splits: list[Path]) -> list[bytes]:
    return [split.read_bytes() for split in splits]


def check_table(worker: str, folder: Path, entry: dict[str, Any]) -> Counter[str]:
    compared = Counter(tables=1)
    for read in entry["reads"]:
        path = folder / "expected" / read["expected"]
        answer = Answer(path, entry.get("unordered_columns", []))
        default = folder / "splits" / path.stem / "default"
        smallest = folder / "splits" / path.stem / "smallest"
        # The two plans take one form each. Most small tables have the same splits in both.
        compared += answer.check(worker, default, sorted(default.glob("*.bare")))
        if contents(sorted(smallest.glob("*.bare"))) != contents(sorted(default.glob("*.bare"))):
            compared += answer.check(worker, smallest, sorted(smallest.glob("*.framed")))
    return compared


def check_tables(worker: str, tables: Path) -> Counter[str]:
    """Goes on after a table fails, so that one run names all that do."""
    compared: Counter[str] = Counter()
    failures = []
    entries = json.loads((tables / "index.json").read_text())
    entries = [entry for entry in entries if entry.get("has_splits", True)]
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        checks = [pool.submit(check_table, worker, tables / entry["name"], entry) for entry in entries]
        for check in checks:
            try:
                compared += check.result()
            except MismatchError as failure:
                failures.append(str(failure))
    if failures:
        raise MismatchError("\n".join([*failures, f"{len(failures)} of {len(entries)} tables have failed"]))
    return compared


def main() -> None:
    match sys.argv[1:]:
        case [worker, tables]:
            compared = check_tables(worker, Path(tables))
        case [worker, plan, answer]:
            compared = Answer(Path(answer), []).check(worker, Path(plan), sorted(Path(plan).glob("*.split")))
        case _:
            sys.exit(__doc__)
    if compared["rows"] == 0:
        sys.exit("There were no rows to compare.")
    print("As Java reads them:", ", ".join(f"{count} {name}" for name, count in compared.items()))


if __name__ == "__main__":
    try:
        main()
    except MismatchError as mismatch:
        sys.exit(str(mismatch))
