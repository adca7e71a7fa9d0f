use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use arrow_array::RecordBatchReader;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pagehop::{Input, Metrics, SkipReason, Skipped};
use serde_json::{Value, json};

use crate::arguments::ScanArguments;
use crate::failure::Result;
use crate::output::{Destination, Format};
use crate::text::{count, size};

/// Quicker scans show no progress bar at all.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(400);

pub(crate) fn scan(arguments: &ScanArguments) -> Result<()> {
    let options = arguments.options()?;
    let started = Instant::now();
    let input = arguments.open()?;
    let mut batches = input.scan(&options)?;
    let stored_rows = match &input {
        Input::File(file) => file.row_count(),
        Input::Table(table) => table.stored_rows().unwrap_or(u64::MAX),
    };
    let mut output = Destination::open(arguments.output.as_deref(), arguments.inputs())?;
    let stats = arguments
        .stats
        .as_deref()
        .map(|path| Destination::open(Some(path), arguments.inputs().chain(arguments.output.clone())))
        .transpose()?;
    let format = arguments.format.unwrap_or_else(|| Format::for_path(arguments.output.as_deref()));

    let shows_progress = io::stderr().is_terminal() && (!output.is_terminal || format == Format::Null);
    let (schema, metrics, mut elapsed) = (batches.schema(), batches.watch_metrics(), Duration::ZERO);
    let timed = std::iter::from_fn(|| {
        let next = batches.next_batch().map_err(Into::into).transpose();
        elapsed = started.elapsed();
        next
    });
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        if shows_progress {
            scope.spawn(|| show_progress(stored_rows, &metrics, ended));
        }
        format.write(&schema, timed, &mut output.writer, output.is_terminal)
    })?;
    output.commit()?;
    stats.map_or(Ok(()), |mut stats| {
        writeln!(stats.writer, "{:#}", as_json(&metrics(), elapsed))?;
        stats.commit()
    })
}

fn show_progress(stored_rows: u64, metrics: &impl Fn() -> Metrics, ended: mpsc::Receiver<()>) {
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}%  {msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(stored_rows).with_style(style).with_finish(ProgressFinish::AndClear);
    while ended.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let metrics = metrics();
        bar.set_position(metrics.rows_passed);
        bar.set_message(format!("{} rows found, {} read", count(metrics.rows), size(metrics.bytes_read)));
    }
}

fn as_json(metrics: &Metrics, elapsed: Duration) -> Value {
    let by_reason = |skipped: &Skipped| {
        SkipReason::ALL.iter().map(|&reason| (reason.name(), skipped.by(reason))).collect::<Value>()
    };
    json!({
        "rows": metrics.rows,
        "elapsed_ms": elapsed.as_micros() as f64 / 1e3,
        "bytes_read": metrics.bytes_read,
        "requests": metrics.requests,
        "retries": metrics.retries,
    "peak_fetched_bytes": metrics.peak_fetched_bytes,
    "files_read": metrics.files_read,
    "row_groups_read": metrics.row_groups_read,
        "row_groups_skipped": metrics.row_groups_skipped.total(),
        "row_groups_skipped_by": by_reason(&metrics.row_groups_skipped),
        "pages_read": metrics.pages_read,
        "pages_skipped": metrics.pages_skipped.total(),
        "pages_skipped_by": by_reason(&metrics.pages_skipped),
        "dictionaries_read": metrics.dictionaries_read,
        "rows_skipped": metrics.rows_skipped.total(),
        "rows_skipped_by": by_reason(&metrics.rows_skipped),
        "indexes_rejected": metrics.indexes_rejected,
    })
}
