//! The columns and the filter that a split of exact changes is given after planning.
//!
//! Those of the plan chose the rows that are compared. Later ones must not change that, so they apply to the changes.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;
use pagehop_base::{Error, Result};
use pagehop_dataset::{BoundFilter, Condition, Projection, Query};
use pagehop_paimon_format::TableSchema;
use pagehop_predicate::{Column, Evaluator};

use super::{BoundFeed, ChangeLayout, Feed};
use crate::query::is_in_key;

/// What is done to each batch of changes.
pub(crate) struct Narrowing {
    pub(crate) schema: SchemaRef,
    positions: Vec<usize>,
    filter: Option<Evaluator>,
}

impl Narrowing {
    /// The feed to read, and what to do to its batches. `columns` and the filter of `added` have come after `planned`.
    pub(crate) fn new(
        feed: Feed,
        schema: &Arc<TableSchema>,
        planned: &Query,
        columns: Option<&Projection>,
        added: &Query,
    ) -> Result<(BoundFeed, Self)> {
        let mut query = planned.narrowed_by(added);
        let mut late = Vec::new();
        if feed.is_exact {
            query.filter.clone_from(&planned.filter);
            let applied = feed.conditions(schema, planned.filter.as_ref())?;
            for condition in feed.conditions(schema, added.filter.as_ref())?.conditions() {
                let is_same = |other: &Arc<Condition>| other.predicate == condition.predicate;
                let keeps_pairs = condition.domains.keys().all(|column| is_in_key(column, schema));
                let is_on_kind = condition.domains.keys().all(|column| feed.is_kind(column, schema));
                if applied.conditions().iter().any(is_same) {
                    continue;
                }
                if is_on_kind || (keeps_pairs && !condition.filter.has_callback()) {
                    query.add_filter(condition.predicate.clone());
                } else {
                    late.push(condition.clone());
                }
            }
        }
        let feed = feed.bind(schema, &query)?;
        let positions = positions(columns, &feed)?;
        let narrowing = Self {
            schema: Arc::new(feed.arrow.project(&positions).map_err(Error::from_arrow)?),
            filter: evaluator(late, &feed)?,
            positions,
        };
        Ok((feed, narrowing))
    }

    pub(crate) fn apply(&self, mut batch: RecordBatch) -> Result<RecordBatch> {
        if let Some(filter) = &self.filter {
            let passes = BooleanArray::new(filter.evaluate(&batch)?, None);
            batch = filter_record_batch(&batch, &passes).map_err(Error::from_arrow)?;
        }
        batch.project(&self.positions).map_err(Error::from_arrow)
    }
}

/// The first column is always there.
fn positions(columns: Option<&Projection>, feed: &BoundFeed) -> Result<Vec<usize>> {
    let Some(columns) = columns else { return Ok((0..feed.arrow.fields().len()).collect()) };
    let mut positions = vec![0];
    for column in columns.resolve(feed.arrow.fields())? {
        let [name] = column.path() else {
            return Err(Error::unsupported(format!(
                "choosing the field {column} of exact changes after planning"
            )));
        };
        let position = feed.arrow.index_of(name).map_err(Error::invalid)?;
        if position > 0 {
            positions.push(position);
        }
    }
    Ok(positions)
}

fn evaluator(conditions: Vec<Arc<Condition>>, feed: &BoundFeed) -> Result<Option<Evaluator>> {
    if conditions.is_empty() {
        return Ok(None);
    }
    let is_given = |column: &Column| {
        feed.feed.layout != ChangeLayout::Binlog && feed.arrow.index_of(&column.path()[0]).is_ok()
    };
    if let Some(column) =
        conditions.iter().flat_map(|condition| condition.domains.keys()).find(|column| !is_given(column))
    {
        let error =
            Error::unsupported(format!("a filter on {column}, which the split's changes do not have,"));
        return Err(error.noting("give it when planning"));
    }
    BoundFilter::from_iter(conditions).evaluator(&feed.arrow).map(Some)
}
