//! Finds what in a file's layout keeps scans from skipping well.

use std::collections::BTreeSet;

use pagehop::report::ColumnLayout;

use crate::text::{count, size};

/// Pages with more rows than this make a lookup decompress far more than it needs.
const LONG_PAGE_ROWS: u64 = 100_000;
/// Writers aim at 1 MB a page, and may pass that a few times over with long values.
const HUGE_PAGE_BYTES: u64 = 4_000_000;
/// A page with half of a file's rows is huge from this many rows on, which is twice the usual.
const DOMINANT_PAGE_ROWS: u64 = 40_000;
/// A smaller page costs little to read whole, however many rows it has.
const CHEAP_PAGE_BYTES: u64 = 100_000;
/// A dictionary larger than this many pages, and this many bytes, is most of what a lookup reads.
const LARGE_DICTIONARY_PAGES: u64 = 3;
const LARGE_DICTIONARY_BYTES: u64 = 100_000;
/// With no more pages than this, sorting would gain a column little.
const FEW_PAGES: u64 = 3;
/// A column whose bounds leave more than this share of its rows for one value is not clustered.
const UNCLUSTERED_LOOKUP_SHARE: f64 = 0.5;
const NAMES_SHOWN: usize = 8;

/// A sentence for each hindrance, with the columns that it affects.
pub(super) fn find_hindrances(columns: &[ColumnLayout], row_groups: usize, rows: u64) -> Vec<String> {
    let mut found = Hindrances { columns, sentences: Vec::new() };
    found.check("An index contradicts itself and is ignored; `pagehop verify` says where", |column| {
        column.damaged_indexes > 0
    });
    found.check(
        "No offset index, so pages are found only by walking their headers; write the file with a page index",
        |column| column.offset_indexes + column.damaged_indexes < row_groups,
    );
    found.check("No column index, so filters rule out whole row groups but not pages", |column| {
        column.column_indexes + column.damaged_indexes < column.offset_indexes
    });
    let reasons: BTreeSet<&str> = columns.iter().filter_map(|column| column.bounds_ignored).collect();
    for reason in reasons {
        let sentence = format!("Minima and maxima are ignored: {reason}");
        found.check(&sentence, |column| column.bounds_ignored == Some(reason));
    }
    let sentence =
        format!("Pages average over {} rows; about 20,000 suits selective reads", count(LONG_PAGE_ROWS));
    found.check(&sentence, |column| column.pages > 0 && rows / column.pages > LONG_PAGE_ROWS);
    let huge = columns.iter().filter(|column| has_huge_page(column, rows));
    if let Some(bytes) = huge.map(|column| column.max_page_bytes).max() {
        let sentence = format!(
            "One huge page, of up to {}, is decompressed for any row in it; write pages of about 1 MB and 20,000 rows",
            size(bytes)
        );
        found.check(&sentence, |column| has_huge_page(column, rows));
    }
    found.check(
        "The dictionary outweighs several pages, and a lookup in a coded page must fetch it",
        |column| has_large_dictionary(column, row_groups),
    );
    found.check(
        "Values are not clustered, so bounds rule out little; sort by the column that you filter on",
        is_unclustered,
    );
    found.sentences
}

fn has_huge_page(column: &ColumnLayout, file_rows: u64) -> bool {
    let rows = column.max_page_rows;
    let is_long = rows > LONG_PAGE_ROWS || (rows > DOMINANT_PAGE_ROWS && rows >= file_rows / 2);
    column.max_page_bytes > HUGE_PAGE_BYTES || (is_long && column.max_page_bytes > CHEAP_PAGE_BYTES)
}

fn has_large_dictionary(column: &ColumnLayout, row_groups: usize) -> bool {
    let average_dictionary = column.dictionary_bytes / row_groups.max(1) as u64;
    let average_page = column.bytes.saturating_sub(column.dictionary_bytes) / column.pages.max(1);
    average_dictionary > LARGE_DICTIONARY_BYTES
        && average_dictionary > average_page.saturating_mul(LARGE_DICTIONARY_PAGES)
}

fn is_unclustered(column: &ColumnLayout) -> bool {
    column.bounds_ignored.is_none()
        && column.bloom_filters == 0
        && column.pages > FEW_PAGES
        && column.lookup_share > UNCLUSTERED_LOOKUP_SHARE
}

struct Hindrances<'a> {
    columns: &'a [ColumnLayout],
    sentences: Vec<String>,
}

impl Hindrances<'_> {
    /// Adds `sentence` if it is true of any column.
    fn check(&mut self, sentence: &str, is_affected: impl Fn(&ColumnLayout) -> bool) {
        let mut names = Vec::new();
        for column in self.columns {
            if is_affected(column) {
                names.push(column.column.as_str());
            }
        }
        if names.is_empty() {
            return;
        }
        let affected = if names.len() == self.columns.len() && names.len() > 1 {
            "all columns".to_owned()
        } else if names.len() > NAMES_SHOWN {
            format!("{} and {} more", names[..NAMES_SHOWN].join(", "), names.len() - NAMES_SHOWN)
        } else {
            names.join(", ")
        };
        self.sentences.push(format!("{sentence} ({affected})"));
    }
}
