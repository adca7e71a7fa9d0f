//! A section's results, as Markdown for the README and the docs.

use std::fmt;

use anyhow::Result;

use crate::data::in_crate;
use crate::pages;
use crate::peers::python::{DUCKDB_TABLE, POLARS_FROM_MEMORY};
use crate::race::Outcome;
use crate::workloads::FILTERS;

/// What a section has measured, in a part for each page.
pub struct Report {
    /// For `docs/performance.md`.
    summary: String,
    /// For `docs/benchmarks.md`.
    long_tables: Option<String>,
    /// For the README: the marker of a row, and the figures for it.
    headlines: Vec<(&'static str, String)>,
}

impl Report {
    pub(crate) fn new(summary: String) -> Self {
        Self { summary, long_tables: None, headlines: Vec::new() }
    }

    /// The leads on each file as the summary, and all times as the long table.
    pub(crate) fn by_file(outcomes: &[Outcome]) -> Self {
        Self::new(leads("file", &by_file(outcomes))).long_tables(times(outcomes))
    }

    pub(crate) fn long_tables(self, tables: String) -> Self {
        Self { long_tables: Some(tables), ..self }
    }

    pub(crate) fn headline(mut self, marker: &'static str, figures: String) -> Self {
        self.headlines.push((marker, figures));
        self
    }

    /// Puts each part in its page, and leaves the figures of other sections as they are.
    pub fn write(&self, section: &str) -> Result<()> {
        pages::write(&in_crate("../docs/performance.md"), section, &format!("\n{}", self.summary))?;
        if let Some(tables) = &self.long_tables {
            pages::write(&in_crate("../docs/benchmarks.md"), section, &format!("\n{tables}"))?;
        }
        for (marker, figures) in &self.headlines {
            pages::write(&in_crate("../README.md"), marker, figures)?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.summary)?;
        if let Some(tables) = &self.long_tables {
            write!(formatter, "\n{tables}")?;
        }
        Ok(())
    }
}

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

/// The least and the greatest of some leads, for a headline.
pub(crate) fn lead_span(leads: &[f64]) -> String {
    let least = format!("{:.1}x", leads.iter().copied().fold(f64::INFINITY, f64::min));
    let greatest = format!("{:.1}x", leads.iter().copied().fold(0.0, f64::max));
    if least == greatest { least } else { format!("{least} to {greatest}") }
}

pub(crate) fn mean_lead<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> f64 {
    let leads: Vec<_> = outcomes.into_iter().map(|outcome| outcome.lead).collect();
    geometric_mean(&leads)
}

fn least_lead(outcomes: &[Outcome]) -> String {
    let least = outcomes.iter().min_by(|a, b| a.lead.total_cmp(&b.lead));
    least.map_or_else(String::new, |least| format!("{:.2}x ({})", least.lead, least.workload))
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

/// For each named group of outcomes: the mean lead and the least.
pub(crate) fn leads(label: &str, groups: &[(&str, &[Outcome])]) -> String {
    let mut rows = Vec::new();
    for &(name, outcomes) in groups {
        rows.push(vec![name.to_owned(), format!("{:.2}x", mean_lead(outcomes)), least_lead(outcomes)]);
    }
    table(&[label, "mean lead", "least lead"], 1, rows)
}

/// The same for the twelve scans of `lineitem`, whose filters get a mean of their own.
pub(crate) fn lineitem_leads(label: &str, groups: &[(&str, &[Outcome])]) -> String {
    let mut rows = Vec::new();
    for &(name, outcomes) in groups {
        let filters = outcomes.iter().filter(|outcome| FILTERS.contains(&outcome.workload.as_str()));
        rows.push(vec![
            name.to_owned(),
            format!("{:.2}x", mean_lead(outcomes)),
            format!("{:.2}x", mean_lead(filters)),
            least_lead(outcomes),
        ]);
    }
    table(&[label, "mean lead, all", "mean lead, filters", "least lead"], 1, rows)
}

/// Groups outcomes that are in the order of their files.
pub(crate) fn by_file(outcomes: &[Outcome]) -> Vec<(&str, &[Outcome])> {
    let groups = outcomes.chunk_by(|a, b| a.file == b.file);
    groups.map(|group| (group[0].file.as_str(), group)).collect()
}
