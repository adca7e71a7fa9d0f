//! A warehouse folder as a catalog.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::TableType;
use pagehop::{Location, Revision, Storage};
use pollster::block_on;

use crate::PaimonTable;
use crate::changes::{ChangesTable, split_system_table};

/// The Paimon tables in the folders `<warehouse>/<database>.db/<table>`, each with its system tables
/// `<table>$audit_log` and `<table>$binlog`, which are not listed.
///
/// Each query finds the tables that exist then, at their latest snapshots. DataFusion asks for lists of
/// names synchronously, so `SHOW TABLES` blocks its thread, and leaves out what cannot be listed.
#[derive(Clone, Debug)]
pub struct PaimonCatalog {
    storage: Storage,
    warehouse: Location,
}

impl PaimonCatalog {
    /// Nothing is read until a query names a table.
    pub fn new(storage: &Storage, warehouse: impl Into<Location>) -> Self {
        Self { storage: storage.clone(), warehouse: warehouse.into() }
    }
}

impl CatalogProvider for PaimonCatalog {
    fn schema_names(&self) -> Vec<String> {
        let folders = subfolders(&self.storage, &self.warehouse);
        folders.filter_map(|name| name.strip_suffix(".db").map(String::from)).collect()
    }

    /// Every query calls this, so this must not block. A missing database just has no tables.
    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        let folder = child(&self.warehouse, &format!("{name}.db"))?;
        Some(Arc::new(Database { storage: self.storage.clone(), folder }))
    }
}

#[derive(Debug)]
pub(crate) struct Database {
    storage: Storage,
    folder: Location,
}

impl Database {
    /// The latest snapshot of the table in the folder `name`, if there is one.
    pub(crate) async fn open(&self, name: &str) -> Result<Option<PaimonTable>> {
        let Some(folder) = child(&self.folder, name) else { return Ok(None) };
        let error = match PaimonTable::open(&self.storage, folder, &Revision::latest()).await {
            Ok(table) => return Ok(Some(table)),
            Err(error) => error,
        };
        // Asked only now, so that a table that opens costs no extra request.
        match self.has_table(name).await {
            Ok(false) => Ok(None),
            Ok(true) | Err(_) => Err(error),
        }
    }

    async fn has_table(&self, name: &str) -> Result<bool> {
        let Some(table) = child(&self.folder, name) else { return Ok(false) };
        let schemas = self.storage.list(table.join("schema")).await?;
        Ok(!schemas.is_empty())
    }
}

#[async_trait]
impl SchemaProvider for Database {
    fn table_names(&self) -> Vec<String> {
        subfolders(&self.storage, &self.folder).filter(|name| self.table_exist(name)).collect()
    }

    fn table_exist(&self, name: &str) -> bool {
        block_on(self.has_table(name)).unwrap_or(false)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if let Some(table) = self.open(name).await? {
            return Ok(Some(Arc::new(table)));
        }
        let Some((name, layout)) = split_system_table(name) else { return Ok(None) };
        let Some(table) = self.open(name).await? else { return Ok(None) };
        Ok(Some(Arc::new(ChangesTable::of_snapshot(table, layout)?)))
    }

    /// Does not open the table, so that one which pagehop refuses is still listed.
    async fn table_type(&self, name: &str) -> Result<Option<TableType>> {
        Ok(self.has_table(name).await?.then_some(TableType::Base))
    }
}

/// `None` for a name that would lead anywhere but directly into `folder`.
fn child(folder: &Location, name: &str) -> Option<Location> {
    let is_path = matches!(name, "" | "." | "..") || name.contains(['/', '\\']);
    if is_path {
        return None;
    }
    Some(folder.join(name))
}

fn subfolders(storage: &Storage, folder: &Location) -> impl Iterator<Item = String> {
    let entries = block_on(storage.list(folder)).unwrap_or_default();
    entries.into_iter().filter(|entry| entry.size.is_none()).map(|entry| entry.name)
}
