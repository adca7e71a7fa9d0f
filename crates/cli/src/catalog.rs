//! Reaching a catalog, and the names of its tables.

use std::env;

use clap::Args;
use pagehop::{Catalog, CatalogOptions, Storage};

use crate::failure::{Failure, Result};
use crate::store::parse_setting;

const VARIABLE_PREFIX: &str = "PAGEHOP_CATALOG_";

#[derive(Args)]
pub(crate) struct CatalogArguments {
    /// An option of the catalog, such as warehouse=NAME or token.provider=bear; may be repeated. Keep secrets in
    /// variables such as PAGEHOP_CATALOG_TOKEN, where __ stands for a dot and _ for a hyphen
    #[arg(long = "catalog-option", value_name = "NAME=VALUE")]
    options: Vec<String>,
}

impl CatalogArguments {
    pub(crate) fn are_given(&self) -> bool {
        !self.options.is_empty()
    }

    pub(crate) fn open(&self, storage: &Storage, location: &str) -> Result<Catalog> {
        Ok(Catalog::open_in(storage, location, &self.options()?).wait()?)
    }

    /// A flag comes before a variable.
    fn options(&self) -> Result<CatalogOptions> {
        let mut options = CatalogOptions::new();
        for (variable, value) in env::vars_os() {
            let Some(name) = variable.to_str().and_then(|name| name.strip_prefix(VARIABLE_PREFIX)) else {
                continue;
            };
            let Some(value) = value.to_str() else {
                return Err(Failure::WrongCall(format!("{VARIABLE_PREFIX}{name} is not UTF-8")));
            };
            options = options.set(name.to_lowercase().replace("__", ".").replace('_', "-"), value);
        }
        for option in &self.options {
            let (name, value) = parse_setting("--catalog-option", option)?;
            options = options.set(name, value);
        }
        Ok(options)
    }
}

/// The database and the table in `DATABASE.TABLE`. As in Paimon's SQL, either may be in backticks.
pub(crate) fn split_name(name: &str) -> Result<(&str, &str)> {
    let parts = match name.strip_prefix('`') {
        Some(quoted) => quoted.split_once("`."),
        None => name.split_once('.'),
    };
    match parts {
        Some((database, table)) if !database.is_empty() && !table.is_empty() => {
            let unquoted = table.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
            Ok((database, unquoted.unwrap_or(table)))
        }
        _ => Err(Failure::WrongCall("with --catalog, name the table as DATABASE.TABLE".to_owned())),
    }
}

/// What [`split_name`] takes apart.
pub(crate) fn join_name(database: &str, table: &str) -> String {
    if database.contains('.') { format!("`{database}`.{table}") } else { format!("{database}.{table}") }
}
