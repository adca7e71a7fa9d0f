//! The fast paths. Each decodes short literals, and copies that do not repeat fewer than eight bytes, while both
//! slices have room for moves of a fixed size. It stops at the first other element.
//!
//! What limits speed is the chain from one tag to the next. Working out, in vectors, where the next would be if any
//! byte were a tag leaves a single load in that chain.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;

use std::hint::select_unpredictable;

use super::{MAX_SHORT, Position};

/// How many input bytes are looked over at once. With the elements that start in them, offsets fit a byte.
const STRETCH: usize = 128;
/// An element of up to this many bytes is copied in one move of this size.
pub(super) const SHORT_MOVE: usize = 16;

/// What a tag means to the kernels.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Tag {
    len: u8,
    /// Which bits of the two bytes after the tag belong to a copy's distance.
    back_mask: u16,
    /// The tag's own share of the distance.
    back_high: u16,
    /// The least distance at which a copy does not overlap itself. Tags that the kernels must leave
    /// alone have a distance of 0, and 1 here.
    min_back: u16,
}

/// By tag byte. Long literals and copies with a four-byte distance are refused.
static TAGS: [Tag; 256] = {
    let mut tags = [Tag::REFUSED; 256];
    let mut tag = 0;
    while tag < 256 {
        let upper = tag as u16 >> 2;
        let (len, back_mask, back_high) = match tag & 3 {
            1 => ((upper & 7) + 4, 0xFF, (upper >> 3) << 8),
            2 => (upper + 1, 0xFFFF, 0),
            _ => (upper + 1, 0, 0),
        };
        if back_mask != 0 {
            tags[tag] = Tag { len: len as u8, back_mask, back_high, min_back: len };
        } else if tag & 3 == 0 && upper < 60 {
            tags[tag] = Tag { len: len as u8, back_mask, back_high, min_back: 0 };
        }
        tag += 1;
    }
    tags
};

impl Tag {
    const REFUSED: Self = Self { len: 0, back_mask: 0, back_high: 0, min_back: 1 };

    /// A copy's distance, and 0 for a literal.
    #[inline(always)]
    fn back(self, after_tag: &[u8]) -> u16 {
        u16::from_le_bytes([after_tag[0], after_tag[1]]) & self.back_mask | self.back_high
    }
}

/// They take the same elements, and differ only in speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kernel {
    /// For short copies in a row, as in prose. Processors without AVX2 always run this one.
    Singly,
    /// For literals and short copies in turn, as in plain numbers.
    ShortPairs,
    /// For many copies above 16 bytes, as in URLs and JSON.
    LongPairs,
}

impl Kernel {
    pub(super) fn run(self, input: &[u8], out: &mut [u8], at: Position) -> Position {
        #[cfg(target_arch = "x86_64")]
        if self != Self::Singly && std::arch::is_x86_feature_detected!("avx2") {
            let in_pairs = if self == Self::LongPairs {
                avx2::in_pairs::<{ 2 * SHORT_MOVE }>
            } else {
                avx2::in_pairs::<SHORT_MOVE>
            };
            // SAFETY: the processor has AVX2.
            return unsafe { in_pairs(input, out, at) };
        }
        singly(input, out, at)
    }
}

fn singly(input: &[u8], out: &mut [u8], at: Position) -> Position {
    let Position { mut read, mut written } = at;
    while let Some(window) = input[read..].first_chunk::<{ STRETCH + MAX_SHORT + 1 }>() {
        let next_tags: [u8; STRETCH] = std::array::from_fn(|at| at as u8 + stored_len(window[at]));
        let mut at = 0;
        while at < STRETCH {
            let Some(len) = short_element(window[at], &window[at + 1..], out, written) else {
                return Position { read: read + at, written };
            };
            at = next_tags[at].into();
            written += len;
        }
        read += at;
    }
    Position { read, written }
}

/// The input bytes of an element that [`short_element`] takes.
#[inline(always)]
fn stored_len(tag_byte: u8) -> u8 {
    if tag_byte & 3 == 0 { (tag_byte >> 2) + 2 } else { (tag_byte & 3) + 1 }
}

/// Decodes one element to `out[written..]`, without a branch on its kind, and gives its length there.
#[inline(always)]
fn short_element(tag_byte: u8, after_tag: &[u8], out: &mut [u8], written: usize) -> Option<usize> {
    let tag = TAGS[usize::from(tag_byte)];
    let after_tag = &after_tag[..MAX_SHORT];
    let back = tag.back(after_tag);
    let has_room = written < out.len().saturating_sub(MAX_SHORT);
    if !has_room || usize::from(back) > written || back < tag.min_back && back < 8 {
        return None;
    }
    // SAFETY: `after_tag` has 64 bytes, and `out` more than that from `written` on. A copy starts
    // `back <= written` bytes before, so its 64 are in `out` too. Bytes moved beyond `len` are
    // initialised, and are overwritten by later elements. Those that count are final before
    // they are moved: all at once if `back >= len`, and otherwise eight at a time. No branch
    // reads or writes more than 64 bytes.
    unsafe {
        let to = out.as_mut_ptr().add(written);
        let is_literal = tag_byte & 3 == 0;
        let from = select_unpredictable(is_literal, after_tag.as_ptr(), to.sub(back.into()).cast_const());
        if back >= tag.min_back {
            if usize::from(tag.len) <= SHORT_MOVE {
                std::ptr::copy(from, to, SHORT_MOVE);
            } else {
                std::ptr::copy(from, to, MAX_SHORT);
            }
        } else if back == 8 {
            // A run of one 64-bit value.
            let value = from.cast::<u64>().read_unaligned();
            to.cast::<[u64; MAX_SHORT / 8]>().write_unaligned([value; MAX_SHORT / 8]);
        } else {
            for done in (0..usize::from(tag.len)).step_by(8) {
                std::ptr::copy(from.add(done), to.add(done), 8);
            }
        }
    }
    Some(tag.len.into())
}
