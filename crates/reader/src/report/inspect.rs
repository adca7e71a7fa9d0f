//! How a file is laid out, and how well each column's bounds would serve a lookup.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::{Poll, ready};

use arrow_schema::DataType;
use pagehop_base::{ArrowTypes, Fetched, Result, SharedBytes};
use pagehop_codec::Codec;
use pagehop_page_reader::{PageHeader, PageKind};
use pagehop_predicate::{Bounds, Key};

use crate::FileMetadata;
use crate::claims::{self, BoundsReader};
use crate::file::{Access, ChunkClaims, ChunkLayout};
use crate::schema::LeafColumn;

/// A page's header is looked for in so many bytes.
const HEADER_PEEK_BYTES: u64 = 16 << 10;
/// A smaller chunk has no page whose size is worth a read.
const MIN_PEEKED_CHUNK_BYTES: u64 = 100_000;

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
    /// The most rows in a data page, as far as the file tells.
    pub max_page_rows: u64,
    /// About how many bytes the largest data page of several rows has after decompression, as far as the file tells.
    pub max_page_bytes: u64,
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

/// Describes a file column by column, from its footer, its indexes and at most two page headers for each.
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
        let file = &*self.file;
        let leaf = self.next_leaf;
        let Some(descriptor) = file.leaves().get(leaf) else { return Poll::Ready(Ok(None)) };
        let chunks: Vec<_> = (0..file.group_count()).map(|group| file.chunk(group, leaf)).collect();
        let claimed = chunks.iter().flat_map(|chunk| [chunk.offset_index, chunk.column_index]);
        let indexes = ready!(fetched.get_all(claimed.map(|claim| file.checked_range(claim))));

        let column = LeafColumn::new(file, leaf, ArrowTypes::default())?;
        let bounds_reader = BoundsReader::new(file, &column);
        let mut layout = ColumnLayout {
            column: column.path.clone(),
            physical_type: descriptor.physical_type().to_string(),
            data_type: column.returned.clone(),
            codecs: BTreeSet::new(),
            encodings: BTreeSet::new(),
            bytes: 0,
            uncompressed_bytes: 0,
            dictionary_bytes: 0,
            pages: 0,
            max_page_rows: 0,
            max_page_bytes: 0,
            offset_indexes: 0,
            column_indexes: 0,
            bloom_filters: 0,
            damaged_indexes: 0,
            bounds_ignored: bounds_reader.bounds_ignored,
            lookup_share: 1.0,
        };
        let is_unindexed = |&group: &usize| indexes[2 * group].is_none();
        let largest =
            (0..chunks.len()).filter(is_unindexed).max_by_key(|&group| chunks[group].uncompressed_len);
        if let Some(group) = largest
            && chunks[group].uncompressed_len >= MIN_PEEKED_CHUNK_BYTES
            && let Ok(chunk) = ChunkLayout::new(file, &column, &chunks[group], file.group_row_count(group))
            && let Some(header) = ready!(first_data_page(&chunk, fetched))
        {
            // A header counts the elements of lists, so its share of them stands for its share of the rows.
            let rows = scaled(file.group_row_count(group), header.entries as u64, chunk.entries);
            layout.add_page(rows, header.uncompressed_len as u64);
        }
        let mut zones = Vec::new();
        for (group, (chunk, indexes)) in chunks.iter().zip(indexes.as_chunks().0).enumerate() {
            layout.add_footer_claims(chunk);
            let rows = file.group_row_count(group);
            if let Ok(checked) = ChunkLayout::new(file, &column, chunk, rows)
                && let Some(pages) = layout.add_pages(chunk, &checked, rows, &bounds_reader, indexes)
            {
                zones.extend(pages);
            } else {
                let bounds = bounds_reader.chunk_bounds(chunk, rows).unwrap_or(Bounds::UNKNOWN);
                zones.push(Zone { rows, bounds });
            }
        }
        layout.lookup_share = lookup_share(&zones);
        fetched.release_all();
        self.next_leaf += 1;
        Poll::Ready(Ok(Some(layout)))
    }
}

/// The header of a chunk's first data page, which stands for the others where no offset index lists them.
fn first_data_page(chunk: &ChunkLayout, fetched: &mut Fetched) -> Poll<Option<PageHeader>> {
    let first = ready!(header_at(chunk.bytes.start, chunk, fetched));
    let Some(dictionary) = first.filter(|header| header.kind == PageKind::Dictionary) else {
        return Poll::Ready(first);
    };
    let next_page = chunk.bytes.start + dictionary.header_len as u64 + dictionary.stored_len as u64;
    header_at(next_page, chunk, fetched)
}

