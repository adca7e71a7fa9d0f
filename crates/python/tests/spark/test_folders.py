"""Folders, globs and lists of files, with their partition columns."""

import shutil
from pathlib import Path

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import DataFrameReader, SparkSession

from support import SALES, unordered


def reader(spark: SparkSession, **options: str) -> DataFrameReader:
    return spark.read.format("pagehop").options(**options)


def test_a_folder_that_spark_wrote(spark: SparkSession, tmp_path: Path) -> None:
    folder = str(tmp_path / "written")
    spark.createDataFrame(SALES).write.partitionBy("year", "city").parquet(folder)
    assert unordered(reader(spark).load(folder).toArrow()) == unordered(SALES)


def test_a_glob_and_a_list(spark: SparkSession, sales: Path) -> None:
    glob = reader(spark).load(f"{sales}/*/city=Oslo/*")
    assert sorted((row.id, row.year) for row in glob.collect()) == [(0, 2024), (1, 2024), (4, 2025)]
    listed = reader(spark, partitions="false").load([f"{sales}/year=2024/city=Oslo", f"{sales}/year=2025"])
    assert sorted(map(tuple, listed.collect())) == [(0,), (1,), (4,), (5,)]


def test_partition_types(spark: SparkSession, sales: Path) -> None:
    frame = reader(spark, partition_types='"year=decimal(6,1)", city=string').load(str(sales))
    assert frame.dtypes == [("id", "bigint"), ("city", "string"), ("year", "decimal(6,1)")]
    with pytest.raises(PySparkException, match="partition_types: expected pairs"):
        reader(spark, partition_types="year").load(str(sales))


def test_a_frame_keeps_its_files(spark: SparkSession, sales: Path) -> None:
    frame = reader(spark).load(str(sales))
    shutil.copytree(sales / "year=2025", sales / "year=2026")
    assert unordered(frame.toArrow()) == unordered(SALES)


def test_pushed_filters_on_partitions_rule_out_files(spark: SparkSession, sales: Path) -> None:
    frame = reader(spark, pushdown="true", split_size="1").load(str(sales)).where("year = 2025 AND id > 4")
    shutil.rmtree(sales / "year=2024")
    assert frame.rdd.getNumPartitions() <= 2
    assert [row.id for row in frame.collect()] == [5]
