//! Batches shrink to fit the memory budget, however far their stored form expands.

use std::sync::Arc;

use arrow_array::builder::{
    FixedSizeListBuilder, Int64Builder, LargeBinaryBuilder, ListBuilder, MapBuilder, StringBuilder,
};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{
    Array, ArrayRef, FixedSizeBinaryArray, Int64Array, LargeStringArray, RecordBatch, StringArray,
    StructArray,
};
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_select::take::take;
use bytes::Bytes;
use pagehop::roaring::RoaringBitmap;
use pagehop::{ScanOptions, Strings};
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterPropertiesBuilder, WriterVersion};

use crate::support::{ids, matching, open, pages_of, with_ids, write};

const MEMORY: u64 = 400_000;
/// A batch gets a quarter of the memory.
const BATCH_BYTES: usize = MEMORY as usize / 4;
const ROWS: usize = 3000;

/// What row `row` of `array` holds: a string counts in full even if it shares its bytes with others.
fn row_bytes(array: &dyn Array, row: usize) -> usize {
    let all = |array: &dyn Array| (0..array.len()).map(|row| row_bytes(array, row)).sum::<usize>();
    match array.data_type() {
        DataType::Utf8View => 16 + array.as_string_view().value(row).len(),
        DataType::BinaryView => 16 + array.as_binary_view().value(row).len(),
        DataType::Utf8 => 4 + array.as_string::<i32>().value(row).len(),
        DataType::LargeUtf8 => 8 + array.as_string::<i64>().value(row).len(),
        DataType::LargeBinary => 8 + array.as_binary::<i64>().value(row).len(),
        DataType::FixedSizeBinary(width) => *width as usize,
        DataType::Dictionary(..) if array.is_null(row) => 4,
        DataType::Dictionary(..) => {
            let entry = array.slice(row, 1);
            let entry = entry.as_any_dictionary();
            4 + row_bytes(entry.values(), entry.normalized_keys()[0])
        }
        DataType::List(_) => 4 + all(&array.as_list::<i32>().value(row)),
        DataType::FixedSizeList(..) => all(&array.as_fixed_size_list().value(row)),
        DataType::Map(..) => 4 + all(&array.as_map().value(row)),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|field| row_bytes(field, row)).sum(),
        other => other.primitive_width().unwrap(),
    }
}

fn batch_bytes(batch: &RecordBatch) -> usize {
    let rows = StructArray::from(batch.clone());
    (0..rows.len()).map(|row| row_bytes(&rows, row)).sum()
}

/// Scans `file`, which holds `written`, and checks that each batch fits and has the rows that its ids name.
fn fitting_batches(file: &Bytes, written: &RecordBatch, options: ScanOptions) -> Vec<RecordBatch> {
    let scan = open(file).scan(&options.memory(MEMORY)).unwrap();
    let batches: Vec<_> = scan.map(Result::unwrap).collect();
    for batch in &batches {
        let bytes = batch_bytes(batch);
        assert!(
            bytes <= BATCH_BYTES || batch.num_rows() == 1,
            "{} rows take {bytes} bytes",
            batch.num_rows()
        );
        for (actual, all) in batch.columns().iter().zip(written.columns()) {
            let expected = take(all, &batch["id"], None).unwrap();
            assert!(cast(actual, expected.data_type()).unwrap() == expected, "{}", actual.data_type());
        }
    }
    batches
}

fn all_ids(batches: &[RecordBatch]) -> Vec<i64> {
    batches.iter().flat_map(ids).collect()
}

/// Checks a full scan, whose batches must be neither too large nor, on average, needlessly small.
fn check_full_scan(written: &RecordBatch, properties: WriterPropertiesBuilder, strings: Strings) {
    let batches = fitting_batches(&write(written, properties), written, ScanOptions::new().strings(strings));
    assert!(all_ids(&batches).into_iter().eq(0..written.num_rows() as i64));
    let fewest = batch_bytes(written).div_ceil(BATCH_BYTES);
    assert!(fewest > 4, "the rows are to need several batches");
    assert!(batches.len() <= 4 * fewest, "{} batches where {fewest} could do", batches.len());
}

fn check_in_every_mode(written: &RecordBatch, properties: impl Fn() -> WriterPropertiesBuilder) {
    for strings in [Strings::View, Strings::Utf8, Strings::Dictionary] {
        check_full_scan(written, properties(), strings);
    }
}

fn coded() -> WriterPropertiesBuilder {
    pages_of(500)
}

fn prefixed() -> WriterPropertiesBuilder {
    pages_of(500)
        .set_writer_version(WriterVersion::PARQUET_2_0)
        .set_column_dictionary_enabled("v".into(), false)
        .set_column_encoding("v".into(), Encoding::DELTA_BYTE_ARRAY)
}

/// One of three strings of `len` bytes that differ only in the last, or now and then a null.
fn text(row: usize, len: usize) -> Option<String> {
    (row % 11 != 5).then(|| format!("{}{}", "x".repeat(len - 1), row % 3))
}

fn texts(len_of_row: impl Fn(usize) -> usize) -> ArrayRef {
    Arc::new(StringArray::from_iter((0..ROWS).map(|row| text(row, len_of_row(row)))))
}

#[test]
fn long_dictionary_strings() {
    check_in_every_mode(&with_ids(ROWS, [("v", texts(|_| 500))]), coded);
}

#[test]
fn large_string_and_binary_types() {
    let large_text = LargeStringArray::from_iter((0..ROWS).map(|row| text(row, 300)));
    let mut binary = LargeBinaryBuilder::new();
    binary.extend((0..ROWS).map(|row| text(row, 200)));
    let written = with_ids(ROWS, [("text", Arc::new(large_text)), ("binary", Arc::new(binary.finish()))]);
    check_in_every_mode(&written, coded);
}

