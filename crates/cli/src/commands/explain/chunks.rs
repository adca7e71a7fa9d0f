//! A plan as data: a row for each column chunk.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, StringArray, UInt64Array};
use pagehop::SkipReason;
use pagehop::report::{ChunkExplanation, RowGroupExplanation};

use super::FilePlan;
use crate::failure::Result;

/// A chunk, with its place.
struct Row<'a> {
    file: &'a str,
    group_number: usize,
    group: &'a RowGroupExplanation,
    chunk: &'a ChunkExplanation,
}

pub(super) fn as_batch(files: &[FilePlan]) -> Result<RecordBatch> {
    let mut rows = Vec::new();
    for file in files {
        for (group_number, group) in file.row_groups.iter().enumerate() {
            rows.extend(group.chunks.iter().map(|chunk| Row {
                file: &file.name,
                group_number,
                group,
                chunk,
            }));
        }
    }
    let columns = [
        ("file", texts(&rows, |row| Some(row.file))),
        ("row_group", numbers(&rows, |row| Some(row.group_number as u64))),
        ("first_row", numbers(&rows, |row| Some(row.group.rows.start))),
        ("rows", numbers(&rows, |row| Some(row.group.rows.end - row.group.rows.start))),
        ("candidate_rows", numbers(&rows, |row| Some(row.group.candidate_rows))),
        ("column", texts(&rows, |row| Some(&row.chunk.column))),
        ("tested", flags(&rows, |row| row.chunk.is_tested)),
        ("for_merge", flags(&rows, |row| row.chunk.is_for_merge)),
        ("skipped", texts(&rows, |row| row.chunk.skipped.map(SkipReason::name))),
        ("pages", numbers(&rows, |row| page_counts(row.chunk).map(|(all, _)| all))),
        ("planned_pages", numbers(&rows, |row| page_counts(row.chunk).map(|(_, planned)| planned))),
        ("bytes", numbers(&rows, |row| Some(row.chunk.bytes))),
        ("planned_bytes", numbers(&rows, |row| Some(row.chunk.planned_bytes))),
    ];
    // All are nullable, so that the schema does not depend on the plan.
    Ok(RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))?)
}

/// All pages and the planned ones, if an offset index is in use.
fn page_counts(chunk: &ChunkExplanation) -> Option<(u64, u64)> {
    if chunk.pages.is_empty() {
        return None;
    }
    let planned = chunk.pages.iter().filter(|page| page.skipped.is_none()).count();
    Some((chunk.pages.len() as u64, planned as u64))
}

fn texts<'a>(rows: &[Row<'a>], value: fn(&Row<'a>) -> Option<&'a str>) -> ArrayRef {
    Arc::new(StringArray::from_iter(rows.iter().map(value)))
}

fn numbers(rows: &[Row], value: fn(&Row) -> Option<u64>) -> ArrayRef {
    Arc::new(UInt64Array::from_iter(rows.iter().map(value)))
}

fn flags(rows: &[Row], value: fn(&Row) -> bool) -> ArrayRef {
    Arc::new(BooleanArray::from(Vec::from_iter(rows.iter().map(value))))
}
