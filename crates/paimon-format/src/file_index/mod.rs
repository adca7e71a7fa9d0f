//! The optional indexes of one data file.
//!
//! A container lists, for each column, indexes of up to four kinds. Each kind has a module here,
//! and all are asked the same [`Query`].

mod bit_slices;
mod bitmap;
mod bloom;
mod bsi;
mod query;
mod range_bitmap;

use std::ops::Range;

use bytes::Bytes;
use pagehop_predicate::Test;
use roaring::RoaringBitmap;

use crate::cursor::Cursor;
use crate::{Error, Result, Type};
use query::Query;

const MAGIC: i64 = 1_493_475_289_347_502;

/// The start of an index that was never given a value.
const NO_BODY: i32 = -1;

/// A container of indexes: embedded in a manifest entry, or a `.index` file beside the data file.
#[derive(Clone, Debug)]
pub struct FileIndex {
    bytes: Bytes,
    indexes: Vec<Index>,
}

#[derive(Clone, Debug)]
struct Index {
    /// In Java's modified UTF-8.
    column: Bytes,
    kind: Kind,
    body: Option<Range<usize>>,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Bitmap,
    Bloom,
    Bsi,
    RangeBitmap,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Bitmap, Self::Bloom, Self::Bsi, Self::RangeBitmap];

    fn name(self) -> &'static str {
        match self {
            Self::Bitmap => "bitmap",
            Self::Bloom => "bloom-filter",
            Self::Bsi => "bsi",
            Self::RangeBitmap => "range-bitmap",
        }
    }
}

impl FileIndex {
    /// Reads the container's head. Indexes of unknown kinds are left out.
    pub fn parse(bytes: Bytes) -> Result<Self> {
        let indexes = read_head(&bytes).map_err(|error| error.within("file index"))?;
        Ok(Self { bytes, indexes })
    }

    /// A superset of the physical rows that pass `test`, or `None` if no index can tell.
    ///
    /// `column` and `ty` are the name and type in the schema of the data file, which has
    /// `row_count` rows. A Bloom filter knows no rows, so it can only rule out all of them.
    pub fn rows<C>(
        &self,
        column: &str,
        ty: &Type,
        test: &Test<C>,
        row_count: u64,
    ) -> Result<Option<RoaringBitmap>> {
        let name = modified_utf8(column);
        let mut indexes = self.indexes.iter().filter(|index| index.column == name).peekable();
        let Some(query) = indexes.peek().and_then(|_| Query::new(ty, test, row_count)) else {
            return Ok(None);
        };
        let mut candidates: Option<RoaringBitmap> = None;
        for index in indexes {
            let place =
                |error: Error| error.within(format_args!("{} index of `{column}`", index.kind.name()));
            if let Some(rows) = self.search(index, &query).map_err(place)? {
                candidates = Some(match candidates {
                    Some(candidates) => candidates & rows,
                    None => rows,
                });
            }
        }
        Ok(candidates)
    }

    fn search(&self, index: &Index, query: &Query) -> Result<Option<RoaringBitmap>> {
        let Some(body) = index.body.clone() else { return Ok((!query.null).then(RoaringBitmap::new)) };
        let body = Cursor::new(&self.bytes[body]);
        match index.kind {
            Kind::Bitmap => bitmap::rows(body, query).map(Some),
            Kind::Bloom => Ok(bloom::rules_out(body, query)?.then(RoaringBitmap::new)),
            Kind::Bsi => bsi::rows(body, query).map(Some),
            Kind::RangeBitmap => range_bitmap::rows(body, query).map(Some),
        }
    }
}

fn read_head(bytes: &Bytes) -> Result<Vec<Index>> {
    let mut head = Cursor::new(bytes);
    if head.i64()? != MAGIC {
        return Err(Error::corrupt("the magic number is wrong"));
    }
    check_version(head.i32()?)?;
    let head_len = head.size()?;
    let mut indexes = Vec::new();
    for _column in 0..head.size()? {
        let column = bytes.slice_ref(read_name(&mut head)?);
        for _index in 0..head.size()? {
            let (kind, start, len) = (read_name(&mut head)?, head.i32()?, head.i32()?);
            let body = match (usize::try_from(start), usize::try_from(len)) {
                _ if start == NO_BODY => None,
                (Ok(start), Ok(len)) if start >= head_len && start + len <= bytes.len() => {
                    Some(start..start + len)
                }
                _ => {
                    return Err(Error::corrupt(format!(
                        "an index of {len} bytes at byte {start} is out of bounds"
                    )));
                }
            };
            if let Some(kind) = Kind::ALL.into_iter().find(|known| known.name().as_bytes() == kind) {
                indexes.push(Index { column: column.clone(), kind, body });
            }
        }
    }
    Ok(indexes)
}

fn read_name<'a>(head: &mut Cursor<'a>) -> Result<&'a [u8]> {
    let len = u16::from_be_bytes(head.array()?);
    head.take(len.into())
}

fn check_version(version: impl Into<i32>) -> Result<()> {
    match version.into() {
        1 => Ok(()),
        version => Err(Error::unsupported(format_args!("version {version}"))),
    }
}

/// Java's variant of UTF-8, which encodes each UTF-16 unit by itself and zero in two bytes.
fn modified_utf8(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for unit in text.encode_utf16() {
        let tail = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3F;
        match unit {
            1..0x80 => bytes.push(unit as u8),
            ..0x800 => bytes.extend([0xC0 | (unit >> 6) as u8, tail(0)]),
            _ => bytes.extend([0xE0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
    bytes
}

#[cfg(test)]
mod tests;
