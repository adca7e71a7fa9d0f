//! Calls to a store, with a limit on connections, timeouts, retries and checks.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;
use pagehop_base::SharedBytes;

use crate::client::Client;
use crate::retry::{Backoff, with_timeout};
use crate::store::{AnyStore, replaced};
use crate::stores::Stores;
use crate::vending::Vending;
use crate::{Account, Entry, Location, Reply, Stat};

/// New keys may themselves expire while a call waits for a connection, so a second refusal gets another chance.
const MAX_RENEWALS: u32 = 2;
/// A long listing is many pages, and a store reports no progress between them, so it gets this many timeouts.
const TIMEOUTS_PER_LISTING: u32 = 6;

/// One path in one store.
pub(crate) struct Remote {
    pub(crate) client: Arc<Client>,
    pub(crate) route: Route,
    pub(crate) location: Location,
    /// Within the store.
    pub(crate) path: String,
}

/// Where the store comes from. It is looked up for each attempt, since keys are renewed, and since a file that was
/// opened before a fork must not use the parent's connections.
pub(crate) enum Route {
    /// It is the caller's own.
    Given(Arc<dyn AnyStore>),
    /// The location's scheme and host choose it.
    Configured(Arc<Stores>),
    /// The same, with a catalog's keys.
    Vended(Arc<Vending>),
}

/// One try of a call.
struct Attempt {
    store: Arc<dyn AnyStore>,
    is_retry: bool,
}

impl Remote {
    pub(crate) async fn stat(&self, account: &Account) -> io::Result<Stat> {
        self.retry(|Attempt { store, is_retry }| async move {
            self.counted(account, is_retry, store.stat(&self.path)).await
        })
        .await
    }

    pub(crate) async fn list(&self, account: &Account) -> io::Result<Vec<Entry>> {
        let timeout = self.client.options.timeout.saturating_mul(TIMEOUTS_PER_LISTING);
        self.retry(|Attempt { store, is_retry }| async move {
            account.count_request(is_retry);
            with_timeout(timeout, store.list(&self.path)).await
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
        if let Some(opened) = self.retry(|attempt| self.try_read_tail(len, account, attempt)).await? {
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
        Attempt { store, is_retry }: Attempt,
    ) -> io::Result<Option<(Stat, SharedBytes)>> {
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
        self.retry(|attempt| self.try_read(range.clone(), opened, account, attempt)).await
    }

    async fn try_read(
        &self,
        range: Range<u64>,
        opened: &Stat,
        account: &Account,
        Attempt { store, is_retry }: Attempt,
    ) -> io::Result<(SharedBytes, Option<Stat>)> {
        tracing::trace!(?range, "request");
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

    /// Makes attempts until one succeeds or fails for good. Each takes a connection.
    async fn retry<T, F: Future<Output = io::Result<T>>>(
        &self,
        call: impl Fn(Attempt) -> F,
    ) -> io::Result<T> {
        let mut backoff = Backoff::new(self.client.options.retries);
        let mut renewals = 0;
        let mut is_retry = false;
        loop {
            let (store, keys) = self.store().await?;
            let connection = self.client.connections().acquire().await;
            let error = match call(Attempt { store, is_retry }).await {
                Err(error) => error,
                success => return success,
            };
            drop(connection);
            is_retry = true;

            if let (Route::Vended(vending), Some(keys)) = (&self.route, keys)
                && may_be_refusal(&error)
                && renewals < MAX_RENEWALS
                && vending.replace(&keys).await?
            {
                renewals += 1;
                continue;
            }
            let cause = error.to_string();
            let pause = backoff.after(error)?;
            tracing::debug!(location = %self.location, error = %cause, "trying again");
            tokio::time::sleep(pause).await;
        }
    }

    /// The store, and if its keys are vended, all stores under those keys.
    async fn store(&self) -> io::Result<(Arc<dyn AnyStore>, Option<Arc<Stores>>)> {
        let url = || self.location.url().expect("a plain path has a given store");
        match &self.route {
            Route::Given(store) => Ok((store.clone(), None)),
            Route::Configured(stores) => Ok((stores.of(&url(), &self.client)?, None)),
            Route::Vended(vending) => {
                let stores = vending.current().await?;
                Ok((stores.of(&url(), &self.client)?, Some(stores)))
            }
        }
    }
}

/// S3 answers an expired session with 400 and Google with 401, and the answer to a `HEAD` has no body that says why.
fn may_be_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Other)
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
