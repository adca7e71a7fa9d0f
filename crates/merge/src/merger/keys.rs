//! Turns key columns into [`Head`]s, which compare as the keys do.

use std::cmp::Ordering;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_row::Rows;
use arrow_schema::DataType;
use pagehop_base::{Error, Result};

use super::head::Head;
use crate::order::{TupleEncoder, with_canonical_nans};

pub(super) enum KeyEncoder {
    /// The whole key fits into a head. Each column takes a validity bit and then this many bits.
    Packed(Vec<u32>),
    /// A head holds the start of the key's byte string, and the whole string breaks ties.
    Prefixed(TupleEncoder),
}

/// The keys of one batch.
#[derive(Default)]
pub(super) struct Keys {
    /// One for each row, and then a drained one.
    pub(super) heads: Vec<Head>,
    /// The whole keys as byte strings, if the heads hold only their starts.
    whole: Option<Rows>,
}

impl Keys {
    /// What orders the key at `index` among those with the same bits in their heads.
    pub(super) fn tie_breaker(&self, index: usize) -> &[u8] {
        let Some(whole) = &self.whole else {
            return &[];
        };
        // The drained head repeats the last key.
        whole.row(index.min(whole.num_rows() - 1)).data()
    }

    /// The key at `index`, comparable with those of other batches and runs.
    pub(super) fn get(&self, index: usize) -> (u128, &[u8]) {
        (self.heads[index].key(), self.tie_breaker(index))
    }

    /// The index of this key, if they rise.
    pub(super) fn find(&self, bits: u128, tie_breaker: &[u8]) -> Option<usize> {
        let rows = &self.heads[..self.heads.len() - 1];
        let mut candidates = rows.partition_point(|head| head.key() < bits)..rows.len();
        if self.whole.is_none() {
            return (rows.get(candidates.start)?.key() == bits).then_some(candidates.start);
        }
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            match self.get(middle).cmp(&(bits, tie_breaker)) {
                Ordering::Less => candidates.start = middle + 1,
                Ordering::Equal => return Some(middle),
                Ordering::Greater => candidates.end = middle,
            }
        }
        None
    }

    pub(super) fn memory_len(&self) -> usize {
        size_of_val(&self.heads[..]) + self.whole.as_ref().map_or(0, Rows::size)
    }

    /// The first row whose key is not above the one before it.
    pub(super) fn first_out_of_order(&self) -> Option<usize> {
        let rows = &self.heads[..self.heads.len() - 1];
        match self.whole {
            None => rows.windows(2).position(|pair| pair[0] >= pair[1]).map(|before| before + 1),
            Some(_) => (1..rows.len()).find(|&index| self.get(index - 1) >= self.get(index)),
        }
    }
}

impl KeyEncoder {
    pub(super) fn new(types: &[DataType]) -> Result<Self> {
        let widths: Option<Vec<u32>> = types.iter().map(packed_width).collect();
        if let Some(widths) = widths {
            let total_bits: u32 = widths.iter().map(|width| width + 1).sum();
            if total_bits <= Head::KEY_BITS {
                return Ok(Self::Packed(widths));
            }
        }
        Ok(Self::Prefixed(TupleEncoder::new(types, false)?))
    }

    /// `columns` have the encoder's types and `row_count` rows, at least one.
    pub(super) fn encode(&self, columns: &[ArrayRef], row_count: usize, run: u16) -> Result<Keys> {
        let mut heads = vec![Head::blank(run); row_count + 1];
        let whole = match self {
            Self::Packed(widths) => {
                // The last column is the least significant, so it takes the lowest bits.
                let mut shift = 0;
                for (column, &width) in columns.iter().zip(widths).rev() {
                    BitField { heads: &mut heads[..row_count], width, shift }.pack(column)?;
                    shift += width + 1;
                }
                None
            }
            Self::Prefixed(encoder) => {
                let whole = encoder.encode(columns)?;
                for (head, key) in heads.iter_mut().zip(&whole) {
                    head.set_key_bits(prefix(key.data()), 0);
                }
                Some(whole)
            }
        };
        heads[row_count] = heads[row_count - 1].drained();
        Ok(Keys { heads, whole })
    }
}

