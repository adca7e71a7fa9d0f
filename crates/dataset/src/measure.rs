//! How large rows are once decoded.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;

/// The memory that a copy of the batch's rows would take.
///
/// A view counts with its whole string, though many may share one entry of a dictionary, and the rest of a
/// page that views point into does not count.
pub fn decoded_bytes(batch: &RecordBatch) -> u64 {
    batch.columns().iter().map(|column| array_bytes(column.as_ref()) as u64).sum()
}

fn array_bytes(array: &dyn Array) -> usize {
    const VIEW_BYTES: usize = 16;
    const OFFSET_BYTES: usize = 4;
    match array.data_type() {
        DataType::Utf8View => VIEW_BYTES * array.len() + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => VIEW_BYTES * array.len() + array.as_binary_view().total_buffer_bytes_used(),
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|field| array_bytes(field.as_ref())).sum()
        }
        DataType::List(_) => {
            OFFSET_BYTES * array.len() + array_bytes(array.as_list::<i32>().values().as_ref())
        }
        DataType::Map(..) => OFFSET_BYTES * array.len() + array_bytes(array.as_map().entries()),
        other => match other.primitive_width() {
            Some(width) => width * array.len(),
            None => array.get_buffer_memory_size(),
        },
    }
}
