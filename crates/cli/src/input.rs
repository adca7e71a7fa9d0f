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
    pub(crate) fn open(&self) -> Result<Input> {
        self.open_with(StorageOptions::new())
    }

    pub(crate) fn open_with(&self, options: StorageOptions) -> Result<Input> {
        // A name that is not text can only be a local file's.
        let Some(location) = self.path.to_str() else {
            return Ok(Input::File(ParquetFile::open(&self.path)?));
        };
        let revision = [
            self.snapshot.map(Revision::snapshot),
            self.tag.as_ref().map(Revision::tag),
            self.as_of.map(Revision::as_of),
        ];
        let revision = self
            .branch
            .iter()
            .fold(revision.into_iter().flatten().next().unwrap_or_default(), Revision::on_branch);
        Ok(Input::open_in(&self.storage(options)?, location, &revision).wait()?)
    }

    pub(crate) fn storage(&self, options: StorageOptions) -> Result<Storage> {
        let mut options = self.max_gap.into_iter().fold(options, StorageOptions::max_gap);
        for setting in &self.settings {
            // Not left to clap, whose message would repeat what may be a secret.
            let malformed = || Failure::WrongCall("--store: expected NAME=VALUE".to_owned());
            let (name, value) = setting.split_once('=').ok_or_else(malformed)?;
            options = options.set(name, value);
        }
        Ok(Storage::new(options))
    }
}

fn parse_time(text: &str) -> Result<i64, String> {
    match (text.parse(), Literal::timestamp(text)) {
        (Ok(millis), _) => Ok(millis),
        (_, Ok(Literal::Timestamp(nanos))) => Ok(nanos.div_euclid(1_000_000) as i64),
        _ => Err("expected a time such as \"2026-05-01 12:00:00\", or milliseconds since 1970".to_owned()),
    }
}
