//! The timings as Markdown.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::data::in_crate;
use crate::timing::Timing;

const MARKERS: [&str; 2] = ["<!-- timings -->\n", "<!-- end of timings -->"];

pub(crate) fn table(timings: &[Timing]) -> String {
    let header = "| Query | pagehop, ms | DataFusion, ms | With `pushdown_filters`, ms | Speed-up on the better |\n\
                  |---|--:|--:|--:|--:|\n";
    let rows: String = timings.iter().map(|timing| row(&timing.query.to_string(), timing.best)).collect();
    let totals = [0, 1, 2].map(|contender| timings.iter().map(|timing| timing.best[contender]).sum());
    format!("{header}{rows}{}", row("Total", totals))
}

fn row(name: &str, times: [Duration; 3]) -> String {
    let [pagehop, plain, pushing] = times.map(|time| time.as_secs_f64() * 1e3);
    format!("| {name} | {pagehop:.0} | {plain:.0} | {pushing:.0} | {:.2}x |\n", plain.min(pushing) / pagehop)
}

pub(crate) fn write_to_manual(table: &str) -> Result<()> {
    let (path, [start, end]) = (in_crate("../../docs/datafusion.md"), MARKERS);
    let manual = fs::read_to_string(&path)?;
    let around = manual.split_once(start).and_then(|(before, rest)| Some((before, rest.split_once(end)?.1)));
    let (before, after) = around.context("the manual has no markers for the timings")?;
    Ok(fs::write(path, format!("{before}{start}Measured on {}.\n\n{table}{end}{after}", machine()?))?)
}

fn machine() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = std::thread::available_parallelism()?;
    Ok(format!("{cores} cores of {}", model.map_or(std::env::consts::ARCH, |(_, name)| name)))
}
