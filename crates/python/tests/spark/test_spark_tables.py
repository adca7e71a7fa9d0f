"""System tables, and tables with two branches, vectors, variants or blobs."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import pagehop
from history import GrowingTable, update_json
from support import NEWER_TABLES, expected, set_option, table, unordered


def test_a_system_table_is_that_of_the_snapshot_loaded(spark: SparkSession, tmp_path: Path) -> None:
    orders = GrowingTable("orders", 3, tmp_path)
    answer = unordered(pagehop.scan(f"{orders.path}$files"))
    files = spark.read.format("pagehop").option("pushdown", "true").load(f"{orders.path}$files")
    orders.commit_up_to(4)
    assert unordered(files.toArrow()) == answer
    assert files.where("level = 0").count() == 2


def test_an_audit_log_is_read_by_an_option(spark: SparkSession) -> None:
    log = spark.read.format("pagehop").option("system_table", "audit_log").load(str(table("accounts")))
    assert log.where("rowkind != '-D'").count() == len(expected("accounts")) < log.count()


def test_a_fallback_branch_is_read_at_its_own_latest_snapshot(spark: SparkSession, tmp_path: Path) -> None:
    """The main branch has no file, and its only commit is older than all of the other branch's."""
    orders = GrowingTable("orders", 4, tmp_path)
    for folder in ("schema", "snapshot"):
        shutil.copytree(orders.path / folder, orders.path / "branch" / "branch-side" / folder)
    orders.roll_back_to(1)
    empty_lists = sorted(
        (orders.path / "manifest").glob("manifest-list-*"), key=lambda path: path.stat().st_size
    )
    empty = {"ManifestList": empty_lists[0].name, "ManifestListSize": None}
    lists = {side + key: value for side in ("base", "delta") for key, value in empty.items()}
    update_json(orders.snapshot_file(1), totalRecordCount=0, **lists)
    set_option(orders.path, "scan.fallback-branch", "side")
    assert unordered(pagehop.scan(orders.path, snapshot=1)) == []

    reader = spark.read.format("pagehop").option("pushdown", "true")
    rows = reader.load(str(orders.path)).where("order_id >= 0")
    assert rows.count() == len(expected("orders"))
    partitions = reader.load(f"{orders.path}$partitions")
    assert sorted(row.deleted_record_count for row in partitions.collect()) == [8, 500]


def test_vectors_are_arrays(spark: SparkSession) -> None:
    folder = NEWER_TABLES / "vector_files_updated"
    frame = spark.read.format("pagehop").load(str(folder / "table"))
    assert dict(frame.dtypes)["embedding"] == "array<float>"
    assert unordered(frame.toArrow()) == unordered(pq.read_table(folder / "expected" / "latest.parquet"))


def test_variants_and_paths_into_them_keep_their_bytes(spark: SparkSession) -> None:
    path = NEWER_TABLES / "variant_shredded" / "table"
    variant = "struct<value:binary,metadata:binary>"
    for column, spark_type in [("doc", variant), ("doc.name", f"struct<name:{variant}>")]:
        frame = spark.read.format("pagehop").option("columns", column).load(str(path))
        assert frame.dtypes == [("doc", spark_type)]
        assert unordered(frame.toArrow()) == unordered(pa.table(pagehop.scan(path, columns=[column])))


def test_blobs_may_be_descriptors(spark: SparkSession) -> None:
    reader = spark.read.format("pagehop").options(blobs="descriptors", where="id = -499")
    (row,) = reader.load(str(NEWER_TABLES / "blob_updated" / "table")).collect()
    assert row.sound.startswith(b"\x02CSEDBOLB")
