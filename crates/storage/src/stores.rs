//! The stores that are reached under one set of settings.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use crate::client::Client;
use crate::location::Url;
use crate::per_process::PerProcess;
use crate::services::{self, CatalogSettings};
use crate::store::AnyStore;

#[derive(Default)]
pub(crate) struct Stores {
    /// What holds beside the client's own settings.
    pub(crate) from_catalog: CatalogSettings,
    /// By scheme, user and host.
    connected: PerProcess<Mutex<HashMap<String, Arc<dyn AnyStore>>>>,
}

impl Stores {
    pub(crate) fn new(from_catalog: CatalogSettings) -> Self {
        Self { from_catalog, connected: PerProcess::default() }
    }

    /// The store behind a URL, which is set up on first use.
    pub(crate) fn of(&self, url: &Url, client: &Client) -> io::Result<Arc<dyn AnyStore>> {
        let connected = || self.connected.get().lock().unwrap_or_else(PoisonError::into_inner);
        let key = format!("{} {:?} {}", url.scheme, url.user, url.host);
        if let Some(store) = connected().get(&key) {
            return Ok(store.clone());
        }
        // Without the lock, since this reads files and calls the handler of warnings.
        let store = services::connect(url, client, &self.from_catalog)?;
        Ok(connected().entry(key).or_insert(store).clone())
    }
}
