//! One odd column or footer field leaves a file readable. The numbers are those of `parquet.thrift`.

use std::sync::Arc;

use arrow_array::{Decimal128Array, Int64Array, StringArray};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use bytes::Bytes;
use pagehop::{ErrorKind, ParquetFile, ScanOptions};
use parquet::arrow::encode_arrow_schema;
use parquet::basic::Encoding;

use crate::support::craft::{assemble, levels, plain, v1_page};
use crate::support::thrift::Thrift::{self, Binary, Bool, Byte, I16, I32, I64, List};
use crate::support::thrift::{with_footer, with_key_values};
use crate::support::{
    assert_mentions, ids, int32_column, matching, open, pages_of, scan, shown, try_scan, verify_errors,
    with_ids, write,
};

/// The fields of `SchemaElement`.
const PHYSICAL: usize = 1;
const LENGTH: usize = 2;
const REPETITION: usize = 3;
const NAME: usize = 4;
const CHILDREN: usize = 5;
const CONVERTED: usize = 6;
const SCALE: usize = 7;
const PRECISION: usize = 8;
const LOGICAL: usize = 10;

/// Converted types.
const UTF8: Thrift = I32(0);
const LIST: Thrift = I32(3);
const DECIMAL: Thrift = I32(5);
const DATE: Thrift = I32(6);
const UINT_32: Thrift = I32(13);

/// A member of `LogicalType` that has no parameters.
fn logical(member: usize) -> Thrift {
    Thrift::of([(member, Thrift::of([]))])
}

/// The file with these fields set in the last element of its schema.
fn declaring(file: &Bytes, fields: Vec<(usize, Thrift)>) -> Bytes {
    with_footer(file, |footer| {
        let element = footer[2].items().last_mut().unwrap();
        for (id, value) in fields {
            element.set(id, value);
        }
    })
}

/// `id` and `v`, without an embedded schema.
fn two_columns() -> Bytes {
    let text = Arc::new(StringArray::from(vec!["a", "b", "c"]));
    with_key_values(&write(&with_ids(3, [("v", text)]), pages_of(1)), &[])
}

#[test]
fn the_annotation_that_fits_the_storage_gives_the_type() {
    let integer = |bits| Thrift::of([(10, Thrift::of([(1, Byte(bits)), (2, Bool(true))]))]);
    let timestamp_without_unit = Thrift::of([(8, Thrift::of([(1, Bool(true))]))]);
    let cases = [
        (vec![(CONVERTED, I32(99))], DataType::Int32),
        (vec![(CONVERTED, I32(-7))], DataType::Int32),
        (vec![(CONVERTED, I32(24))], DataType::Int32),
        (vec![(CONVERTED, Thrift::text("DATE"))], DataType::Int32),
        (vec![(CONVERTED, UTF8)], DataType::Int32),
        (vec![(CONVERTED, LIST)], DataType::Int32),
        (vec![(LOGICAL, logical(14))], DataType::Int32),
        (vec![(LOGICAL, integer(64))], DataType::Int32),
        (vec![(LOGICAL, integer(7))], DataType::Int32),
        (vec![(LOGICAL, timestamp_without_unit)], DataType::Int32),
        (vec![(LOGICAL, Thrift::of([]))], DataType::Int32),
        (vec![(LOGICAL, I32(6)), (CHILDREN, I32(0)), (LENGTH, I32(-5))], DataType::Int32),
        (vec![(LOGICAL, integer(16)), (CONVERTED, DATE)], DataType::Int16),
        (vec![(LOGICAL, logical(1)), (CONVERTED, DATE)], DataType::Date32),
        (vec![(LOGICAL, logical(99)), (CONVERTED, DATE)], DataType::Date32),
        (vec![(LOGICAL, logical(11)), (CONVERTED, DATE)], DataType::Date32),
        (vec![(CONVERTED, I64(6)), (PHYSICAL, I16(1)), (REPETITION, Byte(0))], DataType::Date32),
    ];
    let file = plain("int32 v", &[&[7, 0, 0, 0], &[9, 0, 0, 0]]);
    for (fields, data_type) in cases {
        let case = format!("{fields:?}");
        let (filter, value) =
            if data_type == DataType::Date32 { ("v > '1970-01-09'", "1970-01-10") } else { ("v > 8", "9") };
        assert_eq!(
            shown(&declaring(&file, fields), &matching(filter)),
            (data_type, vec![value.into()]),
            "{case}"
        );
    }
}

