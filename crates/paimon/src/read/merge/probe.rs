//! Looking the keys of some runs up in others, straight from the files' pages.
//!
//! It is a merge of keys alone. Where few keys are sought, a filter of their values keeps it to the pages that may
//! hold one.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use pagehop_base::Result;
use pagehop_merge::Record;
use pagehop_paimon_format::values_of;
use pagehop_predicate::Predicate;
use roaring::RoaringTreemap;

use super::keys::{KeyMerge, SequenceNumbers, Versions};
use super::picks::POSITION_BITS;
use super::{PORTION_RECORDS, wanted_rows};
use crate::data_file::StoredFile;
use crate::plan::{Runs, has_dependable_key_order};
use crate::query::{is_among, is_at_least};
use crate::read::Reading;

/// Listing a key costs about as much as merging this many.
const MIN_ROWS_PER_LISTED_KEY: u64 = 16;
/// A list of this many takes about a tenth of the default memory.
const MAX_LISTED_KEYS: u64 = 1 << 18;

impl Reading {
    /// Calls `visit` with all the live records of each key that has one in the first `sought` runs, in no order.
    pub(crate) async fn probe(
        &self,
        runs: &Runs,
        sought: usize,
        mut visit: impl FnMut(&[Record]),
    ) -> Result<()> {
        if wanted_rows(&runs[..sought]) == 0 {
            return Ok(());
        }
        let mut query = self.key_query();
        for condition in self.bound.filter.on_key.conditions() {
            query.add_filter(condition.predicate.clone());
        }
        if let Some(filter) = self.sought_keys(runs, sought).await? {
            query.add_filter(filter);
        }

        let reading = self.for_query(&query)?;
        let mut keys =
            KeyMerge::start(&reading, Arc::new(runs.clone()), SequenceNumbers::ByFile, Versions::Every)
                .await?;
        let mut records = Vec::new();
        while !keys.has_passed(sought) && keys.merge(&mut records, PORTION_RECORDS).await? {
            for of_key in records.chunk_by(|_, next| !next.starts_key) {
                if of_key.iter().any(|record| (record.run as usize) < sought) {
                    visit(of_key);
                }
            }
            records.clear();
        }
        Ok(())
    }

    /// A filter that all the sought keys pass, if one is worth it.
    async fn sought_keys(&self, runs: &Runs, sought: usize) -> Result<Option<Predicate>> {
        let (sought, others) = runs.split_at(sought);
        if !self.bound.query.use_indexes
            || !has_dependable_key_order(&self.bound.schema, self.shapes.file_schemas())
        {
            return Ok(None);
        }
        let fields = self.bound.schema.key_fields();
        let count = wanted_rows(sought);
        if count > MAX_LISTED_KEYS || count * MIN_ROWS_PER_LISTED_KEY > wanted_rows(others) {
            let firsts = sought.iter().flatten().map(|file| Some(file.keys.as_ref()?.start()));
            // `None` sorts first, so there is no filter if the first key of any file is unknown.
            return Ok(firsts.min().flatten().map(|first| is_at_least(&fields[..1], first)));
        }

        let keys = self.for_query(&self.key_query())?;
        let mut values = vec![HashSet::new(); fields.len()];
        for file in sought.iter().flatten() {
            let add = |batch: RecordBatch| {
                for (of_field, column) in values.iter_mut().zip(batch.columns()) {
                    of_field.extend(values_of(column)?);
                }
                Ok(())
            };
            keys.for_each_batch(file.clone(), None, add).await?;
        }
        Ok(Some(Predicate::And(
            fields.iter().zip(&values).map(|(field, values)| is_among(field, values)).collect(),
        )))
    }
}

/// The position of a record's file in its run.
pub(crate) fn file_of(record: &Record) -> usize {
    (record.row >> POSITION_BITS) as usize
}

/// Some records of the runs of a probe.
pub(crate) struct Marks(Vec<Vec<RoaringTreemap>>);

impl Marks {
    pub(crate) fn new(runs: &Runs) -> Self {
        Self(runs.iter().map(|run| vec![RoaringTreemap::new(); run.len()]).collect())
    }

    pub(crate) fn add(&mut self, record: &Record) {
        let rows = &mut self.0[record.run as usize][file_of(record)];
        rows.insert(record.row % (1 << POSITION_BITS));
    }

    /// Each file of `runs` that has marked rows, with those.
    pub(crate) fn files<'a>(
        &'a self,
        runs: &'a Runs,
    ) -> impl Iterator<Item = (&'a Arc<StoredFile>, &'a RoaringTreemap)> {
        runs.iter().flatten().zip(self.0.iter().flatten()).filter(|(_, rows)| !rows.is_empty())
    }

    /// The marked records of a run, which has these `files`.
    pub(crate) fn narrowed(&self, run: usize, files: &[Arc<StoredFile>]) -> Vec<Arc<StoredFile>> {
        let marked = files.iter().zip(&self.0[run]).filter(|(_, rows)| !rows.is_empty());
        marked.map(|(file, rows)| file.only(rows)).collect()
    }
}
