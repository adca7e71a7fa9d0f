//! What is read, counted in pages and bytes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use bytes::Bytes;
use pagehop::roaring::{RoaringBitmap, RoaringTreemap};
use pagehop::{ScanOptions, SkipReason};
use parquet::basic::{Encoding, PageType};
use parquet::file::metadata::PageEncodingStats;
use parquet::file::properties::{EnabledStatistics, WriterPropertiesBuilder, WriterVersion};

use crate::support::craft::{edit_footer, edited, footer, offset_index};
use crate::support::oracle::{assert_same, keep, read_all};
use crate::support::recording::{Recorded, record};
use crate::support::{ids, int32_column, matching, open, pages_of, with_ids, write};

fn strings(text: impl Fn(usize) -> String) -> ArrayRef {
    Arc::new(StringArray::from_iter_values((0..1000).map(text)))
}

/// 1,000 rows: `id`, then two columns that take a dictionary well.
fn table(properties: WriterPropertiesBuilder) -> Bytes {
    let columns = [
        ("colour", strings(|row| format!("colour {}", row % 7 * 2))),
        ("shape", strings(|row| format!("shape {}", row % 5))),
    ];
    write(&with_ids(1000, columns), properties.set_column_dictionary_enabled("id".into(), false))
}

/// Scans, and checks the rows against `parquet`'s.
fn expect_rows(file: &Bytes, options: &ScanOptions, is_wanted: impl Fn(usize) -> bool) -> Recorded {
    let scan = record(file, options);
    assert_same(&scan.rows, &keep(&read_all(file), is_wanted), "");
    scan
}

#[test]
fn only_the_pages_with_a_wanted_row_are_touched() {
    let options = ScanOptions::new().rows([150..152, 899..900]);
    let scan = expect_rows(&table(pages_of(100)), &options, |row| matches!(row, 150 | 151 | 899));
    assert_eq!([0, 1, 2].map(|leaf| scan.pages(leaf)), [[1, 8]; 3]);
    assert_eq!(scan.metrics.pages_read, 6);
    assert_eq!(scan.metrics.pages_skipped.by(SkipReason::Ranges), 24);
}

#[test]
fn each_column_loads_its_own_dictionary_and_then_jumps() {
    let scan = expect_rows(&table(pages_of(100)), &matching("id >= 990"), |row| row >= 990);
    for leaf in [1, 2] {
        assert_eq!(scan.dictionary_reads(leaf), 1.0);
        assert_eq!(scan.pages(leaf), [9]);
    }
    assert_eq!(scan.metrics.pages_skipped.by(SkipReason::PageIndex), 27);
}

/// The first three pages of `name` are coded, and the rest plain.
fn outgrown_dictionary() -> Bytes {
    let file = write(
        &with_ids(1000, [("name", strings(|row| format!("name {row:05}")))]),
        pages_of(100).set_dictionary_page_size_limit(3500),
    );
    let footer = footer(&file);
    let counts = footer.row_group(0).column(1).page_encoding_stats().unwrap();
    let coded = counts.iter().find(|pages| pages.encoding == Encoding::RLE_DICTIONARY).unwrap();
    assert_eq!(coded.count, 3);
    file
}

#[test]
fn a_dictionary_is_read_only_if_a_planned_page_uses_it() {
    let file = outgrown_dictionary();
    let pages = offset_index(&file, 0, 1).page_locations;
    let first_plain = pages[3].first_row_index as u64;
    let later = pages[7].first_row_index as u64;
    let scan = |rows: &[u64]| {
        let options = ScanOptions::new().rows(rows.iter().map(|&row| row..row + 1));
        expect_rows(&file, &options, |row| rows.contains(&(row as u64)))
    };

    let with_coded_page = scan(&[first_plain - 1, first_plain, later]);
    assert_eq!(with_coded_page.dictionary_reads(1), 1.0);
    assert_eq!(with_coded_page.pages(1), [2, 3, 7]);

    let only_plain_pages = scan(&[first_plain, later]);
    assert_eq!(only_plain_pages.dictionary_reads(1), 0.0);
    assert_eq!(only_plain_pages.pages(1), [3, 7]);
}

