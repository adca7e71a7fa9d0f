//! Random lives of tables: writes, our own compactions, overwrites and rescaling.
//!
//! Each compaction is checked against a replay of the records. So are the exact changes between any two snapshots.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int64Type};
use fastrand::Rng;
use pagehop::compaction::{Compaction, CompactionBatch, CompactionBatches, CompactionOptions, Reusable};
use pagehop::roaring::RoaringBitmap;
use pagehop::{ChangeMode, DataFile, Revision, ScanOptions, Split, Storage, Strings};

use super::drain;
use super::engine::Engine::{self, *};
use super::writer::{COLUMNS, File, Record, Written};
use crate::support::{assert_mentions, matching, seeds};

const TOP_LEVEL: i32 = 5;

type Row = [Option<i64>; 3];
/// A snapshot's rows, by key.
type Rows = BTreeMap<i64, Row>;
/// As text, and as a function that means the same.
type Filter = (&'static str, fn(&Row) -> bool);
/// A kind, and a row in which the columns that were not chosen are null.
pub(super) type Change = (String, Row);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Plain,
    Lookup,
    FullCompaction,
    Vectors,
    VectorsWithChangelog,
}

impl Mode {
    fn options(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Plain => &[],
            Self::Lookup => &[("changelog-producer", "lookup")],
            Self::FullCompaction => &[("changelog-producer", "full-compaction")],
            Self::Vectors => &[("deletion-vectors.enabled", "true")],
            Self::VectorsWithChangelog => {
                &[("deletion-vectors.enabled", "true"), ("changelog-producer", "lookup")]
            }
        }
    }

    fn has_vectors(self) -> bool {
        matches!(self, Self::Vectors | Self::VectorsWithChangelog)
    }
}

/// How often each thing that the test is meant to reach has come about.
#[derive(Debug, Default)]
struct Coverage {
    promoted_files: usize,
    copied_row_groups: usize,
    new_vectors: usize,
    changelog_records: usize,
    refused_for_rows: usize,
    refused_for_levels: usize,
}

struct History<'a> {
    random: Rng,
    engine: Engine,
    mode: Mode,
    written: Written,
    files: Vec<File>,
    buckets: i32,
    key_span: i64,
    last_sequence_number: i64,
    files_made: usize,
    /// By id. Snapshot 0 has no rows.
    snapshots: Vec<Rows>,
    coverage: &'a mut Coverage,
    context: String,
}

#[test]
fn compactions_and_exact_changes_agree_with_replaying_the_records() {
    let mut tables = vec![(FirstRow, Mode::Plain), (FirstRow, Mode::Lookup)];
    for engine in [Deduplicate, IgnoringDeletes, BySequenceField, PartialUpdate, Sum] {
        for mode in
            [Mode::Plain, Mode::Lookup, Mode::FullCompaction, Mode::Vectors, Mode::VectorsWithChangelog]
        {
            tables.push((engine, mode));
        }
    }
    let mut coverage = Coverage::default();
    let seeds = seeds(0..tables.len() as u64);
    let runs_all = seeds.end - seeds.start >= tables.len() as u64;
    for seed in seeds {
        let (engine, mode) = tables[seed as usize % tables.len()];
        let mut history = History::new(seed, engine, mode, &mut coverage);
        for _ in 0..16 {
            history.step();
        }
        history.check_changes();
    }
    let Coverage {
        promoted_files,
        copied_row_groups,
        new_vectors,
        changelog_records,
        refused_for_rows,
        refused_for_levels,
    } = coverage;
    let counts = [
        promoted_files,
        copied_row_groups,
        new_vectors,
        changelog_records,
        refused_for_rows,
        refused_for_levels,
    ];
    assert!(!runs_all || !counts.contains(&0), "{coverage:?}");
}

