use std::ops::Range;

use pagehop_page_reader::{Codec, Fault};
use parquet::basic::{Compression, Encoding, PageType};
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};

use super::FileMetadata;
use crate::{Error, Result};

/// More than any dictionary page's header takes.
const DICTIONARY_HEADER_MAX: u64 = 100;

/// Where a column chunk lies and how to open its pages.
#[derive(Clone, Debug)]
pub(crate) struct ChunkLayout {
    pub(crate) bytes: Range<u64>,
    pub(crate) codec: Codec,
    /// Values and nulls.
    pub(crate) entries: u64,
    pub(crate) uncompressed_len: u64,
    /// How many data pages use the dictionary, and how many there are, if the footer says.
    pub(crate) coded_pages: Option<(usize, usize)>,
}

impl ChunkLayout {
    pub(crate) fn new(file: &FileMetadata, group: usize, leaf: usize) -> Result<Self> {
        let chunk = file.chunk(group, leaf);
        if chunk.file_path().is_some_and(|path| !path.is_empty()) {
            return Err(Fault::unsupported("a column chunk kept in another file").into());
        }
        let (rows, entries) = (file.parquet.row_group(group).num_rows(), chunk.num_values());
        if entries < rows || entries > rows && chunk.column_descr().max_rep_level() == 0 {
            return Err(Error::corrupt(format!("the column chunk claims {entries} values for {rows} rows")));
        }
        // Writers give a missing dictionary the offset 0, and some point the data offset at the dictionary.
        let data_offset = chunk.data_page_offset();
        let start = chunk
            .dictionary_page_offset()
            .filter(|&offset| offset > 0 && (offset < data_offset || data_offset == 0));
        let mut bytes = file
            .checked_range(start.or(Some(data_offset)), Some(chunk.compressed_size()))
            .ok_or_else(|| Error::corrupt("the column chunk lies outside the file"))?;
        if file.writer.understates_chunk_size() {
            bytes.end = file.data_end.min(bytes.end + DICTIONARY_HEADER_MAX);
        }
        let is_coded = |encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
        Ok(Self {
            bytes,
            codec: codec(chunk.compression())?,
            entries: entries as u64,
            uncompressed_len: chunk.uncompressed_size().max(0) as u64,
            coded_pages: count_pages(chunk, is_coded).zip(data_page_count(chunk)),
        })
    }

    /// How many of the first data pages to expect to be coded: all, unless the footer says otherwise.
    pub(crate) fn likely_coded_pages(&self) -> usize {
        self.coded_pages.map_or(usize::MAX, |(coded, _)| coded)
    }

    /// Whether the footer says that every data page uses the dictionary.
    pub(crate) fn is_all_coded(&self) -> bool {
        self.coded_pages.is_some_and(|(coded, all)| coded == all && all > 0)
    }
}

/// How many data pages the footer says that a chunk has.
pub(crate) fn data_page_count(chunk: &ColumnChunkMetaData) -> Option<usize> {
    count_pages(chunk, |_| true)
}

fn count_pages(chunk: &ColumnChunkMetaData, counts: impl Fn(Encoding) -> bool) -> Option<usize> {
    let is_data =
        |stats: &&PageEncodingStats| matches!(stats.page_type, PageType::DATA_PAGE | PageType::DATA_PAGE_V2);
    let counted = chunk.page_encoding_stats()?.iter().filter(is_data).filter(|stats| counts(stats.encoding));
    counted.map(|stats| usize::try_from(stats.count).ok()).sum()
}

fn codec(compression: Compression) -> Result<Codec, Fault> {
    Ok(match compression {
        Compression::UNCOMPRESSED => Codec::Uncompressed,
        Compression::SNAPPY => Codec::Snappy,
        Compression::GZIP(_) => Codec::Gzip,
        Compression::BROTLI(_) => Codec::Brotli,
        Compression::LZ4 => Codec::Lz4Legacy,
        Compression::LZ4_RAW => Codec::Lz4Raw,
        Compression::ZSTD(_) => Codec::Zstd,
        Compression::LZO => return Err(Fault::unsupported("the LZO codec")),
    })
}
