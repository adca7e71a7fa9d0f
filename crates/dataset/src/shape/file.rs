//! One file's scan, and its batches in the scan's own columns.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, DictionaryArray, Int32Array, RecordBatch, StringArray, StringViewArray, new_null_array,
};
use arrow_schema::{DataType, SchemaRef};
use pagehop_base::{Cache, CacheAccount, Error, Result, SharedMetrics, SkipReason};
use pagehop_row_ranges::{RowRanges, RowSelection};

use super::SchemaMapping;
use super::live::{LiveFile, keep_passing};
use super::plan::{Input, Residual, SchemaPlan};
use crate::{CachedRows, FileBatches, FileBinding, FormatFile, ScanContext, Tightening, batch_of};

/// A file whose scan is worked out.
pub struct ShapedFile {
    /// The file.
    pub file: Arc<dyn FormatFile>,
    /// What is asked of it.
    pub binding: Arc<dyn FileBinding>,
    /// Which of its rows.
    pub rows: RowSelection,
    shaping: Shaping,
}

/// What turns one file's batches into the scan's.
#[derive(Clone)]
struct Shaping {
    mapping: Arc<dyn SchemaMapping>,
    plan: Arc<SchemaPlan>,
}

impl ShapedFile {
    pub(super) fn new(
        file: Arc<dyn FormatFile>,
        mapping: Arc<dyn SchemaMapping>,
        plan: Arc<SchemaPlan>,
        mut rows: RowSelection,
    ) -> Result<Self> {
        let bound = plan.bind(&plan.filter, &*file, &*mapping).map_err(|error| error.in_file(file.name()))?;
        if bound.is_ruled_out {
            rows.keep(RowRanges::default(), SkipReason::Statistics);
        }
        Ok(Self { file, binding: bound.binding.clone(), rows, shaping: Shaping { mapping, plan } })
    }

    /// The format cannot count rows towards a limit while some of them may still be filtered out.
    pub fn limit_for_format(&self, limit: Option<u64>) -> Option<u64> {
        if self.shaping.plan.residual.is_some() { None } else { limit }
    }

    /// A reader of any of the file's rows, selected or not, from the cache. `None` if the shape has a filter.
    pub fn cached_rows(&self) -> Option<ShapedRows> {
        if !self.shaping.plan.shape.filter.is_empty() {
            return None;
        }
        Some(ShapedRows { rows: self.file.cached_rows(&*self.binding)?, shaping: self.shaping.clone() })
    }

    /// Starts to read. It may stop after `limit` rows, but need not.
    pub fn scan(self, limit: Option<u64>, context: &ScanContext) -> Result<ShapedBatches> {
        let Shaping { mapping, plan } = &self.shaping;
        let live = context.steering.live_filter.clone().map(|filter| LiveFile {
            filter,
            plan: plan.clone(),
            file: self.file.clone(),
            mapping: mapping.clone(),
        });
        // A live filter may drop rows after the format has counted them.
        let limit = if live.is_some() { None } else { self.limit_for_format(limit) };
        let tightening = live.clone().map(|live| Box::new(move || live.binding()) as Tightening);
        Ok(ShapedBatches {
            batches: self.file.scan(self.binding, self.rows, limit, tightening, context)?,
            live,
            file: self.file,
            shaping: self.shaping,
            total: context.metrics.clone(),
            uncounted_rows: &[],
            explain_error: std::convert::identity,
        })
    }
}

/// [`CachedRows`] in the scan's own columns.
pub struct ShapedRows {
    rows: Box<dyn CachedRows>,
    shaping: Shaping,
}

impl CachedRows for ShapedRows {
    fn take(&self, rows: &[u64], cache: &Cache, account: &CacheAccount) -> Option<Vec<RecordBatch>> {
        let mut batches = self.rows.take(rows, cache, account)?;
        for batch in &mut batches {
            self.shaping.check(batch).ok()?;
            *batch = self.shaping.returned(batch).ok()?;
        }
        Some(batches)
    }

    fn memory_len(&self) -> usize {
        /// For the plan and the binding, which this may keep alive after their scan has gone.
        const BYTES_PER_COLUMN: usize = 1 << 10;
        self.rows.memory_len() + self.shaping.plan.returned.len() * BYTES_PER_COLUMN
    }
}

/// A file being read. Its work is added to the scan's metrics when it is dropped.
pub struct ShapedBatches {
    batches: Box<dyn FileBatches>,
    file: Arc<dyn FormatFile>,
    shaping: Shaping,
    live: Option<LiveFile>,
    total: SharedMetrics,
    uncounted_rows: &'static [SkipReason],
    explain_error: fn(Error) -> Error,
}

