//! Checking pagehop's answers against those of DataFusion's own reader.

use anyhow::{Result, ensure};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::prelude::{SessionConfig, SessionContext};
use pagehop::Table;

use crate::data::Data;
use crate::queries::Query;
use crate::sessions;

pub(crate) async fn check_files(data: &Data, queries: &[Query]) -> Result<()> {
    let files = data.files()?;
    let reference = sessions::on_own_reader(&files, sessions::config()).await?;
    let tested = [
        sessions::on_pagehop(&files, sessions::config()).await?,
        sessions::on_pagehop(&files, finely_divided()).await?,
    ];
    check("Parquet files", &reference, &tested, queries).await
}

pub(crate) async fn check_paimon(data: &Data, queries: &[Query]) -> Result<()> {
    let warehouse = data.warehouse()?;
    let files = Table::open(warehouse.join("tpch.db/lineitem").as_path())?.files().await?;
    ensure!(files.iter().any(|file| file.deleted_rows() != Some(0)), "Paimon has left no deletion vector");
    let reference = sessions::on_own_reader(&data.surviving_files()?, sessions::config()).await?;
    let tested = [sessions::config(), finely_divided()].map(|config| sessions::on_paimon(&warehouse, config));
    check("Paimon tables after deletes", &reference, &tested, queries).await
}

/// Cuts even small tables into many splits, and partitions every join, as happens at a large scale.
fn finely_divided() -> SessionConfig {
    let config = sessions::config().with_target_partitions(5).with_repartition_file_min_size(1024);
    config.set_usize("datafusion.optimizer.hash_join_single_partition_threshold", 0)
}

async fn check(
    subject: &str,
    reference: &SessionContext,
    tested: &[SessionContext],
    queries: &[Query],
) -> Result<()> {
    let mut compared = 0;
    for query in queries {
        let expected = rows(query, reference).await?;
        for context in tested {
            let found = rows(query, context).await?;
            for row in 0..expected.len().max(found.len()) {
                let expected = expected.get(row);
                let found = found.get(row);
                ensure!(
                    expected == found,
                    "query {} differs on {subject}: expected {expected:?}, found {found:?}",
                    query.number
                );
            }
        }
        compared += expected.len();
    }
    eprintln!("{subject}: {} queries agree in all {compared} rows", queries.len());
    Ok(())
}

/// Sorted, because a query's own order leaves ties open. All arithmetic is decimal, and so is repeatable.
async fn rows(query: &Query, context: &SessionContext) -> Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    for batch in query.run(context).await? {
        for row in 0..batch.num_rows() {
            let values = batch.columns().iter().map(|column| array_value_to_string(column, row));
            rows.push(values.collect::<Result<_, _>>()?);
        }
    }
    rows.sort();
    Ok(rows)
}
