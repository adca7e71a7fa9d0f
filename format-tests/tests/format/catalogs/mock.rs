//! A REST catalog and a bucket on loopback, both over one warehouse folder.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use pagehop::{Catalog, CatalogOptions, Result, Storage, StorageOptions};
use serde_json::{Value, json};

use super::folder::{Warehouse, read_json};
use crate::support::server::{Request, Response, Server, form_decoded};

/// All that must never be shown begins with this.
pub(super) const SECRET: &str = "hunter2";

type Hook = Box<dyn FnMut(&Request) -> Option<Response> + Send>;

pub(super) struct Mock {
    pub(super) warehouse: Warehouse,
    pub(super) catalog: Server,
    pub(super) bucket: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    root: PathBuf,
    bucket_url: String,
    pub(super) config: Value,
    /// Changes each table's record before it is sent.
    pub(super) edit_record: Option<fn(&mut Value)>,
    /// The latest snapshot by a table's or branch's name, where it is not that of the folder. 0 is none.
    pub(super) latest: HashMap<&'static str, i64>,
    /// It answers in the catalog's place, if it wants to.
    hook: Option<Hook>,

    /// Whether tables are in the bucket, and not on the local disk.
    pub(super) uses_bucket: bool,
    /// What keys are said to last. They work until they are revoked.
    pub(super) lifetime: Duration,
    /// The table that each key is for. A key's id is `key` and its position here.
    pub(super) issued: Vec<String>,
    /// How many of the first keys are revoked.
    pub(super) revoked: usize,
    /// The keys are revoked after each so many reads of data files.
    pub(super) revokes_every: Option<usize>,
    data_reads: usize,
    pub(super) refusals: usize,
}

impl Mock {
    pub(super) fn new() -> Self {
        let warehouse = Warehouse::new();
        let config = json!({"defaults": {"prefix": "p"}, "overrides": null});
        let state = Arc::new(Mutex::new(State { root: warehouse.root().into(), config, ..State::default() }));
        let serve = |answer: fn(&mut State, &Request) -> Response| {
            let state = state.clone();
            Server::start(move |request| answer(&mut state.lock().unwrap(), request))
        };
        let mock =
            Self { warehouse, catalog: serve(State::as_catalog), bucket: serve(State::as_bucket), state };
        mock.state().bucket_url = mock.bucket.url.clone();
        mock
    }

    /// With its tables in the bucket, and keys to them that last an hour.
    pub(super) fn vending() -> Self {
        let mock = Self::new();
        let mut state = mock.state();
        state.config["defaults"]["data-token.enabled"] = "true".into();
        state.uses_bucket = true;
        state.lifetime = Duration::from_secs(3600);
        drop(state);
        mock
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(super) fn hook(&self, hook: impl FnMut(&Request) -> Option<Response> + Send + 'static) {
        self.state().hook = Some(Box::new(hook));
    }

    /// Answers all requests whose path ends so.
    pub(super) fn answer(&self, end: &'static str, response: impl Fn() -> Response + Send + 'static) {
        self.hook(move |request| request.path().ends_with(end).then(&response));
    }

    /// They name the bucket and keys that it refuses, so that nothing of this machine's is ever used.
    pub(super) fn storage_options(&self) -> StorageOptions {
        StorageOptions::new()
            .set("endpoint", &self.bucket.url)
            .set("region", "us-east-1")
            .set("access_key_id", "own")
            .set("secret_access_key", "dummy")
            .set("session_token", "own-session")
            .retries(2)
    }

    pub(super) fn try_open_with(&self, options: &CatalogOptions) -> Result<Catalog> {
        Catalog::open_in(&Storage::new(self.storage_options()), &self.catalog.url, options).wait()
    }

    pub(super) fn open(&self) -> Catalog {
        self.try_open_with(&CatalogOptions::new().set("token", format!("{SECRET}-bearer"))).unwrap()
    }

    /// The paths and queries that the catalog has been asked for since the last call.
    pub(super) fn take_targets(&self) -> Vec<String> {
        self.catalog.take_requests().into_iter().map(|request| request.target).collect()
    }
}

pub(super) fn ok(body: Value) -> Response {
    Response::new(200, body.to_string())
}

fn not_found(kind: &str) -> Response {
    Response::new(404, json!({"resourceType": kind, "message": "not there", "code": 404}).to_string())
}

impl State {
    fn as_catalog(&mut self, request: &Request) -> Response {
        if let Some(response) = self.hook.as_mut().and_then(|hook| hook(request)) {
            return response;
        }
        let segments: Vec<String> = request.path().split('/').skip(2).map(form_decoded).collect();
        match segments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["config"] => ok(self.config.clone()),
            [_, "databases"] => {
                let names = names_in(&self.root).into_iter().map(|name| name.replace(".db", ""));
                page("databases", names.collect(), request)
            }
            [_, "databases", database, ..] if !self.root.join(format!("{database}.db")).is_dir() => {
                not_found("DATABASE")
            }
            [_, "databases", database, "tables"] => {
                page("tables", names_in(&self.root.join(format!("{database}.db"))), request)
            }
            [_, "databases", database, "tables", name, ref rest @ ..] => {
                self.about_table(database, name, rest)
            }
            _ => not_found("VIEW"),
        }
    }

