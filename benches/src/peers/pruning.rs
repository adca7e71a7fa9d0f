//! Pruning by statistics and the page index, which `parquet` leaves to its caller.

use anyhow::Result;
use arrow_arith::boolean::{and, or};
use arrow_array::{ArrayRef, BooleanArray, Scalar};
use arrow_schema::{ArrowError, Schema};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};
use parquet::file::metadata::{ColumnChunkMask, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};

use super::conditions::{TypedCondition, compare, join};

pub(super) struct Pruned {
    pub(super) footer: ParquetMetaData,
    pub(super) groups: Vec<usize>,
    pub(super) selection: Option<RowSelection>,
}

/// Loads only the indexes of the columns in use, in the row groups that are left.
pub(super) fn prune(
    read_indexes: impl FnOnce(ParquetMetaDataReader) -> Result<ParquetMetaData>,
    footer: ParquetMetaData,
    schema: &Schema,
    conditions: &[TypedCondition],
    rows: Option<&[u64]>,
    columns: &[usize],
) -> Result<Pruned> {
    let mut groups: Vec<_> = (0..footer.num_row_groups()).collect();
    if conditions.is_empty() && rows.is_none() {
        return Ok(Pruned { footer, groups, selection: None });
    }
    let descriptor = footer.file_metadata().schema_descr_ptr();
    let mut converters = Vec::new();
    for condition in conditions {
        let converter = StatisticsConverter::try_new(&condition.name, schema, &descriptor)?;
        let mins = converter.row_group_mins(footer.row_groups())?;
        let maxes = converter.row_group_maxes(footer.row_groups())?;
        let is_kept = may_match(condition, &mins, &maxes)?;
        groups.retain(|&group| is_kept[group]);
        converters.push(converter);
    }

    let filtered_columns = conditions.iter().map(|condition| condition.column);
    let reader = ParquetMetaDataReader::new_with_metadata(footer)
        .with_page_index_policy(PageIndexPolicy::Optional)
        .with_offset_index_mask(ColumnChunkMask::row_groups_and_columns(groups.clone(), columns.to_vec()))
        .with_column_index_mask(ColumnChunkMask::row_groups_and_columns(groups.clone(), filtered_columns));
    let footer = read_indexes(reader)?;

    let mut selection = rows.map(|rows| select_rows(&footer, rows));
    for (condition, converter) in conditions.iter().zip(&converters) {
        if let Some(pages) = select_pages(&footer, &groups, condition, converter)? {
            selection = Some(match selection {
                Some(so_far) => so_far.intersection(&pages),
                None => pages,
            });
        }
    }
    Ok(Pruned { footer, groups, selection })
}

fn select_rows(footer: &ParquetMetaData, rows: &[u64]) -> RowSelection {
    let ranges = rows.iter().map(|&row| row as usize..row as usize + 1);
    RowSelection::from_consecutive_ranges(ranges, footer.file_metadata().num_rows() as usize)
}

/// The rows of the pages that may match. `None` if the page index rules out none.
fn select_pages(
    footer: &ParquetMetaData,
    groups: &[usize],
    condition: &TypedCondition,
    converter: &StatisticsConverter,
) -> Result<Option<RowSelection>> {
    let Some(index) = footer.page_index().filter(|index| index.has_column_indexes()) else {
        return Ok(None);
    };
    let mins = converter.data_page_mins(&**index, groups)?;
    let maxes = converter.data_page_maxes(&**index, groups)?;
    let is_kept = may_match(condition, &mins, &maxes)?;
    if !is_kept.contains(&false) {
        return Ok(None);
    }

    let mut selectors = Vec::with_capacity(is_kept.len());
    for &group in groups {
        let Some(pages) = index.page_locations(group, condition.column) else { continue };
        for (position, page) in pages.iter().enumerate() {
            let end = match pages.get(position + 1) {
                Some(next) => next.first_row_index,
                None => footer.row_group(group).num_rows(),
            };
            let row_count = (end - page.first_row_index) as usize;
            selectors.push(RowSelector { row_count, skip: !is_kept[selectors.len()] });
        }
    }
    Ok(Some(selectors.into()))
}

/// For each pair of bounds, whether a value between them can meet the condition.
fn may_match(condition: &TypedCondition, mins: &ArrayRef, maxes: &ArrayRef) -> Result<Vec<bool>, ArrowError> {
    let for_value = |value: &Scalar<ArrayRef>| match condition.operator.as_str() {
        "=" => and(&compare(mins, "<=", value)?, &compare(maxes, ">=", value)?),
        "!=" => Ok(BooleanArray::from(vec![true; mins.len()])),
        operator @ ("<" | "<=") => compare(mins, operator, value),
        operator => compare(maxes, operator, value),
    };
    let verdicts = join(condition.values.iter().map(for_value), or)?;
    // A null means that there are no bounds.
    Ok(verdicts.iter().map(|verdict| verdict != Some(false)).collect())
}
