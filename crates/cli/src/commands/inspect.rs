use std::collections::BTreeSet;
use std::io::Write;

use pagehop::report::ColumnLayout;
use pagehop::{Input, ParquetFile};

use super::inspect_table::inspect_table;
use crate::failure::Result;
use crate::input::InputArguments;
use crate::text::{Grid, count, printable, size};

/// Pages with more rows than this make a lookup decompress far more than it needs.
const LONG_PAGE_ROWS: u64 = 100_000;
/// A dictionary larger than this many pages is most of what a lookup reads.
const LARGE_DICTIONARY_PAGES: u64 = 3;
const LARGE_DICTIONARY_BYTES: u64 = 100_000;
const NAMES_SHOWN: usize = 8;

pub(crate) fn inspect(input: &InputArguments, out: &mut impl Write) -> Result<()> {
    match input.open()? {
        Input::File(file) => inspect_file(&file, out),
        Input::Table(table) => inspect_table(&table, out),
    }
}

fn inspect_file(file: &ParquetFile, out: &mut impl Write) -> Result<()> {
    let (columns, groups) = (file.inspect()?, file.row_groups().len());
    let bytes = columns.iter().map(|column| column.bytes).fold(0, u64::saturating_add);
    writeln!(
        out,
        "{} rows, {groups} row groups, {} leaf columns, {}",
        count(file.row_count()),
        columns.len(),
        size(bytes)
    )?;
    writeln!(out, "Written by {}\n", printable(file.created_by().unwrap_or("an unnamed writer")))?;

    let header = [
        "column",
        "type",
        "stored as",
        "size",
        "uncompressed",
        "pages",
        "lookup reads",
        "indexes",
        "codec",
        "encodings",
    ];
    let rows: Vec<_> = [header.map(String::from).to_vec()]
        .into_iter()
        .chain(columns.iter().map(|column| row(column, groups)))
        .collect();
    let grid = Grid::fitting(&rows, |column| (3..=6).contains(&column));
    rows.iter().try_for_each(|row| writeln!(out, "{}", grid.line(row, "  ")))?;

    let hindrances = hindrances(&columns, groups, file.row_count());
    let verdict = if hindrances.is_empty() {
        "Nothing keeps this file from skipping well."
    } else {
        "What keeps this file from skipping well:"
    };
    writeln!(out, "\n{verdict}")?;
    Ok(hindrances.iter().try_for_each(|hindrance| writeln!(out, "- {}", printable(hindrance)))?)
}

fn row(column: &ColumnLayout, groups: usize) -> Vec<String> {
    let indexes = [
        ("offset", column.offset_indexes),
        ("column", column.column_indexes),
        ("bloom", column.bloom_filters),
    ];
    let indexes = indexes.into_iter().filter(|&(_, chunks)| chunks > 0).map(|(name, chunks)| {
        if chunks == groups { name.to_owned() } else { format!("{name} ({chunks}/{groups})") }
    });
    let list = |names: &BTreeSet<String>| names.iter().cloned().collect::<Vec<_>>().join(", ");
    vec![
        printable(&column.column).into_owned(),
        printable(&column.data_type.to_string()).into_owned(),
        column.physical_type.clone(),
        size(column.bytes),
        size(column.uncompressed_bytes),
        if column.pages == 0 { "?".to_owned() } else { count(column.pages) },
        format!("{:.0}%", (column.lookup_share * 100.0).ceil()),
        indexes.reduce(|list, next| list + ", " + &next).unwrap_or_else(|| "none".to_owned()),
        list(&column.codecs),
        list(&column.encodings),
    ]
}

fn hindrances(columns: &[ColumnLayout], groups: usize, rows: u64) -> Vec<String> {
    let mut found = Vec::new();
    let mut note = |applies: &dyn Fn(&ColumnLayout) -> bool, text: &str| {
        let names: Vec<_> =
            columns.iter().filter(|column| applies(column)).map(|column| column.column.as_str()).collect();
        found.extend(match names.len() {
            0 => None,
            all if all == columns.len() && all > 1 => Some(format!("{text} (all columns)")),
            1..=NAMES_SHOWN => Some(format!("{text} ({})", names.join(", "))),
            many => {
                Some(format!("{text} ({} and {} more)", names[..NAMES_SHOWN].join(", "), many - NAMES_SHOWN))
            }
        });
    };
    note(
        &|column| column.damaged_indexes > 0,
        "An index contradicts itself and is ignored; `pagehop verify` says where",
    );
    note(
        &|column| column.offset_indexes + column.damaged_indexes < groups,
        "No offset index, so pages are found only by walking their headers; write the file with a page index",
    );
    note(
        &|column| column.column_indexes + column.damaged_indexes < column.offset_indexes,
        "No column index, so filters rule out whole row groups but not pages",
    );
    for reason in columns.iter().filter_map(|column| column.bounds_ignored).collect::<BTreeSet<_>>() {
        note(
            &|column| column.bounds_ignored == Some(reason),
            &format!("Minima and maxima are ignored: {reason}"),
        );
    }
    note(
        &|column| column.pages > 0 && rows / column.pages > LONG_PAGE_ROWS,
        &format!("Pages average over {} rows; about 20,000 suits selective reads", count(LONG_PAGE_ROWS)),
    );
    note(
        &|column| {
            let (dictionary, pages) = (
                column.dictionary_bytes / groups.max(1) as u64,
                column.bytes.saturating_sub(column.dictionary_bytes),
            );
            dictionary
                > LARGE_DICTIONARY_BYTES
                    .max((pages / column.pages.max(1)).saturating_mul(LARGE_DICTIONARY_PAGES))
        },
        "The dictionary outweighs several pages, and a lookup in a coded page must fetch it",
    );
    note(
        &|column| {
            column.bounds_ignored.is_none()
                && column.pages > 3
                && column.lookup_share > 0.5
                && column.bloom_filters == 0
        },
        "Values are not clustered, so bounds rule out little; sort by the column that you filter on",
    );
    found
}
