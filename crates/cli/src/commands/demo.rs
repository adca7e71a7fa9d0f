use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::{
    ArrayRef, Date32Array, Decimal128Array, Int64Array, RecordBatch, RecordBatchReader, StringArray,
};
use include_dir::{Dir, include_dir};
use pagehop::roaring::RoaringBitmap;
use pagehop::{ParquetFile, ScanOptions, Table, col};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use tpchgen::distribution::Distributions;
use tpchgen::generators::{LineItem, LineItemGenerator};
use tpchgen::text::TextPool;

use super::explain::{write_plan, write_table_plan};
use crate::failure::{Failure, Result};
use crate::output::{Destination, Format};
use crate::text::{count, percent, size};

const SCALE_FACTOR: f64 = 0.1;
const PAGE_ROWS: usize = 10_000;
/// The standard pool that comments are cut from has 300 MB, which takes seconds to make.
const TEXT_POOL_BYTES: i32 = 4 << 20;
const ROWS_SHOWN: usize = 4;
/// Written by Java Paimon: `format-tests/paimon/generate --samples`.
static ORDERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/demo-table");
const ORDER_ID: &str = "order_id";

pub(crate) fn demo(keep: Option<&Path>, out: &mut (impl Write + Send)) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = keep.map_or_else(|| folder.path().join("lineitem.parquet"), Path::to_path_buf);
    write_lineitem(&path)?;
    let (file, file_len) = (ParquetFile::open(&path)?, path.metadata()?.len());
    writeln!(
        out,
        "Wrote TPC-H lineitem: {} rows, {}, sorted by l_orderkey.",
        count(file.row_count()),
        size(file_len)
    )?;

    let all = ScanOptions::new;
    let deleted: RoaringBitmap = (100_000..400_000).chain((0..100_000).step_by(7)).collect();
    let scans = [
        ("One order: l_orderkey = 450017", all().filter(col("l_orderkey").eq(450_017))),
        (
            "Rows by position: 5..7 and 300000..300002",
            all().columns(["l_orderkey", "l_comment"]).rows([5..7, 300_000..300_002]),
        ),
        (
            "A filter beside a deletion vector: l_shipmode = 'AIR' AND l_quantity < 5",
            all()
                .columns(["l_orderkey", "l_shipmode", "l_quantity"])
                .filter(col("l_shipmode").eq("AIR").and(col("l_quantity").lt(5)))
                .deletes(deleted),
        ),
    ];
    for (title, options) in scans {
        writeln!(out, "\n══ {title}\n")?;
        write_plan(&file.explain(&options)?, out)?;
        let started = Instant::now();
        let mut scan = file.scan(&options)?;
        let batches = std::iter::from_fn(|| scan.next_batch().transpose()).collect::<Result<Vec<_>, _>>()?;
        let (elapsed, metrics) = (started.elapsed(), scan.metrics());
        writeln!(out)?;
        let shown = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|row| Ok(batch.slice(row, 1))));
        Format::Table.write(&scan.schema(), shown.take(ROWS_SHOWN), out, true)?;
        let (read, share) = (size(metrics.bytes_read), percent(metrics.bytes_read, file_len));
        write!(out, "\n{} rows in {elapsed:.1?}. Read {read}, {share} of the file: ", count(metrics.rows))?;
        writeln!(out, "{} pages read, {} skipped.", metrics.pages_read, metrics.pages_skipped.total())?;
    }
    show_table(&folder.path().join("orders"), out)
}

fn show_table(folder: &Path, out: &mut (impl Write + Send)) -> Result<()> {
    std::fs::create_dir(folder)?;
    ORDERS.extract(folder)?;
    let (table, options) = (Table::open(folder)?, ScanOptions::new().filter(col(ORDER_ID).between(299, 802)));
    writeln!(
        out,
        "\n══ A Paimon table whose orders 301 to 800 are deleted: {ORDER_ID} BETWEEN 299 AND 802\n"
    )?;
    write_table_plan(&table.explain(&options).wait()?, out)?;
    writeln!(out)?;
    let mut scan = table.scan(&options)?;
    Format::Table.write(
        &scan.schema(),
        std::iter::from_fn(|| scan.next_batch().map_err(Into::into).transpose()),
        out,
        true,
    )
}

fn write_lineitem(path: &Path) -> Result<()> {
    let distributions = Distributions::static_default();
    let text = TextPool::new(TEXT_POOL_BYTES, distributions);
    let items: Vec<_> =
        LineItemGenerator::new_with_distributions_and_text_pool(SCALE_FACTOR, 1, 1, distributions, &text)
            .iter()
            .collect();
    let decimals = |cents: fn(&LineItem) -> i64| {
        Decimal128Array::from_iter_values(items.iter().map(|item| cents(item).into()))
            .with_precision_and_scale(15, 2)
    };
    let batch = RecordBatch::try_from_iter([
        (
            "l_orderkey",
            Arc::new(Int64Array::from_iter_values(items.iter().map(|item| item.l_orderkey))) as ArrayRef,
        ),
        ("l_quantity", Arc::new(decimals(|item| item.l_quantity * 100)?)),
        ("l_extendedprice", Arc::new(decimals(|item| item.l_extendedprice.into_inner())?)),
        (
            "l_shipdate",
            Arc::new(Date32Array::from_iter_values(items.iter().map(|item| item.l_shipdate.to_unix_epoch()))),
        ),
        ("l_shipmode", Arc::new(StringArray::from_iter_values(items.iter().map(|item| item.l_shipmode)))),
        ("l_comment", Arc::new(StringArray::from_iter_values(items.iter().map(|item| item.l_comment)))),
    ])?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_write_batch_size(PAGE_ROWS / 10)
        .set_dictionary_page_size_limit(64 << 10);
    let mut file = Destination::open(Some(path), std::iter::empty())?;
    let mut writer = ArrowWriter::try_new(&mut file.writer, batch.schema(), Some(properties.build()))?;
    writer.write(&batch)?;
    writer.close().map_err(Failure::from)?;
    file.commit()
}
