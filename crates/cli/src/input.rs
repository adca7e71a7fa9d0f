//! The arguments that say which file or table to open.

use std::path::PathBuf;

use clap::Args;
use pagehop::{Input, Literal, ParquetFile, Revision, Storage, StorageOptions};

use crate::failure::{Failure, Result};
use crate::text::parse_size;

#[derive(Args)]
pub(crate) struct InputArguments {
    /// A Parquet file or a Paimon table's folder: a path, or a URL such as s3://bucket/key
    pub(crate) path: PathBuf,
    /// Read this snapshot of a table
    #[arg(long, value_name = "N", group = "point")]
    snapshot: Option<i64>,
    /// Read the snapshot with this tag
    #[arg(long, value_name = "NAME", group = "point")]
    tag: Option<String>,
    /// Read the table as it was then: "2026-05-01 12:00:00" (UTC, unless an offset follows), or milliseconds since 1970
    #[arg(long, value_name = "TIME", group = "point", value_parser = parse_time)]
    as_of: Option<i64>,
    /// Read this branch of a table
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Join requests to an object store that are at most this far apart [default: where that is quicker]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_gap: Option<u64>,
    /// A setting of the object store, by OpenDAL's name, such as region=eu-west-1; may be repeated
    #[arg(long = "store", value_name = "NAME=VALUE")]
    settings: Vec<String>,
}

impl InputArguments {
    pub(crate) fn open(&self, storage: &Storage) -> Result<Input> {
        // A name that is not text can only be a local file's.
        let Some(location) = self.path.to_str() else {
            return Ok(Input::File(ParquetFile::open(&self.path)?));
        };
        Ok(Input::open_in(storage, location, &self.revision()).wait()?)
    }

    /// A storage with `options` and what the flags add to them.
    pub(crate) fn storage(&self, mut options: StorageOptions) -> Result<Storage> {
        if let Some(bytes) = self.max_gap {
            options = options.max_gap(bytes);
        }
        for setting in &self.settings {
            // Not left to clap, whose message would repeat what may be a secret.
            let Some((name, value)) = setting.split_once('=') else {
                return Err(Failure::WrongCall("--store: expected NAME=VALUE".to_owned()));
            };
            options = options.set(name, value);
        }
        Ok(Storage::new(options))
    }

    fn revision(&self) -> Revision {
        let revision = if let Some(id) = self.snapshot {
            Revision::snapshot(id)
        } else if let Some(name) = &self.tag {
            Revision::tag(name)
        } else if let Some(millis) = self.as_of {
            Revision::as_of(millis)
        } else {
            Revision::latest()
        };
        match &self.branch {
            Some(name) => revision.on_branch(name),
            None => revision,
        }
    }
}

/// Reads a time as milliseconds since 1970.
fn parse_time(text: &str) -> Result<i64, &'static str> {
    if let Ok(millis) = text.parse() {
        return Ok(millis);
    }
    if let Ok(Literal::Timestamp(nanos)) = Literal::timestamp(text) {
        return Ok(nanos.div_euclid(1_000_000) as i64);
    }
    Err("expected a time such as \"2026-05-01 12:00:00\", or milliseconds since 1970")
}
