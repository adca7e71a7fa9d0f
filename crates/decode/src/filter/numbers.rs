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
    /// For a long list of single values: those that differ from `starts_inside`.
    exceptions: Option<AHashSet<R>>,
}

/// `narrow` gives a key's rank if the type has it, and `rank` gives a stored value's.
fn ranked<R, const WIDTH: usize>(
    set: &ValueSet,
    narrow: fn(i256) -> Option<R>,
    rank: impl Fn([u8; WIDTH]) -> R + Send + Sync + 'static,
) -> Box<dyn NumberTest>
where
    R: Copy + Ord + Hash + Send + Sync + 'static,
{
    let in_range = |key: &Key| if let Key::Int(key) = key { narrow(*key) } else { None };
    let edges: Vec<R> = set.edges().iter().filter_map(in_range).collect();
    // Every value of the type has passed the edges that are too low for it.
    let below_range = set.edges().iter().filter(|key| in_range(key).is_none() && **key < Key::int(0)).count();
    let starts_inside = set.starts_inside() ^ (below_range % 2 == 1);
    let mut exceptions = None;
    if edges.len() > MAX_COMPARED_EDGES
        && starts_inside == set.starts_inside()
        && let Some(keys) = set.exceptions()
    {
        exceptions = Some(keys.iter().filter_map(in_range).collect());
    }
    Box::new(Ranked { rank, starts_inside, edges, exceptions })
}

impl<R, F, const WIDTH: usize> NumberTest for Ranked<R, F, WIDTH>
where
    R: Copy + Ord + Hash + Send + Sync,
    F: Fn([u8; WIDTH]) -> R + Send + Sync,
{
    fn test(&self, cpu: Cpu, values: &[u8], out: &mut Mask) {
        let (values, _) = values.as_chunks::<WIDTH>();
        if self.edges.len() > MAX_COMPARED_EDGES {
            // Look-ups gain nothing from vectors, so one copy of them serves every SIMD level.
            out.overwrite(values.len(), |words| mark_words(values, words, |value| self.look_up(*value)));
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

impl<R: Copy + Ord + Hash, F: Fn([u8; WIDTH]) -> R, const WIDTH: usize> Ranked<R, F, WIDTH> {
    #[inline(always)]
    fn look_up(&self, value: [u8; WIDTH]) -> bool {
        let rank = (self.rank)(value);
        let is_exception = match &self.exceptions {
            Some(exceptions) => exceptions.contains(&rank),
            None => self.edges.partition_point(|edge| *edge <= rank) % 2 == 1,
        };
        self.starts_inside ^ is_exception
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
}
