//! One row in one buffer.
//!
//! A batch of one row is three allocations for each column, and may hold on to whole pages. Threads that share it
//! also contend for the counts of its references. A packed row is far smaller, and is only ever read.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryType, BinaryViewType, ByteArrayType, ByteViewType, StringViewType, Utf8Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, GenericByteArray, GenericByteViewArray,
    PrimitiveArray, RecordBatch, downcast_primitive, downcast_primitive_array, new_null_array,
};
use arrow_buffer::{Buffer, OffsetBuffer, ToByteSlice};
use arrow_schema::{DataType, SchemaRef};
use pagehop_dataset::batch_of;

/// A row is copied at each lookup, and a thread holds on to its last one.
const MAX_ROW_BYTES: usize = 64 << 10;

pub(super) struct PackedRow {
    bytes: Box<[u8]>,
    /// Where each column's value is in `bytes`, unless it is null.
    cells: Vec<Option<Range<u32>>>,
}

impl PackedRow {
    /// The first of the `rows`. `None` if it is long, or has a value of a nested or dictionary type.
    pub(super) fn pack(rows: &RecordBatch) -> Option<Self> {
        let mut bytes = Vec::new();
        let mut cells = Vec::with_capacity(rows.num_columns());
        for column in rows.columns() {
            if column.is_null(0) {
                cells.push(None);
                continue;
            }
            let value = first_value(column)?;
            let alignment = column.data_type().primitive_width().unwrap_or(1);
            let start = bytes.len().next_multiple_of(alignment);
            if start + value.len() > MAX_ROW_BYTES {
                return None;
            }
            bytes.resize(start, 0);
            bytes.extend_from_slice(value);
            cells.push(Some(start as u32..bytes.len() as u32));
        }
        Some(Self { bytes: bytes.into(), cells })
    }

    /// `schema` is that of the batch that was packed.
    pub(super) fn unpack(&self, schema: &SchemaRef) -> Option<RecordBatch> {
        // Arrow aligns this copy for any type.
        let bytes = Buffer::from_slice_ref(&*self.bytes);
        let mut columns = Vec::with_capacity(self.cells.len());
        for (cell, field) in self.cells.iter().zip(schema.fields()) {
            columns.push(match cell {
                Some(cell) => {
                    let value = bytes.slice_with_length(cell.start as usize, cell.len());
                    single_value(value, field.data_type())?
                }
                None => new_null_array(field.data_type(), 1),
            });
        }
        batch_of(schema, columns, 1).ok()
    }

    pub(super) fn memory_len(&self) -> usize {
        self.bytes.len() + size_of_val(&self.cells[..])
    }
}

fn first_value(column: &dyn Array) -> Option<&[u8]> {
    Some(downcast_primitive_array! {
        column => column.values()[0].to_byte_slice(),
        DataType::Boolean => if column.as_boolean().value(0) { &[1] } else { &[0] },
        DataType::Utf8 => column.as_string::<i32>().value(0).as_bytes(),
        DataType::Binary => column.as_binary::<i32>().value(0),
        DataType::Utf8View => column.as_string_view().value(0).as_bytes(),
        DataType::BinaryView => column.as_binary_view().value(0),
        _ => return None,
    })
}

/// The inverse of [`first_value`].
fn single_value(value: Buffer, data_type: &DataType) -> Option<ArrayRef> {
    macro_rules! primitive {
        ($arrow_type:ty) => {
            Some(single_primitive::<$arrow_type>(value, data_type))
        };
    }
    downcast_primitive! {
        data_type => (primitive),
        DataType::Boolean => Some(Arc::new(BooleanArray::from(vec![value[0] == 1]))),
        DataType::Utf8 => single_string::<Utf8Type>(value),
        DataType::Binary => single_string::<BinaryType>(value),
        DataType::Utf8View => single_view::<StringViewType>(value),
        DataType::BinaryView => single_view::<BinaryViewType>(value),
        _ => None,
    }
}

fn single_primitive<T: ArrowPrimitiveType>(value: Buffer, data_type: &DataType) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(value.into(), None).with_data_type(data_type.clone()))
}

fn single_string<T: ByteArrayType>(value: Buffer) -> Option<ArrayRef> {
    let offsets = OffsetBuffer::from_lengths([value.len()]);
    Some(Arc::new(GenericByteArray::<T>::try_new(offsets, value, None).ok()?))
}

fn single_view<T: ByteViewType>(value: Buffer) -> Option<ArrayRef> {
    let views = vec![make_view(&value, 0, 0)].into();
    Some(Arc::new(GenericByteViewArray::<T>::try_new(views, [value], None).ok()?))
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Int32Type;
    use arrow_array::{
        BinaryArray, BinaryViewArray, Decimal128Array, Float64Array, Int8Array, ListArray, StringArray,
        StringViewArray, TimestampMicrosecondArray,
    };

    use super::*;

    fn batch(columns: Vec<ArrayRef>) -> RecordBatch {
        let named = columns.into_iter().enumerate().map(|(number, column)| (number.to_string(), column));
        RecordBatch::try_from_iter(named).unwrap()
    }

    #[test]
    fn each_row_comes_back_as_it_was() {
        let texts = [Some(""), Some("é and more than twelve bytes"), None, Some("short")];
        let binaries = texts.map(|text| text.map(str::as_bytes));
        let decimals = Decimal128Array::from(vec![Some(-1), None, Some(7), Some(1 << 100)]);
        let rows = batch(vec![
            Arc::new(Int8Array::from(vec![1, 2, 3, 4])),
            Arc::new(decimals.with_precision_and_scale(38, 3).unwrap()),
            Arc::new(StringArray::from_iter(texts)),
            Arc::new(Float64Array::from(vec![-0.0, f64::NAN, 1.5, f64::MIN])),
            Arc::new(StringViewArray::from_iter(texts)),
            Arc::new(BooleanArray::from(vec![Some(true), Some(false), None, Some(true)])),
            Arc::new(TimestampMicrosecondArray::from(vec![5, 6, 7, 8]).with_timezone("UTC")),
            Arc::new(BinaryArray::from_iter(binaries)),
            Arc::new(BinaryViewArray::from_iter(binaries)),
        ]);
        for row in 0..rows.num_rows() {
            let row = rows.slice(row, 1);
            assert_eq!(PackedRow::pack(&row).unwrap().unpack(row.schema_ref()).unwrap(), row);
        }
    }

    #[test]
    fn lists_and_long_rows_are_not_packed() {
        let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]);
        let long = StringArray::from(vec!["x".repeat(MAX_ROW_BYTES + 1)]);
        assert!(PackedRow::pack(&batch(vec![Arc::new(list)])).is_none());
        assert!(PackedRow::pack(&batch(vec![Arc::new(long)])).is_none());
    }
}