#[test]
fn a_dictionary_is_fetched_late_when_the_forecast_was_wrong() {
    let all_plain =
        vec![PageEncodingStats { page_type: PageType::DATA_PAGE, encoding: Encoding::PLAIN, count: 10 }];
    let file = edited(&outgrown_dictionary(), 1, |chunk| {
        edit_footer(chunk, |footer| footer.set_page_encoding_stats(all_plain.clone()))
    });
    let scan = expect_rows(&file, &matching("id = 250"), |row| row == 250);
    assert_eq!(scan.dictionary_reads(1), 1.0);
    assert_eq!(scan.pages(1), [2]);
}

#[test]
fn the_plan_advances_once_for_each_of_two_adjacent_v2_pages() {
    let file = table(pages_of(100).set_writer_version(WriterVersion::PARQUET_2_0));
    let scan = expect_rows(&file, &matching("id BETWEEN 398 AND 401").batch_size(1), |row| {
        (398..=401).contains(&row)
    });
    assert_eq!([0, 1, 2].map(|leaf| scan.pages(leaf)), [[3, 4]; 3]);
}

#[test]
fn an_empty_selection_reads_only_the_footer() {
    let file = table(pages_of(100));
    let all = ScanOptions::new;
    let none = [
        all().rows([]),
        all().rows([7..7, 1000..2000]),
        all().limit(0),
        all().deletes(RoaringBitmap::from_iter(0..1000)),
        matching("id < 0"),
    ];
    for options in none {
        let scan = expect_rows(&file, &options, |_| false);
        assert_eq!(scan.page_bytes(0), 0, "{options:?}");
        assert_eq!(scan.reads.len(), 2, "{options:?}");
        assert_eq!(scan.metrics.pages_skipped.total(), 30, "{options:?}");
    }
}

#[test]
fn a_file_without_an_index_gives_the_same_rows_and_skips_page_bodies() {
    let batch = with_ids(200_000, []);
    let properties =
        pages_of(10_000).set_dictionary_enabled(false).set_statistics_enabled(EnabledStatistics::None);
    let file = write(&batch, properties.set_offset_index_disabled(true));
    assert!(footer(&file).row_group(0).column(0).offset_index_range().is_none());
    let scan = record(&file, &ScanOptions::new().rows([15_000..15_001, 189_999..190_001]));
    assert_eq!(ids(&scan.rows), [15_000, 189_999, 190_000]);
    assert_eq!(scan.metrics.pages_read, 3);
    assert_eq!(scan.metrics.pages_skipped.total(), 17);
    assert!(scan.page_bytes(0) < 3 * 80_000 + 10_000, "{}", scan.page_bytes(0));
}

#[test]
fn a_full_scan_on_one_thread_reads_no_index() {
    let file = table(pages_of(100));
    let scan = expect_rows(&file, &matching("id >= 0"), |_| true);
    let footer = footer(&file);
    let index = footer.row_group(0).column(0).offset_index_range().unwrap();
    assert_eq!(scan.bytes_in(index), 0);
    assert_eq!(scan.page_bytes(0), footer.row_group(0).compressed_size() as u64);
}

#[test]
fn pages_and_row_groups_whose_rows_are_all_deleted_are_never_read() {
    let file = table(pages_of(100).set_max_row_group_row_count(Some(500)));
    let is_deleted = |row: usize| (row != 300 && matches!(row, 100..400 | 500..)) || row % 3 == 1;
    let deletes: RoaringTreemap =
        (0..1000).filter(|&row| is_deleted(row as usize)).chain([1 << 40]).collect();
    let scan = expect_rows(&file, &ScanOptions::new().deletes(deletes), |row| !is_deleted(row));
    assert_eq!(scan.pages(0), [0, 3, 4]);
    assert_eq!(scan.page_bytes(1), 0);
    assert_eq!(scan.metrics.row_groups_skipped.by(SkipReason::Deletes), 1);
}

