//! The optional indexes of one data file.
//!
//! A container lists, for each column, indexes of up to four kinds. Each kind has a module here,
//! and all are asked the same [`IndexQuery`].

mod bit_slices;
mod bitmap;
mod bloom;
mod bsi;
mod check;
mod query;
mod range_bitmap;

use std::ops::Range;

use bytes::Bytes;
use pagehop_predicate::Test;
use roaring::RoaringBitmap;

use crate::cursor::Cursor;
use crate::{Error, Result, Type};
pub use check::IndexCheck;
use query::IndexQuery;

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
    fn named(name: &[u8]) -> Option<Self> {
        let all = [Self::Bitmap, Self::Bloom, Self::Bsi, Self::RangeBitmap];
        all.into_iter().find(|kind| kind.name().as_bytes() == name)
    }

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
        if indexes.peek().is_none() {
            return Ok(None);
        }
        let Some(query) = IndexQuery::new(ty, test, row_count) else { return Ok(None) };

        let mut candidates: Option<RoaringBitmap> = None;
        for index in indexes {
            let in_index =
                |error: Error| error.within(format_args!("{} index of `{column}`", index.kind.name()));
            let Some(rows) = self.search(index, &query).map_err(in_index)? else { continue };
            candidates = Some(match candidates {
                Some(candidates) => candidates & rows,
                None => rows,
            });
        }
        Ok(candidates)
    }

    fn search(&self, index: &Index, query: &IndexQuery) -> Result<Option<RoaringBitmap>> {
        let Some(body) = index.body.clone() else {
            // The column has no values, so only nulls can pass, and nothing says where those are.
            return Ok(if query.wants_null { None } else { Some(RoaringBitmap::new()) });
        };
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
    let bodies = head.size()?..bytes.len();
    let column_count = head.size()?;
    let mut indexes = Vec::new();
    for _ in 0..column_count {
        let column = bytes.slice_ref(read_name(&mut head)?);
        let index_count = head.size()?;
        for _ in 0..index_count {
            let kind = Kind::named(read_name(&mut head)?);
            let body = read_body_range(&mut head, &bodies)?;
            if let Some(kind) = kind {
                indexes.push(Index { column: column.clone(), kind, body });
            }
        }
    }
    // Many indexes with one large body would each cost a search of it.
    let claimed: usize = indexes.iter().flat_map(|index| &index.body).map(|body| body.len()).sum();
    if claimed > bodies.len() {
        return Err(Error::corrupt(format!("{} bytes cannot hold indexes of {claimed}", bodies.len())));
    }
    Ok(indexes)
}

/// Where an index is in the container, which must be within `bodies`.
fn read_body_range(head: &mut Cursor, bodies: &Range<usize>) -> Result<Option<Range<usize>>> {
    let start = head.i32()?;
    let len = head.i32()?;
    if start == NO_BODY {
        return Ok(None);
    }
    match (usize::try_from(start), usize::try_from(len)) {
        (Ok(start), Ok(len)) if start >= bodies.start && start + len <= bodies.end => {
            Ok(Some(start..start + len))
        }
        _ => Err(Error::corrupt(format!("an index of {len} bytes at byte {start} is out of bounds"))),
    }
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
        let continuation = |shift: u32| 0x80 | ((unit >> shift) as u8 & 0x3F);
        match unit {
            1..0x80 => bytes.push(unit as u8),
            ..0x800 => bytes.extend([0xC0 | (unit >> 6) as u8, continuation(0)]),
            _ => bytes.extend([0xE0 | (unit >> 12) as u8, continuation(6), continuation(0)]),
        }
    }
    bytes
}

#[cfg(test)]
mod tests;
