//! One schema for files that differ.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, DurationMillisecondArray, DurationSecondArray, Float32Array,
    Float64Array, Int8Array, Int16Array, Int32Array, Int64Array, LargeListArray, ListArray, MapArray,
    NullArray, StringArray, StructArray, TimestampMillisecondArray, TimestampNanosecondArray, UInt32Array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema};
use pagehop::{DatasetOptions, ErrorKind, ParquetFile, ScanOptions, col};

use super::{Folder, assert_mentions, columns, drain, file_of, file_of_ids, rows};
use crate::support::{ids, matching};

fn two_files(a: Vec<(&str, ArrayRef)>, b: Vec<(&str, ArrayRef)>) -> Folder {
    let folder = Folder::with_files(&[]);
    folder.put("a.parquet", &file_of(a));
    folder.put("b.parquet", &file_of(b));
    folder
}

fn int32(value: i32) -> ArrayRef {
    Arc::new(Int32Array::from(vec![value]))
}

fn int64(value: i64) -> ArrayRef {
    Arc::new(Int64Array::from(vec![value]))
}

fn text(value: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![value]))
}

fn record(fields: Vec<(&str, ArrayRef)>) -> ArrayRef {
    Arc::new(StructArray::try_from(fields).unwrap())
}

#[test]
fn columns_are_matched_by_name_and_widened() {
    let folder = two_files(
        vec![
            ("n", int32(-1)),
            ("x", Arc::new(Int16Array::from(vec![3]))),
            ("s", Arc::new(DictionaryArray::<Int32Type>::from_iter(["p"]))),
            ("b", Arc::new(NullArray::new(1))),
            ("old", int64(7)),
        ],
        vec![
            ("new", text("w")),
            ("b", Arc::new(BooleanArray::from(vec![true]))),
            ("s", text("q")),
            ("x", Arc::new(Float32Array::from(vec![0.5]))),
            ("n", Arc::new(UInt32Array::from(vec![u32::MAX]))),
        ],
    );
    let batch = folder.scan(&ScanOptions::new());
    assert_eq!(
        columns(&batch),
        ["n: Int64", "x: Float32", "s: Utf8View", "b: Boolean", "old: Int64", "new: Utf8View"]
    );
    assert_eq!(rows(&batch), ["-1|3.0|p|null|7|null", "4294967295|0.5|q|true|null|w"]);
    assert_eq!(rows(&folder.scan(&matching("x > 2.5 AND new IS NULL").columns(["s"]))), ["p"]);
    assert_eq!(rows(&folder.scan(&matching("NOT old = 8 OR b").columns(["s"]))), ["p", "q"]);
}

#[test]
fn the_fields_of_structs_in_lists_are_matched_by_name() {
    let element = |array: &ArrayRef| Arc::new(Field::new("item", array.data_type().clone(), true));
    let old = record(vec![("x", int32(1)), ("y", text("a"))]);
    let new = record(vec![("z", int32(3)), ("x", int64(2))]);
    let list = ListArray::new(element(&old), OffsetBuffer::from_lengths([1]), old.clone(), None);
    let large = LargeListArray::new(element(&new), OffsetBuffer::from_lengths([1]), new.clone(), None);
    let folder = two_files(vec![("s", old), ("l", Arc::new(list))], vec![("s", new), ("l", Arc::new(large))]);

    let expected =
        ["{x: 1, y: a, z: null}|[{x: 1, y: a, z: null}]", "{x: 2, y: null, z: 3}|[{x: 2, y: null, z: 3}]"];
    assert_eq!(rows(&folder.scan(&ScanOptions::new())), expected);
    let only_z = ScanOptions::new().columns(["s.z", "l.z"]);
    assert_eq!(rows(&folder.scan(&only_z)), ["{z: null}|[{z: null}]", "{z: 3}|[{z: 3}]"]);
    assert_eq!(rows(&folder.scan(&matching("s.z IS NULL").columns(["s.x"]))), ["{x: 1}"]);
}

#[test]
fn maps_are_matched_whatever_their_keys_and_values_are_called() {
    let map = |[key, value]: [&str; 2], values: ArrayRef| -> ArrayRef {
        let entries = record(vec![(key, text("k")), (value, values)]);
        let field = Arc::new(Field::new("entries", entries.data_type().clone(), false));
        Arc::new(MapArray::new(
            field,
            OffsetBuffer::from_lengths([1]),
            entries.as_struct().clone(),
            None,
            false,
        ))
    };
    let folder = two_files(
        vec![("m", map(["key", "value"], int64(1)))],
        vec![("m", map(["keys", "values"], int32(2)))],
    );
    assert_eq!(rows(&folder.scan(&ScanOptions::new())), ["{k: 1}", "{k: 2}"]);
    assert_eq!(
        rows(&folder.scan(&ScanOptions::new().columns(["m.value"]))),
        ["[{value: 1}]", "[{value: 2}]"]
    );
}

#[test]
fn a_conflict_names_both_files_and_spares_other_columns() {
    let folder = two_files(vec![("id", int64(0)), ("v", int64(1))], vec![("id", int64(1)), ("v", text("x"))]);
    folder.put("a0.parquet", &file_of_ids(5..6));
    for options in [ScanOptions::new(), matching("v = 1").columns(["id"])] {
        assert_mentions(&folder.error(&[""], &options), &["\"v\"", "Int64 in", "a.parquet", "b.parquet"]);
    }
    assert_eq!(ids(&folder.scan(&ScanOptions::new().columns(["id"]))), [0, 5, 1]);
}