#[test]
fn bounds_are_ignored_where_an_annotation_is_set_aside() {
    let file =
        with_key_values(&write(&with_ids(2, [("v", int32_column(2, |row| 1 - 2 * row))]), pages_of(2)), &[]);
    // Bounds that leave out the -1 show whether they are used.
    let file = with_footer(&file, |footer| footer[4][0][1][1][3][12].set(6, Binary(vec![1, 0, 0, 0])));
    assert_eq!(ids(&scan(&file, &matching("v < 0")).0), [0; 0]);
    let signed = Thrift::of([(10, Thrift::of([(1, Byte(32)), (2, Bool(true))]))]);
    for fields in [vec![(CONVERTED, I32(99))], vec![(LOGICAL, signed), (CONVERTED, UINT_32)]] {
        assert_eq!(ids(&scan(&declaring(&file, fields), &matching("v < 0")).0), [1]);
    }
}

#[test]
fn converted_type_24_is_the_null_type() {
    let page = v1_page(2, Encoding::PLAIN, Encoding::RLE, &[&levels(&[0, 0])]);
    let file =
        declaring(&assemble("optional int32 v;", 2, vec![vec![page]], None), vec![(CONVERTED, I32(24))]);
    assert_eq!(shown(&file, &matching("v IS NULL")), (DataType::Null, vec![String::new(); 2]));
}

#[test]
fn an_interval_marked_unknown_keeps_its_values() {
    let file =
        plain("fixed_len_byte_array(12) v (INTERVAL)", &[&[14_u32, 3, 0].map(u32::to_le_bytes).concat()]);
    let marked = declaring(&file, vec![(LOGICAL, logical(11))]);
    assert_eq!(shown(&marked, &ScanOptions::new()).1, ["14 mons 3 days"]);
}

#[test]
fn a_decimal_gets_a_precision_and_scale_that_arrow_allows() {
    use DataType::{Decimal128, Decimal256};
    let int32 = plain("int32 v", &[&(-5_i32).to_le_bytes(), &[0; 4]]);
    let bytes = plain("binary v", &[b"\x01\0\0\0\xFB", b"\0\0\0\0"]);
    let fixed = |len: usize| {
        let minus_five = [vec![0xFF; len - 1], vec![0xFB]].concat();
        plain(&format!("fixed_len_byte_array({len}) v"), &[&minus_five, &vec![0; len]])
    };
    let in_logical = Thrift::of([(5, Thrift::of([(1, I32(1)), (2, I32(4))]))]);
    let cases = [
        (fixed(8), vec![(PRECISION, I32(18))], Decimal128(18, 0), ["-5", "0"]),
        (fixed(2), vec![(PRECISION, I32(20))], Decimal128(20, 0), ["-5", "0"]),
        (fixed(16), vec![(PRECISION, I32(39))], Decimal128(38, 0), ["-5", "0"]),
        (fixed(32), vec![(PRECISION, I32(77))], Decimal256(76, 0), ["-5", "0"]),
        (fixed(40), vec![(PRECISION, I32(9))], Decimal128(9, 0), ["-5", "0"]),
        (bytes.clone(), vec![(PRECISION, I32(77)), (SCALE, I32(1))], Decimal256(76, 1), ["-0.5", "0.0"]),
        (bytes.clone(), vec![(PRECISION, I32(1000))], Decimal256(76, 0), ["-5", "0"]),
        (bytes, vec![(PRECISION, I32(0))], Decimal128(38, 0), ["-5", "0"]),
        (int32.clone(), vec![], Decimal128(10, 0), ["-5", "0"]),
        (int32.clone(), vec![(PRECISION, I32(1)), (SCALE, I32(2))], Decimal128(2, 2), ["-0.05", "0.00"]),
        (int32, vec![(LOGICAL, in_logical), (SCALE, I32(3))], Decimal128(4, 1), ["-0.5", "0.0"]),
    ];
    for (file, mut fields, data_type, [negative, zero]) in cases {
        fields.push((CONVERTED, DECIMAL));
        let file = declaring(&file, fields);
        assert_eq!(shown(&file, &matching("v < 0")), (data_type.clone(), vec![negative.into()]));
        assert_eq!(shown(&file, &matching("v = 0")), (data_type, vec![zero.into()]));
    }
}

