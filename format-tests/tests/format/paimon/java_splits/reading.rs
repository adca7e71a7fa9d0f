//! Which rows a split gives, and what is opened for them.

use std::collections::BTreeSet;
use std::fs;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use pagehop::{Batches, ErrorKind, Result, ScanOptions, Split, Storage};
use serde_json::{Value, json};

use super::layout::{
    Cell, DELETE_ROW_COUNT, DataSplit, EXTERNAL_PATH, FILE_SIZE, FileFacts, NUMBER_FIELDS, ROW_COUNT,
    SCHEMA_ID, VALUE_STATS, VALUE_STATS_COLS, VERSIONS, Vector, framed,
};
use super::{from_java, read_schema};
use crate::paimon::drain;
use crate::paimon::laid_out::Served;
use crate::paimon::writer::{File, Written, data_file_name};
use crate::support::{assert_mentions, matching};

const WITH_VECTORS: [(&str, &str); 1] = [("deletion-vectors.enabled", "true")];

/// A table, and a split of all its files.
struct Case {
    table: Written,
    schema: Value,
    split: DataSplit,
}

impl Case {
    fn new(options: &[(&str, &str)], files: &[File]) -> Self {
        let table = Written::new(options, files);
        let root = table.path("").to_str().unwrap().to_owned();
        Self::at(table, &root, files)
    }

    /// The split has `root`, which ends in a slash, for the table's folder.
    fn at(table: Written, root: &str, files: &[File]) -> Self {
        let mut split = DataSplit { bucket_path: format!("{root}bucket-0"), ..DataSplit::default() };
        for (number, file) in files.iter().enumerate() {
            split.files.push(facts_of(&table, number, file).fields());
        }
        split.vectors = Some(vectors_of(root, files));
        Self { schema: read_schema(&table.path("schema/schema-0")), table, split }
    }

    fn read(&self, options: &ScanOptions) -> Result<Batches> {
        let storage = Storage::default();
        let split =
            Split::from_java(&storage, &self.split.bytes(), &self.schema.to_string(), options).wait()?;
        split.read(&storage, &ScanOptions::new())
    }

    fn rows(&self) -> Vec<[i64; 2]> {
        keys_and_values(self.read(&ScanOptions::new()))
    }

    /// Moves the bucket's files, and the split with them.
    fn move_bucket_into(&mut self, folder: &str) {
        let bucket = self.table.path(folder).join("bucket-0");
        fs::create_dir_all(self.table.path(folder)).unwrap();
        fs::rename(&self.split.bucket_path, &bucket).unwrap();
        self.split.bucket_path = bucket.to_str().unwrap().to_owned();
    }

    /// Goes on to a schema in which `a` and `b` have changed places, so that only schema 0 can find them in a file.
    fn swap_names(&mut self) {
        self.schema["id"] = 1.into();
        self.schema["fields"][1]["id"] = 2.into();
        self.schema["fields"][2]["id"] = 1.into();
    }
}

fn facts_of(table: &Written, number: usize, file: &File) -> FileFacts {
    let name = data_file_name(number);
    let first = file.records.first().unwrap();
    let last = file.records.last().unwrap();
    FileFacts {
        size: fs::metadata(table.path("bucket-0").join(&name)).unwrap().len() as i64,
        name,
        rows: file.records.len() as i64,
        keys: first.key()..=last.key(),
        sequence_numbers: first.sequence_number..=last.sequence_number,
        level: file.level,
        retractions: file.records.iter().filter(|record| record.is_retraction()).count() as i64,
    }
}

/// Where [`Written`] has put them: after a byte for the version, each between its size and its checksum.
fn vectors_of(root: &str, files: &[File]) -> Vec<Option<Vector>> {
    let mut vectors = Vec::new();
    let mut offset = 1;
    for file in files {
        if file.deleted.is_empty() {
            vectors.push(None);
            continue;
        }
        let length = 4 + file.deleted.serialized_size() as i64;
        let cardinality = file.deleted.len() as i64;
        vectors.push(Some(Vector { path: format!("{root}index/vectors"), offset, length, cardinality }));
        offset += length + 8;
    }
    vectors
}

/// `k` and `a` of each row, sorted.
#[track_caller]
fn keys_and_values(scan: Result<Batches>) -> Vec<[i64; 2]> {
    let (rows, _) = drain(scan).unwrap();
    let keys = rows["k"].as_primitive::<Int64Type>().values();
    let values = rows["a"].as_primitive::<Int64Type>().values();
    let mut pairs: Vec<_> = keys.iter().zip(values).map(|(&key, &value)| [key, value]).collect();
    pairs.sort_unstable();
    pairs
}

