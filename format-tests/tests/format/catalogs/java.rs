//! Against Paimon's own REST test server and MinIO: `.ci/with-s3 cargo test --test format -- --ignored catalogs`.

use std::io::{BufRead, BufReader, ErrorKind};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use pagehop::{Catalog, CatalogOptions, Missing, Revision, ScanOptions, Storage, StorageOptions, Table};
use serde_json::Value;

use super::{assert_missing, lines_of, sample, sample_rows, try_table};
use crate::support::collect_batches;

/// A little more than the server's keys work for.
const PAUSE: Duration = Duration::from_millis(4500);

struct JavaServer {
    process: Child,
    url: String,
    issued: Arc<Mutex<Vec<Value>>>,
}

impl JavaServer {
    fn start() -> Self {
        let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("catalog/run"));
        command.arg("Serve").arg(sample("orders")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        let server = Self { url: lines.next().expect("the server starts"), process, issued: Arc::default() };
        let issued = server.issued.clone();
        thread::spawn(move || {
            for line in lines {
                issued.lock().unwrap().push(serde_json::from_str(&line).unwrap());
            }
        });
        server
    }

    /// Through a storage whose own keys MinIO does not know.
    fn open(&self, secret: &str) -> pagehop::Result<Catalog> {
        let storage = StorageOptions::new().set("access_key_id", "nobody").set("secret_access_key", "dummy");
        let options = CatalogOptions::new()
            .set("warehouse", "lake")
            .set("token.provider", "dlf")
            .set("dlf.region", "cn-hangzhou")
            .set("dlf.access-key-id", "dummy-id")
            .set("dlf.access-key-secret", secret);
        Catalog::open_in(&Storage::new(storage), &self.url, &options).wait()
    }

    /// A storage for each set of keys that has been issued for a table.
    fn keys_to(&self, table: &str) -> Vec<Storage> {
        let mut storages = Vec::new();
        for issued in self.issued.lock().unwrap().iter().filter(|issued| issued["table"] == table) {
            let mut options = StorageOptions::new();
            for (name, value) in issued["settings"].as_object().unwrap() {
                options = options.set(name, value.as_str().unwrap());
            }
            storages.push(Storage::new(options));
        }
        storages
    }

    /// Reads a table with a pause in which its keys stop working. Gives how many requests were made again.
    fn read_slowly(&self, catalog: &Catalog, name: &str) -> u64 {
        let table = try_table(catalog, name).unwrap();
        let mut scan = table.scan(&ScanOptions::new().threads(1).open_files(1)).unwrap();
        let mut batches = vec![scan.next().unwrap().unwrap()];
        let old_keys = self.keys_to(name);
        let open_with = |keys| Table::open_in(keys, table.location(), &Revision::latest()).wait();
        open_with(old_keys.last().unwrap()).unwrap();

        thread::sleep(PAUSE);
        let refusal = open_with(old_keys.last().unwrap()).unwrap_err();
        assert_eq!(refusal.io_kind(), Some(ErrorKind::PermissionDenied), "{refusal}");
        batches.extend(collect_batches(&mut scan).unwrap());
        assert!(self.keys_to(name).len() > old_keys.len(), "{name}: the keys are renewed within the scan");
        // The catalog's latest snapshot is not the folder's.
        assert_eq!(lines_of(&batches), sample_rows("orders", &Revision::snapshot(3)));
        assert_eq!(table.snapshot_id(), Some(3));
        scan.metrics().retries
    }
}

impl Drop for JavaServer {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        self.process.wait().unwrap();
    }
}

#[test]
#[ignore = "needs Java and an S3 server"]
fn paimons_server_gives_a_table_whose_keys_end_during_the_scan() {
    let server = JavaServer::start();
    assert_eq!(server.open("wrong").unwrap_err().io_kind(), Some(ErrorKind::PermissionDenied));
    let catalog = server.open("dummy-secret").unwrap();
    assert_eq!(catalog.databases().wait().unwrap().len(), 151);
    assert_eq!(catalog.tables("shop").wait().unwrap(), ["expiring", "revoked"]);
    assert_missing(&catalog.tables("none").wait().unwrap_err(), Missing::Database("none".into()));
    assert_missing(&try_table(&catalog, "none").unwrap_err(), Missing::Table("shop.none".into()));

    assert_eq!(server.read_slowly(&catalog, "expiring"), 0, "keys that tell their end are never refused");
    assert!(server.read_slowly(&catalog, "revoked") > 0, "the others are");
}
