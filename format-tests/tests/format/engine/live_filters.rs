//! Tightening a running scan, and scanning in reverse.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeBinaryArray, Int64Array, StringArray};
use arrow_schema::{DataType, Field, Schema};
use futures::TryStreamExt;
use pagehop::{
    Batches, Dataset, DatasetOptions, LiveFilter, ParquetFile, RequiredSchema, ScanOptions, SkipReason,
    Storage, Strings, col,
};
use parquet::file::properties::EnabledStatistics;

use super::paged_file;
use crate::support::recording::record;
use crate::support::store::{Simulated, scan_in};
use crate::support::{
    assert_mentions, bulky, collect_batches, ids, on_disk, open, pages_of, with_ids, write,
};

/// The 10 greatest ids, found as an engine would: each batch raises the bound.
fn top_ten(batches: &mut Batches, live: &LiveFilter) -> Vec<i64> {
    let mut top = Vec::new();
    while let Some(batch) = batches.next_batch().unwrap() {
        top.extend(ids(&batch));
        top.sort_by(|a, b| b.cmp(a));
        top.truncate(10);
        live.replace(col("id").gt(top[9]));
    }
    top
}

#[test]
fn a_top_k_in_reverse_reads_one_short_window() {
    let file = on_disk(&paged_file(60_000, 20_000));
    let expected = Vec::from_iter((59_990..60_000).rev());
    for is_dataset in [false, true] {
        let live = LiveFilter::new();
        let options = ScanOptions::new().live_filter(&live).reverse();
        let mut batches = if is_dataset {
            Dataset::open(file.path()).unwrap().scan(&options).unwrap()
        } else {
            ParquetFile::open(file.path()).unwrap().scan(&options).unwrap()
        };
        assert_eq!(top_ten(&mut batches, &live), expected);
        let metrics = batches.metrics();
        assert_eq!(metrics.pages_read, 5 * 3);
        assert_eq!(metrics.pages_skipped.by(SkipReason::PageIndex), 15 * 3);
        assert_eq!(metrics.row_groups_skipped.by(SkipReason::Statistics), 2);
        assert_eq!(metrics.rows + metrics.rows_skipped.total(), 60_000);
    }
}

#[test]
fn keys_that_come_late_are_taken_up_at_the_next_window_without_reading_anything_twice() {
    let live = LiveFilter::new();
    let mut batches = open(&paged_file(60_000, 60_000)).scan(&ScanOptions::new().live_filter(&live)).unwrap();
    assert_eq!(batches.next_batch().unwrap().unwrap().num_rows(), 5000);
    let keys = Int64Array::from(vec![Some(7), Some(5500), None, Some(41_234), Some(59_000)]);
    live.tighten(col("id").is_in_array(&keys).unwrap());
    live.tighten(col("code").gt(0));
    let later: Vec<i64> = collect_batches(&mut batches).unwrap().iter().flat_map(ids).collect();
    assert_eq!(later, [5500, 41_234]);
    let metrics = batches.metrics();
    assert_eq!(metrics.dictionaries_read, 3);
    // The last key's page is read in the two tested columns alone.
    assert_eq!(metrics.pages_read, (5 + 2) * 3 + 2);
}

#[tokio::test(start_paused = true)]
async fn a_store_is_not_asked_for_what_a_late_filter_rules_out() {
    let store = Simulated::new(&paged_file(300_000, 100_000));
    let storage = Storage::new(store.options());
    let file = ParquetFile::open_in(&storage, "file").inline().await.unwrap();
    let live = LiveFilter::new();
    let mut stream =
        file.scan(&ScanOptions::new().live_filter(&live).reverse()).unwrap().into_stream().inline();
    assert_eq!(ids(&stream.try_next().await.unwrap().unwrap())[0], 299_999);
    live.tighten(col("id").gt(299_990));
    while stream.try_next().await.unwrap().is_some() {}
    let state = store.state();
    assert!(state.bytes_sent < state.file.len() as u64 / 2, "{} of {}", state.bytes_sent, state.file.len());
}

