//! The handle for lookup joins.

use std::fmt;
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_schema::SchemaRef;
use futures::FutureExt;
use pagehop_base::{Budget, Error, Metrics, Result};
use pagehop_dataset::{ScanContext, ScanOptions, Task, finished_task, task};
use pagehop_storage::Account;

use super::Answers;
use super::filtered::FilteredLookup;
use super::keys::{KeyColumns, SoughtKeys};
use super::search::Searcher;
use crate::Table;
use crate::error::ErrorLocation;
use crate::query::BoundQuery;

/// Finds rows by their primary key in one snapshot of a table, as a lookup join does.
///
/// It plans the snapshot once. What it then reads stays in the [storage's cache](pagehop_storage::StorageOptions::cache_size),
/// and a key whose pages are there takes microseconds. It keeps no file open and writes none.
/// Clones are cheap, and any number of threads may use one at once.
#[derive(Clone)]
pub struct KeyLookup(Arc<Shared>);

struct Shared {
    table: Table,
    options: ScanOptions,
    asked: Arc<BoundQuery>,
    budget: Budget,
    key_columns: KeyColumns,
    searcher: Option<Searcher>,
}

/// What [`KeyLookup::get`] has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found {
    /// The rows, in the order of the keys. A key that is absent, deleted or filtered out has none, and one that is
    /// repeated has its row each time.
    pub rows: RecordBatch,
    /// For each row, the position among the keys of the one that it answers.
    pub keys: UInt32Array,
    /// The work that it took.
    pub metrics: Metrics,
}

impl Table {
    /// A handle that looks up keys, and gives the columns of the rows that pass the filter in `options`.
    pub fn key_lookup(&self, options: &ScanOptions) -> Result<KeyLookup> {
        Ok(KeyLookup(Arc::new(Shared::new(self, options)?)))
    }
}

impl Shared {
    fn new(table: &Table, options: &ScanOptions) -> Result<Self> {
        let (asked, mut budget) = table.bind(options)?;
        if asked.query.limit.is_some() {
            return Err(Error::invalid("a key lookup takes no limit")).at(&table.0.root);
        }
        budget.threads = 1;
        Ok(Self {
            table: table.clone(),
            options: options.clone(),
            key_columns: KeyColumns::of(&asked.schema).at(&table.0.root)?,
            searcher: Searcher::new(&table.0, &asked, u64::MAX),
            asked,
            budget,
        })
    }

    async fn get(&self, keys: &SoughtKeys) -> Result<Found> {
        let table = &self.table.0;
        let context =
            ScanContext::new(table.files(Arc::new(Account::expecting_repeats())), self.budget, None);
        let searched = match &self.searcher {
            Some(searcher) => searcher.answer(table, keys, &context).await?,
            None => None,
        };
        let answers = match searched {
            Some(answers) => answers,
            None => {
                FilteredLookup::new(keys, &self.asked)?.answer(keys, table, context.clone()).boxed().await?
            }
        };
        Ok(Found::new(answers, context.meter().read()))
    }

    fn get_hot(&self, keys: &SoughtKeys) -> Option<Found> {
        let answers = self.searcher.as_ref()?.hot_keys.get(keys)?;
        let mut metrics = Metrics::default();
        metrics.cache_hits = 1;
        Some(Found::new(answers, metrics))
    }
}

impl Found {
    fn new(answers: Answers, mut metrics: Metrics) -> Self {
        metrics.rows = answers.rows.num_rows() as u64;
        Self { rows: answers.rows, keys: answers.keys.into(), metrics }
    }
}

impl KeyLookup {
    /// Looks up `keys`, which has a column for each of the primary key's, by name.
    ///
    /// All their rows come as one batch, so it is the number of keys that bounds the memory.
    /// The task of a single key whose answer is cached is finished at once, so awaiting it does not yield.
    pub fn get(&self, keys: &RecordBatch) -> Task<Found> {
        let keys = self.0.key_columns.read(keys);
        // Setting up a read would take as long again, and writes to counters that all threads share.
        if let Ok(keys) = &keys
            && let Some(found) = self.0.get_hot(keys)
        {
            return finished_task(found);
        }
        let shared = self.0.clone();
        task(async move {
            let root = &shared.table.0.root;
            shared.get(&keys.at(root)?).await.at(root)
        })
    }

    /// The same lookup in `table`, which is usually a newer snapshot opened in the same storage.
    ///
    /// What is cached of the files that both have stays in use. This handle goes on answering for its own snapshot.
    pub fn moved_to(&self, table: &Table) -> Result<Self> {
        let mut moved = Shared::new(table, &self.0.options)?;
        if let (Some(searcher), Some(earlier)) = (&mut moved.searcher, &self.0.searcher)
            && table.0.has_schema_of(&self.0.table.0)
        {
            searcher.reuse_cache_of(earlier);
        }
        Ok(Self(Arc::new(moved)))
    }

    /// The schema of the rows.
    pub fn schema(&self) -> SchemaRef {
        self.0.asked.arrow.clone()
    }

    /// The table, at the snapshot that it answers for.
    pub fn table(&self) -> &Table {
        &self.0.table
    }
}

impl fmt::Debug for KeyLookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyLookup").field("table", self.table()).finish_non_exhaustive()
    }
}
