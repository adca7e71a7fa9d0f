//! Whatever has a name in a catalog.

use pagehop_base::Result;
use pagehop_paimon::{Changes, Revision, SystemTable, SystemTableKind, Table};

use crate::TableEntry;

/// A table or one of its system tables, as [`Catalog::open`](crate::Catalog::open) finds it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Relation {
    /// A table, or `TABLE$ro`.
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
        let Some(system_table) = &name.system_table else { return table().await.map(Self::Table) };
        if let Some(kind) = SystemTableKind::named(system_table) {
            return SystemTable::open_in(storage, location, &revision, kind).inline().await.map(Self::System);
        }
        match system_table.to_ascii_lowercase().as_str() {
            "ro" => table().await?.read_optimized().map(Self::Table),
            "audit_log" => Ok(Self::Changes(table().await?.audit_log())),
            "binlog" => Ok(Self::Changes(table().await?.binlog())),
            _ => Err(name.missing()),
        }
    }
}
