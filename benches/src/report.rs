//! Tables and a chart for the docs.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::data::in_crate;
use crate::race::Outcome;
use crate::workloads::FILTERS;

/// A Markdown table whose first `text_columns` are aligned left.
pub fn table(header: &[&str], text_columns: usize, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rule: Vec<_> =
        (0..header.len()).map(|column| if column < text_columns { "---" } else { "--:" }).collect();
    let lines =
        [header.join(" | "), rule.join(" | ")].into_iter().chain(rows.into_iter().map(|row| row.join(" | ")));
    lines.map(|line| format!("| {line} |\n")).collect()
}

/// A time to about three digits.
pub fn millis(time: f64) -> String {
    format!("{time:.*}", [100.0, 10.0].iter().take_while(|&&edge| time < edge).count())
}

/// Every contender's time, and pagehop's lead over the best of the others.
pub fn times(outcomes: &[Outcome]) -> String {
    let all = ["pagehop", "parquet", "polars", "duckdb", "pyarrow", "floor"];
    let names: Vec<_> = all
        .into_iter()
        .filter(|name| outcomes.iter().any(|outcome| outcome.times.contains_key(*name)))
        .collect();
    let row = |outcome: &Outcome| {
        let times =
            names.iter().map(|name| outcome.times.get(*name).map_or_else(String::new, |&time| millis(time)));
        let labels = [
            outcome.file.clone(),
            outcome.workload.clone(),
            outcome.rows.to_string(),
            format!("**{:.2}x**", outcome.speedup()),
        ];
        labels.into_iter().chain(times).collect()
    };
    table(&[&["file", "workload", "rows", "lead"], &names[..]].concat(), 2, outcomes.iter().map(row))
}

/// For each group of outcomes: the geometric mean lead over all and over the filters, and the least.
pub fn summary<'a>(label: &str, groups: impl IntoIterator<Item = (&'a str, &'a [Outcome])>) -> String {
    let mean = |leads: Vec<f64>| (leads.iter().map(|lead| lead.ln()).sum::<f64>() / leads.len() as f64).exp();
    let row = |(name, outcomes): (&str, &[Outcome])| {
        let filters = outcomes.iter().filter(|outcome| FILTERS.contains(&outcome.workload.as_str()));
        let least = outcomes.iter().min_by(|a, b| a.speedup().total_cmp(&b.speedup()));
        vec![
            name.to_owned(),
            format!("{:.2}x", mean(outcomes.iter().map(Outcome::speedup).collect())),
            format!("{:.2}x", mean(filters.map(Outcome::speedup).collect())),
            least.map_or_else(String::new, |least| format!("{:.2}x ({})", least.speedup(), least.workload)),
        ]
    };
    table(&[label, "mean lead, all", "mean lead, filters", "least lead"], 1, groups.into_iter().map(row))
}

/// Outcomes grouped by their file.
pub fn by_file(outcomes: &[Outcome]) -> impl Iterator<Item = (&str, &[Outcome])> {
    outcomes.chunk_by(|a, b| a.file == b.file).map(|group| (group[0].file.as_str(), group))
}

/// Replaces what stands between a section's markers in `docs/performance.md`.
pub fn write_section(section: &str, text: &str) -> Result<()> {
    let path = in_crate("../docs/performance.md");
    let (page, opening) = (std::fs::read_to_string(&path)?, format!("<!-- {section} -->\n"));
    let (before, rest) = page.split_once(&opening).with_context(|| format!("the page has no {opening}"))?;
    let (_, after) = rest.split_once("<!-- end -->").context("a section of the page has no end")?;
    Ok(std::fs::write(&path, format!("{before}{opening}{text}<!-- end -->{after}"))?)
}

/// Draws pagehop's lead on each workload, one colour for each file, to `docs/performance.svg`.
pub fn write_chart(outcomes: &[Outcome]) -> Result<()> {
    const COLOURS: [&str; 3] = ["#0072b2", "#e69f00", "#009e73"];
    const BASELINE: f64 = 250.0;
    let scale = 185.0 / outcomes.iter().map(Outcome::speedup).fold(1.0, f64::max);
    let mut svg = String::from(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 280" font-family="sans-serif" font-size="12">"#,
    );
    writeln!(svg, r#"<rect width="900" height="280" fill="white"/>"#)?;
    writeln!(
        svg,
        r#"<text x="30" y="22" font-size="15">Times as fast as the best other reader (TPC-H lineitem, one thread)</text>"#
    )?;
    for (series, ((file, outcomes), colour)) in by_file(outcomes).zip(COLOURS).enumerate() {
        writeln!(svg, r#"<text x="{}" y="42" fill="{colour}">■ {file}</text>"#, 30 + 130 * series)?;
        for (slot, outcome) in outcomes.iter().enumerate() {
            let (x, lead) = (34 + 72 * slot + 21 * series, outcome.speedup());
            let (top, height) = (BASELINE - lead * scale, lead * scale);
            writeln!(svg, r#"<rect x="{x}" y="{top:.1}" width="19" height="{height:.1}" fill="{colour}"/>"#)?;
            writeln!(
                svg,
                r#"<text x="{}" y="{:.1}" font-size="10" text-anchor="middle">{lead:.1}</text>"#,
                x + 10,
                top - 3.0
            )?;
            if series == 1 {
                writeln!(
                    svg,
                    r#"<text x="{}" y="268" text-anchor="middle">{}</text>"#,
                    x + 10,
                    outcome.workload
                )?;
            }
        }
    }
    let level = BASELINE - scale;
    writeln!(
        svg,
        r#"<path d="M28 {level:.1}H892" stroke="black" stroke-dasharray="4"/><text x="8" y="{:.1}">1x</text></svg>"#,
        level + 4.0
    )?;
    Ok(std::fs::write(in_crate("../docs/performance.svg"), svg)?)
}
