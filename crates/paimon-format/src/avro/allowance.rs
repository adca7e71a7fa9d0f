//! How much memory the decoding of one file may take.
//!
//! A few kilobytes can decompress to millions of equal records, and each byte of those can become a value of many
//! bytes. So all that is built is charged, before it is built, to an allowance that follows the file's stored size.

use crate::{Error, Result};

/// Paimon starts a new manifest at 8 MiB, compressed.
const BYTES_MAX: usize = 1 << 30;

/// A sound manifest with the statistics of thousands of all-null columns expands about 3,000 times.
const BYTES_PER_STORED_BYTE: usize = 4096;

/// What is left for the rest of a file.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    stored_len: usize,
    bytes: usize,
}

impl Allowance {
    pub(super) fn for_file_of(stored_len: usize) -> Self {
        Self { stored_len, bytes: stored_len.saturating_mul(BYTES_PER_STORED_BYTE).min(BYTES_MAX) }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(super) fn charge_bytes(&mut self, bytes: usize) -> Result<()> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or_else(|| self.exceeded())?;
        Ok(())
    }

    #[cold]
    pub(super) fn exceeded(&self) -> Error {
        let stored_len = self.stored_len;
        let limit = Self::for_file_of(stored_len).bytes;
        Error::limit(format!("a file of {stored_len} bytes expands beyond its limit of {limit} bytes"))
    }
}
