//! The settings of a storage.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use pagehop_crypto::Keys;
use tokio::runtime::Handle;

use crate::Store;
use crate::mount::Mounts;
use crate::store::AnyStore;

type WarningHandler = dyn Fn(&str) + Send + Sync;

/// How a [`Storage`](crate::Storage) reaches and treats object stores.
#[derive(Clone)]
#[must_use]
pub struct StorageOptions {
    pub(crate) store: Option<Arc<dyn AnyStore>>,
    pub(crate) mounts: Mounts,
    pub(crate) settings: BTreeMap<String, String>,
    pub(crate) max_gap: Option<u64>,
    pub(crate) tail_size: u64,
    pub(crate) connections: usize,
    pub(crate) cache_size: u64,
    pub(crate) timeout: Duration,
    pub(crate) retries: u32,
    pub(crate) runtime: Option<Handle>,
    pub(crate) keys: Keys,
    on_warning: Option<Arc<WarningHandler>>,
}

impl Default for StorageOptions {
    fn default() -> Self {
        Self {
            store: None,
            mounts: Mounts::default(),
            settings: BTreeMap::new(),
            max_gap: None,
            tail_size: 64 << 10,
            connections: 64,
            cache_size: 128 << 20,
            timeout: Duration::from_secs(10),
            retries: 8,
            runtime: None,
            keys: Keys::new(),
            on_warning: None,
        }
    }
}

impl StorageOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Finds plain paths in this store, such as an OpenDAL `Operator`, and not on the local disk.
    pub fn store(self, store: impl Store) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// Finds the URLs that begin with `prefix` in this store, which gets what follows the prefix as its path.
    ///
    /// The prefix is a scheme, such as `hdfs`, or a URL of a host or folder, such as `hdfs://namenode:8020`.
    /// The longest one that matches is taken, and comes before pagehop's own service for the scheme.
    pub fn mount(mut self, prefix: &str, store: impl Store) -> Self {
        self.mounts.add(prefix, Arc::new(store));
        self
    }

    /// Configures the service behind URLs, by OpenDAL's names (`endpoint`, `region`, `access_key_id` and
    /// so on) or by Paimon's, Hadoop's or Polars'. An unknown name gets a [warning](Self::on_warning).
    /// What is not set comes from the service's usual environment variables.
    pub fn set(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Joins two reads whenever at most this many bytes lie between them, and never otherwise.
    /// By default, gaps are bridged where that shortens the scan.
    pub fn max_gap(self, bytes: u64) -> Self {
        Self { max_gap: Some(bytes), ..self }
    }

    /// How much of a file's end to fetch in opening it; 64 KiB by default. Enough for the footer and the page
    /// indexes saves a cold lookup one of its three round trips.
    pub fn tail_size(self, bytes: u64) -> Self {
        Self { tail_size: bytes.clamp(8, 8 << 20), ..self }
    }

    /// The most requests in flight, over all scans; 64 by default.
    pub fn connections(self, count: usize) -> Self {
        Self { connections: count.clamp(1, 1 << 16), ..self }
    }

    /// The memory for the footers, manifests, indexes, deletion vectors and pages that scans share; 128 MiB by default.
    pub fn cache_size(self, bytes: u64) -> Self {
        Self { cache_size: bytes, ..self }
    }

    /// How long a store may stay silent, before or within an answer; 10 seconds by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How often to try again after a temporary error; 8 times by default, and at most 3 times after a timeout.
    pub fn retries(self, count: u32) -> Self {
        Self { retries: count, ..self }
    }

    /// Sends requests from this runtime, which needs its timer and I/O drivers, and not from pagehop's own.
    /// Once it is shut down, requests fail. A forked child uses pagehop's own.
    pub fn runtime(self, runtime: Handle) -> Self {
        Self { runtime: Some(runtime), ..self }
    }

    /// The keys of the encrypted Parquet files that are read through the storage, singly or in datasets and tables.
    ///
    /// Its cache holds what they decrypt, so callers with different rights need a storage each.
    pub fn keys(self, keys: Keys) -> Self {
        Self { keys, ..self }
    }

    /// Calls `handler`, from any thread, with each warning: of an unknown setting, say, or of a lost file that
    /// a table's options pass over. Without one, warnings go to `tracing`.
    pub fn on_warning(self, handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_warning: Some(Arc::new(handler)), ..self }
    }

    pub(crate) fn warn(&self, message: &str) {
        match &self.on_warning {
            Some(handler) => handler(message),
            None => tracing::warn!("{message}"),
        }
    }
}

/// Shows the names of settings, but not their values.
impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StorageOptions")
            .field("settings", &self.settings.keys())
            .field("max_gap", &self.max_gap)
            .field("tail_size", &self.tail_size)
            .field("connections", &self.connections)
            .field("cache_size", &self.cache_size)
            .field("timeout", &self.timeout)
            .field("retries", &self.retries)
            .finish_non_exhaustive()
    }
}
