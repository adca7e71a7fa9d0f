//! What a scan asks of an object store: how many bytes, in how many round trips, within how much memory.

use std::io::ErrorKind;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arrow_array::{RecordBatch, StringArray};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use pagehop::opendal::{Operator, services};
use pagehop::roaring::RoaringBitmap;
use pagehop::store::Entry;
use pagehop::{Location, ParquetFile, ScanOptions, Storage, StorageOptions};
use parquet::basic::Compression;
use parquet::file::properties::EnabledStatistics;
use tokio::time::{Instant, sleep};

use crate::support::craft::{footer, offset_index};
use crate::support::oracle::{assert_same, keep};
use crate::support::recording::record;
use crate::support::store::{ROUND_TRIP, Simulated, scan_in};
use crate::support::{bulky, ids, matching, pages_of, with_ids, write};

const ROWS: usize = 200_000;
const TAIL: u64 = 64 << 10;
const MIB: u64 = 1 << 20;

static BATCH: LazyLock<RecordBatch> = LazyLock::new(|| bulky(ROWS, 1));
/// One row group of about 10 MB, whose page indexes reach beyond the tail.
static INDEXED: LazyLock<Bytes> =
    LazyLock::new(|| write(&BATCH, pages_of(200).set_dictionary_page_size_limit(20_000)));
static UNINDEXED: LazyLock<Bytes> = LazyLock::new(|| {
    write(
        &BATCH,
        pages_of(200)
            .set_dictionary_page_size_limit(20_000)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true),
    )
});

fn round_trips(since: Instant) -> u32 {
    (since.elapsed().as_millis() / ROUND_TRIP.as_millis()) as u32
}

