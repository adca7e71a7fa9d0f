"""Reads the wanted rows of Parquet files, folders of them and Apache Paimon tables into Arrow.

`scan` reads in this process. `plan` divides a scan among others, and `pagehop.spark` among Spark's executors.
"""

from pagehop import _native
from pagehop._native import Batch, CorruptDataError, ReadWarning, Scan
from pagehop._plan import Split, plan
from pagehop._scan import scan

__all__ = ["Batch", "CorruptDataError", "ReadWarning", "Scan", "Split", "plan", "scan"]
__version__ = _native.VERSION
