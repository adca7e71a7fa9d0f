//! One file's scan, and its batches in the scan's own columns.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Int32Array, RecordBatch, StringArray, StringViewArray,
    new_null_array,
};
use arrow_schema::{DataType, SchemaRef};
use arrow_select::filter::filter_record_batch;
use pagehop_base::{Error, Result, SharedMetrics, SkipReason};
use pagehop_row_ranges::{RowRanges, RowSelection};

use super::SchemaMapping;
use super::plan::{Input, Residual, SchemaPlan};
use crate::{FileBatches, FileBinding, FormatFile, ScanContext, batch_of};

/// A file whose scan is worked out.
pub struct ShapedFile {
    /// The file.
    pub file: Arc<dyn FormatFile>,
    /// What is asked of it.
    pub binding: Arc<dyn FileBinding>,
    /// Which of its rows.
    pub rows: RowSelection,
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
        let bound = plan.bind(&*file, &*mapping).map_err(|error| error.in_file(file.name()))?;
        if bound.is_ruled_out {
            rows.keep(RowRanges::default(), SkipReason::Statistics);
        }
        Ok(Self { file, binding: bound.binding.clone(), rows, mapping, plan })
    }

    /// The format cannot count rows towards a limit while some of them may still be filtered out.
    pub fn limit_for_format(&self, limit: Option<u64>) -> Option<u64> {
        if self.plan.residual.is_some() { None } else { limit }
    }

    /// Starts to read. It may stop after `limit` rows, but need not.
    pub fn scan(self, limit: Option<u64>, context: &ScanContext) -> Result<ShapedBatches> {
        let limit = self.limit_for_format(limit);
        Ok(ShapedBatches {
            batches: self.file.scan(self.binding, self.rows, limit, context)?,
            file: self.file,
            mapping: self.mapping,
            plan: self.plan,
            total: context.metrics.clone(),
            uncounted_rows: &[],
            explain_error: std::convert::identity,
        })
    }
}

/// A file being read. Its work is added to the scan's metrics when it is dropped.
pub struct ShapedBatches {
    batches: Box<dyn FileBatches>,
    file: Arc<dyn FormatFile>,
    mapping: Arc<dyn SchemaMapping>,
    plan: Arc<SchemaPlan>,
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
        for input in &self.plan.checked {
            self.column(input, &DataType::Null, &stored)?;
        }
        if let Some(residual) = &self.plan.residual {
            stored = self.filter(residual, &stored)?;
        }
        self.batch(&self.plan.returned, &self.plan.shape.schema, &stored)
    }

    /// The stored rows that pass. Only those are converted afterwards, so a value that is filtered out cannot fail a cast.
    fn filter(&self, residual: &Residual, stored: &RecordBatch) -> Result<RecordBatch> {
        let tested = self.batch(&residual.inputs, &residual.schema, stored)?;
        let passes = BooleanArray::new(residual.evaluator.evaluate(&tested)?, None);
        let passed = filter_record_batch(stored, &passes).map_err(Error::from_arrow)?;
        let dropped = (stored.num_rows() - passed.num_rows()) as u64;
        self.total.with(|metrics| metrics.rows_skipped.add(SkipReason::Filter, dropped));
        Ok(passed)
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
