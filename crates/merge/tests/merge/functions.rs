//! Pointed cases for each aggregate function.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder, StringViewBuilder, StructBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field};
use pagehop_base::{ErrorKind, Result};
use pagehop_merge::RowKind;
use roaring::RoaringBitmap;

use crate::{records, rules};

/// Folds one key of the column `v`. `function` is a name and then the column's options. `history` has
/// `+` for an add, `-` for a retraction and `<` for an add that is late for its sequence group.
pub(crate) fn try_fold(function: &str, history: &str, values: impl Array + 'static) -> Result<ArrayRef> {
    let engine =
        if history.contains('<') { "partial-update fields.s.sequence-group=v" } else { "aggregation" };
    let options =
        format!("merge-engine={engine} fields.v.aggregate-function={}", function.replace(' ', " fields.v."));
    let kind = |step| if step == '-' { RowKind::UpdateBefore } else { RowKind::Insert };
    let kinds: Vec<_> = history.chars().map(kind).collect();
    let times: Int64Array = history.chars().map(|step| i64::from(step != '<')).collect();
    let columns: [(&str, ArrayRef); 2] = [("v", Arc::new(values)), ("s", Arc::new(times))];
    let values = RecordBatch::try_from_iter(columns).unwrap();
    let folded = rules(&options, &["v", "s"])?.fold(&values, &records(&kinds))?;
    Ok(folded.values["v"].clone())
}

/// The result of [`try_fold`] as text, with `_` for null.
fn fold(function: &str, history: &str, values: impl Array + 'static) -> String {
    let folded = try_fold(function, history, values).unwrap();
    let format = FormatOptions::new().with_null("_");
    ArrayFormatter::try_new(&folded, &format).unwrap().value(0).to_string()
}

fn failure(function: &str, history: &str, values: impl Array + 'static) -> ErrorKind {
    try_fold(function, history, values).unwrap_err().kind()
}

#[test]
fn integers_wrap_unless_told_to_fail() {
    let bytes = |values: [i8; 2]| Int8Array::from(values.to_vec());
    assert_eq!(fold("sum", "++", bytes([127, 1])), "-128");
    assert_eq!(fold("product", "+-", bytes([-128, -1])), "-128");
    assert_eq!(fold("product", "+-", bytes([-7, 2])), "-3");
    assert_eq!(failure("sum sum.fail-on-overflow=true", "++", bytes([127, 1])), ErrorKind::Limit);
    assert_eq!(failure("product product.fail-on-overflow=true", "++", bytes([64, 2])), ErrorKind::Limit);
    assert_eq!(failure("product", "+-", bytes([1, 0])), ErrorKind::Limit);
}

#[test]
fn floats_keep_their_special_values() {
    let floats = |values: [f64; 2]| Float64Array::from(values.to_vec());
    assert_eq!(fold("product", "+-", floats([1.0, 0.0])), "inf");
    assert_eq!(fold("sum", "--", floats([0.0, 0.0])), "-0.0");
    assert_eq!(fold("max", "++", floats([-f64::NAN, f64::INFINITY])), "NaN");
    assert_eq!(fold("min", "++", floats([-0.0, 0.0])), "-0.0");
}

#[test]
fn decimals_round_half_up_and_overflow_to_null() {
    let cents = |digits, values: [i128; 2]| {
        Decimal128Array::from(values.to_vec()).with_precision_and_scale(digits, 2).unwrap()
    };
    assert_eq!(fold("product", "++", cents(5, [-105, 50])), "-0.53");
    assert_eq!(fold("product", "+-", cents(5, [100, 800])), "0.13");
    assert_eq!(fold("product", "++", cents(3, [999, 200])), "_");
    assert_eq!(fold("sum", "++", cents(38, [10_i128.pow(38) - 1; 2])), "_");
    assert_eq!(fold("sum", "+-", cents(20, [100, 250])), "-1.50");
    assert_eq!(failure("product", "+-", cents(5, [100, 300])), ErrorKind::Limit);
}

#[test]
fn a_narrow_decimal_sum_may_pass_its_precision_but_not_end_there() {
    let cents =
        |values: &[i128]| Decimal128Array::from(values.to_vec()).with_precision_and_scale(3, 2).unwrap();
    assert_eq!(fold("sum", "++-", cents(&[999, 999, 999])), "9.99");
    for (history, values, result) in [("++", [999, 1], "10.00"), ("--", [999, 999], "-19.98")] {
        let error = try_fold("sum", history, cents(&values)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.to_string().contains(&format!("{result} overflows")), "{error}");
    }
}

