"""Dividing a scan among the workers of a training job."""

import multiprocessing
import pickle
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pagehop
from bucket import Bucket
from paimon_writer import write_append_table
from support import ROW_COUNT, TABLES, expected, table, unordered

FILE_ROWS = [40_000, 300, 9_000, 21_000, 1, 5_000]


@pytest.fixture(scope="module", params=["table", "folder", "unindexed table"])
def uneven(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Any:
    folder = tmp_path_factory.mktemp("uneven") / "rows"
    starts = [sum(FILE_ROWS[:number]) for number in range(len(FILE_ROWS))]
    files = [
        pa.table({"id": range(start, start + rows)}) for start, rows in zip(starts, FILE_ROWS, strict=True)
    ]
    if request.param == "unindexed table":
        return pagehop.open(write_append_table(folder, files, row_group_size=1500))
    write_append_table(folder, files, write_page_index=True)
    if request.param == "table":
        return pagehop.open(folder)
    return pagehop.open((folder / "bucket-0").rename(folder.parent / "files"))


def ids(split: pagehop.Split) -> list[int]:
    values: list[int] = split.read().to_arrow()["id"].to_pylist()
    return values


@pytest.mark.parametrize("count", [1, 3, 5])
@pytest.mark.parametrize("first", [0, 30_000])
def test_shards_are_balanced_and_have_each_row_once(uneven: Any, count: int, first: int) -> None:
    shards = uneven.shards(count, where="id >= ?", params=[first], seed=count)
    parts = [ids(pickle.loads(pickle.dumps(shard))) for shard in shards]
    assert sorted(id for part in parts for id in part) == list(range(first, sum(FILE_ROWS)))
    sizes = [len(part) for part in parts]
    assert len(sizes) == count
    assert max(sizes) - min(sizes) <= 2000


def test_a_seed_decides_the_order(uneven: Any) -> None:
    def first_shard(seed: int | None) -> list[int]:
        return ids(uneven.shards(3, seed=seed)[0])

    assert first_shard(None) == sorted(first_shard(None))
    assert first_shard(1) == first_shard(1) != sorted(first_shard(1))
    assert set(first_shard(1)) != set(first_shard(2))

    def planned(seed: int | None) -> list[list[int]]:
        return [ids(split) for split in uneven.plan(split_size=40_000, seed=seed)]

    assert planned(1) == planned(1) != planned(2)
    assert sorted(planned(1)) == sorted(planned(None))


def test_a_single_file_and_a_merged_table_are_divided(numbers_file: Path) -> None:
    sizes = [sum(map(len, shard)) for shard in pagehop.open(numbers_file).shards(3)]
    assert sum(sizes) == ROW_COUNT and max(sizes) - min(sizes) <= 1000
    shards = pagehop.open(table("accounts")).shards(2)
    assert unordered(pa.concat_tables(shard.read().to_arrow() for shard in shards)) == unordered(
        expected("accounts")
    )


def test_a_shard_without_rows_has_the_columns(tmp_path: Path) -> None:
    pq.write_table(pa.table({"id": [1]}), tmp_path / "one.parquet")
    shards = pagehop.open(tmp_path).shards(3) + pagehop.open(tmp_path).shards(2, where="id = 0")
    assert [ids(shard) for shard in shards] == [[1], [], [], [], []]
    with pytest.raises(ValueError, match="count"):
        pagehop.open(tmp_path).shards(0)


def test_a_shards_metrics_cover_all_its_splits(uneven: Any) -> None:
    scan = uneven.shards(1)[0].read()
    for _ in range(2):
        assert sum(map(len, scan)) == scan.metrics["rows"] == sum(FILE_ROWS)


def work(orders: pagehop.Table, shard: pagehop.Shard, results: Any) -> None:
    found = orders.lookup([("east", 1)]).to_arrow()
    results.put((sum(map(len, orders.read(shard, threads=2))), len(found)))


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_workers_read_through_a_table_that_their_parent_has_used(method: str) -> None:
    context: Any = multiprocessing.get_context(method)
    with Bucket(TABLES) as bucket:
        orders = pagehop.open(bucket.url(table("orders")), storage_options=bucket.options)
        orders.lookup([("east", 2)]).to_arrow()
        results = context.Queue()
        workers = [context.Process(target=work, args=(orders, shard, results)) for shard in orders.shards(2)]
        for worker in workers:
            worker.start()
        counts = [results.get(timeout=120) for _ in workers]
        for worker in workers:
            worker.join()
    assert sum(rows for rows, _ in counts) == len(expected("orders"))
    assert all(found == 1 for _, found in counts)
