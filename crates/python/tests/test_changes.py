"""The changes between two snapshots, and the system tables of one."""

import itertools
import json
import pickle
import shutil
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import pagehop
from bucket import Bucket
from history import GrowingTable, applied, commit_time, kinds, records, rows_at, update_json
from support import expected, table, unordered

ACCOUNTS = table("accounts")


@pytest.mark.parametrize(("name", "latest"), [("accounts", 5), ("orders", 4), ("totals", 3)])
def test_exact_changes_lead_from_any_snapshot_to_any_other(name: str, latest: int) -> None:
    for start, end in itertools.product(range(latest + 1), repeat=2):
        changes = pagehop.changes(table(name), after=start, up_to=end)
        assert (changes.from_snapshot, changes.to_snapshot) == (start, end)
        assert applied(rows_at(name, start), changes) == rows_at(name, end)


def test_the_ends_may_be_tags_and_times() -> None:
    since_launch = pagehop.changes(table("events"), after="launch")
    assert repr(since_launch) == "<pagehop.Changes from snapshot 1 to 2>"
    assert pa.table(since_launch).num_rows == len(rows_at("events", 2)) - len(rows_at("events", 1))
    assert applied([], pagehop.changes(table("events"), after=0, up_to="launch")) == rows_at("events", 1)

    just_before_5 = commit_time("accounts", 5) - timedelta(milliseconds=1)
    by_time = pagehop.changes(ACCOUNTS, after=commit_time("accounts", 1), up_to=just_before_5)
    assert (by_time.from_snapshot, by_time.to_snapshot) == (1, 4)


def test_exact_changes_are_those_of_the_chosen_columns_and_rows() -> None:
    query: dict[str, Any] = {"columns": ["balance", "account_id"], "where": "balance > 250"}
    changes = pagehop.changes(ACCOUNTS, after=1, **query)
    assert pa.schema(changes).names == ["_row_kind", "balance", "account_id"]
    before = unordered(pagehop.scan(ACCOUNTS, snapshot=1, **query))
    assert applied(before, changes) == unordered(pagehop.scan(ACCOUNTS, **query)) != before

    assert "+U" in kinds(pagehop.changes(ACCOUNTS, after=1))
    assert "+U" not in kinds(pagehop.changes(ACCOUNTS, after=1, columns=["account_id"]))
    assert kinds(pagehop.changes(ACCOUNTS, after=1, where="_row_kind = '-D'")) == {"-D"}


def test_the_other_options_of_a_scan() -> None:
    changes = pagehop.changes(ACCOUNTS, after=0, limit=25, batch_size=10, strings="utf8", threads=1)
    assert pa.schema(changes).field("_row_kind").type == pa.string()
    lengths = [len(batch) for batch in changes]
    assert max(lengths) == 10
    assert sum(lengths) == changes.metrics["rows"] == 25


def test_delta_gives_the_stored_records_in_the_order_of_their_commits() -> None:
    latest = {}
    for row in records(pagehop.changes(ACCOUNTS, after=0, mode="delta")):
        latest[row["account_id"]] = None if row.pop("_row_kind") == "-D" else row
    assert None in latest.values()
    assert sorted(repr(row) for row in latest.values() if row) == rows_at("accounts", 5)


def test_changelog_reads_the_changelog_files(tmp_path: Path) -> None:
    with pytest.warns(pagehop.ReadWarning, match="no `changelog-producer`"):
        assert records(pagehop.changes(ACCOUNTS, after=0, mode="changelog")) == []

    # The data files of one commit stand in for its changelog.
    accounts = GrowingTable("accounts", 5, tmp_path)
    update_json(accounts.path / "schema" / "schema-0", options={"bucket": "2", "changelog-producer": "input"})
    delta_list = json.loads(accounts.snapshot_file(2).read_text())["deltaManifestList"]
    update_json(accounts.snapshot_file(2), changelogManifestList=delta_list)
    delta = unordered(pagehop.changes(ACCOUNTS, after=1, up_to=2, mode="delta"))
    assert unordered(pagehop.changes(accounts.path, after=0, mode="changelog")) == delta != []


def test_the_layouts_hold_the_same_changes() -> None:
    plain = pa.table(pagehop.changes(ACCOUNTS, after=1))
    audit_log = pagehop.changes(ACCOUNTS, after=1, layout="audit_log")
    assert unordered(audit_log) == unordered(plain.rename_columns({"_row_kind": "rowkind"}))

    binlog = records(pagehop.changes(ACCOUNTS, after=1, layout="binlog"))
    updates = {row["account_id"][0]: row["balance"] for row in binlog if row["rowkind"] == "+U"}
    halves: dict[int, list[int]] = {}
    for row in records(plain):
        if row["_row_kind"] in ("-U", "+U"):
            halves.setdefault(row["account_id"], []).append(row["balance"])
    assert updates == halves != {}


