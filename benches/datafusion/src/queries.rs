//! The 22 queries, with the specification's validation parameters and row limits.

use anyhow::{Context, Result};
use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::SessionContext;

/// For `:1`, `:2` and so on in each query. Query 11's fraction depends on the scale.
const PARAMETERS: [&[&str]; 22] = [
    &["90"],
    &["15", "BRASS", "EUROPE"],
    &["BUILDING", "1995-03-15"],
    &["1993-07-01"],
    &["ASIA", "1994-01-01"],
    &["1994-01-01", "0.06", "24"],
    &["FRANCE", "GERMANY"],
    &["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"],
    &["green"],
    &["1993-10-01"],
    &["GERMANY"],
    &["MAIL", "SHIP", "1994-01-01"],
    &["special", "requests"],
    &["1995-09-01"],
    &["1996-01-01"],
    &["Brand#45", "MEDIUM POLISHED", "49", "14", "23", "45", "19", "3", "36", "9"],
    &["Brand#23", "MED BOX"],
    &["300"],
    &["Brand#12", "Brand#23", "Brand#34", "1", "10", "20"],
    &["forest", "1994-01-01", "CANADA"],
    &["SAUDI ARABIA"],
    &["13", "31", "23", "29", "30", "18", "17"],
];

pub(crate) struct Query {
    pub(crate) number: u8,
    pub(crate) text: String,
}

impl Query {
    pub(crate) fn new(number: u8, scale: f64) -> Self {
        let template = tpchgen::q_and_a::queries::query(number.into()).expect("TPC-H has 22 queries");
        let template = template.trim().trim_end_matches(';');
        let mut text = match number {
            // DataFusion takes no precision in an interval.
            1 => template.replace("day (3)", "day"),
            2 | 18 | 21 => format!("{template} limit 100"),
            3 => format!("{template} limit 10"),
            10 => format!("{template} limit 20"),
            11 => template.replace(":2", &format!("{:.10}", 0.0001 / scale)),
            15 => with_view_inlined(template),
            _ => template.to_owned(),
        };
        // From the last, so that `:1` does not take the front of `:10`.
        for (index, value) in PARAMETERS[usize::from(number) - 1].iter().enumerate().rev() {
            text = text.replace(&format!(":{}", index + 1), value);
        }
        Self { number, text }
    }

    pub(crate) async fn run(&self, context: &SessionContext) -> Result<Vec<RecordBatch>> {
        let answer = async { context.sql(&self.text).await?.collect().await };
        answer.await.with_context(|| format!("query {} failed", self.number))
    }
}

/// Makes one statement of the three that create a view, query it and drop it.
fn with_view_inlined(template: &str) -> String {
    let template = template.replace("revenue:s", "revenue").replace("create view", "with");
    let statements: Vec<_> = template.split(';').collect();
    format!("{}) {}", statements[0].replacen(") as", ") as (", 1), statements[1])
}
