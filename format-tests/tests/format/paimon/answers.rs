//! Tables that Java Paimon wrote, against its own reading and its own compactions of them.
//!
//! `format-tests/paimon/README.md` describes the folders.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{ListArray, RecordBatch, new_empty_array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use arrow_select::concat::concat_batches;
use fastrand::Rng;
use pagehop::compaction::{CompactionBatch, CompactionOptions};
use pagehop::{
    Batches, Blobs, DataFile, Literal, Location, Predicate, Retractions, Revision, ScanOptions, Split,
    Storage, Strings, Table, col,
};
use serde_json::Value;

use super::rows::{assert_same_order, assert_same_rows, is_variant, lines};
use super::take::check_take;
use super::{drain, samples};
use crate::support::oracle::{self, Evaluated, keep};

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

/// Goes on after a table fails, so that one run names all that do.
pub(super) fn check_folder(folder: &Path) {
    let tables = tables_in(folder);
    assert!(tables.len() >= 4);
    let mut failed = Vec::new();
    for table in &tables {
        let name = table["name"].as_str().unwrap();
        let location = Location::from(folder.join(name).join("table").as_path());
        if catch_unwind(AssertUnwindSafe(|| check_table(folder, table, &location))).is_err() {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "{failed:?}");
}

/// The strings in a JSON list, which may be absent.
pub(super) fn texts(list: &Value) -> Vec<&str> {
    match list.as_array() {
        Some(items) => items.iter().map(|text| text.as_str().unwrap()).collect(),
        None => Vec::new(),
    }
}

pub(super) fn read_file(path: PathBuf) -> RecordBatch {
    oracle::read_all(&std::fs::read(path).unwrap().into())
}

pub(super) fn names(batch: &RecordBatch) -> Vec<String> {
    batch.schema_ref().fields().iter().map(|field| field.name().clone()).collect()
}

/// Checks the table at `location` against its `entry` in the index of `folder`.
pub(crate) fn check_table(folder: &Path, entry: &Value, location: &Location) {
    check_table_with(folder, entry, location, QUERIES_PER_READ);
}

/// The same with so many random queries for each revision.
pub(super) fn check_table_with(folder: &Path, entry: &Value, location: &Location, queries: usize) {
    let name = entry["name"].as_str().unwrap();
    let table = JavaTable {
        name,
        folder: folder.join(name),
        location,
        storage: Storage::default(),
        unordered: texts(&entry["unordered_columns"]),
    };
    let random = &mut Rng::with_seed(name.bytes().map(u64::from).sum());
    for read in entry["reads"].as_array().unwrap() {
        table.check_read(random, read, queries);
    }
    for compaction in entry["compactions"].as_array().unwrap() {
        table.check_compaction(random, compaction);
    }
}

/// ORC moves most timestamps of the last second before 1970 into the next. Only columns of microseconds have one.
fn as_orc_stores(records: &RecordBatch) -> RecordBatch {
    let mut columns = records.columns().to_vec();
    for column in &mut columns {
        if let Some(micros) = column.as_primitive_opt::<TimestampMicrosecondType>() {
            let stored = |time| if (-999_000..0).contains(&time) { time + 1_000_000 } else { time };
            let moved = micros.unary::<_, TimestampMicrosecondType>(stored);
            *column = Arc::new(moved.with_timezone_opt(micros.timezone()));
        }
    }
    RecordBatch::try_new(records.schema(), columns).unwrap()
}

struct JavaTable<'a> {
    name: &'a str,
    /// Holds a local copy in `table`, and Java's answers in `expected`.
    folder: PathBuf,
    location: &'a Location,
    storage: Storage,
    /// The columns whose lists have no defined order.
    unordered: Vec<&'a str>,
}

