//! The engine's memory pool and threads, and cancellation.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use arrow_array::BooleanArray;
use futures::TryStreamExt;
use pagehop::{CancelToken, Dataset, ErrorKind, MemoryPool, ParquetFile, RowFilter, ScanOptions, Storage};

use super::paged_file;
use crate::support::store::Simulated;
use crate::support::{assert_mentions, bulky, collect_batches, ids, on_disk, open, pages_of, scan, write};

#[derive(Default)]
struct Usage {
    now: u64,
    peak: u64,
}

struct Pool {
    limit: u64,
    usage: Mutex<Usage>,
}

impl Pool {
    fn of(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, usage: Mutex::default() })
    }

    fn now(&self) -> u64 {
        self.usage.lock().unwrap().now
    }

    fn peak(&self) -> u64 {
        self.usage.lock().unwrap().peak
    }
}

impl MemoryPool for Pool {
    fn try_grow(&self, bytes: u64) -> bool {
        let mut usage = self.usage.lock().unwrap();
        let fits = usage.now + bytes <= self.limit;
        if fits {
            usage.now += bytes;
            usage.peak = usage.peak.max(usage.now);
        }
        fits
    }

    fn shrink(&self, bytes: u64) {
        self.usage.lock().unwrap().now -= bytes;
    }
}

#[test]
fn the_pool_counts_pages_and_dictionaries_but_not_the_batches_that_were_handed_out() {
    // Each row group's dictionary of texts takes 720,000 bytes.
    let file = on_disk(&write(&bulky(200_000, 1), pages_of(5000).set_max_row_group_row_count(Some(20_000))));
    let dataset = Dataset::open(file.path()).unwrap();
    for threads in [1, 3] {
        let pool = Pool::of(u64::MAX);
        let mut batches =
            dataset.scan(&ScanOptions::new().threads(threads).memory_pool(pool.clone())).unwrap();
        let kept = collect_batches(&mut batches).unwrap();
        assert_eq!(kept.iter().map(|batch| batch.num_rows()).sum::<usize>(), 200_000);
        assert!(pool.peak() > 720_000, "{}", pool.peak());
        assert!(threads > 1 || pool.peak() < 5 << 20, "{}", pool.peak());
        assert_eq!(pool.now(), 0);
    }

    let pool = Pool::of(u64::MAX);
    let mut unfinished = dataset.scan(&ScanOptions::new().memory_pool(pool.clone())).unwrap();
    unfinished.next_batch().unwrap();
    assert!(pool.now() > 720_000);
    drop(unfinished);
    assert_eq!(pool.now(), 0);
}

#[test]
fn a_full_pool_ends_the_scan_and_gets_everything_back() {
    let file = open(&write(&bulky(20_000, 1), pages_of(5000)));
    let pool = Pool::of(512 << 10);
    let mut batches = file.scan(&ScanOptions::new().memory_pool(pool.clone())).unwrap();
    let error = collect_batches(&mut batches).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert_mentions(error, "the memory pool has no room");
    assert_eq!(pool.now(), 0);
}

#[test]
fn work_runs_on_the_engines_threads_and_the_callers() {
    let (sender, workers) = mpsc::channel();
    let names = Arc::new(Mutex::new(HashSet::new()));
    let seen = names.clone();
    let noting_thread = RowFilter::new(["id"], move |batch| {
        seen.lock().unwrap().insert(thread::current().name().unwrap().to_owned());
        Ok(BooleanArray::from(vec![true; batch.num_rows()]))
    });
    let options = ScanOptions::new().threads(3).row_filter(noting_thread).spawn_with(move |job| {
        sender.send(thread::Builder::new().name("engine".to_owned()).spawn(job).unwrap()).unwrap();
    });
    let mut batches = open(&paged_file(20_000, 1000)).scan(&options).unwrap();
    while names.lock().unwrap().is_empty() {
        thread::yield_now();
    }
    let rows = collect_batches(&mut batches).unwrap();
    assert_eq!(rows.iter().flat_map(ids).collect::<Vec<_>>(), Vec::from_iter(0..20_000));
    assert_eq!(workers.try_iter().map(|worker| worker.join().unwrap()).count(), 2);
    let mut names = names.lock().unwrap();
    names.remove(thread::current().name().unwrap());
    assert_eq!(Vec::from_iter(names.iter()), ["engine"]);
}

#[test]
fn a_scan_ends_even_if_the_engine_never_starts_its_jobs_or_runs_them_on_the_spot() {
    let file = paged_file(20_000, 1000);
    let queued = Arc::new(Mutex::new(Vec::new()));
    let queue = queued.clone();
    let busy = ScanOptions::new().threads(3).spawn_with(move |job| queue.lock().unwrap().push(job));
    assert_eq!(scan(&file, &busy).0.num_rows(), 20_000);
    let late_jobs = std::mem::take(&mut *queued.lock().unwrap());
    assert_eq!(late_jobs.len(), 2);
    for job in late_jobs {
        thread::spawn(job).join().unwrap();
    }
    let on_the_spot = ScanOptions::new().threads(3).spawn_with(|job| job());
    assert_eq!(scan(&file, &on_the_spot).0.num_rows(), 20_000);
}

#[test]
fn a_scan_that_finds_no_row_stops_at_the_window_after_it_is_cancelled() {
    let token = CancelToken::new();
    let canceller = token.clone();
    let cancelling = RowFilter::new(["id"], move |batch| {
        let canceller = canceller.clone();
        thread::spawn(move || canceller.cancel()).join().unwrap();
        Ok(BooleanArray::from(vec![false; batch.num_rows()]))
    });
    let file = on_disk(&paged_file(20_000, 1000));
    let options = ScanOptions::new().row_filter(cancelling).cancel_token(&token);
    let mut batches = ParquetFile::open(file.path()).unwrap().scan(&options).unwrap();
    assert_eq!(batches.next_batch().unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(batches.metrics().pages_read, 1);
    assert!(batches.next_batch().unwrap().is_none());

    let count = Dataset::open(file.path()).unwrap().count(&options).wait();
    assert_eq!(count.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_scan_that_waits_for_a_store_is_cancelled_at_once() {
    let store = Simulated::new(&write(&bulky(50_000, 1), pages_of(5000)));
    let storage = Storage::new(store.options());
    let file = ParquetFile::open_in(&storage, "file").inline().await.unwrap();
    store.state().stalled_byte = Some(100);
    let token = CancelToken::new();
    let mut stream = file.scan(&ScanOptions::new().cancel_token(&token)).unwrap().into_stream().inline();
    let started = tokio::time::Instant::now();
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_millis(300)).await;
        token.cancel();
    });
    assert_eq!(stream.try_next().await.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(started.elapsed(), Duration::from_millis(300));
}

#[test]
fn options_may_still_cross_catch_unwind() {
    let options = ScanOptions::new().cancel_token(&CancelToken::new());
    assert!(std::panic::catch_unwind(|| options.clone()).is_ok());
}
