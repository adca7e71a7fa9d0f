//! Whose word counts on the schema and the latest snapshot: the catalog's or the folder's.

use std::fs;

use pagehop::{ChangeMode, Missing, Revision, ScanOptions, Split, Storage};
use serde_json::json;

use super::mock::{Mock, ok};
use super::{assert_missing, read_json, rows, sample_rows, table, try_lines, try_read, try_table};
use crate::support::assert_mentions;
use crate::support::server::Response;

#[test]
fn snapshots_after_the_catalogs_latest_are_not_committed() {
    let mock = Mock::new();
    mock.state().latest.insert("accounts", 2);
    let catalog = mock.open();
    let open = |revision| catalog.table("shop", "accounts", &revision).wait();

    let latest = open(Revision::latest()).unwrap();
    assert_eq!(rows(&latest), sample_rows("accounts", &Revision::snapshot(2)));
    assert_eq!(open(Revision::as_of(i64::MAX)).unwrap().snapshot_id(), Some(2));
    assert_eq!(open(Revision::snapshot(1)).unwrap().snapshot_id(), Some(1));
    assert_mentions(open(Revision::snapshot(3)).unwrap_err(), "the table has 1 to 2");
    assert_eq!(latest.snapshots().wait().unwrap().len(), 2);
    assert_eq!(try_read(&catalog, "accounts$snapshots").unwrap().len(), 2);

    let changes_to = |to| latest.changes(&Revision::snapshot(1), &to, ChangeMode::Exact).wait();
    assert_mentions(changes_to(Revision::snapshot(3)).unwrap_err(), "not yet committed");
    mock.state().latest.insert("accounts", 4);
    assert_eq!(changes_to(Revision::latest()).unwrap().to_snapshot(), 4);

    mock.state().latest.insert("accounts", 0);
    assert_eq!(open(Revision::latest()).unwrap().snapshot_id(), None);
}

#[test]
fn the_latest_snapshot_needs_no_file() {
    let mock = Mock::new();
    let file = mock.warehouse.path("accounts/snapshot/snapshot-5");
    let snapshot = read_json(&file);
    fs::remove_file(file).unwrap();
    mock.answer("/snapshot", move || ok(json!({"snapshot": {"snapshot": snapshot}})));
    for revision in [Revision::latest(), Revision::snapshot(5), Revision::as_of(i64::MAX)] {
        let table = mock.open().table("shop", "accounts", &revision).wait().unwrap();
        assert_eq!(table.snapshot_id(), Some(5));
        let follower = table.follow_after(4, ChangeMode::Delta);
        assert_eq!(follower.poll().wait().unwrap().unwrap().to_snapshot(), 5);
    }
}

#[test]
fn a_follower_keeps_pace_with_the_catalog_at_one_request_a_poll() {
    let mock = Mock::vending();
    mock.state().latest.insert("accounts", 1);
    let follower = table(&mock.open(), "accounts").follow_after(1, ChangeMode::Exact);
    let poll = || follower.poll().wait().unwrap().map(|changes| changes.to_snapshot());
    mock.take_targets();
    mock.bucket.take_requests();
    assert_eq!(poll(), None);
    assert_eq!(mock.take_targets(), ["/v1/p/databases/shop/tables/accounts/snapshot"]);
    assert!(mock.bucket.take_requests().is_empty());

    mock.state().latest.insert("accounts", 3);
    assert_eq!([poll(), poll(), poll()], [Some(2), Some(3), None]);
    mock.state().latest.insert("accounts", 2);
    assert_mentions(follower.poll().wait().unwrap_err(), "rolled back");
}

#[test]
fn each_branch_has_its_own_latest_snapshot() {
    let mock = Mock::new();
    mock.warehouse.add_branch("orders", 4);
    mock.state().latest.extend([("orders", 0), ("orders$branch_b", 2)]);
    let catalog = mock.open();
    let earlier = sample_rows("orders", &Revision::snapshot(2));
    assert_ne!(earlier, sample_rows("orders", &Revision::latest()));
    assert_eq!(rows(&table(&catalog, "orders$branch_b")), earlier);
    assert_eq!(
        rows(&catalog.table("shop", "orders", &Revision::latest().on_branch("b")).wait().unwrap()),
        earlier
    );

    // The empty main branch takes all its partitions from the other.
    mock.warehouse.set_option("orders/schema/schema-0", "scan.fallback-branch", "b");
    assert_eq!(rows(&table(&catalog, "orders")), earlier);
}

#[test]
fn the_folder_tells_if_the_catalog_keeps_no_snapshots() {
    let mock = Mock::new();
    mock.state().latest.insert("accounts", 2);
    mock.state().edit_record = Some(|record| record["isExternal"] = true.into());
    assert_eq!(table(&mock.open(), "accounts").snapshot_id(), Some(5));

    mock.state().edit_record = None;
    mock.answer("/snapshot", || Response::new(501, ""));
    assert_eq!(table(&mock.open(), "accounts").snapshot_id(), Some(5));
}

#[test]
fn no_other_answer_passes_for_an_empty_table() {
    let mock = Mock::new();
    mock.answer("/snapshot", || Response::new(404, "<html>"));
    assert_missing(&try_table(&mock.open(), "accounts").unwrap_err(), Missing::Table("shop.accounts".into()));
    mock.answer("/snapshot", || ok(json!({})));
    assert_mentions(try_table(&mock.open(), "accounts").unwrap_err(), "not what a Paimon catalog sends");
    mock.answer("/snapshot", || ok(json!({"snapshot": {"snapshot": {"id": 1}}})));
    assert_mentions(try_table(&mock.open(), "accounts").unwrap_err(), "bad snapshot");
}

#[test]
fn the_catalogs_schema_is_read_in_and_goes_into_splits() {
    let mock = Mock::new();
    mock.state().edit_record = Some(|record| {
        record["schemaId"] = 1.into();
        record["schema"]["fields"][1]["name"] = "holder".into();
    });
    let table = table(&mock.open(), "accounts");
    assert_eq!(table.schema_id(), 1);
    let mut found = Vec::new();
    for split in table.plan(&ScanOptions::new()).wait().unwrap() {
        let split = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
        assert_eq!(split.schema().unwrap().field(1).name(), "holder");
        found.extend(try_lines(split.read(&Storage::default(), &ScanOptions::new())).unwrap());
    }
    found.sort();
    assert_eq!(found, sample_rows("accounts", &Revision::latest()));

    mock.state().edit_record = Some(|record| record["id"] = "made again".into());
    let changes = table.changes(&Revision::snapshot(1), &Revision::latest(), ChangeMode::Exact);
    assert_mentions(changes.wait().unwrap_err(), "another table under this name");
}
