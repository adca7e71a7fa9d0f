//! Tables that Java Paimon wrote, against its own reading and its own compactions of them.
//!
//! `format-tests/paimon/README.md` describes the folders.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use fastrand::Rng;
use pagehop::{Location, Retractions, Revision, ScanOptions, Split, Storage, Strings, Table};
use serde_json::Value;

use super::rows::{assert_same_order, assert_same_rows, lines};
use super::{drain, samples};
use crate::support::oracle::{self, keep};

const QUERIES_PER_READ: usize = 6;

#[test]
fn the_sample_tables_read_as_java_reads_them() {
    check_folder(&samples());
}

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn freshly_written_tables_read_as_java_reads_them() {
    check_folder(&interop_folder());
}

pub(crate) fn interop_folder() -> PathBuf {
    std::env::var_os("PAGEHOP_INTEROP").expect("PAGEHOP_INTEROP names the folder of the tables").into()
}

pub(crate) fn tables_in(folder: &Path) -> Vec<Value> {
    serde_json::from_slice(&std::fs::read(folder.join("index.json")).unwrap()).unwrap()
}

fn check_folder(folder: &Path) {
    let mut tables = tables_in(folder);
    assert!(tables.len() >= 4);
    tables.retain(|table| {
        let location = folder.join(table["name"].as_str().unwrap()).join("table");
        catch_unwind(AssertUnwindSafe(|| check_table(folder, table, &location.as_path().into()))).is_err()
    });
    assert!(tables.is_empty(), "{:?}", tables.iter().map(|table| table["name"].as_str()).collect::<Vec<_>>());
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|text| text.as_str().unwrap()).collect()
}

fn read_file(path: PathBuf) -> RecordBatch {
    oracle::read_all(&std::fs::read(path).unwrap().into())
}

pub(crate) fn check_table(folder: &Path, entry: &Value, location: &Location) {
    let (name, storage, unordered) =
        (entry["name"].as_str().unwrap(), Storage::default(), texts(&entry["unordered_columns"]));
    let open = |revision: &Revision| Table::open_in(&storage, location, revision).wait().unwrap();
    let random = &mut Rng::with_seed(name.bytes().map(u64::from).sum());
    for read in entry["reads"].as_array().unwrap() {
        let expected = read_file(folder.join(name).join("expected").join(read["expected"].as_str().unwrap()));
        let case = Case {
            table: open(&revision(read)),
            storage: &storage,
            expected,
            unordered: &unordered,
            name: format!("{name} {read}"),
        };
        case.check_whole();
        for _ in 0..if case.expected.num_rows() > 0 { QUERIES_PER_READ } else { 0 } {
            case.check_query(random);
        }
        if !case.table.primary_keys().is_empty() {
            case.check_lookup(random);
        }
    }
    for compaction in entry["compactions"].as_array().unwrap() {
        let table = open(&Revision::snapshot(compaction["before"].as_i64().unwrap()));
        let mut files = table.files().wait().unwrap();
        files.retain(|file| texts(&compaction["inputs"]).contains(&file.name()));
        let retractions =
            if compaction["drop_retractions"] == true { Retractions::Drop } else { Retractions::Keep };
        let outputs: Vec<_> = texts(&compaction["outputs"])
            .iter()
            .map(|path| read_file(folder.join(name).join("table").join(path)))
            .collect();
        let expected: Vec<_> = outputs.iter().flat_map(|batch| lines(batch, &unordered)).collect();
        let options = ScanOptions::new().memory(random.choice([1 << 10, 1 << 28]).unwrap());
        let (records, _) = drain(table.compact(&files, retractions, &options)).unwrap();
        assert!(
            outputs.iter().all(|output| names(output) == names(&records)),
            "{name}: {:?}",
            names(&records)
        );
        assert_same_order(&lines(&records, &unordered), &expected, &format!("{name} {compaction}"));
    }
}

