//! The loop over Huffman streams.

use super::copies::load_word;
use super::{Kernels, WORD_BITS};
use crate::zstd::bits::Backward;
use crate::zstd::huffman::{CODE_BITS, Huffman};

const LITERALS_PER_WORD: usize = WORD_BITS as usize / CODE_BITS as usize;

/// Decodes equally many literals from each stream to the front of its output, and gives that number.
pub(in crate::zstd) fn decode_literals<const N: usize>(
    with: Kernels,
    huffman: &Huffman,
    frame: &[u8],
    streams: &mut [Backward; N],
    outs: &mut [&mut [u8]; N],
) -> usize {
    let is_in_frame = |stream: &Backward| (0..8 * frame.len() as i64).contains(&stream.position);
    if with == Kernels::NONE || !streams.iter().all(is_in_frame) {
        return 0;
    }
    let len = outs.iter().map(|out| out.len()).min().unwrap_or(0);
    let outs = outs.each_mut().map(|out| out.as_mut_ptr());
    with.run(
        #[inline(always)]
        move || {
            let mut positions = streams.map(|stream| stream.position as usize);
            let mut done = 0;
            loop {
                let lowest = positions.iter().copied().min().unwrap_or(0);
                let rounds = ((len - done) / LITERALS_PER_WORD).min(lowest / WORD_BITS as usize);
                if rounds == 0 {
                    break;
                }
                let end = done + rounds * LITERALS_PER_WORD;
                while done < end {
                    // SAFETY: positions began in `frame` and only fall. A round takes fewer than 56 bits from a
                    // stream, so each of these rounds begins at bit 56 or above, and ends within `len`.
                    unsafe { round(huffman, frame, &mut positions, outs, done) };
                    done += LITERALS_PER_WORD;
                }
            }
            for (stream, position) in streams.iter_mut().zip(positions) {
                stream.position = position as i64;
            }
            done
        },
    )
}

/// Decodes one word's worth of each stream. They take turns, since each literal waits for the one before.
///
/// # Safety
/// Each position must be that of a bit of `frame`, from 56 on. Each output must have room for a round after `done`.
#[inline(always)]
unsafe fn round<const N: usize>(
    huffman: &Huffman,
    frame: &[u8],
    positions: &mut [usize; N],
    outs: [*mut u8; N],
    done: usize,
) {
    let mut words = [0; N];
    for (word, position) in words.iter_mut().zip(*positions) {
        // SAFETY: these are the position's own byte and the seven before it.
        let loaded = unsafe { load_word(frame.as_ptr().add(position / 8 - 7)) };
        // The unread bits go to the top. The set bit below them will tell how many have been taken.
        *word = loaded << 1 << (7 - position % 8) | 1;
    }
    for step in 0..LITERALS_PER_WORD {
        for (word, out) in words.iter_mut().zip(outs) {
            let entry = (*word >> (64 - CODE_BITS)) as usize;
            // SAFETY: the caller promises the room.
            unsafe { out.add(done + step).write(huffman.literals[entry]) };
            *word = word.wrapping_shl(huffman.length_at(entry).into());
        }
    }
    for (position, word) in positions.iter_mut().zip(words) {
        *position -= word.trailing_zeros() as usize;
    }
}
