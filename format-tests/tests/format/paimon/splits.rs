//! Planning splits, and sending them as bytes.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use pagehop::{ScanOptions, Split, Storage};

use super::drain;
use super::writer::{File, Written};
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
        .for_each(|folder| std::fs::remove_dir_all(written.path(folder)).unwrap());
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
