//! The loop that the vector kernels for compaction share.

/// Calls `compact_block` for each block of 64 values that keeps any, while `out` has room for a whole
/// block. Returns how many words of `keep` are done, and how many values they kept.
#[inline(always)]
pub(super) fn compact_blocks<const WIDTH: usize>(
    values: &[u8],
    keep: &[u64],
    out: &mut [u8],
    compact_block: impl Fn(&[[u8; WIDTH]; 64], u64, &mut [[u8; WIDTH]; 64]),
) -> (usize, usize) {
    let (values, _) = values.as_chunks::<WIDTH>();
    let (blocks, _) = values.as_chunks::<64>();
    let (out, _) = out.as_chunks_mut::<WIDTH>();
    let mut words = 0;
    let mut kept = 0;
    for (block, &word) in blocks.iter().zip(keep) {
        let Some(room) = out[kept..].first_chunk_mut() else { break };
        if word != 0 {
            compact_block(block, word, room);
        }
        words += 1;
        kept += word.count_ones() as usize;
    }
    (words, kept)
}