/// The first [`Head::KEY_BITS`] bits of `key`, padded with zeros.
fn prefix(key: &[u8]) -> u128 {
    let first_bytes = match key.first_chunk() {
        Some(bytes) => *bytes,
        None => std::array::from_fn(|index| key.get(index).copied().unwrap_or(0)),
    };
    u128::from_be_bytes(first_bytes) >> (u128::BITS - Head::KEY_BITS)
}

/// How many bits a value of this type takes in a head, if it can be packed at all.
fn packed_width(data_type: &DataType) -> Option<u32> {
    use DataType::*;
    match data_type {
        Boolean => Some(1),
        Int8 => Some(8),
        Int16 => Some(16),
        Int32 | Float32 | Date32 | Time32(_) => Some(32),
        Int64 | Float64 | Timestamp(..) | Decimal128(..=18, _) => Some(64),
        _ => None,
    }
}

/// The bits that one column has in the heads of a batch: `width` for the value from `shift` up, then one for validity.
struct BitField<'a> {
    heads: &'a mut [Head],
    width: u32,
    shift: u32,
}

impl BitField<'_> {
    /// Stores each value as an unsigned number of the same rank. A null is all zeros, and so comes first.
    fn pack(mut self, column: &ArrayRef) -> Result<()> {
        let sign = 1 << (self.width - 1);
        let all = u64::MAX >> (u64::BITS - self.width);
        // With its sign bit flipped, a two's complement integer orders as an unsigned one.
        let integer = |bits: u64| bits ^ sign;
        // A negative float falls as its magnitude rises, so all its bits are flipped.
        let float = |bits: u64| bits ^ if bits & sign == 0 { sign } else { all };
        match (column.data_type(), self.width) {
            (DataType::Boolean, _) => self.fill(column.as_boolean().values().iter().map(u64::from)),
            (DataType::Float32, _) => self.fill_from::<u32>(&with_canonical_nans(column), float),
            (DataType::Float64, _) => self.fill_from::<u64>(&with_canonical_nans(column), float),
            (DataType::Decimal128(..), _) => {
                let decimals = column.as_primitive::<Decimal128Type>();
                if decimals.iter().flatten().any(|value| i64::try_from(value).is_err()) {
                    return Err(Error::corrupt("a decimal key has more digits than its type allows"));
                }
                self.fill(decimals.values().iter().map(|&value| integer(value as u64)));
            }
            (_, 8) => self.fill_from::<u8>(column, integer),
            (_, 16) => self.fill_from::<u16>(column, integer),
            (_, 32) => self.fill_from::<u32>(column, integer),
            _ => self.fill_from::<u64>(column, integer),
        }
        if let Some(nulls) = column.nulls() {
            let value_and_validity = (2 << self.width) - 1;
            for index in (!nulls.inner()).set_indices() {
                self.heads[index].clear_key_bits(value_and_validity, self.shift);
            }
        }
        Ok(())
    }

    /// Reads the column's values as the bit patterns `T`, whatever their logical type.
    fn fill_from<T: ArrowNativeType + Into<u64>>(&mut self, column: &ArrayRef, rank: impl Fn(u64) -> u64) {
        let data = column.to_data();
        let values = ScalarBuffer::<T>::new(data.buffers()[0].clone(), data.offset(), data.len());
        self.fill(values.iter().map(|&bits| rank(bits.into())));
    }

    fn fill(&mut self, ranks: impl Iterator<Item = u64>) {
        let valid = 1 << self.width;
        let shift = self.shift;
        for (head, rank) in self.heads.iter_mut().zip(ranks) {
            head.set_key_bits(valid | u128::from(rank), shift);
        }
    }
}
