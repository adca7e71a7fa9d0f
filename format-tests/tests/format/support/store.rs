//! An object store in memory, with latency, injected failures and a log.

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

/// Longer than any timeout.
const STALL: Duration = Duration::from_secs(3600);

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
    pub(crate) failure_rate: u8,
    /// Reads that include this byte get no answer.
    pub(crate) stalled_byte: Option<u64>,
    /// Every call fails with this.
    pub(crate) refusal: Option<ErrorKind>,
    /// A plain store has no tail reads, ignores the version asked for, and does not say which it read.
    pub(crate) is_plain: bool,
    /// Draws delays and failures. Without it, each call succeeds after one round trip.
    pub(crate) random: Option<Rng>,
    pub(crate) reads: Vec<Range<u64>>,
    /// How many calls of `stat` there were.
    pub(crate) stats: usize,
    pub(crate) bytes_sent: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    Stall,
    Busy,
    CutBody,
}

/// The file as it was when a call was answered.
struct Answer {
    file: Bytes,
    stat: Stat,
    is_body_cut: bool,
}

impl State {
    fn draw_delay(&mut self) -> Duration {
        match &mut self.random {
            Some(random) => ROUND_TRIP * random.u32(..5),
            None => ROUND_TRIP,
        }
    }

    fn draw_failure(&mut self) -> Option<Failure> {
        let random = self.random.as_mut()?;
        if random.u8(..) >= self.failure_rate {
            return None;
        }
        random.choice([Failure::Stall, Failure::Busy, Failure::CutBody])
    }

    fn replace_file_if_due(&mut self) {
        let calls = self.reads.len() + self.stats;
        if let Some((_, file)) = self.replacement.take_if(|(after, _)| calls > *after) {
            self.file = file;
            self.version += 1;
        }
    }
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

    /// Waits as long as a call takes, and then answers or fails.
    async fn call(&self) -> io::Result<Answer> {
        let delay = self.state().draw_delay();
        let failure = self.state().draw_failure();
        tokio::time::sleep(if failure == Some(Failure::Stall) { STALL } else { delay }).await;

        let mut state = self.state();
        state.replace_file_if_due();
        if let Some(kind) = state.refusal {
            return Err(kind.into());
        }
        if failure == Some(Failure::Busy) {
            return Err(ErrorKind::ResourceBusy.into());
        }
        Ok(Answer {
            file: state.file.clone(),
            stat: Stat { size: state.file.len() as u64, version: Some(state.version.to_string()) },
            is_body_cut: failure == Some(Failure::CutBody),
        })
    }

    /// Sends the bytes in two halves, so that the body can break off between them.
    async fn send(&self, range: Range<u64>) -> io::Result<Reply> {
        self.state().reads.push(range.clone());
        if self.state().stalled_byte.is_some_and(|byte| range.contains(&byte)) {
            return std::future::pending().await;
        }
        let Answer { file, stat, is_body_cut } = self.call().await?;
        let start = file.len().min(range.start as usize);
        let end = file.len().min(range.end as usize);
        let middle = start.midpoint(end);
        let first_half = Ok(file.slice(start..middle));
        let second_half =
            if is_body_cut { Err(ErrorKind::ConnectionReset.into()) } else { Ok(file.slice(middle..end)) };

        let store = self.clone();
        let count_sent = move |part: &Bytes| store.state().bytes_sent += part.len() as u64;
        let reply = Reply::streamed(stream::iter([first_half, second_half]).inspect_ok(count_sent));
        if self.state().is_plain {
            return Ok(reply);
        }
        Ok(reply.of(stat))
    }
}

impl Store for Simulated {
    async fn stat(&self, _: &str) -> io::Result<Stat> {
        self.state().stats += 1;
        Ok(self.call().await?.stat)
    }

    async fn read(&self, _: &str, range: Range<u64>, _: Option<&str>) -> io::Result<Reply> {
        self.send(range).await
    }

    async fn read_tail(&self, _: &str, len: u64) -> io::Result<Option<Reply>> {
        if self.state().is_plain {
            return Ok(None);
        }
        let size = self.state().file.len() as u64;
        self.send(size.saturating_sub(len)..size).await.map(Some)
    }
}

/// Opens and scans on the test's own task, so that a paused clock stays in step.
pub(crate) async fn scan_in(
    storage: &Storage,
    location: impl Into<Location>,
    options: &ScanOptions,
) -> Result<(RecordBatch, Metrics)> {
    let file = ParquetFile::open_in(storage, location).inline().await?;
    let mut stream = file.scan(options)?.into_stream().inline();
    let batches: Vec<_> = (&mut stream).try_collect().await?;
    Ok((concat_batches(&stream.schema(), &batches).unwrap(), stream.metrics()))
}