    fn about_table(&mut self, database: &str, name: &str, what: &[&str]) -> Response {
        let table = format!("{database}.db/{}", name.split('$').next().unwrap());
        let folder =
            self.root.join(format!("{database}.db")).join(name.replace("$branch_", "/branch/branch-"));
        if !folder.is_dir() {
            return not_found("TABLE");
        }
        match what {
            [] => ok(self.record(&table, &folder)),
            ["snapshot"] => {
                match self.latest.get(name).copied().unwrap_or_else(|| last_id(&folder, "snapshot")) {
                    0 => not_found("SNAPSHOT"),
                    id => {
                        let snapshot = read_json(&folder.join(format!("snapshot/snapshot-{id}")));
                        ok(json!({"snapshot": {"snapshot": snapshot, "recordCount": 1}}))
                    }
                }
            }
            ["token"] => ok(self.issue(table)),
            _ => Response::new(501, ""),
        }
    }

    fn record(&self, table: &str, folder: &Path) -> Value {
        let schema_id = last_id(folder, "schema");
        let mut schema = read_json(&folder.join(format!("schema/schema-{schema_id}")));
        schema.as_object_mut().unwrap().retain(|name, _| name.ends_with('s') && name != "timeMillis");
        let root =
            if self.uses_bucket { "s3://lake".to_owned() } else { format!("file:{}", self.root.display()) };
        let path = format!("{root}/{table}");
        let mut record =
            json!({"id": table, "path": path, "isExternal": false, "schemaId": schema_id, "schema": schema});
        if let Some(edit) = self.edit_record {
            edit(&mut record);
        }
        record
    }

    fn issue(&mut self, table: String) -> Value {
        let token = json!({
            "s3.access-key": format!("key{}", self.issued.len()),
            "s3.secret-key": format!("{SECRET}-secret"),
            "s3.endpoint": self.bucket_url,
            "fs.unknown": null,
        });
        self.issued.push(table);
        let expiry = SystemTime::UNIX_EPOCH.elapsed().unwrap() + self.lifetime;
        json!({"token": token, "expiresAtMillis": expiry.as_millis() as u64})
    }

    fn as_bucket(&mut self, request: &Request) -> Response {
        let is_listing = request.parameter("list-type").is_some();
        let key = if is_listing {
            request.parameter("prefix").unwrap_or_default()
        } else {
            form_decoded(&request.path()["/lake/".len()..])
        };
        let number = key_id(request).strip_prefix("key").map(|number| number.parse::<usize>().unwrap());
        if number.is_some_and(|number| number < self.revoked) {
            self.refusals += 1;
            return Response::new(400, "<Error><Code>ExpiredToken</Code></Error>");
        }
        let is_allowed = number.is_some_and(|number| key.starts_with(&self.issued[number]));
        if !is_allowed && key_id(request) != "admin" {
            self.refusals += 1;
            return Response::new(
                403,
                format!("<Error><Code>AccessDenied</Code><Message>{SECRET}</Message></Error>"),
            );
        }
        if is_listing {
            return self.listing(&key);
        }
        if key.ends_with(".parquet") {
            self.data_reads += 1;
            if self.revokes_every.is_some_and(|count| self.data_reads.is_multiple_of(count)) {
                self.revoked = self.issued.len();
            }
        }
        match fs::read(self.root.join(key)) {
            Ok(file) => Response::of_file(request, &file).with("ETag", "\"1\""),
            Err(_) => Response::new(404, ""),
        }
    }

    fn listing(&self, prefix: &str) -> Response {
        let mut body = "<ListBucketResult><IsTruncated>false</IsTruncated>".to_owned();
        for name in names_in(&self.root.join(prefix)) {
            let metadata = self.root.join(prefix).join(&name).metadata().unwrap();
            if metadata.is_dir() {
                body += &format!("<CommonPrefixes><Prefix>{prefix}{name}/</Prefix></CommonPrefixes>");
            } else {
                body += &format!("<Contents><Key>{prefix}{name}</Key><Size>{}</Size>", metadata.len());
                body += "<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>";
            }
        }
        Response::new(200, body + "</ListBucketResult>")
    }
}

/// The id of the key that a request to the bucket is signed with.
pub(super) fn key_id(request: &Request) -> &str {
    let credential = request.header("authorization").split_once("Credential=").unwrap_or_default().1;
    credential.split('/').next().unwrap()
}

/// Two names, and the token of the next page even if that is empty.
fn page(field: &str, names: Vec<String>, request: &Request) -> Response {
    let token = request.parameter("pageToken").unwrap_or_default();
    let after = token.trim_start_matches("after &+=");
    let page: Vec<_> = names.iter().filter(|name| name.as_str() > after).take(2).collect();
    let token = page.last().map_or(token.clone(), |last| format!("after &+={last}"));
    ok(json!({field: page, "nextPageToken": token}))
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn last_id(folder: &Path, kind: &str) -> i64 {
    let names = names_in(&folder.join(kind));
    names.iter().filter_map(|name| name.rsplit('-').next()?.parse().ok()).max().unwrap_or(0)
}
