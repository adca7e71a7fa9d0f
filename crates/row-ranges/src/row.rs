//! Row positions, as types that say where they count from.

use std::fmt::Debug;
use std::ops::{Add, Sub};

/// A row position. The types that implement it differ in where they count from.
pub trait Row: Copy + Debug + Ord + Add<u64, Output = Self> + Sub<Output = u64> {}

macro_rules! row_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl Row for $name {}

        impl Add<u64> for $name {
            type Output = Self;

            #[inline]
            fn add(self, rows: u64) -> Self {
                Self(self.0 + rows)
            }
        }

        impl Sub for $name {
            type Output = u64;

            #[inline]
            fn sub(self, earlier: Self) -> u64 {
                self.0 - earlier.0
            }
        }
    };
}

row_type! {
    /// A row position counted from the file's first row, as deletion vectors count.
    FileRow
}

row_type! {
    /// A row position counted from the start of its row group, as page indexes count.
    GroupRow
}
