//! Narrowing a file to some of its rows, so that any reading or merge of it sees only those.

use std::ops::Range;
use std::sync::Arc;

use pagehop_base::SkipReason;
use pagehop_row_ranges::{FileRow, RowSelection};
use roaring::RoaringTreemap;

use super::StoredFile;

/// The rows of `span` that are not `left_out`. The file's deletion vector applies as well.
#[derive(Clone, Debug)]
pub(crate) struct Subset {
    span: Range<u64>,
    left_out: Arc<RoaringTreemap>,
}

impl StoredFile {
    /// The rows from about its first wanted one to its last.
    pub(crate) fn span(&self) -> Range<u64> {
        self.subset.as_ref().map_or(0..self.rows, |subset| subset.span.clone())
    }

    /// How many rows are wanted, deleted ones included.
    pub(crate) fn wanted_rows(&self) -> u64 {
        let Some(Subset { span, left_out }) = &self.subset else { return self.rows };
        span.end - span.start - left_out.range_cardinality(span.clone())
    }

    /// Those rows themselves.
    pub(crate) fn wanted(&self) -> RoaringTreemap {
        let mut rows = RoaringTreemap::new();
        rows.insert_range(self.span());
        rows - &*self.left_out()
    }

    /// About how many bytes its span has.
    pub(crate) fn wanted_bytes(&self) -> u64 {
        let Some(Subset { span, .. }) = &self.subset else { return self.size };
        (u128::from(self.size) * u128::from(span.end - span.start) / u128::from(self.rows.max(1))) as u64
    }

    /// The file with only those of its wanted rows that are in `rows`.
    pub(crate) fn within(self: &Arc<Self>, rows: Range<u64>) -> Arc<Self> {
        let span = self.span();
        if rows.start <= span.start && span.end <= rows.end {
            return self.clone();
        }
        let start = rows.start.clamp(span.start, span.end);
        self.narrowed(start..rows.end.clamp(start, span.end), self.left_out())
    }

    /// The same, for rows that need not be next to each other.
    pub(crate) fn only(self: &Arc<Self>, rows: &RoaringTreemap) -> Arc<Self> {
        let (Some(first), Some(last)) = (rows.min(), rows.max()) else { return self.within(0..0) };
        let mut others = RoaringTreemap::new();
        others.insert_range(first..=last);
        others -= rows;
        self.within(first..last + 1).without(&others)
    }

    /// The file with its span going on to the row before `end`.
    pub(crate) fn widened_to(&self, end: u64) -> Arc<Self> {
        self.narrowed(self.span().start..end, self.left_out())
    }

    /// The file without these rows.
    pub(crate) fn without(self: &Arc<Self>, rows: &RoaringTreemap) -> Arc<Self> {
        if rows.is_empty() {
            return self.clone();
        }
        self.narrowed(self.span(), Arc::new(&*self.left_out() | rows))
    }

    /// Narrows `selection` to the wanted rows.
    pub(crate) fn select(&self, selection: &mut RowSelection) {
        let Some(Subset { span, left_out }) = &self.subset else { return };
        selection.keep((FileRow(span.start)..FileRow(span.end)).into(), SkipReason::Ranges);
        if !left_out.is_empty() {
            selection.exclude(RoaringTreemap::clone(left_out).into(), SkipReason::Ranges);
        }
    }

    fn left_out(&self) -> Arc<RoaringTreemap> {
        self.subset.as_ref().map(|subset| subset.left_out.clone()).unwrap_or_default()
    }

    fn narrowed(&self, span: Range<u64>, left_out: Arc<RoaringTreemap>) -> Arc<Self> {
        Arc::new(Self { subset: Some(Subset { span, left_out }), ..self.clone() })
    }
}
