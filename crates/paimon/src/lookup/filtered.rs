//! Lookups by a filtered scan, which need nothing to be kept and read the least the first time.
//!
//! The table is planned under a filter that lists the keys' values column by column. Each bucket is then read
//! under such a filter of only its own keys. A key of several columns lets other combinations of those values pass as
//! well, so their rows are dropped last.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, UInt32Array};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use arrow_select::take::take;
use futures::{StreamExt, TryStreamExt};
use pagehop_base::{Error, Result};
use pagehop_dataset::{Projection, Query, Rows, ScanContext, batch_of, overlapped};
use pagehop_predicate::col;

use super::Answers;
use super::keys::{Keys, SoughtKeys};
use crate::data_file::{Bucket, Tuple};
use crate::plan::{Part, Plan, Pruner};
use crate::query::{BoundQuery, resolve_paths, rows_as_tuples};
use crate::read::{Reading, failed};
use crate::state::State;

/// Some keys, and the scan that finds their rows.
pub(super) struct FilteredLookup {
    keys: Keys,
    /// What the caller has asked for.
    asked: Arc<BoundQuery>,
    /// The same with the key's columns after the others, to tell the keys sought from other combinations of their values.
    query: Query,
    /// That for all the keys.
    everywhere: Arc<BoundQuery>,
}

impl FilteredLookup {
    pub(super) fn new(sought: &SoughtKeys, asked: &Arc<BoundQuery>) -> Result<Arc<Self>> {
        let keys = Keys::new(&sought.tuples, &asked.schema, asked.query.use_indexes);
        let mut paths = resolve_paths(&asked.schema, asked.query.columns.as_ref())?;
        paths.extend(asked.schema.primary_keys.iter().map(col));
        let query = Query { columns: Some(Projection::Paths(paths)), limit: None, ..asked.query.clone() };
        let everywhere = bind(&keys, &query, asked, None)?;
        Ok(Arc::new(Self { keys, asked: asked.clone(), query, everywhere }))
    }

    /// The rows that have one of the keys, each once.
    pub(super) async fn rows(self: Arc<Self>, table: &State, context: ScanContext) -> Result<Rows> {
        let candidates = self.clone().candidates(table, context).await?;
        let keep_sought = move |batch: Result<RecordBatch>| {
            let (rows, keys) = self.split_keys(&batch?)?;
            let is_sought: BooleanArray = keys.iter().map(|key| Some(self.keys.contains(key))).collect();
            filter_record_batch(&rows, &is_sought).map_err(Error::from_arrow)
        };
        Ok(candidates.map(keep_sought).boxed())
    }

    /// The rows of the `sought` keys, which it was made with, in their order.
    pub(super) async fn answer(
        self: Arc<Self>,
        sought: &SoughtKeys,
        table: &State,
        context: ScanContext,
    ) -> Result<Answers> {
        let batches: Vec<_> = self.clone().candidates(table, context).await?.try_collect().await?;
        let all = concat_batches(&self.everywhere.arrow, &batches).map_err(Error::from_arrow)?;
        let (rows, found_keys) = self.split_keys(&all)?;
        let mut rows_by_key: HashMap<&Tuple, Vec<u32>> = HashMap::new();
        for (row, key) in found_keys.iter().enumerate() {
            rows_by_key.entry(key).or_default().push(row as u32);
        }

        let mut keys = Vec::new();
        let mut order = Vec::new();
        for (index, key) in sought.tuples.iter().enumerate() {
            for &row in rows_by_key.get(key).into_iter().flatten() {
                keys.push(index as u32);
                order.push(row);
            }
        }
        let order = UInt32Array::from(order);
        let mut columns = Vec::with_capacity(rows.num_columns());
        for column in rows.columns() {
            columns.push(take(column, &order, None).map_err(Error::from_arrow)?);
        }
        Ok(Answers { rows: batch_of(&self.asked.arrow, columns, keys.len())?, keys })
    }

    /// The rows that pass the filter of their bucket, with the key's columns.
    async fn candidates(self: Arc<Self>, table: &State, mut context: ScanContext) -> Result<Rows> {
        let pruner = Pruner { hashes: self.keys.bucket_hashes(), ..Pruner::of(table, &self.everywhere) };
        let plan = Plan::new(table, &context.files, &pruner).await?;
        let schemas = Arc::new(plan.schemas);
        let by_bucket = plan.parts.chunk_by(|a, b| bucket_of(a) == bucket_of(b));
        let buckets: Vec<_> = by_bucket.map(<[Part]>::to_vec).collect();
        // Rows are dropped after they are read, so the limit cannot stop any file early.
        context.limit = None;
        let reading = Reading::new(self.everywhere.clone(), schemas.clone(), context.clone());
        let together = reading.begun_together(&buckets);
        let context = context.divided(together);

        let read_bucket =
            move |parts: Vec<Part>| match bind(&self.keys, &self.query, &self.asked, bucket_of(&parts[0])) {
                Ok(bound) => Reading::new(bound, schemas.clone(), context.clone()).rows(parts),
                Err(error) => failed(error),
            };
        Ok(overlapped(buckets.into_iter().map(read_bucket), together))
    }

    /// The columns that were asked for, and each row's key.
    fn split_keys(&self, batch: &RecordBatch) -> Result<(RecordBatch, Vec<Tuple>)> {
        let added = self.asked.columns.len()..self.asked.columns.len() + self.asked.schema.primary_keys.len();
        let keys = rows_as_tuples(&batch.columns()[added.clone()])?;
        let columns = [&batch.columns()[..added.start], &batch.columns()[added.end..]].concat();
        Ok((batch_of(&self.asked.arrow, columns, batch.num_rows())?, keys))
    }
}

/// `query` for those of the `keys` that may be in `bucket`, or for all.
fn bind(keys: &Keys, query: &Query, asked: &BoundQuery, bucket: Option<&Bucket>) -> Result<Arc<BoundQuery>> {
    let mut filter = keys.predicate(bucket);
    if let Some(given) = &query.filter {
        filter = filter.and(given.clone());
    }
    BoundQuery::new(&asked.schema, &Query { filter: Some(filter), ..query.clone() }).map(Arc::new)
}

fn bucket_of(part: &Part) -> Option<&Bucket> {
    part.files().next().map(|file| &*file.bucket)
}
