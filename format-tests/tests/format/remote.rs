//! What a scan asks of an object store: how many bytes, in how many round trips, within how much memory.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread::{self, ThreadId};
use std::time::Duration;

use arrow_array::{RecordBatch, StringArray};
use bytes::Bytes;
use futures::TryStreamExt;
use pagehop::opendal::{Operator, services};
use pagehop::roaring::RoaringBitmap;
use pagehop::store::Entry;
use pagehop::{BatchStream, Location, Metrics, ParquetFile, ScanOptions, Source, Storage, StorageOptions};
use parquet::basic::Compression;
use parquet::file::properties::EnabledStatistics;
use tokio::time::{Instant, sleep};

use crate::support::craft::{footer, offset_index};
use crate::support::oracle::{assert_same, keep};
use crate::support::recording::record;
use crate::support::store::{ROUND_TRIP, Simulated, scan_in};
use crate::support::{assert_mentions, bulky, collect_batches, ids, matching, pages_of, with_ids, write};

const ROWS: usize = 200_000;
const TAIL: u64 = 64 << 10;
const MIB: u64 = 1 << 20;

static BATCH: LazyLock<RecordBatch> = LazyLock::new(|| bulky(ROWS, 1));
/// One row group of about 10 MB, whose page indexes reach beyond the tail.
static INDEXED: LazyLock<Bytes> =
    LazyLock::new(|| write(&BATCH, pages_of(200).set_dictionary_page_size_limit(20_000)));
static UNINDEXED: LazyLock<Bytes> = LazyLock::new(|| {
    let properties = pages_of(200)
        .set_dictionary_page_size_limit(20_000)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    write(&BATCH, properties)
});

/// The clock is paused and moves only while everything waits for the store, so it counts round trips exactly.
fn round_trips(since: Instant) -> u32 {
    (since.elapsed().as_millis() / ROUND_TRIP.as_millis()) as u32
}

/// What a scan gave and cost, from opening the file on.
struct Outcome {
    rows: RecordBatch,
    metrics: Metrics,
    round_trips: u32,
}

async fn measure(storage: &Storage, options: &ScanOptions) -> Outcome {
    let started = Instant::now();
    let (rows, metrics) = scan_in(storage, "file", options).await.unwrap();
    Outcome { rows, metrics, round_trips: round_trips(started) }
}

/// Measures a scan with the default settings and an empty cache.
async fn measure_cold(file: &Bytes, options: &ScanOptions) -> Outcome {
    measure(&Storage::new(Simulated::new(file).options()), options).await
}

#[tokio::test(start_paused = true)]
async fn without_gaps_a_lookup_fetches_what_a_local_one_reads_and_the_tail() {
    let store = Simulated::new(&INDEXED);
    let options = matching("id IN (5000, 150000)");
    let Outcome { rows, metrics, .. } = measure(&Storage::new(store.options().max_gap(0)), &options).await;
    assert_eq!(ids(&rows), [5000, 150_000]);

    let local = record(&INDEXED, &options);
    let before_tail = 0..INDEXED.len() as u64 - TAIL;
    assert_eq!(metrics.bytes_read, TAIL + local.bytes_in(before_tail));

    let state = store.state();
    assert_eq!(metrics.bytes_read, state.bytes_sent);
    assert_eq!(metrics.requests, state.reads.len() as u64);
    assert_eq!(state.stats, 0);
}

#[tokio::test(start_paused = true)]
async fn a_lookup_takes_three_round_trips_cold_and_two_warm_without_its_dictionaries() {
    let storage = Storage::new(Simulated::new(&INDEXED).options().max_gap(0));
    let cold = measure(&storage, &matching("id = 1234")).await;
    assert_eq!(ids(&cold.rows), [1234]);
    assert_eq!(cold.round_trips, 3);

    let warm = measure(&storage, &matching("id = 2345")).await;
    assert_eq!(ids(&warm.rows), [2345]);
    assert_eq!(warm.round_trips, 2);
    assert!(warm.metrics.bytes_read < 10_000, "a page of each column, not {:?}", warm.metrics);
}

