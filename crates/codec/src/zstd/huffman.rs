//! The Huffman code of literals (RFC 8878, section 4.2).

use std::ops::Range;

use super::bits::Backward;
use super::fse::{Distribution, Transition};
use super::{Kernels, kernels};

/// The length of the longest code.
pub(super) const CODE_BITS: u8 = 11;
const TABLE_LEN: usize = 1 << CODE_BITS;
/// Of the table by which the weights are themselves coded.
const MAX_WEIGHT_ACCURACY: u8 = 6;
/// Lets a short run of equal entries be written in one move.
const TABLE_SLACK: usize = 16;

/// For each value of the next eleven bits: the literal that they begin with, and the length of its code.
pub(super) struct Huffman {
    pub(super) literals: [u8; TABLE_LEN + TABLE_SLACK],
    /// None exceeds [`CODE_BITS`], which the kernel's safety rests on.
    lengths: [u8; TABLE_LEN + TABLE_SLACK],
    is_set: bool,
}

/// The weight of each literal but the last. A weight `w` stands for `1 << (w - 1)` entries, and 0 for none.
struct Weights {
    of_literal: [u8; 256],
    count: usize,
}

impl Huffman {
    pub(super) const UNSET: Self =
        Self { literals: [0; TABLE_LEN + TABLE_SLACK], lengths: [0; TABLE_LEN + TABLE_SLACK], is_set: false };

    pub(super) fn is_set(&self) -> bool {
        self.is_set
    }

    #[inline(always)]
    pub(super) fn length_at(&self, entry: usize) -> u8 {
        self.lengths[entry]
    }

    /// Reads the tree that opens `section`, and gives where it ends.
    pub(super) fn read_tree(&mut self, frame: &[u8], section: Range<usize>) -> Option<usize> {
        let (&header, rest) = frame[section.clone()].split_first()?;
        let header = usize::from(header);
        let start = section.start + 1;
        let (weights, len) = if header < 128 {
            rest.get(..header)?;
            (Weights::coded(frame, start..start + header)?, header)
        } else {
            let count = header - 127;
            (Weights::plain(rest.get(..count.div_ceil(2))?, count), count.div_ceil(2))
        };
        self.build(weights)?;
        Some(start + len)
    }

    fn build(&mut self, mut weights: Weights) -> Option<()> {
        let mut weight_counts = [0_usize; CODE_BITS as usize + 1];
        for &weight in &weights.of_literal[..weights.count] {
            *weight_counts.get_mut(usize::from(weight))? += 1;
        }
        // The last literal's weight is whatever brings the entries to a power of two.
        let given: usize = (1..weight_counts.len()).map(|weight| weight_counts[weight] << (weight - 1)).sum();
        let depth = given.checked_ilog2()? as u8 + 1;
        let missing = (1 << depth) - given;
        if depth > CODE_BITS || !missing.is_power_of_two() {
            return None;
        }
        let last_weight = missing.ilog2() as u8 + 1;
        weights.of_literal[weights.count] = last_weight;
        weight_counts[usize::from(last_weight)] += 1;
        if weight_counts[1] == 0 {
            return None;
        }

        // Codes are given out by rising weight, and within a weight by rising literal.
        let mut next_of_weight = [0; CODE_BITS as usize + 1];
        for weight in 1..weight_counts.len() {
            next_of_weight[weight] = next_of_weight[weight - 1] + weight_counts[weight - 1];
        }
        let mut sorted = [0; 256];
        for (literal, &weight) in (0..=u8::MAX).zip(&weights.of_literal[..=weights.count]) {
            sorted[next_of_weight[usize::from(weight)]] = literal;
            next_of_weight[usize::from(weight)] += 1;
        }

        let mut at = 0;
        for weight in 1..=depth {
            let length = depth + 1 - weight;
            let entries_each = 1 << (CODE_BITS - length);
            let literals =
                &sorted[next_of_weight[usize::from(weight) - 1]..next_of_weight[usize::from(weight)]];
            self.lengths[at..][..literals.len() * entries_each].fill(length);
            for &literal in literals {
                self.literals[at..][..TABLE_SLACK].fill(literal);
                if entries_each > TABLE_SLACK {
                    self.literals[at..][..entries_each].fill(literal);
                }
                at += entries_each;
            }
        }
        self.is_set = true;
        Some(())
    }

    /// Fills each of `outs` from its stream.
    pub(super) fn decode<const N: usize>(
        &self,
        frame: &[u8],
        streams: &mut [Backward; N],
        mut outs: [&mut [u8]; N],
        with: Kernels,
    ) {
        let done = kernels::decode_literals(with, self, frame, streams, &mut outs);
        for (stream, out) in streams.iter_mut().zip(outs) {
            // On its own, this is the kernel's safe twin.
            for literal in &mut out[done..] {
                let entry = stream.peek(frame, CODE_BITS) as usize;
                *literal = self.literals[entry];
                stream.position -= i64::from(self.lengths[entry]);
            }
        }
    }
}

impl Weights {
    /// Four bits each, the higher first.
    fn plain(bytes: &[u8], count: usize) -> Self {
        let mut of_literal = [0; 256];
        for (pair, byte) in of_literal.as_chunks_mut().0.iter_mut().zip(bytes) {
            *pair = [byte >> 4, byte & 15];
        }
        Self { of_literal, count }
    }

    /// Two states take turns on one stream. When one overdraws it, the other has a last weight.
    fn coded(frame: &[u8], bytes: Range<usize>) -> Option<Self> {
        let max_symbols = usize::from(CODE_BITS) + 1;
        let (distribution, len) =
            Distribution::read(&frame[bytes.clone()], MAX_WEIGHT_ACCURACY, max_symbols)?;
        let mut table = [Transition::default(); 1 << MAX_WEIGHT_ACCURACY];
        distribution.build(&mut table, |transition| transition);

        let mut stream = Backward::new(frame, bytes.start + len..bytes.end)?;
        let mut current = table[stream.read(frame, distribution.accuracy) as usize];
        let mut other = table[stream.read(frame, distribution.accuracy) as usize];
        if stream.is_overdrawn() {
            return None;
        }
        let mut of_literal = [0; 256];
        for count in 0..254 {
            of_literal[count] = current.symbol;
            let next = table[usize::from(current.next) + stream.read(frame, current.bits) as usize];
            if stream.is_overdrawn() {
                of_literal[count + 1] = other.symbol;
                return Some(Self { of_literal, count: count + 2 });
            }
            current = std::mem::replace(&mut other, next);
        }
        None
    }
}
