//! Rows by their positions, in the caller's order.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::SchemaRef;
use arrow_select::interleave::interleave;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Budget, Charge, Error, Result, SharedMetrics};
use pagehop_dataset::{Batches, Rows, ScanOptions, batch_of, batches, decoded_bytes, limited};

use crate::ParquetFile;

/// No stored column has this name.
const ROW_NUMBERS: &str = "\0position";

impl ParquetFile {
    /// The rows at these positions in the file, in this order and as often as they are named.
    ///
    /// A position past the end is an error. A row that the options' filter, ranges or deletes leave out is passed
    /// over. Each page is read once, so all the distinct rows are in memory before the first batch comes.
    pub fn take(&self, positions: impl IntoIterator<Item = u64>, options: &ScanOptions) -> Result<Batches> {
        let mut positions: Vec<u64> = positions.into_iter().collect();
        if let Some(position) = positions.iter().find(|&&position| position >= self.row_count()) {
            let cause = format!("there is no row {position} to take: the file has {} rows", self.row_count());
            return Err(self.name_in(Error::invalid(cause)));
        }
        if options.steering().is_reversed {
            positions.reverse();
        }
        let schema = self.schema(options)?;
        let budget = options.budget()?;
        let mut sorted = options.within_rows(positions.iter().copied());
        if options.query().row_numbers.is_none() {
            sorted = sorted.row_numbers(ROW_NUMBERS);
        }
        let (_, meter, rows) = self.start(&sorted)?;

        let output = schema.clone();
        let gather = async move {
            Ok::<_, Error>(DistinctRows::read(rows).await?.in_order(positions, output, budget))
        };
        // The scan has counted each distinct row.
        let rows = limited(
            stream::once(gather).try_flatten().boxed(),
            options.query().limit,
            SharedMetrics::default(),
        );
        Ok(batches(schema, meter, rows))
    }
}

/// The rows that a scan has found, in file order. The last column has their positions.
struct DistinctRows {
    batches: Vec<RecordBatch>,
    bytes: u64,
    charges: Vec<Charge>,
}

impl DistinctRows {
    async fn read(mut rows: Rows) -> Result<Self> {
        let mut found = Self { batches: Vec::new(), bytes: 0, charges: Vec::new() };
        while let Some(batch) = rows.try_next().await? {
            let bytes = decoded_bytes(&batch);
            found.bytes += bytes;
            found.charges.push(Charge::new(bytes));
            found.batches.push(batch);
        }
        Ok(found)
    }

    fn in_order(self, positions: Vec<u64>, schema: SchemaRef, budget: Budget) -> Rows {
        let row_count: usize = self.batches.iter().map(RecordBatch::num_rows).sum();
        let row_bytes = self.bytes / row_count.max(1) as u64;
        let batch_rows = budget.batch_rows.min((budget.batch_bytes() / row_bytes.max(1)).max(1) as usize);
        stream::iter(positions)
            .chunks(batch_rows)
            .map(move |positions| self.gather(&positions, &schema))
            .boxed()
    }

    fn gather(&self, positions: &[u64], schema: &SchemaRef) -> Result<RecordBatch> {
        let places: Vec<_> =
            positions.iter().filter_map(|&position| self.place_of(position as i64)).collect();
        if places.is_empty() {
            return Ok(RecordBatch::new_empty(schema.clone()));
        }
        let mut columns = Vec::with_capacity(schema.fields().len());
        for column in 0..schema.fields().len() {
            let arrays: Vec<_> = self.batches.iter().map(|batch| batch.column(column).as_ref()).collect();
            columns.push(interleave(&arrays, &places).map_err(Error::from_arrow)?);
        }
        batch_of(schema, columns, places.len())
    }

    /// Which batch has the row at `position`, and where.
    fn place_of(&self, position: i64) -> Option<(usize, usize)> {
        let batch =
            self.batches.partition_point(|batch| positions_in(batch)[0] <= position).checked_sub(1)?;
        Some((batch, positions_in(&self.batches[batch]).binary_search(&position).ok()?))
    }
}

fn positions_in(batch: &RecordBatch) -> &[i64] {
    batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>().values()
}
