//! A position among a block's sequences, its literals and the output, as pointers.

use std::hint::{assert_unchecked, black_box, cold_path, select_unpredictable};
use std::marker::PhantomData;

use super::copies::load_word;
use super::{SLACK, WORD_BITS};
use crate::zstd::sequences::{Progress, RecentOffsets, Sequences, resolve_offset};
use crate::zstd::tables::{State, Tables};

/// What the loops over sequences read.
#[derive(Clone, Copy)]
pub(in crate::zstd) struct Input<'a> {
    pub(in crate::zstd) frame: &'a [u8],
    pub(in crate::zstd) tables: &'a Tables,
    /// Only the first `literals_ready` count.
    pub(in crate::zstd) literals: &'a [u8],
    pub(in crate::zstd) literals_ready: usize,
    /// No sequence is executed that ends beyond this much output.
    pub(in crate::zstd) stop: usize,
}

/// The current state of each table.
#[derive(Clone, Copy)]
pub(super) struct States<'a> {
    pub(super) literals: &'a State,
    pub(super) offset: &'a State,
    pub(super) matched: &'a State,
}

/// The loops keep these true:
///
/// - `literal <= literals_end`, and [`SLACK`] bytes after that end are readable;
/// - `out_start <= out <= out_end`, and all up to [`SLACK`] bytes after that end is writable;
/// - `word_at` is in the frame, and the states are among the tables'.
pub(super) struct Cursor<'a> {
    input: Input<'a>,
    states: [usize; 3],
    /// The next bit to read is the one below bit `unread` of the word at this place.
    word_at: *const u8,
    unread: u32,
    word: u64,
    recent: RecentOffsets,
    /// How many sequences the loop may still decode.
    pub(super) left: usize,
    pub(super) literal: *const u8,
    pub(super) literals_end: *const u8,
    pub(super) out: *mut u8,
    out_start: *mut u8,
    pub(super) out_end: *mut u8,
    output: PhantomData<&'a mut [u8]>,
}

impl<'a> Cursor<'a> {
    /// `None` if a buffer's end is too near. It may decode `left` sequences.
    #[inline(always)]
    pub(super) fn new(
        input: Input<'a>,
        sequences: &Sequences,
        left: usize,
        out: &'a mut [u8],
        progress: Progress,
    ) -> Option<Self> {
        let literal_count = input.literals_ready.min(input.literals.len().checked_sub(SLACK)?);
        let out_len = input.stop.min(out.len().checked_sub(SLACK)?);
        let position = usize::try_from(sequences.stream.position).ok()?;
        assert!(sequences.states.iter().all(|&state| state < input.tables.states().len()));
        assert!(position / 8 < input.frame.len());
        if progress.literals_used > literal_count || progress.written > out_len {
            return None;
        }
        let out_start = out.as_mut_ptr();
        Some(Self {
            input,
            states: sequences.states,
            word_at: input.frame.as_ptr().wrapping_add(position / 8),
            unread: position as u32 % 8,
            word: 0,
            recent: sequences.recent,
            left,
            literal: input.literals.as_ptr().wrapping_add(progress.literals_used),
            literals_end: input.literals.as_ptr().wrapping_add(literal_count),
            out: out_start.wrapping_add(progress.written),
            out_start,
            out_end: out_start.wrapping_add(out_len),
            output: PhantomData,
        })
    }

    /// Puts the position back where it was taken from, apart from the number of sequences.
    #[inline(always)]
    pub(super) fn save(self, sequences: &mut Sequences, progress: &mut Progress) {
        sequences.stream.position = 8 * self.bytes_before_word() as i64 + i64::from(self.unread);
        sequences.states = self.states;
        sequences.recent = self.recent;
        progress.literals_used = self.literal.addr() - self.input.literals.as_ptr().addr();
        progress.written = self.written();
    }

    #[inline(always)]
    fn bytes_before_word(&self) -> usize {
        self.word_at.addr() - self.input.frame.as_ptr().addr()
    }

