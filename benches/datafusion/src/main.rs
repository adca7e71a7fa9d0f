//! TPC-H in DataFusion, on pagehop and on DataFusion's own Parquet reader.

mod answers;
mod data;
#[path = "../../src/pages.rs"]
mod pages;
mod queries;
mod report;
mod sessions;
mod timing;

use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use datafusion::arrow::util::pretty::print_batches;
use datafusion::prelude::SessionContext;

use crate::data::Data;
use crate::queries::Query;
use crate::timing::Clock;

/// Makes the data, checks that the answers agree on Parquet files and on Paimon tables, and times the queries.
#[derive(Parser)]
struct Arguments {
    /// The queries to run, by number; all 22 by default
    #[arg(value_parser = clap::value_parser!(u8).range(1..=22))]
    queries: Vec<u8>,
    /// TPC-H's scale factor
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How often to time each query with each reader, of which the best counts. With 0, only checks
    #[arg(long, default_value_t = 7)]
    runs: u32,
    /// What to measure
    #[arg(long, value_enum, default_value_t = Clock::Wall)]
    clock: Clock,
    /// Leave out the Paimon tables, whose writer needs Java and Maven
    #[arg(long)]
    no_paimon: bool,
    /// Print each reader's plans with their metrics, and do nothing else
    #[arg(long)]
    explain: bool,
    /// Put the timings in docs/datafusion.md, and their total in README.md
    #[arg(long, conflicts_with_all = ["queries", "scale", "runs", "clock", "explain"])]
    write: bool,
}

fn main() -> Result<()> {
    // The CPU clock counts only threads that are alive.
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_keep_alive(Duration::MAX).build()?;
    runtime.block_on(run(Arguments::parse()))
}

async fn run(arguments: Arguments) -> Result<()> {
    let numbers = if arguments.queries.is_empty() { (1..=22).collect() } else { arguments.queries };
    let queries: Vec<_> = numbers.into_iter().map(|number| Query::new(number, arguments.scale)).collect();
    let data = Data::new(arguments.scale);
    let contenders = sessions::contenders(&data.files()?).await?;
    if arguments.explain {
        return explain(&contenders, &queries).await;
    }
    answers::check_files(&data, &queries).await?;
    if !arguments.no_paimon {
        answers::check_paimon(&data, &queries).await?;
    }
    if arguments.runs > 0 {
        let timings = timing::in_turns(&contenders, &queries, arguments.runs, arguments.clock).await?;
        print!("{}", report::table(&timings));
        if arguments.write {
            report::write_to_manual(&timings)?;
        }
    }
    Ok(())
}

async fn explain(contenders: &[SessionContext], queries: &[Query]) -> Result<()> {
    for query in queries {
        for context in contenders {
            let plan = context.sql(&format!("EXPLAIN ANALYZE {}", query.text)).await?.collect().await?;
            print_batches(&plan)?;
        }
    }
    Ok(())
}
