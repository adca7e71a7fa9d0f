//! Finding the rows of many primary keys at once.
//!
//! The table is planned once, under a filter that lists the keys' values column by column. Each bucket is then read
//! under such a filter of only its own keys. A key of several columns lets other combinations of those values pass as
//! well, so their rows are dropped last.

mod keys;

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use futures::StreamExt;
use pagehop_base::{Error, Result};
use pagehop_dataset::{Batches, Projection, Query, ScanOptions, batch_of, overlapped};
use pagehop_predicate::col;

use self::keys::{Keys, rows_as_tuples};
use crate::Table;
use crate::data_file::Bucket;
use crate::error::ErrorLocation;
use crate::plan::{Part, Plan, Pruner};
use crate::query::{BoundQuery, resolve_paths};
use crate::read::{Reading, failed};

impl Table {
    /// The rows whose primary key is among `keys`, which has a column for each of the key's, by name.
    ///
    /// Each key is sought only in its own partition and bucket, and there only in the files and pages that
    /// may hold it. A key that is absent or deleted gives no row, and one that is repeated gives one.
    /// With [`use_indexes`](ScanOptions::use_indexes) off, it is sought in every bucket of its partition.
    pub fn lookup(&self, keys: &RecordBatch, options: &ScanOptions) -> Result<Batches> {
        let (asked, budget) = self.bind(options)?;
        let lookup = Arc::new(Lookup::new(keys, asked.clone()).at(&self.0.root)?);
        let everywhere = lookup.bind(None).at(&self.0.root)?;

        Ok(self.start(asked.arrow.clone(), budget, asked.query.limit, move |table, mut context| async move {
            let pruner = Pruner { hashes: lookup.keys.bucket_hashes(), ..Pruner::new(&everywhere) };
            let plan = Plan::new(&table, &context.files, &pruner).await?;
            let schemas = Arc::new(plan.schemas);
            let by_bucket = plan.parts.chunk_by(|a, b| bucket_of(a) == bucket_of(b));
            let buckets: Vec<_> = by_bucket.map(<[Part]>::to_vec).collect();
            // Rows are dropped after they are read, so the limit cannot stop any file early.
            context.limit = None;
            let together =
                Reading::new(everywhere, schemas.clone(), context.clone()).begun_together(&buckets);
            let context = context.divided(together);

            let binder = lookup.clone();
            let read_bucket = move |parts: Vec<Part>| match binder.bind(bucket_of(&parts[0])) {
                Ok(bound) => Reading::new(bound, schemas.clone(), context.clone()).rows(parts),
                Err(error) => failed(error),
            };
            let rows = overlapped(buckets.into_iter().map(read_bucket), together);
            Ok(rows.map(move |batch| lookup.keep_sought(&batch?)).boxed())
        }))
    }
}

fn bucket_of(part: &Part) -> Option<&Bucket> {
    part.files().next().map(|file| &*file.bucket)
}

/// Some keys, and the scan that finds their rows.
struct Lookup {
    keys: Keys,
    /// What the caller has asked for.
    asked: Arc<BoundQuery>,
    /// The same with the key's columns after the others, to tell the keys sought from other combinations of their values.
    query: Query,
}

impl Lookup {
    fn new(keys: &RecordBatch, asked: Arc<BoundQuery>) -> Result<Self> {
        let keys = Keys::new(keys, &asked.schema, asked.query.use_indexes)?;
        let mut paths = resolve_paths(&asked.schema, asked.query.columns.as_ref())?;
        paths.extend(asked.schema.primary_keys.iter().map(col));
        let query = Query { columns: Some(Projection::Paths(paths)), limit: None, ..asked.query.clone() };
        Ok(Self { keys, asked, query })
    }

    /// The scan for the keys that may be in `bucket`, or for all.
    fn bind(&self, bucket: Option<&Bucket>) -> Result<Arc<BoundQuery>> {
        let mut filter = self.keys.predicate(bucket);
        if let Some(given) = &self.query.filter {
            filter = filter.and(given.clone());
        }
        BoundQuery::new(&self.asked.schema, &Query { filter: Some(filter), ..self.query.clone() })
            .map(Arc::new)
    }

    /// The rows that have one of the keys, without the key's columns that were added.
    fn keep_sought(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let added = self.asked.columns.len()..self.asked.columns.len() + self.asked.schema.primary_keys.len();
        let keys = rows_as_tuples(&batch.columns()[added.clone()])?;
        let is_sought: BooleanArray = keys.iter().map(|key| Some(self.keys.contains(key))).collect();
        let found = filter_record_batch(batch, &is_sought).map_err(Error::from_arrow)?;
        let columns = [&found.columns()[..added.start], &found.columns()[added.end..]].concat();
        batch_of(&self.asked.arrow, columns, found.num_rows())
    }
}
