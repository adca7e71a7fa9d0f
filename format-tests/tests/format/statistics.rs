//! Statistics that mislead. In each test, believing them at face value would give other rows.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, Decimal128Array, Float32Array, Float64Array, Int8Array, Int32Array, StringArray,
    UInt32Array,
};
use bytes::Bytes;
use pagehop::SkipReason;
use parquet::basic::{Encoding, Type};
use parquet::bloom_filter::Sbbf;
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::support::craft::{assemble, edit_footer, edited, edited_as, v1_page};
use crate::support::{
    assert_mentions, ids, matching, open, pages_of, scan, try_scan, verify_errors, with_ids, write,
};

/// The column `v`, two rows to a page.
fn column(values: impl Array + 'static) -> Bytes {
    let values: ArrayRef = Arc::new(values);
    let batch = with_ids(values.len(), [("v", values)]);
    write(&batch, pages_of(2).set_bloom_filter_enabled(true))
}

/// The file as `writer` wrote it, with `statistics` as all that it says of `v`.
fn claiming_as(file: &Bytes, writer: &str, statistics: &Statistics) -> Bytes {
    edited_as(file, writer, 1, |chunk| {
        chunk.column_index = None;
        chunk.bloom_filter = None;
        edit_footer(chunk, |footer| {
            footer.set_statistics(statistics.clone()).set_definition_level_histogram(None)
        });
    })
}

fn claiming(file: &Bytes, statistics: &Statistics) -> Bytes {
    claiming_as(file, "test", statistics)
}

/// Each page's minimum, maximum and null count; a page without bounds is flagged as all null.
fn with_pages(file: &Bytes, pages: &[(Option<[i32; 2]>, i64)]) -> Bytes {
    edited(file, 1, |chunk| {
        let mut index = ColumnIndexBuilder::new(Type::INT32);
        for (bounds, nulls) in pages {
            match bounds {
                Some([min, max]) => {
                    index.append(false, min.to_le_bytes().into(), max.to_le_bytes().into(), *nulls, None)
                }
                None => index.append(true, Vec::new(), Vec::new(), *nulls, None),
            }
        }
        chunk.column_index = Some(index.build().unwrap());
    })
}

#[track_caller]
fn expect(file: &Bytes, sql: &str, rows: &[i64]) {
    let (found, _) = scan(file, &matching(sql).columns(["id"]));
    assert_eq!(ids(&found), rows, "{sql}");
}

#[track_caller]
fn expect_skipped(file: &Bytes, sql: &str, reason: SkipReason) {
    let (_, metrics) = scan(file, &matching(sql));
    assert_eq!(metrics.row_groups_skipped.by(reason), 1, "{sql}");
}

#[test]
fn floats_may_hide_nan_unless_a_count_says_otherwise() {
    let bounds = ValueStatistics::new(Some(1.0), Some(2.0), None, Some(0), false);
    let hidden =
        claiming(&column(Float64Array::from(vec![1.0, f64::NAN, 2.0])), &Statistics::Double(bounds.clone()));
    expect(&hidden, "v > 100", &[1]);
    expect(&hidden, "v <= 2", &[0, 2]);
    expect_skipped(&hidden, "v < 0", SkipReason::Statistics);
    let counted = claiming(
        &column(Float64Array::from(vec![1.0, 2.0])),
        &Statistics::Double(bounds.with_nan_count(Some(0))),
    );
    expect_skipped(&counted, "v > 100", SkipReason::Statistics);
}

#[test]
fn nan_as_either_bound_voids_both() {
    let file = column(Float64Array::from(vec![1.0, f64::NAN, 9.0]));
    let bounds = |min, max| Statistics::double(Some(min), Some(max), None, Some(0), false);
    expect(&claiming(&file, &bounds(f64::NAN, 1.0)), "v = 9", &[2]);
    expect(&claiming(&file, &bounds(9.0, f64::NAN)), "v = 1", &[0]);
}

#[test]
fn both_zeros_match_in_bounds_and_bloom_filters() {
    for zero in [0.0, -0.0] {
        let file = column(Float32Array::from(vec![zero, zero, -1.0, 1.0]));
        expect(&file, "v = 0.0", &[0, 1]);
        expect(&file, "v = -0.0", &[0, 1]);
        expect(&file, "v < 0", &[2]);
    }
}

#[test]
fn unsigned_and_decimal_bounds_keep_their_own_order() {
    let unsigned = column(UInt32Array::from(vec![1, u32::MAX, 1 << 31, 5]));
    expect(&unsigned, "v > 2147483647", &[1, 2]);
    expect(&unsigned, "v > -1", &[0, 1, 2, 3]);
    expect_skipped(&unsigned, "v < 1", SkipReason::Statistics);
    let decimals =
        column(Decimal128Array::from(vec![-300, 5, -1, 700]).with_precision_and_scale(25, 2).unwrap());
    expect(&decimals, "v < -0.005", &[0, 2]);
    expect_skipped(&decimals, "v < -3", SkipReason::Statistics);
}

