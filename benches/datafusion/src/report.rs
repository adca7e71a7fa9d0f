//! The timings as Markdown.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::data::in_crate;
use crate::timing::Timing;

const START_MARKER: &str = "<!-- timings -->\n";
const END_MARKER: &str = "<!-- end of timings -->";
const HEADER: &str = "| Query | pagehop, ms | DataFusion, ms | With `pushdown_filters`, ms | Speed-up on the better |\n\
                      |---|--:|--:|--:|--:|\n";

pub(crate) fn table(timings: &[Timing]) -> String {
    let mut table = HEADER.to_owned();
    let mut totals = [Duration::ZERO; 3];
    for timing in timings {
        table += &row(&timing.query.to_string(), timing.best);
        for (total, time) in totals.iter_mut().zip(timing.best) {
            *total += time;
        }
    }
    table + &row("Total", totals)
}

fn row(name: &str, times: [Duration; 3]) -> String {
    let [pagehop, plain, pushdown] = times.map(|time| time.as_secs_f64() * 1e3);
    let speed_up = plain.min(pushdown) / pagehop;
    format!("| {name} | {pagehop:.0} | {plain:.0} | {pushdown:.0} | {speed_up:.2}x |\n")
}

pub(crate) fn write_to_manual(table: &str) -> Result<()> {
    const NO_MARKERS: &str = "the manual has no markers for the timings";
    let path = in_crate("../../docs/datafusion.md");
    let manual = fs::read_to_string(&path)?;
    let (before, rest) = manual.split_once(START_MARKER).context(NO_MARKERS)?;
    let (_, after) = rest.split_once(END_MARKER).context(NO_MARKERS)?;
    let machine = machine()?;
    fs::write(path, format!("{before}{START_MARKER}Measured on {machine}.\n\n{table}{END_MARKER}{after}"))?;
    Ok(())
}

fn machine() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model_line = processors.lines().find(|line| line.starts_with("model name"));
    let model = match model_line.and_then(|line| line.split_once(": ")) {
        Some((_, name)) => name,
        None => std::env::consts::ARCH,
    };
    let cores = std::thread::available_parallelism()?;
    Ok(format!("{cores} cores of {model}"))
}
