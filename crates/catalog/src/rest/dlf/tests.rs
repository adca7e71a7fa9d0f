//! Paths and signatures, against those of Java Paimon.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use super::*;
use crate::rest::endpoint::Endpoint;

/// A line from `format-tests/catalog/run Sign`.
#[derive(Deserialize)]
struct Signed {
    signer: String,
    region: String,
    host: String,
    key: AccessKey,
    millis: i64,
    endpoint: String,
    prefix: String,
    database: String,
    table: String,
    method: String,
    query: BTreeMap<String, String>,
    body: String,
    path: String,
    headers: BTreeMap<String, String>,
}

impl Signed {
    fn request(&self) -> Request {
        let Self { database, table, .. } = self;
        let endpoint = match self.endpoint.as_str() {
            "config" => Endpoint::Config,
            "databases" => Endpoint::Databases,
            "tables" => Endpoint::Tables(database),
            "snapshot" => Endpoint::Snapshot(database, table),
            "token" => Endpoint::Token(database, table),
            "view" => Endpoint::View(database, table),
            _ => Endpoint::Table(database, table),
        };
        let path = endpoint.path(Some(&self.prefix));
        let (method, path, action) = match self.method.as_str() {
            "POST" => ("POST", path + "/auth", "AuthTableQuery"),
            _ => ("GET", path, endpoint.action()),
        };
        Request { method, path, query: self.query.clone(), body: self.body.clone(), action }
    }
}

/// Gives how many requests it has compared.
fn compare(lines: &str) -> usize {
    for line in lines.lines() {
        let java: Signed = serde_json::from_str(line).unwrap();
        let expected: BTreeMap<_, _> =
            java.headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone())).collect();
        let options =
            CatalogOptions::new().set("dlf.signing-algorithm", &java.signer).set("dlf.region", &java.region);
        let request = java.request();
        assert_eq!(request.path, java.path, "{line}");

        let headers = choose_signer("", &options).unwrap().sign(&Signing {
            request: &request,
            key: &java.key,
            host: &java.host,
            time: Timestamp::from_millisecond(java.millis).unwrap(),
            nonce: expected.get("x-acs-signature-nonce").map_or("", String::as_str),
        });
        let found: BTreeMap<_, _> =
            headers.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        assert_eq!(found, expected, "{line}");
    }
    lines.lines().count()
}

#[test]
fn signatures_equal_those_that_java_has_made() {
    assert_eq!(compare(include_str!("signed-by-java.jsonl")), 9);
}

#[test]
#[ignore = "needs Java"]
fn signatures_equal_those_that_java_makes_now() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../format-tests/catalog/run");
    let output = Command::new(script).args(["Sign", "2", "3000"]).stderr(Stdio::inherit()).output().unwrap();
    assert_eq!(compare(str::from_utf8(&output.stdout).unwrap()), 3000);
}

#[test]
fn the_url_chooses_the_signer_and_the_region() {
    let signer = |url| choose_signer(url, &CatalogOptions::new()).unwrap();
    let in_region = |region: &str| Signer::Default { region: region.to_owned() };
    assert_eq!(signer("https://cn-hangzhou-vpc.dlf.example"), in_region("cn-hangzhou"));
    assert_eq!(signer("https://pre-ap-southeast-1.dlf.example"), in_region("ap-southeast-1"));
    assert_eq!(signer("https://DlfNext.cn-hangzhou.example"), Signer::OpenApi);
}
