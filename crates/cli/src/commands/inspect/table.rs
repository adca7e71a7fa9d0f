//! `inspect` on a table: its columns, snapshots, tags, branches, buckets and levels.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;

use arrow_array::temporal_conversions::timestamp_ms_to_datetime;
use pagehop::DataFile;
use pagehop::Location;
use pagehop::report::{ColumnReport, SnapshotSummary, TableReport};
use serde_json::{Value, json};

use super::List;
use crate::failure::Result;
use crate::text::{count, percent, printable, size};

const COLUMNS: List =
    List { header: &["column", "type", "Paimon type"], number_columns: 0..0, max_rows: usize::MAX };
const TAGS: List = List { header: &["tag", "snapshot"], number_columns: 1..2, max_rows: 10 };
const BRANCHES: List = List { header: &["branch"], number_columns: 0..0, max_rows: 10 };
const SNAPSHOTS: List = List {
    header: &["snapshot", "committed (UTC)", "kind", "schema", "records"],
    number_columns: 3..5,
    max_rows: 10,
};
const LEVELS: List = List {
    header: &["partition", "bucket", "level", "files", "records", "size", "deleted"],
    number_columns: 1..7,
    max_rows: 100,
};

pub(super) fn inspect(report: &TableReport, out: &mut dyn Write) -> Result<()> {
    write_summary(report, out)?;
    write_invisible(&report.invisible_files, out)?;
    if let Some(refusal) = &report.refusal {
        writeln!(out, "Cannot be scanned: {}", printable(refusal))?;
    }
    let columns: Vec<Vec<String>> = report.columns.iter().map(column_cells).collect();
    COLUMNS.write(&columns, out)?;
    if let Some(error) = report.columns.iter().find_map(|column| column.arrow_type.as_ref().err()) {
        writeln!(out, "\nNot every column can be read: {}", printable(&error.to_string()))?;
    }

    let newest_first: Vec<Vec<String>> = report.snapshots.iter().rev().map(snapshot_cells).collect();
    SNAPSHOTS.write(&newest_first, out)?;
    if !report.tags.is_empty() {
        let mut tags = report.tags.clone();
        tags.sort_by_key(|&(_, snapshot)| Reverse(snapshot));
        let rows: Vec<Vec<String>> = tags.into_iter().map(|(name, id)| vec![name, id.to_string()]).collect();
        TAGS.write(&rows, out)?;
    }
    if !report.branches.is_empty() {
        let rows: Vec<Vec<String>> = report.branches.iter().map(|name| vec![name.clone()]).collect();
        BRANCHES.write(&rows, out)?;
    }
    if let Some(files) = &report.files {
        let rows: Vec<Vec<String>> = levels(files).iter().map(Level::cells).collect();
        LEVELS.write(&rows, out)?;
    }
    Ok(())
}

pub(super) fn as_json(report: &TableReport) -> Value {
    let column = |column: &ColumnReport| {
        let arrow_type = column.arrow_type.as_ref().ok().map(ToString::to_string);
        json!({"name": column.name, "type": arrow_type, "paimon_type": column.paimon_type})
    };
    let snapshot = |snapshot: &SnapshotSummary| {
        json!({
            "id": snapshot.id,
            "time_millis": snapshot.time_millis,
            "kind": snapshot.kind,
            "schema_id": snapshot.schema_id,
            "records": snapshot.records,
        })
    };
    let tag = |(name, snapshot_id): &(String, i64)| json!({"name": name, "snapshot_id": snapshot_id});
    let files = report.files.as_deref();
    json!({
        "kind": "table",
        "snapshot_id": report.snapshot_id,
        "schema_id": report.schema_id,
        "refusal": report.refusal,
        "primary_keys": report.primary_keys,
        "partition_keys": report.partition_keys,
        "options": shown_options(report),
        "columns": Value::from_iter(report.columns.iter().map(column)),
        "totals": files.map(|files| Totals::of(files).as_json()),
        "invisible": Totals::of(&report.invisible_files).as_json(),
        "snapshots": Value::from_iter(report.snapshots.iter().map(snapshot)),
        "tags": Value::from_iter(report.tags.iter().map(tag)),
        "branches": report.branches,
        "levels": files.map(|files| Value::from_iter(levels(files).iter().map(Level::as_json))),
    })
}

fn write_summary(report: &TableReport, out: &mut dyn Write) -> Result<()> {
    match report.snapshot_id {
        Some(id) => write!(out, "Paimon table, snapshot {id}")?,
        None => write!(out, "Paimon table, no snapshot yet")?,
    }
    if let Some(files) = &report.files {
        let totals = Totals::of(files);
        write!(out, ": {} files, {} records ", count(totals.files), count(totals.records))?;
        write!(out, "({} deleted), {}", totals.deleted_share(), size(totals.bytes))?;
    }
    writeln!(out)?;

    let options = shown_options(report).iter().map(|(name, value)| format!("{name}={value}")).collect();
    for (label, items) in [
        ("Primary key", &report.primary_keys),
        ("Partitioned by", &report.partition_keys),
        ("Options", &options),
    ] {
        if !items.is_empty() {
            writeln!(out, "{label}: {}", printable(&items.join(", ")))?;
        }
    }
    Ok(())
}

