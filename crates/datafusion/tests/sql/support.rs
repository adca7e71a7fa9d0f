//! Files to query, and sessions to compare.

#[path = "../../../../format-tests/tests/format/support/server.rs"]
#[allow(dead_code, reason = "the format tests use more of it")]
pub(crate) mod server;

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::datasource::MemTable;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::physical_plan::{ExecutionPlan, collect, displayable};
use datafusion::prelude::{SessionConfig, SessionContext};
use pagehop::Storage;
use pagehop_datafusion::ParquetFolder;
use tempfile::TempDir;

pub(crate) const PAGE_ROWS: usize = 1000;

pub(crate) fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

pub(crate) fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

/// A rising `id`, a `scattered` permutation of it, and a `note`.
pub(crate) fn numbered(rows: i64) -> RecordBatch {
    let notes = StringViewArray::from_iter_values((0..rows).map(|id| format!("note {id}")));
    let scattered = integers((0..rows).map(|id| id * 7919 % rows));
    batch([("id", integers(0..rows)), ("scattered", scattered), ("note", Arc::new(notes))])
}

pub(crate) fn write(path: &Path, batch: &RecordBatch) {
    let properties = WriterProperties::builder().set_data_page_row_count_limit(PAGE_ROWS);
    write_with(path, batch, properties.set_write_batch_size(PAGE_ROWS).build());
}

pub(crate) fn write_with(path: &Path, batch: &RecordBatch, properties: WriterProperties) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

/// Makes one split of a small table.
pub(crate) fn undivided() -> SessionConfig {
    SessionConfig::new().with_target_partitions(1)
}

/// Divides even small tables.
pub(crate) fn partitions(count: usize) -> SessionConfig {
    SessionConfig::new().with_target_partitions(count).with_repartition_file_min_size(1)
}

pub(crate) async fn register(context: &SessionContext, name: &str, folder: &Path) {
    let folder = ParquetFolder::open(&Storage::default(), folder).await.unwrap();
    context.register_table(name, Arc::new(folder)).unwrap();
}

/// The same rows as the table `t` of two sessions: in a file under pagehop, and in memory.
pub(crate) struct Twins {
    pub(crate) pagehop: SessionContext,
    pub(crate) memory: SessionContext,
    pub(crate) folder: TempDir,
}

impl Twins {
    pub(crate) async fn new(rows: RecordBatch, config: SessionConfig) -> Self {
        let folder = TempDir::new().unwrap();
        write(&folder.path().join("t.parquet"), &rows);
        let pagehop = SessionContext::new_with_config(config.clone());
        register(&pagehop, "t", folder.path()).await;
        let memory = SessionContext::new_with_config(config);
        memory.register_batch("t", rows).unwrap();
        Self { pagehop, memory, folder }
    }

    /// Gives both a table that pagehop has no part in.
    pub(crate) fn add(&self, name: &str, rows: RecordBatch) {
        let table = Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]]).unwrap());
        for context in [&self.pagehop, &self.memory] {
            context.register_table(name, table.clone()).unwrap();
        }
    }

    /// Runs a query in both, insists on one answer, and returns pagehop's.
    pub(crate) async fn agree(&self, sql: &str) -> Run {
        let found = run(&self.pagehop, sql).await;
        let expected = run(&self.memory, sql).await;
        assert_eq!(found.rows, expected.rows, "{sql}\n{}", found.plan_text());
        found
    }
}

pub(crate) struct Run {
    /// Sorted, each with its values between commas.
    pub(crate) rows: Vec<String>,
    pub(crate) plan: Arc<dyn ExecutionPlan>,
}

pub(crate) async fn run(context: &SessionContext, sql: &str) -> Run {
    let plan = context.sql(sql).await.expect(sql).create_physical_plan().await.expect(sql);
    let options = FormatOptions::new().with_null("null");
    let mut rows = Vec::new();
    for batch in collect(plan.clone(), context.task_ctx()).await.expect(sql) {
        let formatter = |column| ArrayFormatter::try_new(column, &options).unwrap();
        let columns: Vec<_> = batch.columns().iter().map(|column| formatter(column.as_ref())).collect();
        for row in 0..batch.num_rows() {
            let values: Vec<_> = columns.iter().map(|column| column.value(row).to_string()).collect();
            rows.push(values.join(","));
        }
    }
    rows.sort();
    Run { rows, plan }
}

pub(crate) async fn error(context: &SessionContext, sql: &str) -> String {
    async { context.sql(sql).await?.collect().await }.await.expect_err(sql).to_string()
}

impl Run {
    pub(crate) fn plan_text(&self) -> String {
        displayable(self.plan.as_ref()).indent(true).to_string()
    }

    /// The sum of a metric over the whole plan.
    pub(crate) fn count(&self, metric: &str) -> usize {
        fn count(plan: &Arc<dyn ExecutionPlan>, metric: &str) -> usize {
            let own = plan.metrics().and_then(|metrics| metrics.sum_by_name(metric));
            let below: usize = plan.children().into_iter().map(|child| count(child, metric)).sum();
            own.map_or(0, |value| value.as_usize()) + below
        }
        count(&self.plan, metric)
    }
}
