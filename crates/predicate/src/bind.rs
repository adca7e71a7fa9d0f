use std::hash::Hash;

use crate::filter::Junction;
use crate::{
    Column, Comparison, Domain, Filter, Literal, MAX_DEPTH, Predicate, PredicateError, Test, ValueSet,
};

impl Predicate {
    /// The filter that passes exactly the rows for which this predicate is true.
    ///
    /// `resolve` gives each column an identity of the caller's choosing and its domain.
    pub fn bind<C, E>(
        &self,
        resolve: &mut impl FnMut(&Column) -> Result<(C, Domain), E>,
    ) -> Result<Filter<Test<C>>, E>
    where
        C: Clone + Eq + Hash,
        E: From<PredicateError>,
    {
        self.rows_where(true, 0, resolve)
    }

    /// The rows for which the predicate is `outcome`. Those for which it is unknown are in neither.
    fn rows_where<C, E>(
        &self,
        outcome: bool,
        depth: usize,
        resolve: &mut impl FnMut(&Column) -> Result<(C, Domain), E>,
    ) -> Result<Filter<Test<C>>, E>
    where
        C: Clone + Eq + Hash,
        E: From<PredicateError>,
    {
        if depth > MAX_DEPTH {
            return Err(PredicateError::TooDeep.into());
        }
        match self {
            Self::Not(inner) => inner.rows_where(!outcome, depth + 1, resolve),
            Self::And(parts) | Self::Or(parts) => {
                let needs_all = matches!(self, Self::And(_)) == outcome;
                let junction = if needs_all { Junction::All } else { Junction::Any };
                let parts = parts.iter().map(|part| part.rows_where(outcome, depth + 1, resolve));
                Ok(Filter::join(junction, parts.collect::<Result<_, _>>()?))
            }
            Self::Compare(name, ..) | Self::In(name, _) | Self::IsNull(name) | Self::StartsWith(name, _) => {
                let (column, domain) = resolve(name)?;
                let values = self.values_where(outcome, name, domain)?;
                let null = outcome && matches!(self, Self::IsNull(_));
                Ok(Filter::Leaf(Test { column, values, null }))
            }
        }
    }

    fn values_where(
        &self,
        outcome: bool,
        column: &Column,
        domain: Domain,
    ) -> Result<ValueSet, PredicateError> {
        let mismatch = |literal: &Literal| PredicateError::Mismatch {
            column: column.to_string(),
            holds: domain.describe(),
            literal: literal.to_string(),
        };
        let compare = |comparison, literal: &Literal| match literal {
            Literal::Null => Ok(ValueSet::EMPTY),
            _ => Ok(domain.place(literal).ok_or_else(|| mismatch(literal))?.values(comparison)),
        };
        // Beside a NULL literal, what is not true is unknown rather than false.
        let (when_true, has_null_literal) = match self {
            _ if domain == Domain::Null => return Ok(ValueSet::EMPTY),
            Self::Compare(_, comparison, literal) => {
                (compare(*comparison, literal)?, *literal == Literal::Null)
            }
            Self::In(_, literals) => {
                let sets = literals.iter().map(|literal| compare(Comparison::Eq, literal));
                let sets = sets.collect::<Result<Vec<_>, PredicateError>>()?;
                (ValueSet::union(sets), literals.contains(&Literal::Null))
            }
            Self::StartsWith(_, prefix) if domain == Domain::Bytes => {
                (ValueSet::with_prefix(prefix.as_bytes()), false)
            }
            Self::StartsWith(_, prefix) => return Err(mismatch(&format!("{prefix}%").into())),
            _ => (ValueSet::EMPTY, false),
        };
        Ok(match outcome {
            true => when_true,
            false if has_null_literal => ValueSet::EMPTY,
            false => when_true.complement(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Key, Verdict, col};

    fn bind(predicate: &Predicate) -> Result<Filter<Test<()>>, PredicateError> {
        predicate.bind(&mut |_| Ok(((), Domain::Exact { scale: 0 })))
    }

    /// Which of null, 1, 2 and 3 pass.
    fn passing(predicate: Predicate) -> [bool; 4] {
        let filter = bind(&predicate).unwrap();
        [None, Some(1), Some(2), Some(3)].map(|value| {
            let passes = |test: &Test<()>| value.map_or(test.null, |v| test.values.contains(&Key::int(v)));
            filter.verdict(&|test| passes(test).into()) == Verdict::Always
        })
    }

    #[test]
    fn unknown_is_neither_true_nor_false() {
        let a = || col("a");
        let one_or_null = || a().is_in([1.into(), Literal::Null]);
        assert_eq!(passing(!a().eq(2)), [false, true, false, true]);
        assert_eq!(passing(one_or_null()), [false, true, false, false]);
        assert_eq!(passing(!one_or_null()), [false; 4]);
        assert_eq!(passing(!a().eq(Literal::Null).and(a().lt(3))), [false, false, false, true]);
        assert_eq!(passing(a().is_null().or(a().gt(2.5))), [true, false, false, true]);
        assert_eq!(passing(!a().is_null().or(a().lt_eq(1.5))), [false, false, true, true]);
    }

    #[test]
    fn wrong_kinds_and_deep_nesting_are_refused() {
        let error = bind(&col("a").eq("x")).unwrap_err();
        assert_eq!(error.to_string(), r#"column "a" holds numbers and cannot be compared with 'x'"#);
        let deep = (0..=MAX_DEPTH).fold(col("a").eq(1), |inner, _| !inner);
        assert_eq!(bind(&deep), Err(PredicateError::TooDeep));
    }
}
