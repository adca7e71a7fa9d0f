//! What all scans share: the settings, the stores with their connections, and the cache.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

use crate::cache::{Cache, FileCache};
use crate::location::{Url, percent_decoded};
use crate::remote::{Client, Remote};
use crate::store::AnyStore;
use crate::{Entry, Files, Location, Stat, StorageOptions, services};

/// The way to local files and object stores. Clones share connections and the cache, so make one and keep it.
#[derive(Clone)]
pub struct Storage(Arc<Shared>);

struct Shared {
    client: Arc<Client>,
    cache: Option<Cache>,
    /// By process, scheme, user and host.
    stores: Mutex<HashMap<String, Arc<dyn AnyStore>>>,
}

/// What a [`Location`] stands for in one storage.
pub(crate) enum Resolved {
    Local(PathBuf),
    Remote(Arc<Remote>),
}

impl Storage {
    /// Nothing is contacted until a file is opened.
    pub fn new(options: StorageOptions) -> Self {
        let cache = (options.cache_size > 0).then(|| Cache::new(options.cache_size));
        Self(Arc::new(Shared { client: Arc::new(Client::new(options)), cache, stores: Mutex::default() }))
    }

    /// Lists the files and folders directly within a folder, by name. A missing folder has none.
    pub async fn list(&self, folder: impl Into<Location>) -> io::Result<Vec<Entry>> {
        let folder = folder.into();
        let listed = Files::new(self, Arc::default()).list(&folder).await;
        listed.map_err(|error| io::Error::new(error.kind(), format!("{folder}: {error}")))
    }

    pub(crate) fn options(&self) -> &StorageOptions {
        &self.0.client.options
    }

    /// The cache's entries for one content of a file or, without a `stat`, for its name.
    pub(crate) fn file_cache(&self, location: &Location, stat: Option<&Stat>) -> Option<FileCache> {
        let cache = self.0.cache.as_ref()?;
        Some(cache.for_file(location.as_str(), stat))
    }

    pub(crate) fn resolve(&self, location: &Location) -> io::Result<Resolved> {
        let Some(url) = location.url() else {
            return Ok(match &self.options().store {
                Some(store) => self.remote(store.clone(), location.as_str().to_owned(), location),
                None => Resolved::Local(location.as_str().into()),
            });
        };
        if url.scheme == "file" {
            if !matches!(url.host, "" | "localhost") {
                return Err(services::unsupported("a file: URL on another host"));
            }
            return Ok(Resolved::Local(url.local_path()));
        }
        if url.is_web() && url.path.contains('?') {
            return Err(services::unsupported("a URL with a query"));
        }
        let path = if url.is_web() { percent_decoded(url.path) } else { url.path.to_owned() };
        Ok(self.remote(self.store_of(&url)?, path, location))
    }

    fn remote(&self, store: Arc<dyn AnyStore>, path: String, location: &Location) -> Resolved {
        let client = self.0.client.clone();
        Resolved::Remote(Arc::new(Remote { client, store, path, is_immutable: location.is_immutable }))
    }

    /// The store behind a URL, which is set up on first use.
    fn store_of(&self, url: &Url) -> io::Result<Arc<dyn AnyStore>> {
        let mut stores = self.0.stores.lock().unwrap_or_else(PoisonError::into_inner);
        // Connections do not survive a fork, so each process has its own.
        let key = format!("{} {} {:?} {}", std::process::id(), url.scheme, url.user, url.host);
        if let Some(store) = stores.get(&key) {
            return Ok(store.clone());
        }
        let store = services::connect(url, &self.options().settings)?;
        stores.insert(key, store.clone());
        Ok(store)
    }
}

impl Default for Storage {
    fn default() -> Self {
        Self::new(StorageOptions::default())
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Storage").field(self.options()).finish()
    }
}
