//! Parquet levels and values decoded under a selection, with SIMD kernels.
//!
//! ```text
//!  DataPage --PageCursor--> levels --> which values are wanted --> Piece --+--> Collector: Arrow
//!                                                                          +--> Tester: a mask
//! ```
//!
//! Work goes in pieces that fit the L1 cache. Every encoding turns into the same few kinds of
//! piece, so no consumer knows about encodings and no decoder about nulls or Arrow.
//!
//! Nothing aliases: a decoder reads an immutable page and writes a scratch buffer that it borrows
//! mutably, and an array takes its buffers with it. No buffer holds references to another's values.

#[cfg(target_endian = "big")]
compile_error!("values are moved as little-endian bytes");

/// Runs a closure compiled for `$cpu`. Only what is inlined into it benefits.
macro_rules! vectorised {
    ($cpu:expr, $($move:ident)? || $body:expr $(,)?) => {
        $cpu.vectorise(#[inline(always)] $($move)? || $body)
    };
}

mod bits;
mod collect;
mod convert;
mod cursor;
mod dictionary;
mod encodings;
mod filter;
mod kernels;
mod leaf;
mod levels;
mod page;
mod piece;

pub use collect::{Collector, LeafLevels, MAX_ARRAY_BYTES};
pub use cursor::{Scratch, WantedRows};
pub use dictionary::Dictionary;
pub use filter::{Matcher, Tester};
pub use kernels::{Cpu, SimdLevel};
pub use leaf::{Leaf, Physical};
pub use page::DataPage;
