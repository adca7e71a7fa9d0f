//! The keys that a REST catalog issues for each table.

use std::io::ErrorKind;
use std::thread;
use std::time::Duration;

use pagehop::{Catalog, CatalogOptions, Missing, Revision, ScanOptions, Split, Storage, Table};
use serde_json::json;

use super::mock::{Mock, SECRET, key_id, ok};
use super::{rows, sample_rows, table, try_lines, try_table};
use crate::support::assert_mentions;
use crate::support::server::{Response, Server};

/// Through a storage without a cache, so that each scan asks the bucket.
fn uncached_table(mock: &Mock, name: &str) -> Table {
    let storage = Storage::new(mock.storage_options().cache_size(0));
    table(&Catalog::open_in(&storage, &mock.catalog.url, &CatalogOptions::new()).wait().unwrap(), name)
}

fn latest_rows(name: &str) -> Vec<String> {
    sample_rows(name, &Revision::latest())
}

fn revoke_all(mock: &Mock) {
    let mut state = mock.state();
    state.revoked = state.issued.len();
}

#[test]
fn each_table_gets_its_own_keys_once_and_they_replace_the_callers() {
    let mock = Mock::vending();
    let catalog = mock.open();
    let tables = ["orders", "events"].map(|name| (name, table(&catalog, name)));
    for (name, table) in &tables {
        assert_eq!(rows(table), latest_rows(name));
    }
    assert_eq!(mock.state().issued, ["shop.db/orders", "shop.db/events"]);
    assert_eq!(mock.state().refusals, 0);
    assert!(
        mock.bucket.take_requests().iter().all(|request| request.header("x-amz-security-token").is_empty())
    );
}

#[test]
fn keys_that_are_refused_in_mid_scan_are_replaced() {
    let mock = Mock::vending();
    let table = uncached_table(&mock, "orders");
    mock.state().revokes_every = Some(2);
    let scan = table.scan(&ScanOptions::new().threads(1).open_files(2));
    assert_eq!(try_lines(scan).unwrap(), latest_rows("orders"));
    let state = mock.state();
    assert!(state.refusals > 0 && state.issued.len() > 1);
}

#[test]
fn requests_that_are_refused_together_share_one_renewal() {
    let mock = Mock::vending();
    let table = uncached_table(&mock, "orders");
    revoke_all(&mock);
    mock.hook(|_| {
        // Long enough for the other scans to be refused as well.
        thread::sleep(Duration::from_millis(100));
        None
    });
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(rows(&table), latest_rows("orders")));
        }
    });
    assert!(mock.state().refusals > 1);
    assert_eq!(mock.state().issued.len(), 2);
}

#[test]
fn keys_are_renewed_before_any_refusal() {
    let mock = Mock::vending();
    mock.state().lifetime = Duration::from_secs(1);
    let table = uncached_table(&mock, "events");
    mock.state().lifetime = Duration::from_secs(3600);
    let before = mock.state().issued.len();
    thread::sleep(Duration::from_millis(550));
    rows(&table);
    mock.bucket.take_requests();

    assert_eq!(rows(&table), latest_rows("events"));
    assert!(mock.bucket.take_requests().iter().all(|request| key_id(request) == format!("key{before}")));
    assert_eq!(mock.state().issued.len(), before + 1);
    assert_eq!(mock.state().refusals, 0);
}

#[test]
fn keys_that_still_hold_outlast_a_failed_renewal() {
    let mock = Mock::vending();
    mock.state().lifetime = Duration::from_secs(4);
    let table = uncached_table(&mock, "events");
    mock.answer("/token", || Response::new(400, ""));
    mock.take_targets();
    thread::sleep(Duration::from_millis(2050));
    assert_eq!(rows(&table), latest_rows("events"));
    assert!(!mock.take_targets().is_empty());
}

#[test]
fn keys_that_have_expired_by_our_clock_are_not_fetched_for_each_request() {
    let mock = Mock::vending();
    mock.state().lifetime = Duration::ZERO;
    assert_eq!(rows(&uncached_table(&mock, "orders")), latest_rows("orders"));
    assert_eq!(mock.state().issued.len(), 1);
}

