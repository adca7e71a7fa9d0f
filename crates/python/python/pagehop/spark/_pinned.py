"""What `load()` found, so that later queries and retried tasks read the same data.

Spark pickles this from the process that loads to those that plan each query.
"""

from dataclasses import dataclass, replace

import pyarrow as pa

from pagehop import _plan
from pagehop._arguments import InputSpec, Query
from pagehop._native import Input, Storage
from pagehop._plan import DatasetSplit, Split
from pagehop.spark._changes import PinnedChanges, pin_changes
from pagehop.spark._options import Options


@dataclass(repr=False)
class PinnedFiles:
    """Parquet files have no snapshot to come back to, so they are planned once."""

    schema: pa.Schema
    settings: dict[str, str]
    planned: list[DatasetSplit]

    def splits(self, conditions: list[str]) -> list[Split]:
        if not conditions:
            return list(self.planned)
        return _plan.narrowed(self.planned, conditions)


@dataclass(repr=False)
class PinnedTable:
    """One snapshot and schema of a table, which each query plans with its own filters."""

    schema: pa.Schema
    settings: dict[str, str]
    spec: InputSpec
    query: Query
    snapshot: int | None

    def splits(self, conditions: list[str]) -> list[Split]:
        if self.snapshot is None:
            return []  # The table had no commit yet.
        table = Input(self.spec, Storage(self.settings))
        if table.table_version() != (self.snapshot, self.spec.schema_id):
            raise OSError(
                f"{self.spec.locations[0]}: the table or tag was replaced after the DataFrame was made"
            )
        query = replace(self.query, conditions=(*self.query.conditions, *conditions))
        return _plan.table_splits(table, query)


@dataclass(repr=False)
class PinnedSplits:
    """A system table, or a table with two branches, whose rows no snapshot's id tells. So it is planned once."""

    schema: pa.Schema
    settings: dict[str, str]
    planned: list[Split]

    def splits(self, conditions: list[str]) -> list[Split]:
        assert not conditions, "Spark keeps its filters"
        return list(self.planned)


Pinned = PinnedFiles | PinnedTable | PinnedSplits | PinnedChanges


def pin(options: Options) -> Pinned:
    if options.changes is not None:
        return pin_changes(options, options.changes)
    opened = _plan.open_for_planning(options.spec, options.settings)
    schema = pa.schema(opened.scan(options.query))
    if opened.kind() == "files":
        return PinnedFiles(schema, options.settings, _plan.dataset_splits(opened, options.query))
    if opened.kind() == "metadata":
        return PinnedSplits(
            schema, options.settings, _plan.metadata_splits(opened, options.spec, options.query)
        )
    version = opened.table_version()
    if version is None or opened.has_two_branches():
        return PinnedSplits(schema, options.settings, _plan.table_splits(opened, options.query))
    spec = _plan.pinned_spec(opened, options.spec)
    return PinnedTable(schema, options.settings, spec, options.query, snapshot=version[0])