#[test]
fn dictionary_strings_within_lists_structs_and_maps() {
    let mut lists = ListBuilder::new(StringBuilder::new());
    let mut maps = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for row in 0..ROWS {
        for element in 0..row % 4 {
            lists.values().append_option(text(row + element, 300));
            maps.keys().append_value(format!("key {element}"));
            maps.values().append_option(text(row + element, 300));
        }
        lists.append(row % 8 != 0);
        maps.append(row % 8 != 0).unwrap();
    }
    let structs = StructArray::try_from(vec![("inner", texts(|_| 400))]).unwrap();
    let columns: [ArrayRef; 3] = [Arc::new(lists.finish()), Arc::new(maps.finish()), Arc::new(structs)];
    for column in columns {
        let written = with_ids(ROWS, [("v", column)]);
        check_full_scan(&written, coded(), Strings::View);
        check_full_scan(&written, coded().set_writer_version(WriterVersion::PARQUET_2_0), Strings::Utf8);
    }
}

#[test]
fn strings_whose_prefixes_expand() {
    check_in_every_mode(&with_ids(ROWS, [("v", texts(|_| 500))]), prefixed);
}

#[test]
fn long_fixed_length_values() {
    let values = (0..ROWS).map(|row| text(row, 500));
    let values = FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, 500).unwrap();
    let written = with_ids(ROWS, [("v", Arc::new(values))]);
    check_full_scan(&written, coded().set_writer_version(WriterVersion::PARQUET_2_0), Strings::View);
    check_full_scan(&written, prefixed(), Strings::View);
}

#[test]
fn a_stretch_of_long_lists_whose_levels_are_runs() {
    let mut lists = ListBuilder::new(Int64Builder::new());
    for row in 0..ROWS {
        lists.values().append_nulls(if (1000..1040).contains(&row) { 3000 } else { 1 });
        lists.append(true);
    }
    check_full_scan(&with_ids(ROWS, [("v", Arc::new(lists.finish()))]), coded(), Strings::View);
}

#[test]
fn null_lists_of_a_fixed_size() {
    let mut lists = FixedSizeListBuilder::new(Int64Builder::new(), 50);
    for row in 0..ROWS {
        lists.values().append_value_n(7, 50);
        lists.append(row % 100 == 0);
    }
    check_full_scan(&with_ids(ROWS, [("v", Arc::new(lists.finish()))]), coded(), Strings::View);
}

#[test]
fn many_columns_that_would_each_fit_alone() {
    let column = texts(|_| 100);
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    check_full_scan(&with_ids(ROWS, names.map(|name| (name, column.clone()))), coded(), Strings::Utf8);
}

#[test]
fn a_stretch_of_rows_far_wider_than_the_average() {
    let written = with_ids(ROWS, [("v", texts(|row| if (2000..2100).contains(&row) { 10_000 } else { 2 }))]);
    let small_pages = || pages_of(10).set_dictionary_enabled(false).set_compression(Compression::SNAPPY);
    check_full_scan(&written, small_pages(), Strings::View);
    check_full_scan(
        &written,
        small_pages().set_column_encoding("v".into(), Encoding::DELTA_LENGTH_BYTE_ARRAY),
        Strings::Utf8,
    );
}

#[test]
fn one_huge_value_gets_a_batch_of_its_own_and_leaves_the_others_long() {
    let written = with_ids(ROWS, [("v", texts(|row| if row == 1500 { 2 * BATCH_BYTES } else { 2 }))]);
    for properties in [coded(), coded().set_dictionary_enabled(false), prefixed()] {
        let batches = fitting_batches(&write(&written, properties), &written, ScanOptions::new());
        assert!(all_ids(&batches).into_iter().eq(0..ROWS as i64));
        assert!(batches.iter().any(|batch| ids(batch) == [1500]));
        assert!(batches.len() <= 8, "{} batches", batches.len());
    }
}

#[test]
fn filters_deletes_row_numbers_limits_and_threads() {
    let tenth = Arc::new(Int64Array::from_iter_values((0..ROWS as i64).map(|row| row % 10)));
    let written = with_ids(ROWS, [("v", texts(|row| 100 + row % 4 * 400)), ("tenth", tenth)]);
    let deleted: RoaringBitmap = (0..ROWS as u32).step_by(7).collect();
    let is_wanted = |&row: &i64| row % 10 < 8 && row % 11 != 5 && row % 7 != 0;
    for properties in [coded(), prefixed(), coded().set_offset_index_disabled(true)] {
        let file = write(&written, properties);
        for (threads, limit) in [(1, u64::MAX), (1, 777), (3, u64::MAX), (3, 777)] {
            let options = matching("tenth < 8 AND v > 'x'")
                .deletes(deleted.clone())
                .row_numbers("row")
                .threads(threads)
                .limit(limit);
            let batches = fitting_batches(&file, &written, options);
            let expected: Vec<_> = (0..ROWS as i64).filter(is_wanted).take(limit as usize).collect();
            assert_eq!(all_ids(&batches), expected, "{threads} threads");
            for batch in &batches {
                assert_eq!(batch["row"].as_primitive::<Int64Type>().values()[..], ids(batch));
            }
        }
    }
}

#[test]
fn rows_that_fit_keep_the_batch_size_asked_for() {
    // The longest entry times the batch size is far beyond the budget, but no batch is.
    let written = with_ids(ROWS, [("v", texts(|row| if row == 0 { 20_000 } else { 2 }))]);
    let batches = fitting_batches(&write(&written, coded()), &written, ScanOptions::new().batch_size(100));
    assert_eq!(batches[0].num_rows(), 100);
    assert!(batches.len() <= ROWS / 100 + 10, "{} batches", batches.len());
}
