//! Narrowing one row group's rows: by the footer, then by bloom filters and page indexes.

use std::cell::OnceCell;
use std::sync::Arc;
use std::task::{Poll, ready};

use pagehop_base::{Fetched, Result, SkipReason};
use pagehop_predicate::{Bounds, Verdict};
use pagehop_read_plan::PageLocations;
use pagehop_row_ranges::{Matches, RowRanges, Selection};

use super::GroupPlan;
use crate::Scan;
use crate::binding::ScanTest;
use crate::claims::{self, Believer, BloomFilter, ColumnIndexFault};
use crate::file::{ChunkClaims, ChunkLayout, Place};

pub(super) struct Pruning {
    scan: Arc<Scan>,
    group: usize,
    selection: Selection,
    /// For each of the scan's columns, decoded when first needed.
    claims: Vec<OnceCell<Box<ChunkClaims>>>,
    /// For each test, what is known of the whole row group.
    verdicts: Vec<Verdict>,
    /// For each of the scan's columns. Empty if the footer alone ruled the row group out.
    chunks: Vec<Chunk>,
    has_probed: bool,
}

struct Chunk {
    layout: ChunkLayout,
    locations: Option<PageLocations>,
    /// One for each of `locations`.
    page_bounds: Option<Vec<Bounds>>,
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
            has_probed: false,
        };
        if !this.is_ruled_out() {
            let verdict = |test: &ScanTest| {
                this.chunk_bounds(test.test.column.column)
                    .map_or(Verdict::Maybe, |bounds| this.verdict(test, &bounds))
            };
            this.verdicts = this.scan.binding.tests.iter().map(verdict).collect();
            this.apply_verdicts(SkipReason::Statistics);
        }
        if this.verdict_on_group() == Verdict::Always && limit < this.row_count() {
            this.selection.truncate(limit);
        }
        if !this.is_ruled_out() {
            let chunks = this.scan.binding.columns.iter().enumerate().map(|(index, column)| {
                let layout =
                    ChunkLayout::new(&this.scan.file, &column.stored, this.claims(index), this.row_count());
                let layout = layout.map_err(|error| error.in_column(&column.stored.path))?;
                Ok(Chunk { layout, locations: None, page_bounds: None })
            });
            this.chunks = chunks.collect::<Result<_>>()?;
        }
        Ok(this)
    }

    fn row_count(&self) -> u64 {
        self.selection.group().end.0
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
        const UPKEEP: u64 = 256;
        let len = |place: Place| place.len.map_or(0, |len| len.clamp(0, 1 << 30) as u64);
        let indexes = (0..self.chunks.len()).map(|column| UPKEEP + 2 * len(self.claims(column).offset_index));
        // Of most bloom filters only a block is read.
        let tests = self.scan.binding.tests.iter().filter(|_| !self.chunks.is_empty());
        let blooms = tests.map(|test| len(self.claims(test.test.column.column).bloom_filter) / 16);
        UPKEEP + indexes.chain(blooms).sum::<u64>()
    }

    fn is_ruled_out(&self) -> bool {
        !self.selection.wants_any(self.selection.group())
    }

    fn claims(&self, column: usize) -> &ChunkClaims {
        self.claims[column].get_or_init(|| {
            Box::new(self.scan.file.chunk(self.group, self.scan.binding.columns[column].stored.index))
        })
    }

    fn believer(&self, column: usize) -> Believer<'_> {
        Believer::new(&self.scan.file, &self.scan.binding.columns[column].stored)
    }

    /// `None` if the footer is not to be believed on this chunk.
    fn chunk_bounds(&self, column: usize) -> Option<Bounds> {
        self.scan
            .binding
            .use_indexes
            .then(|| self.believer(column).chunk_bounds(self.claims(column), self.row_count()))?
    }

    fn verdict(&self, ScanTest { test, .. }: &ScanTest, bounds: &Bounds) -> Verdict {
        let stored = &self.scan.binding.columns[test.column.column].stored;
        match test.column.defined < stored.leaf.max_definition {
            true => test.verdict(&claims::bounds_of_ancestor(bounds, test.column.defined)),
            false => test.verdict(bounds),
        }
    }

    fn verdict_on_group(&self) -> Verdict {
        let of_test = |&test: &usize| self.verdicts.get(test).copied().unwrap_or(Verdict::Maybe);
        self.scan
            .binding
            .stages
            .iter()
            .map(|stage| stage.filter.verdict(&of_test))
            .min()
            .unwrap_or(Verdict::Always)
    }

    fn apply_verdicts(&mut self, reason: SkipReason) {
        if self.verdict_on_group() == Verdict::Never {
            self.selection.narrow(&RowRanges::default(), reason);
        }
    }

    /// Applies the bloom filters, then loads the page indexes of what is left.
    pub(super) fn apply_indexes(&mut self, even_if_all_wanted: bool, fetched: &mut Fetched) -> Poll<()> {
        let wants_indexes = |this: &Self| {
            this.scan.binding.use_indexes
                && !this.is_ruled_out()
                && (even_if_all_wanted || !this.wants_every_row())
        };
        if !self.has_probed && wants_indexes(self) {
            ready!(self.probe_bloom_filters(fetched));
            self.has_probed = true;
        }
        if wants_indexes(self) { self.load_page_indexes(fetched) } else { Poll::Ready(()) }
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

    fn may_match(
        &self,
        ScanTest { test, probes, .. }: &ScanTest,
        so_far: Verdict,
        fetched: &mut Fetched,
    ) -> Poll<bool> {
        let (stored, chunk) =
            (&self.scan.binding.columns[test.column.column].stored, self.claims(test.column.column));
        let stored_forms = || {
            let keys = test.values.exceptions().filter(|_| !test.null && !test.values.starts_inside())?;
            keys.iter()
                .map(|key| claims::stored_forms(stored, key))
                .collect::<Option<Vec<_>>>()
                .map(|forms| forms.concat())
        };
        if so_far == Verdict::Maybe
            && chunk.bloom_filter.offset.is_some()
            && let Some(probes) = probes.get_or_init(stored_forms)
            && let Some(filter) = ready!(BloomFilter::find(&self.scan.file, chunk, fetched))
        {
            return filter.may_hold_any(probes, fetched);
        }
        Poll::Ready(true)
    }

    fn load_page_indexes(&mut self, fetched: &mut Fetched) -> Poll<()> {
        let mut is_undecided = vec![false; self.chunks.len()];
        for (ScanTest { test, .. }, verdict) in self.scan.binding.tests.iter().zip(&self.verdicts) {
            is_undecided[test.column.column] |= *verdict == Verdict::Maybe;
        }
        let ranges = |column: usize| {
            let (file, chunk) = (&self.scan.file, self.claims(column));
            let offsets = file.checked_range(chunk.offset_index);
            // A footer that contradicts itself discredits the same writer's column index.
            let wants_bounds =
                offsets.is_some() && is_undecided[column] && self.chunk_bounds(column).is_some();
            [offsets, file.checked_range(chunk.column_index).filter(|_| wants_bounds)]
        };
        let indexes = ready!(fetched.get_all((0..self.chunks.len()).flat_map(ranges)));
        for (column, [offsets, bounds]) in indexes.as_chunks().0.iter().enumerate() {
            let Some(offsets) = offsets else { continue };
            if let Err(cause) = self.decode_page_index(column, offsets, bounds.as_deref()) {
                tracing::warn!(
                    row_group = self.group,
                    column = self.scan.binding.columns[column].stored.path,
                    cause,
                    "reading in sequence"
                );
                self.scan.metrics().with(|metrics| metrics.indexes_rejected += 1);
            }
        }
        Poll::Ready(())
    }

    fn decode_page_index(
        &mut self,
        column: usize,
        offsets: &[u8],
        bounds: Option<&[u8]>,
    ) -> Result<(), String> {
        let locations = claims::page_locations(offsets, &self.chunks[column].layout, self.row_count())?;
        let bounds = bounds
            .map(|bytes| claims::page_bounds(bytes, &self.believer(column), self.claims(column), &locations));
        if bounds == Some(Err(ColumnIndexFault::PageCount)) {
            return Err("the offset index and the column index list different pages".to_owned());
        }
        let chunk = &mut self.chunks[column];
        (chunk.locations, chunk.page_bounds) = (Some(locations), bounds.and_then(Result::ok));
        Ok(())
    }

    fn matches(&self, index: usize) -> Matches {
        let (test, verdict) = (&self.scan.binding.tests[index], self.verdicts[index]);
        match &self.chunks[test.test.column.column] {
            Chunk { locations: Some(locations), page_bounds: Some(bounds), .. }
                if verdict == Verdict::Maybe =>
            {
                let pages = locations.pages().iter().zip(bounds);
                Matches::from_pages(
                    pages.map(|(page, bounds)| (page.rows.clone(), self.verdict(test, bounds))),
                )
            }
            _ => Matches::from_pages([(self.selection.group(), verdict)]),
        }
    }

    /// Applies the page indexes, and takes the rows that are certain to be returned off `limit`.
    pub(super) fn into_plan(mut self, limit: &mut u64) -> GroupPlan {
        let mut certain = Vec::new();
        if !self.is_ruled_out() {
            for stage in &self.scan.binding.stages {
                let matches =
                    Matches::of_filter(&stage.filter, &self.selection.group(), &|&test| self.matches(test));
                self.selection.narrow(&matches.possible, SkipReason::PageIndex);
                certain.push(matches.certain);
            }
        }
        *limit = limit.saturating_sub(self.certain_rows());
        let chunks = self.chunks.into_iter().map(|chunk| (chunk.layout, chunk.locations));
        GroupPlan::new(self.scan, self.group, self.selection, certain, chunks)
    }
}
