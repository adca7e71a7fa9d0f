//! The reader of pages that builds arrays.
//!
//! Dictionary codes become values in one of three ways. At first each is looked up singly. Once
//! enough have been seen, the whole dictionary is converted to a table, and values are copied from
//! that. And if a dictionary array is asked for, the codes are kept as its keys.

use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array};
use arrow_schema::DataType;
use pagehop_base::{BufferMut, Error, Result};
use pagehop_row_ranges::{GroupRow, Mask};

use super::column::Column;
use super::leaf_levels::LeafLevels;
use super::slots::Slots;
use crate::bits::compress;
use crate::cpu::Cpu;
use crate::cursor::{Needs, PageCursor};
use crate::dictionary::{Dictionary, OwnDictionary};
use crate::leaf::Leaf;
use crate::limits::check_array_bytes;
use crate::page::DataPage;
use crate::piece::{Piece, Values};
use crate::scratch::{Scratch, Spare, Stretch};
use crate::seek::SeekTable;
use crate::wanted::WantedRows;

/// The width of a dictionary array's keys, and of a list's offsets.
const INDEX_WIDTH: usize = 4;

/// Collects one column chunk's wanted rows, batch after batch.
///
/// It is quickest if pages and rows come in order. After an error it refuses all further work.
pub struct Collector {
    cpu: Cpu,
    leaf: Leaf,
    dictionary: OwnDictionary,
    cursor: Option<PageCursor>,
    /// The non-null values. Nulls get their slots when the batch is finished.
    values: Column,
    /// For each entry, whether it has a value.
    present: Mask,
    levels: Option<LeafLevels>,
    /// The dictionary in the form of `values`, once enough codes have been seen to pay for that.
    table: Option<Column>,
    codes_seen: usize,
    keys: Option<Keys>,
    /// Set during each change. If that fails, values and entries may no longer match, and it stays set.
    is_poisoned: bool,
}

/// The codes of a batch that is to be a dictionary array, as long as all its pages are coded.
#[derive(Default)]
struct Keys {
    codes: BufferMut,
    /// The table as an array, which all batches share.
    dictionary: Option<ArrayRef>,
}

impl Collector {
    /// A collector that gives arrays of the leaf's data type.
    pub fn new(cpu: Cpu, leaf: Leaf) -> Result<Self> {
        Ok(Self {
            cpu,
            values: Column::new(&leaf)?,
            leaf,
            dictionary: OwnDictionary::default(),
            cursor: None,
            present: Mask::default(),
            levels: None,
            table: None,
            codes_seen: 0,
            keys: None,
            is_poisoned: false,
        })
    }

    /// Also collects the levels, from which enclosing structs and lists are built.
    #[must_use]
    pub fn with_levels(self) -> Self {
        assert!(self.present.is_empty(), "a batch has levels for all of its entries or none");
        Self { levels: Some(LeafLevels::new(self.cpu)), cursor: None, ..self }
    }

    /// Gives a dictionary array with `Int32` keys for each batch whose pages are all coded.
    #[must_use]
    pub fn with_keys(self) -> Self {
        assert!(self.present.is_empty(), "a batch has keys for all of its entries or none");
        Self { keys: Some(Keys::default()), table: None, ..self }
    }

    /// Gives the collector the chunk's dictionary, which it keeps. A second, different one is refused.
    pub fn set_dictionary(&mut self, dictionary: &Dictionary) -> Result<()> {
        self.dictionary.set(dictionary, self.leaf.physical)
    }

    /// Makes room for a batch of `rows`.
    pub fn reserve(&mut self, rows: usize) {
        if self.keys.is_none() {
            self.values.reserve(rows);
        }
    }

    /// Adds the wanted rows that `page` holds.
    pub fn collect(&mut self, page: &mut DataPage, rows: WantedRows, scratch: &mut Scratch) -> Result<()> {
        let Some(span) = rows.trim(page.rows_touched()) else {
            return Ok(());
        };
        self.begin_change()?;
        let needs = self.needs();
        let mut slot = self.cursor.take();
        let cursor = PageCursor::resume(&mut slot, page, span.start, &self.leaf, needs, scratch)?;
        while cursor.advance(&self.leaf, rows, span.end, scratch)? {
            let Scratch { stretch, decoded, spare } = scratch;
            self.push_entries(stretch, spare)?;
            if needs.values
                && let Some(piece) = cursor.values(page, &self.leaf, stretch, None, decoded)?
            {
                self.push_values(piece, spare)?;
            }
        }
        self.cursor = slot;
        self.is_poisoned = false;
        Ok(())
    }

    /// Makes it quick to [`collect`](Self::collect) from `row` on. `page` is not compressed, and `table` is its own.
    pub fn seek(
        &mut self,
        page: &mut DataPage,
        row: GroupRow,
        table: &SeekTable,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let needs = self.needs();
        let cursor = PageCursor::resume(&mut self.cursor, page, row, &self.leaf, needs, scratch)?;
        cursor.seek(page, row, &self.leaf, table, scratch)
    }

