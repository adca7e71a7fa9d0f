//! Finding the footer and taking it apart.
//!
//! Most of a footer describes column chunks that a scan never touches, so those are only located
//! here. `parquet` decodes the rest.

use std::ops::Range;
use std::task::{Poll, ready};

use pagehop_base::{Error, ErrorKind, Fetched, Result, SharedBytes};
use pagehop_page_reader::thrift::{Field, Kind, Reader, ThriftError};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::PageCounts;

const MAX_FOOTER_LEN: u64 = 1 << 30;
/// Counted in Parquet's groups, of which a list takes two.
const MAX_SCHEMA_DEPTH: usize = 128;

const MAGIC: &[u8] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8] = b"PARE";
/// The footer's length and the closing magic.
const TRAILER_LEN: u64 = 8;

#[derive(Debug)]
pub(super) struct Footer {
    pub(super) bytes: SharedBytes,
    /// Where it starts in the file. Pages and indexes all lie before it.
    pub(super) start: u64,
    /// The bytes just before it that came with it, which often hold the page indexes.
    pub(super) spare_tail: SharedBytes,
    /// Where the schema is in `bytes`.
    pub(super) schema: Range<usize>,
    /// Everything but the row groups.
    pub(super) general: ParquetMetaData,
    pub(super) groups: Vec<RowGroup>,
}

#[derive(Debug)]
pub(super) struct RowGroup {
    pub(super) rows: i64,
    pub(super) chunks: Vec<Chunk>,
}

#[derive(Debug)]
pub(super) struct Chunk {
    /// Where it is described in the footer's bytes.
    pub(super) position: u32,
    /// Noted in passing, because metrics count the pages even of chunks that are never looked at.
    pub(super) data_pages: u32,
}

impl Footer {
    pub(super) fn read(file_len: u64, tail_len: u64, fetched: &mut Fetched) -> Poll<Result<Self>> {
        if file_len < MAGIC.len() as u64 + TRAILER_LEN {
            return Poll::Ready(Err(not_parquet(if file_len == 0 {
                "it is empty"
            } else {
                "it is too short"
            })));
        }
        let tail_start = file_len.saturating_sub(tail_len.max(TRAILER_LEN));
        let tail = ready!(fetched.get(tail_start..file_len));
        let place = locate(&tail[tail.len() - TRAILER_LEN as usize..], file_len)?;
        let bytes = ready!(fetched.get(place.clone()));
        let (general, Outline { schema, groups, .. }) = decode(&bytes)?;
        let spare_tail = tail.slice(0..place.start.saturating_sub(tail_start) as usize);
        Poll::Ready(Ok(Self { bytes, start: place.start, spare_tail, schema, general, groups }))
    }

    /// Whether a file of `file_len` bytes ends in this footer, and in the same bytes before it as were kept.
    pub(super) fn ends(&self, file_len: u64, fetched: &mut Fetched) -> Poll<bool> {
        if file_len != self.start + self.bytes.len() as u64 + TRAILER_LEN {
            return Poll::Ready(false);
        }
        let tail = ready!(fetched.get(self.start - self.spare_tail.len() as u64..file_len));
        let (before, rest) = tail.split_at(self.spare_tail.len());
        let (footer, trailer) = rest.split_at(self.bytes.len());
        let has_same_place = locate(trailer, file_len).is_ok_and(|place| place.start == self.start);
        Poll::Ready(has_same_place && *footer == *self.bytes && *before == *self.spare_tail)
    }
}

fn not_parquet(why: &str) -> Error {
    Error::corrupt(format!("not a Parquet file: {why}"))
}

fn encrypted() -> Error {
    Error::unsupported("Parquet modular encryption")
}

fn locate(trailer: &[u8], file_len: u64) -> Result<Range<u64>> {
    let (len, magic) = trailer.split_at(4);
    let (len, end) =
        (len.iter().rev().fold(0, |len, &byte| len << 8 | u64::from(byte)), file_len - TRAILER_LEN);
    if magic == ENCRYPTED_MAGIC {
        Err(encrypted())
    } else if magic != MAGIC {
        Err(not_parquet("it does not end in PAR1, so it is of another format or was cut short"))
    } else if len + MAGIC.len() as u64 > end {
        Err(Error::corrupt(format!("the footer claims {len} bytes, more than the file has")))
    } else if len > MAX_FOOTER_LEN {
        Err(Error::new(
            ErrorKind::Limit,
            format!("the footer of {len} bytes exceeds the limit of {} GiB", MAX_FOOTER_LEN >> 30),
        ))
    } else {
        Ok(end - len..end)
    }
}

