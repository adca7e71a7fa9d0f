//! Walking a page: from wanted rows to wanted entries to wanted values.
//!
//! ```text
//!  rows     [1, 2]     null     [null, 3]         an entry is a level pair;
//!  entries   e  e       e         e    e          a value is a non-null entry
//!  values    v  v                      v
//! ```

use std::ops::Range;

use pagehop_base::{BufferMut, Result};
use pagehop_row_ranges::{GroupRow, Mask};

use crate::bits::{compress, expand, mark, smear};
use crate::dictionary::Picked;
use crate::encodings::{Buffers, Decoded, Decoder, Wanted};
use crate::kernels::CodeSet;
use crate::levels::Levels;
use crate::piece::{Numbers, OVERRUN, PIECE, Piece};
use crate::{Cpu, DataPage, Leaf};

/// Some consecutive rows, and which of them are wanted.
#[derive(Clone, Copy, Debug)]
pub struct WantedRows<'a> {
    /// The row that bit 0 stands for.
    pub first: GroupRow,
    /// One bit for each row.
    pub mask: &'a Mask,
}

impl WantedRows<'_> {
    /// The rows that the mask spans.
    pub fn span(&self) -> Range<GroupRow> {
        self.first..self.first + self.mask.len() as u64
    }

    /// Whether any of `rows` is wanted.
    pub fn wants_any(&self, rows: Range<GroupRow>) -> bool {
        self.mask.first_in(self.bit(rows.start)..self.bit(rows.end)).is_some()
    }

    /// From the first wanted row among `rows` to just past the last, if there is one.
    pub fn trim(&self, rows: Range<GroupRow>) -> Option<Range<GroupRow>> {
        let bits = self.bit(rows.start)..self.bit(rows.end);
        let (first, last) = (self.mask.first_in(bits.clone())?, self.mask.last_in(bits)?);
        Some(self.first + first as u64..self.first + (last + 1) as u64)
    }

    /// The bit for `row`, clamped to the ends of the mask.
    pub(crate) fn bit(&self, row: GroupRow) -> usize {
        row.0.saturating_sub(self.first.0).min(self.mask.len() as u64) as usize
    }
}

/// Working memory for one thread, used by all its columns in turn.
pub struct Scratch {
    pub(crate) stretch: Box<Stretch>,
    pub(crate) decoded: Box<Buffers>,
    pub(crate) spare: Box<Spare>,
}

/// Working memory for whoever consumes a piece.
pub(crate) struct Spare {
    pub(crate) numbers: [u32; PIECE + 64],
    pub(crate) bytes: BufferMut,
    pub(crate) picked: Picked,
    pub(crate) masks: [Mask; 2],
}

/// Consecutive entries of a page, at most a piece of them.
pub(crate) struct Stretch {
    pub(crate) cpu: Cpu,
    /// The first row that starts here.
    pub(crate) first_row: GroupRow,
    pub(crate) wanted: Mask,
    /// The entries that have a value. Only if some have none.
    pub(crate) present: Mask,
    pub(crate) all_present: bool,
    /// The entries that start a row. Only for repeated columns.
    pub(crate) starts: Mask,
    /// The levels themselves. Only when asked for.
    pub(crate) repetition: Numbers,
    pub(crate) definition: Numbers,
    /// The page's index for the first value here.
    first_value: usize,
    /// `wanted` without the bits of null entries. Only if there are such.
    wanted_values: Mask,
    pub(crate) wanted_value_count: usize,
}

impl Scratch {
    /// Working memory for kernels of `cpu`'s level.
    pub fn new(cpu: Cpu) -> Self {
        let (first_row, wanted, present, starts, wanted_values) = Default::default();
        let (repetition, definition) = ([0; PIECE + 2 * OVERRUN], [0; PIECE + 2 * OVERRUN]);
        let (all_present, first_value, wanted_value_count) = (true, 0, 0);
        let (bytes, picked, masks) = Default::default();
        Self {
            stretch: Box::new(Stretch {
                cpu,
                first_row,
                wanted,
                present,
                all_present,
                starts,
                repetition,
                definition,
                first_value,
                wanted_values,
                wanted_value_count,
            }),
            decoded: Box::default(),
            spare: Box::new(Spare { numbers: [0; _], bytes, picked, masks }),
        }
    }

