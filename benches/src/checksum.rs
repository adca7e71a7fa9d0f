//! A digest of rows that does not depend on how they are cut into batches or typed in Arrow.
//! `python/peers.py` computes the same.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_cast::cast;
use arrow_schema::DataType;
use serde::Deserialize;

/// The row count, and sums of a digest of each row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Checksum {
    pub(crate) rows: u64,
    in_any_order: u64,
    /// Absent for the Python peers, since DuckDB reorders rows under some filters.
    in_order: Option<u64>,
}

impl Checksum {
    pub(crate) fn add(&mut self, batch: &RecordBatch) {
        let mut rows = vec![0_u64; batch.num_rows()];
        for column in batch.columns() {
            for (row, digest) in rows.iter_mut().zip(digests(column)) {
                let mixed = row.wrapping_add(digest).wrapping_mul(0x9E37_79B9_7F4A_7C15);
                *row = mixed ^ mixed >> 29;
            }
        }
        for row in rows {
            self.rows += 1;
            self.in_any_order = self.in_any_order.wrapping_add(row);
            self.in_order = Some(self.in_order.unwrap_or(0).wrapping_add(row.wrapping_mul(self.rows)));
        }
    }

    pub(crate) fn agrees_with(&self, ours: &Self) -> bool {
        *self == Self { in_order: self.in_order.and(ours.in_order), ..*ours }
    }
}

fn digests(array: &dyn Array) -> Vec<u64> {
    const NULL: u64 = 0x9E37_79B9;
    let of_parts = |len: usize, sum: u64| sum.wrapping_mul(257).wrapping_add(len as u64);
    let to = |data_type| cast(array, &data_type).expect("the benchmarks' types all have digests");
    let digests: Vec<u64> = match array.data_type() {
        DataType::Utf8View => {
            let texts = array.as_string_view().iter().map(Option::unwrap_or_default);
            texts.map(|text| of_parts(text.len(), text.bytes().map(u64::from).sum())).collect()
        }
        DataType::List(_) => {
            let (list, items) = (array.as_list::<i32>(), digests(array.as_list::<i32>().values()));
            let lists = list.offsets().windows(2).map(|ends| &items[ends[0] as usize..ends[1] as usize]);
            lists
                .map(|items| of_parts(items.len(), items.iter().copied().fold(0, u64::wrapping_add)))
                .collect()
        }
        DataType::Decimal128(..) => {
            array.as_primitive::<Decimal128Type>().values().iter().map(|&value| value as u64).collect()
        }
        DataType::Float64 => {
            array.as_primitive::<Float64Type>().values().iter().map(|value| value.to_bits()).collect()
        }
        _ => to(DataType::Int64)
            .as_primitive::<Int64Type>()
            .values()
            .iter()
            .map(|&value| value as u64)
            .collect(),
    };
    digests
        .into_iter()
        .enumerate()
        .map(|(row, digest)| if array.is_null(row) { NULL } else { digest })
        .collect()
}
