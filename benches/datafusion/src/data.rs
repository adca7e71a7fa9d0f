//! TPC-H's tables, made when first needed and then kept.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::arrow::record_batch::RecordBatchReader;
use datafusion::parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use datafusion::parquet::basic::{Compression, ZstdLevel};
use datafusion::parquet::file::properties::WriterProperties;
use tpchgen::generators as rows;
use tpchgen_arrow as arrow;

/// As `parquet` writes by default. Longer row groups would keep DataFusion's own reader from using every core.
const GROUP_ROWS: usize = 1 << 20;
const PAGE_ROWS: usize = 20_000;

pub(crate) struct Table {
    pub(crate) name: &'static str,
    primary_key: &'static str,
    generate: fn(scale: f64) -> Box<dyn RecordBatchReader>,
}

impl Table {
    pub(crate) fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.parquet", self.name))
    }
}

macro_rules! table {
    ($name:literal, $primary_key:literal, $batches:ident, $rows:ident) => {
        Table {
            name: $name,
            primary_key: $primary_key,
            generate: |scale| Box::new(arrow::$batches::new(rows::$rows::new(scale, 1, 1))),
        }
    };
}

pub(crate) const TABLES: [Table; 8] = [
    table!("customer", "c_custkey", CustomerArrow, CustomerGenerator),
    table!("lineitem", "l_orderkey,l_linenumber", LineItemArrow, LineItemGenerator),
    table!("nation", "n_nationkey", NationArrow, NationGenerator),
    table!("orders", "o_orderkey", OrderArrow, OrderGenerator),
    table!("part", "p_partkey", PartArrow, PartGenerator),
    table!("partsupp", "ps_partkey,ps_suppkey", PartSuppArrow, PartSuppGenerator),
    table!("region", "r_regionkey", RegionArrow, RegionGenerator),
    table!("supplier", "s_suppkey", SupplierArrow, SupplierGenerator),
];

/// A scattered tenth of each table, but no nation or region, without which whole queries would be empty.
fn is_deleted(position: u64) -> bool {
    const NATIONS: u64 = 25;
    let hash = position.wrapping_mul(position).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    position >= NATIONS && hash.is_multiple_of(10)
}

pub(crate) fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub(crate) struct Data {
    scale: f64,
    root: PathBuf,
}

impl Data {
    pub(crate) fn new(scale: f64) -> Self {
        let all = match std::env::var_os("PAGEHOP_BENCH_DATA") {
            Some(folder) => PathBuf::from(folder),
            None => in_crate("../../target/bench-data"),
        };
        Self { scale, root: all.join(format!("tpch-{scale}")) }
    }

    /// A folder with a file `<table>.parquet` for each table.
    pub(crate) fn files(&self) -> Result<PathBuf> {
        self.files_of("all", |_| true)
    }

    /// The same with the rows that the warehouse's deletes leave.
    pub(crate) fn surviving_files(&self) -> Result<PathBuf> {
        self.files_of("surviving", |position| !is_deleted(position))
    }

    /// The database `tpch`, to which Java Paimon has written all rows, and then deleted some.
    pub(crate) fn warehouse(&self) -> Result<PathBuf> {
        let all = self.files()?;
        let deleted = self.files_of("deleted", is_deleted)?;
        self.folder("warehouse", |draft| {
            let mut java = Command::new(in_crate("../paimon/run"));
            java.arg("database").args([&all, &deleted, &draft.join("tpch.db")]);
            java.args(TABLES.map(|table| format!("{}:{}", table.name, table.primary_key)));
            ensure!(java.status()?.success(), "Java Paimon failed; --no-paimon does without it");
            Ok(())
        })
    }

    fn files_of(&self, name: &str, is_wanted: fn(u64) -> bool) -> Result<PathBuf> {
        self.folder(name, |draft| {
            for table in &TABLES {
                write((table.generate)(self.scale), is_wanted, &table.path_in(draft))?;
            }
            Ok(())
        })
    }

    /// Fills a draft and renames it, so that an interrupted run leaves no half-made folder.
    fn folder(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.root.join(name);
        if !folder.exists() {
            eprintln!("writing {}", folder.display());
            fs::create_dir_all(&self.root)?;
            let draft = tempfile::tempdir_in(&self.root)?;
            fill(draft.path()).with_context(|| format!("cannot make {}", folder.display()))?;
            fs::rename(draft.keep(), &folder)?;
        }
        Ok(folder.canonicalize()?)
    }
}

fn write(batches: Box<dyn RecordBatchReader>, is_wanted: fn(u64) -> bool, path: &Path) -> Result<()> {
    // Paimon's columns are nullable unless declared otherwise, so its pages carry levels.
    let nullable = |field: &Arc<Field>| Field::new(field.name(), field.data_type().clone(), true);
    let schema = Arc::new(Schema::new(batches.schema().fields().iter().map(nullable).collect::<Vec<_>>()));
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_max_row_group_row_count(Some(GROUP_ROWS))
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_write_batch_size(PAGE_ROWS / 20);
    let options =
        ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(File::create(path)?, schema.clone(), options)?;
    let mut positions = 0..;
    for batch in batches {
        let batch = RecordBatch::try_new(schema.clone(), batch?.columns().to_vec())?;
        let wanted: BooleanArray = positions.by_ref().take(batch.num_rows()).map(is_wanted).collect();
        writer.write(&filter_record_batch(&batch, &wanted)?)?;
    }
    writer.close()?;
    Ok(())
}
