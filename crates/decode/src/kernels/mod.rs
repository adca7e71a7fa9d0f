//! The hot loops, each with a safe portable version and faster ones chosen at run time.
//!
//! A vector kernel does the part of the work that it can do within its slices and says how much
//! that was. The portable kernel does the rest, so every input is safe at every level.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx2_blocks;
#[cfg(target_arch = "x86_64")]
mod avx512;
pub(crate) mod block;
pub(crate) mod block_kernels;
pub(crate) mod code_set;
#[cfg(target_arch = "x86_64")]
mod compact;
#[cfg(not(target_arch = "x86_64"))]
mod no_blocks;
mod portable;
#[cfg(all(test, unix))]
mod tests;

use pagehop_base::BufferMut;
use pagehop_row_ranges::Mask;

use self::code_set::CodeSet;
use crate::cpu::{Cpu, SimdLevel};

/// Calls the kernel of the CPU's level, or gives `$otherwise` if there is none.
macro_rules! vector_kernel {
    ($cpu:expr, $kernel:ident($($argument:expr),*), $otherwise:expr) => {
        match $cpu.level() {
            // SAFETY: a `Cpu` has this level only if the processor was seen to support it.
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => unsafe { avx512::$kernel($($argument),*) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => unsafe { avx2::$kernel($($argument),*) },
            _ => $otherwise,
        }
    };
}

impl Cpu {
    /// What `vectorised!` calls.
    #[inline(always)]
    pub(crate) fn vectorise<T>(self, work: impl FnOnce() -> T) -> T {
        vector_kernel!(self, run(work), work())
    }

    /// Fills `out` with the `width`-bit numbers that open `packed`, taking missing bits as zero.
    #[inline(always)]
    pub(crate) fn unpack(self, packed: &[u8], width: u32, out: &mut [u32]) {
        assert!(width <= 32);
        let done = vector_kernel!(self, unpack(packed, width, out), 0);
        if done < out.len() {
            portable::unpack(&packed[done / 8 * width as usize..], width, &mut out[done..]);
        }
    }

    /// Writes one bit for each code: whether it is in `set`. Codes beyond the set give any bit.
    pub(crate) fn test_codes(self, codes: &[u32], set: &CodeSet, out: &mut [u64]) {
        let done = vector_kernel!(self, test_codes(codes.as_chunks().0, set, out), 0);
        portable::test_codes(&codes[done * 64..], set, &mut out[done..]);
    }

    /// Writes each code's `width` bytes from `table`. False if a code is beyond the table.
    #[must_use]
    pub(crate) fn gather(self, width: usize, table: &[u8], codes: &[u32], out: &mut [u8]) -> bool {
        let done = vector_kernel!(self, gather(width, table, codes, out), 0);
        portable::gather(width, table, &codes[done..], &mut out[done * width..])
    }

    /// Appends each code's `width` bytes from `table`. False, with none appended, if a code is beyond it.
    #[must_use]
    pub(crate) fn append_gathered(
        self,
        width: usize,
        table: &[u8],
        codes: &[u32],
        out: &mut BufferMut,
    ) -> bool {
        let len = codes.len() * width;
        let has_all = self.gather(width, table, codes, out.spare(len));
        if has_all {
            out.advance(len);
        }
        has_all
    }

    /// Moves the `width`-byte values whose bit is set in `keep` to the front of `out`, and counts
    /// them. The rest of `out` may be overwritten; it is quickest with 64 values to spare.
    pub(crate) fn compact(self, width: usize, values: &[u8], keep: &[u64], out: &mut [u8]) -> usize {
        let (words, kept) = vector_kernel!(self, compact(width, values, keep, out), (0, 0));
        let values = &values[words * 64 * width..];
        let keep = &keep[words..];
        let out = &mut out[kept * width..];
        kept + vectorised!(self, || portable::compact(width, values, keep, out))
    }

    /// [`compact`](Self::compact) for codes or levels. It gives those kept, which are at the front of `out`.
    pub(crate) fn compact_numbers<'a>(self, numbers: &[u32], keep: &Mask, out: &'a mut [u32]) -> &'a [u32] {
        let kept =
            self.compact(4, bytemuck::cast_slice(numbers), keep.words(), bytemuck::cast_slice_mut(out));
        &out[..kept]
    }

    /// The inverse of [`compact`](Self::compact), with zeros where `slots` has no bit.
    pub(crate) fn spread(self, width: usize, values: &[u8], slots: &[u64], out: &mut [u8]) {
        vectorised!(self, || portable::spread(width, values, slots, out));
    }

    /// [`Mask::count`], with the processor's own instruction.
    pub fn count(self, mask: &Mask) -> usize {
        vectorised!(self, || mask.count())
    }

    /// [`Mask::nth_from`], with the processor's own instruction.
    pub fn nth_from(self, mask: &Mask, start: usize, skipped: usize) -> Option<usize> {
        vectorised!(self, || mask.nth_from(start, skipped))
    }

    /// The greatest of `numbers`, or 0.
    pub(crate) fn max(self, numbers: &[u32]) -> u32 {
        vectorised!(self, || numbers.iter().fold(0, |max, &number| max.max(number)))
    }

    /// Whether, of `len` packed numbers, fetching the `wanted` singly beats unpacking them all.
    /// The `sweep` benchmark shows a step at the wrong threshold.
    pub(crate) fn prefers_picking(self, wanted: usize, len: usize) -> bool {
        let one_in = match self.level() {
            SimdLevel::Avx2 | SimdLevel::Avx512 => 12,
            SimdLevel::Portable => 4,
        };
        wanted * one_in < len
    }
}