impl ShapedBatches {
    /// Leaves it to the caller to count the rows that are skipped for these reasons.
    #[must_use]
    pub fn not_counting_rows(mut self, reasons: &'static [SkipReason]) -> Self {
        self.uncounted_rows = reasons;
        self
    }

    /// Has `explain` add what the caller knows to any error in reading the file.
    #[must_use]
    pub fn explaining_errors(mut self, explain: fn(Error) -> Error) -> Self {
        self.explain_error = explain;
        self
    }

    /// The next batch, which may be empty, or `None` at the end.
    pub async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(stored) = self.batches.next_batch().await.map_err(self.explain_error)? else {
            return Ok(None);
        };
        let shaped = self.shape(stored).map_err(|error| error.in_file(self.file.name()))?;
        Ok(Some(shaped))
    }

    /// Requests what there is memory for, without waiting. True once nothing is left to request.
    pub(crate) fn prefetch(&mut self) -> bool {
        self.batches.prefetch()
    }

    fn shape(&self, mut stored: RecordBatch) -> Result<RecordBatch> {
        self.shaping.check(&stored)?;
        if let Some(residual) = &self.shaping.plan.residual {
            stored = self.filter(residual, &stored)?;
        }
        let returned = self.shaping.returned(&stored)?;
        match &self.live {
            Some(live) => live.filter(returned, &self.total),
            None => Ok(returned),
        }
    }

    /// The stored rows that pass. Only those are converted afterwards, so a value that is filtered out cannot fail a cast.
    fn filter(&self, residual: &Residual, stored: &RecordBatch) -> Result<RecordBatch> {
        let tested = self.shaping.batch(&residual.inputs, &residual.schema, stored)?;
        keep_passing(&residual.evaluator, &tested, stored, &self.total)
    }
}

impl Shaping {
    /// Converts the columns that are read only so that bad values are refused.
    fn check(&self, stored: &RecordBatch) -> Result<()> {
        for input in &self.plan.checked {
            self.column(input, &DataType::Null, stored)?;
        }
        Ok(())
    }

    fn returned(&self, stored: &RecordBatch) -> Result<RecordBatch> {
        self.batch(&self.plan.returned, &self.plan.shape.schema, stored)
    }

    fn batch(&self, inputs: &[Input], schema: &SchemaRef, stored: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = Vec::with_capacity(inputs.len());
        for (input, field) in inputs.iter().zip(schema.fields()) {
            let column = self.column(input, field.data_type(), stored);
            let column = column.map_err(|error| error.in_column(field.name()))?;
            if !field.is_nullable() && column.null_count() > 0 {
                return Err(
                    Error::corrupt("it is NOT NULL, but the file holds a null").in_column(field.name())
                );
            }
            columns.push(column);
        }
        batch_of(schema, columns, stored.num_rows())
    }

    fn column(&self, input: &Input, data_type: &DataType, stored: &RecordBatch) -> Result<ArrayRef> {
        let rows = stored.num_rows();
        match input {
            Input::Stored { position, conversion: None } => Ok(stored.column(*position).clone()),
            Input::Stored { position, conversion: Some(convert) } => convert(stored.column(*position)),
            Input::Partition(number) => self.mapping.partition_array(*number, data_type, rows),
            Input::Missing => Ok(new_null_array(data_type, rows)),
            Input::Derived { number, position } => {
                let positions = stored.column(stored.num_columns() - 1).as_primitive();
                self.mapping.derived_array(*number, position.map(|at| stored.column(at)), positions)
            }
            Input::FileName => Ok(repeated_text(self.mapping.file_name(), data_type, rows)),
            Input::RowNumbers => Ok(stored.column(stored.num_columns() - 1).clone()),
        }
    }
}

impl Drop for ShapedBatches {
    fn drop(&mut self) {
        let file_metrics = self.batches.finish();
        file_metrics.with(|metrics| self.total.add_file(metrics, self.uncounted_rows));
    }
}

/// `data_type` is one of the types for text that a scan can ask for.
fn repeated_text(text: &str, data_type: &DataType, rows: usize) -> ArrayRef {
    match data_type {
        DataType::Utf8 => Arc::new(StringArray::new_repeated(text, rows)),
        DataType::Dictionary(..) => {
            let values = Arc::new(StringArray::from(vec![text]));
            Arc::new(DictionaryArray::new(Int32Array::from_value(0, rows), values))
        }
        _ => {
            let (views, buffers, _) = StringViewArray::from(vec![text]).into_parts();
            Arc::new(StringViewArray::new(vec![views[0]; rows].into(), buffers, None))
        }
    }
}
