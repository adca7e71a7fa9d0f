"""Other libraries take a scan, on whichever threads they like."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa

import pagehop
from store import Store
from support import ROW_COUNT, expected, table


def test_pyarrow_allocates_nothing_and_the_rows_outlive_the_scan(
    numbers_file: Path, numbers: pa.Table
) -> None:
    gc.collect()
    before = pa.total_allocated_bytes()
    rows = pa.table(pagehop.scan(numbers_file, strings="utf8"))
    assert pa.total_allocated_bytes() <= before
    gc.collect()
    pa.table(pagehop.scan(numbers_file, where="id > 100"))
    assert rows.equals(numbers)


def test_the_schema_needs_no_reading(numbers_file: Path, numbers: pa.Table) -> None:
    scan = pagehop.scan(numbers_file, strings="utf8")
    assert pa.schema(scan) == pa.RecordBatchReader.from_stream(scan).schema == numbers.schema
    assert scan.metrics["pages_read"] == 0


def test_polars_takes_scans_and_batches(numbers_file: Path, numbers: pa.Table) -> None:
    assert pl.DataFrame(pagehop.scan(numbers_file)).to_dicts() == numbers.to_pylist()
    assert pl.concat(map(pl.DataFrame, pagehop.scan(numbers_file))).to_dicts() == numbers.to_pylist()


def test_duckdb_reads_a_scan_many_times() -> None:
    query = """SELECT a.region, count(*), sum(b.price) FROM orders a JOIN orders b USING (customer)
               WHERE a.status > 'a' GROUP BY ALL ORDER BY ALL"""
    with duckdb.connect(config={"threads": 4}) as database:
        database.register("orders", expected("orders"))
        answer = database.sql(query).fetchall()
        database.register("orders", pagehop.scan(table("orders")))
        assert database.sql(query).fetchall() == database.sql(query).fetchall() == answer != []


def test_every_consumer_lets_python_run_while_it_waits(store: Store) -> None:
    scan = pagehop.scan(store.url, columns=["id"])
    assert pa.table(scan).num_rows == pl.DataFrame(scan).height == sum(map(len, scan)) == ROW_COUNT
    with duckdb.connect() as database:
        assert database.from_arrow(scan).max("id").fetchall() == [(ROW_COUNT - 1,)]
    with ThreadPoolExecutor(3) as threads:
        assert [frame.height for frame in threads.map(pl.DataFrame, [scan] * 3)] == [ROW_COUNT] * 3


def test_a_process_needs_no_other_package_and_may_exit_mid_scan(numbers_file: Path) -> None:
    script = """if True:
        import sys, pagehop
        batches = iter(pagehop.scan(sys.argv[1], batch_size=10))
        print(len(next(batches)), {"pyarrow", "numpy", "pyspark"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script, numbers_file], text=True) == "10 set()\n"
