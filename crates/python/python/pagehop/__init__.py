"""Reads the wanted rows of Parquet files, folders of them and Apache Paimon tables into Arrow.

`scan` reads in this process. `plan` divides a scan among others, and `pagehop.spark` among Spark's executors.
`changes` and `follow` tell what has changed in a table.
"""

from pagehop import _native
from pagehop._changes import Changes, Follower, changes, follow
from pagehop._native import Batch, CorruptDataError, ReadWarning, Scan, SnapshotExpiredError
from pagehop._plan import Split, plan
from pagehop._scan import scan

__all__ = [
    "Batch",
    "Changes",
    "CorruptDataError",
    "Follower",
    "ReadWarning",
    "Scan",
    "SnapshotExpiredError",
    "Split",
    "changes",
    "follow",
    "plan",
    "scan",
]
__version__ = _native.VERSION
