//! What a name stands for.

use pagehop_base::Result;
use pagehop_paimon::Revision;
use pagehop_storage::{Location, Storage};

use crate::name::Name;

/// Where a catalog's table is, and the way to its files. Nothing of the table has been read for it.
#[derive(Clone, Debug)]
pub struct TableEntry {
    pub(crate) name: Name,
    pub(crate) storage: Storage,
    pub(crate) location: Location,
}

impl TableEntry {
    /// The storage for this table, with which a worker reads its splits. It renews any keys that the catalog issues,
    /// and whatever opens the table's [location](Self::location) through it gets the catalog's schema and snapshot.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// The table's folder.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// `revision` on the branch that the name selects, if it does. It is an error if they name different ones.
    pub fn revision(&self, revision: &Revision) -> Result<Revision> {
        self.name.revision(revision)
    }
}