def test_the_system_tables_of_a_snapshot() -> None:
    audit_log = records(pagehop.scan(ACCOUNTS, system_table="audit_log"))
    live = [dict(row) for row in audit_log if row["rowkind"] != "-D"]
    assert len(live) < len(audit_log)
    assert unordered(pa.Table.from_pylist(live).drop_columns("rowkind")) == rows_at("accounts", 5)

    query: dict[str, Any] = {"system_table": "binlog", "snapshot": 1, "columns": ["account_id"]}
    ids = expected("accounts", "snapshot-1.parquet")["account_id"].to_pylist()
    binlog = sorted(repr({"rowkind": "+I", "account_id": [number]}) for number in ids)
    assert unordered(pagehop.scan(ACCOUNTS, **query)) == binlog
    assert unordered(pa.concat_tables(pa.table(s.read()) for s in pagehop.plan(ACCOUNTS, **query))) == binlog


def test_polars_and_duckdb_take_them() -> None:
    changes = pagehop.changes(ACCOUNTS, after=1)
    assert unordered(pl.DataFrame(changes)) == unordered(changes) != []
    assert unordered(duckdb.sql("SELECT * FROM changes")) == unordered(changes)


@pytest.mark.parametrize("mode", ["exact", "delta"])
def test_pickled_splits_keep_each_keys_changes_together(mode: Any) -> None:
    changes = pagehop.changes(ACCOUNTS, after=1, mode=mode, where="account_id > 3")
    splits = pickle.loads(pickle.dumps(changes.plan(split_size=1)))
    assert len(splits) > len(changes.plan())
    parts = [pa.table(split.read()) for split in splits]
    assert unordered(pa.concat_tables(parts)) == unordered(changes)
    keys = [key for part in parts for key in set(part["account_id"].to_pylist())]
    assert len(keys) == len(set(keys))


def test_a_branch_in_a_store(tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 2, tmp_path)
    for kind in ["schema", "snapshot"]:
        shutil.copytree(accounts.path / kind, accounts.path / "branch" / "branch-old" / kind)
    accounts.commit_up_to(5)
    with Bucket(tmp_path) as bucket:
        url = bucket.url(accounts.path)
        changes = pagehop.changes(url, after=1, branch="old", storage_options=bucket.options)
        assert applied(rows_at("accounts", 1), changes) == rows_at("accounts", 2)
        follower = pagehop.follow(url, branch="old", storage_options=bucket.options)
        assert next(follower).to_snapshot == 2


def test_expired_is_not_the_same_as_not_yet_committed(tmp_path: Path) -> None:
    accounts = GrowingTable("accounts", 4, tmp_path)
    accounts.expire_before(3)
    with pytest.raises(pagehop.SnapshotExpiredError, match="snapshot 2 has expired") as raised:
        pagehop.changes(accounts.path, after=2)
    assert not isinstance(raised.value, ValueError | OSError)
    with pytest.raises(ValueError, match="snapshot 5 is not yet committed"):
        pagehop.changes(accounts.path, after=3, up_to=5)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"after": None}, TypeError, "after: expected a snapshot's id"),
        ({"after": True}, TypeError, "after: expected an integer"),
        ({"after": -1}, ValueError, "after: expected an integer from 0"),
        ({"after": "nowhere"}, ValueError, "there is no tag"),
        ({"up_to": datetime.fromisoformat("2026-01-01")}, ValueError, "up_to: the time needs a time zone"),
        ({"mode": "diff"}, ValueError, "exact, delta and changelog"),
        ({"mode": None}, TypeError, "mode: expected a string"),
        ({"layout": "wide"}, ValueError, "layout: expected"),
        ({"columns": ["nothing"]}, ValueError, "nothing"),
        ({"after": 3, "up_to": 2, "mode": "delta"}, ValueError, "only exact changes can go back"),
    ],
)
def test_a_wrong_call(arguments: dict[str, Any], error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        pagehop.changes(ACCOUNTS, **{"after": 1, **arguments})


def test_only_a_table_has_them(numbers_file: Path) -> None:
    with pytest.raises(ValueError, match="for a Paimon table"):
        pagehop.changes(numbers_file, after=0)
    with pytest.raises(ValueError, match="for a Paimon table"):
        pagehop.scan(numbers_file, system_table="binlog")
    for name in ("ro", "files"):
        with pytest.raises(ValueError, match="for a Paimon table"):
            pagehop.changes(f"{ACCOUNTS}${name}", after=0)
