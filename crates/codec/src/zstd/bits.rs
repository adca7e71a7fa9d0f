//! The bit streams of Zstd's entropy coders, which are read from their last byte to their first.

use std::ops::Range;

/// A position in a stream that lies within a frame. Both fields count bits from the frame's start.
///
/// Reading past the stream's start gives other bits of the frame, and is noticed afterwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Backward {
    /// The bit after the next one to be read.
    pub(super) position: i64,
    pub(super) start: i64,
}

impl Backward {
    /// Starts below the highest set bit of the last byte, which marks the stream's end.
    pub(super) fn new(frame: &[u8], stream: Range<usize>) -> Option<Self> {
        let marker = frame.get(stream.clone())?.last()?.checked_ilog2()?;
        Some(Self {
            position: 8 * (stream.end as i64 - 1) + i64::from(marker),
            start: 8 * stream.start as i64,
        })
    }

    /// The next `count` bits, of at most 32.
    #[inline]
    pub(super) fn peek(&self, frame: &[u8], count: u8) -> u32 {
        let low = self.position - i64::from(count);
        let bits = match usize::try_from(low) {
            Ok(low) => word_at(frame, low / 8) >> (low % 8),
            Err(_) => word_at(frame, 0) << (-low).min(32),
        };
        (bits & ((1 << count) - 1)) as u32
    }

    #[inline]
    pub(super) fn read(&mut self, frame: &[u8], count: u8) -> u32 {
        let bits = self.peek(frame, count);
        self.position -= i64::from(count);
        bits
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.position < self.start
    }

    /// Whether all of its bits have been read, and no others.
    pub(super) fn is_at_start(&self) -> bool {
        self.position == self.start
    }
}

/// The little-endian number in the eight bytes from `at` on. Those beyond the end count as zeros.
#[inline]
pub(super) fn word_at(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}
