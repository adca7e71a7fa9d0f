//! An open file, wherever it is.

use std::any::Any;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use futures::future::{BoxFuture, ready};
use pagehop_base::{Fetched, FileCache, SharedBytes, WHOLE_FILE};

use crate::coalesce::{Limits, MIN_STRAGGLER_CUT, coalesce};
use crate::local::LocalFile;
use crate::remote::Remote;
use crate::source::read_range;
use crate::{Account, Request, Source, Stat, runtime};

/// The most bytes of gaps to bridge between ranges that no prefetch foresaw.
const UNFORESEEN_GAP_BYTES: u64 = 1 << 20;

/// One content of one file. Every read gives bytes of that content, or fails.
#[derive(Clone)]
pub struct Object {
    pub(crate) name: Arc<str>,
    pub(crate) stat: Arc<Stat>,
    pub(crate) is_unsettled: bool,
    pub(crate) access: Access,
    /// `None` if the storage has no cache, or the file no version.
    pub(crate) cache: Option<FileCache>,
}

#[derive(Clone)]
pub(crate) enum Access {
    Local(Arc<dyn Source>),
    Remote(Arc<Remote>),
}

/// Byte ranges to fetch, in any order. They may overlap.
#[derive(Debug, Default)]
pub struct Wanted {
    /// Those that are used once.
    pub once: Vec<Range<u64>>,
    /// Those that other scans are likely to want too, and so go through the cache.
    pub reusable: Vec<Range<u64>>,
}

impl Wanted {
    /// All of them, sorted and without overlaps.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        disjoint(self.once.iter().chain(&self.reusable).cloned().collect())
    }
}

impl Object {
    /// Opens a local file.
    pub fn from_path(path: &Path) -> io::Result<Self> {
        let file = LocalFile::open(path)?;
        let stat = file.stat()?;
        Ok(Self {
            name: path.to_string_lossy().into(),
            is_unsettled: stat.version.is_none(),
            stat: Arc::new(stat),
            access: Access::Local(Arc::new(file)),
            cache: None,
        })
    }

    /// Wraps a source, which errors call `name`.
    pub fn from_source(name: &str, source: impl Source) -> io::Result<Self> {
        let stat = Arc::new(Stat { size: source.size()?, version: None });
        let access = Access::Local(Arc::new(source));
        Ok(Self { name: name.into(), stat, is_unsettled: false, access, cache: None })
    }

    /// What to call it in errors.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// How many bytes it has.
    pub fn size(&self) -> u64 {
        self.stat.size
    }

    /// Its size and version when it was opened.
    pub fn stat(&self) -> &Stat {
        &self.stat
    }

    /// Whether it is a local file that was written a moment ago, and so has no version yet.
    pub fn is_unsettled(&self) -> bool {
        self.is_unsettled
    }

    /// Whether its reads give slices of the caller's own memory.
    pub fn is_in_memory(&self) -> bool {
        matches!(&self.access, Access::Local(source) if source.in_memory().is_some())
    }

    /// Whether reads take round trips, and so are worth making ahead of need.
    pub fn is_remote(&self) -> bool {
        matches!(self.access, Access::Remote(_))
    }

    /// How much of the file's end to read for its footer. A second local read costs less than guessing its size.
    pub fn tail_len(&self) -> u64 {
        match &self.access {
            Access::Local(_) => 0,
            Access::Remote(remote) => remote.client.options.tail_size,
        }
    }

    /// The same content, of which nothing is taken from the cache or left there.
    #[must_use]
    pub fn uncached(self) -> Self {
        Self { cache: None, ..self }
    }

    /// The cache's entries for this content, if it can have any.
    pub fn cache(&self) -> Option<&FileCache> {
        self.cache.as_ref()
    }

