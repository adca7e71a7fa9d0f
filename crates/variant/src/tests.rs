use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray, Int64Array, ListArray, StringArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use pagehop_predicate::{Column, Predicate, col};
use parquet_variant::VariantBuilder;
use parquet_variant_json::JsonToVariant;

use super::*;

const NAMES: [&str; 5] = ["a", "b", "inner", "list", "x"];

/// The metadata, which is the same for all, and the value.
fn encoded(json: &str) -> (Vec<u8>, Vec<u8>) {
    let mut builder = VariantBuilder::new().with_field_names(NAMES);
    builder.append_json(json).unwrap();
    builder.finish()
}

/// The empty text is null.
fn values(texts: &[&str]) -> ArrayRef {
    Arc::new(texts.iter().map(|json| (!json.is_empty()).then(|| encoded(json).1)).collect::<BinaryArray>())
}

fn group(fields: Vec<(&str, ArrayRef)>, is_valid: Option<Vec<bool>>) -> ArrayRef {
    let names =
        fields.iter().map(|(name, column)| Field::new(*name, column.data_type().clone(), true)).collect();
    let columns = fields.into_iter().map(|(_, column)| column).collect();
    Arc::new(StructArray::new(names, columns, is_valid.map(Into::into)))
}

fn node(texts: &[&str], typed: ArrayRef) -> ArrayRef {
    group(vec![(VALUE, values(texts)), (TYPED_VALUE, typed)], None)
}

fn metadata(rows: usize) -> ArrayRef {
    Arc::new(BinaryArray::from_iter_values(vec![encoded("0").0; rows]))
}

const ROWS: [&str; 6] = [
    r#"{"a":1,"b":2.5,"inner":{"x":"one"},"list":[7,"eight",null]}"#,
    r#"{"a":"text","inner":5}"#,
    r#"{"a":null,"list":{"x":1}}"#,
    r#"[3,{"a":4}]"#,
    "",
    r#"{"a":2.0}"#,
];

fn plain() -> ArrayRef {
    let is_valid = ROWS.iter().map(|row| !row.is_empty()).collect();
    group(vec![(VALUE, values(&ROWS)), (METADATA, metadata(ROWS.len()))], Some(is_valid))
}

