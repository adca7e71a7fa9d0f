//! Stored changes and streams, against Java's reading of the same tables.
//!
//! Java gives the records of a commit bucket by bucket and file by file, so only their order within a key is compared.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use pagehop::{ChangeLayout, ChangeMode, Changes, ErrorKind, Revision, ScanOptions, Split, Storage, Table};
use serde_json::Value;

use super::answers::{all_rows, interop_folder, names, read_file, tables_in};
use super::rows::{assert_same_order, assert_same_rows, lines};

/// Kinds of rows, as a line begins with them.
const INSERT: &str = r#""+I""#;
const BEFORE: &str = r#""-U""#;
const AFTER: &str = r#""+U""#;

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn deltas_and_changelogs_are_javas() {
    check_each_table(JavaChanges::check_ranges);
}

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn the_audit_log_and_binlog_of_a_snapshot_are_javas() {
    check_each_table(JavaChanges::check_snapshot_logs);
}

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn a_stream_begins_with_the_rows_that_javas_begins_with() {
    check_each_table(JavaChanges::check_first_reads);
}

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn a_stream_goes_on_as_javas_does() {
    check_each_table(JavaChanges::check_plans);
}

/// `check` returns how many of Java's records it has compared. Goes on after a table fails.
fn check_each_table(check: fn(&JavaChanges) -> usize) {
    let folder = interop_folder();
    let mut tables = tables_in(&folder);
    tables.retain(|entry| entry["changes"].is_object());
    assert!(!tables.is_empty());

    let mut failed = Vec::new();
    for entry in &tables {
        let table = JavaChanges::new(&folder, entry);
        let check = || assert!(check(&table) > 0, "{}: Java has no records", table.name);
        if catch_unwind(AssertUnwindSafe(check)).is_err() {
            failed.push(table.name);
        }
    }
    assert!(failed.is_empty(), "{failed:?}");
}

struct JavaChanges {
    name: String,
    folder: PathBuf,
    /// The table's `changes` in `index.json`.
    answers: Value,
    storage: Storage,
}

/// A record as text, and its key. In an append table, `id` serves as the key.
type Record = (String, String);

impl JavaChanges {
    fn new(folder: &Path, entry: &Value) -> Self {
        let name = entry["name"].as_str().unwrap().to_owned();
        Self {
            folder: folder.join(&name),
            name,
            answers: entry["changes"].clone(),
            storage: Storage::default(),
        }
    }

    fn open(&self, revision: &Revision) -> Table {
        Table::open_in(&self.storage, self.folder.join("table").as_path(), revision).wait().unwrap()
    }

    fn list(&self, name: &str) -> &[Value] {
        self.answers[name].as_array().unwrap()
    }

    fn expected(&self, file: &Value) -> RecordBatch {
        read_file(self.folder.join("expected").join(file.as_str().unwrap()))
    }

    fn stream_mode(&self) -> ChangeMode {
        self.answers["stream_mode"].as_str().unwrap().parse().unwrap()
    }

    fn between(&self, from: i64, to: i64, mode: ChangeMode) -> Changes {
        let table = self.open(&Revision::latest());
        table.changes(&Revision::snapshot(from), &Revision::snapshot(to), mode).wait().unwrap()
    }

    /// Each commit by itself, and then all at once, which must keep the order of the commits.
    fn check_ranges(&self) -> usize {
        let mut compared = 0;
        for commits in self.list("ranges").chunk_by(|a, b| a["mode"] == b["mode"]) {
            let mode = commits[0]["mode"].as_str().unwrap().parse().unwrap();
            let mut all = Vec::new();
            for commit in commits {
                let context = format!("{} {commit}", self.name);
                let changes = self.between(number(&commit["from"]), number(&commit["to"]), mode);
                compared += self.check_logs(&changes, commit, &context);
                all.extend(records(&self.expected(&commit["audit_log"])));
            }

            let context = format!("{}, the whole {mode}", self.name);
            let changes =
                self.between(number(&commits[0]["from"]), number(&commits[commits.len() - 1]["to"]), mode);
            let changes = changes.with_layout(ChangeLayout::AuditLog);
            let scanned = all_rows(changes.scan(&ScanOptions::new().threads(3).batch_size(50)), &context);
            assert_same_order_by_key(records(&scanned), all.clone(), &context);
            assert_same_order_by_key(self.read_splits(&changes, &context), all, &context);
        }
        compared
    }

    fn read_splits(&self, changes: &Changes, context: &str) -> Vec<Record> {
        let mut all = Vec::new();
        for split in changes.plan(&ScanOptions::new().split_size(1)).wait().unwrap() {
            let received = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
            all.extend(records(&all_rows(received.read(&self.storage, &ScanOptions::new()), context)));
        }
        all
    }

    fn check_snapshot_logs(&self) -> usize {
        let mut compared = 0;
        for snapshot in self.list("snapshots") {
            let table = self.open(&Revision::snapshot(number(&snapshot["snapshot"])));
            compared += self.check_logs(&table.audit_log(), snapshot, &format!("{} {snapshot}", self.name));
        }
        compared
    }

    fn check_logs(&self, changes: &Changes, answer: &Value, context: &str) -> usize {
        let read = |layout| all_rows(changes.with_layout(layout).scan(&ScanOptions::new()), context);
        let audit_log = read(ChangeLayout::AuditLog);
        let javas_audit_log = self.expected(&answer["audit_log"]);
        assert_eq!(names(&audit_log), names(&javas_audit_log), "{context}");
        assert_same_order_by_key(records(&audit_log), records(&javas_audit_log), context);

        let context = format!("{context}, as a binlog");
        let binlog = read(ChangeLayout::Binlog);
        let paired = binlog_of(&javas_audit_log);
        assert_same_order_by_key(records(&binlog), paired.clone(), &context);

        // Among unmerged records, Java joins a `-U` that lacks its `+U` with whatever follows, even of another key.
        let is_garbled =
            answer["mode"].is_string() && paired.iter().any(|(_, line)| line.starts_with(BEFORE));
        if answer["binlog"].is_string() && !is_garbled {
            let javas_binlog = self.expected(&answer["binlog"]);
            assert_eq!(names(&binlog), names(&javas_binlog), "{context}");
            assert_same_order_by_key(records(&binlog), records(&javas_binlog), &context);
        }
        javas_audit_log.num_rows()
    }

