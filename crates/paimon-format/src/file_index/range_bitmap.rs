//! `range-bitmap`: a sorted dictionary, and each row's code in bit slices.
//!
//! ```text
//! | head | dictionary: head, chunk offsets, chunk heads, further values | slices: head, bitmaps |
//! ```

use std::ops::Range;

use roaring::RoaringBitmap;

use super::bit_slices::BitSlices;
use super::check_version;
use super::query::{Encoding, IndexKey, IndexQuery};
use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) fn rows(mut body: Cursor, query: &IndexQuery) -> Result<RoaringBitmap> {
    let mut head = body.sized_section()?;
    check_version(head.u8()?)?;
    let all_rows = query.read_all_rows(&mut head)?;
    let value_count = head.size()?;
    if value_count == 0 {
        return Ok(if query.wants_null { all_rows } else { RoaringBitmap::new() });
    }
    let _min = query.encoding.read(&mut head)?;
    let max = query.encoding.read(&mut head)?;
    let dictionary = body.section(head.size()?)?;
    let chunks = read_chunks(dictionary, query.encoding, value_count)?;
    let codes = wanted_codes(&chunks, max, query)?;
    if codes.is_empty() && !query.wants_null {
        return Ok(RoaringBitmap::new());
    }
    let slices = read_slices(body, query)?;
    let selected = slices.select(&codes);
    Ok(if query.wants_null { selected | (all_rows - slices.rows) } else { selected })
}

/// Neighbouring values of the dictionary.
struct Chunk<'a> {
    codes: Range<usize>,
    first: IndexKey<'a>,
    /// Where the values after the first start.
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

    let mut chunks = Vec::new();
    let mut next_code = 0;
    for _ in 0..chunk_count {
        check_version(heads.u8()?)?;
        let first = encoding.read(&mut heads)?;
        let code = heads.size()?;
        if code != next_code {
            return Err(Error::corrupt(format!("a chunk starts at code {code} instead of {next_code}")));
        }
        let mut further = dictionary.ahead(heads.size()?)?;
        let further_count = heads.size()?;
        next_code += 1 + further_count;
        // Two sizes follow. Only for strings is one needed: that of the offsets which come before the values.
        let string_offsets_len = heads.size()?;
        heads.size()?;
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

/// The codes of the wanted values, as rising spans. `max` is the dictionary's last value.
fn wanted_codes(chunks: &[Chunk], max: IndexKey, query: &IndexQuery) -> Result<Vec<Range<i128>>> {
    let mut wanted = Vec::new();
    for (index, chunk) in chunks.iter().enumerate() {
        let upper_bound = chunks.get(index + 1).map_or(max, |next| next.first);
        if query.wants_all(chunk.first, upper_bound) {
            append_codes(&mut wanted, chunk.codes.clone());
            continue;
        }
        if !query.wants_any(chunk.first, upper_bound) {
            continue;
        }
        let mut further = chunk.further;
        for code in chunk.codes.clone() {
            let is_first = code == chunk.codes.start;
            let value = if is_first { chunk.first } else { query.encoding.read(&mut further)? };
            if query.wants(value) {
                append_codes(&mut wanted, code..code + 1);
            }
        }
    }
    Ok(wanted)
}

/// Joins `codes` to the last span if they follow it directly.
fn append_codes(spans: &mut Vec<Range<i128>>, codes: Range<usize>) {
    let codes = codes.start as i128..codes.end as i128;
    match spans.last_mut() {
        Some(last) if last.end == codes.start => last.end = codes.end,
        _ => spans.push(codes),
    }
}

fn read_slices(mut body: Cursor, query: &IndexQuery) -> Result<BitSlices> {
    let mut head = body.sized_section()?;
    check_version(head.u8()?)?;
    let slice_count = head.u8()?;
    let rows_len = head.size()?;
    let rows = query.check_rows(body.section(rows_len)?.bitmap()?)?;
    let mut table = head.sized_section()?;
    BitSlices::read(rows, slice_count.into(), || {
        let mut slice = body.ahead(table.size()?)?;
        let len = table.size()?;
        slice.section(len)?.bitmap()
    })
}
