//! Tables and a chart for the docs.

use std::fmt::{self, Write};

use anyhow::{Context, Result};

use crate::data::in_crate;
use crate::peers::python::{DUCKDB_TABLE, POLARS_FROM_MEMORY};
use crate::race::Outcome;
use crate::workloads::FILTERS;

/// A Markdown table whose first `text_columns` are aligned left.
pub(crate) fn table(header: &[&str], text_columns: usize, rows: Vec<Vec<String>>) -> String {
    let mut rule = vec!["---"; text_columns];
    rule.resize(header.len(), "--:");
    let mut table = format!("| {} |\n| {} |\n", header.join(" | "), rule.join(" | "));
    for row in rows {
        table += &format!("| {} |\n", row.join(" | "));
    }
    table
}

/// A time to about three digits.
pub(crate) fn millis(time: f64) -> String {
    let decimals = match time {
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{time:.decimals$}")
}

/// The ratio that a table is about, in bold.
pub(crate) fn lead(ratio: f64) -> String {
    format!("**{ratio:.2}x**")
}

pub(crate) fn geometric_mean(ratios: &[f64]) -> f64 {
    let log_sum: f64 = ratios.iter().map(|ratio| ratio.ln()).sum();
    (log_sum / ratios.len() as f64).exp()
}

/// Every contender's time, and pagehop's lead over the best of the others.
pub(crate) fn times(outcomes: &[Outcome]) -> String {
    let mut names =
        vec!["pagehop", "parquet", "polars", "duckdb", "pyarrow", POLARS_FROM_MEMORY, DUCKDB_TABLE, "floor"];
    names.retain(|name| outcomes.iter().any(|outcome| outcome.times.contains_key(*name)));

    let mut rows = Vec::new();
    for outcome in outcomes {
        let mut row = vec![
            outcome.file.clone(),
            outcome.workload.clone(),
            outcome.rows.to_string(),
            lead(outcome.lead),
        ];
        for name in &names {
            row.push(outcome.times.get(*name).map_or_else(String::new, |&time| millis(time)));
        }
        rows.push(row);
    }
    let mut header = vec!["file", "workload", "rows", "lead"];
    header.extend(names);
    table(&header, 2, rows)
}

/// For each named group of outcomes: the geometric mean lead over all and over the filters, and the least.
pub(crate) fn summary(label: &str, groups: &[(&str, &[Outcome])]) -> String {
    let mut rows = Vec::new();
    for (name, outcomes) in groups {
        let leads: Vec<_> = outcomes.iter().map(|outcome| outcome.lead).collect();
        let filters = outcomes.iter().filter(|outcome| FILTERS.contains(&outcome.workload.as_str()));
        let filter_leads: Vec<_> = filters.map(|outcome| outcome.lead).collect();
        let least = outcomes.iter().min_by(|a, b| a.lead.total_cmp(&b.lead));
        rows.push(vec![
            name.to_string(),
            format!("{:.2}x", geometric_mean(&leads)),
            format!("{:.2}x", geometric_mean(&filter_leads)),
            least.map_or_else(String::new, |least| format!("{:.2}x ({})", least.lead, least.workload)),
        ]);
    }
    table(&[label, "mean lead, all", "mean lead, filters", "least lead"], 1, rows)
}

/// Groups outcomes that are in the order of their files.
pub(crate) fn by_file(outcomes: &[Outcome]) -> Vec<(&str, &[Outcome])> {
    let groups = outcomes.chunk_by(|a, b| a.file == b.file);
    groups.map(|group| (group[0].file.as_str(), group)).collect()
}

/// Replaces what stands between a section's markers in `docs/performance.md`.
pub fn write_section(section: &str, text: &str) -> Result<()> {
    let path = in_crate("../docs/performance.md");
    let page = std::fs::read_to_string(&path)?;
    let opening = format!("<!-- {section} -->\n");
    let (before, rest) = page.split_once(&opening).with_context(|| format!("the page has no {opening}"))?;
    let (_, after) = rest.split_once("<!-- end -->").context("a section of the page has no end")?;
    Ok(std::fs::write(&path, format!("{before}{opening}{text}<!-- end -->{after}"))?)
}

/// Where the chart's bars stand, in pixels from its top.
const BASELINE: f64 = 250.0;
const TALLEST_BAR: f64 = 185.0;
const COLOURS: [&str; 3] = ["#0072b2", "#e69f00", "#009e73"];

/// Draws pagehop's lead on each workload, one colour for each file, to `docs/performance.svg`.
pub(crate) fn write_chart(outcomes: &[Outcome]) -> Result<()> {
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
