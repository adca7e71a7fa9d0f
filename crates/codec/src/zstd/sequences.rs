//! Decoding and executing one sequence at a time, with every check. This is the kernel's safe twin.

use super::bits::Backward;
use super::tables::Tables;

/// Some literals to copy, and then a match: bytes to repeat from `offset` before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sequence {
    pub(super) literal_len: usize,
    pub(super) match_len: usize,
    pub(super) offset: usize,
}

/// The last three offsets, latest first.
pub(super) type RecentOffsets = [usize; 3];

pub(super) const FIRST_OFFSETS: RecentOffsets = [1, 4, 8];

/// A position among a block's sequences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sequences {
    pub(super) left: usize,
    pub(super) stream: Backward,
    /// Those of the literal length, the offset and the match length.
    pub(super) states: [usize; 3],
    pub(super) recent: RecentOffsets,
}

/// How far a block's literals have been used, and the frame's output written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Progress {
    pub(super) literals_used: usize,
    pub(super) written: usize,
}

impl Sequences {
    /// `None` if the stream has ended before it.
    pub(super) fn next(&mut self, frame: &[u8], tables: &Tables) -> Option<Sequence> {
        let [literals, offset, matched] = self.states.map(|state| tables.states()[state]);
        let mut read = |bits| self.stream.read(frame, bits) as usize;
        let offset_value = (1 << offset.extra_bits) + read(offset.extra_bits);
        let match_len = matched.length_base() + read(matched.extra_bits);
        let literal_len = literals.length_base() + read(literals.extra_bits);
        self.left -= 1;
        if self.left > 0 {
            self.states[0] = literals.next as usize + read(literals.state_bits);
            self.states[2] = matched.next as usize + read(matched.state_bits);
            self.states[1] = offset.next as usize + read(offset.state_bits);
        }
        let offset = resolve_offset(&mut self.recent, offset_value, literal_len);
        (!self.stream.is_overdrawn()).then_some(Sequence { literal_len, match_len, offset })
    }
}

/// The values 1 to 3 name a recent offset. Without literals the latest would be pointless, so they name the
/// second, the third, and the latest less one.
#[inline(always)]
pub(super) fn resolve_offset(recent: &mut RecentOffsets, value: usize, literal_len: usize) -> usize {
    let [first, second, third] = *recent;
    *recent = if value > 3 {
        [value - 3, first, second]
    } else {
        match value + usize::from(literal_len == 0) {
            1 => [first, second, third],
            2 => [second, first, third],
            3 => [third, first, second],
            _ => [first.wrapping_sub(1), first, second],
        }
    };
    recent[0]
}

impl Sequence {
    /// `None` if it reaches outside `literals` or `out`.
    pub(super) fn execute(self, literals: &[u8], out: &mut [u8], at: Progress) -> Option<Progress> {
        let literals_used = at.literals_used + self.literal_len;
        let match_start = at.written + self.literal_len;
        let end = match_start + self.match_len;
        let out = out.get_mut(..end)?;
        out[at.written..match_start].copy_from_slice(literals.get(at.literals_used..literals_used)?);

        // A match may overlap its own output, which repeats the pattern: each round doubles it.
        let from = match_start.checked_sub(self.offset).filter(|_| self.offset > 0)?;
        let mut written = match_start;
        while written < end {
            let round = (written - from).min(end - written);
            out.copy_within(from..from + round, written);
            written += round;
        }
        Some(Progress { literals_used, written })
    }
}
