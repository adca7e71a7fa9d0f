//! Reading a file in the schema that an engine requires.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Int32Array, ListArray, RecordBatch, StringArray, StructArray,
    TimestampMillisecondArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use bytes::Bytes;
use pagehop::{RequiredSchema, RowFilter, ScanOptions};

use crate::support::craft::plain;
use crate::support::recording::record;
use crate::support::{assert_mentions, int32_column, matching, open, pages_of, try_scan, write};

fn field(name: &str, data_type: DataType, id: i32) -> Field {
    Field::new(name, data_type, true)
        .with_metadata(HashMap::from([("PARQUET:field_id".to_owned(), id.to_string())]))
}

/// 1,000 rows in ten pages: `Key` (1), `point` (2) of `X` (3) and `y` (4), `points` (5) of one such each, and `at` (9).
fn file() -> Bytes {
    let point = |first_id| {
        let fields = vec![field("X", DataType::Int32, first_id), field("y", DataType::Int32, first_id + 1)];
        StructArray::new(
            fields.into(),
            vec![int32_column(1000, |row| row), int32_column(1000, |row| -row)],
            None,
        )
    };
    let element = Arc::new(field("element", point(7).data_type().clone(), 6));
    let points = ListArray::new(element, OffsetBuffer::from_lengths([1; 1000]), Arc::new(point(7)), None);
    let at = TimestampMillisecondArray::from_iter_values(0..1000);
    let columns: Vec<ArrayRef> =
        vec![int32_column(1000, |row| row), Arc::new(point(3)), Arc::new(points), Arc::new(at)];
    let names = [("Key", 1), ("point", 2), ("points", 5), ("at", 9)];
    let fields =
        names.iter().zip(&columns).map(|((name, id), column)| field(name, column.data_type().clone(), *id));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    write(&RecordBatch::try_new(schema, columns).unwrap(), pages_of(100))
}

fn required(fields: impl Into<Vec<Field>>) -> RequiredSchema {
    RequiredSchema::new(Arc::new(Schema::new(fields.into())))
}

fn only_row(rows: &RecordBatch) -> Vec<String> {
    assert_eq!(rows.num_rows(), 1);
    rows.columns().iter().map(|column| array_value_to_string(column, 0).unwrap()).collect()
}

#[test]
fn fields_go_by_id_at_every_level_and_filters_on_them_skip_pages() {
    // The names of `X` and `y` have been swapped, and `Key` has been dropped and added anew.
    let point =
        vec![field("X", DataType::Int64, 4), field("y", DataType::Int64, 3), field("z", DataType::Utf8, 20)];
    let element = field("item", DataType::Struct(vec![field("down", DataType::Int64, 8)].into()), 6);
    let fields = [
        field("id", DataType::Int64, 1),
        field("Key", DataType::Int32, 21),
        field("place", DataType::Struct(point.into()), 2),
        field("places", DataType::List(element.into()), 5),
    ];
    let schema = required(fields.clone()).by_field_id();
    for sql in [
        "id = 432",
        "place.X = -432",
        "place.y = 432 OR Key = 1 OR place.z = 'a'",
        "id = 432 AND id = place.y",
    ] {
        let found = record(&file(), &matching(sql).required_schema(schema.clone()));
        assert_eq!(**found.rows.schema_ref(), Schema::new(fields.to_vec()));
        assert_eq!(only_row(&found.rows), ["432", "", "{X: -432, y: 432, z: }", "[{down: -432}]"], "{sql}");
        assert_eq!(found.metrics.pages_read, 4, "{sql}");
    }
}

#[test]
fn names_go_in_any_case_only_if_asked() {
    let point = DataType::Struct(vec![Field::new("x", DataType::Int32, true)].into());
    let schema = required([Field::new("KEY", DataType::Int32, true), Field::new("Point", point, true)]);
    let options = |schema| ScanOptions::new().rows(std::iter::once(7..8)).required_schema(schema);
    assert_eq!(only_row(&record(&file(), &options(schema.clone())).rows), ["", ""]);
    assert_eq!(only_row(&record(&file(), &options(schema.ignoring_case())).rows), ["7", "{x: 7}"]);
}

#[test]
fn a_default_fills_a_missing_column_and_settles_its_tests() {
    let in_utc = DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()));
    let fields = [
        Field::new("Key", DataType::Int64, false),
        Field::new("region", DataType::Utf8View, false),
        Field::new("at", in_utc, true),
    ];
    let schema = required(fields)
        .default_value("region", Arc::new(StringArray::from(vec!["north"])))
        .default_value("Key", Arc::new(Int32Array::from(vec![-1])));
    let read = |sql| record(&file(), &matching(sql).required_schema(schema.clone()));
    let found = read("region LIKE '%or%' AND at = '1970-01-01 00:00:00.250'");
    assert_eq!(only_row(&found.rows), ["250", "north", "1970-01-01T00:00:00.250Z"]);
    assert_eq!(found.metrics.pages_read, 2);
    assert_eq!(read("region = 'south'").metrics.pages_read, 0);

    let sees_required_type = RowFilter::new(["Key"], |batch| {
        Ok(BooleanArray::from_unary(batch.column(0).as_primitive::<arrow_array::types::Int64Type>(), |key| {
            key == 5
        }))
    });
    let options = ScanOptions::new().required_schema(schema).columns(["at"]).row_filter(sees_required_type);
    assert_eq!(record(&file(), &options).pages(5), [0]);
}

#[test]
fn what_would_lose_or_invent_values_is_an_error() {
    let error = |file: &Bytes, schema| {
        try_scan(&open(file), &ScanOptions::new().required_schema(schema)).unwrap_err()
    };
    let narrower = required([Field::new("Key", DataType::Int16, true)]);
    assert_mentions(error(&file(), narrower), "the file has Int32, which does not widen to Int16");
    let absent = required([Field::new("region", DataType::Utf8, false)]);
    assert_mentions(error(&file(), absent.clone()), r#"the file lacks the required field "region""#);
    let of_other_type = absent.default_value("region", Arc::new(Int32Array::from(vec![1])));
    assert_mentions(error(&file(), of_other_type), "its default must be one value that widens to Utf8");

    let twins =
        RecordBatch::try_from_iter([("a", int32_column(1, |_| 1)), ("A", int32_column(1, |_| 2))]).unwrap();
    let twins = write(&twins, pages_of(1));
    let one = required([field("a", DataType::Int32, 1)]);
    assert_mentions(error(&twins, one.clone().ignoring_case()), "several of the file's fields match");
    assert_mentions(error(&twins, one.by_field_id()), "the file has no field ids");
}

#[test]
fn int96_is_read_in_the_unit_that_its_own_field_requires() {
    let nanos_of_day = 1500_i64.to_le_bytes();
    let last_day_of_9999 = 5_373_484_i32.to_le_bytes();
    let file = plain("int96 v", &[&[&nanos_of_day[..], &last_day_of_9999].concat()]);
    let schema = required([
        Field::new("v", DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())), true),
        Field::new("later", DataType::Timestamp(TimeUnit::Nanosecond, None), true),
    ]);
    let options = matching("v > '9999-12-31'").required_schema(schema);
    assert_eq!(only_row(&try_scan(&open(&file), &options).unwrap().0), ["9999-12-31T00:00:00.000001Z", ""]);
}
