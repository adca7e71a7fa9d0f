//! From what a user writes to a [`Filter`]: negations move into the leaves, and literals become keys.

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
                // By De Morgan's laws, an `OR` is false where all its parts are.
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

    /// The non-null values for which this predicate on a single column is `outcome`.
    fn values_where(
        &self,
        outcome: bool,
        column: &Column,
        domain: Domain,
    ) -> Result<ValueSet, PredicateError> {
        if domain == Domain::Null {
            return Ok(ValueSet::EMPTY);
        }
        let when_true = self.values_where_true(column, domain)?;
        if outcome {
            Ok(when_true)
        } else if self.has_null_literal() {
            // Beside a NULL literal, what is not true is unknown rather than false.
            Ok(ValueSet::EMPTY)
        } else {
            Ok(when_true.complement())
        }
    }

    fn values_where_true(&self, column: &Column, domain: Domain) -> Result<ValueSet, PredicateError> {
        match self {
            Self::Compare(_, comparison, literal) => compare(column, domain, *comparison, literal),
            Self::In(_, literals) => {
                let mut sets = Vec::with_capacity(literals.len());
                for literal in literals {
                    sets.push(compare(column, domain, Comparison::Eq, literal)?);
                }
                Ok(ValueSet::union(sets))
            }
            Self::StartsWith(_, prefix) if domain == Domain::Bytes => {
                Ok(ValueSet::with_prefix(prefix.as_bytes()))
            }
            Self::StartsWith(_, prefix) => Err(mismatch(column, domain, &format!("{prefix}%").into())),
            Self::IsNull(_) => Ok(ValueSet::EMPTY),
            Self::And(_) | Self::Or(_) | Self::Not(_) => unreachable!("only leaves have values"),
        }
    }

    fn has_null_literal(&self) -> bool {
        match self {
            Self::Compare(_, _, literal) => *literal == Literal::Null,
            Self::In(_, literals) => literals.contains(&Literal::Null),
            _ => false,
        }
    }
}

/// The values for which `column <comparison> literal` is true.
fn compare(
    column: &Column,
    domain: Domain,
    comparison: Comparison,
    literal: &Literal,
) -> Result<ValueSet, PredicateError> {
    if *literal == Literal::Null {
        return Ok(ValueSet::EMPTY);
    }
    match domain.position_of(literal) {
        Some(position) => Ok(position.values(comparison)),
        None => Err(mismatch(column, domain, literal)),
    }
}

fn mismatch(column: &Column, domain: Domain, literal: &Literal) -> PredicateError {
    PredicateError::Mismatch {
        column: column.to_string(),
        holds: domain.describe(),
        literal: literal.to_string(),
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
