//! A warehouse folder or a REST catalog as DataFusion's catalog.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::common::not_impl_err;
use datafusion::error::Result;
use datafusion::logical_expr::TableType;
use pagehop::{Catalog, CatalogOptions, ErrorKind, Location, Missing, Relation, Revision, Storage};

use crate::changes::ChangesTable;
use crate::system::MetadataTable;
use crate::{PaimonTable, external};

/// The Paimon tables in the folders `<warehouse>/<database>.db/<table>`, or those of a REST catalog. Branches and
/// system tables, such as `<table>$branch_b`, `<table>$files` and `<table>$audit_log`, are there but not listed.
///
/// Each query finds the tables that exist then, at their latest snapshots. DataFusion asks for lists of
/// names synchronously, so `SHOW TABLES` blocks its thread, and leaves out what cannot be listed.
#[derive(Clone, Debug)]
pub struct PaimonCatalog {
    catalog: Catalog,
}

impl PaimonCatalog {
    /// A warehouse folder. Nothing is read until a query names a table.
    pub fn new(storage: &Storage, warehouse: impl Into<Location>) -> Self {
        Catalog::warehouse(storage, warehouse).into()
    }

    /// The REST catalog at an `http://` or `https://` URL, or else a warehouse folder.
    pub async fn open(
        storage: &Storage,
        location: impl Into<Location>,
        options: &CatalogOptions,
    ) -> Result<Self> {
        Catalog::open_in(storage, location, options).inline().await.map(Self::from).map_err(external)
    }
}

impl From<Catalog> for PaimonCatalog {
    fn from(catalog: Catalog) -> Self {
        Self { catalog }
    }
}

impl CatalogProvider for PaimonCatalog {
    fn schema_names(&self) -> Vec<String> {
        self.catalog.databases().wait().unwrap_or_default()
    }

    /// Every query calls this, so this must not block. A missing database just has no tables.
    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        if name.contains(['/', '\\']) {
            return None;
        }
        Some(Arc::new(Database { catalog: self.catalog.clone(), name: name.to_owned() }))
    }
}

#[derive(Debug)]
pub(crate) struct Database {
    catalog: Catalog,
    name: String,
}

impl Database {
    /// Whatever has this name, at its latest snapshot.
    pub(crate) async fn open(&self, name: &str) -> Result<Option<Relation>> {
        match self.catalog.open(&self.name, name, &Revision::latest()).inline().await {
            Ok(relation) => Ok(Some(relation)),
            Err(error) if Missing::of(&error).is_some() => Ok(None),
            Err(error) => Err(external(error)),
        }
    }

    /// Does not open the table, and counts one that pagehop refuses.
    async fn has_table(&self, name: &str) -> Result<bool> {
        match self.catalog.entry(&self.name, name).inline().await {
            Ok(_) => Ok(true),
            Err(error) if Missing::of(&error).is_some() => Ok(false),
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(true),
            Err(error) => Err(external(error)),
        }
    }
}

#[async_trait]
impl SchemaProvider for Database {
    fn table_names(&self) -> Vec<String> {
        self.catalog.tables(&self.name).wait().unwrap_or_default()
    }

    fn table_exist(&self, name: &str) -> bool {
        pollster::block_on(self.has_table(name)).unwrap_or(false)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let Some(relation) = self.open(name).await? else { return Ok(None) };
        Ok(Some(match relation {
            Relation::Table(table) => Arc::new(PaimonTable::new(table)?),
            Relation::System(table) => Arc::new(MetadataTable::new(table)?),
            Relation::Changes(changes) => Arc::new(ChangesTable::of_snapshot(changes)?),
            _ => return not_impl_err!("'{name}' is of a kind that cannot be queried"),
        }))
    }

    /// One table that the caller may list but not read must not fail `SHOW TABLES`.
    async fn table_type(&self, name: &str) -> Result<Option<TableType>> {
        Ok(self.has_table(name).await.unwrap_or(true).then_some(TableType::Base))
    }
}
