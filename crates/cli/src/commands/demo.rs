//! `demo`: writes a small TPC-H file and unpacks a Paimon table, and shows what scans of them skip.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;
use std::{env, fs, iter};

use arrow_array::{
    ArrayRef, Date32Array, Decimal128Array, Int64Array, RecordBatch, RecordBatchReader, StringArray,
};
use include_dir::{Dir, include_dir};
use pagehop::report::Annotations;
use pagehop::roaring::RoaringBitmap;
use pagehop::{ParquetFile, ScanOptions, Table, col};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use tpchgen::distribution::Distributions;
use tpchgen::generators::{LineItem, LineItemGenerator};
use tpchgen::text::TextPool;

use super::explain::{write_file_plan, write_table_plan};
use crate::failure::Result;
use crate::output::{Destination, Draft, Format, PathsInUse};
use crate::text::{count, percent, size};

const SCALE_FACTOR: f64 = 0.1;
const PAGE_ROWS: usize = 10_000;
/// The standard pool that comments are cut from has 300 MB, which takes seconds to make.
const TEXT_POOL_BYTES: i32 = 4 << 20;
const ROWS_SHOWN: usize = 4;
/// Written by Java Paimon: `format-tests/paimon/generate --samples`.
static ORDERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/demo-table");

pub(crate) fn demo(keep: Option<&Path>, out: &mut (dyn Write + Send)) -> Result<()> {
    let (folder, ()) = Draft::create_in(&env::temp_dir(), |path| fs::create_dir(path))?;
    let temporary_path = folder.path().join("lineitem.parquet");
    let path = keep.unwrap_or(&temporary_path);
    write_lineitem(path)?;

    let file = ParquetFile::open(path)?;
    let file_size = path.metadata()?.len();
    let rows = count(file.row_count());
    writeln!(out, "Wrote TPC-H lineitem: {rows} rows, {}, sorted by l_orderkey.", size(file_size))?;
    for (title, options) in file_scans() {
        writeln!(out, "\n══ {title}\n")?;
        show_file_scan(&file, file_size, &options, out)?;
    }
    show_table_scan(&folder.path().join("orders"), out)
}

/// The scans of lineitem, with their titles.
fn file_scans() -> [(&'static str, ScanOptions); 3] {
    let one_order = ScanOptions::new().filter(col("l_orderkey").eq(450_017));
    let by_position = ScanOptions::new().columns(["l_orderkey", "l_comment"]).rows([5..7, 300_000..300_002]);
    let deleted: RoaringBitmap = (0..100_000).step_by(7).chain(100_000..400_000).collect();
    let filter_and_deletes = ScanOptions::new()
        .columns(["l_orderkey", "l_shipmode", "l_quantity"])
        .filter(col("l_shipmode").eq("AIR").and(col("l_quantity").lt(5)))
        .deletes(deleted);
    [
        ("One order: l_orderkey = 450017", one_order),
        ("Rows by position: 5..7 and 300000..300002", by_position),
        ("A filter beside a deletion vector: l_shipmode = 'AIR' AND l_quantity < 5", filter_and_deletes),
    ]
}

fn show_file_scan(
    file: &ParquetFile,
    file_size: u64,
    options: &ScanOptions,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    write_file_plan(&file.explain(options)?, out)?;

    let started = Instant::now();
    let mut scan = file.scan(options)?;
    let mut first_rows = Vec::new();
    let mut rows_left_to_show = ROWS_SHOWN;
    while let Some(batch) = scan.next_batch()? {
        let shown = batch.num_rows().min(rows_left_to_show);
        if shown > 0 {
            first_rows.push(batch.slice(0, shown));
            rows_left_to_show -= shown;
        }
    }
    let elapsed = started.elapsed();

    writeln!(out)?;
    Format::Table.write(
        &scan.schema(),
        &Annotations::default(),
        &mut first_rows.into_iter().map(Ok),
        out,
        true,
    )?;
    let metrics = scan.metrics();
    let share = percent(metrics.bytes_read, file_size);
    write!(out, "\n{} rows in {elapsed:.1?}. ", count(metrics.rows))?;
    write!(out, "Read {}, {share} of the file: ", size(metrics.bytes_read))?;
    writeln!(out, "{} pages read, {} skipped.", metrics.pages_read, metrics.pages_skipped.total())?;
    Ok(())
}

fn show_table_scan(folder: &Path, out: &mut (dyn Write + Send)) -> Result<()> {
    fs::create_dir(folder)?;
    ORDERS.extract(folder)?;
    let table = Table::open(folder)?;
    let options = ScanOptions::new().filter(col("order_id").between(299, 802));

    writeln!(out, "\n══ A Paimon table whose orders 301 to 800 are deleted: order_id BETWEEN 299 AND 802\n")?;
    write_table_plan(&table.explain(&options).wait()?, out)?;
    writeln!(out)?;
    let mut scan = table.scan(&options)?;
    let schema = scan.schema();
    let mut batches = iter::from_fn(|| scan.next_batch().transpose());
    Format::Table.write(&schema, &Annotations::default(), &mut batches, out, true)
}

fn write_lineitem(path: &Path) -> Result<()> {
    let batch = generate_lineitem()?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_write_batch_size(PAGE_ROWS / 10)
        .set_dictionary_page_size_limit(64 << 10)
        .build();
    let mut file = Destination::open(Some(path), &PathsInUse::default())?;
    // As a trait object, so that the writer is compiled once for this and for `--format parquet`.
    let out: &mut (dyn Write + Send) = &mut file.writer;
    let mut writer = ArrowWriter::try_new(out, batch.schema(), Some(properties))?;
    writer.write(&batch)?;
    writer.close()?;
    file.commit()
}

fn generate_lineitem() -> Result<RecordBatch> {
    let distributions = Distributions::static_default();
    let text = TextPool::new(TEXT_POOL_BYTES, distributions);
    let generator =
        LineItemGenerator::new_with_distributions_and_text_pool(SCALE_FACTOR, 1, 1, distributions, &text);
    let items: Vec<LineItem> = generator.iter().collect();

    let decimals = |hundredths: fn(&LineItem) -> i64| {
        let values = items.iter().map(|item| i128::from(hundredths(item)));
        Decimal128Array::from_iter_values(values).with_precision_and_scale(15, 2)
    };
    let order_keys = Int64Array::from_iter_values(items.iter().map(|item| item.l_orderkey));
    let quantities = decimals(|item| item.l_quantity * 100)?;
    let prices = decimals(|item| item.l_extendedprice.into_inner())?;
    let ship_dates = Date32Array::from_iter_values(items.iter().map(|item| item.l_shipdate.to_unix_epoch()));
    let ship_modes = StringArray::from_iter_values(items.iter().map(|item| item.l_shipmode));
    let comments = StringArray::from_iter_values(items.iter().map(|item| item.l_comment));
    let columns: [(&str, ArrayRef); 6] = [
        ("l_orderkey", Arc::new(order_keys)),
        ("l_quantity", Arc::new(quantities)),
        ("l_extendedprice", Arc::new(prices)),
        ("l_shipdate", Arc::new(ship_dates)),
        ("l_shipmode", Arc::new(ship_modes)),
        ("l_comment", Arc::new(comments)),
    ];
    Ok(RecordBatch::try_from_iter(columns)?)
}
