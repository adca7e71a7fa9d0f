//! Which rows of which files a step of a merge has chosen.

use std::ops::Range;
use std::sync::Arc;

use pagehop_base::SkipReason;
use pagehop_merge::Record;
use pagehop_row_ranges::{Deletes, FileRow, RowSelection};
use roaring::RoaringBitmap;

use crate::data_file::StoredFile;
use crate::plan::Runs;
use crate::read::file::{DataFileTask, WantedRows};
use crate::read::shapes::FileShape;

/// A record's row is its file's position in the run, above this many bits of position in that file.
pub(super) const POSITION_BITS: u32 = 32;
/// Spans grow by this many bytes, so that most records find their byte at once.
const SPAN_GROWTH: usize = 64;

pub(super) struct Picks {
    runs: Arc<Runs>,
    /// For each run, its files that have a picked row.
    spans: Vec<Vec<Span>>,
    bytes: u64,
}

/// A file's rows from about its first picked one to its last.
struct Span {
    /// The row of the first bit, as a record names it.
    start: u64,
    /// A bit for each row, which is cleared when it is picked.
    is_passed_over: Vec<u8>,
}

/// The picked rows of one file.
pub(super) struct Pick {
    file: Arc<StoredFile>,
    /// The file's position in its run.
    position: u64,
    /// They lie in this range and are not among `passed_over`.
    rows: Range<u64>,
    passed_over: Deletes,
    row_count: u64,
}

impl Picks {
    pub(super) fn new(runs: &Arc<Runs>) -> Self {
        Self { runs: runs.clone(), spans: runs.iter().map(|_| Vec::new()).collect(), bytes: 0 }
    }

    /// How much memory they take.
    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Each run's records must come in their order.
    pub(super) fn add(&mut self, records: impl Iterator<Item = Record>) {
        for Record { run, row, .. } in records {
            if let Some(span) = self.spans[run as usize].last_mut()
                && let Some(byte) = span.is_passed_over.get_mut(((row - span.start) / 8) as usize)
            {
                *byte &= !(1 << (row % 8));
            } else {
                self.add_beyond_span(run as usize, row);
            }
        }
    }

    fn add_beyond_span(&mut self, run: usize, row: u64) {
        let spans = &mut self.spans[run];
        if spans.last().is_none_or(|span| span.start >> POSITION_BITS != row >> POSITION_BITS) {
            spans.push(Span { start: row - row % (8 * SPAN_GROWTH as u64), is_passed_over: Vec::new() });
        }
        let span = spans.last_mut().expect("the row's file has a span now");
        let byte = ((row - span.start) / 8) as usize;
        let len = (byte + 1).next_multiple_of(SPAN_GROWTH);
        self.bytes += (len - span.is_passed_over.len()) as u64;
        span.is_passed_over.resize(len, u8::MAX);
        span.is_passed_over[byte] &= !(1 << (row % 8));
    }

    /// For each run, the picks of its files in their order.
    pub(super) fn into_runs(self) -> impl Iterator<Item = Vec<Pick>> {
        let of_run = move |(run, spans): (usize, Vec<Span>)| {
            spans.iter().map(|span| Pick::new(&self.runs[run], span)).collect()
        };
        self.spans.into_iter().enumerate().map(of_run)
    }
}

impl Pick {
    fn new(run: &[Arc<StoredFile>], span: &Span) -> Self {
        let position = span.start >> POSITION_BITS;
        let first_row = span.start as u32;
        let bits = &span.is_passed_over;
        let has_pick = |byte: &u8| *byte != u8::MAX;
        let first_byte = bits.iter().position(has_pick).unwrap_or(0);
        let last_byte = bits.iter().rposition(has_pick).unwrap_or(0);
        let row_of = |byte: usize| u64::from(first_row) + 8 * byte as u64;
        let passed_over = RoaringBitmap::from_lsb0_bytes(first_row, bits);
        Self {
            file: run[position as usize].clone(),
            position,
            rows: row_of(first_byte)..row_of(last_byte + 1),
            row_count: 8 * bits.len() as u64 - passed_over.len(),
            passed_over: passed_over.into(),
        }
    }

    /// The one among a run's `picks` that has `record`, and the record's row in that file.
    pub(super) fn of_record(picks: &[Self], record: Record) -> (&Self, u64) {
        let found = picks.binary_search_by_key(&(record.row >> POSITION_BITS), |pick| pick.position);
        (&picks[found.expect("every record of a step is picked")], record.row % (1 << POSITION_BITS))
    }

    pub(super) fn row_count(&self) -> u64 {
        self.row_count
    }

    /// Reads the picked rows from `first_row` on.
    pub(super) fn task(&self, shape: &Arc<FileShape>, first_row: u64, limit: Option<u64>) -> DataFileTask {
        let rows = FileRow(self.rows.start.max(first_row))..FileRow(self.rows.end);
        let mut selection = RowSelection::default();
        selection.keep(rows.into(), SkipReason::Merge);
        selection.exclude(self.passed_over.clone(), SkipReason::Merge);
        // The rows that are passed over include deleted ones and those of other steps.
        let rows = WantedRows::OfPass {
            selection,
            uncounted: &[SkipReason::Merge, SkipReason::Ranges, SkipReason::Limit],
        };
        DataFileTask { file: self.file.clone(), shape: shape.clone(), rows, limit }
    }
}
