//! Reading ranges of a file.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use pagehop_base::{Error, Fetched, Result, SharedBytes};
use pagehop_storage::{Account, Object, Request, Wanted};

/// Of all the bytes that are requested together, gaps may add one part in this many.
const GAP_SHARE: u64 = 4;
/// Gaps of this many bytes in all are cheaper than more requests, however little is wanted.
const MIN_GAP_BYTES: u64 = 64 << 10;

/// A file, and the account that its traffic is counted on.
#[derive(Clone)]
pub struct FileBytes {
    /// The file.
    pub object: Object,
    account: Arc<Account>,
    /// The offset and the bytes of the first read, which is all that a small file takes.
    kept: (u64, SharedBytes),
}

/// Ranges of a file that have arrived or are on their way.
#[derive(Clone, Default)]
pub struct Pieces {
    kept: (u64, SharedBytes),
    /// In the order of the file.
    requests: Vec<Request>,
}

impl FileBytes {
    /// A file of which nothing has been read.
    pub fn new(object: Object, account: &Arc<Account>) -> Self {
        Self { object, account: account.clone(), kept: Default::default() }
    }

    /// The same file, counted on another account.
    pub(crate) fn counted_on(&self, account: &Arc<Account>) -> Self {
        Self { account: account.clone(), ..self.clone() }
    }

    /// Keeps the file's `bytes` from `offset` on, so that they are not read again.
    pub fn keep(&mut self, offset: u64, bytes: SharedBytes) {
        self.kept = (offset, bytes);
    }

    /// The bytes in one range.
    pub async fn read(&self, range: Range<u64>) -> Result<SharedBytes> {
        let wanted = Wanted { once: vec![range.clone()], reusable: Vec::new() };
        self.request(wanted, &Pieces::default())?.read(range).await
    }

    /// Starts to fetch what is `wanted`, apart from what `earlier` has.
    pub fn request(&self, mut wanted: Wanted, earlier: &Pieces) -> Result<Pieces> {
        let size = self.object.size();
        let (kept_start, kept) = &self.kept;
        let kept_end = kept_start + kept.len() as u64;
        for range in wanted.once.iter_mut().chain(&mut wanted.reusable) {
            if range.start > range.end || range.end > size {
                return Err(Error::corrupt(format!("bytes {range:?} are needed, but it has only {size}")));
            }
            if (*kept_start..kept_end).contains(&range.start) {
                range.start = kept_end.min(range.end);
            } else if range.start < *kept_start && (*kept_start..=kept_end).contains(&range.end) {
                range.end = *kept_start;
            }
        }
        let ranges = wanted.ranges();
        let len: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        let mut requests = earlier.requests.clone();
        requests.retain(|request| request.overlaps(&ranges));
        let spare = (len / GAP_SHARE).max(MIN_GAP_BYTES);
        requests.extend(self.object.request(&wanted, &requests, spare, &self.account));
        requests.sort_by_key(|request| request.range().start);
        Ok(Pieces { kept: self.kept.clone(), requests })
    }
}

impl Pieces {
    /// Waits for `range`, which must have been requested.
    pub async fn read(&self, range: Range<u64>) -> Result<SharedBytes> {
        Ok(self.read_all(std::slice::from_ref(&range)).await?.remove(0))
    }

    /// Waits for each of `ranges`, which must have been requested.
    pub async fn read_all(&self, ranges: &[Range<u64>]) -> Result<Vec<SharedBytes>> {
        let sorted = Wanted { once: ranges.to_vec(), reusable: Vec::new() }.ranges();
        let mut fetched = Fetched::default();
        fetched.supply(self.kept.0, self.kept.1.clone());
        for request in self.requests.iter().filter(|request| request.overlaps(&sorted)) {
            fetched.supply(request.range().start, request.bytes().await?);
        }
        let get = |range: &Range<u64>| match fetched.get(range.clone()) {
            Poll::Ready(bytes) => bytes,
            Poll::Pending => unreachable!("only what was requested is read"),
        };
        Ok(ranges.iter().map(get).collect())
    }
}
