//! Lists of ranges, of bytes or of rows.

use std::ops::Range;

/// Merges the ranges that touch or overlap. They must be sorted by their starts.
pub fn merge_sorted_ranges<T: Copy + Ord>(ranges: &mut Vec<Range<T>>) {
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
}