#[test]
fn booleans_combine_and_do_not_retract() {
    let flags = || BooleanArray::from(vec![Some(true), None, Some(false)]);
    assert_eq!(fold("bool_and", "+++", flags()), "false");
    assert_eq!(fold("bool_or", "+++", flags()), "true");
    assert_eq!(fold("bool_and ignore-retract=true", "++-", flags()), "true");
    assert_eq!(failure("bool_and", "++-", flags()), ErrorKind::Unsupported);
}

#[test]
fn listagg_skips_blanks_and_known_tokens() {
    let texts = |values: &[&str]| StringViewArray::from(values.to_vec());
    assert_eq!(fold("listagg", "++++", texts(&["", "a", " \t", "b"])), "a,b");
    assert_eq!(fold("listagg", "++", texts(&["", " "])), "_");
    assert_eq!(fold("listagg", "+<", StringArray::from(vec!["a", "b"])), "b,a");
    let distinct = "listagg distinct=true list-agg-delimiter=;";
    assert_eq!(fold(distinct, "+++", texts(&["ab;ab", "a;;ab;a;c", "c"])), "ab;ab;a;c");
    // Without a delimiter, tokens are split at spaces but joined with nothing, so the last one grows.
    let undelimited = "listagg distinct=true list-agg-delimiter=";
    assert_eq!(fold(undelimited, "++++", texts(&["x a", "b", "ab x", "a"])), "x aba");
}

#[test]
fn collect_concatenates_and_retracts_one_for_one() {
    let lists = |lists: &[&[i32]]| {
        ListArray::from_iter_primitive::<Int32Type, _, _>(
            lists.iter().map(|list| Some(list.iter().copied().map(Some))),
        )
    };
    assert_eq!(fold("collect", "++-", lists(&[&[9], &[1, 2], &[1, 1], &[1, 3, 1]]).slice(1, 3)), "[2, 1]");
    assert_eq!(fold("collect distinct=true", "++", lists(&[&[1, 1], &[2, 1]])), "[1, 2]");
    assert_eq!(fold("collect distinct=true", "++-+", lists(&[&[1], &[2], &[1], &[2, 1]])), "[2, 1]");
    assert_eq!(fold("collect", "--", lists(&[&[1], &[2]])), "_");
    assert_eq!(fold("collect", "+<", lists(&[&[1], &[2]])), "[1, 2]");
    assert_eq!(fold("collect ignore-retract=true", "+<", lists(&[&[1], &[2]])), "[2, 1]");
}

#[test]
fn merge_map_overwrites_and_retracts_by_key() {
    let maps = |maps: &[&[(&str, i32)]]| {
        let mut builder = MapBuilder::new(None, StringViewBuilder::new(), Int32Builder::new());
        for &entries in maps {
            builder.keys().extend(entries.iter().map(|entry| Some(entry.0)));
            builder.values().extend(entries.iter().map(|entry| Some(entry.1)));
            builder.append(true).unwrap();
        }
        builder.finish()
    };
    let history = maps(&[&[("a", 1), ("b", 2)], &[("b", 3), ("c", 4)], &[("a", 9)]]);
    assert_eq!(fold("merge_map", "++-", history), "{b: 3, c: 4}");
    let history = maps(&[&[("a", 1)], &[("b", 2)], &[("a", 9)], &[("a", 3)]]);
    assert_eq!(fold("merge_map", "++-+", history), "{b: 2, a: 3}");
    assert_eq!(fold("merge_map", "+<", maps(&[&[("a", 1)], &[("a", 2)]])), "{a: 1}");
}

#[test]
fn the_later_time_wins_a_map_entry() {
    let fields = vec![Field::new("n", DataType::Int32, true), Field::new("t", DataType::Utf8, true)];
    let mut builder = MapBuilder::new(None, Int32Builder::new(), StructBuilder::from_fields(fields, 0));
    // An empty time stands for a null row.
    let older = [Some("5"), Some("5"), Some("5"), Some("5"), None];
    let newer = [Some("6"), Some("5"), None, Some(""), Some("1")];
    for (number, times) in (0..).zip([older, newer]) {
        for (key, time) in (0..).zip(times) {
            builder.keys().append_value(key);
            let row = builder.values();
            row.field_builder::<Int32Builder>(0).unwrap().append_value(number);
            row.field_builder::<StringBuilder>(1).unwrap().append_option(time);
            row.append(time != Some(""));
        }
        builder.append(true).unwrap();
    }
    let maps = builder.finish();
    let expected = "{0: {n: 1, t: 6}, 1: {n: 0, t: 5}, 2: {n: 0, t: 5}, 4: {n: 1, t: 1}}";
    assert_eq!(fold("merge_map_with_keytime", "++", maps.clone()), expected);
    assert_eq!(failure("merge_map_with_keytime", "+-", maps), ErrorKind::Unsupported);
}

