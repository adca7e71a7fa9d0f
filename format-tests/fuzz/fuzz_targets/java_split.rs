//! Any bytes, read as a split from Java, give an error or a split that holds no more than they do.
//!
//! Only the parser runs, since planning would ask for the files that the bytes name.
#![no_main]

use bytes::Bytes;
use pagehop_paimon_format::{JavaFile, JavaSplit};

/// The frame of `SplitSerializer` for a `DataSplit`.
const FRAME: &[u8] = b"SPLIT_V1\0\0\0\x01\0\0\0\x01";
/// A file has this many fields that hold text, and in damaged bytes they may overlap.
const TEXT_FIELDS: usize = 4;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(split) = JavaSplit::parse(&Bytes::copy_from_slice(input)) else { return };
    assert!(split.files.iter().map(text_len).sum::<usize>() <= TEXT_FIELDS * input.len());

    let with_trailing_byte = [input, &[0]].concat();
    assert!(JavaSplit::parse(&with_trailing_byte.into()).is_err());
    if !input.starts_with(FRAME) {
        let framed = [FRAME, input].concat();
        assert_eq!(JavaSplit::parse(&framed.into()).unwrap(), split);
    }
});

fn text_len(JavaFile { entry, .. }: &JavaFile) -> usize {
    let mut texts = vec![&entry.name];
    texts.extend(&entry.external_path);
    texts.extend(&entry.extra_files);
    texts.extend(entry.value_stats_columns.as_deref().unwrap_or_default());
    texts.into_iter().map(String::len).sum()
}
