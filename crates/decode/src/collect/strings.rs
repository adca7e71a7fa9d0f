//! Strings as Arrow views, into the page or dictionary that they came from where that pays.
//!
//! Text is validated once, as it comes in, so arrays are built without Arrow's own validation.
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

use super::slots::{Slots, arrow_buffer};
use crate::cpu::Cpu;
use crate::encodings::strings::copy_at_least;
use crate::limits::check_array_bytes;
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
    /// Whether the lengths that may lie between the strings would pass for ASCII.
    has_ascii_lengths: bool,
}

impl Extent {
    /// Of strings whose spans rise without overlap in one page, and so have fewer than 2^31 bytes together.
    fn in_page(cpu: Cpu, spans: &[Span], first: Span, last: Span) -> Self {
        let (all_bytes, long_bytes, length_bits) = vectorised!(cpu, || {
            let mut all: u32 = 0;
            let mut long: u32 = 0;
            let mut bits: u32 = 0;
            for span in spans {
                bits |= span.len;
                all += span.len;
                long += if span.len > MAX_INLINE { span.len } else { 0 };
            }
            (all as usize, long as usize, bits)
        });
        let region = first.range().start..last.range().end;
        // They fill a quarter of the region, counting the four bytes of each one's length.
        let is_dense = region.len() <= 4 * (all_bytes + 4 * spans.len());
        Self { region, long_bytes, is_dense, has_ascii_lengths: length_bits.to_le_bytes().is_ascii() }
    }

    /// Of strings in any order, which may repeat.
    fn scattered(strings: Strings) -> Self {
        let lengths = strings.spans.iter().map(|span| span.len);
        let long_bytes: usize = lengths.filter(|&len| len > MAX_INLINE).map(|len| len as usize).sum();
        let most_bytes = long_bytes + MAX_INLINE as usize * strings.spans.len();
        let is_dense = strings.bytes.len() <= 4 * most_bytes;
        Self { region: 0..strings.bytes.len(), long_bytes, is_dense, has_ascii_lengths: true }
    }
}

