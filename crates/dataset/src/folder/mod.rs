//! Folders, globs and lists of files, with Hive partitions. It knows no file format.
//!
//! ```text
//!  tree, glob, tables   which files there are; each folder is listed once, when it is first needed
//!  partition, prune     `key=value` as typed columns, and what a filter makes of them
//!  walk                 the files that a filter leaves, in order, and no more of them than are wanted
//!  footer               what is remembered of each file, and of each distinct schema
//!  widen, unite         one schema for those files
//!  prepare              all of the above for one scan, in rounds if it has a limit
//!  bound, mapping       a query in that schema, and where each file keeps its columns
//!  conform              a file's arrays in that schema's types
//!  part, scan, split    reading files, here or elsewhere
//!  take                 rows by their positions
//! ```
//!
//! The tests in `format-tests/tests/format/datasets` count what is listed and opened.

mod bound;
mod concurrent;
mod conform;
mod footer;
mod glob;
mod mapping;
mod matching;
mod options;
mod padding;
mod part;
mod partition;
mod prepare;
mod prune;
pub mod required;
mod scan;
mod split;
mod tables;
mod take;
mod tree;
mod unite;
mod walk;
mod widen;
mod wire;

use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use pagehop_base::{Budget, Error, Result};
use pagehop_storage::{Account, Files, Location, Storage};

use self::concurrent::Concurrency;
use self::footer::Footers;
pub use self::options::DatasetOptions;
pub use self::scan::{DatasetFile, FolderScan};
pub use self::split::FolderSplit;
use self::tree::Folder;
use crate::{FileFormat, ScanOptions};

/// The files at some locations, and what has been learnt of them. Clones share that.
#[derive(Clone)]
pub struct FolderDataset(Arc<Shared>);

struct Shared {
    format: Arc<dyn FileFormat>,
    storage: Storage,
    options: DatasetOptions,
    /// The given locations, in their order.
    roots: Vec<Arc<Folder>>,
    /// Whether all of them are on the local disk.
    is_local: bool,
    footers: Footers,
    /// What opening cost, until a scan takes it over.
    opening: Arc<Account>,
}

impl FolderDataset {
    /// Finds out whether each location is a file, a folder or a glob, and lists the top of a single one. A list
    /// in a store is left to the scans, which may need only a few of its locations.
    ///
    /// Without `may_be_files`, the caller has found that none is a file, which saves asking again.
    pub async fn open(
        format: Arc<dyn FileFormat>,
        files: &Files,
        locations: &[Location],
        may_be_files: bool,
        options: &DatasetOptions,
    ) -> Result<Self> {
        if locations.is_empty() {
            return Err(Error::invalid("a dataset needs at least one location"));
        }
        let mut roots = Vec::with_capacity(locations.len());
        for location in locations {
            let root = Folder::given(files, location, may_be_files, options);
            roots.push(Arc::new(root.map_err(|error| error.in_file(&location.to_string()))?));
        }
        let is_local = locations.iter().all(|location| files.is_local(location));
        if is_local || roots.len() == 1 {
            let resolve = |index: usize| roots[index].list(files, options).boxed();
            Concurrency::new(is_local, &Budget::default()).run(roots.len(), &resolve).await?;
        }
        if let [only] = &roots[..] {
            only.check_not_empty(files, options).await?;
        }
        Ok(Self(Arc::new(Shared {
            format,
            storage: files.storage().clone(),
            options: options.clone(),
            roots,
            is_local,
            footers: Footers::default(),
            opening: files.account().clone(),
        })))
    }

    /// Lists, prunes, loads footers and unites their schemas.
    pub async fn prepare(&self, options: &ScanOptions) -> Result<FolderScan> {
        options.refuse_positions("dataset")?;
        let budget = options.budget()?;
        let files = Files::new(&self.0.storage, Arc::new(self.0.opening.hand_over()));
        let planned_limit = options.query().limit.filter(|_| options.steering().lets_limit_be_planned());
        let scan = prepare::prepare(&self.0, files, options.query(), budget, planned_limit).await?;
        Ok(scan.under(options.host(), options.steering()))
    }
}

impl fmt::Debug for FolderDataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.roots.iter().map(|root| &root.location)).finish()
    }
}
