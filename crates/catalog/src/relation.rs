//! Whatever has a name in a catalog.

use pagehop_base::Result;
use pagehop_paimon::{Changes, Revision, SystemTable, SystemView, Table};

use crate::TableEntry;

/// A table or one of its system tables, as [`Catalog::open`](crate::Catalog::open) finds it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Relation {
    /// A table, `TABLE$ro` or `TABLE$row_tracking`.
    Table(Table),
    /// A table's metadata, such as `TABLE$files`.
    System(SystemTable),
    /// `TABLE$audit_log` or `TABLE$binlog`.
    Changes(Changes),
}

impl Relation {
    pub(crate) async fn open(entry: TableEntry, revision: Revision) -> Result<Self> {
        let TableEntry { name, storage, location } = &entry;
        let table = || Table::open_in(storage, location, &revision).inline();
        Ok(match name.system_view()? {
            None => Self::Table(table().await?),
            Some(SystemView::Table(view_of)) => Self::Table(view_of(&table().await?)?),
            Some(SystemView::Changes(view_of)) => Self::Changes(view_of(&table().await?)),
            Some(SystemView::Metadata(kind)) => {
                Self::System(SystemTable::open_in(storage, location, &revision, kind).inline().await?)
            }
        })
    }
}
