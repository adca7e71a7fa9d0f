//! How many bytes rows will take as Arrow arrays, found before any array is built.
//!
//! Stored sizes do not tell. A few bytes of codes can repeat a long dictionary entry, a few bytes of
//! levels can stand for millions of nulls, and `DELTA_BYTE_ARRAY` stores a shared prefix once.
//!
//! A string counts as its 16-byte view plus its full length, whatever type it is returned in and even
//! if it shares a dictionary entry, because casts and consumers copy it. Validity bits do not count.

use std::ops::Range;

use arrow_schema::DataType;
use pagehop_base::Result;

use crate::bits::for_each_one;
use crate::cursor::{Needs, PageCursor};
use crate::dictionary::{Dictionary, OwnDictionary};
use crate::leaf::{Leaf, Physical};
use crate::page::DataPage;
use crate::piece::{Numbers, Piece, Values};
use crate::scratch::{Scratch, Stretch};
use crate::wanted::WantedRows;

const VIEW_BYTES: u64 = 16;
/// What a list takes besides its elements.
const OFFSET_BYTES: u64 = 4;

/// Says that any `n` of some rows take at most `n * per_row + shared` bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SizeBound {
    /// What each row may take.
    pub per_row: u64,
    /// What the rows may take beyond that, in any proportion.
    pub shared: u64,
}

impl SizeBound {
    /// The bound for the rows of two pages of a column together.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self { per_row: self.per_row.max(other.per_row), shared: self.shared.saturating_add(other.shared) }
    }

    /// The most bytes that `row_count` rows take.
    pub fn of_rows(self, row_count: usize) -> u64 {
        self.per_row.saturating_mul(row_count as u64).saturating_add(self.shared)
    }
}

/// Finds the decoded size of one column chunk's rows: roughly and for next to nothing with
/// [`bound`](Self::bound), or row by row with [`measure`](Self::measure).
pub struct Measurer {
    leaf: Leaf,
    has_strings: bool,
    /// What a value or a null takes, without the bytes of a string.
    slot_bytes: u64,
    /// What a null list takes, which is nothing unless lists have a fixed size.
    null_list_bytes: u64,
    dictionary: OwnDictionary,
    cursor: Option<PageCursor>,
}

impl Measurer {
    /// A measurer for a leaf whose arrays are cast to `returned` in the end.
    pub fn new(leaf: Leaf, returned: &DataType) -> Self {
        let has_strings = leaf.physical == Physical::ByteArray
            && !leaf.data_type.is_numeric()
            && leaf.data_type != DataType::Null;
        let slot_bytes = match leaf.data_type {
            _ if has_strings => VIEW_BYTES,
            DataType::FixedSizeBinary(width) => width as u64,
            ref decoded => decoded.primitive_width().max(returned.primitive_width()).unwrap_or(1) as u64,
        };
        let dictionary = OwnDictionary::default();
        Self { leaf, has_strings, slot_bytes, null_list_bytes: 0, dictionary, cursor: None }
    }

    /// Says that the leaf is returned in fixed-size lists, of which even a null one has `slots` slots.
    #[must_use]
    pub fn within_fixed_size_lists(self, slots: u32) -> Self {
        Self { null_list_bytes: self.slot_bytes * u64::from(slots), ..self }
    }

    /// Gives the measurer the chunk's dictionary. A second, different one is refused.
    pub fn set_dictionary(&mut self, dictionary: &Dictionary) -> Result<()> {
        self.dictionary.set(dictionary, self.leaf.physical)
    }

    /// What each row takes, if the column's type settles that.
    pub fn fixed_row_bytes(&self) -> Option<u64> {
        if self.has_strings || self.leaf.max_repetition > 0 { None } else { Some(self.slot_bytes) }
    }

    /// A bound for the rows of `page`, from its header and the longest string that it may repeat.
    pub fn bound(&self, page: &mut DataPage, scratch: &mut Scratch) -> Result<SizeBound> {
        let mut per_entry = self.slot_bytes;
        let mut stored_strings = 0;
        if self.has_strings && !page.is_coded() {
            per_entry += page.longest_prefix(scratch)? as u64;
            stored_strings = page.decompressed_len() as u64;
        } else if self.has_strings
            && let Some(dictionary) = self.dictionary.get()
        {
            per_entry += dictionary.string_len_bound()? as u64;
        }
        if self.leaf.max_repetition == 0 {
            return Ok(SizeBound { per_row: per_entry, shared: stored_strings });
        }
        // Each row is one outermost list, but any entry may start inner ones.
        let inner_lists = u64::from(self.leaf.max_repetition - 1);
        if inner_lists > 0 {
            per_entry += inner_lists * OFFSET_BYTES + self.null_list_bytes;
        }
        let entries = page.header().entries as u64;
        Ok(SizeBound {
            per_row: OFFSET_BYTES + self.null_list_bytes,
            shared: per_entry.saturating_mul(entries).saturating_add(stored_strings),
        })
    }

