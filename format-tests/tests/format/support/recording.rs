use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use bytes::Bytes;
use pagehop::{Metrics, ParquetFile, ScanOptions, Source};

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
    let source = Arc::new(Recording { file: file.clone(), reads: Mutex::default() });
    let (rows, metrics) =
        try_scan(&ParquetFile::from_source("recorded", source.clone()).unwrap(), options).unwrap();
    let reads = source.reads.lock().unwrap().clone();
    assert_eq!(metrics.requests, reads.len() as u64);
    assert_eq!(metrics.bytes_read, reads.iter().map(|read| read.end - read.start).sum::<u64>());
    Recorded { rows, metrics, reads, file: file.clone() }
}

impl Recorded {
    /// How many bytes of `range` were read, counting repeats.
    pub(crate) fn bytes_in(&self, range: Range<u64>) -> u64 {
        self.reads
            .iter()
            .map(|read| read.end.min(range.end).saturating_sub(read.start.max(range.start)))
            .sum()
    }

    /// The pages of a leaf in the first row group of which any byte was read. Each was read once, whole.
    pub(crate) fn pages(&self, leaf: usize) -> Vec<usize> {
        let pages = offset_index(&self.file, 0, leaf).page_locations;
        let is_read = |&ordinal: &usize| {
            let (start, size) = (pages[ordinal].offset as u64, pages[ordinal].compressed_page_size as u64);
            let read = self.bytes_in(start..start + size);
            assert!(read == 0 || read == size, "{read} of the {size} bytes of page {ordinal}");
            read > 0
        };
        (0..pages.len()).filter(is_read).collect()
    }

    /// How many times a leaf's dictionary in the first row group was read.
    pub(crate) fn dictionary_reads(&self, leaf: usize) -> f64 {
        let footer = footer(&self.file);
        let chunk = footer.row_group(0).column(leaf);
        let (start, end) = (chunk.dictionary_page_offset().unwrap() as u64, chunk.data_page_offset() as u64);
        self.bytes_in(start..end) as f64 / (end - start) as f64
    }

    /// How many bytes of a row group's pages were read.
    pub(crate) fn page_bytes(&self, group: usize) -> u64 {
        let chunks = footer(&self.file).row_group(group).columns().to_vec();
        chunks
            .iter()
            .map(|chunk| chunk.byte_range())
            .map(|(start, len)| self.bytes_in(start..start + len))
            .sum()
    }
}
