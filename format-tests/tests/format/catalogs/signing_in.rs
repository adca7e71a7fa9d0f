//! How the options choose a REST catalog's credentials. The signatures themselves are compared with Java's in
//! `pagehop-catalog`.

use std::fs;

use pagehop::{Catalog, CatalogOptions, Storage};
use serde_json::json;

use super::mock::{Mock, SECRET};
use crate::support::assert_mentions;
use crate::support::server::Response;

/// From `name=value` pairs with spaces between them.
fn options(pairs: &str) -> CatalogOptions {
    let mut options = CatalogOptions::new();
    for pair in pairs.split(' ') {
        let (name, value) = pair.split_once('=').unwrap();
        options = options.set(name, value);
    }
    options
}

#[test]
fn each_provider_and_signer_sends_its_header() {
    let mock = Mock::new();
    let dlf = "token.provider=dlf dlf.access-key-id=id dlf.access-key-secret=hunter2 dlf.region=cn-hangzhou";
    for (pairs, start) in [
        ("warehouse=w".to_owned(), ""),
        ("token=dummy\n".to_owned(), "Bearer dummy"),
        ("token.provider=bear token=dummy".to_owned(), "Bearer dummy"),
        (dlf.to_owned(), "DLF4-HMAC-SHA256 Credential=id/"),
        (format!("{dlf} dlf.signing-algorithm=openapi"), "acs id:"),
        (format!("{dlf} dlf.signing-algorithm=openapi-v4"), "ACS4-HMAC-SHA256 Credential=id/"),
    ] {
        mock.try_open_with(&options(&pairs)).unwrap().databases().wait().unwrap();
        for request in mock.catalog.take_requests() {
            let header = request.header("authorization");
            assert!(header.starts_with(start) && header.is_empty() == start.is_empty(), "{pairs}: {header}");
            assert!(!format!("{request:?}").contains(SECRET));
        }
    }
}

#[test]
fn a_token_file_is_read_and_a_request_signed_for_each_attempt() {
    let mock = Mock::new();
    let file = mock.warehouse.root().join("token.json");
    let options = options("token.provider=dlf dlf.signing-algorithm=openapi")
        .set("dlf.token-path", file.display().to_string());
    assert_mentions(mock.try_open_with(&options).unwrap_err(), "dlf.token-path cannot be read");

    let put = move |session: &str| {
        let token = json!({"AccessKeyId": "id", "AccessKeySecret": SECRET, "SecurityToken": session});
        fs::write(&file, token.to_string()).unwrap();
    };
    put("old");
    let mut failure = Some(Response::new(503, ""));
    mock.hook(move |_| {
        put("new");
        failure.take()
    });
    mock.try_open_with(&options).unwrap();
    let requests = mock.catalog.take_requests();
    let in_both = |name| [requests[0].header(name), requests[1].header(name)];
    assert_eq!(in_both("x-acs-security-token"), ["old", "new"]);
    let [first, second] = in_both("x-acs-signature-nonce");
    assert_ne!(first, second);
}

#[test]
fn options_that_cannot_work_are_refused_before_any_request() {
    let mock = Mock::new();
    for (pairs, cause) in [
        ("token.provider=bear", "needs the option token"),
        ("token.provider=hunter2", "token.provider other than"),
        ("token=hunter2\nx", "token has a character"),
        ("header.a\tb=hunter2", "no valid HTTP header"),
        ("dlf.access-key-id=hunter2", "need token.provider=dlf"),
        ("token.provider=dlf dlf.access-key-id=hunter2", "needs dlf.access-key-id and dlf.access-key-secret"),
        ("token.provider=dlf dlf.token-loader=ecs", r#"the dlf.token-loader "ecs" is not supported"#),
        ("token.provider=dlf dlf.token-path=f", "dlf.region is needed"),
        ("token.provider=dlf dlf.token-path=f dlf.signing-algorithm=v9", r#""v9" is not supported"#),
    ] {
        let error = mock.try_open_with(&options(pairs)).unwrap_err();
        assert!(!format!("{error:?}").contains(SECRET), "{error}");
        assert_mentions(error, cause);
    }
    let url = mock.catalog.url.replace("://", "://me:hunter2@");
    let error = Catalog::open_in(&Storage::default(), url, &CatalogOptions::new()).wait().unwrap_err();
    assert!(!error.to_string().contains(SECRET), "{error}");
    assert!(mock.take_targets().is_empty());
}
