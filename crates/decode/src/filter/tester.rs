//! The reader of pages that applies a test.
//!
//! Dictionary codes are at first looked up and tested singly. Once enough have been seen, the whole
//! dictionary is tested, and from then on only codes are.

use std::sync::Arc;

use pagehop_base::{BufferMut, Result};
use pagehop_row_ranges::Mask;

use super::matcher::Matcher;
use crate::bits::{expand, for_each_one};
use crate::cpu::Cpu;
use crate::cursor::{Needs, PageCursor};
use crate::dictionary::{Dictionary, Entries, OwnDictionary};
use crate::kernels::code_set::CodeSet;
use crate::page::DataPage;
use crate::piece::Values;
use crate::scratch::{Scratch, Spare, Stretch};
use crate::wanted::WantedRows;

/// Applies a [`Matcher`] to one column chunk. It is quickest if pages and rows come in order.
pub struct Tester {
    cpu: Cpu,
    matcher: Arc<Matcher>,
    dictionary: OwnDictionary,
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
        Self {
            cpu,
            matcher,
            dictionary: OwnDictionary::default(),
            cursor: None,
            passing: CodeSet::default(),
            codes_seen: 0,
            no_code_passes: false,
        }
    }

    /// Gives the tester the chunk's dictionary, which it keeps. A second, different one is refused.
    pub fn set_dictionary(&mut self, dictionary: &Dictionary) -> Result<()> {
        self.dictionary.set(dictionary, self.matcher.leaf().physical)
    }

    /// Whether no row of any coded page can pass, so that such pages need not be opened.
    pub fn rejects_coded_pages(&mut self) -> Result<bool> {
        if self.matcher.passes_null() || !self.matcher.reads_values() {
            return Ok(false);
        }
        if let Some(dictionary) = self.dictionary.get()
            && self.passing.len() < dictionary.entry_count()
        {
            let entries = dictionary.all_entries()?;
            self.test_entries(&entries)?;
        }
        Ok(self.no_code_passes)
    }

    /// Clears in `passed`, a mask over the same rows as `rows`, those wanted of `page` that fail.
    pub fn test(
        &mut self,
        page: &mut DataPage,
        rows: WantedRows,
        passed: &mut Mask,
        scratch: &mut Scratch,
    ) -> Result<()> {
        debug_assert_eq!(passed.len(), rows.mask.len());
        let Some(span) = rows.trim(page.rows_touched()) else {
            return Ok(());
        };
        if page.is_coded() && self.no_code_passes && !self.matcher.passes_null() {
            passed.fill(rows.bits(span), false);
            return Ok(());
        }
        let matcher = self.matcher.clone();
        let leaf = matcher.leaf();
        let needs = Needs { levels: matcher.is_on_ancestor(), values: matcher.reads_values() };
        let mut slot = self.cursor.take();
        let cursor = PageCursor::resume(&mut slot, page, span.start, leaf, needs, scratch)?;
        while cursor.advance(leaf, rows, span.end, scratch)? {
            let Scratch { stretch, decoded, spare } = scratch;
            if matcher.is_on_ancestor() {
                self.test_ancestor(stretch, rows, passed);
                continue;
            }
            if needs.values
                && let Some(piece) = cursor.values(page, leaf, stretch, Some(&self.passing), decoded)?
            {
                self.test_values(piece.values, spare)?;
            } else {
                let verdicts = &mut spare.masks[0];
                verdicts.clear();
                verdicts.push_repeated(matcher.passes_all_values(), stretch.wanted_values().len());
            }
            let verdicts = self.verdicts_of_rows(stretch, &mut spare.masks);
            passed.retain_at(rows.bit(stretch.first_row), verdicts);
        }
        self.cursor = slot;
        Ok(())
    }

    /// Leaves one bit for each of `values` in the first spare mask.
    fn test_values(&mut self, values: Values, spare: &mut Spare) -> Result<()> {
        let cpu = self.cpu;
        let Spare { bytes, picked, masks: [verdicts, _], .. } = spare;
        let codes = match values {
            Values::Codes(codes) => codes,
            Values::Verdicts(given) => {
                verdicts.clone_from(given);
                return Ok(());
            }
            _ => return self.matcher.test(cpu, values, bytes, verdicts),
        };
        let greatest = cpu.max(codes);
        if self.passing.len() <= greatest as usize {
            let entries = self.dictionary.entries_for(greatest)?;
            self.codes_seen += codes.len();
            if !entries.deserves_table(self.codes_seen) {
                return self.matcher.test(cpu, entries.pick(cpu, codes, picked)?, bytes, verdicts);
            }
            self.test_entries(&entries)?;
        }
        verdicts.overwrite(codes.len(), |words| cpu.test_codes(codes, &self.passing, words));
        Ok(())
    }

    /// Widens the verdicts in the first of `masks`, which are for values, to one for each row of the stretch.
    fn verdicts_of_rows<'a>(&self, stretch: &Stretch, masks: &'a mut [Mask; 2]) -> &'a Mask {
        let [verdicts, widened] = masks;
        let wanted_values = stretch.wanted_values();
        // The decoder may have given only the wanted values.
        if verdicts.len() < wanted_values.len() {
            expand(self.cpu, verdicts, wanted_values, widened);
            std::mem::swap(verdicts, widened);
        }
        if !stretch.all_present {
            expand(self.cpu, verdicts, &stretch.present, widened);
            std::mem::swap(verdicts, widened);
            if self.matcher.passes_null() {
                verdicts.combine(&stretch.present, |passes, present| passes | !present);
            }
        }
        verdicts
    }

    fn test_entries(&mut self, entries: &Entries) -> Result<()> {
        let mut passing = Mask::default();
        self.matcher.test(self.cpu, entries.all(), &mut BufferMut::default(), &mut passing)?;
        let is_whole = entries.len() == self.dictionary.require()?.entry_count();
        self.no_code_passes = is_whole && !passing.any();
        self.passing = CodeSet::new(&passing);
        Ok(())
    }

    /// Whether a struct or list is null shows in the first entry of each row.
    fn test_ancestor(&self, stretch: &Stretch, rows: WantedRows, passed: &mut Mask) {
        let mut row = stretch.first_row;
        let mut test_next_row = |entry: usize| {
            if stretch.wanted.get(entry) && !self.matcher.passes_level(stretch.definition[entry]) {
                passed.fill(rows.bit(row)..rows.bit(row) + 1, false);
            }
            row = row + 1;
        };
        if self.matcher.leaf().max_repetition > 0 {
            for_each_one(&stretch.starts, test_next_row);
        } else {
            for entry in 0..stretch.wanted.len() {
                test_next_row(entry);
            }
        }
    }
}
