//! Splits that Java planned, against Java's own reading. `format-tests/paimon/README.md` describes the folders.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use fastrand::Rng;
use pagehop::{ScanOptions, Split, Storage, Strings};
use serde_json::Value;

use crate::paimon::answers::{
    all_rows, interop_folder, names, random_predicate, read_file, tables_in, texts,
};
use crate::paimon::rows::{assert_same_rows, lines};
use crate::paimon::samples;
use crate::support::oracle::keep;

#[test]
fn javas_splits_of_the_sample_tables_give_javas_rows() {
    let tables = tables_in(&samples());
    assert!(tables.len() >= 4);
    for table in tables {
        let name = table["name"].as_str().unwrap();
        // Their paths start from `format-tests`, which is where Cargo runs its tests.
        let plan = JavaPlan::load(&Path::new("java-splits").join(name), Vec::new());
        let expected = read_file(samples().join(name).join("expected/latest.parquet"));
        plan.check(&expected, &mut Rng::with_seed(1));
    }
}

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn javas_splits_of_freshly_written_tables_give_javas_rows() {
    let folder = interop_folder();
    let tables = tables_in(&folder);
    assert!(tables.len() >= 4);
    // It goes on after a table fails, so that one run names all that do.
    let mut failed = Vec::new();
    for table in tables.iter().filter(|table| table["has_splits"] != false) {
        let name = table["name"].as_str().unwrap();
        if catch_unwind(AssertUnwindSafe(|| check_table(&folder.join(name), table))).is_err() {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "{failed:?}");
}

fn check_table(folder: &Path, entry: &Value) {
    let name = entry["name"].as_str().unwrap();
    let random = &mut Rng::with_seed(name.bytes().map(u64::from).sum());
    for read in entry["reads"].as_array().unwrap() {
        let answer = read["expected"].as_str().unwrap();
        let expected = read_file(folder.join("expected").join(answer));
        let plans = folder.join("splits").join(answer.strip_suffix(".parquet").unwrap());
        let load = |size| JavaPlan::load(&plans.join(size), texts(&entry["unordered_columns"]));
        let default = load("default");
        default.check(&expected, random);
        let smallest = load("smallest");
        if smallest.bare != default.bare {
            smallest.check(&expected, random);
        }
    }
}

/// The schema and the splits of one scan.
struct JavaPlan<'a> {
    folder: PathBuf,
    schema: String,
    bare: Vec<Vec<u8>>,
    framed: Vec<Vec<u8>>,
    /// The columns whose lists have no defined order.
    unordered: Vec<&'a str>,
    storage: Storage,
}

impl<'a> JavaPlan<'a> {
    fn load(folder: &Path, unordered: Vec<&'a str>) -> Self {
        let numbered = |extension: &str| {
            let read = |number: usize| fs::read(folder.join(format!("{number}.{extension}"))).ok();
            (0..).map_while(read).collect()
        };
        Self {
            folder: folder.to_owned(),
            schema: fs::read_to_string(folder.join("schema.json")).unwrap(),
            bare: numbered("bare"),
            framed: numbered("framed"),
            unordered,
            storage: Storage::default(),
        }
    }

    fn check(&self, expected: &RecordBatch, random: &mut Rng) {
        let all = ScanOptions::new();
        let context = self.folder.display().to_string();
        let bare = self.splits(&self.bare, &all, &context);
        let framed = self.splits(&self.framed, &all, &context);
        assert_eq!(bare.len(), framed.len(), "{context}");

        // Both forms give one split, which is read as another process would get it.
        let mut received = Vec::new();
        for (bare, framed) in bare.iter().zip(&framed) {
            let sent = bare.to_bytes().unwrap();
            assert!(sent == framed.to_bytes().unwrap(), "{context}");
            received.push(Split::from_bytes(&sent).unwrap());
        }
        self.check_rows(&received, &all, expected, &context);

        if expected.num_rows() > 0 {
            self.check_query(expected, random);
        }
    }

    /// Checks random columns under a random filter, which is given either with the split or for reading.
    fn check_query(&self, all: &RecordBatch, random: &mut Rng) {
        let refuses = |predicate| {
            let options = ScanOptions::new().filter(predicate);
            Split::from_java(&self.storage, &self.bare[0], &self.schema, &options).wait().is_err()
        };
        let (predicate, truths) = random_predicate(random, all, refuses);
        let column_count = random.usize(..=3);
        let columns = random.choose_multiple(0..all.num_columns(), column_count);
        let expected = keep(&all.project(&columns).unwrap(), |row| truths[row] == Some(true));
        let context = format!("{}, {columns:?} where {predicate}", self.folder.display());

        let strings = random.choice([Strings::View, Strings::Utf8, Strings::Dictionary]).unwrap();
        let mut planning = ScanOptions::new().columns(names(&expected)).strings(strings);
        let mut reading = ScanOptions::new();
        if random.bool() {
            planning = planning.filter(predicate);
        } else {
            reading = reading.filter(predicate);
        }
        self.check_rows(&self.splits(&self.bare, &planning, &context), &reading, &expected, &context);
    }

    fn splits(&self, sent: &[Vec<u8>], options: &ScanOptions, context: &str) -> Vec<Split> {
        let mut splits = Vec::new();
        for bytes in sent {
            match Split::from_java(&self.storage, bytes, &self.schema, options).wait() {
                Ok(split) => splits.push(split),
                Err(error) => panic!("{context}: {error}"),
            }
        }
        splits
    }

    fn check_rows(&self, splits: &[Split], options: &ScanOptions, expected: &RecordBatch, context: &str) {
        let mut found = Vec::new();
        for split in splits {
            let rows = all_rows(split.read(&self.storage, options), context);
            assert_eq!(names(&rows), names(expected), "{context}");
            assert_eq!(rows.schema(), splits[0].schema().unwrap(), "{context}");
            found.extend(lines(&rows, &self.unordered));
        }
        assert_same_rows(found, lines(expected, &self.unordered), context);
    }
}
