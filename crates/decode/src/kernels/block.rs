//! A block: the 32 packed codes that the block kernels take at a time.

/// How many codes a block has.
pub(crate) const BLOCK: usize = 32;

/// The bytes that open a block. Kernels may read all, and use those that hold its codes.
pub(super) type BlockBytes = [u8; 64];

/// One bit for each code of a block.
pub(crate) struct BlockVerdicts {
    pub(crate) passing: u32,
    pub(crate) beyond_set: u32,
}
