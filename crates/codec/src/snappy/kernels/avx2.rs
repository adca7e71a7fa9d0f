//! The kernel for AVX2, which decodes two elements in a step.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{MAX_SHORT, Position, STRETCH, TAGS, Tag, short_element, stored_len};

/// A pair's literal is shorter than this, so that one shuffle of two vectors reaches the tag after it.
const LITERAL_MOVE: usize = 16;
/// A stretch, a literal that starts at its end, and the longest element after that.
const WINDOW: usize = STRETCH + 2 * LITERAL_MOVE + MAX_SHORT;

/// [`TAGS`] with only the copies of at most `max_len` bytes. The rest have a distance below their least.
const fn copy_tags(max_len: usize) -> [Tag; 256] {
    let mut tags = TAGS;
    let mut tag = 0;
    while tag < 256 {
        if tags[tag].back_mask == 0 || tags[tag].len as usize > max_len {
            tags[tag] = Tag::REFUSED;
        }
        tag += 1;
    }
    tags
}

/// Takes a short literal, if one comes next, and then a copy of up to `COPY_MOVE` bytes in each step.
///
/// A column of plain numbers is such a pair for each value, so the chain of tags is half as long.
#[target_feature(enable = "avx2")]
pub(super) fn in_pairs<const COPY_MOVE: usize>(input: &[u8], out: &mut [u8], at: Position) -> Position {
    const { assert!(COPY_MOVE <= MAX_SHORT) };
    let tags = &const { copy_tags(COPY_MOVE) };
    let Position { mut read, mut written } = at;
    let write_end = out.len().saturating_sub(LITERAL_MOVE + MAX_SHORT);
    while written < write_end
        && let Some(window) = input[read..].first_chunk::<WINDOW>()
    {
        let pairs = Pairs::of(window);
        let mut at = 0;
        while at < STRETCH && written < write_end {
            // SAFETY: the window goes on for more than 16 bytes after the stretch, and `out` after `write_end`.
            unsafe {
                std::ptr::copy(window.as_ptr().add(at + 1), out.as_mut_ptr().add(written), LITERAL_MOVE)
            };
            // The remainders change nothing, but they show that the bounds hold.
            written += usize::from(pairs.literal_lens[at]) % LITERAL_MOVE;
            let second = at + usize::from(pairs.stored_literal_lens[at]) % (2 * LITERAL_MOVE);

            let tag = tags[usize::from(window[second])];
            let back = tag.back(&window[second + 1..]);
            if back >= tag.min_back && usize::from(back) <= written {
                // SAFETY: `written` is less than 16 past `write_end`, which leaves 64 bytes of `out`, and the
                // copy starts within `out`. The bytes that count are final, since `back` is at least their number.
                unsafe {
                    let to = out.as_mut_ptr().add(written);
                    std::ptr::copy(to.sub(back.into()), to, COPY_MOVE);
                }
                at = pairs.ends[at].into();
                written += usize::from(tag.len);
            } else {
                std::hint::cold_path();
                let Some(len) = short_element(window[second], &window[second + 1..], out, written) else {
                    return Position { read: read + second, written };
                };
                at = second + usize::from(stored_len(window[second]));
                written += len;
            }
        }
        read += at;
    }
    Position { read, written }
}

/// For each byte of a stretch, the pair that would start there.
struct Pairs {
    /// 0 where it has no literal.
    literal_lens: [u8; STRETCH],
    /// The same with the tag.
    stored_literal_lens: [u8; STRETCH],
    /// Where it ends, if its second element is a copy with a distance of one or two bytes.
    ends: [u8; STRETCH],
}

impl Pairs {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn of(window: &[u8; WINDOW]) -> Self {
        let all = _mm256_set1_epi8;
        let load = |at: usize| -> __m256i { cast(*window[at..].first_chunk::<32>().unwrap()) };
        let counting: __m256i = cast(std::array::from_fn::<u8, 32, _>(|at| at as u8));
        let mut literal_lens = [all(0); STRETCH / 32];
        let mut stored_literal_lens = literal_lens;
        let mut ends = literal_lens;
        for part in 0..STRETCH / 32 {
            let tags = load(32 * part);
            let upper = _mm256_and_si256(_mm256_srli_epi16::<2>(tags), all(0x3F));
            let is_literal = _mm256_cmpeq_epi8(_mm256_and_si256(tags, all(3)), all(0));
            let is_short = _mm256_cmpgt_epi8(all(LITERAL_MOVE as i8 - 1), upper);
            let has_literal = _mm256_and_si256(is_literal, is_short);
            literal_lens[part] = _mm256_and_si256(has_literal, _mm256_add_epi8(upper, all(1)));
            let stored_lens = _mm256_and_si256(has_literal, _mm256_add_epi8(upper, all(2)));
            stored_literal_lens[part] = stored_lens;

            // A shuffle stays within 16 bytes. Bit 4 of its index says that the tag is in the 16 after those.
            let indexes = _mm256_add_epi8(_mm256_and_si256(counting, all(15)), stored_lens);
            let second_tags = _mm256_blendv_epi8(
                _mm256_shuffle_epi8(tags, indexes),
                _mm256_shuffle_epi8(load(32 * part + 16), indexes),
                _mm256_slli_epi16::<3>(indexes),
            );
            let copy_lens = _mm256_add_epi8(_mm256_and_si256(second_tags, all(3)), all(1));
            let starts = _mm256_add_epi8(counting, all(32 * part as i8));
            ends[part] = _mm256_add_epi8(_mm256_add_epi8(starts, stored_lens), copy_lens);
        }
        Self {
            literal_lens: cast(literal_lens),
            stored_literal_lens: cast(stored_literal_lens),
            ends: cast(ends),
        }
    }
}
