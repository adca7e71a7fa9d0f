"""Runs paimon-rust for the suite, on one core and by the line protocol of peers.py.

Its own reader takes the filter and the projection and applies both exactly, so nothing runs after it.
"""

import datetime
import decimal
import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pypaimon_rust.datafusion import Table

from peers import BATCH_ROWS, Request, checksum, seconds

METHODS = {
    "=": "equal",
    "!=": "notEqual",
    "<": "lessThan",
    "<=": "lessOrEqual",
    ">": "greaterThan",
    ">=": "greaterOrEqual",
}
PARSERS: dict[str, Callable[[str], Any]] = {
    "INT": int,
    "BIGINT": int,
    "DOUBLE": float,
    "DECIMAL": decimal.Decimal,
    "DATE": datetime.date.fromisoformat,
}


def newest_schema(table: str) -> str:
    files = Path(table, "schema").glob("schema-*")
    return max(files, key=lambda file: int(file.name.removeprefix("schema-"))).read_text()


def predicate(request: Request) -> dict[str, Any] | None:
    fields = json.loads(newest_schema(request["path"]))["fields"]
    types = {field["name"]: field["type"] for field in fields}
    leaves = []
    for condition in request["workload"]["filter"]:
        column = condition["column"]
        values = condition["values"]
        type_name = types[column].removesuffix(" NOT NULL").partition("(")[0]
        parse = PARSERS.get(type_name, str)
        method = "in" if len(values) > 1 else METHODS[condition["operator"]]
        leaves.append({"method": method, "field": column, "literals": [parse(value) for value in values]})
    return {"method": "and", "children": leaves} if leaves else None


class Query:
    """The filter is prepared before the clock starts. Every run opens the table anew."""

    def __init__(self, request: Request) -> None:
        self.path = os.path.abspath(request["path"])
        self.columns = request["workload"]["columns"]
        self.predicate = predicate(request)

    def open(self) -> Any:
        table = Table.from_resolved_schema(self.path, newest_schema(self.path))
        builder = table.new_read_builder({"read.batch-size": str(BATCH_ROWS)})
        if self.columns:
            builder = builder.with_projection(self.columns)
        if self.predicate:
            builder = builder.with_filter(self.predicate)
        return builder

    def plan(self) -> Iterable[Any]:
        return [self.open().new_scan().plan()]

    def scan(self) -> Iterable[Any]:
        builder = self.open()
        return builder.new_read().read_arrow(builder.new_scan().plan().splits())


def answer(request: Request) -> Any:
    query = Query(request)
    if request["question"] == "checksum":
        return checksum(query.scan())
    if request["question"] == "plan_seconds":
        return seconds(query.plan)
    return seconds(query.scan)


def main() -> None:
    # Its runtime starts on first use, and sizes itself by the cores that it may run on.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
