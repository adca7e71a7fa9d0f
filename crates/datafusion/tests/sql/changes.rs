//! `paimon_changes` and the system tables.

use std::fs;
use std::sync::Arc;

use datafusion::datasource::MemTable;
use datafusion::error::DataFusionError;
use datafusion::prelude::{SessionConfig, SessionContext};
use pagehop::{ErrorKind, Revision, Storage};
use pagehop_datafusion::{PaimonCatalog, PaimonChanges};
use tempfile::TempDir;

use crate::paimon::{copy_folder, fixture, on_expected, on_table};
use crate::support::{batch, error, integers, partitions, run, undivided};

async fn with_function(name: &str, config: SessionConfig) -> SessionContext {
    let context = on_table(name, &Revision::latest(), config).await;
    context.register_udtf("paimon_changes", Arc::new(PaimonChanges::new()));
    context
}

/// A session whose catalog has a copy of `accounts` as `lake.shop.accounts`.
fn with_warehouse() -> (SessionContext, TempDir) {
    let warehouse = TempDir::new().unwrap();
    copy_folder(&fixture("accounts/table"), &warehouse.path().join("shop.db/accounts"));
    let context = SessionContext::new();
    context.register_catalog("lake", Arc::new(PaimonCatalog::new(&Storage::default(), warehouse.path())));
    context.register_udtf("paimon_changes", Arc::new(PaimonChanges::new()));
    (context, warehouse)
}

async fn rows_of_snapshot(name: &str, id: i64) -> Vec<String> {
    if id == 0 {
        return Vec::new();
    }
    run(&on_expected(name, &format!("snapshot-{id}")).await, "SELECT * FROM t").await.rows
}

/// Checks that queries on `source` give what they do on a copy of it in memory, into which nothing is pushed.
async fn agree_with_a_copy(context: &SessionContext, source: &str, queries: &[String]) {
    let all = context.sql(&format!("SELECT * FROM {source}")).await.unwrap().collect().await.unwrap();
    let copy = MemTable::try_new(all.first().expect(source).schema(), vec![all]).unwrap();
    context.deregister_table("copied").unwrap();
    context.register_table("copied", Arc::new(copy)).unwrap();
    for query in queries {
        let sql = query.replace("SOURCE", source);
        let found = run(context, &sql).await;
        let expected = run(context, &query.replace("SOURCE", "copied")).await;
        assert_eq!(found.rows, expected.rows, "{sql}\n{}", found.plan_text());
    }
}

#[tokio::test]
async fn exact_changes_turn_one_snapshot_into_the_other() {
    for (name, from, to) in [("orders", 2, 4), ("accounts", 0, 2), ("accounts", 1, 5), ("totals", 3, 1)] {
        let context = with_function(name, partitions(3)).await;
        let of_kinds = async |kinds| {
            let source = format!("paimon_changes('t', {from}, {to})");
            let sql = format!("SELECT * EXCLUDE (_row_kind) FROM {source} WHERE _row_kind IN ({kinds})");
            run(&context, &sql).await.rows
        };
        let mut before = [rows_of_snapshot(name, from).await, of_kinds("'+I', '+U'").await].concat();
        let mut after = [rows_of_snapshot(name, to).await, of_kinds("'-D', '-U'").await].concat();
        before.sort();
        after.sort();
        assert_eq!(before, after, "{name} from {from} to {to}");
    }
}

#[tokio::test]
async fn answers_do_not_depend_on_what_is_pushed_down() {
    let tables = [
        ("accounts", "1", "account_id", "balance", "balance > 300"),
        ("totals", "1", "shop_id", "sold", "sold > 5"),
        ("orders", "2", "order_id", "status", "status = 'returned'"),
        ("events", "0", "event_id", "device", "device IS NULL"),
    ];
    for (name, from, key, value, condition) in tables {
        let queries = [
            "SELECT count(*) FROM SOURCE".to_owned(),
            "SELECT _row_kind, count(*) FROM SOURCE GROUP BY 1".to_owned(),
            "SELECT count(*) FROM (SELECT * FROM SOURCE LIMIT 7)".to_owned(),
            format!("SELECT {value}, {key} FROM SOURCE"),
            format!("SELECT _row_kind, {key} FROM SOURCE WHERE {condition}"),
            format!("SELECT _row_kind, {key} FROM SOURCE WHERE {key} BETWEEN 10 AND 300"),
            format!("SELECT _row_kind, {key} FROM SOURCE WHERE {key} < 50 OR {condition}"),
            format!("SELECT {key} FROM SOURCE WHERE {key} < 50 OR _row_kind = '-D'"),
            format!("SELECT _row_kind, {key} FROM SOURCE ORDER BY {value} DESC NULLS LAST, 2, 1 LIMIT 5"),
            format!("SELECT _row_kind, {key} FROM SOURCE WHERE {value} IN (SELECT max({value}) FROM t)"),
        ];
        let context = with_function(name, partitions(2)).await;
        for mode in ["exact", "delta"] {
            let source = format!("paimon_changes('t', {from}, NULL, '{mode}')");
            agree_with_a_copy(&context, &source, &queries).await;
        }
    }
}

