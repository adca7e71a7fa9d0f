//! The input of a merge, and its checks.

use arrow_array::{Array, ArrayRef, Int8Array, Int64Array};
use arrow_buffer::ScalarBuffer;
use arrow_row::Rows;
use arrow_schema::DataType;

use super::keys::{KeyEncoder, Keys};
use crate::order::{TupleEncoder, check_ordered};
use crate::{Error, Result, Rules};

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
        let overlaps = previous.len() > 0 && previous.keys.get(previous.len() - 1) >= self.keys.get(0);
        match if overlaps { Some(0) } else { self.keys.first_out_of_order() } {
            Some(index) => Err(Error::corrupt(format!(
                "keys are out of order: that of row {} is not above the one before it",
                self.rows[index]
            ))),
            None => Ok(()),
        }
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
        key_types.iter().chain(sequence_types).try_for_each(check_ordered)?;
        let sequence_fields =
            (!sequence_types.is_empty()).then(|| TupleEncoder::new(sequence_types, rules.sequence_descends));
        Ok(Self {
            key_types: key_types.to_vec(),
            sequence_types: sequence_types.to_vec(),
            keys: KeyEncoder::new(key_types)?,
            sequence_fields: sequence_fields.transpose()?,
        })
    }

    /// Whether heads alone decide the order of keys.
    pub(super) fn packs_keys(&self) -> bool {
        matches!(self.keys, KeyEncoder::Packed(_))
    }

    /// Encodes the batch that follows `previous` in `run`. An empty one gives `None`.
    pub(super) fn encode(&self, batch: KeyBatch, run: u16, previous: &Batch) -> Result<Option<Batch>> {
        check_lengths(&batch)?;
        if batch.rows.is_empty() {
            return Ok(None);
        }
        check_system_columns(&batch)?;
        let keys = conform(&batch.keys, &self.key_types)?;
        let sequence_fields = conform(&batch.sequence_fields, &self.sequence_types)?;
        let batch = Batch {
            keys: self.keys.encode(&keys, batch.rows.len(), run)?,
            sequence_fields: self
                .sequence_fields
                .as_ref()
                .map(|by| by.encode(&sequence_fields))
                .transpose()?,
            sequence_numbers: batch.sequence_numbers.into_parts().1,
            kinds: batch.kinds.into_parts().1,
            rows: batch.rows.into_parts().1,
            level: batch.level,
        };
        batch.check_order_after(previous)?;
        Ok(Some(batch))
    }
}

fn check_lengths(batch: &KeyBatch) -> Result<()> {
    let columns = batch.keys.iter().chain(&batch.sequence_fields).map(|column| column.len());
    if columns.chain([batch.sequence_numbers.len(), batch.kinds.len()]).any(|len| len != batch.rows.len()) {
        return Err(Error::corrupt("the columns of a key batch differ in length"));
    }
    if u32::try_from(batch.rows.len()).is_err() {
        return Err(Error::unsupported("a key batch must have fewer than 2^32 rows"));
    }
    Ok(())
}

/// The value checks gather bits instead of stopping early, so that they vectorise.
fn check_system_columns(batch: &KeyBatch) -> Result<()> {
    let cause = if batch.sequence_numbers.null_count() > 0 {
        "a `_SEQUENCE_NUMBER` is null"
    } else if batch.kinds.null_count() > 0 {
        "a `_VALUE_KIND` is null"
    } else if batch.kinds.values().iter().fold(0, |bits, kind| bits | kind) & !3 != 0 {
        "a `_VALUE_KIND` is not one of 0, 1, 2 and 3"
    } else if batch.rows.null_count() > 0 || batch.rows.values().iter().fold(0, |bits, row| bits | row) < 0 {
        "a row number is null or negative"
    } else {
        return Ok(());
    };
    Err(Error::corrupt(cause))
}

/// Checks `columns` against `types`. Text and bytes may change layout from batch to batch.
fn conform(columns: &[ArrayRef], types: &[DataType]) -> Result<Vec<ArrayRef>> {
    use DataType::{Binary, BinaryView, Utf8, Utf8View};
    if columns.len() != types.len() {
        return Err(Error::corrupt(format!(
            "a key batch has {} columns, not {}",
            columns.len(),
            types.len()
        )));
    }
    let conform_one = |(column, wanted): (&ArrayRef, &DataType)| match (column.data_type(), wanted) {
        (found, _) if found == wanted => Ok(column.clone()),
        (Utf8 | Utf8View, Utf8 | Utf8View) | (Binary | BinaryView, Binary | BinaryView) => {
            Ok(arrow_cast::cast(column, wanted)?)
        }
        (found, _) => Err(Error::corrupt(format!("a key batch has a column of type {found}, not {wanted}"))),
    };
    columns.iter().zip(types).map(conform_one).collect()
}
