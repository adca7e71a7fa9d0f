//! Page headers: read from Thrift, then checked.

use std::fmt;

use pagehop_base::{Error, Result};

use crate::thrift::{Field, Reader, ThriftError};

/// The longest page header accepted. Statistics on long strings make real ones up to megabytes.
pub(crate) const MAX_HEADER_LEN: usize = 64 << 20;
/// How much of a page is looked at first for its header.
const FIRST_PEEK: usize = 16 << 10;

/// How a page's values or levels are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the format's own names")]
pub enum Encoding {
    Plain,
    /// `PLAIN_DICTIONARY` or `RLE_DICTIONARY`, which differ only in name.
    Dictionary,
    Rle,
    BitPacked,
    DeltaBinaryPacked,
    DeltaLengthByteArray,
    DeltaByteArray,
    ByteStreamSplit,
    Alp,
    Unknown(i32),
}

impl From<i32> for Encoding {
    fn from(number: i32) -> Self {
        match number {
            0 => Self::Plain,
            2 | 8 => Self::Dictionary,
            3 => Self::Rle,
            4 => Self::BitPacked,
            5 => Self::DeltaBinaryPacked,
            6 => Self::DeltaLengthByteArray,
            7 => Self::DeltaByteArray,
            9 => Self::ByteStreamSplit,
            10 => Self::Alp,
            other => Self::Unknown(other),
        }
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "PLAIN",
            Self::Dictionary => "RLE_DICTIONARY",
            Self::Rle => "RLE",
            Self::BitPacked => "BIT_PACKED",
            Self::DeltaBinaryPacked => "DELTA_BINARY_PACKED",
            Self::DeltaLengthByteArray => "DELTA_LENGTH_BYTE_ARRAY",
            Self::DeltaByteArray => "DELTA_BYTE_ARRAY",
            Self::ByteStreamSplit => "BYTE_STREAM_SPLIT",
            Self::Alp => "ALP",
            Self::Unknown(number) => return write!(f, "number {number}"),
        })
    }
}

/// What a page is, with the facts that only that kind has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKind {
    /// The values that coded pages refer to.
    Dictionary,
    /// Levels and values, compressed together.
    DataV1 {
        /// How the repetition levels are laid out.
        repetition: Encoding,
        /// How the definition levels are laid out.
        definition: Encoding,
    },
    /// Uncompressed levels, then values.
    DataV2 {
        /// How many rows the page holds.
        rows: usize,
        /// Bytes of repetition levels.
        repetition_len: usize,
        /// Bytes of definition levels.
        definition_len: usize,
        /// Whether the values use the chunk's codec.
        is_compressed: bool,
    },
    /// An index page, which holds no rows.
    Index,
}

/// A page header whose numbers are all in range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageHeader {
    /// What the page is.
    pub kind: PageKind,
    /// How its values are laid out.
    pub encoding: Encoding,
    /// Values and nulls; for a dictionary, its entries.
    pub entries: usize,
    /// The length of this header.
    pub header_len: usize,
    /// The length of what follows the header in the file.
    pub stored_len: usize,
    /// The same after decompression.
    pub uncompressed_len: usize,
    /// The CRC-32 of the stored bytes.
    pub checksum: Option<u32>,
}

impl PageHeader {
    /// Reads the header that opens `bytes`, or returns `None` if it runs past them.
    ///
    /// The peek is at most 16 KiB at first, and grows only within `bytes`.
    pub fn peek(bytes: &[u8]) -> Result<Option<Self>> {
        let mut peek = FIRST_PEEK;
        loop {
            match RawHeader::read(&bytes[..peek.min(bytes.len())]) {
                Ok(raw) => return raw.check().map(Some),
                Err(ThriftError::Malformed) => return Err(Error::corrupt("the page header is malformed")),
                Err(ThriftError::Truncated) if peek > bytes.len() => return Ok(None),
                Err(ThriftError::Truncated) if peek < MAX_HEADER_LEN => peek *= 4,
                Err(ThriftError::Truncated) => {
                    let limit = MAX_HEADER_LEN >> 20;
                    return Err(Error::limit(format!("the page header exceeds the limit of {limit} MiB")));
                }
            }
        }
    }

    /// The length of the header and its page together.
    pub fn total_len(&self) -> usize {
        self.header_len + self.stored_len
    }

    /// Whether the page holds rows.
    pub fn is_data(&self) -> bool {
        matches!(self.kind, PageKind::DataV1 { .. } | PageKind::DataV2 { .. })
    }

    /// The length of the levels that a V2 page keeps uncompressed. It is 0 for other pages.
    pub(crate) fn plain_levels_len(&self) -> usize {
        match self.kind {
            PageKind::DataV2 { repetition_len, definition_len, .. } => repetition_len + definition_len,
            _ => 0,
        }
    }
}

/// A header as it is written, unchecked. The field numbers are those of `parquet.thrift`.
#[derive(Default)]
struct RawHeader {
    /// `PageHeader`
    outer: IntegerFields,
    /// `DataPageHeader`
    data_v1: IntegerFields,
    /// `DictionaryPageHeader`
    dictionary: IntegerFields,
    /// `DataPageHeaderV2`
    data_v2: IntegerFields,
    v2_is_compressed: Option<bool>,
    header_len: usize,
}

/// The `i32` fields with which each of these structs begins, by field number.
#[derive(Default)]
struct IntegerFields([Option<i32>; 7]);

