//! Reading ahead in column chunks that have no page plan, by following their reader.

use std::ops::Range;
use std::sync::Arc;

use pagehop_reader::SequentialChunk;
use pagehop_storage::{Account, Object, Request, Wanted};

/// Memory allowing, this much is fetched beyond what is asked for, so that a page's header brings its body.
const MIN_AHEAD: u64 = 64 << 10;
/// How far the last wanted page is taken to reach past the last wanted row.
const PAGE_GUESS: u64 = 1 << 20;

pub(super) struct ReadAhead {
    chunk: SequentialChunk,
    /// How far to stay ahead of the reader.
    lead: u64,
    requested_to: u64,
    pub(super) requests: Vec<Request>,
}

impl ReadAhead {
    /// Shares `memory` among the chunks of a row group by their sizes, so that they all last equally long.
    pub(super) fn all(chunks: Vec<SequentialChunk>, memory: u64) -> Vec<Self> {
        let len = |chunk: &SequentialChunk| u128::from(chunk.bytes.end - chunk.bytes.start);
        let total: u128 = chunks.iter().map(len).sum();
        let min_lead = MIN_AHEAD.min(memory / chunks.len().max(1) as u64);
        let start = |chunk: SequentialChunk| {
            let lead = min_lead.max((u128::from(memory) * len(&chunk) / total) as u64);
            Self { requested_to: chunk.bytes.start, lead, chunk, requests: Vec::new() }
        };
        chunks.into_iter().map(start).collect()
    }

    pub(super) fn is_tested(&self) -> bool {
        self.chunk.is_tested
    }

    /// The chunk's first bytes, which the caller is to request and put in `requests`.
    pub(super) fn first_read(&mut self) -> Range<u64> {
        let start = self.chunk.bytes.start;
        self.extend(start..start)
    }

    /// Lets go of what lies before `missing`, and requests more if the lead has halved.
    pub(super) fn follow(&mut self, missing: &[Range<u64>], object: &Object, account: &Arc<Account>) {
        let bytes = &self.chunk.bytes;
        let next = missing.get(missing.partition_point(|range| range.end <= bytes.start));
        let Some(range) = next.filter(|range| range.start < bytes.end) else { return };
        let range = range.start.max(bytes.start)..range.end.min(bytes.end);
        self.requests.retain(|request| request.range().end > range.start);
        if range.end > self.requested_to
            || self.target(&range).saturating_sub(self.requested_to) >= self.lead / 2
        {
            let wanted = Wanted { once: vec![self.extend(range)], ..Wanted::default() };
            self.requests.extend(object.request(&wanted, &self.requests, 0, account));
        }
    }

    /// The next bytes to request, which count as requested from now on.
    fn extend(&mut self, needed: Range<u64>) -> Range<u64> {
        let start = self.requested_to.max(needed.start);
        self.requested_to = self.target(&needed).max(start);
        start..self.requested_to
    }

    /// How far to have requested while the reader needs these bytes.
    fn target(&self, needed: &Range<u64>) -> u64 {
        let is_past_guess = needed.end > self.chunk.likely_end;
        let useful_end =
            if is_past_guess { needed.end + PAGE_GUESS } else { self.chunk.likely_end + MIN_AHEAD };
        useful_end.min(needed.end + self.lead).min(self.chunk.bytes.end)
    }
}
