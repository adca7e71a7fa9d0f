//! Finding rows by their primary keys.
//!
//! | Module | Job |
//! |---|---|
//! | `filtered` | A scan under a filter that lists the keys. It serves any table, and is the best for a single call |
//! | `search`, `plan` | Binary search in cached blocks of keys, for lookups that go on |
//! | `hot_keys`, `packed` | The answers that searches have found for single keys |
//! | `handle` | [`KeyLookup`], which searches if it can |
//! | `kept` | Lets [`Table::lookup`] change from the one way to the other |
//! | `keys` | The keys, and the parts of them that tell the partition and the bucket |

mod filtered;
mod handle;
mod hot_keys;
mod kept;
mod keys;
mod packed;
mod plan;
mod search;

use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::{FutureExt, StreamExt, stream};
use pagehop_base::Result;
use pagehop_dataset::{Batches, ScanOptions, slices};
use pagehop_storage::Account;

use self::filtered::FilteredLookup;
pub use self::handle::{Found, KeyLookup};
pub(crate) use self::kept::KeptLookups;
use crate::Table;
use crate::error::ErrorLocation;

/// The rows of more keys are streamed by a scan, within the scan's memory.
const MAX_SEARCHED_KEYS: usize = 256;

/// Rows, and for each the position of the key that it answers.
struct Answers {
    rows: RecordBatch,
    keys: Vec<u32>,
}

impl Table {
    /// The rows whose primary key is among `keys`, which has a column for each of the key's, by name.
    ///
    /// Each key is sought only in its own partition and bucket, and there only in the files and pages that
    /// may hold it. A key that is absent or deleted gives no row, and one that is repeated gives one.
    /// With [`use_indexes`](ScanOptions::use_indexes) off, it is sought in every bucket of its partition.
    ///
    /// Repeated lookups of a few keys with the same options become as quick as those of a [`KeyLookup`].
    pub fn lookup(&self, keys: &RecordBatch, options: &ScanOptions) -> Result<Batches> {
        let root = &self.0.root;
        let mut budget = options.budget()?;
        options.refuse_positions("table").at(root)?;
        let kept = self.0.lookups.of(options.query(), &self.0).at(root)?;
        let keys = kept.key_columns.read(keys).at(root)?;
        let schema = kept.asked.arrow.clone();
        let limit = kept.asked.query.limit;

        if keys.tuples.len() > MAX_SEARCHED_KEYS || !kept.is_worth_searching(&self.0) {
            let lookup = FilteredLookup::new(&keys, &kept.asked).at(root)?;
            let rows = move |table: Arc<_>, context| async move { lookup.rows(&table, context).await };
            return Ok(self.start(schema, budget, options.host(), limit, rows));
        }

        budget.threads = 1;
        let keys = keys.distinct().at(root)?;
        Ok(self.start_on(
            Account::expecting_repeats(),
            schema,
            budget,
            options.host(),
            limit,
            move |table, context| async move {
                if let Some(searcher) = kept.searcher(&table)
                    && let Some(answers) = searcher.answer(&table, &keys, &context).await?
                {
                    return Ok(stream::iter(slices(answers.rows, budget.batch_rows).map(Ok)).boxed());
                }
                FilteredLookup::new(&keys, &kept.asked)?.rows(&table, context).boxed().await
            },
        ))
    }
}
