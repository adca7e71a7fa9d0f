//! Planning splits, and sending them as bytes.
//!
//! `format-tests/splits` holds the same splits in each format, as the release that introduced it wrote them. They
//! stand for the splits that users have stored, so none may ever be rewritten.

use std::collections::BTreeSet;
use std::ops::Range;
use std::{fs, io};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use bytes::Bytes;
use pagehop::store::{Entry, Reply, Stat, Store};
use pagehop::{ChangeMode, ErrorKind, Revision, ScanOptions, Split, Storage, StorageOptions, Strings, Table};

use super::writer::{File, Written};
use super::{drain, samples};
use crate::support::matching;

fn keys_of(split: &Split, options: &ScanOptions) -> Vec<i64> {
    let (rows, _) = drain(split.read(&Storage::default(), options)).unwrap();
    rows["k"].as_primitive::<Int64Type>().values().to_vec()
}

#[test]
fn large_files_divide_and_small_ones_group_into_even_splits() {
    let mut files = Vec::new();
    for first_key in (20_000..40_000).step_by(500) {
        files.push(File::of_keys(first_key..first_key + 500, 1, 5));
    }
    files.push(File::of_keys(0..20_000, 1, 5));
    let written = Written::new(&[], &files);

    let splits = written.open().plan(&ScanOptions::new().split_size(60_000)).wait().unwrap();
    assert!(splits.len() > 8, "{splits:?}");
    let mut all_keys = Vec::new();
    for split in &splits {
        let keys = keys_of(split, &ScanOptions::new());
        assert!((30_000..90_000).contains(&split.estimated_bytes()), "{splits:?}");
        assert_eq!(split.estimated_rows(), keys.len() as u64);
        all_keys.extend(keys);
    }
    assert_eq!(all_keys, (0..40_000).collect::<Vec<_>>());
}

#[test]
fn a_split_needs_no_metadata_and_takes_a_further_filter() {
    let written = Written::new(&[], &[File::of_keys(0..100, 1, 5), File::of_keys(50..150, 2, 0)]);
    let planned = written.open().plan(&matching("a = 1")).wait().unwrap();
    let sent = serde_json::to_string(&planned).unwrap();
    for folder in ["schema", "snapshot", "manifest"] {
        fs::remove_dir_all(written.path(folder)).unwrap();
    }
    let received: Vec<Split> = serde_json::from_str(&sent).unwrap();
    assert_eq!(BTreeSet::from_iter(keys_of(&received[0], &matching("k >= 40"))), (40..50).collect());
}

/// The sample tables under relative names, so that a split holds no path of this machine.
struct Samples;

impl Store for Samples {
    async fn stat(&self, path: &str) -> io::Result<Stat> {
        Ok(Stat { size: samples().join(path).metadata()?.len(), version: None })
    }

    async fn read(&self, path: &str, range: Range<u64>, _: Option<&str>) -> io::Result<Reply> {
        let file = fs::read(samples().join(path))?;
        let bytes = file.get(range.start as usize..range.end as usize).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Reply::new(Bytes::copy_from_slice(bytes)))
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in samples().join(folder).read_dir()? {
            entries.push(Entry::file(entry?.file_name().to_string_lossy(), 0));
        }
        Ok(entries)
    }
}

fn sample_storage() -> Storage {
    Storage::new(StorageOptions::new().store(Samples))
}

fn stored(version: u8, name: &str) -> Vec<u8> {
    fs::read(samples().join(format!("../splits/version-{version}/{name}"))).unwrap()
}

fn rows_of(bytes: &[u8]) -> pagehop::Result<RecordBatch> {
    let split = Split::from_bytes(bytes)?;
    let (rows, _) = drain(split.read(&sample_storage(), &ScanOptions::new()))?;
    Ok(rows)
}

/// A stored split, and the scan of a sample table whose rows it has.
struct StoredScan {
    split: &'static str,
    table: &'static str,
    options: ScanOptions,
}

fn stored_scans() -> [StoredScan; 4] {
    let whole_table =
        |name, filter| StoredScan { split: name, table: name, options: matching(filter).row_numbers("row") };
    [
        // Partitions and deletion vectors.
        whole_table(
            "orders",
            "(price > 19.99 OR day IN (DATE '2025-01-15', NULL)) AND day < TIMESTAMP '2026-01-01 00:00:00' \
             AND NOT customer LIKE 'B%'",
        ),
        // Two schemas, and file indexes within the manifest and beside the file.
        whole_table("events", "kind != X'00' AND kind IS NOT NULL"),
        // Merges.
        whole_table("accounts", "balance <= 1e9 AND owner >= 'B'"),
        // Each file in three shares, found by an external path.
        StoredScan {
            split: "events-in-shares",
            table: "events",
            options: matching("kind = 'click'").columns(["visitor", "event_id"]).strings(Strings::Utf8),
        },
    ]
}

#[test]
fn stored_splits_of_each_version_still_give_their_rows() {
    for scan in stored_scans() {
        let path = format!("{}/table", scan.table);
        let table = Table::open_in(&sample_storage(), path, &Revision::latest()).wait().unwrap();
        let (expected, _) = drain(table.scan(&scan.options)).unwrap();
        assert!(expected.num_rows() > 10, "{}", scan.split);
        for version in [1, 2] {
            let rows = rows_of(&stored(version, scan.split)).unwrap();
            assert_eq!(rows, expected, "{} in version {version}", scan.split);
        }
    }
}

