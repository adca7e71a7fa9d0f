//! Random files and scans against `parquet`'s reader and a naive filter.
//!
//! `PAGEHOP_SEEDS=1000..50000 cargo test --release differential` tries more.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fastrand::Rng;
use pagehop::roaring::RoaringBitmap;
use pagehop::{ScanOptions, Strings};

use crate::support::{faults, oracle, random, scan};

pub(crate) fn seeds(default: Range<u64>) -> Range<u64> {
    let chosen = std::env::var("PAGEHOP_SEEDS").ok();
    let ends = chosen.as_ref().and_then(|chosen| chosen.split_once(".."));
    ends.map_or(default, |(start, end)| start.parse().unwrap()..end.parse().unwrap())
}

fn ranges(random: &mut Rng, rows: u64) -> Vec<Range<u64>> {
    let (count, longest) = (random.usize(..12), random.choice([2, 70, rows + 1]).unwrap());
    (0..count)
        .map(|_| random.u64(..=rows))
        .collect::<Vec<_>>()
        .into_iter()
        .map(|start| start..start + random.u64(..longest))
        .collect()
}

fn deletes(random: &mut Rng, rows: u64) -> RoaringBitmap {
    let (stretches, density) = (ranges(random, rows), random.choice([0, 3, 80, 250]).unwrap());
    (0..rows)
        .filter(|row| random.u8(..) < density || stretches.iter().any(|range| range.contains(row)))
        .map(|row| row as u32)
        .collect()
}

#[test]
fn skipping_equals_reading_everything_then_filtering() {
    for seed in seeds(0..150) {
        let random = &mut Rng::with_seed(seed);
        let file = random::file(random, if seed % 10 == 0 { 12_000 } else { 600 });
        let all = oracle::read_all(&file);
        let rows = all.num_rows() as u64;
        assert_eq!(faults(&file), "", "seed {seed}");
        for _ in 0..6 {
            let columns: Vec<_> = random.choose_multiple(0..all.num_columns(), random.clone().usize(..=4));
            let mut options = ScanOptions::new()
                .columns(columns.iter().map(|&index| all.schema().field(index).name().clone()))
                .row_numbers("position")
                .batch_size(random.choice([1 + rows as usize / 50, 100, 8192]).unwrap())
                .threads(random.choice([1, 1, 3]).unwrap())
                .strings(random.choice([Strings::View, Strings::Utf8, Strings::Dictionary]).unwrap())
                .use_indexes(random.u8(..8) > 0);
            let mut wanted: Vec<u64> = (0..rows).collect();
            if random.u8(..4) > 0 {
                let (predicate, truths) = oracle::predicate(random, &all, 3);
                wanted.retain(|&row| truths[row as usize] == Some(true));
                options = options.filter(predicate);
            }
            if random.u8(..3) == 0 {
                let ranges = ranges(random, rows);
                wanted.retain(|row| ranges.iter().any(|range| range.contains(row)));
                options = options.rows(ranges);
            }
            if random.u8(..3) == 0 {
                let deletes = deletes(random, rows);
                wanted.retain(|&row| !deletes.contains(row as u32));
                options = options.deletes(deletes);
            }
            if random.u8(..6) == 0 {
                let limit = random.usize(..=wanted.len() + 1);
                wanted.truncate(limit);
                options = options.limit(limit as u64);
            }

            let context = format!("seed {seed}, {options:?}");
            let (mut actual, metrics) = scan(&file, &options);
            let positions = actual.remove_column(columns.len());
            let positions: Vec<_> =
                positions.as_primitive::<Int64Type>().values().iter().map(|&row| row as u64).collect();
            assert_eq!(positions, wanted, "{context}");
            let expected = oracle::keep(&all.project(&columns).unwrap(), |row| {
                wanted.binary_search(&(row as u64)).is_ok()
            });
            oracle::assert_same(&actual, &expected, &context);
            assert_eq!(metrics.rows + metrics.rows_skipped.total(), rows, "{context}");
        }
    }
}
