//! A digest of rows that does not depend on how they are cut into batches or typed in Arrow.
//! `benches/python/peers.py` computes the same.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ListArray, RecordBatch};
use arrow_cast::cast;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

const NULL_DIGEST: u64 = 0x9E37_79B9;
/// 2^64 divided by the golden ratio, which spreads the bits of what it multiplies.
const MIXER: u64 = 0x9E37_79B9_7F4A_7C15;

/// The row count, and sums of a digest of each row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    rows: u64,
    in_any_order: u64,
    /// Absent for the Python peers, since DuckDB reorders rows under some filters.
    in_order: Option<u64>,
}

impl Checksum {
    /// How many rows have been added.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The same, which agrees with its rows in any order.
    #[must_use]
    pub fn in_any_order(self) -> Self {
        Self { in_order: None, ..self }
    }

    /// Adds the next rows.
    pub fn add(&mut self, batch: &RecordBatch) {
        let mut row_digests = vec![0_u64; batch.num_rows()];
        for column in batch.columns() {
            for (row_digest, digest) in row_digests.iter_mut().zip(digests(column)) {
                let mixed = row_digest.wrapping_add(digest).wrapping_mul(MIXER);
                *row_digest = mixed ^ (mixed >> 29);
            }
        }
        for row_digest in row_digests {
            self.rows += 1;
            self.in_any_order = self.in_any_order.wrapping_add(row_digest);
            let by_position = row_digest.wrapping_mul(self.rows);
            self.in_order = Some(self.in_order.unwrap_or(0).wrapping_add(by_position));
        }
    }

    /// Whether both have the same rows, and in the same order if both know theirs.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_same_order = match (self.in_order, other.in_order) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => true,
        };
        self.rows == other.rows && self.in_any_order == other.in_any_order && is_same_order
    }
}

/// One for each row.
fn digests(array: &dyn Array) -> Vec<u64> {
    let mut digests: Vec<u64> = match array.data_type() {
        DataType::Utf8View => {
            array.as_string_view().iter().map(|text| text_digest(text.unwrap_or_default())).collect()
        }
        DataType::List(_) => list_digests(array.as_list()),
        DataType::Decimal128(..) => {
            array.as_primitive::<Decimal128Type>().values().iter().map(|&value| value as u64).collect()
        }
        DataType::Float64 => {
            array.as_primitive::<Float64Type>().values().iter().map(|value| value.to_bits()).collect()
        }
        _ => {
            let integers = cast(array, &DataType::Int64).expect("the benchmarks' types all have digests");
            integers.as_primitive::<Int64Type>().values().iter().map(|&value| value as u64).collect()
        }
    };
    for (row, digest) in digests.iter_mut().enumerate() {
        if array.is_null(row) {
            *digest = NULL_DIGEST;
        }
    }
    digests
}

fn text_digest(text: &str) -> u64 {
    sequence_digest(text.len(), text.bytes().map(u64::from).sum())
}

fn list_digests(lists: &ListArray) -> Vec<u64> {
    let item_digests = digests(lists.values());
    let mut list_digests = Vec::with_capacity(lists.len());
    for ends in lists.offsets().windows(2) {
        let items = &item_digests[ends[0] as usize..ends[1] as usize];
        let sum = items.iter().copied().fold(0, u64::wrapping_add);
        list_digests.push(sequence_digest(items.len(), sum));
    }
    list_digests
}

fn sequence_digest(len: usize, sum: u64) -> u64 {
    sum.wrapping_mul(257).wrapping_add(len as u64)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Int32Array};

    use super::*;

    fn checksum(batches: &[&[Option<i32>]]) -> Checksum {
        let mut checksum = Checksum::default();
        for values in batches {
            let column: ArrayRef = Arc::new(Int32Array::from(values.to_vec()));
            checksum.add(&RecordBatch::try_from_iter([("a", column)]).unwrap());
        }
        checksum
    }

    #[test]
    fn values_and_order_count_but_batches_do_not() {
        let expected = checksum(&[&[Some(1), Some(0)]]);
        assert!(checksum(&[&[Some(1)], &[Some(0)]]).agrees_with(&expected));
        assert!(!checksum(&[&[Some(1), None]]).agrees_with(&expected));

        let swapped = checksum(&[&[Some(0), Some(1)]]);
        assert!(!swapped.agrees_with(&expected));
        assert!(Checksum { in_order: None, ..swapped }.agrees_with(&expected));
    }
}
