//! The loops that decode and execute sequences, one for each common kind of block.
//!
//! A loop ends at a sequence that is unusual, unsound or near a buffer's end. It gives that sequence, or what is left
//! of it, if it has decoded it.

use std::hint::cold_path;

use super::Kernels;
use super::copies::{copy, copy_in_steps, load_word, repeat_near};
use super::cursor::{Cursor, Input};
use crate::zstd::sequences::{Progress, Sequence, Sequences};
use crate::zstd::tables::Forecast;

/// The longest run of literals that has no extra bits.
const SHORT_LITERALS: usize = 15;
/// How many sequences to run before looking again whether offsets of 8 have begun or come back.
const SEQUENCES_BETWEEN_LOOKS: usize = 8;

#[derive(Clone, Copy)]
enum Loop {
    PeriodOfEight,
    UpTo16,
    UpTo32,
    AnyLength,
    AnyOffset,
}

impl Loop {
    /// Leaving a loop for one sequence costs as much as ten or twenty, so the exceptions must be rare.
    fn for_block(forecast: Forecast) -> Self {
        if forecast.uses_third_offset {
            Self::AnyOffset
        } else if forecast.long_literals + forecast.matches_over_16 < 0.01 {
            Self::UpTo16
        } else if forecast.long_literals + forecast.matches_over_32 < 0.02 {
            Self::UpTo32
        } else {
            Self::AnyLength
        }
    }
}

/// Runs sequences, though never the block's last, after which no states follow.
pub(in crate::zstd) fn run_sequences(
    with: Kernels,
    forecast: Forecast,
    input: Input,
    sequences: &mut Sequences,
    out: &mut [u8],
    progress: &mut Progress,
) -> Option<Sequence> {
    if with == Kernels::NONE {
        return None;
    }
    let mut chosen = Loop::for_block(forecast);
    let mut most = sequences.left - 1;
    if !forecast.uses_third_offset {
        // No loop keeps it then. Should a later block ask for it, this is no offset, and libzstd takes over.
        sequences.recent[2] = 0;
        if forecast.repeats > 0.9 && forecast.literals_over_7 < 0.05 {
            match sequences.recent {
                [8, ..] => chosen = Loop::PeriodOfEight,
                [_, 8, _] | [1, 4, _] => most = most.min(SEQUENCES_BETWEEN_LOOKS),
                _ => {}
            }
        }
    }

    // Each loop gets a function of its own, and so all the registers.
    macro_rules! run {
        ($sequences_loop:expr) => {
            with.run(
                #[inline(always)]
                || {
                    let mut cursor = Cursor::new(input, sequences, most, out, *progress)?;
                    let unexecuted = $sequences_loop(&mut cursor);
                    sequences.left -= most - cursor.left;
                    cursor.save(sequences, progress);
                    unexecuted
                },
            )
        };
    }
    match chosen {
        Loop::PeriodOfEight => run!(period_of_eight),
        Loop::UpTo16 => run!(short::<16>),
        Loop::UpTo32 => run!(short::<32>),
        Loop::AnyLength => run!(any::<false>),
        Loop::AnyOffset => run!(any::<true>),
    }
}

/// For lengths without extra bits, and matches of up to `N` bytes: one move for the literals and one for the match.
#[inline(always)]
fn short<const N: usize>(cursor: &mut Cursor) -> Option<Sequence> {
    while let mut count @ 1.. = cursor.executable(SHORT_LITERALS, N) {
        cursor.left -= count;
        while count > 0 {
            let states = cursor.states();
            let literal_len = usize::from(states.literals.short_base);
            let match_len = usize::from(states.matched.short_base);
            if literal_len > SHORT_LITERALS || match_len > N {
                cold_path();
                cursor.left += count;
                return None;
            }
            count -= 1;
            // SAFETY: this is one of the sequences that `executable` has counted, and each copy is shorter than the
            // slack. An offset has at most 30 bits, so the sequence has at most 56. The match's source is checked.
            unsafe {
                cursor.refill();
                copy::<16>(cursor.literal, cursor.out);
                cursor.literal = cursor.literal.add(literal_len);
                cursor.out = cursor.out.add(literal_len);
                let offset = cursor.take_offset::<false>(states);
                cursor.advance(states);
                if offset > cursor.written() || offset < match_len {
                    cold_path();
                    cursor.left += count;
                    return Some(Sequence { literal_len: 0, match_len, offset });
                }
                copy::<N>(cursor.out.sub(offset), cursor.out);
                cursor.out = cursor.out.add(match_len);
            }
        }
    }
    any::<false>(cursor)
}

