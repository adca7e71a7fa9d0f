//! `count`: how many rows a scan gives.

use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use pagehop::{Batches, Metrics};

use crate::arguments::ScanArguments;
use crate::failure::Result;
use crate::input::Input;
use crate::output::{Format, stats_as_json};

pub(crate) fn count(arguments: &ScanArguments) -> Result<()> {
    let no_columns: [&str; 0] = [];
    let options = arguments.options()?.columns(no_columns);
    let started = Instant::now();
    let input = arguments.open(&options)?;
    let mut outputs = arguments.open_outputs(&input)?;

    let (rows, mut metrics) = match input {
        Input::File(file) => count_rows(file.scan(&options)?)?,
        Input::Changes(changes) => count_rows(changes.scan(&options)?)?,
        Input::Table(table) => table.count(&options).wait_with_metrics()?,
        Input::System(table) => table.count(&options).wait_with_metrics()?,
        Input::Dataset(scan) => scan.count().wait_with_metrics()?,
    };
    // Rows that metadata has counted were never returned.
    metrics.rows = rows;
    let stats = stats_as_json(&metrics, started.elapsed());

    if outputs.format == Format::Table {
        writeln!(outputs.main.writer, "{rows}")?;
    } else {
        let column: ArrayRef = Arc::new(UInt64Array::from(vec![rows]));
        outputs.write_batch(RecordBatch::try_from_iter([("count", column)])?)?;
    }
    outputs.commit(&stats)
}

/// A scan with no columns reads only the pages that its filter needs.
fn count_rows(mut batches: Batches) -> Result<(u64, Metrics)> {
    while batches.next_batch()?.is_some() {}
    let metrics = batches.metrics();
    Ok((metrics.rows, metrics))
}
