//! A page header is found in exactly the bytes that it claims to take.
#![no_main]

use pagehop_page_reader::PageHeader;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(Some(header)) = PageHeader::peek(input) {
        assert_eq!(PageHeader::peek(&input[..header.header_len]).unwrap(), Some(header));
        assert_eq!(PageHeader::peek(&input[..header.header_len - 1]).unwrap(), None);
    }
});
