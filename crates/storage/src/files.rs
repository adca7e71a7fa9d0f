//! Opening, reading and listing, with the traffic counted for one scan.
//!
//! The futures are boxed, since an `async fn` would be compiled again in each crate that awaits it.

use std::any::Any;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use pagehop_base::{Cache, Fetched, WHOLE_FILE};
use pagehop_crypto::Keys;

use crate::local::{self, LocalFile, if_found};
use crate::object::Access;
use crate::remote::Remote;
use crate::storage::Resolved;
use crate::store::not_a_file;
use crate::{Account, Entry, Location, Object, Stat, Storage, runtime};

/// Reading a whole file starts with a request for this much of its end, which is all of most metadata files.
const MIN_FIRST_READ: u64 = 64 << 10;
/// If the file is known to be larger, the first request takes more, up to this.
const MAX_FIRST_READ: u64 = 8 << 20;

/// A storage as one scan uses it, with all that it does counted on one account.
#[derive(Clone, Debug)]
pub struct Files {
    storage: Storage,
    account: Arc<Account>,
}

/// A file or folder within a folder, with as much as its listing tells at no further cost.
#[derive(Clone, Debug)]
pub struct Child {
    /// Its name, without any slash.
    pub name: String,
    /// A file's size, which only an object store lists.
    pub size: Option<u64>,
    /// Whether it is a folder, or a link to one.
    pub is_folder: bool,
    /// Whether it is a symbolic link.
    pub is_link: bool,
    /// Whether it is a pipe, socket or device, which might never answer if it were opened.
    pub is_special: bool,
}

impl From<Entry> for Child {
    fn from(entry: Entry) -> Self {
        let is_folder = entry.size.is_none();
        Self { name: entry.name, size: entry.size, is_folder, is_link: false, is_special: false }
    }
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

    /// The storage's cache, if it has one.
    pub fn cache(&self) -> Option<&Cache> {
        self.storage.cache()
    }

    /// What has been [attached](crate::with_attachment) to the storage, if it is of this type.
    pub fn attachment<T: Any>(&self) -> Option<&T> {
        self.storage.0.attachment.as_ref()?.downcast_ref()
    }

    /// The storage's keys.
    pub fn keys(&self) -> &Keys {
        &self.storage.options().keys
    }

    /// The most requests that the storage has in flight.
    pub fn connections(&self) -> usize {
        self.storage.options().connections
    }

    /// Tells the user of something that does not stop the read.
    pub fn warn(&self, message: &str) {
        self.storage.options().warn(message);
    }

    /// Whether `location` is on the local disk.
    pub fn is_local(&self, location: &Location) -> bool {
        if self.is_mounted(location) {
            return false;
        }
        match location.url() {
            Some(url) => url.scheme == "file",
            None => self.storage.options().store.is_none(),
        }
    }

    fn is_mounted(&self, location: &Location) -> bool {
        self.storage.options().mounts.find(location).is_some()
    }

    /// The path of `location`, if it is on the local disk.
    pub fn local_path(&self, location: &Location) -> io::Result<Option<PathBuf>> {
        if !self.is_local(location) {
            return Ok(None);
        }
        match self.storage.resolve(location)? {
            Resolved::Local(path) => Ok(Some(path)),
            Resolved::Remote(_) => Ok(None),
        }
    }

    /// The same place, named so that another process finds it whatever its working folder.
    pub fn absolute(&self, location: &Location) -> io::Result<Location> {
        match self.local_path(location)? {
            Some(path) => Ok(std::path::absolute(path)?.as_path().into()),
            None => Ok(location.clone()),
        }
    }

    /// Whether the store behind `location` may be able to list folders. A web server cannot.
    pub fn may_list(&self, location: &Location) -> bool {
        self.is_mounted(location) || !location.url().is_some_and(|url| url.is_web())
    }

    /// The `scheme://host/` of a URL, which is empty for a path, and the path that follows it.
    pub fn split_at_path(location: &Location) -> (&str, &str) {
        let text = location.as_str();
        let path_len = location.url().map_or(text.len(), |url| url.path.len());
        text.split_at(text.len() - path_len)
    }

    /// Opens a file. What had to be read for that, which is its tail, comes with it.
    pub fn open<'a>(&'a self, location: &'a Location) -> BoxFuture<'a, io::Result<(Object, Fetched)>> {
        Box::pin(async move { self.open_with_tail(location, None).await })
    }

