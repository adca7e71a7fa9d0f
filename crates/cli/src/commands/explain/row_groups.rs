//! Draws the plan for a file's row groups: a map of each column's pages, then totals and a legend.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::Range;

use pagehop::SkipReason;
use pagehop::report::{ChunkExplanation, PageExplanation, RowGroupExplanation};

use crate::failure::Result;
use crate::text::{Grid, count, percent, printable, size};

/// Every column's map has this many cells, so that the same rows line up.
const MAP_WIDTH: usize = 48;
const READ: char = '█';
const PARTLY_READ: char = '▄';

/// Neighbours that are skipped for the same reason share a line.
pub(super) fn write_row_groups(groups: &[RowGroupExplanation], out: &mut dyn Write) -> Result<()> {
    let mut first = 0;
    for alike in groups.chunk_by(|a, b| a.skipped.is_some() && a.skipped == b.skipped) {
        let last = first + alike.len() - 1;
        if first == last {
            write!(out, "Row group {first}")?;
        } else {
            write!(out, "Row groups {first} to {last}")?;
        }
        write!(out, " (rows {}..{}): ", groups[first].rows.start, groups[last].rows.end)?;
        match groups[first].skipped {
            Some(reason) => writeln!(out, "skipped, {}", description(reason))?,
            None => write_row_group(&groups[first], out)?,
        }
        first = last + 1;
    }
    Ok(())
}

fn write_row_group(group: &RowGroupExplanation, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{} rows to look at", count(group.candidate_rows))?;
    let lines: Vec<Vec<String>> = group.chunks.iter().map(|chunk| chunk_cells(group, chunk)).collect();
    let grid = Grid::fitting(&lines, |column| matches!(column, 2 | 3));
    for cells in &lines {
        writeln!(out, "  {}", grid.line(cells, "  ").trim_end())?;
    }
    Ok(())
}

/// A column's name, map, planned pages, planned bytes, and a note.
fn chunk_cells(group: &RowGroupExplanation, chunk: &ChunkExplanation) -> Vec<String> {
    let mut name = printable(&chunk.column).into_owned();
    if chunk.is_tested {
        name += " *";
    }
    if chunk.is_for_merge {
        name += " (merge)";
    }
    let mut map = page_map(&group.rows, &chunk.pages);
    let mut pages = String::new();
    let mut note = String::new();
    if let Some(reason) = chunk.skipped {
        map = mark(reason).to_string().repeat(MAP_WIDTH);
        note = description(reason).to_owned();
    } else if chunk.pages.is_empty() {
        note = "no offset index in use: read in sequence".to_owned();
    } else {
        let planned = chunk.pages.iter().filter(|page| page.skipped.is_none()).count();
        pages = format!("{planned}/{} pages", chunk.pages.len());
        if chunk.planned_dictionary_bytes > 0 {
            note = format!("dictionary {}", size(chunk.planned_dictionary_bytes));
        }
    }
    vec![name, map, pages, size(chunk.planned_bytes), note]
}

/// Each cell stands for an equal share of the row group's rows, and for one row at least.
fn page_map(group_rows: &Range<u64>, pages: &[PageExplanation]) -> String {
    let row_count = u128::from(group_rows.end - group_rows.start);
    let first_row_of = |cell: usize| group_rows.start + (row_count * cell as u128 / MAP_WIDTH as u128) as u64;
    let mut map = String::new();
    for cell in 0..MAP_WIDTH {
        let start = first_row_of(cell);
        let end = first_row_of(cell + 1).max(start + 1);
        let from_start = &pages[pages.partition_point(|page| page.rows.end <= start)..];
        let in_cell = &from_start[..from_start.partition_point(|page| page.rows.start < end)];
        map.push(cell_mark(in_cell));
    }
    map
}

fn cell_mark(pages: &[PageExplanation]) -> char {
    let Some(reason) = pages.iter().find_map(|page| page.skipped) else {
        return READ;
    };
    let is_any_read = pages.iter().any(|page| page.skipped.is_none());
    if is_any_read { PARTLY_READ } else { mark(reason) }
}

fn mark(reason: SkipReason) -> char {
    match reason {
        SkipReason::Ranges | SkipReason::FileIndex => '-',
        SkipReason::Statistics | SkipReason::BloomFilter | SkipReason::PageIndex | SkipReason::Filter => '·',
        SkipReason::Deletes | SkipReason::Merge => 'x',
        SkipReason::Limit => '_',
        _ => '?',
    }
}

fn description(reason: SkipReason) -> &'static str {
    match reason {
        SkipReason::Ranges => "outside --rows",
        SkipReason::FileIndex => "ruled out by the file index",
        SkipReason::Statistics => "ruled out by statistics",
        SkipReason::BloomFilter => "ruled out by a bloom filter",
        SkipReason::PageIndex => "settled by the page index",
        SkipReason::Filter => "no row passes the filter",
        SkipReason::Deletes => "all deleted",
        SkipReason::Merge => "all replaced by newer records",
        SkipReason::Limit => "beyond --limit",
        other => other.name(),
    }
}

/// The sums over all planned files, and the marks that the legend must explain.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) planned_bytes: u64,
    stored_bytes: u64,
    has_tested_column: bool,
    has_merge: bool,
    skip_reasons: BTreeSet<SkipReason>,
}

impl Totals {
    pub(super) fn add(&mut self, groups: &[RowGroupExplanation]) {
        for chunk in groups.iter().flat_map(|group| &group.chunks) {
            self.planned_bytes = self.planned_bytes.saturating_add(chunk.planned_bytes);
            self.stored_bytes = self.stored_bytes.saturating_add(chunk.bytes);
            self.has_tested_column |= chunk.is_tested;
            self.has_merge |= chunk.is_for_merge;
            self.skip_reasons.extend(chunk.pages.iter().filter_map(|page| page.skipped));
        }
    }

    pub(super) fn write(&self, out: &mut dyn Write) -> Result<()> {
        let planned = size(self.planned_bytes);
        let stored = size(self.stored_bytes);
        let share = percent(self.planned_bytes, self.stored_bytes);
        writeln!(out, "\nPlanned: {planned} of these columns' {stored} ({share}).")?;
        if self.planned_bytes > 0 && self.has_tested_column {
            writeln!(
                out,
                "Columns marked * are tested first. Pages where no row passes are then left out too."
            )?;
        }
        if self.planned_bytes > 0 && self.has_merge {
            writeln!(
                out,
                "Columns marked (merge) are read for the keys. Pages of replaced records are then left out of the others."
            )?;
        }
        write!(out, "{READ} read   {PARTLY_READ} partly read")?;
        for &reason in &self.skip_reasons {
            write!(out, "   {} {}", mark(reason), description(reason))?;
        }
        writeln!(out)?;
        Ok(())
    }
}
