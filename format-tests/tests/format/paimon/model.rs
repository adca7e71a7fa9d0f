//! Random runs, merged by pagehop and by replaying every record into a map.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use fastrand::Rng;
use pagehop::{Retractions, ScanOptions, Split, Storage, Table};

use super::drain;
use super::engine::Engine::{self, *};
use super::rows::{assert_same_order, assert_same_rows, lines};
use super::writer::{COLUMNS, File, Record, Written};
use crate::support::oracle::{keep, predicate, row_filter};
use crate::support::{assert_mentions, seeds};

const ENGINES: [Engine; 6] =
    [Deduplicate, IgnoringDeletes, BySequenceField, UnderVectors, PartialUpdate, Sum];

/// Makes the overlapping runs of one bucket.
struct RunGenerator<'a> {
    random: &'a mut Rng,
    engine: Engine,
    /// About how many keys the bucket has.
    key_span: i64,
    /// Whether all files share one span of sequence numbers. Otherwise each has its own.
    is_shuffled: bool,
    records_made: i64,
}

impl RunGenerator<'_> {
    fn file(&mut self) -> File {
        let first_key = self.random.i64(-5..self.key_span / 2);
        let end_key = first_key + self.random.i64(1..self.key_span);
        let chance_in_256 = self.random.choice([20, 128, 255]).unwrap();
        let mut file = File::default();
        for key in first_key..end_key {
            if key != first_key && self.random.u8(..) > chance_in_256 {
                continue;
            }
            if self.engine == UnderVectors && self.random.u8(..4) == 0 {
                file.deleted.insert(file.records.len() as u32);
            }
            file.records.push(self.record(key));
        }
        file
    }

    fn record(&mut self, key: i64) -> Record {
        self.records_made += 1;
        let mut sequence_number = self.records_made;
        if self.is_shuffled {
            sequence_number |= self.random.i64(0..100) << 32;
        }
        let kinds: &[i8] = if self.engine == PartialUpdate { &[0, 2] } else { &[0, 0, 0, 1, 2, 3] };
        let kind = *self.random.choice(kinds).unwrap();
        Record { values: [Some(key), self.value(), self.value()], sequence_number, kind }
    }

    fn value(&mut self) -> Option<i64> {
        if self.random.u8(..5) == 0 { None } else { Some(self.random.i64(0..100)) }
    }
}

fn random_files(random: &mut Rng, engine: Engine) -> Vec<File> {
    let key_span = random.choice([30, 400, 6000]).unwrap();
    let runs = if key_span < 6000 { random.choice([1, 2, 5, 70]).unwrap() } else { 3 };
    let is_shuffled = random.bool();
    let mut generator = RunGenerator { random, engine, key_span, is_shuffled, records_made: 0 };
    (0..runs).map(|_| generator.file()).collect()
}

