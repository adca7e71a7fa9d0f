//! Avro files that `apache-avro` writes here.

use apache_avro::types::Value as Avro;
use apache_avro::{Codec, Schema, Writer};
use pagehop::{ScanOptions, Storage, Strings};
use serde_json::json;

use super::{check_ways_to_read, count_errors_under_damage, placed, read};
use crate::paimon::drain;
use crate::paimon::laid_out::{LaidOut, Placed, Served, sent_splits, sorted_ids};
use crate::paimon::writer::record;
use crate::support::{assert_mentions, collect_batches, ids};

const ROWS: i64 = 20_000;

fn text_of(id: i64) -> Option<String> {
    (id % 7 != 0).then(|| format!("{id:040}"))
}

/// The records of a key table, in blocks of about 16 KB. Old writers wrap each in a union.
fn file(rows: i64, codec: Codec, is_wrapped: bool, value_kind: i32) -> Vec<u8> {
    let mut schema = json!({ "type": "record", "name": "record", "fields": [
        { "name": "_SEQUENCE_NUMBER", "type": "long" },
        { "name": "_VALUE_KIND", "type": "int" },
        { "name": "s", "type": ["null", "string"] },
        { "name": "unused", "type": { "type": "array", "items": "double" } },
        { "name": "id", "type": "long" },
    ]});
    if is_wrapped {
        schema = json!(["null", schema]);
    }
    let schema = Schema::parse(schema).unwrap();
    let mut writer = Writer::with_codec(&schema, Vec::new(), codec).unwrap();
    for id in 0..rows {
        let row = record([
            ("_SEQUENCE_NUMBER", Avro::Long(1)),
            ("_VALUE_KIND", value_kind.into()),
            ("s", text_of(id).into()),
            ("unused", Avro::Array(vec![Avro::Double(0.5); id as usize % 2])),
            ("id", id.into()),
        ]);
        writer.append_value(if is_wrapped { Avro::Union(1, Box::new(row)) } else { row }).unwrap();
    }
    writer.into_inner().unwrap()
}

/// It ends with the same sync marker as the file does.
fn header_len(file: &[u8]) -> usize {
    file.windows(16).position(|bytes| file.ends_with(bytes)).unwrap() + 16
}

fn table_of(content: &[u8], rows: i64) -> LaidOut {
    LaidOut::new(&[], &[placed("avro", content, 0..rows)])
}

#[test]
fn columns_are_found_by_name_in_each_type_of_string() {
    let line =
        |id| format!("\"{id}\" | {}", text_of(id).map_or("null".to_owned(), |text| format!("{text:?}")));
    for (codec, is_wrapped) in [(Codec::Null, false), (Codec::Snappy, true)] {
        let table = table_of(&file(1000, codec, is_wrapped, 0), 1000);
        for strings in [Strings::View, Strings::Utf8, Strings::Dictionary] {
            let (rows, _) = read(&table.open(), &ScanOptions::new().strings(strings));
            assert_eq!(rows, Vec::from_iter((0..1000).map(line)));
        }
    }
}

#[test]
fn all_ways_to_read_agree() {
    let table = table_of(&file(8000, Codec::Snappy, false, 0), 8000);
    let options = ScanOptions::new().row_numbers("row");
    check_ways_to_read(&Storage::default(), table.root().into(), &options);
    check_ways_to_read(&Served::new(table.root()).storage(), "table".into(), &options);
}

#[test]
fn blocks_are_skipped_by_their_counts_and_found_again_by_checkpoints() {
    let content = file(ROWS, Codec::Null, false, 0);
    let size = content.len() as u64;
    let table = table_of(&content, ROWS);
    let all = ScanOptions::new();
    let (_, whole) = read(&table.open(), &all);
    // The rest is the table's metadata.
    assert!((size..size + 4000).contains(&whole.bytes_read), "{size} {whole:?}");
    assert!(read(&table.open(), &all.clone().limit(10)).1.bytes_read < size / 20);

    let storage = Storage::default();
    let last_share = sent_splits(&table.open(), &all).pop().unwrap();
    let (rows, first) = drain(last_share.read(&storage, &all)).unwrap();
    assert_eq!(rows.num_rows(), 1000);
    assert!(first.bytes_read < size / 8 && first.requests > 40, "{first:?}");
    let (_, again) = drain(last_share.read(&storage, &all)).unwrap();
    assert!(again.requests < 10, "{again:?}");
}

#[test]
fn a_merge_with_parquet_in_many_steps_reads_the_file_only_a_few_times() {
    let content = file(ROWS, Codec::Null, false, 0);
    let in_bucket = |file| Placed { total_buckets: 1, ..file };
    let files = [placed("avro", &content, 0..ROWS), Placed::new("", &[], ROWS - 100..ROWS + 100)];
    let table = LaidOut::new(&[], &files.map(in_bucket)).keyed_by_id("1");
    let options = ScanOptions::new().memory(256 << 10).open_files(2);
    assert_eq!(sorted_ids(table.open().scan(&options)), Vec::from_iter(0..ROWS + 100));
    let (_, metrics) = read(&table.open(), &options);
    assert!(metrics.files_read > 10, "{metrics:?}");
    assert!(metrics.bytes_read < 4 * content.len() as u64, "{metrics:?}");
}

#[test]
fn threads_keep_the_order_of_the_rows() {
    let short = file(1000, Codec::Null, false, 0);
    let (header, blocks) = short.split_at(header_len(&short));
    let table = table_of(&[header, &blocks.repeat(200)].concat(), 200_000);
    // A limit keeps the file from being cut into shares.
    let options = ScanOptions::new().columns(["id"]).threads(3).limit(199_999);
    for table in [table.open(), Served::new(table.root()).open()] {
        let (rows, _) = drain(table.scan(&options)).unwrap();
        assert!(ids(&rows).into_iter().eq((0..199_999).map(|row| row % 1000)));
    }
}

#[test]
fn an_unknown_kind_of_record_is_refused() {
    let content = file(10, Codec::Null, false, 4);
    let in_bucket = |file| Placed { total_buckets: 1, ..file };
    let files = [placed("avro", &content, 0..10), Placed::new("", &[], 0..10)].map(in_bucket);
    let error =
        drain(LaidOut::new(&[], &files).keyed_by_id("1").open().scan(&ScanOptions::new())).unwrap_err();
    assert_mentions(error, "_VALUE_KIND");
}

#[test]
fn batches_keep_to_the_budget() {
    let table = table_of(&file(5000, Codec::Null, false, 0), 5000);
    let batches =
        collect_batches(&mut table.open().scan(&ScanOptions::new().memory(64 << 10)).unwrap()).unwrap();
    assert!(batches.iter().all(|batch| batch.num_rows() * 50 <= 16 << 10));
}

#[test]
fn a_block_with_more_bytes_than_its_records_is_an_error() {
    let mut content = file(10, Codec::Null, false, 0);
    let count = header_len(&content);
    content[count] -= 2;
    let error = drain(table_of(&content, 9).open().scan(&ScanOptions::new())).unwrap_err();
    assert_mentions(error, "bytes follow the last record");
}

#[test]
fn damage_is_an_error_that_names_the_file() {
    for codec in [Codec::Null, Codec::Snappy] {
        let content = file(400, codec, false, 0);
        let table = table_of(&content, 400);
        assert!(
            count_errors_under_damage(&table, "bucket-0/data-0.avro", &content, &ScanOptions::new(), 200)
                > 100
        );
    }
}
