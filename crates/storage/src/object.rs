//! An open file, wherever it is.

use std::any::Any;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use futures::future::ready;
use pagehop_base::{Fetched, SharedBytes};

use crate::cache::Shelf;
use crate::coalesce::{Limits, MIN_STRAGGLER_CUT, coalesce};
use crate::local::LocalFile;
use crate::remote::Remote;
use crate::source::read_range;
use crate::{Account, Request, Source, Stat, runtime};

/// One content of one file. Every read gives bytes of that content, or fails.
#[derive(Clone)]
pub struct Object {
    pub(crate) name: Arc<str>,
    pub(crate) stat: Arc<Stat>,
    pub(crate) access: Access,
    pub(crate) shelf: Option<Shelf>,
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
        Self::from_source(&path.to_string_lossy(), LocalFile::open(path)?)
    }

    /// Wraps a source, which errors call `name`.
    pub fn from_source(name: &str, source: impl Source) -> io::Result<Self> {
        let stat = Arc::new(Stat { size: source.size()?, version: None });
        Ok(Self { name: name.into(), stat, access: Access::Local(Arc::new(source)), shelf: None })
    }

    /// What to call it in errors.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// How many bytes it has.
    pub fn size(&self) -> u64 {
        self.stat.size
    }

    /// Whether reads take round trips, and so are worth making ahead of need.
    pub fn is_remote(&self) -> bool {
        matches!(self.access, Access::Remote(_))
    }

    /// How much of the file's end to read for its footer. A second local read costs less than guessing its size.
    pub fn tail_len(&self) -> u64 {
        match &self.access {
            Access::Local(_) => 0,
            Access::Remote(remote) => remote.link.options.tail_size,
        }
    }

    /// What an earlier scan [kept](Self::keep) of this content.
    pub fn kept<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.shelf.as_ref()?.get(0..0)
    }

    /// Offers the cache something decoded from this content, which takes about `len` bytes.
    pub fn keep<T: Any + Send + Sync>(&self, value: Arc<T>, len: usize) {
        self.shelf.iter().for_each(|shelf| shelf.put(0..0, value.clone(), len));
    }

    /// Supplies `ranges` to `fetched`, from `prefetched` as far as that has them.
    ///
    /// If it has them all, this returns once half of those requests have arrived, so that a reader can work
    /// while the rest is on its way. The caller must keep them, and ask again.
    pub async fn supply(
        &self,
        ranges: &[Range<u64>],
        prefetched: &[Request],
        fetched: &mut Fetched,
        account: &Arc<Account>,
    ) -> io::Result<()> {
        if let Access::Local(source) = &self.access {
            for range in ranges {
                fetched.supply(range.start, read_local(&**source, range.clone(), account)?);
            }
            return source.check_unchanged();
        }
        let mut requests: Vec<_> =
            prefetched.iter().filter(|request| request.overlaps(ranges)).cloned().collect();
        let missing = without(ranges.to_vec(), &requests);
        if missing.is_empty() {
            // Returning for each arrival would have a reader of many columns look at them all as often.
            return Request::supply(&requests, requests.len().div_ceil(2), fetched).await;
        }
        // What nobody foresaw is most often a dictionary, which the cache may have.
        let once = self.take_cached(missing, &mut requests, account);
        requests.extend(self.request(&Wanted { once, ..Wanted::default() }, &[], 1 << 20, account));
        Request::supply(&requests, requests.len(), fetched).await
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
                let read = |range: Range<u64>| {
                    let bytes = read_local(&**source, range.clone(), account);
                    Request::new(range, account, ready(source.check_unchanged().and(bytes)))
                };
                return without(wanted.ranges(), underway).into_iter().map(read).collect();
            }
        };
        let mut requests = Vec::new();
        let uncached = self.take_cached(disjoint(wanted.reusable.clone()), &mut requests, account);
        let missing = without(disjoint([&wanted.once[..], &uncached].concat()), underway);
        let options = &remote.link.options;
        let limits = Limits { max_gap: options.max_gap, connections: options.connections, spare };
        requests.extend(coalesce(&missing, limits).into_iter().map(|range| {
            let inside = uncached.iter().filter(|part| range.start <= part.start && part.end <= range.end);
            self.send(remote, range.clone(), inside.cloned().collect(), account)
        }));
        requests
    }

    /// Adds the ranges that the cache has to `requests`, and returns the others.
    fn take_cached(
        &self,
        ranges: Vec<Range<u64>>,
        requests: &mut Vec<Request>,
        account: &Arc<Account>,
    ) -> Vec<Range<u64>> {
        // The cache takes only what one request brings whole, so it works in pieces that are never cut.
        let pieces = |Range { start, end }| {
            (start..end)
                .step_by(MIN_STRAGGLER_CUT as usize)
                .map(move |at: u64| at..(at + MIN_STRAGGLER_CUT).min(end))
        };
        let mut ranges: Vec<_> = ranges.into_iter().flat_map(pieces).collect();
        ranges.retain(|range| {
            let cached = self.shelf.as_ref().and_then(|shelf| shelf.get::<SharedBytes>(range.clone()));
            requests.extend(
                cached.iter().map(|bytes| Request::new(range.clone(), account, ready(Ok((**bytes).clone())))),
            );
            cached.is_none()
        });
        ranges
    }

    fn send(
        &self,
        remote: &Arc<Remote>,
        range: Range<u64>,
        reusable: Vec<Range<u64>>,
        account: &Arc<Account>,
    ) -> Request {
        let (object, reader, payer, asked) = (self.clone(), remote.clone(), account.clone(), range.clone());
        let transfer = async move {
            let bytes = reader.read(asked.clone(), &object.stat, &payer).await?;
            for (shelf, part) in
                object.shelf.iter().flat_map(|shelf| reusable.iter().map(move |part| (shelf, part)))
            {
                // A copy, since a slice would keep the whole answer alive.
                let copy =
                    bytes[(part.start - asked.start) as usize..(part.end - asked.start) as usize].to_vec();
                let len = copy.len();
                shelf.put(part.clone(), Arc::new(SharedBytes::from(copy)), len);
            }
            Ok(bytes)
        };
        let started = remote.link.runtime().map(|runtime| runtime::spawn(&runtime, transfer));
        Request::new(range, account, async { started?.await })
    }
}

fn read_local(source: &dyn Source, range: Range<u64>, account: &Account) -> io::Result<SharedBytes> {
    tracing::trace!(?range, "read");
    account.count_request(false);
    read_range(source, range).inspect(|bytes| account.count_bytes(bytes.len()))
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
fn without(ranges: Vec<Range<u64>>, requests: &[Request]) -> Vec<Range<u64>> {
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
