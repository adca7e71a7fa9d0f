//! Random runs, merged by pagehop and by replaying every record into a map.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use fastrand::Rng;
use pagehop::{Retractions, ScanOptions};

use super::drain;
use super::rows::{assert_same_order, assert_same_rows, lines};
use super::writer::{COLUMNS, File, Record, Written};
use crate::differential::seeds;
use crate::support::oracle::{keep, predicate};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Engine {
    Deduplicate,
    IgnoringDeletes,
    BySequenceField,
    UnderVectors,
    PartialUpdate,
    Sum,
}

use Engine::*;

impl Engine {
    fn options(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Deduplicate => &[],
            IgnoringDeletes => &[("ignore-delete", "true")],
            BySequenceField => &[("sequence.field", "b")],
            UnderVectors => {
                &[("deletion-vectors.enabled", "true"), ("deletion-vectors.merge-on-read", "true")]
            }
            PartialUpdate => &[("merge-engine", "partial-update"), ("ignore-delete", "true")],
            Sum => &[("merge-engine", "aggregation"), ("fields.default-aggregate-function", "sum")],
        }
    }

    /// The result of one key's records.
    fn merge(self, mut records: Vec<Record>) -> Option<Record> {
        let is_add = |record: &Record| record.kind % 2 == 0;
        let fold = |records: &[Record], step: fn(Option<i64>, Option<i64>, bool) -> Option<i64>| {
            let column = |column: usize| {
                records
                    .iter()
                    .fold(None, |so_far, record| step(so_far, record.values[column], is_add(record)))
            };
            Some(Record {
                values: [records[0].values[0], column(1), column(2)],
                kind: 0,
                ..records.last()?.clone()
            })
        };
        records.sort_by_key(|record| record.sequence_number);
        match self {
            _ if records.len() == 1 => records.pop(),
            Deduplicate | UnderVectors => records.pop(),
            IgnoringDeletes => records.into_iter().rfind(is_add),
            BySequenceField => records.into_iter().max_by_key(|record| record.values[2]),
            PartialUpdate => fold(&records, |old, new, _| new.or(old)),
            Sum => fold(&records, |sum, value, adds| {
                value.map(|value| sum.unwrap_or(0) + if adds { value } else { -value }).or(sum)
            }),
        }
    }
}

fn random_files(random: &mut Rng, engine: Engine) -> Vec<File> {
    let (mut sequence_number, keys) = (0, random.choice([30, 400, 6000]).unwrap());
    let runs = if keys < 6000 { random.choice([1, 2, 5, 70]).unwrap() } else { 3 };
    // Either each file has its own span of sequence numbers, or all share one.
    let is_shuffled = random.bool();
    let mut file = |_| {
        let (start, density) = (random.i64(-5..keys / 2), random.choice([20, 128, 255]).unwrap());
        let chosen: Vec<_> = (start..start + random.i64(1..keys))
            .filter(|&key| key == start || random.u8(..) <= density)
            .collect();
        let mut record = |key| {
            sequence_number += 1;
            let [a, b] = [(); 2].map(|()| (random.u8(..5) > 0).then(|| random.i64(0..100)));
            let kind = random
                .choice(if engine == PartialUpdate { &[0, 2][..] } else { &[0, 0, 0, 1, 2, 3] })
                .unwrap();
            let sequence_number =
                if is_shuffled { random.i64(0..100) << 32 | sequence_number } else { sequence_number };
            Record { values: [Some(key), a, b], sequence_number, kind: *kind }
        };
        let records: Vec<_> = chosen.into_iter().map(&mut record).collect();
        let deleted =
            (0..records.len() as u32).filter(|_| engine == UnderVectors && random.u8(..4) == 0).collect();
        File { level: 0, records, deleted }
    };
    (0..runs).map(&mut file).collect()
}

fn batch(records: &[Record]) -> RecordBatch {
    let column = |column: usize| {
        Arc::new(records.iter().map(|record| record.values[column]).collect::<Int64Array>()) as ArrayRef
    };
    RecordBatch::try_from_iter(COLUMNS.into_iter().zip([0, 1, 2].map(column))).unwrap()
}

#[test]
fn merging_equals_replaying_every_record() {
    for seed in seeds(0..48) {
        let random = &mut Rng::with_seed(seed);
        let engine = [Deduplicate, IgnoringDeletes, BySequenceField, UnderVectors, PartialUpdate, Sum]
            [seed as usize % 6];
        let (files, mut by_key) = (random_files(random, engine), BTreeMap::<_, Vec<_>>::new());
        for file in &files {
            let live = file.records.iter().enumerate().filter(|(row, _)| !file.deleted.contains(*row as u32));
            live.for_each(|(_, record)| by_key.entry(record.values[0]).or_default().push(record.clone()));
        }
        let results: Vec<_> = by_key.into_values().filter_map(|records| engine.merge(records)).collect();
        let rows = keep(&batch(&results), |row| results[row].kind % 2 == 0);

        let (written, context) = (Written::new(engine.options(), &files), format!("seed {seed}, {engine:?}"));
        let table = written.open();
        // With little memory, runs close their files between short steps.
        let options = ScanOptions::new()
            .memory(random.choice([0, 1 << 12, 1 << 28]).unwrap())
            .batch_size(random.usize(50..5000));
        assert_same_rows(lines(&drain(table.scan(&options)).unwrap().0, &[]), lines(&rows, &[]), &context);
        for _ in 0..if rows.num_rows() > 0 { 3 } else { 0 } {
            let (filter, truths) = predicate(random, &rows, 2);
            let context = format!("{context}, {filter}");
            let found = drain(table.scan(&options.clone().filter(filter))).unwrap().0;
            assert_same_rows(
                lines(&found, &[]),
                lines(&keep(&rows, |row| truths[row] == Some(true)), &[]),
                &context,
            );
        }

        let compact =
            |retractions| drain(table.compact(&table.files().wait().unwrap(), retractions, &options));
        if engine == UnderVectors {
            assert!(compact(Retractions::Keep).unwrap_err().to_string().contains("level 0"), "{context}");
            continue;
        }
        for retractions in [Retractions::Keep, Retractions::Drop] {
            let kept =
                results.iter().filter(|record| retractions == Retractions::Keep || record.kind % 2 == 0);
            let kept: Vec<_> = kept.cloned().collect();
            let line = |(record, values): (&Record, String)| {
                format!(
                    r#""{}" | "{}" | "{}" | {values}"#,
                    record.values[0].unwrap(),
                    record.sequence_number,
                    record.kind
                )
            };
            let expected: Vec<_> = kept.iter().zip(lines(&batch(&kept), &[])).map(line).collect();
            assert_same_order(&lines(&compact(retractions).unwrap().0, &[]), &expected, &context);
        }
    }
}