impl<'a> History<'a> {
    fn new(seed: u64, engine: Engine, mode: Mode, coverage: &'a mut Coverage) -> Self {
        let mut random = Rng::with_seed(seed);
        let layout = [("data-file.thin-mode", "true"), ("bucket-function.type", "mod")];
        Self {
            written: Written::without_commits(&["k"], &[engine.options(), mode.options(), &layout].concat()),
            files: Vec::new(),
            buckets: 1,
            key_span: random.choice([40, 40, 600, 600, 2400]).unwrap(),
            last_sequence_number: 0,
            files_made: 0,
            snapshots: vec![Rows::new()],
            context: format!("seed {seed}, {engine:?}, {mode:?}"),
            random,
            engine,
            mode,
            coverage,
        }
    }

    fn step(&mut self) {
        match self.random.u8(..16) {
            _ if self.files.is_empty() => self.write(),
            0 => self.overwrite(),
            1..=6 => self.compact(),
            _ => self.write(),
        }
    }

    fn commit(&mut self) {
        self.written.commit(self.snapshots.len() as i64, &self.files);
        self.snapshots.push(self.rows_of(&self.files, self.first_visible_level(), false));
    }

    fn write(&mut self) {
        let (first, count) = match self.random.u8(..3) {
            0 => (0, self.key_span),
            _ => (self.random.i64(0..self.key_span), self.random.i64(1..self.key_span / 3)),
        };
        let chance_in_256 =
            if self.files.is_empty() { 255 } else { self.random.choice([4, 100, 255]).unwrap() };
        let kinds: &[i8] = match self.engine {
            FirstRow | PartialUpdate => &[0, 2],
            _ if self.random.bool() => &[0, 2],
            _ => &[0, 0, 1, 2, 3],
        };
        let mut records = Vec::new();
        for key in first..first + count {
            if key == first || self.random.u8(..) <= chance_in_256 {
                self.last_sequence_number += 1;
                let values = [Some(key), self.value(), self.value()];
                let kind = *self.random.choice(kinds).unwrap();
                records.push(Record { values, sequence_number: self.last_sequence_number, kind });
            }
        }
        self.add_files(&records, 0);
        self.commit();
    }

    /// Few values, so that many updates change nothing.
    fn value(&mut self) -> Option<i64> {
        Some(self.random.i64(0..4)).filter(|&value| value < 3)
    }

    /// Most rows come back as they were, with sequence numbers from 1 again, and perhaps in other buckets.
    fn overwrite(&mut self) {
        let mut records = Vec::new();
        for mut values in self.snapshots.last().unwrap().clone().into_values() {
            match self.random.u8(..10) {
                0 => continue,
                1 => values[1] = self.value(),
                _ => {}
            }
            records.push(Record { values, sequence_number: records.len() as i64 + 1, kind: 0 });
        }
        self.last_sequence_number = records.len() as i64;
        self.buckets = self.random.i32(1..=3);
        self.files.clear();
        self.add_files(&records, TOP_LEVEL);
        self.commit();
    }

    fn add_files(&mut self, records: &[Record], level: i32) {
        for bucket in 0..self.buckets {
            let mut own = records.to_vec();
            own.retain(|record| record.key() % i64::from(self.buckets) == i64::from(bucket));
            let files = self.new_files(&own, level, bucket);
            self.files.extend(files);
        }
    }

    fn new_files(&mut self, records: &[Record], level: i32, bucket: i32) -> Vec<File> {
        let mut files = Vec::new();
        for records in records.chunks(self.random.choice([700, 5000]).unwrap()) {
            self.files_made += 1;
            files.push(File {
                level,
                records: records.to_vec(),
                name: Some(format!("file-{}.parquet", self.files_made)),
                bucket: Some((bucket, self.buckets)),
                group_rows: Some(150),
                ..File::default()
            });
        }
        files
    }

    fn is_lookup(&self) -> bool {
        self.engine == FirstRow || self.mode == Mode::Lookup || self.mode.has_vectors()
    }

    fn first_visible_level(&self) -> i32 {
        i32::from(self.engine == FirstRow || self.mode.has_vectors())
    }

