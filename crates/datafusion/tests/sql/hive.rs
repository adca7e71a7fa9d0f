//! Globs, lists and Hive partitions, which `ParquetFolder::open_with` adds.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::prelude::SessionContext;
use pagehop::{DatasetOptions, Storage};
use pagehop_datafusion::ParquetFolder;
use tempfile::TempDir;

use crate::support::{batch, error, integers, partitions, run, write};

/// Four files with one `id` each, from 1.
fn hive_folder() -> TempDir {
    let root = TempDir::new().unwrap();
    let folders = [
        "year=2024/city=Oslo",
        "year=2024/city=S%C3%A3o%20Paulo",
        "year=2025/city=Oslo",
        "year=2025/city=__HIVE_DEFAULT_PARTITION__",
    ];
    for (folder, id) in folders.into_iter().zip(1..) {
        write(&root.path().join(folder).join("part.parquet"), &batch([("id", integers([id]))]));
    }
    root
}

async fn session(root: &Path, paths: &[&str], options: DatasetOptions) -> SessionContext {
    let locations = paths.iter().map(|path| format!("{}/{path}", root.display()));
    let folder = ParquetFolder::open_with(&Storage::default(), locations, &options).await.unwrap();
    let context = SessionContext::new_with_config(partitions(2));
    context.register_table("t", Arc::new(folder)).unwrap();
    context
}

#[tokio::test]
async fn partitions_become_columns() {
    let root = hive_folder();
    let context = session(root.path(), &[""], DatasetOptions::new()).await;
    let cases: [(_, &[_]); 6] = [
        ("SELECT * FROM t", &["1,Oslo,2024", "2,São Paulo,2024", "3,Oslo,2025", "4,null,2025"]),
        ("SELECT year, count(*) FROM t GROUP BY year", &["2024,2", "2025,2"]),
        ("SELECT id FROM t WHERE city IS NULL", &["4"]),
        ("SELECT id FROM t WHERE year = 2024 OR id = 4", &["1", "2", "4"]),
        ("SELECT id FROM t WHERE year % 2 = 1", &["3", "4"]),
        ("SELECT count(*) FROM t WHERE year = 1999", &["0"]),
    ];
    for (sql, expected) in cases {
        assert_eq!(run(&context, sql).await.rows, expected, "{sql}");
    }
}

#[tokio::test]
async fn filters_on_partitions_leave_other_files_unopened() {
    let root = hive_folder();
    let context = session(root.path(), &[""], DatasetOptions::new()).await;
    fs::remove_dir_all(root.path().join("year=2024")).unwrap();
    assert!(error(&context, "SELECT id FROM t").await.contains("year=2024"));

    let filtered = run(&context, "SELECT id FROM t WHERE year > 2024 AND city = 'Oslo'").await;
    assert_eq!(filtered.rows, ["3"]);
    assert_eq!(filtered.count("pages_read"), 1);
    assert!(!filtered.plan_text().contains("FilterExec"), "{}", filtered.plan_text());

    let joined = run(&context, "SELECT id FROM (VALUES (2025)) AS v(wanted) JOIN t ON year = wanted").await;
    assert_eq!(joined.rows, ["3", "4"]);
}

#[tokio::test]
async fn a_partitions_type_can_be_chosen() {
    let root = hive_folder();
    let options = DatasetOptions::new().partition_type("year", DataType::Utf8View);
    let context = session(root.path(), &[""], options).await;
    assert_eq!(run(&context, "SELECT DISTINCT arrow_typeof(year) FROM t").await.rows, ["Utf8View"]);
    assert_eq!(run(&context, "SELECT id FROM t WHERE year LIKE '2025%'").await.rows, ["3", "4"]);
}

#[tokio::test]
async fn globs_and_lists_choose_files() {
    let root = hive_folder();
    let without_partitions = || DatasetOptions::new().partitions(false);
    let glob = session(root.path(), &["*/city=Oslo/*.parquet"], without_partitions()).await;
    assert_eq!(run(&glob, "SELECT * FROM t").await.rows, ["1", "3"]);
    let list = ["year=2024", "year=2025/city=Oslo/part.parquet"];
    let list = session(root.path(), &list, without_partitions()).await;
    assert_eq!(run(&list, "SELECT * FROM t").await.rows, ["1", "2", "3"]);
}