/// An old run, and a new one at level 0 that updates one key, deletes one and adds one. Both have a vector.
fn eventful_files() -> [File; 2] {
    let mut old = File::of_keys(0..4, 1, 5);
    old.deleted.insert(0);
    let mut new = File::of_keys(2..6, 2, 0);
    new.records[1].kind = 3;
    new.deleted.insert(3);
    [old, new]
}

const EVENTFUL_ROWS: [[i64; 2]; 3] = [[1, 1], [2, 2], [4, 2]];

/// One key, whose `a` is 10 and whose `b` is 20.
fn one_row() -> Case {
    let mut file = File::of_keys([1], 1, 0);
    file.records[0].values = [1, 10, 20].map(Some);
    Case::new(&[], &[file])
}

#[test]
fn every_version_is_merged_under_its_vectors_with_level_0() {
    let case = Case::new(&WITH_VECTORS, &eventful_files());
    for version in VERSIONS {
        let bare = case.split.in_version(version);
        for bytes in [framed(1, &bare), bare] {
            let split = from_java(&bytes, &case.schema).unwrap();
            let received = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
            for split in [split, received] {
                let rows = keys_and_values(split.read(&Storage::default(), &ScanOptions::new()));
                assert_eq!(rows, EVENTFUL_ROWS, "version {version}");
            }
        }
    }
}

#[test]
fn only_the_listed_files_are_read() {
    let mut case = Case::new(&[], &[File::of_keys(0..2, 1, 5), File::of_keys(1..3, 2, 0)]);
    case.split.vectors = None;
    case.split.files.pop();
    assert_eq!(case.rows(), [[0, 1], [1, 1]]);
    case.split.files.clear();
    assert!(case.rows().is_empty());
}

#[test]
fn raw_convertible_files_are_not_merged_if_all_count_their_retractions() {
    let mut case = Case::new(&WITH_VECTORS, &[File::of_keys([1], 1, 5), File::of_keys([1], 2, 4)]);
    assert_eq!(case.rows(), [[1, 2]]);
    case.split.is_raw_convertible = true;
    assert_eq!(case.rows(), [[1, 1], [1, 2]]);
    case.split.files[0][DELETE_ROW_COUNT] = Cell::Null;
    assert_eq!(case.rows(), [[1, 2]]);
}

#[test]
fn no_snapshot_or_manifest_is_opened_and_a_schema_only_for_a_file_of_another() {
    let files = eventful_files();
    let mut case = Case::at(Written::new(&WITH_VECTORS, &files), "table/", &files);
    let opened_by = |case: &Case| {
        let served = Served::new(&case.table.path(""));
        let storage = served.storage();
        let all = ScanOptions::new();
        let split = Split::from_java(&storage, &case.split.bytes(), &case.schema.to_string(), &all);
        assert_eq!(keys_and_values(split.wait().unwrap().read(&storage, &all)), EVENTFUL_ROWS);
        served.log().paths.clone()
    };
    let needed = ["table/bucket-0/data-0.parquet", "table/bucket-0/data-1.parquet", "table/index/vectors"];
    let mut expected = BTreeSet::from(needed.map(String::from));
    assert_eq!(opened_by(&case), expected);

    case.schema["id"] = 3.into();
    expected.insert("table/schema/schema-0".to_owned());
    assert_eq!(opened_by(&case), expected);
}

#[test]
fn a_filter_skips_pages_whether_it_comes_with_the_split_or_for_reading() {
    let case = Case::new(&[], &[File::of_keys(0..5000, 1, 5), File::of_keys(0..2500, 2, 0)]);
    let whole = from_java(&case.split.bytes(), &case.schema).unwrap().with_columns(["a"]);
    let (rows, metrics) = drain(whole.read(&Storage::default(), &ScanOptions::new())).unwrap();
    assert_eq!(rows.num_rows(), 5000);
    // The three key columns of both runs, and the winners' values.
    assert_eq!(metrics.pages_read, 3 * (100 + 50) + 100);

    let options = matching("k = 70").columns(["a"]);
    for scan in [case.read(&options), whole.read(&Storage::default(), &options)] {
        let (rows, metrics) = drain(scan).unwrap();
        assert_eq!(rows.num_columns(), 1);
        assert_eq!(rows["a"].as_primitive::<Int64Type>().values(), &[2]);
        assert_eq!(metrics.pages_read, 3 * 2 + 1);
    }
}

#[test]
fn statistics_rule_out_a_file_but_never_the_newer_version_of_a_row() {
    let files = [File::of_keys(0..2, 1, 5), File::of_keys([1], 2, 0), File::of_keys([9], 3, 0)];
    let mut case = Case::new(&[], &files);
    for (file, value) in case.split.files.iter_mut().zip(1..) {
        file[VALUE_STATS] = Cell::stats(&[value], &[value]);
        file[VALUE_STATS_COLS] = Cell::array(&[Cell::text("a")]);
    }
    fs::remove_file(case.table.path("bucket-0/data-2.parquet")).unwrap();
    assert_eq!(keys_and_values(case.read(&matching("a = 1"))), [[0, 1]]);
}

