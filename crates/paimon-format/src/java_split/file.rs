//! A data file within a split: a row with the fields of a manifest's `_FILE`, by position.

use bytes::Bytes;

use super::not_negative;
use super::row::Row;
use crate::{ManifestEntry, Result, Stats};

/// The row's fields, in order. Each version of a split has the first few.
const FIELDS: [&str; 21] = [
    "_FILE_NAME",
    "_FILE_SIZE",
    "_ROW_COUNT",
    "_MIN_KEY",
    "_MAX_KEY",
    "_KEY_STATS",
    "_VALUE_STATS",
    "_MIN_SEQUENCE_NUMBER",
    "_MAX_SEQUENCE_NUMBER",
    "_SCHEMA_ID",
    "_LEVEL",
    "_EXTRA_FILES",
    "_CREATION_TIME",
    "_DELETE_ROW_COUNT",
    "_EMBEDDED_FILE_INDEX",
    "_FILE_SOURCE",
    "_VALUE_STATS_COLS",
    "_EXTERNAL_PATH",
    "_FIRST_ROW_ID",
    "_WRITE_COLS",
    "_WRITE_COLS_SEQUENCES",
];

const STATS_FIELDS: [&str; 3] = ["_MIN_VALUES", "_MAX_VALUES", "_NULL_COUNTS"];

fn field_count(version: i32) -> usize {
    match version {
        1 => 15,
        2 => 16,
        3 | 4 => 17,
        5 | 6 => 18,
        7 => 19,
        8 => 20,
        9 => 21,
        _ => unreachable!("the version has been checked"),
    }
}

/// `in_bucket` has what the split says of all its files.
pub(super) fn read_file(bytes: &Bytes, version: i32, in_bucket: &ManifestEntry) -> Result<ManifestEntry> {
    let row = Row::new(bytes.clone(), &FIELDS[..field_count(version)])?;
    let stats_columns = row.optional("_VALUE_STATS_COLS", |field| field.texts())?;
    Ok(ManifestEntry {
        name: row.required("_FILE_NAME", |field| field.text())?,
        size: row.required("_FILE_SIZE", |field| not_negative(field.long()))?,
        row_count: row.required("_ROW_COUNT", |field| not_negative(field.long()))?,
        min_key: row.required("_MIN_KEY", |field| field.bytes())?.into(),
        max_key: row.required("_MAX_KEY", |field| field.bytes())?.into(),
        key_stats: row.required("_KEY_STATS", |field| read_stats(field.bytes()?))?,
        value_stats: row.required("_VALUE_STATS", |field| read_stats(field.bytes()?))?,
        value_stats_columns: stats_columns.map(Into::into),
        min_sequence: row.required("_MIN_SEQUENCE_NUMBER", |field| Ok(field.long()))?,
        max_sequence: row.required("_MAX_SEQUENCE_NUMBER", |field| Ok(field.long()))?,
        schema_id: row.required("_SCHEMA_ID", |field| Ok(field.long()))?,
        level: row.required("_LEVEL", |field| Ok(field.int()))?,
        extra_files: row.required("_EXTRA_FILES", |field| field.texts())?,
        retract_count: row.optional("_DELETE_ROW_COUNT", |field| not_negative(field.long()))?,
        embedded_index: row.optional("_EMBEDDED_FILE_INDEX", |field| field.bytes())?,
        external_path: row.optional("_EXTERNAL_PATH", |field| field.text())?,
        write_columns: row.optional("_WRITE_COLS", |field| field.texts())?.map(Into::into),
        first_row_id: row.optional("_FIRST_ROW_ID", |field| Ok(field.long()))?,
        ..in_bucket.clone()
    })
}

fn read_stats(bytes: Bytes) -> Result<Stats> {
    const UNKNOWN: i64 = -1;
    let row = Row::new(bytes, &STATS_FIELDS)?;
    let null_counts = row.optional("_NULL_COUNTS", |field| field.longs(UNKNOWN))?;
    Ok(Stats {
        min: row.required("_MIN_VALUES", |field| field.bytes())?.into(),
        max: row.required("_MAX_VALUES", |field| field.bytes())?.into(),
        null_counts: null_counts.unwrap_or_default().into(),
    })
}
