//! How large rows are once decoded.

use std::collections::HashSet;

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

/// Weighs batches that follow each other, and whose views may point into the same pages.
#[derive(Default)]
pub struct BatchSizer {
    /// The addresses of the last batch's buffers.
    last_buffers: HashSet<usize>,
    /// Keeps those buffers alive, so that no new buffer gets one of their addresses.
    last_batch: Option<RecordBatch>,
}

impl BatchSizer {
    /// The memory that `batch` keeps alive, apart from what the batch before it does too.
    pub fn added_bytes(&mut self, batch: &RecordBatch) -> u64 {
        let mut buffers = HashSet::new();
        let mut bytes = 0;
        let mut unvisited: Vec<_> = batch.columns().iter().map(|column| column.to_data()).collect();
        while let Some(array) = unvisited.pop() {
            for buffer in array.buffers().iter().chain(array.nulls().map(|nulls| nulls.buffer())) {
                let address = buffer.data_ptr().addr().get();
                if buffers.insert(address) && !self.last_buffers.contains(&address) {
                    bytes += buffer.capacity().max(buffer.len());
                }
            }
            unvisited.extend_from_slice(array.child_data());
        }
        self.last_buffers = buffers;
        self.last_batch = Some(batch.clone());
        bytes as u64
    }
}
