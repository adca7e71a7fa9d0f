//! Applying a live filter: a file's format gets what it can test, and the returned batches are tested for the rest.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use futures::StreamExt;
use pagehop_base::{Error, Result, SharedMetrics, SkipReason};
use pagehop_predicate::{Domain, Evaluator, Predicate};

use super::plan::{DividedFilter, SchemaPlan};
use super::{SchemaMapping, Shape};
use crate::{BoundFilter, FileBinding, FormatFile, Latest, LiveFilter, Rows, field_at};

/// One state of a live filter, divided for the files of one schema.
pub(super) struct Tightened {
    filter: DividedFilter,
    /// For batches in the scan's own columns.
    residual: Option<Evaluator>,
}

/// A live filter, and one file that is being read under it.
#[derive(Clone)]
pub(super) struct LiveFile {
    pub(super) filter: LiveFilter,
    pub(super) plan: Arc<SchemaPlan>,
    pub(super) file: Arc<dyn FormatFile>,
    pub(super) mapping: Arc<dyn SchemaMapping>,
}

impl LiveFile {
    fn latest(&self) -> Result<Option<Arc<Tightened>>> {
        let Self { filter, plan, file, mapping } = self;
        plan.tightened.of(filter, |predicate| {
            let filter = plan.divide(&bind(predicate, &plan.shape)?, &**file, &**mapping)?;
            let residual = &filter.pushdown.residual;
            let residual =
                if residual.is_empty() { None } else { Some(residual.evaluator(&plan.shape.schema)?) };
            Ok(Tightened { filter, residual })
        })
    }

    /// The format's part of the filter as it is now.
    pub(super) fn binding(&self) -> Result<Option<Arc<dyn FileBinding>>> {
        let Some(tightened) = self.latest()? else { return Ok(None) };
        Ok(Some(self.plan.bind(&tightened.filter, &*self.file, &*self.mapping)?.binding.clone()))
    }

    /// The rows of a shaped batch that pass the other part.
    pub(super) fn filter(&self, batch: RecordBatch, metrics: &SharedMetrics) -> Result<RecordBatch> {
        match self.latest()?.as_ref().and_then(|tightened| tightened.residual.as_ref()) {
            Some(evaluator) => keep_passing(evaluator, &batch, &batch, metrics),
            None => Ok(batch),
        }
    }
}

/// Those of `rows`, which have the columns of `shape`, that pass the live filter when they come.
pub fn tightened_rows(rows: Rows, filter: LiveFilter, shape: Shape, metrics: SharedMetrics) -> Rows {
    let latest = Latest::default();
    let filter_batch = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        match latest.of(&filter, |predicate| bind(predicate, &shape)?.evaluator(&shape.schema))? {
            Some(evaluator) => keep_passing(&evaluator, &batch, &batch, &metrics),
            None => Ok(batch),
        }
    };
    rows.map(filter_batch).boxed()
}

/// The rows of `batch` for which those of `tested` pass. The others are counted.
pub(super) fn keep_passing(
    evaluator: &Evaluator,
    tested: &RecordBatch,
    batch: &RecordBatch,
    metrics: &SharedMetrics,
) -> Result<RecordBatch> {
    let passes = BooleanArray::new(evaluator.evaluate(tested)?, None);
    let passed = filter_record_batch(batch, &passes).map_err(Error::from_arrow)?;
    let dropped = (batch.num_rows() - passed.num_rows()) as u64;
    metrics.with(|metrics| metrics.rows_skipped.add(SkipReason::Filter, dropped));
    Ok(passed)
}

fn bind(predicate: &Predicate, shape: &Shape) -> Result<BoundFilter> {
    let returned = &shape.schema.fields()[..shape.mapped_columns()];
    BoundFilter::new(Some(predicate), &|column| match field_at(returned, column) {
        Some(_) if shape.uuids.contains(column) => Ok(Domain::Uuid),
        Some(field) => Ok(Domain::of(field.data_type())),
        None => Err(Error::invalid(format!("the scan does not return a column {column}"))),
    })
}
