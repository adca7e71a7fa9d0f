//! What the catalog has of one table: its record, its latest snapshot and the keys to its files.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::BoxFuture;
use pagehop_base::{Error, Result};
use pagehop_paimon::{Latest, Registry, refuse_query_authorization};
use pagehop_paimon_format::{Snapshot, TableSchema};
use pagehop_storage::{IssuedKeys, Issuer};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::api::{Api, Outcome};
use super::endpoint::Endpoint;
use super::{SentOptions, without_nulls};
use crate::Missing;
use crate::name::Name;

/// The version of the schema files whose defaults a catalog's options go by.
const SCHEMA_VERSION: i64 = 3;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TableRecord {
    /// A table that is dropped and made again gets another.
    pub(super) id: Option<String>,
    path: Option<String>,
    is_external: Option<bool>,
    schema_id: i64,
    /// As in a schema file, but without the version and the id.
    schema: Map<String, Value>,
}

impl TableRecord {
    pub(super) async fn get(api: &Api, name: &Name, branch: Option<&str>) -> Result<Self> {
        let object = name.of_branch(branch);
        let endpoint = Endpoint::Table(&name.database, &object);
        match api.get(endpoint, None).await? {
            Outcome::NotFound(kind) if kind.as_deref() == Some("DATABASE") => {
                Err(Missing::database(&name.database))
            }
            Outcome::NotFound(_) => Err(Missing::table(&name.database, &object)),
            outcome => Ok(outcome.required(endpoint)?),
        }
    }

    pub(super) fn path(&self) -> Result<&str> {
        let path = self.path.as_deref().filter(|path| !path.is_empty());
        path.ok_or_else(|| Error::corrupt("the catalog gives no path for the table"))
    }

    pub(super) fn is_external(&self) -> bool {
        self.is_external == Some(true)
    }

    /// Refuses what is no Paimon table, or may not be read as it is stored.
    pub(super) fn schema(&self, name: &Name) -> Result<TableSchema> {
        let subject = Endpoint::Table(&name.database, &name.table).subject();
        self.parse_schema().map_err(|error| error.within(subject))
    }

    fn parse_schema(&self) -> Result<TableSchema> {
        // Before the columns, which other kinds of table need not have.
        let kind = self.schema.get("options").and_then(|options| options["type"].as_str()).unwrap_or("table");
        if !["table", "materialized-table"].iter().any(|known| known.eq_ignore_ascii_case(kind)) {
            return Err(Error::unsupported(format_args!(
                "this kind of table (`type` = `{}`)",
                kind.escape_debug()
            )));
        }
        let mut file = self.schema.clone();
        file.insert("version".to_owned(), SCHEMA_VERSION.into());
        file.insert("id".to_owned(), self.schema_id.into());
        let schema = TableSchema::parse(Value::Object(file).to_string().as_bytes())?;
        refuse_query_authorization(&schema)?;
        Ok(schema)
    }
}

/// Asks the catalog for a table's current schema and latest snapshot, for as long as the table is read.
pub(super) struct RestTable {
    api: Arc<Api>,
    name: Name,
    id: Option<String>,
    path: Option<String>,
    /// Whether commits go through the catalog, as far as is known.
    keeps_snapshots: AtomicBool,
    /// The schema that came with the record, if it is to answer the first request for one.
    first_schema: Mutex<Option<TableSchema>>,
}

#[derive(Deserialize)]
struct SnapshotAnswer {
    /// It may be null, but an answer without it must not pass for an empty table.
    #[serde(deserialize_with = "Option::deserialize")]
    snapshot: Option<SnapshotWithCounts>,
}

#[derive(Deserialize)]
struct SnapshotWithCounts {
    snapshot: Map<String, Value>,
}

