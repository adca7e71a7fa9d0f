use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::{Poll, ready};

use arrow_schema::DataType;
use pagehop_page_reader::Fetched;
use pagehop_predicate::{Bounds, Key};

use crate::claims::{self, Believer};
use crate::file::{ChunkLayout, data_page_count};
use crate::schema::LeafColumn;
use crate::{FileMetadata, Result, ScanOptions};

/// How one leaf column is stored, over all row groups.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnLayout {
    /// The leaf's path.
    pub column: String,
    /// Parquet's name for the physical type.
    pub physical_type: String,
    /// The type that it is read as by default.
    pub data_type: DataType,
    /// Parquet's names for the codecs in use.
    pub codecs: BTreeSet<String>,
    /// Parquet's names for the encodings in use.
    pub encodings: BTreeSet<String>,
    /// Its size in the file.
    pub bytes: u64,
    /// Its size after decompression.
    pub uncompressed_bytes: u64,
    /// The size of its dictionaries in the file.
    pub dictionary_bytes: u64,
    /// How many data pages it has, as far as the file tells.
    pub pages: u64,
    /// How many of its chunks have a sound offset index.
    pub offset_indexes: usize,
    /// How many have a sound column index.
    pub column_indexes: usize,
    /// How many have a bloom filter.
    pub bloom_filters: usize,
    /// How many have an index that contradicts itself, and is ignored.
    pub damaged_indexes: usize,
    /// Why its minima and maxima are ignored, if they are.
    pub bounds_ignored: Option<&'static str>,
    /// The share of rows that bounds leave to be read for one value, at worst: near 0 if it is sorted.
    pub lookup_share: f64,
}

/// Describes a file column by column, from its footer and indexes.
pub struct Inspector {
    file: Arc<FileMetadata>,
    next_leaf: usize,
}

impl Inspector {
    /// Starts at the file's first column.
    pub fn new(file: Arc<FileMetadata>) -> Self {
        Self { file, next_leaf: 0 }
    }

    /// The next leaf column, or `None` after the last.
    pub fn next_column(&mut self, fetched: &mut Fetched) -> Poll<Result<Option<ColumnLayout>>> {
        let (file, leaf) = (&*self.file, self.next_leaf);
        let Some(descriptor) = file.parquet.file_metadata().schema_descr().columns().get(leaf) else {
            return Poll::Ready(Ok(None));
        };
        let chunks = || (0..file.group_count()).map(|group| file.chunk(group, leaf));
        let indexes = chunks().flat_map(|chunk| {
            [claims::offset_index_range(file, chunk), claims::column_index_range(file, chunk)]
        });
        if indexes.flatten().filter(|range| !fetched.require(range.clone())).count() > 0 {
            return Poll::Pending;
        }
        let column = LeafColumn::new(file, leaf, &ScanOptions::new())?;
        let believer = Believer::new(file, &column);
        let total = |size: fn(&_) -> i64| {
            chunks().fold(0, |total: u64, chunk| total.saturating_add(size(chunk).max(0) as u64))
        };
        let mut layout = ColumnLayout {
            column: column.path.clone(),
            physical_type: descriptor.physical_type().to_string(),
            data_type: column.returned.clone(),
            codecs: chunks().map(|chunk| format!("{:?}", chunk.compression_codec())).collect(),
            encodings: chunks()
                .flat_map(|chunk| chunk.encodings())
                .map(|encoding| encoding.to_string())
                .collect(),
            bytes: total(|chunk| chunk.compressed_size()),
            uncompressed_bytes: total(|chunk| chunk.uncompressed_size()),
            dictionary_bytes: total(|chunk| {
                chunk
                    .dictionary_page_offset()
                    .filter(|&at| at > 0)
                    .map_or(0, |at| chunk.data_page_offset().saturating_sub(at))
            }),
            pages: 0,
            offset_indexes: 0,
            column_indexes: 0,
            bloom_filters: chunks().filter(|chunk| chunk.bloom_filter_offset().is_some()).count(),
            damaged_indexes: 0,
            bounds_ignored: believer.doubt,
            lookup_share: 1.0,
        };
        let mut zones = Vec::new();
        for group in 0..file.group_count() {
            zones.extend(ready!(self.zones(group, &believer, &mut layout, fetched)));
        }
        layout.lookup_share = lookup_share(&zones);
        fetched.release_all();
        self.next_leaf += 1;
        Poll::Ready(Ok(Some(layout)))
    }

    /// The finest bounds that a chunk has, each with its row count.
    fn zones(
        &self,
        group: usize,
        believer: &Believer,
        layout: &mut ColumnLayout,
        fetched: &mut Fetched,
    ) -> Poll<Vec<(u64, Bounds)>> {
        let (file, chunk) = (&*self.file, self.file.chunk(group, self.next_leaf));
        let rows = file.group_rows(group).end - file.group_rows(group).start;
        let whole = vec![(rows, believer.chunk_bounds(chunk, rows).unwrap_or(Bounds::UNKNOWN))];
        let indexed =
            claims::offset_index_range(file, chunk).zip(ChunkLayout::new(file, group, self.next_leaf).ok());
        let locations = match indexed {
            Some((range, chunk)) => Some(claims::page_locations(&ready!(fetched.get(range)), &chunk, rows)),
            None => None,
        };
        let Some(Ok(locations)) = locations else {
            layout.damaged_indexes += usize::from(locations.is_some());
            layout.pages += data_page_count(chunk).unwrap_or(0) as u64;
            return Poll::Ready(whole);
        };
        layout.offset_indexes += 1;
        layout.pages += locations.pages().len() as u64;
        let Some(range) = claims::column_index_range(file, chunk) else { return Poll::Ready(whole) };
        let Ok(bounds) = claims::page_bounds(&ready!(fetched.get(range)), believer, chunk, &locations) else {
            layout.damaged_indexes += 1;
            return Poll::Ready(whole);
        };
        layout.column_indexes += 1;
        Poll::Ready(
            locations.pages().iter().map(|page| page.rows.end - page.rows.start).zip(bounds).collect(),
        )
    }
}

/// Looks up a sample of the zones' own maxima and minima, and takes the greatest share of rows read.
fn lookup_share(zones: &[(u64, Bounds)]) -> f64 {
    const SAMPLES: usize = 64;
    let rows_with = |key: &Key| {
        let admits = |bounds: &Bounds| {
            bounds.may_hold_value
                && bounds.min.as_ref().is_none_or(|min| min <= key)
                && bounds.max.as_ref().is_none_or(|max| key <= max)
        };
        zones.iter().filter(|(_, bounds)| admits(bounds)).map(|(rows, _)| rows).sum::<u64>()
    };
    let sample = zones.iter().step_by(zones.len().div_ceil(SAMPLES).max(1));
    let worst = sample.flat_map(|(_, bounds)| [&bounds.min, &bounds.max]).flatten().map(rows_with).max();
    worst.map_or(1.0, |rows| rows as f64 / zones.iter().map(|(rows, _)| rows).sum::<u64>().max(1) as f64)
}