#[test]
fn a_live_filter_on_a_column_that_is_not_returned_is_an_error() {
    let file = on_disk(&paged_file(100, 100));
    let live = LiveFilter::new();
    live.tighten(col("code").eq(1));
    let options = ScanOptions::new().columns(["id"]).live_filter(&live);
    let of_file = ParquetFile::open(file.path()).unwrap().scan(&options);
    for batches in [of_file, Dataset::open(file.path()).unwrap().scan(&options)] {
        let error = batches.unwrap().next_batch().unwrap_err();
        assert_mentions(error, r#"in the live filter: the scan does not return a column "code""#);
    }
}

#[test]
fn in_reverse_a_limit_takes_the_last_rows() {
    let found = record(&paged_file(60_000, 60_000), &ScanOptions::new().reverse().limit(3));
    assert_eq!(ids(&found.rows), [59_999, 59_998, 59_997]);
    assert_eq!(found.pages(0), [55, 56, 57, 58, 59]);
    assert_eq!(found.metrics.pages_skipped.by(SkipReason::Limit), 55 * 3);
}

#[test]
fn in_reverse_batches_of_wide_rows_keep_to_the_budget() {
    let texts = (0..300).map(|row| "x".repeat(if row % 7 == 0 { 3000 + row } else { row % 5 }));
    let text: ArrayRef = Arc::new(StringArray::from_iter_values(texts));
    let file = open(&write(&with_ids(300, [("text", text)]), pages_of(100)));
    let options = ScanOptions::new().reverse().strings(Strings::Utf8).memory(32 << 10);
    let batches = collect_batches(&mut file.scan(&options).unwrap()).unwrap();
    assert_eq!(batches.iter().flat_map(ids).collect::<Vec<_>>(), Vec::from_iter((0..300).rev()));
    for batch in batches {
        assert!(ids(&batch).iter().filter(|id| *id % 7 == 0).count() <= 2);
    }
}

#[test]
fn a_limit_counts_only_the_rows_that_pass_the_live_filter() {
    let files = [on_disk(&paged_file(1000, 1000)), on_disk(&paged_file(2000, 1000))];
    let paths = files.iter().map(|file| file.path());
    let dataset = Dataset::open_in(&Storage::default(), paths, &DatasetOptions::new()).wait().unwrap();
    let live = LiveFilter::new();
    live.replace(col("id").gt(1500));
    let batches =
        collect_batches(&mut dataset.scan(&ScanOptions::new().limit(2).live_filter(&live)).unwrap());
    assert_eq!(ids(&batches.unwrap()[0]), [1501, 1502]);
}

#[test]
fn a_live_filter_reads_the_text_of_a_uuid_as_a_filter_does() {
    let uuids = FixedSizeBinaryArray::try_from_iter([[0_u8; 16], [0x11; 16]].into_iter()).unwrap();
    let file = write(&with_ids(2, [("u", Arc::new(uuids) as ArrayRef)]), pages_of(1));
    let extension = HashMap::from([("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned())]);
    let uuid = Field::new("u", DataType::FixedSizeBinary(16), true).with_metadata(extension);
    let schema = Arc::new(Schema::new(vec![Field::new("id", DataType::Int64, true), uuid]));
    let live = LiveFilter::new();
    live.tighten(col("u").eq("11111111-1111-1111-1111-111111111111"));
    let options = ScanOptions::new().required_schema(RequiredSchema::new(schema)).live_filter(&live);
    assert_eq!(ids(&record(&file, &options).rows), [1]);
}

#[tokio::test(start_paused = true)]
async fn in_reverse_a_remote_file_without_indexes_takes_few_requests() {
    let properties =
        pages_of(100).set_offset_index_disabled(true).set_statistics_enabled(EnabledStatistics::Chunk);
    let store = Simulated::new(&write(&bulky(30_000, 1), properties));
    let (rows, metrics) =
        scan_in(&Storage::new(store.options()), "file", &ScanOptions::new().reverse()).await.unwrap();
    assert_eq!(ids(&rows), Vec::from_iter((0..30_000).rev()));
    assert!(metrics.requests < 30, "{}", metrics.requests);
}
