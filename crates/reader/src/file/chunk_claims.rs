//! What the footer says of one column chunk, decoded when a scan first asks.
//!
//! The field numbers are those of `parquet.thrift`.

use std::sync::Arc;

use pagehop_base::SharedBytes;
use pagehop_crypto::ChunkCipher;
use pagehop_page_reader::Encoding;
use pagehop_page_reader::thrift::{Field, Kind, Reader, ThriftError};

use super::Access;

type Result<T = ()> = std::result::Result<T, ThriftError>;

/// The fields of Thrift's `ColumnChunk` that matter here, unchecked.
///
/// A field of the wrong type counts as absent, as Thrift prescribes: Dremio, for one, has used
/// numbers for its own fields that the format later gave to others.
#[derive(Debug, Default)]
pub(crate) struct ChunkClaims {
    pub(crate) access: Access,
    pub(crate) is_in_other_file: bool,
    pub(crate) physical_type: Option<i32>,
    /// The Thrift list of the names that lead to its leaf.
    path: Option<(Field, SharedBytes)>,
    pub(crate) codec: Option<i64>,
    pub(crate) encodings: Vec<Encoding>,
    /// Values and nulls.
    pub(crate) entries: Option<i64>,
    pub(crate) uncompressed_len: u64,
    pub(crate) stored_len: u64,
    pub(crate) data_offset: Option<i64>,
    pub(crate) dictionary_offset: Option<i64>,
    pub(crate) statistics: Statistics,
    pub(crate) definition_levels: Option<LevelHistogram>,
    pub(crate) page_counts: Option<PageCounts>,
    pub(crate) bloom_filter: ClaimedRange,
    pub(crate) offset_index: ClaimedRange,
    pub(crate) column_index: ClaimedRange,
}

/// Where something is said to lie in the file.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ClaimedRange {
    pub(crate) offset: Option<i64>,
    pub(crate) len: Option<i64>,
}

/// A chunk's data pages, from its encoding statistics.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PageCounts {
    pub(crate) all: usize,
    /// Those that use the dictionary.
    pub(crate) coded: usize,
}

/// A summary of how many entries have each level.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LevelHistogram {
    /// How many levels there are.
    pub(crate) count: usize,
    pub(crate) entries: u64,
    pub(crate) entries_at_last: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Statistics {
    /// The minimum and the maximum.
    pub(crate) bounds: [Option<SharedBytes>; 2],
    /// The same in the deprecated fields, which are in signed order whatever the type.
    pub(crate) signed_bounds: [Option<SharedBytes>; 2],
    pub(crate) nulls: Option<u64>,
    pub(crate) nans: Option<u64>,
}

impl ChunkClaims {
    /// Reads the struct that opens `bytes`, which is known to be well-formed Thrift.
    pub(super) fn read(bytes: &SharedBytes) -> Self {
        let mut claims = Self::default();
        let mut reader = Reader::new(bytes);
        match reader.read_struct(Reader::ROOT, |reader, field| claims.read_chunk_field(reader, field, bytes))
        {
            Ok(()) => claims,
            Err(_) => Self::default(),
        }
    }

    /// The same chunk with the `ColumnMetaData` in `bytes`, in place of any that the footer has in the clear.
    pub(super) fn with_metadata(self, bytes: &SharedBytes) -> Result<Self> {
        let mut claims = Self {
            is_in_other_file: self.is_in_other_file,
            offset_index: self.offset_index,
            column_index: self.column_index,
            ..Self::default()
        };
        let mut reader = Reader::new(bytes);
        reader.read_struct(Reader::ROOT, |reader, field| claims.read_metadata_field(reader, field, bytes))?;
        Ok(claims)
    }

    /// What decrypts the chunk's pages, indexes and bloom filter, if they are encrypted and the key is there.
    pub(crate) fn cipher(&self) -> Option<&Arc<ChunkCipher>> {
        match &self.access {
            Access::Encrypted(cipher) => Some(cipher),
            Access::Plaintext | Access::Locked(_) => None,
        }
    }

    /// Reads one field of a `ColumnChunk`.
    fn read_chunk_field(&mut self, reader: &mut Reader, field: Field, bytes: &SharedBytes) -> Result {
        match (field.id, field.kind) {
            (1, Kind::BINARY) => self.is_in_other_file = !reader.read_binary(field)?.is_empty(),
            (3, Kind::STRUCT) => {
                reader.read_struct(field, |reader, field| self.read_metadata_field(reader, field, bytes))?;
            }
            (4, _) => read_number(reader, field, &mut self.offset_index.offset)?,
            (5, _) => read_number(reader, field, &mut self.offset_index.len)?,
            (6, _) => read_number(reader, field, &mut self.column_index.offset)?,
            (7, _) => read_number(reader, field, &mut self.column_index.len)?,
            _ => reader.skip(field)?,
        }
        Ok(())
    }

