//! Membership of fixed-width numbers in a [`ValueSet`].

use std::hash::Hash;

use ahash::AHashSet;
use arrow_buffer::i256;
use arrow_schema::DataType;
use half::f16;
use pagehop_predicate::{Key, ValueSet, float_rank};
use pagehop_row_ranges::Mask;

use crate::Cpu;
use crate::bits::{mark, pack_flags};

/// Up to this many edges, comparing every value with each in vectors beats looking values up.
const MAX_COMPARED_EDGES: usize = 16;

pub(super) trait NumberTest: Send + Sync {
    /// Replaces `out` with one bit for each little-endian number in `values`.
    fn test(&self, cpu: Cpu, values: &[u8], out: &mut Mask);
}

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

fn ranked<R, const WIDTH: usize>(
    set: &ValueSet,
    narrow: fn(i256) -> Option<R>,
    rank: impl Fn([u8; WIDTH]) -> R + Send + Sync + 'static,
) -> Box<dyn NumberTest>
where
    R: Copy + Ord + Hash + Send + Sync + 'static,
{
    let in_range = |key: &Key| if let Key::Int(key) = key { narrow(*key) } else { None };
    let below_range = set.edges().iter().filter(|key| in_range(key).is_none() && **key < Key::int(0)).count();
    let edges: Vec<R> = set.edges().iter().filter_map(in_range).collect();
    let starts_inside = set.starts_inside() ^ (below_range % 2 == 1);
    let exceptions = (edges.len() > MAX_COMPARED_EDGES && starts_inside == set.starts_inside())
        .then(|| set.exceptions())
        .flatten()
        .map(|keys| keys.iter().filter_map(in_range).collect());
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
            return mark(cpu, values, out, |value| {
                let rank = (self.rank)(*value);
                self.starts_inside
                    ^ match &self.exceptions {
                        Some(exceptions) => exceptions.contains(&rank),
                        None => self.edges.partition_point(|edge| *edge <= rank) % 2 == 1,
                    }
            });
        }
        out.overwrite(values.len(), |words| {
            vectorised!(cpu, || {
                let (blocks, tail) = values.as_chunks::<64>();
                words.iter_mut().zip(blocks).for_each(|(word, block)| *word = self.test_block(block));
                if let Some(word) = words.get_mut(blocks.len()) {
                    let mut padded = [[0; WIDTH]; 64];
                    padded[..tail.len()].copy_from_slice(tail);
                    *word = self.test_block(&padded);
                }
            },);
        });
    }
}

impl<R: Copy + Ord, F: Fn([u8; WIDTH]) -> R, const WIDTH: usize> Ranked<R, F, WIDTH> {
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
