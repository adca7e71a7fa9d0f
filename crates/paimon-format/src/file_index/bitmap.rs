//! `bitmap`: the rows of each distinct value.
//!
//! ```text
//! version 1: | head | value, offset ...                                       | bitmaps |
//! version 2: | head | first value of each block ... | sorted blocks of entries | bitmaps |
//! ```

use roaring::RoaringBitmap;

use super::query::{IndexKey, IndexQuery};
use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) fn rows(mut body: Cursor, query: &IndexQuery) -> Result<RoaringBitmap> {
    let has_blocks = match body.u8()? {
        1 => false,
        2 => true,
        version => return Err(Error::unsupported(format_args!("version {version}"))),
    };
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

fn select(mut body: Cursor, has_blocks: bool, query: &IndexQuery, row_count: u64) -> Result<RoaringBitmap> {
    let value_count = body.size()?;
    let has_nulls = body.u8()? != 0;
    let mut offsets = Vec::new();
    if has_nulls {
        let null_offset = read_offset(&mut body, has_blocks)?;
        if query.wants_null {
            offsets.push(null_offset);
        }
    }
    if has_blocks {
        for mut block in wanted_blocks(&mut body, query)? {
            let count = block.size()?;
            add_wanted_offsets(&mut block, count, has_blocks, query, &mut offsets)?;
        }
    } else {
        add_wanted_offsets(&mut body, value_count, has_blocks, query, &mut offsets)?;
    }
    query.check_rows(union_of(body, &offsets, row_count)?)
}

/// Reads `count` entries, and notes where the bitmaps of the wanted values are.
fn add_wanted_offsets(
    entries: &mut Cursor,
    count: usize,
    has_lengths: bool,
    query: &IndexQuery,
    offsets: &mut Vec<i32>,
) -> Result<()> {
    for _ in 0..count {
        let value = query.encoding.read(entries)?;
        let offset = read_offset(entries, has_lengths)?;
        if query.wants(value) {
            offsets.push(offset);
        }
    }
    Ok(())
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

/// The blocks that may hold a wanted value. Leaves `body` at the bitmaps.
fn wanted_blocks<'a>(body: &mut Cursor<'a>, query: &IndexQuery) -> Result<Vec<Cursor<'a>>> {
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
            wanted.push(blocks.ahead(this.offset)?.section(next.offset - this.offset)?);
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
            return Err(Error::corrupt(format!("it lists more than the file's {row_count} rows")));
        }
        rows |= &bitmap;
    }
    Ok(rows)
}
