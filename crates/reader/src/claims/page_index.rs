//! The offset index and the column index.

use pagehop_crypto::Module;
use pagehop_predicate::{Bounds, Domain};
use pagehop_read_plan::{PageEntry, PageLocation, PageLocations};
use parquet::data_type::AsBytes;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};

use super::statistics::{BoundsReader, RawStatistics};
use crate::file::{ChunkClaims, ChunkLayout};

/// Decodes an offset index, or says why it cannot be believed.
pub(crate) fn page_locations(bytes: &[u8], layout: &ChunkLayout, rows: u64) -> Result<PageLocations, String> {
    let plaintext;
    let mut bytes = bytes;
    if let Some(cipher) = &layout.format.cipher {
        plaintext =
            cipher.decrypt(Module::OffsetIndex, bytes).ok_or("the offset index cannot be decrypted")?;
        bytes = &plaintext;
    }
    let index =
        decode_offset_index(bytes).map_err(|error| format!("the offset index cannot be decoded: {error}"))?;
    let claims = index.page_locations().iter().map(|page| PageLocation {
        offset: page.offset,
        size: page.compressed_page_size,
        first_row: page.first_row_index,
    });
    PageLocations::check(&claims.collect::<Vec<_>>(), layout.bytes.clone(), rows)
        .map_err(|error| error.to_string())
}

/// Why a column index cannot be believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnIndexError {
    /// It lists other pages than the offset index, which puts both in doubt.
    PageCount,
    Undecodable,
    /// What it says of this page contradicts itself.
    Contradiction(usize),
    /// What it says of this page contradicts the chunk's statistics, which puts those in doubt too.
    ContradictsFooter(usize),
}

/// Decodes a column index into bounds for each page. One contradiction discredits them all.
pub(crate) fn page_bounds(
    bytes: &[u8],
    bounds_reader: &BoundsReader,
    chunk: &ChunkClaims,
    locations: &PageLocations,
) -> Result<Vec<Bounds>, ColumnIndexError> {
    let plaintext;
    let mut bytes = bytes;
    if let Some(cipher) = chunk.cipher() {
        plaintext = cipher.decrypt(Module::ColumnIndex, bytes).ok_or(ColumnIndexError::Undecodable)?;
        bytes = &plaintext;
    }
    let index =
        decode_column_index(bytes, bounds_reader.stored_type).map_err(|_| ColumnIndexError::Undecodable)?;
    let pages = locations.pages();
    let has_every_page = |counts: Option<&Vec<i64>>| counts.is_none_or(|counts| counts.len() == pages.len());
    if index.num_pages() != pages.len() as u64
        || !has_every_page(index.null_counts())
        || !has_every_page(index.nan_counts())
    {
        return Err(ColumnIndexError::PageCount);
    }
    let group_rows = pages[pages.len() - 1].rows.end.0;
    let chunk_bounds = bounds_reader.chunk_bounds(chunk, group_rows).unwrap_or(Bounds::UNKNOWN);
    let mut nulls_left = chunk.statistics.nulls.unwrap_or(u64::MAX);
    let mut all_bounds = Vec::with_capacity(pages.len());
    for page in pages {
        let contradiction = ColumnIndexError::Contradiction(page.ordinal);
        let claim = page_statistics(&index, page, bounds_reader).ok_or(contradiction)?;
        let bounds = bounds_reader.bounds(&claim).ok_or(contradiction)?;
        let against_footer = ColumnIndexError::ContradictsFooter(page.ordinal);
        nulls_left = nulls_left.checked_sub(claim.nulls.unwrap_or(0)).ok_or(against_footer)?;
        // Either may be truncated, so a page's bounds may reach past its chunk's, but cannot miss them.
        if lies_above(&bounds, &chunk_bounds) || lies_above(&chunk_bounds, &bounds) {
            return Err(against_footer);
        }
        all_bounds.push(bounds);
    }
    Ok(all_bounds)
}

/// What the index says of one page. `None` if it calls the page all null, yet counts otherwise.
fn page_statistics<'a>(
    index: &'a ColumnIndexMetaData,
    page: &PageEntry,
    bounds_reader: &BoundsReader,
) -> Option<RawStatistics<'a>> {
    let rows = page.rows.end - page.rows.start;
    let is_null_page = index.is_null_page(page.ordinal);
    let nulls = match index.null_count(page.ordinal) {
        _ if !bounds_reader.trusts_null_counts => None,
        // Without statistics for a page, parquet-mr flags it as all null and counts -1 nulls.
        Some(..0) => None,
        Some(count) if is_null_page && count as u64 != rows => return None,
        Some(count) => Some(count as u64),
        // Some writers flag a page of nothing but NaN as a null page.
        None if is_null_page && bounds_reader.column.domain != Domain::Float => Some(rows),
        None => None,
    };
    let nans = index.nan_count(page.ordinal).and_then(|count| u64::try_from(count).ok());
    let (min, max) = min_max(index, page.ordinal);
    Some(RawStatistics { rows, min, max, nulls, nans })
}

fn lies_above(upper: &Bounds, lower: &Bounds) -> bool {
    matches!((&upper.min, &lower.max), (Some(min), Some(max)) if min > max)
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
