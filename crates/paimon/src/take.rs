//! Rows by their positions in a table.

use std::sync::Arc;

use arrow_array::{RecordBatch, UInt64Array};
use arrow_select::take::take_arrays;
use futures::{StreamExt, stream};
use pagehop_base::{Error, Result};
use pagehop_dataset::{
    Batches, Positions, Projection, Query, Rows, ScanOptions, batch_of, count_rows, sorted_within,
};
use roaring::RoaringTreemap;

use crate::Table;
use crate::data_file::StoredFile;
use crate::error::ErrorLocation;
use crate::plan::Part;
use crate::read::{Reading, deleted_rows};
use crate::table::BranchScan;

impl Table {
    /// The rows at these positions, in this order and as often as they are named.
    ///
    /// A position counts from 0 in the order of this snapshot's [ordered](ScanOptions::ordered) scan without a filter or limit, which
    /// the options must not have either. One past the end is an error. Of a file that needs no merge, only the pages with
    /// wanted rows are read. Runs that do need one are merged to find their positions, so [`lookup`](Self::lookup)
    /// suits those better. All the distinct rows are in memory before the first batch comes.
    pub fn take(&self, positions: impl IntoIterator<Item = u64>, options: &ScanOptions) -> Result<Batches> {
        let mut positions =
            Positions::new(positions.into_iter().collect(), options.query()).at(&self.0.root)?;
        let (bound, mut budget) = self.bind(options)?;
        budget.threads = 1;
        let schema = bound.arrow.clone();
        Ok(self.start(schema.clone(), budget, options.host(), None, move |table, context| async move {
            let mut wanted = Vec::new();
            for scan in BranchScan::plan_all(&table, bound, context).await? {
                wanted.extend(wanted_rows(scan, &mut positions).await?);
            }
            positions.reorder(stream::iter(wanted).flatten().boxed(), schema, budget).await
        }))
    }
}

/// The wanted rows of a branch, as streams to read one after another.
async fn wanted_rows(scan: BranchScan, positions: &mut Positions) -> Result<Vec<Rows>> {
    // Ignoring a file would move all later positions.
    let reading = scan.reading.strict().ordered(true);
    let mut streams = Vec::new();
    // Neighbouring files are read as one stream, which fetches ahead across them.
    let mut narrowed = Vec::new();
    for part in scan.parts {
        if !positions.wants_more() {
            break;
        }
        let rows = positions.in_next_part(row_count(&reading, &part).await?);
        if rows.is_empty() {
            continue;
        }
        if let Part::Plain { file, exact_rows: Some(_), .. } = &part {
            narrowed.push(Part::of_file(with_live_rows(file, &rows, &reading).await?));
        } else {
            streams.push(reading.clone().rows(std::mem::take(&mut narrowed)));
            streams.push(picked(reading.clone().rows(vec![part]), rows));
        }
    }
    streams.push(reading.rows(narrowed));
    Ok(streams)
}

async fn row_count(reading: &Reading, part: &Part) -> Result<u64> {
    if let Some(rows) = part.exact_rows() {
        return Ok(rows);
    }
    let no_columns = Query { columns: Some(Projection::Paths(Vec::new())), ..Query::default() };
    count_rows(0, reading.for_query(&no_columns)?.rows(vec![part.clone()]), None).await
}

/// `file` with only these rows, which are sorted and count only those that its deletion vector leaves.
async fn with_live_rows(file: &Arc<StoredFile>, rows: &[u64], reading: &Reading) -> Result<Arc<StoredFile>> {
    let deleted = deleted_rows(file, &reading.context.files).await?;
    let mut deleted = deleted.iter().peekable();
    let mut deleted_before = 0;
    let mut stored_rows = RoaringTreemap::new();
    for row in rows {
        while deleted.next_if(|&next| next <= row + deleted_before).is_some() {
            deleted_before += 1;
        }
        stored_rows.insert(row + deleted_before);
    }
    Ok(file.only(&stored_rows))
}

/// Those of `rows` that are at these sorted positions. It stops reading after the last.
fn picked(rows: Rows, positions: Vec<u64>) -> Rows {
    let positions = Arc::new(positions);
    let next = move |(mut rows, start): (Rows, u64)| {
        let positions = positions.clone();
        async move {
            if positions.last().is_none_or(|&last| last < start) {
                return Ok(None);
            }
            let Some(batch) = rows.next().await.transpose()? else { return Ok(None) };
            let end = start + batch.num_rows() as u64;
            let indices = sorted_within(&positions, start..end).iter().map(|position| position - start);
            Ok(Some((take_rows(&batch, &UInt64Array::from_iter_values(indices))?, (rows, end))))
        }
    };
    stream::try_unfold((rows, 0), next).boxed()
}

fn take_rows(batch: &RecordBatch, indices: &UInt64Array) -> Result<RecordBatch> {
    let columns = take_arrays(batch.columns(), indices, None).map_err(Error::from_arrow)?;
    batch_of(batch.schema_ref(), columns, indices.len())
}
