from pyspark.sql import SparkSession

from support import expected, run_examples


def test_the_example_runs(spark: SparkSession) -> None:
    dear = [price for price in expected("orders")["price"].to_pylist() if price > 20]
    assert run_examples("docs/spark.md")["orders"].count() == len(dear) > 0
    assert spark.table("account_changes").count() == len(expected("accounts"))
