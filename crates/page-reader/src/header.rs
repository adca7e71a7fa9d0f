use std::fmt;

use pagehop_base::{Error, Result};

use crate::thrift::{Field, Reader, ThriftError};

/// The longest page header accepted. Statistics on long strings make real ones up to megabytes.
pub const MAX_HEADER_LEN: usize = 64 << 20;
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
            match Claims::read(&bytes[..peek.min(bytes.len())]) {
                Ok((claims, header_len)) => return claims.check(header_len).map(Some),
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
}

/// The integer fields of a header and of its three possible inner structs, by field number.
#[derive(Default)]
struct Claims {
    outer: Numbers,
    data_v1: Numbers,
    dictionary: Numbers,
    data_v2: Numbers,
    v2_is_compressed: Option<bool>,
}

#[derive(Default)]
struct Numbers([Option<i32>; 7]);

impl Numbers {
    /// Reads the field if its number is at most `last`, and skips it otherwise.
    fn read(&mut self, reader: &mut Reader, field: Field, last: i16) -> Result<(), ThriftError> {
        if !(1..=last).contains(&field.id) {
            return reader.skip(field);
        }
        reader.read_i32(field).map(|number| self.0[field.id as usize] = Some(number))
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

impl Claims {
    fn read(bytes: &[u8]) -> Result<(Self, usize), ThriftError> {
        let mut claims = Self::default();
        let mut reader = Reader::new(bytes);
        reader.read_struct(Reader::ROOT, |reader, field| match field.id {
            5 => reader.read_struct(field, |reader, field| claims.data_v1.read(reader, field, 4)),
            7 => reader.read_struct(field, |reader, field| claims.dictionary.read(reader, field, 2)),
            8 => reader.read_struct(field, |reader, field| match field.id {
                7 => reader.read_bool(field).map(|flag| claims.v2_is_compressed = Some(flag)),
                _ => claims.data_v2.read(reader, field, 6),
            }),
            _ => claims.outer.read(reader, field, 4),
        })?;
        Ok((claims, reader.position()))
    }

    fn check(&self, header_len: usize) -> Result<PageHeader> {
        let Self { outer, data_v1: v1, dictionary, data_v2: v2, .. } = self;
        let uncompressed_len = outer.size(2, "uncompressed size")?;
        let stored_len = outer.size(3, "compressed size")?;
        let (kind, encoding, entries) = match outer.get(1, "page type")? {
            0 => {
                let kind = PageKind::DataV1 { definition: v1.encoding(3)?, repetition: v1.encoding(4)? };
                (kind, v1.encoding(2)?, v1.size(1, "value count")?)
            }
            1 => (PageKind::Index, Encoding::Plain, 0),
            2 => (PageKind::Dictionary, dictionary.encoding(2)?, dictionary.size(1, "value count")?),
            3 => {
                let definition_len = v2.size(5, "length of definition levels")?;
                let repetition_len = v2.size(6, "length of repetition levels")?;
                if definition_len + repetition_len > stored_len.min(uncompressed_len) {
                    return Err(Error::corrupt("the page's levels are longer than the page"));
                }
                let (rows, is_compressed) = (v2.size(3, "row count")?, self.v2_is_compressed.unwrap_or(true));
                let kind = PageKind::DataV2 { rows, repetition_len, definition_len, is_compressed };
                (kind, v2.encoding(4)?, v2.size(1, "value count")?)
            }
            other => return Err(Error::unsupported(format!("page type {other}"))),
        };
        let checksum = outer.0[4].map(i32::cast_unsigned);
        Ok(PageHeader { kind, encoding, entries, header_len, stored_len, uncompressed_len, checksum })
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
    fn negative_sizes_endless_nesting_and_huge_headers_are_faults() {
        let cause = |bytes: &[u8]| PageHeader::peek(bytes).unwrap_err().to_string();
        let mut negative = header_with_statistics(2);
        negative[5] = 41;
        assert_eq!(cause(&negative), "the page header's compressed size is -21");
        assert_eq!(cause(&[0x9C; 1000]), "the page header is malformed");
        assert_eq!(cause(&header_with_statistics(26)), "the page header exceeds the limit of 64 MiB");
    }
}
