//! Which filters the scan takes over, judged against DataFusion's own evaluation in memory.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Int32Type};

use crate::support::{PAGE_ROWS, Twins, batch, integers, numbered, undivided};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pushed {
    /// pagehop alone filters.
    Exactly,
    /// Both filter.
    AsSuperset,
    /// DataFusion alone filters.
    Not,
}

/// Eight rows, of which the last is null throughout.
fn edge_values() -> RecordBatch {
    fn with_null<T>(values: [T; 7]) -> Vec<Option<T>> {
        values.into_iter().map(Some).chain([None]).collect()
    }
    let odd_nan = f64::from_bits(f64::NAN.to_bits() + 1);
    let double = Float64Array::from(with_null([-f64::NAN, -1.5, -0.0, 0.0, 0.1, f64::NAN, odd_nan]));
    let single = Float32Array::from(with_null([-f32::NAN, -1.5, -0.0, 0.0, 0.1, f32::INFINITY, f32::NAN]));
    let small = Int32Array::from(with_null([i32::MIN, -1, 0, 1, 2, 300, i32::MAX]));
    let large = Int64Array::from(with_null([i64::MIN, -1, 0, 1, 1 << 53, (1 << 53) + 1, i64::MAX]));
    let price = Decimal128Array::from(with_null([-150, 0, 29, 30, 100, 150, 999]));
    let words = with_null(["", "a", "a%", "a_c", "abc", "Abc", "é"]);
    let ticks = TimestampMillisecondArray::from(with_null([-1, 0, 1, 999, 1000, 3_600_000, 86_400_000]));
    let flag = BooleanArray::from(with_null([true, false, true, false, true, false, true]));
    let field = Arc::new(Field::new("x", DataType::Int32, true));
    let exists = (0..8).map(|row| row != 3).collect();
    let point = StructArray::new(vec![field].into(), vec![Arc::new(small.clone())], Some(exists));
    batch([
        ("id", integers(0..8)),
        ("d", Arc::new(double)),
        ("f", Arc::new(single)),
        ("day", cast(&Int32Array::from(with_null([-1, 0, 1, 2, 3, 4, 5])), &DataType::Date32).unwrap()),
        ("i", Arc::new(small)),
        ("l", Arc::new(large)),
        ("u", Arc::new(UInt64Array::from(with_null([0, 1, 2, 3, 4, 1 << 63, u64::MAX])))),
        ("price", Arc::new(price.with_precision_and_scale(5, 2).unwrap())),
        ("s", Arc::new(StringViewArray::from(words.clone()))),
        ("coded", Arc::new(words.into_iter().collect::<DictionaryArray<Int32Type>>())),
        ("moment", Arc::new(ticks.with_timezone("+01:00"))),
        ("flag", Arc::new(flag)),
        ("p", Arc::new(point)),
    ])
}

async fn check(expected: Pushed, filters: &[&str]) {
    let twins = Twins::new(edge_values(), undivided()).await;
    for filter in filters {
        let plan = twins.agree(&format!("SELECT id FROM t WHERE {filter}")).await.plan_text();
        let pushed = match (plan.contains(" filters=["), plan.contains("FilterExec")) {
            (true, false) => Pushed::Exactly,
            (true, true) => Pushed::AsSuperset,
            (false, _) => Pushed::Not,
        };
        assert_eq!(pushed, expected, "{filter}\n{plan}");
        twins.agree(&format!("SELECT id FROM t WHERE NOT ({filter})")).await;
        twins.agree(&format!("SELECT id FROM t WHERE NOT (({filter}) OR id = 2) OR id = 1")).await;
    }
}

