//! Folding against the model, and the options of the engines.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use fastrand::Rng;
use pagehop_merge::RowKind::{Delete, Insert};
use pagehop_merge::{Record, Rules};

use crate::model::{COLUMNS, Function, GROUP_OPTIONS, Model, Row};
use crate::{KINDS, records, rules};

const RETRACTING: [&str; 4] = ["sum", "product", "last_value", "last_non_null_value"];
const NOT_RETRACTING: [&str; 4] = ["min", "max", "first_value", "first_non_null_value"];

fn random_table(rng: &mut Rng, aggregates: bool) -> (Model, Rules) {
    let mut model = Model { has_groups: !aggregates && rng.u8(..4) > 0, ..Model::default() };
    model.ignores_deletes = rng.u8(..4) == 0;
    model.delete_removes_row = !model.ignores_deletes && (rng.bool() || !(aggregates || model.has_groups));

    let engine = if aggregates { "aggregation" } else { "partial-update" };
    let mut options = format!("merge-engine={engine} partial-update.ignore-delete={}", model.ignores_deletes);
    if model.has_groups {
        options += &format!(" {GROUP_OPTIONS}");
    }
    if model.delete_removes_row && model.has_groups {
        options += " partial-update.remove-record-on-sequence-group=u";
    } else if model.delete_removes_row {
        options += &format!(" {engine}.remove-record-on-delete=true");
    }
    for (function, column) in model.functions.iter_mut().zip(COLUMNS) {
        if aggregates || (model.has_groups && ["a", "b", "c"].contains(&column) && rng.bool()) {
            let name = [RETRACTING, NOT_RETRACTING][rng.usize(..2)][rng.usize(..4)];
            let ignores_retracts = NOT_RETRACTING.contains(&name) || rng.u8(..4) == 0;
            options += &format!(" fields.{column}.aggregate-function={name}");
            options += &format!(" fields.{column}.ignore-retract={ignores_retracts}");
            *function = Some(Function { name, ignores_retracts, has_first: false });
        }
    }
    (model, rules(&options, &COLUMNS).unwrap())
}

fn random_history(rng: &mut Rng) -> Vec<(Record, Row)> {
    let kinds: Vec<_> = (0..rng.usize(1..7)).map(|_| KINDS[rng.usize(..4)]).collect();
    let mut row = || Row::default().map(|_| (rng.u8(..4) > 0).then(|| rng.i64(1..5)));
    records(&kinds).into_iter().map(|record| (record, row())).collect()
}

#[test]
fn folding_any_projection_equals_the_model() {
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let aggregates = seed % 3 == 0;
        let (model, rules) = random_table(rng, aggregates);
        let keys: Vec<_> = (0..rng.usize(..30)).map(|_| random_history(rng)).collect();
        let expected = keys.iter().map(|history| match history[..] {
            [(only, row)] => (row, only.kind, only.sequence_number),
            _ if aggregates => model.aggregate(history),
            _ => model.update(history),
        });
        let expected: Vec<_> = expected.collect();

        let mut names: Vec<_> = COLUMNS.map(String::from).into();
        rng.shuffle(&mut names);
        names.truncate(rng.usize(1..=COLUMNS.len()));
        names.extend(rules.also_needs(&names));
        let place = |name: &str| COLUMNS.iter().position(|column| *column == name).unwrap();
        let (records, rows): (Vec<Record>, Vec<Row>) = keys.into_iter().flatten().unzip();
        let column =
            |name| Arc::new(rows.iter().map(|row| row[place(name)]).collect::<Int64Array>()) as ArrayRef;
        let values = RecordBatch::try_from_iter(names.iter().map(|name| (name, column(name)))).unwrap();

        let folded = rules.fold(&values, &records).unwrap();
        assert!(folded.kinds.iter().eq(expected.iter().map(|key| &key.1)), "seed {seed}");
        assert!(folded.sequence_numbers.iter().eq(expected.iter().map(|key| &key.2)), "seed {seed}");
        for name in &names {
            let column = folded.values[name.as_str()].as_primitive::<Int64Type>();
            assert!(column.iter().eq(expected.iter().map(|key| key.0[place(name)])), "seed {seed}, {name}");
        }
    }
}

fn column_of(name: &str, values: &[i64]) -> RecordBatch {
    RecordBatch::try_from_iter([(name, Arc::new(Int64Array::from(values.to_vec())) as ArrayRef)]).unwrap()
}

#[test]
fn a_record_left_alone_by_the_lookup_rule_goes_through_the_engine() {
    let rules = rules("merge-engine=aggregation fields.default-aggregate-function=sum", &["v"]).unwrap();
    for (is_result, kind, value) in [(true, Delete, 5), (false, Insert, -5)] {
        let folded =
            rules.fold(&column_of("v", &[5]), &[Record { is_result, ..records(&[Delete])[0] }]).unwrap();
        assert_eq!(folded.kinds, [kind]);
        assert_eq!(folded.values.columns(), column_of("v", &[value]).columns());
    }
}

#[test]
fn keys_and_sequence_fields_escape_the_default_function() {
    let rules =
        rules("merge-engine=aggregation fields.default-aggregate-function=sum sequence.field=t", &["t"]);
    let rules = rules.unwrap();
    for (name, kinds) in [("k", [Delete, Delete]), ("t", [Insert, Insert])] {
        let folded = rules.fold(&column_of(name, &[7, 7]), &records(&kinds)).unwrap();
        assert_eq!(folded.values.columns(), column_of(name, &[7]).columns());
    }
}

#[test]
fn whole_record_engines_fold_to_the_same_rows() {
    let values = column_of("k", &[1, 2]);
    let winners = [records(&[Delete]), records(&[Insert])].concat();
    let folded = rules("", &[]).unwrap().fold(&values, &winners).unwrap();
    assert_eq!((folded.values.columns(), &folded.kinds[..]), (values.columns(), &[Delete, Insert][..]));
    assert!(folded.values.schema().field(0).is_nullable());
}

#[test]
fn what_cannot_be_folded_is_an_error() {
    let fold = |options: &str, kinds| {
        let rules = rules(&format!("merge-engine=partial-update {options}"), &COLUMNS).unwrap();
        rules.fold(&column_of("a", &[1, 2]), &records(kinds)).unwrap_err().cause
    };
    assert!(fold("", &[Insert, Delete]).contains("retraction"));
    assert!(fold("", &[Insert]).contains("2 rows"));
    assert!(fold(GROUP_OPTIONS, &[Insert, Insert]).contains("`s`"));
}

#[test]
fn bad_options_are_refused_by_name() {
    for (options, name) in [
        ("merge-engine=newest", "newest"),
        ("ignore-delete=yes", "ignore-delete"),
        ("sequence.field=gone", "gone"),
        ("merge-engine=partial-update fields.s.sequence-group=gone", "gone"),
        ("merge-engine=partial-update fields.s.sequence-group=a fields.t.sequence-group=a", "`a`"),
        ("merge-engine=partial-update fields.a.aggregate-function=sum", "`a`"),
        ("merge-engine=partial-update partial-update.remove-record-on-sequence-group=a", "`a`"),
    ] {
        let folded = rules(options, &COLUMNS)
            .and_then(|rules| rules.fold(&column_of("a", &[1, 2]), &records(&[Insert, Insert])));
        assert!(folded.unwrap_err().cause.contains(name), "{options}");
    }
}
