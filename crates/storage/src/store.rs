//! The trait that object stores implement.

use std::io::{self, ErrorKind};
use std::ops::Range;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};

/// Files that are read by range, over a network.
///
/// pagehop adds timeouts and retries. It tries again after errors of the kinds `TimedOut`,
/// `Interrupted`, `ResourceBusy`, `UnexpectedEof`, `BrokenPipe` and `Connection*`, and after no other.
pub trait Store: Send + Sync + 'static {
    /// The file's size and version. A missing file is an error of the kind `NotFound`.
    fn stat(&self, path: &str) -> impl Future<Output = io::Result<Stat>> + Send;

    /// The bytes in `range`, which is not empty.
    ///
    /// If the file no longer has `version`, the store may fail with the kind `StaleNetworkFileHandle`.
    fn read(
        &self,
        path: &str,
        range: Range<u64>,
        version: Option<&str>,
    ) -> impl Future<Output = io::Result<Reply>> + Send;

    /// The last `len` bytes, or all of a shorter file, [with its `Stat`](Reply::of). By default `None`,
    /// which costs a [`stat`](Self::stat) for each file of unknown size.
    fn read_tail(&self, path: &str, len: u64) -> impl Future<Output = io::Result<Option<Reply>>> + Send {
        let _ = (path, len);
        async { Ok(None) }
    }

    /// What lies directly in a folder: nothing if it is missing. Only tables and folders need this.
    fn list(&self, folder: &str) -> impl Future<Output = io::Result<Vec<Entry>>> + Send {
        let _ = folder;
        async { Err(io::Error::new(ErrorKind::Unsupported, "the store cannot list folders")) }
    }
}

/// What tells one content of a file from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stat {
    /// The size of the whole file.
    pub size: u64,
    /// Any text that changes with the content, such as an ETag. A file without is not cached.
    pub version: Option<String>,
}

/// The answer to a read.
pub struct Reply {
    pub(crate) stat: Option<Stat>,
    pub(crate) body: BoxStream<'static, io::Result<Bytes>>,
}

impl Reply {
    /// The bytes in one piece.
    pub fn new(bytes: Bytes) -> Self {
        Self::streamed(stream::iter([Ok(bytes)]))
    }

    /// The bytes as they arrive.
    pub fn streamed(body: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Self {
        Self { stat: None, body: body.boxed() }
    }

    /// Says which content the bytes come from. Otherwise a [`Store::stat`] follows each read, to find out.
    #[must_use]
    pub fn of(self, stat: Stat) -> Self {
        Self { stat: Some(stat), ..self }
    }
}

/// A file or folder within a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its name, without any slash.
    pub name: String,
    /// `None` for a folder.
    pub size: Option<u64>,
}

impl Entry {
    /// A file.
    pub fn file(name: impl Into<String>, size: u64) -> Self {
        Self { name: name.into(), size: Some(size) }
    }

    /// A folder.
    pub fn folder(name: impl Into<String>) -> Self {
        Self { name: name.into(), size: None }
    }
}

pub(crate) fn replaced() -> io::Error {
    io::Error::new(
        ErrorKind::StaleNetworkFileHandle,
        "the file has been replaced or changed since it was opened",
    )
}

pub(crate) fn unsupported(what: &str) -> io::Error {
    io::Error::new(ErrorKind::Unsupported, format!("{what} is not supported"))
}

pub(crate) fn not_a_file() -> io::Error {
    io::Error::new(ErrorKind::IsADirectory, "it is a folder, not a file")
}

type IoFuture<'a, T> = BoxFuture<'a, io::Result<T>>;

/// [`Store`] as a trait object.
pub(crate) trait AnyStore: Send + Sync {
    fn stat<'a>(&'a self, path: &'a str) -> IoFuture<'a, Stat>;
    fn read<'a>(&'a self, path: &'a str, range: Range<u64>, version: Option<&'a str>) -> IoFuture<'a, Reply>;
    fn read_tail<'a>(&'a self, path: &'a str, len: u64) -> IoFuture<'a, Option<Reply>>;
    fn list<'a>(&'a self, folder: &'a str) -> IoFuture<'a, Vec<Entry>>;
}

impl<S: Store> AnyStore for S {
    fn stat<'a>(&'a self, path: &'a str) -> IoFuture<'a, Stat> {
        Store::stat(self, path).boxed()
    }

    fn read<'a>(&'a self, path: &'a str, range: Range<u64>, version: Option<&'a str>) -> IoFuture<'a, Reply> {
        Store::read(self, path, range, version).boxed()
    }

    fn read_tail<'a>(&'a self, path: &'a str, len: u64) -> IoFuture<'a, Option<Reply>> {
        Store::read_tail(self, path, len).boxed()
    }

    fn list<'a>(&'a self, folder: &'a str) -> IoFuture<'a, Vec<Entry>> {
        Store::list(self, folder).boxed()
    }
}
