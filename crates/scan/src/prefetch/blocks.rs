//! Reading ahead blindly, for `inspect` and `verify`, which work through a few regions of a file at once.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use pagehop_storage::{Account, Object, Request, Wanted};

/// Enough for the pages, both kinds of page index and the bloom filters, with some to spare.
const BLOCKS_KEPT: usize = 12;

pub(crate) struct Blocks {
    len: u64,
    /// Each block's number and requests, the one used last at the back.
    recent: VecDeque<(u64, Vec<Request>)>,
}

impl Blocks {
    pub(crate) fn new(len: u64) -> Self {
        Self { len, recent: VecDeque::new() }
    }

    /// The requests for every block that has some of `missing`.
    pub(crate) fn around(
        &mut self,
        missing: &[Range<u64>],
        object: &Object,
        account: &Arc<Account>,
    ) -> Vec<Request> {
        let numbers: BTreeSet<_> =
            missing.iter().flat_map(|range| range.start / self.len..range.end.div_ceil(self.len)).collect();
        // Those in use may still be on their way when the reader next asks.
        let kept = BLOCKS_KEPT.max(numbers.len());
        let mut found = Vec::new();
        for number in numbers {
            let requests = self.take(number).unwrap_or_else(|| {
                let bytes = number * self.len..object.size().min((number + 1) * self.len);
                object.request(&Wanted { once: vec![bytes], ..Wanted::default() }, &[], 0, account)
            });
            found.extend_from_slice(&requests);
            self.recent.push_back((number, requests));
        }
        self.recent.drain(..self.recent.len().saturating_sub(kept));
        found
    }

    fn take(&mut self, number: u64) -> Option<Vec<Request>> {
        let position = self.recent.iter().position(|(held, _)| *held == number)?;
        self.recent.remove(position).map(|(_, requests)| requests)
    }
}