    #[inline(always)]
    pub(super) fn written(&self) -> usize {
        self.out.addr() - self.out_start.addr()
    }

    /// How many more sequences can be decoded, each after a [`refill`](Self::refill).
    #[inline(always)]
    pub(super) fn decodable(&self) -> usize {
        self.left.min(self.bytes_before_word() / 7)
    }

    /// How many more can also be executed, if none has more literals or a longer match than these.
    #[inline(always)]
    pub(super) fn executable(&self, literal_len: usize, match_len: usize) -> usize {
        let by_literals = (self.literals_end.addr() - self.literal.addr()) / literal_len;
        let by_output = (self.out_end.addr() - self.out.addr()) / (literal_len + match_len);
        self.decodable().min(by_literals).min(by_output)
    }

    #[inline(always)]
    pub(super) fn states(&self) -> States<'a> {
        let all = self.input.tables.states();
        // SAFETY: `new` has checked the first states, and no state of `Tables` leads outside them.
        let [literals, offset, matched] = self.states.map(|state| unsafe { all.get_unchecked(state) });
        States { literals, offset, matched }
    }

    /// Makes 56 bits ready to be taken.
    ///
    /// # Safety
    /// It must be one of the times that [`decodable`](Self::decodable) has counted, and no more than 56 bits may
    /// have been taken since the last.
    #[inline(always)]
    pub(super) unsafe fn refill(&mut self) {
        // SAFETY: `unread` is below 64, so the word moves down by up to seven bytes, for which there is room. The
        // first time it moves by all seven, and so ends with the byte that `new` has checked.
        unsafe {
            self.word_at = self.word_at.add(self.unread as usize / 8).sub(7);
            self.word = load_word(self.word_at);
        }
        self.unread |= WORD_BITS;
    }

    /// The extra bits of a length.
    #[inline(always)]
    pub(super) fn take_extra(&mut self, state: &State) -> usize {
        self.take(state.extra_bits) as usize
    }

    /// `count` is a field of a [`State`].
    #[inline(always)]
    fn take(&mut self, count: u8) -> u32 {
        // SAFETY: no state of `Tables` has more than 30 bits of either kind.
        unsafe { assert_unchecked(count < 32) };
        self.unread = self.unread.wrapping_sub(count.into());
        self.word.wrapping_shr(self.unread) as u32 & ((1 << count) - 1)
    }

    /// Takes a sequence's offset, which comes before its lengths.
    ///
    /// Without `USES_THIRD`, the block has no code for any but the last two offsets, and the third is not kept.
    #[inline(always)]
    pub(super) fn take_offset<const USES_THIRD: bool>(&mut self, states: States) -> usize {
        let bits = states.offset.extra_bits;
        let value = (self.take(bits) | 1 << bits) as usize;
        // This is 0 just if the sequence has no literals.
        let least_literals = usize::from(states.literals.short_base);
        if USES_THIRD {
            return resolve_offset(&mut self.recent, value, least_literals);
        }
        // Whether an offset is new is often a toss-up, which a branch would pay for.
        let [first, second, _] = self.recent;
        self.recent[0] = select_unpredictable(bits != 0, value.wrapping_sub(3), first);
        self.recent[1] = select_unpredictable(bits != 0, first, second);
        if least_literals | usize::from(bits) == 0 {
            cold_path();
            // This keeps it a branch.
            black_box(());
            self.recent.swap(0, 1);
        }
        self.recent[0]
    }

    /// Takes the next states, which ends a sequence. They have at most 26 bits.
    #[inline(always)]
    pub(super) fn advance(&mut self, States { literals, offset, matched }: States) {
        self.states[0] = (literals.next + self.take(literals.state_bits)) as usize;
        self.states[2] = (matched.next + self.take(matched.state_bits)) as usize;
        self.states[1] = (offset.next + self.take(offset.state_bits)) as usize;
    }
}