    /// The rows that the files from `first_level` up give. With `settles`, they are those after a lookup of level 0.
    fn rows_of(&self, files: &[File], first_level: i32, settles: bool) -> Rows {
        let mut by_key: BTreeMap<i64, Vec<(i32, Record)>> = BTreeMap::new();
        for file in files.iter().filter(|file| file.level >= first_level) {
            for (row, record) in file.records.iter().enumerate() {
                if !file.deleted.contains(row as u32) {
                    by_key.entry(record.key()).or_default().push((file.level, record.clone()));
                }
            }
        }
        let mut rows = Rows::new();
        for (key, mut versions) in by_key {
            let stored: Vec<_> =
                versions.iter().map(|(level, _)| *level).filter(|&level| level > 0).collect();
            assert!(
                self.first_visible_level() == 0 || stored.len() < 2,
                "{}: key {key} is live twice",
                self.context
            );
            // A lone record that hides higher ones still goes through the engine.
            let is_folded = versions.len() > 1 || (settles && stored.is_empty());
            if let Some(&lowest) = stored.iter().min().filter(|_| self.is_lookup()) {
                versions.retain(|(level, _)| *level <= lowest);
            }
            let mut records: Vec<_> = versions.into_iter().map(|(_, record)| record).collect();
            records.sort_by_key(|record| record.sequence_number);
            let result = match self.engine {
                Sum if is_folded => Some(Sum.aggregate(&records)),
                engine => engine.merge(records),
            };
            rows.extend(result.filter(|record| !record.is_retraction()).map(|record| (key, record.values)));
        }
        rows
    }

    fn compact(&mut self) {
        let table = self.written.open();
        let bucket = self.random.choice(&self.files).unwrap().bucket_number();
        let mut listed = table.files().wait().unwrap();
        listed.retain(|file| file.bucket() == bucket);
        let (picked, level) = self.pick(listed);
        let context =
            format!("{}, snapshot {}, to level {level}: {picked:?}", self.context, self.snapshots.len());

        let options = ScanOptions::new().split_size(self.random.choice([1, 1 << 27]).unwrap());
        let plan = |compaction| table.plan_compaction(&picked, &compaction, &options).wait();
        let compaction = match plan(CompactionOptions::to_level(level)) {
            Ok(compaction) => compaction,
            Err(error) if error.to_string().contains("would change the row") => {
                self.coverage.refused_for_rows += 1;
                let compaction = plan(CompactionOptions::to_level(level).allow_changed_rows(true)).unwrap();
                let (files, _) = self.carry_out(&compaction, bucket, &context);
                assert_ne!(self.rows_of(&files, 0, false), self.rows_of(&self.files, 0, false), "{context}");
                return;
            }
            Err(error) => {
                assert_mentions(error, "level");
                self.coverage.refused_for_levels += 1;
                return;
            }
        };

        let (files, changelog) = self.carry_out(&compaction, bucket, &context);
        let looks_up = self.is_lookup() && level > 0 && picked.iter().any(|file| file.level() == 0);
        let mut taking_part = self.files.clone();
        if looks_up {
            taking_part.retain(|file| file.level > 0 || picked.iter().any(|input| is_file(file, input)));
        }
        let expected = self.rows_of(&taking_part, 0, looks_up);
        assert_eq!(self.rows_of(&files, looks_up.into(), false), expected, "{context}");
        self.check_changelog(&changelog, &files, &context);
        self.files = files;
        self.commit();
    }

    /// The newest runs, as Java picks them, or level 0 with a gap, or any files at all.
    fn pick(&mut self, mut files: Vec<DataFile>) -> (Vec<DataFile>, i32) {
        files.sort_by_key(|file| (file.level(), -file.sequence_numbers().end()));
        let level_0_count = files.partition_point(|file| file.level() == 0);
        if level_0_count > 2 && self.random.bool() {
            files.truncate(level_0_count);
            files.remove(self.random.usize(1..level_0_count - 1));
            return (files, 0);
        }
        if self.random.u8(..4) == 0 {
            self.random.shuffle(&mut files);
            files.truncate(self.random.usize(1..=files.len()));
            let lowest = files.iter().map(DataFile::level).max().unwrap();
            let level = if self.random.bool() { lowest } else { self.random.i32(lowest..=TOP_LEVEL) };
            return (files, level);
        }
        let last_level = self.random.choice(&files).unwrap().level();
        let count = files.partition_point(|file| file.level() <= last_level);
        let level = files.get(count).map_or(TOP_LEVEL, |next| next.level() - 1);
        files.truncate(count);
        (files, level)
    }