impl JavaTable<'_> {
    fn open(&self, revision: &Revision) -> Table {
        Table::open_in(&self.storage, self.location, revision).wait().unwrap()
    }

    fn check_read(&self, random: &mut Rng, read: &Value, queries: usize) {
        let table = self.open(&revision(read));
        let case = |table: Table, answer: &str, options: ScanOptions| Case {
            table,
            options,
            storage: &self.storage,
            expected: read_file(self.folder.join("expected").join(read[answer].as_str().unwrap())),
            unordered: &self.unordered,
            name: format!("{} {read} {answer}", self.name),
        };
        let plain = case(table.clone(), "expected", ScanOptions::new());
        plain.check_scans(random, queries);
        // `take` passes over no damaged file.
        if !table.options().keys().any(|name| name.starts_with("scan.ignore-")) {
            check_take(&table, &plain.name);
        }
        if !table.primary_keys().is_empty() && !has_other_branch(&table) {
            plain.check_lookup(random);
        }
        if read["tracked"].is_string() {
            case(table.row_tracking().unwrap(), "tracked", ScanOptions::new()).check_scans(random, queries);
        }
        if read["contents"].is_string() {
            case(table, "contents", ScanOptions::new().blobs(Blobs::Contents)).check_scans(random, queries);
        }
    }

    fn check_compaction(&self, random: &mut Rng, compaction: &Value) {
        let context = format!("{} {compaction}", self.name);
        let before = compaction["before"].as_i64().unwrap();
        let table = self.open(&Revision::snapshot(before));
        let inputs = texts(&compaction["inputs"]);
        let mut files = table.files().wait().unwrap();
        files.retain(|file| inputs.contains(&file.name()));
        let retractions =
            if compaction["drop_retractions"] == true { Retractions::Drop } else { Retractions::Keep };
        // Java's files hold shredded variants, and blobs are not compacted.
        if self.name.starts_with("variant") || self.name.starts_with("blob") {
            return;
        }
        let options = ScanOptions::new().memory(random.choice([1 << 10, 1 << 28]).unwrap());
        let records = match drain(table.compact(&files, retractions, &options)) {
            Ok((records, _)) => records,
            Err(error) => {
                assert!(error.to_string().contains("would change the row"), "{context}: {error}");
                let has_changed = self.sorted_rows(before) != self.sorted_rows(before + 1);
                assert!(has_changed, "{context}: Java has changed no row, and yet {error}");
                self.read_with_changed_rows(&table, &files, compaction, &options)
            }
        };

        let mut expected = Vec::new();
        for path in texts(&compaction["outputs"]) {
            let output = self.read_output(path, before + 1);
            assert_eq!(names(&records), names(&output), "{context}");
            expected.extend(lines(&output, &self.unordered));
        }
        let is_orc = texts(&compaction["outputs"]).iter().any(|path| path.ends_with(".orc"));
        let records = if is_orc { as_orc_stores(&records) } else { records };
        assert_same_order(&lines(&records, &self.unordered), &expected, &context);
    }

    /// The records in one of Java's outputs. There is another reader only for Parquet.
    fn read_output(&self, path: &str, snapshot: i64) -> RecordBatch {
        if path.ends_with(".parquet") {
            return read_file(self.folder.join("table").join(path));
        }
        let table = self.open(&Revision::snapshot(snapshot));
        let mut files = table.files().wait().unwrap();
        files.retain(|file| path.ends_with(file.name()));
        drain(table.compact(&files, Retractions::Keep, &ScanOptions::new())).unwrap().0
    }

    /// The records of a compaction to the level that Java's outputs have in the next snapshot.
    fn read_with_changed_rows(
        &self,
        table: &Table,
        files: &[DataFile],
        compaction: &Value,
        options: &ScanOptions,
    ) -> RecordBatch {
        let after = self.open(&Revision::snapshot(table.snapshot_id().unwrap() + 1)).files().wait().unwrap();
        let output =
            after.iter().find(|file| texts(&compaction["outputs"])[0].ends_with(file.name())).unwrap();
        let to_level = CompactionOptions::to_level(output.level()).allow_changed_rows(true);
        let planned = table.plan_compaction(files, &to_level, options).wait().unwrap();
        let mut batches = Vec::new();
        for batch in planned.read(options).unwrap() {
            if let CompactionBatch::Records(records) = batch.unwrap() {
                batches.push(records);
            }
        }
        concat_batches(&planned.schema(), &batches).unwrap()
    }

    /// Those that Java reads from a snapshot.
    fn sorted_rows(&self, snapshot: i64) -> Vec<String> {
        let rows = read_file(self.folder.join(format!("expected/snapshot-{snapshot}.parquet")));
        let mut lines = lines(&rows, &self.unordered);
        lines.sort_unstable();
        lines
    }
}

