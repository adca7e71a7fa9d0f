//! Compacts one bucket of a Paimon table into a new folder outside it, and prints as JSON what a commit needs.
//!
//! ```sh
//! cargo run --example compact -- TABLE [PARTITION/]BUCKET OUT
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `settings` | What the table's options ask of a compactor |
//! | `pick` | Which files to compact, and to which level |
//! | `work` | Which parts to promote, copy or rewrite, and on which thread |
//! | `writer` | Parquet files of a target size |
//! | `commit` | The JSON |

mod commit;
#[path = "../shared/errors.rs"]
mod errors;
mod pick;
mod settings;
mod work;
mod writer;

use std::fs;
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use pagehop::compaction::{Compaction, CompactionOptions};
use pagehop::{DataFile, ScanOptions, Table};
use percent_encoding::percent_decode_str;

use crate::pick::Pick;
use crate::settings::Settings;

/// A thread's share is made of several parts, so that the shares come out about equal.
const PARTS_PER_THREAD: u64 = 8;

/// Compacts one bucket of a Paimon table, and prints as JSON what a commit needs, or null if nothing is due.
#[derive(Parser)]
#[command(name = "compact")]
struct Arguments {
    /// The table's folder or URL
    table: String,
    /// The bucket's number, after any partition: 0, or year=2024/0
    bucket: String,
    /// A new folder for the files, outside the table
    out: PathBuf,
    /// Compact all files to the top level
    #[arg(long, conflicts_with = "files")]
    full: bool,
    /// Compact the files with these names
    #[arg(long, value_delimiter = ',', requires = "level", value_name = "NAME,...")]
    files: Vec<String>,
    /// The level that they go to
    #[arg(long, requires = "files")]
    level: Option<i32>,
    /// The time by which records expire, in milliseconds since 1970
    #[arg(long, value_name = "MILLIS")]
    now: Option<i64>,
    /// Compact adjacent runs even if a row then reads differently, as Java does
    #[arg(long)]
    allow_changed_rows: bool,
    /// The size of a new file, in place of the table's target-file-size
    #[arg(long, value_name = "SIZE", value_parser = settings::parse_size)]
    target_size: Option<u64>,
    /// How many threads read and write
    #[arg(long, default_value = "1")]
    threads: NonZeroU64,
}

fn main() -> ExitCode {
    match compact(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("compact: {}", errors::describe(&error));
            ExitCode::FAILURE
        }
    }
}

fn compact(arguments: &Arguments) -> Result<()> {
    let out = &arguments.out;
    ensure!(
        !is_within_table(out, &arguments.table).with_context(|| out.display().to_string())?,
        "only a commit may add a file to a table; choose a place outside it"
    );
    let table = Table::open(arguments.table.as_str())?;
    let settings = Settings::of(&table, arguments.target_size)?;
    let Some(pick) = choose(&table, &settings, arguments)? else {
        return Ok(writeln!(io::stdout(), "null")?);
    };
    let compaction = plan(&table, &pick, arguments)?;

    fs::create_dir(out).with_context(|| out.display().to_string())?;
    let folder = Unfinished(out);
    let written = work::carry_out(&compaction, &settings, out, arguments.threads.get())?;
    let commit = commit::describe(&table, &compaction, &written, out)?;
    writeln!(io::stdout(), "{commit:#}")?;
    folder.keep();
    Ok(())
}

fn choose(table: &Table, settings: &Settings, arguments: &Arguments) -> Result<Option<Pick>> {
    let mut files = table.files().wait()?;
    files.retain(|file| format!("{}{}", file.partition(), file.bucket()) == arguments.bucket);
    ensure!(!files.is_empty(), "the bucket {:?} has no files", arguments.bucket);

    if let Some(level) = arguments.level {
        return pick::named(&files, &arguments.files, level).map(Some);
    }
    if arguments.full {
        let level = files.iter().map(DataFile::level).fold(settings.top_level, i32::max);
        return Ok(Some(Pick { files, level }));
    }
    if table.primary_keys().is_empty() {
        return Ok(pick::small_neighbours(files, settings));
    }
    Ok(pick::universal(files, settings))
}

fn plan(table: &Table, pick: &Pick, arguments: &Arguments) -> Result<Compaction> {
    let mut options =
        CompactionOptions::to_level(pick.level).allow_changed_rows(arguments.allow_changed_rows);
    if let Some(millis) = arguments.now {
        options = options.now(millis);
    }
    let bytes: u64 = pick.files.iter().map(DataFile::size).sum();
    let part_size = match arguments.threads.get() {
        // Each cut makes some pages be read twice, which one thread has no reason for.
        1 => u64::MAX,
        threads => (bytes / threads / PARTS_PER_THREAD).max(1),
    };
    Ok(table.plan_compaction(&pick.files, &options, &ScanOptions::new().split_size(part_size)).wait()?)
}

fn is_within_table(out: &Path, table: &str) -> io::Result<bool> {
    let out = path::absolute(out)?;
    let Some(parent) = out.parent() else { return Ok(false) };
    let parent = fs::canonicalize(parent)?;
    // A table that is no local folder is in an object store.
    Ok(local_path(table).is_some_and(|table| parent.starts_with(table)))
}

/// Where a path or a `file:` URL leads, if that exists on this machine.
fn local_path(location: &str) -> Option<PathBuf> {
    let path = match location.split_once(':') {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => match rest.strip_prefix("//") {
            Some(host_and_path) => &host_and_path[host_and_path.find('/')?..],
            None => rest,
        },
        _ => return fs::canonicalize(location).ok(),
    };
    // Browsers escape such a URL, and Hadoop does not.
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    fs::canonicalize(path).or_else(|_| fs::canonicalize(&*decoded)).ok()
}

/// A folder that is removed unless it is kept, since half a compaction is of no use.
struct Unfinished<'a>(&'a Path);

impl Unfinished<'_> {
    fn keep(self) {
        std::mem::forget(self);
    }
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        // The error that led here matters more than one in cleaning up.
        let _ = fs::remove_dir_all(self.0);
    }
}
