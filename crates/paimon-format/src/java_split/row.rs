//! The rows and arrays in which a split describes its files.
//!
//! A row is laid out as a [`BinaryRow`](crate::BinaryRow) without its field count. An array is little-endian too:
//!
//! ```text
//! | count (4 bytes) | null bits, in words of 4 bytes | 8-byte slots | variable area |
//! ```

use bytes::Bytes;

use crate::binary_row::{SLOT_LEN, Slot, null_bit, slot_start, variable_start};
use crate::{Error, Result};

const COUNT_LEN: usize = 4;

/// A row whose fields are known by their names.
pub(super) struct Row {
    bytes: Bytes,
    names: &'static [&'static str],
}

impl Row {
    pub(super) fn new(bytes: Bytes, names: &'static [&'static str]) -> Result<Self> {
        let arity = names.len();
        if bytes.len() < variable_start(arity) {
            return Err(Error::corrupt(format!("{} bytes cannot hold a row of {arity} fields", bytes.len())));
        }
        Ok(Self { bytes, names })
    }

    /// `None` if the field is null, or if the row is of a version without it.
    pub(super) fn optional<T>(&self, name: &str, read: impl FnOnce(Field) -> Result<T>) -> Result<Option<T>> {
        let Some(index) = self.names.iter().position(|known| *known == name) else { return Ok(None) };
        let (byte, mask) = null_bit(index);
        if self.bytes[byte] & mask != 0 {
            return Ok(None);
        }
        let arity = self.names.len();
        let field = Field::at(&self.bytes, slot_start(arity, index), variable_start(arity));
        read(field).map(Some).map_err(|error| error.within(name))
    }

    pub(super) fn required<T>(&self, name: &str, read: impl FnOnce(Field) -> Result<T>) -> Result<T> {
        self.optional(name, read)?.ok_or_else(|| Error::corrupt(format!("{name} is null")))
    }
}

/// A field of a row or an element of an array, which is not null.
pub(super) struct Field<'a> {
    owner: &'a Bytes,
    slot: Slot<'a>,
}

impl<'a> Field<'a> {
    fn at(owner: &'a Bytes, start: usize, variable_start: usize) -> Self {
        let bytes = owner[start..].first_chunk().expect("the slots lie within their owner");
        Self { owner, slot: Slot { bytes, row: owner, variable_start } }
    }

    pub(super) fn long(&self) -> i64 {
        i64::from_le_bytes(*self.slot.bytes)
    }

    pub(super) fn int(&self) -> i32 {
        self.long() as i32
    }

    /// Binary data, a nested row or an array.
    pub(super) fn bytes(&self) -> Result<Bytes> {
        let len = self.long() as u32;
        Ok(self.owner.slice_ref(self.slot.string(len as usize)?))
    }

    pub(super) fn text(&self) -> Result<String> {
        String::from_utf8(self.bytes()?.into()).map_err(|_| Error::corrupt("the text is not UTF-8"))
    }

    /// An array of `BIGINT`, with `null` in place of each null.
    pub(super) fn longs(&self, null: i64) -> Result<Vec<i64>> {
        let array = Array::new(self.bytes()?)?;
        let mut longs = Vec::with_capacity(array.count);
        for index in 0..array.count {
            longs.push(array.element(index).map_or(null, |element| element.long()));
        }
        Ok(longs)
    }

    /// An array of text without nulls.
    pub(super) fn texts(&self) -> Result<Vec<String>> {
        let array = Array::new(self.bytes()?)?;
        let mut texts = Vec::with_capacity(array.count);
        let mut total_len = 0;
        for index in 0..array.count {
            let Some(element) = array.element(index) else {
                return Err(Error::corrupt(format!("element {index} is null")));
            };
            let text = element.text().map_err(|error| error.within(format_args!("element {index}")))?;
            // If all could point at one long text, a small array would fill any memory.
            total_len += text.len();
            if total_len > array.bytes.len() {
                return Err(Error::corrupt("its elements overlap"));
            }
            texts.push(text);
        }
        Ok(texts)
    }
}

/// An array whose elements take a whole slot each.
struct Array {
    bytes: Bytes,
    count: usize,
    slots_start: usize,
}

impl Array {
    fn new(bytes: Bytes) -> Result<Self> {
        let len = bytes.len();
        let Some(count) = bytes.first_chunk() else {
            return Err(Error::corrupt(format!("{len} bytes cannot hold an array")));
        };
        let count = u32::from_le_bytes(*count) as usize;
        let slots_start = COUNT_LEN + count.div_ceil(32) * 4;
        if count > len / SLOT_LEN || slots_start + count * SLOT_LEN > len {
            return Err(Error::corrupt(format!("{len} bytes cannot hold an array of {count} elements")));
        }
        Ok(Self { bytes, count, slots_start })
    }

    /// `None` is null.
    fn element(&self, index: usize) -> Option<Field<'_>> {
        if self.bytes[COUNT_LEN + index / 8] & (1 << (index % 8)) != 0 {
            return None;
        }
        let start = self.slots_start + index * SLOT_LEN;
        let variable_start = self.slots_start + self.count * SLOT_LEN;
        Some(Field::at(&self.bytes, start, variable_start))
    }
}
