//! Roles and tokens from issuers that fail. The command's tests have those that variables and profiles name.

use std::io::ErrorKind;

use pagehop::StorageOptions;
use serde_json::json;
use tempfile::NamedTempFile;

use super::{look_up, options, serve};
use crate::support::assert_mentions;
use crate::support::server::{Response, Server};

const ISSUED: &str = "DUMMYISSUED0000000";
const EXPIRY: &str = "2099-01-01T00:00:00Z";

fn issue(scheme: &str) -> Response {
    let body = match scheme {
        "s3" => format!(
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>{ISSUED}</AccessKeyId>\
             <SecretAccessKey>dummy</SecretAccessKey><SessionToken>dummy</SessionToken>\
             <Expiration>{EXPIRY}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"
        ),
        "oss" => {
            let keys = json!({
                "AccessKeyId": ISSUED, "AccessKeySecret": "dummy", "SecurityToken": "dummy", "Expiration": EXPIRY,
            });
            json!({ "Credentials": keys }).to_string()
        }
        _ => json!({ "access_token": ISSUED, "token_type": "Bearer", "expires_in": 3600 }).to_string(),
    };
    Response::new(200, body)
}

/// Settings under which `issuer` gives the credentials for `store`.
fn with_issuer(scheme: &str, store: &Server, issuer: &Server, token: &NamedTempFile) -> StorageOptions {
    if scheme != "gs" {
        return options(store)
            .set("role_arn", "arn:aws:iam::123456789012:role/reader")
            .set("sts_endpoint", &issuer.url);
    }
    std::fs::write(token, "dummy").unwrap();
    let account = json!({
        "type": "external_account",
        "audience": "dummy",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": issuer.url,
        "credential_source": { "file": token.path(), "format": { "type": "text" } },
    });
    StorageOptions::new()
        .set("endpoint", &store.url)
        .set("disable_vm_metadata", "true")
        .set("service_account_key", account.to_string())
}

#[test]
fn an_issuer_that_fails_for_a_while_is_asked_again() {
    let token = NamedTempFile::new().unwrap();
    for scheme in ["s3", "oss", "gs"] {
        let mut failures = vec![Response::new(503, ""), Response::new(429, ""), issue(scheme).cut()];
        if scheme == "s3" {
            let throttled = "<ErrorResponse><Error><Code>Throttling</Code><Message/></Error></ErrorResponse>";
            failures[1] = Response::new(400, throttled);
        }
        let issuer = Server::start(move |_| failures.pop().unwrap_or_else(|| issue(scheme)));
        let store = Server::start(serve);
        let options = with_issuer(scheme, &store, &issuer, &token);
        assert_eq!(look_up(options, &format!("{scheme}://lake/f")).unwrap(), [5500]);

        assert_eq!(issuer.take_requests().len(), 4, "{scheme}");
        for request in store.take_requests() {
            assert_mentions(request.header("authorization"), ISSUED);
        }
    }
}

#[test]
fn an_issuers_refusal_is_final_and_no_other_identity_is_tried() {
    let token = NamedTempFile::new().unwrap();
    for scheme in ["s3", "oss", "gs"] {
        let issuer = Server::start(|_| Response::new(403, "hunter2"));
        let store = Server::start(serve);
        let options = with_issuer(scheme, &store, &issuer, &token);
        let error = look_up(options, &format!("{scheme}://lake/f")).unwrap_err();

        assert_eq!(error.io_kind(), Some(ErrorKind::PermissionDenied));
        let name = if scheme == "s3" { "role_arn" } else { "their issuer" };
        assert!(error.to_string().ends_with(&format!("credentials from {name} (HTTP 403)")), "{error}");
        assert_eq!(issuer.take_requests().len(), 1, "{scheme}");
        assert!(store.take_requests().is_empty(), "{scheme}");
    }
}
