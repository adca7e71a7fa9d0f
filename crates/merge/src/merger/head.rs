//! What a run offers next, as one integer.

/// A run's next key and the run's number, laid out so that integer order is merge order.
///
/// ```text
///  127   126 .. 17   16        15 .. 0
/// ended     key      drained     run
/// ```
///
/// A *drained* head follows the last row of a batch and repeats its key. It therefore wins just
/// after every record of that key and before any greater one, which is exactly when the merge
/// cannot go on without the run's next batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Head(u128);

impl Head {
    /// How many bits of a key a head has room for.
    pub(super) const KEY_BITS: u32 = 110;
    /// The head of a run that has no more batches. It loses to every other.
    pub(super) const ENDED: Self = Self(u128::MAX);

    const DRAINED: u128 = 1 << u16::BITS;
    const KEY_SHIFT: u32 = u16::BITS + 1;

    /// A row of `run` whose key bits are all clear.
    pub(super) fn blank(run: u16) -> Self {
        Self(run.into())
    }

    /// Sets `bits`, moved up by `shift` within the key.
    pub(super) fn set_key_bits(&mut self, bits: u128, shift: u32) {
        self.0 |= bits << (shift + Self::KEY_SHIFT);
    }

    /// Clears `bits`, moved up by `shift` within the key.
    pub(super) fn clear_key_bits(&mut self, bits: u128, shift: u32) {
        self.0 &= !(bits << (shift + Self::KEY_SHIFT));
    }

    /// The head that follows this one, if this is the last row of its batch.
    pub(super) fn drained(self) -> Self {
        Self(self.0 | Self::DRAINED)
    }

    /// Whether it is neither drained nor ended.
    pub(super) fn is_row(self) -> bool {
        self.0 & Self::DRAINED == 0
    }

    /// The key bits, left in place.
    pub(super) fn key(self) -> u128 {
        self.0 >> Self::KEY_SHIFT << Self::KEY_SHIFT
    }

    pub(super) fn run(self) -> u16 {
        self.0 as u16
    }
}