#[tokio::test(start_paused = true)]
async fn a_lookup_decompresses_one_column_while_another_is_on_its_way() {
    let file =
        write(&BATCH, pages_of(200).set_dictionary_enabled(false).set_compression(Compression::SNAPPY));
    let needle_page = offset_index(&file, 0, 2).page_locations()[6].clone();
    let text_page = offset_index(&file, 0, 3).page_locations()[6].clone();

    // Only decompression finds this damage, so the error shows when it took place.
    let mut damaged = file.to_vec();
    let end = needle_page.offset as usize + needle_page.compressed_page_size as usize;
    damaged[end - 200..end].fill(0xff);
    let store = Simulated::new(&damaged.into());
    store.state().stalled_byte = Some(text_page.offset as u64);

    let options = matching("id = 1399").columns(["needle", "text"]);
    let started = Instant::now();
    let error = scan_in(&Storage::new(store.options()), "file", &options).await.unwrap_err();
    assert_eq!(error.column(), Some("needle"), "{error}");
    assert_eq!(round_trips(started), 3);
}

#[tokio::test(start_paused = true)]
async fn the_indexes_of_many_row_groups_are_fetched_together() {
    let file = write(&BATCH, pages_of(100).set_max_row_group_row_count(Some(10_000)));
    let first_rows = (0..20).map(|group| group * 10_000..group * 10_000 + 1);
    let outcome = measure_cold(&file, &ScanOptions::new().columns(["id"]).rows(first_rows)).await;
    assert_eq!(outcome.rows.num_rows(), 20);
    assert!(outcome.round_trips <= 3, "{}", outcome.round_trips);
}

#[tokio::test(start_paused = true)]
async fn a_replaced_file_is_never_served_from_the_cache() {
    let old = bulky(5000, 1);
    let new = bulky(5000, 2);
    let store = Simulated::new(&write(&old, pages_of(200)));
    let storage = Storage::new(store.options());
    let options = ScanOptions::new().rows([0..10, 20..30]);
    let is_wanted = |row| matches!(row, 0..10 | 20..30);

    assert_same(&measure(&storage, &options).await.rows, &keep(&old, is_wanted), "before");
    store.state().replacement = Some((0, write(&new, pages_of(200))));
    assert_same(&measure(&storage, &options).await.rows, &keep(&new, is_wanted), "after");
}

