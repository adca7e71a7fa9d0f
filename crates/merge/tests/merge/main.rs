//! The merger and the engines, against naive models and in pointed cases.

mod engines;
mod functions;
mod merger;
mod model;

use std::collections::BTreeMap;

use arrow_schema::{DataType, Field, Schema};
use pagehop_merge::{Record, Result, RowKind, Rules};

const KINDS: [RowKind; 4] = [RowKind::Insert, RowKind::UpdateBefore, RowKind::UpdateAfter, RowKind::Delete];

/// The rules of a table with the key `k` and these value columns. `options` is `a=b c=d`.
fn rules(options: &str, columns: &[&str]) -> Result<Rules> {
    let options = options.split_whitespace().map(|option| option.split_once('=').unwrap());
    let options: BTreeMap<_, _> = options.map(|(key, value)| (key.into(), value.into())).collect();
    let fields = ["k"].iter().chain(columns).map(|name| Field::new(*name, DataType::Int64, true));
    Rules::new(&options, &Schema::new(fields.collect::<Vec<_>>()), &["k".into()])
}

/// The records of one key, numbered from 1.
fn records(kinds: &[RowKind]) -> Vec<Record> {
    let record = |(index, &kind)| Record {
        row: 0,
        sequence_number: index as i64 + 1,
        run: 0,
        kind,
        starts_key: index == 0,
        is_result: kinds.len() == 1,
    };
    kinds.iter().enumerate().map(record).collect()
}
