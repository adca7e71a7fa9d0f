//! The three kinds of file under `manifest/`, and the fields they share.

mod entry;
mod index;
mod list;

pub use entry::{ManifestEntry, read_manifest};
pub use index::{DeletionEntry, read_index_manifest};
pub use list::{ManifestMeta, read_manifest_list};

use crate::avro::{Decoder, Name, Shape};
use crate::{Error, Result, Stats};

fn check_version(decoder: &mut Decoder, shape: &Shape, known: i64) -> Result<()> {
    let version: i64 = decoder.integer(shape)?;
    if version != known {
        return Err(Error::unsupported(format_args!("version {version}")));
    }
    Ok(())
}

fn read_is_add(decoder: &mut Decoder, shape: &Shape) -> Result<bool> {
    match decoder.integer::<i64>(shape)? {
        0 => Ok(true),
        1 => Ok(false),
        kind => Err(Error::unsupported(format_args!("entry kind {kind}"))),
    }
}

fn read_stats(decoder: &mut Decoder, shape: &Shape, stats: &mut Stats) -> Result<()> {
    decoder.record(shape, |decoder, name, shape| {
        match name {
            Name::MinValues => stats.min = decoder.bytes(shape)?.into(),
            Name::MaxValues => stats.max = decoder.bytes(shape)?.into(),
            Name::NullCounts => stats.null_counts = decoder.array(shape, read_null_count)?.into(),
            _ => decoder.skip(shape)?,
        }
        Ok(())
    })?;
    Ok(())
}

/// A null count that is itself null is unknown, which [`NullCounts`](crate::NullCounts) holds as a negative number.
#[inline]
fn read_null_count(decoder: &mut Decoder, shape: Option<&Shape>) -> Result<i64> {
    match shape {
        Some(shape) => decoder.integer(shape),
        None => Ok(-1),
    }
}

#[cfg(test)]
mod tests;
