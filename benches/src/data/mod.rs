//! The files that are read, made when first needed and then kept.

mod all;
mod synthetic;
mod text;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use tpchgen::generators::{CustomerGenerator, LineItemGenerator, OrderGenerator, PartGenerator};
use tpchgen_arrow::{CustomerArrow, LineItemArrow, OrderArrow, PartArrow};

pub use self::all::make_all;
use crate::peers::python;
use crate::process::run;

/// `lineitem` at scale factor 1, with each codec.
pub const LINEITEM_FILES: [&str; 3] = ["lineitem-none", "lineitem-snappy", "lineitem-zstd"];

/// What Paimon writes by default: row groups of about 128 MiB, and pages of 20,000 rows.
const GROUP_ROWS: usize = 3_000_000;
const PAGE_ROWS: usize = 20_000;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>>>;

/// A path within the `benches` folder of the checkout.
pub(crate) fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn folder() -> PathBuf {
    std::env::var_os("PAGEHOP_BENCH_DATA").map_or_else(|| in_crate("../target/bench-data"), PathBuf::from)
}

/// The file called `table-variant`, such as `lineitem-zstd`. A variant is a codec or a writer.
pub fn file(name: &str) -> Result<PathBuf> {
    made_once(&format!("{name}.parquet"), |draft| make_file(name, draft))
}

/// A Paimon table that Java writes from `lineitem`. `paimon/run` lists the kinds.
pub(crate) fn table(kind: &str) -> Result<PathBuf> {
    made_once(&format!("paimon-{kind}"), |draft| {
        let mut java = Command::new(in_crate("paimon/run"));
        java.args(["write", kind]).arg(file("lineitem-rust")?).arg(draft);
        run(&mut java)
    })
}

/// The like of the table `runs-5`, as pypaimon writes it.
pub(crate) fn table_by_pypaimon() -> Result<PathBuf> {
    made_once("pypaimon-runs-5", |draft| python::write_with_pypaimon(&file("lineitem-rust")?, draft))
}

/// `lineitem` as a folder of Parquet files. `python/writers.py` has the layouts, such as `hive-1000`.
pub(crate) fn parquet_folder(layout: &str) -> Result<PathBuf> {
    made_once(&format!("lineitem-{layout}"), |draft| python::rewrite(layout, &file("lineitem-zstd")?, draft))
}

/// A file or folder of the data folder. It is made under another name, so that none is ever half there.
fn made_once(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let path = folder().join(name);
    if path.exists() {
        return Ok(path);
    }
    eprintln!("writing {}", path.display());
    fs::create_dir_all(folder())?;
    let draft = path.with_extension("draft");
    if draft.is_dir() {
        fs::remove_dir_all(&draft)?;
    }
    make(&draft).with_context(|| format!("cannot make {name}"))?;
    fs::rename(draft, &path)?;
    Ok(path)
}

fn make_file(name: &str, path: &Path) -> Result<()> {
    let (table, variant) = name.split_once('-').context("a name is table-variant")?;
    let zstd_at = |level| ZstdLevel::try_new(level).map(|level| paimon_layout(Compression::ZSTD(level)));
    let zstd = zstd_at(1)?;
    let source = || file(&format!("{table}-rust"));
    match variant {
        "zstd" | "snappy" | "none" if table == "lineitem" && python::has("pyarrow") => {
            python::rewrite(variant, &source()?, path)
        }
        "zstd" | "rust" => write(table, zstd, path),
        "zstd3" => write(table, zstd_at(3)?, path),
        "zstd9" => write(table, zstd_at(9)?, path),
        "snappy" => write(table, paimon_layout(Compression::SNAPPY), path),
        "none" => write(table, paimon_layout(Compression::UNCOMPRESSED), path),
        "onegroup" => write(table, zstd.set_max_row_group_row_count(None), path),
        "duckdb" | "tpchgen" => python::rewrite(variant, &source()?, path),
        "java" => rewrite_with_java(&source()?, path),
        _ => bail!("unknown variant"),
    }
}

fn paimon_layout(codec: Compression) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(codec)
        .set_max_row_group_row_count(Some(GROUP_ROWS))
        .set_data_page_row_count_limit(PAGE_ROWS)
        // The writer looks at a page's limit only between batches.
        .set_write_batch_size(PAGE_ROWS / 20)
}

fn write(table: &str, properties: WriterPropertiesBuilder, path: &Path) -> Result<()> {
    let mut batches = generate(table)?.peekable();
    let Some(Ok(first)) = batches.peek() else { bail!("the table has no rows") };
    // Paimon's columns are nullable unless declared otherwise, so its pages carry levels.
    let schema = Arc::new(all_nullable(first.schema_ref()));

    let properties = layout_of(table, properties).build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(File::create(path)?, schema.clone(), options)?;
    for batch in batches {
        writer.write(&RecordBatch::try_new(schema.clone(), batch?.columns().to_vec())?)?;
    }
    writer.close()?;
    Ok(())
}

fn generate(table: &str) -> Result<Batches> {
    Ok(match table {
        "lineitem" => Box::new(LineItemArrow::new(LineItemGenerator::new(1.0, 1, 1))),
        "lineitem10" => Box::new(LineItemArrow::new(LineItemGenerator::new(10.0, 1, 1))),
        "orders" => Box::new(OrderArrow::new(OrderGenerator::new(1.0, 1, 1))),
        "part" => Box::new(PartArrow::new(PartGenerator::new(1.0, 1, 1))),
        "customer" => Box::new(CustomerArrow::new(CustomerGenerator::new(1.0, 1, 1))),
        "nulls" | "encodings" => Box::new(synthetic::with_nulls()),
        "list" => Box::new(synthetic::with_list()),
        "text" => Box::new(text::requests()),
        "wide" => Box::new(synthetic::wide()),
        _ => bail!("unknown table"),
    })
}

/// Adds what is particular to a table.
fn layout_of(table: &str, properties: WriterPropertiesBuilder) -> WriterPropertiesBuilder {
    match table {
        "wide" => properties.set_max_row_group_row_count(Some(10_000)).set_data_page_row_count_limit(2000),
        "encodings" => properties
            .set_dictionary_enabled(false)
            .set_column_encoding("code".into(), Encoding::DELTA_BINARY_PACKED)
            .set_column_encoding("key".into(), Encoding::DELTA_BINARY_PACKED)
            .set_column_encoding("measure".into(), Encoding::BYTE_STREAM_SPLIT)
            .set_column_encoding("label".into(), Encoding::DELTA_BYTE_ARRAY)
            .set_column_encoding("note".into(), Encoding::DELTA_LENGTH_BYTE_ARRAY),
        _ => properties,
    }
}

fn all_nullable(schema: &Schema) -> Schema {
    let fields =
        schema.fields().iter().map(|field| Field::new(field.name(), field.data_type().clone(), true));
    Schema::new(fields.collect::<Vec<_>>())
}

fn rewrite_with_java(source: &Path, target: &Path) -> Result<()> {
    let jars = std::path::absolute(folder().join("jars"))?;
    let mut maven = Command::new("mvn");
    maven.args(["-q", "dependency:copy-dependencies", "-f"]).arg(in_crate("java/pom.xml"));
    maven.arg(format!("-DoutputDirectory={}", jars.display()));
    run(&mut maven)?;

    let mut java = Command::new("java");
    java.arg("-cp").arg(jars.join("*")).arg(in_crate("java/Rewrite.java")).args([source, target]);
    run(&mut java)
}
