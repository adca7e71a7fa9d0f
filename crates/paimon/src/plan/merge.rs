//! Runs that are merged, and their division by key range.
//!
//! A planner opens no file, so it does not know where the keys lie. It cuts one run into equal numbers of rows, and
//! names each edge as "the key of that row". Whoever reads a piece looks those keys up, and finds them in the other
//! runs by their page indexes.

use std::ops::Range;
use std::sync::Arc;

use pagehop_dataset::{MIN_ROWS_FOR_THREADS, Packable, SPLITS_PER_THREAD, Share};
use pagehop_paimon_format::{Field, TableSchema};
use pagehop_predicate::Domain;

use super::bucket_keys::keys_passing;
use crate::data_file::{StoredFile, Tuple};
use crate::query::{BoundQuery, FileSchemas};

/// Every piece opens every run, and reads part of a page of each column in vain. With this many rows from each run,
/// that is a few percent of its work.
const CHEAP_PIECE_ROWS_PER_RUN: u64 = 400_000;

/// A piece with less than a page from each run decodes mostly the rows of others. Most writers end a page at so many.
const PAGE_ROWS: u64 = 20_000;
/// So many pieces multiply the work by no more than this, and let some cores share even a merge of very many runs.
const ALWAYS_ALLOWED_PIECES: u64 = 16;
/// The whole of a merge, in the unit of [`KeyRange::billionths`].
const BILLION: u32 = 1_000_000_000;

/// The files of each sorted run.
pub(crate) type Runs = Vec<Vec<Arc<StoredFile>>>;

/// Sorted runs whose keys overlap.
#[derive(Clone, Debug)]
pub(crate) struct Merge {
    /// A piece keeps the numbers of the runs, so some may be empty.
    pub(crate) runs: Runs,
    /// The keys to read, if not all.
    pub(crate) range: Option<KeyRange>,
    /// The run to cut it along, if it may be cut.
    pivot: Option<usize>,
}

/// The keys from that of one row up to, and without, that of another.
///
/// Both rows are of one run, and are counted through all its files, deleted rows included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyRange {
    pub(crate) run: usize,
    /// `None` is below every key.
    pub(crate) start: Option<u64>,
    /// `None` is above every key.
    pub(crate) end: Option<u64>,
    /// About how many billionths of the merge's files lie in it.
    pub(crate) billionths: u32,
}

impl Merge {
    pub(crate) fn new(runs: Runs) -> Self {
        Self::in_range(runs, None)
    }

