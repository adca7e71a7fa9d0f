//! What the calls of one storage share within a process: a runtime, the stores and a limit on connections.
//!
//! A fork copies none of the threads behind them, and may copy a lock or a permit while it is taken. So a child
//! makes them all anew, and finds them without touching a lock of its parent.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::location::Url;
use crate::store::AnyStore;
use crate::{StorageOptions, runtime, services};

pub(crate) struct Client {
    pub(crate) options: StorageOptions,
    /// The process that made the storage.
    first: Process,
}

struct Process {
    id: u32,
    runtime: OnceLock<Handle>,
    connections: Semaphore,
    /// By scheme, user and host.
    stores: Mutex<HashMap<String, Arc<dyn AnyStore>>>,
    /// Those given so far, since many buckets share one storage's settings.
    warnings: Mutex<HashSet<String>>,
    /// Set only in the memory of a forked child.
    child: OnceLock<Box<Self>>,
}

impl Process {
    fn new(options: &StorageOptions) -> Self {
        Self {
            id: std::process::id(),
            runtime: OnceLock::new(),
            connections: Semaphore::new(options.connections),
            stores: Mutex::default(),
            warnings: Mutex::default(),
            child: OnceLock::new(),
        }
    }
}

impl Client {
    pub(crate) fn new(options: StorageOptions) -> Self {
        let mut first = Process::new(&options);
        if let Some(runtime) = &options.runtime {
            first.runtime = runtime.clone().into();
        }
        Self { options, first }
    }

    fn process(&self) -> &Process {
        let id = std::process::id();
        let mut process = &self.first;
        while process.id != id {
            process = process.child.get_or_init(|| Box::new(Process::new(&self.options)));
        }
        process
    }

    pub(crate) fn runtime(&self) -> io::Result<Handle> {
        let slot = &self.process().runtime;
        if let Some(runtime) = slot.get() {
            return Ok(runtime.clone());
        }
        let shared = runtime::shared()?;
        Ok(slot.get_or_init(|| shared).clone())
    }

    /// Has a permit for each request that may be in flight.
    pub(crate) fn connections(&self) -> &Semaphore {
        &self.process().connections
    }

    /// The store behind a URL, which is set up on first use.
    pub(crate) fn store_of(&self, url: &Url) -> io::Result<Arc<dyn AnyStore>> {
        let stores = || self.process().stores.lock().unwrap_or_else(PoisonError::into_inner);
        let key = format!("{} {:?} {}", url.scheme, url.user, url.host);
        if let Some(store) = stores().get(&key) {
            return Ok(store.clone());
        }
        // Without the lock, since this reads files and calls the handler of warnings.
        let store = services::connect(url, &self.options.settings, &|warning| self.warn_once(warning))?;
        Ok(stores().entry(key).or_insert(store).clone())
    }

    fn warn_once(&self, warning: &str) {
        let given = &self.process().warnings;
        let is_new = given.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.to_owned());
        if is_new {
            self.options.warn(warning);
        }
    }
}
