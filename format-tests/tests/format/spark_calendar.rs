//! Files that Spark marks as written in its legacy calendar.
//!
//! The expected shifts are those of `RebaseDateTime` in Spark 4.3.

use std::fs;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use arrow_array::{
    ArrayRef, Date32Array, ListArray, RecordBatchReader, TimestampMicrosecondArray, TimestampMillisecondArray,
};
use arrow_schema::TimeUnit;
use bytes::Bytes;
use pagehop::{Dataset, ScanOptions};

use crate::support::craft::plain;
use crate::support::thrift::with_key_values;
use crate::support::{
    collect_batches, ids, matching, open, pages_of, scan, shown, verify_errors, with_ids, write,
};

const VERSION: &str = "org.apache.spark.version";
const SPARK_2: (&str, &str) = (VERSION, "2.4.8");
const SPARK_3: (&str, &str) = (VERSION, "3.5.1");
const LEGACY: (&str, &str) = ("org.apache.spark.legacyDateTime", "");
const LEGACY_INT96: (&str, &str) = ("org.apache.spark.legacyINT96", "");
const ZONE: &str = "org.apache.spark.timeZone";

/// The Julian 0001-01-01, in days and in seconds since 1970.
const YEAR_ONE: i32 = -719_164;
const YEAR_ONE_SECONDS: i64 = YEAR_ONE as i64 * 86_400;

fn file_of(column: ArrayRef, marks: &[(&str, &str)]) -> Bytes {
    let batch = with_ids(column.len(), [("v", column)]);
    with_key_values(&write(&batch, pages_of(1).set_bloom_filter_enabled(true)), marks)
}

fn int96_of(second: i64, marks: &[(&str, &str)]) -> Bytes {
    const JULIAN_DAY_OF_1970: i64 = 2_440_588;
    let nanos = second.rem_euclid(86_400) * 1_000_000_000;
    let day = (second.div_euclid(86_400) + JULIAN_DAY_OF_1970) as i32;
    with_key_values(&plain("int96 v", &[&[&nanos.to_le_bytes()[..], &day.to_le_bytes()].concat()]), marks)
}

fn in_micros() -> ScanOptions {
    ScanOptions::new().int96_unit(TimeUnit::Microsecond)
}

#[test]
fn the_marks_say_which_columns_are_rebased() {
    // The marks, and whether they rebase dates and timestamps, and INT96.
    let cases: [(&[_], _, _); 7] = [
        (&[], false, false),
        (&[LEGACY, LEGACY_INT96], false, false),
        (&[SPARK_2], true, true),
        (&[(VERSION, "3.0.3")], false, true),
        (&[SPARK_3], false, false),
        (&[SPARK_3, LEGACY], true, false),
        (&[SPARK_3, LEGACY_INT96], false, true),
    ];
    for (marks, rebases, rebases_int96) in cases {
        let millis = TimestampMillisecondArray::from(vec![YEAR_ONE_SECONDS * 1000]);
        let lists = ListArray::from_iter_primitive::<Date32Type, _, _>([Some([Some(YEAR_ONE)])]);
        let files = [
            (file_of(Arc::new(Date32Array::from(vec![YEAR_ONE])), marks), rebases),
            (file_of(Arc::new(lists), marks), rebases),
            (file_of(Arc::new(millis.clone().with_timezone("UTC")), marks), rebases),
            (file_of(Arc::new(millis), marks), false),
            (int96_of(YEAR_ONE_SECONDS, marks), rebases_int96),
        ];
        for (file, is_rebased) in files {
            let (data_type, values) = shown(&file, &in_micros());
            let date = if is_rebased { "0001-01-01" } else { "0000-12-30" };
            assert!(values[0].contains(date), "{marks:?}, {data_type}: {values:?}");
        }
    }
}