#[test]
fn a_missing_repetition_means_required() {
    let page = v1_page(1, Encoding::PLAIN, Encoding::RLE, &[&[7, 0, 0, 0]]);
    let file = assemble("required group v { required int32 n; }", 1, vec![vec![page]], None);
    let file = with_footer(&file, |footer| {
        footer[2][1].remove(REPETITION);
        footer[2][2].remove(REPETITION);
    });
    assert_eq!(shown(&file, &matching("v.n = 7")).1, ["{n: 7}"]);
}

#[test]
fn odd_fields_that_say_nothing_of_the_rows_are_passed_over() {
    let edits: [fn(&mut Thrift); 13] = [
        |footer| footer.remove(1),
        |footer| footer.set(1, Thrift::text("2.6")),
        |footer| footer.set(5, List(vec![Thrift::of([(1, Thrift::text("key")), (2, I64(5))])])),
        |footer| footer.set(5, List(vec![Thrift::of([(2, Thrift::text("no key"))])])),
        |footer| footer.set(5, List(vec![Thrift::of([(1, Binary(vec![0xFF])), (2, Binary(vec![0xFE]))])])),
        |footer| footer.set(5, I32(0)),
        |footer| footer.set(6, Binary(vec![0xFF])),
        |footer| footer.set(6, I32(1)),
        |footer| footer[7].items().truncate(1),
        |footer| footer[7][1] = logical(99),
        |footer| footer[2][0].remove(NAME),
        |footer| footer[2][0].set(CHILDREN, I32(3)),
        |footer| footer[4][0].set(4, Thrift::text("sorted")),
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        let file = with_footer(&two_columns(), edit);
        assert_eq!(shown(&file, &matching("v >= 'b'")).1, ["b", "c"], "edit {index}");
    }
}

#[test]
fn a_column_that_cannot_be_read_stops_only_the_scans_that_read_it() {
    let cases = [
        (vec![(PHYSICAL, I32(12))], ErrorKind::Unsupported, "unknown physical type"),
        (vec![(PHYSICAL, I32(7))], ErrorKind::Corrupt, "fixed length"),
        (vec![(PHYSICAL, I32(7)), (LENGTH, I32(-1))], ErrorKind::Unsupported, "fixed length of -1"),
        (vec![(REPETITION, I32(3))], ErrorKind::Corrupt, "unknown repetition"),
        (vec![(LOGICAL, logical(5)), (SCALE, I32(-2))], ErrorKind::Unsupported, "scale -2"),
        (vec![(LOGICAL, logical(5)), (SCALE, I32(77))], ErrorKind::Unsupported, "scale 77"),
    ];
    for (fields, kind, cause) in cases {
        let file = declaring(&two_columns(), fields);
        assert_eq!(ids(&scan(&file, &matching("id > 0").columns(["id"])).0), [1, 2]);
        for options in [ScanOptions::new(), matching("v IS NULL").columns(["id"])] {
            let error = try_scan(&open(&file), &options).unwrap_err();
            assert_eq!((error.kind(), error.column()), (kind, Some("v")), "{error}");
            assert_mentions(error, cause);
        }
        assert_mentions(verify_errors(&file), cause);
        open(&file).inspect().unwrap();
    }
}

