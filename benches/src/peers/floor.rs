//! The floor: reading the pages that hold wanted rows and decompressing them whole with the usual
//! libraries, and nothing else.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use pagehop::{ParquetFile, Source};
use pagehop_bench_worker::PreparedScan;
use pagehop_page_reader::PageHeader;
use parquet::basic::Compression;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};

/// The pages that a workload needs.
pub(crate) struct Floor {
    file: File,
    pages: Vec<Page>,
}

struct Page {
    offset: u64,
    header: PageHeader,
    codec: Compression,
}

impl Floor {
    /// Takes the pages whose ends `scan` reads, which must be V1 pages with short headers.
    pub(crate) fn of(scan: &PreparedScan) -> Result<Self> {
        let reads = ranges_read_by(scan)?;
        let file = File::open(scan.location())?;
        let footer = ParquetMetaDataReader::new().parse_and_finish(&file)?;
        let mut pages = Vec::new();
        for group in footer.row_groups() {
            for chunk in group.columns() {
                pages.extend(pages_of(&file, chunk)?);
            }
        }
        pages.retain(|page| {
            let last_byte = page.offset + page.header.total_len() as u64 - 1;
            reads.iter().any(|read| read.contains(&last_byte))
        });
        Ok(Self { file, pages })
    }

    /// Reads and decompresses the pages, into buffers that are ready beforehand.
    pub(crate) fn time(&self) -> Result<Duration> {
        let lens = self.pages.iter().map(|page| page.header.total_len().max(page.header.uncompressed_len));
        let longest = lens.max().unwrap_or(0);
        // Not zeros, which the system would map only once the clock runs.
        let mut stored = vec![1; longest];
        let mut plain = vec![1; longest];
        let mut zstd = zstd_safe::DCtx::create();

        let started = Instant::now();
        for Page { offset, header, codec } in &self.pages {
            self.file.read_exact_at(&mut stored[..header.total_len()], *offset)?;
            let body = &stored[header.header_len..header.total_len()];
            let plain = &mut plain[..header.uncompressed_len];
            match codec {
                Compression::SNAPPY => {
                    snap::raw::Decoder::new().decompress(body, plain)?;
                }
                Compression::ZSTD(_) => {
                    zstd.decompress(plain, body).map_err(|code| anyhow!(zstd_safe::get_error_name(code)))?;
                }
                _ => {}
            }
        }
        Ok(started.elapsed())
    }
}

fn pages_of(file: &File, chunk: &ColumnChunkMetaData) -> Result<Vec<Page>> {
    let (start, len) = chunk.byte_range();
    let mut pages = Vec::new();
    let mut header_bytes = [0; 1024];
    let mut offset = start;
    while offset < start + len {
        file.read_exact_at(&mut header_bytes, offset)?;
        let header = PageHeader::peek(&header_bytes)?.context("a page header is too long")?;
        let page_len = header.total_len() as u64;
        pages.push(Page { offset, header, codec: chunk.compression() });
        offset += page_len;
    }
    Ok(pages)
}

fn ranges_read_by(scan: &PreparedScan) -> Result<Vec<Range<u64>>> {
    let source = Arc::new(RecordingFile { file: File::open(scan.location())?, reads: Mutex::default() });
    for batch in ParquetFile::from_source("floor", source.clone())?.scan(scan.options())? {
        batch?;
    }
    Ok(source.reads.lock().expect("no reader panics").clone())
}

struct RecordingFile {
    file: File,
    reads: Mutex<Vec<Range<u64>>>,
}

impl Source for RecordingFile {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.reads.lock().expect("no reader panics").push(offset..offset + buffer.len() as u64);
        self.file.read_exact_at(buffer, offset)
    }
}
