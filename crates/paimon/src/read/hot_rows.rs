//! Decoded rows in the cache, for keys that are looked up again and again.
//!
//! Taking one row out of cached pages costs microseconds for each column. A decoded row takes far more memory than
//! its share of the pages, so it is kept only once it has been asked for twice.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::DataType;
use arrow_select::take::take;
use pagehop_base::FileCache;
use pagehop_dataset::batch_of;

/// What Arrow's own count leaves out of an array: the headers of its allocations.
const ARRAY_OVERHEAD: usize = 128;

enum HotRow {
    AskedOnce,
    Kept(RecordBatch),
}

/// What the cache has of one row of a file.
pub(super) struct RowSlot<'a> {
    cache: &'a FileCache,
    row: u64,
    found: Option<Arc<HotRow>>,
}

impl<'a> RowSlot<'a> {
    pub(super) fn find(cache: &'a FileCache, row: u64) -> Self {
        Self { cache, row, found: cache.get((row, 0)) }
    }

    pub(super) fn kept(&self) -> Option<RecordBatch> {
        match self.found.as_deref()? {
            HotRow::Kept(values) => Some(values.clone()),
            HotRow::AskedOnce => None,
        }
    }

    /// Takes the row's `values`, which have had to be decoded.
    pub(super) fn offer(self, values: &RecordBatch) {
        if self.found.is_none() {
            self.cache.put((self.row, 0), Arc::new(HotRow::AskedOnce), 0);
        } else if let Some(copy) = copy_of(values) {
            let len = copy.get_array_memory_size() + ARRAY_OVERHEAD * copy.num_columns();
            self.cache.put((self.row, 0), Arc::new(HotRow::Kept(copy)), len);
        }
    }
}

/// A batch of one row in memory of its own. `None` for types in which a copy might still refer to a page.
fn copy_of(values: &RecordBatch) -> Option<RecordBatch> {
    let only_row = UInt32Array::from(vec![0]);
    let mut columns = Vec::with_capacity(values.num_columns());
    for column in values.columns() {
        let copy: ArrayRef = match column.data_type() {
            DataType::Utf8View => Arc::new(column.as_string_view().gc()),
            DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
            DataType::Dictionary(..) => return None,
            other if other.is_nested() => return None,
            _ => take(column, &only_row, None).ok()?,
        };
        columns.push(copy);
    }
    batch_of(values.schema_ref(), columns, 1).ok()
}
