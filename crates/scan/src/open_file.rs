//! A Parquet file with its footer decoded.

use std::sync::Arc;

use pagehop_base::{Budget, Error, Fetched, Result};
use pagehop_crypto::Keys;
use pagehop_reader::{Binding, Explainer, FileMetadata, Opener, RowGroupExplanation, Scan};
use pagehop_row_ranges::RowSelection;
use pagehop_storage::{Account, Files, Location, Object};
use tracing::Instrument;

use crate::driver::Driver;
use crate::footer::{Footer, Tail};

#[derive(Clone)]
pub(crate) struct OpenFile {
    pub(crate) object: Object,
    pub(crate) metadata: Arc<FileMetadata>,
}

impl OpenFile {
    /// Opens the file, and takes its footer from the cache or reads it.
    pub(crate) async fn open(files: &Files, location: &Location) -> Result<Self> {
        let (object, tail) = open_object(files, location).await?;
        Self::with_footer(object, tail, files.keys(), files.account()).await
    }

    /// `fetched` is what was read of the file in opening it.
    ///
    /// An object with a cache must come with the `keys` of its storage, since that cache holds what they decrypt.
    pub(crate) async fn with_footer(
        object: Object,
        fetched: Fetched,
        keys: &Keys,
        account: &Arc<Account>,
    ) -> Result<Self> {
        if let Some(metadata) = object.kept() {
            return Ok(Self { object, metadata });
        }
        let tail = Tail { fetched, len: object.tail_len() };
        let metadata = decode_footer(&object, tail, keys, account).await?;
        object.keep(metadata.clone(), metadata.memory_len());
        Ok(Self { object, metadata })
    }

    /// The same with a footer that the caller has kept, unless that belongs to another content.
    ///
    /// It is not put in the storage's cache, where the caller's mistake would reach other scans.
    pub(crate) async fn with_given_footer(
        object: Object,
        footer: &Footer,
        keys: &Keys,
        account: &Arc<Account>,
    ) -> Result<Self> {
        if !footer.describes(&object) {
            return Self::with_footer(object, Fetched::default(), keys, account).await;
        }
        let metadata = match footer.decoded_for(Opener { keys, name: object.name() }) {
            Some(metadata) => metadata,
            None => decode_footer(&object, footer.tail(), keys, account).await?,
        };
        // Only a version shows that the indexes which came with the footer are this content's.
        let object = if footer.stat().version.is_some() { object } else { object.uncached() };
        Ok(Self { object, metadata })
    }

    /// With an `account`, the scan uses the cache.
    pub(crate) fn new_scan(
        &self,
        binding: Arc<Binding>,
        rows: RowSelection,
        limit: Option<u64>,
        mut budget: Budget,
        account: Option<&Account>,
    ) -> Scan {
        // Without an index every thread goes through every page, which is expensive over a network.
        if budget.threads > 1
            && self.object.is_remote()
            && !(binding.uses_indexes() && self.metadata.is_indexed())
        {
            budget.threads = 1;
        }
        let mut scan = Scan::new(self.metadata.clone(), binding, rows, limit, budget);
        if let (Some(cache), Some(account)) = (self.object.cache(), account) {
            scan = scan.with_cache(cache.clone(), account.cache().clone());
        }
        scan
    }

    /// Plans a scan, reading indexes but no page.
    pub(crate) async fn explain(
        &self,
        scan: Arc<Scan>,
        account: &Arc<Account>,
    ) -> Result<Vec<RowGroupExplanation>> {
        let mut explainer = Explainer::new(scan);
        let mut driver = Driver::new(&self.object, account);
        let row_groups = driver.collect(|fetched| explainer.next_row_group(fetched)).await;
        row_groups.map_err(|error| self.name_in(error))
    }

    /// Names this file in `error`.
    pub(crate) fn name_in(&self, error: Error) -> Error {
        error.in_file(self.object.name())
    }

    /// A driver whose traffic is in no scan's metrics.
    pub(crate) fn uncounted_driver(&self) -> Driver {
        Driver::new(&self.object, &Arc::default())
    }
}

async fn decode_footer(
    object: &Object,
    tail: Tail,
    keys: &Keys,
    account: &Arc<Account>,
) -> Result<Arc<FileMetadata>> {
    let opener = Opener { keys, name: object.name() };
    let mut driver = Driver::new(object, account);
    driver.fetched = tail.fetched;

    let read = driver.run(|fetched| FileMetadata::read_as(opener, object.size(), tail.len, fetched));
    let metadata = read.instrument(tracing::debug_span!("open", file = opener.name)).await;
    Ok(Arc::new(metadata.map_err(|error| error.in_file(opener.name))?))
}

pub(crate) async fn open_object(files: &Files, location: &Location) -> Result<(Object, Fetched)> {
    files.open(location).await.map_err(|error| Error::from(error).in_file(&location.to_string()))
}