/// The header of the dictionary or of the first data page.
///
/// `None` if no sound header is there. Reporting that is left to `verify`.
fn header_at(offset: u64, chunk: &ChunkLayout, fetched: &mut Fetched) -> Poll<Option<PageHeader>> {
    if offset >= chunk.bytes.end {
        return Poll::Ready(None);
    }
    let bytes = ready!(fetched.get(offset..chunk.bytes.end.min(offset + HEADER_PEEK_BYTES)));
    Poll::Ready(chunk.format.peek(&bytes, 0).ok().flatten())
}

/// `amount` times `part` over `whole`.
fn scaled(amount: u64, part: u64, whole: u64) -> u64 {
    (amount as f64 * part as f64 / whole.max(1) as f64) as u64
}

impl ColumnLayout {
    fn add_page(&mut self, rows: u64, uncompressed_bytes: u64) {
        self.max_page_rows = self.max_page_rows.max(rows);
        if rows > 1 {
            self.max_page_bytes = self.max_page_bytes.max(uncompressed_bytes);
        }
    }

    fn add_footer_claims(&mut self, chunk: &ChunkClaims) {
        if matches!(chunk.access, Access::Locked(_)) {
            self.bounds_ignored = Some("the column cannot be read with these encryption keys");
        }
        if let Some(number) = chunk.codec {
            self.codecs.insert(match Codec::from_number(number) {
                Ok(codec) => format!("{codec:?}"),
                Err(error) => error.to_string(),
            });
        }
        self.encodings.extend(chunk.encodings.iter().map(ToString::to_string));
        self.bytes = self.bytes.saturating_add(chunk.stored_len);
        self.uncompressed_bytes = self.uncompressed_bytes.saturating_add(chunk.uncompressed_len);
        if let Some(start @ 1..) = chunk.dictionary_offset
            && let Some(end) = chunk.data_offset
            && start < end
        {
            self.dictionary_bytes = self.dictionary_bytes.saturating_add((end - start) as u64);
        }
        self.bloom_filters += usize::from(chunk.bloom_filter.offset.is_some());
    }

    /// Counts a chunk's pages and indexes, and returns its pages if they have bounds.
    fn add_pages(
        &mut self,
        chunk: &ChunkClaims,
        layout: &ChunkLayout,
        rows: u64,
        bounds_reader: &BoundsReader,
        [offsets, bounds]: &[Option<SharedBytes>; 2],
    ) -> Option<Vec<Zone>> {
        let Some(locations) =
            offsets.as_ref().and_then(|bytes| claims::page_locations(bytes, layout, rows).ok())
        else {
            self.damaged_indexes += usize::from(offsets.is_some());
            self.pages = self.pages.saturating_add(chunk.page_counts.map_or(0, |counts| counts.all as u64));
            return None;
        };
        self.offset_indexes += 1;
        self.pages = self.pages.saturating_add(locations.pages().len() as u64);
        for page in locations.pages() {
            // An index has only stored sizes, so the chunk's rate of compression stands for the page's.
            let bytes = scaled(page.size, chunk.uncompressed_len, chunk.stored_len);
            self.add_page(page.rows.end - page.rows.start, bytes);
        }
        let Ok(bounds) = claims::page_bounds(bounds.as_ref()?, bounds_reader, chunk, &locations) else {
            self.damaged_indexes += 1;
            return None;
        };
        self.column_indexes += 1;
        let pages = locations.pages().iter().zip(bounds);
        Some(pages.map(|(page, bounds)| Zone { rows: page.rows.end - page.rows.start, bounds }).collect())
    }
}

/// Rows that are skipped together: a page, or a chunk that has no column index.
struct Zone {
    rows: u64,
    bounds: Bounds,
}

impl Zone {
    fn may_hold(&self, key: &Key) -> bool {
        self.bounds.may_hold_value
            && self.bounds.min.as_ref().is_none_or(|min| min <= key)
            && self.bounds.max.as_ref().is_none_or(|max| key <= max)
    }
}

/// Looks up a sample of the zones' own maxima and minima, and takes the greatest share of rows read.
fn lookup_share(zones: &[Zone]) -> f64 {
    const SAMPLES: usize = 64;
    let sample = zones.iter().step_by(zones.len().div_ceil(SAMPLES).max(1));
    let keys = sample.flat_map(|zone| [&zone.bounds.min, &zone.bounds.max]).flatten();
    let rows_read = |key| {
        let matching = zones.iter().filter(|zone| zone.may_hold(key));
        matching.map(|zone| zone.rows).sum::<u64>()
    };
    let Some(worst) = keys.map(rows_read).max() else { return 1.0 };
    let all_rows: u64 = zones.iter().map(|zone| zone.rows).sum();
    worst as f64 / all_rows.max(1) as f64
}
