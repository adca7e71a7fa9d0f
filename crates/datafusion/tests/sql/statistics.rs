//! What the optimiser is told of a Paimon table's columns, and that it draws no wrong answer from it.

use datafusion::common::ColumnStatistics;
use datafusion::common::stats::Precision;
use datafusion::physical_plan::{StatisticsArgs, StatisticsContext};
use datafusion::prelude::SessionContext;

use crate::catalogs::folder::Warehouse;
use crate::catalogs::in_shop;
use crate::paimon::on_expected;
use crate::support::{partitions, run};

async fn statistics(context: &SessionContext, table: &str, column: &str) -> ColumnStatistics {
    let provider = context.table_provider(table).await.unwrap();
    let index = provider.schema().index_of(column).unwrap();
    let scan = provider.scan(&context.state(), Some(&[index]), &[], None).await.unwrap();
    let statistics = StatisticsContext::new().compute(scan.as_ref(), &StatisticsArgs::new()).unwrap();
    statistics.column_statistics[0].clone()
}

#[tokio::test]
async fn an_append_tables_manifests_answer_min_max_and_count() {
    let warehouse = Warehouse::new();
    let context = in_shop(warehouse.catalog(), partitions(3));
    let query = "SELECT min(event_id), max(event_id), count(event_id) FROM";
    let found = run(&context, &format!("{query} events")).await;
    assert_eq!(found.rows, run(&on_expected("events", "latest").await, &format!("{query} t")).await.rows);
    assert!(!found.plan_text().contains("pagehop="), "{}", found.plan_text());
}

#[tokio::test]
async fn aggregates_agree_with_the_rows_that_java_reads() {
    let warehouse = Warehouse::new();
    warehouse.add("totals", "shop.db/totals");
    let context = in_shop(warehouse.catalog(), partitions(3));
    for table in ["orders", "events", "accounts", "totals"] {
        let expected = on_expected(table, "latest").await;
        let schema = context.table_provider(table).await.unwrap().schema();
        let key = schema.field(0).name();
        for column in schema.fields().iter().map(|field| field.name()) {
            let select = format!("SELECT min({column}), max({column}), count({column}) FROM");
            for rest in
                [String::new(), format!("WHERE {key} BETWEEN 10 AND 20"), format!("WHERE {key} % 7 = 3")]
            {
                let found = run(&context, &format!("{select} {table} {rest}")).await.rows;
                assert_eq!(
                    found,
                    run(&expected, &format!("{select} t {rest}")).await.rows,
                    "{table} {column} {rest}"
                );
            }
        }
    }
    let limited = "SELECT min(event_id) = max(event_id), count(event_id) FROM (SELECT * FROM events LIMIT 1)";
    assert_eq!(run(&context, limited).await.rows, ["true,1"]);
}

#[tokio::test]
async fn bounds_are_estimates_or_absent_where_the_files_need_not_tell() {
    let warehouse = Warehouse::new();
    warehouse.add("totals", "shop.db/totals");
    warehouse.add("events", "shop.db/with_fallback");
    warehouse.add_branch("with_fallback", 1);
    let newest = "with_fallback/schema/schema-1";
    std::fs::copy(warehouse.path(newest), warehouse.path("with_fallback/branch/branch-b/schema/schema-1"))
        .unwrap();
    warehouse.set_option(newest, "scan.fallback-branch", "b");
    let context = in_shop(warehouse.catalog(), partitions(1));

    for (table, column, expected) in [
        ("events", "event_id", "exact"),
        ("events", "visitor", "absent"),
        ("orders", "price", "inexact"),
        ("orders", "region", "inexact"),
        ("accounts", "balance", "inexact"),
        ("totals", "shop_id", "inexact"),
        ("totals", "sold", "absent"),
        ("with_fallback", "event_id", "absent"),
    ] {
        let found = match statistics(&context, table, column).await.max_value {
            Precision::Exact(_) => "exact",
            Precision::Inexact(_) => "inexact",
            Precision::Absent => "absent",
        };
        assert_eq!(found, expected, "{table}.{column}");
    }
}
