//! Answers primary keys of a Paimon table over TCP, and keeps up with its new snapshots.
//!
//! ```sh
//! cargo run --example lookup-service -- TABLE
//! ```
//!
//! All connections share one `KeyLookup`. It answers for a single snapshot, so a thread in the background replaces it
//! when the table has a newer one. The module `protocol` describes what a client sends and gets.

#[path = "../shared/errors.rs"]
mod errors;
#[path = "../shared/json_rows.rs"]
mod json_rows;
mod protocol;

use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroU64;
use std::process::ExitCode;
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use pagehop::{KeyLookup, Revision, ScanOptions, Storage, StorageOptions, Table};

/// Keys are quick to find while their pages are in the cache, so size it for the part of the table that is asked for.
const CACHE_BYTES: u64 = 1 << 30;

/// Answers primary keys of a Paimon table over TCP. Send a JSON array of a key's values on each line.
#[derive(Parser)]
#[command(name = "lookup-service")]
struct Arguments {
    /// The table's folder or URL
    table: String,
    /// The columns to answer with, if not all
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    columns: Vec<String>,
    /// Where to listen. Whoever can connect can read the table. Port 0 takes any free one
    #[arg(long, default_value = "127.0.0.1:7878", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// How often to look for a newer snapshot
    #[arg(long, default_value = "10000")]
    refresh_millis: NonZeroU64,
}

/// The lookup of the newest snapshot that has been seen.
struct CurrentLookup(RwLock<KeyLookup>);

impl CurrentLookup {
    /// A clone is cheap, and goes on answering for its own snapshot. So no lock is held while a key is sought.
    fn get(&self) -> KeyLookup {
        self.0.read().expect("nothing panics under the lock").clone()
    }

    fn refresh(&self) -> Result<()> {
        let lookup = self.get();
        let table = lookup.table();
        let latest = Table::open_in(table.storage(), table.location(), &Revision::latest()).wait()?;
        if latest.snapshot_id() == table.snapshot_id() && latest.schema_id() == table.schema_id() {
            return Ok(());
        }
        // In the same storage, what is cached of the files that both snapshots have stays in use.
        let moved = lookup.moved_to(&latest)?;
        *self.0.write().expect("nothing panics under the lock") = moved;
        eprintln!("moved to snapshot {}", latest.snapshot_id().unwrap_or(0));
        Ok(())
    }
}

fn main() -> ExitCode {
    match serve(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("lookup-service: {}", errors::describe(&error));
            ExitCode::FAILURE
        }
    }
}

fn serve(arguments: &Arguments) -> Result<()> {
    let storage = Storage::new(StorageOptions::new().cache_size(CACHE_BYTES));
    let table = Table::open_in(&storage, &arguments.table, &Revision::latest()).wait()?;
    let mut options = ScanOptions::new();
    if !arguments.columns.is_empty() {
        options = options.columns(&arguments.columns);
    }
    let current = Arc::new(CurrentLookup(RwLock::new(table.key_lookup(&options)?)));

    let address = arguments.listen;
    let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    eprintln!("listening on {} for keys of the form {:?}", listener.local_addr()?, table.primary_keys());

    let interval = Duration::from_millis(arguments.refresh_millis.get());
    let refreshed = Arc::clone(&current);
    thread::spawn(move || keep_fresh(&refreshed, interval));

    loop {
        let (stream, client) = listener.accept().context("cannot accept a connection")?;
        let current = Arc::clone(&current);
        thread::spawn(move || {
            if let Err(error) = protocol::answer_requests(&stream, &current) {
                eprintln!("lost the connection to {client}: {error}");
            }
        });
    }
}

fn keep_fresh(current: &CurrentLookup, interval: Duration) {
    loop {
        thread::sleep(interval);
        // A store may fail for a while. Meanwhile the last snapshot is served, and each answer names it.
        if let Err(error) = current.refresh() {
            eprintln!("cannot move to the latest snapshot: {}", errors::describe(&error));
        }
    }
}
