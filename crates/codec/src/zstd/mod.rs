//! Zstd: a decoder made for pages, and libzstd for all else.
//!
//! A page is one frame of known length that goes into one buffer, so there is no window to keep and no stream to
//! feed. The decoder has loops for the short matches that columns have, and can stop after any sequence.

mod bits;
mod frame;
mod fse;
mod huffman;
mod kernels;
mod library;
mod literals;
mod reuse;
mod sequences;
mod tables;
#[cfg(test)]
mod tests;

pub use self::frame::Decoder;
use self::frame::{Block, BlockKind, Header, sequence_count};
pub use self::kernels::{Kernels, SLACK};
pub(crate) use self::library::expand as expand_by_library;
use self::literals::Section;
pub(crate) use self::reuse::PooledDecoder;
use crate::race::Race;

/// No block stands for more bytes.
const BLOCK_LEN: usize = 128 << 10;

/// The start of the frame's content, if its first block holds `at_least` bytes as they are.
pub(crate) fn raw_start(frame: &[u8], len: usize, at_least: usize) -> Option<std::ops::Range<usize>> {
    let header = Header::read(frame, len)?;
    let Block { kind: BlockKind::Raw, bytes, is_last } = Block::read(frame, header.first_block, header)?
    else {
        return None;
    };
    let is_enough = if is_last { bytes.len() == len } else { (at_least..len).contains(&bytes.len()) };
    is_enough.then_some(bytes)
}

/// The race among frames like this one, going by how many bytes of its first block there are to a sequence.
pub(crate) fn race_of(frame: &[u8], len: usize) -> Option<&'static Race> {
    /// The edges between the kinds of frame.
    const BYTES_PER_SEQUENCE: [usize; 4] = [9, 14, 26, 64];
    /// In a shorter frame, building the tables counts for much.
    const SHORT_LEN: usize = 32 << 10;
    static RACES: [[Race; 5]; 2] = [const { [const { Race::new() }; 5] }; 2];

    let header = Header::read(frame, len)?;
    let block = Block::read(frame, header.first_block, header)?;
    let mut count = 0;
    if matches!(block.kind, BlockKind::Compressed) {
        let frame = &frame[..block.bytes.end];
        (count, _) = sequence_count(&frame[Section::read(frame, block.bytes.start)?.body.end..])?;
    }
    let density = BYTES_PER_SEQUENCE.partition_point(|bytes| bytes * count < len.min(BLOCK_LEN));
    Some(&RACES[usize::from(len < SHORT_LEN)][density])
}