    fn check_first_reads(&self) -> usize {
        let mut compared = 0;
        for snapshot in self.list("snapshots") {
            let context = format!("{} {}", self.name, snapshot["first_read"]);
            let id = number(&snapshot["snapshot"]);
            let table = self.open(&Revision::snapshot(id));
            let changes = table.follow(self.stream_mode()).poll().wait().unwrap().unwrap();
            assert_eq!(changes.to_snapshot(), id, "{context}");
            let ours = all_rows(changes.scan(&ScanOptions::new().threads(3)), &context);
            let javas = self.expected(&snapshot["first_read"]);

            // Java leaves each row the kind that it was stored with. Only postponed records keep theirs here.
            let as_inserts =
                |rows| lines(rows, &[]).iter().map(|line| line.replacen(AFTER, INSERT, 1)).collect();
            if table.options().get("bucket").is_some_and(|bucket| bucket == "-2") {
                assert_same_rows(as_inserts(&ours), as_inserts(&javas), &context);
            } else {
                assert_same_rows(lines(&ours, &[]), as_inserts(&javas), &context);
            }
            // Postponed records are unmerged, so they must come in the order of their commits.
            if self.stream_mode() == ChangeMode::Delta && is_all_postponed(&table) {
                let plans = self.list("plans").iter().filter(|plan| number(&plan["snapshot"]) <= id);
                let written = plans.flat_map(|plan| records(&self.expected(&plan["expected"]))).collect();
                assert_same_order_by_key(records(&ours), written, &context);
            }
            compared += javas.num_rows();
        }
        compared
    }

    /// A snapshot for which Java has no plan must have no records.
    fn check_plans(&self) -> usize {
        let table = self.open(&Revision::latest());
        let follower = table.follow_after(0, self.stream_mode());
        let mut all = Vec::new();
        for id in 1..=table.snapshot_id().unwrap() {
            let context = format!("{}, the plan of snapshot {id}", self.name);
            let changes = follower.poll().wait().unwrap().unwrap();
            assert_eq!(changes.to_snapshot(), id, "{context}");
            let plan = self.list("plans").iter().find(|plan| plan["snapshot"] == id);
            let expected = plan.map(|plan| records(&self.expected(&plan["expected"]))).unwrap_or_default();
            let ours = all_rows(changes.scan(&ScanOptions::new()), &context);
            assert_same_order_by_key(records(&ours), expected.clone(), &context);
            all.extend(expected);
        }
        assert!(follower.poll().wait().unwrap().is_none(), "{}", self.name);

        let context = format!("{}, all plans at once", self.name);
        let changes = table.follow_after(0, self.stream_mode()).poll_up_to(i64::MAX).wait().unwrap().unwrap();
        let ours = all_rows(changes.scan(&ScanOptions::new()), &context);
        let compared = all.len();
        assert_same_order_by_key(records(&ours), all, &context);

        // A long-lived changelog serves a stream of stored records, but has no rows to compare.
        if self.list("snapshots")[0]["snapshot"] != 1 {
            let error = table.follow_after(0, ChangeMode::Exact).poll().wait().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Expired, "{}", self.name);
        }
        compared
    }
}

fn is_all_postponed(table: &Table) -> bool {
    table.files().wait().unwrap().iter().all(|file| file.bucket() == -2)
}

fn number(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

fn records(batch: &RecordBatch) -> Vec<Record> {
    let ids = lines(&batch.project(&[batch.schema_ref().index_of("id").unwrap()]).unwrap(), &[]);
    // In a binlog the id is a list, which has it twice for an update.
    let key = |id: &String| id.split('"').nth(1).unwrap().to_owned();
    ids.iter().map(key).zip(lines(batch, &[])).collect()
}

/// The binlog of an audit log, made the obvious way.
fn binlog_of(audit_log: &RecordBatch) -> Vec<Record> {
    let first_value = audit_log.schema_ref().index_of("id").unwrap();
    let records = records(audit_log);
    let is_update = |a: &Record, b: &Record| a.0 == b.0 && a.1.starts_with(BEFORE) && b.1.starts_with(AFTER);

    let mut binlog = Vec::new();
    for joined in records.chunk_by(is_update) {
        let rows: Vec<Vec<&str>> = joined.iter().map(|(_, line)| line.split(" | ").collect()).collect();
        let mut cells: Vec<String> = rows[rows.len() - 1].iter().map(|cell| cell.to_string()).collect();
        for (column, cell) in cells.iter_mut().enumerate().skip(first_value) {
            let values: Vec<&str> = rows.iter().map(|row| row[column]).collect();
            *cell = format!("[{}]", values.join(", "));
        }
        binlog.push((joined[0].0.clone(), cells.join(" | ")));
    }
    binlog
}

#[track_caller]
fn assert_same_order_by_key(ours: Vec<Record>, javas: Vec<Record>, context: &str) {
    let by_key = |mut records: Vec<Record>| -> Vec<String> {
        records.sort_by(|a, b| a.0.cmp(&b.0));
        records.into_iter().map(|(_, line)| line).collect()
    };
    assert_same_order(&by_key(ours), &by_key(javas), context);
}
