//! Making all of the data ahead of a run.

use anyhow::{Result, ensure};

use super::{LINEITEM_FILES, file, parquet_folder, table, table_by_pypaimon};

const OTHER_FILES: [&str; 16] = [
    "lineitem-rust",
    "lineitem-onegroup",
    "lineitem-tpchgen",
    "lineitem-duckdb",
    "lineitem-java",
    "lineitem10-rust",
    "orders-zstd",
    "part-zstd",
    "customer-zstd",
    "nulls-zstd",
    "encodings-zstd",
    "list-zstd",
    "wide-zstd",
    "text-zstd",
    "text-zstd3",
    "text-zstd9",
];
const FOLDERS: [&str; 3] = ["hive-1000", "hive-10000", "parts-4"];
const TABLES: [&str; 14] = [
    "deletes",
    "parquet",
    "runs-2",
    "runs-5",
    "runs-10",
    "runs-50",
    "deep",
    "level-0",
    "updated",
    "updated-vectors",
    "many-files",
    "evolved",
    "orc",
    "avro",
];

/// Makes whatever the sections read and is not there yet. A missing writer does not stop the others.
pub fn make_all() -> Result<()> {
    let mut results = Vec::new();
    results.extend(LINEITEM_FILES.map(file));
    results.extend(OTHER_FILES.map(file));
    results.extend(FOLDERS.map(parquet_folder));
    results.extend(TABLES.map(table));
    results.push(table_by_pypaimon());

    let errors: Vec<_> =
        results.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
    ensure!(errors.is_empty(), "some data is missing:\n{}", errors.join("\n"));
    Ok(())
}
