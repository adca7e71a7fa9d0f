//! Walking a page: from wanted rows to wanted entries to wanted values.
//!
//! ```text
//!  rows     [1, 2]     null     [null, 3]         an entry is a level pair;
//!  entries   e  e       e         e    e          a value is a non-null entry
//!  values    v  v                      v
//! ```
//!
//! A reader calls [`PageCursor::advance`] for the levels of the next stretch of entries, and then
//! [`PageCursor::values`] if it needs their values.

use pagehop_base::Result;
use pagehop_page_reader::Encoding;
use pagehop_row_ranges::GroupRow;

use crate::bits::{compress, expand, mark, smear};
use crate::encodings::buffers::{Buffers, Decoded};
use crate::encodings::decoder::{Decoder, WantedValues};
use crate::kernels::code_set::CodeSet;
use crate::leaf::Leaf;
use crate::levels::Levels;
use crate::page::{DataPage, PageId};
use crate::piece::{PIECE, Piece};
use crate::scratch::{Scratch, Stretch};
use crate::seek::{ROWS_PER_SEEK_POINT, SeekTable, find_seek_points};
use crate::wanted::WantedRows;

/// Strings that repeat a prefix can be far longer than their page. A piece repeats at most this many bytes.
const MAX_PREFIX_BYTES_PER_PIECE: usize = 1 << 20;

/// What a reader looks at, besides which entries are null.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    /// The definition levels themselves.
    pub(crate) levels: bool,
    pub(crate) values: bool,
}

/// One reader's position in one page. It only moves forward.
pub(crate) struct PageCursor {
    page: PageId,
    repetition: Levels,
    definition: Levels,
    keeps_levels: bool,
    /// The most entries in a stretch.
    max_stretch: usize,
    /// The next row to start.
    row: GroupRow,
    /// Counted only for columns within lists.
    entries_left: usize,
    /// The values among the entries passed. The decoder catches up only when one is wanted.
    values_passed: usize,
    decoder: Option<Decoder>,
}

