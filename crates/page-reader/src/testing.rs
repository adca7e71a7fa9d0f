//! Pages written by hand, and a file that records what is asked of it.

use std::ops::Range;
use std::task::Poll;

use pagehop_base::Fetched;

/// How many bytes of other chunks lie on each side of the chunk.
const MARGIN: usize = 1000;

/// A file around one column chunk.
pub(crate) struct File {
    pub(crate) bytes: Vec<u8>,
    /// Where each of the chunk's pages lies.
    pub(crate) pages: Vec<Range<u64>>,
    pub(crate) requests: Vec<Range<u64>>,
    fetched: Fetched,
}

impl File {
    pub(crate) fn new(pages: &[Vec<u8>]) -> Self {
        let mut bytes = vec![0; MARGIN];
        let mut ranges = Vec::new();
        for page in pages {
            let start = bytes.len() as u64;
            bytes.extend(page);
            ranges.push(start..bytes.len() as u64);
        }
        bytes.extend([0; MARGIN]);
        Self { bytes, pages: ranges, requests: Vec::new(), fetched: Fetched::default() }
    }

    pub(crate) fn chunk(&self) -> Range<u64> {
        MARGIN as u64..(self.bytes.len() - MARGIN) as u64
    }

    /// Calls `step` until it is ready, supplying exactly the bytes that it misses.
    pub(crate) fn drive<T>(&mut self, mut step: impl FnMut(&mut Fetched) -> Poll<T>) -> T {
        loop {
            if let Poll::Ready(outcome) = step(&mut self.fetched) {
                return outcome;
            }
            let missing = self.fetched.take_missing_as_noted();
            assert!(!missing.is_empty(), "a reader that waits must say for what");
            for range in missing {
                let bytes = &self.bytes[range.start as usize..range.end as usize];
                self.fetched.supply(range.start, bytes.to_vec().into());
                self.requests.push(range);
            }
        }
    }
}

/// A V1 page of ten plain values.
pub(crate) fn data_page(body: &[u8]) -> Vec<u8> {
    data_page_with_statistics(body, 0)
}

/// The same, with a maximum of `statistic_len` bytes in its header.
pub(crate) fn data_page_with_statistics(body: &[u8], statistic_len: usize) -> Vec<u8> {
    // Field 5 is a struct of the value count, three encodings, and a struct with a binary.
    let mut details = vec![0x1C];
    push_fields(&mut details, &[10, 0, 3, 3]);
    details.extend([0x1C, 0x18]);
    push_varint(&mut details, statistic_len as u32);
    details.resize(details.len() + statistic_len, b'z');
    details.extend([0, 0]);
    page(0, &details, body)
}

pub(crate) fn index_page(body: &[u8]) -> Vec<u8> {
    page(1, &[], body)
}

pub(crate) fn dictionary_page(body: &[u8]) -> Vec<u8> {
    // Field 7 is a struct of the value count and the encoding.
    let mut details = vec![0x3C];
    push_fields(&mut details, &[1, 0]);
    details.push(0);
    page(2, &details, body)
}

/// An uncompressed page with a checksum. `details` are the header's fields after that.
fn page(page_type: i32, details: &[u8], body: &[u8]) -> Vec<u8> {
    let len = body.len() as i32;
    let mut bytes = Vec::new();
    push_fields(&mut bytes, &[page_type, len, len, crc32fast::hash(body).cast_signed()]);
    bytes.extend(details);
    bytes.push(0);
    bytes.extend(body);
    bytes
}

/// Appends `i32` fields with consecutive numbers.
fn push_fields(bytes: &mut Vec<u8>, values: &[i32]) {
    for value in values {
        bytes.push(0x15);
        push_varint(bytes, ((value << 1) ^ (value >> 31)).cast_unsigned());
    }
}

fn push_varint(bytes: &mut Vec<u8>, mut value: u32) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}
