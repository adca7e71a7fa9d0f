//! The keys in a join's hash table, as a predicate.
//!
//! DataFusion does not list more than a few keys, but answers whether a range of integers may hold one.

use std::ops::Range;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::joins::HashTableLookupExpr;
use pagehop::Predicate;

use super::operand::column;

/// Ranges must leave out all but one part in this many of their span. Testing values against them is slow.
const MIN_SPARSENESS: i128 = 8;

/// True for every key and few other values, in at most `max_terms` values or ranges.
pub(super) fn superset(lookup: &HashTableLookupExpr, schema: &Schema, max_terms: usize) -> Option<Predicate> {
    let (bitmap, &[key]) = (lookup.pruning_bitmap()?, &lookup.children()[..]) else { return None };
    let (column, data_type) = (column(key, schema)?, key.data_type(schema).ok()?);
    let least = match data_type {
        DataType::UInt64 => 0,
        _ if data_type.is_integer() => i64::MIN.into(),
        _ => return None,
    };
    // The bitmap takes negative keys in two's complement.
    let may_hold_key =
        |range: &Range<i128>| bitmap.may_contain_range(range.start as u64, (range.end - 1) as u64);
    let ranges = narrow(least..least + (1 << 64), may_hold_key, max_terms);

    let (values, span) = (ranges.iter().map(len).sum::<i128>(), ranges.last()?.end - ranges.first()?.start);
    if values <= max_terms as i128 {
        return Some(column.is_in(ranges.into_iter().flatten()));
    }
    let between = |range: Range<i128>| column.clone().between(range.start, range.end - 1);
    (values * MIN_SPARSENESS <= span).then(|| Predicate::Or(ranges.into_iter().map(between).collect()))
}

/// Halves a range whose length is a power of two, again and again, while few enough parts may hold a key.
fn narrow(
    all: Range<i128>,
    may_hold_key: impl Fn(&Range<i128>) -> bool,
    max_parts: usize,
) -> Vec<Range<i128>> {
    let mut parts = vec![all];
    while let Some(half) = parts.first().map(|part| len(part) / 2).filter(|&half| half > 0) {
        let halves =
            parts.iter().flat_map(|part| [part.start..part.start + half, part.start + half..part.end]);
        let halves: Vec<_> = halves.filter(&may_hold_key).collect();
        if halves.len() > max_parts {
            break;
        }
        parts = halves;
    }
    parts.dedup_by(|next, last| {
        let touches = last.end == next.start;
        last.end = if touches { next.end } else { last.end };
        touches
    });
    parts
}

fn len(range: &Range<i128>) -> i128 {
    range.end - range.start
}
