//! Tables by their names, in a warehouse folder and in a REST catalog on loopback.

use std::fs;

use crate::folder::{Folder, assert_mentions};
use crate::tables::{set_option, with_table};

/// The demo's table as `shop.orders` in the warehouse `w`, beside `a.b`.`chained`, which cannot be scanned.
fn with_warehouse() -> Folder {
    let folder = with_table();
    let chained = with_table();
    set_option(&chained, "chain-table.enabled", "true");
    for (table, database, name) in [(&folder, "w/shop.db", "orders"), (&chained, "w/a.b.db", "chained")] {
        fs::create_dir_all(folder.path(database)).unwrap();
        fs::rename(table.path("t"), folder.path(database).join(name)).unwrap();
    }
    folder
}

#[test]
fn a_warehouse_is_listed() {
    let folder = with_warehouse();
    assert_eq!(folder.ok("tables w"), "`a.b`.chained\nshop.orders\n");
    assert_eq!(
        folder.ok("tables w --database shop --format jsonl"),
        "{\"database\":\"shop\",\"table\":\"orders\"}\n"
    );
    folder.fails("tables w --database shoe", 1, "shoe");
    assert!(!folder.run("tables nowhere").status.success());
    assert!(
        String::from_utf8(folder.run("tables w/shop.db").stderr).unwrap().contains("there is no database")
    );
}

#[test]
fn every_command_takes_a_table_by_its_name() {
    let folder = with_warehouse();
    for command in [
        "scan --limit 3",
        "count --snapshot 2",
        "explain",
        "inspect",
        "verify",
        "changes --from 3 --threads 1",
    ] {
        let by_name = folder.ok(&format!("{command} --catalog w shop.orders"));
        assert_eq!(by_name, folder.ok(&format!("{command} w/shop.db/orders")));
    }
    assert_eq!(folder.ok("count --catalog w `a.b`.chained$files"), "3\n");
    assert_mentions(&folder.ok("changes --catalog w shop.orders$binlog --from 3 --limit 1"), "rowkind");
    assert_mentions(&folder.ok("inspect --catalog w `a.b`.`chained`"), "Cannot be scanned: ");

    folder.fails("scan --catalog w shop.orders --output w/shop.db/orders/o.csv", 2, "cannot be its output");
    folder.fails("scan --catalog w shop.order", 1, "order");
    folder.fails("scan --catalog w orders", 2, "DATABASE.TABLE");
    folder.fails("scan --catalog w shop.orders shop.orders", 2, "one table");
    folder.fails("changes w/shop.db/orders --from 0 --catalog-option a=b", 2, "needs --catalog");
}

#[cfg(feature = "rest")]
#[test]
fn a_rest_catalog_takes_its_token_from_a_flag_or_the_environment_and_never_shows_it() {
    use serde_json::json;

    use crate::server::{Response, Server};

    let folder = with_table();
    let table =
        json!({"path": folder.path("t"), "schemaId": 0, "schema": folder.read_json("t/schema/schema-0")});
    let snapshot = json!({"snapshot": {"snapshot": folder.read_json("t/snapshot/snapshot-2")}});
    let server = Server::start(move |request| {
        if request.header("authorization") != "Bearer sesame" {
            return Response::new(401, "{}");
        }
        let answer = match request.path() {
            "/v1/config" => json!({"defaults": {"prefix": "p"}}),
            "/v1/p/databases" => json!({"databases": ["shop"]}),
            "/v1/p/databases/shop/tables" => json!({"tables": ["orders"]}),
            "/v1/p/databases/shop/tables/orders" => table.clone(),
            "/v1/p/databases/shop/tables/orders/snapshot" => snapshot.clone(),
            _ => return Response::new(404, "{}"),
        };
        Response::new(200, answer.to_string())
    });
    let url = &server.url;
    let options = "--catalog-option token.provider=bear --catalog-option token";
    assert_eq!(folder.ok(&format!("tables {url} {options}=sesame")), "shop.orders\n");

    // The catalog's latest snapshot is not the folder's.
    let mut command = folder.command(&format!("count --catalog {url} shop.orders"));
    command.env("PAGEHOP_CATALOG_TOKEN__PROVIDER", "bear").env("PAGEHOP_CATALOG_TOKEN", "sesame");
    assert_eq!(command.output().unwrap().stdout, b"2000\n");
    assert_eq!(command.args(["--catalog-option", "token=other"]).output().unwrap().status.code(), Some(1));

    for (line, status, cause) in [
        (format!("tables {url} {options}=hunter2"), 1, "401"),
        (format!("tables {url} {options}:hunter2"), 2, "expected NAME=VALUE"),
        (format!("scan --catalog {url} shop.orders {options} hunter2"), 2, "one table"),
    ] {
        let message = folder.fails(&line, status, cause);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn row_tracking_has_a_name_in_a_catalog() {
    let folder = with_warehouse();
    assert!(
        String::from_utf8(folder.run("scan --catalog w shop.orders$row_tracking").stderr)
            .unwrap()
            .contains("row-tracking.enabled")
    );
}