impl StringColumn {
    pub(super) fn new(is_text: bool) -> Self {
        Self {
            is_text,
            views: BufferMut::default(),
            dictionary: None,
            copies: BufferMut::default(),
            pages: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.views.len() / VIEW_LEN
    }

    pub(super) fn reserve(&mut self, len: usize) {
        self.views.spare(len * VIEW_LEN);
    }

    pub(super) fn push(&mut self, cpu: Cpu, strings: Strings) -> Result<()> {
        let Extent { region, long_bytes, is_dense, .. } = self.check(cpu, strings)?;
        match strings.owner {
            // Each string fits in its view, so none refers to a buffer.
            _ if long_bytes == 0 => self.push_views(strings, COPIES, 0),
            Some(page) if is_dense => self.push_in_page(strings, page, region),
            // A few survivors would keep a whole page alive, and its buffer from being reused.
            _ => self.push_copies(strings, long_bytes)?,
        }
        Ok(())
    }

    /// Makes this empty column a table of a dictionary's entries.
    pub(super) fn push_dictionary(&mut self, cpu: Cpu, strings: Strings) -> Result<()> {
        assert!(self.views.is_empty());
        if self.check(cpu, strings)?.long_bytes > 0 {
            self.dictionary = Some(strings.owner.expect("a dictionary owns its bytes").clone());
        }
        self.push_views(strings, DICTIONARY, 0);
        Ok(())
    }

    /// Appends the views of `table` for `codes`. False, with none appended, if one is beyond it.
    pub(super) fn push_codes(&mut self, cpu: Cpu, table: &Self, codes: &[u32]) -> bool {
        assert!(table.is_text == self.is_text && table.copies.is_empty() && table.pages.is_empty());
        if let Some(dictionary) = &table.dictionary {
            self.refer_to(dictionary);
        }
        cpu.append_gathered(VIEW_LEN, &table.views, codes, &mut self.views)
    }

    /// A lookup may open more of its dictionary in the middle of a batch. The views so far stay
    /// valid only if the new bytes start with the old ones.
    fn refer_to(&mut self, dictionary: &SharedBytes) {
        if let Some(old) = &self.dictionary {
            if old.as_ptr_range() == dictionary.as_ptr_range() {
                return;
            }
            assert!(dictionary.starts_with(old), "a batch refers to one dictionary only");
        }
        self.dictionary = Some(dictionary.clone());
    }

    /// Measures `strings`, and refuses them if they should be text and are not.
    fn check(&self, cpu: Cpu, strings: Strings) -> Result<Extent> {
        let extent = match (strings.owner, strings.spans.first(), strings.spans.last()) {
            (Some(_), Some(&first), Some(&last)) => Extent::in_page(cpu, strings.spans, first, last),
            _ => Extent::scattered(strings),
        };
        let may_be_one_text = extent.is_dense && extent.has_ascii_lengths;
        if !self.is_text || may_be_one_text && is_text_throughout(cpu, strings, &extent.region) {
            return Ok(extent);
        }
        if !strings.iter().all(is_utf8) {
            return Err(Error::corrupt("a string is not valid UTF-8"));
        }
        Ok(extent)
    }

    /// Appends views into `region` of `page`, in the last buffer if that is an earlier part of the same page.
    fn push_in_page(&mut self, strings: Strings, page: &SharedBytes, region: Range<usize>) {
        let earlier = self
            .pages
            .pop_if(|(last, part)| last.as_ptr_range() == page.as_ptr_range() && part.end <= region.start);
        let start = earlier.map_or(region.start, |(_, part)| part.start);
        self.push_views(strings, FIRST_PAGE + self.pages.len() as u32, start as u32);
        self.pages.push((page.clone(), start..region.end));
    }

    /// Appends views into buffer number `buffer`, which starts at `buffer_start` of the strings' bytes.
    fn push_views(&mut self, strings: Strings, buffer: u32, buffer_start: u32) {
        let (views, _) = self.views.append(strings.spans.len() * VIEW_LEN).as_chunks_mut();
        for (out, &span) in views.iter_mut().zip(strings.spans) {
            *out = view(strings.bytes, span, buffer, span.start - buffer_start);
        }
    }

    /// Appends views of copies. The strings that are too long for a view have `long_bytes` together.
    fn push_copies(&mut self, strings: Strings, long_bytes: usize) -> Result<()> {
        let first = self.copies.len();
        check_array_bytes(first + long_bytes)?;
        let (views, _) = self.views.append(strings.spans.len() * VIEW_LEN).as_chunks_mut();
        let copies = self.copies.append(long_bytes);
        let mut written = 0;
        for (out, &span) in views.iter_mut().zip(strings.spans) {
            *out = view(strings.bytes, span, COPIES, (first + written) as u32);
            if span.len > MAX_INLINE {
                let string = &strings.bytes[span.start as usize..];
                copy_at_least(string, &mut copies[written..], span.len as usize);
                written += span.len as usize;
            }
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, data_type: &DataType, slots: Slots) -> Result<ArrayRef> {
        let views = slots.spread(VIEW_LEN, &mut self.views).into();
        let parts = ViewParts { views, buffers: self.take_buffers(), nulls: slots.nulls };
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

    /// The buffers in the order that views number them, without empty ones at the end.
    fn take_buffers(&mut self) -> Vec<Buffer> {
        let dictionary = self.dictionary.take().unwrap_or_default();
        let copies = std::mem::take(&mut self.copies).freeze();
        let mut buffers = vec![dictionary, copies];
        buffers.extend(self.pages.drain(..).map(|(page, part)| page.slice(part)));
        while buffers.last().is_some_and(|buffer| buffer.is_empty()) {
            buffers.pop();
        }
        buffers.into_iter().map(arrow_buffer).collect()
    }
}

/// What an array of views is made of.
struct ViewParts {
    views: ScalarBuffer<u128>,
    buffers: Vec<Buffer>,
    nulls: Option<NullBuffer>,
}

fn is_utf8(bytes: &[u8]) -> bool {
    is_ascii(bytes) || simdutf8::basic::from_utf8(bytes).is_ok()
}

/// The last block overlaps the one before it, which saves the standard library's loop over single bytes.
fn is_ascii(bytes: &[u8]) -> bool {
    let Some(&last) = bytes.last_chunk() else {
        return bytes.is_ascii();
    };
    let mut bits = u128::from_ne_bytes(last);
    for &block in bytes.as_chunks().0 {
        bits |= u128::from_ne_bytes(block);
    }
    bits & u128::from_ne_bytes([0x80; 16]) == 0
}

/// A sufficient test over one long span: any part of valid text that cuts no character is valid.
fn is_text_throughout(cpu: Cpu, strings: Strings, region: &Range<usize>) -> bool {
    let text = &strings.bytes[region.clone()];
    // No early exit, so that the loop is vectorised.
    let all_bits = vectorised!(cpu, || text.iter().fold(0, |bits, byte| bits | byte));
    if all_bits.is_ascii() {
        return true;
    }
    if simdutf8::basic::from_utf8(text).is_err() {
        return false;
    }
    // Every byte of a character but its first is 0b10xx_xxxx.
    let is_boundary = |at: usize| text.get(at - region.start).is_none_or(|byte| byte & 0xC0 != 0x80);
    strings.spans.iter().all(|span| is_boundary(span.range().start) && is_boundary(span.range().end))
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

/// The fewer than twelve bytes at the end of a page, filled up with zeros.
#[cold]
fn padded(last_bytes: &[u8]) -> [u32; 3] {
    bytemuck::cast::<[u8; 12], _>(std::array::from_fn(|at| last_bytes.get(at).copied().unwrap_or(0)))
}

/// # Safety
/// The parts must be such that the safe twin, `GenericByteViewArray::new`, would accept them.
unsafe fn view_array<T: ByteViewType>(parts: ViewParts) -> GenericByteViewArray<T> {
    let ViewParts { views, buffers, nulls } = parts;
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
    let out = bytes.append(total);
    let mut end = 0;
    let mut offsets = Vec::with_capacity(strings.len() + 1);
    offsets.push(T::Offset::usize_as(0));
    // `extend` checks the capacity once, where `push` would for each string.
    offsets.extend(strings.views().iter().map(|view| {
        let [len, _, buffer, offset] = bytemuck::cast::<_, [u32; 4]>(*view).map(|field| field as usize);
        match out[end..].first_chunk_mut() {
            _ if len > MAX_INLINE as usize => {
                copy_at_least(&strings.data_buffers()[buffer][offset..], &mut out[end..], len)
            }
            // The string is in the view. What is written beyond it, the next string overwrites.
            Some(room) => *room = (view >> 32).to_le_bytes(),
            None => out[end..][..len].copy_from_slice(&view.to_le_bytes()[4..][..len]),
        }
        end += len;
        T::Offset::usize_as(end)
    }));
    let offsets = OffsetBuffer::new(offsets.into());
    let bytes = arrow_buffer(bytes.freeze());
    let nulls = strings.nulls().cloned();
    if cfg!(debug_assertions) {
        return Ok(Arc::new(GenericByteArray::<T>::new(offsets, bytes, nulls)));
    }
    // SAFETY: the offsets mark off exactly the strings copied, one for each slot of `nulls`.
    Ok(Arc::new(unsafe { GenericByteArray::<T>::new_unchecked(offsets, bytes, nulls) }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::SimdLevel;

    #[test]
    fn a_stray_byte_is_found_anywhere_in_a_string_of_any_length() {
        for len in 0..140 {
            let mut text = vec![b'a'; len];
            assert!(is_utf8(&text));
            for at in 0..len {
                text[at] = 0xFF;
                assert!(!is_utf8(&text), "byte {at} of {len}");
                text[at] = b'a';
            }
        }
    }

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