#[test]
fn an_embedded_schema_is_followed_only_where_it_is_sound() {
    let decimals = Decimal128Array::from(vec![150]).with_precision_and_scale(5, 2).unwrap();
    let file = write(&with_ids(1, [("v", Arc::new(decimals))]), pages_of(1));
    let embedding = |data_type| {
        let id = Field::new("id", DataType::Duration(TimeUnit::Second), true);
        encode_arrow_schema(&Schema::new(vec![id, Field::new("v", data_type, true)]))
    };
    let nested = DataType::new_list(DataType::Int32, true);
    // The embedded schema, and whether it still refines the other column.
    let cases = [
        ("not base64".to_owned(), false),
        ("AAAA".to_owned(), false),
        (encode_arrow_schema(&Schema::empty()), false),
        (embedding(nested), true),
        (embedding(DataType::Decimal256(77, 2)), true),
        (embedding(DataType::Decimal32(12, 2)), true),
        (embedding(DataType::Decimal64(5, 1)), true),
    ];
    for (embedded, refines_id) in cases {
        let file = with_key_values(&file, &[("ARROW:schema", &embedded), ("owner", "me")]);
        assert_eq!(shown(&file, &matching("v = 1.5")), (DataType::Decimal128(5, 2), vec!["1.50".into()]));
        let (rows, _) = scan(&file, &ScanOptions::new());
        assert_eq!(rows["id"].data_type() != &DataType::Int64, refines_id, "{embedded}");
        assert_eq!(rows.schema().metadata()["owner"], "me");
    }
}

#[test]
fn a_small_schema_cannot_demand_gigabytes_for_its_paths() {
    const LEAVES: usize = 2000;
    let file = with_footer(&two_columns(), |footer| {
        let elements = footer[2].items();
        let leaf = elements[1].clone();
        elements[0].set(CHILDREN, I32(1));
        elements[1] = Thrift::of([(NAME, Binary(vec![b'g'; 1 << 20])), (CHILDREN, I32(LEAVES as i64))]);
        elements.resize(2 + LEAVES, leaf);
    });
    let error = ParquetFile::from_source("wide.parquet", file).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
}

/// The file with `edit` applied to the list of its first row group's chunks.
fn with_chunks(file: &Bytes, edit: impl FnOnce(&mut Vec<Thrift>)) -> Bytes {
    with_footer(file, |footer| edit(footer[4].items()[0][1].items()))
}

#[test]
fn a_chunk_of_another_leaf_or_type_is_an_error() {
    let twins = write(&with_ids(2, [("v", Arc::new(Int64Array::from(vec![7, 8])) as _)]), pages_of(1));
    let swapped = with_chunks(&twins, |chunks| chunks.swap(0, 1));
    assert_mentions(try_scan(&open(&swapped), &ScanOptions::new()).unwrap_err(), r#"is that of "v""#);

    let narrowed = declaring(&with_key_values(&twins, &[]), vec![(PHYSICAL, I32(1))]);
    assert_mentions(try_scan(&open(&narrowed), &ScanOptions::new()).unwrap_err(), "type number 2");
    assert_eq!(ids(&scan(&narrowed, &ScanOptions::new().columns(["id"])).0), [0, 1]);

    let misspelt = with_chunks(&twins, |chunks| chunks[1][3].set(3, List(vec![Thrift::text("V")])));
    assert_eq!(ids(&scan(&misspelt, &matching("v = 8")).0), [1]);
}

#[test]
fn a_null_count_that_the_footer_or_the_column_index_contradicts_is_not_believed() {
    let values = Arc::new(Int64Array::from(vec![Some(1), None, Some(3), None]));
    let file = write(&with_ids(4, [("v", values as _)]), pages_of(2));
    let count = |file: &Bytes, sql| scan(file, &matching(sql).columns(["id"])).0.num_rows();

    let against_histogram = with_chunks(&file, |chunks| chunks[1][3][12].set(3, I64(0)));
    assert_eq!(count(&against_histogram, "v > 0"), 2);

    let against_index = with_chunks(&against_histogram, |chunks| chunks[1][3].remove(16));
    assert_eq!(count(&against_index, "v > 0 AND (v < 2 OR id > 1)"), 2);

    // Nothing contradicts it until the column is read, though not all that the filter tests is.
    let options = matching("v > 0 OR id = 2").columns(["v"]);
    assert_mentions(try_scan(&open(&against_index), &options).unwrap_err(), "the statistics are wrong");
}
