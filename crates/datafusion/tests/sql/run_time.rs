//! The filters that joins and top-k sorts make while a query runs.

use std::sync::Arc;

use datafusion::arrow::array::{Float64Array, Int32Array, Int64Array};

use crate::support::{PAGE_ROWS, Twins, batch, integers, numbered, partitions, undivided};

const PAGES: usize = 200;
const ROWS: i64 = (PAGES * PAGE_ROWS) as i64;

#[tokio::test]
async fn a_join_reads_only_the_pages_with_its_keys() {
    for config in [undivided(), partitions(2)] {
        let twins = Twins::new(numbered(ROWS), config).await;
        twins.add("keys", batch([("k", integers([5, 70_500, 199_000]))]));
        let run = twins.agree("SELECT note FROM t JOIN keys ON id = k").await;
        assert_eq!((run.rows.len(), run.count("pages_read")), (3, 6), "{}", run.plan_text());
    }
}

#[tokio::test]
async fn a_join_with_many_keys_prunes_by_their_range_and_drops_the_other_rows() {
    let twins = Twins::new(numbered(ROWS), undivided()).await;
    twins.add("keys", batch([("k", integers((50_000..80_000).step_by(10)))]));
    let run = twins.agree("SELECT note FROM t JOIN keys ON id = k").await;
    assert_eq!((run.count("pages_read"), run.count("rows_dropped_by_joins")), (60, 29_991 - 3000));
}

#[tokio::test]
async fn a_join_with_too_many_keys_for_a_list_still_skips_the_pages_between_them() {
    // The keys lie in three pages, on both sides of zero.
    let cases = [(200, 1), (200, 1 << 40), (900, 1)];
    let partitioned = partitions(2).set_usize("datafusion.optimizer.hash_join_single_partition_threshold", 0);
    for config in [undivided(), partitioned] {
        for (count, stride) in cases {
            let id = |row| (row - ROWS / 2) * stride;
            let twins = Twins::new(batch([("id", integers((0..ROWS).map(id)))]), config.clone()).await;
            let rows = [3050, 100_050, 190_050].into_iter().flat_map(|start| start..start + count);
            twins.add("keys", batch([("k", integers(rows.map(id)))]));
            let run = twins.agree("SELECT id FROM t JOIN keys ON id = k").await;
            assert_eq!(run.rows.len(), 3 * count as usize);
            assert!(run.count("pages_read") < PAGES / 10, "{}\n{}", run.count("pages_read"), run.plan_text());
        }
    }
}

#[tokio::test]
async fn a_join_filter_that_would_drop_little_is_not_applied() {
    let twins = Twins::new(numbered(ROWS), undivided()).await;
    twins.add("keys", batch([("k", integers((0..1000).filter(|key| key % 10 != 5)))]));
    let run = twins.agree("SELECT count(note) FROM t JOIN keys ON scattered % 1000 = k").await;
    assert!(run.plan_text().contains("hash_lookup"), "{}", run.plan_text());
    // A short batch at the end of a window is tested all the same.
    assert!(run.count("rows_dropped_by_joins") < ROWS as usize / 200, "{}", run.plan_text());
}

#[tokio::test]
async fn a_foreign_key_keeps_its_nulls_and_values_unlike_those_of_the_first_batch() {
    let scattered: fn(i64) -> i64 = |row| row * 7919 % 20_000 - 10_000;
    let in_runs: fn(i64) -> i64 = |row| row / 10 - 10_000;
    for usual in [scattered, in_runs] {
        let key = |row| match row {
            100_000 | 100_005 => None,
            150_001 => Some(i32::MIN),
            150_002 => Some(i32::MAX),
            _ => Some(usual(row) as i32),
        };
        let rows = batch([("fk", Arc::new((0..ROWS).map(key).collect::<Int32Array>()))]);
        let twins = Twins::new(rows, undivided()).await;
        let keys = (-10_000..10_000).step_by(5).chain([i32::MIN, i32::MAX]).map(Some).chain([None]);
        twins.add("keys", batch([("k", Arc::new(keys.collect::<Int32Array>()))]));
        for condition in ["fk = k", "fk IS NOT DISTINCT FROM k"] {
            let run = twins
                .agree(&format!("SELECT count(*), count(fk), sum(fk) FROM t JOIN keys ON {condition}"))
                .await;
            assert!(run.count("rows_dropped_by_joins") > ROWS as usize * 3 / 4, "{}", run.plan_text());
        }
    }
}

#[tokio::test]
async fn a_top_k_sort_prunes_the_rest_of_the_split_that_is_being_read() {
    let twins = Twins::new(numbered(ROWS), undivided()).await;
    let run = twins.agree("SELECT id FROM t ORDER BY id LIMIT 3").await;
    assert!(run.count("pages_read") < PAGES / 20, "{}", run.count("pages_read"));
    let run = twins.agree("SELECT id FROM t ORDER BY id DESC LIMIT 3").await;
    assert!(run.count("pages_read") < PAGES / 20, "{}", run.count("pages_read"));
    twins.agree("SELECT note FROM t ORDER BY scattered % 100, id DESC LIMIT 3").await;
    twins.agree("SELECT min(scattered), max(scattered) FROM t").await;
}

#[tokio::test]
async fn nulls_and_nans_that_come_late_are_not_pruned() {
    let floats = (0..ROWS).map(|row| if row == ROWS - 1 { -f64::NAN } else { row as f64 });
    let sparse = (0..ROWS).map(|row| (row != ROWS - 2).then_some(row));
    let rows = batch([
        ("id", integers(0..ROWS)),
        ("d", Arc::new(Float64Array::from_iter_values(floats))),
        ("n", Arc::new(sparse.collect::<Int64Array>())),
    ]);
    let twins = Twins::new(rows, undivided()).await;
    twins.add("keys", batch([("k", Arc::new(Int64Array::from(vec![Some(3), None])))]));
    let cases = [
        ("SELECT id FROM t ORDER BY d LIMIT 2", ["0", "199999"]),
        ("SELECT id FROM t ORDER BY n NULLS FIRST LIMIT 2", ["0", "199998"]),
        ("SELECT id FROM t JOIN keys ON n IS NOT DISTINCT FROM k", ["199998", "3"]),
    ];
    for (sql, expected) in cases {
        assert_eq!(twins.agree(sql).await.rows, expected, "{sql}");
    }
    twins.agree("SELECT count(*) FROM t LEFT JOIN keys ON n = k").await;
    twins.agree("SELECT k FROM keys WHERE k + 200000 NOT IN (SELECT n FROM t)").await;
}

#[tokio::test]
async fn a_join_key_is_not_computed_for_rows_that_a_filter_keeps_from_it() {
    let twins = Twins::new(numbered(5000), undivided()).await;
    twins.add("keys", batch([("k", integers([1000, 500]))]));
    let run = twins.agree("SELECT id FROM t JOIN keys ON 1000 / id = k WHERE id * id > 0").await;
    assert_eq!(run.rows, ["1", "2"]);
}
