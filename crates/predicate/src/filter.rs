//! Bound predicates: trees of `AND` and `OR` over tests of single columns.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use crate::{Column, Key, Pattern, RowTest, ValueSet, Verdict};

/// One column's part in a [`Filter`]: which of its values pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Test<C> {
    /// The binder's name for the column.
    pub column: C,
    /// The non-null values that pass or, if there is a pattern, that may.
    pub values: ValueSet,
    /// Whether null passes.
    pub null: bool,
    /// What a string has to pass. Only strings among `values` do.
    pub pattern: Option<Arc<Pattern>>,
}

impl<C> Test<C> {
    /// A test without a pattern.
    pub fn new(column: C, values: ValueSet, null: bool) -> Self {
        Self { column, values, null, pattern: None }
    }

    /// The same test of another column.
    pub fn on<D>(&self, column: D) -> Test<D> {
        Test { column, values: self.values.clone(), null: self.null, pattern: self.pattern.clone() }
    }

    /// Whether one value passes. `None` stands for null.
    pub fn passes(&self, value: Option<&Key>) -> bool {
        match (value, &self.pattern) {
            (None, _) => self.null,
            (Some(Key::Bytes(string)), Some(pattern)) => pattern.passes(string, &mut Vec::new()),
            (Some(key), _) => self.values.contains(key),
        }
    }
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
    /// A test that needs its rows decoded. It is no leaf for the methods here.
    Rows(Arc<RowTest>),
}

impl<T> Filter<T> {
    /// The same tree with other leaves.
    pub fn map<U>(self, convert: &mut impl FnMut(T) -> U) -> Filter<U> {
        let mut map_parts = |parts: Vec<Self>| parts.into_iter().map(|part| part.map(convert)).collect();
        match self {
            Self::All(parts) => Filter::All(map_parts(parts)),
            Self::Any(parts) => Filter::Any(map_parts(parts)),
            Self::Leaf(leaf) => Filter::Leaf(convert(leaf)),
            Self::Rows(test) => Filter::Rows(test),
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
            Self::Rows(test) => Filter::Rows(test.clone()),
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
            Self::Rows(_) => {}
        }
    }

    /// Its tests that need their rows decoded.
    pub fn row_tests(&self) -> Vec<&RowTest> {
        match self {
            Self::Leaf(_) => Vec::new(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::row_tests).collect(),
            Self::Rows(test) => vec![test],
        }
    }

    /// The same tree with every row test taken to pass. It keeps all the rows that this one does.
    #[must_use]
    pub fn relaxed(self) -> Self {
        let relax = |parts: Vec<Self>| parts.into_iter().map(Self::relaxed);
        let is_true = |part: &Self| matches!(part, Self::All(parts) if parts.is_empty());
        match self {
            Self::Leaf(_) => self,
            Self::Rows(_) => Self::All(Vec::new()),
            Self::All(parts) => Self::All(relax(parts).filter(|part| !is_true(part)).collect()),
            Self::Any(parts) => {
                let parts: Vec<_> = relax(parts).collect();
                if parts.iter().any(is_true) { Self::All(Vec::new()) } else { Self::Any(parts) }
            }
        }
    }

    /// Whether it calls the caller's code.
    pub fn has_callback(&self) -> bool {
        self.row_tests().iter().any(|test| matches!(test, RowTest::Callback { .. }))
    }

    /// The verdict on some rows, from the verdict of each leaf on the same rows.
    pub fn verdict(&self, of_leaf: &impl Fn(&T) -> Verdict) -> Verdict {
        let of_part = |part: &Self| part.verdict(of_leaf);
        match self {
            Self::All(parts) => parts.iter().map(of_part).min().unwrap_or(Verdict::Always),
            Self::Any(parts) => parts.iter().map(of_part).max().unwrap_or(Verdict::Never),
            Self::Leaf(leaf) => of_leaf(leaf),
            Self::Rows(_) => Verdict::Maybe,
        }
    }
}

impl Filter<Test<Column>> {
    /// The columns that it tests, each as often as it does.
    pub fn columns(&self) -> Vec<&Column> {
        match self {
            Self::Leaf(test) => vec![&test.column],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::columns).collect(),
            Self::Rows(test) => test.columns(),
        }
    }

    /// Whether it tests one column, and may be run on that column's dictionary in place of its rows.
    pub fn runs_on_dictionary(&self) -> bool {
        let allows = |test: &&RowTest| match test {
            RowTest::Callback { filter, .. } => filter.runs_on_dictionary(),
            _ => true,
        };
        self.columns().windows(2).all(|pair| pair[0] == pair[1]) && self.row_tests().iter().all(allows)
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
            let Self::Leaf(test @ Test { pattern: None, .. }) = part else {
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
            Test::new(column, values, null)
        }
        Junction::All => {
            let null = tests.iter().all(|test| test.null);
            let failing = ValueSet::union(tests.into_iter().map(|test| test.values.complement()));
            Test::new(column, failing.complement(), null)
        }
    }
}
