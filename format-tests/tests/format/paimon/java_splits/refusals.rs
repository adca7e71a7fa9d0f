//! Other kinds of split, and damaged ones.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use fastrand::Rng;
use pagehop::ErrorKind::{Corrupt, InvalidArgument, Unsupported};
use pagehop::store::{Reply, Stat, Store};
use pagehop::{CancelToken, ErrorKind, ScanOptions, Split, Storage, StorageOptions};
use serde_json::{Value, json};

use super::from_java;
use super::layout::{
    Cell, DataSplit, EXTRA_FILES, FILE_NAME, FILE_SIZE, FileFacts, MIN_KEY, VALUE_STATS, VALUE_STATS_COLS,
    VERSIONS, Vector, WRITE_COLS, counted_row, framed,
};
use crate::support::{assert_mentions, matching, seeds};

fn schema() -> Value {
    json!({
        "version": 3,
        "id": 0,
        "fields": [
            { "id": 0, "name": "k", "type": "BIGINT NOT NULL" },
            { "id": 1, "name": "p", "type": "STRING NOT NULL" },
            { "id": 2, "name": "a", "type": "BIGINT" },
        ],
        "partitionKeys": ["p"],
        "primaryKeys": ["p", "k"],
        "options": {},
    })
}

/// Two files to merge. They do not exist, since no test here comes to read them.
fn sound() -> DataSplit {
    let file = |number: i64| {
        let facts = FileFacts {
            name: format!("data-{number}.parquet"),
            size: 1000,
            rows: 10,
            keys: number..=20,
            sequence_numbers: number..=number,
            level: 0,
            retractions: 0,
        };
        let mut fields = facts.fields();
        fields[VALUE_STATS] = Cell::stats(&[1], &[5]);
        fields[VALUE_STATS_COLS] = Cell::array(&[Cell::text("a")]);
        fields[EXTRA_FILES] = Cell::array(&[Cell::text(&format!("{}.index", facts.name))]);
        fields
    };
    DataSplit {
        partition: vec![Cell::text("a long value")],
        bucket_path: "table/p=a long value/bucket-0".to_owned(),
        files: vec![file(0), file(1)],
        ..DataSplit::default()
    }
}

/// The sound split, with another value in a field of its second file.
fn with_field(position: usize, cell: Cell) -> Vec<u8> {
    let mut split = sound();
    split.files[1][position] = cell;
    split.bytes()
}

#[track_caller]
fn assert_fails(bytes: &[u8], schema: &Value, kind: ErrorKind, words: &str) {
    let error = from_java(bytes, schema).unwrap_err();
    assert_mentions(&error, words);
    assert_eq!(error.kind(), kind, "{error}");
}

#[track_caller]
fn assert_refused(bytes: &[u8], words: &str) {
    assert_fails(bytes, &schema(), Unsupported, words);
}

#[track_caller]
fn assert_corrupt(bytes: &[u8], words: &str) {
    assert_fails(bytes, &schema(), Corrupt, words);
}

#[test]
fn row_level_authorisation_is_refused_however_it_comes() {
    let inner = framed(1, &sound().bytes());
    from_java(&inner, &schema()).unwrap();
    // Its filters and masks follow a whole frame.
    let bare = [&inner[..], &[1, 0, 0]].concat();
    assert_refused(&bare, "row-level authorisation (QueryAuthSplit)");
    assert_refused(&framed(5, &bare), "row-level authorisation (QueryAuthSplit)");

    let mut guarded = schema();
    guarded["options"]["query-auth.enabled"] = "true".into();
    assert_fails(&inner, &guarded, Unsupported, "query-auth.enabled");
}

#[test]
fn other_frames_are_refused_by_name() {
    let body = sound().bytes();
    assert_refused(&framed(2, &body), "IncrementalSplit");
    assert_refused(&framed(3, &body), "IndexedSplit");
    assert_refused(&framed(4, &body), "ChainSplit");
    assert_refused(&framed(6, &body), "fallback branch");
    assert_refused(&framed(7, &body), "fallback branch");
    assert_refused(&framed(8, &body), "IndexQuerySplit");
    assert_refused(&framed(9, &body), "SplitSerializer type 9");

    let mut newer = framed(1, &body);
    newer[11] = 2;
    assert_refused(&newer, "SplitSerializer version 2");
}

