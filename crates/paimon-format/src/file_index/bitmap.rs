//! `bitmap`: the rows of each distinct value.
//!
//! ```text
//! version 1: | head | value, offset ...                                       | bitmaps |
//! version 2: | head | first value of each block ... | sorted blocks of entries | bitmaps |
//! ```

use std::collections::HashMap;
use std::ops::RangeInclusive;

use roaring::RoaringBitmap;

use super::query::{IndexKey, IndexQuery};
use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) fn rows(mut body: Cursor, query: &IndexQuery) -> Result<RoaringBitmap> {
    let has_blocks = read_has_blocks(&mut body)?;
    let all_rows = query.read_all_rows(&mut body)?;
    // For `!=`, `NOT IN` and `IS NOT NULL`, the few values that fail are quicker to look up.
    let wants_greatest = query.spans.last().is_some_and(|span| span.end == IndexKey::Greatest);
    if query.wants(IndexKey::Least)
        && wants_greatest
        && let Some(opposite) = query.opposite()
    {
        let failing = select(body, has_blocks, &opposite, all_rows.len())?;
        return Ok(&all_rows - failing);
    }
    select(body, has_blocks, query, all_rows.len())
}

fn read_has_blocks(body: &mut Cursor) -> Result<bool> {
    match body.u8()? {
        1 => Ok(false),
        2 => Ok(true),
        version => Err(Error::unsupported(format_args!("version {version}"))),
    }
}

fn select(mut body: Cursor, has_blocks: bool, query: &IndexQuery, row_count: u64) -> Result<RoaringBitmap> {
    let mut offsets = Vec::new();
    for_each_wanted(&mut body, has_blocks, query, |_, offset| offsets.push(offset))?;
    query.check_rows(union_of(body, &offsets, row_count)?)
}

/// Calls `visit` with each wanted value, or `None` for null, and the offset of its rows. Leaves `body` at the bitmaps.
fn for_each_wanted<'a>(
    body: &mut Cursor<'a>,
    has_blocks: bool,
    query: &IndexQuery,
    mut visit: impl FnMut(Option<IndexKey<'a>>, i32),
) -> Result<()> {
    let value_count = body.size()?;
    let has_nulls = body.u8()? != 0;
    if has_nulls {
        let null_offset = read_offset(body, has_blocks)?;
        if query.wants_null {
            visit(None, null_offset);
        }
    }
    let mut read_entries = |entries: &mut Cursor<'a>, count: usize, values: RangeInclusive<IndexKey<'a>>| {
        for _ in 0..count {
            let value = query.encoding.read(entries)?;
            let offset = read_offset(entries, has_blocks)?;
            if !query.wants(value) {
                continue;
            }
            if !values.contains(&value) {
                return Err(Error::corrupt("a value is in the wrong block"));
            }
            visit(Some(value), offset);
        }
        Ok(())
    };
    if !has_blocks {
        return read_entries(body, value_count, IndexKey::Least..=IndexKey::Greatest);
    }
    for Block { values, mut entries } in wanted_blocks(body, query)? {
        let count = entries.size()?;
        read_entries(&mut entries, count, values)?;
    }
    Ok(())
}

/// The whole index.
pub(super) struct Contents<'a> {
    /// Each value, or `None` for null, with the offset of its rows. Sorted, and both zeros have one key.
    entries: Vec<(Option<IndexKey<'a>>, i32)>,
    /// By offset.
    bitmaps: HashMap<i32, RoaringBitmap>,
}

