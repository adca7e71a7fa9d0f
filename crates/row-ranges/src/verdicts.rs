//! From verdicts on pages to the rows that may pass a filter, and those that must.

use std::ops::Range;

use pagehop_predicate::{Filter, Verdict};

use crate::{GroupRow, RowRanges};

/// What statistics prove about a row group under a filter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Matches {
    /// No row outside these passes.
    pub possible: RowRanges,
    /// All of these pass, so they need no evaluation.
    pub certain: RowRanges,
}

impl Matches {
    /// From a verdict on each page of a column, or on the row group as one page.
    pub fn from_pages(pages: impl IntoIterator<Item = (Range<GroupRow>, Verdict)>) -> Self {
        let mut possible = Vec::new();
        let mut certain = Vec::new();
        for (rows, verdict) in pages {
            if verdict == Verdict::Always {
                certain.push(rows.clone());
            }
            if verdict != Verdict::Never {
                possible.push(rows);
            }
        }
        Self { possible: RowRanges::from_iter(possible), certain: RowRanges::from_iter(certain) }
    }

    /// Combines the matches of a filter's leaves, whose pages need not share edges.
    pub fn of_filter<T>(filter: &Filter<T>, group: &Range<GroupRow>, of_leaf: &impl Fn(&T) -> Self) -> Self {
        match filter {
            Filter::Leaf(leaf) => of_leaf(leaf),
            Filter::Rows(_) => Self::from_pages([(group.clone(), Verdict::Maybe)]),
            Filter::All(parts) => {
                let mut all = Self::from_pages([(group.clone(), Verdict::Always)]);
                for part in parts {
                    let part = Self::of_filter(part, group, of_leaf);
                    all.possible = all.possible.intersection(&part.possible);
                    all.certain = all.certain.intersection(&part.certain);
                }
                all
            }
            Filter::Any(parts) => {
                let mut any = Self::default();
                for part in parts {
                    let part = Self::of_filter(part, group, of_leaf);
                    any.possible = any.possible.union(&part.possible);
                    any.certain = any.certain.union(&part.certain);
                }
                any
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::*;

    fn rows(start: u64, end: u64) -> Range<GroupRow> {
        GroupRow(start)..GroupRow(end)
    }

    #[test]
    fn columns_with_different_page_edges_combine_by_row() {
        let a = Matches::from_pages([(rows(0, 4), Always), (rows(4, 8), Maybe), (rows(8, 10), Never)]);
        let b = Matches::from_pages([(rows(0, 3), Never), (rows(3, 9), Always), (rows(9, 10), Never)]);
        let leaves = || vec![Filter::Leaf(a.clone()), Filter::Leaf(b.clone())];
        let both = Matches::of_filter(&Filter::All(leaves()), &rows(0, 10), &Matches::clone);
        assert_eq!(both, Matches { possible: rows(3, 8).into(), certain: rows(3, 4).into() });
        let either = Matches::of_filter(&Filter::Any(leaves()), &rows(0, 10), &Matches::clone);
        assert_eq!(either, Matches { possible: rows(0, 9).into(), certain: rows(0, 9).into() });
    }
}
