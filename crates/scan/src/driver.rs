//! Getting the bytes that the reader asks for.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use pagehop_base::{Fetched, Result};
use pagehop_storage::{Account, Object};

use crate::prefetch::{Blocks, Prefetched};

/// Answers a state machine's needs as they arise. Reading a local file at the last moment leaves
/// each page in the processor's cache for its decoder.
pub(crate) struct Driver {
    pub(crate) object: Object,
    pub(crate) account: Arc<Account>,
    pub(crate) fetched: Fetched,
    /// Where to look first.
    pub(crate) prefetched: Prefetched,
    /// If set, serves the reads in place of `prefetched`.
    blocks: Option<Blocks>,
    missing: Vec<Range<u64>>,
}

impl Driver {
    pub(crate) fn new(object: &Object, account: &Arc<Account>) -> Self {
        Self {
            object: object.clone(),
            account: account.clone(),
            fetched: Fetched::default(),
            prefetched: Prefetched::default(),
            blocks: None,
            missing: Vec::new(),
        }
    }

    /// Another driver on the same file and account.
    pub(crate) fn sibling(&self) -> Self {
        Self::new(&self.object, &self.account)
    }

    /// Reads a remote file in blocks of this size, for a state machine that cannot forecast.
    pub(crate) fn in_blocks(self, len: u64) -> Self {
        Self { blocks: self.object.is_remote().then(|| Blocks::new(len)), ..self }
    }

    /// Polls until there is a result.
    pub(crate) async fn run<T>(
        &mut self,
        mut poll: impl FnMut(&mut Fetched) -> Poll<Result<T>>,
    ) -> Result<T> {
        let Self { object, account, fetched, prefetched, blocks, missing } = self;
        loop {
            let progress = poll(fetched);
            fetched.take_missing(missing);
            if let Poll::Ready(result) = progress {
                return result;
            }
            assert!(!missing.is_empty(), "a pending reader names the bytes that it waits for");
            let requests = match blocks {
                Some(blocks) => blocks.around(missing, object, account),
                None => prefetched.requests_for(missing, object, account),
            };
            object.supply(missing, &requests, fetched, account).await?;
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
