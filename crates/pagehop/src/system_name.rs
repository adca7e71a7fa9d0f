//! The names of a table's system tables, as in `TABLE$files`.

use pagehop_paimon::{SystemView, open_system_table, open_table};
use pagehop_storage::Files;

use crate::{Error, Location, Readable, Result, Revision, SystemTableKind, Table};

#[derive(Clone, Copy)]
pub(crate) struct SystemName(SystemView);

impl SystemName {
    /// What comes before and after the `$`, if the last name in `location` has one.
    pub(crate) fn split(location: &str) -> Option<(&str, &str)> {
        location.rsplit_once('$').filter(|(table, name)| !table.is_empty() && !name.contains(['/', '\\']))
    }

    pub(crate) fn parse(name: &str) -> Result<Self> {
        if let Some(view) = SystemView::named(name) {
            return Ok(Self(view));
        }
        let known: Vec<_> = SystemView::names().map(|known| format!("${known}")).collect();
        Err(Error::invalid(format!("there is no system table ${name}; there are {}", known.join(", "))))
    }

    pub(crate) fn of(self, table: &Table) -> Result<Readable> {
        match self.0 {
            SystemView::Metadata(kind) => table.system_table(kind).map(Readable::System),
            SystemView::Table(view_of) => view_of(table).map(Readable::Table),
            SystemView::Changes(view_of) => Ok(Readable::Changes(view_of(table))),
        }
    }

    /// Opens the system table `name` of the table at `table`.
    pub(crate) async fn open(
        files: &Files,
        table: &Location,
        revision: &Revision,
        name: &str,
    ) -> Result<Readable> {
        match Self::parse(name) {
            Ok(Self(SystemView::Metadata(kind))) => {
                open_system_table(files, table, revision, kind).await.map(Readable::System)
            }
            Ok(of_rows) => of_rows.of(&open_table(files.clone(), table, revision).await?),
            Err(unknown) => {
                // Unless there is such a table, the `$` is part of a missing file's name.
                open_system_table(files, table, revision, SystemTableKind::Options).await?;
                Err(unknown.in_file(&table.to_string()))
            }
        }
    }
}
