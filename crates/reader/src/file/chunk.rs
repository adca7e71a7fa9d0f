//! A column chunk's position and codec, once the footer's claims about them have been checked.

use std::ops::Range;

use pagehop_base::{Error, Result};
use pagehop_codec::Codec;
use pagehop_page_reader::PageFormat;

use super::{Access, ChunkClaims, ClaimedRange, FileMetadata, PageCounts};
use crate::schema::LeafColumn;

/// More than any dictionary page's header takes.
const DICTIONARY_HEADER_MAX: u64 = 100;

/// Where a column chunk lies and how to open its pages.
#[derive(Clone, Debug)]
pub(crate) struct ChunkLayout {
    pub(crate) bytes: Range<u64>,
    pub(crate) format: PageFormat,
    /// Values and nulls.
    pub(crate) entries: u64,
    pub(crate) uncompressed_len: u64,
    pub(crate) page_counts: Option<PageCounts>,
}

impl ChunkLayout {
    /// Checks the claims for a chunk of `rows` rows.
    pub(crate) fn new(
        file: &FileMetadata,
        column: &LeafColumn,
        claims: &ChunkClaims,
        rows: u64,
    ) -> Result<Self> {
        file.schema.stored.check_readable(column.index)?;
        if let Access::Locked(error) = &claims.access {
            return Err(Error::new(error.kind(), error));
        }
        if claims.is_in_other_file {
            return Err(Error::unsupported("a column chunk kept in another file"));
        }
        check_belongs_to_leaf(file, column.index, claims)?;
        let (Some(codec), Some(entries), Some(data_offset)) =
            (claims.codec, claims.entries, claims.data_offset)
        else {
            return Err(Error::corrupt("the footer lacks the column chunk's codec, value count or offset"));
        };
        // Only lists have more values than rows.
        if entries < rows as i64 || (entries > rows as i64 && column.leaf.max_repetition == 0) {
            return Err(Error::corrupt(format!("the column chunk claims {entries} values for {rows} rows")));
        }
        Ok(Self {
            bytes: chunk_bytes(file, claims, data_offset)?,
            format: PageFormat { codec: Codec::from_number(codec)?, cipher: claims.cipher().cloned() },
            entries: entries as u64,
            uncompressed_len: claims.uncompressed_len,
            page_counts: claims.page_counts,
        })
    }

    /// Whether the footer says that every data page uses the dictionary.
    pub(crate) fn is_all_coded(&self) -> bool {
        self.page_counts.is_some_and(|counts| counts.coded == counts.all && counts.all > 0)
    }
}

/// Chunks are matched with leaves by position. A path that names no leaf at all is only a writer's quirk.
fn check_belongs_to_leaf(file: &FileMetadata, leaf: usize, claims: &ChunkClaims) -> Result<()> {
    let descriptor = &file.leaves()[leaf];
    if let Some(path) = claims.other_path(descriptor.path().parts())
        && file.schema.stored.has_leaf(&path)
    {
        return Err(Error::corrupt(format!("the column chunk in its place is that of {:?}", path.join("."))));
    }
    let declared = descriptor.physical_type();
    match claims.physical_type {
        Some(number) if number != declared as i32 => Err(Error::corrupt(format!(
            "the schema has the physical type {declared}, but the column chunk has type number {number}"
        ))),
        _ => Ok(()),
    }
}

fn chunk_bytes(file: &FileMetadata, claims: &ChunkClaims, data_offset: i64) -> Result<Range<u64>> {
    // Writers give a missing dictionary the offset 0, and some point the data offset at the dictionary.
    let start = match claims.dictionary_offset {
        Some(offset) if offset > 0 && (offset < data_offset || data_offset == 0) => offset,
        _ => data_offset,
    };
    let claim = ClaimedRange { offset: Some(start), len: Some(claims.stored_len as i64) };
    let Some(mut bytes) = file.checked_range(claim) else {
        return Err(Error::corrupt("the column chunk lies outside the file"));
    };
    if file.writer.understates_chunk_size() {
        bytes.end = file.footer.start.min(bytes.end + DICTIONARY_HEADER_MAX);
    }
    Ok(bytes)
}
