"""The checked-in Paimon tables, and how to compare rows."""

import contextlib
import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

REPOSITORY = Path(__file__).parents[3]
TABLES = REPOSITORY / "format-tests" / "tables"
NEWER_TABLES = REPOSITORY / "format-tests" / "newer-tables"
ROW_COUNT = 40_000
GROUP_ROWS = 10_000
SALES = pa.table(
    {
        "id": range(6),
        "city": ["Oslo", "Oslo", "a/b=c 100%", "a/b=c 100%", "Oslo", None],
        "year": [2024, 2024, 2024, 2024, 2025, 2025],
    }
)

Read = tuple[str, str, dict[str, Any]]


def known_reads() -> list[Read]:
    """For each answer that Java's Paimon gave: the table, the answer's file, and the revision."""
    tables = json.loads((TABLES / "index.json").read_text())
    reads = []
    for table in tables:
        for revision in table["reads"]:
            answer = revision.pop("expected")
            reads.append((table["name"], answer, revision))
    return reads


def table(name: str) -> Path:
    return TABLES / name / "table"


def expected(name: str, answer: str = "latest.parquet") -> pa.Table:
    return pq.read_table(TABLES / name / "expected" / answer)


def unordered(rows: object) -> list[str]:
    return sorted(map(repr, pa.table(rows).to_pylist()))


def copy_before_commit(name: str, snapshot: int, folder: Path) -> Callable[[], object]:
    """Copies a table as it was at `snapshot`. Returns what commits the later ones."""
    shutil.copytree(table(name), folder)
    (folder / "snapshot" / "LATEST").write_text(str(snapshot))
    for path in (folder / "snapshot").glob("snapshot-*"):
        if int(path.name.removeprefix("snapshot-")) > snapshot:
            path.unlink()
    return lambda: shutil.copytree(table(name) / "snapshot", folder / "snapshot", dirs_exist_ok=True)


def set_option(folder: Path, name: str, value: str) -> None:
    for path in (folder / "schema").iterdir():
        schema = json.loads(path.read_text())
        schema["options"][name] = value
        path.write_text(json.dumps(schema))


def copy_with_lost_file(folder: Path) -> str:
    """Copies a table without one live data file, and has it ignore that. Returns the file's name."""
    shutil.copytree(table("events"), folder)
    set_option(folder, "scan.ignore-lost-files", "true")
    lost = max(folder.rglob("data-*.parquet"))
    lost.unlink()
    return lost.name


def run_examples(page: str) -> dict[str, Any]:
    """Runs the Python examples of a page of the manual, one after another, and returns their variables."""
    text = (REPOSITORY / page).read_text()
    variables: dict[str, Any] = {}
    with contextlib.chdir(REPOSITORY):
        exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), variables)
    return variables
