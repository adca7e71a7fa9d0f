//! Lookups by binary search, which take microseconds once the cache has what they need.
//!
//! 1. The snapshot is planned once, whole.
//! 2. Each key is sought in the files whose range has it, from the newest on where that decides.
//! 3. The rows of the records that take part are read, file by file, and folded if the engine folds.
//! 4. The query's filter is applied to the results.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use arrow_select::interleave::interleave;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, ErrorKind, Result, Strings};
use pagehop_dataset::{Projection, Query, ScanContext, batch_of};
use pagehop_merge::{Record, SortKey};
use pagehop_paimon_format::TableSchema;
use pagehop_predicate::{Domain, Evaluator, Filter, col};
use pagehop_storage::Files;

use super::Answers;
use super::hot_keys::HotKeys;
use super::keys::SoughtKeys;
use super::plan::{SearchPlan, Versions};
use crate::data_file::Tuple;
use crate::plan::{Listing, Manifests, Pruner};
use crate::query::{BoundQuery, resolve_paths};
use crate::read::{FileSearch, FoldedOutput, Purpose, SearchedFile, Shapes};
use crate::state::State;

/// How many keys, or files, wait for an object store at once.
const MAX_READS_TOGETHER: usize = 16;
/// A smaller cache does not admit pages of the usual size, and searching without them is slower than filtering.
const MIN_CACHE_BYTES: u64 = 8 << 20;

/// One query on one snapshot.
pub(super) struct Searcher {
    asked: Arc<BoundQuery>,
    /// The same without its filter, and with the columns that only the filter names after the others.
    unfiltered: Arc<BoundQuery>,
    filter: Option<Evaluator>,
    /// Part of the cache key of all that is learnt of the files. A searcher of a later snapshot may use the same.
    owner: u64,
    /// Its answers hold for this snapshot alone, so no later searcher uses them.
    pub(super) hot_keys: HotKeys,
    is_remote: bool,
    /// A snapshot with more manifest entries is not planned.
    max_entries: u64,
    /// `None` if the snapshot's files cannot be searched.
    planned: OnceLock<Option<PreparedSearch>>,
}

struct PreparedSearch {
    plan: SearchPlan,
    search: FileSearch,
    /// Only if the engine folds.
    folded: Option<FoldedOutput>,
}

/// A record that takes part in an answer.
struct FoundRecord<'a> {
    file: &'a SearchedFile,
    record: Record,
    /// Which of the keys it answers.
    key: u32,
}

impl Searcher {
    /// `None` if only a filtered scan can answer this query.
    pub(super) fn new(table: &State, asked: &Arc<BoundQuery>, max_entries: u64) -> Option<Self> {
        static NEXT_OWNER: AtomicU64 = AtomicU64::new(0);
        let files = table.files(Arc::default());
        let rules = asked.rules.as_ref()?;
        let is_answerable = rules.picks_whole_records() || FoldedOutput::check(asked).is_ok();
        let options = asked.schema.options();
        let may_search = asked.query.use_indexes && !options.ignores_files() && !options.overrides_key_order;
        let cache = files.cache().filter(|cache| cache.capacity() >= MIN_CACHE_BYTES)?;
        // Old releases have no dependable order of floats.
        let has_float_key = asked.schema.key_fields().iter().any(|field| field.ty.domain() == Domain::Float);
        if has_float_key || !is_answerable || !may_search || !asked.followed.is_empty() {
            return None;
        }

        let unfiltered = Arc::new(BoundQuery::new(&asked.schema, &unfiltered_query(asked)?).ok()?);
        let mut filter = None;
        if !asked.filter.all.is_empty() {
            let parts = asked.filter.all.conditions().iter().map(|condition| condition.filter.clone());
            filter = Some(Evaluator::new(&Filter::All(parts.collect()), &unfiltered.arrow).ok()?);
        }
        let owner = NEXT_OWNER.fetch_add(1, Ordering::Relaxed);
        Some(Self {
            asked: asked.clone(),
            unfiltered,
            filter,
            owner,
            hot_keys: HotKeys::new(cache, owner, asked.arrow.clone()),
            is_remote: !files.is_local(&table.root),
            max_entries,
            planned: OnceLock::new(),
        })
    }

    /// Takes over what `earlier` has cached. It must have had the same query, table and schema.
    pub(super) fn reuse_cache_of(&mut self, earlier: &Self) {
        self.owner = earlier.owner;
    }

    pub(super) fn is_remote(&self) -> bool {
        self.is_remote
    }

