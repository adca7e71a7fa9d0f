//! The three kinds of file under `manifest/`, and the fields they share.

mod entry;
mod index;
mod list;

pub use entry::{ManifestEntry, read_listed_manifest, read_manifest};
pub use index::{DeletionEntry, read_index_manifest};
pub use list::{ManifestMeta, read_manifest_list};

use bytes::Bytes;

use crate::avro::{Decoder, Name, Schema, Transcoded, for_each_record};
use crate::{Error, Result, Stats};

/// Each entry names a file of its own, which takes a byte or more however it is compressed.
const ENTRIES_PER_BYTE_MAX: u64 = 2;

/// The records of a manifest, a manifest list or an index manifest.
pub enum ManifestFile {
    /// The bytes of an Avro file.
    Avro(Bytes),
    /// The rows of a file in another format.
    Transcoded(Transcoded),
}

impl From<Bytes> for ManifestFile {
    fn from(file: Bytes) -> Self {
        Self::Avro(file)
    }
}

/// Calls `read` for each record. `listed` is their number, if another file gives it.
fn for_each_entry(
    file: &ManifestFile,
    listed: Option<u64>,
    read: impl FnMut(&mut Decoder, &Schema) -> Result<()>,
) -> Result<()> {
    let len = match file {
        ManifestFile::Avro(bytes) => bytes.len() as u64,
        ManifestFile::Transcoded(rows) => rows.stored_len() as u64,
    };
    let check_count = |count: u64| {
        if let Some(listed) = listed
            && count > listed
        {
            return Err(Error::corrupt(format!(
                "it has at least {count} entries where its list says {listed}"
            )));
        }
        if count > len * ENTRIES_PER_BYTE_MAX {
            return Err(Error::corrupt(format!("it claims more records than {len} bytes can hold")));
        }
        Ok(())
    };
    match file {
        ManifestFile::Avro(bytes) => for_each_record(bytes, check_count, read),
        ManifestFile::Transcoded(rows) => rows.for_each_record(check_count, read),
    }
}

fn check_version(decoder: &mut Decoder, schema: &Schema, known: i64) -> Result<()> {
    let version: i64 = decoder.integer(schema)?;
    if version != known {
        return Err(Error::unsupported(format_args!("version {version}")));
    }
    Ok(())
}

fn read_is_add(decoder: &mut Decoder, schema: &Schema) -> Result<bool> {
    match decoder.integer::<i64>(schema)? {
        0 => Ok(true),
        1 => Ok(false),
        kind => Err(Error::unsupported(format_args!("entry kind {kind}"))),
    }
}

fn read_stats(decoder: &mut Decoder, schema: &Schema, stats: &mut Stats) -> Result<()> {
    decoder.record(schema, |decoder, name, schema| {
        match name {
            Name::MinValues => stats.min = decoder.bytes(schema)?.into(),
            Name::MaxValues => stats.max = decoder.bytes(schema)?.into(),
            Name::NullCounts => stats.null_counts = decoder.array(schema, read_null_count)?.into(),
            _ => decoder.skip(schema)?,
        }
        Ok(())
    })?;
    Ok(())
}

/// A null count that is itself null is unknown, which [`NullCounts`](crate::NullCounts) holds as a negative number.
#[inline]
fn read_null_count(decoder: &mut Decoder, schema: Option<&Schema>) -> Result<i64> {
    match schema {
        Some(schema) => decoder.integer(schema),
        None => Ok(-1),
    }
}

#[cfg(test)]
mod tests;
