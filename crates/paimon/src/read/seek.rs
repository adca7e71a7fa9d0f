//! Finding where keys lie in sorted files, by their page indexes.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use futures::{StreamExt, TryStreamExt, stream, try_join};
use pagehop_base::{Error, Result, SkipReason};
use pagehop_dataset::{FileTask, FormatFile, Projection, Query};
use pagehop_predicate::Predicate;
use pagehop_row_ranges::RowSelection;
use roaring::RoaringTreemap;

use super::file::WantedRows;
use super::{DataFileTask, Purpose, Reading};
use crate::data_file::{StoredFile, Tuple};
use crate::error::ErrorLocation;
use crate::plan::{KeyRange, Merge, Runs};
use crate::query::{is_at_least, rows_as_tuples};

/// How many files are searched at once, which overlaps their round trips to a store.
const MAX_SEARCHED_TOGETHER: usize = 16;
/// No column has this name.
const ROW_NUMBERS: &str = "\0row";

/// Reads and seeks keys. It sees every stored record, deleted or not.
pub(crate) struct KeySeeker(Reading);

/// A key that is sought in one file after another.
pub(crate) struct Sought<'a> {
    seeker: &'a KeySeeker,
    key: &'a Tuple,
    /// Gives the positions of the rows from that key on.
    query: Query,
    reading: Reading,
}

/// The first row of a file whose key is not below one that was sought.
pub(crate) struct FoundKey {
    pub(crate) row: u64,
    pub(crate) key: Tuple,
}

/// What the keys on both sides of a row say of the search that has found it.
enum Search {
    Confirmed(Option<FoundKey>),
    Contradicted { row: u64 },
}

/// One end of a range of keys, and where it is in the run that gave it.
struct Edge {
    key: Tuple,
    file: usize,
    row: u64,
}

impl KeySeeker {
    pub(crate) fn new(reading: &Reading) -> Result<Self> {
        reading.for_query(&reading.key_query()).map(Self)
    }

    /// The keys of these rows, in the file's order.
    pub(crate) async fn keys_at(&self, file: &StoredFile, rows: &RoaringTreemap) -> Result<Vec<Tuple>> {
        let mut keys = Vec::new();
        self.0
            .for_each_batch(file.bare().only(rows), None, |batch| {
                keys.extend(rows_as_tuples(batch.columns())?);
                Ok(())
            })
            .await?;
        if keys.len() as u64 != rows.len() {
            return Err(Error::corrupt("the file lacks a row that its manifest counts")).at(&file.location());
        }
        Ok(keys)
    }

    pub(crate) fn sought<'a>(&'a self, key: &'a Tuple) -> Result<Sought<'a>> {
        let filter = is_at_least(&self.0.bound.schema.key_fields(), key);
        let query = self.0.position_query(filter);
        Ok(Sought { seeker: self, key, reading: self.0.for_query(&query)?, query })
    }

    async fn edge(&self, run: &[Arc<StoredFile>], row: Option<u64>) -> Result<Option<Edge>> {
        let Some(row) = row else { return Ok(None) };
        let Some((file, row)) = KeyRange::locate(run, row) else {
            return Err(Error::corrupt("a key range ends beyond the run that it is counted in"));
        };
        // No merge sees both sides of the edge, so their order is checked here.
        let mut keys = self.keys_at(&run[file], &(row.saturating_sub(1)..=row).collect()).await?;
        let key = keys.pop().expect("at least one row was asked for");
        if keys.pop().is_some_and(|previous| previous >= key) {
            return Err(out_of_order(row)).at(&run[file].location());
        }
        Ok(Some(Edge { key, file, row }))
    }

    /// For each file of each run, how many of its rows lie below `edge`. Without one there is no answer.
    async fn rows_below(
        &self,
        runs: &Runs,
        edge_run: usize,
        edge_row: Option<u64>,
    ) -> Result<Option<Vec<u64>>> {
        let Some(edge) = self.edge(&runs[edge_run], edge_row).await? else { return Ok(None) };
        let sought = &self.sought(&edge.key)?;
        let edge = &edge;
        let mut searches = Vec::new();
        for (run, files) in runs.iter().enumerate() {
            for (position, file) in files.iter().enumerate() {
                searches.push(async move {
                    if run == edge_run && position == edge.file {
                        return Ok(edge.row);
                    }
                    sought.rows_below(file).await
                });
            }
        }
        let together = MAX_SEARCHED_TOGETHER.min(self.0.context.budget.open_files.div_ceil(2));
        stream::iter(searches).buffered(together).try_collect().await.map(Some)
    }
}

