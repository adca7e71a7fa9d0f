//! `range-bitmap`: a sorted dictionary, and each row's code in bit slices.
//!
//! ```text
//! | head | dictionary: head, chunk offsets, chunk heads, further values | slices: head, bitmaps |
//! ```

use std::ops::Range;

use roaring::RoaringBitmap;

use super::bit_slices::BitSlices;
use super::check_version;
use super::query::{Encoding, Place, Query};
use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) fn rows(mut body: Cursor, query: &Query) -> Result<RoaringBitmap> {
    let mut head = body.sized_section()?;
    check_version(head.u8()?)?;
    let all_rows = query.read_all_rows(&mut head)?;
    let value_count = head.size()?;
    if value_count == 0 {
        return Ok(if query.null { all_rows } else { RoaringBitmap::new() });
    }
    let (_min, max) = (query.encoding.read(&mut head)?, query.encoding.read(&mut head)?);
    let chunks = read_chunks(body.section(head.size()?)?, query.encoding, value_count)?;
    let codes = wanted_codes(&chunks, max, query)?;
    if codes.is_empty() && !query.null {
        return Ok(RoaringBitmap::new());
    }
    let slices = read_slices(body, query)?;
    let selected = slices.select(&codes);
    Ok(if query.null { selected | (all_rows - slices.rows) } else { selected })
}

/// Neighbouring values of the dictionary.
struct Chunk<'a> {
    codes: Range<usize>,
    first: Place<'a>,
    further: Cursor<'a>,
}

fn read_chunks(mut dictionary: Cursor, encoding: Encoding, value_count: usize) -> Result<Vec<Chunk>> {
    // Every value takes a byte at least, which bounds the work even if chunks overlap.
    let is_count_possible = value_count <= dictionary.rest().len();
    let mut head = dictionary.sized_section()?;
    check_version(head.u8()?)?;
    let chunk_count = head.size()?;
    let _chunk_offsets = dictionary.take(head.size()?)?;
    let mut heads = dictionary.section(head.size()?)?;

    let (mut chunks, mut next_code) = (Vec::new(), 0);
    for _ in 0..chunk_count {
        check_version(heads.u8()?)?;
        let (first, code) = (encoding.read(&mut heads)?, heads.size()?);
        if code != next_code {
            return Err(Error::corrupt(format!("a chunk starts at code {code} instead of {next_code}")));
        }
        let mut further = dictionary.ahead(heads.size()?)?;
        next_code += 1 + heads.size()?;
        let [string_offsets_len, _] = [heads.size()?, heads.size()?];
        if encoding == Encoding::Bytes {
            further.take(string_offsets_len)?;
        }
        chunks.push(Chunk { codes: code..next_code, first, further });
    }
    if next_code != value_count || !is_count_possible || !chunks.is_sorted_by_key(|chunk| chunk.first) {
        return Err(Error::corrupt(format!("its dictionary does not hold {value_count} values in order")));
    }
    Ok(chunks)
}

fn wanted_codes(chunks: &[Chunk], max: Place, query: &Query) -> Result<Vec<Range<i128>>> {
    let mut wanted: Vec<Range<i128>> = Vec::new();
    let mut want = |codes: Range<usize>| match wanted.last_mut() {
        Some(last) if last.end == codes.start as i128 => last.end = codes.end as i128,
        _ => wanted.push(codes.start as i128..codes.end as i128),
    };
    let ceilings = chunks.iter().skip(1).map(|next| next.first).chain([max]);
    for (chunk, ceiling) in chunks.iter().zip(ceilings) {
        if query.wants_all(chunk.first, ceiling) {
            want(chunk.codes.clone());
        } else if query.wants_any(chunk.first, ceiling) {
            let mut further = chunk.further;
            for code in chunk.codes.clone() {
                let value = if code == chunk.codes.start {
                    chunk.first
                } else {
                    query.encoding.read(&mut further)?
                };
                if query.wants(value) {
                    want(code..code + 1);
                }
            }
        }
    }
    Ok(wanted)
}

fn read_slices(mut body: Cursor, query: &Query) -> Result<BitSlices> {
    let mut head = body.sized_section()?;
    check_version(head.u8()?)?;
    let slice_count = head.u8()?;
    let rows = query.check_rows(body.section(head.size()?)?.bitmap()?)?;
    let mut table = head.sized_section()?;
    BitSlices::read(rows, slice_count.into(), || body.ahead(table.size()?)?.section(table.size()?)?.bitmap())
}
