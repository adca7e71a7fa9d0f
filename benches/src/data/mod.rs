//! The files that are read, made when first needed and then kept.

mod synthetic;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use tpchgen::generators::{CustomerGenerator, LineItemGenerator, OrderGenerator, PartGenerator};
use tpchgen_arrow::{CustomerArrow, LineItemArrow, OrderArrow, PartArrow};

use crate::peers::python;

/// What Paimon writes by default: row groups of about 128 MiB, and pages of 20,000 rows.
const GROUP_ROWS: usize = 3_000_000;
const PAGE_ROWS: usize = 20_000;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>>>;

pub(crate) fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn folder() -> PathBuf {
    std::env::var_os("PAGEHOP_BENCH_DATA").map_or_else(|| in_crate("../target/bench-data"), PathBuf::from)
}

/// The file called `table-variant`, such as `lineitem-zstd`. A variant is a codec or a writer.
pub fn file(name: &str) -> Result<PathBuf> {
    let path = folder().join(format!("{name}.parquet"));
    if !path.exists() {
        eprintln!("writing {}", path.display());
        fs::create_dir_all(folder())?;
        let draft = path.with_extension("draft");
        make(name, &draft).with_context(|| format!("cannot make {name}"))?;
        fs::rename(draft, &path)?;
    }
    Ok(path)
}

/// A Paimon table that Java writes from `lineitem`. `paimon/run` lists the kinds.
pub fn table(kind: &str) -> Result<PathBuf> {
    let path = folder().join(format!("paimon-{kind}"));
    if !path.exists() {
        eprintln!("writing {}", path.display());
        let draft = path.with_extension("draft");
        drop(fs::remove_dir_all(&draft));
        let written = Command::new(in_crate("paimon/run"))
            .args(["write", kind])
            .args([&file("lineitem-rust")?, &draft])
            .status();
        ensure!(written?.success(), "Java could not write {kind}");
        fs::rename(draft, &path)?;
    }
    Ok(path)
}

fn make(name: &str, path: &Path) -> Result<()> {
    let (table, variant) = name.split_once('-').context("a name is table-variant")?;
    let paimon = |codec| {
        let properties =
            WriterProperties::builder().set_max_row_group_row_count(Some(GROUP_ROWS)).set_compression(codec);
        properties.set_data_page_row_count_limit(PAGE_ROWS).set_write_batch_size(PAGE_ROWS / 20)
    };
    let zstd = paimon(Compression::ZSTD(ZstdLevel::try_new(1)?));
    let source = || file(&format!("{table}-rust"));
    match variant {
        "zstd" | "snappy" | "none" if table == "lineitem" && python::has("pyarrow") => {
            python::rewrite(variant, &source()?, path)
        }
        "zstd" | "rust" => write(table, zstd, path),
        "snappy" => write(table, paimon(Compression::SNAPPY), path),
        "none" => write(table, paimon(Compression::UNCOMPRESSED), path),
        "onegroup" => write(table, zstd.set_max_row_group_row_count(None), path),
        "duckdb" | "tpchgen" => python::rewrite(variant, &source()?, path),
        "java" => rewrite_with_java(&source()?, path),
        _ => bail!("unknown variant"),
    }
}

fn write(table: &str, mut properties: WriterPropertiesBuilder, path: &Path) -> Result<()> {
    let batches: Batches = match table {
        "lineitem" => Box::new(LineItemArrow::new(LineItemGenerator::new(1.0, 1, 1))),
        "lineitem10" => Box::new(LineItemArrow::new(LineItemGenerator::new(10.0, 1, 1))),
        "orders" => Box::new(OrderArrow::new(OrderGenerator::new(1.0, 1, 1))),
        "part" => Box::new(PartArrow::new(PartGenerator::new(1.0, 1, 1))),
        "customer" => Box::new(CustomerArrow::new(CustomerGenerator::new(1.0, 1, 1))),
        "nulls" => Box::new(synthetic::with_nulls()),
        "list" => Box::new(synthetic::with_list()),
        "wide" => {
            properties =
                properties.set_max_row_group_row_count(Some(10_000)).set_data_page_row_count_limit(2000);
            Box::new(synthetic::wide())
        }
        "encodings" => {
            properties = properties
                .set_dictionary_enabled(false)
                .set_column_encoding("code".into(), Encoding::DELTA_BINARY_PACKED)
                .set_column_encoding("key".into(), Encoding::DELTA_BINARY_PACKED)
                .set_column_encoding("measure".into(), Encoding::BYTE_STREAM_SPLIT)
                .set_column_encoding("label".into(), Encoding::DELTA_BYTE_ARRAY)
                .set_column_encoding("note".into(), Encoding::DELTA_LENGTH_BYTE_ARRAY);
            Box::new(synthetic::with_nulls())
        }
        _ => bail!("unknown table"),
    };
    let mut batches = batches.peekable();
    let Some(Ok(first)) = batches.peek() else { bail!("the table has no rows") };
    // Paimon's columns are nullable unless declared otherwise, so its pages carry levels.
    let fields = first
        .schema_ref()
        .fields()
        .iter()
        .map(|field| Field::new(field.name(), field.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let options =
        ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(File::create(path)?, schema.clone(), options)?;
    for batch in batches {
        writer.write(&RecordBatch::try_new(schema.clone(), batch?.columns().to_vec())?)?;
    }
    Ok(writer.close().map(drop)?)
}

fn rewrite_with_java(source: &Path, target: &Path) -> Result<()> {
    let jars = std::path::absolute(folder().join("jars"))?;
    let mut maven = Command::new("mvn");
    maven.args(["-q", "dependency:copy-dependencies", "-f"]).arg(in_crate("java/pom.xml"));
    ensure!(maven.arg(format!("-DoutputDirectory={}", jars.display())).status()?.success(), "Maven failed");
    let mut java = Command::new("java");
    java.arg("-cp").arg(jars.join("*")).arg(in_crate("java/Rewrite.java")).args([source, target]);
    ensure!(java.status()?.success(), "Java failed");
    Ok(())
}
