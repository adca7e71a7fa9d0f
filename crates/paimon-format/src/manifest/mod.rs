//! The three kinds of file under `manifest/`, and the fields they share.

mod entry;
mod index;
mod list;

pub use entry::{ManifestEntry, read_manifest};
pub use index::{DeletionEntry, read_index_manifest};
pub use list::{ManifestMeta, read_manifest_list};

use crate::avro::{Decoder, Name, Schema};
use crate::{Error, Result, Stats};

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