#[test]
fn other_bare_splits_are_refused_by_name() {
    let body = sound().bytes();
    assert_refused(&[&body[..], &[1]].concat(), "fallback branch");
    assert_refused(&[&[0], &framed(1, &body)[..]].concat(), "fallback branch");
    assert_refused(&[&body[..], &body].concat(), "trailing bytes");
    assert_refused(&[&(-938_472_394_838_495_695_i64).to_be_bytes(), &body[..]].concat(), "IndexedSplit");
    assert_refused(&[0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 7], "IncrementalSplit");
    assert_refused(&[0, 0, 0, 2, 0, 0, 0, 12, 0, 0, 0, 0], "ChainSplit");
    assert_refused(&[0xAC, 0xED, 0x00, 0x05, 0x73, 0x72], "Java object stream");
    assert_refused(&[0xAC, 0xED, 0x00, 0x05, 0x73, 0x72], "send the bytes of DataSplit.serialize");

    let mut newer = body;
    newer[11] = 10;
    assert_refused(&newer, "DataSplit version 10");
}

#[test]
fn splits_of_changes_are_refused_in_every_version() {
    let streaming = DataSplit { is_streaming: true, ..sound() };
    let incremental = DataSplit { earlier_files: sound().files, ..sound() };
    for version in VERSIONS {
        assert_refused(&streaming.in_version(version), "a streaming split");
        assert_refused(&incremental.in_version(version), "an incremental split");
    }
}

#[test]
fn files_that_a_table_scan_refuses_are_refused() {
    assert_refused(&with_field(FILE_NAME, Cell::text("data-1.lance")), "the format LANCE");
    assert_refused(&with_field(WRITE_COLS, Cell::array(&[Cell::text("a")])), "without data evolution");
}

#[test]
fn the_schema_of_another_table_is_an_error() {
    let mut unkeyed = schema();
    unkeyed["primaryKeys"] = json!([]);
    assert_fails(&sound().bytes(), &unkeyed, InvalidArgument, "the schema does not fit the split");
    let mut unpartitioned = schema();
    unpartitioned["partitionKeys"] = json!([]);
    assert_fails(&sound().bytes(), &unpartitioned, Corrupt, "the split's partition");
    assert_fails(&sound().bytes(), &json!({}), Corrupt, "bad schema");
}

