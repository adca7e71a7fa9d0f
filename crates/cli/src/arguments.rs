//! The commands and the flags of a scan. The comments on them are the text of `--help`.

use std::fmt::Display;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread;

use arrow_schema::TimeUnit;
use clap::{Args, Parser, ValueEnum};
use pagehop::{Blobs, ChangeLayout, Deletes, ScanOptions, Storage, StorageOptions, Strings, Table};

use crate::commands::{ChangesArguments, InspectArguments, TablesArguments};
use crate::failure::{Failure, Result};
use crate::input::{Input, InputArguments, first_given};
use crate::output::{Destination, Format, Outputs, PathsInUse, is_stream};
use crate::text::{parse_size, read_text};
use crate::{column_list, row_list};

/// Without `--memory`, a scan gets so much for each thread, but no less than the minimum.
const MIN_DEFAULT_MEMORY: u64 = 256 << 20;
const DEFAULT_MEMORY_PER_THREAD: u64 = 64 << 20;

/// Reads the wanted rows of Parquet files and Paimon tables, and spends nothing on the others.
#[derive(Parser)]
#[command(name = "pagehop", version)]
pub(crate) enum Command {
    /// Read a small TPC-H file and a Paimon table selectively, and show what was skipped
    Demo {
        /// Write the file here and keep it
        #[arg(long, value_name = "FILE")]
        keep: Option<PathBuf>,
    },
    /// Print or save the wanted rows
    Scan(ScanArguments),
    /// Print or save what has changed in a Paimon table between two snapshots, or follow it
    Changes(ChangesArguments),
    /// Print how many rows a scan gives, from metadata where that tells
    Count(ScanArguments),
    /// Show which files and pages a scan plans to read, and why not the others
    Explain(ScanArguments),
    /// Show a file's layout and what keeps it from skipping well, a table's snapshots, tags and buckets, or a folder's columns and files
    Inspect(InspectArguments),
    /// Read everything, and check indexes, statistics and checksums against the data
    Verify(InputArguments),
    /// List the Paimon tables in a warehouse folder or a REST catalog
    Tables(TablesArguments),
}

#[derive(Args)]
pub(crate) struct ScanArguments {
    #[command(flatten)]
    pub(crate) input: InputArguments,
    /// Columns or nested fields to return, in this order; "quote" a name that has a comma or a dot [default: all]
    #[arg(long, value_name = "a,b.c")]
    columns: Option<String>,
    /// Keep the rows for which this SQL condition is true; @FILE reads it from a file
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Keep the rows at these positions, counted from 0, ends excluded; @FILE reads them from a file
    #[arg(long, value_name = "10..20,500")]
    rows: Option<String>,
    /// Leave out the positions in this portable Roaring bitmap (32- or 64-bit)
    #[arg(long, value_name = "FILE")]
    deletes: Option<PathBuf>,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<u64>,
    /// Threads that decode [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The most rows in a batch [default: 8192]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
    /// The memory for bytes fetched ahead and rows not yet written [default: 64MiB a thread, and at least 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// The most data files of a folder or table that are open at once [default: 256]
    #[arg(long, value_name = "N")]
    open_files: Option<NonZeroUsize>,
    /// Believe no statistics, bloom filter or page index
    #[arg(long)]
    no_index: bool,
    /// Add a column of this name with each row's position in the file
    #[arg(long, value_name = "NAME")]
    row_numbers: Option<String>,
    /// For a folder or table: add a column of this name with the name of each row's data file
    #[arg(long, value_name = "NAME")]
    file_names: Option<String>,
    /// The Arrow type for strings
    #[arg(long, value_enum, default_value = "view")]
    strings: StringType,
    /// What a table's BLOB columns give
    #[arg(long, value_enum, default_value = "stored")]
    blobs: BlobForm,
    /// The unit for INT96 timestamps [default: ns]
    #[arg(long, value_enum)]
    int96_unit: Option<Int96Unit>,
    /// How to write the rows, the count or the plan [default: by the extension of --output, or else table]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write here instead of to standard output; the file is replaced only if the command succeeds
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the command's metrics here, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum StringType {
    View,
    Utf8,
    Dictionary,
}