#[tokio::test]
async fn conditions_on_keys_prune_and_stored_records_are_read_by_column() {
    let context = with_function("orders", undivided()).await;
    let pages = async |sql| run(&context, sql).await.count("pages_read");
    let all = pages("SELECT * FROM paimon_changes('t', 0)").await;
    let of_key = pages("SELECT * FROM paimon_changes('t', 0) WHERE order_id = 100").await;
    assert!((1..all / 4).contains(&of_key), "{of_key} of {all}");

    let all = pages("SELECT * FROM paimon_changes('t', 0, 1, 'delta')").await;
    let of_column = pages("SELECT price FROM paimon_changes('t', 0, 1, 'delta')").await;
    let of_value = pages("SELECT * FROM paimon_changes('t', 0, 1, 'delta') WHERE price < 0").await;
    assert!(of_column < all / 2 && of_value < all / 2, "{of_column} and {of_value} of {all}");
}

#[tokio::test]
async fn the_type_of_an_end_says_whether_it_is_a_snapshot_a_tag_or_a_time() {
    let context = with_function("events", undivided()).await;
    let sql = |ends| format!("SELECT * FROM paimon_changes('t', {ends})");
    let second = run(&context, &sql("1, 2")).await.rows;
    assert!(!second.is_empty());
    // The commits are at 1798185417475 and 1798185417547 milliseconds.
    for ends in ["1", "'launch'", "2 - 1, NULL", "TIMESTAMP '2026-12-25 07:56:57.5', DATE '2999-01-01'"] {
        assert_eq!(run(&context, &sql(ends)).await.rows, second, "{ends}");
    }
    assert!(error(&context, &sql("'1'")).await.contains("no tag \"1\""));
}

#[tokio::test]
async fn wrong_arguments_are_named() {
    let context = with_function("events", undivided()).await;
    context.register_batch("other", batch([("id", integers(0..1))])).unwrap();
    for (arguments, cause) in [
        ("'t'", "from [, to"),
        ("'t', 1, 2, 'delta', 5", "from [, to"),
        ("1, 1", "1 is no string"),
        ("'t', NULL", "NULL is no end"),
        ("'t', 1.5", "1.5 is no end"),
        ("'t', 1, 2, 'diff'", "no mode of changes"),
        ("'t', 1, 9", "not yet committed"),
        ("'absent', 1", "no Paimon table 'datafusion.public.absent'"),
        ("'other', 1", "no Paimon table"),
    ] {
        let message = error(&context, &format!("SELECT * FROM paimon_changes({arguments})")).await;
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}

#[tokio::test]
async fn a_caller_can_tell_that_a_snapshot_has_expired() {
    let (context, warehouse) = with_warehouse();
    fs::remove_file(warehouse.path().join("shop.db/accounts/snapshot/snapshot-1")).unwrap();
    let error = context.sql("SELECT * FROM paimon_changes('lake.shop.accounts', 1)").await.unwrap_err();
    let DataFusionError::External(cause) = error.find_root() else { panic!("{error}") };
    assert_eq!(cause.downcast_ref::<pagehop::Error>().unwrap().kind(), ErrorKind::Expired);
}

#[tokio::test]
async fn a_suffix_gives_the_audit_log_or_the_binlog() {
    let (context, warehouse) = with_warehouse();
    let audit_log = r#"lake.shop."accounts$audit_log""#;
    let live = format!("SELECT * EXCLUDE (rowkind) FROM {audit_log} WHERE rowkind IN ('+I', '+U')");
    assert_eq!(run(&context, &live).await.rows, rows_of_snapshot("accounts", 5).await);
    let queries = ["SELECT count(*) FROM SOURCE", "SELECT rowkind, owner FROM SOURCE WHERE balance > 300"]
        .map(String::from);
    agree_with_a_copy(&context, audit_log, &queries).await;

    let count = async |sql| run(&context, sql).await.rows;
    let updates =
        count("SELECT count(*) FROM paimon_changes('lake.shop.accounts', 1) WHERE _row_kind = '+U'").await;
    let pairs =
        count("SELECT count(*) FROM paimon_changes('lake.shop.accounts$binlog', 1) WHERE rowkind LIKE '_U'");
    assert_ne!(updates, ["0"]);
    assert_eq!(pairs.await, updates);
    let queries = ["SELECT balance FROM SOURCE WHERE owner IS NOT NULL".to_owned()];
    agree_with_a_copy(&context, "paimon_changes('lake.shop.accounts$binlog', 1)", &queries).await;
    agree_with_a_copy(&context, r#"lake.shop."accounts$binlog""#, &queries).await;

    assert!(error(&context, r#"SELECT * FROM lake.shop."absent$binlog""#).await.contains("not found"));
    copy_folder(&fixture("totals/table"), &warehouse.path().join("shop.db/accounts$binlog"));
    run(&context, r#"SELECT shop_id FROM lake.shop."accounts$binlog""#).await;
    run(&context, "SELECT _row_kind, shop_id FROM paimon_changes('lake.shop.accounts$binlog', 1)").await;
}