impl Sought<'_> {
    /// How many of the file's rows have a lower key.
    pub(crate) async fn rows_below(&self, file: &StoredFile) -> Result<u64> {
        Ok(self.find(file).await?.map_or(file.rows, |found| found.row))
    }

    /// `None` if all the file's keys are lower.
    pub(crate) async fn find(&self, file: &StoredFile) -> Result<Option<FoundKey>> {
        match &file.keys {
            Some(keys) if keys.end() < self.key => return Ok(None),
            Some(keys) if self.key <= keys.start() => {
                return Ok(Some(FoundKey { row: 0, key: keys.start().clone() }));
            }
            _ => {}
        }
        if let Search::Confirmed(found) = self.search(file, &self.reading).await? {
            return Ok(found);
        }
        // The pages contradict their index.
        let without_indexes = self.reading.for_query(&Query { use_indexes: false, ..self.query.clone() })?;
        match self.search(file, &without_indexes).await? {
            Search::Confirmed(found) => Ok(found),
            Search::Contradicted { row } => Err(out_of_order(row)).at(&file.location()),
        }
    }

    async fn search(&self, file: &StoredFile, reading: &Reading) -> Result<Search> {
        let row = reading.positions(file.bare(), Some(1)).await?.min().unwrap_or(file.rows);
        let around = (row.saturating_sub(1)..file.rows.min(row + 1)).collect();
        let mut keys = self.seeker.keys_at(file, &around).await?;
        let at_row = if row < file.rows { keys.pop() } else { None };
        let is_too_late = keys.pop().is_some_and(|previous| previous >= *self.key);
        if is_too_late || at_row.as_ref().is_some_and(|key| key < self.key) {
            return Ok(Search::Contradicted { row });
        }
        Ok(Search::Confirmed(at_row.map(|key| FoundKey { row, key })))
    }
}

fn out_of_order(row: u64) -> Error {
    Error::corrupt(format!("keys are out of order around row {row}"))
}

impl Reading {
    /// The runs of `merge`, with each file narrowed to the rows in its range. A file with none is left out.
    pub(crate) async fn runs_in_range(&self, merge: Merge) -> Result<Runs> {
        let Merge { mut runs, range, .. } = merge;
        let Some(range) = range else { return Ok(runs) };
        let seeker = KeySeeker::new(self)?;
        let (starts, ends) = try_join!(
            seeker.rows_below(&runs, range.run, range.start),
            seeker.rows_below(&runs, range.run, range.end)
        )?;

        for (number, file) in runs.iter_mut().flatten().enumerate() {
            let start = starts.as_ref().map_or(0, |rows| rows[number]);
            let end = ends.as_ref().map_or(file.rows, |rows| rows[number]);
            *file = file.within(start..end);
        }
        for run in &mut runs {
            run.retain(|file| !file.span().is_empty());
        }
        Ok(runs)
    }

    /// Opens a file for what its footer says.
    pub(crate) async fn open(&self, file: &StoredFile) -> Result<Arc<dyn FormatFile>> {
        let task = DataFileTask::plain(&self.shapes, file.bare(), None)?;
        Ok(task.open(&self.context.files).await?.shaped.file)
    }

    /// The query for the positions of the rows that pass `filter`.
    pub(crate) fn position_query(&self, filter: Predicate) -> Query {
        Query {
            columns: Some(Projection::Paths(Vec::new())),
            filter: Some(filter),
            row_numbers: Some(ROW_NUMBERS.to_owned()),
            ..self.key_query()
        }
    }

    /// For a [`position_query`](Self::position_query): its answer in `file`, of which the first `limit` will do.
    pub(crate) async fn positions(
        &self,
        file: Arc<StoredFile>,
        limit: Option<u64>,
    ) -> Result<RoaringTreemap> {
        let mut rows = RoaringTreemap::new();
        let add = |batch: RecordBatch| {
            rows.extend(batch.column(0).as_primitive::<Int64Type>().values().iter().map(|&row| row as u64));
            Ok(())
        };
        self.for_each_batch(file, limit, add).await?;
        Ok(rows)
    }

    /// Reads a file's wanted records, deleted or not, and counts none as skipped. It stops after at least `limit`.
    pub(crate) async fn for_each_batch(
        &self,
        file: Arc<StoredFile>,
        limit: Option<u64>,
        mut visit: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let rows = WantedRows::OfPass { selection: RowSelection::default(), uncounted: SkipReason::ALL };
        let task = DataFileTask { file, shape: self.shapes.get(Purpose::Rows)?, rows, limit };
        let mut batches = task.start(self.context.clone()).await?;
        let mut rows_read = 0;
        while limit.is_none_or(|limit| rows_read < limit)
            && let Some(batch) = batches.next_batch().await?
        {
            rows_read += batch.num_rows() as u64;
            visit(batch)?;
        }
        Ok(())
    }
}
