//! Blob files, which hold one column, and descriptors, which point at a blob. All numbers are little-endian.
//!
//! ```text
//! file     entry ... | index | index length (4) | version (1)
//! entry    magic (4) | payload | entry length (8) | CRC-32 of all before (4)
//! index    each row's entry length, as zigzag varints of the differences
//! list     magic (4) | version (1) | count (4) | blobs | their lengths | length of those (4)
//! map      magic (4) | version (1) | count (4) | keys | blobs | keys' lengths | blobs' lengths | lengths of both (4, 4)
//! ```

use std::ops::Range;

use crate::cursor::Cursor;
use crate::{Error, Result, Type, TypeKind, Value};

/// How many bytes follow the index.
pub const TRAILER_LEN: u64 = 5;

const VERSION: u8 = 1;
const ENTRY_MAGIC: u32 = 1_481_511_375;
const LIST_MAGIC: u32 = 1_094_861_634;
const MAP_MAGIC: u32 = 0x4D42_4342;
const ENTRY_HEADER_LEN: u64 = 4;
const ENTRY_TRAILER_LEN: u64 = 12;
const NULL_LENGTH: i64 = -1;
const UNCHANGED_LENGTH: i64 = -2;

const DESCRIPTOR_VERSION: u8 = 2;
const DESCRIPTOR_MAGIC: u64 = 0x424C_4F42_4445_5343;

/// What a blob file has for one row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The value is null.
    Null,
    /// The value is that of the next older file.
    Unchanged,
    /// The value is in these bytes of the file.
    Entry(Range<u64>),
}

/// Where the index is in a file of `size` bytes that ends in `trailer`.
pub fn index_range(trailer: &[u8], size: u64) -> Result<Range<u64>> {
    let mut cursor = Cursor::new(trailer);
    let len = u32::from_le_bytes(cursor.array()?);
    check_version(cursor.u8()?, "blob file")?;
    let end = size - TRAILER_LEN;
    let Some(start) = end.checked_sub(len.into()) else {
        return Err(Error::corrupt(format!("its index of {len} bytes is longer than the file")));
    };
    Ok(start..end)
}

/// The slot of each row. The entries fill the `data_len` bytes before the index.
pub fn read_index(index: &[u8], data_len: u64) -> Result<Vec<Slot>> {
    let mut slots = Vec::new();
    let mut end = 0_u64;
    for length in read_lengths(index)? {
        slots.push(match length {
            NULL_LENGTH => Slot::Null,
            UNCHANGED_LENGTH => Slot::Unchanged,
            _ if length < (ENTRY_HEADER_LEN + ENTRY_TRAILER_LEN) as i64 => {
                return Err(Error::corrupt(format!(
                    "its index gives row {} the length {length}",
                    slots.len()
                )));
            }
            _ => {
                let start = end;
                end = end.saturating_add(length as u64);
                Slot::Entry(start..end)
            }
        });
    }
    if end != data_len {
        return Err(Error::corrupt(format!("its index covers {end} of the {data_len} bytes before it")));
    }
    Ok(slots)
}

/// Where the payload of the entry in these bytes is.
pub fn payload_range(entry: &Range<u64>) -> Range<u64> {
    entry.start + ENTRY_HEADER_LEN..entry.end - ENTRY_TRAILER_LEN
}

/// The payload of a whole entry, unless that is damaged.
pub fn payload(entry: &[u8]) -> Result<&[u8]> {
    let mut cursor = Cursor::new(entry);
    let magic = u32::from_le_bytes(cursor.array()?);
    let payload = cursor.take(entry.len().saturating_sub((ENTRY_HEADER_LEN + ENTRY_TRAILER_LEN) as usize))?;
    let length = u64::from_le_bytes(cursor.array()?);
    let checked = &entry[..cursor.position()];
    if magic != ENTRY_MAGIC || length != entry.len() as u64 {
        return Err(Error::corrupt("there is no blob where the index says"));
    }
    if crc32fast::hash(checked) != u32::from_le_bytes(cursor.array()?) {
        return Err(Error::corrupt("a blob does not match its checksum"));
    }
    Ok(payload)
}

/// One element of a list of blobs, or one entry of a map to blobs.
pub struct Element {
    /// Only in a map.
    pub key: Option<Value>,
    /// Where the blob is within the payload. `None` if it is null.
    pub blob: Option<Range<usize>>,
}

