//! Any bytes, read as each kind of manifest, give records or an error.
#![no_main]

use bytes::Bytes;
use pagehop_paimon_format::{read_index_manifest, read_manifest, read_manifest_list};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let file = Bytes::copy_from_slice(input);
    drop(read_manifest(file.clone()));
    drop(read_manifest_list(file.clone()));
    drop(read_index_manifest(file));
});
