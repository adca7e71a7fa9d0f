//! Whatever has a name in a catalog.

use pagehop_base::Result;
use pagehop_paimon::{Changes, Revision, SystemTable, SystemTableKind, Table};

use crate::TableEntry;
use crate::name::Name;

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

/// What a name asks for of its table.
pub(crate) enum View {
    Table,
    ReadOptimized,
    RowTracking,
    AuditLog,
    Binlog,
    Metadata(SystemTableKind),
}

impl View {
    pub(crate) fn of(name: &Name) -> Result<Self> {
        let Some(system_table) = &name.system_table else { return Ok(Self::Table) };
        match system_table.to_ascii_lowercase().as_str() {
            "ro" => Ok(Self::ReadOptimized),
            "row_tracking" => Ok(Self::RowTracking),
            "audit_log" => Ok(Self::AuditLog),
            "binlog" => Ok(Self::Binlog),
            other => SystemTableKind::named(other).map(Self::Metadata).ok_or_else(|| name.missing()),
        }
    }
}

impl Relation {
    pub(crate) async fn open(entry: TableEntry, revision: Revision) -> Result<Self> {
        let TableEntry { name, storage, location } = &entry;
        let table = || Table::open_in(storage, location, &revision).inline();
        Ok(match View::of(name)? {
            View::Table => Self::Table(table().await?),
            View::ReadOptimized => Self::Table(table().await?.read_optimized()?),
            View::RowTracking => Self::Table(table().await?.row_tracking()?),
            View::AuditLog => Self::Changes(table().await?.audit_log()),
            View::Binlog => Self::Changes(table().await?.binlog()),
            View::Metadata(kind) => {
                Self::System(SystemTable::open_in(storage, location, &revision, kind).inline().await?)
            }
        })
    }
}