    fn needs(&self) -> Needs {
        Needs { levels: self.levels.is_some(), values: self.leaf.data_type != DataType::Null }
    }

    fn begin_change(&mut self) -> Result<()> {
        if self.is_poisoned {
            return Err(Error::invalid("the collector has failed before"));
        }
        self.is_poisoned = true;
        Ok(())
    }

    /// Notes which of the stretch's wanted entries have a value, and their levels if those are kept.
    fn push_entries(&mut self, stretch: &Stretch, spare: &mut Spare) -> Result<()> {
        if stretch.all_present {
            self.present.push_repeated(true, stretch.wanted_value_count);
        } else {
            compress(self.cpu, &stretch.present, &stretch.wanted, &mut self.present);
        }
        check_array_bytes(self.present.len().saturating_mul(self.values.width().max(INDEX_WIDTH)))?;
        if let Some(levels) = &mut self.levels {
            levels.push(&self.leaf, stretch, &mut spare.numbers);
        }
        Ok(())
    }

    fn push_values(&mut self, piece: Piece, spare: &mut Spare) -> Result<()> {
        let cpu = self.cpu;
        let Values::Codes(mut codes) = piece.values else {
            self.give_up_keys();
            return self.values.push(cpu, piece, &mut spare.bytes);
        };
        if let Some(wanted) = piece.wanted {
            codes = cpu.compact_numbers(codes, wanted, &mut spare.numbers);
        }
        if self.push_from_table(codes) {
            return Ok(());
        }

        let mut entries = self.dictionary.entries_for(cpu.max(codes))?;
        self.codes_seen += codes.len();
        if self.keys.is_some() {
            entries = self.dictionary.require()?.all_entries()?;
        } else if !entries.deserves_table(self.codes_seen) {
            let values = entries.pick(cpu, codes, &mut spare.picked)?;
            return self.values.push(cpu, Piece { values, wanted: None }, &mut spare.bytes);
        }
        self.table = Some(Column::table(cpu, &self.leaf, entries.all())?);
        let has_all = self.push_from_table(codes);
        assert!(has_all, "the table reaches to the greatest code");
        Ok(())
    }

    /// False, with nothing pushed, unless the table has all of `codes`.
    fn push_from_table(&mut self, codes: &[u32]) -> bool {
        let Some(table) = &self.table else {
            return false;
        };
        match &mut self.keys {
            Some(keys) if self.values.len() == 0 => {
                let has_all = (self.cpu.max(codes) as usize) < table.len();
                if has_all {
                    keys.codes.extend(bytemuck::cast_slice(codes));
                }
                has_all
            }
            _ => self.values.push_codes(self.cpu, table, codes),
        }
    }

    /// Turns the codes so far into values, because the batch goes on with a page that has none.
    fn give_up_keys(&mut self) {
        if let Some(keys) = &mut self.keys
            && let Some(table) = &self.table
            && !keys.codes.is_empty()
        {
            let has_all = self.values.push_codes(self.cpu, table, bytemuck::cast_slice(&keys.codes));
            assert!(has_all, "keys are checked as they come");
            keys.codes.clear();
        }
    }

    /// Ends the batch. The array has a slot for each element of the innermost list, or for each row.
    pub fn finish(&mut self) -> Result<(ArrayRef, Option<LeafLevels>)> {
        self.begin_change()?;
        let cpu = self.cpu;
        let levels = self.levels.as_mut().map(|levels| std::mem::replace(levels, LeafLevels::new(cpu)));
        // A null or empty list has an entry, but no slot in the leaf's array.
        if let Some(levels) = &levels
            && self.leaf.slot_definition > 0
        {
            let of_entries = std::mem::take(&mut self.present);
            compress(cpu, &of_entries, &levels.defined_to(self.leaf.slot_definition), &mut self.present);
        }
        let slots = Slots::new(cpu, &self.present);
        let array = match (&mut self.keys, &self.table) {
            (Some(keys), Some(table)) if !keys.codes.is_empty() => keys.finish(&self.leaf, table, slots)?,
            _ => self.values.finish(&self.leaf.data_type, slots)?,
        };
        self.present.clear();
        self.is_poisoned = false;
        Ok((array, levels))
    }
}

impl Keys {
    fn finish(&mut self, leaf: &Leaf, table: &Column, slots: Slots) -> Result<ArrayRef> {
        let dictionary = match &self.dictionary {
            Some(dictionary) => dictionary.clone(),
            None => self.dictionary.insert(table.to_array(slots.cpu, leaf)?).clone(),
        };
        let codes = Int32Array::new(slots.spread(INDEX_WIDTH, &mut self.codes).into(), slots.nulls);
        Ok(Arc::new(DictionaryArray::try_new(codes, dictionary).map_err(Error::corrupt)?))
    }
}
