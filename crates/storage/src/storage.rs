//! From locations to open files.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

use bytes::Bytes;
use pagehop_base::Fetched;

use crate::cache::Cache;
use crate::local::{self, LocalFile};
use crate::location::percent_decoded;
use crate::object::Access;
use crate::remote::{Link, Remote};
use crate::store::AnyStore;
use crate::{Account, Entry, Location, Object, Stat, StorageOptions, runtime, services};

/// The way to local files and object stores. Clones share connections and the cache, so make one and keep it.
#[derive(Clone)]
pub struct Storage(Arc<Shared>);

struct Shared {
    link: Arc<Link>,
    cache: Option<Cache>,
    /// By scheme, user and host.
    stores: Mutex<HashMap<String, Arc<dyn AnyStore>>>,
}

impl Storage {
    /// Nothing is contacted until a file is opened.
    pub fn new(options: StorageOptions) -> Self {
        let cache = (options.cache_size > 0).then(|| Cache::new(options.cache_size));
        Self(Arc::new(Shared { link: Arc::new(Link::new(options)), cache, stores: Mutex::default() }))
    }

    /// Lists the files and folders directly within a folder, by name. A missing folder has none.
    pub async fn list(&self, folder: impl Into<Location>) -> io::Result<Vec<Entry>> {
        let folder = folder.into();
        let listed = Files::new(self, Arc::default()).list(&folder).await;
        listed.map_err(|error| io::Error::new(error.kind(), format!("{folder}: {error}")))
    }
}

impl Default for Storage {
    fn default() -> Self {
        Self::new(StorageOptions::default())
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Storage").field(&self.0.link.options).finish()
    }
}

/// A storage as one scan uses it, with all that it does counted on one account.
#[derive(Clone, Debug)]
pub struct Files {
    storage: Storage,
    account: Arc<Account>,
}

enum Place {
    Local(PathBuf),
    Remote(Arc<Remote>),
}

impl Files {
    /// Counts on `account`.
    pub fn new(storage: &Storage, account: Arc<Account>) -> Self {
        Self { storage: storage.clone(), account }
    }

    /// The storage.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// What has been counted.
    pub fn account(&self) -> &Arc<Account> {
        &self.account
    }

    /// Whether `location` is on the local disk.
    pub fn is_local(&self, location: &Location) -> bool {
        location.url().map_or(self.storage.0.link.options.store.is_none(), |url| url.scheme == "file")
    }

    /// The same place, named so that another process finds it whatever its working folder.
    pub fn absolute(&self, location: &Location) -> io::Result<Location> {
        Ok(match self.is_local(location).then(|| self.find(location)).transpose()? {
            Some(Place::Local(path)) => std::path::absolute(path)?.as_path().into(),
            _ => location.clone(),
        })
    }

    /// Opens a file. What had to be read for that, which is its tail, comes with it.
    pub async fn open(&self, location: &Location) -> io::Result<(Object, Fetched)> {
        self.open_with(location, None).await
    }

    /// All of a file's bytes.
    pub async fn read(&self, location: &Location) -> io::Result<Bytes> {
        const MIN_FIRST_READ: u64 = 64 << 10;
        const MAX_FIRST_READ: u64 = 8 << 20;
        let (object, fetched) = self
            .open_with(location, Some(location.size.unwrap_or(0).clamp(MIN_FIRST_READ, MAX_FIRST_READ)))
            .await?;
        object.read(0..object.size(), fetched, &self.account).await
    }

    /// Some of a file's bytes, in one request if it is immutable and its size is known.
    pub async fn read_range(&self, location: &Location, range: Range<u64>) -> io::Result<Bytes> {
        let (object, fetched) = match (self.find(location)?, location.size) {
            (Place::Remote(remote), Some(size)) if location.is_immutable => {
                let (name, stat) = (location.to_string().into(), Arc::new(Stat { size, version: None }));
                (Object { name, stat, access: Access::Remote(remote), shelf: None }, Fetched::default())
            }
            _ => self.open(location).await?,
        };
        object.read(range, fetched, &self.account).await
    }

