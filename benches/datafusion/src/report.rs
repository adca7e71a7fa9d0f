//! The timings as Markdown.

use std::time::Duration;

use anyhow::Result;

use crate::data::in_crate;
use crate::pages;
use crate::timing::Timing;

const HEADER: &str = "| Query | pagehop, ms | DataFusion, ms | With `pushdown_filters`, ms | Speed-up on the better |\n\
                      |---|--:|--:|--:|--:|\n";

pub(crate) fn table(timings: &[Timing]) -> String {
    let mut table = HEADER.to_owned();
    for timing in timings {
        table += &row(&timing.query.to_string(), timing.best);
    }
    table + &row("Total", totals(timings))
}

fn totals(timings: &[Timing]) -> [Duration; 3] {
    std::array::from_fn(|contender| timings.iter().map(|timing| timing.best[contender]).sum())
}

fn speed_up([pagehop, plain, pushdown]: [Duration; 3]) -> f64 {
    plain.min(pushdown).div_duration_f64(pagehop)
}

fn row(name: &str, times: [Duration; 3]) -> String {
    let [pagehop, plain, pushdown] = times.map(|time| time.as_secs_f64() * 1e3);
    format!("| {name} | {pagehop:.0} | {plain:.0} | {pushdown:.0} | {:.2}x |\n", speed_up(times))
}

/// Puts the table in `docs/datafusion.md`, and the speed-up of the total in the README.
pub(crate) fn write_to_manual(timings: &[Timing]) -> Result<()> {
    let figures = format!("\nMeasured on {}.\n\n{}", pages::processor()?, table(timings));
    pages::write(&in_crate("../../docs/datafusion.md"), "timings", &figures)?;
    let headline = format!("{:.1}x", speed_up(totals(timings)));
    pages::write(&in_crate("../../README.md"), "datafusion", &headline)
}
