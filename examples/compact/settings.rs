//! What a table's options ask of a compactor. The defaults are Java's.

use anyhow::{Context, Result, bail, ensure};
use pagehop::Table;

const MIB: u64 = 1 << 20;

pub(crate) struct Settings {
    pub(crate) top_level: i32,
    /// Whether records count, or reach the changelog, only once they have left level 0.
    pub(crate) empties_level_0: bool,
    /// With this many sorted runs a compaction is due.
    pub(crate) run_trigger: usize,
    pub(crate) file_bytes: u64,
    pub(crate) row_group_bytes: u64,
    pub(crate) page_bytes: u64,
    pub(crate) page_rows: usize,
}

impl Settings {
    pub(crate) fn of(table: &Table, file_bytes: Option<u64>) -> Result<Self> {
        let options = table.options();
        let is =
            |name: &str, value: &str| options.get(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
        let number = |name: &str, default: u64| match options.get(name) {
            Some(text) => parse_size(text).with_context(|| format!("the table's option `{name}`")),
            None => Ok(default),
        };
        let default_file_bytes = if table.primary_keys().is_empty() { 256 * MIB } else { 128 * MIB };
        Ok(Self {
            top_level: table.top_level()?,
            empties_level_0: is("changelog-producer", "lookup")
                || is("deletion-vectors.enabled", "true")
                || is("merge-engine", "first-row")
                || is("force-lookup", "true"),
            run_trigger: number("num-sorted-run.compaction-trigger", 5)? as usize,
            file_bytes: file_bytes.unwrap_or(number("target-file-size", default_file_bytes)?),
            row_group_bytes: number("file.block-size", number("parquet.block.size", 128 * MIB)?)?,
            page_bytes: number("parquet.page.size", MIB)?,
            page_rows: number("parquet.page.row.count.limit", 20_000)? as usize,
        })
    }

    /// A file that was rolled at the target size may end up a little below it, and must not count as small.
    pub(crate) fn is_small_file(&self, bytes: u64) -> bool {
        bytes < self.file_bytes / 10 * 7
    }

    /// Copying spares work now, but tiny row groups would slow every later scan.
    pub(crate) fn is_small_row_group(&self, bytes: u64) -> bool {
        bytes < MIB.min(self.row_group_bytes.min(self.file_bytes) / 4)
    }
}

/// A positive number with any of Paimon's units, such as `4096` or `128 mb`.
pub(crate) fn parse_size(text: &str) -> Result<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let factor: u64 = match unit.trim() {
        "" | "b" | "bytes" => 1,
        "k" | "kb" | "kibibytes" => 1 << 10,
        "m" | "mb" | "mebibytes" => 1 << 20,
        "g" | "gb" | "gibibytes" => 1 << 30,
        "t" | "tb" | "tebibytes" => 1 << 40,
        _ => bail!("{text:?} is no size, such as 4096 or 128mb"),
    };
    let number: u64 = digits.parse()?;
    ensure!(number > 0, "it must be above 0");
    Ok(number.saturating_mul(factor))
}
