//! Runs a query on a Paimon table as an engine does: it plans once, and workers read the splits.
//!
//! ```sh
//! cargo run --example engine-scan -- TABLE --group-by KEY --sum VALUE --where CONDITION
//! ```
//!
//! That is `SELECT KEY, count(*), sum(VALUE) FROM TABLE WHERE CONDITION GROUP BY KEY`. pagehop reads the two columns
//! of the rows that meet the condition. The rest is the engine's work, and is in the module `aggregate`.
//!
//! The workers here are threads. They get the splits as bytes, so they could as well be on other machines.

mod aggregate;
#[path = "../shared/errors.rs"]
mod errors;

use std::io;
use std::num::{NonZeroU64, NonZeroUsize};
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result};
use clap::Parser;
use pagehop::{Metrics, ScanOptions, SkipReason, Split, Storage, Table, col};

use crate::aggregate::Aggregate;

/// Counts and sums the rows of a Paimon table by group, on several workers, and shows what was skipped.
#[derive(Parser)]
#[command(name = "engine-scan")]
struct Arguments {
    /// The table's folder or URL
    table: String,
    /// The column whose values make the groups
    #[arg(long, value_name = "COLUMN")]
    group_by: String,
    /// The column of integers or decimals to add up
    #[arg(long, value_name = "COLUMN")]
    sum: String,
    /// A condition in SQL, such as "price > 50"
    #[arg(long = "where", value_name = "SQL")]
    condition: Option<String>,
    /// How many threads read splits
    #[arg(long, default_value = "4")]
    workers: NonZeroUsize,
    /// About how many stored bytes make a split
    #[arg(long, default_value = "134217728", value_name = "BYTES")]
    split_size: NonZeroU64,
}

/// The serialised splits that no worker has taken yet.
type Queue = Mutex<Vec<Vec<u8>>>;

fn main() -> ExitCode {
    match run_query(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("engine-scan: {}", errors::describe(&error));
            ExitCode::FAILURE
        }
    }
}

fn run_query(arguments: &Arguments) -> Result<()> {
    let table = Table::open(&arguments.table)?;
    let options = scan_options(arguments)?;
    let schema = table.schema(&options)?;
    let empty = Aggregate::new(&schema, &arguments.group_by, &arguments.sum)?;

    // Planning reads only the table's metadata, and leaves out the partitions and files that the filter rules out.
    let splits = table.plan(&options).wait()?;
    let planned_rows: u64 = splits.iter().map(Split::estimated_rows).sum();
    eprintln!("splits: {}, with about {planned_rows} rows before the filter", splits.len());
    let queue = Mutex::new(splits.iter().map(Split::to_bytes).collect::<Result<_, _>>()?);

    let mut total = empty.clone();
    let mut metrics = Vec::new();
    thread::scope(|scope| -> Result<()> {
        let mut workers = Vec::new();
        for _ in 0..arguments.workers.get().min(splits.len()) {
            workers.push(scope.spawn(|| work(&queue, empty.clone())));
        }
        for worker in workers {
            let (partial, worker_metrics) = worker.join().expect("a worker has panicked")?;
            total.merge(partial)?;
            metrics.extend(worker_metrics);
        }
        Ok(())
    })?;

    total.write_to(&mut io::stdout().lock())?;
    print_metrics(&metrics);
    Ok(())
}

fn scan_options(arguments: &Arguments) -> Result<ScanOptions> {
    let mut columns = vec![col(&arguments.group_by), col(&arguments.sum)];
    columns.dedup();
    let mut options = ScanOptions::new().column_paths(columns).split_size(arguments.split_size.get());
    if let Some(condition) = &arguments.condition {
        // An engine would build this from its own expressions, as in `col("price").gt(50)`.
        options = options.filter(condition.parse().context("--where")?);
    }
    Ok(options)
}

/// Reads splits until none is left. Returns their aggregate, and the metrics of each.
fn work(queue: &Queue, mut aggregate: Aggregate) -> Result<(Aggregate, Vec<Metrics>)> {
    // A split has its files, columns and filter, but no credentials. Those are set in the worker's own storage.
    let storage = Storage::default();
    let mut metrics = Vec::new();
    while let Some(bytes) = take_split(queue) {
        let mut batches = Split::from_bytes(&bytes)?.read(&storage, &ScanOptions::new())?;
        while let Some(batch) = batches.next_batch()? {
            aggregate.add_batch(&batch)?;
        }
        // The counts of what was skipped are complete only once the scan has ended.
        metrics.push(batches.metrics());
    }
    Ok((aggregate, metrics))
}

fn take_split(queue: &Queue) -> Option<Vec<u8>> {
    queue.lock().expect("nothing panics under the lock").pop()
}

fn print_metrics(splits: &[Metrics]) {
    let total = |count: &dyn Fn(&Metrics) -> u64| splits.iter().map(count).sum::<u64>();
    eprintln!("bytes read: {}", total(&|split| split.bytes_read));
    eprintln!("pages read: {}", total(&|split| split.pages_read));
    eprintln!("rows returned: {}", total(&|split| split.rows));
    for &reason in SkipReason::ALL {
        let rows = total(&|split| split.rows_skipped.by(reason));
        let pages = total(&|split| split.pages_skipped.by(reason));
        if rows > 0 || pages > 0 {
            eprintln!("skipped by {}: {rows} rows, {pages} pages", reason.name());
        }
    }
}
