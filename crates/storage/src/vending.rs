//! Keys that a catalog issues for one table, and their renewal.
//!
//! Keys are fetched for the first request that needs them, again some time before they expire, and again when a store
//! refuses them. Only one renewal runs at a time, and the requests that wait for it share its outcome.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;

use crate::per_process::PerProcess;
use crate::services::CatalogSettings;
use crate::stores::Stores;

/// Keys are renewed when half of their time is left, but not while more than this is, which is Java's margin.
const MAX_MARGIN: Duration = Duration::from_secs(3600);
/// A catalog may answer with the same keys up to their last moment, and is not asked more often than this.
const MIN_INTERVAL: Duration = Duration::from_millis(250);
/// Keys that have expired on arrival show that a clock is wrong. They are used for this long, or until refused.
const INTERVAL_WITHOUT_CLOCK: Duration = Duration::from_secs(60);

/// Issues the keys to one table's files.
pub trait Issuer: Send + Sync {
    /// New keys. It is called on the I/O runtime, and makes its own retries.
    fn issue(&self) -> BoxFuture<'_, io::Result<IssuedKeys>>;
}

/// What an [`Issuer`] gives. It has no `Debug`, so that it cannot be logged.
pub struct IssuedKeys {
    /// Settings of a store, in any spelling.
    pub settings: BTreeMap<String, String>,
    /// When they stop working, if that is known.
    pub expiry: Option<SystemTime>,
}

pub(crate) struct Vending {
    issuer: Box<dyn Issuer>,
    /// What the keys are laid over.
    base: CatalogSettings,
    process: PerProcess<Renewals>,
}

#[derive(Default)]
struct Renewals {
    /// Held during a renewal.
    turn: tokio::sync::Mutex<()>,
    latest: Mutex<Latest>,
}

#[derive(Clone, Default)]
struct Latest {
    /// How many renewals have ended, well or not.
    count: u64,
    lease: Option<Lease>,
    /// Why the last one failed, if it did.
    failure: Option<Arc<io::Error>>,
}

#[derive(Clone)]
struct Lease {
    /// It stays the same for as long as the keys do.
    stores: Arc<Stores>,
    expiry: Option<SystemTime>,
    renewal: Option<SystemTime>,
}

impl Vending {
    pub(crate) fn new(issuer: Box<dyn Issuer>, base: CatalogSettings) -> Self {
        Self { issuer, base, process: PerProcess::default() }
    }

    /// The stores under keys that are good now.
    pub(crate) async fn current(&self) -> io::Result<Arc<Stores>> {
        let seen = self.latest().clone();
        let now = SystemTime::now();
        if let Some(lease) = &seen.lease {
            let is_due = lease.renewal.is_some_and(|renewal| renewal <= now);
            let is_being_renewed = || self.process.get().turn.try_lock().is_err();
            if !is_due || (lease.holds_at(now) && is_being_renewed()) {
                return Ok(lease.stores.clone());
            }
        }
        match (self.renew(seen.count).await, seen.lease) {
            (Err(error), Some(lease)) if lease.holds_at(SystemTime::now()) => {
                tracing::debug!(%error, "going on with the old keys");
                Ok(lease.stores)
            }
            (outcome, _) => outcome,
        }
    }

    /// Gets other keys than those that were `refused`. `false` if the issuer has no others.
    pub(crate) async fn replace(&self, refused: &Arc<Stores>) -> io::Result<bool> {
        let seen = self.latest().clone();
        let stores = match seen.lease {
            Some(lease) if !Arc::ptr_eq(&lease.stores, refused) => lease.stores,
            _ => self.renew(seen.count).await?,
        };
        Ok(!Arc::ptr_eq(&stores, refused))
    }

    /// The outcome of a renewal after the first `count`, which this call makes unless another does.
    async fn renew(&self, count: u64) -> io::Result<Arc<Stores>> {
        let _turn = self.process.get().turn.lock().await;
        if self.latest().count == count {
            let issued = self.issuer.issue().await;
            self.record(issued);
        }
        let latest = self.latest();
        match (&latest.failure, &latest.lease) {
            (Some(error), _) => {
                // A catalog's "not found" would be taken to mean that the file being read is missing.
                let is_missing = error.kind() == io::ErrorKind::NotFound;
                let kind = if is_missing { io::ErrorKind::PermissionDenied } else { error.kind() };
                Err(io::Error::new(kind, format!("cannot get the table's keys: {error}")))
            }
            (None, Some(lease)) => Ok(lease.stores.clone()),
            (None, None) => unreachable!("a renewal ends in keys or a failure"),
        }
    }

    fn record(&self, issued: io::Result<IssuedKeys>) {
        let mut latest = self.latest();
        latest.count += 1;
        latest.failure = None;
        match issued {
            Ok(IssuedKeys { settings, expiry }) => {
                let settings = self.base.clone().overridden_by(settings);
                let stores = match latest.lease.take() {
                    Some(lease) if lease.stores.from_catalog == settings => lease.stores,
                    _ => Arc::new(Stores::new(settings)),
                };
                let renewal = expiry.map(|expiry| renewal_time(SystemTime::now(), expiry));
                latest.lease = Some(Lease { stores, expiry, renewal });
            }
            Err(error) => {
                latest.failure = Some(Arc::new(error));
                let now = SystemTime::now();
                if let Some(lease) = latest.lease.as_mut().filter(|lease| lease.holds_at(now)) {
                    lease.renewal = lease.expiry.map(|expiry| renewal_time(now, expiry));
                }
            }
        }
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.process.get().latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease {
    fn holds_at(&self, time: SystemTime) -> bool {
        self.expiry.is_none_or(|expiry| time < expiry)
    }
}

fn renewal_time(now: SystemTime, expiry: SystemTime) -> SystemTime {
    match expiry.duration_since(now) {
        Ok(left) => now + MIN_INTERVAL.max(left - MAX_MARGIN.min(left / 2)),
        Err(_) => now + INTERVAL_WITHOUT_CLOCK,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_renewed_halfway_or_an_hour_before_their_end() {
        let now = SystemTime::now();
        let wait = |expiry| renewal_time(now, expiry).duration_since(now).unwrap();
        assert_eq!(wait(now + Duration::from_secs(6 * 3600)), Duration::from_secs(5 * 3600));
        assert_eq!(wait(now + Duration::from_secs(900)), Duration::from_secs(450));
        assert_eq!(wait(now + Duration::from_millis(2)), MIN_INTERVAL);
        assert_eq!(wait(now - Duration::from_secs(5)), INTERVAL_WITHOUT_CLOCK);
    }
}