impl<'a> Contents<'a> {
    /// `query` must want every row.
    pub(super) fn read(mut body: Cursor<'a>, query: &IndexQuery) -> Result<Self> {
        let has_blocks = read_has_blocks(&mut body)?;
        let row_count = query.read_all_rows(&mut body)?.len();
        let mut entries = Vec::new();
        for_each_wanted(&mut body, has_blocks, query, |value, offset| entries.push((value, offset)))?;
        entries.sort_unstable();
        if entries.array_windows().any(|[(first, _), _, (third, _)]| first == third) {
            return Err(Error::corrupt("it lists a value again and again"));
        }

        let mut bitmaps = HashMap::new();
        let mut listed = 0;
        for &(_, offset) in &entries {
            if let Ok(distance) = usize::try_from(offset) {
                let bitmap = body.ahead(distance)?.bitmap()?;
                listed += bitmap.len();
                bitmaps.insert(offset, bitmap);
            } else {
                listed += 1;
            }
            // A row under a second value would be missed by `!=`.
            if listed > row_count {
                return Err(too_many_rows(row_count));
            }
        }
        Ok(Self { entries, bitmaps })
    }

    /// Whether it lists `row` under this value, where `None` is null.
    pub(super) fn has(&self, row: u32, value: Option<IndexKey>) -> bool {
        let start = self.entries.partition_point(|(listed, _)| *listed < value);
        let mut of_value = self.entries[start..].iter().take_while(|(listed, _)| *listed == value);
        of_value.any(|(_, offset)| match self.bitmaps.get(offset) {
            Some(bitmap) => bitmap.contains(row),
            None => u32::try_from(!offset) == Ok(row),
        })
    }
}

/// Version 2 adds a length, which is of no use because bitmaps delimit themselves.
fn read_offset(entry: &mut Cursor, has_length: bool) -> Result<i32> {
    let offset = entry.i32()?;
    if has_length {
        let _length = entry.i32()?;
    }
    Ok(offset)
}

struct BlockStart<'a> {
    first_value: IndexKey<'a>,
    offset: usize,
}

struct Block<'a> {
    /// What its values lie within.
    values: RangeInclusive<IndexKey<'a>>,
    entries: Cursor<'a>,
}

/// The blocks that may hold a wanted value. Leaves `body` at the bitmaps.
fn wanted_blocks<'a>(body: &mut Cursor<'a>, query: &IndexQuery) -> Result<Vec<Block<'a>>> {
    let block_count = body.size()?;
    let mut starts = Vec::new();
    for _ in 0..block_count {
        let first_value = query.encoding.read(body)?;
        let offset = body.size()?;
        starts.push(BlockStart { first_value, offset });
    }
    let blocks = body.sized_section()?;
    starts.push(BlockStart { first_value: IndexKey::Greatest, offset: blocks.rest().len() });
    if !starts.is_sorted_by(|a, b| a.first_value <= b.first_value && a.offset < b.offset) {
        return Err(Error::corrupt("its blocks are out of order"));
    }

    let mut wanted = Vec::new();
    for [this, next] in starts.array_windows() {
        // The next block's first value counts as well, since -0.0 may end one block and 0.0 open the next.
        if query.wants_any(this.first_value, next.first_value) {
            let entries = blocks.ahead(this.offset)?.section(next.offset - this.offset)?;
            wanted.push(Block { values: this.first_value..=next.first_value, entries });
        }
    }
    Ok(wanted)
}

/// The rows of the bitmaps at `offsets`. A negative offset stands for the single row `-1 - offset`.
fn union_of(bitmaps: Cursor, offsets: &[i32], row_count: u64) -> Result<RoaringBitmap> {
    let mut single_rows: Vec<_> = offsets.iter().filter_map(|offset| u32::try_from(!offset).ok()).collect();
    single_rows.sort_unstable();
    let mut rows = RoaringBitmap::from_iter(single_rows);
    let mut listed = rows.len();
    for offset in offsets.iter().filter_map(|offset| usize::try_from(*offset).ok()) {
        let bitmap = bitmaps.ahead(offset)?.bitmap()?;
        // A row has one value. This also stops entries from naming one large bitmap over and over.
        listed += bitmap.len();
        if listed > row_count {
            return Err(too_many_rows(row_count));
        }
        rows |= &bitmap;
    }
    Ok(rows)
}

fn too_many_rows(row_count: u64) -> Error {
    Error::corrupt(format!("it lists more than the file's {row_count} rows"))
}