    /// The table's files after the compaction, and its changelog.
    fn carry_out(&mut self, compaction: &Compaction, bucket: i32, context: &str) -> (Vec<File>, Vec<Record>) {
        let memory = self.random.choice([1 << 12, 1 << 28]).unwrap();
        let options = ScanOptions::new().memory(memory).batch_size(self.random.usize(50..5000));
        let mut files = self.files.clone();
        files.retain(|file| !compaction.inputs().iter().any(|input| is_file(file, input)));
        for (listed, deleted) in compaction.deletion_vectors() {
            let file = files.iter_mut().find(|file| is_file(file, listed)).unwrap();
            file.deleted = RoaringBitmap::from_iter(deleted.iter().map(|row| row as u32));
            self.coverage.new_vectors += 1;
        }

        let mut all_records = Vec::new();
        let mut all_changes = Vec::new();
        for part in compaction.parts() {
            let (mut records, changelog) = outputs(part.read(&options).unwrap());
            assert_eq!(
                outputs(part.read_changelog(&options).unwrap()),
                (Vec::new(), changelog.clone()),
                "{context}"
            );
            all_records.extend(records.clone());
            all_changes.extend(changelog);
            let stored = |listed| self.files.iter().find(|file| is_file(file, listed)).unwrap();
            match part.reusable() {
                Some(Reusable::File(listed) | Reusable::Unchanged(listed)) => {
                    files.push(File { level: compaction.level(), ..stored(listed).clone() });
                    records.clear();
                    self.coverage.promoted_files += 1;
                }
                Some(Reusable::RowGroups { file, row_groups }) => {
                    let groups: Vec<_> = stored(file).records.chunks(150).collect();
                    records = groups[row_groups.clone()].concat();
                    self.coverage.copied_row_groups += row_groups.len();
                }
                _ => {}
            }
            files.extend(self.new_files(&records, compaction.level(), bucket));
        }
        assert!(all_records.is_sorted_by(|a, b| a.key() < b.key()), "{context}");
        assert_eq!(
            outputs(compaction.read(&options).unwrap()),
            (all_records, all_changes.clone()),
            "{context}"
        );
        (files, all_changes)
    }

    /// A changelog turns the rows of the levels that it reports on into what those hold afterwards.
    fn check_changelog(&mut self, changelog: &[Record], files: &[File], context: &str) {
        let first_level = match self.mode {
            Mode::Plain | Mode::Vectors => return assert_eq!(changelog, [], "{context}"),
            Mode::Lookup | Mode::VectorsWithChangelog => 1,
            Mode::FullCompaction => TOP_LEVEL,
        };
        let mut rows = self.rows_of(&self.files, first_level, false);
        for record in changelog {
            if record.is_retraction() {
                assert_eq!(rows.remove(&record.key()), Some(record.values), "{context}");
            } else {
                assert_eq!(rows.insert(record.key(), record.values), None, "{context}");
            }
        }
        assert_eq!(rows, self.rows_of(files, first_level, false), "{context}");
        self.coverage.changelog_records += changelog.len();
    }

    fn check_changes(&mut self) {
        let count = self.snapshots.len();
        let mut ends: Vec<_> = (1..count).map(|to| (to - 1, to)).collect();
        for _ in 0..10 {
            ends.push((self.random.usize(..count), self.random.usize(..count)));
        }
        for (from, to) in ends {
            self.check_changes_between(from, to);
        }
    }