/// The elements in the payload of a list, or of a map with keys of this type.
pub fn read_elements(payload: &[u8], key_type: Option<&Type>) -> Result<Vec<Element>> {
    let mut cursor = Cursor::new(payload);
    let magic = if key_type.is_some() { MAP_MAGIC } else { LIST_MAGIC };
    if u32::from_le_bytes(cursor.array()?) != magic {
        return Err(Error::corrupt("a list or map of blobs has the wrong magic number"));
    }
    check_version(cursor.u8()?, "list or map of blobs")?;
    let count = u32::from_le_bytes(cursor.array()?) as usize;
    let mut position = cursor.position();

    let misfit = || Error::corrupt("the lengths in a list or map of blobs do not fit its bytes");
    let index_count = if key_type.is_some() { 2 } else { 1 };
    let lens_start = payload.len().checked_sub(4 * index_count).ok_or_else(misfit)?;
    let (mut rest, index_lens) = payload.split_at(lens_start);
    let mut indexes = Vec::new();
    for len in index_lens.as_chunks().0.iter().rev() {
        let start = rest.len().checked_sub(u32::from_le_bytes(*len) as usize).ok_or_else(misfit)?;
        indexes.push(read_lengths(&rest[start..])?);
        rest = &rest[..start];
    }
    if indexes.iter().any(|lengths| lengths.len() != count) {
        return Err(misfit());
    }

    let mut next_range = |length: i64| -> Result<Option<Range<usize>>> {
        if length == NULL_LENGTH {
            return Ok(None);
        }
        let start = position;
        let end = usize::try_from(length).ok().and_then(|length| start.checked_add(length));
        position = end.filter(|&end| end <= rest.len()).ok_or_else(misfit)?;
        Ok(Some(start..position))
    };
    let mut keys = vec![None; count];
    if let Some(ty) = key_type {
        for (key, &length) in keys.iter_mut().zip(&indexes[1]) {
            *key = next_range(length)?.map(|range| read_key(&payload[range], ty)).transpose()?;
        }
    }
    let mut elements = Vec::with_capacity(count);
    for (key, &length) in keys.into_iter().zip(&indexes[0]) {
        elements.push(Element { key, blob: next_range(length)? });
    }
    if position == rest.len() { Ok(elements) } else { Err(misfit()) }
}

fn read_key(bytes: &[u8], ty: &Type) -> Result<Value> {
    use TypeKind::*;
    Ok(match (&ty.kind, bytes.len()) {
        (Char(_) | VarChar(_) | Binary(_) | VarBinary(_), _) => Value::Bytes(bytes.to_vec()),
        (Boolean, 1) => Value::Boolean(bytes[0] != 0),
        (TinyInt, 1)
        | (SmallInt, 2)
        | (Int | Date | Time(_), 4)
        | (BigInt | Decimal { precision: ..=18, .. }, 8) => Value::Int(signed(bytes.iter().rev())),
        (Decimal { precision: 19.., .. }, 1..=16) => Value::Int(signed(bytes.iter())),
        (kind, len) => {
            return Err(Error::corrupt(format!("a map of blobs has a key of {len} bytes for {kind}")));
        }
    })
}

/// A number in two's complement, from its highest byte down.
fn signed<'a>(mut bytes: impl Iterator<Item = &'a u8>) -> i128 {
    let highest = bytes.next().map_or(0, |&byte| i128::from(byte as i8));
    bytes.fold(highest, |number, &byte| number << 8 | i128::from(byte))
}

fn read_lengths(mut bytes: &[u8]) -> Result<Vec<i64>> {
    const VARINT_LEN_MAX: usize = 10;
    let mut lengths = Vec::new();
    let mut length = 0_i64;
    while !bytes.is_empty() {
        let Some(last) = bytes.iter().take(VARINT_LEN_MAX).position(|byte| byte & 0x80 == 0) else {
            return Err(Error::corrupt("an index of blobs ends within a number"));
        };
        let zigzag =
            bytes[..=last].iter().rev().fold(0_u64, |number, byte| number << 7 | u64::from(byte & 0x7F));
        length = length.wrapping_add((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        lengths.push(length);
        bytes = &bytes[last + 1..];
    }
    Ok(lengths)
}

fn check_version(version: u8, of: &str) -> Result<()> {
    if version == VERSION { Ok(()) } else { Err(Error::unsupported(format!("version {version} of a {of}"))) }
}

/// Where a blob is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor<'a> {
    /// A URL, or a path.
    pub uri: &'a str,
    /// The blob's first byte in that file.
    pub offset: u64,
    /// `None` if the blob goes on to the file's end.
    pub length: Option<u64>,
}

impl<'a> Descriptor<'a> {
    /// Reads either version.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::read(&mut Cursor::new(bytes)).map_err(|error| error.within("a blob's descriptor"))
    }

    fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        let version = cursor.u8()?;
        if version > DESCRIPTOR_VERSION {
            return Err(Error::unsupported(format!("version {version}")));
        }
        if version == DESCRIPTOR_VERSION && u64::from_le_bytes(cursor.array()?) != DESCRIPTOR_MAGIC {
            return Err(Error::corrupt("the magic number is wrong"));
        }
        let uri_len = u32::from_le_bytes(cursor.array()?);
        let uri = str::from_utf8(cursor.take(uri_len as usize)?).map_err(Error::corrupt)?;
        let offset = u64::from_le_bytes(cursor.array()?);
        let length = match i64::from_le_bytes(cursor.array()?) {
            NULL_LENGTH => None,
            length => Some(length as u64),
        };
        Ok(Self { uri, offset, length })
    }

    /// As Java serialises it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![DESCRIPTOR_VERSION];
        bytes.extend(DESCRIPTOR_MAGIC.to_le_bytes());
        bytes.extend((self.uri.len() as u32).to_le_bytes());
        bytes.extend(self.uri.as_bytes());
        bytes.extend(self.offset.to_le_bytes());
        bytes.extend(self.length.map_or(NULL_LENGTH, |length| length as i64).to_le_bytes());
        bytes
    }
}
