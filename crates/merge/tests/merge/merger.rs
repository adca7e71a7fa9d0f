//! The merger against a sort of all rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::*;
use arrow_schema::DataType;
use fastrand::Rng;
use pagehop_base::{ErrorKind, Result};
use pagehop_merge::{KeyBatch, Merger, Record, RowKind, Rules, Step};

use crate::{KINDS, one_in, pick, rules};

/// The values of two key columns.
type Key = (Option<i8>, Option<i8>);
/// Makes a key column of some type from small numbers.
type Spelling = fn(Vec<Option<i8>>) -> ArrayRef;

#[derive(Clone, Copy)]
struct Row {
    key: Key,
    /// The sequence field, in tables that have one.
    time: Option<i64>,
    level: i32,
    record: Record,
}

/// Ways to spell a small number in each key type, all of which keep its order.
const SPELLINGS: [Spelling; 9] = [
    |keys| Arc::new(Int8Array::from(keys)),
    |keys| Arc::new(Int16Array::from(spell(keys, |key| i16::from(key) << 8))),
    |keys| Arc::new(Date32Array::from(spell(keys, |key| i32::from(key) << 24))),
    |keys| Arc::new(Int64Array::from(spell(keys, |key| i64::from(key) << 56))),
    |keys| Arc::new(TimestampMicrosecondArray::from(spell(keys, i64::from))),
    |keys| Arc::new(Float32Array::from(spell(keys, f32::from))),
    |keys| Arc::new(Decimal128Array::from(spell(keys, i128::from)).with_precision_and_scale(9, 2).unwrap()),
    |keys| Arc::new(BinaryArray::from_iter(spell(keys, |key| [key as u8 ^ 0x80]))),
    |keys| Arc::new(StringViewArray::from_iter(spell(keys, |key| format!("{:020}", i32::from(key) + 128)))),
];

fn spell<T>(keys: Vec<Option<i8>>, spelling: impl Fn(i8) -> T) -> Vec<Option<T>> {
    keys.into_iter().map(|key| key.map(&spelling)).collect()
}

/// Null, and then the numbers from `-limit` up to `limit`.
fn key_values(limit: i8) -> impl Iterator<Item = Option<i8>> {
    std::iter::once(None).chain((-limit..limit).map(Some))
}

fn random_run(rng: &mut Rng, run: u32, adds_only: bool) -> Vec<Row> {
    let density = pick(rng, &[0.0, 0.02, 0.1, 0.6, 1.0]);
    let level = if rng.bool() { 0 } else { run as i32 + 1 };
    let mut rows = Vec::new();
    for high in key_values(3) {
        for low in key_values(12) {
            if rng.f64() >= density {
                continue;
            }
            let record = Record {
                row: 3 * rows.len() as u64,
                sequence_number: rng.i64(-3..20),
                run,
                kind: if adds_only { RowKind::Insert } else { pick(rng, &KINDS) },
                starts_key: true,
                is_result: true,
            };
            let time = if rng.bool() { Some(rng.i64(-2..2)) } else { None };
            rows.push(Row { key: (high, low), time, level, record });
        }
    }
    rows
}

fn random_options(rng: &mut Rng) -> String {
    let engine = pick(rng, &["deduplicate", "deduplicate", "first-row", "aggregation"]);
    let mut options = format!("merge-engine={engine}");
    for option in [" ignore-delete=true", " force-lookup=true", " sequence.field=t"] {
        if one_in(rng, 3) {
            options += option;
        }
    }
    if rng.bool() {
        options += " sequence.field.sort-order=descending";
    }
    options
}

fn naive_merge(options: &str, runs: &[Vec<Row>]) -> Vec<Record> {
    let mut by_key: BTreeMap<Key, Vec<Row>> = BTreeMap::new();
    for row in runs.iter().flatten() {
        by_key.entry(row.key).or_default().push(*row);
    }
    by_key.into_values().flat_map(|versions| naive_records_of_key(options, versions)).collect()
}

