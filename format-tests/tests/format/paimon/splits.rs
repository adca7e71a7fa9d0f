//! Planning splits, and sending them as bytes.

use std::collections::BTreeSet;
use std::ops::Range;
use std::{fs, io};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use bytes::Bytes;
use pagehop::store::{Entry, Reply, Stat, Store};
use pagehop::{Revision, ScanOptions, Split, Storage, StorageOptions, Table};

use super::writer::{File, Written};
use super::{drain, samples};
use crate::support::matching;

fn keys_of(split: &Split, options: &ScanOptions) -> Vec<i64> {
    drain(split.read(&Storage::default(), options)).unwrap().0["k"]
        .as_primitive::<Int64Type>()
        .values()
        .to_vec()
}

#[test]
fn large_files_divide_and_small_ones_group_into_even_splits() {
    let small = (0..40).map(|file| File::of_keys(20_000 + 500 * file..20_500 + 500 * file, 1, 5));
    let written = Written::new(&[], &small.chain([File::of_keys(0..20_000, 1, 5)]).collect::<Vec<_>>());
    let splits = written.open().plan(&ScanOptions::new().split_size(60_000)).wait().unwrap();
    let keys: Vec<_> = splits.iter().map(|split| keys_of(split, &ScanOptions::new())).collect();
    assert_eq!(keys.concat(), (0..40_000).collect::<Vec<_>>());
    assert!(
        splits.len() > 8 && splits.iter().all(|split| (30_000..90_000).contains(&split.estimated_bytes())),
        "{splits:?}"
    );
    assert!(splits.iter().zip(&keys).all(|(split, keys)| split.estimated_rows() == keys.len() as u64));
}

#[test]
fn a_split_needs_no_metadata_and_takes_a_further_filter() {
    let written = Written::new(&[], &[File::of_keys(0..100, 1, 5), File::of_keys(50..150, 2, 0)]);
    let sent = serde_json::to_string(&written.open().plan(&matching("a = 1")).wait().unwrap()).unwrap();
    ["schema", "snapshot", "manifest"]
        .iter()
        .for_each(|folder| fs::remove_dir_all(written.path(folder)).unwrap());
    let received: Vec<Split> = serde_json::from_str(&sent).unwrap();
    assert_eq!(BTreeSet::from_iter(keys_of(&received[0], &matching("k >= 40"))), (40..50).collect());
}

#[test]
fn bad_bytes_and_other_versions_are_refused() {
    let written = Written::new(&[], &[File::of_keys(0..10, 1, 5)]);
    let bytes =
        written.open().plan(&matching("a = 1 OR NOT b IN (2, 3.5)")).wait().unwrap()[0].to_bytes().unwrap();
    let refusal = |bytes: &[u8]| Split::from_bytes(bytes).unwrap_err().to_string();
    assert!(refusal(&[&[9], &bytes[1..]].concat()).contains("version 9"));
    assert!(refusal(&vec![1; (64 << 20) + 1]).contains("limit"));
    assert!((0..bytes.len()).all(|len| refusal(&bytes[..len]).contains("damaged")));

    // With the checksum made to fit, any bytes may get through, but none may panic.
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let mut forged = bytes[..bytes.len() - 4].to_vec();
        forged[random.usize(1..bytes.len() - 4)] = random.u8(..);
        forged.extend(crc32fast::hash(&forged).to_le_bytes());
        drop(
            Split::from_bytes(&forged)
                .and_then(|split| drain(split.read(&Storage::default(), &ScanOptions::new()))),
        );
    }
}

/// The sample tables under relative names, so that a split holds no path of this machine.
struct Samples;

impl Store for Samples {
    async fn stat(&self, path: &str) -> io::Result<Stat> {
        Ok(Stat { size: samples().join(path).metadata()?.len(), version: None })
    }

    async fn read(&self, path: &str, range: Range<u64>, _: Option<&str>) -> io::Result<Reply> {
        Ok(Reply::new(
            Bytes::from(fs::read(samples().join(path))?).slice(range.start as usize..range.end as usize),
        ))
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        samples()
            .join(folder)
            .read_dir()?
            .map(|entry| Ok(Entry::file(entry?.file_name().to_string_lossy(), 0)))
            .collect()
    }
}

/// Between them: deletion vectors, partitions, a file index, two schemas, a merge; most kinds of literal and predicate.
const STORED_SPLITS: [(&str, &str); 3] = [
    (
        "orders",
        "(price > 19.99 OR day IN (DATE '2025-01-15', NULL)) AND day < TIMESTAMP '2026-01-01 00:00:00' AND NOT customer LIKE 'B%'",
    ),
    ("events", "kind != X'00' AND kind IS NOT NULL"),
    ("accounts", "balance <= 1e9 AND owner >= 'B'"),
];

#[test]
fn splits_stored_in_version_1_still_give_their_rows() {
    let storage = Storage::new(StorageOptions::new().store(Samples));
    for (name, filter) in STORED_SPLITS {
        let (table, options) = (
            Table::open_in(&storage, format!("{name}/table"), &Revision::latest()).wait().unwrap(),
            matching(filter).row_numbers("row"),
        );
        let path = samples().join(format!("../splits/version-1/{name}"));
        let stored = Split::from_bytes(&fs::read(path).unwrap()).unwrap();
        let rows = drain(stored.read(&storage, &ScanOptions::new())).unwrap().0;
        assert!(rows.num_rows() > 10 && rows == drain(table.scan(&options)).unwrap().0, "{name}");
    }
}