impl PageCursor {
    /// A cursor on `page` that has not passed `row`: the one in `slot` if it is such, or else a new one.
    pub(crate) fn resume<'a>(
        slot: &'a mut Option<Self>,
        page: &mut DataPage,
        row: GroupRow,
        leaf: &Leaf,
        needs: Needs,
        scratch: &mut Scratch,
    ) -> Result<&'a mut Self> {
        if slot.as_ref().is_some_and(|cursor| cursor.page != page.id() || cursor.row > row) {
            // Letting go of the last page first leaves its memory, still warm, for this one.
            *slot = None;
        }
        match slot {
            Some(cursor) => Ok(cursor),
            None => Ok(slot.insert(Self::new(page, leaf, needs, scratch)?)),
        }
    }

    fn new(page: &mut DataPage, leaf: &Leaf, needs: Needs, scratch: &mut Scratch) -> Result<Self> {
        page.check_leaf(leaf)?;
        let levels = page.levels()?;
        let longest_prefix = if needs.values { page.longest_prefix(scratch)? } else { 0 };
        Ok(Self {
            page: page.id(),
            repetition: levels.repetition,
            definition: levels.definition,
            keeps_levels: needs.levels,
            max_stretch: (MAX_PREFIX_BYTES_PER_PIECE / longest_prefix.max(1)).clamp(1, PIECE),
            row: page.rows().start,
            entries_left: page.header().entries,
            values_passed: 0,
            decoder: None,
        })
    }

    /// Jumps to the last of the page's seek points that is not beyond `row`, if that lies ahead.
    pub(crate) fn seek(
        &mut self,
        page: &mut DataPage,
        row: GroupRow,
        leaf: &Leaf,
        table: &SeekTable,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let points_before = (row - page.rows().start) as usize / ROWS_PER_SEEK_POINT;
        let point_row = page.rows().start + (points_before * ROWS_PER_SEEK_POINT) as u64;
        if point_row <= self.row {
            return Ok(());
        }
        // Damage in the page is met by whoever reads as far as that.
        let points = table.0.get_or_init(|| find_seek_points(page, leaf, scratch).unwrap_or_default());
        let Some(point) = points.get(points_before - 1) else {
            return Ok(());
        };
        let encoding = page.header().encoding;
        let mut decoder = Decoder::new(scratch.stretch.cpu, encoding, leaf.physical, page.values()?, None)?;
        decoder.jump_to(point.values_passed, point.values);
        self.decoder = Some(decoder);
        self.definition.jump_to(point.definition);
        self.values_passed = point.values_passed;
        self.row = point_row;
        Ok(())
    }

    /// Reads the levels of the next stretch towards `end`. False if no wanted row is left before it.
    pub(crate) fn advance(
        &mut self,
        leaf: &Leaf,
        rows: WantedRows,
        end: GroupRow,
        scratch: &mut Scratch,
    ) -> Result<bool> {
        let found = if leaf.max_repetition == 0 {
            self.find_rows(leaf, rows, end, scratch)?
        } else {
            self.find_entries(rows, end, scratch)?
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
        let Some(first) = rows.mask.first_in(rows.bits(self.row..end)) else {
            return Ok(false);
        };
        let reach = rows.bit(end).min(first + self.max_stretch);
        let last = rows.mask.last_in(first..reach).unwrap_or(first);
        let first_row = rows.first + first as u64;

        let skipped = (first_row - self.row) as usize;
        self.values_passed += scratch.count_levels(&mut self.definition, skipped, leaf.max_definition)?;
        scratch.stretch.wanted.copy_from(rows.mask, first..last + 1);
        scratch.stretch.first_row = first_row;
        self.row = rows.first + (last + 1) as u64;
        Ok(true)
    }

    /// With lists, the repetition levels tell which entries belong to which row.
    fn find_entries(&mut self, rows: WantedRows, end: GroupRow, scratch: &mut Scratch) -> Result<bool> {
        let stretch = &mut *scratch.stretch;
        let len = self.read_starts_before(end, stretch)?;
        if len == 0 {
            return Ok(false);
        }
        let starting_count = stretch.starts.count();
        let starting = self.row..self.row + starting_count as u64;

        // One bit for each row that starts here. The first of them may lie before the mask.
        let [wanted_starting, within_mask] = &mut scratch.spare.masks;
        within_mask.copy_from(rows.mask, rows.bits(starting.clone()));
        wanted_starting.clear();
        wanted_starting.push_repeated(false, starting_count - within_mask.len());
        wanted_starting.extend(within_mask);

        // Each row's bit goes to its first entry, and from there to its others.
        expand(stretch.cpu, wanted_starting, &stretch.starts, &mut stretch.wanted);
        let open_row_is_wanted = self.row > rows.first && rows.mask.get(rows.bit(self.row) - 1);
        smear(&mut stretch.wanted, &stretch.starts, open_row_is_wanted);

        stretch.first_row = starting.start;
        self.row = starting.end;
        self.entries_left -= len;
        Ok(true)
    }

    /// Reads the repetition levels of a stretch that stops before row `end`, and gives its length.
    fn read_starts_before(&mut self, end: GroupRow, stretch: &mut Stretch) -> Result<usize> {
        let len = self.entries_left.min(self.max_stretch);
        if len == 0 {
            return Ok(0);
        }
        let before = self.repetition.position();
        self.read_starts(len, stretch)?;
        let rows_left = (end - self.row) as usize;
        let Some(shorter) = stretch.cpu.nth_from(&stretch.starts, 0, rows_left) else {
            return Ok(len);
        };
        self.repetition.jump_to(before);
        self.read_starts(shorter, stretch)?;
        Ok(shorter)
    }

    fn read_starts(&mut self, len: usize, stretch: &mut Stretch) -> Result<()> {
        self.repetition.read(stretch.cpu, len, &mut stretch.repetition)?;
        mark(stretch.cpu, &stretch.repetition[..len], &mut stretch.starts, |&level| level == 0);
        Ok(())
    }

    /// Finds which entries of the stretch have a value, and from that which values are wanted.
    fn read_definitions(&mut self, leaf: &Leaf, stretch: &mut Stretch) -> Result<()> {
        let cpu = stretch.cpu;
        let len = stretch.wanted.len();
        let max = leaf.max_definition;
        let value_count = if self.keeps_levels {
            self.definition.read(cpu, len, &mut stretch.definition)?;
            mark(cpu, &stretch.definition[..len], &mut stretch.present, |&level| level == u32::from(max));
            cpu.count(&stretch.present)
        } else {
            self.definition.mark(cpu, len, max, &mut stretch.definition, &mut stretch.present)?
        };
        stretch.all_present = value_count == len;
        if !stretch.all_present {
            stretch.wanted_present.clear();
            compress(cpu, &stretch.wanted, &stretch.present, &mut stretch.wanted_present);
        }
        stretch.first_value = self.values_passed;
        stretch.wanted_value_count = cpu.count(stretch.wanted_values());
        self.values_passed += value_count;
        Ok(())
    }

    /// Decodes the wanted values of the stretch last read, if there are any.
    ///
    /// A reader that only tests codes gives the set of those `passing`, and may get verdicts instead.
    pub(crate) fn values<'a>(
        &mut self,
        page: &'a mut DataPage,
        leaf: &Leaf,
        stretch: &'a Stretch,
        passing: Option<&CodeSet>,
        buffers: &'a mut Buffers,
    ) -> Result<Option<Piece<'a>>> {
        debug_assert!(self.page == page.id());
        let mask = stretch.wanted_values();
        let wanted = WantedValues { mask, count: stretch.wanted_value_count, passing };
        if wanted.count == 0 {
            return Ok(None);
        }
        if page.header().encoding == Encoding::Plain
            && let Some(width) = leaf.physical.width()
        {
            page.need_values((stretch.first_value + mask.len()).saturating_mul(width))?;
        }
        let decoded = loop {
            match self.decode(page, leaf, stretch, wanted, buffers) {
                // The guess at how much to decompress has fallen short.
                Err(error) if error.is_cut_short() && page.decompress_more()? => self.decoder = None,
                outcome => break outcome?,
            }
        };
        Ok(Some(decoded.piece(page.values()?, buffers, mask, wanted.count)))
    }

    fn decode(
        &mut self,
        page: &mut DataPage,
        leaf: &Leaf,
        stretch: &Stretch,
        wanted: WantedValues,
        buffers: &mut Buffers,
    ) -> Result<Decoded> {
        let encoding = page.header().encoding;
        let body = page.body()?;
        let data = &body.values;
        // Another reader may have decompressed more since, which moves the end of the last run.
        let decoder = match &mut self.decoder {
            Some(decoder) if decoder.was_made_for(data) => decoder,
            stale => {
                let prefixes = body.prefixes.as_ref();
                stale.insert(Decoder::new(stretch.cpu, encoding, leaf.physical, data, prefixes)?)
            }
        };
        decoder.skip_to(data, stretch.first_value, buffers)?;
        decoder.read(data, wanted, buffers)
    }
}
