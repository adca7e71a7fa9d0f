//! A catalog whose record of the latest schema and snapshot overrides what the table's folder shows.
//!
//! It is attached to the table's [`Storage`], so whatever opens the table through that storage consults it.

use futures::future::BoxFuture;
use pagehop_base::Result;
use pagehop_paimon_format::{Snapshot, TableSchema};
use pagehop_storage::{Files, Location, Storage, with_attachment};

use super::History;

/// What a catalog records of one table. The main branch is `None`.
pub trait Registry: Send + Sync {
    /// The branch's current schema.
    fn schema<'a>(&'a self, branch: Option<&'a str>) -> BoxFuture<'a, Result<TableSchema>>;

    /// Its latest snapshot.
    fn latest<'a>(&'a self, branch: Option<&'a str>) -> BoxFuture<'a, Result<Latest>>;
}

/// What a catalog says of a branch's latest snapshot.
#[allow(clippy::large_enum_variant, reason = "it is only returned, and never stored")]
pub enum Latest {
    /// This is it, or there is none yet. Files of later snapshots are not committed.
    Known(Option<Snapshot>),
    /// The folder tells.
    InFolder,
}

struct Registered {
    root: Location,
    registry: Box<dyn Registry>,
}

/// `storage` such that the table at `root` is read as `registry` has it.
pub fn with_registry(
    storage: &Storage,
    root: &Location,
    registry: impl Registry + 'static,
) -> Result<Storage> {
    let root = Files::new(storage, Default::default()).absolute(root)?;
    Ok(with_attachment(storage, Registered { root, registry: Box::new(registry) }))
}

impl History<'_> {
    /// The catalog that has this table, and the branch's name.
    fn registry(&self) -> Option<(&dyn Registry, Option<&str>)> {
        let Registered { root, registry } = self.files.attachment()?;
        if self.folder.as_str().trim_end_matches('/') == root.as_str().trim_end_matches('/') {
            return Some((&**registry, None));
        }
        let branch = self.folder.as_str().strip_prefix(root.join(super::BRANCH_PREFIX).as_str())?;
        Some((&**registry, Some(branch)))
    }

    pub(super) async fn registered_schema(&self) -> Result<Option<TableSchema>> {
        match self.registry() {
            Some((registry, branch)) => registry.schema(branch).await.map(Some),
            None => Ok(None),
        }
    }

    pub(crate) async fn registered_latest(&self) -> Result<Latest> {
        match self.registry() {
            Some((registry, branch)) => registry.latest(branch).await,
            None => Ok(Latest::InFolder),
        }
    }
}
