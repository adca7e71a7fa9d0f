//! Text and bytes, stored in place or through a dictionary.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray, DictionaryArray, Int32Array, StringArray};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_select::take::take;
use orc_rust::proto::r#type::Kind;
use pagehop_base::{Error, Result};

use crate::compression::{Chunks, Decompressor};
use crate::schema::ReadColumn;
use crate::unsigned::{Unsigned, sum};

/// Strings that are stored end to end.
pub(crate) struct Strings {
    pub(crate) kind: Kind,
    pub(crate) lengths: Unsigned,
    pub(crate) bytes: Chunks,
}

impl Strings {
    pub(crate) fn skip(&mut self, count: u64, decompressor: &mut Decompressor) -> Result<()> {
        let len = self.lengths.skip(count)?;
        self.bytes.read(decompressor, len, |_| ())
    }

    /// The next `count` strings, which have been weighed.
    pub(crate) fn read(
        &mut self,
        count: usize,
        data_type: &DataType,
        decompressor: &mut Decompressor,
    ) -> Result<ArrayRef> {
        /// Beyond this, memory is only taken as the stream turns out to have the bytes.
        const TRUSTED_LEN: u64 = 16 << 20;
        let lengths = self.lengths.take(count)?;
        let len = sum(lengths);
        let mut bytes = Vec::with_capacity(len.min(TRUSTED_LEN) as usize);
        self.bytes.read(decompressor, len, |piece| bytes.extend_from_slice(piece))?;
        array_of(self.kind, lengths, bytes, data_type)
    }
}

/// The strings of these `lengths`, which add up to that of `bytes`.
fn array_of(kind: Kind, lengths: &[u64], bytes: Vec<u8>, data_type: &DataType) -> Result<ArrayRef> {
    let mut offsets = OffsetBuffer::from_lengths(lengths.iter().map(|&len| len as usize));
    let mut bytes = Buffer::from_vec(bytes);
    if kind == Kind::Char {
        let padded = BinaryArray::new(offsets, bytes, None);
        let trimmed = padded.iter().flatten().map(without_padding);
        (offsets, bytes, _) = BinaryArray::from_iter_values(trimmed).into_parts();
    }
    let plain: ArrayRef = if kind == Kind::Binary {
        Arc::new(BinaryArray::new(offsets, bytes, None))
    } else {
        Arc::new(StringArray::try_new(offsets, bytes, None).map_err(Error::from_arrow)?)
    };
    // Views point into the same bytes.
    cast(&plain, data_type).map_err(Error::from_arrow)
}

fn without_padding(padded: &[u8]) -> &[u8] {
    let padding = padded.iter().rev().take_while(|&&byte| byte == b' ').count();
    &padded[..padded.len() - padding]
}

/// One column's dictionary in one stripe.
pub(crate) struct Dictionary {
    /// In the column's type, or in that of its values if it is read as a dictionary.
    entries: ArrayRef,
    lengths: Vec<u64>,
    longest: u64,
}

impl Dictionary {
    pub(crate) fn new(
        column: &ReadColumn,
        count: usize,
        mut lengths: Unsigned,
        bytes: &[u8],
    ) -> Result<Self> {
        let misfit = || Error::corrupt("the lengths of a dictionary do not fit its bytes");
        // Its entries differ, so only one can be empty.
        if count > bytes.len() + 1 {
            return Err(misfit());
        }
        let lengths = lengths.take(count)?.to_vec();
        if sum(&lengths) != bytes.len() as u64 {
            return Err(misfit());
        }
        let data_type = match &column.data_type {
            DataType::Dictionary(_, values) => values,
            other => other,
        };
        let entries = array_of(column.kind, &lengths, bytes.to_vec(), data_type)?;
        Ok(Self { entries, longest: lengths.iter().copied().max().unwrap_or(0), lengths })
    }

    /// The bytes in the strings of these codes, or a little more.
    pub(crate) fn weigh(&self, codes: &[u64]) -> u64 {
        /// Up to this length, the exact sum would seldom allow a larger batch.
        const SHORT: u64 = 64;
        if self.longest <= SHORT {
            return self.longest * codes.len() as u64;
        }
        codes.iter().filter_map(|&code| self.lengths.get(code as usize)).sum()
    }

    pub(crate) fn look_up(&self, codes: &[u64], data_type: &DataType) -> Result<ArrayRef> {
        if let Some(&code) = codes.iter().max().filter(|&&code| code >= self.entries.len() as u64) {
            return Err(Error::corrupt(format!("a dictionary has no entry {code}")));
        }
        let keys = Int32Array::from_iter_values(codes.iter().map(|&code| code as i32));
        if let DataType::Dictionary(..) = data_type {
            return Ok(Arc::new(DictionaryArray::new(keys, self.entries.clone())));
        }
        take(&self.entries, &keys, None).map_err(Error::from_arrow)
    }
}
