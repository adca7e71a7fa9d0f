"""Reading in this process."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from pagehop import _arguments
from pagehop._arguments import Blobs, Deletes, Paths, Rows, Strings, SystemTable, TimeUnit
from pagehop._filters.parameters import Parameters
from pagehop._filters.where import Where, filtered
from pagehop._native import Input, Scan, Storage


def scan(
    path: Paths,
    *,
    columns: Iterable[str] | None = None,
    where: "Where | None" = None,
    params: Parameters | None = None,
    rows: Rows | None = None,
    deletes: Deletes | None = None,
    limit: int | None = None,
    row_numbers: str | None = None,
    partitions: bool = True,
    partition_types: Mapping[str, str] | None = None,
    snapshot: int | None = None,
    tag: str | None = None,
    as_of: datetime | None = None,
    branch: str | None = None,
    system_table: SystemTable | None = None,
    strings: Strings = "view",
    int96_unit: TimeUnit | None = None,
    blobs: Blobs = "stored",
    threads: int | None = None,
    batch_size: int | None = None,
    open_files: int | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> Scan:
    """Opens Parquet files or a Paimon table. The rows are read when the result is consumed.

    Args:
        path: A file, a folder of files, a glob, a list of those, or a table's folder. Each is a path, or a
            URL such as `s3://bucket/key`.
        columns: Columns or nested fields such as `a.b`, in this order. By default, all.
        where: Keeps the rows for which this is true: a condition in SQL, or an expression of Polars or pyarrow.
        params: Values for the SQL's placeholders: a list for `?` or `$1`, or a mapping for `:name` or `$name`.
        rows: Keeps these positions in a file: a range, or a list of ranges and numbers.
        deletes: Leaves out these positions in a file: numbers, or the bytes of a portable Roaring bitmap.
        limit: Stops after this many rows.
        row_numbers: Adds a last column of this name with each row's position in its file.
        partitions: Whether Hive-style folders such as `year=2024` become columns.
        partition_types: Types for such columns in place of the inferred ones, such as `{"zip": "string"}`.
        snapshot: Reads this snapshot of a table, and not the latest.
        tag: Reads the snapshot with this tag.
        as_of: Reads the table as it was at this time, which needs a time zone.
        branch: Reads this branch of a table.
        system_table: Reads this system table in place of the table's rows, as the path `TABLE$files` does.
        strings: The Arrow type for text and binary. Views are quickest; pyarrow can do more with "utf8".
        int96_unit: The unit that INT96 timestamps are rounded down to. By default, nanoseconds.
        blobs: What a table's BLOB columns give: the bytes of those that it stores, descriptors, or with
            "contents" the bytes of all, from wherever their descriptors point.
        threads: How many threads decode. By default, one for each core.
        batch_size: The most rows in a batch. By default, 8,192.
        open_files: The most files that the scan has open at one time.
        storage_options: Settings of the object store, such as `region` or `s3.access-key`.
    """
    query = replace(
        _arguments.query(columns, strings, int96_unit, blobs),
        rows=_arguments.row_ranges(rows),
        deletes=_arguments.deleted_rows(deletes),
        limit=_arguments.number("limit", limit),
        row_numbers=_arguments.text("row_numbers", row_numbers),
    )
    query = _arguments.with_resources(query, threads, batch_size, open_files)
    spec = _arguments.input_spec(
        path,
        partitions=partitions,
        partition_types=partition_types,
        snapshot=snapshot,
        tag=tag,
        as_of=as_of,
        branch=branch,
        system_table=system_table,
    )
    opened = Input(spec, Storage(_arguments.settings(storage_options)))
    return opened.scan(filtered(query, opened, where, params))
