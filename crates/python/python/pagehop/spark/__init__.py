"""A PySpark data source. After `register(spark)`, use `spark.read.format("pagehop").load(path)`."""

from pyspark.sql import SparkSession

from pagehop.spark._source import PagehopSource

__all__ = ["register"]


def register(spark: SparkSession) -> None:
    """Adds the format "pagehop" to a session."""
    spark.dataSource.register(PagehopSource)