#[test]
fn truncated_bounds_are_bounds_and_not_values() {
    let names = StringArray::from(vec!["prefix-a", "prefix-b", "prefix-c"]);
    let properties =
        pages_of(1).set_column_index_truncate_length(Some(3)).set_statistics_truncate_length(Some(3));
    let file = write(&with_ids(3, [("v", Arc::new(names))]), properties);
    expect(&file, "v = 'pre'", &[]);
    expect(&file, "v != 'pre'", &[0, 1, 2]);
    expect(&file, "v > 'prefix-a'", &[1, 2]);
    let cut = |byte| Some(FixedLenByteArray::from(vec![byte]));
    let decimals = column(Decimal128Array::from(vec![1000]).with_precision_and_scale(25, 0).unwrap());
    expect(
        &claiming(&decimals, &Statistics::fixed_len_byte_array(cut(0), cut(1), None, Some(0), false)),
        "v = 1000",
        &[0],
    );
}

#[test]
fn bounds_in_signed_order_are_believed_only_for_signed_types() {
    let file = column(StringArray::from(vec!["b", "é", "a"]));
    let bounds = |is_deprecated| {
        Statistics::byte_array(
            Some(ByteArray::from("a")),
            Some(ByteArray::from("b")),
            None,
            Some(0),
            is_deprecated,
        )
    };
    expect(&claiming(&file, &bounds(true)), "v = 'é'", &[1]);
    for writer in
        ["parquet-mr version 1.7.0 (build x)", "parquet-mr version 1.9.0", "parquet-cpp version 1.2.0"]
    {
        expect(&claiming_as(&file, writer, &bounds(false)), "v = 'é'", &[1]);
    }
    expect_skipped(
        &claiming_as(&file, "parquet-mr version 1.13.1", &bounds(false)),
        "v = 'z'",
        SkipReason::Statistics,
    );
    let signed = claiming_as(
        &column(Int32Array::from(vec![-1, 2])),
        "parquet-mr",
        &Statistics::int32(Some(-1), Some(2), None, None, true),
    );
    expect_skipped(&signed, "v > 2", SkipReason::Statistics);
}

#[test]
fn decimal_bounds_of_early_arrow_writers_are_ignored() {
    let stored = |value: i128| Some(FixedLenByteArray::from(value.to_be_bytes().to_vec()));
    let file = column(Decimal128Array::from(vec![1, 2, 200]).with_precision_and_scale(38, 0).unwrap());
    let bounds = Statistics::fixed_len_byte_array(stored(1), stored(2), None, Some(0), false);
    expect(&claiming_as(&file, "parquet-cpp-arrow version 3.0.0", &bounds), "v = 200", &[2]);
}

#[test]
fn int96_bounds_are_ignored() {
    let page = |bytes: &[u8]| vec![v1_page(1, Encoding::PLAIN, Encoding::RLE, &[bytes])];
    let epoch = [0, 0, 2_440_588].map(u32::to_le_bytes).concat();
    let file = assemble("required int64 id; required int96 v;", 1, vec![page(&[0; 8]), page(&epoch)], None);
    let later = Some(Int96::from(vec![0, 0, 2_450_000]));
    expect(
        &claiming(&file, &Statistics::int96(later, later, None, Some(0), false)),
        "v = DATE '1970-01-01'",
        &[0],
    );
}

#[test]
fn an_absent_null_count_is_not_zero() {
    let file = column(Int32Array::from(vec![Some(7), None, Some(7), Some(7)]));
    for file in [
        claiming(&file, &Statistics::int32(Some(7), Some(7), None, None, false)),
        with_pages(&file, &[(Some([7, 7]), -1); 2]),
    ] {
        expect(&file, "v IS NULL", &[1]);
        expect(&file, "v = 7", &[0, 2, 3]);
    }
}

#[test]
fn a_null_page_with_a_negative_count_is_a_page_without_statistics() {
    let file = edited(&with_pages(&column(Int32Array::from(vec![1, 2])), &[(None, -1)]), 1, |chunk| {
        edit_footer(chunk, |footer| footer.clear_statistics());
    });
    expect(&file, "v = 2", &[1]);
    assert_eq!(verify_errors(&file), "");
}

