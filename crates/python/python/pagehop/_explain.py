"""What a scan would read, and why not the rest."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class ColumnPlan:
    """One column's share of an `Explanation`, in the files that are left."""

    stored_bytes: int = 0
    planned_bytes: int = 0
    planned_pages: int = 0
    """Only the pages that an offset index lists count."""


@dataclass(repr=False)
class Explanation:
    """The plan of a scan, from metadata and indexes alone. Print it for a summary.

    The scan may read less still, since it leaves out the pages in which no row has passed the filter.
    """

    files: list[str]
    """The data files that are left to read."""
    skipped: dict[str, int]
    """How many manifests, folders and files were ruled out, by the reason."""
    row_groups: int
    """How many row groups those files have."""
    planned_row_groups: int
    columns: dict[str, ColumnPlan] = field(default_factory=dict)
    """By the path of each leaf column in use. ORC and Avro files do not count."""

    @property
    def planned_bytes(self) -> int:
        return sum(column.planned_bytes for column in self.columns.values())

    @property
    def stored_bytes(self) -> int:
        return sum(column.stored_bytes for column in self.columns.values())

    def __repr__(self) -> str:
        lines = [f"Files: {len(self.files):,} to read"]
        lines += [f"  {count:,} {reason}" for reason, count in self.skipped.items()]
        lines.append(f"Row groups: {self.planned_row_groups:,} of {self.row_groups:,}")
        lines.append(f"Bytes: {self.planned_bytes:,} of these columns' {self.stored_bytes:,}")
        for name, column in self.columns.items():
            lines.append(f"  {name}: {column.planned_bytes:,} of {column.stored_bytes:,}")
        return "\n".join(lines)


def explanation(plan: dict[str, Any]) -> Explanation:
    skipped = {reason: count for reason, count in plan["skipped"] if count > 0}
    summary = Explanation(plan["files"], skipped, plan["row_groups"], plan["planned_row_groups"])
    for chunk in plan["columns"]:
        column = summary.columns.setdefault(chunk["name"], ColumnPlan())
        column.stored_bytes += chunk["stored_bytes"]
        column.planned_bytes += chunk["planned_bytes"]
        column.planned_pages += chunk["planned_pages"]
    return summary
