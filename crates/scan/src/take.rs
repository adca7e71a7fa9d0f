//! Rows by their positions, in the caller's order.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Result, SharedMetrics};
use pagehop_dataset::{Batches, DistinctRows, ScanOptions, batches, limited};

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
            let rows = DistinctRows::read(rows).await?;
            let found = rows.batches().iter().flat_map(positions_in).collect();
            rows.in_order(found, positions, output, budget)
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

/// The scan gives each row's position as its last column.
fn positions_in(batch: &RecordBatch) -> impl Iterator<Item = u64> {
    let positions = batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>();
    positions.values().iter().map(|&position| position as u64)
}
