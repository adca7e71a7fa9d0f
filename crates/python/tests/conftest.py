from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from store import Store
from support import GROUP_ROWS, ROW_COUNT, SALES


@pytest.fixture(scope="session")
def numbers() -> pa.Table:
    ids = range(ROW_COUNT)
    return pa.table(
        {
            "id": ids,
            "name": [None if n % 7 == 0 else f"the name of row {n}" for n in ids],
            "point": [{"x": n % 100, "y": n / 2} for n in ids],
        }
    )


@pytest.fixture(scope="session")
def numbers_file(numbers: pa.Table, tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("files") / "numbers.parquet"
    layout = {"row_group_size": GROUP_ROWS, "data_page_size": 4096, "use_dictionary": False}
    pq.write_table(numbers, path, write_page_index=True, **layout)
    return path


@pytest.fixture
def sales(tmp_path: Path) -> Path:
    """A Hive folder of four files, with a marker beside them."""
    folder = tmp_path / "sales"
    pq.write_to_dataset(SALES, folder, partition_cols=["year", "city"])
    (folder / "_SUCCESS").touch()
    return folder


@pytest.fixture
def store(numbers_file: Path) -> Iterator[Store]:
    with Store(numbers_file.read_bytes()) as store:
        yield store
