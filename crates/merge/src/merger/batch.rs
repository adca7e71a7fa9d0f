//! The input of a merge, and its checks.

use arrow_array::{Array, ArrayRef, Int8Array, Int64Array};
use arrow_buffer::ScalarBuffer;
use arrow_row::Rows;
use arrow_schema::DataType;
use pagehop_base::{Error, Result};

use super::keys::{KeyEncoder, Keys};
use crate::Rules;
use crate::error::refusal;
use crate::order::{TupleEncoder, check_ordered};

/// The next rows of one run. Keys rise strictly within a run, across batches too.
#[derive(Clone, Debug)]
pub struct KeyBatch {
    /// The key columns, most significant first.
    pub keys: Vec<ArrayRef>,
    /// The columns of [`Rules::sequence_fields`].
    pub sequence_fields: Vec<ArrayRef>,
    /// The `_SEQUENCE_NUMBER` column.
    pub sequence_numbers: Int64Array,
    /// The `_VALUE_KIND` column.
    pub kinds: Int8Array,
    /// The caller's name for each row. It comes back in [`Record::row`](crate::Record::row).
    pub rows: Int64Array,
    /// The LSM level of the file that the batch comes from.
    pub level: i32,
}

/// A [`KeyBatch`] that has been checked and normalised.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) keys: Keys,
    pub(super) sequence_fields: Option<Rows>,
    pub(super) sequence_numbers: ScalarBuffer<i64>,
    pub(super) kinds: ScalarBuffer<i8>,
    pub(super) rows: ScalarBuffer<i64>,
    pub(super) level: i32,
}

impl Batch {
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    fn check_order_after(&self, previous: &Self) -> Result<()> {
        let Some(index) = self.first_out_of_order(previous) else {
            return Ok(());
        };
        // The higher bits may tell the files of a run apart.
        let row = self.rows[index] as u32;
        Err(Error::corrupt(format!(
            "keys are out of order: that of row {row} repeats the one before it or lies below it"
        )))
    }

    /// The first row whose key is not above the one before it, which may be the last of `previous`.
    fn first_out_of_order(&self, previous: &Self) -> Option<usize> {
        if previous.len() > 0 && previous.keys.get(previous.len() - 1) >= self.keys.get(0) {
            return Some(0);
        }
        self.keys.first_out_of_order()
    }
}

/// Turns the caller's batches into the merge's own.
pub(super) struct BatchEncoder {
    key_types: Vec<DataType>,
    sequence_types: Vec<DataType>,
    keys: KeyEncoder,
    sequence_fields: Option<TupleEncoder>,
}

impl BatchEncoder {
    pub(super) fn new(rules: &Rules, key_types: &[DataType], sequence_types: &[DataType]) -> Result<Self> {
        if key_types.is_empty() || sequence_types.len() != rules.sequence_fields().len() {
            return Err(Error::corrupt("a merge needs a key, and one type for each sequence field"));
        }
        for data_type in key_types.iter().chain(sequence_types) {
            check_ordered(data_type)?;
        }
        let keys = KeyEncoder::new(key_types)?;
        let sequence_fields = if sequence_types.is_empty() {
            None
        } else {
            Some(TupleEncoder::new(sequence_types, rules.sequence_descends)?)
        };
        Ok(Self {
            key_types: key_types.to_vec(),
            sequence_types: sequence_types.to_vec(),
            keys,
            sequence_fields,
        })
    }

    /// Whether heads alone decide the order of keys.
    pub(super) fn packs_keys(&self) -> bool {
        matches!(self.keys, KeyEncoder::Packed(_))
    }

    /// Encodes keys in any order. There is at least one.
    pub(super) fn encode_keys(&self, columns: &[ArrayRef], run: u16) -> Result<Keys> {
        let columns = conform(columns, &self.key_types)?;
        self.keys.encode(&columns, columns[0].len(), run)
    }

    /// Encodes the batch that follows `previous` in `run`. An empty one gives `None`.
    pub(super) fn encode(&self, batch: KeyBatch, run: u16, previous: &Batch) -> Result<Option<Batch>> {
        check_lengths(&batch)?;
        if batch.rows.is_empty() {
            return Ok(None);
        }
        check_system_columns(&batch)?;
        let keys = self.encode_keys(&batch.keys, run)?;
        let sequence_columns = conform(&batch.sequence_fields, &self.sequence_types)?;
        let sequence_fields = match &self.sequence_fields {
            Some(encoder) => Some(encoder.encode(&sequence_columns)?),
            None => None,
        };
        let batch = Batch {
            keys,
            sequence_fields,
            sequence_numbers: batch.sequence_numbers.values().clone(),
            kinds: batch.kinds.values().clone(),
            rows: batch.rows.values().clone(),
            level: batch.level,
        };
        batch.check_order_after(previous)?;
        Ok(Some(batch))
    }
}

fn check_lengths(batch: &KeyBatch) -> Result<()> {
    let len = batch.rows.len();
    let lengths_agree = batch.sequence_numbers.len() == len
        && batch.kinds.len() == len
        && batch.keys.iter().chain(&batch.sequence_fields).all(|column| column.len() == len);
    if !lengths_agree {
        return Err(Error::corrupt("the columns of a key batch differ in length"));
    }
    if u32::try_from(len).is_err() {
        return Err(refusal("a key batch must have fewer than 2^32 rows"));
    }
    Ok(())
}

/// The checks of values gather the bits of all of them instead of stopping early, so that they vectorise.
fn check_system_columns(batch: &KeyBatch) -> Result<()> {
    if batch.sequence_numbers.null_count() > 0 {
        return Err(Error::corrupt("a `_SEQUENCE_NUMBER` is null"));
    }
    if batch.kinds.null_count() > 0 {
        return Err(Error::corrupt("a `_VALUE_KIND` is null"));
    }
    let bits_of_kinds = batch.kinds.values().iter().fold(0, |bits, kind| bits | kind);
    if !matches!(bits_of_kinds, 0..=3) {
        return Err(Error::corrupt("a `_VALUE_KIND` is not one of 0, 1, 2 and 3"));
    }
    let bits_of_rows = batch.rows.values().iter().fold(0, |bits, row| bits | row);
    if batch.rows.null_count() > 0 || bits_of_rows < 0 {
        return Err(Error::corrupt("a row number is null or negative"));
    }
    Ok(())
}

/// Checks `columns` against `types`. Text and bytes may change layout from batch to batch.
fn conform(columns: &[ArrayRef], types: &[DataType]) -> Result<Vec<ArrayRef>> {
    if columns.len() != types.len() {
        return Err(Error::corrupt(format!(
            "a key batch has {} columns, not {}",
            columns.len(),
            types.len()
        )));
    }
    columns.iter().zip(types).map(|(column, wanted)| conform_column(column, wanted)).collect()
}

fn conform_column(column: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
    use DataType::{Binary, BinaryView, Utf8, Utf8View};
    let found = column.data_type();
    if found == wanted {
        return Ok(column.clone());
    }
    match (found, wanted) {
        (Utf8 | Utf8View, Utf8 | Utf8View) | (Binary | BinaryView, Binary | BinaryView) => {
            arrow_cast::cast(column, wanted).map_err(Error::from_arrow)
        }
        _ => Err(Error::corrupt(format!("a key batch has a column of type {found}, not {wanted}"))),
    }
}
