//! Offset indexes and offsets that mislead.

use bytes::Bytes;
use pagehop::{ErrorKind, Metrics, ParquetFile, ScanOptions, Storage, StorageOptions};
use parquet::file::page_index::offset_index::PageLocation;

use crate::support::craft::{edit_footer, edited, footer, offset_index, replace, with_footer_bytes};
use crate::support::oracle::{assert_same, keep, read_all};
use crate::support::store::Simulated;
use crate::support::{
    assert_mentions, ids, int32_column, matching, open, pages_of, scan, try_scan, verify_errors, with_ids,
    write,
};

type Damage = fn(&mut Vec<PageLocation>);

fn table() -> Bytes {
    write(&with_ids(500, [("v", int32_column(500, |row| row / 3))]), pages_of(100))
}

/// The table with `damage` done to the offset index of `v`.
fn damaged(damage: Damage) -> Bytes {
    edited(&table(), 1, |chunk| damage(&mut chunk.offset_index.as_mut().unwrap().page_locations))
}

fn expect_right_rows(file: &Bytes, options: ScanOptions) -> Metrics {
    let (rows, metrics) = scan(file, &options.filter("v BETWEEN 70 AND 79".parse().unwrap()));
    assert_same(&rows, &keep(&read_all(&table()), |row| (210..240).contains(&row)), "");
    metrics
}

#[test]
fn an_index_that_contradicts_itself_is_ignored() {
    let damages: [Damage; 7] = [
        |pages| pages[0].first_row_index = 1,
        |pages| pages[2].first_row_index = 100,
        |pages| pages[4].first_row_index = 500,
        |pages| pages[4].offset += 1 << 20,
        |pages| pages[2].offset = pages[1].offset,
        |pages| pages[2].compressed_page_size += 1,
        |pages| pages.retain(|page| page.first_row_index != 100),
    ];
    for file in damages.map(damaged) {
        assert_eq!(expect_right_rows(&file, ScanOptions::new()).indexes_rejected, 1);
        assert_mentions(verify_errors(&file), "offset index");
    }
}

const SIZES_WITHOUT_HEADERS: Damage = |pages| {
    for page in pages {
        page.compressed_page_size -= 10;
    }
};

/// Indexes that pass every check until the third page is read.
const FALSE_BYTES: [Damage; 3] = [
    |pages| pages[2].compressed_page_size -= 1,
    |pages| {
        pages[2].offset += 40;
        pages[2].compressed_page_size = 20;
    },
    |pages| pages[2].compressed_page_size = 3,
];
const FALSE_ROWS: Damage = |pages| pages[2].first_row_index += 5;

#[test]
fn a_chunk_whose_pages_contradict_the_index_is_read_in_sequence() {
    for file in FALSE_BYTES.into_iter().chain([SIZES_WITHOUT_HEADERS]).map(damaged) {
        assert_eq!(expect_right_rows(&file, ScanOptions::new()).indexes_rejected, 1);
        assert_mentions(verify_errors(&file), "the offset index is wrong");
    }

    let (rows, metrics) = scan(&damaged(FALSE_ROWS), &matching("id IN (20, 150, 202, 220, 450)"));
    assert_same(&rows, &keep(&read_all(&table()), |row| [20, 150, 202, 220, 450].contains(&row)), "");
    assert_eq!(metrics.indexes_rejected, 1);
}

#[test]
fn the_dictionary_is_found_when_the_index_takes_it_for_the_first_page() {
    let file = edited(&table(), 1, |chunk| {
        let first = &mut chunk.offset_index.as_mut().unwrap().page_locations[0];
        let dictionary = chunk.metadata.dictionary_page_offset().unwrap();
        first.compressed_page_size += (first.offset - dictionary) as i32;
        first.offset = dictionary;
    });
    assert_eq!(expect_right_rows(&file, ScanOptions::new()).indexes_rejected, 1);
}

