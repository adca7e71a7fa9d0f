//! Kernels for 32 packed codes at a time, whose set-up is shared by all the runs of a piece.
//!
//! They exist for AVX2, and serve AVX-512 too: runs are too short for wider vectors to pay. Their
//! safe twins are the portable `unpack` and `test_codes`. Call them within `vectorised!`.

#[cfg(target_arch = "x86_64")]
use super::avx2_blocks as arch;
use super::block::{BLOCK, BlockBytes, BlockVerdicts};
use super::code_set::CodeSet;
#[cfg(not(target_arch = "x86_64"))]
use super::no_blocks as arch;
use crate::cpu::Cpu;

/// Runs `kernel` on the block that opens `bytes`, taking missing bytes as zero.
#[inline(always)]
fn with_block<T>(bytes: &[u8], kernel: impl FnOnce(&BlockBytes) -> T) -> T {
    #[cold]
    fn pad(bytes: &[u8]) -> BlockBytes {
        let mut padded = [0; _];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    }
    let padded;
    kernel(match bytes.first_chunk() {
        Some(block) => block,
        None => {
            padded = pad(bytes);
            &padded
        }
    })
}

/// Unpacks codes of up to 16 bits.
pub(crate) struct BlockUnpacker(arch::Unpacker);

/// Tests codes of up to 12 bits against a set, without storing them.
pub(crate) struct BlockTester<'a>(arch::Tester<'a>);

impl BlockUnpacker {
    /// `None` if the processor has no kernel for codes of `width` bits.
    #[inline(always)]
    pub(crate) fn new(cpu: Cpu, width: usize) -> Option<Self> {
        arch::Unpacker::new(cpu, width).map(Self)
    }

    #[inline(always)]
    pub(crate) fn unpack(&self, bytes: &[u8], out: &mut [u32; BLOCK]) {
        with_block(
            bytes,
            #[inline(always)]
            |block| self.0.unpack(block, out),
        );
    }
}

impl<'a> BlockTester<'a> {
    /// `None` if the set is empty, or the processor has no kernel for codes of `width` bits.
    #[inline(always)]
    pub(crate) fn new(cpu: Cpu, width: usize, set: &'a CodeSet) -> Option<Self> {
        arch::Tester::new(cpu, width, set).map(Self)
    }

    #[inline(always)]
    pub(crate) fn test(&self, bytes: &[u8]) -> BlockVerdicts {
        with_block(
            bytes,
            #[inline(always)]
            |block| self.0.test(block),
        )
    }
}
