//! Scans whose reads are recorded, so that a test can tell which pages they touched.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use bytes::Bytes;
use pagehop::{Footer, Keys, Metrics, ParquetFile, ScanOptions, Source};

use super::craft::{footer, offset_index};
use super::try_scan;

/// A source that records every read.
pub(crate) struct Recording {
    file: Bytes,
    reads: Mutex<Vec<Range<u64>>>,
}

impl Source for Recording {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.reads.lock().unwrap().push(offset..offset + buffer.len() as u64);
        self.file.read_exact_at(buffer, offset)
    }
}

/// A finished scan and its reads, from opening the file on.
pub(crate) struct Recorded {
    pub(crate) rows: RecordBatch,
    pub(crate) metrics: Metrics,
    pub(crate) reads: Vec<Range<u64>>,
    file: Bytes,
}

pub(crate) fn record(file: &Bytes, options: &ScanOptions) -> Recorded {
    record_with(file, &Keys::new(), None, options)
}

pub(crate) fn record_with(
    file: &Bytes,
    keys: &Keys,
    footer: Option<&Footer>,
    options: &ScanOptions,
) -> Recorded {
    let source = Arc::new(Recording { file: file.clone(), reads: Mutex::default() });
    let opened = ParquetFile::from_source_with("recorded", source.clone(), keys, footer).unwrap();
    let (rows, metrics) = try_scan(&opened, options).unwrap();
    let reads = source.reads.lock().unwrap().clone();
    assert_eq!(metrics.requests, reads.len() as u64);
    assert_eq!(metrics.bytes_read, reads.iter().map(|read| read.end - read.start).sum::<u64>());
    Recorded { rows, metrics, reads, file: file.clone() }
}

impl Recorded {
    /// How many bytes of `range` were read, counting repeats.
    pub(crate) fn bytes_in(&self, range: Range<u64>) -> u64 {
        let overlap = |read: &Range<u64>| read.end.min(range.end).saturating_sub(read.start.max(range.start));
        self.reads.iter().map(overlap).sum()
    }

    /// The pages of a leaf in the first row group of which any byte was read. Each was read once, whole.
    pub(crate) fn pages(&self, leaf: usize) -> Vec<usize> {
        let mut pages_read = Vec::new();
        for (ordinal, page) in offset_index(&self.file, 0, leaf).page_locations.iter().enumerate() {
            let start = page.offset as u64;
            let size = page.compressed_page_size as u64;
            let read = self.bytes_in(start..start + size);
            if read > 0 {
                assert_eq!(read, size, "the bytes read of page {ordinal}");
                pages_read.push(ordinal);
            }
        }
        pages_read
    }

    /// How many times a leaf's dictionary in the first row group was read.
    pub(crate) fn dictionary_reads(&self, leaf: usize) -> f64 {
        let footer = footer(&self.file);
        let chunk = footer.row_group(0).column(leaf);
        let start = chunk.dictionary_page_offset().unwrap() as u64;
        let end = chunk.data_page_offset() as u64;
        self.bytes_in(start..end) as f64 / (end - start) as f64
    }

    /// How many bytes of a row group's pages were read.
    pub(crate) fn page_bytes(&self, group: usize) -> u64 {
        let mut bytes = 0;
        for chunk in footer(&self.file).row_group(group).columns() {
            let (start, len) = chunk.byte_range();
            bytes += self.bytes_in(start..start + len);
        }
        bytes
    }
}