fn names(batch: &RecordBatch) -> Vec<String> {
    batch.schema_ref().fields().iter().map(|field| field.name().clone()).collect()
}

fn revision(read: &Value) -> Revision {
    let point = [
        read["snapshot"].as_i64().map(Revision::snapshot),
        read["tag"].as_str().map(Revision::tag),
        read["as_of_millis"].as_i64().map(Revision::as_of),
    ];
    read["branch"]
        .as_str()
        .into_iter()
        .fold(point.into_iter().flatten().next().unwrap_or_default(), Revision::on_branch)
}

struct Case<'a> {
    table: Table,
    storage: &'a Storage,
    expected: RecordBatch,
    unordered: &'a [&'a str],
    name: String,
}

impl Case<'_> {
    fn lines(&self, batch: &RecordBatch) -> Vec<String> {
        lines(batch, self.unordered)
    }

    fn check_whole(&self) {
        let (rows, _) = drain(self.table.scan(&ScanOptions::new()))
            .unwrap_or_else(|error| panic!("{}: {error}", self.name));
        assert_eq!(names(&rows), names(&self.expected), "{}", self.name);
        assert_same_rows(self.lines(&rows), self.lines(&self.expected), &self.name);
        assert_eq!(
            self.table.count(&ScanOptions::new()).wait().unwrap(),
            rows.num_rows() as u64,
            "{}",
            self.name
        );
    }

    fn check_query(&self, random: &mut Rng) {
        let depth = random.u8(..3);
        let (predicate, truths) = oracle::predicate(random, &self.expected, depth);
        let columns = random.choose_multiple(0..self.expected.num_columns(), random.clone().usize(..=3));
        let expected = keep(&self.expected.project(&columns).unwrap(), |row| truths[row] == Some(true));
        let context = format!("{}, {columns:?} where {predicate}", self.name);
        let options = ScanOptions::new()
            .columns(names(&expected))
            .filter(predicate)
            .strings(random.choice([Strings::View, Strings::Utf8, Strings::Dictionary]).unwrap())
            .memory(random.choice([1 << 16, 1 << 28]).unwrap())
            .threads(random.usize(1..=3))
            .split_size(random.choice([10_000, 1 << 27]).unwrap());
        let read =
            |batches| self.lines(&drain(batches).unwrap_or_else(|error| panic!("{context}: {error}")).0);
        let actual = match random.u8(..4) {
            0 => {
                let splits = self.table.plan(&options).wait().unwrap();
                let sent = splits.iter().map(|split| Split::from_bytes(&split.to_bytes().unwrap()).unwrap());
                sent.flat_map(|split| read(split.read(self.storage, &ScanOptions::new()))).collect()
            }
            1 => {
                assert_eq!(
                    self.table.count(&options).wait().unwrap(),
                    expected.num_rows() as u64,
                    "{context}"
                );
                let (limit, all) = (random.usize(..=expected.num_rows() + 1), self.lines(&expected));
                let some = read(self.table.scan(&options.limit(limit as u64)));
                let all: std::collections::HashSet<_> = all.iter().collect();
                return assert!(
                    some.len() == limit.min(expected.num_rows())
                        && some.iter().all(|line| all.contains(line)),
                    "{context}"
                );
            }
            _ => read(self.table.scan(&options)),
        };
        assert_same_rows(actual, self.lines(&expected), &context);
    }

    fn check_lookup(&self, random: &mut Rng) {
        let is_sought: Vec<_> = (0..self.expected.num_rows()).map(|_| random.u8(..) < 5).collect();
        let sought = keep(&self.expected, |row| is_sought[row]);
        let (found, _) = drain(self.table.lookup(&sought, &ScanOptions::new()))
            .unwrap_or_else(|error| panic!("{}: {error}", self.name));
        assert_same_rows(self.lines(&found), self.lines(&sought), &format!("{}, looked up", self.name));
    }
}