#[tokio::test]
async fn comparisons_that_both_engines_make_alike_are_taken_over() {
    let filters = [
        "i < 1",
        "0 <= i AND i <> 300",
        "i BETWEEN 0 AND 2 OR s IS NULL",
        "i IN (0, 2, 4, 6, 300)",
        "i IN (0, 2, 4, 6, NULL)",
        "i NOT IN (0, 2, 4, 6, 300)",
        "l = 9007199254740993",
        "u > 9223372036854775807",
        "price >= CAST('0.30' AS DECIMAL(5, 2))",
        "day < DATE '1970-01-03'",
        "moment >= TIMESTAMP '1970-01-01T00:00:01Z'",
        "s > 'a'",
        "s LIKE 'a%'",
        "s NOT LIKE 'a%'",
        "s LIKE 'a_c'",
        "s NOT LIKE '%c'",
        "s LIKE '_'",
        "i < l",
        "p.x <> i OR flag",
        "coded = 'abc'",
        "flag",
        "p IS NULL",
        "p.x IS NOT NULL",
        "p.x >= 1",
    ];
    check(Pushed::Exactly, &filters).await;
}

#[tokio::test]
async fn float_equality_is_taken_over_but_order_is_checked_again() {
    let equalities = [
        "d = 0.0",
        "d = -0.0",
        "d <> 0.0",
        "d = 0.1",
        "d IN (0.0, 1, 2, 3, 4)",
        "d NOT IN (-0.0, 1, 2, 3, 4)",
    ];
    check(Pushed::Exactly, &equalities).await;
    check(Pushed::AsSuperset, &["d < 0.0", "d <= -0.0", "d > 0.0", "d >= -1.5", "f < CAST(0.1 AS REAL)"])
        .await;
    let nan = "CAST('NaN' AS DOUBLE)";
    let with_nan = [format!("d = {nan}"), format!("d < {nan}"), format!("d IN (1, 2, 3, 4, {nan})")];
    check(Pushed::Not, &with_nan.each_ref().map(String::as_str)).await;
}

#[tokio::test]
async fn only_casts_that_keep_every_value_are_seen_through() {
    check(Pushed::Exactly, &["i < 5000000000", "price >= CAST('0.295' AS DECIMAL(9, 3))"]).await;
    let lossy = [
        "CAST(l AS DOUBLE) = 9007199254740992.0",
        "CAST(d AS REAL) = CAST(0.1 AS REAL)",
        "CAST(i AS VARCHAR) > '2'",
        "CAST(price AS DOUBLE) > 0.295",
    ];
    check(Pushed::Not, &lossy).await;
}

#[tokio::test]
async fn what_pagehop_cannot_express_is_left_to_datafusion() {
    check(
        Pushed::AsSuperset,
        &[
            r"s LIKE 'a\%'",
            "(i > 0 AND l % 2 = 0) OR flag",
            "CASE WHEN l % 2 = 0 THEN i > 0 WHEN flag THEN s = 'abc' END",
        ],
    )
    .await;
    check(
        Pushed::Not,
        &["d < f", "s ILIKE 'a%'", "flag OR l % 2 = 0", "CASE WHEN l <> 0 THEN 7 / l = 7 END"],
    )
    .await;
}

#[tokio::test]
async fn what_is_left_to_datafusion_still_spares_the_other_columns_pages() {
    let twins = Twins::new(numbered(50 * PAGE_ROWS as i64), undivided()).await;
    let run = twins.agree("SELECT note FROM t WHERE id % 20000 = 777").await;
    assert_eq!((run.rows.len(), run.count("pages_read")), (3, 50 + 3), "{}", run.plan_text());
}

#[tokio::test]
async fn a_filter_reads_only_the_pages_with_its_rows() {
    let twins = Twins::new(numbered(50 * PAGE_ROWS as i64), undivided()).await;
    let run = twins.agree("SELECT note FROM t WHERE id BETWEEN 20100 AND 20200").await;
    assert_eq!((run.rows.len(), run.count("pages_read")), (101, 2));
    assert!(run.plan_text().contains("projection=[note]"), "{}", run.plan_text());
}

#[tokio::test]
async fn a_filter_above_a_limit_stays_above_it() {
    let twins = Twins::new(numbered(100), undivided()).await;
    assert_eq!(twins.agree("SELECT id FROM (SELECT id FROM t LIMIT 10) WHERE id > 7").await.rows, ["8", "9"]);
}