#[tokio::test(start_paused = true)]
async fn a_known_size_saves_a_plain_store_its_stat() {
    let stat_calls = async |location: Location| {
        let store = Simulated::new(&INDEXED);
        store.state().is_plain = true;
        scan_in(&Storage::new(store.options()), location, &matching("id = 7")).await.unwrap();
        store.state().stats
    };
    let location = Location::from("file");
    assert!(stat_calls(location.clone()).await > 0);
    assert_eq!(stat_calls(location.with_size(INDEXED.len() as u64).immutable()).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_full_scan_reads_no_index_and_each_page_once_in_few_requests() {
    for file in [&*INDEXED, &*UNINDEXED] {
        let Outcome { rows, metrics, round_trips } = measure_cold(file, &ScanOptions::new()).await;
        assert_same(&rows, &BATCH, "");
        assert_eq!(metrics.bytes_read, TAIL + footer(file).row_group(0).compressed_size() as u64);
        assert!(metrics.requests < 20, "{metrics:?}");
        assert_eq!(round_trips, 2);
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
        assert!(metrics.rows >= 180_000, "{metrics:?}");
        assert!(metrics.peak_fetched_bytes < 2 * MIB, "{metrics:?}");
        assert!(metrics.bytes_read < file.len() as u64 * 11 / 10, "{metrics:?}");
        assert!(metrics.requests < 250, "{metrics:?}");
    }
}

/// Takes the first batch of a scan over one connection, on which many more requests would be waiting.
async fn start_scan(store: &Simulated, options: ScanOptions) -> BatchStream {
    let storage = Storage::new(store.options().connections(1));
    let file = ParquetFile::open_in(&storage, "file").inline().await.unwrap();
    let mut stream = file.scan(&options.memory(8 * MIB)).unwrap().into_stream().inline();
    assert!(stream.try_next().await.unwrap().is_some());
    stream
}

async fn assert_nothing_more_is_sent(store: &Simulated) {
    let sent = store.state().bytes_sent;
    assert!(sent < 4 * MIB, "{sent}");
    sleep(Duration::from_secs(60)).await;
    assert_eq!(store.state().bytes_sent, sent);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_stream_stops_all_requests() {
    let store = Simulated::new(&INDEXED);
    drop(start_scan(&store, matching("code < 900")).await);
    assert_nothing_more_is_sent(&store).await;
}

#[tokio::test(start_paused = true)]
async fn reaching_the_limit_stops_all_requests() {
    let store = Simulated::new(&INDEXED);
    let _still_alive = start_scan(&store, matching("code < 900").limit(10)).await;
    assert_nothing_more_is_sent(&store).await;
}

#[tokio::test(start_paused = true)]
async fn returned_columns_wait_for_the_filter_only_where_that_pays() {
    // Every page's bounds include the needle, so only its values can tell.
    let selective = measure_cold(&INDEXED, &matching("needle = 791900").columns(["text"])).await;
    assert_eq!(selective.rows.num_rows(), 1);
    assert!(selective.metrics.bytes_read < 2 * MIB, "{:?}", selective.metrics);

    let broad = measure_cold(&INDEXED, &matching("needle < 500000").columns(["text"])).await;
    assert!(broad.rows.num_rows() > 90_000);
    assert_eq!(broad.round_trips, 3);
}

#[tokio::test(start_paused = true)]
async fn small_row_groups_share_their_round_trips_and_their_savings() {
    let file =
        write(&BATCH, pages_of(250).set_dictionary_enabled(false).set_max_row_group_row_count(Some(500)));
    let deleted = RoaringBitmap::from_iter((0..ROWS as u32).step_by(500));
    let most_rows = measure_cold(&file, &ScanOptions::new().deletes(deleted).limit(150_000)).await;
    assert!(most_rows.round_trips <= 5, "{}", most_rows.round_trips);

    let storage = Storage::new(Simulated::new(&file).options().max_gap(0));
    let one_row = measure(&storage, &matching("needle = 791900").columns(["text"])).await;
    assert_eq!(one_row.rows.num_rows(), 1);
    assert!(one_row.metrics.bytes_read < 6 * MIB, "{:?}", one_row.metrics);
}

#[tokio::test(start_paused = true)]
async fn rows_far_wider_than_the_average_keep_to_the_memory() {
    let text = (0..ROWS).map(|row| if row < 1000 { format!("{row:8000}") } else { String::new() });
    let batch = with_ids(ROWS, [("text", Arc::new(StringArray::from_iter_values(text)))]);
    let file = write(&batch, pages_of(20).set_dictionary_enabled(false));
    let Outcome { rows, metrics, .. } = measure_cold(&file, &matching("id != 7").memory(4 * MIB)).await;
    assert_eq!(rows.num_rows(), ROWS - 1);
    assert!(metrics.peak_fetched_bytes < 4 * MIB, "{metrics:?}");
}

#[test]
fn verifying_and_inspecting_take_few_requests() {
    let store = Simulated::new(&INDEXED);
    let storage = Storage::new(StorageOptions::new().store(store.clone()));
    let file = ParquetFile::open_in(&storage, "file").wait().unwrap();
    assert!(file.verify().unwrap().is_empty());
    assert_eq!(file.inspect().unwrap().len(), 4);
    let requests = store.state().reads.len();
    assert!(requests < 30, "{requests}");
}

#[tokio::test(start_paused = true)]
async fn a_refusal_fails_at_once_and_names_the_object() {
    for kind in [ErrorKind::NotFound, ErrorKind::PermissionDenied] {
        let store = Simulated::new(&INDEXED);
        store.state().refusal = Some(kind);
        let storage = Storage::new(store.options());
        let error = scan_in(&storage, "lake/file", &ScanOptions::new()).await.unwrap_err();
        assert_eq!(error.file(), Some("lake/file"));
        assert_eq!(error.io_kind(), Some(kind));
        assert_eq!(store.state().reads.len(), 1);
    }
}

#[tokio::test(flavor = "current_thread")]
async fn a_stream_moves_between_tasks() {
    let expected: Vec<i64> = (7..ROWS as i64).step_by(1000).collect();
    for threads in [1, 3] {
        let storage = Storage::new(StorageOptions::new().store(Simulated::new(&INDEXED)));
        let file = ParquetFile::open_in(&storage, "file").await.unwrap();
        let stream = file.scan(&matching("code = 7").threads(threads).memory(4 * MIB)).unwrap().into_stream();
        let batches: Vec<RecordBatch> = tokio::spawn(stream.try_collect()).await.unwrap().unwrap();
        assert_eq!(batches.iter().flat_map(ids).collect::<Vec<_>>(), expected);
    }
}

/// Counts the reads on one thread. Pages of a source are decoded by the thread that reads them.
struct ThreadWatcher {
    file: Bytes,
    thread: ThreadId,
    reads_on_thread: AtomicUsize,
}

impl Source for ThreadWatcher {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if thread::current().id() == self.thread {
            self.reads_on_thread.fetch_add(1, Ordering::Relaxed);
        }
        self.file.read_exact_at(buffer, offset)
    }
}

#[tokio::test(flavor = "current_thread")]
async fn a_stream_leaves_the_thread_of_its_task_free_unless_it_is_inline() {
    let thread = thread::current().id();
    let watcher = Arc::new(ThreadWatcher { file: INDEXED.clone(), thread, reads_on_thread: 0.into() });
    let file = ParquetFile::from_source("watched", watcher.clone()).unwrap();
    let reads_on_this_thread = async |stream: BatchStream| {
        let before = watcher.reads_on_thread.load(Ordering::Relaxed);
        let batches: Vec<RecordBatch> = stream.try_collect().await.unwrap();
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 200);
        watcher.reads_on_thread.load(Ordering::Relaxed) - before
    };
    let stream = |threads| file.scan(&matching("code = 7").threads(threads)).unwrap().into_stream();

    assert_eq!(reads_on_this_thread(stream(1)).await, 0);
    assert_eq!(reads_on_this_thread(stream(3)).await, 0);
    assert!(reads_on_this_thread(stream(1).inline()).await > 0);
}

#[tokio::test]
async fn any_operator_serves_as_a_store() {
    let operator = Operator::new(services::Memory::default()).unwrap();
    operator.write("folder/file", INDEXED.clone()).await.unwrap();
    let storage = Storage::new(StorageOptions::new().store(operator));
    assert_eq!(storage.list("folder").await.unwrap(), [Entry::file("file", INDEXED.len() as u64)]);
    let (rows, _) = scan_in(&storage, "folder/file", &matching("id = 77")).await.unwrap();
    assert_eq!(ids(&rows), [77]);
}

#[test]
fn a_local_file_that_is_written_to_during_a_scan_is_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &*INDEXED).unwrap();
    file.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
    let mut batches = ParquetFile::open(&file).unwrap().scan(&ScanOptions::new()).unwrap();
    batches.next_batch().unwrap();
    std::fs::write(&file, &*INDEXED).unwrap();
    assert_mentions(collect_batches(&mut batches).unwrap_err(), "replaced or changed");
}

#[test]
fn settings_and_credentials_are_never_shown() {
    let options = StorageOptions::new().set("secret_access_key", "hunter2").set("endpoint", "http://hunter2");
    let storage = Storage::new(options);
    // Keys within a URL are refused before any connection is made.
    let error = ParquetFile::open_in(&storage, "s3://key:hunter2@lake/file").wait().unwrap_err();
    let shown = format!("{storage:?} {error} {error:?}");
    assert_mentions(&shown, "s3://lake/file");
    assert!(!shown.contains("hunter2"), "{shown}");
}
