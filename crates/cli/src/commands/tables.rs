//! `tables`: the tables in a warehouse or a catalog.

use std::io::{ErrorKind, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use clap::Args;
use pagehop::{Error, Missing, StorageOptions};

use crate::catalog::{CatalogArguments, join_name};
use crate::failure::{Result, warn};
use crate::output::{Destination, Format, Outputs, PathsInUse};
use crate::store::StoreArguments;
use crate::text::printable;

#[derive(Args)]
pub(crate) struct TablesArguments {
    /// A warehouse folder, as a path or a URL such as s3://bucket/warehouse, or the http(s) URL of a REST catalog
    warehouse: String,
    /// List only this database
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// How to write the list; table is a line DATABASE.TABLE for each, and the others have those two columns
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    catalog_options: CatalogArguments,
    #[command(flatten)]
    store: StoreArguments,
}

pub(crate) fn tables(arguments: &TablesArguments) -> Result<()> {
    let storage = arguments.store.storage(StorageOptions::new())?;
    let catalog = arguments.catalog_options.open(&storage, &arguments.warehouse)?;
    let databases = match &arguments.database {
        Some(database) => vec![database.clone()],
        None => catalog.databases().wait()?,
    };
    let mut names = Vec::new();
    for database in &databases {
        match catalog.tables(database).wait() {
            Ok(tables) => names.extend(tables.into_iter().map(|table| (database, table))),
            Err(error) if arguments.database.is_none() && is_forbidden_or_gone(&error) => {
                warn(&format!("the database {database:?} is left out: {error}"));
            }
            Err(error) => return Err(error.into()),
        }
    }
    if databases.is_empty() {
        warn("there is no database; in a warehouse, each is a folder NAME.db");
    }

    let main = Destination::open(None, &PathsInUse::default())?;
    let mut outputs = Outputs { format: arguments.format, main, stats: None };
    if arguments.format == Format::Table {
        for (database, table) in &names {
            writeln!(outputs.main.writer, "{}", printable(&join_name(database, table)))?;
        }
    } else {
        let databases: ArrayRef =
            Arc::new(StringArray::from_iter_values(names.iter().map(|(database, _)| database)));
        let tables: ArrayRef = Arc::new(StringArray::from_iter_values(names.iter().map(|(_, table)| table)));
        outputs.write_batch(RecordBatch::try_from_iter([("database", databases), ("table", tables)])?)?;
    }
    outputs.main.commit()
}

fn is_forbidden_or_gone(error: &Error) -> bool {
    error.io_kind() == Some(ErrorKind::PermissionDenied) || Missing::of(error).is_some()
}
