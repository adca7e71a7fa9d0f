//! Random files and scans against `parquet`'s reader and a naive filter.
//!
//! `PAGEHOP_SEEDS=1000..50000 cargo test --release differential` tries more.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{RecordBatch, UInt64Array};
use arrow_select::take::take_record_batch;
use fastrand::Rng;
use pagehop::roaring::RoaringBitmap;
use pagehop::{LiveFilter, ParquetFile, ScanOptions, Storage, StorageOptions, Strings};

use crate::support::{on_disk, open, oracle, random, seeds, try_scan, verify_errors};

const SCANS_PER_FILE: usize = 6;

#[test]
fn skipping_equals_reading_everything_then_filtering() {
    for seed in seeds(0..150) {
        let random = &mut Rng::with_seed(seed);
        let max_rows = if seed % 10 == 0 { 12_000 } else { 600 };
        let file = random::file(random, max_rows);
        assert_eq!(verify_errors(&file), "", "seed {seed}");
        let all = oracle::read_all(&file);
        for _ in 0..SCANS_PER_FILE {
            check_random_scan(random, &open(&file), &all, seed);
        }
    }
}

#[test]
fn what_earlier_scans_have_left_in_the_cache_changes_no_row() {
    for seed in seeds(0..80) {
        let random = &mut Rng::with_seed(seed);
        let max_rows = if seed % 10 == 0 { 12_000 } else { 600 };
        let file = random::file(random, max_rows);
        let all = oracle::read_all(&file);
        // A small cache admits only some pages, and evicts others in the middle of a scan.
        let cache_size = random.choice([20_000, 200_000, 128 << 20]).unwrap();
        let storage = Storage::new(StorageOptions::new().cache_size(cache_size));
        let local = on_disk(&file);
        let opened = ParquetFile::open_in(&storage, local.path()).wait().unwrap();
        for _ in 0..2 * SCANS_PER_FILE {
            check_random_scan(random, &opened, &all, seed);
        }
    }
}

fn check_random_scan(random: &mut Rng, file: &ParquetFile, all: &RecordBatch, seed: u64) {
    let column_count = random.usize(..=4);
    let columns = random.choose_multiple(0..all.num_columns(), column_count);
    let options = ScanOptions::new()
        .columns(columns.iter().map(|&index| all.schema_ref().field(index).name()))
        .row_numbers("position")
        .batch_size(random.choice([1 + all.num_rows() / 50, 100, 8192]).unwrap())
        .threads(random.choice([1, 1, 3]).unwrap())
        .strings(random.choice([Strings::View, Strings::Utf8, Strings::Dictionary]).unwrap())
        .use_indexes(random.u8(..8) > 0);
    let (options, wanted) = select_rows(random, all, &columns, options);
    let context = format!("seed {seed}, {options:?}");

    let (mut actual, metrics) = try_scan(file, &options).unwrap();
    let positions = actual.remove_column(columns.len());
    let positions: Vec<u64> =
        positions.as_primitive::<Int64Type>().values().iter().map(|&row| row as u64).collect();
    assert_eq!(positions, wanted, "{context}");

    if !columns.is_empty() {
        let expected =
            take_record_batch(&all.project(&columns).unwrap(), &UInt64Array::from(wanted)).unwrap();
        oracle::assert_same(&actual, &expected, &context);
    }
    assert_eq!(metrics.rows + metrics.rows_skipped.total(), all.num_rows() as u64, "{context}");
}

/// Adds any of filters, ranges, deletes, a reversal and a limit to `options`. Also returns the rows that they leave.
fn select_rows(
    random: &mut Rng,
    all: &RecordBatch,
    returned: &[usize],
    mut options: ScanOptions,
) -> (ScanOptions, Vec<u64>) {
    let rows = all.num_rows() as u64;
    let mut wanted: Vec<u64> = (0..rows).collect();
    if random.u8(..4) > 0 {
        let (predicate, truths) = oracle::predicate(random, all, 3);
        wanted.retain(|&row| truths[row as usize] == Some(true));
        options = options.filter(predicate);
    }
    while random.u8(..4) == 0 {
        let (predicate, truths) = oracle::row_filter(random, all);
        let outcome = random.bool();
        wanted.retain(|&row| truths[row as usize] == Some(outcome));
        options = options.filter(if outcome { predicate } else { !predicate });
    }
    if random.u8(..4) == 0 && !returned.is_empty() {
        let (predicate, truths) = oracle::predicate(random, &all.project(returned).unwrap(), 1);
        wanted.retain(|&row| truths[row as usize] == Some(true));
        let live = LiveFilter::new();
        live.tighten(predicate);
        options = options.live_filter(&live);
    }
    if random.u8(..3) == 0 {
        let ranges = random_ranges(random, rows);
        wanted.retain(|row| ranges.iter().any(|range| range.contains(row)));
        options = options.rows(ranges);
    }
    if random.u8(..3) == 0 {
        let deletes = random_deletes(random, rows);
        wanted.retain(|&row| !deletes.contains(row as u32));
        options = options.deletes(deletes);
    }
    if random.u8(..4) == 0 {
        wanted.reverse();
        options = options.reverse();
    }
    if random.u8(..6) == 0 {
        let limit = random.usize(..=wanted.len() + 1);
        wanted.truncate(limit);
        options = options.limit(limit as u64);
    }
    (options, wanted)
}

/// Ranges in no order, which may overlap, be empty, or reach past the end.
fn random_ranges(random: &mut Rng, rows: u64) -> Vec<Range<u64>> {
    let longest = random.choice([2, 70, rows + 1]).unwrap();
    let mut ranges = Vec::new();
    for _ in 0..random.usize(..12) {
        let start = random.u64(..=rows);
        ranges.push(start..start + random.u64(..longest));
    }
    ranges
}

/// Whole stretches of rows, and scattered rows between them.
fn random_deletes(random: &mut Rng, rows: u64) -> RoaringBitmap {
    let stretches = random_ranges(random, rows);
    let chance_in_256 = random.choice([0, 3, 80, 250]).unwrap();
    let mut deletes = RoaringBitmap::new();
    for row in 0..rows {
        if random.u8(..) < chance_in_256 || stretches.iter().any(|range| range.contains(&row)) {
            deletes.insert(row as u32);
        }
    }
    deletes
}
