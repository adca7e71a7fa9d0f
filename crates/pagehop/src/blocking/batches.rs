use std::fmt;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use pagehop_reader::{Planner, Scan, Window, WindowReader};

use super::driver::Driver;
use super::parallel::Workers;
use crate::{Metrics, Result, Source};

/// The batches of a scan, in file order. After an error there are no more.
///
/// As an iterator it has Arrow's error type; [`next_batch`](Self::next_batch) has pagehop's own.
pub struct Batches {
    file: Arc<str>,
    scan: Arc<Scan>,
    rows_left: u64,
    /// `None` once the scan has ended.
    work: Option<Work>,
    span: tracing::Span,
}

enum Work {
    Inline(Box<Inline>),
    Parallel(Box<Workers>),
}

/// All work done on the calling thread.
struct Inline {
    planning: Planning,
    reader: WindowReader,
    driver: Driver,
}

/// A planner with the means to read indexes.
pub(super) struct Planning {
    planner: Planner,
    driver: Driver,
}

impl Planning {
    pub(super) fn next_window(&mut self) -> Result<Option<Window>> {
        self.driver.run(|fetched| self.planner.next_window(fetched)).inspect_err(|_| self.planner.stop())
    }
}

impl Drop for Planning {
    fn drop(&mut self) {
        self.planner.stop();
    }
}

impl Batches {
    pub(super) fn new(file: Arc<str>, source: Arc<dyn Source>, scan: Arc<Scan>) -> Result<Self> {
        let span = tracing::debug_span!("scan", file = &*file);
        let driver = || Driver::new(source.clone(), scan.metrics().clone());
        let planning = Planning { planner: Planner::new(scan.clone()), driver: driver() };
        let work = match scan.threads() {
            1 => Work::Inline(Box::new(Inline {
                planning,
                reader: WindowReader::new(scan.clone()),
                driver: driver(),
            })),
            _ => Work::Parallel(Box::new(Workers::spawn(&scan, planning, driver, &span)?)),
        };
        Ok(Self { file, rows_left: scan.limit(), scan, work: Some(work), span })
    }

    /// The next batch, or `None` at the end.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let _span = self.span.enter();
        let next = match &mut self.work {
            Some(Work::Inline(inline)) if self.rows_left > 0 => inline.next_batch(self.rows_left),
            Some(Work::Parallel(workers)) if self.rows_left > 0 => workers.next_batch(),
            _ => Ok(None),
        };
        let Ok(Some(mut batch)) = next else {
            self.work = None;
            self.scan.finish();
            return next.map_err(|error| error.in_file(&self.file));
        };
        if batch.num_rows() as u64 > self.rows_left {
            batch = batch.slice(0, self.rows_left as usize);
        }
        self.rows_left -= batch.num_rows() as u64;
        self.scan.metrics().with(|metrics| metrics.rows += batch.num_rows() as u64);
        Ok(Some(batch))
    }

    /// The work done and avoided so far.
    pub fn metrics(&self) -> Metrics {
        self.scan.metrics().with(|metrics| metrics.clone())
    }

    /// A way to read the [`metrics`](Self::metrics) from another thread, or after the scan is dropped.
    pub fn watch_metrics(&self) -> impl Fn() -> Metrics + Send + Sync + use<> {
        let shared = self.scan.metrics().clone();
        move || shared.with(|metrics| metrics.clone())
    }
}

impl Inline {
    fn next_batch(&mut self, limit: u64) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.driver.run(|fetched| self.reader.next_batch(limit, fetched))? {
                return Ok(Some(batch));
            }
            let Some(window) = self.planning.next_window()? else { return Ok(None) };
            self.reader.start(window)?;
        }
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().map_err(ArrowError::from).transpose()
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        self.scan.schema().clone()
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches")
            .field("file", &self.file)
            .field("metrics", &self.metrics())
            .finish_non_exhaustive()
    }
}
