//! Scans through delays, reordering, 503s, stalls, cut bodies and a file replaced midway.

use bytes::Bytes;
use fastrand::Rng;
use pagehop::{ErrorKind, ScanOptions, Storage, col};
use parquet::file::properties::EnabledStatistics;

use crate::support::store::{Simulated, scan_in};
use crate::support::{assert_mentions, bulky, pages_of, scan, seeds, write};

const ROWS: u64 = 8000;
const MEMORY: u64 = 512 << 10;

/// Two contents of one file. They have the same size and layout, so only their rows give a mixture away.
struct Versions {
    old: Bytes,
    new: Bytes,
}

/// One row group; small ones with bloom filters; and no page index.
fn files() -> [Versions; 3] {
    let small_pages = || pages_of(100).set_dictionary_page_size_limit(4000);
    let with_bloom_filters = small_pages()
        .set_max_row_group_row_count(Some(1500))
        .set_bloom_filter_enabled(true)
        .set_bloom_filter_max_ndv(1500);
    let unindexed = small_pages()
        .set_max_row_group_row_count(Some(5000))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    [small_pages(), with_bloom_filters, unindexed].map(|layout| Versions {
        old: write(&bulky(ROWS as usize, 1), layout.clone()),
        new: write(&bulky(ROWS as usize, 2), layout),
    })
}

#[tokio::test(start_paused = true)]
async fn every_scan_gives_the_right_rows_or_a_clear_error_within_its_memory() {
    let files = files();
    let mut successes = 0;
    let mut replacements_noticed = 0;
    let mut retries = 0;
    for seed in seeds(0..1000) {
        let random = &mut Rng::with_seed(seed);
        let versions = random.choice(&files).unwrap();
        let store = random_store(random, versions);
        let may_be_replaced = store.state().replacement.is_some();
        let storage = random_storage(random, &store);
        let options = random_options(random);

        match scan_in(&storage, "file", &options).await {
            Ok((rows, metrics)) => {
                let is_from = |file: &Bytes| rows == scan(file, &options).0;
                assert!(is_from(&versions.old) || may_be_replaced && is_from(&versions.new), "seed {seed}");
                assert!(metrics.peak_fetched_bytes <= MEMORY, "seed {seed}: {metrics:?}");
                assert_eq!(metrics.bytes_read, store.state().bytes_sent, "seed {seed}");
                successes += 1;
                retries += metrics.retries;
            }
            Err(error) => {
                let context = format!("seed {seed}: {error}");
                assert_eq!(error.kind(), ErrorKind::Io, "{context}");
                assert_eq!(error.file(), Some("file"), "{context}");
                if may_be_replaced && context.contains("replaced") {
                    replacements_noticed += 1;
                } else {
                    assert!(store.state().failure_rate > 0, "{context}");
                    assert_mentions(context, "attempts");
                }
            }
        }
    }
    // Each kind of outcome must be common, or the test proves little.
    assert!(successes > 500, "{successes}");
    assert!(replacements_noticed > 30, "{replacements_noticed}");
    assert!(retries > 500, "{retries}");
}

fn random_store(random: &mut Rng, versions: &Versions) -> Simulated {
    let store = Simulated::new(&versions.old);
    if random.u8(..4) == 0 {
        store.state().replacement = Some((random.usize(..12), versions.new.clone()));
    }
    store.state().failure_rate = random.choice([0, 20, 60, 200]).unwrap();
    store.state().is_plain = random.u8(..4) == 0;
    store.state().random = Some(random.fork());
    store
}

fn random_storage(random: &mut Rng, store: &Simulated) -> Storage {
    let mut options =
        store.options().connections(random.usize(1..20)).cache_size(random.choice([0, 1 << 20]).unwrap());
    if random.bool() {
        options = options.max_gap(random.u64(..3000));
    }
    Storage::new(options)
}

fn random_options(random: &mut Rng) -> ScanOptions {
    let row = random.u64(..ROWS);
    let options =
        ScanOptions::new().memory(MEMORY).columns(["text", "id"]).batch_size(random.usize(100..3000));
    let options = match random.u8(..6) {
        0 => options,
        1 => options.filter(col("id").between(row, row + 700)),
        2 => options.filter(col("needle").eq(row * 7919 % 1_000_003)),
        3 => options.filter(col("code").lt(random.u64(..300))),
        4 => options.rows((0..30).map(|_| random.u64(..ROWS)).map(|row| row..row + 1)),
        _ => options.filter(col("code").gt(500)).use_indexes(false),
    };
    if random.u8(..5) == 0 { options.limit(random.u64(..2000)) } else { options }
}
