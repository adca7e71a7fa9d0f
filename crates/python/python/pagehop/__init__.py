"""Reads the wanted rows of Parquet files, folders of them and Apache Paimon tables into Arrow.

`open` gives a `Table` or a `Dataset` that Polars and DuckDB query, and a `Catalog` finds tables by name.
`scan` is a single read without such an object. `plan` divides a scan among others, and `pagehop.spark` among Spark's executors.
`changes` and `follow` tell what has changed in a table.
"""

from pagehop import _native
from pagehop._catalog import Catalog
from pagehop._changes import Changes, Follower, changes, follow
from pagehop._explain import Explanation
from pagehop._native import Batch, CorruptDataError, ReadWarning, Scan, SnapshotExpiredError
from pagehop._objects import Dataset, Table
from pagehop._objects import open as open
from pagehop._plan import Split, plan
from pagehop._progress import progress
from pagehop._relation import Relation
from pagehop._scan import scan
from pagehop._shards import Shard

# Without `open`, which would hide the built-in one from whoever imports all.
__all__ = [
    "Batch",
    "Catalog",
    "Changes",
    "CorruptDataError",
    "Dataset",
    "Explanation",
    "Follower",
    "ReadWarning",
    "Relation",
    "Scan",
    "Shard",
    "SnapshotExpiredError",
    "Split",
    "Table",
    "changes",
    "follow",
    "plan",
    "progress",
    "scan",
]
__version__ = _native.VERSION
