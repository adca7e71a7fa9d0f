//! What an engine asks of a scan: its own filter, a pattern, and a top-k.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use pagehop::{LiveFilter, ParquetFile, RowFilter, ScanOptions, col};
use pagehop_bench_worker::BATCH_ROWS;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    self, ArrowPredicateFn, ArrowReaderBuilder, ArrowReaderMetadata, ArrowReaderOptions,
    ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataReader};
use parquet::file::reader::ChunkReader;

use super::files::FileRaces;
use super::is_chosen;
use crate::data;
use crate::peers::{Contender, Reader, pagehop_on, quickest, schema_with_views};
use crate::race::{Race, Runner, Turns};
use crate::report::{self, Report, lead, millis};
use crate::workloads::Workload;

const FILE: &str = "lineitem-zstd";
const ROUNDS: usize = 9;
/// What a join on `l_partkey` returns in TPC-H's queries 9, 14 and 19. The callback tests the first.
const JOINED: [&str; 5] = ["l_partkey", "l_quantity", "l_extendedprice", "l_discount", "l_shipmode"];
/// How many keys in 1,000 have a partner.
const PASSING_PER_MILLE: [u64; 6] = [1, 10, 100, 500, 900, 1000];
const TOP_ROWS: usize = 100;

impl FileRaces<'_> {
    /// Row filters, `LIKE` and a top-k on `lineitem`.
    pub fn engine(&self) -> Result<Report> {
        let path = data::file(FILE)?;
        let mut parts = Vec::new();
        if is_chosen(self.only, FILE, "callback") {
            parts.push(callbacks(&path)?);
        }
        if is_chosen(self.only, FILE, "like") && self.python.is_some() {
            let workload =
                Workload::new("like", "l_orderkey l_comment", &["l_comment LIKE %special%requests%"]);
            let mut peers = self.python_peers(&path, &workload);
            peers.retain(|peer| peer.name != "pyarrow");
            let race = Race { file: FILE, workload: &workload, ours: &pagehop_on(&path, &workload, 1)? };
            parts.push(report::times(&[race.against(None, &peers, None)?]));
        }
        if is_chosen(self.only, FILE, "top") {
            parts.push(top_k(&path)?);
        }
        Ok(Report::new(parts.join("\n")))
    }
}

fn callbacks(path: &Path) -> Result<String> {
    let mut rows = Vec::new();
    for per_mille in PASSING_PER_MILLE {
        let way = |way| Joined { path, per_mille, way };
        let ours = way(Way::InScan);
        let afterwards = way(Way::Afterwards);
        let parquet = quickest(vec![way(Way::Parquet), way(Way::ParquetPushDecoder)])?;
        let expected = ours.checksum()?;
        ensure!(afterwards.checksum()?.agrees_with(&expected), "filtering afterwards gives other rows");
        ensure!(parquet.checksum()?.agrees_with(&expected), "parquet and pagehop differ");

        let runners = [
            Runner::of("ours", &ours),
            Runner::of("parquet", &parquet),
            Runner::of("afterwards", &afterwards),
        ];
        let turns = Turns::take(&runners, ROUNDS)?;
        rows.push(vec![
            format!("{}%", per_mille as f64 / 10.0),
            millis(turns.median("ours")),
            millis(turns.median("parquet")),
            millis(turns.median("afterwards")),
            lead(turns.ratio("parquet", "ours")),
            lead(turns.ratio("afterwards", "ours")),
        ]);
    }
    let header =
        ["keys that pass", "row filter", "parquet", "afterwards", "lead on parquet", "lead on afterwards"];
    Ok(report::table(&header, 1, rows))
}

/// A stand-in for the probe of a hash table, which scatters the keys that pass.
fn has_partner(keys: &ArrayRef, per_mille: u64) -> BooleanArray {
    BooleanArray::from_unary(keys.as_primitive::<Int64Type>(), |key| {
        let hash = (key as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        (hash * 1000) >> 32 < per_mille
    })
}

#[derive(Clone, Copy)]
enum Way {
    InScan,
    /// pagehop reads every row, and Arrow's kernel filters the batches.
    Afterwards,
    Parquet,
    /// Only this keeps the columns that a filter has decoded.
    ParquetPushDecoder,
}

/// The probe side of a join.
struct Joined<'a> {
    path: &'a Path,
    per_mille: u64,
    way: Way,
}

