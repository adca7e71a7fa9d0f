//! The flags that say how to reach object stores.

use clap::Args;
use pagehop::{Storage, StorageOptions};

use crate::failure::{Failure, Result, warn};
use crate::text::parse_size;

#[derive(Args)]
pub(crate) struct StoreArguments {
    /// Join requests to an object store that are at most this far apart [default: where that is quicker]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_gap: Option<u64>,
    /// A setting of the object store, such as region=eu-west-1 or s3.access-key=KEY; may be repeated
    #[arg(long = "store", value_name = "NAME=VALUE")]
    settings: Vec<String>,
}

impl StoreArguments {
    /// A storage with `options` and what the flags add to them.
    pub(crate) fn storage(&self, mut options: StorageOptions) -> Result<Storage> {
        if let Some(bytes) = self.max_gap {
            options = options.max_gap(bytes);
        }
        for setting in &self.settings {
            let (name, value) = parse_setting("--store", setting)?;
            options = options.set(name, value);
        }
        Ok(Storage::new(options.on_warning(warn)))
    }
}

/// Not left to clap, whose message would repeat what may be a secret.
pub(crate) fn parse_setting<'a>(flag: &str, setting: &'a str) -> Result<(&'a str, &'a str)> {
    setting.split_once('=').ok_or_else(|| Failure::WrongCall(format!("{flag}: expected NAME=VALUE")))
}
