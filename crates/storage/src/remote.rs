//! Calls to a store, with a limit on connections, timeouts, retries and checks.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use pagehop_base::SharedBytes;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::store::{AnyStore, replaced};
use crate::{Account, Entry, Reply, Stat, StorageOptions};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(1500);
/// Each timeout is a long wait, so fewer of them are put up with than of other failures.
const MAX_TIMEOUTS: u32 = 3;

/// What all calls of one storage share.
pub(crate) struct Link {
    pub(crate) options: StorageOptions,
    connections: Semaphore,
}

impl Link {
    pub(crate) fn new(options: StorageOptions) -> Self {
        Self { connections: Semaphore::new(options.connections), options }
    }

    pub(crate) fn runtime(&self) -> io::Result<Handle> {
        self.options.runtime.clone().map_or_else(crate::runtime::shared, Ok)
    }
}

/// One path in one store.
pub(crate) struct Remote {
    pub(crate) link: Arc<Link>,
    pub(crate) store: Arc<dyn AnyStore>,
    pub(crate) path: String,
    pub(crate) is_immutable: bool,
}

impl Remote {
    pub(crate) async fn stat(&self, account: &Account) -> io::Result<Stat> {
        self.persist(|is_retry| self.call(account, is_retry, self.store.stat(&self.path))).await
    }

    pub(crate) async fn list(&self, account: &Account) -> io::Result<Vec<Entry>> {
        // A long listing is many pages, with no sign of life between them.
        let patience = self.link.options.timeout.saturating_mul(6);
        self.persist(|is_retry| {
            account.count_request(is_retry);
            within(patience, self.store.list(&self.path))
        })
        .await
    }

    /// What the file is, and its last `len` bytes.
    pub(crate) async fn open(
        &self,
        size: Option<u64>,
        len: u64,
        account: &Account,
    ) -> io::Result<(Stat, SharedBytes)> {
        let from_end = self.persist(|is_retry| async move {
            let Some(reply) = self.timed(self.store.read_tail(&self.path, len)).await.transpose() else {
                return Ok(None);
            };
            account.count_request(is_retry);
            let reply = reply?;
            let Some(stat) = reply.stat.clone() else { return Ok(None) };
            Ok(Some((self.receive(reply, len.min(stat.size), account).await?, stat)))
        });
        if let Some((tail, stat)) = from_end.await? {
            return Ok((stat, tail));
        }
        let mut known = match size {
            Some(size) => Stat { size, version: None },
            None => self.stat(account).await?,
        };
        if known.size == 0 {
            return Ok((known, SharedBytes::default()));
        }
        let (tail, seen) =
            self.read_once(known.size.saturating_sub(len)..known.size, &known, account).await?;
        known = match seen {
            Some(seen) if size.is_some() => seen,
            // A version learnt only after the read may not be that of its bytes, so they are read again later.
            None if size.is_some() && !self.is_immutable => {
                return Ok((self.stat(account).await?, SharedBytes::default()));
            }
            seen => self.confirm(seen, &known, account).await.map(|()| known)?,
        };
        Ok((known, tail))
    }

    /// The bytes in `range` of the content that was `opened`.
    pub(crate) async fn read(
        &self,
        range: Range<u64>,
        opened: &Stat,
        account: &Account,
    ) -> io::Result<SharedBytes> {
        let (bytes, seen) = self.read_once(range, opened, account).await?;
        self.confirm(seen, opened, account).await.map(|()| bytes)
    }

    async fn read_once(
        &self,
        range: Range<u64>,
        opened: &Stat,
        account: &Account,
    ) -> io::Result<(SharedBytes, Option<Stat>)> {
        let attempt = |is_retry| {
            let range = range.clone();
            async move {
                tracing::trace!(?range, "request");
                let read = self.store.read(&self.path, range.clone(), opened.version.as_deref());
                let reply = self.call(account, is_retry, read).await?;
                let seen = reply.stat.clone();
                if seen.as_ref().is_some_and(|seen| differs(seen, opened)) {
                    return Err(replaced());
                }
                Ok((self.receive(reply, range.end - range.start, account).await?, seen))
            }
        };
        self.persist(attempt).await
    }

    /// Asks the store, unless a reply has shown which content it came from.
    async fn confirm(&self, seen: Option<Stat>, opened: &Stat, account: &Account) -> io::Result<()> {
        let is_sure =
            self.is_immutable || seen.is_some_and(|seen| seen.version.is_some() || opened.version.is_none());
        if is_sure || !differs(&self.stat(account).await?, opened) { Ok(()) } else { Err(replaced()) }
    }

    async fn receive(&self, mut reply: Reply, len: u64, account: &Account) -> io::Result<SharedBytes> {
        // Not from the pool, where answers of every size would pile up.
        let mut bytes = Vec::with_capacity(len as usize);
        while let Some(part) = self.timed(reply.body.try_next()).await? {
            account.count_bytes(part.len());
            if (bytes.len() + part.len()) as u64 > len {
                return Err(io::Error::other("the store sent more than the range asked for"));
            }
            bytes.extend_from_slice(&part);
        }
        if bytes.len() as u64 != len {
            let cause = format!("the answer ended after {} of {len} bytes", bytes.len());
            return Err(io::Error::new(ErrorKind::UnexpectedEof, cause));
        }
        Ok(bytes.into())
    }

    async fn call<T>(
        &self,
        account: &Account,
        is_retry: bool,
        call: impl Future<Output = io::Result<T>>,
    ) -> io::Result<T> {
        account.count_request(is_retry);
        self.timed(call).await
    }

    async fn timed<T>(&self, wait: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        within(self.link.options.timeout, wait).await
    }

    /// Makes attempts, each on a connection of its own and told whether it is a retry, until one settles it.
    async fn persist<T, F: Future<Output = io::Result<T>>>(
        &self,
        attempt: impl Fn(bool) -> F,
    ) -> io::Result<T> {
        let (mut failures, mut timeouts, mut pause) = (0, 0, FIRST_PAUSE);
        loop {
            let connection = self.link.connections.acquire().await;
            let error = match attempt(failures > 0).await {
                Err(error) if is_temporary(error.kind()) => error,
                settled => return settled,
            };
            drop(connection);
            (failures, timeouts) = (failures + 1, timeouts + u32::from(error.kind() == ErrorKind::TimedOut));
            if failures > self.link.options.retries || timeouts > MAX_TIMEOUTS {
                return Err(io::Error::new(error.kind(), format!("{error} (attempts: {failures})")));
            }
            tracing::debug!(path = self.path, %error, "trying again");
            // Jitter keeps the requests that failed together from coming back together.
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

fn differs(seen: &Stat, opened: &Stat) -> bool {
    seen.size != opened.size
        || seen.version.as_ref().zip(opened.version.as_ref()).is_some_and(|(a, b)| a != b)
}

async fn within<T>(patience: Duration, wait: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let silent =
        |_| Err(io::Error::new(ErrorKind::TimedOut, format!("timed out: no answer within {patience:?}")));
    tokio::time::timeout(patience, wait).await.unwrap_or_else(silent)
}

fn is_temporary(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(
        kind,
        TimedOut
            | Interrupted
            | ResourceBusy
            | UnexpectedEof
            | BrokenPipe
            | ConnectionAborted
            | ConnectionRefused
            | ConnectionReset
    )
}
