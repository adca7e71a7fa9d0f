//! The inner loops, without checks of bounds. Each does what it can, and leaves the rest to its safe twin.
//!
//! They are plain Rust, compiled once for any processor and once more with AVX2 and BMI2.
#![allow(unsafe_code)]

mod copies;
mod cursor;
mod literals;
mod sequences;

pub(super) use self::cursor::Input;
pub(super) use self::literals::decode_literals;
pub(super) use self::sequences::run_sequences;

/// How far a copy may read and write beyond the bytes that count.
pub const SLACK: usize = 64;

/// How many unread bits one load of eight bytes is sure to give.
const WORD_BITS: u32 = 56;

/// Which build of the loops runs. Their safety rests on it, so its field is private.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernels(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    None,
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
}

impl Kernels {
    /// Only the safe twins.
    pub const NONE: Self = Self(Level::None);
    /// For any processor.
    pub const PORTABLE: Self = Self(Level::Portable);

    /// The best that this processor supports.
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") {
                return Self(Level::Avx2);
            }
        }
        Self::PORTABLE
    }

    /// Runs `work` with this level's instructions, as far as it is inlined.
    #[inline(always)]
    pub(super) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        match self.0 {
            Level::None | Level::Portable => work(),
            // SAFETY: `best` sets this level only after probing for its instructions.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { with_avx2(work) },
        }
    }
}
