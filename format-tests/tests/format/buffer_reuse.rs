//! Pages of different encodings through the same buffers.

use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeBinaryArray, RecordBatch};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use pagehop::ScanOptions;
use parquet::basic::Encoding::{self, BYTE_STREAM_SPLIT, DELTA_BYTE_ARRAY, PLAIN, RLE_DICTIONARY};
use parquet::basic::PageType;
use parquet::column::page::Page;
use parquet::file::properties::WriterVersion;

use crate::support::craft::{assemble, pages, v1_page};
use crate::support::oracle::{assert_same, keep};
use crate::support::{pages_of, scan, write};

const PAGE_ROWS: usize = 90;
const ENCODINGS: [Encoding; 4] = [PLAIN, BYTE_STREAM_SPLIT, DELTA_BYTE_ARRAY, RLE_DICTIONARY];

/// The rows of one page: values that repeat, between runs of nulls of several lengths.
fn page_rows(width: usize, encoding: Encoding, ordinal: usize) -> RecordBatch {
    // Pages differ from each other, except for coded ones, which have to share a dictionary.
    let salt = if encoding == RLE_DICTIONARY { 0 } else { ordinal + 1 };
    let mut values: Vec<Option<Vec<u8>>> = Vec::new();
    for row in 0..PAGE_ROWS {
        let is_null = row % 7 <= 1 || (row + salt) % 5 == 1;
        let bytes = (0..width).map(|byte| (row / 3 * 16 + byte + 50 * salt) as u8).collect();
        values.push(if is_null { None } else { Some(bytes) });
    }
    let array = FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.into_iter(), width as i32);
    let array: ArrayRef = Arc::new(array.unwrap());
    RecordBatch::try_from_iter([("v", array)]).unwrap()
}

/// The one data page of `rows`, after its dictionary page if it has one.
fn encode(rows: &RecordBatch, encoding: Encoding, page_type: PageType) -> Vec<Page> {
    if encoding == RLE_DICTIONARY && page_type == PageType::DATA_PAGE {
        return encode(rows, encoding, PageType::DATA_PAGE_V2).into_iter().map(as_v1_page).collect();
    }
    let version = if page_type == PageType::DATA_PAGE {
        WriterVersion::PARQUET_1_0
    } else {
        WriterVersion::PARQUET_2_0
    };
    let mut properties = pages_of(PAGE_ROWS).set_writer_version(version);
    if encoding != RLE_DICTIONARY {
        properties = properties.set_dictionary_enabled(false).set_encoding(encoding);
    }
    pages(&write(rows, properties), 0)
}

/// `parquet` gives fixed-length values no dictionary in V1 files, though other writers do.
fn as_v1_page(page: Page) -> Page {
    let Page::DataPageV2 { buf, num_values, encoding, def_levels_byte_len, .. } = page else {
        return page;
    };
    // The bodies differ only in that V1 has the length of its levels before them.
    v1_page(num_values, encoding, Encoding::RLE, &[&def_levels_byte_len.to_le_bytes(), &buf])
}

/// A file with a page in each of `encodings`, and its rows.
fn file_of_pages(width: usize, encodings: [Encoding; 4], page_type: PageType) -> (Bytes, RecordBatch) {
    let mut batches = Vec::new();
    let mut dictionary = None;
    let mut chunk = Vec::new();
    for (ordinal, encoding) in encodings.into_iter().enumerate() {
        let rows = page_rows(width, encoding, ordinal);
        for page in encode(&rows, encoding, page_type) {
            if page.is_dictionary_page() {
                dictionary = Some(page);
            } else {
                assert_eq!(page.encoding(), encoding);
                assert_eq!(page.page_type(), page_type);
                chunk.push(page);
            }
        }
        batches.push(rows);
    }
    if let Some(dictionary) = dictionary {
        chunk.insert(0, dictionary);
    }
    let schema = format!("optional fixed_len_byte_array({width}) v;");
    let file = assemble(&schema, 4 * PAGE_ROWS as u64, vec![chunk], Some(&[PAGE_ROWS as i64; 4]));
    (file, concat_batches(&batches[0].schema(), &batches).unwrap())
}

fn check_pair(width: usize, first: Encoding, second: Encoding, page_type: PageType) {
    let (file, expected) = file_of_pages(width, [first, second, first, second], page_type);
    let context = format!("width {width}, {first} then {second}");

    // `scan` keeps every batch alive until the last is decoded, and only then are they compared.
    for batch_size in [PAGE_ROWS, 37, 1000] {
        let (rows, _) = scan(&file, &ScanOptions::new().batch_size(batch_size));
        assert_same(&rows, &expected, &context);
    }
    let every_31st = (0..4 * PAGE_ROWS as u64).step_by(31).map(|row| row..row + 1);
    let (rows, _) = scan(&file, &ScanOptions::new().rows(every_31st).batch_size(2));
    assert_same(&rows, &keep(&expected, |row| row % 31 == 0), &context);
}

fn check_every_pair(page_type: PageType) {
    for width in [2, 3, 4, 7, 8, 16] {
        for first in ENCODINGS {
            for second in ENCODINGS {
                check_pair(width, first, second, page_type);
            }
        }
    }
}

#[test]
fn nullable_fixed_length_v1_pages_follow_each_other_in_every_order_of_encodings() {
    check_every_pair(PageType::DATA_PAGE);
}

#[test]
fn nullable_fixed_length_v2_pages_follow_each_other_in_every_order_of_encodings() {
    check_every_pair(PageType::DATA_PAGE_V2);
}
