//! For tests: bytes that lie right beside memory whose use is a fault.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};

/// No system has larger pages.
const GUARD_LEN: usize = 64 << 10;

pub(crate) struct Guarded {
    mapping: *mut u8,
    /// Between the two guards.
    usable_len: usize,
    start: usize,
    len: usize,
}

impl Guarded {
    /// `len` bytes that begin where a guard ends.
    pub(crate) fn at_start(len: usize) -> Self {
        let usable_len = (len + 1).next_multiple_of(GUARD_LEN);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: it is a new mapping, of which the middle is made usable.
        let mapping = unsafe {
            let mapping =
                libc::mmap(std::ptr::null_mut(), usable_len + 2 * GUARD_LEN, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            assert_eq!(
                libc::mprotect(mapping.byte_add(GUARD_LEN), usable_len, libc::PROT_READ | libc::PROT_WRITE),
                0
            );
            mapping.cast()
        };
        Self { mapping, usable_len, start: GUARD_LEN, len }
    }

    /// `len` bytes that end where a guard begins.
    pub(crate) fn at_end(len: usize) -> Self {
        let mut guarded = Self::at_start(len);
        guarded.start += guarded.usable_len - len;
        guarded
    }
}

impl Deref for Guarded {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: these bytes are in the usable part, which the system has zeroed.
        unsafe { std::slice::from_raw_parts(self.mapping.add(self.start), self.len) }
    }
}

impl DerefMut for Guarded {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and nothing else refers to the mapping.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.add(self.start), self.len) }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: it is the whole mapping, and no slice of it is left.
        unsafe { libc::munmap(self.mapping.cast(), self.usable_len + 2 * GUARD_LEN) };
    }
}
