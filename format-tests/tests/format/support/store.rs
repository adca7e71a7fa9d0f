//! An object store in memory, with latency, faults and a log.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use fastrand::Rng;
use futures::{TryStreamExt, stream};
use pagehop::store::{Reply, Stat, Store};
use pagehop::{Location, Metrics, ParquetFile, Result, ScanOptions, Storage, StorageOptions};
use tokio::runtime::Handle;

pub(crate) const ROUND_TRIP: Duration = Duration::from_millis(20);

/// Holds one file, under any name.
#[derive(Clone)]
pub(crate) struct Simulated(Arc<Mutex<State>>);

#[derive(Default)]
pub(crate) struct State {
    pub(crate) file: Bytes,
    pub(crate) version: u32,
    /// What the file becomes, after how many calls.
    pub(crate) replacement: Option<(usize, Bytes)>,
    /// Each call fails or stalls with this chance, in 256ths.
    pub(crate) fault_rate: u8,
    /// Reads that include this byte get no answer.
    pub(crate) stalled_byte: Option<u64>,
    pub(crate) refusal: Option<ErrorKind>,
    /// A plain store has no tail reads, ignores the version asked for, and does not say which it read.
    pub(crate) is_plain: bool,
    pub(crate) random: Option<Rng>,
    pub(crate) reads: Vec<Range<u64>>,
    pub(crate) stats: usize,
    pub(crate) bytes_sent: u64,
}

impl Simulated {
    pub(crate) fn new(file: &Bytes) -> Self {
        Self(Arc::new(Mutex::new(State { file: file.clone(), ..State::default() })))
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Sends its requests on the test's runtime, whose clock may be paused.
    pub(crate) fn options(&self) -> StorageOptions {
        StorageOptions::new().store(self.clone()).runtime(Handle::current())
    }

    /// Waits out the call, and gives the file as it then is, and whether to cut the body.
    async fn call(&self) -> io::Result<(Bytes, Stat, bool)> {
        let (delay, fault) = {
            let state = &mut *self.state();
            let rate = state.fault_rate;
            let roll = |random: &mut Rng| {
                (ROUND_TRIP * random.u32(..5), (random.u8(..) < rate).then(|| random.u8(..3)))
            };
            state.random.as_mut().map_or((ROUND_TRIP, None), roll)
        };
        tokio::time::sleep(if fault == Some(0) { Duration::from_secs(3600) } else { delay }).await;
        let state = &mut *self.state();
        let calls = state.reads.len() + state.stats;
        if let Some((_, file)) = state.replacement.take_if(|(after, _)| calls > *after) {
            (state.file, state.version) = (file, state.version + 1);
        }
        if let Some(kind) = state.refusal.or((fault == Some(1)).then_some(ErrorKind::ResourceBusy)) {
            return Err(kind.into());
        }
        let stat = Stat { size: state.file.len() as u64, version: Some(state.version.to_string()) };
        Ok((state.file.clone(), stat, fault == Some(2)))
    }

    async fn send(&self, range: Range<u64>) -> io::Result<Reply> {
        self.state().reads.push(range.clone());
        if self.state().stalled_byte.is_some_and(|byte| range.contains(&byte)) {
            return std::future::pending().await;
        }
        let (file, stat, is_cut) = self.call().await?;
        let body = file.slice(file.len().min(range.start as usize)..file.len().min(range.end as usize));
        let (store, first) = (self.clone(), body.slice(..body.len() / 2));
        let rest =
            if is_cut { Err(ErrorKind::ConnectionReset.into()) } else { Ok(body.slice(first.len()..)) };
        let parts = stream::iter([Ok(first), rest])
            .inspect_ok(move |part| store.state().bytes_sent += part.len() as u64);
        Ok(if self.state().is_plain { Reply::streamed(parts) } else { Reply::streamed(parts).of(stat) })
    }
}

impl Store for Simulated {
    async fn stat(&self, _: &str) -> io::Result<Stat> {
        self.state().stats += 1;
        Ok(self.call().await?.1)
    }

    async fn read(&self, _: &str, range: Range<u64>, _: Option<&str>) -> io::Result<Reply> {
        self.send(range).await
    }

    async fn read_tail(&self, _: &str, len: u64) -> io::Result<Option<Reply>> {
        let size = self.state().file.len() as u64;
        if self.state().is_plain {
            Ok(None)
        } else {
            self.send(size.saturating_sub(len)..size).await.map(Some)
        }
    }
}

/// Opens and scans on the test's own task, so that a paused clock stays in step.
pub(crate) async fn scan_in(
    storage: &Storage,
    location: impl Into<Location>,
    options: &ScanOptions,
) -> Result<(RecordBatch, Metrics)> {
    let mut stream =
        ParquetFile::open_in(storage, location).inline().await?.scan(options)?.into_stream().inline();
    let batches: Vec<_> = (&mut stream).try_collect().await?;
    Ok((concat_batches(&stream.schema(), &batches).unwrap(), stream.metrics()))
}
