//! A catalog's tables, branches and system tables by their names.

#[path = "../../../../format-tests/tests/format/catalogs/folder.rs"]
#[allow(dead_code, reason = "the format tests use more of it")]
pub(crate) mod folder;
#[path = "../../../../format-tests/tests/format/catalogs/mock.rs"]
#[allow(dead_code, reason = "the format tests use more of it")]
mod mock;

use std::fs;
use std::sync::Arc;

use datafusion::prelude::{SessionConfig, SessionContext};
use pagehop::Catalog;
use pagehop_datafusion::{PaimonCatalog, PaimonChanges};

use self::folder::{Warehouse, read_json};
use self::mock::Mock;
use crate::paimon::on_expected;
use crate::support::server::Response;
use crate::support::{error, partitions, run};

/// A session whose tables are those of the database `shop`.
pub(crate) fn in_shop(catalog: Catalog, config: SessionConfig) -> SessionContext {
    let config = config.with_default_catalog_and_schema("lake", "shop").with_information_schema(true);
    let context = SessionContext::new_with_config(config);
    context.register_catalog("lake", Arc::new(PaimonCatalog::from(catalog)));
    context.register_udtf("paimon_changes", Arc::new(PaimonChanges::new()));
    context
}

#[tokio::test]
async fn the_splits_of_a_rest_catalogs_tables_are_read_with_their_own_keys() {
    let mock = Mock::vending();
    let by_rest = in_shop(mock.open(), partitions(2));
    let by_folder = in_shop(mock.warehouse.catalog(), partitions(2));
    for sql in [
        "SELECT owner, price FROM orders JOIN accounts ON order_id = account_id",
        r#"SELECT * FROM "accounts$audit_log""#,
        r#"SELECT record_count, level FROM "orders$files""#,
        "SELECT * FROM paimon_changes('accounts', 1)",
    ] {
        let expected = run(&by_folder, sql).await.rows;
        assert!(!expected.is_empty(), "{sql}");
        assert_eq!(run(&by_rest, sql).await.rows, expected, "{sql}");
    }
    assert_eq!(mock.state().refusals, 0);
    assert!(error(&by_rest, "SELECT * FROM nothing").await.contains("not found"));
}

#[tokio::test]
async fn tables_that_are_refused_are_still_listed() {
    let mock = Mock::new();
    mock.warehouse.set_option("accounts/schema/schema-0", "query-auth.enabled", "true");
    mock.answer("/events", || Response::new(403, ""));
    let context = in_shop(mock.open(), partitions(1));
    let listing = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'shop'";
    assert_eq!(run(&context, listing).await.rows, ["accounts", "events", "orders"]);
    for name in ["accounts", "accounts$ro", "accounts$files", "accounts$binlog"] {
        assert!(error(&context, &format!(r#"SELECT count(*) FROM "{name}""#)).await.contains("query-auth"));
    }
    assert!(error(&context, "SELECT * FROM events").await.contains("permission denied"));
}

#[tokio::test]
async fn branches_and_system_tables_are_queried_by_name() {
    let warehouse = Warehouse::new();
    warehouse.add_branch("accounts", 2);
    // Its rows cannot be read now, but its metadata can.
    warehouse.set_option("orders/schema/schema-0", "merge-engine", "newest");
    let context = in_shop(warehouse.catalog(), partitions(2));
    let rows = async |sql: &str| run(&context, sql).await.rows;

    let second = run(&on_expected("accounts", "snapshot-2").await, "SELECT * FROM t").await.rows;
    assert_eq!(rows(r#"SELECT * FROM "accounts$branch_b""#).await, second);
    assert_eq!(rows(r#"SELECT snapshot_id FROM "accounts$branch_b$snapshots""#).await, ["1", "2"]);
    assert_eq!(rows(r#"SELECT branch_name FROM "accounts$branches""#).await, ["b"]);
    assert_eq!(rows(r#"SELECT count(*) FROM "orders$snapshots" WHERE snapshot_id > 1"#).await, ["3"]);
    assert_eq!(rows(r#"SELECT value FROM "orders$options" WHERE key = 'merge-engine'"#).await, ["newest"]);
    assert_eq!(rows(r#"SELECT * FROM "orders$files" LIMIT 1"#).await.len(), 1);
    for name in ["schemas", "tags", "partitions", "buckets", "files", "manifests", "ro"] {
        assert!(!rows(&format!(r#"SELECT * FROM "events${name}""#)).await.is_empty(), "{name}");
    }
    assert!(error(&context, r#"SELECT * FROM "events$nothing""#).await.contains("not found"));
    assert!(!context.table_exist(r#""events$nothing""#).unwrap());
}

#[tokio::test]
async fn a_column_that_cannot_be_read_fails_only_the_queries_that_use_it() {
    let warehouse = Warehouse::new();
    let file = warehouse.path("accounts/schema/schema-0");
    let mut schema = read_json(&file);
    schema["fields"][1]["type"] = "HOLOGRAM".into();
    fs::write(file, schema.to_string()).unwrap();
    let context = in_shop(warehouse.catalog(), partitions(2));

    let expected = on_expected("accounts", "latest").await;
    for query in ["SELECT account_id, balance FROM", "SELECT count(*) FROM"] {
        let expected = run(&expected, &format!("{query} t")).await.rows;
        assert_eq!(run(&context, &format!("{query} accounts")).await.rows, expected);
    }
    for sql in [
        "SELECT * FROM accounts",
        "SELECT count(owner) FROM accounts",
        "SELECT balance FROM accounts WHERE owner IS NULL",
    ] {
        assert!(error(&context, sql).await.contains("HOLOGRAM"), "{sql}");
    }
}
