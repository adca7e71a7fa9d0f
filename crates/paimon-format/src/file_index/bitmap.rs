//! `bitmap`: the rows of each distinct value.
//!
//! ```text
//! version 1: | head | value, offset ...                                       | bitmaps |
//! version 2: | head | first value of each block ... | sorted blocks of entries | bitmaps |
//! ```

use roaring::RoaringBitmap;

use super::query::{Place, Query};
use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) fn rows(mut body: Cursor, query: &Query) -> Result<RoaringBitmap> {
    let has_blocks = match body.u8()? {
        1 => false,
        2 => true,
        version => return Err(Error::unsupported(format_args!("version {version}"))),
    };
    let all_rows = query.read_all_rows(&mut body)?;
    let select = |query| select(body, has_blocks, query, all_rows.len());
    // For `!=`, `NOT IN` and `IS NOT NULL`, the few values that fail are quicker to look up.
    let is_negation =
        query.wants(Place::Least) && query.spans.last().is_some_and(|span| span.end == Place::Greatest);
    match is_negation.then(|| query.opposite()).flatten() {
        Some(opposite) => Ok(&all_rows - select(&opposite)?),
        None => select(query),
    }
}

fn select(mut body: Cursor, has_blocks: bool, query: &Query, row_count: u64) -> Result<RoaringBitmap> {
    let value_count = body.size()?;
    let mut offsets = Vec::new();
    if body.u8()? != 0 {
        let null_offset = read_offset(&mut body, has_blocks)?;
        offsets.extend(query.null.then_some(null_offset));
    }
    let mut read_entries = |entries: &mut Cursor, count| {
        (0..count).try_for_each(|_| {
            let (value, offset) = (query.encoding.read(entries)?, read_offset(entries, has_blocks)?);
            offsets.extend(query.wants(value).then_some(offset));
            Ok::<_, Error>(())
        })
    };
    if has_blocks {
        for mut block in wanted_blocks(&mut body, query)? {
            let count = block.size()?;
            read_entries(&mut block, count)?;
        }
    } else {
        read_entries(&mut body, value_count)?;
    }
    query.check_rows(unite(body, &offsets, row_count)?)
}

/// Version 2 adds a length, which is of no use because bitmaps delimit themselves.
fn read_offset(entry: &mut Cursor, has_length: bool) -> Result<i32> {
    let offset = entry.i32()?;
    entry.take(if has_length { 4 } else { 0 })?;
    Ok(offset)
}

/// Leaves `body` at the bitmaps.
fn wanted_blocks<'a>(body: &mut Cursor<'a>, query: &Query) -> Result<Vec<Cursor<'a>>> {
    let mut starts = Vec::new();
    for _ in 0..body.size()? {
        starts.push((query.encoding.read(body)?, body.size()?));
    }
    let blocks = body.sized_section()?;
    starts.push((Place::Greatest, blocks.rest().len()));
    if !starts.is_sorted_by(|a, b| a.0 <= b.0 && a.1 < b.1) {
        return Err(Error::corrupt("its blocks are out of order"));
    }
    // The next block's first value counts as well, since -0.0 may end one block and 0.0 open the next.
    let wanted = starts.array_windows().filter(|[this, next]| query.wants_any(this.0, next.0));
    wanted.map(|[this, next]| blocks.ahead(this.1)?.section(next.1 - this.1)).collect()
}

/// A negative offset stands for the single row `-1 - offset`.
fn unite(bitmaps: Cursor, offsets: &[i32], row_count: u64) -> Result<RoaringBitmap> {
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
