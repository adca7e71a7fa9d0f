//! A Snappy decoder that can stop early, and that does not branch on the kind of each element.
//!
//! A block is its expanded length, then elements. Each opens with a tag byte, and is either a literal
//! or a copy of earlier output from `back` bytes before. [`short_elements`] is the fast path for the
//! common ones, and [`any_element`] decodes those at which it stops.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use pagehop_base::BufferMut;

use super::race::Race;
use super::{CodecResult, expect_len, wrong_len};

/// The longest element that a tag describes without further length bytes.
const MAX_SHORT: usize = 64;
/// Three bytes of Snappy stand for at most 64.
const MAX_EXPANSION: usize = 22;

/// How far decoding has come in the input and in the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    read: usize,
    written: usize,
}

/// Whether `stored` ends in its `len` bytes of content, as they are.
pub(super) fn is_one_literal(stored: &[u8], len: usize) -> bool {
    let Some(elements) = elements(stored, len) else { return false };
    match element(elements) {
        Some((Element::Literal, literal_len, tag_len)) => {
            literal_len == len && elements.len() - tag_len == len
        }
        _ => false,
    }
}

/// The race among blocks that expand by about as much, which tells how long their elements are.
pub(super) fn race_of(stored: &[u8], len: usize) -> &'static Race {
    const EXPANSION_PERCENTS: [usize; 4] = [115, 170, 280, 600];
    static RACES: [Race; 5] = [const { Race::new() }; 5];
    let percent = len.saturating_mul(100) / stored.len().max(1);
    &RACES[EXPANSION_PERCENTS.partition_point(|&edge| edge < percent)]
}

/// `snap` cannot stop early.
pub(super) fn expand_by_library(stored: &[u8], len: usize, out: &mut BufferMut) -> CodecResult<()> {
    if elements(stored, len).is_none_or(|elements| len / MAX_EXPANSION > elements.len()) {
        return Err(wrong_len(len));
    }
    let written = snap::raw::Decoder::new().decompress(stored, out.append(len));
    expect_len(written.map_err(|error| error.to_string())?, len)
}

/// Goes on from `at` until `wanted` bytes are out, and gives how many are. `out` is as long as all of them.
pub(super) fn go_on(stored: &[u8], out: &mut [u8], wanted: usize, at: &mut Position) -> Option<usize> {
    let elements = elements(stored, out.len())?;
    *at = decode(elements, out, wanted, *at, short_elements)?;
    (at.written < out.len() || at.read == elements.len()).then_some(at.written)
}

/// What follows the length at the start of `stored`, if that length is `len`.
fn elements(stored: &[u8], len: usize) -> Option<&[u8]> {
    // The length is a varint of at most five bytes.
    let last = stored.iter().take(5).position(|&byte| byte < 0x80)?;
    let (preamble, elements) = stored.split_at(last + 1);
    let claimed = preamble.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7F));
    (claimed == len as u64).then_some(elements)
}

/// Decodes until `wanted` bytes are out, giving `shortcut` the first go at each element.
#[inline(always)]
fn decode(
    input: &[u8],
    out: &mut [u8],
    wanted: usize,
    mut at: Position,
    shortcut: impl Fn(&[u8], &mut [u8], Position) -> Position,
) -> Option<Position> {
    let shortcut_end = out.len().min(wanted + MAX_SHORT);
    loop {
        at = shortcut(input, &mut out[..shortcut_end], at);
        if at.written >= wanted {
            return Some(at);
        }
        at = any_element(input, out, at)?;
    }
}

enum Element {
    Literal,
    Copy { back: usize },
}

/// The element that opens `input`, how many bytes it stands for, and the length of its tag.
#[inline(always)]
fn element(input: &[u8]) -> Option<(Element, usize, usize)> {
    let (&tag, rest) = input.split_first()?;
    // The little-endian number in the `len` bytes after the tag.
    let number = |len| Some(rest.get(..len)?.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte)));
    let upper = usize::from(tag >> 2);
    Some(match tag & 3 {
        0 if upper < 60 => (Element::Literal, upper + 1, 1),
        0 => (Element::Literal, number(upper - 59)?.checked_add(1)?, upper - 58),
        1 => (Element::Copy { back: (upper >> 3) << 8 | number(1)? }, (upper & 7) + 4, 2),
        2 => (Element::Copy { back: number(2)? }, upper + 1, 3),
        _ => (Element::Copy { back: number(4)? }, upper + 1, 5),
    })
}

