//! Membership of fixed-width numbers in a [`ValueSet`].
//!
//! A set is a sorted list of edges, at each of which membership flips. Values are compared with
//! the edges by their rank: an integer of a native type that has the same order.

use std::hash::Hash;

use ahash::AHashSet;
use arrow_buffer::i256;
use arrow_schema::DataType;
use half::f16;
use pagehop_predicate::{Key, ValueSet, float_rank};
use pagehop_row_ranges::Mask;

use crate::bits::{mark_words, pack_flags};
use crate::cpu::Cpu;

/// Up to this many edges, comparing every value with each in vectors beats looking values up.
const MAX_COMPARED_EDGES: usize = 16;

/// A longer list becomes a bitmap if that has no more bits than the greater of these. It then stays in the
/// processor's cache, or takes no more memory than a hash set would.
const MAX_BITMAP_BITS: u64 = 1 << 18;
const MAX_BITMAP_BITS_PER_EDGE: u64 = 128;

/// A type that values are compared in.
trait Rank: Copy + Ord + Hash + Send + Sync + 'static {
    /// How far it lies above `first`. If it lies below, the result reaches past the type's greatest value.
    fn above(self, first: Self) -> u64;
}

macro_rules! narrow_ranks {
    ($($integer:ty),+) => {$(
        impl Rank for $integer {
            #[inline(always)]
            fn above(self, first: Self) -> u64 {
                (self as u64).wrapping_sub(first as u64)
            }
        }
    )+};
}

narrow_ranks!(i8, i16, i32, i64, u8, u16, u32, u64);

impl Rank for i128 {
    #[inline(always)]
    fn above(self, first: Self) -> u64 {
        self.wrapping_sub(first).try_into().unwrap_or(u64::MAX)
    }
}

impl Rank for i256 {
    fn above(self, first: Self) -> u64 {
        self.wrapping_sub(first).to_i128().map_or(u64::MAX, |distance| distance.above(0))
    }
}

pub(super) trait NumberTest: Send + Sync {
    /// Replaces `out` with one bit for each little-endian number in `values`.
    fn test(&self, cpu: Cpu, values: &[u8], out: &mut Mask);
}

/// The test for numbers of `data_type` that are compared in `width` bytes.
pub(super) fn number_test(data_type: &DataType, width: usize, set: &ValueSet) -> Box<dyn NumberTest> {
    fn narrow<R: TryFrom<i128>>(key: i256) -> Option<R> {
        key.to_i128()?.try_into().ok()
    }
    match (data_type, width) {
        (DataType::Float16, _) => ranked(set, narrow, |bytes| float_rank(f16::from_le_bytes(bytes).to_f64())),
        (DataType::Float32, _) => ranked(set, narrow, |bytes| float_rank(f32::from_le_bytes(bytes).into())),
        (DataType::Float64, _) => ranked(set, narrow, |bytes| float_rank(f64::from_le_bytes(bytes))),
        (DataType::UInt8, _) => ranked(set, narrow, u8::from_le_bytes),
        (DataType::UInt16, _) => ranked(set, narrow, u16::from_le_bytes),
        (DataType::UInt32, _) => ranked(set, narrow, u32::from_le_bytes),
        (DataType::UInt64, _) => ranked(set, narrow, u64::from_le_bytes),
        (_, 1) => ranked(set, narrow, i8::from_le_bytes),
        (_, 2) => ranked(set, narrow, i16::from_le_bytes),
        (_, 4) => ranked(set, narrow, i32::from_le_bytes),
        (_, 8) => ranked(set, narrow, i64::from_le_bytes),
        (_, 16) => ranked(set, narrow, i128::from_le_bytes),
        _ => ranked(set, Some, i256::from_le_bytes),
    }
}

/// A set in the type `R` that values are compared in.
struct Ranked<R, F, const WIDTH: usize> {
    rank: F,
    starts_inside: bool,
    edges: Vec<R>,
    exceptions: Exceptions<R>,
}

/// For many edges: the values whose membership differs from `starts_inside`.
enum Exceptions<R> {
    /// A bit for each value from the first edge to the last, as suits a join's keys.
    Bitmap(Mask),
    Listed(AHashSet<R>),
    /// They are found among the edges.
    Unlisted,
}

/// `None` unless the edges lie close together, and all exceptions between them.
fn bitmap<R: Rank>(edges: &[R]) -> Option<Mask> {
    let (spans, []) = edges.as_chunks() else { return None };
    let first = *edges.first()?;
    let last_bit = edges.last()?.above(first);
    if last_bit > MAX_BITMAP_BITS.max(MAX_BITMAP_BITS_PER_EDGE * edges.len() as u64) {
        return None;
    }
    let mut bitmap = Mask::filled(false, last_bit as usize + 1);
    for [start, end] in spans {
        bitmap.fill(start.above(first) as usize..end.above(first) as usize, true);
    }
    Some(bitmap)
}

