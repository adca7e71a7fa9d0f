//! Narrowing one row group's rows: by the footer, then by bloom filters and page indexes.
//!
//! [`Pruning::new`] applies the footer. [`Pruning::apply_indexes`] then goes through the [`Step`]s,
//! each of which may have to wait for bytes, and [`Pruning::into_plan`] applies the page bounds.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Fetched, Result, SkipReason};
use pagehop_predicate::{Bounds, Verdict};
use pagehop_row_ranges::{Matches, RowRanges, Selection};

use super::GroupPlan;
use super::chunk::PrunedChunk;
use super::group::CertainRows;
use crate::Scan;
use crate::binding::{ScanTest, Tested};
use crate::cache::ChunkId;
use crate::claims::{self, BloomFilter, BoundsReader, ColumnIndexError};
use crate::file::{ChunkClaims, ChunkLayout, ClaimedRange};
use crate::schema::LeafColumn;

/// A row group on its way to a plan.
pub(super) struct Pruning {
    scan: Arc<Scan>,
    group: usize,
    selection: Selection,
    /// For each of the scan's columns, decoded when first needed.
    claims: Vec<OnceCell<Box<ChunkClaims>>>,
    /// For each test, what is known of the whole row group.
    verdicts: Vec<Verdict>,
    /// For each of the scan's columns. Empty if the footer alone ruled the row group out.
    chunks: Vec<PrunedChunk>,
    step: Step,
}

/// What is to be applied next. Bloom filters come first, since they may make the indexes needless.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    BloomFilters,
    PageIndexes,
    Done,
}

impl Pruning {
    /// Applies all that needs no read.
    pub(super) fn new(scan: Arc<Scan>, group: usize, limit: u64) -> Result<Self> {
        let mut selection = Selection::of(scan.file.group_rows(group), &scan.rows);
        if limit == 0 {
            selection.truncate(0);
        }
        let claims = scan.binding.columns.iter().map(|_| OnceCell::new()).collect();
        let mut this = Self {
            scan,
            group,
            selection,
            claims,
            verdicts: Vec::new(),
            chunks: Vec::new(),
            step: Step::BloomFilters,
        };
        if !this.is_ruled_out() {
            this.apply_statistics();
        }
        if this.verdict_on_group() == Verdict::Always && limit < this.row_count() {
            this.selection.truncate(limit);
        }
        if !this.is_ruled_out() {
            this.check_chunks()?;
        }
        Ok(this)
    }

    fn apply_statistics(&mut self) {
        for test in &self.scan.binding.tests {
            let verdict = match self.chunk_bounds(test.column()) {
                Some(bounds) => self.verdict(test, &bounds),
                None => Verdict::Maybe,
            };
            self.verdicts.push(verdict);
        }
        self.apply_verdicts(SkipReason::Statistics);
    }

    fn check_chunks(&mut self) -> Result<()> {
        self.chunks.reserve_exact(self.claims.len());
        for (index, column) in self.scan.binding.columns.iter().enumerate() {
            let layout =
                ChunkLayout::new(&self.scan.file, &column.stored, self.claims(index), self.row_count())
                    .map_err(|error| error.in_column(&column.stored.path))?;
            self.chunks.push(PrunedChunk { layout, locations: None, page_bounds: None });
        }
        Ok(())
    }

    fn stored(&self, column: usize) -> &LeafColumn {
        &self.scan.binding.columns[column].stored
    }

    fn row_count(&self) -> u64 {
        self.selection.group_row_count()
    }

    /// How many rows are sure to be returned, going by the footer.
    pub(super) fn certain_rows(&self) -> u64 {
        if self.verdict_on_group() == Verdict::Always {
            self.selection.live_rows_in(self.selection.group())
        } else {
            0
        }
    }