    /// `None` if the files cannot be searched. A filtered scan then gives the rows, or the error, that a scan would.
    pub(super) async fn answer(
        &self,
        table: &State,
        keys: &SoughtKeys,
        context: &ScanContext,
    ) -> Result<Option<Answers>> {
        if let Some(answers) = self.hot_keys.get(keys) {
            context.files.account().cache().count_hits(1);
            return Ok(Some(answers));
        }
        let planned = match self.planned.get() {
            Some(planned) => planned,
            None => {
                // Threads that come at once each plan, so that none depends on another being polled.
                match unless_unsearchable(self.plan(table, &context.files).boxed().await) {
                    Ok(planned) => self.planned.get_or_init(|| planned.flatten()),
                    // The keys may not need the manifest that cannot be read just now.
                    Err(_) => return Ok(None),
                }
            }
        };
        let Some(planned) = planned else { return Ok(None) };
        let answers = unless_unsearchable(self.search(planned, keys, context).await)?;
        if let Some(answers) = &answers {
            self.hot_keys.offer(keys, &answers.rows);
        }
        Ok(answers)
    }

    async fn plan(&self, table: &State, files: &Files) -> Result<Option<PreparedSearch>> {
        let bound = &self.unfiltered;
        let Some(cache) = files.cache() else { return Ok(None) };
        if entry_count(table, files).await? > self.max_entries {
            return Ok(None);
        }
        let pruner = Pruner::of(table, bound);
        let listing = Listing::new(table, files, &pruner).await?;
        if !listing.schemas.values().all(|stored| has_keys_like(stored, &bound.schema)) {
            return Ok(None);
        }
        let Some(plan) = SearchPlan::new(listing.buckets, &pruner, cache, self.owner) else {
            return Ok(None);
        };

        let shapes = Shapes::new(bound.clone(), Arc::new(listing.schemas));
        let rules = bound.merge_rules()?;
        let folds = !rules.picks_whole_records();
        let values =
            shapes.get(if folds { Purpose::Values { strings: Strings::View } } else { Purpose::Winners })?;
        let folded = folds.then(|| FoldedOutput::new(bound.clone(), values.clone()));
        Ok(Some(PreparedSearch {
            plan,
            search: FileSearch::new(shapes, values, rules, cache.clone())?,
            folded,
        }))
    }

    async fn search(
        &self,
        planned: &PreparedSearch,
        keys: &SoughtKeys,
        context: &ScanContext,
    ) -> Result<Answers> {
        let together = if self.is_remote { MAX_READS_TOGETHER.min(context.budget.open_files) } else { 1 };
        let mut taken = planned.find_all(keys, together, context).await?;
        if planned.folded.is_none() {
            taken.retain(|taken| taken.record.kind.is_add());
        }
        if taken.is_empty() {
            return Ok(Answers { rows: RecordBatch::new_empty(self.asked.arrow.clone()), keys: Vec::new() });
        }

        let rows = planned.values(&taken, together, context).await?;
        let firsts = taken.iter().filter(|taken| taken.record.starts_key);
        let mut answers = Answers { rows, keys: firsts.map(|taken| taken.key).collect() };
        if let Some(output) = &planned.folded {
            let records: Vec<_> = taken.iter().map(|taken| taken.record).collect();
            let folded = self.unfiltered.merge_rules()?.fold(&answers.rows, &records)?;
            answers.rows = folded.values;
            answers.retain(&folded.kinds.iter().map(|kind| Some(kind.is_add())).collect())?;
            answers.rows = output.returned(&answers.rows)?;
        }
        if let Some(filter) = &self.filter {
            answers.retain(&BooleanArray::new(filter.evaluate(&answers.rows)?, None))?;
            answers.rows = self.without_tested_columns(&answers.rows)?;
        }
        Ok(answers)
    }

    fn without_tested_columns(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = rows.columns().to_vec();
        columns.drain(self.asked.columns.len()..self.unfiltered.columns.len());
        batch_of(&self.asked.arrow, columns, rows.num_rows())
    }
}

/// How many entries the snapshot's manifests have.
async fn entry_count(table: &State, files: &Files) -> Result<u64> {
    let Some(snapshot) = &table.snapshot else { return Ok(0) };
    let lists = Manifests::of(table, files).lists(snapshot).await?;
    let manifests = lists.iter().flat_map(|list| list.iter());
    Ok(manifests.map(|manifest| manifest.entry_count()).fold(0, u64::saturating_add))
}

/// A file's first and last key are in the types of its own schema.
fn has_keys_like(stored: &TableSchema, current: &TableSchema) -> bool {
    let then = stored.key_fields();
    let now = current.key_fields();
    then.len() == now.len() && then.iter().zip(now).all(|(then, now)| then.ty.kind == now.ty.kind)
}

/// `None` if the filter names a column of which only a part is returned.
fn unfiltered_query(asked: &BoundQuery) -> Option<Query> {
    let mut paths = resolve_paths(&asked.schema, asked.query.columns.as_ref()).ok()?;
    for condition in asked.filter.all.conditions() {
        for tested in condition.domains.keys() {
            let whole = col(&tested.path()[0]);
            if paths.contains(&whole) {
                continue;
            }
            if paths.iter().any(|path| path.path()[0] == tested.path()[0]) {
                return None;
            }
            paths.push(whole);
        }
    }
    Some(Query { columns: Some(Projection::Paths(paths)), filter: None, limit: None, ..asked.query.clone() })
}