#[test]
fn taking_over_a_split_can_be_cancelled() {
    let token = CancelToken::new();
    token.cancel();
    let options = ScanOptions::new().cancel_token(&token);
    let task = Split::from_java(&Storage::default(), &sound().bytes(), &schema().to_string(), &options);
    assert_eq!(task.wait().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn damage_is_named_with_its_place() {
    assert_corrupt(b"", "0 bytes are too few");
    assert_corrupt(b"3sPSMCwZ7GYAAAAJ", "no kind of split starts with the bytes 3373");
    assert_corrupt(&with_field(FILE_NAME, Cell::Null), "version 9: file 1 of 2: _FILE_NAME is null");
    assert_corrupt(&with_field(FILE_NAME, Cell::Bytes(vec![0xFF])), "_FILE_NAME: the text is not UTF-8");
    assert_corrupt(&with_field(FILE_NAME, Cell::text("data-0.parquet")), "data-0.parquet twice");
    assert_corrupt(&with_field(FILE_SIZE, Cell::Word(-1)), "_FILE_SIZE: -1 is negative");
    assert_corrupt(&with_field(MIN_KEY, Cell::Word(1 << 50)), "_MIN_KEY: 0 bytes at offset");
    assert_corrupt(&with_field(MIN_KEY, Cell::key(&[21])), "the keys are out of order");
    assert_corrupt(&DataSplit { vectors: Some(vec![None]), ..sound() }.bytes(), "there are 1 for 2 files");

    let mut bytes = sound().bytes();
    *bytes.last_mut().unwrap() = 2;
    assert_corrupt(&bytes, &format!("the raw-convertible flag: byte {} is 2", bytes.len() - 1));
}

#[test]
fn no_count_or_overlap_makes_a_split_larger_than_its_bytes() {
    let mut bytes = DataSplit { files: Vec::new(), ..sound() }.bytes();
    // Three flags follow the number of files.
    let count_start = bytes.len() - 7;
    bytes[count_start..][..4].copy_from_slice(&i32::MAX.to_be_bytes());
    assert_corrupt(&bytes, "file 0 of 2147483647");
    assert_corrupt(&with_field(EXTRA_FILES, Cell::Bytes(vec![0xFF; 16])), "an array of 4294967295 elements");

    let long_text = Cell::Bytes(vec![b'x'; 1000]);
    let Cell::Bytes(mut array) = Cell::array(&[long_text.clone(), Cell::Word(0)]) else { unreachable!() };
    array.copy_within(8..16, 16);
    assert_corrupt(&with_field(EXTRA_FILES, Cell::Bytes(array)), "_EXTRA_FILES: its elements overlap");

    let mut two_texts = schema();
    two_texts["fields"][2]["type"] = "STRING".into();
    two_texts["partitionKeys"] = json!(["p", "a"]);
    let row = counted_row(&[long_text.clone(), Cell::Null]);
    let first_slot = i64::from_le_bytes(*row[12..].first_chunk().unwrap());
    let split = DataSplit { partition: vec![long_text, Cell::Word(first_slot)], ..sound() };
    assert_fails(&split.bytes(), &two_texts, Corrupt, "the fields of a row overlap");
}

#[test]
fn a_split_that_is_cut_short_is_an_error() {
    for version in VERSIONS {
        let bytes = framed(1, &with_vector().in_version(version));
        for len in 0..bytes.len() {
            assert_corrupt(&bytes[..len], "Java split");
        }
    }
}

fn with_vector() -> DataSplit {
    let vector = Vector { path: "table/index/vectors".to_owned(), offset: 1, length: 24, cardinality: 2 };
    DataSplit { vectors: Some(vec![None, Some(vector)]), ..sound() }
}

/// Has the same zeros under every name, so that no damaged path leads out of the test.
struct Zeros;

impl Store for Zeros {
    async fn stat(&self, _: &str) -> io::Result<Stat> {
        Ok(Stat { size: 100, version: None })
    }

    async fn read(&self, _: &str, range: Range<u64>, _: Option<&str>) -> io::Result<Reply> {
        Ok(Reply::new(Bytes::from(vec![0; (range.end - range.start) as usize])))
    }
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..bytes.len());
    match random.u8(..8) {
        0 => bytes.insert(at, random.u8(..)),
        1 => {
            bytes.remove(at);
        }
        2 => {
            let end = bytes.len().min(at + 8);
            bytes[at..end].fill(0xFF);
        }
        3..6 => bytes[at] = random.choice([0, 1, 0x7F, 0x80, 0xFF]).unwrap(),
        _ => bytes[at] ^= 1 << random.u8(..8),
    }
}

#[test]
fn a_mutated_split_is_an_error_or_one_that_can_be_sent_on() {
    let storage = Storage::new(StorageOptions::new().store(Zeros).retries(0));
    let schema = schema().to_string();
    let queries = [ScanOptions::new().limit(5), matching("a = 3 AND k > 2 AND p != 'x'")];
    let mut accepted = 0;
    let seeds = seeds(0..4000);
    for seed in seeds.clone() {
        let random = &mut Rng::with_seed(seed);
        let split = DataSplit { is_raw_convertible: random.bool(), ..with_vector() };
        let mut bytes = split.in_version(random.i32(VERSIONS));
        if random.bool() {
            bytes = framed(1, &bytes);
        }
        for _ in 0..random.usize(1..4) {
            mutate(&mut bytes, random);
        }
        let options = random.choice(&queries).unwrap();
        let Ok(split) = Split::from_java(&storage, &bytes, &schema, options).wait() else { continue };
        accepted += 1;
        let received = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
        assert_eq!(format!("{received:?}"), format!("{split:?}"), "seed {seed}");
        assert_eq!(received.exact_rows(), split.exact_rows(), "seed {seed}");
    }
    // Otherwise the planning after the parser would go untested.
    assert!(accepted >= (seeds.end - seeds.start) / 20, "{accepted}");
}
