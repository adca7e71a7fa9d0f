//! `inspect` on a table: its columns, snapshots, buckets and levels.

use std::collections::BTreeMap;
use std::io::Write;

use arrow_array::temporal_conversions::timestamp_ms_to_datetime;
use pagehop::report::SnapshotSummary;
use pagehop::{DataFile, ScanOptions, Table};

use crate::failure::Result;
use crate::text::{Grid, count, percent, printable, size};

const SNAPSHOTS_SHOWN: usize = 10;
const BUCKETS_SHOWN: usize = 100;

pub(super) fn inspect_table(table: &Table, out: &mut impl Write) -> Result<()> {
    let (files, snapshots) = (table.files().wait()?, table.snapshots().wait()?);
    let state = table.snapshot_id().map_or("no snapshot yet".to_owned(), |id| format!("snapshot {id}"));
    let [_, records, bytes, deleted] = totals(&files.iter().collect::<Vec<_>>());
    writeln!(
        out,
        "Paimon table, {state}: {} files, {records} records ({deleted} deleted), {bytes}",
        count(files.len() as u64)
    )?;
    let options: Vec<_> =
        table.options().iter().map(|(name, value)| format!("{name}={}", shown(name, value))).collect();
    for (label, items) in [
        ("Primary key", table.primary_keys()),
        ("Partitioned by", table.partition_keys()),
        ("Options", &options),
    ] {
        if !items.is_empty() {
            writeln!(out, "{label}: {}", printable(&items.join(", ")))?;
        }
    }
    match table.schema(&ScanOptions::new()) {
        Ok(schema) => {
            let columns =
                schema.fields().iter().map(|field| vec![field.name().clone(), field.data_type().to_string()]);
            write_grid(&["column", "type"], 2, columns, usize::MAX, out)?;
        }
        Err(refusal) => writeln!(out, "\nNot every column can be read: {}", printable(&refusal.to_string()))?,
    }
    let header = ["snapshot", "committed (UTC)", "kind", "schema", "records"];
    write_grid(&header, 3, snapshots.iter().rev().map(snapshot_row), SNAPSHOTS_SHOWN, out)?;
    let header = ["partition", "bucket", "level", "files", "records", "size", "deleted"];
    write_grid(
        &header,
        1,
        files.chunk_by(DataFile::shares_bucket_with).flat_map(level_rows),
        BUCKETS_SHOWN,
        out,
    )
}

/// Writers have been known to leave their credentials among a table's options.
fn shown<'a>(name: &str, value: &'a str) -> &'a str {
    let name = name.to_lowercase().replace(['-', '_', '.'], "");
    let is_secret =
        ["secret", "password", "token", "accesskey", "accountkey"].iter().any(|word| name.contains(word));
    if is_secret { "(hidden)" } else { value }
}

fn snapshot_row(snapshot: &SnapshotSummary) -> Vec<String> {
    let time = timestamp_ms_to_datetime(snapshot.time_millis).map(|time| time.to_string());
    let records = snapshot.records.and_then(|records| records.try_into().ok()).map(count);
    let (id, schema) = (snapshot.id.to_string(), snapshot.schema_id.to_string());
    vec![id, time.unwrap_or_default(), snapshot.kind.clone(), schema, records.unwrap_or_default()]
}

fn level_rows(bucket: &[DataFile]) -> Vec<Vec<String>> {
    let mut levels: BTreeMap<_, Vec<_>> = BTreeMap::new();
    bucket.iter().for_each(|file| levels.entry(file.level()).or_default().push(file));
    let number = if bucket[0].bucket() < 0 { "postponed".to_owned() } else { bucket[0].bucket().to_string() };
    let place = |level: i32| {
        [bucket[0].partition().trim_end_matches('/').to_owned(), number.clone(), level.to_string()]
    };
    levels.into_iter().map(|(level, files)| [&place(level)[..], &totals(&files)].concat()).collect()
}

/// The files, their records, their size and the deleted share of their records.
fn totals(files: &[&DataFile]) -> [String; 4] {
    let sum = |amount: fn(&DataFile) -> Option<u64>| {
        files.iter().try_fold(0_u64, |sum, file| sum.checked_add(amount(file)?))
    };
    let (records, bytes) =
        (sum(|file| Some(file.rows())).unwrap_or(0), sum(|file| Some(file.size())).unwrap_or(0));
    let deleted = sum(DataFile::deleted_rows).map_or("some".to_owned(), |deleted| percent(deleted, records));
    [count(files.len() as u64), count(records), size(bytes), deleted]
}

fn write_grid(
    header: &[&str],
    text_columns: usize,
    rows: impl Iterator<Item = Vec<String>>,
    most: usize,
    out: &mut impl Write,
) -> Result<()> {
    let mut rows = rows.map(|row| row.iter().map(|cell| printable(cell).into_owned()).collect());
    let lines: Vec<Vec<_>> = [header.iter().map(|&title| title.to_owned()).collect()]
        .into_iter()
        .chain(rows.by_ref().take(most))
        .collect();
    let grid = Grid::fitting(&lines, |column| column >= text_columns);
    writeln!(out)?;
    lines.iter().try_for_each(|line| writeln!(out, "{}", grid.line(line, "  ").trim_end()))?;
    match rows.count() {
        0 => Ok(()),
        more => Ok(writeln!(out, "and {} more", count(more as u64))?),
    }
}
