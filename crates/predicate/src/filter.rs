//! Bound predicates: trees of `AND` and `OR` over tests of single columns.

use std::collections::HashMap;
use std::hash::Hash;

use crate::{ValueSet, Verdict};

/// One column's part in a [`Filter`]: which of its values pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Test<C> {
    /// The binder's name for the column.
    pub column: C,
    /// The non-null values that pass.
    pub values: ValueSet,
    /// Whether null passes.
    pub null: bool,
}

/// A predicate with every negation pushed into its leaves, so that two truth values suffice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter<T> {
    /// Every part passes. With no parts, every row does.
    All(Vec<Filter<T>>),
    /// Some part passes. With no parts, no row does.
    Any(Vec<Filter<T>>),
    /// A test of one column.
    Leaf(T),
}

impl<T> Filter<T> {
    /// The same tree with other leaves.
    pub fn map<U>(self, convert: &mut impl FnMut(T) -> U) -> Filter<U> {
        let mut map_parts = |parts: Vec<Self>| parts.into_iter().map(|part| part.map(convert)).collect();
        match self {
            Self::All(parts) => Filter::All(map_parts(parts)),
            Self::Any(parts) => Filter::Any(map_parts(parts)),
            Self::Leaf(leaf) => Filter::Leaf(convert(leaf)),
        }
    }

    /// The same tree with other leaves, or the first error in making them.
    pub fn try_map<U, E>(&self, convert: &mut impl FnMut(&T) -> Result<U, E>) -> Result<Filter<U>, E> {
        let mut map_parts =
            |parts: &[Self]| parts.iter().map(|part| part.try_map(convert)).collect::<Result<_, E>>();
        Ok(match self {
            Self::All(parts) => Filter::All(map_parts(parts)?),
            Self::Any(parts) => Filter::Any(map_parts(parts)?),
            Self::Leaf(leaf) => Filter::Leaf(convert(leaf)?),
        })
    }

    /// Shows `visit` each leaf, in order.
    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&T)) {
        match self {
            Self::Leaf(leaf) => visit(leaf),
            Self::All(parts) | Self::Any(parts) => {
                for part in parts {
                    part.for_each_leaf(visit);
                }
            }
        }
    }

    /// The verdict on some rows, from the verdict of each leaf on the same rows.
    pub fn verdict(&self, of_leaf: &impl Fn(&T) -> Verdict) -> Verdict {
        let of_part = |part: &Self| part.verdict(of_leaf);
        match self {
            Self::All(parts) => parts.iter().map(of_part).min().unwrap_or(Verdict::Always),
            Self::Any(parts) => parts.iter().map(of_part).max().unwrap_or(Verdict::Never),
            Self::Leaf(leaf) => of_leaf(leaf),
        }
    }
}

/// `AND` or `OR`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Junction {
    All,
    Any,
}

impl<C: Clone + Eq + Hash> Filter<Test<C>> {
    /// Joins `parts`, flattening like junctions and fusing the tests of each column into one.
    pub(crate) fn join(junction: Junction, parts: Vec<Self>) -> Self {
        let mut branches = Vec::new();
        // Columns keep the order of their first mention.
        let mut by_column: Vec<Vec<Test<C>>> = Vec::new();
        let mut positions = HashMap::new();
        for part in Self::flatten(junction, parts) {
            let Self::Leaf(test) = part else {
                branches.push(part);
                continue;
            };
            let position = *positions.entry(test.column.clone()).or_insert(by_column.len());
            if position == by_column.len() {
                by_column.push(Vec::new());
            }
            by_column[position].push(test);
        }

        let mut parts: Vec<_> =
            by_column.into_iter().map(|tests| Self::Leaf(fuse(junction, tests))).collect();
        parts.append(&mut branches);
        if parts.len() == 1 {
            return parts.remove(0);
        }
        match junction {
            Junction::All => Self::All(parts),
            Junction::Any => Self::Any(parts),
        }
    }

    /// Replaces each part that is itself a `junction` with its own parts.
    fn flatten(junction: Junction, parts: Vec<Self>) -> Vec<Self> {
        let mut flat = Vec::with_capacity(parts.len());
        for part in parts {
            match (junction, part) {
                (Junction::All, Self::All(inner)) | (Junction::Any, Self::Any(inner)) => flat.extend(inner),
                (_, part) => flat.push(part),
            }
        }
        flat
    }
}

/// The one test that equals a junction of `tests`, which are all of one column.
fn fuse<C: Clone>(junction: Junction, tests: Vec<Test<C>>) -> Test<C> {
    let column = tests[0].column.clone();
    match junction {
        Junction::Any => {
            let null = tests.iter().any(|test| test.null);
            let values = ValueSet::union(tests.into_iter().map(|test| test.values));
            Test { column, values, null }
        }
        Junction::All => {
            let null = tests.iter().all(|test| test.null);
            let failing = ValueSet::union(tests.into_iter().map(|test| test.values.complement()));
            Test { column, values: failing.complement(), null }
        }
    }
}