    fn check_changes_between(&mut self, from: usize, to: usize) {
        let filters: [Filter; 4] = [
            ("k >= 0", |_| true),
            ("k >= 0", |_| true),
            ("a = 1", |row| row[1] == Some(1)),
            ("k >= 20 AND (k < 300 OR b IS NULL)", |row| {
                row[0] >= Some(20) && (row[0] < Some(300) || row[2].is_none())
            }),
        ];
        let (filter, passes) = self.random.choice(filters).unwrap();
        let column_count = self.random.choice([1, 2, 3, 3, 3]).unwrap();
        let view = |rows: &Rows| -> Rows {
            let mut rows = rows.clone();
            rows.retain(|_, row| passes(row));
            for row in rows.values_mut() {
                row[column_count..].fill(None);
            }
            rows
        };
        let expected = difference(&view(&self.snapshots[from]), &view(&self.snapshots[to]));

        let context = format!("{}, from {from} to {to}, {column_count} columns where {filter}", self.context);
        let [from, to] = [from, to].map(|id| Revision::snapshot(id as i64));
        let changes = self.written.open().changes(&from, &to, ChangeMode::Exact).wait().unwrap();
        let options = matching(filter)
            .columns(COLUMNS[..column_count].to_vec())
            .strings(Strings::Utf8)
            .use_indexes(self.random.u8(..8) > 0)
            .threads(self.random.usize(1..=2))
            .memory(self.random.choice([1 << 12, 1 << 28]).unwrap())
            .batch_size(self.random.usize(20..5000));
        let mut found = Vec::new();
        if self.random.bool() {
            found = changes_in(&drain(changes.scan(&options)).unwrap().0);
        } else {
            for split in changes.plan(&options.clone().split_size(1)).wait().unwrap() {
                let split = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
                found.extend(changes_in(&drain(split.read(&Storage::default(), &options)).unwrap().0));
            }
        }
        for (at, (kind, row)) in found.iter().enumerate() {
            let next = found.get(at + 1).map(|(kind, row)| (kind.as_str(), row[0]));
            assert!(kind != "-U" || next == Some(("+U", row[0])), "{context}");
        }
        found.sort_by_key(|(_, row)| row[0]);
        assert_eq!(found, expected, "{context}");
    }
}

fn is_file(file: &File, listed: &DataFile) -> bool {
    file.name.as_deref() == Some(listed.name())
}

/// In key order.
fn difference(before: &Rows, after: &Rows) -> Vec<Change> {
    let mut changes = Vec::new();
    for (key, old) in before {
        match after.get(key) {
            None => changes.push(("-D".to_owned(), *old)),
            Some(new) if new != old => changes.extend([("-U".to_owned(), *old), ("+U".to_owned(), *new)]),
            Some(_) => {}
        }
    }
    for (_, new) in after.iter().filter(|(key, _)| !before.contains_key(key)) {
        changes.push(("+I".to_owned(), *new));
    }
    changes.sort_by_key(|(_, row)| row[0]);
    changes
}

fn rows_in(batch: &RecordBatch) -> Vec<Row> {
    let mut rows = vec![[None; 3]; batch.num_rows()];
    for (position, name) in COLUMNS.into_iter().enumerate() {
        let Some(column) = batch.column_by_name(name) else { continue };
        for (row, value) in rows.iter_mut().zip(column.as_primitive::<Int64Type>()) {
            row[position] = value;
        }
    }
    rows
}

pub(super) fn changes_in(batch: &RecordBatch) -> Vec<Change> {
    let kinds = arrow_cast::cast(batch.column(0), &arrow_schema::DataType::Utf8).unwrap();
    kinds.as_string::<i32>().iter().map(|kind| kind.unwrap().to_owned()).zip(rows_in(batch)).collect()
}

/// The records and the changelog.
pub(super) fn outputs(batches: CompactionBatches) -> (Vec<Record>, Vec<Record>) {
    let mut records = Vec::new();
    let mut changelog = Vec::new();
    for batch in batches {
        let (batch, output) = match batch.unwrap() {
            CompactionBatch::Records(batch) => (batch, &mut records),
            CompactionBatch::Changelog(batch) => (batch, &mut changelog),
        };
        let numbers = batch["_SEQUENCE_NUMBER"].as_primitive::<Int64Type>();
        let kinds = batch["_VALUE_KIND"].as_primitive::<Int8Type>();
        for (row, values) in rows_in(&batch).into_iter().enumerate() {
            output.push(Record { values, sequence_number: numbers.value(row), kind: kinds.value(row) });
        }
    }
    (records, changelog)
}
