//! Strings as Arrow views, into the page or dictionary that they came from where that pays.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::{
    BinaryType, BinaryViewType, ByteArrayType, ByteViewType, LargeBinaryType, LargeUtf8Type, StringViewType,
    Utf8Type,
};
use arrow_array::{Array, ArrayRef, BinaryViewArray, GenericByteArray, GenericByteViewArray};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;
use pagehop_base::{BufferMut, Error, Result, SharedBytes};

use super::{Slots, append_entries, arrow_buffer, check_array_bytes};
use crate::Cpu;
use crate::encodings::strings::copy_at_least;
use crate::piece::{Span, Strings};

pub(super) const VIEW_LEN: usize = 16;
/// A view holds strings up to this long in itself.
const MAX_INLINE: u32 = 12;

/// The buffers of an array are the dictionary, the copies, and then pages.
const DICTIONARY: u32 = 0;
const COPIES: u32 = 1;
const FIRST_PAGE: u32 = 2;

/// Every view in here is well formed, lies within its buffer, and is UTF-8 if `is_text`.
pub(super) struct StringColumn {
    is_text: bool,
    views: BufferMut,
    dictionary: Option<SharedBytes>,
    copies: BufferMut,
    /// Each page that views refer to, and the part of it that they count from and reach to.
    pages: Vec<(SharedBytes, Range<usize>)>,
}

/// What decides how some strings are best validated and kept.
struct Extent {
    /// Bytes that hold all the strings.
    region: Range<usize>,
    /// The bytes of the strings that are too long for a view.
    long_bytes: usize,
    /// Whether the strings fill a fair share of the region.
    is_dense: bool,
}

impl StringColumn {
    pub(super) fn new(is_text: bool) -> Self {
        let (views, dictionary, copies, pages) = Default::default();
        Self { is_text, views, dictionary, copies, pages }
    }

    pub(super) fn len(&self) -> usize {
        self.views.len() / VIEW_LEN
    }

    pub(super) fn reserve(&mut self, len: usize) {
        self.views.spare(len * VIEW_LEN);
    }

    pub(super) fn push(&mut self, cpu: Cpu, strings: Strings) -> Result<()> {
        let Extent { region, long_bytes, is_dense } = self.check(cpu, strings)?;
        match strings.owner {
            _ if long_bytes == 0 => self.push_views(strings, COPIES, 0),
            // A few survivors would keep a whole page alive, and its buffer from being reused.
            Some(page) if is_dense => {
                let is_open = |(open, part): &(SharedBytes, Range<usize>)| {
                    open.as_ptr_range() == page.as_ptr_range() && part.end <= region.start
                };
                let open = self.pages.pop_if(|last| is_open(last));
                let start = open.map_or(region.start, |(_, part)| part.start);
                self.push_views(strings, FIRST_PAGE + self.pages.len() as u32, start as u32);
                self.pages.push((page.clone(), start..region.end));
            }
            _ => self.push_copies(strings, long_bytes)?,
        }
        Ok(())
    }

    pub(super) fn push_dictionary(&mut self, cpu: Cpu, strings: Strings) -> Result<()> {
        if self.check(cpu, strings)?.long_bytes > 0 {
            self.dictionary = Some(strings.owner.expect("a dictionary owns its bytes").clone());
        }
        self.push_views(strings, DICTIONARY, 0);
        Ok(())
    }

    /// Appends views from `table`. Any earlier table must be a prefix of the same dictionary.
    pub(super) fn push_codes(&mut self, cpu: Cpu, table: &Self, codes: &[u32]) -> bool {
        assert!(table.is_text == self.is_text);
        self.dictionary.clone_from(&table.dictionary);
        append_entries(cpu, VIEW_LEN, &table.views, codes, &mut self.views)
    }

