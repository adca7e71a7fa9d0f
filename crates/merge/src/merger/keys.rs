//! Normalises key columns into heads.

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_row::Rows;
use arrow_schema::DataType;

use super::head::Head;
use crate::order::{TupleEncoder, with_one_nan};
use crate::{Error, Result};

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
    whole: Option<Rows>,
}

impl Keys {
    /// What orders the key at `index` among those with the same bits in their heads.
    pub(super) fn tie_breaker(&self, index: usize) -> &[u8] {
        // The drained head repeats the last key.
        self.whole.as_ref().map_or(&[], |whole| whole.row(index.min(whole.num_rows() - 1)).data())
    }

    /// The key at `index`, comparable with those of other batches and runs.
    pub(super) fn get(&self, index: usize) -> (u128, &[u8]) {
        (self.heads[index].key(), self.tie_breaker(index))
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
        match types.iter().map(packed_width).collect::<Option<Vec<_>>>() {
            Some(widths) if widths.iter().map(|width| width + 1).sum::<u32>() <= Head::KEY_BITS => {
                Ok(Self::Packed(widths))
            }
            _ => Ok(Self::Prefixed(TupleEncoder::new(types, false)?)),
        }
    }

    /// `columns` have the encoder's types and `row_count` rows, at least one.
    pub(super) fn encode(&self, columns: &[ArrayRef], row_count: usize, run: u16) -> Result<Keys> {
        let mut heads = vec![Head::blank(run); row_count + 1];
        let whole = match self {
            Self::Packed(widths) => {
                let mut shift = 0;
                for (column, &width) in columns.iter().zip(widths).rev() {
                    Slot { heads: &mut heads[..row_count], width, shift }.pack(column)?;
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

fn prefix(key: &[u8]) -> u128 {
    let padded = || std::array::from_fn(|index| key.get(index).copied().unwrap_or(0));
    u128::from_be_bytes(key.first_chunk().copied().unwrap_or_else(padded)) >> (u128::BITS - Head::KEY_BITS)
}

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

/// The place of one column in the heads of a batch.
struct Slot<'a> {
    heads: &'a mut [Head],
    width: u32,
    shift: u32,
}

impl Slot<'_> {
    /// Stores each value as an unsigned number of the same rank.
    fn pack(mut self, column: &ArrayRef) -> Result<()> {
        let sign = 1 << (self.width - 1);
        let all = u64::MAX >> (u64::BITS - self.width);
        let integer = |bits: u64| bits ^ sign;
        let float = |bits: u64| bits ^ if bits & sign == 0 { sign } else { all };
        match (column.data_type(), self.width) {
            (DataType::Boolean, _) => self.fill(column.as_boolean().values().iter().map(u64::from)),
            (DataType::Float32, _) => self.fill_from::<u32>(&with_one_nan(column), float),
            (DataType::Float64, _) => self.fill_from::<u64>(&with_one_nan(column), float),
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
            for index in (!nulls.inner()).set_indices() {
                self.heads[index].clear_key_bits((2 << self.width) - 1, self.shift);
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
        let (valid, shift) = (1 << self.width, self.shift);
        for (head, rank) in self.heads.iter_mut().zip(ranks) {
            head.set_key_bits(valid | u128::from(rank), shift);
        }
    }
}
