//! Which files make up a folder, and how their schemas are merged.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{Int32Array, StringArray};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::parquet::data_type::{Int96, Int96Type};
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties};
use datafusion::parquet::file::writer::SerializedFileWriter;
use datafusion::parquet::schema::parser::parse_message_type;
use datafusion::physical_plan::{ExecutionPlanProperties, collect_partitioned};
use datafusion::prelude::SessionContext;
use pagehop::Storage;
use pagehop_datafusion::ParquetFolder;
use tempfile::TempDir;

use crate::support::{batch, error, integers, numbered, partitions, register, run, write, write_with};

async fn session(folder: &Path) -> SessionContext {
    let context = SessionContext::new_with_config(partitions(3));
    register(&context, "t", folder).await;
    context
}

async fn refusal(folder: &Path) -> String {
    ParquetFolder::open(&Storage::default(), folder).await.unwrap_err().to_string()
}

#[tokio::test]
async fn subfolders_are_read_and_hidden_names_are_not() {
    let folder = TempDir::new().unwrap();
    let names = ["a.parquet", "year=2024/000000_0", "_temporary/b.parquet", ".c.parquet"];
    for (name, id) in names.into_iter().zip(1..) {
        write(&folder.path().join(name), &batch([("id", integers([id]))]));
    }
    fs::write(folder.path().join("_SUCCESS"), "").unwrap();
    assert_eq!(run(&session(folder.path()).await, "SELECT * FROM t").await.rows, ["1", "2"]);
    assert_eq!(run(&session(&folder.path().join("a.parquet")).await, "SELECT * FROM t").await.rows, ["1"]);
}

#[tokio::test]
async fn a_name_that_a_file_has_twice_fails_only_the_queries_that_use_it() {
    let folder = TempDir::new().unwrap();
    let twice = batch([("v", integers([1])), ("id", integers([7])), ("v", integers([2]))]);
    write(&folder.path().join("1.parquet"), &twice);
    let context = session(folder.path()).await;
    assert_eq!(run(&context, "SELECT id FROM t").await.rows, ["7"]);
    for query in ["SELECT v FROM t", "SELECT id FROM t WHERE v = 2"] {
        let message = error(&context, query).await;
        assert!(message.contains("1.parquet") && message.contains("several columns named"), "{message}");
    }
}

#[tokio::test]
async fn a_column_that_a_file_lacks_is_null_there() {
    let folder = TempDir::new().unwrap();
    write(&folder.path().join("1.parquet"), &batch([("a", integers([1])), ("b", integers([10]))]));
    write(&folder.path().join("2.parquet"), &batch([("c", integers([200])), ("a", integers([2]))]));
    let context = session(folder.path()).await;
    assert_eq!(run(&context, "SELECT * FROM t").await.rows, ["1,10,null", "2,null,200"]);
    assert_eq!(run(&context, "SELECT c FROM t").await.rows, ["200", "null"]);
    let cases: [(_, &[_]); 5] = [
        ("b IS NULL", &["2"]),
        ("b IS NOT NULL", &["1"]),
        ("b <> 5", &["1"]),
        ("b NOT IN (1, 2, 3, 4, 5)", &["1"]),
        ("b = 10 OR c = 200", &["1", "2"]),
    ];
    for (filter, expected) in cases {
        assert_eq!(
            run(&context, &format!("SELECT a FROM t WHERE {filter}")).await.rows,
            expected,
            "{filter}"
        );
    }
}

#[tokio::test]
async fn a_column_takes_the_widest_of_its_types() {
    let folder = TempDir::new().unwrap();
    write(&folder.path().join("1.parquet"), &batch([("a", Arc::new(Int32Array::from(vec![1, 2])))]));
    write(&folder.path().join("2.parquet"), &batch([("a", integers([1 << 40]))]));
    let context = session(folder.path()).await;
    assert_eq!(context.table_provider("t").await.unwrap().schema().field(0).data_type(), &DataType::Int64);
    assert_eq!(run(&context, "SELECT a FROM t WHERE a > 1").await.rows, ["1099511627776", "2"]);
    assert_eq!(run(&context, "SELECT a FROM t WHERE a < 2").await.rows, ["1"]);
    assert_eq!(run(&context, "SELECT count(*) FROM t WHERE a < 5000000000").await.rows, ["2"]);
}

