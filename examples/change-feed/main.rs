//! Follows a Paimon table, prints each change as a line of JSON, and resumes where it has stopped.
//!
//! ```sh
//! cargo run --example change-feed -- TABLE CHECKPOINT --until-caught-up
//! ```
//!
//! A follower's whole position is the id of the last snapshot that it has given. The id is stored only after that
//! snapshot's changes are flushed, so a feed that is killed skips nothing, but may print one snapshot again.
//! A consumer that must repeat nothing stores the id in the same transaction as the changes.

#[path = "../shared/errors.rs"]
mod errors;
#[path = "../shared/json_rows.rs"]
mod json_rows;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use pagehop::{ChangeMode, Changes, ScanOptions, Table};

use crate::json_rows::row_to_json;

/// Follows a Paimon table, and prints each change as a line of JSON.
#[derive(Parser)]
#[command(name = "change-feed")]
struct Arguments {
    /// The table's folder or URL
    table: String,
    /// The file that holds the id of the last snapshot printed. If there is none, the feed begins with all rows
    checkpoint: PathBuf,
    /// Stop when there is no newer snapshot, in place of waiting for one
    #[arg(long)]
    until_caught_up: bool,
    /// How long to wait before looking for a newer snapshot again
    #[arg(long, default_value = "1000")]
    poll_millis: NonZeroU64,
}

fn main() -> ExitCode {
    match follow(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("change-feed: {}", errors::describe(&error));
            ExitCode::FAILURE
        }
    }
}

fn follow(arguments: &Arguments) -> Result<()> {
    let checkpoint = &arguments.checkpoint;
    let stored_id = read_checkpoint(checkpoint)
        .with_context(|| format!("cannot read the checkpoint {}", checkpoint.display()))?;

    // Exact changes are the difference between two snapshots, so the table needs no changelog producer.
    let table = Table::open(&arguments.table)?;
    let follower = match stored_id {
        Some(snapshot_id) => table.follow_after(snapshot_id, ChangeMode::Exact),
        None => table.follow(ChangeMode::Exact),
    };

    loop {
        match follower.poll().wait()? {
            Some(changes) => {
                let snapshot_id = changes.to_snapshot();
                let count = print_changes(&changes)
                    .with_context(|| format!("cannot print the changes of snapshot {snapshot_id}"))?;
                write_checkpoint(checkpoint, snapshot_id)
                    .with_context(|| format!("cannot write the checkpoint {}", checkpoint.display()))?;
                eprintln!("snapshot {snapshot_id}: {count} changes");
            }
            None if arguments.until_caught_up => return Ok(()),
            None => thread::sleep(Duration::from_millis(arguments.poll_millis.get())),
        }
    }
}

/// Prints and flushes the changes, and returns their number. The first column, `_row_kind`, is `+I`, `-U`, `+U` or `-D`.
fn print_changes(changes: &Changes) -> Result<u64> {
    let mut out = BufWriter::new(io::stdout().lock());
    let mut batches = changes.scan(&ScanOptions::new())?;
    while let Some(batch) = batches.next_batch()? {
        for row in 0..batch.num_rows() {
            writeln!(out, "{}", row_to_json(&batch, row)?)?;
        }
    }
    out.flush()?;
    Ok(batches.metrics().rows)
}

/// The stored snapshot id, or `None` on the first run.
fn read_checkpoint(path: &Path) -> Result<Option<i64>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim().parse().context("it holds no snapshot id")?)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// A rename replaces the file in one step, so a crash leaves either the old id or the new one.
fn write_checkpoint(path: &Path, snapshot_id: i64) -> io::Result<()> {
    let draft_path = path.with_added_extension("draft");
    let mut draft = File::create(&draft_path)?;
    writeln!(draft, "{snapshot_id}")?;
    draft.sync_all()?;
    fs::rename(draft_path, path)
}
