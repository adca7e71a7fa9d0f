//! What minimums, maximums and null counts prove about a test.

use crate::{Key, Test};

/// How many rows of a page, row group or file pass a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// None does.
    Never,
    /// The rows have to be read to tell.
    Maybe,
    /// All do.
    Always,
}

impl From<bool> for Verdict {
    fn from(passes: bool) -> Self {
        if passes { Self::Always } else { Self::Never }
    }
}

/// What statistics say about the values of one column in some rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// No value is below this. It need not occur.
    pub min: Option<Key>,
    /// No value but NaN is above this. It need not occur.
    pub max: Option<Key>,
    /// False only if no row is null.
    pub may_hold_null: bool,
    /// False only if every row is null.
    pub may_hold_value: bool,
    /// False only if no value is a NaN.
    pub may_hold_nan: bool,
}

impl Bounds {
    /// Nothing is known.
    pub const UNKNOWN: Self =
        Self { min: None, max: None, may_hold_null: true, may_hold_value: true, may_hold_nan: false };
}

impl<C> Test<C> {
    /// What `bounds` prove about this test. Bounds that contradict themselves prove nothing.
    pub fn verdict(&self, bounds: &Bounds) -> Verdict {
        let Bounds { min, max, .. } = bounds;
        if min.is_some() && max.is_some() && min > max {
            return Verdict::Maybe;
        }
        // Bounds cannot prove that strings match a pattern.
        let best = if self.pattern.is_some() { Verdict::Maybe } else { Verdict::Always };
        // Nulls, NaNs and other values each get a verdict. Only if those agree does it hold for all rows.
        let verdicts = [
            bounds.may_hold_null.then(|| self.null.into()),
            bounds.may_hold_value.then(|| self.values.covers(min.as_ref(), max.as_ref()).min(best)),
            bounds.may_hold_nan.then(|| self.values.contains(&Key::float(f64::NAN)).into()),
        ];
        let mut verdicts = verdicts.into_iter().flatten();
        match verdicts.next() {
            Some(first) if verdicts.all(|other| other == first) => first,
            _ => Verdict::Maybe,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ValueSet;

    fn floats(min: f64, max: f64) -> Bounds {
        Bounds {
            min: Some(Key::float(min)),
            max: Some(Key::float(max)),
            may_hold_null: false,
            ..Bounds::UNKNOWN
        }
    }

    #[test]
    fn nulls_nans_and_contradictions_hold_back_both_verdicts() {
        let big = Test::new((), ValueSet::at_least(Key::float(10.0)), false);
        let small = Test { values: big.values.clone().complement(), ..big.clone() };
        assert_eq!(big.verdict(&floats(0.0, 9.0)), Verdict::Never);
        assert_eq!(big.verdict(&floats(0.0, 10.0)), Verdict::Maybe);
        assert_eq!(small.verdict(&floats(0.0, 9.0)), Verdict::Always);

        let with_nan = Bounds { may_hold_nan: true, ..floats(0.0, 9.0) };
        assert_eq!([big.verdict(&with_nan), small.verdict(&with_nan)], [Verdict::Maybe; 2]);
        let with_null = Bounds { may_hold_null: true, ..floats(0.0, 9.0) };
        assert_eq!(small.verdict(&with_null), Verdict::Maybe);
        assert_eq!(small.verdict(&Bounds { may_hold_value: false, ..with_null }), Verdict::Never);
        assert_eq!(big.verdict(&floats(9.0, 0.0)), Verdict::Maybe);
    }
}
