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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Junction {
    All,
    Any,
}

impl<C: Clone + Eq + Hash> Filter<Test<C>> {
    /// Joins `parts`, flattening like junctions and fusing the tests of each column into one.
    pub(crate) fn join(junction: Junction, parts: Vec<Self>) -> Self {
        let mut branches = Vec::new();
        let mut by_column: Vec<Vec<Test<C>>> = Vec::new();
        let mut positions = HashMap::new();
        let flattened = parts.into_iter().flat_map(|part| match (junction, part) {
            (Junction::All, Self::All(parts)) | (Junction::Any, Self::Any(parts)) => parts,
            (_, part) => vec![part],
        });
        for part in flattened {
            let Self::Leaf(test) = part else {
                branches.push(part);
                continue;
            };
            let position = *positions.entry(test.column.clone()).or_insert(by_column.len());
            by_column.resize_with(by_column.len().max(position + 1), Vec::new);
            by_column[position].push(test);
        }
        let fused = by_column.into_iter().map(|tests| Self::Leaf(fuse(junction, tests)));
        match (<[Self; 1]>::try_from(fused.chain(branches).collect::<Vec<_>>()), junction) {
            (Ok([only]), _) => only,
            (Err(parts), Junction::All) => Self::All(parts),
            (Err(parts), Junction::Any) => Self::Any(parts),
        }
    }
}

fn fuse<C: Clone>(junction: Junction, tests: Vec<Test<C>>) -> Test<C> {
    let column = tests[0].column.clone();
    let nulls_passing = tests.iter().filter(|test| test.null).count();
    let all_pass_null = nulls_passing == tests.len();
    let sets = tests.into_iter().map(|test| test.values);
    match junction {
        Junction::Any => Test { column, null: nulls_passing > 0, values: ValueSet::union(sets) },
        Junction::All => {
            let values = ValueSet::union(sets.map(ValueSet::complement)).complement();
            Test { column, null: all_pass_null, values }
        }
    }
}
