//! Kernels for 32 packed codes at a time, whose set-up is shared by all the runs of a piece.
//!
//! They exist for AVX2, and serve AVX-512 too: runs are too short for wider vectors to pay. Their
//! safe twins are the portable `unpack` and `test_codes`. Call them within `vectorised!`.

use super::CodeSet;
use crate::Cpu;

/// How many codes a block has.
pub(crate) const BLOCK: usize = 32;
/// The bytes that open a block. Kernels may read all, and use those that hold its codes.
pub(crate) type Packed = [u8; 64];

/// Runs `kernel` on the block that opens `bytes`, taking missing bytes as zero.
#[inline(always)]
fn with_block<T>(bytes: &[u8], kernel: impl FnOnce(&Packed) -> T) -> T {
    #[cold]
    fn pad(bytes: &[u8]) -> Packed {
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

/// One bit for each code of a block.
pub(crate) struct BlockVerdicts {
    pub(crate) passing: u32,
    pub(crate) beyond_set: u32,
}

impl BlockUnpacker {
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

#[cfg(target_arch = "x86_64")]
use super::avx2_blocks as arch;

#[cfg(not(target_arch = "x86_64"))]
mod arch {
    use std::convert::Infallible;

    use super::*;

    pub(super) struct Unpacker(Infallible);
    pub(super) struct Tester<'a>(Infallible, std::marker::PhantomData<&'a ()>);

    impl Unpacker {
        pub(super) fn new(_: Cpu, _: usize) -> Option<Self> {
            None
        }

        pub(super) fn unpack(&self, _: &Packed, _: &mut [u32; BLOCK]) {
            match self.0 {}
        }
    }

    impl Tester<'_> {
        pub(super) fn new(_: Cpu, _: usize, _: &CodeSet) -> Option<Self> {
            None
        }

        pub(super) fn test(&self, _: &Packed) -> BlockVerdicts {
            match self.0 {}
        }
    }
}
