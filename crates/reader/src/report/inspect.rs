use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::{Poll, ready};

use arrow_schema::DataType;
use pagehop_base::{ArrowTypes, Fetched, Result, SharedBytes};
use pagehop_codec::Codec;
use pagehop_predicate::{Bounds, Key};

use crate::FileMetadata;
use crate::claims::{self, Believer};
use crate::file::{ChunkClaims, ChunkLayout};
use crate::schema::LeafColumn;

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
    /// The codecs in use.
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
        let Some(descriptor) = file.leaves().get(leaf) else { return Poll::Ready(Ok(None)) };
        let chunks: Vec<_> = (0..file.group_count()).map(|group| file.chunk(group, leaf)).collect();
        let places = chunks.iter().flat_map(|chunk| [chunk.offset_index, chunk.column_index]);
        let indexes = ready!(fetched.get_all(places.map(|place| file.checked_range(place))));

        let column = LeafColumn::new(file, leaf, ArrowTypes::default())?;
        let believer = Believer::new(file, &column);
        let total = |size: fn(&ChunkClaims) -> u64| chunks.iter().map(size).fold(0, u64::saturating_add);
        let codec_name = |number| {
            Codec::from_number(number).map_or_else(|fault| fault.to_string(), |codec| format!("{codec:?}"))
        };
        let mut layout = ColumnLayout {
            column: column.path.clone(),
            physical_type: descriptor.physical_type().to_string(),
            data_type: column.returned.clone(),
            codecs: chunks.iter().filter_map(|chunk| chunk.codec).map(codec_name).collect(),
            encodings: chunks.iter().flat_map(|chunk| &chunk.encodings).map(ToString::to_string).collect(),
            bytes: total(|chunk| chunk.stored_len),
            uncompressed_bytes: total(|chunk| chunk.uncompressed_len),
            dictionary_bytes: total(|chunk| match (chunk.dictionary_offset, chunk.data_offset) {
                (Some(start @ 1..), Some(end)) if start < end => (end - start) as u64,
                _ => 0,
            }),
            pages: 0,
            offset_indexes: 0,
            column_indexes: 0,
            bloom_filters: chunks.iter().filter(|chunk| chunk.bloom_filter.offset.is_some()).count(),
            damaged_indexes: 0,
            bounds_ignored: believer.doubt,
            lookup_share: 1.0,
        };
        let mut zones = Vec::new();
        for (group, (chunk, indexes)) in chunks.iter().zip(indexes.as_chunks().0).enumerate() {
            let rows = file.group_row_count(group);
            let pages = ChunkLayout::new(file, &column, chunk, rows)
                .ok()
                .and_then(|checked| layout.add_pages(chunk, &checked, rows, &believer, indexes));
            zones.extend(pages.unwrap_or_else(|| {
                vec![(rows, believer.chunk_bounds(chunk, rows).unwrap_or(Bounds::UNKNOWN))]
            }));
        }
        layout.lookup_share = lookup_share(&zones);
        fetched.release_all();
        self.next_leaf += 1;
        Poll::Ready(Ok(Some(layout)))
    }
}

impl ColumnLayout {
    /// Counts a chunk's pages and indexes, and returns each page's row count and bounds if it has any.
    fn add_pages(
        &mut self,
        chunk: &ChunkClaims,
        layout: &ChunkLayout,
        rows: u64,
        believer: &Believer,
        [offsets, bounds]: &[Option<SharedBytes>; 2],
    ) -> Option<Vec<(u64, Bounds)>> {
        let Some(locations) =
            offsets.as_ref().and_then(|bytes| claims::page_locations(bytes, layout, rows).ok())
        else {
            self.damaged_indexes += usize::from(offsets.is_some());
            self.pages = self.pages.saturating_add(chunk.page_counts.map_or(0, |counts| counts.all as u64));
            return None;
        };
        self.offset_indexes += 1;
        self.pages = self.pages.saturating_add(locations.pages().len() as u64);
        let bounds = claims::page_bounds(bounds.as_ref()?, believer, chunk, &locations);
        let bounds = bounds.inspect_err(|_| self.damaged_indexes += 1).ok()?;
        self.column_indexes += 1;
        Some(locations.pages().iter().map(|page| page.rows.end - page.rows.start).zip(bounds).collect())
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
