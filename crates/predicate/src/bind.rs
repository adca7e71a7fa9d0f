//! From what a user writes to a [`Filter`]: negations move into the leaves, and literals become keys.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use crate::domain::KeyPosition;
use crate::filter::Junction;
use crate::pattern::Simple;
use crate::{
    Column, Comparison, Domain, Filter, Key, Literal, MAX_DEPTH, Pattern, Predicate, PredicateError, RowTest,
    Test, ValueSet,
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
                Ok(Filter::Leaf(Test::new(column, values, null)))
            }
            Self::Like(name, text) | Self::ILike(name, text) => {
                let (column, domain) = resolve(name)?;
                if domain == Domain::Null {
                    return Ok(Filter::Leaf(Test::new(column, ValueSet::EMPTY, false)));
                }
                if domain != Domain::Bytes {
                    return Err(mismatch(name, domain, &text.as_str().into()).into());
                }
                let pattern = Pattern::new(text, matches!(self, Self::ILike(..)));
                Ok(Filter::Leaf(like(column, pattern, outcome)))
            }
            Self::CompareColumns(left, comparison, right) => {
                let (_, left_domain) = resolve(left)?;
                let (_, right_domain) = resolve(right)?;
                if left_domain == Domain::Null || right_domain == Domain::Null {
                    return Ok(Filter::Any(Vec::new()));
                }
                if !left_domain.compares_with(right_domain) {
                    return Err(E::from(PredicateError::ColumnMismatch {
                        left: left.to_string(),
                        left_holds: left_domain.describe(),
                        right: right.to_string(),
                        right_holds: right_domain.describe(),
                    }));
                }
                let comparison = if outcome { *comparison } else { comparison.negated() };
                Ok(Filter::Rows(Arc::new(RowTest::Compare(left.clone(), comparison, right.clone()))))
            }
            Self::InTuples(columns, tuples) => in_tuples(columns, tuples, outcome, resolve),
            Self::Unknown => Ok(Filter::Any(Vec::new())),
            Self::RowFilter(filter) => {
                if filter.columns().is_empty() {
                    return Err(PredicateError::Malformed("a row filter has no column".to_owned()).into());
                }
                for column in filter.columns() {
                    resolve(column)?;
                }
                Ok(Filter::Rows(Arc::new(RowTest::Callback { filter: filter.clone(), outcome })))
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
            _ => unreachable!("no other predicate is a set of values"),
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

/// The test for the strings on which `pattern` has the `outcome`.
fn like<C>(column: C, pattern: Pattern, outcome: bool) -> Test<C> {
    let matching = match pattern.simplified() {
        Some(Simple::Equals(text)) => ValueSet::only(Key::Bytes(text.into_bytes())),
        Some(Simple::StartsWith(prefix)) => ValueSet::with_prefix(prefix.as_bytes()),
        None => {
            let has_prefix = outcome && !pattern.prefix().is_empty();
            let values = if has_prefix { ValueSet::with_prefix(pattern.prefix()) } else { ValueSet::ALL };
            let pattern = if outcome { pattern } else { pattern.negated() };
            return Test { column, values, null: false, pattern: Some(Arc::new(pattern)) };
        }
    };
    Test::new(column, if outcome { matching } else { matching.complement() }, false)
}

/// The rows for which `(columns) IN (tuples)` is `outcome`.
fn in_tuples<C, E>(
    columns: &[Column],
    tuples: &[Vec<Literal>],
    outcome: bool,
    resolve: &mut impl FnMut(&Column) -> Result<(C, Domain), E>,
) -> Result<Filter<Test<C>>, E>
where
    C: Clone + Eq + Hash,
    E: From<PredicateError>,
{
    if columns.is_empty() {
        return Err(PredicateError::Malformed("IN has no column".to_owned()).into());
    }
    let mut domains = Vec::new();
    for column in columns {
        domains.push(resolve(column)?.1);
    }
    let key_of = |(domain, literal): (&Domain, &Literal)| match domain.position_of(literal)? {
        KeyPosition::At(key) => Some(key),
        _ => None,
    };
    let mut keyed = HashSet::new();
    let mut parts = Vec::new();
    for tuple in tuples {
        if tuple.len() != columns.len() {
            let cause = format!("IN has {} columns, and a tuple of {} values", columns.len(), tuple.len());
            return Err(PredicateError::Malformed(cause).into());
        }
        if let Some(keys) = domains.iter().zip(tuple).map(key_of).collect::<Option<Vec<Key>>>() {
            keyed.insert(keys);
        } else {
            // With NULL or a value that its column cannot hold, a tuple equals no row, but may leave one unknown.
            let filter = Predicate::equals_tuple(columns, tuple).rows_where(outcome, 0, resolve)?;
            if !outcome {
                parts.push(filter);
            }
        }
    }
    if !keyed.is_empty() {
        let test = RowTest::InTuples { columns: columns.to_vec(), tuples: keyed, outcome };
        parts.push(Filter::Rows(Arc::new(test)));
    }
    Ok(Filter::join(if outcome { Junction::Any } else { Junction::All }, parts))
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