#[tokio::test(start_paused = true)]
async fn without_gaps_a_lookup_fetches_what_a_local_one_reads_and_the_tail() {
    let (store, options) = (Simulated::new(&INDEXED), matching("id IN (5000, 150000)"));
    let (rows, metrics) = scan_in(&Storage::new(store.options().max_gap(0)), "file", &options).await.unwrap();
    assert_eq!(ids(&rows), [5000, 150_000]);
    let (local, state) = (record(&INDEXED, &options), store.state());
    let before_tail = 0..INDEXED.len() as u64 - TAIL;
    assert_eq!(metrics.bytes_read, TAIL + local.bytes_in(before_tail));
    assert_eq!(
        (metrics.bytes_read, metrics.requests, state.stats),
        (state.bytes_sent, state.reads.len() as u64, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_lookup_takes_three_round_trips_cold_and_two_warm_without_its_dictionaries() {
    let store = Simulated::new(&INDEXED);
    let (storage, mut outcomes) = (Storage::new(store.options().max_gap(0)), Vec::new());
    for _ in 0..2 {
        let started = Instant::now();
        let (rows, metrics) = scan_in(&storage, "file", &matching("id = 1234")).await.unwrap();
        outcomes.push((ids(&rows), round_trips(started), metrics.bytes_read));
    }
    assert_eq!(
        [(&outcomes[0].0, outcomes[0].1), (&outcomes[1].0, outcomes[1].1)],
        [(&vec![1234], 3), (&vec![1234], 2)]
    );
    assert!(outcomes[1].2 < 10_000, "a page of each column, not {} bytes", outcomes[1].2);
}

#[tokio::test(start_paused = true)]
async fn a_lookup_decompresses_one_column_while_another_is_on_its_way() {
    let file =
        write(&BATCH, pages_of(200).set_dictionary_enabled(false).set_compression(Compression::SNAPPY));
    let [needle, text] = [2, 3].map(|leaf| offset_index(&file, 0, leaf).page_locations()[6].clone());
    // Only decompression finds this damage, so the error shows when it took place.
    let (mut damaged, end) = (file.to_vec(), needle.offset as usize + needle.compressed_page_size as usize);
    damaged[end - 200..end].fill(0xff);
    let store = Simulated::new(&damaged.into());
    store.state().stalled_byte = Some(text.offset as u64);
    let options = matching("id = 1399").columns(["needle", "text"]);
    let started = Instant::now();
    let error = scan_in(&Storage::new(store.options()), "file", &options).await.unwrap_err();
    assert_eq!((error.column(), round_trips(started)), (Some("needle"), 3), "{error}");
}

#[tokio::test(start_paused = true)]
async fn the_indexes_of_many_row_groups_are_fetched_together() {
    let file = write(&BATCH, pages_of(100).set_max_row_group_row_count(Some(10_000)));
    let (storage, started) = (Storage::new(Simulated::new(&file).options()), Instant::now());
    let options =
        ScanOptions::new().columns(["id"]).rows((0..20).map(|group| group * 10_000..group * 10_000 + 1));
    assert_eq!(scan_in(&storage, "file", &options).await.unwrap().0.num_rows(), 20);
    assert!(round_trips(started) <= 3, "{}", round_trips(started));
}

#[tokio::test(start_paused = true)]
async fn a_replaced_file_is_never_served_from_the_cache() {
    let [old, new] = [1, 2].map(|seed| bulky(5000, seed));
    let store = Simulated::new(&write(&old, pages_of(200)));
    let (storage, options) = (Storage::new(store.options()), ScanOptions::new().rows([0..10, 20..30]));
    let is_wanted = |row| row < 10 || (20..30).contains(&row);
    assert_same(&scan_in(&storage, "file", &options).await.unwrap().0, &keep(&old, is_wanted), "before");
    store.state().replacement = Some((0, write(&new, pages_of(200))));
    assert_same(&scan_in(&storage, "file", &options).await.unwrap().0, &keep(&new, is_wanted), "after");
}

#[tokio::test(start_paused = true)]
async fn a_known_size_saves_a_plain_store_its_stat() {
    let store = Simulated::new(&INDEXED);
    store.state().is_plain = true;
    let location = Location::from("file").with_size(INDEXED.len() as u64).immutable();
    scan_in(&Storage::new(store.options()), location, &matching("id = 7")).await.unwrap();
    assert_eq!(store.state().stats, 0);
}

#[tokio::test(start_paused = true)]
async fn a_full_scan_reads_no_index_and_each_page_once_in_few_requests() {
    for file in [&*INDEXED, &*UNINDEXED] {
        let (store, started) = (Simulated::new(file), Instant::now());
        let (rows, metrics) =
            scan_in(&Storage::new(store.options()), "file", &ScanOptions::new()).await.unwrap();
        assert_same(&rows, &BATCH, "");
        assert_eq!(metrics.bytes_read, TAIL + footer(file).row_group(0).compressed_size() as u64);
        assert!(metrics.requests < 20 && round_trips(started) == 2, "{metrics:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn memory_holds_for_a_large_row_group_and_a_slow_consumer() {
    for (file, filter) in [(&*INDEXED, "code < 900"), (&*UNINDEXED, "code < 900"), (&*INDEXED, "id >= 0")] {
        let store = Simulated::new(file);
        let opened = ParquetFile::open_in(&Storage::new(store.options()), "file").inline().await.unwrap();
        let mut stream = opened.scan(&matching(filter).memory(2 * MIB)).unwrap().into_stream().inline();
        stream.try_next().await.unwrap();
        sleep(Duration::from_secs(60)).await;
        assert!(stream.metrics().bytes_read < 2 * MIB, "{:?}", stream.metrics());
        while stream.try_next().await.unwrap().is_some() {}
        let metrics = stream.metrics();
        assert!(metrics.rows >= 180_000 && metrics.peak_fetched_bytes < 2 * MIB, "{metrics:?}");
        assert!(metrics.bytes_read < file.len() as u64 * 11 / 10 && metrics.requests < 250, "{metrics:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_stream_or_reaching_the_limit_stops_all_requests() {
    for limit in [None, Some(10)] {
        let store = Simulated::new(&INDEXED);
        let storage = Storage::new(store.options().connections(1));
        let options = limit.into_iter().fold(matching("code < 900").memory(8 * MIB), ScanOptions::limit);
        let file = ParquetFile::open_in(&storage, "file").inline().await.unwrap();
        let mut stream = Some(file.scan(&options).unwrap().into_stream().inline());
        stream.as_mut().unwrap().next().await.unwrap().unwrap();
        stream.take_if(|_| limit.is_none());
        let sent = store.state().bytes_sent;
        sleep(Duration::from_secs(60)).await;
        assert!(store.state().bytes_sent == sent && sent < 4 * MIB, "{sent}");
    }
}

#[tokio::test(start_paused = true)]
async fn returned_columns_wait_for_the_filter_only_where_that_pays() {
    let fetch = async |sql: &str| {
        let (storage, started) = (Storage::new(Simulated::new(&INDEXED).options()), Instant::now());
        let (rows, metrics) = scan_in(&storage, "file", &matching(sql).columns(["text"])).await.unwrap();
        (rows.num_rows(), metrics.bytes_read, round_trips(started))
    };
    // Every page's bounds include the needle, so only its values can tell.
    let (rows, bytes, _) = fetch("needle = 791900").await;
    assert!(rows == 1 && bytes < 2 * MIB, "{rows} rows, {bytes} bytes");
    let (rows, _, round_trips) = fetch("needle < 500000").await;
    assert!(rows > 90_000 && round_trips == 3, "{rows} rows, {round_trips} round trips");
}

#[tokio::test(start_paused = true)]
async fn small_row_groups_share_their_round_trips_and_their_savings() {
    let file =
        write(&BATCH, pages_of(250).set_dictionary_enabled(false).set_max_row_group_row_count(Some(500)));
    let (storage, started) = (Storage::new(Simulated::new(&file).options()), Instant::now());
    let deleted = RoaringBitmap::from_iter((0..ROWS as u32).step_by(500));
    scan_in(&storage, "file", &ScanOptions::new().deletes(deleted).limit(150_000)).await.unwrap();
    assert!(round_trips(started) <= 5, "{}", round_trips(started));
    let storage = Storage::new(Simulated::new(&file).options().max_gap(0));
    let (rows, metrics) =
        scan_in(&storage, "file", &matching("needle = 791900").columns(["text"])).await.unwrap();
    assert!(rows.num_rows() == 1 && metrics.bytes_read < 6 * MIB, "{metrics:?}");
}

#[tokio::test(start_paused = true)]
async fn rows_far_wider_than_the_average_keep_to_the_memory() {
    let text = (0..ROWS).map(|row| if row < 1000 { format!("{row:8000}") } else { String::new() });
    let batch = with_ids(ROWS, [("text", Arc::new(StringArray::from_iter_values(text)))]);
    let store = Simulated::new(&write(&batch, pages_of(20).set_dictionary_enabled(false)));
    let (rows, metrics) =
        scan_in(&Storage::new(store.options()), "file", &matching("id != 7").memory(4 * MIB)).await.unwrap();
    assert!(rows.num_rows() == ROWS - 1 && metrics.peak_fetched_bytes < 4 * MIB, "{metrics:?}");
}

#[test]
fn verifying_and_inspecting_take_few_requests() {
    let store = Simulated::new(&INDEXED);
    let file = ParquetFile::open_in(&Storage::new(StorageOptions::new().store(store.clone())), "file")
        .wait()
        .unwrap();
    assert!(file.verify().unwrap().is_empty() && file.inspect().unwrap().len() == 4);
    assert!(store.state().reads.len() < 30, "{}", store.state().reads.len());
}

#[tokio::test(start_paused = true)]
async fn a_refusal_fails_at_once_and_names_the_object() {
    for kind in [ErrorKind::NotFound, ErrorKind::PermissionDenied] {
        let store = Simulated::new(&INDEXED);
        store.state().refusal = Some(kind);
        let error =
            scan_in(&Storage::new(store.options()), "lake/file", &ScanOptions::new()).await.unwrap_err();
        assert_eq!(
            (error.file(), error.io_kind(), store.state().reads.len()),
            (Some("lake/file"), Some(kind), 1)
        );
    }
}

#[tokio::test(flavor = "current_thread")]
async fn a_stream_moves_between_tasks_and_leaves_their_thread_free() {
    for threads in [1, 3] {
        let storage = Storage::new(StorageOptions::new().store(Simulated::new(&INDEXED)));
        let file = ParquetFile::open_in(&storage, "file").await.unwrap();
        let stream = file.scan(&matching("code = 7").threads(threads).memory(4 * MIB)).unwrap().into_stream();
        let batches: Vec<_> = tokio::spawn(stream.try_collect()).await.unwrap().unwrap();
        assert_eq!(
            batches.iter().flat_map(ids).collect::<Vec<_>>(),
            (7..ROWS as i64).step_by(1000).collect::<Vec<_>>()
        );
    }
}

#[tokio::test]
async fn any_operator_serves_as_a_store() {
    let operator = Operator::new(services::Memory::default()).unwrap();
    operator.write("folder/file", INDEXED.clone()).await.unwrap();
    let storage = Storage::new(StorageOptions::new().store(operator));
    assert_eq!(storage.list("folder").await.unwrap(), [Entry::file("file", INDEXED.len() as u64)]);
    assert_eq!(ids(&scan_in(&storage, "folder/file", &matching("id = 77")).await.unwrap().0), [77]);
}

#[test]
fn a_local_file_that_is_written_to_during_a_scan_is_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &*INDEXED).unwrap();
    file.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
    let mut batches = ParquetFile::open(&file).unwrap().scan(&ScanOptions::new()).unwrap();
    batches.next_batch().unwrap();
    std::fs::write(&file, &*INDEXED).unwrap();
    let error = std::iter::from_fn(|| batches.next_batch().transpose()).find_map(Result::err).unwrap();
    assert!(error.to_string().contains("replaced or changed"), "{error}");
}

#[test]
fn settings_and_credentials_are_never_shown() {
    let storage = Storage::new(
        StorageOptions::new().set("secret_access_key", "hunter2").set("endpoint", "http://hunter2"),
    );
    let error = ParquetFile::open_in(&storage, "s3://key:hunter2@lake/file").wait().unwrap_err();
    let shown = format!("{storage:?} {error} {error:?}");
    assert!(shown.contains("s3://lake/file") && !shown.contains("hunter2"), "{shown}");
}