    /// Reads one field of a `ColumnMetaData`.
    fn read_metadata_field(&mut self, reader: &mut Reader, field: Field, bytes: &SharedBytes) -> Result {
        match (field.id, field.kind) {
            (1, _) => read_number(reader, field, &mut self.physical_type)?,
            (2, Kind::LIST) => {
                reader.read_list(field, |reader, element| self.read_encoding(reader, element))?
            }
            (3, Kind::LIST) => {
                let start = reader.position();
                reader.skip(field)?;
                self.path = Some((field, bytes.slice(start..reader.position())));
            }
            (4, _) => read_number(reader, field, &mut self.codec)?,
            (5, _) => read_number(reader, field, &mut self.entries)?,
            (6, Kind::I64) => self.uncompressed_len = reader.read_integer(field)?.max(0) as u64,
            (7, Kind::I64) => self.stored_len = reader.read_integer(field)?.max(0) as u64,
            (9, _) => read_number(reader, field, &mut self.data_offset)?,
            (11, _) => read_number(reader, field, &mut self.dictionary_offset)?,
            (12, Kind::STRUCT) => {
                reader
                    .read_struct(field, |reader, field| self.statistics.read_field(reader, field, bytes))?;
            }
            (13, Kind::LIST) => {
                let counts = self.page_counts.insert(PageCounts::default());
                reader.read_list(field, |reader, element| counts.add(reader, element))?;
            }
            (14, _) => read_number(reader, field, &mut self.bloom_filter.offset)?,
            (15, _) => read_number(reader, field, &mut self.bloom_filter.len)?,
            (16, Kind::STRUCT) => {
                reader.read_struct(field, |reader, field| self.read_size_field(reader, field))?
            }
            _ => reader.skip(field)?,
        }
        Ok(())
    }

    /// Reads one field of a `SizeStatistics`.
    fn read_size_field(&mut self, reader: &mut Reader, field: Field) -> Result {
        if (field.id, field.kind) != (3, Kind::LIST) {
            return reader.skip(field);
        }
        let histogram = self.definition_levels.insert(LevelHistogram::default());
        reader.read_list(field, |reader, element| {
            let mut entries = None;
            read_number(reader, element, &mut entries)?;
            histogram.count += 1;
            histogram.entries_at_last = entries.unwrap_or(0);
            histogram.entries = histogram.entries.saturating_add(histogram.entries_at_last);
            Ok(())
        })
    }

    /// The path that it gives for its leaf, unless that is `expected` or is no list of names.
    pub(super) fn other_path(&self, expected: &[String]) -> Option<Vec<String>> {
        let (field, bytes) = self.path.as_ref()?;
        let mut names = Vec::with_capacity(expected.len());
        let add_name = |reader: &mut Reader, element| {
            let len = reader.read_binary(element)?.len();
            names.push(&bytes[reader.position() - len..reader.position()]);
            Ok(())
        };
        Reader::new(bytes).read_list(*field, add_name).ok()?;
        if names.iter().copied().eq(expected.iter().map(String::as_bytes)) {
            return None;
        }
        Some(names.into_iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect())
    }

    fn read_encoding(&mut self, reader: &mut Reader, element: Field) -> Result {
        let mut number: Option<i32> = None;
        read_number(reader, element, &mut number)?;
        if let Some(number) = number {
            self.encodings.push(Encoding::from(number));
        }
        Ok(())
    }
}

impl Statistics {
    fn read_field(&mut self, reader: &mut Reader, field: Field, bytes: &SharedBytes) -> Result {
        let bound = match (field.id, field.kind) {
            (1, Kind::BINARY) => &mut self.signed_bounds[1],
            (2, Kind::BINARY) => &mut self.signed_bounds[0],
            (5, Kind::BINARY) => &mut self.bounds[1],
            (6, Kind::BINARY) => &mut self.bounds[0],
            (3, _) => return read_number(reader, field, &mut self.nulls),
            (9, _) => return read_number(reader, field, &mut self.nans),
            _ => return reader.skip(field),
        };
        let len = reader.read_binary(field)?.len();
        *bound = Some(bytes.slice(reader.position() - len..reader.position()));
        Ok(())
    }
}

impl PageCounts {
    /// Passes over a `ColumnChunk`, decoding only the `encoding_stats` in its `meta_data`.
    pub(super) fn of_chunk(reader: &mut Reader, chunk: Field) -> Result<Self> {
        let mut counts = Self::default();
        reader.read_struct(chunk, |reader, field| match (field.id, field.kind) {
            (3, Kind::STRUCT) => reader.read_struct(field, |reader, field| match (field.id, field.kind) {
                (13, Kind::LIST) => reader.read_list(field, |reader, element| counts.add(reader, element)),
                _ => reader.skip(field),
            }),
            _ => reader.skip(field),
        })?;
        Ok(counts)
    }

    /// Adds the pages of one `PageEncodingStats`.
    fn add(&mut self, reader: &mut Reader, element: Field) -> Result {
        if element.kind != Kind::STRUCT {
            return reader.skip(element);
        }
        let mut page_type: Option<i32> = None;
        let mut encoding: Option<i32> = None;
        let mut count: Option<u32> = None;
        reader.read_struct(element, |reader, field| match field.id {
            1 => read_number(reader, field, &mut page_type),
            2 => read_number(reader, field, &mut encoding),
            3 => read_number(reader, field, &mut count),
            _ => reader.skip(field),
        })?;
        const DATA_PAGE: i32 = 0;
        const DATA_PAGE_V2: i32 = 3;
        if !matches!(page_type, Some(DATA_PAGE | DATA_PAGE_V2)) {
            return Ok(());
        }
        let count = count.unwrap_or(0) as usize;
        self.all = self.all.saturating_add(count);
        if encoding.map(Encoding::from) == Some(Encoding::Dictionary) {
            self.coded = self.coded.saturating_add(count);
        }
        Ok(())
    }
}

/// Stores the field if it is an integer that fits.
#[inline]
fn read_number<T: TryFrom<i64>>(reader: &mut Reader, field: Field, slot: &mut Option<T>) -> Result {
    if !matches!(field.kind, Kind::I32 | Kind::I64) {
        return reader.skip(field);
    }
    *slot = reader.read_integer(field)?.try_into().ok();
    Ok(())
}
