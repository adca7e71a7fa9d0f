//! One range of a compaction's keys, and reading it.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{Schema, SchemaRef};
use futures::{Stream, StreamExt, stream};
use pagehop_base::{Metrics, Result};
use pagehop_dataset::{BatchStream, Batches, Packable, Rows, ScanOptions, batch_of, slices};
use pagehop_merge::{ChangelogRules, Compacted, Rewrite, RewriteKind};

use super::layout::FileLayout;
use super::{Retractions, check_query, concatenated, merged};
use crate::data_file::StoredFile;
use crate::error::ErrorLocation;
use crate::plan::{Merge, Runs};
use crate::query::{BoundQuery, FileSchemas};
use crate::read::{Ordered, Reading, SequenceNumbers, Versions};
use crate::{DataFile, Table};

/// Records and changelog share one stream, in which the schema of the changelog's batches has this key.
const CHANGELOG_MARK: &str = "pagehop:changelog";

/// What the parts of one compaction share.
pub(super) struct Job {
    pub(super) table: Table,
    pub(super) bound: Arc<BoundQuery>,
    pub(super) schemas: Arc<FileSchemas>,
    pub(super) layout: Arc<FileLayout>,
    pub(super) level: i32,
    pub(super) top_level: i32,
    pub(super) retractions: Retractions,
    /// `None` for a plain merge.
    pub(super) rewrite: Option<RewriteKind>,
    /// `None` if it writes no changelog.
    pub(super) changelog: Option<ChangelogRules>,
}

/// What a reading gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Output {
    All,
    Changelog,
}

/// A range of a compaction's keys, or some rows of an append table. It shares none with another part.
#[derive(Clone)]
pub struct CompactionPart {
    pub(super) job: Arc<Job>,
    /// The inputs' runs, and then those of looked-up records.
    pub(super) merge: Merge,
    pub(super) reusable: Option<Reusable>,
}

/// Stored bytes that can stand in for the records of a part. The caller may also rewrite them.
///
/// No new file may span the keys of a file that is reused as a whole.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Reusable {
    /// A whole file, which only has to move to the compaction's level. It keeps its deletion vector.
    File(DataFile),
    /// A whole file that is at that level already. A commit must not name it at all: one that both deletes and adds
    /// the same file loses it.
    Unchanged(DataFile),
    /// Row groups of a Parquet file in the table's schema, which can be copied into a new file with the same
    /// Parquet schema. None of their rows is deleted.
    RowGroups {
        /// The file.
        file: DataFile,
        /// Their numbers, counted from 0.
        row_groups: Range<usize>,
    },
}

/// Some output of a compaction. Both kinds have [its schema](crate::Compaction::schema), and each is in key order.
#[derive(Clone, Debug)]
pub enum CompactionBatch {
    /// For the new data files.
    Records(RecordBatch),
    /// For the changelog files.
    Changelog(RecordBatch),
}

/// The output of a compaction, or of a part of one. After an error there is no more.
#[derive(Debug)]
pub struct CompactionBatches(Batches);

/// [`CompactionBatches`] as a `Send` stream.
#[derive(Debug)]
#[must_use = "a stream does nothing unless polled"]
pub struct CompactionStream(BatchStream);

impl CompactionPart {
    /// What can stand in for its records.
    pub fn reusable(&self) -> Option<&Reusable> {
        self.reusable.as_ref()
    }

    /// About how many stored bytes it covers.
    pub fn estimated_bytes(&self) -> u64 {
        self.merge.stored_bytes()
    }

    /// About how many stored rows it covers. Reading it takes [`Metrics::rows_passed`] about that far.
    pub fn estimated_rows(&self) -> u64 {
        self.merge.amount(StoredFile::wanted_rows)
    }

    /// Reads its records and its changelog. `options` say how: threads, batch size, memory and open files.
    pub fn read(&self, options: &ScanOptions) -> Result<CompactionBatches> {
        self.job.read(vec![self.clone()], Output::All, options)
    }

    /// Reads only its changelog, which is due even if its records are reused. If it has none, no file is opened.
    pub fn read_changelog(&self, options: &ScanOptions) -> Result<CompactionBatches> {
        let has_changelog = self.job.changelog.is_some() && self.rewrite().is_some();
        let parts = if has_changelog { vec![self.clone()] } else { Vec::new() };
        self.job.read(parts, Output::Changelog, options)
    }