/// For plain 64-bit numbers that rise slowly: some new low bytes, and the rest as eight bytes before.
///
/// Those eight bytes stay in a register. Loading them would wait for the stores that have just written them.
#[inline(always)]
fn period_of_eight(cursor: &mut Cursor) -> Option<Sequence> {
    const MAX_LITERALS: usize = 7;
    /// The longest match that has three extra bits.
    const MAX_MATCH: usize = 66;
    if cursor.written() < 8 {
        return None;
    }
    // SAFETY: these have been written.
    let mut last = unsafe { load_word(cursor.out.sub(8)) };
    while let mut count @ 1.. = cursor.executable(MAX_LITERALS, MAX_MATCH) {
        cursor.left -= count;
        while count > 0 {
            let states = cursor.states();
            let literal_len = usize::from(states.literals.short_base);
            let repeats_offset = states.offset.extra_bits == 0 && (1..=MAX_LITERALS).contains(&literal_len);
            if !repeats_offset || states.matched.extra_bits > 3 {
                cold_path();
                cursor.left += count;
                return None;
            }
            count -= 1;
            // SAFETY: this is one of the sequences that `executable` has counted, with at most 29 bits. It has room
            // for 73 bytes before the slack, and 80 are written.
            unsafe {
                cursor.refill();
                let len =
                    literal_len + usize::from(states.matched.short_base) + cursor.take_extra(states.matched);
                cursor.advance(states);
                let new_bytes = (1 << (8 * literal_len)) - 1;
                let value = load_word(cursor.literal) & new_bytes | last & !new_bytes;
                cursor.out.cast::<[[u8; 8]; 10]>().write([value.to_le_bytes(); 10]);
                last = value.rotate_right(8 * len as u32);
                cursor.literal = cursor.literal.add(literal_len);
                cursor.out = cursor.out.add(len);
            }
        }
    }
    any::<false>(cursor)
}

/// For any lengths, with the ends of the buffers checked for each sequence.
#[inline(always)]
fn any<const USES_THIRD: bool>(cursor: &mut Cursor) -> Option<Sequence> {
    while let mut count @ 1.. = cursor.decodable() {
        cursor.left -= count;
        while count > 0 {
            let states = cursor.states();
            // Counting an offset as 15 bits at least also excludes the length codes with 16 extra bits.
            if states.literals.extra_bits + states.matched.extra_bits + states.offset.extra_bits.max(15) > 30
            {
                cold_path();
                cursor.left += count;
                return None;
            }
            count -= 1;
            // SAFETY: this is one of the sequences that `decodable` has counted, and it has at most 56 bits.
            unsafe { cursor.refill() };
            let offset = cursor.take_offset::<USES_THIRD>(states);
            let match_len = usize::from(states.matched.short_base) + cursor.take_extra(states.matched);
            let literal_len = usize::from(states.literals.short_base) + cursor.take_extra(states.literals);
            cursor.advance(states);

            let sequence = Sequence { literal_len, match_len, offset };
            let fits = literal_len + match_len <= cursor.out_end.addr() - cursor.out.addr()
                && literal_len <= cursor.literals_end.addr() - cursor.literal.addr()
                && offset.wrapping_sub(1) < cursor.written() + literal_len;
            if !fits {
                cold_path();
                cursor.left += count;
                return Some(sequence);
            }
            // SAFETY: it has just been found to fit.
            unsafe { execute(cursor, sequence) };
        }
    }
    None
}

/// # Safety
/// The literals and the output must end before the cursor's ends, and the offset must be from 1 to what is written.
#[inline(always)]
unsafe fn execute(cursor: &mut Cursor, Sequence { literal_len, match_len, offset }: Sequence) {
    // SAFETY: no copy goes further beyond its length than the slack. The bytes that count are final before they are
    // read, since a match is copied in steps no longer than its offset.
    unsafe {
        copy::<32>(cursor.literal, cursor.out);
        if literal_len > 32 {
            cold_path();
            copy_in_steps::<32>(cursor.literal.add(32), cursor.out.add(32), literal_len - 32);
        }
        cursor.literal = cursor.literal.add(literal_len);

        let to = cursor.out.add(literal_len);
        if offset >= 32 {
            let from = to.sub(offset);
            copy::<32>(from, to);
            copy::<32>(from.add(32), to.add(32));
            if match_len > 64 {
                cold_path();
                copy_in_steps::<32>(from.add(64), to.add(64), match_len - 64);
            }
        } else {
            cold_path();
            repeat_near(to, offset, match_len);
        }
        cursor.out = to.add(match_len);
    }
}
