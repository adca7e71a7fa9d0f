"""Reading in this process."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from pagehop import _arguments
from pagehop._arguments import Deletes, Path, Rows, Strings, TimeUnit
from pagehop._native import Input, Scan


def scan(
    path: Path,
    *,
    columns: Iterable[str] | None = None,
    where: str | None = None,
    rows: Rows | None = None,
    deletes: Deletes | None = None,
    limit: int | None = None,
    row_numbers: str | None = None,
    snapshot: int | None = None,
    tag: str | None = None,
    as_of: datetime | None = None,
    branch: str | None = None,
    strings: Strings = "view",
    int96_unit: TimeUnit | None = None,
    threads: int | None = None,
    batch_size: int | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> Scan:
    """Opens a Parquet file or a Paimon table. The rows are read when the result is consumed.

    Args:
        path: A file or a table's folder: a path, or a URL such as `s3://bucket/key`.
        columns: Columns or nested fields such as `a.b`, in this order. By default, all.
        where: Keeps the rows for which this SQL condition is true.
        rows: Keeps these positions in a file: a range, or a list of ranges and numbers.
        deletes: Leaves out these positions in a file: numbers, or the bytes of a portable Roaring bitmap.
        limit: Stops after this many rows.
        row_numbers: Adds a last column of this name with each row's position in its file.
        snapshot: Reads this snapshot of a table, and not the latest.
        tag: Reads the snapshot with this tag.
        as_of: Reads the table as it was at this time, which needs a time zone.
        branch: Reads this branch of a table.
        strings: The Arrow type for text and binary. Views are quickest; pyarrow can do more with "utf8".
        int96_unit: The unit that INT96 timestamps are rounded down to. By default, nanoseconds.
        threads: How many threads decode. By default, one for each core.
        batch_size: The most rows in a batch. By default, 8,192.
        storage_options: Settings of the object store, by OpenDAL's names, such as `region`.
    """
    query = replace(
        _arguments.query(columns, where, strings, int96_unit),
        rows=_arguments.row_ranges(rows),
        deletes=_arguments.deleted_rows(deletes),
        limit=_arguments.number("limit", limit),
        row_numbers=_arguments.text("row_numbers", row_numbers),
        threads=_arguments.number("threads", threads, least=1),
        batch_size=_arguments.number("batch_size", batch_size, least=1),
    )
    source = _arguments.source(path, snapshot, tag, as_of, branch)
    return Input(source, _arguments.settings(storage_options)).scan(query)
