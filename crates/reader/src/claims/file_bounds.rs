//! A column's bounds over a whole file, for engines' estimates.

use std::ops::RangeInclusive;

use pagehop_base::ArrowTypes;
use pagehop_predicate::{Column, Domain, Key};

use super::BoundsReader;
use crate::FileMetadata;
use crate::schema::{LeafColumn, Nesting};

impl FileMetadata {
    /// The bounds that the row groups claim for a column of whole units, if all of them can be believed.
    pub fn integer_bounds(&self, name: &Column) -> Option<RangeInclusive<i128>> {
        let node = self.schema.find_column(name).ok()?;
        if !matches!(node.nesting, Nesting::Leaf) {
            return None;
        }
        let column = LeafColumn::new(self, node.leaves.start, ArrowTypes::default()).ok()?;
        if !matches!(column.domain, Domain::Exact { .. } | Domain::Instant { .. } | Domain::TimeOfDay { .. })
        {
            return None;
        }
        let bounds_reader = BoundsReader::new(self, &column);
        let mut least = i128::MAX;
        let mut greatest = i128::MIN;
        for group in 0..self.group_count() {
            let bounds =
                bounds_reader.chunk_bounds(&self.chunk(group, column.index), self.group_row_count(group))?;
            if bounds.may_hold_value {
                let (Some(Key::Int(min)), Some(Key::Int(max))) = (bounds.min, bounds.max) else {
                    return None;
                };
                least = least.min(min.to_i128()?);
                greatest = greatest.max(max.to_i128()?);
            }
        }
        (least <= greatest).then_some(least..=greatest)
    }
}
