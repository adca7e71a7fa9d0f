//! The catalog, of either kind.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_dataset::{Task, task};
use pagehop_paimon::{Revision, Table};
use pagehop_storage::{Files, Location, Storage, with_catalog_options};

#[cfg(feature = "rest")]
use crate::rest::Rest;
use crate::warehouse::Warehouse;
use crate::{CatalogOptions, Missing, Relation, TableEntry};

/// The databases and tables in a warehouse folder or a REST catalog. Each call finds those that exist then.
///
/// Clones are cheap. A name that it does not have is an error that [`Missing::of`] recognises.
#[derive(Clone)]
pub struct Catalog {
    location: Location,
    kind: Arc<Kind>,
}

enum Kind {
    Warehouse(Warehouse),
    #[cfg(feature = "rest")]
    Rest(Rest),
}

impl Catalog {
    /// Opens the REST catalog at an `http://` or `https://` URL, or the warehouse folder at any other location.
    ///
    /// Its tables are read with the connections and the settings of `storage`.
    pub fn open_in(storage: &Storage, location: impl Into<Location>, options: &CatalogOptions) -> Task<Self> {
        let storage = storage.clone();
        let location = location.into();
        let options = options.clone();
        task(async move {
            let kind = Kind::open(&storage, &location, &options).await;
            let kind = kind.map_err(|error| error.in_file(&location.to_string()))?;
            Ok(Self { location, kind: Arc::new(kind) })
        })
    }

    /// The tables in the folders `<location>/<database>.db/<table>`. Nothing is read yet.
    pub fn warehouse(storage: &Storage, location: impl Into<Location>) -> Self {
        let location = location.into();
        Self { kind: Arc::new(Kind::Warehouse(Warehouse::new(storage, location.clone()))), location }
    }

    /// The names of the databases, sorted.
    pub fn databases(&self) -> Task<Vec<String>> {
        self.task(async |kind| {
            let names = match &*kind {
                Kind::Warehouse(warehouse) => warehouse.databases().await?,
                #[cfg(feature = "rest")]
                Kind::Rest(rest) => rest.databases().await?,
            };
            Ok(sorted(names))
        })
    }

    /// The names of a database's tables, sorted. Those that pagehop cannot read are among them, but views are not.
    pub fn tables(&self, database: &str) -> Task<Vec<String>> {
        let database = database.to_owned();
        self.task(async move |kind| {
            let names = match &*kind {
                Kind::Warehouse(warehouse) => warehouse.tables(&database).await?,
                #[cfg(feature = "rest")]
                Kind::Rest(rest) => rest.tables(&database).await?,
            };
            Ok(sorted(names))
        })
    }

    /// Opens a table. The name may select a branch, as `orders$branch_b` does, and may end in `$ro`.
    pub fn table(&self, database: &str, name: &str, revision: &Revision) -> Task<Table> {
        self.open_with(database, name, revision, async |entry, revision| {
            match Relation::open(entry, revision).await? {
                Relation::Table(table) => Ok(table),
                _ => Err(Error::invalid("the name is that of a system table, where a table is needed")),
            }
        })
    }

    /// Opens a table or any of its system tables, such as `orders$files` or `orders$branch_b$snapshots`.
    ///
    /// Those that show metadata open even if the table's rows cannot be read.
    pub fn open(&self, database: &str, name: &str, revision: &Revision) -> Task<Relation> {
        self.open_with(database, name, revision, Relation::open)
    }

    /// Finds a table without opening it, which is all that a worker with its splits needs.
    pub fn entry(&self, database: &str, name: &str) -> Task<TableEntry> {
        let database = database.to_owned();
        let name = name.to_owned();
        self.task(async move |kind| {
            let entry = kind.entry(&database, &name).await?;
            kind.check(&entry).await?;
            entry.name.system_view()?;
            Ok(entry)
        })
    }

    /// Has `open` open what a name stands for, at `revision` on the name's branch.
    fn open_with<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        database: &str,
        name: &str,
        revision: &Revision,
        open: impl FnOnce(TableEntry, Revision) -> F + Send + 'static,
    ) -> Task<T> {
        let database = database.to_owned();
        let name = name.to_owned();
        let revision = revision.clone();
        self.task(async move |kind| {
            let entry = kind.entry_to_open(&database, &name).await?;
            let error = match open(entry.clone(), entry.revision(&revision)?).await {
                Ok(opened) => return Ok(opened),
                Err(error) => error,
            };
            // Asked only now, so that a table that opens costs no extra request.
            match kind.check(&entry).await {
                Err(missing) if Missing::of(&missing).is_some() => Err(missing),
                _ => Err(error),
            }
        })
    }

    /// A task whose errors name the catalog, unless they name a file.
    fn task<T: 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        work: impl FnOnce(Arc<Kind>) -> F + Send + 'static,
    ) -> Task<T> {
        let Self { location, kind } = self.clone();
        task(async move { work(kind).await.map_err(|error| error.in_file(&location.to_string())) })
    }
}

impl Kind {
    async fn open(storage: &Storage, location: &Location, options: &CatalogOptions) -> Result<Self> {
        // A web server cannot list folders, so it can be no warehouse.
        let is_rest = !Files::new(storage, Arc::default()).may_list(location);
        check_metastore(options, is_rest)?;
        if is_rest {
            #[cfg(feature = "rest")]
            return Rest::connect(storage, location, options).await.map(Self::Rest);
            #[cfg(not(feature = "rest"))]
            return Err(Error::unsupported("without the cargo feature \"rest\", a REST catalog"));
        }
        let storage = with_catalog_options(storage, &BTreeMap::new(), &options.0, false);
        Ok(Self::Warehouse(Warehouse::new(&storage, location.clone())))
    }

    async fn entry(&self, database: &str, name: &str) -> Result<TableEntry> {
        match self {
            Self::Warehouse(warehouse) => warehouse.entry(database, name).await,
            #[cfg(feature = "rest")]
            Self::Rest(rest) => rest.entry(database, name).await,
        }
    }

    /// The same for a table that is opened at once.
    async fn entry_to_open(&self, database: &str, name: &str) -> Result<TableEntry> {
        match self {
            Self::Warehouse(warehouse) => warehouse.entry(database, name).await,
            #[cfg(feature = "rest")]
            Self::Rest(rest) => rest.entry_to_open(database, name).await,
        }
    }

    /// Fails if the table does not exist. Only a warehouse makes an entry without finding that out.
    async fn check(&self, entry: &TableEntry) -> Result<()> {
        match self {
            Self::Warehouse(warehouse) => warehouse.check(&entry.name).await,
            #[cfg(feature = "rest")]
            Self::Rest(_) => Ok(()),
        }
    }
}

/// Hive and JDBC catalogs are refused: their metastore, and not their folders, says which tables exist.
fn check_metastore(options: &CatalogOptions, is_rest: bool) -> Result<()> {
    match options.get("metastore") {
        Some("rest") if !is_rest => {
            Err(Error::invalid("a REST catalog's location is an http:// or https:// URL"))
        }
        Some("filesystem") if is_rest => Err(Error::unsupported("a warehouse folder on a web server")),
        None | Some("rest" | "filesystem") => Ok(()),
        Some(other) => Err(Error::unsupported(format_args!("the metastore {other:?}"))),
    }
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort_unstable();
    names.dedup();
    names
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog").field("location", &self.location).finish_non_exhaustive()
    }
}
