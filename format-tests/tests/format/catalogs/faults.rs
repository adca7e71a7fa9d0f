//! A REST catalog that fails, stalls or talks nonsense.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use pagehop::{Catalog, CatalogOptions, Missing, Storage, StorageOptions};
use serde_json::json;

use super::mock::{Mock, SECRET, ok};
use super::try_table;
use crate::support::assert_mentions;
use crate::support::server::{Response, Server};

#[test]
fn temporary_failures_are_tried_again_and_no_others() {
    let mock = Mock::new();
    let catalog = mock.open();
    for (status, attempts) in [(408, 3), (429, 3), (500, 3), (503, 3), (400, 1), (401, 1), (403, 1), (501, 1)]
    {
        mock.take_targets();
        mock.answer("/orders", move || Response::new(status, ""));
        let error = try_table(&catalog, "orders").unwrap_err();
        assert_eq!(Missing::of(&error), None);
        assert_mentions(&error, r#"cannot get the table "shop.orders""#);
        assert_mentions(&error, &format!("HTTP {status}"));
        assert_eq!(mock.take_targets().len(), attempts, "{status}");
    }

    let mut failures = vec![Response::new(503, ""), ok(json!({})).with("Transfer-Encoding", "chunked")];
    mock.hook(move |_| failures.pop());
    assert_eq!(catalog.databases().wait().unwrap(), ["shop"]);
}

#[test]
fn a_wait_that_the_server_asks_for_is_kept_unless_it_is_long() {
    let mock = Mock::new();
    let catalog = mock.open();
    let mut failure = Some(Response::new(429, "").with("Retry-After", "1"));
    mock.hook(move |_| failure.take());
    let start = Instant::now();
    catalog.databases().wait().unwrap();
    assert!(start.elapsed() >= Duration::from_secs(1));

    for wait in ["3600", "18446744073709551615", "Fri, 31 Dec 9999 23:59:59 GMT"] {
        mock.answer("/databases", move || Response::new(503, "").with("Retry-After", wait));
        assert_mentions(catalog.databases().wait().unwrap_err(), "asks for a wait of more than 60s");
    }
}

#[test]
fn a_silent_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let storage = Storage::new(StorageOptions::new().timeout(Duration::from_millis(30)).retries(1));
    let error = Catalog::open_in(&storage, url, &CatalogOptions::new()).wait().unwrap_err();
    assert_eq!(error.io_kind(), Some(ErrorKind::TimedOut));
    assert_mentions(error, "attempts: 2");
}

#[test]
fn page_tokens_that_go_round_are_an_error() {
    let mock = Mock::new();
    let catalog = mock.open();
    let mut tokens = ["a", "b", "c"].into_iter().cycle();
    mock.hook(move |_| Some(ok(json!({"databases": ["shop"], "nextPageToken": tokens.next()}))));
    mock.take_targets();
    assert_mentions(catalog.databases().wait().unwrap_err(), "repeats a page token");
    assert_eq!(mock.take_targets().len(), 4);
}

#[test]
fn what_is_no_answer_is_an_error_that_quotes_none_of_it() {
    let mock = Mock::new();
    let catalog = mock.open();
    for body in ["", "<html>hunter2", "{}", r#"{"databases": "hunter2"}"#, &"[".repeat(100_000)] {
        let body = body.to_owned();
        mock.answer("/databases", move || Response::new(200, body.clone()));
        let error = catalog.databases().wait().unwrap_err();
        assert!(!format!("{error:?}").contains(SECRET), "{error}");
        assert_mentions(error, "not what a Paimon catalog sends");
    }
    mock.answer("/databases", || Response::new(200, vec![b' '; (64 << 20) + 1]));
    assert_mentions(catalog.databases().wait().unwrap_err(), "longer than 64 MiB");
    mock.answer("/config", || Response::new(404, ""));
    assert_mentions(mock.try_open_with(&CatalogOptions::new()).unwrap_err(), "check the URL");
}

#[test]
fn redirects_stay_with_the_server() {
    let mock = Mock::new();
    let catalog = mock.open();
    let redirect = |target: String| move || Response::new(307, "").with("Location", target.clone());

    mock.hook(|request| {
        let target = request.target.strip_prefix("/v1/p/")?;
        Some(Response::new(307, "").with("Location", format!("/v1/moved/{target}")))
    });
    assert_eq!(catalog.databases().wait().unwrap(), ["shop"]);
    assert_mentions(mock.catalog.take_requests().last().unwrap().header("authorization"), SECRET);

    mock.answer("/databases", redirect("/v1/p/databases".to_owned()));
    assert_mentions(catalog.databases().wait().unwrap_err(), "more than 10 times");

    let other = Server::start(|_| ok(json!({"databases": []})));
    mock.answer("/databases", redirect(other.url.clone()));
    assert_mentions(catalog.databases().wait().unwrap_err(), "another server");
    assert!(other.take_requests().is_empty());
}

#[test]
fn a_servers_message_is_shown_without_the_credentials_in_it() {
    let mock = Mock::new();
    let catalog = mock.open();
    for status in [401, 403] {
        mock.hook(move |request| {
            let message = format!("no access\nfor {}", request.header("authorization"));
            Some(Response::new(status, json!({"message": message}).to_string()))
        });
        let error = catalog.databases().wait().unwrap_err();
        assert_eq!(error.io_kind(), Some(ErrorKind::PermissionDenied));
        assert!(!format!("{error:?} {catalog:?}").contains(SECRET), "{error}");
        assert_eq!(error.to_string().contains(r#""no access\nfor Bearer ***""#), status == 403);
    }
}