fn decode(bytes: &[u8]) -> Result<(ParquetMetaData, Outline)> {
    const EMPTY_LIST: &[u8] = &[Kind::STRUCT.0];
    let undecodable =
        |cause: &dyn std::fmt::Display| Error::corrupt(format!("the footer cannot be decoded: {cause}"));
    let outline = Outline::read(bytes).map_err(|_| undecodable(&"it is not valid Thrift"))?;
    if outline.is_encrypted {
        return Err(encrypted());
    }
    // `parquet` would overflow the stack.
    if outline.schema_depth > MAX_SCHEMA_DEPTH {
        return Err(Error::new(
            ErrorKind::Limit,
            format!("the schema nests deeper than the limit of {MAX_SCHEMA_DEPTH} levels"),
        ));
    }
    let groups = outline.group_list.clone().ok_or_else(|| undecodable(&"it has no list of row groups"))?;
    let general = ParquetMetaDataReader::decode_metadata(
        &[&bytes[..groups.start], EMPTY_LIST, &bytes[groups.end..]].concat(),
    );
    Ok((general.map_err(|error| undecodable(&error))?, outline))
}

#[derive(Default)]
struct Outline {
    /// The bytes that the schema takes.
    schema: Range<usize>,
    schema_depth: usize,
    is_encrypted: bool,
    /// The bytes that the row groups take.
    group_list: Option<Range<usize>>,
    groups: Vec<RowGroup>,
}

impl Outline {
    fn read(bytes: &[u8]) -> Result<Self, ThriftError> {
        let mut outline = Self::default();
        Reader::new(bytes).read_struct(Reader::ROOT, |reader, field| match (field.id, field.kind) {
            (2, _) => {
                let start = reader.position();
                outline.schema_depth = outline.schema_depth.max(schema_depth(reader, field)?);
                // A footer that repeats the field is told apart by all of its copies.
                let first = if outline.schema.is_empty() { start } else { outline.schema.start };
                outline.schema = first..reader.position();
                Ok(())
            }
            (4, _) if outline.group_list.is_none() => {
                let start = reader.position();
                reader.read_list(field, |reader, group| {
                    row_group(reader, group).map(|group| outline.groups.push(group))
                })?;
                outline.group_list = Some(start..reader.position());
                Ok(())
            }
            (4, _) => Err(ThriftError::Malformed),
            (id, kind) => {
                outline.is_encrypted |= (id, kind) == (8, Kind::STRUCT);
                reader.skip(field)
            }
        })?;
        Ok(outline)
    }
}

fn row_group(reader: &mut Reader, field: Field) -> Result<RowGroup, ThriftError> {
    let (mut rows, mut chunks) = (None, Vec::new());
    reader.read_struct(field, |reader, field| match field.id {
        1 => reader.read_list(field, |reader, chunk| {
            let (position, pages) = (reader.position() as u32, PageCounts::of_chunk(reader, chunk)?);
            chunks.push(Chunk { position, data_pages: pages.all.try_into().unwrap_or(u32::MAX) });
            Ok(())
        }),
        3 => reader.read_integer(field).map(|count| rows = Some(count)),
        _ => reader.skip(field),
    })?;
    Ok(RowGroup { rows: rows.ok_or(ThriftError::Malformed)?, chunks })
}

/// The schema is its tree in depth-first order, each element with the number of its children.
fn schema_depth(reader: &mut Reader, list: Field) -> Result<usize, ThriftError> {
    let (mut children_left, mut deepest) = (Vec::new(), 0);
    reader.read_list(list, |reader, element| {
        let mut children = 0;
        reader.read_struct(element, |reader, field| match field.id {
            5 => reader.read_i32(field).map(|count| children = count),
            _ => reader.skip(field),
        })?;
        while children_left.pop_if(|left| *left <= 0).is_some() {}
        if let Some(left) = children_left.last_mut() {
            *left -= 1;
        }
        deepest = deepest.max(children_left.len());
        children_left.push(children);
        Ok(())
    })?;
    Ok(deepest)
}
