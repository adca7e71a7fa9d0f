//! Rows by their positions: each is read once, in stored order, and then given in the caller's.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use arrow_select::interleave::interleave;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Budget, Charge, Error, Result};

use crate::{Query, Rows, batch_of, decoded_bytes};

/// The positions to take from a table or a dataset, whose parts are visited in order.
pub struct Positions {
    given: Vec<u64>,
    /// Sorted, and each once.
    distinct: Vec<u64>,
    /// The rows of the parts visited so far.
    rows_passed: u64,
}

impl Positions {
    /// Fails if `query` leaves rows out, which would make a position ambiguous.
    pub fn new(given: Vec<u64>, query: &Query) -> Result<Self> {
        if query.filter.is_some() || query.limit.is_some() {
            return Err(Error::invalid("rows of many files are taken without a filter or a limit"));
        }
        let mut distinct = given.clone();
        distinct.sort_unstable();
        distinct.dedup();
        Ok(Self { given, distinct, rows_passed: 0 })
    }

    /// Whether any lies beyond the parts visited so far.
    pub fn wants_more(&self) -> bool {
        self.distinct.last().is_some_and(|&last| last >= self.rows_passed)
    }

    /// Visits the next part, which has so many rows. Returns the wanted ones, counted from its start.
    pub fn in_next_part(&mut self, rows: u64) -> Vec<u64> {
        let start = self.rows_passed;
        self.rows_passed = start.saturating_add(rows);
        sorted_within(&self.distinct, start..self.rows_passed)
            .iter()
            .map(|position| position - start)
            .collect()
    }

    /// `rows`, which are the wanted ones of each part in turn, in the order that the caller gave.
    pub async fn reorder(self, rows: Rows, schema: SchemaRef, budget: Budget) -> Result<Rows> {
        if let Some(position) = self.given.iter().find(|&&position| position >= self.rows_passed) {
            let cause = format!("there is no row {position} to take: there are {} rows", self.rows_passed);
            return Err(Error::invalid(cause));
        }
        DistinctRows::read(rows).await?.in_order(self.distinct, self.given, schema, budget)
    }
}

/// Those of some sorted positions that lie in `range`.
pub fn sorted_within(positions: &[u64], range: Range<u64>) -> &[u64] {
    let start = positions.partition_point(|&position| position < range.start);
    let end = positions.partition_point(|&position| position < range.end);
    &positions[start..end]
}

/// The rows that a scan has found, in stored order.
#[derive(Default)]
pub struct DistinctRows {
    batches: Vec<RecordBatch>,
    /// For each batch, how many rows come before it.
    starts: Vec<usize>,
    row_count: usize,
    bytes: u64,
    charges: Vec<Charge>,
}

impl DistinctRows {
    /// Keeps all of `rows` in memory.
    pub async fn read(mut rows: Rows) -> Result<Self> {
        let mut found = Self::default();
        while let Some(batch) = rows.try_next().await? {
            let bytes = decoded_bytes(&batch);
            found.bytes += bytes;
            found.charges.push(Charge::new(bytes));
            found.starts.push(found.row_count);
            found.row_count += batch.num_rows();
            found.batches.push(batch);
        }
        Ok(found)
    }

    /// The batches as they came.
    pub fn batches(&self) -> &[RecordBatch] {
        &self.batches
    }

    /// The first columns, those of `schema`, of the rows at `wanted`. `found` has each row's position, and a
    /// wanted one that it lacks is passed over.
    pub fn in_order(
        self,
        found: Vec<u64>,
        wanted: Vec<u64>,
        schema: SchemaRef,
        budget: Budget,
    ) -> Result<Rows> {
        if found.len() != self.row_count {
            let cause =
                format!("{} rows were found where the metadata promises {}", self.row_count, found.len());
            return Err(Error::corrupt(cause));
        }
        let row_bytes = self.bytes / self.row_count.max(1) as u64;
        let batch_rows = budget.batch_rows.min((budget.batch_bytes() / row_bytes.max(1)).max(1) as usize);
        let rows = wanted.into_iter().filter_map(move |position| found.binary_search(&position).ok());
        Ok(stream::iter(rows).chunks(batch_rows).map(move |rows| self.gather(&rows, &schema)).boxed())
    }

    fn gather(&self, rows: &[usize], schema: &SchemaRef) -> Result<RecordBatch> {
        let places: Vec<_> = rows.iter().map(|&row| self.place_of(row)).collect();
        let mut columns = Vec::with_capacity(schema.fields().len());
        for column in 0..schema.fields().len() {
            let arrays: Vec<_> = self.batches.iter().map(|batch| batch.column(column).as_ref()).collect();
            columns.push(interleave(&arrays, &places).map_err(Error::from_arrow)?);
        }
        batch_of(schema, columns, places.len())
    }

    /// Which batch has this row, and where.
    fn place_of(&self, row: usize) -> (usize, usize) {
        let batch = self.starts.partition_point(|&start| start <= row) - 1;
        (batch, row - self.starts[batch])
    }
}