    /// Appends to `sizes` the bytes of each wanted row that starts in `page`. What the page holds
    /// of a row that started earlier is added to the last size.
    pub fn measure(
        &mut self,
        page: &mut DataPage,
        rows: WantedRows,
        sizes: &mut Vec<u64>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Some(span) = rows.trim(page.rows_touched()) else {
            return Ok(());
        };
        let is_in_list = self.leaf.max_repetition > 0;
        let needs = Needs { levels: is_in_list, values: self.has_strings };
        let mut slot = self.cursor.take();
        let cursor = PageCursor::resume(&mut slot, page, span.start, &self.leaf, needs, scratch)?;
        while cursor.advance(&self.leaf, rows, span.end, scratch)? {
            let Scratch { stretch, decoded, spare } = scratch;
            let mut lengths: &[u32] = &[];
            if self.has_strings
                && let Some(piece) = cursor.values(page, &self.leaf, stretch, None, decoded)?
            {
                lengths = self.string_lengths(stretch, piece, &mut spare.numbers)?;
            }
            if is_in_list {
                self.add_lists(stretch, lengths, sizes);
            } else {
                self.add_values(stretch, lengths, sizes);
            }
        }
        self.cursor = slot;
        Ok(())
    }

    /// The lengths of the piece's wanted strings.
    fn string_lengths<'a>(&self, stretch: &Stretch, piece: Piece, out: &'a mut Numbers) -> Result<&'a [u32]> {
        let cpu = stretch.cpu;
        let count = stretch.wanted_value_count;
        match piece.values {
            Values::Strings(strings) => {
                for (len, span) in out.iter_mut().zip(strings.spans) {
                    *len = span.len;
                }
            }
            Values::Codes(codes) => {
                if let Some(wanted) = piece.wanted {
                    cpu.compact_numbers(codes, wanted, out);
                } else {
                    out[..count].copy_from_slice(codes);
                }
                let entries = self.dictionary.entries_for(cpu.max(&out[..count]))?;
                for code in &mut out[..count] {
                    *code = entries.spans()[*code as usize].len;
                }
            }
            _ => unreachable!("byte arrays are decoded to strings or codes"),
        }
        Ok(&out[..count])
    }

    /// Without lists, each entry is a row.
    fn add_values(&self, stretch: &Stretch, lengths: &[u32], sizes: &mut Vec<u64>) {
        let mut lengths = lengths.iter();
        for_each_one(&stretch.wanted, |entry| {
            let mut bytes = self.slot_bytes;
            if (stretch.all_present || stretch.present.get(entry))
                && let Some(&len) = lengths.next()
            {
                bytes += u64::from(len);
            }
            sizes.push(bytes);
        });
    }

    fn add_lists(&self, stretch: &Stretch, lengths: &[u32], sizes: &mut Vec<u64>) {
        let mut lengths = lengths.iter();
        let len = stretch.wanted.len();
        let mut start = 0;
        while start < len {
            let end = stretch.starts.first_in(start + 1..len).unwrap_or(len);
            if stretch.wanted.get(start) {
                if stretch.starts.get(start) {
                    sizes.push(0);
                }
                let bytes = self.bytes_of_entries(stretch, start..end, &mut lengths);
                if let Some(size) = sizes.last_mut() {
                    *size = size.saturating_add(bytes);
                }
            }
            start = end;
        }
    }

    /// The bytes of some entries of one row. It takes their strings' lengths from `lengths`.
    fn bytes_of_entries(
        &self,
        stretch: &Stretch,
        entries: Range<usize>,
        lengths: &mut std::slice::Iter<u32>,
    ) -> u64 {
        let mut lists = 0;
        let mut slots = 0;
        let mut values = 0;
        let levels = stretch.repetition[entries.clone()].iter().zip(&stretch.definition[entries.clone()]);
        for (&repetition, &definition) in levels {
            lists += u32::from(self.leaf.max_repetition) - repetition;
            slots += u32::from(definition >= u32::from(self.leaf.slot_definition));
            values += u32::from(definition == u32::from(self.leaf.max_definition));
        }
        let null_lists = entries.len() as u64 - u64::from(slots);
        let strings: u64 = lengths.take(values as usize).map(|&len| u64::from(len)).sum();
        let fixed = u64::from(lists) * OFFSET_BYTES + u64::from(slots) * self.slot_bytes;
        (fixed + strings).saturating_add(null_lists.saturating_mul(self.null_list_bytes))
    }
}
