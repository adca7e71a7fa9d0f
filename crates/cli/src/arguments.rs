use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use arrow_schema::TimeUnit;
use clap::{Args, Parser, ValueEnum};
use pagehop::{Deletes, Input, ScanOptions, StorageOptions, Strings};

use crate::failure::{Failure, Result};
use crate::input::InputArguments;
use crate::output::Format;
use crate::row_list;
use crate::text::{parse_size, read_text};

const MEMORY: u64 = 256 << 20;
const MEMORY_PER_THREAD: u64 = 64 << 20;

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
    /// Print how many rows a scan gives, from metadata where that tells
    Count(ScanArguments),
    /// Show which files and pages a scan plans to read, and why not the others
    Explain(ScanArguments),
    /// Show a file's layout and what keeps it from skipping well, or a table's snapshots and buckets
    Inspect(InputArguments),
    /// Read everything, and check indexes, statistics and checksums against the data
    Verify(InputArguments),
}

#[derive(Args)]
pub(crate) struct ScanArguments {
    #[command(flatten)]
    pub(crate) input: InputArguments,
    /// Columns or nested fields to return, in this order; "quote" a name that has a comma [default: all]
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
    limit: Option<u64>,
    /// Threads that decode [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The most rows in a batch [default: 8192]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
    /// The memory for bytes fetched ahead and rows not yet written [default: 64MiB a thread, and at least 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// Believe no statistics, bloom filter or page index
    #[arg(long)]
    no_index: bool,
    /// Add a column of this name with each row's position in the file
    #[arg(long, value_name = "NAME")]
    row_numbers: Option<String>,
    /// For a table: add a column of this name with the name of each row's data file
    #[arg(long, value_name = "NAME")]
    file_names: Option<String>,
    /// The Arrow type for strings
    #[arg(long, value_enum, default_value = "view")]
    strings: StringType,
    /// The unit for INT96 timestamps [default: ns]
    #[arg(long, value_enum)]
    int96_unit: Option<Unit>,
    /// How to write the rows [default: by the extension of --output, or else table]
    #[arg(long, value_enum)]
    pub(crate) format: Option<Format>,
    /// Write here instead of to standard output; the file is replaced only if the scan succeeds
    #[arg(long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// Write the scan's metrics here, as JSON
    #[arg(long, value_name = "FILE")]
    pub(crate) stats: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum StringType {
    View,
    Utf8,
    Dictionary,
}

#[derive(Clone, Copy, ValueEnum)]
enum Unit {
    S,
    Ms,
    Us,
    Ns,
}

impl ScanArguments {
    pub(crate) fn options(&self) -> Result<ScanOptions> {
        let threads =
            self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from);
        let mut options =
            ScanOptions::new().threads(threads).use_indexes(!self.no_index).strings(match self.strings {
                StringType::View => Strings::View,
                StringType::Utf8 => Strings::Utf8,
                StringType::Dictionary => Strings::Dictionary,
            });
        if let Some(list) = &self.columns {
            options = options.columns(column_names(list)?);
        }
        if let Some(sql) = &self.filter {
            options = options.filter(parse_inline_or_file("--where", sql, str::parse)?);
        }
        if let Some(list) = &self.rows {
            options = options.rows(parse_inline_or_file("--rows", list, row_list::parse)?);
        }
        if let Some(path) = &self.deletes {
            let bytes = fs::read(path).map_err(|error| Failure::at(path, error))?;
            let not_a_bitmap = |error| Failure::at(path, format!("not a portable Roaring bitmap: {error}"));
            options = options.deletes(Deletes::from_portable(&bytes).map_err(not_a_bitmap)?);
        }
        if let Some(limit) = self.limit {
            options = options.limit(limit);
        }
        if let Some(rows) = self.batch_size {
            options = options.batch_size(rows.get());
        }
        if let Some(name) = &self.row_numbers {
            options = options.row_numbers(name);
        }
        if let Some(name) = &self.file_names {
            options = options.file_names(name);
        }
        options = options
            .memory(self.memory.unwrap_or(MEMORY.max((threads as u64).saturating_mul(MEMORY_PER_THREAD))));
        if let Some(unit) = self.int96_unit {
            options = options.int96_unit(match unit {
                Unit::S => TimeUnit::Second,
                Unit::Ms => TimeUnit::Millisecond,
                Unit::Us => TimeUnit::Microsecond,
                Unit::Ns => TimeUnit::Nanosecond,
            });
        }
        Ok(options)
    }

    pub(crate) fn open(&self) -> Result<Input> {
        // One scan gains from the cache only when a merge opens a file again.
        self.input.open_with(StorageOptions::new().cache_size(self.memory.unwrap_or(MEMORY) / 8))
    }

    /// The files that the scan reads, and so must not overwrite.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        let lists =
            [&self.filter, &self.rows].into_iter().flatten().filter_map(|value| value.strip_prefix('@'));
        lists.map(PathBuf::from).chain([self.input.path.clone()]).chain(self.deletes.clone())
    }
}

fn parse_inline_or_file<T, E: std::fmt::Display>(
    flag: &str,
    value: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<T> {
    match value.strip_prefix('@') {
        Some(path) => {
            parse(&read_text(path.as_ref())?).map_err(|error| Failure::WrongCall(format!("{path}: {error}")))
        }
        None => parse(value).map_err(|error| Failure::WrongCall(format!("{flag}: {error}"))),
    }
}

/// Splits at commas outside double quotes. Within quotes, `""` is a quote and spaces count.
fn column_names(list: &str) -> Result<Vec<String>> {
    let mut is_quoted = false;
    let names = list.split(|next| {
        is_quoted ^= next == '"';
        next == ',' && !is_quoted
    });
    let unquote = |name: &str| {
        let parts: Vec<_> = name.split('"').collect();
        // Every other part is outside the quotes; an empty one between two others was a doubled quote.
        let is_doubled =
            |at: usize| at.is_multiple_of(2) && at > 0 && at + 1 < parts.len() && parts[at].is_empty();
        (0..parts.len()).map(|at| if is_doubled(at) { "\"" } else { parts[at] }).collect()
    };
    let names =
        names.map(str::trim).map(|name| (!name.is_empty()).then(|| unquote(name))).collect::<Option<_>>();
    names
        .filter(|_| !is_quoted)
        .ok_or_else(|| Failure::WrongCall("--columns: a name is empty or a quote is not closed".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn column_names_may_be_quoted() {
        let names = column_names(r#"a, b.c ,"x, y"," p"."q""r","""#).unwrap();
        assert_eq!(names, ["a", "b.c", "x, y", " p.q\"r", ""]);
        assert!(column_names("a,,b").is_err() && column_names("\"a").is_err());
    }
}