#[test]
fn a_lasting_refusal_ends_the_scan_and_shows_no_key() {
    let mock = Mock::vending();
    let table = uncached_table(&mock, "events");
    let failure = || {
        let error = try_lines(table.scan(&ScanOptions::new())).unwrap_err();
        assert!(!format!("{error:?} {table:?} {:?}", table.storage()).contains(SECRET), "{error}");
        assert_eq!(Missing::of(&error), None);
        assert_ne!(error.io_kind(), Some(ErrorKind::NotFound));
        error
    };
    mock.state().revoked = usize::MAX;
    assert_mentions(failure(), "ExpiredToken");
    assert!(mock.state().issued.len() <= 8);

    for status in [403, 404] {
        mock.answer("/token", move || Response::new(status, json!({"message": SECRET}).to_string()));
        assert_mentions(failure(), r#"cannot get the token of "shop.events""#);
    }
    mock.answer("/token", || ok(json!({"token": SECRET})));
    assert_mentions(failure(), "not what a Paimon catalog sends");
}

#[test]
fn a_worker_gets_keys_for_splits_that_hold_none_and_the_cache_serves_nobody_else() {
    let mock = Mock::vending();
    let callers = Storage::new(mock.storage_options());
    let catalog = Catalog::open_in(&callers, &mock.catalog.url, &CatalogOptions::new()).wait().unwrap();
    let splits = table(&catalog, "orders").plan(&ScanOptions::new()).wait().unwrap();
    let splits: Vec<Vec<u8>> = splits.iter().map(|split| split.to_bytes().unwrap()).collect();
    assert!(splits.iter().all(|bytes| !String::from_utf8_lossy(bytes).contains(SECRET)));
    let read_with = |storage: &Storage| -> pagehop::Result<_> {
        let mut lines = Vec::new();
        for bytes in &splits {
            lines.extend(try_lines(Split::from_bytes(bytes)?.read(storage, &ScanOptions::new()))?);
        }
        lines.sort();
        Ok(lines)
    };
    let storage_of = |name| catalog.entry("shop", name).wait().unwrap().storage().clone();

    for _ in 0..3 {
        mock.bucket.take_requests();
        assert_eq!(read_with(&storage_of("orders")).unwrap(), latest_rows("orders"));
    }
    assert!(mock.bucket.take_requests().is_empty(), "by now the cache has all of the table");
    for storage in [&callers, &storage_of("events")] {
        assert_eq!(read_with(storage).unwrap_err().io_kind(), Some(ErrorKind::PermissionDenied));
    }
}

#[test]
fn an_external_table_is_read_with_the_callers_own_keys() {
    let mock = Mock::vending();
    mock.state().edit_record = Some(|record| record["isExternal"] = true.into());
    try_table(&mock.open(), "events").unwrap_err();
    assert!(mock.state().issued.is_empty());
    assert_eq!(key_id(&mock.bucket.take_requests()[0]), "own");
}

#[test]
fn oss_gets_the_keys_at_the_endpoint_that_the_options_name() {
    let mock = Mock::vending();
    mock.state().edit_record = Some(|record| record["path"] = "oss://lake/events".into());
    let keys = json!({
        "fs.oss.accessKeyId": "vended",
        "fs.oss.accessKeySecret": SECRET,
        "fs.oss.securityToken": "session",
        "fs.oss.endpoint": mock.bucket.url,
        "fs.oss.addressing_style": "path",
    });
    mock.answer("/token", move || ok(json!({"token": keys})));
    let oss = Server::start(|_| Response::new(403, ""));
    let catalog = mock.try_open_with(&CatalogOptions::new().set("dlf.oss-endpoint", &oss.url)).unwrap();
    assert_mentions(try_table(&catalog, "events").unwrap_err(), "permission denied");

    let requests = oss.take_requests();
    assert_eq!(requests.len(), 1, "the same keys are not tried again");
    assert_mentions(requests[0].header("authorization"), "vended");
    assert_eq!(requests[0].header("x-oss-security-token"), "session");
    assert!(mock.bucket.take_requests().is_empty());
}

/// Runs again as the only test of a process, since a fork would copy the locks that other tests hold.
#[cfg(target_os = "linux")]
#[test]
#[allow(unsafe_code, reason = "the standard library has no safe way to run code after a fork")]
fn a_forked_child_gets_keys_of_its_own() {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    const IS_ALONE: &str = "PAGEHOP_TEST_IS_ALONE";
    if std::env::var_os(IS_ALONE).is_none() {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.arg("a_forked_child_gets_keys_of_its_own").env(IS_ALONE, "1").output().unwrap();
        return assert_mentions(String::from_utf8_lossy(&output.stdout), "ok. 1 passed");
    }
    let mock = Mock::vending();
    let table = uncached_table(&mock, "events");
    let expected = latest_rows("events");
    let parents = mock.catalog.take_requests().iter().map(|request| request.connection).max().unwrap();
    let in_child = move || {
        // SAFETY: It only sets a timer, which ends a child that hangs.
        unsafe { libc::alarm(60) };
        assert_eq!(rows(&table), expected);
        Ok(())
    };
    // SAFETY: The other threads of this process only wait for sockets, and the C library keeps its allocator usable.
    let status = unsafe { Command::new("true").pre_exec(in_child).status() };
    assert!(status.unwrap().success());
    assert_eq!(mock.state().issued.len(), 2);
    assert!(mock.catalog.take_requests().iter().all(|request| request.connection > parents));
}
