//! Finite state entropy: from the probabilities of symbols to a table of states (RFC 8878, section 4.1).

use super::bits::word_at;

/// Match lengths have the most codes.
const MAX_SYMBOLS: usize = 53;
const MIN_ACCURACY: u8 = 5;
const MAX_STATES: usize = 512;
/// The count of a symbol that is rarer than one state in all. It has one state all the same.
const RARE: i16 = -1;

/// How many of its `1 << accuracy` states each symbol has.
pub(super) struct Distribution {
    counts: [i16; MAX_SYMBOLS],
    symbol_count: usize,
    pub(super) accuracy: u8,
}

/// What follows a state: `next` plus as many of the stream's bits.
#[derive(Clone, Copy, Default)]
pub(super) struct Transition {
    pub(super) symbol: u8,
    pub(super) bits: u8,
    pub(super) next: u16,
}

impl Distribution {
    pub(super) fn predefined(accuracy: u8, given: &[i16]) -> Self {
        let mut counts = [0; MAX_SYMBOLS];
        counts[..given.len()].copy_from_slice(given);
        Self { counts, symbol_count: given.len(), accuracy }
    }

    /// One symbol in one state, which takes no bits.
    pub(super) fn constant(symbol: usize) -> Self {
        let mut counts = [0; MAX_SYMBOLS];
        counts[symbol] = 1;
        Self { counts, symbol_count: symbol + 1, accuracy: 0 }
    }

    /// Reads the description that opens `bytes`, and gives its length too.
    pub(super) fn read(bytes: &[u8], max_accuracy: u8, max_symbols: usize) -> Option<(Self, usize)> {
        let bits_at = |position: usize| word_at(bytes, position / 8) >> (position % 8);
        let accuracy = MIN_ACCURACY + (bits_at(0) & 15) as u8;
        if accuracy > max_accuracy {
            return None;
        }
        let mut position = 4;
        let mut counts = [0; MAX_SYMBOLS];
        let mut symbol = 0;
        let mut states_left: u64 = 1 << accuracy;
        while states_left > 0 {
            // The value is the count plus one. The lowest values are spelled one bit shorter than the others.
            let greatest = states_left + 1;
            let short_width = greatest.ilog2() as usize;
            let short_values = (2 << short_width) - 1 - greatest;
            let bits = bits_at(position);
            let mut value = bits & ((1 << short_width) - 1);
            position += short_width;
            if value >= short_values {
                value += (bits >> short_width & 1) * ((1 << short_width) - short_values);
                position += 1;
            }
            let count = value as i16 - 1;
            *counts[..max_symbols].get_mut(symbol)? = count;
            symbol += 1;
            states_left -= u64::from(count.unsigned_abs());

            // After a zero, pairs of bits count further zeros, for as long as they say three.
            let mut has_more_zeros = count == 0;
            while has_more_zeros {
                let zeros = bits_at(position) as usize & 3;
                position += 2;
                symbol += zeros;
                has_more_zeros = zeros == 3;
            }
        }
        let len = position.div_ceil(8);
        (len <= bytes.len()).then_some((Self { counts, symbol_count: symbol, accuracy }, len))
    }

    pub(super) fn has(&self, symbol: usize) -> bool {
        self.counts[symbol] != 0
    }

    /// About what share of the stream's symbols are among these.
    pub(super) fn share_of(&self, symbols: std::ops::Range<usize>) -> f32 {
        let states: i16 = self.counts[symbols].iter().map(|&count| count.max(0)).sum();
        f32::from(states) / f32::from(1_u16 << self.accuracy)
    }

    /// Fills the first `1 << accuracy` of `states`. No transition leads beyond those.
    #[inline(always)]
    pub(super) fn build<T>(&self, states: &mut [T], make: impl Fn(Transition) -> T) {
        let size = 1 << self.accuracy;
        let symbols = self.spread();
        // A symbol with n states numbers them from n to 2n - 1.
        let mut numbers = [0; 256];
        for (number, count) in numbers.iter_mut().zip(self.counts) {
            *number = count.unsigned_abs();
        }
        for (state, &symbol) in states[..size].iter_mut().zip(&symbols) {
            let number = numbers[usize::from(symbol)];
            numbers[usize::from(symbol)] += 1;
            let bits = self.accuracy - (number | 1).ilog2() as u8;
            *state = make(Transition { symbol, bits, next: (number << bits) - size as u16 });
        }
    }

    /// The symbol of each state. Rare ones take the last states, and the others are scattered by a fixed stride.
    fn spread(&self) -> [u8; MAX_STATES] {
        let size = 1_usize << self.accuracy;
        let mut symbols = [0; MAX_STATES];
        // Sixteen are written at a time, and the surplus is overwritten by the next symbol's.
        let mut in_order = [0; MAX_STATES + 16];
        let mut common_end = 0;
        let mut rare_start = size;
        for (symbol, &count) in (0..).zip(&self.counts[..self.symbol_count]) {
            if count == RARE {
                rare_start -= 1;
                symbols[rare_start] = symbol;
                continue;
            }
            let mut at = common_end;
            common_end += count as usize;
            while at < common_end {
                in_order[at..at + 16].fill(symbol);
                at += 16;
            }
        }

        let stride = size / 2 + size / 8 + 3;
        let mut state = 0;
        for &symbol in &in_order[..common_end] {
            while state >= rare_start {
                state = (state + stride) & (size - 1);
            }
            symbols[state % MAX_STATES] = symbol;
            state = (state + stride) & (size - 1);
        }
        symbols
    }
}
