use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use pagehop_reader::{Fetched, Result};
use pagehop_storage::{Account, Object};

use crate::prefetch::Prefetched;

/// Answers a state machine's needs as they arise. Reading a local file at the last moment leaves
/// each page in the processor's cache for its decoder.
pub(crate) struct Driver {
    pub(crate) object: Object,
    pub(crate) account: Arc<Account>,
    pub(crate) fetched: Fetched,
    /// Where to look first.
    pub(crate) prefetched: Prefetched,
    missing: Vec<Range<u64>>,
}

impl Driver {
    pub(crate) fn new(object: &Object, account: &Arc<Account>) -> Self {
        let (fetched, prefetched, missing) = Default::default();
        Self { object: object.clone(), account: account.clone(), fetched, prefetched, missing }
    }

    /// Another driver on the same file and account.
    pub(crate) fn sibling(&self) -> Self {
        Self::new(&self.object, &self.account)
    }

    /// Polls until there is a result.
    pub(crate) async fn run<T>(
        &mut self,
        mut poll: impl FnMut(&mut Fetched) -> Poll<Result<T>>,
    ) -> Result<T> {
        let Self { object, account, fetched, prefetched, missing } = self;
        loop {
            let progress = poll(fetched);
            fetched.take_missing(missing);
            if let Poll::Ready(result) = progress {
                return result;
            }
            assert!(!missing.is_empty(), "a pending reader names the bytes that it waits for");
            object
                .supply(missing, &prefetched.requests_for(missing, object, account), fetched, account)
                .await?;
        }
    }

    /// Polls for one item after another until there are no more.
    pub(crate) async fn collect<T>(
        &mut self,
        mut poll: impl FnMut(&mut Fetched) -> Poll<Result<Option<T>>>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while let Some(item) = self.run(&mut poll).await? {
            items.push(item);
        }
        Ok(items)
    }
}
