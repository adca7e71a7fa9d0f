//! Random rows, spread over random folders and schemas, against a filter of the rows themselves.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_cast::cast;
use arrow_schema::DataType::*;
use arrow_select::concat::concat_batches;
use fastrand::Rng;
use pagehop::{DatasetOptions, DatasetSplit, ScanOptions, Storage, Strings};

use super::{Folder, drain, rows};
use crate::support::{oracle, pages_of, seeds, write};

/// Writes a file, and returns its path and its rows as the dataset should give them.
fn add_file(random: &mut Rng, folder: &Folder, index: i64) -> (String, RecordBatch) {
    let len = random.usize(..60);
    // The first file has every column and key, so that all names are known.
    let mut is_present = || index == 0 || random.u8(..5) > 0;
    let has_number = is_present();
    let has_word = is_present();
    let year = is_present().then(|| random.i64(-1..12));
    let place = (index == 0 || random.bool()).then(|| random.choice(["x", "y", "y z"]).unwrap());

    let ids = Int64Array::from_iter_values((0..len as i64).map(|row| 100 * index + row));
    let numbers: Int64Array =
        (0..len).map(|_| (has_number && random.u8(..5) > 0).then(|| random.i64(0..100))).collect();
    let words: StringArray = (0..len).map(|_| random.choice(["a", "b", "c"]).filter(|_| has_word)).collect();
    let columns: [(&str, ArrayRef); 5] = [
        ("id", Arc::new(ids)),
        ("number", Arc::new(numbers)),
        ("word", Arc::new(words)),
        ("place", Arc::new(StringArray::from(vec![place; len]))),
        ("year", Arc::new(Int64Array::from(vec![year; len]))),
    ];
    let all =
        RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true))).unwrap();

    let number_type = random.choice([Int8, UInt8, Int32, UInt32, Int64, Decimal128(9, 0)]).unwrap();
    let word_type = random.choice([Utf8, LargeUtf8, Dictionary(Int8.into(), Utf8.into())]).unwrap();
    let mut stored = vec![("id", all["id"].clone())];
    if has_number {
        stored.push(("number", cast(&all["number"], &number_type).unwrap()));
    }
    if has_word {
        stored.push(("word", cast(&all["word"], &word_type).unwrap()));
    }
    random.shuffle(&mut stored);
    let properties = pages_of(8).set_max_row_group_row_count(Some(random.usize(10..80)));

    let place = place.map_or("plain".to_owned(), |place| format!("place={}", place.replace(' ', "%20")));
    let year = year.map_or("__HIVE_DEFAULT_PARTITION__".to_owned(), |year| year.to_string());
    let path = format!("year={year}/{place}/{index}.parquet");
    folder.put(&path, &write(&RecordBatch::try_from_iter(stored).unwrap(), properties));
    (path, all)
}

#[test]
fn a_dataset_gives_the_rows_that_were_put_in() {
    for seed in seeds(0..16) {
        let random = &mut Rng::with_seed(seed);
        let folder = Folder::with_files(&[]);
        let mut files: Vec<_> =
            (0..random.i64(1..40)).map(|index| add_file(random, &folder, index)).collect();
        files.sort_by(|a, b| a.0.cmp(&b.0));
        let all = concat_batches(&files[0].1.schema(), files.iter().map(|(_, rows)| rows)).unwrap();
        let dataset = folder.open(&[""], &DatasetOptions::new()).unwrap();

        for _ in 0..6 {
            let (predicate, truths) = oracle::predicate(random, &all, 3);
            let context = format!("seed {seed}, {predicate}");
            let count = random.usize(1..=5);
            let columns = random.choose_multiple(0..all.num_columns(), count);
            let passing = oracle::keep(&all, |row| truths[row] == Some(true));
            let mut expected = rows(&passing.project(&columns).unwrap());
            let mut options = ScanOptions::new()
                .columns(columns.iter().map(|&index| all.schema().field(index).name().clone()))
                .filter(predicate)
                .threads(random.choice([1, 3]).unwrap())
                .split_size(random.choice([500, 5000]).unwrap())
                .strings(random.choice([Strings::View, Strings::Utf8, Strings::Dictionary]).unwrap());

            let mut from_splits = Vec::new();
            for split in dataset.plan(&options).wait().expect(&context) {
                let split = DatasetSplit::from_bytes(&split.to_bytes().unwrap()).unwrap();
                let (batch, _) =
                    drain(split.read(&Storage::default(), &ScanOptions::new()).unwrap()).unwrap();
                assert!(split.exact_rows().is_none_or(|rows| rows == batch.num_rows() as u64), "{context}");
                from_splits.extend(rows(&batch));
            }
            assert_eq!(from_splits, expected, "{context}");

            if random.bool() {
                let (callback, truths) = oracle::row_filter(random, &passing);
                options = options.filter(callback);
                let mut truths = truths.into_iter();
                expected.retain(|_| truths.next() == Some(Some(true)));
            }
            if random.u8(..3) == 0 {
                options = options.reverse();
                expected.reverse();
            }
            if random.bool() {
                let limit = random.usize(..150);
                options = options.limit(limit as u64);
                expected.truncate(limit);
            }
            let (batch, _) = dataset.scan(&options).and_then(drain).expect(&context);
            assert_eq!(rows(&batch), expected, "{context}");
            assert_eq!(dataset.count(&options).wait().unwrap(), expected.len() as u64, "{context}");
        }
    }
}
