//! One thread's part in the scan of a file.

use std::mem;
use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::channel::oneshot;
use pagehop_base::Result;
use pagehop_dataset::Worker;
use pagehop_reader::{Scan, WindowReader};

use crate::driver::Driver;
use crate::job::{Job, RequestedWindow};
use crate::prefetch::Prefetched;

pub(crate) struct WindowWorker {
    scan: Arc<Scan>,
    /// The most rows that are still wanted.
    pub(crate) limit: u64,
    decoder: DrivenReader,
    /// A reader only moves forward, and filtering runs ahead of decoding, so it needs a reader of its own.
    filter: Option<DrivenReader>,
    /// While the job is to filter: where its result goes.
    filter_result: Option<oneshot::Sender<Option<RequestedWindow>>>,
}

/// A reader with the means to get its bytes.
struct DrivenReader {
    reader: WindowReader,
    driver: Driver,
}

impl WindowWorker {
    pub(crate) fn new(scan: &Arc<Scan>, driver: Driver) -> Self {
        Self {
            scan: scan.clone(),
            limit: scan.limit(),
            decoder: DrivenReader::new(scan, driver),
            filter: None,
            filter_result: None,
        }
    }

    fn filter_reader(&mut self) -> &mut DrivenReader {
        self.filter.get_or_insert_with(|| DrivenReader::new(&self.scan, self.decoder.driver.sibling()))
    }
}

impl Worker for WindowWorker {
    type Task = Job;

    fn start(&mut self, job: Job) -> Result<()> {
        match job {
            Job::Decode(window) => self.decoder.start(window),
            Job::Filter(window, result) => {
                self.filter_reader().start(window)?;
                self.filter_result = Some(result);
                Ok(())
            }
        }
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(result) = self.filter_result.take() else {
            return self.decoder.next_batch(self.limit).await;
        };
        let left = self.filter_reader().filter().await?;
        // Nobody waits for it if the scan has been stopped.
        drop(result.send(left));
        Ok(None)
    }
}

impl DrivenReader {
    fn new(scan: &Arc<Scan>, driver: Driver) -> Self {
        Self { reader: WindowReader::new(scan.clone()), driver }
    }

    fn start(&mut self, requested: RequestedWindow) -> Result<()> {
        self.driver.prefetched = requested.prefetched;
        self.reader.start(requested.window)
    }

    /// The window's next batch. After the last, its bytes are let go of.
    async fn next_batch(&mut self, limit: u64) -> Result<Option<RecordBatch>> {
        let batch = self.driver.run(|fetched| self.reader.next_batch(limit, fetched)).await?;
        if batch.is_none() {
            self.driver.prefetched = Prefetched::default();
        }
        Ok(batch)
    }

    /// Runs only the filter, and gives what is left of the window.
    async fn filter(&mut self) -> Result<Option<RequestedWindow>> {
        let window = self.driver.run(|fetched| self.reader.filter_window(fetched)).await?;
        let prefetched = mem::take(&mut self.driver.prefetched);
        Ok(window.map(|window| RequestedWindow { window, prefetched }))
    }
}
