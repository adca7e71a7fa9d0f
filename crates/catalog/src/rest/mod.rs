//! Paimon's REST catalog.
//!
//! | Module | Job |
//! |---|---|
//! | `endpoint` | The paths |
//! | `auth`, `dlf` | Bearer tokens and signatures |
//! | `api` | Requests, paging and errors |
//! | `table` | One table's schema, latest snapshot and keys |

mod api;
mod auth;
mod dlf;
mod endpoint;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon::with_registry;
use pagehop_paimon_format::TableSchema;
use pagehop_storage::{Location, Storage, with_catalog_options, with_vended_keys};
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::api::{Api, Outcome};
use self::endpoint::Endpoint;
use self::table::{RestTable, TableRecord, TableTokens};
use crate::name::{Name, is_dots_or_empty};
use crate::{CatalogOptions, Missing, TableEntry};

/// Options as a server sends them. A null takes one away.
type SentOptions = BTreeMap<String, Option<String>>;

pub(crate) struct Rest {
    api: Arc<Api>,
    /// With the settings of stores that are among the options.
    storage: Storage,
    vends_keys: bool,
    /// It replaces the endpoint that comes with the keys.
    oss_endpoint: Option<String>,
}

#[derive(Deserialize)]
struct Config {
    defaults: Option<SentOptions>,
    overrides: Option<SentOptions>,
}

impl Rest {
    pub(crate) async fn connect(
        storage: &Storage,
        location: &Location,
        given: &CatalogOptions,
    ) -> Result<Self> {
        let api = Api::new(storage, location, given)?;
        let warehouse = given.get("warehouse").map(|name| ("warehouse", name));
        let config: Config = api
            .get(Endpoint::Config, warehouse)
            .await?
            .required(Endpoint::Config)
            .map_err(|error| Error::from(error).noting("check the URL and the option warehouse"))?;

        let mut defaults = without_nulls(config.defaults.unwrap_or_default());
        let mut overrides = given.0.clone();
        for (name, value) in config.overrides.unwrap_or_default() {
            defaults.remove(&name);
            match value {
                Some(value) => overrides.insert(name, value),
                None => overrides.remove(&name),
            };
        }
        let options = CatalogOptions(defaults.clone().into_iter().chain(overrides.clone()).collect());

        let vends_keys = match options.get("data-token.enabled").map(str::to_ascii_lowercase).as_deref() {
            None | Some("false") => false,
            Some("true") => true,
            Some(_) => return Err(Error::invalid("the option data-token.enabled is neither true nor false")),
        };
        Ok(Self {
            api: Arc::new(api.configured(&options)?),
            storage: with_catalog_options(storage, &defaults, &overrides, vends_keys),
            vends_keys,
            oss_endpoint: options.get("dlf.oss-endpoint").map(str::to_owned),
        })
    }

    pub(crate) async fn databases(&self) -> Result<Vec<String>> {
        Ok(self.api.list(Endpoint::Databases).await?.required(Endpoint::Databases)?)
    }

    pub(crate) async fn tables(&self, database: &str) -> Result<Vec<String>> {
        if is_dots_or_empty(database) {
            return Err(Missing::database(database));
        }
        let endpoint = Endpoint::Tables(database);
        match self.api.list(endpoint).await? {
            Outcome::NotFound(_) => Err(Missing::database(database)),
            outcome => Ok(outcome.required(endpoint)?),
        }
    }

    /// The entry may be kept for long, so each opening through it asks for the table's record again.
    pub(crate) async fn entry(&self, database: &str, text: &str) -> Result<TableEntry> {
        let (name, record) = self.find(database, text).await?;
        // This refuses what must not be read, before there is a storage to read it with.
        record.schema(&name)?;
        self.entry_of(name, &record, None)
    }

    /// An entry whose first opening takes the schema from the record that is fetched here.
    pub(crate) async fn entry_to_open(&self, database: &str, text: &str) -> Result<TableEntry> {
        let (name, record) = self.find(database, text).await?;
        let schema = record.schema(&name)?;
        self.entry_of(name, &record, Some(schema))
    }

    async fn find(&self, database: &str, text: &str) -> Result<(Name, TableRecord)> {
        let name = Name::parse(database, text);
        if is_dots_or_empty(database) {
            return Err(Missing::database(database));
        }
        if is_dots_or_empty(&name.table) {
            return Err(name.missing());
        }
        let record = match TableRecord::get(&self.api, &name, name.side_branch()).await {
            Err(error) if matches!(Missing::of(&error), Some(Missing::Table(_))) => {
                self.refuse_view(&name).await?;
                return Err(error);
            }
            record => record?,
        };
        Ok((name, record))
    }

    fn entry_of(
        &self,
        name: Name,
        record: &TableRecord,
        first_schema: Option<TableSchema>,
    ) -> Result<TableEntry> {
        let location = Location::from(record.path()?);
        let mut storage = self.storage.clone();
        // An external table is only listed in the catalog, which has no keys to it.
        if self.vends_keys && !record.is_external() {
            let tokens = TableTokens::new(self.api.clone(), &name, self.oss_endpoint.clone());
            let scope = format!("{:?}", (&name.database, name.of_branch(name.side_branch()), &record.id));
            storage = with_vended_keys(&storage, &scope, tokens);
        }
        let registry = RestTable::new(self.api.clone(), &name, record, first_schema);
        let storage = with_registry(&storage, &location, registry)?;
        Ok(TableEntry { name, storage, location })
    }

    /// Servers need not have views, so only a clear yes counts.
    async fn refuse_view(&self, name: &Name) -> Result<()> {
        let Name { database, table, .. } = name;
        let endpoint = Endpoint::View(database, table);
        match self.api.get::<IgnoredAny>(endpoint, None).await {
            Ok(Outcome::Found(_)) => Err(Error::unsupported(format_args!("reading {}", endpoint.subject()))),
            _ => Ok(()),
        }
    }
}

fn without_nulls(options: SentOptions) -> BTreeMap<String, String> {
    options.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
