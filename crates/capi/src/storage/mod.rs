//! Storages and their settings.

mod file_system;
mod keys;
pub(crate) mod source;
mod warnings;

use std::mem::MaybeUninit;
use std::time::Duration;

use pagehop::{Keys, Result, Storage, StorageOptions};

use crate::arguments::{PagehopText, required};
use crate::call;
use crate::error::PagehopError;

/// The settings of a storage. A function that fails leaves them as they were.
#[derive(Default)]
pub struct PagehopStorageOptions {
    settings: StorageOptions,
    /// Apart from the settings, since a source needs them too.
    keys: Keys,
}

/// The way to local files, object stores and the engine's file systems. It has the connections and the cache, so
/// make one and keep it.
pub struct PagehopStorage {
    pub(crate) storage: Storage,
    pub(crate) keys: Keys,
}

fn change(
    options: Option<&mut PagehopStorageOptions>,
    edit: impl FnOnce(StorageOptions) -> Result<StorageOptions>,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        // The edit is made even if `options` is missing, since it may have a context to take over.
        let current = options.as_ref().map(|options| options.settings.clone());
        let edited = edit(current.unwrap_or_default())?;
        required(options, "`options`")?.settings = edited;
        Ok(())
    })
}

/// Makes the default settings.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_storage_options_new(
    out: Option<&mut MaybeUninit<*mut PagehopStorageOptions>>,
) -> Option<Box<PagehopError>> {
    call::create(out, || Ok(PagehopStorageOptions::default()))
}

/// Configures the service behind URLs, by OpenDAL's names, such as "endpoint", or by Paimon's or Hadoop's.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_storage_options_set(
    options: Option<&mut PagehopStorageOptions>,
    name: PagehopText,
    value: PagehopText,
) -> Option<Box<PagehopError>> {
    change(options, |settings| Ok(settings.set(name.read("`name`")?, value.read("`value`")?)))
}

/// The memory for the footers, manifests, indexes and pages that scans share; 128 MiB by default.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_storage_options_set_cache_size(
    options: Option<&mut PagehopStorageOptions>,
    bytes: u64,
) -> Option<Box<PagehopError>> {
    change(options, |settings| Ok(settings.cache_size(bytes)))
}

/// The most requests in flight, over all scans; 64 by default.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_storage_options_set_connections(
    options: Option<&mut PagehopStorageOptions>,
    count: usize,
) -> Option<Box<PagehopError>> {
    change(options, |settings| Ok(settings.connections(count)))
}

/// How long a store or a mounted file system may stay silent; 10 seconds by default.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_storage_options_set_timeout(
    options: Option<&mut PagehopStorageOptions>,
    millis: u64,
) -> Option<Box<PagehopError>> {
    change(options, |settings| Ok(settings.timeout(Duration::from_millis(millis))))
}

/// How often to try again after a timeout or a store's temporary error; 8 times by default, and after a timeout
/// at most 3.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_storage_options_set_retries(
    options: Option<&mut PagehopStorageOptions>,
    count: u32,
) -> Option<Box<PagehopError>> {
    change(options, |settings| Ok(settings.retries(count)))
}

/// Ownership: frees `options`. Their storages go on. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_storage_options_free(options: Option<Box<PagehopStorageOptions>>) {
    call::free(options);
}

/// Makes a storage. `options` may be NULL for the defaults. Nothing is contacted until a file is opened.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_storage_new(
    options: Option<&PagehopStorageOptions>,
    out: Option<&mut MaybeUninit<*mut PagehopStorage>>,
) -> Option<Box<PagehopError>> {
    call::create(out, || {
        let defaults = PagehopStorageOptions::default();
        let options = options.unwrap_or(&defaults);
        let settings = options.settings.clone().keys(options.keys.clone());
        Ok(PagehopStorage { storage: Storage::new(settings), keys: options.keys.clone() })
    })
}

/// Ownership: frees `storage`. Its files, tables and scans go on. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_storage_free(storage: Option<Box<PagehopStorage>>) {
    call::free(storage);
}