    /// What an earlier scan [kept](Self::keep) of this content.
    pub fn kept<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.cache.as_ref()?.get(WHOLE_FILE)
    }

    /// Offers the cache something decoded from this content, which takes about `len` bytes.
    pub fn keep<T: Any + Send + Sync>(&self, value: Arc<T>, len: usize) {
        if let Some(cache) = &self.cache {
            cache.put(WHOLE_FILE, value, len);
        }
    }

    /// Supplies `ranges` to `fetched`, from `prefetched` as far as that has them.
    ///
    /// If it has them all, this returns once half of those requests have arrived, so that a reader can work
    /// while the rest is on its way. The caller must keep them, and ask again.
    pub fn supply<'a>(
        &'a self,
        ranges: &'a [Range<u64>],
        prefetched: &'a [Request],
        fetched: &'a mut Fetched,
        account: &'a Arc<Account>,
    ) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async move {
            if let Access::Local(source) = &self.access {
                for range in ranges {
                    fetched.supply(range.start, read_local(&**source, range.clone(), account)?);
                }
                return source.check_unchanged();
            }
            let mut requests: Vec<_> =
                prefetched.iter().filter(|request| request.overlaps(ranges)).cloned().collect();
            let missing = not_requested(ranges.to_vec(), &requests);
            if missing.is_empty() {
                // Each return makes the reader look at all of its columns again, so it waits for many arrivals.
                return Request::supply(&requests, requests.len().div_ceil(2), fetched).await;
            }
            // What nobody foresaw is most often a dictionary, which the cache may have.
            let once = self.take_cached(missing, &mut requests, account);
            let wanted = Wanted { once, ..Wanted::default() };
            requests.extend(self.request(&wanted, &[], UNFORESEEN_GAP_BYTES, account));
            Request::supply(&requests, requests.len(), fetched).await
        })
    }

    /// The bytes in `range`, of which `fetched` may have some.
    pub(crate) async fn read(
        &self,
        range: Range<u64>,
        mut fetched: Fetched,
        account: &Arc<Account>,
    ) -> io::Result<Bytes> {
        if range.start > range.end || range.end > self.size() {
            let cause = format!("bytes {range:?} are wanted, but the file has only {}", self.size());
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        loop {
            if let Poll::Ready(bytes) = fetched.get(range.clone()) {
                return Ok(Bytes::copy_from_slice(&bytes));
            }
            self.supply(&fetched.take_missing_as_noted(), &[], &mut fetched, account).await?;
        }
    }

    /// Starts to fetch what is `wanted` and not among `underway`, with at most `spare` bytes of gaps.
    pub fn request(
        &self,
        wanted: &Wanted,
        underway: &[Request],
        spare: u64,
        account: &Arc<Account>,
    ) -> Vec<Request> {
        let remote = match &self.access {
            Access::Remote(remote) => remote,
            Access::Local(source) => {
                let mut requests = Vec::new();
                for range in not_requested(wanted.ranges(), underway) {
                    let bytes = read_local(&**source, range.clone(), account);
                    let checked = source.check_unchanged().and(bytes);
                    requests.push(Request::new(range, account, ready(checked)));
                }
                return requests;
            }
        };
        let mut requests = Vec::new();
        let uncached = self.take_cached(disjoint(wanted.reusable.clone()), &mut requests, account);
        let missing = not_requested(disjoint([&wanted.once[..], &uncached].concat()), underway);
        let options = &remote.client.options;
        let limits = Limits { max_gap: options.max_gap, connections: options.connections, spare };
        for range in coalesce(&missing, limits) {
            let is_inside = |part: &&Range<u64>| range.start <= part.start && part.end <= range.end;
            let reusable = uncached.iter().filter(is_inside).cloned().collect();
            requests.push(self.send(remote, range, reusable, account));
        }
        requests
    }

    /// Adds the ranges that the cache has to `requests`, and returns the others.
    fn take_cached(
        &self,
        ranges: Vec<Range<u64>>,
        requests: &mut Vec<Request>,
        account: &Arc<Account>,
    ) -> Vec<Range<u64>> {
        let mut uncached = Vec::new();
        for range in ranges {
            // The cache takes only what one request brings whole, so it works in pieces too short to be cut.
            for start in range.clone().step_by(MIN_STRAGGLER_CUT as usize) {
                let piece = start..range.end.min(start + MIN_STRAGGLER_CUT);
                match self.cached_bytes(piece.clone()) {
                    Some(bytes) => requests.push(Request::new(piece, account, ready(Ok(bytes)))),
                    None => uncached.push(piece),
                }
            }
        }
        uncached
    }

    fn cached_bytes(&self, range: Range<u64>) -> Option<SharedBytes> {
        let bytes = self.cache.as_ref()?.get::<SharedBytes>((range.start, range.end))?;
        Some(Arc::unwrap_or_clone(bytes))
    }

    /// Starts one request, which puts its `reusable` parts in the cache when it arrives.
    fn send(
        &self,
        remote: &Arc<Remote>,
        range: Range<u64>,
        reusable: Vec<Range<u64>>,
        account: &Arc<Account>,
    ) -> Request {
        let transfer = {
            let object = self.clone();
            let remote = remote.clone();
            let account = account.clone();
            let range = range.clone();
            async move {
                let bytes = remote.read(range.clone(), &object.stat, &account).await?;
                object.cache_parts(&reusable, range.start, &bytes);
                Ok(bytes)
            }
        };
        let started = remote.client.runtime().map(|runtime| runtime::spawn(&runtime, transfer));
        Request::new(range, account, async { started?.await })
    }

    /// Caches `parts` of the file, which lie within `bytes`, which begin at `offset`.
    fn cache_parts(&self, parts: &[Range<u64>], offset: u64, bytes: &[u8]) {
        let Some(cache) = &self.cache else {
            return;
        };
        for part in parts {
            // A copy, since a slice would keep the whole answer alive.
            let copy = bytes[(part.start - offset) as usize..(part.end - offset) as usize].to_vec();
            let len = copy.len();
            cache.put((part.start, part.end), Arc::new(SharedBytes::from(copy)), len);
        }
    }
}

fn read_local(source: &dyn Source, range: Range<u64>, account: &Account) -> io::Result<SharedBytes> {
    tracing::trace!(?range, "read");
    account.count_request(false);
    let bytes = read_range(source, range)?;
    account.count_bytes(bytes.len());
    Ok(bytes)
}

/// Sorts, and joins what overlaps. Neighbours stay apart, since requests are best cut between them.
fn disjoint(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    ranges
}

/// The parts of `ranges` that no request has.
fn not_requested(ranges: Vec<Range<u64>>, requests: &[Request]) -> Vec<Range<u64>> {
    let covered = disjoint(requests.iter().map(|request| request.range().clone()).collect());
    let mut left = Vec::new();
    for Range { mut start, end } in ranges {
        let later = &covered[covered.partition_point(|cover| cover.end <= start)..];
        for cover in later.iter().take_while(|cover| cover.start < end) {
            left.push(start..cover.start);
            start = cover.end;
        }
        left.push(start..end);
    }
    left.retain(|range| !range.is_empty());
    left
}
