//! Which bounds and counts to believe.

use pagehop_decode::Physical;
use pagehop_predicate::{Bounds, Domain, Key};
use parquet::basic::{ColumnOrder, SortOrder, Type};

use super::key_of;
use crate::FileMetadata;
use crate::file::ChunkClaims;
use crate::schema::LeafColumn;

/// What a footer or a column index says about some rows of one column.
pub(super) struct Claim<'a> {
    pub(super) rows: u64,
    pub(super) min: Option<&'a [u8]>,
    pub(super) max: Option<&'a [u8]>,
    pub(super) nulls: Option<u64>,
    pub(super) nans: Option<u64>,
}

/// Turns one column's claims into [`Bounds`], leaving out whatever may mislead.
pub(crate) struct Believer<'a> {
    pub(super) column: &'a LeafColumn,
    pub(super) stored_type: Type,
    /// Why the column's minima and maxima are ignored, if they are.
    pub(crate) doubt: Option<&'static str>,
    /// Whether comparing as old writers did gives the column's true order.
    has_legacy_order: bool,
    pub(super) trusts_null_counts: bool,
}

impl<'a> Believer<'a> {
    pub(crate) fn new(file: &FileMetadata, column: &'a LeafColumn) -> Self {
        let leaf = &column.leaf;
        let is_bytes = matches!(leaf.physical, Physical::ByteArray | Physical::Fixed(_));
        let has_legacy_order = !is_bytes && !leaf.data_type.is_unsigned_integer();
        let is_decimal_bytes = is_bytes && matches!(column.domain, Domain::Exact { .. });
        let doubt = match file.column_order(column.index) {
            _ if leaf.physical == Physical::Int96 => Some("writers disagree on the order of INT96"),
            _ if matches!(column.domain, Domain::Null | Domain::Unordered) => Some("the type has no order"),
            Some(ColumnOrder::UNKNOWN | ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::UNDEFINED)) => {
                Some("their order is unknown")
            }
            _ if has_legacy_order => None,
            None | Some(ColumnOrder::UNDEFINED) => Some("the file does not declare their order"),
            _ if file.writer.compares_all_as_signed() => Some("this writer compared the values as signed"),
            _ if is_decimal_bytes && file.writer.misorders_decimal_bytes() => {
                Some("this writer misordered decimals")
            }
            _ if is_decimal_bytes && leaf.physical == Physical::ByteArray => {
                Some("writers may truncate such decimals")
            }
            _ => None,
        };
        let descriptor = &file.leaves()[column.index];
        // Within lists, writers count nulls in different ways.
        let trusts_null_counts = leaf.max_repetition == 0
            && (descriptor.path().parts().len() == 1 || file.writer.counts_nulls_of_ancestors());
        Self { column, stored_type: descriptor.physical_type(), doubt, has_legacy_order, trusts_null_counts }
    }

    /// What the footer says of a chunk of `rows` rows. `None` if it contradicts itself.
    pub(crate) fn chunk_bounds(&self, chunk: &ChunkClaims, rows: u64) -> Option<Bounds> {
        let statistics = &chunk.statistics;
        let [min, max] = match &statistics.bounds {
            [None, None] if self.has_legacy_order => &statistics.signed_bounds,
            bounds => bounds,
        };
        self.bounds(&Claim {
            rows,
            min: min.as_deref(),
            max: max.as_deref(),
            nulls: statistics.nulls,
            nans: statistics.nans,
        })
    }

    /// `None` if the claim contradicts itself.
    pub(super) fn bounds(&self, claim: &Claim) -> Option<Bounds> {
        let leaf = &self.column.leaf;
        let key = |stored: Option<&[u8]>| {
            stored.filter(|_| self.doubt.is_none()).map(|stored| key_of(self.column, stored))
        };
        let nan = (self.column.domain == Domain::Float).then(|| Key::float(f64::NAN));
        let (min, max) = match (key(claim.min), key(claim.max)) {
            (Some(None), _) | (_, Some(None)) => (None, None),
            // Once a writer has taken NaN for one bound, its comparisons for the other were void too.
            (min, max) if nan.is_some() && [&min, &max].contains(&&Some(nan.clone())) => (None, None),
            (min, max) => (min.flatten(), max.flatten()),
        };
        let nulls = claim.nulls.filter(|_| self.trusts_null_counts);
        let is_all_null = nulls == Some(claim.rows);
        let is_contradictory = min.is_some() && max.is_some() && min > max
            || nulls.is_some_and(|nulls| nulls > claim.rows || nulls > 0 && leaf.max_definition == 0)
            || is_all_null && claim.max.is_some_and(|max| !max.is_empty());
        (!is_contradictory).then(|| Bounds {
            min,
            max,
            may_hold_null: leaf.max_definition > 0 && nulls != Some(0),
            may_hold_value: !is_all_null,
            may_hold_nan: nan.is_some() && !is_all_null && claim.nans != Some(0),
        })
    }
}

/// What a leaf's bounds say of the struct or list above it that exists from level `defined` on.
pub(crate) fn bounds_of_ancestor(leaf: &Bounds, defined: u8) -> Bounds {
    Bounds { may_hold_null: defined > 0 && leaf.may_hold_null, ..Bounds::UNKNOWN }
}
