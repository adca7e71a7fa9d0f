//! The floor: reading the pages that hold wanted rows and decompressing them whole with the usual
//! libraries, and nothing else.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use pagehop::{ParquetFile, Source};
use pagehop_page_reader::PageHeader;
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaDataReader;

use super::Pagehop;

/// The pages that a workload needs.
pub struct Floor {
    file: File,
    pages: Vec<(u64, PageHeader, Compression)>,
}

struct Recording(File, Mutex<Vec<Range<u64>>>);

impl Source for Recording {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.1.lock().expect("no reader panics").push(offset..offset + buffer.len() as u64);
        self.0.read_exact_at(buffer, offset)
    }
}

impl Floor {
    /// Takes the pages whose ends `scan` reads, which must be V1 pages with short headers.
    pub fn of(scan: &Pagehop) -> Result<Self> {
        let source = Arc::new(Recording(File::open(scan.path)?, Mutex::default()));
        ParquetFile::from_source("floor", source.clone())?
            .scan(&scan.options)?
            .try_for_each(|batch| batch.map(drop))?;
        let (file, reads) = (File::open(scan.path)?, source.1.lock().expect("no reader panics"));
        let mut pages = Vec::new();
        for chunk in ParquetMetaDataReader::new()
            .parse_and_finish(&file)?
            .row_groups()
            .iter()
            .flat_map(|group| group.columns())
        {
            let (mut offset, len) = chunk.byte_range();
            let (end, mut peek) = (offset + len, [0; 1024]);
            while offset < end {
                file.read_exact_at(&mut peek, offset)?;
                let header = PageHeader::peek(&peek)?.context("a page header is too long")?;
                let next = offset + header.total_len() as u64;
                pages.extend(reads.iter().any(|read| read.contains(&(next - 1))).then_some((
                    offset,
                    header,
                    chunk.compression(),
                )));
                offset = next;
            }
        }
        Ok(Self { file, pages })
    }

    /// Reads and decompresses the pages, into buffers that are ready beforehand.
    pub fn time(&self) -> Result<Duration> {
        let longest = self
            .pages
            .iter()
            .map(|(_, header, _)| header.total_len().max(header.uncompressed_len))
            .max()
            .unwrap_or(0);
        let (mut stored, mut plain, mut zstd) =
            (vec![1; longest], vec![1; longest], zstd_safe::DCtx::create());
        let started = Instant::now();
        for (offset, header, codec) in &self.pages {
            self.file.read_exact_at(&mut stored[..header.total_len()], *offset)?;
            let (body, plain) =
                (&stored[header.header_len..header.total_len()], &mut plain[..header.uncompressed_len]);
            match codec {
                Compression::SNAPPY => snap::raw::Decoder::new().decompress(body, plain)?,
                Compression::ZSTD(_) => {
                    zstd.decompress(plain, body).map_err(|code| anyhow!(zstd_safe::get_error_name(code)))?
                }
                _ => 0,
            };
        }
        Ok(started.elapsed())
    }
}
