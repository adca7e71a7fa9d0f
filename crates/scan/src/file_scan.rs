use std::future::poll_fn;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures::stream::{self, BoxStream, StreamExt};
use pagehop_base::{Result, SharedMetrics};
use pagehop_reader::Scan;
use tracing::Instrument;

use crate::driver::Driver;
use crate::parallel::Workers;
use crate::windows::{Lane, Windows, yield_once};

/// One scan of one file. It decodes as it is polled.
pub struct FileScan {
    file: Arc<str>,
    scan: Arc<Scan>,
    rows_left: u64,
    /// `None` once the scan has ended.
    work: Option<Work>,
    /// Where to add this scan's metrics at its end.
    total: Option<SharedMetrics>,
    span: tracing::Span,
}

enum Work {
    Inline(Box<(Windows, Lane)>),
    Parallel(Box<Workers>),
}

impl FileScan {
    pub(crate) fn new(scan: Arc<Scan>, driver: Driver, total: Option<SharedMetrics>) -> Result<Self> {
        let file = driver.object.name().clone();
        let (span, windows) =
            (tracing::debug_span!("scan", file = &*file), Windows::new(&scan, driver.sibling()));
        let work = match scan.threads() {
            1 => Work::Inline(Box::new((windows, Lane::new(&scan, driver)))),
            _ => Work::Parallel(Box::new(Workers::spawn(&scan, windows, &driver, &span)?)),
        };
        Ok(Self { file, rows_left: scan.limit(), scan, work: Some(work), total, span })
    }

    /// The schema of the batches.
    pub fn schema(&self) -> &SchemaRef {
        self.scan.schema()
    }

    /// Requests what there is memory for, without waiting. True once nothing is left to request.
    pub fn prefetch(&mut self) -> bool {
        match &mut self.work {
            Some(Work::Inline(inline)) => inline.0.prefetch(),
            _ => true,
        }
    }

    /// The next batch, or `None` at the end and after an error.
    pub async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let next = match &mut self.work {
            Some(work) if self.rows_left > 0 => {
                work.next_batch(self.rows_left).instrument(self.span.clone()).await
            }
            _ => Ok(None),
        };
        let Ok(Some(mut batch)) = next else {
            self.end();
            return next.map_err(|error| error.in_file(&self.file));
        };
        if batch.num_rows() as u64 > self.rows_left {
            batch = batch.slice(0, self.rows_left as usize);
        }
        self.rows_left -= batch.num_rows() as u64;
        self.scan.metrics().with(|metrics| metrics.rows += batch.num_rows() as u64);
        if self.rows_left == 0 {
            self.end();
        }
        Ok(Some(batch))
    }

    pub(crate) fn into_stream(self) -> BoxStream<'static, Result<RecordBatch>> {
        stream::try_unfold(self, async |mut scan| Ok(scan.next_batch().await?.map(|batch| (batch, scan))))
            .boxed()
    }

    fn end(&mut self) {
        if self.work.take().map(drop).is_some() {
            self.scan.finish();
            self.total.iter().for_each(|total| self.scan.metrics().with(|metrics| total.add_file(metrics)));
        }
    }
}

impl Drop for FileScan {
    fn drop(&mut self) {
        self.end();
    }
}

impl Work {
    async fn next_batch(&mut self, limit: u64) -> Result<Option<RecordBatch>> {
        let (windows, lane) = match self {
            Self::Inline(inline) => &mut **inline,
            Self::Parallel(workers) => return poll_fn(|context| workers.poll_batch(context)).await,
        };
        loop {
            if let Some(batch) = lane.next_batch(limit).await? {
                return Ok(Some(batch));
            }
            let Some(job) = windows.next().await? else { return Ok(None) };
            lane.start(job)?;
            yield_once().await;
        }
    }
}
