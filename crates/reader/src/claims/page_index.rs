//! The offset index and the column index.

use pagehop_predicate::{Bounds, Domain};
use pagehop_read_plan::{PageLocation, PageLocations};
use parquet::data_type::AsBytes;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};

use super::statistics::{Believer, Claim};
use crate::file::{ChunkClaims, ChunkLayout};

/// Decodes an offset index, or says why it cannot be believed.
pub(crate) fn page_locations(bytes: &[u8], layout: &ChunkLayout, rows: u64) -> Result<PageLocations, String> {
    let index =
        decode_offset_index(bytes).map_err(|error| format!("the offset index cannot be decoded: {error}"))?;
    let claims = index.page_locations().iter().map(|page| PageLocation {
        offset: page.offset,
        size: page.compressed_page_size,
        first_row: page.first_row_index,
    });
    PageLocations::check(&claims.collect::<Vec<_>>(), layout.bytes.clone(), rows)
        .map_err(|fault| fault.to_string())
}

/// Why a column index cannot be believed.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ColumnIndexFault {
    /// It lists other pages than the offset index, which puts both in doubt.
    PageCount,
    Undecodable,
    /// What it says of this page contradicts itself or the footer.
    Contradiction(usize),
}

/// Decodes a column index into bounds for each page. One contradiction discredits them all.
pub(crate) fn page_bounds(
    bytes: &[u8],
    believer: &Believer,
    chunk: &ChunkClaims,
    locations: &PageLocations,
) -> Result<Vec<Bounds>, ColumnIndexFault> {
    let index =
        decode_column_index(bytes, believer.stored_type).map_err(|_| ColumnIndexFault::Undecodable)?;
    let pages = locations.pages();
    let has_every_page = |counts: Option<&Vec<i64>>| counts.is_none_or(|counts| counts.len() == pages.len());
    if index.num_pages() != pages.len() as u64
        || !has_every_page(index.null_counts())
        || !has_every_page(index.nan_counts())
    {
        return Err(ColumnIndexFault::PageCount);
    }
    let column = believer.column;
    let of_chunk = believer.chunk_bounds(chunk, pages[pages.len() - 1].rows.end.0).unwrap_or(Bounds::UNKNOWN);
    let mut nulls_left = chunk.statistics.nulls.unwrap_or(u64::MAX);
    let mut bounds = |page: usize, rows: u64| {
        let count = |count: Option<i64>| count.and_then(|count| u64::try_from(count).ok());
        let mut nulls = count(index.null_count(page)).filter(|_| believer.trusts_null_counts);
        // Without statistics for a page, parquet-mr flags it as all null and counts -1 nulls.
        let is_unknown = index.null_count(page).is_some_and(i64::is_negative);
        if index.is_null_page(page) && believer.trusts_null_counts && !is_unknown {
            if nulls.is_some_and(|nulls| nulls != rows) {
                return None;
            }
            // Some writers flag a page of nothing but NaN as a null page.
            nulls = nulls.or(Some(rows).filter(|_| column.domain != Domain::Float));
        }
        nulls_left = nulls_left.checked_sub(nulls.unwrap_or(0))?;
        let (min, max) = min_max(&index, page);
        let bounds = believer.bounds(&Claim { rows, min, max, nulls, nans: count(index.nan_count(page)) })?;
        // Either may be truncated, so a page's bounds may reach past its chunk's, but cannot miss them.
        let is_above = |a: &Bounds, b: &Bounds| a.min.is_some() && b.max.is_some() && a.min > b.max;
        (!is_above(&bounds, &of_chunk) && !is_above(&of_chunk, &bounds)).then_some(bounds)
    };
    let checked = pages.iter().map(|page| {
        bounds(page.ordinal, page.rows.end - page.rows.start)
            .ok_or(ColumnIndexFault::Contradiction(page.ordinal))
    });
    checked.collect()
}

fn min_max(index: &ColumnIndexMetaData, page: usize) -> (Option<&[u8]>, Option<&[u8]>) {
    macro_rules! of_each {
        ($($variant:ident)+) => {
            match index {
                $(ColumnIndexMetaData::$variant(index) => {
                    (index.min_value(page).map(AsBytes::as_bytes), index.max_value(page).map(AsBytes::as_bytes))
                })+
            }
        };
    }
    of_each!(BOOLEAN INT32 INT64 INT96 FLOAT DOUBLE BYTE_ARRAY FIXED_LEN_BYTE_ARRAY)
}
