//! A catalog that is only folders: `<warehouse>/<database>.db/<table>`.

use std::io;

use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Result};
use pagehop_storage::{Child, Files, Location, Storage};

use crate::name::{Name, is_dots_or_empty};
use crate::{Missing, TableEntry};

const DATABASE_SUFFIX: &str = ".db";
/// How many of a database's folders are looked into at once. Each takes one listing, which is mostly a round trip.
const CONCURRENT_LISTINGS: usize = 32;

pub(crate) struct Warehouse {
    files: Files,
    root: Location,
}

impl Warehouse {
    pub(crate) fn new(storage: &Storage, root: Location) -> Self {
        Self { files: Files::new(storage, Default::default()), root }
    }

    pub(crate) async fn databases(&self) -> Result<Vec<String>> {
        let folders = self.folders_in(&self.root).await?;
        // An object store cannot tell an empty folder from a missing one.
        if folders.is_empty() && self.files.is_local(&self.root) && !self.files.exists(&self.root).await? {
            return Err(io::Error::new(io::ErrorKind::NotFound, "there is no such warehouse folder").into());
        }
        let names = folders.iter().filter_map(|folder| folder.strip_suffix(DATABASE_SUFFIX));
        Ok(names.map(str::to_owned).collect())
    }

    pub(crate) async fn tables(&self, database: &str) -> Result<Vec<String>> {
        let Some(folder) = self.database_folder(database) else { return Err(Missing::database(database)) };
        let candidates = self.folders_in(&folder).await?;
        if candidates.is_empty() && !self.has_database(database).await? {
            return Err(Missing::database(database));
        }
        let keep_if_table = |name: String| async move {
            let is_table = self.has_table(&Name::plain(database, &name)).await?;
            Ok::<_, Error>(is_table.then_some(name))
        };
        let checks = stream::iter(candidates).map(keep_if_table).buffered(CONCURRENT_LISTINGS);
        let tables: Vec<Option<String>> = checks.try_collect().await?;
        Ok(tables.into_iter().flatten().collect())
    }

    /// Where the table would be. Whether it is there is left to [`check`](Self::check), which takes a request.
    pub(crate) async fn entry(&self, database: &str, text: &str) -> Result<TableEntry> {
        let whole = Name::plain(database, text);
        // A table that has the whole name wins over a branch or a system table.
        let is_plain = !text.contains('$') || self.has_table(&whole).await?;
        let name = if is_plain { whole } else { Name::parse(database, text) };
        match self.table_folder(&name) {
            Some(location) => Ok(TableEntry { name, storage: self.files.storage().clone(), location }),
            None => Err(name.missing()),
        }
    }

    /// Says what is missing, unless the table and its branch are there.
    pub(crate) async fn check(&self, name: &Name) -> Result<()> {
        if self.has_table(name).await? {
            return Ok(());
        }
        // Whoever may read a table need not be allowed to list the warehouse.
        match self.has_database(&name.database).await {
            Ok(false) => Err(Missing::database(&name.database)),
            Ok(true) | Err(_) => Err(name.missing()),
        }
    }

    async fn has_database(&self, database: &str) -> Result<bool> {
        let folders = self.folders_in(&self.root).await?;
        Ok(folders.contains(&format!("{database}{DATABASE_SUFFIX}")))
    }

    async fn has_table(&self, name: &Name) -> Result<bool> {
        let Some(mut folder) = self.table_folder(name) else { return Ok(false) };
        if let Some(branch) = name.side_branch() {
            let Some(of_branch) = child(&folder.join("branch"), &format!("branch-{branch}")) else {
                return Ok(false);
            };
            folder = of_branch;
        }
        let schemas = self.children(&folder.join("schema")).await?;
        Ok(schemas.iter().any(|file| file.name.starts_with("schema-")))
    }

    fn database_folder(&self, database: &str) -> Option<Location> {
        child(&self.root, &format!("{database}{DATABASE_SUFFIX}"))
    }

    fn table_folder(&self, name: &Name) -> Option<Location> {
        child(&self.database_folder(&name.database)?, &name.table)
    }

    async fn folders_in(&self, folder: &Location) -> Result<Vec<String>> {
        let children = self.children(folder).await?;
        Ok(children.into_iter().filter(|child| child.is_folder).map(|child| child.name).collect())
    }

    async fn children(&self, folder: &Location) -> Result<Vec<Child>> {
        match self.files.children(folder).await {
            Ok(children) => Ok(children),
            Err(error)
                if matches!(error.kind(), io::ErrorKind::NotADirectory | io::ErrorKind::InvalidFilename) =>
            {
                Ok(Vec::new())
            }
            Err(error) => Err(Error::from(error).in_file(&folder.to_string())),
        }
    }
}

/// `None` for a name that would lead anywhere but directly into `folder`.
fn child(folder: &Location, name: &str) -> Option<Location> {
    let is_path = |name: &str| is_dots_or_empty(name) || name.contains(['/', '\\', '\0']);
    // The escapes in a `file:` URL are decoded.
    let is_decoded = folder.as_str().get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:"));
    if is_path(name) || (is_decoded && is_path(&pagehop_storage::percent_decoded(name))) {
        return None;
    }
    Some(folder.join(name))
}
