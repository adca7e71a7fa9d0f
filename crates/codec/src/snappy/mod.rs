//! A Snappy decoder that can stop early, and that does not branch on the kind of each element.
//!
//! A block is its expanded length, then elements. Each opens with a tag byte, and is either a literal
//! or a copy of earlier output from `back` bytes before. The [`kernels`] are the fast path for the
//! common ones, and [`any_element`] decodes those at which they stop.

mod kernels;

use pagehop_base::BufferMut;

use self::kernels::{Kernel, SHORT_MOVE};
use super::race::{Contender, Race};
use super::{CodecResult, expect_len, wrong_len};

/// The longest element that a tag describes without further length bytes.
const MAX_SHORT: usize = 64;
/// Three bytes of Snappy stand for at most 64.
const MAX_EXPANSION: usize = 22;
/// A block starts with little to copy from, so its elements are typical only after so many bytes.
const UNTYPICAL_LEN: usize = 8 << 10;
/// How much of a block each of two kernels decodes when they are timed.
const TRIAL_LEN: usize = 8 << 10;
/// How many elements are looked at in order to choose a kernel.
const SAMPLED_ELEMENTS: usize = 64;
/// With so many long copies in the sample, their mispredicted branches cost more than a wider move for every copy.
const MIN_LONG_COPIES: usize = SAMPLED_ELEMENTS / 10;
/// In plain numbers every other element is a literal, and in prose very few are.
const MIN_LITERALS: usize = SAMPLED_ELEMENTS / 3;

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
    /// The edges between the kinds of block, as expanded size in percent of stored size.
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
pub(super) fn resume(stored: &[u8], out: &mut [u8], wanted: usize, at: &mut Position) -> Option<usize> {
    let elements = elements(stored, out.len())?;
    *at = decode(elements, out, wanted.min(UNTYPICAL_LEN), *at, Kernel::Singly)?;
    if at.written < wanted {
        *at = decode_typical(elements, out, wanted, *at)?;
    }
    (at.written < out.len() || at.read == elements.len()).then_some(at.written)
}

/// Decodes with the kernel that suits the elements, if that has been seen to beat the plain one on this processor.
fn decode_typical(input: &[u8], out: &mut [u8], wanted: usize, mut at: Position) -> Option<Position> {
    static SHORT_PAIRS: Race = Race::new();
    static LONG_PAIRS: Race = Race::new();
    let suitable = kernel_for(&input[at.read..]);
    let race = match suitable {
        Kernel::Singly => return decode(input, out, wanted, at, Kernel::Singly),
        Kernel::ShortPairs => &SHORT_PAIRS,
        Kernel::LongPairs => &LONG_PAIRS,
    };
    let kernel_of = |contender| if contender == Contender::Ours { suitable } else { Kernel::Singly };

    // They take successive parts. Decoding anything twice would falsify the race of this decoder with `snap`.
    if wanted - at.written >= 2 * TRIAL_LEN {
        let next_part = |contender| {
            at = decode(input, out, wanted.min(at.written + TRIAL_LEN), at, kernel_of(contender)).ok_or(())?;
            Ok::<_, ()>(())
        };
        race.run(next_part).ok()?;
    }
    decode(input, out, wanted, at, kernel_of(race.leader()))
}

/// The kernel that suits the elements at the start of `input`.
fn kernel_for(mut input: &[u8]) -> Kernel {
    let mut literals = 0;
    let mut long_copies = 0;
    for _ in 0..SAMPLED_ELEMENTS {
        let Some((element, len, mut stored_len)) = element(input) else { break };
        match element {
            Element::Literal => {
                literals += 1;
                stored_len = stored_len.saturating_add(len);
            }
            Element::Copy { .. } if len > SHORT_MOVE => long_copies += 1,
            Element::Copy { .. } => {}
        }
        input = input.get(stored_len..).unwrap_or_default();
    }
    if long_copies >= MIN_LONG_COPIES {
        Kernel::LongPairs
    } else if literals >= MIN_LITERALS {
        Kernel::ShortPairs
    } else {
        Kernel::Singly
    }
}

/// What follows the length at the start of `stored`, if that length is `len`.
fn elements(stored: &[u8], len: usize) -> Option<&[u8]> {
    // The length is a varint of at most five bytes.
    let last = stored.iter().take(5).position(|&byte| byte < 0x80)?;
    let (preamble, elements) = stored.split_at(last + 1);
    let claimed = preamble.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7F));
    (claimed == len as u64).then_some(elements)
}

/// Decodes until `wanted` bytes are out, giving `kernel` the first go at each element.
fn decode(input: &[u8], out: &mut [u8], wanted: usize, mut at: Position, kernel: Kernel) -> Option<Position> {
    let kernel_end = out.len().min(wanted + MAX_SHORT);
    while at.written < wanted {
        at = kernel.run(input, &mut out[..kernel_end], at);
        if at.written < wanted {
            at = any_element(input, out, at)?;
        }
    }
    Some(at)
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

/// Decodes one element. On its own, this is the safe twin of the kernels.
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

#[cfg(all(test, unix))]
mod tests;
