//! Offset indexes and offsets that mislead.

use bytes::Bytes;
use pagehop::{ErrorKind, Metrics, ScanOptions};
use parquet::file::page_index::offset_index::PageLocation;

use crate::support::craft::{edit_footer, edited, footer, offset_index, replace, with_footer_bytes};
use crate::support::oracle::{assert_same, keep, read_all};
use crate::support::{
    assert_mentions, int32_column, matching, open, pages_of, scan, try_scan, verify_errors, with_ids, write,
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

#[test]
fn a_page_that_contradicts_the_index_is_an_error_with_its_place() {
    let start_within_the_page: Damage = |pages| {
        pages[2].offset += 40;
        pages[2].compressed_page_size = 20;
    };
    let damages: [(Damage, &str); 3] = [
        (|pages| pages[2].first_row_index += 5, "gives the page 95 rows, but it holds 100"),
        (|pages| pages[2].compressed_page_size -= 1, "bytes, its header"),
        (start_within_the_page, "the page header is malformed"),
    ];
    for (damage, cause) in damages {
        let file = damaged(damage);
        let error = try_scan(&open(&file), &matching("id = 220")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert_eq!(error.row_group(), Some(0));
        assert_eq!(error.column(), Some("v"));
        assert_eq!(error.page(), Some(2));
        assert_mentions(error, cause);
        expect_right_rows(&file, ScanOptions::new().use_indexes(false));
        assert_mentions(verify_errors(&file), "the offset index is wrong");
    }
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