    fn check(&self, cpu: Cpu, strings: Strings) -> Result<Extent> {
        let lengths = || strings.spans.iter().map(|span| span.len);
        let (region, long_bytes, is_dense) =
            match (strings.owner, strings.spans.first().zip(strings.spans.last())) {
                // Strings that rise without overlap in one page have fewer than 2^31 bytes together.
                (Some(_), Some((first, last))) => {
                    let sums = |(all, long): (u32, u32), len| {
                        (all + len, long + if len > MAX_INLINE { len } else { 0 })
                    };
                    let (all, long) = vectorised!(cpu, || lengths().fold((0, 0), sums),);
                    let region = first.range().start..last.range().end;
                    (
                        region.clone(),
                        long as usize,
                        region.len() <= 4 * (all as usize + 4 * strings.spans.len()),
                    )
                }
                _ => {
                    let long = lengths().filter(|&len| len > MAX_INLINE).map(|len| len as usize).sum();
                    (0..strings.bytes.len(), long, strings.bytes.len() <= 4 * long + 48 * strings.spans.len())
                }
            };
        let is_valid =
            || is_dense && is_text_throughout(cpu, strings, &region) || strings.iter().all(is_utf8);
        if self.is_text && !is_valid() {
            return Err(Error::corrupt("a string is not valid UTF-8"));
        }
        Ok(Extent { region, long_bytes, is_dense })
    }

    fn push_views(&mut self, strings: Strings, buffer: u32, buffer_start: u32) {
        let (views, _) = self.views.append(strings.spans.len() * VIEW_LEN).as_chunks_mut();
        for (out, &span) in views.iter_mut().zip(strings.spans) {
            *out = view(strings.bytes, span, buffer, span.start - buffer_start);
        }
    }

    fn push_copies(&mut self, strings: Strings, long_bytes: usize) -> Result<()> {
        let first = self.copies.len();
        check_array_bytes(first + long_bytes)?;
        let (views, _) = self.views.append(strings.spans.len() * VIEW_LEN).as_chunks_mut();
        let (copies, mut written) = (self.copies.append(long_bytes), 0);
        for (out, &span) in views.iter_mut().zip(strings.spans) {
            *out = view(strings.bytes, span, COPIES, (first + written) as u32);
            if span.len > MAX_INLINE {
                copy_at_least(
                    &strings.bytes[span.start as usize..],
                    &mut copies[written..],
                    span.len as usize,
                );
                written += span.len as usize;
            }
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, data_type: &DataType, slots: Slots) -> Result<ArrayRef> {
        let views = slots.spread(VIEW_LEN, &mut self.views).into();
        let mut buffers =
            vec![self.dictionary.take().unwrap_or_default(), std::mem::take(&mut self.copies).freeze()];
        buffers.extend(self.pages.drain(..).map(|(page, part)| page.slice(part)));
        while buffers.pop_if(|buffer| buffer.is_empty()).is_some() {}
        let parts = (views, buffers.into_iter().map(arrow_buffer).collect(), slots.nulls);
        // SAFETY: the views meet this type's invariant, the buffers are in the order that the views
        // number them, and a null's view is all zeros, which is the empty string. Text types are
        // built only if `is_text`. Debug builds check all of it again.
        unsafe {
            match (data_type, self.is_text) {
                (DataType::Utf8View, true) => Ok(Arc::new(view_array::<StringViewType>(parts))),
                (DataType::Utf8, true) => offset_array::<Utf8Type>(&view_array(parts)),
                (DataType::LargeUtf8, true) => offset_array::<LargeUtf8Type>(&view_array(parts)),
                (DataType::Binary, _) => offset_array::<BinaryType>(&view_array(parts)),
                (DataType::LargeBinary, _) => offset_array::<LargeBinaryType>(&view_array(parts)),
                _ => Ok(Arc::new(view_array::<BinaryViewType>(parts))),
            }
        }
    }
}

fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok()
}

/// A sufficient test over one long span: any part of valid text that cuts no character is valid.
fn is_text_throughout(cpu: Cpu, strings: Strings, region: &Range<usize>) -> bool {
    let text = &strings.bytes[region.clone()];
    let is_boundary = |at: usize| text.get(at - region.start).is_none_or(|byte| byte & 0xC0 != 0x80);
    vectorised!(cpu, || text.iter().fold(0, |bits, byte| bits | byte).is_ascii(),)
        || simdutf8::basic::from_utf8(text).is_ok()
            && strings
                .spans
                .iter()
                .all(|span| is_boundary(span.range().start) && is_boundary(span.range().end))
}

