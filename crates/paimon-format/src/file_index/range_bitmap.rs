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
    let all_rows = read_all_rows(&mut head, query)?;
    let Some(Dictionary { chunks, max }) = read_dictionary(head, &mut body, query.encoding)? else {
        return Ok(if query.wants_null { all_rows } else { RoaringBitmap::new() });
    };
    let codes = wanted_codes(&chunks, max, query)?;
    if codes.is_empty() && !query.wants_null {
        return Ok(RoaringBitmap::new());
    }
    let slices = read_slices(body, query)?;
    let selected = slices.select(&codes);
    Ok(if query.wants_null { selected | (all_rows - slices.rows) } else { selected })
}

/// The whole index.
pub(super) struct Contents<'a> {
    /// By code.
    values: Vec<IndexKey<'a>>,
    /// `None` if all rows are null.
    codes: Option<BitSlices>,
}

impl<'a> Contents<'a> {
    pub(super) fn read(mut body: Cursor<'a>, query: &IndexQuery) -> Result<Self> {
        let mut head = body.sized_section()?;
        read_all_rows(&mut head, query)?;
        let Some(Dictionary { chunks, max }) = read_dictionary(head, &mut body, query.encoding)? else {
            return Ok(Self { values: Vec::new(), codes: None });
        };
        let mut values = Vec::new();
        for mut chunk in chunks {
            values.push(chunk.first);
            for _ in 1..chunk.codes.len() {
                values.push(query.encoding.read(&mut chunk.further)?);
            }
        }
        if !values.iter().chain([&max]).is_sorted() {
            return Err(Error::corrupt("its dictionary is out of order"));
        }
        Ok(Self { values, codes: Some(read_slices(body, query)?) })
    }

    /// Whether it gives `row` this value, where `None` is null.
    pub(super) fn has(&self, row: u32, value: Option<IndexKey>) -> bool {
        match self.codes.as_ref().and_then(|codes| codes.number(row)) {
            Some(code) => value.is_some() && self.values.get(code as usize).copied() == value,
            None => value.is_none(),
        }
    }
}

fn read_all_rows(head: &mut Cursor, query: &IndexQuery) -> Result<RoaringBitmap> {
    check_version(head.u8()?)?;
    query.read_all_rows(head)
}

struct Dictionary<'a> {
    chunks: Vec<Chunk<'a>>,
    /// The last value.
    max: IndexKey<'a>,
}

/// Reads the rest of the head, and leaves `body` at the slices. `None` if there are no values.
fn read_dictionary<'a>(
    mut head: Cursor<'a>,
    body: &mut Cursor<'a>,
    encoding: Encoding,
) -> Result<Option<Dictionary<'a>>> {
    let value_count = head.size()?;
    if value_count == 0 {
        return Ok(None);
    }
    let _min = encoding.read(&mut head)?;
    let max = encoding.read(&mut head)?;
    let chunks = read_chunks(body.section(head.size()?)?, encoding, value_count)?;
    Ok(Some(Dictionary { chunks, max }))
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
