//! What all scans share: the settings, the stores with their connections, and the cache.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use pagehop_base::{Cache, FileCache};

use crate::client::Client;
use crate::remote::{Remote, Route};
use crate::store::unsupported;
use crate::stores::Stores;
use crate::vending::Vending;
use crate::{Entry, Files, Location, Stat, StorageOptions, services};

/// The way to local files and object stores. Clones share connections and the cache, so make one and keep it.
#[derive(Clone)]
pub struct Storage(pub(crate) Arc<Shared>);

#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) client: Arc<Client>,
    pub(crate) cache: Option<Cache>,
    /// Keeps apart what storages with different keys put in one cache.
    pub(crate) cache_scope: Arc<str>,
    pub(crate) stores: Arc<Stores>,
    /// If there is one, its stores are used in place of those.
    pub(crate) vending: Option<Arc<Vending>>,
    pub(crate) attachment: Option<Arc<dyn Any + Send + Sync>>,
}

pub(crate) fn new_cache(options: &StorageOptions) -> Option<Cache> {
    (options.cache_size > 0).then(|| Cache::new(options.cache_size))
}

/// What a [`Location`] stands for in one storage.
pub(crate) enum Resolved {
    Local(PathBuf),
    Remote(Arc<Remote>),
}

impl Storage {
    /// Nothing is contacted until a file is opened.
    pub fn new(options: StorageOptions) -> Self {
        services::warn_of_unknown_settings(&options);
        Self(Arc::new(Shared {
            cache: new_cache(&options),
            client: Client::new(options),
            cache_scope: Arc::default(),
            stores: Arc::default(),
            vending: None,
            attachment: None,
        }))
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

    /// The cache's entries for one content of a file, so that a replaced file misses them. Without a `stat`, they
    /// belong to whatever has that name.
    pub(crate) fn file_cache(&self, location: &Location, stat: Option<&Stat>) -> Option<FileCache> {
        let cache = self.0.cache.as_ref()?;
        Some(cache.for_file((&self.0.cache_scope, location.as_str(), stat)))
    }

    pub(crate) fn cache(&self) -> Option<&Cache> {
        self.0.cache.as_ref()
    }

    pub(crate) fn resolve(&self, location: &Location) -> io::Result<Resolved> {
        if let Some((store, path)) = self.options().mounts.find(location) {
            return Ok(Resolved::Remote(self.remote(Route::Given(store.clone()), path, location)));
        }
        let Some(url) = location.url() else {
            return Ok(match &self.options().store {
                Some(store) => {
                    Resolved::Remote(self.remote(Route::Given(store.clone()), location.as_str(), location))
                }
                None => Resolved::Local(location.as_str().into()),
            });
        };
        if url.scheme == "file" {
            if !matches!(url.host, "" | "localhost") {
                return Err(unsupported("a file: URL on another host"));
            }
            return Ok(Resolved::Local(url.local_path()));
        }
        if url.is_web() && url.path.contains('?') {
            return Err(unsupported("a URL with a query"));
        }
        let route = match &self.0.vending {
            Some(vending) if !url.is_web() => Route::Vended(vending.clone()),
            _ => {
                // A wrong scheme or setting fails here, and not as the failure of some range of bytes.
                self.0.stores.of(&url, &self.0.client)?;
                Route::Configured(self.0.stores.clone())
            }
        };
        Ok(Resolved::Remote(self.remote(route, url.path, location)))
    }

    fn remote(&self, route: Route, path: &str, location: &Location) -> Arc<Remote> {
        Arc::new(Remote {
            client: self.0.client.clone(),
            route,
            location: location.clone(),
            path: path.to_owned(),
        })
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