    /// About how much memory waiting for its indexes takes.
    pub(super) fn index_len(&self) -> u64 {
        /// What a row group or a chunk takes besides its indexes.
        const OVERHEAD: u64 = 256;
        if self.chunks.is_empty() {
            return OVERHEAD;
        }
        let len = |claim: ClaimedRange| claim.len.map_or(0, |len| len.clamp(0, 1 << 30) as u64);
        let mut total = OVERHEAD;
        for column in 0..self.chunks.len() {
            total += OVERHEAD + 2 * len(self.claims(column).offset_index);
        }
        for test in &self.scan.binding.tests {
            // Of most bloom filters only a block is read, but an encrypted one is read whole.
            let chunk = self.claims(test.column());
            let divisor = if chunk.cipher().is_some() { 1 } else { 16 };
            total += len(chunk.bloom_filter) / divisor;
        }
        total
    }

    pub(super) fn is_ruled_out(&self) -> bool {
        !self.selection.wants_any(self.selection.group())
    }

    fn claims(&self, column: usize) -> &ChunkClaims {
        self.claims[column]
            .get_or_init(|| Box::new(self.scan.file.chunk(self.group, self.stored(column).index)))
    }

    fn bounds_reader(&self, column: usize) -> BoundsReader<'_> {
        BoundsReader::new(&self.scan.file, self.stored(column))
    }

    /// `None` if the footer is not to be believed on this chunk.
    fn chunk_bounds(&self, column: usize) -> Option<Bounds> {
        if !self.scan.binding.use_indexes {
            return None;
        }
        self.bounds_reader(column).chunk_bounds(self.claims(column), self.row_count())
    }

    /// The verdict of a test on some rows, from the `bounds` of its leaf.
    fn verdict(&self, ScanTest { test, .. }: &ScanTest, bounds: &Bounds) -> Verdict {
        let Tested { column, defined } = test.column;
        if defined < self.stored(column).leaf.max_definition {
            test.verdict(&claims::bounds_of_ancestor(bounds, defined))
        } else {
            test.verdict(bounds)
        }
    }

    fn verdict_on_group(&self) -> Verdict {
        let of_test = |&test: &usize| self.verdicts.get(test).copied().unwrap_or(Verdict::Maybe);
        let of_stages = self.scan.binding.stages.iter().map(|stage| stage.filter.verdict(&of_test));
        of_stages.min().unwrap_or(Verdict::Always)
    }

    fn apply_verdicts(&mut self, reason: SkipReason) {
        if self.verdict_on_group() == Verdict::Never {
            self.selection.narrow(&RowRanges::default(), reason);
        }
    }

    /// Applies the bloom filters, then loads the page indexes of what is left.
    pub(super) fn apply_indexes(&mut self, even_if_all_wanted: bool, fetched: &mut Fetched) -> Poll<()> {
        if self.step == Step::BloomFilters {
            if self.wants_indexes(even_if_all_wanted) {
                ready!(self.probe_bloom_filters(fetched));
            }
            self.step = Step::PageIndexes;
        }
        if self.step == Step::PageIndexes {
            if self.wants_indexes(even_if_all_wanted) {
                ready!(self.load_page_indexes(fetched));
            }
            self.step = Step::Done;
        }
        Poll::Ready(())
    }

    fn wants_indexes(&self, even_if_all_wanted: bool) -> bool {
        self.scan.binding.use_indexes
            && !self.is_ruled_out()
            && (even_if_all_wanted || !self.wants_every_row())
    }

    fn wants_every_row(&self) -> bool {
        self.verdict_on_group() == Verdict::Always
            && self.selection.live_rows_in(self.selection.group()) == self.row_count()
    }

    fn probe_bloom_filters(&mut self, fetched: &mut Fetched) -> Poll<()> {
        let mut progress = Poll::Ready(());
        for (index, test) in self.scan.binding.tests.iter().enumerate() {
            match self.may_match(test, self.verdicts[index], fetched) {
                Poll::Pending => progress = Poll::Pending,
                Poll::Ready(false) => self.verdicts[index] = Verdict::Never,
                Poll::Ready(true) => {}
            }
        }
        ready!(progress);
        self.apply_verdicts(SkipReason::BloomFilter);
        Poll::Ready(())
    }

    /// False if a bloom filter shows that no value of the chunk passes `test`.
    fn may_match(&self, test: &ScanTest, so_far: Verdict, fetched: &mut Fetched) -> Poll<bool> {
        let chunk = self.claims(test.column());
        if so_far == Verdict::Maybe
            && chunk.bloom_filter.offset.is_some()
            && let Some(probes) =
                test.probes.get_or_init(|| claims::bloom_probes(self.stored(test.column()), &test.test))
            && let Some(filter) = ready!(BloomFilter::find(&self.scan.file, chunk, fetched))
        {
            return filter.may_hold_any(probes, fetched);
        }
        Poll::Ready(true)
    }

    /// Where the offset index and the column index of a chunk are, as far as they are of use.
    fn index_ranges(&self, column: usize, is_undecided: bool) -> [Option<Range<u64>>; 2] {
        let chunk = self.claims(column);
        let offsets = self.scan.file.checked_range(chunk.offset_index);
        // A footer that contradicts itself discredits the same writer's column index.
        if offsets.is_some() && is_undecided && self.chunk_bounds(column).is_some() {
            [offsets, self.scan.file.checked_range(chunk.column_index)]
        } else {
            [offsets, None]
        }
    }

    fn load_page_indexes(&mut self, fetched: &mut Fetched) -> Poll<()> {
        let mut is_undecided = vec![false; self.chunks.len()];
        if self.verdict_on_group() == Verdict::Maybe {
            for (test, verdict) in self.scan.binding.tests.iter().zip(&self.verdicts) {
                is_undecided[test.column()] |= *verdict == Verdict::Maybe;
            }
        }
        let mut ranges = Vec::with_capacity(2 * self.chunks.len());
        for (column, is_undecided) in is_undecided.into_iter().enumerate() {
            let [offsets, bounds] = self.index_ranges(column, is_undecided);
            if offsets.is_some() && self.take_cached_index(column, bounds.is_some()) {
                ranges.extend([None, None]);
            } else {
                ranges.extend([offsets, bounds]);
            }
        }
        let indexes = ready!(fetched.get_all(ranges));
        for (column, [offsets, bounds]) in indexes.as_chunks().0.iter().enumerate() {
            let Some(offsets) = offsets else { continue };
            if let Err(cause) = self.decode_page_index(column, offsets, bounds.as_deref()) {
                tracing::warn!(
                    row_group = self.group,
                    column = self.stored(column).path,
                    cause,
                    "reading in sequence"
                );
                self.scan.metrics().with(|metrics| metrics.indexes_rejected += 1);
            }
        }
        Poll::Ready(())
    }

    fn chunk_id(&self, column: usize) -> ChunkId {
        ChunkId::new(self.group, self.stored(column).index)
    }

    /// False unless the cache has, or had at an earlier poll, all that is wanted of a chunk's page index.
    fn take_cached_index(&mut self, column: usize, wants_bounds: bool) -> bool {
        if self.chunks[column].locations.is_some() {
            return true;
        }
        let Some(cache) = &self.scan.cache else { return false };
        let Some(locations) = cache.offset_index(self.chunk_id(column)) else { return false };
        if wants_bounds {
            let Some(bounds) = cache.page_bounds(self.chunk_id(column), self.stored(column)) else {
                return false;
            };
            self.chunks[column].page_bounds = Some(bounds);
        }
        self.chunks[column].locations = Some(locations);
        true
    }

    fn decode_page_index(
        &mut self,
        column: usize,
        offsets: &[u8],
        bounds: Option<&[u8]>,
    ) -> Result<(), String> {
        let layout = &self.chunks[column].layout;
        let locations = claims::page_locations(offsets, layout, self.row_count())?;
        // Reading would show this too, but then the chunk could no longer be fetched ahead.
        if locations.has_gap_after_every_page(layout.bytes.end) {
            return Err("the offset index's sizes seem to leave out the pages' headers".to_owned());
        }
        if layout.page_counts.is_some_and(|counts| counts.all > locations.pages().len()) {
            return Err("the offset index lists fewer pages than the footer counts".to_owned());
        }
        let bounds = bounds.map(|bytes| {
            claims::page_bounds(bytes, &self.bounds_reader(column), self.claims(column), &locations)
        });
        if bounds == Some(Err(ColumnIndexError::PageCount)) {
            return Err("the offset index and the column index list different pages".to_owned());
        }
        if let Some(Err(ColumnIndexError::ContradictsFooter(_))) = bounds {
            self.forget_verdicts(column);
        }
        let locations = Arc::new(locations);
        let bounds = bounds.and_then(Result::ok).map(Arc::from);
        if let Some(cache) = &self.scan.cache {
            cache.keep_offset_index(self.chunk_id(column), &locations);
            if let Some(bounds) = &bounds {
                cache.keep_page_bounds(self.chunk_id(column), self.stored(column), bounds);
            }
        }
        let chunk = &mut self.chunks[column];
        chunk.locations = Some(locations);
        chunk.page_bounds = bounds;
        Ok(())
    }

    fn forget_verdicts(&mut self, column: usize) {
        for (test, verdict) in self.scan.binding.tests.iter().zip(&mut self.verdicts) {
            if test.column() == column {
                *verdict = Verdict::Maybe;
            }
        }
    }

    /// The rows that may pass a test and that must, page by page if that says more than the footer has.
    fn matches(&self, index: usize) -> Matches {
        let test = &self.scan.binding.tests[index];
        let verdict = self.verdicts[index];
        if verdict == Verdict::Maybe
            && let PrunedChunk { locations: Some(locations), page_bounds: Some(bounds), .. } =
                &self.chunks[test.column()]
        {
            let pages = locations.pages().iter().zip(bounds.iter());
            return Matches::from_pages(
                pages.map(|(page, bounds)| (page.rows.clone(), self.verdict(test, bounds))),
            );
        }
        Matches::from_pages([(self.selection.group(), verdict)])
    }

    /// Drops all rows, which the statistics show to fail a filter that was added later.
    pub(super) fn rule_out(&mut self) {
        self.selection.narrow(&RowRanges::default(), SkipReason::Statistics);
    }

    /// The rows that may pass, by all that has been loaded.
    pub(super) fn possible_rows(&self) -> RowRanges {
        let mut possible = self.selection.ranges().clone();
        if !self.is_ruled_out() {
            for stage in &self.scan.binding.stages {
                let matches =
                    Matches::of_filter(&stage.filter, &self.selection.group(), &|&test| self.matches(test));
                possible = possible.intersection(&matches.possible);
            }
        }
        possible
    }

    /// Applies the page indexes, and takes the rows that are certain to be returned off `limit`.
    pub(super) fn into_plan(mut self, limit: &mut u64) -> GroupPlan {
        let mut certain = CertainRows::default();
        if !self.is_ruled_out() {
            let binding = &self.scan.binding;
            let by_test: Vec<_> = (0..binding.tests.len()).map(|test| self.matches(test)).collect();
            for stage in &binding.stages {
                let group = self.selection.group();
                let matches = Matches::of_filter(&stage.filter, &group, &|&test| by_test[test].clone());
                self.selection.narrow(&matches.possible, SkipReason::PageIndex);
                stage.filter.for_each_leaf(&mut |&test| {
                    if binding.tests[test].column() < binding.output_columns {
                        certain.to_check.push((test, matches.certain.intersection(&by_test[test].certain)));
                    }
                });
                certain.by_stage.push(matches.certain);
            }
        }
        *limit = limit.saturating_sub(self.certain_rows());
        GroupPlan::new(self.scan, self.group, self.selection, certain, self.chunks)
    }
}