    pub(crate) fn in_range(runs: Runs, range: Option<KeyRange>) -> Self {
        Self { runs, range, pivot: None }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Arc<StoredFile>> {
        self.runs.iter().flatten()
    }

    /// Whether the keys that it knows rise within each run, and its range names rows that there are.
    pub(crate) fn is_consistent(&self) -> bool {
        let rises = |run: &Vec<Arc<StoredFile>>| {
            let ranges: Vec<_> = run.iter().filter_map(|file| file.keys.as_ref()).collect();
            ranges.iter().all(|keys| !keys.is_empty()) && ranges.is_sorted_by(|a, b| a.end() < b.start())
        };
        let has_rows = |range: KeyRange| {
            let is_ordered = range.start.zip(range.end).is_none_or(|(start, end)| start <= end);
            let has_ends = |run: &Vec<_>| {
                [range.start, range.end].into_iter().flatten().all(|row| KeyRange::locate(run, row).is_some())
            };
            is_ordered && self.runs.get(range.run).is_some_and(has_ends)
        };
        self.runs.iter().all(rises) && self.range.is_none_or(has_rows)
    }

    /// Lets it be cut along the longest run that `may_lead`, or along the one that it has been cut by.
    pub(crate) fn allow_cutting(&mut self, may_lead: impl Fn(usize) -> bool) {
        if self.files().any(|file| file.keys.is_none()) {
            return;
        }
        let leading = (0..self.runs.len()).filter(|&run| may_lead(run));
        let longest = leading.max_by_key(|&run| sum(&self.runs[run], StoredFile::wanted_rows));
        self.pivot = self.range.map(|range| range.run).or(longest);
    }

    /// About how much of its files' `amount` lies in its range.
    pub(crate) fn amount(&self, amount: impl Fn(&StoredFile) -> u64) -> u64 {
        self.amount_of_runs(|_| true, amount)
    }

    /// The same for only some of its runs.
    pub(crate) fn amount_of_runs(
        &self,
        counts: impl Fn(usize) -> bool,
        amount: impl Fn(&StoredFile) -> u64,
    ) -> u64 {
        let counted = (0..self.runs.len()).filter(|&run| counts(run));
        let whole = counted.map(|run| sum(&self.runs[run], &amount)).fold(0, u64::saturating_add);
        let Some(range) = self.range else { return whole };
        (u128::from(whole) * u128::from(range.billionths.min(BILLION)) / u128::from(BILLION)) as u64
    }

    /// The rows of `run` that lie in its range. If it has one, that is the range's run.
    fn rows_along(&self, run: usize) -> Range<u64> {
        let all = wanted_span(&self.runs[run]);
        let Some(range) = self.range else { return all };
        let start = range.start.unwrap_or(all.start);
        start..range.end.unwrap_or(all.end).max(start)
    }
}

impl Packable for Merge {
    fn stored_bytes(&self) -> u64 {
        self.amount(StoredFile::wanted_bytes)
    }

    fn divisible_rows(&self) -> Option<u64> {
        let rows = self.rows_along(self.pivot?);
        Some(rows.end - rows.start)
    }

    fn share(&self, share: Share) -> Self {
        let pivot = self.pivot.expect("only a divisible merge is cut");
        let rows = self.rows_along(pivot);
        let part = share.part_of(rows.end - rows.start);
        let mut range =
            self.range.unwrap_or(KeyRange { run: pivot, start: None, end: None, billionths: BILLION });
        if share.number > 0 {
            range.start = Some(rows.start + part.start);
        }
        if share.number + 1 < share.of {
            range.end = Some(rows.start + part.end);
        }
        self.piece(range, share.len_of(self.stored_bytes()))
    }

    fn max_shares(&self) -> u64 {
        let rows_per_run = self.amount(StoredFile::wanted_rows) / self.runs.len().max(1) as u64;
        (rows_per_run / PAGE_ROWS).max(ALWAYS_ALLOWED_PIECES)
    }
}

impl Merge {
    /// The merge of `range`, with only the files that may have a key in it. About `bytes` of those do.
    fn piece(&self, mut range: KeyRange, bytes: u64) -> Self {
        let pivot = &self.runs[range.run];
        let first = range.start.and_then(|row| KeyRange::locate(pivot, row));
        let last = range.end.and_then(|row| KeyRange::locate(pivot, row));
        let lowest = first.map(|(file, _)| pivot[file].keys().start());
        let highest = last.map(|(file, _)| pivot[file].keys().end());
        let runs: Runs = self.runs.iter().map(|run| overlapping(run, lowest, highest).to_vec()).collect();

        let rows_dropped = sum(&pivot[..first.map_or(0, |(file, _)| file)], |file| file.rows);
        range.start = range.start.map(|row| row - rows_dropped);
        range.end = range.end.map(|row| row - rows_dropped);
        let all_bytes =
            runs.iter().map(|run| sum(run, StoredFile::wanted_bytes)).fold(0, u64::saturating_add);
        range.billionths =
            (u128::from(bytes.min(all_bytes)) * u128::from(BILLION) / u128::from(all_bytes.max(1))) as u32;
        Self::in_range(runs, Some(range))
    }
}

impl KeyRange {
    /// The file of `run` that has one of its rows, and that row's position in the file.
    pub(crate) fn locate(run: &[Arc<StoredFile>], mut row: u64) -> Option<(usize, u64)> {
        for (position, file) in run.iter().enumerate() {
            if row < file.rows {
                return Some((position, row));
            }
            row -= file.rows;
        }
        None
    }
}

fn overlapping<'a>(
    run: &'a [Arc<StoredFile>],
    lowest: Option<&Tuple>,
    highest: Option<&Tuple>,
) -> &'a [Arc<StoredFile>] {
    let run = &run[run.partition_point(|file| lowest.is_some_and(|key| file.keys().end() < key))..];
    &run[..run.partition_point(|file| highest.is_none_or(|key| file.keys().start() <= key))]
}