#[test]
fn a_contradiction_late_in_a_scan_repeats_and_loses_no_row() {
    const ROWS: usize = 300_000;
    let batch = with_ids(ROWS, [("v", int32_column(ROWS, |row| row % 1000))]);
    let file = edited(&write(&batch, pages_of(7000)), 1, |chunk| {
        chunk.offset_index.as_mut().unwrap().page_locations[20].compressed_page_size -= 1;
    });
    let expected = keep(&batch, |row| row % 1000 < 10);
    let storage = Storage::new(StorageOptions::new().store(Simulated::new(&file)));
    let remote = ParquetFile::open_in(&storage, "file").wait().unwrap();
    for opened in [open(&file), remote] {
        for threads in [1, 3] {
            let (rows, metrics) = try_scan(&opened, &matching("v < 10").threads(threads)).unwrap();
            assert_same(&rows, &expected, "");
            assert_eq!(metrics.indexes_rejected, 1);
        }
    }
}

#[test]
fn false_row_numbers_that_have_chosen_rows_are_an_error_with_their_place() {
    // Rows 200 to 204 are taken to be within the second page's bounds, and so are ruled out.
    let file = damaged(FALSE_ROWS);
    let options = matching("v BETWEEN 67 AND 79");
    let error = try_scan(&open(&file), &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert_eq!(error.row_group(), Some(0));
    assert_eq!(error.column(), Some("v"));
    assert_eq!(error.page(), Some(2));
    assert_mentions(&error, "gives the page 95 rows, but it holds 100");
    assert_mentions(&error, "without indexes");
    assert_eq!(ids(&scan(&file, &options.use_indexes(false)).0), Vec::from_iter(201..240));
}

#[test]
fn rows_that_were_returned_under_false_numbers_are_an_error() {
    // The third page has as many rows as the index says, so only the fourth shows that it was misplaced.
    let file = damaged(|pages| {
        pages[2].first_row_index += 5;
        pages[3].first_row_index += 5;
    });
    let options = ScanOptions::new().rows([210..211, 310..311]).batch_size(1).limit(2);
    assert_mentions(
        try_scan(&open(&file), &options).unwrap_err(),
        "rows have been chosen by this false index",
    );
}

#[test]
fn either_index_may_be_missing_on_one_chunk() {
    for leaf in [0, 1] {
        expect_right_rows(&edited(&table(), leaf, |chunk| chunk.offset_index = None), ScanOptions::new());
        expect_right_rows(&edited(&table(), leaf, |chunk| chunk.column_index = None), ScanOptions::new());
    }
}

/// An offset from 64 to 8,191 as Thrift stores it: a zigzag varint of two bytes.
fn thrift_offset(offset: i64) -> [u8; 2] {
    assert!((64..8192).contains(&offset));
    [(offset << 1) as u8 | 0x80, (offset >> 6) as u8]
}

#[test]
fn the_dictionary_is_found_when_its_offset_is_absent_or_zero() {
    let absent = edited(&table(), 1, |chunk| {
        let start = chunk.metadata.dictionary_page_offset().unwrap();
        edit_footer(chunk, |footer| footer.set_dictionary_page_offset(None).set_data_page_offset(start));
    });
    let start = footer(&absent).row_group(0).column(1).data_page_offset();
    assert!(start < offset_index(&absent, 0, 1).page_locations[0].offset);
    // Field 9, the data offset, is followed by field 12; field 11 goes between.
    let data_offset = thrift_offset(start);
    let without_field_11 = [b"\x26", &data_offset[..], b"\x3C"].concat();
    let with_field_11 = [b"\x26", &data_offset[..], b"\x26\0\x1C"].concat();
    let zero = with_footer_bytes(&absent, |footer| replace(footer, &without_field_11, &with_field_11));
    assert_eq!(footer(&zero).row_group(0).column(1).dictionary_page_offset(), Some(0));
    for (file, use_indexes) in [(&absent, true), (&absent, false), (&zero, true), (&zero, false)] {
        expect_right_rows(file, ScanOptions::new().use_indexes(use_indexes));
    }
}

#[test]
fn a_footer_field_of_the_wrong_type_counts_as_absent() {
    // Field 15 becomes an empty list, after which numbering goes on from field 9.
    let data_offset = thrift_offset(footer(&table()).row_group(0).column(1).data_page_offset());
    let sound = [b"\x26", &data_offset[..]].concat();
    let with_list = [b"\x89\x0C\x06\x12", &data_offset[..]].concat();
    let file = with_footer_bytes(&table(), |footer| replace(footer, &sound, &with_list));
    expect_right_rows(&file, ScanOptions::new());
}
