//! The API of version 0.1.0, used as a program written against it would.
//!
//! Never edit this file: a change that breaks it breaks such programs. For that reason it shares no code
//! with the other tests.

use std::fmt::Debug;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::catalog::{CatalogProvider, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::TableType;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::prelude::{ParquetReadOptions, SessionContext};
use pagehop::{ErrorKind, Location, Revision, Storage};
use pagehop_datafusion::{PaimonCatalog, PaimonTable, ParquetFolder};
use tempfile::TempDir;

fn integers(values: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

fn texts(values: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

fn write(path: &Path, columns: &[(&str, ArrayRef)]) {
    let batch = RecordBatch::try_from_iter(columns.to_vec()).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

fn sample(path: &str) -> PathBuf {
    let tables = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../format-tests/tables");
    tables.join(path).canonicalize().unwrap()
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy);
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

/// A session in which the provider is the table `t`.
fn session(provider: impl TableProvider + 'static) -> SessionContext {
    let context = SessionContext::new();
    context.register_table("t", Arc::new(provider)).unwrap();
    context
}

async fn open_folder(path: &Path) -> Result<ParquetFolder> {
    ParquetFolder::open(&Storage::default(), path).await
}

/// The query's rows, sorted, each with commas between its values.
async fn rows(context: &SessionContext, sql: &str) -> Vec<String> {
    let options = FormatOptions::new().with_null("null");
    let mut rows = Vec::new();
    for batch in context.sql(sql).await.expect(sql).collect().await.expect(sql) {
        for row in 0..batch.num_rows() {
            let mut values = Vec::new();
            for column in batch.columns() {
                values.push(ArrayFormatter::try_new(column, &options).unwrap().value(row).to_string());
            }
            rows.push(values.join(","));
        }
    }
    rows.sort();
    rows
}

/// The rows of one of the answers that Java Paimon gave for a sample table.
async fn expected_rows(answer: &str) -> Vec<String> {
    let context = SessionContext::new();
    let path = sample(answer);
    context.register_parquet("t", path.to_str().unwrap(), ParquetReadOptions::default()).await.unwrap();
    let rows = rows(&context, "SELECT * FROM t").await;
    assert!(!rows.is_empty());
    rows
}

fn column_names(provider: &dyn TableProvider) -> Vec<String> {
    provider.schema().fields().iter().map(|field| field.name().clone()).collect()
}

#[tokio::test]
async fn providers_open_any_kind_of_location_on_any_task() {
    fn shareable<T: Clone + Debug + Send + Sync + 'static>(value: T) -> T {
        value.clone()
    }
    let task = tokio::spawn(async {
        let storage = Storage::default();
        let file = sample("orders/expected/latest.parquet");
        let name: String = file.to_str().unwrap().to_owned();
        let folders: [ParquetFolder; 6] = [
            ParquetFolder::open(&storage, file.as_path()).await?,
            ParquetFolder::open(&storage, name.as_str()).await?,
            ParquetFolder::open(&storage, &name).await?,
            ParquetFolder::open(&storage, format!("file://{name}")).await?,
            ParquetFolder::open(&storage, Location::from(&name)).await?,
            ParquetFolder::open(&storage, &Location::from(&name)).await?,
        ];
        let table: PaimonTable =
            PaimonTable::open(&storage, sample("orders/table").as_path(), &Revision::latest()).await?;
        let catalog: PaimonCatalog = PaimonCatalog::new(&storage, "nothing/is/read/yet");
        Result::<_>::Ok((folders, table, catalog))
    });
    let (folders, table, catalog) = shareable(task.await.unwrap().unwrap());
    assert_eq!(table.table_type(), TableType::Base);
    assert!(catalog.schema_names().is_empty());
    for folder in folders {
        assert_eq!(folder.table_type(), TableType::Base);
        assert_eq!(column_names(&folder), column_names(&table));
    }
}

#[tokio::test]
async fn a_hive_folder_has_only_the_columns_of_its_files() {
    let root = TempDir::new().unwrap();
    write(&root.path().join("year=2024/kind=a/000000_0"), &[("id", integers(&[1]))]);
    write(&root.path().join("year=2025/kind=b/part.parquet"), &[("id", integers(&[2]))]);
    write(&root.path().join("other=x/part.parquet"), &[("id", integers(&[3]))]);
    write(&root.path().join("top.parquet"), &[("id", integers(&[4]))]);
    let folder = open_folder(root.path()).await.unwrap();
    assert_eq!(column_names(&folder), ["id"]);
    assert_eq!(rows(&session(folder), "SELECT * FROM t").await, ["1", "2", "3", "4"]);
}

#[tokio::test]
async fn a_stored_column_is_not_replaced_by_a_folders_name() {
    let root = TempDir::new().unwrap();
    write(&root.path().join("year=2024/part.parquet"), &[("year", integers(&[1999]))]);
    let context = session(open_folder(root.path()).await.unwrap());
    assert_eq!(rows(&context, "SELECT * FROM t WHERE year = 1999").await, ["1999"]);
}

#[tokio::test]
async fn names_that_begin_with_a_dot_or_an_underscore_are_passed_over() {
    let root = TempDir::new().unwrap();
    write(&root.path().join("shown.data"), &[("id", integers(&[1]))]);
    for hidden in [".a.parquet", "_b.parquet", ".folder/c.parquet", "_temporary/d.parquet"] {
        write(&root.path().join(hidden), &[("id", integers(&[2]))]);
    }
    fs::write(root.path().join("_SUCCESS"), "").unwrap();
    assert_eq!(rows(&session(open_folder(root.path()).await.unwrap()), "SELECT * FROM t").await, ["1"]);

    let named = open_folder(&root.path().join("_b.parquet")).await.unwrap();
    assert_eq!(rows(&session(named), "SELECT * FROM t").await, ["2"]);
}

#[tokio::test]
async fn a_path_is_not_a_pattern() {
    let root = TempDir::new().unwrap();
    write(&root.path().join("run[1]/part.parquet"), &[("id", integers(&[1]))]);
    write(&root.path().join("run1/part.parquet"), &[("id", integers(&[2]))]);
    for path in ["run[1]", "run[1]/part.parquet"] {
        let context = session(open_folder(&root.path().join(path)).await.unwrap());
        assert_eq!(rows(&context, "SELECT * FROM t").await, ["1"]);
    }
}

#[tokio::test]
async fn columns_are_matched_by_name_and_strings_are_views() {
    let root = TempDir::new().unwrap();
    let bytes: ArrayRef = Arc::new(BinaryArray::from(vec![&b"\x01"[..]]));
    write(&root.path().join("1.parquet"), &[("a", integers(&[1])), ("b", texts(&["x"]))]);
    write(&root.path().join("2.parquet"), &[("c", bytes), ("a", integers(&[2]))]);
    let folder = open_folder(root.path()).await.unwrap();

    let schema = folder.schema();
    let fields: Vec<_> = schema
        .fields()
        .iter()
        .map(|field| (field.name().as_str(), field.data_type().clone(), field.is_nullable()))
        .collect();
    assert_eq!(
        fields,
        [("a", DataType::Int64, false), ("b", DataType::Utf8View, true), ("c", DataType::BinaryView, true)]
    );
    assert_eq!(folder.statistics().unwrap().num_rows, Precision::Exact(2));

    let context = session(folder);
    assert_eq!(rows(&context, "SELECT * FROM t").await, ["1,x,null", "2,null,01"]);
    assert_eq!(rows(&context, "SELECT a FROM t WHERE b IS NULL").await, ["2"]);
    assert_eq!(rows(&context, "SELECT a FROM t WHERE b <> 'y'").await, ["1"]);
}

#[tokio::test]
async fn a_folder_keeps_the_files_that_it_was_opened_with() {
    let root = TempDir::new().unwrap();
    write(&root.path().join("1.parquet"), &[("id", integers(&[1]))]);
    let context = session(open_folder(root.path()).await.unwrap());

    write(&root.path().join("2.parquet"), &[("id", integers(&[2]))]);
    assert_eq!(rows(&context, "SELECT * FROM t").await, ["1"]);
    assert_eq!(rows(&context, "SELECT * FROM t WHERE id > 0").await, ["1"]);

    write(&root.path().join("1.parquet"), &[("id", integers(&[1, 3, 5]))]);
    let answer = async { context.sql("SELECT * FROM t").await?.collect().await };
    assert!(answer.await.unwrap_err().to_string().contains("1.parquet"));
}

#[tokio::test]
async fn what_is_not_one_table_fails_to_open() {
    let root = TempDir::new().unwrap();
    assert!(matches!(open_folder(root.path()).await, Err(DataFusionError::Plan(_))));
    assert!(matches!(open_folder(&root.path().join("missing")).await, Err(DataFusionError::Plan(_))));

    write(&root.path().join("1.parquet"), &[("a", integers(&[1]))]);
    write(&root.path().join("2.parquet"), &[("a", texts(&["x"]))]);
    let Err(DataFusionError::Plan(conflict)) = open_folder(root.path()).await else {
        panic!("a column with two types is an error of planning");
    };
    assert!(conflict.contains("1.parquet") && conflict.contains("2.parquet"), "{conflict}");

    fs::write(root.path().join("2.parquet"), "this is not a Parquet file").unwrap();
    let Err(DataFusionError::External(damage)) = open_folder(root.path()).await else {
        panic!("damage is pagehop's own error");
    };
    assert_eq!(damage.downcast_ref::<pagehop::Error>().unwrap().kind(), ErrorKind::Corrupt);
}

#[tokio::test]
async fn a_table_opens_at_a_revision() {
    let storage = Storage::default();
    let cases = [
        ("orders", Revision::latest(), "latest"),
        ("orders", Revision::snapshot(2), "snapshot-2"),
        ("events", Revision::tag("launch"), "tag-launch"),
    ];
    for (name, revision, answer) in cases {
        let folder = sample(&format!("{name}/table"));
        let table = PaimonTable::open(&storage, folder.as_path(), &revision).await.unwrap();
        let expected = expected_rows(&format!("{name}/expected/{answer}.parquet")).await;
        assert_eq!(rows(&session(table), "SELECT * FROM t").await, expected);
    }

    let missing =
        PaimonTable::open(&storage, sample("orders/table").as_path(), &Revision::snapshot(99)).await;
    let Err(DataFusionError::External(error)) = missing else { panic!("there is no snapshot 99") };
    assert_eq!(error.downcast_ref::<pagehop::Error>().unwrap().kind(), ErrorKind::InvalidArgument);
}

#[tokio::test]
async fn a_catalog_finds_the_tables_that_exist_now() {
    let warehouse = TempDir::new().unwrap();
    let catalog = PaimonCatalog::new(&Storage::default(), warehouse.path());
    copy_folder(&sample("totals/table"), &warehouse.path().join("shop.db/totals"));

    assert_eq!(catalog.schema_names(), ["shop"]);
    let shop = catalog.schema("shop").unwrap();
    assert_eq!(shop.table_names(), ["totals"]);
    assert!(shop.table_exist("totals"));
    assert!(!shop.table_exist("missing"));
    assert!(shop.table("missing").await.unwrap().is_none());
    assert_eq!(shop.table_type("totals").await.unwrap(), Some(TableType::Base));

    let context = SessionContext::new();
    context.register_catalog("lake", Arc::new(catalog));
    let expected = expected_rows("totals/expected/latest.parquet").await;
    assert_eq!(rows(&context, "SELECT * FROM lake.shop.totals").await, expected);
}

#[tokio::test]
async fn explain_analyze_has_the_documented_metrics() {
    let file = open_folder(&sample("orders/expected/latest.parquet")).await.unwrap();
    let plan = rows(&session(file), "EXPLAIN ANALYZE SELECT * FROM t").await.concat();
    let metrics = [
        "bytes_read",
        "requests",
        "retries",
        "row_groups_read",
        "row_groups_skipped",
        "pages_read",
        "pages_skipped",
        "rows_deleted",
        "rows_dropped_by_joins",
        "memory_reserved",
    ];
    for metric in metrics {
        assert!(plan.contains(&format!("{metric}=")), "{metric} in {plan}");
    }
}
