//! Folders named `key=value` as columns.

use std::sync::Arc;

use arrow_array::{Int64Array, StringArray};
use arrow_schema::DataType;
use pagehop::{DatasetOptions, ScanOptions};

use super::{Folder, assert_mentions, columns, drain, file_of, rows};
use crate::support::{ids, matching};

#[test]
fn keys_become_typed_columns_in_the_order_of_their_names() {
    let folder = Folder::with_files(&[
        "year=2024/day=2024-01-31/a%20b=x%2Fy%3D/code=01/f",
        "year=NULL/day=__HIVE_DEFAULT_PARTITION__/a%20b=NULL/code=10/f",
    ]);
    let batch = folder.scan(&ScanOptions::new());
    assert_eq!(
        columns(&batch),
        ["id: Int64", "a b: Utf8View", "code: Utf8View", "day: Date32", "year: Int64"]
    );
    assert_eq!(rows(&batch), ["0|x/y=|01|2024-01-31|2024", "1|NULL|10|null|null"]);
    assert_eq!(rows(&folder.scan(&matching("year IS NULL").columns(["code"]))), ["10"]);

    let without = folder.open(&[""], &DatasetOptions::new().partitions(false)).unwrap();
    assert_eq!(without.schema(&ScanOptions::new()).unwrap().fields().len(), 1);
}

#[test]
fn keys_in_the_given_path_count() {
    let folder = Folder::with_files(&["a=1/b=2/f", "a=3/b=4/f"]);
    for path in ["a=1", "a=1/b=2/f", "a=1/b=*/f", "a=[12]/*", "a=3/../a=1"] {
        assert_eq!(rows(&folder.read(&[path], &ScanOptions::new()).unwrap()), ["0|1|2"], "{path}");
    }
    assert_eq!(ids(&folder.read(&["a=1/.."], &matching("a = 3")).unwrap()), [1]);
}

#[test]
fn a_set_type_replaces_the_inferred_one() {
    let folder = Folder::with_files(&["month=01/f", "month=10/f"]);
    let scan = |key: &str, data_type, options: &ScanOptions| {
        let dataset = folder.open(&[""], &DatasetOptions::new().partition_type(key, data_type))?;
        drain(dataset.scan(options)?).map(|(batch, _)| batch)
    };
    let batch = scan("month", DataType::UInt8, &matching("month < 2")).unwrap();
    assert_eq!(columns(&batch), ["id: Int64", "month: UInt8"]);
    assert_eq!(rows(&batch), ["0|1"]);
    let misfit = scan("month", DataType::Date32, &ScanOptions::new()).unwrap_err();
    assert_mentions(&misfit.to_string(), &["month=01", "Date32"]);
    let misspelt = scan("moth", DataType::Int8, &ScanOptions::new()).unwrap_err();
    assert_mentions(&misspelt.to_string(), &["moth", "no partition"]);
    assert_mentions(&folder.error(&[""], &matching("month = 1.5")), &["holds strings", "folders' names"]);
}

#[test]
fn a_filter_finds_its_rows_though_the_first_values_suggest_another_type() {
    let folder = Folder::with_files(&["a=1/code=7/f", "a=2/code=x/f", "a=3/code=7/f"]);
    assert_eq!(ids(&folder.scan(&matching("a = 1 AND code = '7'"))), [0]);
    assert_eq!(ids(&folder.scan(&matching("code = '7'").limit(2))), [0, 2]);
}

#[test]
fn a_key_that_a_path_lacks_is_null_and_one_with_two_values_an_error() {
    let folder = Folder::with_files(&["a=1/b=2/f", "b=3/other/a=4/f", "f"]);
    assert_eq!(rows(&folder.scan(&ScanOptions::new())), ["0|1|2", "1|4|3", "2|null|null"]);
    assert_eq!(ids(&folder.scan(&matching("a IS NULL OR b = 3"))), [1, 2]);
    assert_eq!(ids(&folder.scan(&matching("a <> 1"))), [1]);

    let twice = Folder::with_files(&["a=1/a=2/f"]);
    assert_mentions(&twice.error(&[""], &ScanOptions::new()), &["a=1/a=2", "two values"]);
}

#[test]
fn the_path_overrides_a_stored_column() {
    let folder = Folder::with_files(&[]);
    let file = file_of(vec![
        ("k", Arc::new(StringArray::from(vec!["x"]))),
        ("id", Arc::new(Int64Array::from(vec![0]))),
    ]);
    folder.put("k=1/f", &file);
    let batch = folder.scan(&matching("k = 1"));
    assert_eq!(columns(&batch), ["k: Int64", "id: Int64"]);
    assert_eq!(rows(&batch), ["1|0"]);

    folder.put("loose", &file);
    assert_mentions(&folder.error(&[""], &matching("k = 1")), &["loose", "\"k\"", "partition"]);
}

#[test]
fn there_is_a_schema_when_no_partition_is_left() {
    let folder = Folder::with_files(&["a=1/b=x/f"]);
    let batch = folder.scan(&matching("a = 2 AND b = 'y' AND id > 0"));
    assert_eq!(columns(&batch), ["id: Int64", "a: Int64", "b: Utf8View"]);
    assert_eq!(batch.num_rows(), 0);
}

#[test]
fn numbers_are_compared_with_keys_that_are_padded_with_zeros() {
    let folder =
        Folder::with_files(&["year=2023/month=11/f", "year=2024/month=01/f", "year=2024/month=11/f"]);
    let cases: [(&str, &[i64]); 5] = [
        ("month = 11", &[0, 2]),
        ("month = '01'", &[1]),
        ("year = 2024 AND month < 2", &[1]),
        ("month NOT IN (1, 2) OR id = 7", &[0, 2]),
        ("year = 2023 AND month = 11", &[0]),
    ];
    for (filter, expected) in cases {
        assert_eq!(ids(&folder.scan(&matching(filter))), expected, "{filter}");
        assert_eq!(ids(&folder.scan(&matching(filter).limit(1))), expected[..1], "{filter}");
    }
    // As text, 100 would sort before 11.
    assert_mentions(&folder.error(&[""], &matching("month < 100")), &["month", "partition_type"]);
    let uneven = Folder::with_files(&["n=01/f", "n=100/f"]);
    assert_mentions(&uneven.error(&[""], &matching("n > 2")), &["\"n\"", "partition_type"]);
}

#[test]
fn what_a_value_means_does_not_depend_on_the_folders_that_a_scan_leaves_out() {
    let cases: [(&[&str], &str, &[i64]); 3] = [
        (&["a=1/k=NULL/f", "a=2/k=5/f"], "k IS NULL", &[0]),
        (&["a=1/k=3/f", "a=1/k=NULL/f", "a=2/k=x/f"], "k IS NULL", &[]),
        (&["a=1/k=2024-1-5/f", "a=2/k=latest/f"], "k = '2024-01-05'", &[]),
    ];
    for (paths, filter, expected) in cases {
        let folder = Folder::with_files(paths);
        for options in [matching(filter), matching(filter).limit(1), matching(&format!("a = 1 AND {filter}"))]
        {
            assert_eq!(ids(&folder.scan(&options)), expected, "{paths:?} {options:?}");
        }
    }
}
