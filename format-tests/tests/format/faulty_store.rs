//! Scans through delays, reordering, 503s, stalls, cut bodies and a file replaced midway.

use fastrand::Rng;
use pagehop::{ErrorKind, ScanOptions, Storage, col};
use parquet::file::properties::EnabledStatistics;

use crate::differential::seeds;
use crate::support::store::{Simulated, scan_in};
use crate::support::{bulky, pages_of, scan, write};

const ROWS: u64 = 8000;
const MEMORY: u64 = 512 << 10;

#[tokio::test(start_paused = true)]
async fn every_scan_gives_the_right_rows_or_a_clear_error_within_its_memory() {
    let plain = || pages_of(100).set_dictionary_page_size_limit(4000);
    let layouts = [
        plain(),
        plain()
            .set_max_row_group_row_count(Some(1500))
            .set_bloom_filter_enabled(true)
            .set_bloom_filter_max_ndv(1500),
        plain()
            .set_max_row_group_row_count(Some(5000))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true),
    ];
    // The two contents of a file have the same size and the same layout, so nothing else gives a mixture away.
    let files = layouts.map(|layout| [1, 2].map(|seed| write(&bulky(ROWS as usize, seed), layout.clone())));
    let (mut answers, mut replacements, mut retries) = (0, 0, 0);
    for seed in seeds(0..1000) {
        let mut random = Rng::with_seed(seed);
        let [old, new] = random.choice(&files).unwrap();
        let store = Simulated::new(old);
        let is_replaced = random.u8(..4) == 0;
        {
            let state = &mut *store.state();
            state.replacement = is_replaced.then(|| (random.usize(..12), new.clone()));
            (state.fault_rate, state.is_plain) =
                (random.choice([0, 20, 60, 200]).unwrap(), random.u8(..4) == 0);
            state.random = Some(random.fork());
        }
        let storage =
            store.options().connections(random.usize(1..20)).cache_size(random.choice([0, 1 << 20]).unwrap());
        let storage = Storage::new(
            random
                .bool()
                .then(|| random.u64(..3000))
                .into_iter()
                .fold(storage, |storage, gap| storage.max_gap(gap)),
        );
        let options = options(&mut random);

        match scan_in(&storage, "file", &options).await {
            Ok((rows, metrics)) => {
                let is_right = rows == scan(old, &options).0 || is_replaced && rows == scan(new, &options).0;
                assert!(is_right, "seed {seed}");
                assert!(metrics.peak_fetched_bytes <= MEMORY, "seed {seed}: {metrics:?}");
                assert_eq!(metrics.bytes_read, store.state().bytes_sent, "seed {seed}");
                (answers, retries) = (answers + 1, retries + metrics.retries);
            }
            Err(error) => {
                let says = |words| error.to_string().contains(words);
                assert!(
                    error.kind() == ErrorKind::Io && error.file() == Some("file"),
                    "seed {seed}: {error}"
                );
                assert!(
                    is_replaced && says("replaced") || store.state().fault_rate > 0 && says("attempts"),
                    "seed {seed}: {error}"
                );
                replacements += u32::from(says("replaced"));
            }
        }
    }
    assert!(answers > 500 && replacements > 30 && retries > 500, "{answers} {replacements} {retries}");
}

fn options(random: &mut Rng) -> ScanOptions {
    let start = random.u64(..ROWS);
    let options =
        ScanOptions::new().memory(MEMORY).columns(["text", "id"]).batch_size(random.usize(100..3000));
    let options = match random.u8(..6) {
        0 => options,
        1 => options.filter(col("id").between(start, start + 700)),
        2 => options.filter(col("needle").eq(start * 7919 % 1_000_003)),
        3 => options.filter(col("code").lt(random.u64(..300))),
        4 => options.rows((0..30).map(|_| random.u64(..ROWS)).map(|row| row..row + 1)),
        _ => options.filter(col("code").gt(500)).use_indexes(false),
    };
    if random.u8(..5) == 0 { options.limit(random.u64(..2000)) } else { options }
}