#[test]
fn a_timestamp_keeps_its_local_time_in_the_recorded_zone() {
    let seconds =
        [YEAR_ONE_SECONDS, -12_219_292_801, -12_219_292_800, -2_717_640_001, -2_717_640_000, -2_208_988_800];
    let cases = [
        ("UTC", [172_800, -864_000, 0, 0, 0, 0]),
        ("+08:00", [172_800, -864_000, 0, 0, 0, 0]),
        ("GMT+08:00", [172_800, 0, 0, 0, 0, 0]),
        ("EST", [172_800, -864_000, -864_000, 0, 0, 0]),
        ("America/Los_Angeles", [172_378, -864_422, -864_422, -422, 0, 0]),
        ("PST", [172_378, -864_422, -864_422, -422, 0, 0]),
        ("Europe/Paris", [175_839, 3039, 3039, 3039, 3039, 0]),
        ("Asia/Kolkata", [171_392, -1408, -1408, 530, 530, 0]),
    ];
    for (zone, shifts) in cases {
        let marks = [SPARK_3, LEGACY, LEGACY_INT96, (ZONE, zone)];
        for (second, shift) in seconds.into_iter().zip(shifts) {
            let micros = TimestampMicrosecondArray::from(vec![second * 1_000_000 + 7]).with_timezone("UTC");
            for (file, fraction) in [(file_of(Arc::new(micros), &marks), 7), (int96_of(second, &marks), 0)] {
                let (rows, _) = scan(&file, &in_micros());
                let read = rows["v"].as_primitive::<TimestampMicrosecondType>().value(0);
                assert_eq!(read, (second + shift) * 1_000_000 + fraction, "{zone}, {second}");
            }
        }
    }
}

#[test]
fn filters_see_rebased_values_and_later_pages_are_still_skipped() {
    // The third and fourth are the Julian 1000-02-29 and 1000-03-01.
    let days = [YEAR_ONE, -141_428, -354_221, -354_220, -141_427, 19_000];
    let file = file_of(Arc::new(Date32Array::from(days.to_vec())), &[SPARK_2]);
    let cases: [(_, &[i64]); 6] = [
        ("v = '0001-01-01'", &[0]),
        ("v < '0001-01-01'", &[]),
        ("v = '1000-03-01'", &[2, 3]),
        ("v IN ('1582-10-04', '1582-10-14', '1582-10-15')", &[1, 4]),
        ("v > '1582-10-04'", &[4, 5]),
        ("v >= '0001-01-01'", &[0, 1, 2, 3, 4, 5]),
    ];
    for (filter, expected) in cases {
        for use_indexes in [true, false] {
            assert_eq!(ids(&scan(&file, &matching(filter).use_indexes(use_indexes)).0), expected, "{filter}");
        }
    }
    let (rows, metrics) = scan(&file, &matching("v > '2000-01-01'").columns(["v"]));
    assert_eq!((rows.num_rows(), metrics.pages_read), (1, 1));
    assert_eq!(verify_errors(&file), "");
}

#[test]
fn a_timestamp_that_moves_into_1900_is_found() {
    let last_of_1899 = TimestampMillisecondArray::from(vec![-2_208_988_801_000]).with_timezone("UTC");
    let file = file_of(Arc::new(last_of_1899), &[SPARK_2, (ZONE, "Europe/Paris")]);
    for filter in ["v = '1900-01-01 00:50:38Z'", "v > '1900-01-01 00:00:00Z'"] {
        assert_eq!(ids(&scan(&file, &matching(filter)).0), [0], "{filter}");
    }
}

#[test]
fn rebased_rows_lose_the_marks() {
    let file = file_of(Arc::new(Date32Array::from(vec![0])), &[SPARK_3, LEGACY, ("owner", "me")]);
    let schema = open(&file).scan(&ScanOptions::new()).unwrap().schema();
    assert_eq!(schema.metadata().keys().collect::<Vec<_>>(), ["owner"]);
}

#[test]
fn each_file_of_a_dataset_has_its_own_calendar() {
    let folder = tempfile::tempdir().unwrap();
    for (name, day, marks) in [("a.parquet", YEAR_ONE, SPARK_2), ("b.parquet", YEAR_ONE + 2, SPARK_3)] {
        fs::write(folder.path().join(name), file_of(Arc::new(Date32Array::from(vec![day])), &[marks]))
            .unwrap();
    }
    let dataset = Dataset::open(folder.path().to_str().unwrap()).unwrap();
    let batches = collect_batches(&mut dataset.scan(&matching("v = '0001-01-01'")).unwrap()).unwrap();
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
}
