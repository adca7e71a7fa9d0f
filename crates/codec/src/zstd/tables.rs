//! The three tables by which a block's sequences are coded (RFC 8878, section 3.1.1.3.2).

use super::fse::{Distribution, Transition};

const STATE_COUNT: usize = 512 + 256 + 512;
/// Taken off the one base that exceeds 16 bits. The rest is still too large for the loops over short lengths.
const LONG_BASE_EXCESS: u32 = 1 << 15;

/// One state of one table, laid out for the kernels.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct State {
    /// Added to `state_bits` of the stream, it is the next state's position among all states.
    pub(super) next: u32,
    pub(super) state_bits: u8,
    /// How many bits of the stream are added to the base. An offset's base is two to the power of this.
    pub(super) extra_bits: u8,
    /// The base of a length. The last code's does not fit, and has [`LONG_BASE_EXCESS`] taken off.
    pub(super) short_base: u16,
}

impl State {
    pub(super) fn length_base(self) -> usize {
        usize::from(self.short_base) + if self.extra_bits == 16 { LONG_BASE_EXCESS as usize } else { 0 }
    }
}

/// One of the three numbers of a sequence. The tables are described, and their first states read, in this order.
struct Field {
    /// Where its table begins among all states.
    first_state: u16,
    max_accuracy: u8,
    /// For each code.
    extra_bits: &'static [u8],
    /// That of code 0. Each further code goes on where the one before ends.
    first_base: u32,
    predefined_accuracy: u8,
    predefined_counts: &'static [i16],
}

const LITERAL_LENGTHS: Field = Field {
    first_state: 0,
    max_accuracy: 9,
    extra_bits: &[
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12,
        13, 14, 15, 16,
    ],
    first_base: 0,
    predefined_accuracy: 6,
    predefined_counts: &[
        4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1, -1,
        -1, -1, -1,
    ],
};

/// The format has one more code, for offsets of 2 GiB, which no page has.
const OFFSETS: Field = Field {
    first_state: 512,
    max_accuracy: 8,
    extra_bits: &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27,
        28, 29, 30,
    ],
    first_base: 1,
    predefined_accuracy: 5,
    predefined_counts: &[
        1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1,
    ],
};

const MATCH_LENGTHS: Field = Field {
    first_state: 512 + 256,
    max_accuracy: 9,
    extra_bits: &[
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1,
        1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
    ],
    first_base: 3,
    predefined_accuracy: 6,
    predefined_counts: &[
        1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
        1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1,
    ],
};

const FIELDS: [Field; 3] = [LITERAL_LENGTHS, OFFSETS, MATCH_LENGTHS];

/// The states of all three tables, which stay from block to block.
pub(super) struct Tables {
    /// No state leads outside these, which the kernel's safety rests on.
    states: [State; STATE_COUNT],
    distributions: [Option<Distribution>; 3],
}

/// What the probabilities of the codes foretell of a block's sequences. The numbers are shares of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Forecast {
    /// Whether any can name an offset other than the last two. This is certain, and the rest are guesses.
    pub(super) uses_third_offset: bool,
    /// Those that repeat an offset.
    pub(super) repeats: f32,
    pub(super) literals_over_7: f32,
    /// Those whose number of literals has extra bits.
    pub(super) long_literals: f32,
    pub(super) matches_over_16: f32,
    pub(super) matches_over_32: f32,
}

impl Tables {
    pub(super) const UNSET: Self = Self {
        states: [State { next: 0, state_bits: 0, extra_bits: 0, short_base: 0 }; STATE_COUNT],
        distributions: [None, None, None],
    };

    #[inline(always)]
    pub(super) fn states(&self) -> &[State; STATE_COUNT] {
        &self.states
    }

    /// Reads the byte of modes that opens `bytes` and the tables after it, and gives their length.
    #[inline(always)]
    pub(super) fn read(&mut self, bytes: &[u8]) -> Option<usize> {
        let modes = *bytes.first().filter(|modes| *modes & 3 == 0)?;
        let mut at = 1;
        for (number, field) in FIELDS.iter().enumerate() {
            let distribution = match modes >> (6 - 2 * number) & 3 {
                0 => Distribution::predefined(field.predefined_accuracy, field.predefined_counts),
                1 => {
                    let code = usize::from(*bytes.get(at)?);
                    if code >= field.extra_bits.len() {
                        return None;
                    }
                    at += 1;
                    Distribution::constant(code)
                }
                2 => {
                    let (described, len) =
                        Distribution::read(&bytes[at..], field.max_accuracy, field.extra_bits.len())?;
                    at += len;
                    described
                }
                // The table of an earlier block is used again.
                _ => {
                    self.distributions[number].as_ref()?;
                    continue;
                }
            };
            self.build(field, &distribution);
            self.distributions[number] = Some(distribution);
        }
        Some(at)
    }

    #[inline(always)]
    fn build(&mut self, field: &Field, distribution: &Distribution) {
        let mut of_code = [Self::UNSET.states[0]; 64];
        let mut base = field.first_base;
        for (state, &extra_bits) in of_code.iter_mut().zip(field.extra_bits) {
            let short_base = if extra_bits == 16 { base - LONG_BASE_EXCESS } else { base } as u16;
            *state = State { next: field.first_state.into(), state_bits: 0, extra_bits, short_base };
            base += 1 << extra_bits;
        }
        let states = &mut self.states[usize::from(field.first_state)..][..1 << field.max_accuracy];
        distribution.build(states, |Transition { symbol, bits, next }| {
            let state = of_code[usize::from(symbol) % 64];
            State { next: state.next + u32::from(next), state_bits: bits, ..state }
        });
    }

    fn distribution(&self, number: usize) -> &Distribution {
        self.distributions[number].as_ref().expect("the tables have been read")
    }

    /// The first state of each table, where `read` takes so many bits from the stream.
    pub(super) fn first_states(&self, mut read: impl FnMut(u8) -> u32) -> [usize; 3] {
        [0, 1, 2].map(|number| {
            usize::from(FIELDS[number].first_state) + read(self.distribution(number).accuracy) as usize
        })
    }

    pub(super) fn forecast(&self) -> Forecast {
        let [literal_lengths, offsets, match_lengths] = [0, 1, 2].map(|number| self.distribution(number));
        let matches_over = |len: usize| match_lengths.share_of(len - 2..MATCH_LENGTHS.extra_bits.len());
        Forecast {
            uses_third_offset: offsets.has(1),
            repeats: offsets.share_of(0..2),
            literals_over_7: literal_lengths.share_of(8..LITERAL_LENGTHS.extra_bits.len()),
            long_literals: literal_lengths.share_of(16..LITERAL_LENGTHS.extra_bits.len()),
            matches_over_16: matches_over(16),
            matches_over_32: matches_over(32),
        }
    }
}
