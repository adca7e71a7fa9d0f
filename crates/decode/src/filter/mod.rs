//! Testing the wanted rows of successive pages, without building an array.

mod matcher;
mod numbers;
mod strings;

use std::sync::Arc;

use pagehop_base::Result;
use pagehop_row_ranges::Mask;

pub use self::matcher::Matcher;
use crate::bits::{expand, for_each_one};
use crate::cursor::{PageCursor, Spare, Stretch};
use crate::dictionary::{Entries, entries_for};
use crate::kernels::CodeSet;
use crate::piece::Values;
use crate::{Cpu, DataPage, Dictionary, Scratch, WantedRows};

/// Applies a [`Matcher`] to one column chunk. Pages must come in order.
pub struct Tester {
    cpu: Cpu,
    matcher: Arc<Matcher>,
    cursor: Option<PageCursor>,
    /// The dictionary entries that pass, once enough codes have been seen to pay for finding them.
    passing: CodeSet,
    codes_seen: usize,
    /// Whether every entry is known to fail.
    no_code_passes: bool,
}

impl Tester {
    /// A tester that has seen no page.
    pub fn new(cpu: Cpu, matcher: Arc<Matcher>) -> Self {
        Self { cpu, matcher, cursor: None, passing: CodeSet::default(), codes_seen: 0, no_code_passes: false }
    }

    /// Whether no row of any coded page can pass, so that such pages need not be opened.
    pub fn rejects_coded_pages(&mut self, dictionary: &Dictionary) -> Result<bool> {
        if self.matcher.passes_null() || !self.matcher.reads_values() {
            return Ok(false);
        }
        if self.passing.len() < dictionary.entry_count() {
            let entries = dictionary.first(dictionary.entry_count())?;
            self.test_entries(&entries, dictionary.entry_count())?;
        }
        Ok(self.no_code_passes)
    }

    /// Clears in `passed`, a mask over the same rows as `rows`, those wanted of `page` that fail.
    pub fn test(
        &mut self,
        page: &mut DataPage,
        dictionary: Option<&Dictionary>,
        rows: WantedRows,
        passed: &mut Mask,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Some(span) = rows.trim(page.rows_touched()) else { return Ok(()) };
        if page.is_coded() && self.no_code_passes && !self.matcher.passes_null() {
            passed.fill(rows.bit(span.start)..rows.bit(span.end), false);
            return Ok(());
        }
        let (matcher, mut slot) = (self.matcher.clone(), self.cursor.take());
        let leaf = matcher.leaf();
        let cursor = PageCursor::resume(&mut slot, page, leaf, matcher.is_on_ancestor())?;
        while cursor.advance(leaf, rows, span.end, scratch)? {
            let Scratch { stretch, decoded, spare } = scratch;
            if matcher.is_on_ancestor() {
                self.test_ancestor(stretch, rows, passed);
                continue;
            }
            let piece = if matcher.reads_values() {
                cursor.values(page, leaf, stretch, Some(&self.passing), decoded)?
            } else {
                None
            };
            let of_values = stretch.wanted_values();
            match piece {
                Some(piece) => self.test_values(piece.values, dictionary, spare)?,
                None => {
                    spare.masks[0].clear();
                    spare.masks[0].push_repeated(matcher.passes_any_value(), of_values.len());
                }
            }
            let [results, widened] = &mut spare.masks;
            if results.len() < of_values.len() {
                expand(self.cpu, results, of_values, widened);
                std::mem::swap(results, widened);
            }
            if !stretch.all_present {
                expand(self.cpu, results, &stretch.present, widened);
                std::mem::swap(results, widened);
                if matcher.passes_null() {
                    results.combine(&stretch.present, |passes, present| passes | !present);
                }
            }
            passed.retain_at(rows.bit(stretch.first_row), results);
        }
        self.cursor = slot;
        Ok(())
    }

    /// Leaves one bit for each of `values` in the first spare mask.
    fn test_values(
        &mut self,
        values: Values,
        dictionary: Option<&Dictionary>,
        spare: &mut Spare,
    ) -> Result<()> {
        let (cpu, Spare { bytes, picked, masks: [results, _], .. }) = (self.cpu, spare);
        let codes = match values {
            Values::Codes(codes) => codes,
            Values::Verdicts(verdicts) => {
                results.clone_from(verdicts);
                return Ok(());
            }
            _ => return self.matcher.test(cpu, values, bytes, results),
        };
        let greatest = cpu.max(codes);
        if self.passing.len() <= greatest as usize {
            let entries = entries_for(greatest, dictionary)?;
            self.codes_seen += codes.len();
            if !entries.deserves_table(self.codes_seen) {
                return self.matcher.test(cpu, entries.pick(cpu, codes, picked)?, bytes, results);
            }
            self.test_entries(&entries, dictionary.map_or(0, Dictionary::entry_count))?;
        }
        results.overwrite(codes.len(), |words| cpu.test_codes(codes, &self.passing, words));
        Ok(())
    }

    fn test_entries(&mut self, entries: &Entries, entry_count: usize) -> Result<()> {
        let mut passing = Mask::default();
        self.matcher.test(self.cpu, entries.all(), &mut Default::default(), &mut passing)?;
        self.no_code_passes = entries.len() == entry_count && !passing.any();
        self.passing = CodeSet::new(&passing);
        Ok(())
    }

    /// Whether a struct or list is null shows in the first entry of each row.
    fn test_ancestor(&self, stretch: &Stretch, rows: WantedRows, passed: &mut Mask) {
        let mut row = stretch.first_row;
        let mut test_row = |entry: usize| {
            if stretch.wanted.get(entry) && !self.matcher.passes_level(stretch.definition[entry]) {
                passed.fill(rows.bit(row)..rows.bit(row) + 1, false);
            }
            row = row + 1;
        };
        match self.matcher.leaf().max_repetition {
            0 => (0..stretch.wanted.len()).for_each(test_row),
            _ => for_each_one(&stretch.starts, &mut test_row),
        }
    }
}
