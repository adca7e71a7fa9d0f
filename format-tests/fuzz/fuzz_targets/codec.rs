//! A part that a codec decompresses is the start of the whole.
#![no_main]

use pagehop_codec::Codec::*;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [codec, low, high, share, ref stored @ ..] = *input else { return };
    let codec = [Snappy, Snappy, Zstd, Gzip, Brotli, Lz4Raw, Lz4Legacy][usize::from(codec) % 7];
    let stored = stored.to_vec().into();
    let len = usize::from(u16::from_le_bytes([low, high]));
    let part = codec.decompress(&stored, len, len * usize::from(share) / 255);
    if let Ok(whole) = codec.decompress(&stored, len, len) {
        assert_eq!(whole.len(), len);
        assert!(whole.starts_with(&part.unwrap()));
    }
});