fn naive_records_of_key(options: &str, mut versions: Vec<Row>) -> Vec<Record> {
    let has = |word| options.contains(word);
    if let [only] = versions[..] {
        return vec![only.record];
    }
    versions.sort_by_key(|row| {
        let time = match row.time {
            _ if !has("sequence.field=") => None,
            Some(time) if has("descending") => Some(-time),
            time => time,
        };
        (time, row.record.sequence_number, row.record.kind.is_add())
    });
    if has("lookup") && !has("first-row") {
        let top = versions.iter().map(|row| row.level).filter(|&level| level > 0).min();
        versions.retain(|row| row.level == 0 || Some(row.level) == top);
    }

    let mut records: Vec<_> = versions.iter().map(|row| row.record).collect();
    if has("aggregation") {
        for (position, record) in records.iter_mut().enumerate() {
            record.starts_key = position == 0;
            record.is_result = false;
        }
        return records;
    }
    if has("ignore-delete") {
        records.retain(|record| record.kind.is_add());
    }
    let winner = if has("first-row") { records.first() } else { records.last() };
    winner.copied().into_iter().collect()
}

fn key_column(spelling: Spelling, values: impl Iterator<Item = Option<i8>>) -> ArrayRef {
    // A leading row that is sliced away gives the column an offset.
    let mut padded = vec![Some(9)];
    padded.extend(values);
    let len = padded.len() - 1;
    spelling(padded).slice(1, len)
}

fn key_batch(rows: &[Row], spellings: [Spelling; 2], rules: &Rules) -> KeyBatch {
    let high = key_column(spellings[0], rows.iter().map(|row| row.key.0));
    let low = key_column(spellings[1], rows.iter().map(|row| row.key.1));
    let times: ArrayRef = Arc::new(rows.iter().map(|row| row.time).collect::<Int64Array>());
    KeyBatch {
        keys: vec![high, low],
        sequence_fields: vec![times; rules.sequence_fields().len()],
        sequence_numbers: rows.iter().map(|row| row.record.sequence_number).collect(),
        kinds: rows.iter().map(|row| row.record.kind as i8).collect(),
        rows: rows.iter().map(|row| row.record.row as i64).collect(),
        level: rows.first().map_or(0, |row| row.level),
    }
}

/// Merges with random key types, batch sizes and amounts of output.
fn merge_in_pieces(rng: &mut Rng, rules: &Rules, runs: &[Vec<Row>]) -> Vec<Record> {
    let spellings = [pick(rng, &SPELLINGS), pick(rng, &SPELLINGS)];
    let key_types = spellings.map(|spelling| spelling(vec![]).data_type().clone());
    let sequence_types = vec![DataType::Int64; rules.sequence_fields().len()];
    let mut merger = Merger::new(rules, &key_types, &sequence_types, runs.len()).unwrap();
    let max_batch_rows = pick(rng, &[3, 40, 400]);
    let enough = pick(rng, &[1, 30, 5000]);
    let supplies_unasked = rng.bool();

    let mut unread: Vec<_> = runs.iter().map(Vec::as_slice).collect();
    let mut next_batch = |run: usize| {
        if unread[run].is_empty() {
            return None;
        }
        let count = rng.usize(..=max_batch_rows).min(unread[run].len());
        let rows = unread[run].split_off(..count).unwrap();
        Some(key_batch(rows, spellings, rules))
    };
    if supplies_unasked {
        for run in 0..runs.len() {
            merger.supply(run, next_batch(run)).unwrap();
        }
    }

    let mut all = Vec::new();
    let mut out = Vec::new();
    loop {
        match merger.merge(&mut out, enough).unwrap() {
            Step::Needs(run) => merger.supply(run, next_batch(run)).unwrap(),
            Step::Full => {
                assert!(out[0].starts_key);
                assert!((enough..enough + runs.len()).contains(&out.len()));
                all.append(&mut out);
            }
            Step::Done => break,
        }
    }
    all.append(&mut out);
    all
}

#[test]
fn merging_equals_sorting_everything() {
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let options = random_options(rng);
        let adds_only = options.contains("first-row") && !options.contains("ignore-delete");
        let run_count = if seed % 50 == 0 { 70 } else { rng.u32(..7) };
        let runs: Vec<_> = (0..run_count).map(|run| random_run(rng, run, adds_only)).collect();
        let merged = merge_in_pieces(rng, &rules(&options, &["t"]).unwrap(), &runs);
        assert_eq!(merged, naive_merge(&options, &runs), "seed {seed}");
    }
}

fn inserts(keys: Vec<ArrayRef>) -> KeyBatch {
    let count = keys[0].len();
    KeyBatch {
        keys,
        sequence_fields: vec![],
        sequence_numbers: vec![0; count].into(),
        kinds: vec![0; count].into(),
        rows: (0..count as i64).collect(),
        level: 0,
    }
}

fn integers(keys: &[i64]) -> KeyBatch {
    inserts(vec![Arc::new(Int64Array::from(keys.to_vec()))])
}

