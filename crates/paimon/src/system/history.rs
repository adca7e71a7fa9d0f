//! `$snapshots`, `$tags` and `$branches`.

use std::io;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use chrono::NaiveDate;
use futures::{StreamExt, TryStreamExt, future, try_join};
use pagehop_base::{Error, Result};
use pagehop_dataset::BoundFilter;
use pagehop_paimon_format::Snapshot;
use pagehop_predicate::Key;
use pagehop_storage::{Files, Location};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::definition::ColumnType::{BigInt, Text, Timestamp};
use super::definition::{Column, Definition, Records, Source, once_read};
use crate::error::ErrorLocation;
use crate::history::CONCURRENT_READS;
use crate::state::State;

pub(super) static SNAPSHOTS: Definition<Stored<Commit>> = Definition {
    name: "snapshots",
    columns: &[
        Column::required("snapshot_id", BigInt, |row| Ok(row.snapshot.id.into())),
        Column::required("schema_id", BigInt, |row| Ok(row.snapshot.schema_id.into())),
        Column::required("commit_user", Text, |row| Ok(row.more.commit_user.as_str().into())),
        Column::required("commit_identifier", BigInt, |row| Ok(row.more.commit_identifier.into())),
        Column::required("commit_kind", Text, |row| Ok(row.snapshot.commit_kind.as_str().into())),
        Column::required("commit_time", Timestamp, |row| Ok(row.snapshot.time_millis.into())),
        Column::required("base_manifest_list", Text, |row| {
            Ok(row.snapshot.base_manifest_list.as_str().into())
        }),
        Column::required("delta_manifest_list", Text, |row| {
            Ok(row.snapshot.delta_manifest_list.as_str().into())
        }),
        Column::nullable("changelog_manifest_list", Text, |row| {
            Ok(row.snapshot.changelog_manifest_list.as_deref().into())
        }),
        Column::nullable("total_record_count", BigInt, |row| Ok(row.snapshot.total_record_count.into())),
        Column::nullable("delta_record_count", BigInt, |row| Ok(row.more.delta_record_count.into())),
        Column::nullable("changelog_record_count", BigInt, |row| Ok(row.more.changelog_record_count.into())),
        Column::nullable("watermark", BigInt, |row| Ok(row.more.watermark.into())),
        Column::nullable("next_row_id", BigInt, |row| Ok(row.more.next_row_id.into())),
        Column::nullable("operation", Text, |row| Ok(row.more.operation.as_deref().into())),
        Column::nullable("writer_version", Text, |row| Ok(row.more.writer_version.as_deref().into())),
    ],
    records: snapshots,
};

pub(super) static TAGS: Definition<Stored<Tag>> = Definition {
    name: "tags",
    columns: &[
        Column::required("tag_name", Text, |row| Ok(row.name.as_str().into())),
        Column::required("snapshot_id", BigInt, |row| Ok(row.snapshot.id.into())),
        Column::required("schema_id", BigInt, |row| Ok(row.snapshot.schema_id.into())),
        Column::required("commit_time", Timestamp, |row| Ok(row.snapshot.time_millis.into())),
        Column::nullable("record_count", BigInt, |row| Ok(row.snapshot.total_record_count.into())),
        Column::nullable("create_time", Timestamp, |row| Ok(row.created_millis()?.into())),
        Column::nullable("time_retained", Text, |row| Ok(row.time_retained()?.into())),
    ],
    records: tags,
};

pub(super) static BRANCHES: Definition<Branch> = Definition {
    name: "branches",
    columns: &[
        Column::required("branch_name", Text, |row| Ok(row.name.as_str().into())),
        Column::nullable("create_time", Timestamp, |row| Ok(row.created_millis.into())),
    ],
    records: |source| once_read(branches(source)),
};