#[test]
fn output_pages_are_read_only_where_a_row_passed() {
    let scattered = int32_column(1000, |row| if row == 640 { 5 } else { row % 2 * 10 });
    let file = write(&with_ids(1000, [("n", scattered)]), pages_of(100));
    let scan = expect_rows(&file, &matching("n = 5"), |row| row == 640);
    assert_eq!(scan.pages(0), [6]);
    assert_eq!(scan.pages(1).len(), 10);
    assert_eq!(scan.metrics.pages_skipped.by(SkipReason::Filter), 9);
}

#[test]
fn a_column_is_not_read_where_its_bounds_prove_that_every_row_passes() {
    let scan = record(&table(pages_of(100)), &matching("id BETWEEN 250 AND 649").columns(["shape"]));
    assert_eq!(scan.pages(0), [2, 6]);
    assert_eq!(scan.pages(2), [2, 3, 4, 5, 6]);
    assert_eq!(scan.rows.num_rows(), 400);
    assert_eq!(scan.rows["shape"].as_string_view().value(1), "shape 1");
}

#[test]
fn coded_pages_are_not_read_when_no_dictionary_entry_matches() {
    let scan = expect_rows(&table(pages_of(100)), &matching("colour = 'colour 3'"), |_| false);
    assert_eq!(scan.dictionary_reads(1), 1.0);
    assert_eq!(scan.metrics.pages_read, 0);
}

#[test]
fn a_bloom_filter_rules_out_a_row_group_for_a_few_bytes() {
    let numbers = int32_column(50_000, |row| row * 7919 % 50_000 * 2);
    let file = write(
        &with_ids(50_000, [("even", numbers)]),
        pages_of(1000).set_column_bloom_filter_fpp("even".into(), 0.001),
    );
    let miss = expect_rows(&file, &matching("even IN (101, 7777)"), |_| false);
    assert_eq!(miss.page_bytes(0), 0);
    assert_eq!(miss.metrics.row_groups_skipped.by(SkipReason::BloomFilter), 1);
    assert!(miss.metrics.bytes_read < 1500, "{}", miss.metrics.bytes_read);
    expect_rows(&file, &matching("even IN (101, 15838)"), |row| row == 1);
}

#[test]
fn a_limit_stops_the_reading() {
    let deletes = RoaringBitmap::from_iter(0..150);
    let scan = expect_rows(&table(pages_of(100)), &ScanOptions::new().deletes(deletes).limit(60), |row| {
        (150..210).contains(&row)
    });
    assert_eq!(scan.pages(2), [1, 2]);
    assert_eq!(scan.metrics.pages_skipped.by(SkipReason::Limit), 21);
}

#[test]
fn the_filter_that_drops_most_comes_to_run_first() {
    let mostly = int32_column(500_000, |row| row % 100);
    let never = int32_column(500_000, |row| row % 100 * 2);
    let batch = with_ids(500_000, [("mostly", mostly), ("never", never)]);
    let file = write(&batch, pages_of(10_000).set_dictionary_enabled(false));
    let scan = record(&file, &matching("mostly != 5 AND never = 7").columns(["id"]));
    assert!(scan.pages(0).is_empty());
    assert_eq!(scan.pages(2).len(), 50);
    assert!(scan.pages(1).len() <= 10, "{:?}", scan.pages(1));
}

#[test]
fn explain_lists_what_the_scan_then_reads() {
    let file = outgrown_dictionary();
    let options = matching("id < 150 OR id = 720").deletes(RoaringBitmap::from_iter(0..100));
    let plan = open(&file).explain(&options).unwrap();
    let scan = record(&file, &options);
    assert_eq!(plan[0].chunks.iter().map(|chunk| chunk.planned_bytes).sum::<u64>(), scan.page_bytes(0));
    let reasons: Vec<_> = plan[0].chunks[1].pages.iter().map(|page| page.skipped).collect();
    assert_eq!(reasons[..3], [Some(SkipReason::Deletes), None, Some(SkipReason::PageIndex)]);
}