/// A run's rows from its first wanted one to its last.
fn wanted_span(run: &[Arc<StoredFile>]) -> Range<u64> {
    let Some((last, others)) = run.split_last() else { return 0..0 };
    run[0].span().start..sum(others, |file| file.rows).saturating_add(last.span().end)
}

fn sum(files: &[Arc<StoredFile>], amount: impl Fn(&StoredFile) -> u64) -> u64 {
    files.iter().map(|file| amount(file)).fold(0, u64::saturating_add)
}

/// Whether predicates order the keys of all these files as a merge does.
pub(crate) fn has_dependable_key_order(schema: &TableSchema, file_schemas: &FileSchemas) -> bool {
    let is_dependable = |key: &Field| {
        let has_same_type =
            |older: &TableSchema| older.field_by_id(key.id).is_some_and(|old| old.ty.kind == key.ty.kind);
        // A predicate takes -0.0 for 0.0.
        !matches!(key.ty.domain(), Domain::Float | Domain::Unordered)
            && file_schemas.values().all(|older| has_same_type(older))
    };
    let keys = schema.key_fields();
    !keys.is_empty() && keys.into_iter().all(is_dependable)
}

/// Whether the merges of this query can be cut, and are worth it.
pub(crate) fn may_divide(bound: &BoundQuery, file_schemas: &FileSchemas) -> bool {
    // A file is ignored once and for all its rows.
    let stays_whole = bound.schema.options().ignores_files() || bound.query.limit.is_some();
    if stays_whole || !bound.query.use_indexes || !has_dependable_key_order(&bound.schema, file_schemas) {
        return false;
    }
    // A query for a few keys would spend more on finding the edges than on its rows.
    keys_passing(bound, &bound.schema.key_fields()[..1]).is_none()
}

/// `parts` with their merges cut, so that there is work for all `threads`. The pieces are not cut again.
pub(crate) fn cut_for_threads<P: Packable>(
    parts: Vec<P>,
    threads: usize,
    merge_of: impl Fn(&P) -> Option<&Merge>,
) -> Vec<P> {
    let total_bytes = parts.iter().map(P::stored_bytes).fold(0, u64::saturating_add);
    let thread_bytes = total_bytes.div_ceil(threads as u64).max(1);
    let mut pieces = Vec::with_capacity(parts.len());
    for part in parts {
        let (Some(merge), Some(leading_rows)) = (merge_of(&part), part.divisible_rows()) else {
            pieces.push(part);
            continue;
        };
        // Each thread needs a piece. More of them let the threads end together, if they cost little.
        let bytes = part.stored_bytes();
        let rows = merge.amount(StoredFile::wanted_rows);
        let needed = bytes.div_ceil(thread_bytes).max(1);
        let even = bytes.saturating_mul(SPLITS_PER_THREAD).div_ceil(thread_bytes);
        let cheap = rows / (merge.runs.len() as u64 * CHEAP_PIECE_ROWS_PER_RUN).max(1);
        let rounds = (even.min(cheap) / needed).max(1);
        let most = (rows / MIN_ROWS_FOR_THREADS).min(leading_rows).min(part.max_shares());
        let count = (needed * rounds).min(most).max(1);
        pieces.extend((0..count).map(|number| part.share(Share::new(number, count))));
    }
    pieces
}