/// Lists of rows `(k, a, b)`, each written as three digits. A 0 is null, and so is the row 0.
fn tables(lists: &[&[i32]]) -> ListArray {
    let rows = lists.concat();
    let digits = |unit: i32| -> ArrayRef {
        let digits = rows.iter().map(|row| row / unit % 10);
        Arc::new(digits.map(|digit| if digit == 0 { None } else { Some(digit) }).collect::<Int32Array>())
    };
    let columns = [digits(100), digits(10), digits(1)];
    let fields = ["k", "a", "b"].map(|name| Field::new(name, DataType::Int32, true));
    let nulls = rows.iter().map(|&row| row != 0).collect();
    let rows = StructArray::new(fields.to_vec().into(), columns.into(), Some(nulls));
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.len()));
    let field = Field::new_list_field(rows.data_type().clone(), true);
    ListArray::new(field.into(), offsets, Arc::new(rows), None)
}

#[track_caller]
fn check_nested(function: &str, history: &str, lists: &[&[i32]], expected: &[i32]) {
    assert_eq!(try_fold(function, history, tables(lists)).unwrap().as_list(), &tables(&[expected]));
}

#[test]
fn nested_update_appends_without_a_key() {
    check_nested("nested_update", "++-", &[&[111, 0, 222], &[111, 112], &[111, 0]], &[222, 112]);
    check_nested("nested_update count-limit=2", "++", &[&[0, 111], &[222, 333]], &[111, 222]);
}

#[test]
fn nested_update_upserts_by_key() {
    let check = |options: &str, history, lists, expected| {
        check_nested(&format!("nested_update nested-key=k{options}"), history, lists, expected);
    };
    check("", "++-", &[&[111, 222, 11], &[120, 22], &[299]], &[120, 22]);
    check(" count-limit=1", "++", &[&[111], &[222, 133]], &[133]);
    check(" count-limit=2", "++-+", &[&[111], &[222], &[199], &[333, 444]], &[222, 333]);
    check(" nested-sequence-field=a", "++", &[&[151, 251], &[142, 252]], &[151, 252]);
    check(" nested-key-null-strategy=ignore", "++", &[&[11], &[222]], &[222]);
    let strict = "nested_update nested-key=k nested-key-null-strategy=error";
    assert_eq!(failure(strict, "++", tables(&[&[111], &[22]])), ErrorKind::Corrupt);
}

#[test]
fn nested_partial_update_keeps_fields_that_are_not_given() {
    check_nested("nested_partial_update nested-key=k", "++", &[&[110, 0, 222], &[103, 230]], &[113, 232]);
    assert_eq!(failure("nested_partial_update", "++", tables(&[&[], &[]])), ErrorKind::Corrupt);
}

#[test]
fn a_key_with_a_version_in_each_of_very_many_runs_keeps_its_distinct_values() {
    const RUNS: usize = 20_000;
    let history = "+".repeat(RUNS);
    // Every value comes twice.
    let numbers: Vec<i32> = (0..RUNS as i32).map(|run| run / 2).collect();
    let distinct: Vec<_> = (0..RUNS / 2).map(|number| number.to_string()).collect();

    let texts = StringArray::from_iter_values(numbers.iter().map(i32::to_string));
    assert_eq!(fold("listagg distinct=true", &history, texts), distinct.join(","));
    let lists =
        ListArray::from_iter_primitive::<Int32Type, _, _>(numbers.iter().map(|&one| Some([Some(one)])));
    assert_eq!(fold("collect distinct=true", &history, lists), format!("[{}]", distinct.join(", ")));
}

#[test]
fn bitmaps_unite() {
    let bytes = |members: &[u32]| {
        let mut bytes = Vec::new();
        RoaringBitmap::from_iter(members).serialize_into(&mut bytes).unwrap();
        bytes
    };
    let united =
        try_fold("rbm32", "++", BinaryViewArray::from_iter_values([bytes(&[1, 9]), bytes(&[9, 70_000])]));
    assert_eq!(united.unwrap().as_binary_view().value(0), bytes(&[1, 9, 70_000]));
    assert_eq!(
        failure("rbm32", "++", BinaryArray::from_iter_values([bytes(&[1]), vec![7]])),
        ErrorKind::Corrupt
    );
}

#[test]
fn an_unknown_function_is_refused_only_for_its_own_column() {
    let values = || Int32Array::from(vec![1, 2]);
    assert!(try_fold("theta_sketch", "++", values()).unwrap_err().to_string().contains("`theta_sketch`"));
    assert_eq!(failure("listagg", "++", values()), ErrorKind::Unsupported);

    let rules =
        rules("merge-engine=aggregation fields.v.aggregate-function=hll_sketch", &["v", "w"]).unwrap();
    let others = RecordBatch::try_from_iter([("w", Arc::new(values()) as ArrayRef)]).unwrap();
    assert!(rules.fold(&others, &records(&[RowKind::Insert; 2])).is_ok());
}
