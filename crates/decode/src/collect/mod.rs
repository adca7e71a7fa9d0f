//! Gathering the wanted rows of successive pages into an Arrow array.

mod column;
mod leaf_levels;
mod strings;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType;
use pagehop_base::{BufferMut, Error, Result, SharedBytes};
use pagehop_row_ranges::Mask;

use self::column::Column;
pub use self::leaf_levels::LeafLevels;
use crate::bits::compress;
use crate::cursor::{PageCursor, Spare};
use crate::dictionary::entries_for;
use crate::piece::{Piece, Values};
use crate::{Cpu, DataPage, Dictionary, Leaf, Scratch, WantedRows};

/// The most that one leaf column may hold in one batch.
pub const MAX_ARRAY_BYTES: usize = i32::MAX as usize;

pub(crate) fn check_array_bytes(len: usize) -> Result<()> {
    if len <= MAX_ARRAY_BYTES {
        return Ok(());
    }
    Err(Error::limit("the column exceeds the limit of 2 GiB in one batch; choose a smaller batch size"))
}

/// Collects one column chunk's wanted rows, batch after batch. Pages must come in order.
pub struct Collector {
    cpu: Cpu,
    leaf: Leaf,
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
}

/// The codes of a batch that is to be a dictionary array, as long as all its pages are coded.
#[derive(Default)]
struct Keys {
    codes: BufferMut,
    dictionary: Option<ArrayRef>,
}

impl Collector {
    /// A collector that gives arrays of the leaf's data type.
    pub fn new(cpu: Cpu, leaf: Leaf) -> Result<Self> {
        let values = Column::new(&leaf)?;
        let (cursor, present, levels, table, codes_seen, keys) = Default::default();
        Ok(Self { cpu, leaf, cursor, values, present, levels, table, codes_seen, keys })
    }

    /// Also collects the levels, from which enclosing structs and lists are built.
    pub fn with_levels(self) -> Self {
        Self { levels: Some(LeafLevels::new(self.cpu)), ..self }
    }

    /// Gives a dictionary array with `Int32` keys for each batch whose pages are all coded.
    pub fn with_keys(self) -> Self {
        Self { keys: Some(Keys::default()), ..self }
    }

    /// Makes room for a batch of `rows`.
    pub fn reserve(&mut self, rows: usize) {
        if self.keys.is_none() {
            self.values.reserve(rows);
        }
    }

    /// Adds the wanted rows that `page` holds.
    pub fn collect(
        &mut self,
        page: &mut DataPage,
        dictionary: Option<&Dictionary>,
        rows: WantedRows,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Some(span) = rows.trim(page.rows_touched()) else { return Ok(()) };
        let mut slot = self.cursor.take();
        let cursor = PageCursor::resume(&mut slot, page, &self.leaf, self.levels.is_some())?;
        while cursor.advance(&self.leaf, rows, span.end, scratch)? {
            let Scratch { stretch, decoded, spare } = scratch;
            if stretch.all_present {
                self.present.push_repeated(true, stretch.wanted_value_count);
            } else {
                compress(self.cpu, &stretch.present, &stretch.wanted, &mut self.present);
            }
            check_array_bytes(self.present.len().saturating_mul(self.values.width().max(4)))?;
            if let Some(levels) = &mut self.levels {
                levels.push(&self.leaf, stretch, spare);
            }
            if self.leaf.data_type != DataType::Null
                && let Some(piece) = cursor.values(page, &self.leaf, stretch, None, decoded)?
            {
                self.push(piece, dictionary, spare)?;
            }
        }
        self.cursor = slot;
        Ok(())
    }

    fn push(&mut self, piece: Piece, dictionary: Option<&Dictionary>, spare: &mut Spare) -> Result<()> {
        let (cpu, Spare { numbers, bytes, picked, .. }) = (self.cpu, spare);
        let Values::Codes(codes) = piece.values else {
            self.give_up_keys();
            return self.values.push(cpu, piece, bytes);
        };
        let codes = piece.wanted.map_or(codes, |wanted| compact_numbers(cpu, codes, wanted, numbers));
        if self.push_from_table(codes) {
            return Ok(());
        }
        let mut entries = entries_for(cpu.max(codes), dictionary)?;
        self.codes_seen += codes.len();
        if let (Some(_), Some(whole)) = (&self.keys, dictionary) {
            entries = whole.first(whole.entry_count())?;
        } else if !entries.deserves_table(self.codes_seen) {
            return self.values.push(
                cpu,
                Piece { values: entries.pick(cpu, codes, picked)?, wanted: None },
                bytes,
            );
        }
        self.table = Some(Column::table(cpu, &self.leaf, entries.all())?);
        assert!(self.push_from_table(codes), "the table reaches to the greatest code");
        Ok(())
    }