    /// What `decode` makes of an immutable file, or has made before, along with the memory that it takes.
    pub async fn decoded<T: Send + Sync + 'static, E: From<io::Error>>(
        &self,
        location: &Location,
        decode: impl FnOnce(Bytes) -> Result<(T, usize), E>,
    ) -> Result<Arc<T>, E> {
        let shelf = self.storage.0.cache.as_ref().map(|cache| cache.shelf(location.as_str(), None));
        if let Some(kept) = shelf.as_ref().and_then(|shelf| shelf.get(0..0)) {
            return Ok(kept);
        }
        let (value, len) = decode(self.read(location).await?)?;
        let value = Arc::new(value);
        shelf.inspect(|shelf| shelf.put(0..0, value.clone(), len));
        Ok(value)
    }

    /// Whether there is such a file.
    pub async fn exists(&self, location: &Location) -> io::Result<bool> {
        let found = match self.find(location)? {
            Place::Local(path) => path.metadata().map(drop),
            Place::Remote(remote) => self.stat(&remote).await.map(drop),
        };
        found
            .map(|()| true)
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(false) } else { Err(error) })
    }

    /// What lies directly in a folder, by name.
    pub async fn list(&self, folder: &Location) -> io::Result<Vec<Entry>> {
        let mut entries = match self.find(folder)? {
            Place::Local(path) => local::list(&path)?,
            Place::Remote(remote) => {
                self.call(&remote, |remote, account| async move { remote.list(&account).await }).await?
            }
        };
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// `needed` is how much of the file's end is wanted whatever the cache has.
    async fn open_with(&self, location: &Location, needed: Option<u64>) -> io::Result<(Object, Fetched)> {
        let tail_len = needed.unwrap_or(self.storage.0.link.options.tail_size);
        let (cache, mut fetched) = (self.storage.0.cache.as_ref(), Fetched::default());
        let (access, stat) = match self.find(location)? {
            Place::Local(path) => {
                let file = LocalFile::open(&path)?;
                let stat = file.stat()?;
                (Access::Local(Arc::new(file)), stat)
            }
            Place::Remote(remote) => {
                let by_name = cache.map(|cache| cache.shelf(location.as_str(), None));
                // Of a file seen before, the footer is likely to be cached, and only its version is in doubt.
                let stat = match by_name.as_ref().and_then(|shelf| shelf.get::<Stat>(0..0)) {
                    Some(seen) if location.is_immutable => (*seen).clone(),
                    Some(seen) if seen.version.is_some() && needed.is_none() && seen.size > tail_len => {
                        self.stat(&remote).await?
                    }
                    _ => {
                        let size = location.size;
                        let open = move |remote: Arc<Remote>, account: Arc<Account>| async move {
                            remote.open(size, tail_len, &account).await
                        };
                        let (stat, tail) = self.call(&remote, open).await?;
                        fetched.supply(stat.size - tail.len() as u64, tail);
                        stat
                    }
                };
                by_name.inspect(|shelf| shelf.put(0..0, Arc::new(stat.clone()), location.as_str().len()));
                (Access::Remote(remote), stat)
            }
        };
        if let Some(size) = location.size.filter(|&size| size != stat.size) {
            let cause = format!("the file has {} bytes where {size} are expected", stat.size);
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        let shelf = cache.filter(|_| stat.version.is_some() || location.is_immutable);
        let shelf = shelf.map(|cache| cache.shelf(location.as_str(), Some(&stat)));
        Ok((Object { name: location.to_string().into(), stat: Arc::new(stat), access, shelf }, fetched))
    }

    async fn stat(&self, remote: &Arc<Remote>) -> io::Result<Stat> {
        self.call(remote, |remote, account| async move { remote.stat(&account).await }).await
    }

    async fn call<T: Send + 'static, F: Future<Output = io::Result<T>> + Send + 'static>(
        &self,
        remote: &Arc<Remote>,
        call: impl FnOnce(Arc<Remote>, Arc<Account>) -> F,
    ) -> io::Result<T> {
        runtime::spawn(&remote.link.runtime()?, call(remote.clone(), self.account.clone())).await
    }

    fn find(&self, location: &Location) -> io::Result<Place> {
        let Shared { link, stores, .. } = &*self.storage.0;
        let (store, path) = match (location.url(), &link.options.store) {
            (None, None) => return Ok(Place::Local(location.as_str().into())),
            (None, Some(store)) => (store.clone(), location.as_str().to_owned()),
            (Some(url), _) if url.scheme == "file" => {
                let is_here = matches!(url.host, "" | "localhost");
                let elsewhere = || services::refusal("a file: URL on another host");
                return is_here.then(|| Place::Local(url.local_path())).ok_or_else(elsewhere);
            }
            (Some(url), _) if url.is_web() && url.path.contains('?') => {
                return Err(services::refusal("a URL with a query"));
            }
            (Some(url), _) => {
                let mut stores = stores.lock().unwrap_or_else(PoisonError::into_inner);
                // Connections do not survive a fork.
                let key = format!("{} {} {:?} {}", std::process::id(), url.scheme, url.user, url.host);
                let store = stores
                    .get(&key)
                    .cloned()
                    .map_or_else(|| services::connect(&url, &link.options.settings), Ok)?;
                stores.insert(key, store.clone());
                (store, if url.is_web() { percent_decoded(url.path) } else { url.path.to_owned() })
            }
        };
        Ok(Place::Remote(Arc::new(Remote {
            link: link.clone(),
            store,
            path,
            is_immutable: location.is_immutable,
        })))
    }
}