    pub(crate) fn count_levels(&mut self, levels: &mut Levels, len: usize, floor: u8) -> Result<usize> {
        let Stretch { cpu, definition, present, .. } = &mut *self.stretch;
        levels.count(*cpu, len, floor, definition, present)
    }
}

impl Stretch {
    pub(crate) fn wanted_values(&self) -> &Mask {
        if self.all_present { &self.wanted } else { &self.wanted_values }
    }
}

/// One reader's position in one page. It only moves forward.
pub(crate) struct PageCursor {
    ordinal: usize,
    repetition: Levels,
    definition: Levels,
    keeps_levels: bool,
    /// The next row to start.
    row: GroupRow,
    entries_left: usize,
    /// The values among the entries passed. The decoder catches up only when one is wanted.
    values_passed: usize,
    decoder: Option<Decoder>,
}

impl PageCursor {
    /// The cursor in `slot` if it is on `page`, and otherwise a new one at the page's start.
    pub(crate) fn resume<'a>(
        slot: &'a mut Option<Self>,
        page: &mut DataPage,
        leaf: &Leaf,
        keeps_levels: bool,
    ) -> Result<&'a mut Self> {
        if slot.as_ref().is_none_or(|cursor| cursor.ordinal != page.ordinal()) {
            // Letting go of the last page first leaves its memory, still warm, for this one.
            *slot = None;
            let (repetition, definition) = page.levels(leaf)?;
            let (ordinal, row, entries_left) = (page.ordinal(), page.rows().start, page.header().entries);
            *slot = Some(Self {
                ordinal,
                repetition,
                definition,
                keeps_levels,
                row,
                entries_left,
                values_passed: 0,
                decoder: None,
            });
        }
        Ok(slot.as_mut().expect("it was just filled"))
    }

    /// Reads the levels of the next stretch towards `end`. False if no wanted row is left before it.
    pub(crate) fn advance(
        &mut self,
        leaf: &Leaf,
        rows: WantedRows,
        end: GroupRow,
        scratch: &mut Scratch,
    ) -> Result<bool> {
        let found = match leaf.max_repetition {
            0 => self.find_rows(leaf, rows, end, scratch)?,
            _ => self.find_entries(rows, end, scratch)?,
        };
        if found {
            self.read_definitions(leaf, &mut scratch.stretch)?;
        }
        Ok(found)
    }

    /// Without lists, entries are rows: jump to the next wanted one.
    fn find_rows(
        &mut self,
        leaf: &Leaf,
        rows: WantedRows,
        end: GroupRow,
        scratch: &mut Scratch,
    ) -> Result<bool> {
        let Some(first) = rows.mask.first_in(rows.bit(self.row)..rows.bit(end)) else { return Ok(false) };
        let last = rows.mask.last_in(first..rows.bit(end).min(first + PIECE)).unwrap_or(first);
        let first_row = rows.first + first as u64;
        let skipped = (first_row - self.row) as usize;
        self.values_passed += scratch.count_levels(&mut self.definition, skipped, leaf.max_definition)?;
        scratch.stretch.wanted.copy_from(rows.mask, first..last + 1);
        (scratch.stretch.first_row, self.row) = (first_row, rows.first + (last + 1) as u64);
        Ok(true)
    }

    /// With lists, the repetition levels tell which entries belong to which row.
    fn find_entries(&mut self, rows: WantedRows, end: GroupRow, scratch: &mut Scratch) -> Result<bool> {
        let (stretch, [row_bits, part]) = (&mut *scratch.stretch, &mut scratch.spare.masks);
        let mut len = self.entries_left.min(PIECE);
        let before = self.repetition.position();
        if len > 0 {
            self.read_starts(len, stretch)?;
            if let Some(stop) = stretch.cpu.nth_from(&stretch.starts, 0, (end - self.row) as usize) {
                len = stop;
                self.repetition.rewind(before);
                self.read_starts(len, stretch)?;
            }
        }
        if len == 0 {
            return Ok(false);
        }
        let starting = self.row..self.row + stretch.starts.count() as u64;
        part.copy_from(rows.mask, rows.bit(starting.start)..rows.bit(starting.end));
        row_bits.clear();
        row_bits.push_repeated(false, (starting.end - starting.start) as usize - part.len());
        row_bits.extend(part);
        expand(stretch.cpu, row_bits, &stretch.starts, &mut stretch.wanted);
        let open_row_is_wanted = self.row > rows.first && rows.mask.get(rows.bit(self.row) - 1);
        smear(&mut stretch.wanted, &stretch.starts, open_row_is_wanted);
        (stretch.first_row, self.row, self.entries_left) =
            (starting.start, starting.end, self.entries_left - len);
        Ok(true)
    }

    fn read_starts(&mut self, len: usize, stretch: &mut Stretch) -> Result<()> {
        self.repetition.read(stretch.cpu, len, &mut stretch.repetition)?;
        mark(stretch.cpu, &stretch.repetition[..len], &mut stretch.starts, |&level| level == 0);
        Ok(())
    }

    fn read_definitions(&mut self, leaf: &Leaf, stretch: &mut Stretch) -> Result<()> {
        let Stretch { cpu, wanted, present, definition, wanted_values, .. } = stretch;
        let (cpu, len, max) = (*cpu, wanted.len(), leaf.max_definition);
        let values = if self.keeps_levels {
            self.definition.read(cpu, len, definition)?;
            mark(cpu, &definition[..len], present, |&level| level == u32::from(max));
            cpu.count(present)
        } else {
            self.definition.mark(cpu, len, max, definition, present)?
        };
        if values < len {
            wanted_values.clear();
            compress(cpu, wanted, present, wanted_values);
        }
        (stretch.first_value, stretch.all_present) = (self.values_passed, values == len);
        stretch.wanted_value_count = cpu.count(stretch.wanted_values());
        self.values_passed += values;
        Ok(())
    }

    /// Decodes the wanted values of the stretch last read, if there are any.
    pub(crate) fn values<'a>(
        &mut self,
        page: &'a mut DataPage,
        leaf: &Leaf,
        stretch: &'a Stretch,
        passing: Option<&CodeSet>,
        buffers: &'a mut Buffers,
    ) -> Result<Option<Piece<'a>>> {
        let mask = stretch.wanted_values();
        let wanted = Wanted { mask, count: stretch.wanted_value_count, passing };
        if wanted.count == 0 {
            return Ok(None);
        }
        let decoded = self.decode(page, leaf, stretch, wanted, buffers).or_else(|_| {
            // The guess at how much to decompress may have fallen short. A true fault recurs.
            self.decoder = None;
            page.decompress_rest(leaf)?;
            self.decode(page, leaf, stretch, wanted, buffers)
        })?;
        Ok(Some(decoded.piece(page.values(leaf)?, buffers, mask, wanted.count)))
    }

    fn decode(
        &mut self,
        page: &mut DataPage,
        leaf: &Leaf,
        stretch: &Stretch,
        wanted: Wanted,
        buffers: &mut Buffers,
    ) -> Result<Decoded> {
        let encoding = page.header().encoding;
        let data = page.values(leaf)?;
        // Another reader may have decompressed more since, which moves the end of the last run.
        let decoder = match &mut self.decoder {
            Some(decoder) if decoder.was_made_for(data) => decoder,
            stale => stale.insert(Decoder::new(stretch.cpu, encoding, leaf.physical, data)?),
        };
        decoder.skip_to(data, stretch.first_value, buffers)?;
        decoder.read(data, wanted, buffers)
    }
}
