//! A digest of rows that does not depend on how they are cut into batches or typed in Arrow.
//! `python/peers.py` computes the same.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_cast::cast;
use arrow_schema::DataType;
use serde::Deserialize;

/// The row count, and for each column the sum of its values' digests, each times its position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Checksum {
    pub(crate) rows: u64,
    columns: Vec<u64>,
}

impl Checksum {
    pub(crate) fn add(&mut self, batch: &RecordBatch) {
        self.columns.resize(batch.num_columns(), 0);
        for (sum, column) in self.columns.iter_mut().zip(batch.columns()) {
            let weighted = digests(column)
                .into_iter()
                .zip(self.rows + 1..)
                .map(|(digest, position)| digest.wrapping_mul(position));
            *sum = weighted.fold(*sum, u64::wrapping_add);
        }
        self.rows += batch.num_rows() as u64;
    }

    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        self.rows == other.rows && (self.rows == 0 || self.columns == other.columns)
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
