//! A REST catalog that works: its configuration, its listings and its kinds of table.

use pagehop::{Catalog, CatalogOptions, ErrorKind, Missing, Revision, Storage};
use serde_json::json;

use super::mock::{Mock, key_id, ok};
use super::{WAYS_TO_READ, assert_missing, rows, sample_rows, table, try_read, try_table};
use crate::support::assert_mentions;

#[test]
fn listings_are_read_page_by_page() {
    let mock = Mock::new();
    let catalog = mock.open();
    assert_eq!(catalog.databases().wait().unwrap(), ["shop"]);
    mock.take_targets();
    assert_eq!(catalog.tables("shop").wait().unwrap(), ["accounts", "events", "orders"]);
    let tables = "/v1/p/databases/shop/tables";
    let after = |name| format!("{tables}?pageToken=after%20%26%2B%3D{name}");
    assert_eq!(mock.take_targets(), [tables.to_owned(), after("events"), after("orders")]);
}

#[tokio::test]
async fn a_table_is_read_by_name_on_tokio() {
    let mock = Mock::new();
    let catalog =
        Catalog::open_in(&Storage::default(), &mock.catalog.url, &CatalogOptions::new()).await.unwrap();
    let table = catalog.table("shop", "orders", &Revision::latest()).await.unwrap();
    assert_eq!(rows(&table), sample_rows("orders", &Revision::latest()));
}

#[test]
fn every_name_gives_what_it_does_in_the_folder() {
    let mock = Mock::new();
    mock.warehouse.add_branch("accounts", 2);
    let catalog = mock.open();
    for name in WAYS_TO_READ {
        assert_eq!(try_read(&catalog, name).unwrap(), try_read(&mock.warehouse.catalog(), name).unwrap());
    }
}

#[test]
fn the_servers_defaults_give_way_and_its_overrides_do_not() {
    let mock = Mock::new();
    mock.state().config = json!({
        "defaults": {"prefix": "lost", "header.a": "default", "header.b": "default"},
        "overrides": {"prefix": "my lake/1", "header.c": "override", "header.d": null},
    });
    let mut options = CatalogOptions::new().set("warehouse", "a b&c");
    for name in ["header.b", "header.c", "header.d", "header.User-Agent"] {
        options = options.set(name, "given");
    }
    mock.try_open_with(&options).unwrap().databases().wait().unwrap();

    let requests = mock.catalog.take_requests();
    let headers =
        |number: usize| ["a", "b", "c", "d", "user-agent"].map(|name| requests[number].header(name));
    assert_eq!(requests[0].target, "/v1/config?warehouse=a%20b%26c");
    assert_eq!(headers(0), ["", "given", "given", "given", "given"]);
    assert_eq!(requests[1].target, "/v1/my+lake%2F1/databases");
    assert_eq!(headers(1), ["default", "given", "override", "", "given"]);
}

#[test]
fn store_settings_among_the_options_are_laid_around_the_storages() {
    let mock = Mock::new();
    mock.state().uses_bucket = true;
    let keys = json!({"prefix": "p", "s3.access-key": "admin", "s3.secret-key": "dummy"});
    let last_key = || key_id(mock.bucket.take_requests().last().unwrap()).to_owned();

    mock.state().config = json!({"defaults": keys});
    assert_mentions(try_table(&mock.open(), "events").unwrap_err(), "permission denied");
    assert_eq!(last_key(), "own");
    mock.state().config = json!({"overrides": keys});
    assert_eq!(rows(&table(&mock.open(), "events")), sample_rows("events", &Revision::latest()));
    assert_eq!(last_key(), "admin");

    // A server must not be able to have a local file sent anywhere.
    mock.state().config["overrides"]["s3.web_identity_token_file"] = "token".into();
    assert_mentions(
        try_table(&mock.open(), "events").unwrap_err(),
        "web_identity_token_file is not supported",
    );

    let options = CatalogOptions::new().set("s3.access-key", "admin").set("s3.secret-key", "dummy");
    let storage = Storage::new(mock.storage_options());
    let in_bucket = Catalog::open_in(&storage, "s3://lake", &options).wait().unwrap();
    assert_eq!(in_bucket.tables("shop").wait().unwrap(), ["accounts", "events", "orders"]);
    assert_missing(&in_bucket.tables("x").wait().unwrap_err(), Missing::Database("x".into()));
}

#[test]
fn odd_names_stay_one_segment() {
    let mock = Mock::new();
    mock.warehouse.add("totals", "shop.db/é +?#%41");
    let catalog = mock.open();
    assert_eq!(rows(&table(&catalog, "é +?#%41")), sample_rows("totals", &Revision::latest()));
    mock.take_targets();

    for name in ["..", ".", "", "..$files"] {
        assert_missing(&try_read(&catalog, name).unwrap_err(), Missing::Table(format!("shop.{name}")));
    }
    assert_missing(&catalog.tables("..").wait().unwrap_err(), Missing::Database("..".into()));
    assert!(mock.take_targets().is_empty());
    try_table(&catalog, "../x").unwrap_err();
    assert_eq!(mock.take_targets()[0], "/v1/p/databases/shop/tables/..%2Fx");
}

#[test]
fn missing_names_are_told_from_other_errors() {
    let mock = Mock::new();
    let catalog = mock.open();
    for name in ["nothing", "orders$branch_b", "orders$nothing"] {
        assert_missing(&try_read(&catalog, name).unwrap_err(), Missing::Table(format!("shop.{name}")));
    }
    assert_missing(&catalog.tables("other").wait().unwrap_err(), Missing::Database("other".into()));
    assert_missing(&catalog.entry("other", "t").wait().unwrap_err(), Missing::Database("other".into()));
}

#[test]
fn views_and_other_kinds_of_table_are_refused() {
    let mock = Mock::new();
    let catalog = mock.open();
    mock.answer("/views/recent", || ok(json!({"schema": {"query": "SELECT 1"}})));
    assert_mentions(try_table(&catalog, "recent").unwrap_err(), r#"the view "shop.recent" is not supported"#);

    mock.state().edit_record = Some(|record| record["schema"] = json!({"options": {"type": "format-table"}}));
    for name in ["orders", "orders$files"] {
        let error = try_read(&catalog, name).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert_mentions(error, "format-table");
    }
}

#[test]
fn query_authorization_is_refused_whichever_schema_has_it() {
    let mock = Mock::new();
    mock.warehouse.add_branch("accounts", 2);
    let catalog = mock.open();
    let opened_before = table(&catalog, "accounts");
    let assert_all_refused = || {
        for name in WAYS_TO_READ {
            assert_mentions(try_read(&catalog, name).unwrap_err(), "query-auth.enabled");
        }
        let changes = opened_before.changes(&Revision::snapshot(1), &Revision::latest(), Default::default());
        assert_mentions(changes.wait().unwrap_err(), "query-auth.enabled");
    };

    mock.state().edit_record =
        Some(|record| record["schema"]["options"]["query-auth.enabled"] = "true".into());
    assert_all_refused();
    assert_mentions(catalog.entry("shop", "accounts").wait().unwrap_err(), "query-auth.enabled");

    mock.state().edit_record =
        Some(|record| record["schema"]["options"]["query-auth.enabled"] = "false".into());
    try_read(&catalog, "accounts").unwrap();
    mock.warehouse.set_option("accounts/schema/schema-0", "query-auth.enabled", "true");
    assert_all_refused();
}