impl RestTable {
    pub(super) fn new(
        api: Arc<Api>,
        name: &Name,
        record: &TableRecord,
        first_schema: Option<TableSchema>,
    ) -> Self {
        Self {
            api,
            name: name.clone(),
            id: record.id.clone(),
            path: record.path.clone(),
            keeps_snapshots: AtomicBool::new(!record.is_external()),
            first_schema: Mutex::new(first_schema),
        }
    }

    async fn get_schema(&self, branch: Option<&str>) -> Result<TableSchema> {
        let is_own_branch = branch == self.name.side_branch();
        // Any request uses it up, so that no much later one gets a schema that is out of date.
        if let Some(schema) = self.take_first_schema()
            && is_own_branch
        {
            return Ok(schema);
        }
        let record = TableRecord::get(&self.api, &self.name, branch).await?;
        let is_replaced = is_own_branch && (record.id != self.id || record.path != self.path);
        if is_replaced {
            return Err(Error::invalid("the catalog has another table under this name now; open it again"));
        }
        record.schema(&self.name)
    }

    fn take_first_schema(&self) -> Option<TableSchema> {
        self.first_schema.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    async fn get_latest(&self, branch: Option<&str>) -> Result<Latest> {
        if !self.keeps_snapshots.load(Relaxed) {
            return Ok(Latest::InFolder);
        }
        let object = self.name.of_branch(branch);
        let endpoint = Endpoint::Snapshot(&self.name.database, &object);
        match self.api.get(endpoint, None).await? {
            Outcome::Found(SnapshotAnswer { snapshot: Some(found) }) => {
                let snapshot = Snapshot::parse(Value::Object(found.snapshot).to_string().as_bytes());
                Ok(Latest::Known(Some(snapshot.map_err(|error| error.within(endpoint.subject()))?)))
            }
            Outcome::Found(SnapshotAnswer { snapshot: None }) => Ok(Latest::Known(None)),
            Outcome::NotFound(kind) if kind.as_deref() == Some("SNAPSHOT") => Ok(Latest::Known(None)),
            Outcome::NotFound(_) => Err(Missing::table(&self.name.database, &object)),
            Outcome::NotImplemented => {
                self.keeps_snapshots.store(false, Relaxed);
                Ok(Latest::InFolder)
            }
        }
    }
}

impl Registry for RestTable {
    fn schema<'a>(&'a self, branch: Option<&'a str>) -> BoxFuture<'a, Result<TableSchema>> {
        self.get_schema(branch).boxed()
    }

    fn latest<'a>(&'a self, branch: Option<&'a str>) -> BoxFuture<'a, Result<Latest>> {
        self.get_latest(branch).boxed()
    }
}

/// Gets the keys to one table's files.
pub(super) struct TableTokens {
    api: Arc<Api>,
    database: String,
    object: String,
    oss_endpoint: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Token {
    token: SentOptions,
    expires_at_millis: Option<i64>,
}

impl TableTokens {
    pub(super) fn new(api: Arc<Api>, name: &Name, oss_endpoint: Option<String>) -> Self {
        Self {
            api,
            database: name.database.clone(),
            object: name.of_branch(name.side_branch()),
            oss_endpoint,
        }
    }

    async fn get(&self) -> io::Result<IssuedKeys> {
        let endpoint = Endpoint::Token(&self.database, &self.object);
        let token: Token = self.api.get(endpoint, None).await?.required(endpoint)?;
        let mut settings = without_nulls(token.token);
        if let Some(endpoint) = &self.oss_endpoint {
            settings.insert("fs.oss.endpoint".to_owned(), endpoint.clone());
        }
        let since_1970 =
            token.expires_at_millis.map(|millis| Duration::from_millis(millis.max(0).unsigned_abs()));
        let expiry = since_1970.and_then(|time| SystemTime::UNIX_EPOCH.checked_add(time));
        Ok(IssuedKeys { settings, expiry })
    }
}

impl Issuer for TableTokens {
    fn issue(&self) -> BoxFuture<'_, io::Result<IssuedKeys>> {
        self.get().boxed()
    }
}
