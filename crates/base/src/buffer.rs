//! Pooled bytes that are either writable by one owner or readable by many, never both.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytes::Bytes;

use crate::Charge;
use crate::pool::{self, Block};

/// A reference to a block that returns it to the pool when it is the last.
#[derive(Clone, Default)]
struct Lease {
    block: Option<Arc<Block>>,
    charge: Charge,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            pool::give_back(block);
        }
    }
}

impl Lease {
    fn new(capacity: usize) -> Self {
        let block = pool::take(capacity);
        Self { charge: Charge::new(block.bytes().len() as u64), block: Some(block) }
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        self.block.as_deref().map_or(&[], Block::bytes)
    }
}

/// A growing run of bytes with a single owner. Sharing it, by [`freeze`](Self::freeze), ends all writing.
#[derive(Default)]
pub struct BufferMut {
    lease: Lease,
    len: usize,
}

impl BufferMut {
    /// At least `len` writable bytes after the contents. They hold leftovers until written.
    #[inline]
    pub fn spare(&mut self, len: usize) -> &mut [u8] {
        let used = self.len;
        let capacity = self.lease.bytes().len();
        if capacity - used < len {
            self.grow((used + len).max(2 * used));
        }
        &mut self.all_mut()[used..]
    }

    #[cold]
    fn grow(&mut self, capacity: usize) {
        let old = std::mem::replace(&mut self.lease, Lease::new(capacity));
        let used = self.len;
        self.all_mut()[..used].copy_from_slice(&old.bytes()[..used]);
    }

    #[inline]
    fn all_mut(&mut self) -> &mut [u8] {
        match &mut self.lease.block {
            Some(block) => Arc::get_mut(block).expect("a writable block has one owner").bytes_mut(),
            None => &mut [],
        }
    }

    /// Adds `len` bytes written through [`spare`](Self::spare) to the contents.
    #[inline]
    pub fn advance(&mut self, len: usize) {
        self.len += len;
        debug_assert!(self.len <= self.lease.bytes().len());
    }

    /// Adds exactly `len` bytes to the contents and returns them, to be overwritten.
    #[inline]
    pub fn append(&mut self, len: usize) -> &mut [u8] {
        self.spare(len);
        self.len += len;
        let end = self.len;
        &mut self.all_mut()[end - len..end]
    }

    /// Appends a copy of `bytes`.
    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.append(bytes.len()).copy_from_slice(bytes);
    }

    /// Empties the buffer and keeps its memory.
    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Makes the contents immutable and shareable.
    pub fn freeze(self) -> SharedBytes {
        SharedBytes { owner: Owner::Pooled(self.lease), range: 0..self.len }
    }
}

impl Deref for BufferMut {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.lease.bytes()[..self.len]
    }
}

/// Immutable bytes. Cloning and slicing neither copy nor allocate.
#[derive(Clone)]
pub struct SharedBytes {
    owner: Owner,
    range: Range<usize>,
}

#[derive(Clone)]
enum Owner {
    Pooled(Lease),
    Foreign(Bytes),
}

impl SharedBytes {
    /// The bytes in `range`, which must be in bounds.
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.range.len());
        Self {
            owner: self.owner.clone(),
            range: self.range.start + range.start..self.range.start + range.end,
        }
    }

    /// The bytes from `start` on, which must be in bounds.
    pub fn slice_from(&self, start: usize) -> Self {
        self.slice(start..self.range.len())
    }

    /// `parts` end to end. They are copied unless they lie so in a caller's memory already.
    pub fn joined(parts: &[Self]) -> Self {
        if let [first, .., last] = parts
            && parts.is_sorted_by(Self::is_followed_by)
        {
            return Self { owner: first.owner.clone(), range: first.range.start..last.range.end };
        }
        let mut joined = BufferMut::default();
        joined.spare(parts.iter().map(|part| part.len()).sum());
        for part in parts {
            joined.extend(part);
        }
        joined.freeze()
    }

    fn is_followed_by(&self, next: &Self) -> bool {
        let (Owner::Foreign(own), Owner::Foreign(other)) = (&self.owner, &next.owner) else { return false };
        own.as_ptr_range() == other.as_ptr_range() && self.range.end == next.range.start
    }

    /// The same bytes, copied if they would keep much other memory alive.
    #[must_use]
    pub fn detached(self) -> Self {
        match &self.owner {
            _ if self.is_empty() => Self::default(),
            // The pool rounds up by less than a quarter.
            Owner::Pooled(lease) if lease.bytes().len() <= self.len() + self.len() / 4 => self.uncharged(),
            _ => self.to_vec().into(),
        }
    }

    /// The same bytes for a cache or an array, which outlive their use by the scan that made them.
    fn uncharged(mut self) -> Self {
        if let Owner::Pooled(lease) = &mut self.owner {
            lease.charge = Charge::default();
        }
        self
    }

    /// How much memory they keep alive, once they are [detached](Self::detached).
    pub fn memory_len(&self) -> usize {
        match &self.owner {
            Owner::Pooled(lease) => lease.bytes().len(),
            Owner::Foreign(bytes) => bytes.len(),
        }
    }
}

impl Default for SharedBytes {
    fn default() -> Self {
        BufferMut::default().freeze()
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.owner {
            Owner::Pooled(lease) => &lease.bytes()[self.range.clone()],
            Owner::Foreign(bytes) => &bytes[self.range.clone()],
        }
    }
}

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<Bytes> for SharedBytes {
    fn from(bytes: Bytes) -> Self {
        Self { range: 0..bytes.len(), owner: Owner::Foreign(bytes) }
    }
}

impl From<Vec<u8>> for SharedBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl From<SharedBytes> for Bytes {
    fn from(shared: SharedBytes) -> Self {
        Self::from_owner(shared.uncharged())
    }
}

impl fmt::Debug for SharedBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} shared bytes", self.range.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A size that no other test uses, since the pool is shared.
    const LEN: usize = 5 << 20;

    fn filled(byte: u8) -> SharedBytes {
        let mut buffer = BufferMut::default();
        buffer.append(LEN).fill(byte);
        buffer.freeze()
    }

    #[test]
    fn a_block_is_reused_only_after_its_last_slice_is_gone() {
        let slice = filled(1).slice(0..10);
        let second = filled(2);
        assert_eq!(*slice, [1; 10]);
        assert_ne!(slice.as_ptr(), second.as_ptr());

        drop(slice);
        assert_eq!(BufferMut::default().spare(LEN)[..10], [1; 10], "the pool hands back the idle block");
    }

    #[test]
    fn growing_keeps_the_contents_and_the_alignment() {
        let mut buffer = BufferMut::default();
        (0..5000).for_each(|byte| buffer.extend(&[byte as u8]));
        assert!(buffer.iter().enumerate().all(|(at, &byte)| byte == at as u8));
        assert_eq!((buffer.len(), buffer.as_ptr().addr() % 64), (5000, 0));
    }
}
