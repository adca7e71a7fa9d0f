//! The chart of the README.

use std::fmt::{self, Write};

use anyhow::Result;

use crate::data::in_crate;
use crate::race::Outcome;
use crate::report::by_file;

/// Where the chart's bars stand, in pixels from its top.
const BASELINE: f64 = 250.0;
const TALLEST_BAR: f64 = 185.0;
const COLOURS: [&str; 3] = ["#0072b2", "#e69f00", "#009e73"];

/// Draws pagehop's lead on each workload, one colour for each file, to `docs/performance.svg`.
pub(crate) fn write(outcomes: &[Outcome]) -> Result<()> {
    let greatest_lead = outcomes.iter().map(|outcome| outcome.lead).fold(1.0, f64::max);
    let height_of_1x = TALLEST_BAR / greatest_lead;

    let mut svg = String::from(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 280" font-family="sans-serif" font-size="12">"#,
    );
    let title = "Times as fast as the best other reader (TPC-H lineitem, one thread)";
    writeln!(svg, r#"<rect width="900" height="280" fill="white"/>"#)?;
    writeln!(svg, r#"<text x="30" y="22" font-size="15">{title}</text>"#)?;
    for (series, (file, outcomes)) in by_file(outcomes).into_iter().enumerate() {
        draw_series(&mut svg, series, file, outcomes, height_of_1x)?;
    }

    let line = BASELINE - height_of_1x;
    write!(svg, r#"<path d="M28 {line:.1}H892" stroke="black" stroke-dasharray="4"/>"#)?;
    writeln!(svg, r#"<text x="8" y="{:.1}">1x</text></svg>"#, line + 4.0)?;
    Ok(std::fs::write(in_crate("../docs/performance.svg"), svg)?)
}

/// Draws one file's bars, and its name in the legend.
fn draw_series(
    svg: &mut String,
    series: usize,
    file: &str,
    outcomes: &[Outcome],
    height_of_1x: f64,
) -> fmt::Result {
    let colour = COLOURS[series];
    writeln!(svg, r#"<text x="{}" y="42" fill="{colour}">■ {file}</text>"#, 30 + 130 * series)?;
    for (slot, outcome) in outcomes.iter().enumerate() {
        let lead = outcome.lead;
        let height = lead * height_of_1x;
        let top = BASELINE - height;
        let left = 34 + 72 * slot + 21 * series;
        let centre = left + 10;
        let above = top - 3.0;
        writeln!(svg, r#"<rect x="{left}" y="{top:.1}" width="19" height="{height:.1}" fill="{colour}"/>"#)?;
        writeln!(
            svg,
            r#"<text x="{centre}" y="{above:.1}" font-size="10" text-anchor="middle">{lead:.1}</text>"#
        )?;
        // The workload's name goes under the middle one of its three bars.
        if series == 1 {
            writeln!(svg, r#"<text x="{centre}" y="268" text-anchor="middle">{}</text>"#, outcome.workload)?;
        }
    }
    Ok(())
}