/// `narrow` gives a key's rank if the type has it, and `rank` gives a stored value's.
fn ranked<R, const WIDTH: usize>(
    set: &ValueSet,
    narrow: fn(i256) -> Option<R>,
    rank: impl Fn([u8; WIDTH]) -> R + Send + Sync + 'static,
) -> Box<dyn NumberTest>
where
    R: Rank,
{
    let in_range = |key: &Key| if let Key::Int(key) = key { narrow(*key) } else { None };
    let edges: Vec<R> = set.edges().iter().filter_map(in_range).collect();
    // Every value of the type has passed the edges that are too low for it.
    let below_range = set.edges().iter().filter(|key| in_range(key).is_none() && **key < Key::int(0)).count();
    let starts_inside = set.starts_inside() ^ (below_range % 2 == 1);
    let exceptions = if edges.len() <= MAX_COMPARED_EDGES {
        Exceptions::Unlisted
    } else if let Some(bitmap) = bitmap(&edges) {
        Exceptions::Bitmap(bitmap)
    } else if starts_inside == set.starts_inside()
        && let Some(keys) = set.exceptions()
    {
        Exceptions::Listed(keys.iter().filter_map(in_range).collect())
    } else {
        Exceptions::Unlisted
    };
    Box::new(Ranked { rank, starts_inside, edges, exceptions })
}

impl<R, F, const WIDTH: usize> NumberTest for Ranked<R, F, WIDTH>
where
    R: Rank,
    F: Fn([u8; WIDTH]) -> R + Send + Sync,
{
    fn test(&self, cpu: Cpu, values: &[u8], out: &mut Mask) {
        let (values, _) = values.as_chunks::<WIDTH>();
        if self.edges.len() > MAX_COMPARED_EDGES {
            // Look-ups gain nothing from vectors, so one copy of them serves every SIMD level.
            out.overwrite(values.len(), |words| self.look_up(values, words));
            return;
        }
        out.overwrite(values.len(), |words| {
            vectorised!(cpu, || {
                let (blocks, tail) = values.as_chunks::<64>();
                for (word, block) in words.iter_mut().zip(blocks) {
                    *word = self.test_block(block);
                }
                if let Some(word) = words.get_mut(blocks.len()) {
                    let mut padded = [[0; WIDTH]; 64];
                    padded[..tail.len()].copy_from_slice(tail);
                    *word = self.test_block(&padded);
                }
            });
        });
    }
}

impl<R: Rank, F: Fn([u8; WIDTH]) -> R, const WIDTH: usize> Ranked<R, F, WIDTH> {
    fn look_up(&self, values: &[[u8; WIDTH]], words: &mut [u64]) {
        match &self.exceptions {
            Exceptions::Bitmap(bitmap) => {
                let first = self.edges[0];
                // The last edge is no exception, so its bit serves all values outside the bitmap.
                let last_bit = bitmap.len() as u64 - 1;
                let bits = bitmap.words();
                self.mark(values, words, |rank| {
                    let bit = rank.above(first).min(last_bit);
                    bits[bit as usize / 64] >> (bit % 64) & 1 == 1
                });
            }
            Exceptions::Listed(listed) => self.mark(values, words, |rank| listed.contains(&rank)),
            Exceptions::Unlisted => {
                self.mark(values, words, |rank| self.edges.partition_point(|edge| *edge <= rank) % 2 == 1);
            }
        }
    }

    #[inline(always)]
    fn mark(&self, values: &[[u8; WIDTH]], words: &mut [u64], is_exception: impl Fn(R) -> bool) {
        mark_words(values, words, |value| self.starts_inside ^ is_exception((self.rank)(*value)));
    }

    /// Membership flips at each edge that a value reaches.
    #[inline(always)]
    fn test_block(&self, block: &[[u8; WIDTH]; 64]) -> u64 {
        let mut flags = [u8::from(self.starts_inside); 64];
        for &edge in &self.edges {
            for (flag, value) in flags.iter_mut().zip(block) {
                *flag ^= u8::from((self.rank)(*value) >= edge);
            }
        }
        pack_flags(&flags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::SimdLevel;
    use crate::tests::set_of;

    #[test]
    fn numbers_are_members_as_the_set_says_with_few_edges_and_with_many() {
        let values: Vec<i8> = (i8::MIN..=i8::MAX).chain([0, 1, 2]).collect();
        let points = |count: i32| set_of((0..count).map(|point| Key::int(point * 9 - 140)));
        let sets =
            [ValueSet::at_least(Key::int(-1000)), ValueSet::at_least(Key::int(5)), points(4), points(40)];
        for set in sets {
            let expected: Mask = values.iter().map(|&value| set.contains(&Key::int(value))).collect();
            for &level in SimdLevel::ALL {
                let mut members = Mask::default();
                let test = number_test(&DataType::Int8, 1, &set);
                test.test(Cpu::at_most(level), bytemuck::cast_slice(&values), &mut members);
                assert_eq!(members, expected, "{level}, {set:?}");
            }
        }
    }

    #[test]
    fn long_lists_are_right_near_the_ends_of_the_type_whether_close_together_or_far_apart() {
        for (first, step) in [(i64::MIN, 3), (-30, 3), (i64::MAX - 60, 3), (i64::MIN, 1 << 58)] {
            let listed: Vec<i64> = (0..20).map(|number| first + number * step).collect();
            let near = listed.iter().flat_map(|&value| [value.wrapping_sub(1), value, value + 1]);
            let values: Vec<i64> = near.chain([i64::MIN, -1, 0, i64::MAX]).collect();
            let set = set_of(listed.iter().map(|&value| Key::int(value)));
            for set in [set.clone(), set.complement()] {
                let expected: Mask = values.iter().map(|&value| set.contains(&Key::int(value))).collect();
                let mut members = Mask::default();
                let test = number_test(&DataType::Int64, 8, &set);
                test.test(Cpu::at_most(SimdLevel::Portable), bytemuck::cast_slice(&values), &mut members);
                assert_eq!(members, expected, "from {first} by {step}");
            }
        }
    }
}
