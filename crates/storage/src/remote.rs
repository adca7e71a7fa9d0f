//! Calls to a store, with a limit on connections, timeouts, retries and checks.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use pagehop_base::SharedBytes;

use crate::client::Client;
use crate::store::{AnyStore, replaced};
use crate::{Account, Entry, Location, Reply, Stat};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(1500);
/// Each timeout is a long wait, so fewer of them are retried than of other failures.
const MAX_TIMEOUTS: u32 = 3;

/// One path in one store.
pub(crate) struct Remote {
    pub(crate) client: Arc<Client>,
    /// The caller's own store. Without one, the location's scheme and host choose it.
    pub(crate) given_store: Option<Arc<dyn AnyStore>>,
    pub(crate) location: Location,
    /// Within the store.
    pub(crate) path: String,
}

impl Remote {
    /// Asked for each call, since a file that was opened before a fork must not use the parent's connections.
    pub(crate) fn store(&self) -> io::Result<Arc<dyn AnyStore>> {
        match &self.given_store {
            Some(store) => Ok(store.clone()),
            None => self.client.store_of(&self.location.url().expect("a plain path has a given store")),
        }
    }

    pub(crate) async fn stat(&self, account: &Account) -> io::Result<Stat> {
        let store = self.store()?;
        self.retry(|is_retry| self.counted(account, is_retry, store.stat(&self.path))).await
    }

    pub(crate) async fn list(&self, account: &Account) -> io::Result<Vec<Entry>> {
        // A long listing is many pages, with no sign of life between them.
        let timeout = self.client.options.timeout.saturating_mul(6);
        let store = self.store()?;
        self.retry(|is_retry| {
            account.count_request(is_retry);
            with_timeout(timeout, store.list(&self.path))
        })
        .await
    }

    /// The file's size and version, and its last `len` bytes. `size` is what the caller believes it to be.
    pub(crate) async fn open(
        &self,
        size: Option<u64>,
        len: u64,
        account: &Account,
    ) -> io::Result<(Stat, SharedBytes)> {
        if let Some(opened) = self.retry(|is_retry| self.try_read_tail(len, account, is_retry)).await? {
            return Ok(opened);
        }
        let expected = match size {
            Some(size) => Stat { size, version: None },
            None => self.stat(account).await?,
        };
        if expected.size == 0 {
            return Ok((expected, SharedBytes::default()));
        }
        let range = expected.size.saturating_sub(len)..expected.size;
        let (tail, seen) = self.read_unconfirmed(range, &expected, account).await?;
        if size.is_some() {
            // No stat was sent, so the version is still to be learnt.
            if let Some(seen) = seen {
                return Ok((seen, tail));
            }
            if !self.location.is_immutable {
                // A version learnt after the read may not be that of its bytes, so they are read again later.
                return Ok((self.stat(account).await?, SharedBytes::default()));
            }
        }
        self.confirm_unchanged(seen, &expected, account).await?;
        Ok((expected, tail))
    }

    /// `None` if the store cannot read from a file's end.
    async fn try_read_tail(
        &self,
        len: u64,
        account: &Account,
        is_retry: bool,
    ) -> io::Result<Option<(Stat, SharedBytes)>> {
        let store = self.store()?;
        let Some(reply) = self.timed(store.read_tail(&self.path, len)).await.transpose() else {
            return Ok(None);
        };
        account.count_request(is_retry);
        let reply = reply?;
        let Some(stat) = reply.stat.clone() else {
            return Ok(None);
        };
        let tail = self.receive(reply, len.min(stat.size), account).await?;
        Ok(Some((stat, tail)))
    }

    /// The bytes in `range` of the content that was `opened`.
    pub(crate) async fn read(
        &self,
        range: Range<u64>,
        opened: &Stat,
        account: &Account,
    ) -> io::Result<SharedBytes> {
        let (bytes, seen) = self.read_unconfirmed(range, opened, account).await?;
        self.confirm_unchanged(seen, opened, account).await?;
        Ok(bytes)
    }

    /// The bytes in `range`, and which content they are from, if the store says.
    async fn read_unconfirmed(
        &self,
        range: Range<u64>,
        opened: &Stat,
        account: &Account,
    ) -> io::Result<(SharedBytes, Option<Stat>)> {
        self.retry(|is_retry| self.try_read(range.clone(), opened, account, is_retry)).await
    }

    async fn try_read(
        &self,
        range: Range<u64>,
        opened: &Stat,
        account: &Account,
        is_retry: bool,
    ) -> io::Result<(SharedBytes, Option<Stat>)> {
        tracing::trace!(?range, "request");
        let store = self.store()?;
        let read = store.read(&self.path, range.clone(), opened.version.as_deref());
        let reply = self.counted(account, is_retry, read).await?;
        let seen = reply.stat.clone();
        if seen.as_ref().is_some_and(|seen| differs(seen, opened)) {
            return Err(replaced());
        }
        let bytes = self.receive(reply, range.end - range.start, account).await?;
        Ok((bytes, seen))
    }

    /// Asks the store whether the file is as it was `opened`, unless what was `seen` in a reply has shown it.
    async fn confirm_unchanged(
        &self,
        seen: Option<Stat>,
        opened: &Stat,
        account: &Account,
    ) -> io::Result<()> {
        let reply_has_shown = seen.is_some_and(|seen| seen.version.is_some() || opened.version.is_none());
        if self.location.is_immutable || reply_has_shown {
            return Ok(());
        }
        if differs(&self.stat(account).await?, opened) {
            return Err(replaced());
        }
        Ok(())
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

    async fn counted<T>(
        &self,
        account: &Account,
        is_retry: bool,
        call: impl Future<Output = io::Result<T>>,
    ) -> io::Result<T> {
        account.count_request(is_retry);
        self.timed(call).await
    }

    async fn timed<T>(&self, wait: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        with_timeout(self.client.options.timeout, wait).await
    }

    /// Makes attempts until one succeeds or fails for good. Each takes a connection, and is told if it is a retry.
    async fn retry<T, F: Future<Output = io::Result<T>>>(
        &self,
        attempt: impl Fn(bool) -> F,
    ) -> io::Result<T> {
        let mut failures = 0;
        let mut timeouts = 0;
        let mut pause = FIRST_PAUSE;
        loop {
            let connection = self.client.connections().acquire().await;
            let error = match attempt(failures > 0).await {
                Err(error) if is_temporary(error.kind()) => error,
                outcome => return outcome,
            };
            drop(connection);
            failures += 1;
            if error.kind() == ErrorKind::TimedOut {
                timeouts += 1;
            }
            if failures > self.client.options.retries || timeouts > MAX_TIMEOUTS {
                return Err(io::Error::new(error.kind(), format!("{error} (attempts: {failures})")));
            }
            tracing::debug!(location = %self.location, %error, "trying again");
            // Jitter keeps the requests that failed together from coming back together.
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

fn differs(seen: &Stat, opened: &Stat) -> bool {
    if seen.size != opened.size {
        return true;
    }
    match (&seen.version, &opened.version) {
        (Some(seen), Some(opened)) => seen != opened,
        _ => false,
    }
}

async fn with_timeout<T>(timeout: Duration, wait: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    match tokio::time::timeout(timeout, wait).await {
        Ok(outcome) => outcome,
        Err(_) => {
            Err(io::Error::new(ErrorKind::TimedOut, format!("timed out: no answer within {timeout:?}")))
        }
    }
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