pub(super) fn has_other_branch(table: &Table) -> bool {
    ["scan.fallback-branch", "scan.primary-branch"].iter().any(|name| table.options().contains_key(*name))
}

/// A random predicate on `rows`. `refuses` says whether a scan refuses a filter, as it does one that compares blobs.
///
/// Blobs, and columns with variants in them, are only tested for null.
pub(super) fn random_predicate(
    random: &mut Rng,
    rows: &RecordBatch,
    refuses: impl Fn(Predicate) -> bool,
) -> Evaluated {
    fn has_variant(data_type: &DataType) -> bool {
        let DataType::Struct(fields) = data_type else { return false };
        is_variant(data_type) || fields.iter().any(|field| has_variant(field.data_type()))
    }
    let mut columns = Vec::new();
    for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
        let is_blob =
            field.data_type().is_binary() && refuses(col(field.name()).eq(Literal::Binary(Vec::new())));
        let mut column = column.clone();
        if is_blob || has_variant(field.data_type()) {
            let element = Arc::new(Field::new_list_field(DataType::Null, true));
            let offsets = OffsetBuffer::new_zeroed(column.len());
            column = Arc::new(ListArray::new(
                element,
                offsets,
                new_empty_array(&DataType::Null),
                column.nulls().cloned(),
            ));
        }
        columns.push((field.name(), column));
    }
    let depth = random.u8(..3);
    oracle::predicate(random, &RecordBatch::try_from_iter(columns).unwrap(), depth)
}

pub(super) fn revision(read: &Value) -> Revision {
    let revision = if let Some(id) = read["snapshot"].as_i64() {
        Revision::snapshot(id)
    } else if let Some(name) = read["tag"].as_str() {
        Revision::tag(name)
    } else if let Some(millis) = read["as_of_millis"].as_i64() {
        Revision::as_of(millis)
    } else {
        Revision::latest()
    };
    match read["branch"].as_str() {
        Some(name) => revision.on_branch(name),
        None => revision,
    }
}

/// One revision of a table, and the rows that Java reads from it.
struct Case<'a> {
    table: Table,
    /// What all its scans ask for.
    options: ScanOptions,
    storage: &'a Storage,
    expected: RecordBatch,
    unordered: &'a [&'a str],
    name: String,
}

#[track_caller]
pub(super) fn all_rows(scan: pagehop::Result<Batches>, context: &str) -> RecordBatch {
    match drain(scan) {
        Ok((rows, _)) => rows,
        Err(error) => panic!("{context}: {error}"),
    }
}