fn merge(options: &str, runs: Vec<Vec<KeyBatch>>) -> Result<Vec<Record>> {
    let types: Vec<_> = runs[0][0].keys.iter().map(|key| key.data_type().clone()).collect();
    let mut merger = Merger::new(&rules(options, &[])?, &types, &[], runs.len())?;
    let mut runs: Vec<_> = runs.into_iter().map(Vec::into_iter).collect();
    let mut out = Vec::new();
    while let Step::Needs(run) = merger.merge(&mut out, usize::MAX)? {
        merger.supply(run, runs[run].next())?;
    }
    Ok(out)
}

#[test]
fn very_many_runs_merge_in_key_order() {
    const RUNS: i64 = 20_000;
    // Each run has a key of its own, in falling order, and all share the last key.
    let runs = (0..RUNS).map(|run| vec![integers(&[-run, 1])]).collect();
    let merged = merge("", runs).unwrap();
    let mut expected: Vec<_> = (0..RUNS as u32).rev().collect();
    expected.push(RUNS as u32 - 1);
    assert!(merged.iter().map(|record| record.run).eq(expected));
}

#[test]
fn floats_order_zeros_apart_and_nans_together() {
    let rising = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, f64::INFINITY, -f64::NAN];
    // One copy of the column is packed, and three are too wide for that.
    for copies in [1, 3] {
        let column = |keys: &[f64]| Arc::new(Float64Array::from(keys.to_vec())) as ArrayRef;
        let run = |keys: &[f64]| vec![inserts(vec![column(keys); copies])];
        let merged = merge("", vec![run(&rising), run(&[0.0, f64::NAN])]).unwrap();
        assert_eq!(merged.iter().map(|record| record.run).collect::<Vec<_>>(), [0, 0, 0, 1, 0, 1]);
    }
}

#[test]
fn booleans_and_text_rise_in_paimon_order() {
    let booleans = inserts(vec![Arc::new(BooleanArray::from(vec![None, Some(false), Some(true)]))]);
    assert_eq!(merge("", vec![vec![booleans]]).unwrap().len(), 3);
    let plain = inserts(vec![Arc::new(StringArray::from(vec!["", "a", "a\0"]))]);
    let views = inserts(vec![Arc::new(StringViewArray::from(vec!["z", "\u{ffff}", "\u{10000}"]))]);
    assert_eq!(merge("", vec![vec![plain, views]]).unwrap().len(), 6);
}

#[test]
fn bad_batches_are_errors() {
    let texts = |keys: &[&str]| inserts(vec![Arc::new(StringArray::from(keys.to_vec()))]);
    let bad_runs = [
        vec![integers(&[1, 3, 2])],
        vec![integers(&[1, 1])],
        vec![integers(&[1, 2]), integers(&[]), integers(&[2])],
        vec![texts(&["a prefix longer than a head: 2", "a prefix longer than a head: 1"])],
        vec![texts(&["b"]), texts(&["a"])],
        vec![integers(&[1]), texts(&["a"])],
        vec![KeyBatch { kinds: vec![4].into(), ..integers(&[1]) }],
        vec![KeyBatch { kinds: vec![-1].into(), ..integers(&[1]) }],
        vec![KeyBatch { kinds: vec![None].into(), ..integers(&[1]) }],
        vec![KeyBatch { kinds: vec![0, 0].into(), ..integers(&[1]) }],
        vec![KeyBatch { sequence_numbers: vec![None].into(), ..integers(&[1]) }],
    ];
    for (case, run) in bad_runs.into_iter().enumerate() {
        assert_eq!(merge("", vec![run]).unwrap_err().kind(), ErrorKind::Corrupt, "case {case}");
    }
}

#[test]
fn a_batch_out_of_turn_is_an_error() {
    let mut merger = Merger::new(&rules("", &[]).unwrap(), &[DataType::Int64], &[], 1).unwrap();
    merger.supply(0, Some(integers(&[1]))).unwrap();
    assert!(merger.supply(0, Some(integers(&[2]))).is_err());
    assert!(merger.supply(1, None).is_err());
}

#[test]
fn first_row_refuses_a_retraction_unless_it_is_alone() {
    let delete = || vec![KeyBatch { kinds: vec![3].into(), ..integers(&[1]) }];
    assert_eq!(merge("merge-engine=first-row", vec![delete()]).unwrap()[0].kind, RowKind::Delete);
    assert!(merge("merge-engine=first-row", vec![delete(), vec![integers(&[1])]]).is_err());
}