/// A search checks more than a filtered scan, such as the order of keys, and plans the whole table.
fn unless_unsearchable<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == ErrorKind::Io => Err(error),
        Err(error) => {
            tracing::debug!(cause = %error, "looking keys up by a filtered scan");
            Ok(None)
        }
    }
}

impl PreparedSearch {
    /// The records of all keys, key by key.
    async fn find_all(
        &self,
        keys: &SoughtKeys,
        together: usize,
        context: &ScanContext,
    ) -> Result<Vec<FoundRecord<'_>>> {
        if keys.tuples.is_empty() {
            return Ok(Vec::new());
        }
        let sorted_columns: Vec<ArrayRef> =
            self.plan.sorted_positions().iter().map(|&position| keys.columns[position].clone()).collect();
        let sort_keys = self.search.keys.sought(&sorted_columns)?;
        let mut searches = Vec::with_capacity(keys.tuples.len());
        for (index, tuple) in keys.tuples.iter().enumerate() {
            searches.push(self.find(index as u32, tuple, sort_keys.get(index), context));
        }
        Ok(in_order(searches, together).await?.into_iter().flatten().collect())
    }

    async fn find(
        &self,
        index: u32,
        key: &Tuple,
        sort_key: SortKey<'_>,
        context: &ScanContext,
    ) -> Result<Vec<FoundRecord<'_>>> {
        let mut taken = Vec::new();
        for (section, candidates) in self.plan.candidates(key) {
            let mut files = Vec::new();
            let mut versions = Vec::new();
            for file in candidates {
                let Some(version) = file.find(&sort_key, &self.search, context).await? else { continue };
                files.push(file);
                versions.push(version);
                if section.versions == Versions::NewestFileWins {
                    break;
                }
            }

            let per_row = if section.versions == Versions::Unmerged { 1 } else { versions.len().max(1) };
            for (files, versions) in files.chunks(per_row).zip(versions.chunks(per_row)) {
                let mut records = Vec::new();
                self.search.keys.resolve(versions, &mut records)?;
                for record in records {
                    taken.push(FoundRecord { file: files[record.run as usize], record, key: index });
                }
            }
        }
        Ok(taken)
    }

    /// A row of values for each of the records, of which there is at least one.
    async fn values(
        &self,
        taken: &[FoundRecord<'_>],
        together: usize,
        context: &ScanContext,
    ) -> Result<RecordBatch> {
        let place = |taken: &FoundRecord| (std::ptr::from_ref(taken.file).addr(), taken.record.row);
        let mut distinct: Vec<&FoundRecord> = taken.iter().collect();
        distinct.sort_unstable_by_key(|taken| place(taken));
        distinct.dedup_by_key(|taken| place(taken));

        let mut reads = Vec::new();
        for of_file in distinct.chunk_by(|a, b| std::ptr::eq(a.file, b.file)) {
            let file = of_file[0].file;
            let rows: Vec<u64> = of_file.iter().map(|taken| taken.record.row).collect();
            reads.push(async move { file.values(&rows, &self.search, context).await });
        }
        let mut batches: Vec<RecordBatch> = in_order(reads, together).await?.into_iter().flatten().collect();

        // For each of `distinct`, its batch and its row there.
        let mut sources = Vec::with_capacity(distinct.len());
        for (number, batch) in batches.iter().enumerate() {
            sources.extend((0..batch.num_rows()).map(|row| (number, row)));
        }
        if sources.len() != distinct.len() {
            return Err(Error::corrupt("a file has fewer values than keys"));
        }
        if batches.len() == 1 && taken.is_sorted_by(|a, b| place(a) < place(b)) {
            return Ok(batches.remove(0));
        }
        let source_of =
            |taken: &FoundRecord| sources[distinct.partition_point(|other| place(other) < place(taken))];
        let order: Vec<_> = taken.iter().map(source_of).collect();
        let mut columns = Vec::with_capacity(batches[0].num_columns());
        for column in 0..batches[0].num_columns() {
            let arrays: Vec<&dyn Array> = batches.iter().map(|batch| batch.column(column).as_ref()).collect();
            columns.push(interleave(&arrays, &order).map_err(Error::from_arrow)?);
        }
        batch_of(batches[0].schema_ref(), columns, order.len())
    }
}

/// The results of `futures`, of which so many are under way `together`.
async fn in_order<T>(futures: Vec<impl Future<Output = Result<T>>>, together: usize) -> Result<Vec<T>> {
    if together > 1 && futures.len() > 1 {
        return stream::iter(futures).buffered(together).try_collect().await;
    }
    let mut results = Vec::with_capacity(futures.len());
    for future in futures {
        results.push(future.await?);
    }
    Ok(results)
}

impl Answers {
    fn retain(&mut self, is_kept: &BooleanArray) -> Result<()> {
        self.rows = filter_record_batch(&self.rows, is_kept).map_err(Error::from_arrow)?;
        self.keys = is_kept.values().set_indices().map(|row| self.keys[row]).collect();
        Ok(())
    }
}
