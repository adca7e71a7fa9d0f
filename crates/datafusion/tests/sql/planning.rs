//! Projections, limits, statistics, metrics and memory.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StructArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::common::ScalarValue;
use datafusion::common::stats::Precision;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionContext;
use futures::StreamExt;

use crate::support::{
    PAGE_ROWS, Twins, batch, error, integers, numbered, partitions, register, run, undivided,
};

fn structure<const N: usize>(fields: [(&str, ArrayRef); N], nulls: Option<NullBuffer>) -> ArrayRef {
    let (fields, columns, _) = StructArray::from(batch(fields)).into_parts();
    Arc::new(StructArray::new(fields, columns, nulls))
}

#[tokio::test]
async fn only_the_named_fields_of_a_struct_are_read() {
    let some_null = Some((0..100).map(|row| row % 7 != 0).collect());
    let pair = structure([("x", integers(100..200)), ("y", integers(200..300))], some_null);
    let outer = structure([("a", integers(0..100)), ("pair", pair), ("b", integers(300..400))], None);
    let twins = Twins::new(batch([("id", integers(0..100)), ("s", outer)]), undivided()).await;
    // Each leaf has one page.
    let cases = [
        ("SELECT s FROM t", 4),
        ("SELECT s.b, s.a FROM t", 2),
        ("SELECT s.pair.y FROM t", 1),
        ("SELECT s.pair.y + 1 FROM t", 1),
        ("SELECT * FROM (SELECT s.a * 2 AS twice FROM t) JOIN (VALUES (4), (6)) AS v(k) ON twice = k", 1),
        ("SELECT sum(s.b) FROM t GROUP BY id % 3", 2),
        ("SELECT s.pair, s.pair.x FROM t", 2),
        ("SELECT s.a FROM t WHERE s.pair.x > 150", 2),
        ("SELECT s.a FROM t WHERE s.b % 2 = 0", 2),
        ("SELECT s.a FROM t ORDER BY s.b LIMIT 3", 2),
    ];
    for (sql, leaves) in cases {
        let run = twins.agree(sql).await;
        assert_eq!(run.count("pages_read"), leaves, "{sql}\n{}", run.plan_text());
    }
}

#[tokio::test]
async fn a_name_with_a_dot_is_not_taken_for_a_field() {
    let fields = structure([("a", integers([1])), ("b", integers([2]))], None);
    let twins = Twins::new(batch([("s", fields), ("s.a", integers([3]))]), undivided()).await;
    let run = twins.agree(r#"SELECT s.a AS field, "s.a" FROM t WHERE s.a = 1"#).await;
    assert_eq!(run.rows, ["1,3"]);
    assert_eq!(run.count("pages_read"), 2, "s.b is not read");
}

#[tokio::test]
async fn a_limit_stops_the_scan() {
    let twins = Twins::new(numbered(50 * PAGE_ROWS as i64), undivided()).await;
    assert_eq!(twins.agree("SELECT id FROM t LIMIT 5 OFFSET 2").await.count("pages_read"), 1);
    let filtered = twins.agree("SELECT note FROM t WHERE id >= 30000 LIMIT 5").await;
    assert_eq!(filtered.count("pages_read"), 1, "{}", filtered.plan_text());

    let divided = Twins::new(numbered(50 * PAGE_ROWS as i64), partitions(3)).await;
    let cases = [("SELECT id FROM t LIMIT 30000", 30_000), ("SELECT id FROM t WHERE id < 9 LIMIT 20", 9)];
    for (sql, rows) in cases {
        assert_eq!(run(&divided.pagehop, sql).await.rows.len(), rows, "{sql}");
        assert_eq!(divided.agree(&format!("SELECT count(*) FROM ({sql})")).await.rows, [rows.to_string()]);
    }
}

#[tokio::test]
async fn statistics_reach_the_optimiser() {
    let twins = Twins::new(numbered(5000), partitions(2)).await;
    let statistics = twins.pagehop.table_provider("t").await.unwrap().statistics().unwrap();
    assert_eq!(statistics.column_statistics[0].max_value, Precision::Inexact(ScalarValue::from(4999_i64)));
    assert_eq!(twins.agree("SELECT count(*) FROM t").await.count("requests"), 0);
    assert_eq!(twins.agree("SELECT count(*), max(id) FROM t WHERE id < 10").await.rows, ["10,9"]);

    // The bounds show which side is the smaller, and a join builds on that, which it lists first.
    let sql = "SELECT a.id FROM t a JOIN t b ON a.id = b.scattered WHERE a.id > 10 AND b.id < 10";
    let plan = twins.agree(sql).await.plan_text();
    assert!(plan.find(r#""id" < 10"#).unwrap() < plan.find(r#""id" > 10"#).unwrap(), "{plan}");
}

#[tokio::test]
async fn explain_analyze_shows_what_was_skipped() {
    let twins = Twins::new(numbered(5 * PAGE_ROWS as i64), undivided()).await;
    let text = run(&twins.pagehop, "EXPLAIN ANALYZE SELECT id FROM t WHERE id = 7").await.rows.concat();
    assert!(
        ["pages_read=1,", "pages_skipped=4,", "bytes_read="].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

#[tokio::test]
async fn memory_is_reserved_from_the_pool_while_a_scan_runs() {
    let twins = Twins::new(numbered(20_000), undivided()).await;
    let with_pool = async |bytes| {
        let runtime = RuntimeEnvBuilder::new().with_memory_limit(bytes, 1.0).build_arc().unwrap();
        let context = SessionContext::new_with_config_rt(undivided(), runtime);
        register(&context, "t", twins.folder.path()).await;
        context
    };
    for (limit, budget) in [(4 << 30, 64 << 20), (16 << 20, 1 << 20), (300 << 10, 256 << 10)] {
        let context = with_pool(limit).await;
        let pool = context.runtime_env().memory_pool.clone();
        let mut batches = context.sql("SELECT * FROM t").await.unwrap().execute_stream().await.unwrap();
        let mut rows = batches.next().await.unwrap().unwrap().num_rows();
        assert_eq!(pool.reserved(), budget);
        while let Some(batch) = batches.next().await {
            rows += batch.unwrap().num_rows();
        }
        assert_eq!((rows, pool.reserved()), (20_000, 0));
    }
    assert!(error(&with_pool(1000).await, "SELECT * FROM t").await.contains("Resources exhausted"));
}
