//! What a table keeps of its lookups, so that one which is asked again and again can search.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use pagehop_base::Result;
use pagehop_dataset::Query;

use super::keys::KeyColumns;
use super::search::Searcher;
use crate::query::BoundQuery;
use crate::state::State;

/// Each may hold a plan of the whole table.
const MAX_KEPT_QUERIES: usize = 4;
/// A caller who has not asked for a handle does not expect a large table to be planned whole, and the plan kept.
const MAX_PLANNED_ENTRIES: u64 = 20_000;
/// The first search of a file reads a dozen of its blocks one after another, where a filtered scan reads one page
/// of each column. On an object store that takes many lookups to repay.
const FILTERED_REMOTE_LOOKUPS: u64 = 16;

/// The latest queries, oldest first.
#[derive(Default)]
pub(crate) struct KeptLookups(RwLock<Vec<Arc<KeptLookup>>>);

pub(super) struct KeptLookup {
    pub(super) asked: Arc<BoundQuery>,
    pub(super) key_columns: KeyColumns,
    /// Counted only until searching begins.
    calls: AtomicU64,
    searcher: OnceLock<Option<Searcher>>,
}

impl KeptLookups {
    pub(super) fn of(&self, query: &Query, table: &State) -> Result<Arc<KeptLookup>> {
        let all = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(kept) = all.iter().find(|kept| kept.asked.query == *query) {
            return Ok(kept.clone());
        }
        drop(all);

        let kept = Arc::new(KeptLookup {
            asked: Arc::new(BoundQuery::new(&table.schema, query)?),
            key_columns: KeyColumns::of(&table.schema)?,
            calls: AtomicU64::new(0),
            searcher: OnceLock::new(),
        });
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if all.len() == MAX_KEPT_QUERIES {
            all.remove(0);
        }
        all.push(kept.clone());
        Ok(kept)
    }
}

impl KeptLookup {
    /// Counts a lookup, and says whether there have been enough for a search to pay.
    pub(super) fn is_worth_searching(&self, table: &State) -> bool {
        let mut earlier_calls = self.calls.load(Relaxed);
        if earlier_calls < FILTERED_REMOTE_LOOKUPS {
            earlier_calls = self.calls.fetch_add(1, Relaxed);
        }
        if earlier_calls == 0 {
            return false;
        }
        match self.searcher(table) {
            Some(searcher) => !searcher.is_remote() || earlier_calls >= FILTERED_REMOTE_LOOKUPS,
            None => false,
        }
    }

    pub(super) fn searcher(&self, table: &State) -> Option<&Searcher> {
        self.searcher.get_or_init(|| Searcher::new(table, &self.asked, MAX_PLANNED_ENTRIES)).as_ref()
    }
}