/// The file of a snapshot or tag.
pub(super) struct Stored<T> {
    /// What follows `snapshot-` or `tag-`.
    name: String,
    location: Location,
    snapshot: Snapshot,
    /// What it says beyond what a scan needs.
    more: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Commit {
    commit_user: String,
    #[serde(default)]
    commit_identifier: i64,
    delta_record_count: Option<i64>,
    changelog_record_count: Option<i64>,
    watermark: Option<i64>,
    next_row_id: Option<i64>,
    operation: Option<String>,
    writer_version: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tag {
    /// Year, month, day, hour and minute, then second and nanosecond unless they are zero.
    tag_create_time: Option<Vec<u32>>,
    /// In seconds.
    tag_time_retained: Option<f64>,
}

pub(super) struct Branch {
    name: String,
    created_millis: Option<i64>,
}

fn snapshots(source: Arc<Source>) -> Records<Stored<Commit>> {
    let listing = source.clone();
    let names = once_read(async move {
        let mut ids = listing.history().ids("snapshot").await?;
        ids.retain(|&id| listing.may_want("snapshot_id", &Key::int(id)));
        Ok(ids.into_iter().map(|id| id.to_string()))
    });
    read_each(source, "snapshot", names)
}

fn tags(source: Arc<Source>) -> Records<Stored<Tag>> {
    let listing = source.clone();
    let names = once_read(async move {
        let mut names = names_in(&listing.files, &listing.table.branch, "tag", false).await?;
        names.retain(|name| listing.may_want("tag_name", &Key::Bytes(name.clone().into_bytes())));
        Ok(names)
    });
    read_each(source, "tag", names)
}

async fn branches(source: Arc<Source>) -> Result<Vec<Branch>> {
    let root = &source.table.root;
    let mut branches = Vec::new();
    for name in names_in(&source.files, root, "branch", true).await? {
        // Java takes the time at which the folder was last changed. An object store has no folders.
        let folder = root.join(&format!("branch/branch-{name}"));
        let changed =
            source.files.local_path(&folder)?.and_then(|path| path.metadata().ok()?.modified().ok());
        let since_1970 = changed.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        branches.push(Branch { name, created_millis: since_1970.map(|time| time.as_millis() as i64) });
    }
    Ok(branches)
}

/// Each tag with its snapshot's id, and the branches.
pub(crate) async fn tags_and_branches(
    table: &Arc<State>,
    files: &Files,
) -> Result<(Vec<(String, i64)>, Vec<String>)> {
    let source = Source { table: table.clone(), files: files.clone(), filter: BoundFilter::default() };
    let tags = tags(Arc::new(source)).map_ok(|tag| (tag.name, tag.snapshot.id)).try_collect();
    try_join!(tags, names_in(files, &table.root, "branch", true))
}

/// The names of the files or folders `kind/kind-NAME`, sorted.
async fn names_in(files: &Files, folder: &Location, kind: &str, are_folders: bool) -> Result<Vec<String>> {
    let folder = folder.join(kind);
    let mut names = Vec::new();
    for entry in files.list(&folder).await.at(&folder)? {
        if entry.size.is_none() == are_folders
            && let Some(name) = entry.name.strip_prefix(kind).and_then(|rest| rest.strip_prefix('-'))
        {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

/// Reads the files `kind/kind-NAME`. One that has expired since it was listed is left out.
fn read_each<T: DeserializeOwned + Send + 'static>(
    source: Arc<Source>,
    kind: &'static str,
    names: Records<String>,
) -> Records<Stored<T>> {
    let read = move |name: String| {
        let files = source.files.clone();
        let location = source.table.branch.join(&format!("{kind}/{kind}-{name}"));
        async move {
            let bytes = match files.read(&location).await {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                outcome => outcome.at(&location)?,
            };
            let snapshot = Snapshot::parse(&bytes).at(&location)?;
            let bad = |error| Error::corrupt(format!("bad {kind}: {error}"));
            let more = serde_json::from_slice(&bytes).map_err(bad).at(&location)?;
            Ok(Some(Stored { name, location, snapshot, more }))
        }
    };
    names.map_ok(read).try_buffered(CONCURRENT_READS).try_filter_map(future::ok).boxed()
}

impl Stored<Tag> {
    fn created_millis(&self) -> Result<Option<i64>> {
        let Some(parts) = &self.more.tag_create_time else { return Ok(None) };
        match millis_of(parts) {
            Some(millis) => Ok(Some(millis)),
            None => Err(Error::corrupt(format!("{parts:?} is no date and time"))).at(&self.location),
        }
    }

    fn time_retained(&self) -> Result<Option<String>> {
        let Some(seconds) = self.more.tag_time_retained else { return Ok(None) };
        match Duration::try_from_secs_f64(seconds) {
            Ok(duration) => Ok(Some(duration_text(duration))),
            Err(_) => Err(Error::corrupt(format!("{seconds} seconds is no duration"))).at(&self.location),
        }
    }
}

fn millis_of(parts: &[u32]) -> Option<i64> {
    let (&[year, month, day, hour, minute], rest) = parts.split_first_chunk()?;
    let second = rest.first().copied().unwrap_or(0);
    let nanos = rest.get(1).copied().unwrap_or(0);
    let date = NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day)?;
    Some(date.and_hms_nano_opt(hour, minute, second, nanos)?.and_utc().timestamp_millis())
}

/// As Java prints it, such as `PT36H5.25S`. The digits below a microsecond are a float's rounding error.
fn duration_text(duration: Duration) -> String {
    let micros = (duration.as_nanos() + 500) / 1000;
    let minutes = micros / 60_000_000;
    let seconds = (micros % 60_000_000) as f64 / 1e6;
    let mut text = String::from("PT");
    if minutes >= 60 {
        text += &format!("{}H", minutes / 60);
    }
    if !minutes.is_multiple_of(60) {
        text += &format!("{}M", minutes % 60);
    }
    if seconds > 0.0 || minutes == 0 {
        text += &format!("{seconds}S");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_spelled_as_in_java() {
        for (seconds, text) in [
            (0.0, "PT0S"),
            (0.001, "PT0.001S"),
            (90.0, "PT1M30S"),
            (86_400.0, "PT24H"),
            (31_536_005.1, "PT8760H5.1S"),
        ] {
            assert_eq!(duration_text(Duration::from_secs_f64(seconds)), text);
        }
    }

    #[test]
    fn a_tags_time_may_leave_out_its_seconds() {
        assert_eq!(millis_of(&[1970, 1, 2, 0, 1]), Some(86_460_000));
        assert_eq!(millis_of(&[1970, 1, 1, 0, 0, 2, 3_999_999]), Some(2003));
        assert_eq!(millis_of(&[1970, 1, 1]), None);
        assert_eq!(millis_of(&[1970, 13, 1, 0, 0]), None);
    }
}
