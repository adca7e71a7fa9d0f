#![no_main]

use pagehop_page_reader::Encoding;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    pagehop_fuzz::decode_page(
        &[Encoding::DeltaBinaryPacked, Encoding::DeltaLengthByteArray, Encoding::DeltaByteArray],
        input,
    );
});
