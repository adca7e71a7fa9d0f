//! Moving bits between the spaces of rows, entries and values. None of it uses PEXT or PDEP:
//! [`compress`] and [`expand`] do their work with shifts and masks, eight words at a time.

use pagehop_row_ranges::{Mask, low_bits, ones};

use crate::cpu::Cpu;
use crate::packed::bits_at;

/// Appends `len` bits of `bytes`, from bit `position` on.
#[inline]
pub(crate) fn push_bits(bytes: &[u8], position: usize, len: usize, out: &mut Mask) {
    // The whole bytes among the 57 bits that `bits_at` is sure to give.
    const STEP: usize = 56;
    for done in (0..len).step_by(STEP) {
        out.push_word(bits_at(bytes, position + done), STEP.min(len - done));
    }
}

/// Packs 64 flags that are each 0 or 1.
#[inline(always)]
pub(crate) fn pack_flags(flags: &[u8; 64]) -> u64 {
    // The product gathers the lowest bit of each byte in its top byte.
    let pack = |eight: [u8; 8]| (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    u64::from_le_bytes(bytemuck::cast::<_, [[u8; 8]; 8]>(*flags).map(pack))
}

/// Replaces `out` with one bit for each item, for a test that the compiler can vectorise.
#[inline(always)]
pub(crate) fn mark<T>(cpu: Cpu, items: &[T], out: &mut Mask, passes: impl Fn(&T) -> bool) {
    out.overwrite(items.len(), |words| vectorised!(cpu, || mark_words(items, words, passes)));
}

/// Writes one bit for each item. It goes through a byte for each, so that no test waits for the one before.
#[inline(always)]
pub(crate) fn mark_words<T>(items: &[T], words: &mut [u64], passes: impl Fn(&T) -> bool) {
    for (word, block) in words.iter_mut().zip(items.chunks(64)) {
        let mut flags = [0; 64];
        for (flag, item) in flags.iter_mut().zip(block) {
            *flag = passes(item).into();
        }
        *word = pack_flags(&flags);
    }
}

/// Words handled together, so that the compiler can give each a vector lane.
const LANES: usize = 8;
type Words = [u64; LANES];

/// For the rounds that move bits right by 1, 2, 4, ... 32 places: which bits of `kept` move.
/// A bit moves in round `i` if the count of gaps below it has bit `i` set.
#[inline(always)]
fn moves(mut kept: Words) -> [Words; 6] {
    let mut gaps = kept.map(|word| !word << 1);
    let mut moves = [[0; LANES]; 6];
    for (round, moving) in moves.iter_mut().enumerate() {
        for lane in 0..LANES {
            let mut odd_gaps_below = gaps[lane];
            for shift in [1, 2, 4, 8, 16, 32] {
                odd_gaps_below ^= odd_gaps_below << shift;
            }
            moving[lane] = odd_gaps_below & kept[lane];
            kept[lane] = kept[lane] ^ moving[lane] | moving[lane] >> (1 << round);
            gaps[lane] &= !odd_gaps_below;
        }
    }
    moves
}

/// The first of `words`, filled up with zeros.
#[inline(always)]
fn padded(words: &[u64]) -> Words {
    match words.first_chunk() {
        Some(whole) => *whole,
        None => std::array::from_fn(|at| words.get(at).copied().unwrap_or(0)),
    }
}

/// Appends to `out` the bits of `bits` at the places that `places` marks.
pub fn compress(cpu: Cpu, bits: &Mask, places: &Mask, out: &mut Mask) {
    vectorised!(cpu, || {
        for (bits, places) in bits.words().chunks(LANES).zip(places.words().chunks(LANES)) {
            let bits = padded(bits);
            let places = padded(places);
            let mut packed: Words = std::array::from_fn(|lane| bits[lane] & places[lane]);
            if packed == places {
                // All kept bits are set, so none has to move.
                packed = [u64::MAX; LANES];
            } else {
                for (round, moving) in moves(places).iter().enumerate() {
                    for (word, moving) in packed.iter_mut().zip(moving) {
                        *word = *word & !moving | (*word & moving) >> (1 << round);
                    }
                }
            }
            for (word, places) in packed.into_iter().zip(places) {
                out.push_word(word, places.count_ones() as usize);
            }
        }
    });
}

/// Replaces `out` with `places`, each of whose set bits takes the next of `bits`.
pub fn expand(cpu: Cpu, bits: &Mask, places: &Mask, out: &mut Mask) {
    out.overwrite(places.len(), |out| {
        vectorised!(cpu, || {
            let mut taken = 0;
            for (out, places) in out.chunks_mut(LANES).zip(places.words().chunks(LANES)) {
                let places = padded(places);
                let mut spread = places.map(|places| {
                    let count = places.count_ones() as usize;
                    taken += count;
                    bits.word_at(taken - count) & low_bits(count)
                });
                if spread == [0; LANES] {
                    continue;
                }
                // The moves of `compress`, backwards.
                for (round, moving) in moves(places).iter().enumerate().rev() {
                    for (word, moving) in spread.iter_mut().zip(moving) {
                        *word = *word & !moving | *word << (1 << round) & moving;
                    }
                }
                for ((out, word), places) in out.iter_mut().zip(spread).zip(places) {
                    *out = word & places;
                }
            }
        });
    });
}

/// Copies each bit of `marks` that lies on a bit of `starts` to the places up to the next start.
/// `carried` stands for the places before the first.
pub(crate) fn smear(marks: &mut Mask, starts: &Mask, mut carried: bool) {
    marks.edit(|words| {
        for (word, starts) in words.iter_mut().zip(starts.words()) {
            // Adding one just after a mark carries through the run of non-starts that follows it.
            let after_marks = *word << 1 | u64::from(carried);
            *word |= (!starts).wrapping_add(after_marks & !starts) & !starts ^ !starts;
            carried = *word >> 63 == 1;
        }
    });
}

/// Calls `visit` with the position of each set bit, in a loop that inlines well.
#[inline(always)]
pub(crate) fn for_each_one(mask: &Mask, mut visit: impl FnMut(usize)) {
    for (index, &word) in mask.words().iter().enumerate() {
        for bit in ones(word) {
            visit(index * 64 + bit);
        }
    }
}

/// Lists the positions of the set bits of a sparse mask in `out`, which has four to spare.
#[inline(always)]
pub(crate) fn list_ones<'a>(mask: &Mask, out: &'a mut [u32]) -> &'a mut [u32] {
    let mut count = 0;
    for (index, &word) in mask.words().iter().enumerate() {
        // Writing four, needed or not, costs less than a loop whose end cannot be predicted.
        let mut rest = word;
        let mut at = count;
        loop {
            for slot in &mut out[at..][..4] {
                *slot = index as u32 * 64 + rest.trailing_zeros();
                rest &= rest.wrapping_sub(1);
            }
            at += 4;
            if rest == 0 {
                break;
            }
        }
        count += word.count_ones() as usize;
    }
    &mut out[..count]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::SimdLevel;

    fn random_mask(random: &mut fastrand::Rng, len: usize) -> Mask {
        let density = random.choice([0, 2, 128, 250, 256]).unwrap();
        (0..len).map(|_| random.u16(..256) < density).collect()
    }

    #[test]
    fn bits_move_as_they_would_one_by_one() {
        let mut random = fastrand::Rng::with_seed(8);
        for round in 0..1500 {
            let cpu = Cpu::at_most(SimdLevel::ALL[round % 3]);
            let len = random.usize(..1200);
            let bits = random_mask(&mut random, len);
            let places = random_mask(&mut random, len);

            let mut packed = Mask::default();
            compress(cpu, &bits, &places, &mut packed);
            assert_eq!(packed, places.ones().map(|at| bits.get(at)).collect());

            let mut restored = Mask::default();
            expand(cpu, &packed, &places, &mut restored);
            assert_eq!(restored, (0..len).map(|at| bits.get(at) && places.get(at)).collect());

            assert!(list_ones(&places, &mut [0; 1204]).iter().map(|&at| at as usize).eq(places.ones()));

            let mut current = random.bool();
            smear(&mut restored, &places, current);
            let smeared = (0..len).map(|at| {
                current = if places.get(at) { bits.get(at) } else { current };
                current
            });
            assert_eq!(restored, smeared.collect());
        }
    }
}