#[test]
fn a_file_may_lie_elsewhere() {
    let mut case = one_row();
    let elsewhere = case.table.path("elsewhere.parquet");
    fs::rename(case.table.path("bucket-0/data-0.parquet"), &elsewhere).unwrap();
    case.split.files[0][EXTERNAL_PATH] = Cell::text(&format!("file:{}", elsewhere.display()));
    assert_eq!(case.rows(), [[1, 10]]);
}

#[test]
fn partition_values_come_from_the_split() {
    let mut case = one_row();
    case.move_bucket_into("a=é€🦀");
    case.schema["partitionKeys"] = json!(["a"]);
    case.schema["primaryKeys"] = json!(["a", "k"]);
    case.split.partition = vec![Cell::Word(77)];
    assert_eq!(case.rows(), [[1, 77]]);

    fs::remove_dir_all(&case.split.bucket_path).unwrap();
    assert!(keys_and_values(case.read(&matching("a = 10"))).is_empty());
}

#[test]
fn older_schemas_are_found_from_the_buckets_path_or_else_by_the_path_option() {
    let mut case = one_row();
    case.swap_names();
    case.schema["options"]["path"] = "where the table was copied from".into();
    assert_eq!(case.rows(), [[1, 20]]);

    case.move_bucket_into("data/files");
    case.schema["options"] = json!({ "data-file.path-directory": "./data/files/" });
    assert_eq!(case.rows(), [[1, 20]]);

    case.schema["options"] = json!({ "data-file.path-directory": case.table.path("data/files") });
    let error = case.read(&ScanOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert_mentions(error, r#"set "path""#);
    case.schema["options"]["path"] = json!(case.table.path(""));
    assert_eq!(case.rows(), [[1, 20]]);
}

#[test]
fn a_branch_has_its_own_schemas() {
    let mut case = one_row();
    case.swap_names();
    case.schema["options"]["branch"] = "side".into();
    assert_mentions(case.read(&ScanOptions::new()).unwrap_err(), "branch/branch-side/schema/schema-0");
    fs::create_dir_all(case.table.path("branch/branch-side")).unwrap();
    fs::rename(case.table.path("schema"), case.table.path("branch/branch-side/schema")).unwrap();
    assert_eq!(case.rows(), [[1, 20]]);
}

#[test]
fn the_options_that_chose_the_snapshot_are_no_obstacle() {
    let mut case = one_row();
    case.schema["options"] = json!({ "scan.snapshot-id": "7", "scan.mode": "from-snapshot" });
    assert_eq!(case.rows(), [[1, 10]]);
}

#[test]
fn an_altered_table_is_nullable_outside_its_key_whatever_the_splits_files() {
    let mut case = one_row();
    case.schema["fields"][1]["type"] = "BIGINT NOT NULL".into();
    let nullable_columns = |case: &Case| {
        let schema = from_java(&case.split.bytes(), &case.schema).unwrap().schema().unwrap();
        Vec::from_iter(schema.fields().iter().map(|field| field.is_nullable()))
    };
    assert_eq!(nullable_columns(&case), [false, false, true]);
    case.schema["id"] = 1.into();
    assert_eq!(nullable_columns(&case), [false, true, true]);
    case.split.files[0][SCHEMA_ID] = Cell::Word(1);
    assert_eq!(nullable_columns(&case), [false, true, true]);
}

#[test]
fn a_vector_beyond_its_file_or_without_one_is_an_error() {
    let mut case = Case::new(&WITH_VECTORS, &eventful_files());
    case.split.vectors.as_mut().unwrap()[0].as_mut().unwrap().length = 1 << 50;
    let error = case.read(&ScanOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert_mentions(error, "index/vectors: a deletion vector ends at byte");

    fs::remove_file(case.table.path("index/vectors")).unwrap();
    assert_mentions(case.read(&ScanOptions::new()).unwrap_err(), "it holds deletion vectors");
}

#[test]
fn false_numbers_never_make_a_read_panic() {
    let mut case = Case::new(&WITH_VECTORS, &eventful_files());
    let sound = case.split.clone();
    for number in [i64::MIN, -1, 0, 1, i32::MAX.into(), 1 << 40, i64::MAX] {
        for position in NUMBER_FIELDS {
            case.split = sound.clone();
            case.split.files[0][position] = Cell::Word(number);
            let outcome = drain(case.read(&ScanOptions::new()));
            // A file's own footer contradicts these two.
            if position == FILE_SIZE || position == ROW_COUNT {
                assert!(outcome.is_err(), "field {position} is {number}");
            }
        }
    }
}