/// [`ROWS`], with `a`, `inner.x` and `list` shredded. What lies under a null is there to mislead.
fn shredded() -> ArrayRef {
    let a = Int64Array::from(vec![Some(1), None, None, Some(1), Some(1), None]);
    let a = node(&["", r#""text""#, "null", "", "", "2.0"], Arc::new(a));
    let x = node(&[""; 6], Arc::new(StringArray::from(vec!["one"; 6])));
    let only_first = || Some(vec![true, false, false, false, false, false]);
    let inner = node(&["", "5", "", "", "", ""], group(vec![("x", x)], only_first()));
    let elements = node(&["", r#""eight""#, "null"], Arc::new(Int64Array::from(vec![Some(7), None, None])));
    let element = Arc::new(Field::new("element", elements.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths([3, 0, 0, 0, 0, 0]);
    let list = ListArray::new(element, offsets, elements, only_first().map(Into::into));
    let list = node(&["", "", r#"{"x":1}"#, "", "", ""], Arc::new(list));
    let object = vec![("a", a), ("inner", inner), ("list", list)];
    let typed = group(object, Some(vec![true, true, true, false, true, true]));
    let value = values(&[r#"{"b":2.5}"#, "", "", ROWS[3], "", ""]);
    let is_valid = ROWS.iter().map(|row| !row.is_empty()).collect();
    group(vec![(METADATA, metadata(6)), (VALUE, value), (TYPED_VALUE, typed)], Some(is_valid))
}

fn path(dotted: &str) -> Vec<String> {
    dotted.split_terminator('.').map(String::from).collect()
}

fn fields(array: &ArrayRef) -> Fields {
    let DataType::Struct(fields) = array.data_type() else { unreachable!() };
    fields.clone()
}

/// Both forms, whole and with only what the path needs.
fn forms(path: &[String]) -> Vec<ArrayRef> {
    let narrow = |array: ArrayRef| {
        narrowed(&array, &DataType::Struct(narrowed_type(&fields(&array), &[path]))).unwrap()
    };
    vec![plain(), shredded(), narrow(plain()), narrow(shredded())]
}

#[test]
fn a_path_gives_the_same_in_every_form() {
    for (dotted, expected) in [
        ("", ROWS),
        ("a", ["1", r#""text""#, "null", "", "", "2.0"]),
        ("b", ["2.5", "", "", "", "", ""]),
        ("inner", [r#"{"x":"one"}"#, "5", "", "", "", ""]),
        ("inner.x", [r#""one""#, "", "", "", "", ""]),
        ("list.1", [r#""eight""#, "", "", "", "", ""]),
        ("list.x", ["", "", "1", "", "", ""]),
        ("1.a", ["", "", "", "4", "", ""]),
        ("a.x", [""; 6]),
    ] {
        let path = path(dotted);
        for form in forms(&path) {
            let texts = to_json(&at_path(&form, &path).unwrap()).unwrap();
            assert_eq!(texts.iter().map(Option::unwrap_or_default).collect::<Vec<_>>(), expected, "{dotted}");
        }
    }
}

#[test]
fn a_shredded_path_needs_only_its_own_leaves() {
    let needed = |dotted: &str| {
        let narrowed = narrowed_type(&fields(&shredded()), &[&path(dotted)]);
        leaves(&col("v"), &narrowed).iter().map(|leaf| leaf.path()[1..].join(".")).collect::<Vec<_>>()
    };
    let x = "typed_value.inner.typed_value.x";
    assert_eq!(needed("inner.x"), [&format!("{x}.value"), &format!("{x}.typed_value"), "metadata"]);
    assert_eq!(needed("b"), ["value", "metadata"]);
}

#[test]
fn a_value_compares_as_a_column_of_its_type_would() {
    let tested = || -> Column { col("ignored") };
    let cases: [(&str, Predicate, &str); 6] = [
        ("a", tested().lt(2), "t????f"),
        ("a", tested().is_in([2.0, 1.0]), "t????t"),
        ("a", tested().eq("text"), "?t????"),
        ("a", tested().is_null(), "fftttf"),
        ("inner", tested().is_null(), "fftttt"),
        ("inner.x", Predicate::Like(tested(), "o_e".into()), "t?????"),
    ];
    for (dotted, test, expected) in cases {
        let path = path(dotted);
        for form in forms(&path) {
            let outcomes = PathCondition::new(&test, &path).unwrap().evaluate(&form).unwrap();
            let letter = |outcome: Option<bool>| outcome.map_or('?', |passes| if passes { 't' } else { 'f' });
            assert_eq!(outcomes.iter().map(letter).collect::<String>(), expected, "{dotted} {test}");
        }
    }
}

#[test]
fn a_contradiction_is_an_error() {
    let number = || Arc::new(Int64Array::from(vec![1])) as ArrayRef;
    let object = || group(vec![("a", node(&[""], number()))], None);
    for (value, typed, cause) in [
        ("2", number(), "both a value and a typed value"),
        ("2", object(), "no object"),
        (r#"{"a":2}"#, object(), "uplicate"),
    ] {
        let variants =
            group(vec![(METADATA, metadata(1)), (VALUE, values(&[value])), (TYPED_VALUE, typed)], None);
        let error = at_path(&variants, &[]).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn damaged_bytes_give_an_error_or_a_value() {
    let (metadata, value) = encoded(ROWS[0]);
    let mut errors = 0;
    for position in 0..metadata.len() + value.len() {
        for byte in 0..=u8::MAX {
            let mut bytes = [&metadata[..], &value].concat();
            bytes[position] = byte;
            let (metadata, value) = bytes.split_at(metadata.len());
            let column = |bytes: &[u8]| Arc::new(BinaryArray::from_vec(vec![bytes])) as ArrayRef;
            let variants = group(vec![(VALUE, column(value)), (METADATA, column(metadata))], None);
            errors += usize::from(to_json(&variants).is_err());
            errors += usize::from(at_path(&variants, &path("inner")).is_err());
        }
    }
    assert!(errors > 1000, "{errors}");
}

#[test]
fn floats_that_are_not_finite_print_as_strings() {
    let mut builder = VariantBuilder::new();
    builder.new_list().with_value(f64::NAN).with_value(f32::NEG_INFINITY).finish();
    let (metadata, value) = builder.finish();
    let column = |bytes: Vec<u8>| Arc::new(BinaryArray::from_iter_values([bytes])) as ArrayRef;
    let variants = group(vec![(VALUE, column(value)), (METADATA, column(metadata))], None);
    assert_eq!(to_json(&variants).unwrap().value(0), r#"["NaN","-inf"]"#);
}

#[test]
fn equal_values_have_one_identity_in_every_form() {
    assert_eq!(identities(&plain()).unwrap(), identities(&shredded()).unwrap());

    let texts = [r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#, r#"{"a":1,"x":2}"#, r#"{"a":"1","b":2}"#];
    let found = identities(&group(vec![(VALUE, values(&texts)), (METADATA, metadata(4))], None)).unwrap();
    let is_like_first: Vec<_> = found.iter().map(|identity| identity == Some(found.value(0))).collect();
    assert_eq!(is_like_first, [true, true, false, false]);
}

#[test]
fn fields_that_share_their_bytes_are_an_error() {
    // Each object has the fields `a` and `b`, which both begin at its offset 0.
    let mut value = vec![0];
    for _ in 0..12 {
        let header = [2, 2, 0, 1, 0, 0, value.len() as u8];
        value.splice(..0, header);
    }
    let values = Arc::new(BinaryArray::from_iter_values([value]));
    let variants = group(vec![(VALUE, values), (METADATA, metadata(1))], None);
    assert!(at_path(&variants, &[]).unwrap_err().to_string().contains("its parts overlap"));
}