    /// `None` if a plain merge gives all that it yields.
    fn rewrite(&self) -> Option<RewriteKind> {
        let rules = self.job.bound.rules.as_ref()?;
        let is_needed = match self.job.rewrite? {
            RewriteKind::Lookup { .. } if rules.level_0_wins() && self.job.changelog.is_none() => false,
            // A piece may have looked-up records and yet none of level 0.
            RewriteKind::Lookup { output_level } => {
                self.merge.files().any(|file| file.level == 0 || file.level > output_level)
            }
            RewriteKind::Full { top_level } => self.merge.files().any(|file| file.level != top_level),
        };
        if is_needed { self.job.rewrite } else { None }
    }

    fn rows(self, reading: Reading, output: Output) -> Rows {
        let rewrite = self.rewrite();
        let job = self.job;
        if job.bound.rules.is_none() {
            return concatenated(reading, self.merge.files().cloned().collect(), job.layout.clone());
        }
        reading.merging(self.merge, async move |reading, runs| match rewrite {
            Some(kind) => rewritten(&reading, runs, kind, job, output),
            None => merged(&reading, runs, job.retractions, job.layout.clone()),
        })
    }
}

impl Job {
    pub(super) fn read(
        &self,
        parts: Vec<CompactionPart>,
        output: Output,
        options: &ScanOptions,
    ) -> Result<CompactionBatches> {
        let budget = options.budget()?;
        let root = &self.table.0.root;
        options.refuse_positions("table").at(root)?;
        check_query(options.query()).at(root)?;
        let bound = self.bound.clone();
        let schemas = self.schemas.clone();
        let schema = self.layout.arrow.clone();
        let batches = self.table.start(schema, budget, options.host(), None, move |_, context| async move {
            let reading = Reading::new(bound, schemas, context).strict();
            Ok(stream::iter(parts).flat_map(move |part| part.rows(reading.clone(), output)).boxed())
        });
        Ok(CompactionBatches(batches))
    }
}

fn rewritten(
    reading: &Reading,
    mut runs: Runs,
    kind: RewriteKind,
    job: Arc<Job>,
    output: Output,
) -> Result<Rows> {
    runs.retain(|run| !run.is_empty());
    let rules = reading.bound.merge_rules()?.clone();
    let levels = runs.iter().map(|run| run[0].level).collect();
    let rewrite = Rewrite { kind, levels, changelog: job.changelog.clone() };
    let mark = HashMap::from([(CHANGELOG_MARK.to_owned(), String::new())]);
    let marked = Arc::new(Schema::new_with_metadata(job.layout.arrow.fields().clone(), mark));
    let batch_rows = reading.context.budget.batch_rows;

    let ordered = Ordered::new(reading, runs, SequenceNumbers::Exact, Versions::Every)?;
    Ok(ordered.rows(move |values, records| {
        let Compacted { mut results, changelog } = rewrite.apply(&rules, &values, records)?;
        let mut batches = Vec::new();
        if output == Output::All {
            if job.retractions == Retractions::Drop {
                results = results.without_retractions()?;
            }
            batches.push(job.layout.arrange(results)?);
        }
        let changelog = job.layout.arrange(changelog)?;
        batches.extend(slices(
            batch_of(&marked, changelog.columns().to_vec(), changelog.num_rows())?,
            batch_rows,
        ));
        Ok(batches)
    }))
}

impl CompactionBatch {
    fn of(batch: RecordBatch, schema: &SchemaRef) -> Result<Self> {
        if !batch.schema_ref().metadata().contains_key(CHANGELOG_MARK) {
            return Ok(Self::Records(batch));
        }
        batch_of(schema, batch.columns().to_vec(), batch.num_rows()).map(Self::Changelog)
    }
}

impl CompactionBatches {
    /// The work done and avoided so far.
    pub fn metrics(&self) -> Metrics {
        self.0.metrics()
    }

    /// The same batches, for async code.
    pub fn into_stream(self) -> CompactionStream {
        CompactionStream(self.0.into_stream())
    }
}

impl Iterator for CompactionBatches {
    type Item = Result<CompactionBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.0.next_batch().transpose()?;
        Some(batch.and_then(|batch| CompactionBatch::of(batch, &self.0.schema())))
    }
}

impl CompactionStream {
    /// The work done and avoided so far.
    pub fn metrics(&self) -> Metrics {
        self.0.metrics()
    }
}

impl Stream for CompactionStream {
    type Item = Result<CompactionBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let schema = self.0.schema();
        self.0.poll_next_unpin(context).map(|next| next.map(|batch| CompactionBatch::of(batch?, &schema)))
    }
}

impl fmt::Debug for CompactionPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.merge.files().map(|file| &file.name).collect();
        f.debug_struct("CompactionPart").field("files", &names).field("reusable", &self.reusable).finish()
    }
}
