//! The read side of a compaction: some files of a bucket, as the content of the files that replace them.
//!
//! | Module | Job |
//! |---|---|
//! | `pick` | The chosen files among the others of their bucket, and what the metadata forbids |
//! | `trial` | What only the records can tell: whether a row would change |
//! | `plan` | [`Compaction`], from the steps below |
//! | `expiry` | The records that are too old |
//! | `lookups` | The keys of level 0, found in the higher levels |
//! | `reuse` | The files and row groups that need no rewriting |
//! | `part` | Reading a range of keys, as records and as a changelog |
//! | `layout` | The columns of a data file |

mod expiry;
mod layout;
mod lookups;
mod part;
mod pick;
mod plan;
mod reuse;
mod trial;

use std::sync::Arc;

use futures::{StreamExt, stream};
use pagehop_base::{Error, Result};
use pagehop_dataset::{Batches, Query, Rows, ScanOptions};

use self::layout::FileLayout;
pub use self::part::{CompactionBatch, CompactionBatches, CompactionPart, CompactionStream, Reusable};
use self::pick::Pick;
pub use self::plan::{Compaction, CompactionOptions};
use self::trial::TriedPick;
use crate::data_file::StoredFile;
use crate::error::ErrorLocation;
use crate::plan::{Merge, Part, Runs, sections};
use crate::query::BoundQuery;
use crate::read::{Ordered, Reading, SequenceNumbers, Versions};
use crate::{DataFile, Table};

/// What a compaction does with a key whose newest record deletes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retractions {
    /// Keeps the record, which must go on hiding older ones in files outside the compaction.
    Keep,
    /// Leaves the key out. It is refused if a record in another file would then show.
    Drop,
}

impl Table {
    /// Reads some [`files`](Self::files) of one bucket as the content of the files that replace them,
    /// in the table's schema and with deletion vectors applied.
    ///
    /// This is the plain merge. [`plan_compaction`](Self::plan_compaction) does all that a compaction to a level takes.
    ///
    /// For a primary-key table it gives one record for each key, in key order, as Paimon lays data files out:
    /// `_KEY_` columns (unless in thin mode), `_SEQUENCE_NUMBER`, `_VALUE_KIND`, then the table's columns.
    /// For an append table it gives the live rows in the order in which they were written.
    ///
    /// Files whose replacement would change what the table reads are refused, now or in place of the first batch.
    /// A lost or corrupt file is an error even if the table's scans ignore it, since its rows would be gone for good.
    ///
    /// `options` say how to read, and may not choose rows or columns. Writing and committing are the caller's.
    pub fn compact(
        &self,
        files: &[DataFile],
        retractions: Retractions,
        options: &ScanOptions,
    ) -> Result<Batches> {
        let (bound, budget) = self.bind(options)?;
        check_query(&bound.query).at(&self.0.root)?;
        pick::check_files(files, &bound.schema).at(&self.0.root)?;
        check_needs_no_lookup(files, &bound).at(&self.0.root)?;
        let layout = Arc::new(FileLayout::new(&bound.schema, bound.query.types.strings).at(&self.0.root)?);
        let files = files.to_vec();
        let schema = layout.arrow.clone();
        Ok(self.start(schema, budget, options.host(), None, move |table, context| async move {
            let pick = Pick::new(&table, &files, &context.files).await?;
            let schemas = table.file_schemas(&context.files, pick.schema_ids()).await?;
            let reading = Reading::new(bound, Arc::new(schemas), context).strict();
            let inputs = pick.input_files();
            let Some(rules) = &reading.bound.rules else { return Ok(concatenated(reading, inputs, layout)) };

            let tried = TriedPick::of(&pick, retractions);
            if rules.is_lookup() && !table.schema.options().deletion_vectors {
                tried.check_skips_no_level(&reading).await?;
            }
            tried.check_rows_stay(&reading).await?;
            let read_section = move |runs| {
                let layout = layout.clone();
                let read = async move |reading: Reading, runs| merged(&reading, runs, retractions, layout);
                reading.clone().merging(Merge::new(runs), read)
            };
            Ok(stream::iter(sections(inputs, |file| file.keys())).flat_map(read_section).boxed())
        }))
    }
}

fn check_query(query: &Query) -> Result<()> {
    let Query { columns, filter, limit, file_names, row_numbers, .. } = query;
    let chooses_rows = filter.is_some() || limit.is_some();
    let chooses_columns = columns.is_some() || file_names.is_some() || row_numbers.is_some();
    if chooses_rows || chooses_columns {
        return Err(Error::invalid("a compaction reads every row and column, and adds none"));
    }
    Ok(())
}

fn check_needs_no_lookup(files: &[DataFile], bound: &BoundQuery) -> Result<()> {
    let needs_lookup = bound.rules.as_ref().is_some_and(|rules| rules.is_lookup() || rules.is_first_row());
    if needs_lookup && files.iter().any(|file| file.level() == 0) {
        let error =
            Error::unsupported("a plain merge of level 0 of a lookup, deletion-vector or first-row table");
        return Err(
            error.noting("its keys have to be looked up in the higher levels, as `plan_compaction` does")
        );
    }
    Ok(())
}

/// An append table's files, in the order in which they were written.
fn in_written_order(mut files: Vec<Arc<StoredFile>>) -> Vec<Arc<StoredFile>> {
    files.sort_by_key(|file| *file.sequence_numbers.start());
    files
}

/// The live rows of an append table's files.
fn concatenated(reading: Reading, files: Vec<Arc<StoredFile>>, layout: Arc<FileLayout>) -> Rows {
    let parts = in_written_order(files).into_iter().map(Part::of_file).collect();
    reading.rows(parts).map(move |batch| layout.arrange_rows(&batch?)).boxed()
}

/// One record for each key of a primary-key table's runs, in key order.
fn merged(reading: &Reading, runs: Runs, retractions: Retractions, layout: Arc<FileLayout>) -> Result<Rows> {
    let rules = reading.bound.merge_rules()?.clone();
    let mut ordered = Ordered::new(reading, runs, SequenceNumbers::Exact, Versions::Chosen)?;
    if retractions == Retractions::Drop {
        ordered = ordered.skipping_retractions();
    }
    Ok(ordered.rows(move |values, records| {
        let mut results = rules.fold(&values, records)?;
        if retractions == Retractions::Drop {
            results = results.without_retractions()?;
        }
        Ok(vec![layout.arrange(results)?])
    }))
}
