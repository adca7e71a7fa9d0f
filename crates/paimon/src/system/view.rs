//! The names that may follow a table's, as in `TABLE$files`.

use pagehop_base::Result;

use crate::{Changes, SystemTableKind, Table};

/// What the name of a system table stands for.
#[derive(Clone, Copy)]
pub enum SystemView {
    /// Some of the table's metadata.
    Metadata(SystemTableKind),
    /// Other rows or columns of the table, which this function gives.
    Table(fn(&Table) -> Result<Table>),
    /// The table's records with their kinds, which this function gives.
    Changes(fn(&Table) -> Changes),
}

const OF_ROWS: [(&str, SystemView); 4] = [
    ("ro", SystemView::Table(Table::read_optimized)),
    ("row_tracking", SystemView::Table(Table::row_tracking)),
    ("audit_log", SystemView::Changes(Table::audit_log)),
    ("binlog", SystemView::Changes(Table::binlog)),
];

impl SystemView {
    /// The one with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        if let Some(kind) = SystemTableKind::named(name) {
            return Some(Self::Metadata(kind));
        }
        let (_, view) = OF_ROWS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(view)
    }

    /// The names of them all, without the `$`.
    pub fn names() -> impl Iterator<Item = &'static str> {
        let of_metadata = SystemTableKind::ALL.iter().map(|kind| kind.name());
        of_metadata.chain(OF_ROWS.map(|(name, _)| name))
    }
}
