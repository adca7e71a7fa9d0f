//! Batches for a consumer of the Arrow C stream interface, which may call from any thread, with or
//! without the GIL.
//!
//! A stream is `Unread` until its first batch is asked for, and then `Reading`. After an error or a signal
//! it is `Failed` for good.

use std::cell::Cell;
use std::task::Poll;
use std::time::{Duration, Instant};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::background::{Background, SIGNAL_INTERVAL};
use crate::error::for_c_stream;
use crate::scan::Scan;
use crate::warnings::ReadWarning;

thread_local! {
    /// Only such a thread may ask for the GIL: its holder may be waiting for an engine's own threads.
    static IS_PYTHON_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Remembers this thread as one of Python's, if Python code made the call.
pub(crate) fn note_caller(py: Python<'_>) {
    if py.import("sys").and_then(|sys| sys.call_method0("_getframe")).is_ok() {
        IS_PYTHON_THREAD.set(true);
    }
}

/// Polars' `scan_arrow_c_stream` takes one stream for all queries on its frame, so the second finds no rows.
/// The stream cannot refuse that, since other consumers ask again after the end too.
pub(crate) fn warn_of_single_use(py: Python<'_>) -> PyResult<()> {
    let Ok(mut frame) = py.import("sys")?.call_method0("_getframe") else { return Ok(()) };
    // The caller may have come through one of pagehop's own objects.
    for stack_level in 2..4 {
        if frame.getattr("f_code")?.getattr("co_name")?.eq("scan_arrow_c_stream")? {
            let message =
                c"polars.scan_arrow_c_stream gives no rows from its second query on, and reads every page; \
                use pagehop.open(path).lazy()";
            return PyErr::warn(py, &py.get_type::<ReadWarning>(), message, stack_level);
        }
        frame = frame.getattr("f_back")?;
        if frame.is_none() {
            break;
        }
    }
    Ok(())
}

pub(crate) fn export(scan: Scan) -> FFI_ArrowArrayStream {
    FFI_ArrowArrayStream::new(Box::new(Reader {
        schema: scan.schema.clone(),
        state: State::Unread(scan),
        signal_check_due: Instant::now(),
    }))
}

struct Reader {
    schema: SchemaRef,
    state: State,
    /// When Python next gets to run signal handlers and other threads. Doing that for every batch would
    /// mean queueing for the GIL each time.
    signal_check_due: Instant,
}

enum State {
    /// Some consumers take a stream only for its schema.
    Unread(Scan),
    Reading(Background<RecordBatch>),
    /// The error is repeated, so that asking again does not look like the end of the rows.
    Failed(Failure),
}

enum Failure {
    Scan(pagehop::Error),
    /// What a signal handler or a warning raised.
    Signal(String),
}

impl Reader {
    fn advance(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        loop {
            self.state = match &mut self.state {
                State::Unread(scan) => match scan.start_pass() {
                    Ok(batches) => State::Reading(batches),
                    Err(error) => State::Failed(Failure::Scan(error)),
                },
                State::Reading(batches) => match receive(batches, &mut self.signal_check_due) {
                    Ok(batch) => return Ok(batch),
                    Err(failure) => State::Failed(failure),
                },
                State::Failed(Failure::Scan(error)) => return Err(for_c_stream(error)),
                State::Failed(Failure::Signal(raised)) => {
                    return Err(ArrowError::ExternalError(format!("interrupted by {raised}").into()));
                }
            };
        }
    }
}

/// Waits for the next batch. On one of Python's threads, it lets signal handlers run from time to time, and
/// issues warnings. On any other, it prints them.
fn receive(
    batches: &mut Background<RecordBatch>,
    signal_check_due: &mut Instant,
) -> Result<Option<RecordBatch>, Failure> {
    loop {
        let timeout = if IS_PYTHON_THREAD.get() {
            signal_check_due.saturating_duration_since(Instant::now())
        } else {
            Duration::MAX
        };
        if !timeout.is_zero()
            && let Poll::Ready(next) = batches.next_within(timeout)
        {
            return next.map_err(Failure::Scan);
        }
        if !IS_PYTHON_THREAD.get() {
            batches.print_warnings();
            continue;
        }
        let attached = Python::try_attach(|py| match batches.next(py) {
            Ok(next) => next.map_err(Failure::Scan),
            Err(raised) => Err(Failure::Signal(pass_on(py, &raised))),
        });
        *signal_check_due = Instant::now() + SIGNAL_INTERVAL;
        // There is no attaching while the interpreter shuts down.
        if let Some(next) = attached {
            return next;
        }
        batches.print_warnings();
    }
}

/// The C interface carries only text, which the consumer raises as an error of its own. Ctrl-C is
/// therefore made pending again, so that `except Exception` does not swallow it.
fn pass_on(py: Python<'_>, raised: &PyErr) -> String {
    let text = raised.to_string().trim_end_matches([':', ' ']).replace('\0', "\\0");
    if raised.is_instance_of::<PyKeyboardInterrupt>(py) {
        drop(py.import("_thread").and_then(|thread| thread.call_method0("interrupt_main")));
    }
    text
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