#[test]
fn stored_splits_of_changes_still_give_their_rows() {
    for (name, table, mode) in [
        ("accounts-exact", "accounts", ChangeMode::Exact),
        ("accounts-delta", "accounts", ChangeMode::Delta),
        ("events-exact", "events", ChangeMode::Exact),
    ] {
        let table = Table::open_in(&sample_storage(), format!("{table}/table"), &Revision::latest());
        let changes = table.wait().unwrap().changes(&Revision::snapshot(1), &Revision::latest(), mode);
        let splits = changes.wait().unwrap().plan(&ScanOptions::new()).wait().unwrap();
        let expected = rows_of(&splits[0].to_bytes().unwrap()).unwrap();
        assert!(expected.num_rows() > 10, "{name}");
        assert_eq!(rows_of(&stored(2, name)).unwrap(), expected, "{name}");
    }
}

/// `every-variant` has each kind of literal, predicate, partition value, index and part, and sets each field of
/// format 1 somewhere. It names no real files. Version 2 is text, in which one can see what both must mean.
#[test]
fn every_variant_of_each_version_keeps_its_meaning() {
    let expected = stored(2, "every-variant");
    for version in [1, 2] {
        let written = Split::from_bytes(&stored(version, "every-variant")).unwrap().to_bytes().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&written),
            String::from_utf8_lossy(&expected),
            "version {version}"
        );
    }
}

/// It is the middle third of a merge, and names no real files.
#[test]
fn a_stored_key_range_keeps_its_meaning() {
    let bytes = stored(2, "key-range");
    let split = Split::from_bytes(&bytes).unwrap();
    assert!((26_000..27_000).contains(&split.estimated_rows()), "{split:?}");
    assert_eq!(String::from_utf8_lossy(&split.to_bytes().unwrap()), String::from_utf8_lossy(&bytes));
}

fn without_checksum(bytes: &[u8]) -> Vec<u8> {
    bytes[..bytes.len() - 4].to_vec()
}

fn with_checksum(mut content: Vec<u8>) -> Vec<u8> {
    content.extend(crc32fast::hash(&content).to_le_bytes());
    content
}

/// A split of version 2 with each `old` replaced, as another writer might have made it.
fn edited(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let text = String::from_utf8(without_checksum(bytes)).unwrap();
    assert!(text.contains(old), "{old}");
    with_checksum(text.replace(old, new).into_bytes())
}

#[track_caller]
fn assert_refused(bytes: &[u8], kind: ErrorKind, words: &str) {
    let error = Split::from_bytes(bytes).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
fn a_later_field_is_passed_over_unless_it_is_required() {
    let original = stored(2, "orders");
    let mut grown = original.clone();
    // One field each of the header, the split, the query, a bucket, a file and a deletion vector.
    for neighbour in ["required", "parts", "strings", "folder", "may_retract", "file_size"] {
        grown = edited(
            &grown,
            &format!(r#""{neighbour}":"#),
            &format!(r#""later":{{"a":[1.5,null]}},"{neighbour}":"#),
        );
    }
    assert_eq!(rows_of(&grown).unwrap(), rows_of(&original).unwrap());

    let requiring = edited(&grown, r#""required":[]"#, r#""required":["later"]"#);
    assert_refused(&requiring, ErrorKind::Unsupported, r#"requires "later""#);
}

#[test]
fn a_split_of_a_dataset_is_refused_by_name() {
    let of_dataset = edited(&stored(2, "orders"), r#""kind":"table""#, r#""kind":"dataset""#);
    assert_refused(&of_dataset, ErrorKind::InvalidArgument, "of a dataset, not of a table");
}

#[test]
fn a_split_that_contradicts_itself_is_refused() {
    let bytes = stored(2, "events-in-shares");
    assert_refused(&edited(&bytes, r#""bucket":0"#, r#""bucket":1"#), ErrorKind::Corrupt, "bucket");
    assert_refused(&edited(&bytes, r#""of":3"#, r#""of":2"#), ErrorKind::Corrupt, "share 2");

    // Version 1 ends with the last part's count of shares, and a byte for its unknown count of rows.
    let mut content = without_checksum(&stored(1, "events-in-shares"));
    let share_count_at = content.len() - 2;
    content[share_count_at] = 2;
    assert_refused(&with_checksum(content), ErrorKind::Corrupt, "share 2");
}

#[test]
fn bad_bytes_and_other_versions_are_refused() {
    for version in [1, 2] {
        let mut bytes = stored(version, "orders");
        for len in 0..bytes.len() {
            assert_refused(&bytes[..len], ErrorKind::Corrupt, "damaged");
        }
        bytes[0] = 9;
        assert_refused(&bytes, ErrorKind::Unsupported, "version 9");
        assert_refused(&vec![version; (64 << 20) + 1], ErrorKind::Limit, "limit");
    }
}

/// With the checksum made to fit, any bytes may get through, but none may panic.
#[test]
fn damage_that_the_checksum_misses_causes_no_panic() {
    let mut random = fastrand::Rng::with_seed(3);
    for version in [1, 2] {
        let mut read = 0;
        let mut refused = 0;
        for scan in stored_scans() {
            let content = without_checksum(&stored(version, scan.split));
            for _ in 0..150 {
                let mut damaged = content.clone();
                let byte = &mut damaged[random.usize(1..content.len())];
                // One digit for another leaves JSON well-formed, and so gets past the parser.
                *byte = if byte.is_ascii_digit() { random.u8(b'0'..=b'9') } else { random.u8(..) };
                match rows_of(&with_checksum(damaged)) {
                    Ok(_) => read += 1,
                    Err(_) => refused += 1,
                }
            }
        }
        assert!(read > 0 && refused > 0, "version {version}: {read} read, {refused} refused");
    }
}
