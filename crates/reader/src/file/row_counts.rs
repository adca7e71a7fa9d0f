//! How many rows each row group has.
//!
//! A count is often answered from the footer alone, where no page could contradict it. But the footer
//! says it three times: in the row group, in its chunks' counts of values, and in the file's total.
//! Any two overrule the third.

use pagehop_base::{Error, Result};
use pagehop_row_ranges::FileRow;
use parquet::schema::types::ColumnDescPtr;

use super::footer::Footer;

/// The first row of each row group, then the file's row count.
pub(super) fn group_starts(footer: &Footer, leaves: &[ColumnDescPtr]) -> Result<Vec<FileRow>> {
    let groups = || (0..footer.groups.len()).map(|index| Group { footer, leaves, index });
    let mut starts = vec![FileRow(0)];
    let mut sum: i64 = 0;
    for group in groups() {
        let rows = group.likely_rows().map_err(|error| error.in_row_group(group.index))?;
        sum = match sum.checked_add(rows) {
            Some(sum) if rows >= 0 => sum,
            _ => return Err(Error::corrupt("the row count is out of range").in_row_group(group.index)),
        };
        starts.push(FileRow(sum as u64));
    }
    if footer.rows != Some(sum) {
        for group in groups() {
            let rows = (starts[group.index + 1] - starts[group.index]) as i64;
            group.check_without_total(rows, sum)?;
        }
    }
    Ok(starts)
}

/// What the footer claims of one row group.
struct Group<'a> {
    footer: &'a Footer,
    leaves: &'a [ColumnDescPtr],
    index: usize,
}

impl Group<'_> {
    fn claimed_rows(&self) -> Option<i64> {
        self.footer.groups[self.index].rows
    }

    /// The counts of values and nulls in the chunks outside lists, each of which is a count of rows.
    fn flat_counts(&self) -> impl Iterator<Item = i64> {
        self.entry_counts(false)
    }

    fn list_counts(&self) -> impl Iterator<Item = i64> {
        self.entry_counts(true)
    }

    fn entry_counts(&self, in_lists: bool) -> impl Iterator<Item = i64> {
        let is_chosen = move |leaf: &usize| (self.leaves[*leaf].max_rep_level() > 0) == in_lists;
        let chosen = (0..self.leaves.len()).filter(is_chosen);
        chosen.filter_map(|leaf| self.footer.chunk(self.index, leaf).entries).filter(|entries| *entries >= 0)
    }

    /// Its own claim if one chunk agrees, or else what all chunks say. A chunk that differs fails
    /// only the scans that read it.
    fn likely_rows(&self) -> Result<i64> {
        if self.footer.groups[self.index].chunks.len() != self.leaves.len() {
            return Err(Error::corrupt("the column chunks do not match the schema"));
        }
        let claim = self.claimed_rows();
        if let Some(rows) = claim
            && self.flat_counts().any(|entries| entries == rows)
        {
            return Ok(rows);
        }
        if let Some(first) = self.flat_counts().next() {
            let is_unanimous = self.flat_counts().all(|entries| entries == first);
            return if is_unanimous { Ok(first) } else { Err(contradiction(first, claim)) };
        }
        let Some(rows) = claim else { return Err(lacks_count()) };
        // Every row has an entry in a list's leaf, and every entry is in a row.
        let fits = |entries| rows <= entries && (rows > 0 || entries == 0);
        match self.list_counts().next() {
            Some(first) if !self.list_counts().any(fits) => Err(contradiction(first, claim)),
            _ => Ok(rows),
        }
    }

    /// Fails unless `rows` is beyond doubt, although the file's total is not the `sum` of the row groups.
    fn check_without_total(&self, rows: i64, sum: i64) -> Result<()> {
        let claim = self.claimed_rows().unwrap_or(rows);
        if let Some(entries) = self.flat_counts().find(|entries| *entries != claim) {
            return Err(contradiction(entries, Some(claim)).in_row_group(self.index));
        }
        match self.footer.rows {
            // Some writers leave the total at 0.
            Some(total @ 1..) if self.flat_counts().next().is_none() => Err(Error::corrupt(format!(
                "the footer claims {total} rows for the file, and {sum} for its row groups"
            ))),
            _ => Ok(()),
        }
    }
}

fn contradiction(entries: i64, rows: Option<i64>) -> Error {
    match rows {
        Some(rows) => Error::corrupt(format!("a column chunk claims {entries} values for {rows} rows")),
        None => lacks_count(),
    }
}

fn lacks_count() -> Error {
    Error::corrupt("the footer lacks the row count")
}