    /// False, with nothing pushed, unless the table has all of `codes`.
    fn push_from_table(&mut self, codes: &[u32]) -> bool {
        match (&mut self.keys, &self.table) {
            (_, None) => false,
            (Some(keys), Some(table)) if self.values.len() == 0 => {
                let has_all = (self.cpu.max(codes) as usize) < table.len();
                keys.codes.extend(bytemuck::cast_slice(if has_all { codes } else { &[] }));
                has_all
            }
            (_, Some(table)) => self.values.push_codes(self.cpu, table, codes),
        }
    }

    /// Turns the codes so far into values, because the batch goes on with a page that has none.
    fn give_up_keys(&mut self) {
        if let (Some(keys), Some(table)) = (&mut self.keys, &self.table)
            && !keys.codes.is_empty()
        {
            assert!(self.values.push_codes(self.cpu, table, bytemuck::cast_slice(&keys.codes)));
            keys.codes.clear();
        }
    }

    /// Ends the batch. The array has a slot for each element of the innermost list, or for each row.
    pub fn finish(&mut self) -> Result<(ArrayRef, Option<LeafLevels>)> {
        let cpu = self.cpu;
        let levels = self.levels.as_mut().map(|levels| std::mem::replace(levels, LeafLevels::new(cpu)));
        if let Some(levels) = levels.as_ref().filter(|_| self.leaf.slot_definition > 0) {
            let of_entries = std::mem::take(&mut self.present);
            compress(cpu, &of_entries, &levels.defined_to(self.leaf.slot_definition), &mut self.present);
        }
        let slots = Slots { cpu, present: &self.present, nulls: nulls(cpu, &self.present) };
        let array = match (&mut self.keys, &self.table) {
            (Some(keys), Some(table)) if !keys.codes.is_empty() => {
                let values = match keys.dictionary.take() {
                    Some(values) => values,
                    None => Column::copy_out(cpu, &self.leaf, table)?,
                };
                let codes = Int32Array::new(slots.spread(4, &mut keys.codes).into(), slots.nulls);
                let array = DictionaryArray::try_new(codes, keys.dictionary.insert(values).clone());
                std::sync::Arc::new(array.map_err(|error| Error::corrupt(error.to_string()))?)
            }
            _ => self.values.finish(&self.leaf.data_type, slots)?,
        };
        self.present.clear();
        Ok((array, levels))
    }
}

/// The slots of an array under construction.
struct Slots<'a> {
    cpu: Cpu,
    present: &'a Mask,
    nulls: Option<NullBuffer>,
}

impl Slots<'_> {
    /// Takes the `width`-byte values and moves each to its slot, in a buffer of the array's own.
    fn spread(&self, width: usize, values: &mut BufferMut) -> Buffer {
        let mut values = std::mem::take(values);
        if self.nulls.is_some() {
            let mut spread = BufferMut::default();
            self.cpu.spread(width, &values, self.present.words(), spread.append(self.present.len() * width));
            values = spread;
        }
        arrow_buffer(values.freeze())
    }
}

/// Appends the `width`-byte entries of `table` for `codes`, unless one is beyond it.
fn append_entries(cpu: Cpu, width: usize, table: &[u8], codes: &[u32], out: &mut BufferMut) -> bool {
    let has_all = cpu.gather(width, table, codes, out.spare(codes.len() * width));
    out.advance(if has_all { codes.len() * width } else { 0 });
    has_all
}

fn arrow_buffer(bytes: SharedBytes) -> Buffer {
    // An empty slice has no alignment, which Arrow demands even then.
    if bytes.is_empty() { Buffer::default() } else { bytes::Bytes::from(bytes).into() }
}

fn boolean_buffer(bits: Mask) -> BooleanBuffer {
    let len = bits.len();
    BooleanBuffer::new(Buffer::from_vec(bits.into_words()), 0, len)
}

fn nulls(cpu: Cpu, present: &Mask) -> Option<NullBuffer> {
    (cpu.count(present) < present.len()).then(|| boolean_buffer(present.clone()).into())
}

fn compact_numbers<'a>(cpu: Cpu, numbers: &[u32], wanted: &Mask, out: &'a mut [u32]) -> &'a [u32] {
    let kept = cpu.compact(4, bytemuck::cast_slice(numbers), wanted.words(), bytemuck::cast_slice_mut(out));
    &out[..kept]
}