fn batch(records: &[Record]) -> RecordBatch {
    let mut columns: Vec<(&str, ArrayRef)> = Vec::new();
    for (index, name) in COLUMNS.into_iter().enumerate() {
        let values: Int64Array = records.iter().map(|record| record.values[index]).collect();
        columns.push((name, Arc::new(values)));
    }
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn merging_equals_replaying_every_record() {
    for seed in seeds(0..48) {
        let random = &mut Rng::with_seed(seed);
        let engine = ENGINES[seed as usize % ENGINES.len()];
        let files = random_files(random, engine);
        let written = Written::new(engine.options(), &files);
        // With little memory, runs close their files between short steps.
        let memory = random.choice([0, 1 << 12, 1 << 28]).unwrap();
        let case = Case {
            table: written.open(),
            options: ScanOptions::new().memory(memory).batch_size(random.usize(50..5000)),
            results: engine.replay(&files),
            context: format!("seed {seed}, {engine:?}"),
        };

        case.check_scans(random);
        case.check_splits();
        case.check_lookups(random);
        if engine == UnderVectors {
            assert_mentions(case.compact(Retractions::Keep).unwrap_err(), "level 0");
        } else {
            case.check_compaction(Retractions::Keep);
            case.check_compaction(Retractions::Drop);
        }
    }
}

/// A table, and the results that replaying its records gives.
struct Case {
    table: Table,
    options: ScanOptions,
    results: Vec<Record>,
    context: String,
}

impl Case {
    fn check_scans(&self, random: &mut Rng) {
        let rows = keep(&batch(&self.results), |row| !self.results[row].is_retraction());
        let (found, _) = drain(self.table.scan(&self.options)).unwrap();
        assert_same_rows(lines(&found, &[]), lines(&rows, &[]), &self.context);
        if rows.num_rows() == 0 {
            return;
        }
        for turn in 0..5 {
            let (filter, truths) =
                if turn == 3 { row_filter(random, &rows) } else { predicate(random, &rows, 2) };
            let context = format!("{}, {filter}", self.context);
            let mut options = self.options.clone();
            if turn == 4 {
                let live = pagehop::LiveFilter::new();
                live.tighten(filter);
                options = options.live_filter(&live).reverse();
                let passing = truths.iter().filter(|truth| **truth == Some(true)).count();
                let (first, _) = drain(self.table.scan(&options.clone().limit(3))).unwrap();
                assert_eq!(first.num_rows(), passing.min(3), "{context}");
            } else {
                options = options.filter(filter);
            }
            let (found, _) = drain(self.table.scan(&options)).unwrap();
            let expected = keep(&rows, |row| truths[row] == Some(true));
            assert_same_rows(lines(&found, &[]), lines(&expected, &[]), &context);
        }
    }

    fn check_splits(&self) {
        let rows = keep(&batch(&self.results), |row| !self.results[row].is_retraction());
        let mut found = Vec::new();
        for split in self.table.plan(&ScanOptions::new().split_size(1)).wait().unwrap() {
            let split = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
            found.extend(lines(&drain(split.read(&Storage::default(), &self.options)).unwrap().0, &[]));
        }
        assert_same_rows(found, lines(&rows, &[]), &self.context);
    }

    fn check_lookups(&self, random: &mut Rng) {
        let last_key = self.results.last().map_or(0, Record::key);
        let handle = self.table.key_lookup(&self.options).unwrap();
        for count in [40, 1, 3, 300] {
            let keys: Vec<i64> = (0..count).map(|_| random.i64(-7..last_key + 3)).collect();
            let mut positions = Vec::new();
            let mut records = Vec::new();
            for (position, key) in keys.iter().enumerate() {
                if let Ok(index) = self.results.binary_search_by_key(key, Record::key)
                    && !self.results[index].is_retraction()
                {
                    positions.push(position as u32);
                    records.push(self.results[index].clone());
                }
            }
            let keys: ArrayRef = Arc::new(Int64Array::from(keys));
            let keys = RecordBatch::try_from_iter([(COLUMNS[0], keys)]).unwrap();
            let mut expected = lines(&batch(&records), &[]);

            // The rows come from cached pages the second time, or for a single key from its kept answer.
            for is_warm in [false, true] {
                let found = handle.get(&keys).wait().unwrap();
                assert_same_order(&lines(&found.rows, &[]), &expected, &self.context);
                assert_eq!(found.keys.values(), &positions, "{}", self.context);
                assert!(!is_warm || found.metrics.files_read == 0, "{}", self.context);
            }
            expected.sort();
            expected.dedup();
            let (found, _) = drain(self.table.lookup(&keys, &self.options)).unwrap();
            assert_same_rows(lines(&found, &[]), expected, &self.context);
        }
    }

    fn compact(&self, retractions: Retractions) -> pagehop::Result<RecordBatch> {
        let files = self.table.files().wait()?;
        let (records, _) = drain(self.table.compact(&files, retractions, &self.options))?;
        Ok(records)
    }

    fn check_compaction(&self, retractions: Retractions) {
        let mut kept = self.results.clone();
        if retractions == Retractions::Drop {
            kept.retain(|record| !record.is_retraction());
        }
        let mut expected = Vec::new();
        for (record, values) in kept.iter().zip(lines(&batch(&kept), &[])) {
            let Record { sequence_number, kind, .. } = record;
            expected.push(format!(r#""{}" | "{sequence_number}" | "{kind}" | {values}"#, record.key()));
        }
        let actual = lines(&self.compact(retractions).unwrap(), &[]);
        assert_same_order(&actual, &expected, &self.context);
    }
}