/// The length, then either the string padded with zeros, or its first bytes and where it lies.
#[inline(always)]
fn view(bytes: &[u8], span: Span, buffer: u32, offset: u32) -> [u8; VIEW_LEN] {
    /// Twelve of these, from `len` before the zeros, keep the first `len` bytes.
    static KEEP: [[u8; 12]; 2] = [[u8::MAX; 12], [0; 12]];
    let start = span.start as usize;
    let words = |bytes: &[u8]| bytes.first_chunk::<12>().map(|bytes| bytemuck::cast::<_, [u32; 3]>(*bytes));
    let text = bytes.get(start..start + 12).and_then(words).unwrap_or_else(|| padded(&bytes[start..]));
    if span.len > MAX_INLINE {
        return bytemuck::cast([span.len, text[0], buffer, offset]);
    }
    let keep = words(&KEEP.as_flattened()[12 - span.len as usize..]).unwrap_or_default();
    bytemuck::cast([span.len, text[0] & keep[0], text[1] & keep[1], text[2] & keep[2]])
}

#[cold]
fn padded(last_bytes: &[u8]) -> [u32; 3] {
    bytemuck::cast::<[u8; 12], _>(std::array::from_fn(|at| last_bytes.get(at).copied().unwrap_or(0)))
}

/// # Safety
/// The parts must be such that the safe twin, `GenericByteViewArray::new`, would accept them.
unsafe fn view_array<T: ByteViewType>(
    (views, buffers, nulls): (ScalarBuffer<u128>, Vec<Buffer>, Option<NullBuffer>),
) -> GenericByteViewArray<T> {
    if cfg!(debug_assertions) {
        return GenericByteViewArray::new(views, buffers, nulls);
    }
    // SAFETY: the caller's promise.
    unsafe { GenericByteViewArray::new_unchecked(views, buffers.into(), nulls) }
}

/// Copies the strings end to end.
///
/// # Safety
/// If `T` is a text type, every string must be UTF-8.
unsafe fn offset_array<T: ByteArrayType>(strings: &BinaryViewArray) -> Result<ArrayRef> {
    let total = strings.lengths().map(|len| len as usize).sum();
    check_array_bytes(total)?;
    let mut bytes = BufferMut::default();
    let (out, mut end) = (bytes.append(total), 0);
    let mut offsets = Vec::with_capacity(strings.len() + 1);
    offsets.push(T::Offset::usize_as(0));
    offsets.extend(strings.views().iter().map(|view| {
        let [len, _, buffer, offset] = bytemuck::cast::<_, [u32; 4]>(*view).map(|field| field as usize);
        match out[end..].first_chunk_mut() {
            _ if len > MAX_INLINE as usize => {
                copy_at_least(&strings.data_buffers()[buffer][offset..], &mut out[end..], len)
            }
            Some(room) => *room = (view >> 32).to_le_bytes(),
            None => out[end..][..len].copy_from_slice(&view.to_le_bytes()[4..][..len]),
        }
        end += len;
        T::Offset::usize_as(end)
    }));
    let (offsets, bytes, nulls) =
        (OffsetBuffer::new(offsets.into()), arrow_buffer(bytes.freeze()), strings.nulls().cloned());
    if cfg!(debug_assertions) {
        return Ok(Arc::new(GenericByteArray::<T>::new(offsets, bytes, nulls)));
    }
    // SAFETY: the offsets mark off exactly the strings copied, one for each slot of `nulls`.
    Ok(Arc::new(unsafe { GenericByteArray::<T>::new_unchecked(offsets, bytes, nulls) }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SimdLevel;

    #[test]
    fn valid_text_cut_inside_a_character_is_refused() {
        let push = |cuts: &[(u32, u32)]| {
            let spans: Vec<_> = cuts.iter().map(|&(start, len)| Span { start, len }).collect();
            let strings = Strings { bytes: "aéb".as_bytes(), spans: &spans, owner: None };
            StringColumn::new(true).push(Cpu::at_most(SimdLevel::Avx512), strings)
        };
        assert!(push(&[(0, 1), (1, 3)]).is_ok());
        assert!(push(&[(0, 2), (2, 2)]).is_err());
    }
}
