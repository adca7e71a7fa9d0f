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
    match decoder.integer::<i64>(shape)? {
        version if version == known => Ok(()),
        version => Err(Error::unsupported(format_args!("version {version}"))),
    }
}

fn read_is_add(decoder: &mut Decoder, shape: &Shape) -> Result<bool> {
    match decoder.integer::<i64>(shape)? {
        0 => Ok(true),
        1 => Ok(false),
        kind => Err(Error::unsupported(format_args!("entry kind {kind}"))),
    }
}

fn read_stats(decoder: &mut Decoder, shape: &Shape, stats: &mut Stats) -> Result<()> {
    let count =
        |decoder: &mut Decoder, item: Option<&Shape>| item.map_or(Ok(-1), |item| decoder.integer(item));
    decoder.record(shape, |decoder, name, shape| {
        match name {
            Name::MinValues => stats.min = decoder.bytes(shape)?.into(),
            Name::MaxValues => stats.max = decoder.bytes(shape)?.into(),
            Name::NullCounts => stats.null_counts = decoder.array(shape, count)?.into(),
            _ => decoder.skip(shape)?,
        }
        Ok(())
    })?;
    Ok(())
}

#[cfg(test)]
mod tests;
