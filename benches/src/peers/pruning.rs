//! Pruning by statistics and the page index, which `parquet` leaves to its caller.

use anyhow::Result;
use arrow_arith::boolean::{and, or};
use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::{ArrowError, Schema};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};
use parquet::file::metadata::{ColumnChunkMask, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};

use super::parquet_rs::{Test, compare, join};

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
    tests: &[Test],
    rows: Option<&[u64]>,
    columns: &[usize],
) -> Result<Pruned> {
    let mut groups: Vec<_> = (0..footer.num_row_groups()).collect();
    if tests.is_empty() && rows.is_none() {
        return Ok(Pruned { footer, groups, selection: None });
    }
    let descriptor = footer.file_metadata().schema_descr_ptr();
    let converters = tests
        .iter()
        .map(|test| StatisticsConverter::try_new(&test.name, schema, &descriptor))
        .collect::<Result<Vec<_>, _>>()?;
    for (test, converter) in tests.iter().zip(&converters) {
        let kept = may_match(
            test,
            &converter.row_group_mins(footer.row_groups())?,
            &converter.row_group_maxes(footer.row_groups())?,
        )?;
        groups.retain(|&group| kept[group]);
    }
    let reader = ParquetMetaDataReader::new_with_metadata(footer)
        .with_page_index_policy(PageIndexPolicy::Optional)
        .with_offset_index_mask(ColumnChunkMask::row_groups_and_columns(groups.clone(), columns.to_vec()))
        .with_column_index_mask(ColumnChunkMask::row_groups_and_columns(
            groups.clone(),
            tests.iter().map(|test| test.column),
        ));
    let footer = read_indexes(reader)?;

    let row_count = footer.file_metadata().num_rows() as usize;
    let mut selection = rows.map(|rows| {
        RowSelection::from_consecutive_ranges(
            rows.iter().map(|&row| row as usize..row as usize + 1),
            row_count,
        )
    });
    let index = footer.page_index().filter(|index| index.has_column_indexes());
    for ((test, converter), index) in
        tests.iter().zip(&converters).zip(std::iter::repeat(index).map_while(|index| index))
    {
        let kept = may_match(
            test,
            &converter.data_page_mins(&**index, &groups)?,
            &converter.data_page_maxes(&**index, &groups)?,
        )?;
        let page_rows = groups.iter().flat_map(|&group| {
            let starts = index
                .page_locations(group, test.column)
                .into_iter()
                .flatten()
                .map(|page| page.first_row_index);
            starts
                .clone()
                .zip(starts.skip(1).chain([footer.row_group(group).num_rows()]))
                .map(|(start, end)| (end - start) as usize)
        });
        if kept.contains(&false) {
            let pages: RowSelection = page_rows
                .zip(kept)
                .map(|(row_count, is_kept)| RowSelector { row_count, skip: !is_kept })
                .collect();
            selection = Some(selection.map_or_else(|| pages.clone(), |so_far| so_far.intersection(&pages)));
        }
    }
    Ok(Pruned { footer, groups, selection })
}

fn may_match(test: &Test, mins: &ArrayRef, maxes: &ArrayRef) -> Result<Vec<bool>, ArrowError> {
    let for_value = |value| match test.operator.as_str() {
        "=" => and(&compare(mins, "<=", value)?, &compare(maxes, ">=", value)?),
        "!=" => Ok(BooleanArray::from(vec![true; mins.len()])),
        operator => compare(if operator.starts_with('<') { mins } else { maxes }, operator, value),
    };
    Ok(join(test.values.iter().map(for_value), or)?.iter().map(|kept| kept != Some(false)).collect())
}