    /// Opens a file without reading any of it.
    pub fn open_unread<'a>(&'a self, location: &'a Location) -> BoxFuture<'a, io::Result<Object>> {
        Box::pin(async move {
            let Resolved::Remote(remote) = self.storage.resolve(location)? else {
                let (object, _) = self.open_with_tail(location, None).await?;
                return Ok(object);
            };
            let stat = match self.promised_stat(location) {
                Some(stat) => stat,
                None => self.stat(&remote).await?,
            };
            self.object(location, Access::Remote(remote), stat)
        })
    }

    /// What is known of an immutable file without asking its store.
    fn promised_stat(&self, location: &Location) -> Option<Stat> {
        if !location.is_immutable {
            return None;
        }
        // The cache has the file's pages under the version that was seen before.
        if let Some(cache) = self.storage.file_cache(location, None)
            && let Some(seen) = cache.get::<Stat>(WHOLE_FILE)
        {
            return Some(Arc::unwrap_or_clone(seen));
        }
        Some(Stat { size: location.size?, version: None })
    }

    /// All of a file's bytes.
    pub fn read<'a>(&'a self, location: &'a Location) -> BoxFuture<'a, io::Result<Bytes>> {
        Box::pin(async move {
            let first_read = location.size.unwrap_or(0).clamp(MIN_FIRST_READ, MAX_FIRST_READ);
            let (object, fetched) = self.open_with_tail(location, Some(first_read)).await?;
            object.read(0..object.size(), fetched, &self.account).await
        })
    }

