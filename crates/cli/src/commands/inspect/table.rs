//! `inspect` on a table: its columns, snapshots, buckets and levels.

use std::collections::BTreeMap;
use std::io::Write;

use arrow_array::temporal_conversions::timestamp_ms_to_datetime;
use pagehop::report::SnapshotSummary;
use pagehop::{DataFile, ScanOptions, Table};

use super::{List, write_schema};
use crate::failure::Result;
use crate::text::{count, percent, printable, size};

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

pub(super) fn inspect(table: &Table, out: &mut dyn Write) -> Result<()> {
    let files = table.files().wait()?;
    let snapshots = table.snapshots().wait()?;

    write_summary(table, &files, out)?;
    // A table whose merge rules are refused cannot be read at all, which is said next.
    write_invisible(&table.invisible_among(&files).unwrap_or_default(), out)?;
    match table.schema(&ScanOptions::new()) {
        Ok(schema) => write_schema(&schema, out)?,
        Err(error) => writeln!(out, "\nNot every column can be read: {}", printable(&error.to_string()))?,
    }

    let newest_first: Vec<Vec<String>> = snapshots.iter().rev().map(snapshot_cells).collect();
    SNAPSHOTS.write(&newest_first, out)?;

    let levels: Vec<Vec<String>> =
        files.chunk_by(DataFile::shares_bucket_with).flat_map(level_rows).collect();
    LEVELS.write(&levels, out)
}

fn write_summary(table: &Table, files: &[DataFile], out: &mut dyn Write) -> Result<()> {
    match table.snapshot_id() {
        Some(id) => write!(out, "Paimon table, snapshot {id}: ")?,
        None => write!(out, "Paimon table, no snapshot yet: ")?,
    }
    let mut totals = Totals::default();
    for file in files {
        totals.add(file);
    }
    write!(out, "{} files, {} records ", count(totals.files), count(totals.records))?;
    writeln!(out, "({} deleted), {}", totals.deleted_share(), size(totals.bytes))?;

    let mut options = Vec::new();
    for (name, value) in table.options() {
        let shown = if is_secret(name) { "(hidden)" } else { value };
        options.push(format!("{name}={shown}"));
    }
    for (label, items) in [
        ("Primary key", table.primary_keys()),
        ("Partitioned by", table.partition_keys()),
        ("Options", &options),
    ] {
        if !items.is_empty() {
            writeln!(out, "{label}: {}", printable(&items.join(", ")))?;
        }
    }
    Ok(())
}

fn write_invisible(files: &[&DataFile], out: &mut dyn Write) -> Result<()> {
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
fn is_secret(option: &str) -> bool {
    let name = option.to_lowercase().replace(['-', '_', '.'], "");
    ["secret", "password", "token", "accesskey", "accountkey"].iter().any(|word| name.contains(word))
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

/// A row for each level among the files of one bucket.
fn level_rows(files: &[DataFile]) -> Vec<Vec<String>> {
    let partition = files[0].partition().trim_end_matches('/');
    let bucket = if files[0].bucket() < 0 { "postponed".to_owned() } else { files[0].bucket().to_string() };
    let mut levels: BTreeMap<i32, Totals> = BTreeMap::new();
    for file in files {
        levels.entry(file.level()).or_default().add(file);
    }

    let mut rows = Vec::new();
    for (level, totals) in levels {
        rows.push(vec![
            partition.to_owned(),
            bucket.clone(),
            level.to_string(),
            count(totals.files),
            count(totals.records),
            size(totals.bytes),
            totals.deleted_share(),
        ]);
    }
    rows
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
