//! Reading bits at any position in bytes, lowest bit first.

/// At least 57 bits from bit `position` on, with zeros past the end.
#[inline(always)]
pub(crate) fn bits_at(bytes: &[u8], position: usize) -> u64 {
    let start = position / 8;
    let word = match bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => word_near_end(bytes, start),
    };
    word >> (position % 8)
}

/// The fewer than eight bytes from `start` on, as a little-endian number.
#[cold]
fn word_near_end(bytes: &[u8], start: usize) -> u64 {
    let mut word = 0;
    for &byte in bytes.iter().skip(start).rev() {
        word = word << 8 | u64::from(byte);
    }
    word
}