#[test]
fn claims_that_contradict_themselves_are_dropped_whole() {
    let file = column(Int32Array::from(vec![1, 2, 3, 4]));
    let contradictory = [
        claiming(&file, &Statistics::int32(Some(9), Some(0), None, Some(0), false)),
        claiming(&file, &Statistics::int32(Some(1), Some(4), None, Some(4), false)),
        with_pages(&file, &[(Some([2, 1]), 0), (Some([8, 9]), 0)]),
        with_pages(&file, &[(Some([1, 2]), 0), (None, 0)]),
        with_pages(&file, &[(Some([1, 2]), 0), (None, 2)]),
        with_pages(&file, &[(Some([1, 2]), 0), (Some([8, 9]), 0)]),
    ];
    for file in contradictory {
        expect(&file, "v = 3", &[2]);
        expect(&file, "v IS NULL", &[]);
        assert_mentions(verify_errors(&file), "contradict");
    }
}

#[test]
fn bloom_probes_hash_the_stored_form() {
    let narrow = column(Int8Array::from(vec![-5, 100]));
    expect(&narrow, "v = -5", &[0]);
    expect_skipped(&narrow, "v IN (7, 251)", SkipReason::BloomFilter);
    expect(&column(UInt32Array::from(vec![0, u32::MAX - 5])), "v = 4294967290", &[1]);
    for precision in [5, 15, 25] {
        let decimals =
            column(Decimal128Array::from(vec![-110, 200]).with_precision_and_scale(precision, 2).unwrap());
        expect(&decimals, "v IN (-1.1, 2)", &[0, 1]);
        expect_skipped(&decimals, "v = 1.5", SkipReason::BloomFilter);
    }
    expect(&column(Int32Array::from(vec![Some(1), None, Some(9)])), "v = 5 OR v IS NULL", &[1]);
}

#[test]
fn literals_are_never_rounded_or_wrapped_to_fit() {
    let decimals = column(Decimal128Array::from(vec![29, 30]).with_precision_and_scale(5, 2).unwrap());
    expect(&decimals, "v = 0.295", &[]);
    expect(&decimals, "v >= 0.295", &[1]);
    expect(&column(Int8Array::from(vec![5, 44])), "v < 300 AND v != 261", &[0, 1]);
    expect(&column(Float32Array::from(vec![0.1, 0.5])), "v > 0.1", &[0, 1]);
}

#[test]
fn a_lie_about_skipped_pages_is_caught_by_verify_and_avoided_without_indexes() {
    let file = column(Int32Array::from(vec![1, 2, 3, 4]));
    let lies = [
        (
            with_pages(&file, &[(Some([1, 2]), 0), (Some([4, 4]), 0)]),
            "page 1: the column index is wrong: the page holds a value below",
        ),
        (
            claiming(&file, &Statistics::int32(Some(1), Some(2), None, Some(0), false)),
            "the chunk's statistics are wrong",
        ),
        (
            edited(&file, 1, |chunk| chunk.bloom_filter = Some(Sbbf::new_with_num_of_bytes(64))),
            "the bloom filter is wrong",
        ),
    ];
    for (file, finding) in lies {
        expect(&file, "v = 3", &[]);
        assert_eq!(ids(&scan(&file, &matching("v = 3").use_indexes(false)).0), [2]);
        assert_mentions(verify_errors(&file), finding);
    }
}

#[test]
fn null_counts_of_polars_are_believed_only_once_it_gives_its_version() {
    let file = column(Int32Array::from(vec![Some(1), None, Some(3), Some(4)]));
    let no_nulls = Statistics::int32(Some(1), Some(4), None, Some(0), false);
    for writer in ["Polars", "Arrow2 - Native Rust implementation of Arrow"] {
        let file = claiming_as(&file, writer, &no_nulls);
        expect(&file, "v >= 0", &[0, 2, 3]);
        expect(&file, "v IS NULL", &[1]);
        assert_mentions(verify_errors(&file), "the page holds a null");
    }
    let recent = claiming_as(&file, "Polars (python) version 1.40.0 (build 0)", &no_nulls);
    expect_skipped(&recent, "v IS NULL", SkipReason::Statistics);
}

#[test]
fn a_returned_value_that_belies_the_statistics_is_an_error() {
    let file = column(Int32Array::from(vec![Some(1), Some(2), None, Some(40)]));
    let lies = [
        (claiming(&file, &Statistics::int32(Some(1), Some(40), None, Some(0), false)), "v > 0", "row 2 "),
        (
            claiming(&file, &Statistics::int32(Some(1), Some(4), None, Some(1), false)),
            "v < 9 OR v IS NULL",
            "row 3 ",
        ),
        (with_pages(&file, &[(Some([1, 2]), 0), (Some([40, 40]), 0)]), "v > 9", "row 2 "),
    ];
    for (file, sql, row) in lies {
        for batch_size in [1, 4] {
            let error = try_scan(&open(&file), &matching(sql).batch_size(batch_size)).unwrap_err();
            assert_eq!(error.column(), Some("v"), "{error}");
            assert_mentions(&error, "the statistics are wrong");
            assert_mentions(&error, row);
        }
    }
}