impl IntegerFields {
    /// Reads the field if its number is at most `last`, and skips it otherwise.
    fn read(&mut self, reader: &mut Reader, field: Field, last: i16) -> Result<(), ThriftError> {
        if !(1..=last).contains(&field.id) {
            return reader.skip(field);
        }
        self.0[field.id as usize] = Some(reader.read_i32(field)?);
        Ok(())
    }

    fn get(&self, id: usize, name: &str) -> Result<i32> {
        self.0[id].ok_or_else(|| Error::corrupt(format!("the page header lacks its {name}")))
    }

    fn size(&self, id: usize, name: &str) -> Result<usize> {
        let number = self.get(id, name)?;
        usize::try_from(number).map_err(|_| Error::corrupt(format!("the page header's {name} is {number}")))
    }

    fn encoding(&self, id: usize) -> Result<Encoding> {
        self.get(id, "encoding").map(Encoding::from)
    }
}

/// The values of Thrift's `PageType`.
const DATA_PAGE: i32 = 0;
const INDEX_PAGE: i32 = 1;
const DICTIONARY_PAGE: i32 = 2;
const DATA_PAGE_V2: i32 = 3;

impl RawHeader {
    fn read(bytes: &[u8]) -> Result<Self, ThriftError> {
        let mut raw = Self::default();
        let mut reader = Reader::new(bytes);
        reader.read_struct(Reader::ROOT, |reader, field| match field.id {
            5 => reader.read_struct(field, |reader, field| raw.data_v1.read(reader, field, 4)),
            7 => reader.read_struct(field, |reader, field| raw.dictionary.read(reader, field, 2)),
            8 => reader.read_struct(field, |reader, field| raw.read_v2_field(reader, field)),
            _ => raw.outer.read(reader, field, 4),
        })?;
        raw.header_len = reader.position();
        Ok(raw)
    }

    fn read_v2_field(&mut self, reader: &mut Reader, field: Field) -> Result<(), ThriftError> {
        if field.id != 7 {
            return self.data_v2.read(reader, field, 6);
        }
        self.v2_is_compressed = Some(reader.read_bool(field)?);
        Ok(())
    }

    fn check(&self) -> Result<PageHeader> {
        let Self { outer, data_v1, dictionary, data_v2, .. } = self;
        // An index page has only the fields that all pages have. The other kinds add theirs below.
        let mut header = PageHeader {
            kind: PageKind::Index,
            encoding: Encoding::Plain,
            entries: 0,
            header_len: self.header_len,
            uncompressed_len: outer.size(2, "uncompressed size")?,
            stored_len: outer.size(3, "compressed size")?,
            checksum: outer.0[4].map(i32::cast_unsigned),
        };
        match outer.get(1, "page type")? {
            DATA_PAGE => {
                header.kind =
                    PageKind::DataV1 { definition: data_v1.encoding(3)?, repetition: data_v1.encoding(4)? };
                header.encoding = data_v1.encoding(2)?;
                header.entries = data_v1.size(1, "value count")?;
            }
            INDEX_PAGE => {}
            DICTIONARY_PAGE => {
                header.kind = PageKind::Dictionary;
                header.encoding = dictionary.encoding(2)?;
                header.entries = dictionary.size(1, "value count")?;
            }
            DATA_PAGE_V2 => {
                header.kind = self.check_v2(header.stored_len.min(header.uncompressed_len))?;
                header.encoding = data_v2.encoding(4)?;
                header.entries = data_v2.size(1, "value count")?;
            }
            other => return Err(Error::unsupported(format!("page type {other}"))),
        }
        Ok(header)
    }

    fn check_v2(&self, page_len: usize) -> Result<PageKind> {
        let definition_len = self.data_v2.size(5, "length of definition levels")?;
        let repetition_len = self.data_v2.size(6, "length of repetition levels")?;
        if definition_len + repetition_len > page_len {
            return Err(Error::corrupt("the page's levels are longer than the page"));
        }
        let rows = self.data_v2.size(3, "row count")?;
        let is_compressed = self.v2_is_compressed.unwrap_or(true);
        Ok(PageKind::DataV2 { rows, repetition_len, definition_len, is_compressed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A V1 header of 5 values in 20 bytes, whose statistics hold a string of `2^bits` bytes.
    fn header_with_statistics(bits: u32) -> Vec<u8> {
        let mut bytes =
            vec![0x15, 0, 0x15, 40, 0x15, 40, 0x2C, 0x15, 10, 0x15, 0, 0x15, 6, 0x15, 6, 0x1C, 0x18];
        bytes.extend(std::iter::repeat_n(0x80, bits as usize / 7));
        bytes.push(1 << (bits % 7));
        bytes.resize(bytes.len() + (1 << bits) + 3, 0);
        bytes
    }

    #[test]
    fn the_peek_grows_to_a_long_header_and_no_further_than_the_bytes() {
        for bits in [2, 14, 17] {
            let bytes = header_with_statistics(bits);
            let header = PageHeader::peek(&bytes).unwrap().unwrap();
            assert_eq!((header.entries, header.stored_len, header.header_len), (5, 20, bytes.len()));
            assert_eq!(PageHeader::peek(&bytes[..bytes.len() - 1]).unwrap(), None);
        }
    }

    #[test]
    fn negative_sizes_endless_nesting_and_huge_headers_are_errors() {
        let cause = |bytes: &[u8]| PageHeader::peek(bytes).unwrap_err().to_string();
        let mut negative = header_with_statistics(2);
        negative[5] = 41;
        assert_eq!(cause(&negative), "the page header's compressed size is -21");
        assert_eq!(cause(&[0x9C; 1000]), "the page header is malformed");
        assert_eq!(cause(&header_with_statistics(26)), "the page header exceeds the limit of 64 MiB");
    }
}
