//! What a file's footer says, checked and put in the reader's own terms.

mod chunk;
mod footer;
mod writer;

use std::ops::Range;
use std::task::{Poll, ready};

use pagehop_page_reader::{Fetched, SharedBytes};
use pagehop_row_ranges::FileRow;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

pub(crate) use self::chunk::{ChunkLayout, data_page_count};
pub(crate) use self::writer::Writer;
use crate::schema::FileSchema;
use crate::{Error, Result};

/// A file's decoded footer. Any number of scans may share it.
#[derive(Debug)]
pub struct FileMetadata {
    pub(crate) parquet: ParquetMetaData,
    pub(crate) schema: FileSchema,
    pub(crate) writer: Writer,
    /// The first row of each row group, then the file's row count.
    group_starts: Vec<FileRow>,
    /// Where the footer starts. Pages and indexes all lie before it.
    data_end: u64,
    /// The bytes just before the footer that came with it, which often hold the page indexes.
    spare_tail: SharedBytes,
}

impl FileMetadata {
    /// Decodes the footer of a file of `file_len` bytes, asking first for its last `tail_len`.
    pub fn read(file_len: u64, tail_len: u64, fetched: &mut Fetched) -> Poll<Result<Self>> {
        let footer = ready!(footer::read(file_len, tail_len, fetched))?;
        let mut group_starts = vec![FileRow(0)];
        let mut total: i64 = 0;
        for (index, group) in footer.parquet.row_groups().iter().enumerate() {
            let rows = group.num_rows();
            let bad_count = || Error::corrupt(format!("the footer claims {rows} rows")).in_row_group(index);
            total = total.checked_add(rows).filter(|_| rows >= 0).ok_or_else(bad_count)?;
            group_starts.push(FileRow(total as u64));
        }
        let file = footer.parquet.file_metadata();
        let writer = Writer::new(file.created_by());
        let schema = FileSchema::new(file)?;
        let footer::Footer { parquet, start: data_end, spare_tail } = footer;
        Poll::Ready(Ok(Self { parquet, schema, writer, group_starts, data_end, spare_tail }))
    }

    /// How many rows the file has.
    pub fn row_count(&self) -> u64 {
        self.group_starts[self.group_starts.len() - 1].0
    }

    /// The positions of each row group's rows in the file.
    pub fn row_groups(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.group_starts.windows(2).map(|edges| edges[0].0..edges[1].0)
    }

    /// The writer's name for itself.
    pub fn created_by(&self) -> Option<&str> {
        self.parquet.file_metadata().created_by()
    }

    pub(crate) fn group_count(&self) -> usize {
        self.parquet.num_row_groups()
    }

    pub(crate) fn group_rows(&self, group: usize) -> Range<FileRow> {
        self.group_starts[group]..self.group_starts[group + 1]
    }

    pub(crate) fn chunk(&self, group: usize, leaf: usize) -> &ColumnChunkMetaData {
        self.parquet.row_group(group).column(leaf)
    }

    /// The claimed range, if it has bytes and lies before the footer.
    pub(crate) fn checked_range(
        &self,
        offset: Option<i64>,
        len: Option<impl Into<i64>>,
    ) -> Option<Range<u64>> {
        let (start, len) = (u64::try_from(offset?).ok()?, u64::try_from(len?.into()).ok()?);
        Some(start..start + len).filter(|range| len > 0 && range.end <= self.data_end)
    }

    /// Lets go of all in `fetched` but the bytes that came with the footer.
    pub(crate) fn reset_to_tail(&self, fetched: &mut Fetched) {
        fetched.release_all();
        fetched.supply(self.data_end - self.spare_tail.len() as u64, self.spare_tail.clone());
    }
}
