//! Folding against the model, and the options of the engines.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use fastrand::Rng;
use pagehop_merge::RowKind::{Delete, Insert};
use pagehop_merge::{Record, Rules};

use crate::model::{COLUMNS, Function, GROUP_OPTIONS, KeyResult, Model, Row};
use crate::{KINDS, one_in, pick, records, rules};

const RETRACTING: [&str; 4] = ["sum", "product", "last_value", "last_non_null_value"];
const NOT_RETRACTING: [&str; 4] = ["min", "max", "first_value", "first_non_null_value"];

fn random_model(rng: &mut Rng, aggregates: bool) -> Model {
    let has_groups = !aggregates && !one_in(rng, 4);
    let ignores_deletes = one_in(rng, 4);
    // A plain `partial-update` table fails on a retraction unless it ignores it or removes the row.
    let may_retract = aggregates || has_groups;
    let delete_removes_row = !ignores_deletes && (rng.bool() || !may_retract);

    let mut model = Model { has_groups, ignores_deletes, delete_removes_row, ..Model::default() };
    for (function, column) in model.functions.iter_mut().zip(COLUMNS) {
        let is_protected = has_groups && ["a", "b", "c"].contains(&column);
        if aggregates || (is_protected && rng.bool()) {
            *function = Some(random_function(rng));
        }
    }
    model
}

fn random_function(rng: &mut Rng) -> Function {
    let names = pick(rng, &[RETRACTING, NOT_RETRACTING]);
    let name = pick(rng, &names);
    let ignores_retracts = NOT_RETRACTING.contains(&name) || one_in(rng, 4);
    Function { name, ignores_retracts, has_first: false }
}

/// The rules of the table that `model` stands for.
fn rules_of(model: &Model, aggregates: bool) -> Rules {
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
    for (function, column) in model.functions.iter().zip(COLUMNS) {
        if let Some(function) = function {
            options += &format!(" fields.{column}.aggregate-function={}", function.name);
            options += &format!(" fields.{column}.ignore-retract={}", function.ignores_retracts);
        }
    }
    rules(&options, &COLUMNS).unwrap()
}

/// The records of one key, each with its values.
fn random_history(rng: &mut Rng) -> Vec<(Record, Row)> {
    let kinds: Vec<_> = (0..rng.usize(1..7)).map(|_| pick(rng, &KINDS)).collect();
    let mut history = Vec::new();
    for record in records(&kinds) {
        let row = std::array::from_fn(|_| if one_in(rng, 4) { None } else { Some(rng.i64(1..5)) });
        history.push((record, row));
    }
    history
}

/// Some of the columns in any order, and those that folding them needs.
fn random_projection(rng: &mut Rng, rules: &Rules) -> Vec<String> {
    let mut names: Vec<_> = COLUMNS.map(String::from).into();
    rng.shuffle(&mut names);
    names.truncate(rng.usize(1..=COLUMNS.len()));
    names.extend(rules.also_needs(&names));
    names
}

fn expected_result(model: Model, aggregates: bool, history: &[(Record, Row)]) -> KeyResult {
    match *history {
        [(only, row)] => KeyResult { row, kind: only.kind, sequence_number: only.sequence_number },
        _ if aggregates => model.aggregate(history),
        _ => model.update(history),
    }
}

/// The column `name` of `rows`.
fn column_in<'a>(rows: impl Iterator<Item = &'a Row>, name: &str) -> ArrayRef {
    let index = COLUMNS.iter().position(|column| *column == name).unwrap();
    Arc::new(rows.map(|row| row[index]).collect::<Int64Array>())
}

#[test]
fn folding_any_projection_equals_the_model() {
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let aggregates = seed % 3 == 0;
        let model = random_model(rng, aggregates);
        let rules = rules_of(&model, aggregates);
        let keys: Vec<_> = (0..rng.usize(..30)).map(|_| random_history(rng)).collect();
        let expected: Vec<_> =
            keys.iter().map(|history| expected_result(model, aggregates, history)).collect();

        let names = random_projection(rng, &rules);
        let (records, rows): (Vec<Record>, Vec<Row>) = keys.into_iter().flatten().unzip();
        let columns = names.iter().map(|name| (name, column_in(rows.iter(), name)));
        let values = RecordBatch::try_from_iter(columns).unwrap();

        let folded = rules.fold(&values, &records).unwrap();
        assert!(folded.kinds.iter().eq(expected.iter().map(|key| &key.kind)), "seed {seed}");
        assert!(
            folded.sequence_numbers.iter().eq(expected.iter().map(|key| &key.sequence_number)),
            "seed {seed}"
        );
        for name in &names {
            let expected = column_in(expected.iter().map(|key| &key.row), name);
            assert_eq!(&folded.values[name.as_str()], &expected, "seed {seed}, {name}");
        }
    }
}

#[test]
fn a_wide_table_folds_each_of_its_sequence_groups_apart() {
    const GROUPS: usize = 7_500;
    let mut options = String::from("merge-engine=partial-update");
    let mut columns = Vec::new();
    for group in 0..GROUPS {
        options += &format!(" fields.time{group}.sequence-group=value{group}");
        // In every other group, the second record is late.
        let times = if group % 2 == 0 { [1, 2] } else { [2, 1] };
        columns.push((format!("time{group}"), integers(&times)));
        columns.push((format!("value{group}"), integers(&[10, 20])));
    }
    let names: Vec<_> = columns.iter().map(|(name, _)| name.as_str()).collect();
    let rules = rules(&options, &names).unwrap();
    let wanted: Vec<_> = (0..GROUPS).map(|group| format!("value{group}")).collect();
    assert_eq!(rules.also_needs(&wanted).len(), GROUPS);

    let values = RecordBatch::try_from_iter(columns).unwrap();
    let folded = rules.fold(&values, &records(&[Insert, Insert])).unwrap();
    for group in 0..GROUPS {
        let expected = if group % 2 == 0 { 20 } else { 10 };
        assert_eq!(folded.values.column(2 * group + 1), &integers(&[expected]));
    }
}

fn integers(values: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

fn column_of(name: &str, values: &[i64]) -> RecordBatch {
    RecordBatch::try_from_iter([(name, integers(values))]).unwrap()
}

#[test]
fn a_record_left_alone_by_the_lookup_rule_goes_through_the_engine() {
    let rules = rules("merge-engine=aggregation fields.default-aggregate-function=sum", &["v"]).unwrap();
    for (is_result, kind, value) in [(true, Delete, 5), (false, Insert, -5)] {
        let record = Record { is_result, ..records(&[Delete])[0] };
        let folded = rules.fold(&column_of("v", &[5]), &[record]).unwrap();
        assert_eq!(folded.kinds, [kind]);
        assert_eq!(folded.values.columns(), column_of("v", &[value]).columns());
    }
}

#[test]
fn keys_and_sequence_fields_escape_the_default_function() {
    let options = "merge-engine=aggregation fields.default-aggregate-function=sum sequence.field=t";
    let rules = rules(options, &["t"]).unwrap();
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
    assert_eq!(folded.values.columns(), values.columns());
    assert_eq!(folded.kinds, [Delete, Insert]);
    assert!(folded.values.schema().field(0).is_nullable());
}

#[test]
fn what_cannot_be_folded_is_an_error() {
    let fold = |options: &str, kinds| {
        let rules = rules(&format!("merge-engine=partial-update {options}"), &COLUMNS).unwrap();
        rules.fold(&column_of("a", &[1, 2]), &records(kinds)).unwrap_err().to_string()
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
        assert!(folded.unwrap_err().to_string().contains(name), "{options}");
    }
}
