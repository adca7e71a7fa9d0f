//! Any bytes, read as a split, give an error or a split that can be described, written and read again.
//!
//! The input lacks its checksum, which the fuzzer would never get right. No split is scanned, since it names files.
#![no_main]

use pagehop::{DatasetSplit, Split};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let bytes = [input, &crc32fast::hash(input).to_le_bytes()].concat();
    if let Ok(split) = Split::from_bytes(&bytes) {
        drop(split.schema());
        // A split that lacks the schema of one of its files fails only when it is read or written.
        let Ok(written) = split.to_bytes() else { return };
        let again = Split::from_bytes(&written).unwrap();
        assert_eq!(again.estimated_rows(), split.estimated_rows());
        assert_eq!(again.estimated_bytes(), split.estimated_bytes());
        assert_eq!(again.exact_rows(), split.exact_rows());
    }
    if let Ok(split) = DatasetSplit::from_bytes(&bytes) {
        drop(split.schema());
        drop(split.split_at(10));
        let again = DatasetSplit::from_bytes(&split.to_bytes().unwrap()).unwrap();
        assert_eq!(again.estimated_rows(), split.estimated_rows());
        assert_eq!(again.estimated_bytes(), split.estimated_bytes());
        assert_eq!(again.exact_rows(), split.exact_rows());
    }
});
