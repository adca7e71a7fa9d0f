//! What a format's planner and decoders share during one scan.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::Fields;
use arrow_select::filter::filter_record_batch;
use pagehop_base::{Budget, Error, Result, SharedMetrics};
use pagehop_dataset::batch_of;
use pagehop_row_ranges::{GroupRow, Mask, Selection};

use crate::file::Binding;
use crate::{Contents, FileBytes};

/// Some blocks of a file that have wanted rows.
pub trait Window: Send + 'static {
    /// How many of the file's bytes it keeps in memory.
    fn stored_len(&self) -> u64;
}

/// One thread's decoder. It gets its windows in the file's order, and is not used again after an error.
pub trait WindowReader<C: Contents>: Send + Sized + 'static {
    /// A reader with no window.
    fn new(scan: Arc<Scan<C>>) -> Result<Self>;

    /// Moves on to `window`, once its bytes have arrived.
    fn start(&mut self, window: C::Window) -> impl Future<Output = Result<()>> + Send;

    /// The window's next batch, which may be empty. After the last, the window is let go of.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;
}

/// One scan of one file.
pub struct Scan<C: Contents> {
    /// What is known of the file.
    pub contents: Arc<C>,
    /// Its bytes.
    pub bytes: FileBytes,
    /// What the scan may use.
    pub budget: Budget,
    /// The work that it has done and avoided.
    pub metrics: SharedMetrics,
    pub(crate) binding: Arc<Binding<C>>,
}

impl<C: Contents> Scan<C> {
    /// What is asked of the file.
    pub fn bound(&self) -> &C::Bound {
        &self.binding.bound
    }

    /// The columns of the batches, and then any row numbers.
    pub fn fields(&self) -> &Fields {
        self.binding.schema.fields()
    }

    /// Counts a row group as read or skipped, and the rows that its final `selection` leaves out.
    pub fn count(&self, selection: &Selection) {
        self.metrics.with(|metrics| {
            match selection.skip_reason(selection.group()) {
                Some(reason) => metrics.row_groups_skipped.add(reason, 1),
                None => metrics.row_groups_read += 1,
            }
            for (reason, rows) in selection.skipped_rows() {
                metrics.rows_skipped.add(reason, rows);
            }
        });
    }

    /// A batch of the wanted rows among `columns`, which have every row of `stretches`.
    pub fn batch(
        &self,
        mut columns: Vec<ArrayRef>,
        stretches: &[Range<GroupRow>],
        selection: &Selection,
    ) -> Result<RecordBatch> {
        let mut is_wanted = Mask::default();
        let mut part = Mask::default();
        for stretch in stretches {
            selection.write_mask(stretch.clone(), &mut part);
            is_wanted.extend(&part);
        }
        let len = is_wanted.len();
        if self.binding.has_row_numbers {
            let number = |row| selection.file_row(row).0 as i64;
            let numbers = stretches.iter().flat_map(|stretch| number(stretch.start)..number(stretch.end));
            columns.push(Arc::new(Int64Array::from(Vec::from_iter(numbers))));
        }
        let all = batch_of(&self.binding.schema, columns, len)?;
        if is_wanted.count() == len {
            return Ok(all);
        }
        let is_wanted = BooleanArray::from(BooleanBuffer::new(is_wanted.into_words().into(), 0, len));
        filter_record_batch(&all, &is_wanted).map_err(Error::from_arrow)
    }
}
