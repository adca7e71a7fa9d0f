//! One ordered form for the values of every type.

use arrow_buffer::i256;

/// A value reduced to its position in its column's order.
///
/// Every key has a successor with nothing in between, so all comparisons become half-open ranges.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    /// An integer, an unscaled decimal, a count of ticks, a boolean as 0 or 1, or a [`float_rank`].
    Int(i256),
    /// Text or binary, in unsigned byte order.
    Bytes(Vec<u8>),
}

impl Key {
    /// The key of an integer.
    pub fn int(value: impl Into<i128>) -> Self {
        Self::Int(i256::from_i128(value.into()))
    }

    /// The key of a float.
    pub fn float(value: f64) -> Self {
        Self::int(float_rank(value))
    }

    /// The next key, if there is one.
    pub(crate) fn successor(&self) -> Option<Self> {
        match self {
            Self::Int(value) => value.checked_add(i256::ONE).map(Self::Int),
            Self::Bytes(bytes) => Some(Self::Bytes([bytes.as_slice(), &[0]].concat())),
        }
    }
}

/// The [`float_rank`] of every NaN.
pub const NAN_RANK: i64 = f64::INFINITY.to_bits() as i64 + 1;

/// Orders floats as SQL does: both zeros are equal, and all NaNs are equal and greatest.
#[inline(always)]
pub fn float_rank(value: f64) -> i64 {
    let magnitude = value.to_bits() as i64 & i64::MAX;
    if magnitude >= NAN_RANK {
        NAN_RANK
    } else if value.is_sign_negative() {
        -magnitude
    } else {
        magnitude
    }
}

/// A float with this [`float_rank`].
pub fn float_from_rank(rank: i64) -> f64 {
    let magnitude = f64::from_bits(rank.unsigned_abs());
    if rank < 0 { -magnitude } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_rank_in_sql_order() {
        let rising = [f64::NEG_INFINITY, -1.5, -5e-324, 0.0, 5e-324, 2.0, f64::INFINITY, f64::NAN];
        assert!(rising.map(float_rank).is_sorted_by(|a, b| a < b));
        assert_eq!(float_rank(-0.0), float_rank(0.0));
        assert_eq!(float_rank(-f64::NAN), float_rank(f64::NAN));
        assert_eq!(float_from_rank(float_rank(-1.5)), -1.5);
    }
}
