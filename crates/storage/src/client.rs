//! What the calls of one storage share within a process: a runtime, the HTTP clients and a limit on connections.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::per_process::PerProcess;
#[cfg(feature = "transport")]
use crate::services::Clients;
use crate::{StorageOptions, runtime};

pub(crate) struct Client {
    pub(crate) options: StorageOptions,
    process: PerProcess<Process>,
}

struct Process {
    runtime: OnceLock<Handle>,
    connections: Semaphore,
    #[cfg(feature = "transport")]
    http: Arc<Clients>,
    /// Those given so far, since many buckets share one storage's settings.
    warnings: Mutex<HashSet<String>>,
}

impl Process {
    fn new(options: &StorageOptions) -> Self {
        Self {
            runtime: OnceLock::new(),
            connections: Semaphore::new(options.connections),
            #[cfg(feature = "transport")]
            http: Arc::default(),
            warnings: Mutex::default(),
        }
    }
}

impl Client {
    pub(crate) fn new(options: StorageOptions) -> Arc<Self> {
        let mut first = Process::new(&options);
        if let Some(runtime) = &options.runtime {
            first.runtime = runtime.clone().into();
        }
        Arc::new(Self { options, process: PerProcess::new(first) })
    }

    fn process(&self) -> &Process {
        self.process.get_or(|| Process::new(&self.options))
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

    /// All stores share them, so new keys need no new connections.
    #[cfg(feature = "transport")]
    pub(crate) fn http(&self) -> &Arc<Clients> {
        &self.process().http
    }

    #[cfg_attr(not(feature = "transport"), allow(dead_code))]
    pub(crate) fn warn_once(&self, warning: &str) {
        let given = &self.process().warnings;
        let is_new = given.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.to_owned());
        if is_new {
            self.options.warn(warning);
        }
    }
}