/// Decodes one element. On its own, this is the safe twin of [`short_elements`].
#[inline(always)]
fn any_element(input: &[u8], out: &mut [u8], at: Position) -> Option<Position> {
    let (element, len, tag_len) = element(input.get(at.read..)?)?;
    let read = at.read + tag_len;
    let end = at.written.checked_add(len).filter(|&end| end <= out.len())?;
    let Element::Copy { back } = element else {
        out[at.written..end].copy_from_slice(input[read..].get(..len)?);
        return Some(Position { read: read + len, written: end });
    };
    let from = at.written.checked_sub(back).filter(|_| back > 0)?;
    // A copy may overlap its own output, which repeats the pattern: each round doubles it.
    let mut written = at.written;
    while written < end {
        let round = (written - from).min(end - written);
        out.copy_within(from..from + round, written);
        written += round;
    }
    Some(Position { read, written })
}

/// What a tag means to [`short_elements`].
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Tag {
    len: u8,
    /// Which bits of the two bytes after the tag belong to a copy's distance.
    back_mask: u16,
    /// The tag's own share of the distance.
    back_high: u16,
    /// The least distance at which a copy does not overlap itself. Tags that the shortcut must leave
    /// alone have a distance of 0, and 1 here.
    min_back: u16,
}

/// By tag byte. Long literals and copies with a four-byte distance keep the entry that stops the shortcut.
static TAGS: [Tag; 256] = {
    let mut tags = [Tag { len: 0, back_mask: 0, back_high: 0, min_back: 1 }; 256];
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

/// How many input bytes are looked over at once. With a long literal's 65 more, offsets fit a byte.
const STRETCH: usize = 128;

/// Decodes short literals, and copies that do not repeat fewer than eight bytes, while both slices
/// have room for fixed-size moves. Stops at the first other element.
#[inline(always)]
fn short_elements(input: &[u8], out: &mut [u8], at: Position) -> Position {
    let Position { mut read, mut written } = at;
    let write_end = out.len().saturating_sub(MAX_SHORT);
    while let Some(window) = input[read..].first_chunk::<{ STRETCH + MAX_SHORT + 1 }>() {
        // What limits speed is the chain from one tag to the next. Working out, in vectors, where the
        // next would be if any byte were a tag leaves a single load in that chain.
        let next_tags: [u8; STRETCH] = std::array::from_fn(|at| {
            at as u8 + if window[at] & 3 == 0 { (window[at] >> 2) + 2 } else { (window[at] & 3) + 1 }
        });
        let mut at = 0;
        while at < STRETCH {
            let tag = TAGS[usize::from(window[at])];
            let after_tag = &window[at + 1..][..MAX_SHORT];
            let back = u16::from_le_bytes([after_tag[0], after_tag[1]]) & tag.back_mask | tag.back_high;
            if written >= write_end || usize::from(back) > written || back < tag.min_back && back < 8 {
                return Position { read: read + at, written };
            }
            // SAFETY: `after_tag` has 64 bytes, and `out` more than that from `written` on. A copy starts
            // `back <= written` bytes before, so its 64 are in `out` too. Bytes moved beyond `len` are
            // initialised, and are overwritten by later elements. Those that count are final before
            // they are moved: all at once if `back >= len`, and otherwise eight at a time.
            unsafe {
                let to = out.as_mut_ptr().add(written);
                let from = select_unpredictable(
                    window[at] & 3 == 0,
                    after_tag.as_ptr(),
                    to.sub(back.into()).cast_const(),
                );
                if back < tag.min_back {
                    (0..usize::from(tag.len))
                        .step_by(8)
                        .for_each(|done| std::ptr::copy(from.add(done), to.add(done), 8));
                } else if tag.len <= 16 {
                    std::ptr::copy(from, to, 16);
                } else {
                    std::ptr::copy(from, to, MAX_SHORT);
                }
            }
            at = next_tags[at].into();
            written += usize::from(tag.len);
        }
        read += at;
    }
    Position { read, written }
}

#[cfg(test)]
mod tests {
    use super::super::tests::sample;
    use super::*;

    #[test]
    fn the_shortcut_agrees_with_its_safe_twin_on_sound_and_damaged_input() {
        let mut random = fastrand::Rng::with_seed(7);
        for round in 0..600 {
            let len = random.usize(1..4000);
            let plain = sample(&mut random, len);
            let stored = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            let mut input = elements(&stored, len).unwrap().to_vec();
            for _ in 0..round % 3 {
                let at = random.usize(..input.len());
                input[at] = random.u8(..);
            }
            let mut fast = vec![0; len];
            let mut safe = vec![0; len];
            let end = decode(&input, &mut fast, len, Position::default(), short_elements);
            assert_eq!(end, decode(&input, &mut safe, len, Position::default(), |_, _, at| at));
            assert!(end.is_none() || fast == safe);
            assert!(round % 3 > 0 || fast == plain);
        }
    }
}
