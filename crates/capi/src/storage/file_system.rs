//! The engine's own file system, as a store.

use std::ffi::{CStr, CString, c_char, c_void};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use pagehop::Error;
use pagehop::store::{Entry, Reply, Stat, Store};

use super::{PagehopStorageOptions, change};
use crate::arguments::{PagehopText, required};
use crate::call;
use crate::context::{Callbacks, Context, PagehopRelease};
use crate::error::{PagehopError, io_outcome};
use crate::growable::Growable;

/// Collects what a file system finds in a folder.
pub struct PagehopListing(Vec<Entry>);

/// Files that the engine reads by their paths.
///
/// The callbacks may block. They run on pagehop's I/O threads, ahead of need and many at once. One that is under
/// way at a timeout, or when its scan ends, is left to finish, and its buffer stays valid until then.
#[repr(C)]
pub struct PagehopFileSystem {
    size: usize,
    context: *mut c_void,
    release: PagehopRelease,
    /// Sets `*length`, or fails with `PAGEHOP_ERROR_NOT_FOUND` if there is no such file. It may set `*version` to a
    /// number other than 0 that changes with the content, without which only a table's files are cached.
    stat: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            path: *const c_char,
            length: *mut u64,
            version: *mut u64,
        ) -> Option<Box<PagehopError>>,
    >,
    /// Fills all of `buffer` with the bytes from `offset` on, or fails.
    read: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            path: *const c_char,
            offset: u64,
            buffer: *mut u8,
            length: usize,
        ) -> Option<Box<PagehopError>>,
    >,
    /// Adds what lies directly in a folder to `listing`: nothing if it is missing. Tables and their splits
    /// may need it. For single files it may be NULL.
    list: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            folder: *const c_char,
            listing: *mut PagehopListing,
        ) -> Option<Box<PagehopError>>,
    >,
}

// SAFETY: it begins with its size, and the other fields are pointers that may be null.
unsafe impl Growable for PagehopFileSystem {
    const NAME: &str = "PagehopFileSystem";
}

impl Callbacks for PagehopFileSystem {
    fn context(&self) -> (*mut c_void, PagehopRelease) {
        (self.context, self.release)
    }
}

/// Reads the URLs that begin with `prefix` through `file_system`, whose paths are what follows the prefix.
/// The prefix is a scheme such as "hdfs", a URL such as "hdfs://namenode:8020", or "" for plain paths.
///
/// Ownership: takes the file system's context. Threads: exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_storage_options_mount(
    options: Option<&mut PagehopStorageOptions>,
    prefix: PagehopText,
    file_system: *const PagehopFileSystem,
) -> Option<Box<PagehopError>> {
    change(options, |settings| {
        // SAFETY: the header's rule for structs.
        let (given, context) = unsafe { Context::adopt(file_system) }?;
        let stat = required(given.stat, "the file system's `stat`")?;
        let read = required(given.read, "the file system's `read`")?;
        let store = EngineStore(Arc::new(FileSystem { context, stat, read, list: given.list }));
        match prefix.read("`prefix`")? {
            "" => Ok(settings.store(store)),
            prefix => Ok(settings.mount(prefix, store)),
        }
    })
}

/// Adds a file or folder by its own name, which has no slash. A folder's `length` is ignored.
///
/// Ownership: borrows. The listing lasts until `list` returns. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_listing_add(
    listing: Option<&mut PagehopListing>,
    name: PagehopText,
    is_folder: bool,
    length: u64,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        let name = name.read("`name`")?;
        if name.is_empty() || name.contains('/') {
            return Err(Error::invalid(format!("{name:?} is no name within a folder")));
        }
        let entry = if is_folder { Entry::folder(name) } else { Entry::file(name, length) };
        required(listing, "`listing`")?.0.push(entry);
        Ok(())
    })
}

type Returned = Option<Box<PagehopError>>;

/// The engine's callbacks, as blocking calls.
struct FileSystem {
    context: Context,
    stat: unsafe extern "C" fn(*mut c_void, *const c_char, *mut u64, *mut u64) -> Returned,
    read: unsafe extern "C" fn(*mut c_void, *const c_char, u64, *mut u8, usize) -> Returned,
    list: Option<unsafe extern "C" fn(*mut c_void, *const c_char, *mut PagehopListing) -> Returned>,
}

impl FileSystem {
    fn stat(&self, path: &CStr) -> io::Result<Stat> {
        let mut size = 0;
        let mut version = 0;
        // SAFETY: the engine gave this function for this context, and all the arguments outlast the call.
        io_outcome(unsafe { (self.stat)(self.context.pointer(), path.as_ptr(), &mut size, &mut version) })?;
        let version = if version == 0 { None } else { Some(version.to_string()) };
        Ok(Stat { size, version })
    }

    fn read(&self, path: &CStr, range: Range<u64>) -> io::Result<Reply> {
        let length = usize::try_from(range.end - range.start).map_err(io::Error::other)?;
        let mut buffer = vec![0; length];
        // SAFETY: as for `stat`, and the buffer has that length.
        let returned = unsafe {
            (self.read)(self.context.pointer(), path.as_ptr(), range.start, buffer.as_mut_ptr(), length)
        };
        io_outcome(returned)?;
        Ok(Reply::new(buffer.into()))
    }

    fn list(&self, folder: &CStr) -> io::Result<Vec<Entry>> {
        let Some(list) = self.list else {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "the file system cannot list folders"));
        };
        let mut listing = PagehopListing(Vec::new());
        // SAFETY: as for `stat`.
        io_outcome(unsafe { list(self.context.pointer(), folder.as_ptr(), &mut listing) })?;
        Ok(listing.0)
    }
}

struct EngineStore(Arc<FileSystem>);

impl EngineStore {
    /// A store is called on the few threads that all requests share, which must not block.
    async fn on_blocking_thread<T: Send + 'static>(
        &self,
        path: &str,
        call: impl FnOnce(&FileSystem, &CStr) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let file_system = self.0.clone();
        let path = CString::new(path)?;
        tokio::task::spawn_blocking(move || call(&file_system, &path)).await?
    }
}

impl Store for EngineStore {
    async fn stat(&self, path: &str) -> io::Result<Stat> {
        self.on_blocking_thread(path, FileSystem::stat).await
    }

    async fn read(&self, path: &str, range: Range<u64>, _version: Option<&str>) -> io::Result<Reply> {
        self.on_blocking_thread(path, |file_system, path| file_system.read(path, range)).await
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        self.on_blocking_thread(folder, FileSystem::list).await
    }
}
