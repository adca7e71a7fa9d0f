//! `scan`: writes the wanted rows, with a progress bar meanwhile and the metrics afterwards.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{iter, thread};

use arrow_array::RecordBatchReader;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pagehop::report::Annotations;
use pagehop::{Batches, Metrics, ScanOptions};

use crate::arguments::ScanArguments;
use crate::failure::Result;
use crate::input::Input;
use crate::output::{Destination, Format, stats_as_json};
use crate::text::{count, size};

/// Quicker scans show no progress bar at all.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(400);

/// A scan that has been started.
struct RunningScan {
    batches: Batches,
    annotations: Annotations,
    /// The rows that it has to pass, which is the length of the progress bar. `None` if that is unknown.
    stored_rows: Option<u64>,
    started: Instant,
    /// From opening the input to the latest batch.
    elapsed: Duration,
}

pub(crate) fn scan(arguments: &ScanArguments) -> Result<()> {
    let options = arguments.options()?;
    let started = Instant::now();
    let input = arguments.open(&options)?;
    write_rows(arguments, &input, &options, started)
}

/// Scans `input`, whose opening began at `started`, into the outputs that the flags name.
pub(super) fn write_rows(
    arguments: &ScanArguments,
    input: &Input,
    options: &ScanOptions,
    started: Instant,
) -> Result<()> {
    let mut scan = RunningScan::start(input, options, started)?;

    let mut outputs = arguments.open_outputs(input)?;
    if outputs.format == Format::Parquet {
        scan.annotations = input.annotations(options)?;
    }
    scan.write_with_progress(outputs.format, &mut outputs.main)?;
    outputs.commit(&stats_as_json(&scan.batches.metrics(), scan.elapsed))
}

impl RunningScan {
    fn start(input: &Input, options: &ScanOptions, started: Instant) -> Result<Self> {
        let batches = match input {
            Input::File(file) => file.scan(options)?,
            Input::Table(table) => table.scan(options)?,
            Input::Changes(changes) => changes.scan(options)?,
            Input::System(table) => table.scan(options)?,
            Input::Dataset(scan) => scan.scan()?,
        };
        Ok(Self {
            batches,
            annotations: Annotations::default(),
            stored_rows: input.stored_rows(),
            started,
            elapsed: Duration::ZERO,
        })
    }

    fn write_with_progress(&mut self, format: Format, output: &mut Destination) -> Result<()> {
        // A bar would be drawn over rows on the same terminal.
        let are_rows_on_terminal = output.is_terminal && format != Format::Null;
        if are_rows_on_terminal || !io::stderr().is_terminal() {
            return self.write(format, output);
        }
        let stored_rows = self.stored_rows.unwrap_or(u64::MAX);
        let read_metrics = self.batches.watch_metrics();
        thread::scope(|scope| {
            // Dropping the sender, on a panic too, ends the bar's thread.
            let (_sender, receiver) = mpsc::channel();
            scope.spawn(|| show_progress(stored_rows, &read_metrics, receiver));
            self.write(format, output)
        })
    }

    fn write(&mut self, format: Format, output: &mut Destination) -> Result<()> {
        let schema = self.batches.schema();
        let mut timed_batches = iter::from_fn(|| {
            let batch = self.batches.next_batch();
            self.elapsed = self.started.elapsed();
            batch.transpose()
        });
        format.write(&schema, &self.annotations, &mut timed_batches, &mut output.writer, output.is_terminal)
    }
}

/// Redraws a bar until `scan_end` is disconnected.
fn show_progress(stored_rows: u64, read_metrics: &impl Fn() -> Metrics, scan_end: Receiver<()>) {
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}%  {msg}").expect("the template is valid");
    let bar = ProgressBar::new(stored_rows).with_style(style).with_finish(ProgressFinish::AndClear);
    while scan_end.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let metrics = read_metrics();
        bar.set_position(metrics.rows_passed);
        bar.set_message(format!("{} rows found, {} read", count(metrics.rows), size(metrics.bytes_read)));
    }
}
