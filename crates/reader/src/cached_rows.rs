//! Reading single rows out of cached pages, with no plan and no reading.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use pagehop_base::{Cache, CacheAccount, FileCache, FileId};
use pagehop_decode::{DataPage, Dictionary, Scratch, WantedRows};
use pagehop_read_plan::PageLocations;
use pagehop_row_ranges::{GroupRow, Mask};

use crate::binding::ScanColumn;
use crate::cache::{CachedPage, ChunkId};
use crate::read::{LearnedPages, assemble, collector};
use crate::schema::LeafBatch;
use crate::{Binding, FileMetadata};

thread_local! {
    /// Making one takes longer than reading a row.
    static SCRATCH: RefCell<Option<Scratch>> = const { RefCell::new(None) };
}

/// Reads rows of one file, as far as a scan has left their pages decompressed in the cache.
///
/// It fails without a cause. A scan of the same rows then either fills the cache or tells what is wrong.
pub struct CachedRows {
    binding: Arc<Binding>,
    file: FileId,
    row_groups: Vec<Range<u64>>,
}

/// The rows that are wanted of one row group.
#[derive(Clone, Copy)]
struct GroupRows<'a> {
    group: usize,
    /// The position in the file of the row group's first row.
    start: u64,
    /// Positions in the file.
    rows: &'a [u64],
}

/// The working memory and the counts of one call.
struct RowReader<'a> {
    cache: &'a FileCache,
    scratch: &'a mut Scratch,
    one_row: Mask,
    hits: u64,
}

impl CachedRows {
    /// `None` if `binding` has a filter, or does not believe indexes.
    pub fn new(metadata: &FileMetadata, binding: Arc<Binding>, file: FileId) -> Option<Self> {
        if !binding.stages.is_empty() || !binding.use_indexes {
            return None;
        }
        Some(Self { binding, file, row_groups: metadata.row_groups().collect() })
    }

    /// About how much memory it takes, without the binding.
    pub fn memory_len(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.row_groups[..])
    }

    /// The `rows` at these positions in the file, which rise, as a batch for each row group that has some.
    pub fn take(&self, rows: &[u64], cache: &Cache, account: &CacheAccount) -> Option<Vec<RecordBatch>> {
        debug_assert!(rows.is_sorted_by(|row, next| row < next));
        let cache = &cache.for_id(self.file);
        SCRATCH.with_borrow_mut(|scratch| {
            let scratch = scratch.get_or_insert_with(|| Scratch::new(self.binding.cpu));
            let mut reader = RowReader { cache, scratch, one_row: Mask::filled(true, 1), hits: 0 };
            let batches = self.take_by_group(rows, &mut reader)?;
            account.count_hits(reader.hits);
            Some(batches)
        })
    }

    fn take_by_group(&self, mut rows: &[u64], reader: &mut RowReader) -> Option<Vec<RecordBatch>> {
        let mut batches = Vec::new();
        while let Some(&first) = rows.first() {
            let group = self.row_groups.partition_point(|group| group.end <= first);
            let Range { start, end } = *self.row_groups.get(group)?;
            let in_group = rows.split_off(..rows.partition_point(|&row| row < end))?;

            let mut leaves = Vec::with_capacity(self.binding.columns.len());
            for column in &self.binding.columns {
                leaves.push(reader.leaf(
                    &self.binding,
                    column,
                    GroupRows { group, start, rows: in_group },
                )?);
            }
            let row_numbers = || in_group.iter().map(|&row| row as i64).collect();
            batches.push(assemble(&self.binding, &leaves, in_group.len(), row_numbers).ok()?);
        }
        Some(batches)
    }
}

impl RowReader<'_> {
    fn leaf(&mut self, binding: &Binding, column: &ScanColumn, wanted: GroupRows) -> Option<LeafBatch> {
        let chunk = ChunkId::new(wanted.group, column.stored.index);
        let locations = KnownPages::of(self.cache, chunk)?;
        let mut collector = collector(binding, &column.stored, column.is_nested).ok()?;
        let mut has_dictionary = false;
        let mut current: Option<(Arc<CachedPage>, DataPage)> = None;
        for &row in wanted.rows {
            let row = GroupRow(row - wanted.start);
            if current.as_ref().is_none_or(|(_, page)| page.rows().end <= row) {
                current = Some(self.page_of(row, chunk, locations.get(), column)?);
            }
            let (cached, page) = current.as_mut()?;
            if page.is_coded() && !has_dictionary {
                let slot = chunk.page_slot(locations.get().first_page_start());
                collector.set_dictionary(&*self.cache.get::<Dictionary>(slot)?).ok()?;
                has_dictionary = true;
                self.hits += 1;
            }
            collector.seek(page, row, &cached.seek_table, self.scratch).ok()?;
            collector.collect(page, WantedRows { first: row, mask: &self.one_row }, self.scratch).ok()?;
        }
        collector.finish().ok()
    }

    fn page_of(
        &mut self,
        row: GroupRow,
        chunk: ChunkId,
        locations: &PageLocations,
        column: &ScanColumn,
    ) -> Option<(Arc<CachedPage>, DataPage)> {
        let entry = locations.page_of(row);
        if !entry.rows.contains(&row) {
            return None;
        }
        let cached = self.cache.get::<CachedPage>(chunk.page_slot(locations.chunk_start() + entry.offset))?;
        if cached.page.is_compressed() || cached.page.header().total_len() as u64 != entry.size {
            return None;
        }
        let leaf = &column.stored.leaf;
        let page =
            DataPage::new(cached.page.clone(), entry.ordinal, entry.rows.start, leaf, self.scratch).ok()?;
        if page.rows_touched() != entry.rows {
            return None;
        }
        self.hits += 1;
        Some((cached, page))
    }
}

/// Where the cache knows a chunk's pages to be.
enum KnownPages {
    Indexed(Arc<PageLocations>),
    Learned(Arc<LearnedPages>),
}

impl KnownPages {
    fn of(cache: &FileCache, chunk: ChunkId) -> Option<Self> {
        match cache.get(chunk.slot()) {
            Some(index) => Some(Self::Indexed(index)),
            None => cache.get(chunk.slot()).map(Self::Learned),
        }
    }

    fn get(&self) -> &PageLocations {
        match self {
            Self::Indexed(index) => index,
            Self::Learned(learned) => &learned.locations,
        }
    }
}
