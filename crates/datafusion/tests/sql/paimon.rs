//! Tables that Java Paimon wrote, against the rows that it read from them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::prelude::{ParquetReadOptions, SessionConfig, SessionContext};
use pagehop::{Revision, Storage};
use pagehop_datafusion::{PaimonCatalog, PaimonTable};
use tempfile::TempDir;

use crate::support::{error, partitions, run, undivided};

pub(crate) fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../format-tests/tables").join(path).canonicalize().unwrap()
}

pub(crate) async fn on_table(name: &str, revision: &Revision, config: SessionConfig) -> SessionContext {
    let context = SessionContext::new_with_config(config);
    let folder = fixture(&format!("{name}/table"));
    let table = PaimonTable::open(&Storage::default(), folder.as_path(), revision).await.unwrap();
    context.register_table("t", Arc::new(table)).unwrap();
    context
}

pub(crate) async fn on_expected(name: &str, read: &str) -> SessionContext {
    let context = SessionContext::new();
    let file = fixture(&format!("{name}/expected/{read}.parquet"));
    context.register_parquet("t", file.to_str().unwrap(), ParquetReadOptions::default()).await.unwrap();
    context
}

pub(crate) fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy);
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

#[tokio::test]
async fn queries_agree_after_deletes_merges_and_schema_changes() {
    let tables = [
        ("orders", "order_id", "price"),
        ("events", "event_id", "device"),
        ("accounts", "account_id", "balance"),
        ("totals", "shop_id", "sold"),
    ];
    for (name, key, value) in tables {
        let expected = on_expected(name, "latest").await;
        let queries = [
            "SELECT * FROM t".to_owned(),
            "SELECT count(*) FROM t".to_owned(),
            "SELECT count(*) FROM (SELECT * FROM t LIMIT 17)".to_owned(),
            format!("SELECT count(*) FROM t WHERE {value} IS NOT NULL"),
            format!("SELECT {value} FROM t WHERE {key} BETWEEN 10 AND 300 OR {value} IS NULL"),
            format!("SELECT {key}, {value} FROM t ORDER BY {value} DESC NULLS LAST, {key} LIMIT 5"),
            format!("SELECT {key} FROM t WHERE {value} IN (SELECT max({value}) FROM t)"),
        ];
        for count in [1, 3] {
            let found = on_table(name, &Revision::latest(), partitions(count)).await;
            for sql in &queries {
                let expected = run(&expected, sql).await.rows;
                assert!(!expected.is_empty(), "{name}: {sql}");
                assert_eq!(run(&found, sql).await.rows, expected, "{name}: {sql}");
            }
        }
    }
}

#[tokio::test]
async fn filters_of_queries_and_of_joins_prune_a_table() {
    let context = on_table("orders", &Revision::latest(), undivided()).await;
    let pages = async |sql| run(&context, sql).await.count("pages_read");
    let all = pages("SELECT order_id, product FROM t").await;
    let filtered = pages("SELECT order_id, product FROM t WHERE order_id = 100").await;
    let joined = pages("SELECT product FROM t JOIN (VALUES (100), (101)) AS v(k) ON order_id = k").await;
    assert!([filtered, joined].iter().all(|pages| (1..all / 4).contains(pages)), "{filtered} {joined} {all}");
}

#[tokio::test]
async fn deleted_rows_are_counted_apart_from_those_that_a_merge_replaces() {
    let with_deletion_vectors = on_table("orders", &Revision::latest(), undivided()).await;
    let scan = run(&with_deletion_vectors, "SELECT * FROM t").await;
    assert!(scan.count("rows_deleted") > 0);
    assert_eq!(scan.count("rows_superseded"), 0);

    let merged_on_read = on_table("accounts", &Revision::snapshot(2), undivided()).await;
    let scan = run(&merged_on_read, "SELECT * FROM t").await;
    assert_eq!(scan.count("rows_deleted"), 0);
    assert!(scan.count("rows_superseded") > 0);
}

#[tokio::test]
async fn an_earlier_snapshot_can_be_registered() {
    let found = on_table("accounts", &Revision::snapshot(2), partitions(2)).await;
    let expected = on_expected("accounts", "snapshot-2").await;
    assert_eq!(run(&found, "SELECT * FROM t").await.rows, run(&expected, "SELECT * FROM t").await.rows);
}

#[tokio::test]
async fn a_catalog_sees_new_tables_and_commits() {
    let warehouse = TempDir::new().unwrap();
    let config = SessionConfig::new().with_information_schema(true);
    let context = SessionContext::new_with_config(config);
    context.register_catalog("lake", Arc::new(PaimonCatalog::new(&Storage::default(), warehouse.path())));
    let sql = "SELECT * FROM lake.shop.totals";
    assert!(error(&context, sql).await.contains("not found"));

    let table = warehouse.path().join("shop.db/totals");
    copy_folder(&fixture("totals/table"), &table);
    fs::create_dir(warehouse.path().join("shop.db/scratch")).unwrap();
    fs::remove_file(table.join("snapshot/snapshot-3")).unwrap();
    fs::write(table.join("snapshot/LATEST"), "2").unwrap();
    let expected = async |read| run(&on_expected("totals", read).await, "SELECT * FROM t").await.rows;
    assert_eq!(run(&context, sql).await.rows, expected("snapshot-2").await);

    copy_folder(&fixture("totals/table/snapshot"), &table.join("snapshot"));
    assert_ne!(expected("snapshot-2").await, expected("snapshot-3").await);
    assert_eq!(run(&context, sql).await.rows, expected("snapshot-3").await);

    let listing =
        "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE'";
    assert_eq!(run(&context, listing).await.rows, ["shop,totals"]);
    assert!(error(&context, r#"SELECT * FROM lake.shop."../shop.db/totals""#).await.contains("not found"));

    fs::write(table.join("snapshot/snapshot-3"), "damaged").unwrap();
    assert!(error(&context, sql).await.contains("snapshot-3"));
}
