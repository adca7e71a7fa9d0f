//! Bounds-checked reading of file indexes, deletion vectors and Java's splits.

use roaring::RoaringBitmap;

use crate::{Error, Result};

/// Reads what Java's `DataOutput` wrote: big-endian numbers, one after another.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub(crate) fn position(&self) -> usize {
        self.position
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    pub(crate) fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let taken = self.rest().get(..len).ok_or_else(|| self.too_short(len))?;
        self.position += len;
        Ok(taken)
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let array = *self.rest().first_chunk().ok_or_else(|| self.too_short(N))?;
        self.position += N;
        Ok(array)
    }

    /// A cursor `distance` bytes further on.
    pub(crate) fn ahead(mut self, distance: usize) -> Result<Self> {
        self.take(distance)?;
        Ok(self)
    }

    /// A cursor that ends with the next `len` bytes, which this one moves past.
    pub(crate) fn section(&mut self, len: usize) -> Result<Self> {
        let position = self.position;
        self.take(len)?;
        Ok(Self { bytes: &self.bytes[..self.position], position })
    }

    /// Like [`section`](Self::section), for bytes that follow their length.
    pub(crate) fn sized_section(&mut self) -> Result<Self> {
        let len = self.size()?;
        self.section(len)
    }

    pub(crate) fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub(crate) fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    pub(crate) fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    /// A count, length or offset, which Java holds in an `int`.
    pub(crate) fn size(&mut self) -> Result<usize> {
        let start = self.position;
        let size = self.i32()?;
        usize::try_from(size).map_err(|_| Error::corrupt(format!("the size at byte {start} is {size}")))
    }

    /// A Roaring bitmap in its portable format, which tells its own length.
    pub(crate) fn bitmap(&mut self) -> Result<RoaringBitmap> {
        let mut rest = self.rest();
        let bitmap = RoaringBitmap::deserialize_from(&mut rest).map_err(|error| {
            Error::corrupt(format!("bad Roaring bitmap at byte {}: {error}", self.position))
        })?;
        self.position = self.bytes.len() - rest.len();
        Ok(bitmap)
    }

    fn too_short(&self, len: usize) -> Error {
        let position = self.position;
        let left = self.rest().len();
        Error::corrupt(format!("{len} bytes are needed at byte {position}, but {left} remain"))
    }
}
