//! Which rows of which files a step of a merge has chosen.

use std::sync::Arc;

use pagehop_merge::Record;
use pagehop_row_ranges::FileRow;
use roaring::{RoaringBitmap, RoaringTreemap};

use super::Runs;
use crate::data_file::StoredFile;
use crate::read::Ask;

/// A record's row is its file's place in the run, above this many bits of position in that file.
pub(super) const POSITION_BITS: u32 = 32;

pub(super) struct Picks {
    runs: Arc<Runs>,
    /// For each run, its files that have a pick.
    spans: Vec<Vec<Span>>,
    bytes: u64,
}

/// A file's rows from about its first pick to its last.
struct Span {
    /// The row of the first bit.
    start: u64,
    is_passed_over: Vec<u8>,
}

pub(super) struct Pick {
    pub(super) file: Arc<StoredFile>,
    span: Span,
}

impl Picks {
    pub(super) fn new(runs: &Arc<Runs>) -> Self {
        Self { runs: runs.clone(), spans: runs.iter().map(|_| Vec::new()).collect(), bytes: 0 }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Each run's records must come in their order.
    pub(super) fn add(&mut self, records: impl Iterator<Item = Record>) {
        /// Spans grow by this much, so that most records find their byte at once.
        const GROWTH: usize = 64;
        for Record { run, row, .. } in records {
            let (spans, bit) = (&mut self.spans[run as usize], 1 << (row % 8));
            if let Some(span) = spans.last_mut()
                && let Some(byte) = span.is_passed_over.get_mut(((row - span.start) / 8) as usize)
            {
                *byte &= !bit;
                continue;
            }
            if spans.last().is_none_or(|span| span.start >> POSITION_BITS != row >> POSITION_BITS) {
                spans.push(Span { start: row - row % (8 * GROWTH as u64), is_passed_over: Vec::new() });
            }
            let Some(Span { start, is_passed_over }) = spans.last_mut() else { continue };
            let at = ((row - *start) / 8) as usize;
            self.bytes += ((at + 1).next_multiple_of(GROWTH) - is_passed_over.len()) as u64;
            is_passed_over.resize((at + 1).next_multiple_of(GROWTH), u8::MAX);
            is_passed_over[at] &= !bit;
        }
    }

    pub(super) fn into_runs(self) -> impl Iterator<Item = Vec<Pick>> {
        self.spans.into_iter().enumerate().map(move |(run, spans)| {
            let pick = |span: Span| Pick {
                file: self.runs[run][(span.start >> POSITION_BITS) as usize].clone(),
                span,
            };
            spans.into_iter().map(pick).collect()
        })
    }
}

impl Pick {
    /// Asks for the picked rows alone.
    pub(super) fn narrow(&self, mut ask: Ask) -> Ask {
        let (start, bits) = (self.span.start as u32, &self.span.is_passed_over);
        let has_pick = |byte: &u8| *byte != u8::MAX;
        let row_of = |byte: usize| FileRow(u64::from(start) + 8 * byte as u64);
        let (first, last) =
            (bits.iter().position(has_pick).unwrap_or(0), bits.iter().rposition(has_pick).unwrap_or(0));
        ask.query.rows = Some((row_of(first)..row_of(last + 1)).into());
        ask.hidden = Some(RoaringTreemap::from_bitmaps([(0, RoaringBitmap::from_lsb0_bytes(start, bits))]));
        ask
    }
}