fn shown_options(report: &TableReport) -> BTreeMap<&str, &str> {
    let mut options = BTreeMap::new();
    for (name, value) in &report.options {
        options.insert(name.as_str(), if is_secret(name, value) { "(hidden)" } else { value });
    }
    options
}

fn column_cells(column: &ColumnReport) -> Vec<String> {
    let arrow_type = column.arrow_type.as_ref().map(ToString::to_string).unwrap_or_default();
    vec![column.name.clone(), arrow_type, column.paimon_type.clone()]
}

fn write_invisible(files: &[DataFile], out: &mut dyn Write) -> Result<()> {
    let mut postponed = Totals::default();
    let mut at_level_0 = Totals::default();
    for file in files {
        if file.bucket() < 0 {
            postponed.add(file);
        } else {
            at_level_0.add(file);
        }
    }
    for (totals, place) in [
        (at_level_0, "at level 0, which reads leave out under deletion vectors or the first-row engine"),
        (postponed, "whose bucket is postponed"),
    ] {
        if totals.files > 0 {
            let records = count(totals.records);
            writeln!(
                out,
                "Invisible until compaction: {records} records in {} files {place}",
                count(totals.files)
            )?;
        }
    }
    Ok(())
}

/// Writers have been known to leave their credentials among a table's options.
fn is_secret(option: &str, value: &str) -> bool {
    const WORDS: [&str; 8] =
        ["secret", "password", "pwd", "token", "accesskey", "accountkey", "credential", "authorization"];
    const SEPARATORS: [char; 3] = ['-', '_', '.'];
    let option = option.to_lowercase();
    let joined = option.replace(SEPARATORS, "");
    // A location is shown without the password or signature that it has.
    let has_secret = |url: &str| url.contains("://") && Location::from(url).to_string().len() < url.len();
    WORDS.iter().any(|word| joined.contains(word))
        || option.split(SEPARATORS).any(|word| word == "sas")
        || value.split(',').map(str::trim).any(has_secret)
}

fn snapshot_cells(snapshot: &SnapshotSummary) -> Vec<String> {
    let committed = match timestamp_ms_to_datetime(snapshot.time_millis) {
        Some(time) => time.to_string(),
        None => String::new(),
    };
    let records = match snapshot.records.map(u64::try_from) {
        Some(Ok(records)) => count(records),
        _ => String::new(),
    };
    vec![snapshot.id.to_string(), committed, snapshot.kind.clone(), snapshot.schema_id.to_string(), records]
}

/// The files at one level of one bucket.
struct Level<'a> {
    partition: &'a str,
    bucket: i32,
    level: i32,
    totals: Totals,
}

fn levels(files: &[DataFile]) -> Vec<Level<'_>> {
    let mut all = Vec::new();
    for files in files.chunk_by(DataFile::shares_bucket_with) {
        let mut by_level: BTreeMap<i32, Totals> = BTreeMap::new();
        for file in files {
            by_level.entry(file.level()).or_default().add(file);
        }
        let partition = files[0].partition().trim_end_matches('/');
        for (level, totals) in by_level {
            all.push(Level { partition, bucket: files[0].bucket(), level, totals });
        }
    }
    all
}

impl Level<'_> {
    fn cells(&self) -> Vec<String> {
        vec![
            self.partition.to_owned(),
            if self.bucket < 0 { "postponed".to_owned() } else { self.bucket.to_string() },
            self.level.to_string(),
            count(self.totals.files),
            count(self.totals.records),
            size(self.totals.bytes),
            self.totals.deleted_share(),
        ]
    }

    fn as_json(&self) -> Value {
        let mut json = self.totals.as_json();
        json["partition"] = self.partition.into();
        json["bucket"] = self.bucket.into();
        json["level"] = self.level.into();
        json
    }
}

/// Sums over data files. They saturate, since a manifest may claim any number.
#[derive(Default)]
struct Totals {
    files: u64,
    records: u64,
    bytes: u64,
    deleted_records: u64,
    /// Whether some writer did not say how many records its deletion vector hides.
    has_uncounted_deletes: bool,
}

impl Totals {
    fn of(files: &[DataFile]) -> Self {
        let mut totals = Self::default();
        for file in files {
            totals.add(file);
        }
        totals
    }

    fn as_json(&self) -> Value {
        json!({
            "files": self.files,
            "records": self.records,
            "bytes": self.bytes,
            "deleted_records": (!self.has_uncounted_deletes).then_some(self.deleted_records),
        })
    }

    fn add(&mut self, file: &DataFile) {
        self.files += 1;
        self.records = self.records.saturating_add(file.rows());
        self.bytes = self.bytes.saturating_add(file.size());
        match file.deleted_rows() {
            Some(deleted) => self.deleted_records = self.deleted_records.saturating_add(deleted),
            None => self.has_uncounted_deletes = true,
        }
    }

    fn deleted_share(&self) -> String {
        if self.has_uncounted_deletes {
            return "some".to_owned();
        }
        percent(self.deleted_records, self.records)
    }
}
