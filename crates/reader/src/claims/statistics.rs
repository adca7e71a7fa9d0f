//! Which bounds and counts to believe.

use pagehop_decode::Physical;
use pagehop_predicate::{Bounds, Domain, Key};
use parquet::basic::{ColumnOrder, SortOrder, Type};

use super::key_of;
use crate::FileMetadata;
use crate::file::ChunkClaims;
use crate::schema::LeafColumn;

/// What a footer or a column index says about some rows of one column.
pub(super) struct RawStatistics<'a> {
    pub(super) rows: u64,
    pub(super) min: Option<&'a [u8]>,
    pub(super) max: Option<&'a [u8]>,
    pub(super) nulls: Option<u64>,
    pub(super) nans: Option<u64>,
}

/// Turns one column's claims into [`Bounds`], leaving out whatever may mislead.
pub(crate) struct BoundsReader<'a> {
    pub(super) column: &'a LeafColumn,
    pub(super) stored_type: Type,
    /// Why the column's minima and maxima are ignored, if they are.
    pub(crate) bounds_ignored: Option<&'static str>,
    pub(super) trusts_null_counts: bool,
}

impl<'a> BoundsReader<'a> {
    /// Believes what a scan may.
    pub(crate) fn new(file: &FileMetadata, column: &'a LeafColumn) -> Self {
        let mut reader = Self::for_checking(file, column);
        reader.trusts_null_counts &= !file.writer.miscounts_nulls();
        reader
    }

    /// Also takes the null counts of a writer that is known to get some wrong, which other readers believe.
    pub(crate) fn for_checking(file: &FileMetadata, column: &'a LeafColumn) -> Self {
        let descriptor = &file.leaves()[column.index];
        // Within lists, writers count nulls in different ways.
        let trusts_null_counts = column.leaf.max_repetition == 0
            && (descriptor.path().parts().len() == 1 || file.writer.counts_nulls_of_ancestors());
        Self {
            column,
            stored_type: descriptor.physical_type(),
            bounds_ignored: reason_to_ignore_bounds(file, column),
            trusts_null_counts,
        }
    }

    /// What the footer says of a chunk of `rows` rows. `None` if it contradicts itself.
    pub(crate) fn chunk_bounds(&self, chunk: &ChunkClaims, rows: u64) -> Option<Bounds> {
        let statistics = &chunk.statistics;
        if self.trusts_null_counts
            && let (Some(nulls), Some(levels)) = (statistics.nulls, chunk.definition_levels)
            && levels.entries == rows
            && levels.count == usize::from(self.column.leaf.max_definition) + 1
            && nulls != rows - levels.entries_at_last
        {
            return None;
        }
        let [min, max] = match &statistics.bounds {
            [None, None] if has_legacy_order(self.column) => &statistics.signed_bounds,
            bounds => bounds,
        };
        self.bounds(&RawStatistics {
            rows,
            min: min.as_deref(),
            max: max.as_deref(),
            nulls: statistics.nulls,
            nans: statistics.nans,
        })
    }

    /// `None` if the claim contradicts itself.
    pub(super) fn bounds(&self, claim: &RawStatistics) -> Option<Bounds> {
        // Such a column is all null, whatever values the writer stored and counted.
        if self.column.domain == Domain::Null {
            return Some(Bounds::UNKNOWN);
        }
        let is_optional = self.column.leaf.max_definition > 0;
        let (min, max) = self.keys(claim).unwrap_or((None, None));
        if min.is_some() && max.is_some() && min > max {
            return None;
        }
        let nulls = if self.trusts_null_counts { claim.nulls } else { None };
        let most_nulls = if is_optional { claim.rows } else { 0 };
        if nulls.is_some_and(|nulls| nulls > most_nulls) {
            return None;
        }
        let is_all_null = nulls == Some(claim.rows);
        if is_all_null && claim.max.is_some_and(|max| !max.is_empty()) {
            return None;
        }
        Some(Bounds {
            min,
            max,
            may_hold_null: is_optional && nulls != Some(0),
            may_hold_value: !is_all_null,
            may_hold_nan: self.column.domain == Domain::Float && !is_all_null && claim.nans != Some(0),
        })
    }

    /// The minimum and the maximum, as far as they are given. `None` if neither is to be believed.
    fn keys(&self, claim: &RawStatistics) -> Option<(Option<Key>, Option<Key>)> {
        if self.bounds_ignored.is_some() {
            return None;
        }
        let min = match claim.min {
            Some(stored) => Some(self.bound(stored)?),
            None => None,
        };
        let max = match claim.max {
            Some(stored) => Some(self.bound(stored)?),
            None => None,
        };
        let Some(end) = self.column.leaf.rebased_below().map(Key::int) else { return Some((min, max)) };
        // A change of calendar moves values, but never to or from beyond `end`.
        Some((min.filter(|min| *min >= end), max.map(|max| max.max(end))))
    }

    /// `None` if `stored` is no value of the column, or is NaN. Once a writer has taken NaN for one
    /// bound, its comparisons for the other were void too.
    fn bound(&self, stored: &[u8]) -> Option<Key> {
        let key = key_of(self.column, stored)?;
        let is_nan = self.column.domain == Domain::Float && key == Key::float(f64::NAN);
        if is_nan { None } else { Some(key) }
    }
}

fn is_stored_as_bytes(column: &LeafColumn) -> bool {
    matches!(column.leaf.physical, Physical::ByteArray | Physical::Fixed(_))
}

/// Whether comparing as old writers did, with signs, gives the column's true order.
fn has_legacy_order(column: &LeafColumn) -> bool {
    !is_stored_as_bytes(column) && !column.leaf.data_type.is_unsigned_integer()
}

fn reason_to_ignore_bounds(file: &FileMetadata, column: &LeafColumn) -> Option<&'static str> {
    if column.leaf.physical == Physical::Int96 {
        return Some("writers disagree on the order of INT96");
    }
    if matches!(column.domain, Domain::Null | Domain::Unordered) {
        return Some("the type has no order");
    }
    let order = file.column_order(column.index);
    if matches!(order, Some(ColumnOrder::UNKNOWN | ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::UNDEFINED))) {
        return Some("their order is unknown");
    }
    if has_legacy_order(column) {
        return None;
    }
    if matches!(order, None | Some(ColumnOrder::UNDEFINED)) {
        return Some("the file does not declare their order");
    }
    if file.writer.compares_all_as_signed() {
        return Some("this writer compared the values as signed");
    }
    let is_decimal_bytes = is_stored_as_bytes(column) && matches!(column.domain, Domain::Exact { .. });
    if is_decimal_bytes && file.writer.misorders_decimal_bytes() {
        return Some("this writer misordered decimals");
    }
    if is_decimal_bytes && column.leaf.physical == Physical::ByteArray {
        return Some("writers may truncate such decimals");
    }
    None
}

/// What a leaf's bounds say of the struct or list above it that exists from level `defined` on.
pub(crate) fn bounds_of_ancestor(leaf: &Bounds, defined: u8) -> Bounds {
    Bounds { may_hold_null: defined > 0 && leaf.may_hold_null, ..Bounds::UNKNOWN }
}
