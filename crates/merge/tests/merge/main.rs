//! The merger and the engines, against naive models and in pointed cases.

mod bitmaps;
mod engines;
mod functions;
mod merger;
mod model;

use std::collections::BTreeMap;

use arrow_schema::{DataType, Field, Schema};
use fastrand::Rng;
use pagehop_base::Result;
use pagehop_merge::{Record, RowKind, Rules};

const KINDS: [RowKind; 4] = [RowKind::Insert, RowKind::UpdateBefore, RowKind::UpdateAfter, RowKind::Delete];

/// The rules of a table with the key `k` and these value columns. `options` is `a=b c=d`.
fn rules(options: &str, columns: &[&str]) -> Result<Rules> {
    let mut parsed = BTreeMap::new();
    for option in options.split_whitespace() {
        let (key, value) = option.split_once('=').unwrap();
        parsed.insert(key.to_owned(), value.to_owned());
    }
    let mut fields = vec![Field::new("k", DataType::Int64, true)];
    for &name in columns {
        fields.push(Field::new(name, DataType::Int64, true));
    }
    Rules::new(&parsed, &Schema::new(fields), &["k".into()])
}

/// The records of one key, numbered from 1.
fn records(kinds: &[RowKind]) -> Vec<Record> {
    let mut records = Vec::new();
    for (index, &kind) in kinds.iter().enumerate() {
        records.push(Record {
            row: 0,
            sequence_number: index as i64 + 1,
            run: 0,
            kind,
            starts_key: index == 0,
            is_result: kinds.len() == 1,
        });
    }
    records
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// True one time in `times`.
fn one_in(rng: &mut Rng, times: u8) -> bool {
    rng.u8(..times) == 0
}
