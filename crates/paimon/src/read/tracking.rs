//! The values of `_ROW_ID` and `_SEQUENCE_NUMBER`, and the rows that a filter on row ids leaves.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};
use pagehop_base::{Error, Result};
use pagehop_dataset::BoundFilter;
use pagehop_paimon_format::TableSchema;
use pagehop_predicate::{Column, Filter, Key, Test};
use pagehop_row_ranges::{FileRow, RowRanges};

use crate::data_file::StoredFile;
use crate::query::Tracked;

/// The column's values in the rows at these `positions`, of which the file may have `stored` some.
pub(super) fn tracked_values(
    column: Tracked,
    file: &StoredFile,
    stored: Option<&ArrayRef>,
    positions: &Int64Array,
) -> Result<ArrayRef> {
    let default = |position: i64| match column {
        Tracked::RowId => file.first_row_id?.checked_add(position),
        Tracked::SequenceNumber => Some(*file.sequence_numbers.end()),
    };
    let missing = || Error::corrupt("a row has no id, and the manifest gives none for its file");
    let Some(stored) = stored else {
        return Ok(Arc::new(
            positions.try_unary::<_, Int64Type, _>(|position| default(position).ok_or_else(missing))?,
        ));
    };
    let Some(stored) = stored.as_primitive_opt::<Int64Type>() else {
        return Err(Error::corrupt(format!("the file holds {} in place of BIGINT", stored.data_type())));
    };
    let mut values = Vec::with_capacity(stored.len());
    for (stored, &position) in stored.iter().zip(positions.values()) {
        values.push(stored.or_else(|| default(position)).ok_or_else(missing)?);
    }
    Ok(Arc::new(Int64Array::from(values)))
}

/// The rows whose ids may pass `filter`, in a file that stores no ids. `None` if the filter does not narrow them.
pub(super) fn rows_by_id(
    filter: &BoundFilter,
    file: &StoredFile,
    schema: &TableSchema,
) -> Option<RowRanges<FileRow>> {
    if Tracked::named(Tracked::RowId.name(), schema) != Some(Tracked::RowId) {
        return None;
    }
    let ids = file.row_ids()?;
    let of_conditions = filter.conditions().iter().filter_map(|condition| passing(&condition.filter, &ids));
    of_conditions.reduce(|rows, others| rows.intersection(&others))
}

fn passing(filter: &Filter<Test<Column>>, ids: &Range<i64>) -> Option<RowRanges<FileRow>> {
    match filter {
        Filter::Leaf(test) if test.column.path() == [Tracked::RowId.name()] => Some(passing_test(test, ids)),
        Filter::Leaf(_) | Filter::Rows(_) => None,
        Filter::All(parts) => parts
            .iter()
            .filter_map(|part| passing(part, ids))
            .reduce(|rows, others| rows.intersection(&others)),
        Filter::Any(parts) => {
            let of_parts: Vec<_> = parts.iter().map(|part| passing(part, ids)).collect::<Option<_>>()?;
            Some(of_parts.iter().flat_map(RowRanges::ranges).cloned().collect())
        }
    }
}

/// The outcome changes only at the test's edges.
fn passing_test(test: &Test<Column>, ids: &Range<i64>) -> RowRanges<FileRow> {
    let edges = test.values.edges();
    let edges = &edges[edges.partition_point(|edge| *edge <= Key::int(ids.start))..];
    let edges = &edges[..edges.partition_point(|edge| *edge < Key::int(ids.end))];
    let inner_ids = edges.iter().filter_map(|edge| if let Key::Int(id) = edge { id.to_i128() } else { None });

    let row = |id: i64| FileRow(id.abs_diff(ids.start));
    let mut ranges = Vec::new();
    let mut start = ids.start;
    for end in inner_ids.map(|id| id as i64).chain([ids.end]) {
        if test.passes(Some(&Key::int(start))) {
            ranges.push(row(start)..row(end));
        }
        start = end;
    }
    ranges.into_iter().collect()
}
