//! A folder as a catalog.

use std::fs;

use pagehop::{Catalog, CatalogOptions, ErrorKind, Missing, Revision, Storage};

use super::{WAYS_TO_READ, Warehouse, assert_missing, rows, sample_rows, table, try_read, try_table};
use crate::support::assert_mentions;

#[test]
fn only_databases_and_tables_are_listed() {
    let warehouse = Warehouse::new();
    for folder in ["empty.db", "tmp", "shop.db/no_table/schema"] {
        fs::create_dir_all(warehouse.root().join(folder)).unwrap();
    }
    for file in ["file.db", "shop.db/notes"] {
        fs::write(warehouse.root().join(file), "").unwrap();
    }
    let catalog =
        Catalog::open_in(&Storage::default(), warehouse.root(), &CatalogOptions::new()).wait().unwrap();
    assert_eq!(catalog.databases().wait().unwrap(), ["empty", "shop"]);
    assert_eq!(catalog.tables("shop").wait().unwrap(), ["accounts", "events", "orders"]);
    assert!(catalog.tables("empty").wait().unwrap().is_empty());
    assert_missing(&catalog.tables("file").wait().unwrap_err(), Missing::Database("file".into()));
    assert_missing(&try_table(&catalog, "notes").unwrap_err(), Missing::Table("shop.notes".into()));
}

#[test]
fn a_missing_name_is_told_from_a_missing_file() {
    let warehouse = Warehouse::new();
    let catalog = warehouse.catalog();
    for name in ["nothing", "nothing$files", "orders$nothing", "orders$branch_b", "orders$branch_b$files"] {
        assert_missing(&try_read(&catalog, name).unwrap_err(), Missing::Table(format!("shop.{name}")));
    }
    let error = catalog.table("other", "orders", &Revision::latest()).wait().unwrap_err();
    assert_missing(&error, Missing::Database("other".into()));
    assert_missing(&catalog.entry("shop", "x").wait().unwrap_err(), Missing::Table("shop.x".into()));

    fs::remove_dir_all(warehouse.path("orders/manifest")).unwrap();
    assert_eq!(Missing::of(&try_read(&catalog, "orders").unwrap_err()), None);
    let nowhere = Catalog::warehouse(&Storage::default(), &*warehouse.path("nowhere"));
    assert_mentions(nowhere.databases().wait().unwrap_err(), "no such warehouse");
}

#[test]
fn names_lead_nowhere_else() {
    let warehouse = Warehouse::new();
    warehouse.add("totals", "outside");
    warehouse.add("totals", "inner/shop.db");
    warehouse.add_branch("accounts", 2);
    let url = format!("file://{}", warehouse.root().display());
    for catalog in [warehouse.catalog(), Catalog::warehouse(&Storage::default(), url)] {
        let outside = warehouse.root().join("outside").display().to_string();
        for name in ["../outside", "..%2Foutside", &outside, "orders/.", "", "accounts$branch_b/../branch-b"]
        {
            let error = try_table(&catalog, name).unwrap_err();
            assert!(matches!(Missing::of(&error), Some(Missing::Table(_))), "{name}: {error}");
        }
        for (database, name) in [("inner/shop", "."), ("shop.db/../shop", "orders")] {
            let error = catalog.table(database, name, &Revision::latest()).wait().unwrap_err();
            assert!(Missing::of(&error).is_some(), "{database}: {error}");
        }
    }
}

#[test]
fn a_name_selects_a_branch_and_a_system_table() {
    let warehouse = Warehouse::new();
    warehouse.add_branch("accounts", 2);
    let catalog = warehouse.catalog();
    assert_eq!(rows(&table(&catalog, "accounts$branch_b")), sample_rows("accounts", &Revision::snapshot(2)));
    assert_eq!(table(&catalog, "accounts$branch_main").snapshot_id(), Some(5));
    assert_eq!(try_read(&catalog, "accounts$SNAPSHOTS").unwrap().len(), 5);
    assert_eq!(try_read(&catalog, "accounts$branch_b$snapshots").unwrap().len(), 2);
    for name in WAYS_TO_READ {
        try_read(&catalog, name).unwrap();
    }

    let open = |revision| catalog.table("shop", "accounts$branch_b", &revision).wait();
    assert_eq!(open(Revision::snapshot(1)).unwrap().snapshot_id(), Some(1));
    assert_mentions(open(Revision::latest().on_branch("c")).unwrap_err(), r#""b", but "c""#);
    assert_mentions(try_table(&catalog, "accounts$files").unwrap_err(), "system table");

    warehouse.add("totals", "shop.db/accounts$files");
    assert_eq!(rows(&table(&catalog, "accounts$files")), sample_rows("totals", &Revision::latest()));
}

#[test]
fn a_table_that_cannot_be_scanned_shows_its_metadata() {
    let warehouse = Warehouse::new();
    warehouse.set_option("accounts/schema/schema-0", "merge-engine", "newest");
    assert_eq!(try_table(&warehouse.catalog(), "accounts").unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(try_read(&warehouse.catalog(), "accounts$snapshots").unwrap().len(), 5);
}

#[test]
fn query_authorization_is_refused_on_older_branches_and_snapshots_too() {
    let warehouse = Warehouse::new();
    warehouse.add_branch("accounts", 2);
    warehouse.set_option("accounts/schema/schema-0", "query-auth.enabled", "true");
    for name in WAYS_TO_READ {
        assert_mentions(try_read(&warehouse.catalog(), name).unwrap_err(), "query-auth.enabled");
    }
    warehouse.set_option("events/schema/schema-1", "query-auth.enabled", "TRUE");
    let error = warehouse.catalog().table("shop", "events", &Revision::snapshot(1)).wait().unwrap_err();
    assert_mentions(error, "query-auth.enabled");
}

#[test]
fn other_metastores_are_refused_and_no_value_is_shown() {
    let options = CatalogOptions::new().set("metastore", "hive").set("token", "hunter2");
    let error = Catalog::open_in(&Storage::default(), "warehouse", &options).wait().unwrap_err();
    assert_mentions(error, r#"the metastore "hive" is not supported"#);
    assert_eq!(format!("{options:?}"), r#"CatalogOptions(["metastore", "token"])"#);
}
