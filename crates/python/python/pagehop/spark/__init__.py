"""A PySpark data source. After `register(spark)`, use `spark.read.format("pagehop").load(path)`.

With the option `changes` it reads a table's changes, which `spark.readStream` can do too.
"""

from pyspark.sql import SparkSession

from pagehop.spark._source import PagehopSource

__all__ = ["register"]


def register(spark: SparkSession) -> None:
    """Adds the format "pagehop" to a session."""
    spark.dataSource.register(PagehopSource)
