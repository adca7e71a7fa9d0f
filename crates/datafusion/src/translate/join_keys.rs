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
    let bitmap = lookup.pruning_bitmap()?;
    let &[key] = &lookup.children()[..] else { return None };
    let column = column(key, schema)?;
    let least = match key.data_type(schema).ok()? {
        DataType::UInt64 => 0,
        data_type if data_type.is_integer() => i64::MIN.into(),
        _ => return None,
    };
    // The bitmap takes negative keys in two's complement.
    let may_hold_key =
        |range: &Range<i128>| bitmap.may_contain_range(range.start as u64, (range.end - 1) as u64);
    let ranges = coalesce(bisect(least..least + (1 << 64), may_hold_key, max_terms));

    let span = ranges.last()?.end - ranges.first()?.start;
    let values: i128 = ranges.iter().map(len).sum();
    if values <= max_terms as i128 {
        return Some(column.is_in(ranges.into_iter().flatten()));
    }
    if values * MIN_SPARSENESS > span {
        return None;
    }
    let between = |range: Range<i128>| column.clone().between(range.start, range.end - 1);
    Some(Predicate::Or(ranges.into_iter().map(between).collect()))
}

/// Halves a range whose length is a power of two, again and again, and keeps the parts that may hold a key.
/// Stops before they would be more than `max_parts`.
fn bisect(
    all: Range<i128>,
    may_hold_key: impl Fn(&Range<i128>) -> bool,
    max_parts: usize,
) -> Vec<Range<i128>> {
    let mut part_len = len(&all);
    let mut parts = vec![all];
    while part_len > 1 {
        part_len /= 2;
        let mut halves = Vec::new();
        for part in &parts {
            let middle = part.start + part_len;
            for half in [part.start..middle, middle..part.end] {
                if may_hold_key(&half) {
                    halves.push(half);
                }
            }
        }
        if halves.len() > max_parts {
            break;
        }
        parts = halves;
    }
    parts
}

/// Joins sorted ranges where they touch.
fn coalesce(ranges: Vec<Range<i128>>) -> Vec<Range<i128>> {
    let mut joined: Vec<Range<i128>> = Vec::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => joined.push(range),
        }
    }
    joined
}

fn len(range: &Range<i128>) -> i128 {
    range.end - range.start
}