    /// Some of a file's bytes, in one request if it is immutable and its size is known.
    pub fn read_range<'a>(
        &'a self,
        location: &'a Location,
        range: Range<u64>,
    ) -> BoxFuture<'a, io::Result<Bytes>> {
        Box::pin(async move {
            if location.is_immutable
                && let Some(size) = location.size
                && let Resolved::Remote(remote) = self.storage.resolve(location)?
            {
                let object = Object {
                    name: location.to_string().into(),
                    stat: Arc::new(Stat { size, version: None }),
                    is_unsettled: false,
                    access: Access::Remote(remote),
                    cache: None,
                };
                return object.read(range, Fetched::default(), &self.account).await;
            }
            let (object, fetched) = self.open(location).await?;
            object.read(range, fetched, &self.account).await
        })
    }

    /// What `decode` makes of an immutable file, or has made before. `decode` also tells the memory that it takes.
    pub async fn decoded<T: Send + Sync + 'static, E: From<io::Error>>(
        &self,
        location: &Location,
        decode: impl FnOnce(Bytes) -> Result<(T, usize), E>,
    ) -> Result<Arc<T>, E> {
        let cache = self.storage.file_cache(location, None);
        if let Some(cache) = &cache
            && let Some(cached) = cache.get(WHOLE_FILE)
        {
            return Ok(cached);
        }
        let (value, len) = decode(self.read(location).await?)?;
        let value = Arc::new(value);
        if let Some(cache) = &cache {
            cache.put(WHOLE_FILE, value.clone(), len);
        }
        Ok(value)
    }

    /// Whether there is such a file.
    pub fn exists<'a>(&'a self, location: &'a Location) -> BoxFuture<'a, io::Result<bool>> {
        Box::pin(async move {
            match self.storage.resolve(location)? {
                Resolved::Local(path) => Ok(if_found(path.metadata())?.is_some()),
                Resolved::Remote(remote) => match self.stat(&remote).await {
                    Err(error) if error.kind() == io::ErrorKind::IsADirectory => Ok(true),
                    stat => Ok(if_found(stat)?.is_some()),
                },
            }
        })
    }

    /// A file's size, without opening it. A folder is an error of the kind `IsADirectory`, unless its
    /// store has no folders.
    pub fn size<'a>(&'a self, location: &'a Location) -> BoxFuture<'a, io::Result<u64>> {
        Box::pin(async move {
            match self.storage.resolve(location)? {
                Resolved::Local(path) => {
                    let metadata = path.metadata()?;
                    if metadata.is_dir() { Err(not_a_file()) } else { Ok(metadata.len()) }
                }
                Resolved::Remote(remote) => Ok(self.stat(&remote).await?.size),
            }
        })
    }

    /// What lies directly in a folder, by name.
    pub fn list<'a>(&'a self, folder: &'a Location) -> BoxFuture<'a, io::Result<Vec<Entry>>> {
        Box::pin(async move {
            let mut entries = match self.storage.resolve(folder)? {
                Resolved::Local(path) => local::list(&path)?,
                Resolved::Remote(remote) => self.list_remote(&remote).await?,
            };
            entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
            Ok(entries)
        })
    }

    /// What lies directly in a folder, in no order. Unlike [`list`](Self::list), it asks for no local file's size.
    pub fn children<'a>(&'a self, folder: &'a Location) -> BoxFuture<'a, io::Result<Vec<Child>>> {
        Box::pin(async move {
            match self.storage.resolve(folder)? {
                Resolved::Local(path) => local::children(&path),
                Resolved::Remote(remote) => {
                    let entries = self.list_remote(&remote).await?;
                    // Joined to its folder, an empty name would stand for that folder again.
                    if entries.iter().any(|entry| entry.name.is_empty()) {
                        let cause = "a folder that holds keys with \"//\" is not supported";
                        return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
                    }
                    Ok(entries.into_iter().map(Child::from).collect())
                }
            }
        })
    }

    /// `needed_tail` is how much of the file's end is wanted whatever the cache has.
    async fn open_with_tail(
        &self,
        location: &Location,
        needed_tail: Option<u64>,
    ) -> io::Result<(Object, Fetched)> {
        let mut fetched = Fetched::default();
        let (access, stat) = match self.storage.resolve(location)? {
            Resolved::Local(path) => {
                let file = LocalFile::open(&path)?;
                let stat = file.stat()?;
                (Access::Local(Arc::new(file)), stat)
            }
            Resolved::Remote(remote) => {
                let stat = self.open_remote(&remote, location, needed_tail, &mut fetched).await?;
                (Access::Remote(remote), stat)
            }
        };
        Ok((self.object(location, access, stat)?, fetched))
    }

    fn object(&self, location: &Location, access: Access, stat: Stat) -> io::Result<Object> {
        if let Some(size) = location.size
            && size != stat.size
        {
            let cause = format!("the file has {} bytes where {size} are expected", stat.size);
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        // Without a version, the cache could not tell this content from the next.
        let is_cacheable = stat.version.is_some() || location.is_immutable;
        let cache = if is_cacheable { self.storage.file_cache(location, Some(&stat)) } else { None };
        let is_unsettled = !is_cacheable && matches!(access, Access::Local(_));
        Ok(Object { name: location.to_string().into(), stat: Arc::new(stat), is_unsettled, access, cache })
    }

    /// Learns a remote file's size and version. If that takes reading its tail, the tail goes to `fetched`.
    async fn open_remote(
        &self,
        remote: &Arc<Remote>,
        location: &Location,
        needed_tail: Option<u64>,
        fetched: &mut Fetched,
    ) -> io::Result<Stat> {
        let tail_len = needed_tail.unwrap_or(self.storage.options().tail_size);
        let cache = self.storage.file_cache(location, None);
        let last_seen = cache.as_ref().and_then(|cache| cache.get::<Stat>(WHOLE_FILE));
        let stat = match last_seen {
            Some(seen) if location.is_immutable => Arc::unwrap_or_clone(seen),
            // Of a file seen before, the footer is likely to be cached, and only its version is in doubt.
            Some(seen) if seen.version.is_some() && needed_tail.is_none() && seen.size > tail_len => {
                self.stat(remote).await?
            }
            _ => {
                let size = location.size;
                let open = move |remote: Arc<Remote>, account: Arc<Account>| async move {
                    remote.open(size, tail_len, &account).await
                };
                let (stat, tail) = self.on_runtime(remote, open).await?;
                fetched.supply(stat.size - tail.len() as u64, tail);
                stat
            }
        };
        if let Some(cache) = &cache {
            cache.put(WHOLE_FILE, Arc::new(stat.clone()), location.as_str().len());
        }
        Ok(stat)
    }

    async fn stat(&self, remote: &Arc<Remote>) -> io::Result<Stat> {
        self.on_runtime(remote, |remote, account| async move { remote.stat(&account).await }).await
    }

    async fn list_remote(&self, remote: &Arc<Remote>) -> io::Result<Vec<Entry>> {
        self.on_runtime(remote, |remote, account| async move { remote.list(&account).await }).await
    }

    /// Makes a call to a store on the I/O runtime, and waits for it.
    async fn on_runtime<T: Send + 'static, F: Future<Output = io::Result<T>> + Send + 'static>(
        &self,
        remote: &Arc<Remote>,
        call: impl FnOnce(Arc<Remote>, Arc<Account>) -> F,
    ) -> io::Result<T> {
        let runtime = remote.client.runtime()?;
        runtime::spawn(&runtime, call(remote.clone(), self.account.clone())).await
    }
}