#[test]
fn a_timestamp_beyond_the_finer_unit_is_an_error() {
    let year_3000 = Arc::new(TimestampMillisecondArray::from(vec![32_503_680_000_000]));
    let folder =
        two_files(vec![("t", year_3000)], vec![("t", Arc::new(TimestampNanosecondArray::from(vec![1])))]);
    let error = folder.read(&[""], &ScanOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert_mentions(&error.to_string(), &["a.parquet", "\"t\""]);
}

#[test]
fn a_name_that_a_file_has_twice_is_refused_where_it_is_used() {
    let twice = vec![("id", int64(0)), ("v", int64(1)), ("v", int64(2))];
    let folder = two_files(twice, vec![("id", int64(1)), ("v", int64(3))]);
    assert_mentions(&folder.error(&[""], &ScanOptions::new()), &["a.parquet", "several columns named \"v\""]);
    assert_eq!(ids(&folder.scan(&ScanOptions::new().columns(["id"]))), [0, 1]);
}

#[test]
fn a_named_column_is_sought_in_files_that_the_scan_does_not_read() {
    let folder = Folder::with_files(&["k=1/f", "k=2/f"]);
    folder.put("k=3/f", &file_of(vec![("id", int64(2)), ("late", text("x"))]));
    let late = ScanOptions::new().columns(["id", "late"]);
    assert_eq!(rows(&folder.scan(&late.clone().limit(1))), ["0|null"]);
    assert_eq!(rows(&folder.scan(&late.clone().filter(col("k").eq(2)))), ["1|null"]);
    assert_eq!(rows(&folder.scan(&late.filter(col("late").eq("x")).limit(1))), ["2|x"]);
    assert_mentions(&folder.error(&[""], &matching("lat = 'x'").limit(1)), &["did you mean \"late\""]);
}

#[test]
fn a_filter_on_a_widened_column_still_skips_pages() {
    let narrow = Arc::new(Int32Array::from_iter_values(0..1000));
    let folder = two_files(vec![("id", narrow)], vec![("id", int64(1 << 40))]);
    let dataset = folder.open(&[""], &DatasetOptions::new()).unwrap();
    let (batch, metrics) = drain(dataset.scan(&matching("id = 555")).unwrap()).unwrap();
    assert_eq!(ids(&batch), [555]);
    assert_eq!(metrics.pages_read, 1);
}

#[test]
fn a_fixed_schema_decides_the_columns_and_their_types() {
    let folder = Folder::with_files(&[]);
    folder.put("k=01/j=1/f", &file_of(vec![("other", text("x")), ("id", int32(1))]));
    let fields = [("k", DataType::Int16), ("id", DataType::Int64), ("new", DataType::Utf8)];
    let schema = Schema::new(fields.map(|(name, data_type)| Field::new(name, data_type, true)).to_vec());
    let options = DatasetOptions::new().schema(Arc::new(schema));
    let scan = || drain(folder.open(&[""], &options)?.scan(&ScanOptions::new())?);
    let (batch, _) = scan().unwrap();
    assert_eq!(columns(&batch), ["k: Int16", "id: Int64", "new: Utf8"]);
    assert_eq!(rows(&batch), ["1|1|null"]);

    folder.put("k=02/f", &file_of(vec![("id", text("x"))]));
    assert_mentions(&scan().unwrap_err().to_string(), &["k=02/f", "\"id\"", "Int64"]);
}

#[test]
fn a_filter_counts_durations_in_the_datasets_unit() {
    let folder = Folder::with_files(&[]);
    folder.put("a", &file_of(vec![("t", Arc::new(DurationSecondArray::from(vec![1])))]));
    folder.put("b", &file_of(vec![("t", Arc::new(DurationMillisecondArray::from(vec![1, 1000])))]));
    assert_eq!(rows(&folder.scan(&matching("t = 1"))), ["PT0.001S"]);
    assert_eq!(rows(&folder.scan(&matching("t > 500"))), ["PT1S", "PT1S"]);
}

#[test]
fn a_float_that_holds_every_integer_type_may_come_after_them() {
    let folder = Folder::with_files(&[]);
    folder.put("a", &file_of(vec![("n", Arc::new(Int8Array::from(vec![-1])))]));
    folder.put("b", &file_of(vec![("n", Arc::new(UInt32Array::from(vec![u32::MAX])))]));
    folder.put("c", &file_of(vec![("n", Arc::new(Float64Array::from(vec![0.5])))]));
    assert_eq!(rows(&folder.scan(&ScanOptions::new())), ["-1.0", "4294967295.0", "0.5"]);
}

#[test]
fn a_column_with_a_dot_and_a_field_of_the_same_spelling_are_both_projected() {
    let number = |value: i64| Arc::new(Int64Array::from(vec![value])) as ArrayRef;
    let fields = StructArray::try_from(vec![("b", number(2)), ("c", number(3))]).unwrap();
    let folder = Folder::with_files(&[]);
    folder.put("f", &file_of(vec![("a.b", number(1)), ("a", Arc::new(fields))]));
    let file = ParquetFile::open(folder.path("f")).unwrap();
    let by_paths = ScanOptions::new().column_paths([col("a.b"), col("a").field("b")]);
    for options in [by_paths, ScanOptions::new().columns([r#""a.b""#, "a.b"])] {
        assert_eq!(rows(&folder.scan(&options)), ["1|{b: 2}"]);
        assert_eq!(rows(&drain(file.scan(&options).unwrap()).unwrap().0), ["1|{b: 2}"]);
    }
}