impl Reader for Joined<'_> {
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        let per_mille = self.per_mille;
        let options = ScanOptions::new().columns(JOINED);
        match self.way {
            Way::InScan => {
                let filter =
                    RowFilter::new([JOINED[0]], move |batch| Ok(has_partner(batch.column(0), per_mille)));
                for batch in ParquetFile::open(self.path)?.scan(&options.row_filter(filter))? {
                    consume(batch?);
                }
            }
            Way::Afterwards => {
                for batch in ParquetFile::open(self.path)?.scan(&options)? {
                    let batch = batch?;
                    consume(filter_record_batch(&batch, &has_partner(batch.column(0), per_mille))?);
                }
            }
            Way::Parquet => {
                let file = File::open(self.path)?;
                let metadata = parquet_metadata(&file)?;
                for batch in self
                    .filtered(ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata))
                    .build()?
                {
                    consume(batch?);
                }
            }
            Way::ParquetPushDecoder => self.read_by_pushing(consume)?,
        }
        Ok(())
    }
}

impl Joined<'_> {
    fn filtered<T>(&self, builder: ArrowReaderBuilder<T>) -> ArrowReaderBuilder<T> {
        let per_mille = self.per_mille;
        let key = ProjectionMask::columns(builder.parquet_schema(), [JOINED[0]]);
        let returned = ProjectionMask::columns(builder.parquet_schema(), JOINED);
        let predicate = ArrowPredicateFn::new(key, move |batch| Ok(has_partner(batch.column(0), per_mille)));
        let filter = arrow_reader::RowFilter::new(vec![Box::new(predicate)]);
        builder.with_projection(returned).with_row_filter(filter).with_batch_size(BATCH_ROWS)
    }

    fn read_by_pushing(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        let file = File::open(self.path)?;
        let builder = ParquetPushDecoderBuilder::new_with_metadata(parquet_metadata(&file)?);
        let mut decoder = self.filtered(builder).build()?;
        loop {
            match decoder.try_decode()? {
                DecodeResult::NeedsData(ranges) => {
                    let read =
                        |range: &Range<u64>| file.get_bytes(range.start, (range.end - range.start) as usize);
                    let data = ranges.iter().map(read).collect::<Result<_, _>>()?;
                    decoder.push_ranges(ranges, data)?;
                }
                DecodeResult::Data(batch) => consume(batch),
                DecodeResult::Finished => return Ok(()),
            }
        }
    }
}

fn parquet_metadata(file: &File) -> Result<ArrowReaderMetadata> {
    let footer = ParquetMetaDataReader::new()
        .with_offset_index_policy(PageIndexPolicy::Optional)
        .parse_and_finish(file)?;
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema_with_views(&footer)?));
    Ok(ArrowReaderMetadata::try_new(Arc::new(footer), options)?)
}

/// Counts the pages that it takes to find the rows with the greatest `l_orderkey`, in all columns.
fn top_k(path: &Path) -> Result<String> {
    let file = ParquetFile::open(path)?;
    let greatest_keys = |options: &ScanOptions, bound: &LiveFilter| -> Result<_> {
        let mut top: Vec<i64> = Vec::new();
        let mut batches = file.scan(options)?;
        while let Some(batch) = batches.next_batch()? {
            top.extend(batch["l_orderkey"].as_primitive::<Int64Type>().values());
            top.sort_unstable_by(|a, b| b.cmp(a));
            top.truncate(TOP_ROWS);
            if let Some(&least) = top.get(TOP_ROWS - 1) {
                bound.replace(col("l_orderkey").gt(least));
            }
        }
        Ok((top, batches.metrics().pages_read))
    };
    let bound = LiveFilter::new();
    let (top, pages) = greatest_keys(&ScanOptions::new().reverse().live_filter(&bound), &bound)?;
    let (expected, all_pages) = greatest_keys(&ScanOptions::new(), &bound)?;
    ensure!(top == expected, "the top rows differ from those of a whole scan");
    let share = 100.0 * pages as f64 / all_pages as f64;
    Ok(format!(
        "The top {TOP_ROWS} by `l_orderkey DESC` read {pages} of {all_pages} pages, or {share:.2}%.\n"
    ))
}
