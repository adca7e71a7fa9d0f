//! Pages of different encodings through the same buffers.

use std::sync::Arc;

use arrow_array::{FixedSizeBinaryArray, RecordBatch};
use arrow_select::concat::concat_batches;
use pagehop::ScanOptions;
use parquet::basic::Encoding::{self, *};
use parquet::column::page::Page;

use crate::support::craft::{assemble, pages};
use crate::support::oracle::{assert_same, keep};
use crate::support::{pages_of, scan, write};

const PAGE_ROWS: usize = 90;

/// Values that repeat, between runs of nulls of several lengths. Only plain pages differ by `salt`,
/// since coded ones share a dictionary.
fn rows(width: usize, encoding: Encoding, salt: usize) -> RecordBatch {
    let salt = if encoding == RLE_DICTIONARY { 0 } else { salt + 1 };
    let value = |row: usize| {
        (row % 7 > 1 && (row + salt) % 5 != 1)
            .then(|| (0..width).map(|byte| (row / 3 * 16 + byte + 50 * salt) as u8).collect::<Vec<_>>())
    };
    let values =
        FixedSizeBinaryArray::try_from_sparse_iter_with_size((0..PAGE_ROWS).map(value), width as i32)
            .unwrap();
    RecordBatch::try_from_iter([("v", Arc::new(values) as _)]).unwrap()
}

fn encode(rows: &RecordBatch, encoding: Encoding) -> Vec<Page> {
    let properties =
        pages_of(PAGE_ROWS).set_writer_version(parquet::file::properties::WriterVersion::PARQUET_2_0);
    let properties = if encoding == RLE_DICTIONARY {
        properties
    } else {
        properties.set_dictionary_enabled(false).set_encoding(encoding)
    };
    let pages = pages(&write(rows, properties), 0);
    assert_eq!(pages.last().unwrap().encoding(), encoding);
    pages
}

#[test]
fn nullable_fixed_length_pages_follow_each_other_in_every_order_of_encodings() {
    const ENCODINGS: [Encoding; 4] = [PLAIN, BYTE_STREAM_SPLIT, DELTA_BYTE_ARRAY, RLE_DICTIONARY];
    for width in [2, 3, 4, 7, 8, 16] {
        for [first, second] in ENCODINGS.into_iter().flat_map(|first| ENCODINGS.map(|second| [first, second]))
        {
            let order = [first, second, first, second];
            let batches: Vec<_> = (0..4).map(|page| rows(width, order[page], page)).collect();
            let (dictionaries, data): (Vec<_>, Vec<_>) = batches
                .iter()
                .zip(order)
                .flat_map(|(rows, encoding)| encode(rows, encoding))
                .partition(Page::is_dictionary_page);
            let chunk = dictionaries.into_iter().take(1).chain(data).collect();
            let schema = format!("optional fixed_len_byte_array({width}) v;");
            let file = assemble(&schema, 4 * PAGE_ROWS as u64, vec![chunk], Some(&[PAGE_ROWS as i64; 4]));
            let expected = concat_batches(&batches[0].schema(), &batches).unwrap();

            // `scan` keeps every batch alive until the last is decoded, and only then compares.
            let context = format!("width {width}, {first} then {second}");
            for batch_size in [PAGE_ROWS, 37, 1000] {
                assert_same(&scan(&file, &ScanOptions::new().batch_size(batch_size)).0, &expected, &context);
            }
            let sparse = ScanOptions::new().rows((0..360).step_by(31).map(|row| row..row + 1)).batch_size(2);
            assert_same(&scan(&file, &sparse).0, &keep(&expected, |row| row % 31 == 0), &context);
        }
    }
}
