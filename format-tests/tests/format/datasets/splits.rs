//! A dataset's splits.

use std::io::ErrorKind;

use arrow_schema::{DataType, Field};
use pagehop::{DatasetOptions, DatasetSplit, ScanOptions, Storage, col};

use super::{Folder, assert_mentions, drain, file_of_ids, rows};
use crate::support::{ids, matching, pages_of, with_ids, write};

fn read(split: &DatasetSplit, options: &ScanOptions) -> pagehop::Result<arrow_array::RecordBatch> {
    let copy = DatasetSplit::from_bytes(&split.to_bytes()?)?;
    Ok(drain(copy.read(&Storage::default(), options)?)?.0)
}

fn plan(folder: &Folder, options: &ScanOptions) -> Vec<DatasetSplit> {
    folder.open(&[""], &DatasetOptions::new()).unwrap().plan(options).wait().unwrap()
}

#[test]
fn a_split_takes_other_columns_and_further_filters() {
    let folder = Folder::with_files(&["k=a/f", "k=b/f", "k=c/f"]);
    let splits = plan(&folder, &matching("k > 'a'").columns(["id"]).file_names("file").row_numbers("row"));
    assert_eq!(splits.len(), 1);
    assert_eq!(splits[0].exact_rows(), Some(2));
    let batch = read(&splits[0].with_columns(["k"]), &matching("k = 'c' OR id = 0")).unwrap();
    assert_eq!(rows(&batch), [format!("c|{}|0", folder.path("k=c/f"))]);
    assert_eq!(plan(&folder, &matching("id > 0"))[0].exact_rows(), None);
}

#[test]
fn a_filter_that_is_added_later_drops_files_and_keeps_the_schema() {
    let folder = Folder::with_files(&["k=1/f", "k=2/f", "k=x/f"]);
    let dataset = folder.open(&[""], &DatasetOptions::new()).unwrap();
    let prepared = dataset.prepare(&ScanOptions::new()).wait().unwrap();
    let narrowed = prepared.with_filter("k <> '1' AND id < 2".parse().unwrap()).unwrap();
    assert_eq!(narrowed.files().len(), 2);
    assert_eq!(narrowed.schema(), prepared.schema());
    assert_eq!(narrowed.count().wait().unwrap(), 1);

    let split = &prepared.splits()[0];
    assert!(split.with_filter(col("k").eq("y")).unwrap().is_none());
    let only_x = split.with_filter(col("k").eq("x")).unwrap().unwrap();
    assert_eq!(only_x.exact_rows(), Some(1));
    assert_eq!(ids(&read(&only_x, &ScanOptions::new()).unwrap()), [2]);
}

#[test]
fn a_filter_that_comes_with_the_read_opens_only_its_partitions() {
    let folder = Folder::with_files(&["k=1/f", "k=2/f", "k=3/f"]);
    let split = &plan(&folder, &ScanOptions::new())[0];
    let (batch, metrics) = drain(split.read(&Storage::default(), &matching("k = 2")).unwrap()).unwrap();
    assert_eq!(ids(&batch), [1]);
    assert_eq!(metrics.files_read, 1);
}

#[test]
fn a_file_whose_footer_was_not_read_is_cut_by_its_size() {
    let folder = Folder::with_files(&[]);
    let rows = with_ids(40_000, []);
    folder.put("f", &write(&rows, pages_of(1000)));
    let dataset = folder.open(&[""], &DatasetOptions::new().schema(rows.schema())).unwrap();
    let splits = dataset.plan(&ScanOptions::new().split_size(100_000)).wait().unwrap();
    assert!(splits.len() > 2);
    let mut found = Vec::new();
    for split in &splits {
        found.extend(ids(&read(split, &ScanOptions::new()).unwrap()));
    }
    assert_eq!(found, ids(&rows));
}

#[test]
fn a_large_file_is_cut_and_a_split_can_be_cut_again() {
    let folder = Folder::with_files(&[]);
    let file = write(&with_ids(4000, []), pages_of(100).set_max_row_group_row_count(Some(3000)));
    folder.put("f", &file);
    let all = ScanOptions::new();
    let splits = plan(&folder, &all.clone().split_size(file.len() as u64 / 4 + 1));
    assert_eq!(splits.iter().map(DatasetSplit::estimated_rows).collect::<Vec<_>>(), [1000; 4]);

    let (head, rest) = splits[1].split_at(300);
    assert_eq!(ids(&read(&head, &all).unwrap()), Vec::from_iter(1000..1300));
    assert_eq!(ids(&read(&rest.unwrap(), &all).unwrap()), Vec::from_iter(1300..2000));
    assert!(splits[1].split_at(1000).1.is_none());

    let prepared = folder.open(&[""], &DatasetOptions::new()).unwrap().prepare(&all).wait().unwrap();
    let groups = prepared.splits_by_row_group().wait().unwrap();
    assert_eq!(groups.iter().map(DatasetSplit::estimated_rows).collect::<Vec<_>>(), [3000, 1000]);
}

#[test]
fn a_replaced_file_is_noticed() {
    let folder = Folder::with_files(&["f"]);
    let dataset = folder.open(&[""], &DatasetOptions::new()).unwrap();
    let splits = dataset.plan(&ScanOptions::new()).wait().unwrap();
    folder.put("f", &file_of_ids(7..8));

    let of_split = read(&splits[0], &ScanOptions::new()).unwrap_err();
    let of_scan = dataset.scan(&ScanOptions::new()).and_then(drain).unwrap_err();
    let of_check = splits[0].check(&Storage::default()).wait().unwrap_err();
    for error in [of_split, of_scan, of_check] {
        assert_eq!(error.io_kind(), Some(ErrorKind::StaleNetworkFileHandle));
        assert_mentions(&error.to_string(), &[&folder.path("f"), "has changed since"]);
    }
}

#[test]
fn a_stored_split_keeps_its_meaning_and_its_bytes() {
    let stored = include_bytes!("../../../splits/version-2/dataset-every-extent");
    let split = DatasetSplit::from_bytes(stored).unwrap();
    assert_eq!(split.schema().unwrap().field(0), &Field::new("k", DataType::Int64, true));
    // A whole file of 10 rows, 2 rows of one in the null partition, and half of one of unknown rows.
    assert_eq!(split.estimated_rows(), 112);
    assert_eq!(split.exact_rows(), None);
    assert_eq!(split.with_filter(col("k").is_null()).unwrap().unwrap().exact_rows(), Some(2));
    assert_eq!(split.to_bytes().unwrap(), stored);
}

#[test]
fn damaged_bytes_are_an_error() {
    let folder = Folder::with_files(&["k=1/f"]);
    let bytes = plan(&folder, &matching("id < 5"))[0].to_bytes().unwrap();
    for len in 0..bytes.len() {
        assert!(DatasetSplit::from_bytes(&bytes[..len]).is_err(), "{len} bytes");
    }
}
