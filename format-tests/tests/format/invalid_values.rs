//! A stored value that its Arrow type forbids is an error, never part of an array.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Date64Array, Decimal128Array, Decimal256Array, DictionaryArray, Int32Array, ListArray,
    Time32MillisecondArray, Time32SecondArray, Time64MicrosecondArray, Time64NanosecondArray,
};
use arrow_buffer::{OffsetBuffer, i256};
use arrow_schema::Field;
use bytes::Bytes;
use pagehop::{ErrorKind, ScanOptions};

use crate::support::craft::plain;
use crate::support::{
    assert_mentions, ids, matching, open, pages_of, scan, shown, try_scan, verify_errors, with_ids, write,
};

#[track_caller]
fn assert_refused(file: &Bytes, options: &ScanOptions, cause: &str) {
    let error = try_scan(&open(file), options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
    assert!(error.column().is_some_and(|column| column.starts_with('v')), "{error}");
    assert_mentions(error, cause);
    assert_mentions(verify_errors(file), cause);
}

/// The greatest value of a precision, and then one that is a digit too long.
fn decimals(precision: u8, sign: i128) -> ArrayRef {
    let limit = 10_i128.pow(precision.into());
    let values = Decimal128Array::from(vec![sign * (limit - 1), sign * limit]);
    Arc::new(values.with_precision_and_scale(precision, 0).unwrap())
}

#[test]
fn narrow_integers_must_fit() {
    let cases = [
        ("INT_8", [-128, 127], [-129, 128, 200]),
        ("INT_16", [-32_768, 32_767], [-32_769, 32_768, 65_535]),
        ("UINT_8", [0, 255], [-129, 256, i32::MAX]),
        ("UINT_16", [0, 65_535], [-32_769, 65_536, i32::MIN]),
    ];
    for (annotation, valid, invalid) in cases {
        let file_of = |value: i32| plain(&format!("int32 v ({annotation})"), &[&value.to_le_bytes()]);
        for value in valid {
            assert_eq!(shown(&file_of(value), &ScanOptions::new()).1, [value.to_string()]);
        }
        for value in invalid {
            assert_refused(&file_of(value), &ScanOptions::new(), "does not fit");
            assert_refused(&file_of(value), &matching("v != 1").columns([""; 0]), "does not fit");
        }
    }
}

#[test]
fn decimals_times_and_dates_are_checked_in_every_layout() {
    let limit = i256::from(10).wrapping_pow(50);
    let wide = Decimal256Array::from(vec![limit - i256::ONE, limit]).with_precision_and_scale(50, 0).unwrap();
    // In each, the first value is valid and the second is not.
    let cases: [(ArrayRef, &str); 10] = [
        (decimals(4, 1), "precision of 4"),
        (decimals(12, -1), "precision of 12"),
        (decimals(20, 1), "precision of 20"),
        (decimals(38, -1), "precision of 38"),
        (Arc::new(wide), "precision of 50"),
        (Arc::new(Time32SecondArray::from(vec![86_399, 86_400])), "time of day"),
        (Arc::new(Time32MillisecondArray::from(vec![0, -1])), "time of day"),
        (Arc::new(Time64MicrosecondArray::from(vec![86_399_999_999, 86_400_000_000])), "time of day"),
        (Arc::new(Time64NanosecondArray::from(vec![0, i64::MAX])), "time of day"),
        (Arc::new(Date64Array::from(vec![-86_400_000, 1])), "whole number of days"),
    ];
    for (values, cause) in cases {
        let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        let lists = Arc::new(ListArray::new(item, OffsetBuffer::from_lengths([1, 1]), values.clone(), None));
        let coded = Arc::new(DictionaryArray::new(Int32Array::from(vec![0, 1]), values.clone()));
        for column in [values, lists, coded] {
            let batch = with_ids(2, [("v", column)]);
            for has_dictionary in [false, true] {
                let file = write(&batch, pages_of(2).set_dictionary_enabled(has_dictionary));
                assert_refused(&file, &ScanOptions::new(), cause);
                assert_refused(&file, &ScanOptions::new().rows(Some(1..2)), cause);
                assert_eq!(ids(&scan(&file, &ScanOptions::new().columns(["id"])).0), [0, 1]);
                if !has_dictionary {
                    assert_eq!(scan(&file, &ScanOptions::new().rows(Some(0..1))).0.num_rows(), 1);
                }
            }
        }
    }
}

#[test]
fn a_decimal_beyond_its_precision_is_filtered_alike_with_and_without_statistics() {
    let values = Decimal128Array::from(vec![5, 100_000]);
    let batch = with_ids(2, [("v", Arc::new(values.with_precision_and_scale(4, 0).unwrap()))]);
    let file = write(&batch, pages_of(1).set_bloom_filter_enabled(true));
    for (filter, expected) in [("v > 9999", [1]), ("v = 100000", [1]), ("v < 20000", [0])] {
        for use_indexes in [true, false] {
            let options = matching(filter).columns(["id"]).use_indexes(use_indexes);
            assert_eq!(ids(&scan(&file, &options).0), expected, "{filter}");
        }
    }
}
