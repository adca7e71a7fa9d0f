//! From parts to batches.

mod file;
mod file_index;
mod merge;
mod parallel;
mod sequence;
mod shaping;

use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use pagehop_base::Result;
use pagehop_reader::Query;
use pagehop_scan::Meter;
use pagehop_storage::Files;

pub(crate) use self::file::Ask;
pub(crate) use self::file_index::indexed_rows;
pub(crate) use self::merge::{Ordered, SequenceNumbers, folder_of};
pub(crate) use self::parallel::in_parallel;
use crate::plan::Part;
use crate::query::{Bound, FileSchemas};

pub(crate) type Rows = BoxStream<'static, Result<RecordBatch>>;

const BEGUN_TOGETHER: usize = 8;

/// What all the reading of one scan shares.
#[derive(Clone)]
pub(crate) struct Reading {
    pub(crate) bound: Arc<Bound>,
    pub(crate) schemas: Arc<FileSchemas>,
    pub(crate) files: Files,
    pub(crate) meter: Meter,
    /// How many threads may decode one file.
    pub(crate) threads: usize,
    /// How many readings like this one run at once.
    pub(crate) sharers: u64,
}

impl Reading {
    pub(crate) fn new(bound: Arc<Bound>, schemas: Arc<FileSchemas>, files: Files, meter: Meter) -> Self {
        Self { threads: bound.query.threads, sharers: 1, bound, schemas, files, meter }
    }

    /// This reading's share of the scan's memory.
    fn memory(&self) -> u64 {
        self.bound.query.memory / self.sharers
    }

    /// The settings for scanning one file, with nothing chosen yet.
    fn file_query(&self) -> Query {
        let Query { batch_size, memory, strings, use_indexes, .. } = self.bound.query;
        Query {
            batch_size,
            memory,
            strings,
            use_indexes,
            threads: self.threads,
            sharers: self.sharers,
            ..Query::default()
        }
    }

    /// The rows of `parts`, one after the other.
    pub(crate) fn rows(self, parts: Vec<Part>) -> Rows {
        // Neighbouring plain files are read as one sequence, which fetches ahead across them.
        let mut stretches: Vec<Vec<Part>> = Vec::new();
        for part in parts {
            match (stretches.last_mut(), &part) {
                (Some(last), Part::Plain { .. }) if matches!(last[0], Part::Plain { .. }) => last.push(part),
                _ => stretches.push(vec![part]),
            }
        }
        // A small merge is mostly round trips, so several are begun together.
        let is_small = |parts: &Vec<Part>| {
            parts.iter().all(|part| part.bytes() <= self.memory() / (8 * BEGUN_TOGETHER as u64))
        };
        let together = if stretches.iter().all(is_small) { self.begun_together(&stretches) } else { 1 };
        let reading = Self { sharers: self.sharers * together as u64, ..self };
        overlapped(stretches.into_iter().map(move |stretch| reading.stretch(stretch)), together)
    }

    /// How many of these to begin at once, if each takes little memory.
    pub(crate) fn begun_together(&self, groups: &[Vec<Part>]) -> usize {
        let first = groups.iter().flatten().flat_map(Part::files).next();
        let gains = self.bound.query.limit.is_none()
            && first.is_some_and(|file| !self.files.is_local(&file.location()));
        if gains { BEGUN_TOGETHER.min(groups.len()) } else { 1 }
    }

    fn stretch(&self, parts: Vec<Part>) -> Rows {
        let (meter, stored_rows) =
            (self.meter.clone(), parts.iter().map(Part::stored_rows).fold(0, u64::saturating_add));
        let mut asks = Vec::new();
        for part in parts {
            match part {
                Part::Plain { file, share, .. } => asks.push(Ask::plain(self, file, share)),
                Part::Merge(runs) => {
                    let progress = stream::poll_fn(move |_| {
                        meter.metrics.with(|metrics| metrics.rows_passed += stored_rows);
                        None.into()
                    });
                    return merge::merged_rows(self, runs).chain(progress).boxed();
                }
            }
        }
        sequence::in_sequence(self.clone(), asks)
    }
}

/// The rows of each in turn. The first batches of up to `together` are worked on at once.
pub(crate) fn overlapped(each: impl Iterator<Item = Rows> + Send + 'static, together: usize) -> Rows {
    let begun = stream::iter(each.map(StreamExt::into_future)).buffered(together);
    begun
        .flat_map(|(first, rest)| match first {
            Some(first) => stream::iter([first]).chain(rest).boxed(),
            None => stream::empty().boxed(),
        })
        .boxed()
}

/// Ends `rows` at `limit`, which drops all work behind them, and counts them on `meter`.
pub(crate) fn limited(rows: Rows, limit: Option<u64>, meter: Meter) -> Rows {
    let start = (Some(rows), limit.unwrap_or(u64::MAX), meter);
    let next = async |(rows, left, meter): (Option<Rows>, u64, Meter)| {
        let Some(mut rows) = rows.filter(|_| left > 0) else { return Ok(None) };
        while let Some(batch) = rows.try_next().await? {
            let len = left.min(batch.num_rows() as u64);
            if len > 0 {
                meter.metrics.with(|metrics| metrics.rows += len);
                return Ok(Some((
                    batch.slice(0, len as usize),
                    ((len < left).then_some(rows), left - len, meter),
                )));
            }
        }
        Ok(None)
    };
    stream::try_unfold(start, next).boxed()
}
