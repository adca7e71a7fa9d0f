//! Avro's binary encoding of values. Planning spends most of its time here.

use bytes::Bytes;

use super::allowance::Allowance;
use super::name::NameSet;
use super::{Name, Schema};
use crate::{Error, Result};

/// Reads values from one block. Each method takes the [`Schema`] of the value that comes next.
pub(crate) struct Decoder<'a> {
    block: &'a Bytes,
    rest: &'a [u8],
    pub(super) allowance: Allowance,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(block: &'a Bytes) -> Self {
        Self { block, rest: block, allowance: Allowance::for_file_of(block.len()) }
    }

    /// Fails unless the file may still take the memory for `count` things of `size` bytes.
    #[inline]
    pub(crate) fn charge(&mut self, count: usize, size: usize) -> Result<()> {
        self.allowance.charge_bytes(count.saturating_mul(size))
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(super) fn position(&self) -> usize {
        self.block.len() - self.rest.len()
    }

    #[inline]
    pub(crate) fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(truncated)
    }

    /// A zigzag varint.
    #[inline]
    pub(super) fn long(&mut self) -> Result<i64> {
        let zigzag = match *self.rest {
            [byte @ ..0x80, ref rest @ ..] => {
                self.rest = rest;
                u64::from(byte)
            }
            _ => self.long_varint()?,
        };
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A varint of several bytes, which each hold seven bits. The tenth has room for only one.
    fn long_varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for (index, &byte) in self.rest.iter().enumerate() {
            if index == 9 && byte > 1 {
                return Err(Error::corrupt("a number has more than 64 bits"));
            }
            value |= u64::from(byte & 0x7F) << (7 * index);
            if byte < 0x80 {
                self.rest = &self.rest[index + 1..];
                return Ok(value);
            }
        }
        Err(truncated())
    }

    /// Bytes that follow their length.
    #[inline]
    pub(super) fn slice(&mut self) -> Result<&'a [u8]> {
        let len = self.long()?;
        self.take(len.try_into().map_err(|_| out_of_range(len))?)
    }

    /// The schema of the value that is really there, or `None` for a null.
    #[inline]
    pub(super) fn branch<'s>(&mut self, schema: &'s Schema) -> Result<Option<&'s Schema>> {
        let Schema::Union(branches) = schema else { return Ok(Some(schema)) };
        let index = self.long()?;
        match usize::try_from(index).ok().and_then(|index| branches.get(index)) {
            Some(Schema::Null) => Ok(None),
            Some(branch) => Ok(Some(branch)),
            None => Err(Error::corrupt(format!("a union has no branch {index}"))),
        }
    }

    #[inline]
    pub(crate) fn integer<T: TryFrom<i64>>(&mut self, schema: &Schema) -> Result<T> {
        let Schema::Integer = schema else { return Err(expected("an integer")) };
        let value = self.long()?;
        value.try_into().map_err(|_| out_of_range(value))
    }

    /// Bytes that share the block's memory.
    #[inline]
    pub(crate) fn bytes(&mut self, schema: &Schema) -> Result<Bytes> {
        let Schema::Bytes = schema else { return Err(expected("bytes")) };
        Ok(self.block.slice_ref(self.slice()?))
    }

    #[inline]
    pub(crate) fn text(&mut self, schema: &Schema) -> Result<&'a str> {
        let Schema::Bytes = schema else { return Err(expected("text")) };
        str::from_utf8(self.slice()?).map_err(|_| Error::corrupt("text is not UTF-8"))
    }

    pub(crate) fn texts(&mut self, schema: &Schema) -> Result<Vec<String>> {
        /// What an allocator sets aside for the shortest text.
        const LEAST_ALLOCATION: usize = 32;
        self.array(schema, |decoder, item| {
            let text = decoder.text(item.ok_or_else(|| expected("text"))?)?;
            decoder.charge(1, text.len().max(LEAST_ALLOCATION))?;
            Ok(text.to_owned())
        })
    }

    /// Calls `read` for each item, with `None` for a null one.
    #[inline]
    pub(crate) fn array<T>(
        &mut self,
        schema: &Schema,
        mut read: impl FnMut(&mut Self, Option<&Schema>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Schema::Array(item) = schema else { return Err(expected("an array")) };
        let mut items = Vec::new();
        while let count @ 1.. = self.item_count()? {
            self.charge(count, size_of::<T>())?;
            if items.is_empty() {
                items.reserve_exact(count);
            }
            for _ in 0..count {
                let item = self.branch(item)?;
                items.push(read(self, item)?);
            }
        }
        Ok(items)
    }

    /// The number of items in the next block of an array or map. Zero ends it.
    #[inline]
    pub(super) fn item_count(&mut self) -> Result<usize> {
        let count = self.long()?;
        // A negative count is followed by the size of its items.
        if count < 0 {
            let _byte_size = self.long()?;
        }
        // Every item takes a byte at least.
        match usize::try_from(count.unsigned_abs()) {
            Ok(count) if count <= self.rest.len() => Ok(count),
            _ => Err(too_many_items(count.unsigned_abs(), self.rest.len())),
        }
    }

    /// Calls `read` for each field that is not null, and returns the names of those fields.
    ///
    /// `read` must read or [`skip`](Self::skip) the value.
    #[inline]
    pub(crate) fn record(
        &mut self,
        schema: &Schema,
        mut read: impl FnMut(&mut Self, Name, &Schema) -> Result<()>,
    ) -> Result<NameSet> {
        let Schema::Record(fields) = schema else { return Err(expected("a record")) };
        let mut present = NameSet::default();
        for (name, schema) in fields.iter() {
            let in_field = |error: Error| error.within(name.spelling());
            if let Some(schema) = self.branch(schema).map_err(in_field)? {
                present.insert(*name);
                read(self, *name, schema).map_err(in_field)?;
            }
        }
        Ok(present)
    }

    pub(crate) fn skip(&mut self, schema: &Schema) -> Result<()> {
        match schema {
            Schema::Null => {}
            Schema::Integer => {
                self.long()?;
            }
            Schema::Bytes => {
                self.slice()?;
            }
            Schema::Fixed(len) => {
                self.take(*len)?;
            }
            Schema::Union(_) => {
                if let Some(branch) = self.branch(schema)? {
                    self.skip(branch)?;
                }
            }
            Schema::Record(fields) => {
                for (_, field) in fields.iter() {
                    self.skip(field)?;
                }
            }
            Schema::Array(item) | Schema::Map(item) => {
                while let count @ 1.. = self.item_count()? {
                    for _ in 0..count {
                        if let Schema::Map(_) = schema {
                            let _key = self.slice()?;
                        }
                        self.skip(item)?;
                    }
                }
            }
        }
        Ok(())
    }
}

#[cold]
fn truncated() -> Error {
    Error::corrupt("the data is truncated")
}

#[cold]
fn too_many_items(count: u64, len: usize) -> Error {
    Error::corrupt(format!("{len} bytes cannot hold {count} items"))
}

#[cold]
fn expected(what: &str) -> Error {
    Error::corrupt(format!("expected {what}"))
}

#[cold]
fn out_of_range(value: i64) -> Error {
    Error::corrupt(format!("{value} is out of range"))
}