impl From<StringType> for Strings {
    fn from(string_type: StringType) -> Self {
        match string_type {
            StringType::View => Self::View,
            StringType::Utf8 => Self::Utf8,
            StringType::Dictionary => Self::Dictionary,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum BlobForm {
    /// The bytes of the blobs that the table stores, and descriptors of the others
    Stored,
    /// Descriptors of all blobs: a URI, an offset and a length
    Descriptors,
    /// The bytes of all blobs, read from wherever their descriptors point, with your credentials
    Contents,
}

impl From<BlobForm> for Blobs {
    fn from(form: BlobForm) -> Self {
        match form {
            BlobForm::Stored => Self::Stored,
            BlobForm::Descriptors => Self::Descriptors,
            BlobForm::Contents => Self::Contents,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Int96Unit {
    S,
    Ms,
    Us,
    Ns,
}

impl From<Int96Unit> for TimeUnit {
    fn from(unit: Int96Unit) -> Self {
        match unit {
            Int96Unit::S => Self::Second,
            Int96Unit::Ms => Self::Millisecond,
            Int96Unit::Us => Self::Microsecond,
            Int96Unit::Ns => Self::Nanosecond,
        }
    }
}

impl ScanArguments {
    pub(crate) fn options(&self) -> Result<ScanOptions> {
        let options = self.with_columns(ScanOptions::new())?;
        let options = self.with_rows(options)?;
        Ok(self.with_resources(options))
    }

    fn with_columns(&self, mut options: ScanOptions) -> Result<ScanOptions> {
        if let Some(list) = &self.columns {
            options = options.columns(column_list::parse(list)?);
        }
        if let Some(name) = &self.row_numbers {
            options = options.row_numbers(name);
        }
        if let Some(name) = &self.file_names {
            options = options.file_names(name);
        }
        if let Some(unit) = self.int96_unit {
            options = options.int96_unit(unit.into());
        }
        let strings = match self.strings {
            // Text is the same either way, but a variant of dictionaries is not known for one.
            StringType::Dictionary if self.format().is_text() => Strings::View,
            other => other.into(),
        };
        Ok(options.strings(strings).blobs(self.blobs.into()))
    }

    fn with_rows(&self, mut options: ScanOptions) -> Result<ScanOptions> {
        if let Some(sql) = &self.filter {
            options = options.filter(parse_inline_or_file("--where", sql, str::parse)?);
        }
        if let Some(list) = &self.rows {
            options = options.rows(parse_inline_or_file("--rows", list, row_list::parse)?);
        }
        if let Some(path) = &self.deletes {
            options = options.deletes(read_deletes(path)?);
        }
        if let Some(limit) = self.limit {
            options = options.limit(limit);
        }
        Ok(options.use_indexes(!self.no_index))
    }

    fn with_resources(&self, mut options: ScanOptions) -> ScanOptions {
        if let Some(rows) = self.batch_size {
            options = options.batch_size(rows.get());
        }
        if let Some(files) = self.open_files {
            options = options.open_files(files.get());
        }
        let threads = self.threads.map_or_else(core_count, NonZeroUsize::get);
        let default_memory = DEFAULT_MEMORY_PER_THREAD.saturating_mul(threads as u64).max(MIN_DEFAULT_MEMORY);
        options.threads(threads).memory(self.memory.unwrap_or(default_memory))
    }

    pub(crate) fn open(&self, options: &ScanOptions) -> Result<Input> {
        self.input.open(&self.storage()?, options)
    }

    pub(crate) fn open_table(&self) -> Result<(Table, ChangeLayout)> {
        self.input.open_table(&self.storage()?)
    }

    fn storage(&self) -> Result<Storage> {
        // The cache is small, since one scan gains from it only when a merge opens a file again.
        let cache_size = self.memory.unwrap_or(MIN_DEFAULT_MEMORY) / 8;
        self.input.store.storage(StorageOptions::new().cache_size(cache_size))
    }

    /// A flag that is about the rows' places in files, if one is given.
    pub(crate) fn position_flag(&self) -> Option<&'static str> {
        first_given([
            ("--rows", self.rows.is_some()),
            ("--deletes", self.deletes.is_some()),
            ("--row-numbers", self.row_numbers.is_some()),
            ("--file-names", self.file_names.is_some()),
        ])
    }

    /// Refuses what could only be read once `--follow` has ended.
    pub(crate) fn refuse_outputs_that_end(&self) -> Result<()> {
        let is_file = self.output.as_deref().is_some_and(|path| path != Path::new("-") && !is_stream(path));
        let cause = if is_file {
            "--output puts a file in place only at the end; with --follow, redirect the output with > or >>"
        } else if self.format().needs_end() {
            "json, feather and parquet are unreadable until they end; with --follow, try --format jsonl or arrow"
        } else {
            return Ok(());
        };
        Err(Failure::WrongCall(cause.to_owned()))
    }

    fn format(&self) -> Format {
        self.format.unwrap_or_else(|| Format::for_path(self.output.as_deref()))
    }

    /// Called before any row is read, so that a bad path does not waste a long scan.
    pub(crate) fn open_outputs(&self, input: &Input) -> Result<Outputs> {
        let mut paths_in_use = self.paths_read(input);
        let main = Destination::open(self.output.as_deref(), &paths_in_use)?;
        if let Some(path) = &self.output {
            paths_in_use.add(path);
        }
        let stats = match &self.stats {
            Some(path) => Some(Destination::open(Some(path), &paths_in_use)?),
            None => None,
        };
        Ok(Outputs { format: self.format(), main, stats })
    }

    /// Everything that the scan of `input` reads, and so must not write to.
    fn paths_read(&self, input: &Input) -> PathsInUse {
        let mut paths = PathsInUse::default();
        for location in &self.input.paths {
            paths.add_location(location);
        }
        // The argument may be a table's name in a catalog, or that of a system table.
        if let Some(folder) = input.table_folder() {
            paths.add_location(Path::new(folder.as_str()));
        }
        // A file in a folder may be a symbolic link to somewhere else.
        if let Input::Dataset(scan) = input {
            for file in scan.files() {
                paths.add(file.location().as_str());
            }
        }
        for value in [&self.filter, &self.rows].into_iter().flatten() {
            if let Some(path) = value.strip_prefix('@') {
                paths.add(path);
            }
        }
        if let Some(path) = &self.deletes {
            paths.add(path);
        }
        paths
    }
}

fn core_count() -> usize {
    thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

fn read_deletes(path: &Path) -> Result<Deletes> {
    let bytes = fs::read(path).map_err(|error| Failure::at(path, error))?;
    Deletes::from_portable(&bytes)
        .map_err(|error| Failure::at(path, format!("not a portable Roaring bitmap: {error}")))
}

/// Parses a flag's value or, if that is `@FILE`, the text of the file.
fn parse_inline_or_file<T, E: Display>(
    flag: &str,
    value: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<T> {
    let Some(path) = value.strip_prefix('@') else {
        return parse(value).map_err(|error| Failure::WrongCall(format!("{flag}: {error}")));
    };
    let text = read_text(Path::new(path))?;
    parse(&text).map_err(|error| Failure::WrongCall(format!("{path}: {error}")))
}
