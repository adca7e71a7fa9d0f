//! Which vector instructions the kernels may use.

use std::ffi::OsStr;
use std::fmt;
use std::sync::OnceLock;

/// A family of vector instructions that kernels exist for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum SimdLevel {
    /// Safe Rust, as the compiler vectorises it for the build's target.
    Portable,
    /// AVX2 with BMI1, BMI2, LZCNT and POPCNT.
    Avx2,
    /// The above with AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl SimdLevel {
    /// Every level, lowest first.
    pub const ALL: &[Self] = &[Self::Portable, Self::Avx2, Self::Avx512];

    fn named(name: &OsStr) -> Option<Self> {
        Self::ALL.iter().copied().find(|level| name.eq_ignore_ascii_case(level.to_string()))
    }

    fn best_supported() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt),+) => { $(std::arch::is_x86_feature_detected!($feature))&&+ };
            }
            if has!("avx2", "bmi1", "bmi2", "lzcnt", "popcnt") {
                let has_avx512 = has!("avx512f", "avx512bw", "avx512dq", "avx512vl");
                return if has_avx512 { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Portable
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        })
    }
}

/// Proof that this processor supports a [`SimdLevel`]. The kernels' safety rests on it, so its field is private.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu(SimdLevel);

impl Cpu {
    /// The best level supported, up to `ceiling`.
    pub fn at_most(ceiling: SimdLevel) -> Self {
        Self(SimdLevel::best_supported().min(ceiling))
    }

    /// The best level supported, up to the one that `PAGEHOP_SIMD` names. It is read once.
    ///
    /// The default is AVX2, which no benchmark shows AVX-512 to beat. Timing both at run time would mislead,
    /// because where AVX-512 loses, it also slows down the code that runs after it.
    pub fn from_environment() -> Result<Self, &'static str> {
        static CHOICE: OnceLock<Option<Cpu>> = OnceLock::new();
        let choice = CHOICE.get_or_init(|| match std::env::var_os("PAGEHOP_SIMD") {
            Some(name) if !name.is_empty() => SimdLevel::named(&name).map(Self::at_most),
            _ => Some(Self::at_most(SimdLevel::Avx2)),
        });
        choice.ok_or("PAGEHOP_SIMD must be portable, avx2 or avx512")
    }

    /// The level in use.
    #[inline(always)]
    pub(crate) fn level(self) -> SimdLevel {
        self.0
    }
}