impl Case<'_> {
    fn lines(&self, batch: &RecordBatch) -> Vec<String> {
        lines(batch, self.unordered)
    }

    fn check_scans(&self, random: &mut Rng, queries: usize) {
        self.check_whole();
        if self.expected.num_rows() > 0 {
            for _ in 0..queries {
                self.check_query(random);
            }
        }
    }

    fn check_whole(&self) {
        let rows = all_rows(self.table.scan(&self.options), &self.name);
        assert_eq!(names(&rows), names(&self.expected), "{}", self.name);
        assert_same_rows(self.lines(&rows), self.lines(&self.expected), &self.name);
        let count = self.table.count(&ScanOptions::new()).wait().unwrap();
        assert_eq!(count, rows.num_rows() as u64, "{}", self.name);
    }

    /// Checks random columns under a random filter: through splits, with a limit, or in one scan.
    fn check_query(&self, random: &mut Rng) {
        let refuses = |predicate| self.table.schema(&ScanOptions::new().filter(predicate)).is_err();
        let (predicate, truths) = random_predicate(random, &self.expected, refuses);
        let column_count = random.usize(..=3);
        let columns = random.choose_multiple(0..self.expected.num_columns(), column_count);
        let expected = keep(&self.expected.project(&columns).unwrap(), |row| truths[row] == Some(true));
        let context = format!("{}, {columns:?} where {predicate}", self.name);
        let options = self
            .options
            .clone()
            .columns(names(&expected))
            .filter(predicate)
            .strings(random.choice([Strings::View, Strings::Utf8, Strings::Dictionary]).unwrap())
            .memory(random.choice([1 << 16, 1 << 28]).unwrap())
            .threads(random.usize(1..=3))
            .open_files(random.choice([2, 256, 256, 256]).unwrap())
            .split_size(random.choice([10_000, 1 << 27]).unwrap());

        let expected = self.lines(&expected);
        match random.u8(..4) {
            0 => assert_same_rows(self.read_splits(&options, &context), expected, &context),
            1 => self.check_count_and_limit(random, options, &expected, &context),
            _ => {
                let rows = all_rows(self.table.scan(&options), &context);
                assert_same_rows(self.lines(&rows), expected, &context);
            }
        }
    }

    /// Sends each split through its bytes, and reads it.
    fn read_splits(&self, options: &ScanOptions, context: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for split in self.table.plan(options).wait().unwrap() {
            let received = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
            let rows = all_rows(received.read(self.storage, &ScanOptions::new()), context);
            assert_eq!(rows.schema(), self.table.schema(options).unwrap(), "{context}");
            lines.extend(self.lines(&rows));
        }
        lines
    }

    fn check_count_and_limit(
        &self,
        random: &mut Rng,
        options: ScanOptions,
        expected: &[String],
        context: &str,
    ) {
        assert_eq!(self.table.count(&options).wait().unwrap(), expected.len() as u64, "{context}");

        let limit = random.usize(..=expected.len() + 1);
        let rows = all_rows(self.table.scan(&options.limit(limit as u64)), context);
        assert_eq!(rows.num_rows(), limit.min(expected.len()), "{context}");
        let expected: HashSet<&String> = expected.iter().collect();
        for line in self.lines(&rows) {
            assert!(expected.contains(&line), "{context}: {line}");
        }
    }

    /// Looks up the first row and about one in fifty of the others, so that a small table is tested too.
    fn check_lookup(&self, random: &mut Rng) {
        let context = format!("{}, looked up", self.name);
        let is_sought: Vec<bool> =
            (0..self.expected.num_rows()).map(|row| row == 0 || random.u8(..) < 5).collect();
        let sought = keep(&self.expected, |row| is_sought[row]);
        let found = all_rows(self.table.lookup(&sought, &ScanOptions::new()), &context);

        // Postponed files may have a key several times.
        let schema = self.expected.schema();
        let key_columns: Vec<usize> =
            self.table.primary_keys().iter().map(|name| schema.index_of(name).unwrap()).collect();
        let keys = self.lines(&self.expected.project(&key_columns).unwrap());
        let sought_keys: HashSet<String> =
            self.lines(&sought.project(&key_columns).unwrap()).into_iter().collect();
        let expected = keep(&self.expected, |row| sought_keys.contains(&keys[row]));
        assert_same_rows(self.lines(&found), self.lines(&expected), &context);
        for count in [1, 40] {
            self.check_handle(random, count, &keys, &key_columns);
        }
    }

    /// Looks up `count` of the `keys` of all rows, and then again from the cache.
    fn check_handle(&self, random: &mut Rng, count: usize, keys: &[String], key_columns: &[usize]) {
        let strings = random.choice([Strings::View, Strings::Utf8, Strings::Dictionary]).unwrap();
        let context = format!("{}, looked up by a handle, {strings:?}", self.name);
        let handle = self.table.key_lookup(&ScanOptions::new().strings(strings)).unwrap();
        let chosen = random.choose_multiple(0..keys.len(), count);
        let sought = keep(&self.expected, |row| chosen.contains(&row));
        let sought_keys = self.lines(&sought.project(key_columns).unwrap());
        let mut expected = Vec::new();
        for key in &sought_keys {
            expected.extend(self.lines(&keep(&self.expected, |row| keys[row] == *key)));
        }
        for _ in 0..2 {
            let found = handle.get(&sought).wait().unwrap_or_else(|error| panic!("{context}: {error}"));
            assert_same_rows(self.lines(&found.rows), expected.clone(), &context);
            let named: Vec<_> =
                found.keys.values().iter().map(|&key| sought_keys[key as usize].clone()).collect();
            assert_same_order(&self.lines(&found.rows.project(key_columns).unwrap()), &named, &context);
        }
    }
}