#[tokio::test]
async fn a_folder_that_is_not_one_table_is_refused() {
    let folder = TempDir::new().unwrap();
    assert!(refusal(folder.path()).await.contains("no Parquet file"));
    assert!(refusal(&folder.path().join("missing")).await.contains("no Parquet file"));

    write(&folder.path().join("1.parquet"), &batch([("a", integers([1]))]));
    write(&folder.path().join("2.parquet"), &batch([("a", Arc::new(StringArray::from(vec!["2"])))]));
    let message = refusal(folder.path()).await;
    assert!(
        ["Int64", "1.parquet", "Utf8", "2.parquet"].iter().all(|part| message.contains(part)),
        "{message}"
    );

    fs::write(folder.path().join("2.parquet"), "cut short").unwrap();
    assert!(refusal(folder.path()).await.contains("2.parquet"));
}

#[tokio::test]
async fn a_file_that_has_grown_since_opening_is_an_error() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("t.parquet");
    write(&path, &numbered(10));
    let sessions = [session(folder.path()).await, session(&path).await];
    write(&path, &numbered(20));
    for context in sessions {
        assert!(error(&context, "SELECT id FROM t").await.contains("t.parquet"));
    }
}

#[tokio::test]
async fn every_row_is_read_once_however_the_files_are_divided() {
    let folder = TempDir::new().unwrap();
    let groups = |rows| WriterProperties::builder().set_max_row_group_row_count(Some(rows));
    let unindexed =
        groups(700).set_statistics_enabled(EnabledStatistics::Chunk).set_offset_index_disabled(true);
    let layouts =
        [(0..0, groups(10)), (0..1001, groups(10)), (1001..6000, groups(4000)), (6000..9000, unindexed)];
    for (number, (ids, layout)) in layouts.into_iter().enumerate() {
        let path = folder.path().join(format!("{number}.parquet"));
        write_with(&path, &batch([("id", integers(ids))]), layout.build());
    }
    for count in [1, 2, 7] {
        let context = SessionContext::new_with_config(partitions(count));
        register(&context, "t", folder.path()).await;
        let run = run(&context, "SELECT count(DISTINCT id), count(id), sum(id) FROM t").await;
        assert_eq!(run.rows, ["9000,9000,40495500"]);
        assert!(run.plan_text().contains(&format!("partitions={count}, shares")), "{}", run.plan_text());
    }
}

#[tokio::test]
async fn partitions_get_equal_parts_of_a_file_whose_row_groups_are_not() {
    let folder = TempDir::new().unwrap();
    let layout = WriterProperties::builder().set_max_row_group_row_count(Some(50_000));
    write_with(&folder.path().join("t.parquet"), &numbered(60_000), layout.build());
    for count in [2, 3, 4] {
        let context = SessionContext::new_with_config(partitions(count));
        register(&context, "t", folder.path()).await;
        let plan = context.sql("SELECT id FROM t").await.unwrap().create_physical_plan().await.unwrap();
        assert_eq!(plan.output_partitioning().partition_count(), count);
        for batches in collect_partitioned(plan, context.task_ctx()).await.unwrap() {
            let rows: usize = batches.iter().map(|batch| batch.num_rows()).sum();
            assert_eq!(rows, 60_000 / count);
        }
    }
}

#[tokio::test]
async fn an_int96_overflow_names_the_method_that_avoids_it() {
    const JULIAN_DAY_IN_9999: u32 = 5_373_484;
    let folder = TempDir::new().unwrap();
    let file = fs::File::create(folder.path().join("1.parquet")).unwrap();
    let schema = parse_message_type("message m { required int96 moment; }").unwrap();
    let mut writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let last_day = Int96::from(vec![0, 0, JULIAN_DAY_IN_9999]);
    column.typed::<Int96Type>().write_batch(&[last_day], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();

    let context = session(folder.path()).await;
    let message = error(&context, "SELECT moment FROM t").await;
    assert!(message.contains("a coarser INT96 unit with ParquetFolder::with_int96_unit"), "{message}");

    let files = ParquetFolder::open(&Storage::default(), folder.path()).await.unwrap();
    let in_micros = files.with_int96_unit(TimeUnit::Microsecond).await.unwrap();
    context.register_table("micros", Arc::new(in_micros)).unwrap();
    assert_eq!(run(&context, "SELECT moment FROM micros").await.rows, ["9999-12-31T00:00:00"]);
}
