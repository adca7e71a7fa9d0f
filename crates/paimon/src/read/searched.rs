//! One sorted data file in which single keys are sought, and single rows are read.
//!
//! Its keys are read in blocks, which a binary search over their first keys asks for as it needs them. All that is
//! learned of the file goes into the storage's cache, so nothing here grows with use, and no file stays open.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use futures::FutureExt;
use futures::future::BoxFuture;
use pagehop_base::{Cache, Error, FileCache, Result, SkipReason, Strings, WHOLE_FILE};
use pagehop_dataset::{CachedRows, ScanContext, ShapedRows};
use pagehop_merge::{FoundVersion, KeyBlock, KeySearch, Rules, SortKey};
use pagehop_row_ranges::{FileRow, RowRanges, RowSelection};
use roaring::RoaringTreemap;

use super::deletion_vector::{deleted_rows, vector_cache};
use super::file::{DataFileTask, OpenedFile, WantedRows};
use super::merge::KeyLayout;
use super::shapes::FileShape;
use super::{Purpose, Shapes};
use crate::data_file::StoredFile;
use crate::error::ErrorLocation;

/// Decoding so many keys takes about as long as starting a scan.
const BLOCK_ROWS: u64 = 1024;

/// How the files of one table are read for one query.
pub(crate) struct FileSearch {
    pub(crate) keys: KeySearch,
    layout: KeyLayout,
    shapes: Shapes,
    /// What is read of a record that is found.
    values: Arc<FileShape>,
    cache: Cache,
}

impl FileSearch {
    /// `shapes` are those of a query without a filter, and `values` is one of them.
    pub(crate) fn new(shapes: Shapes, values: Arc<FileShape>, rules: &Rules, cache: Cache) -> Result<Self> {
        let layout = KeyLayout::of(&values.schema, rules);
        let key_shape = shapes.get(Purpose::Keys { strings: Strings::Utf8, has_sequence_numbers: false })?;
        let (key_types, sequence_types) = layout.types(&key_shape);
        Ok(Self { keys: KeySearch::new(rules, &key_types, &sequence_types)?, layout, shapes, values, cache })
    }
}

pub(crate) struct SearchedFile {
    pub(crate) stored: Arc<StoredFile>,
    has_sequence_numbers: bool,
    cache: FileCache,
    /// That of its deletion vector, whose name takes long to hash.
    vector_cache: Option<FileCache>,
}

/// The first key of each block, as far as the blocks have ever been read.
struct Fences(Box<[OnceLock<SortKey<'static>>]>);

impl SearchedFile {
    /// `owner` stands for the query and the schema. Files with the same name and owner share what is cached.
    pub(crate) fn new(
        stored: Arc<StoredFile>,
        has_sequence_numbers: bool,
        cache: &Cache,
        owner: u64,
    ) -> Self {
        let file_cache = cache.for_file((owner, stored.location().as_str(), has_sequence_numbers));
        let vector_cache = stored.vector.as_ref().map(|vector| vector_cache(vector, &stored, cache));
        Self { stored, has_sequence_numbers, cache: file_cache, vector_cache }
    }

    /// The record with this key, unless the deletion vector hides it.
    pub(crate) async fn find(
        &self,
        key: &SortKey<'_>,
        search: &FileSearch,
        context: &ScanContext,
    ) -> Result<Option<FoundVersion>> {
        if self.stored.rows == 0 {
            return Ok(None);
        }
        let fences = self.fences(search, context).await?;
        let mut candidates = 0..fences.0.len();
        while candidates.len() > 1 {
            let middle = candidates.start.midpoint(candidates.end);
            let fence = match fences.0[middle].get() {
                Some(fence) => fence,
                None => {
                    let block = self.block(middle, search, context).await?;
                    let first = middle as u64 * BLOCK_ROWS - self.rows_of_block(middle).start;
                    fences.0[middle].get_or_init(|| block.key(first as usize).into_owned())
                }
            };
            if fence <= key {
                candidates.start = middle;
            } else {
                candidates.end = middle;
            }
        }

        let block = self.block(candidates.start, search, context).await?;
        let Some(index) = block.find(key) else { return Ok(None) };
        let row = self.rows_of_block(candidates.start).start + index as u64;
        if self.is_deleted(row, context).await? {
            return Ok(None);
        }
        let file_sequence_number = *self.stored.sequence_numbers.start();
        Ok(Some(FoundVersion { block, index, row, level: self.stored.level, file_sequence_number }))
    }

    async fn fences(&self, search: &FileSearch, context: &ScanContext) -> Result<Arc<Fences>> {
        if let Some(fences) = self.cache.get(WHOLE_FILE) {
            return Ok(fences);
        }
        let blocks = self.stored.rows.div_ceil(BLOCK_ROWS);
        // Every search starts with this block. Reading it checks the manifest's row count, which sizes the fences.
        self.block(blocks as usize / 2, search, context).await?;
        let fences = Arc::new(Fences((0..blocks).map(|_| OnceLock::new()).collect()));
        // As much again is allowed for the bytes of keys that are not integers.
        self.cache.put(WHOLE_FILE, fences.clone(), 2 * size_of_val(&*fences.0));
        Ok(fences)
    }

    async fn block(
        &self,
        number: usize,
        search: &FileSearch,
        context: &ScanContext,
    ) -> Result<Arc<KeyBlock>> {
        let slot = (number as u64, 0);
        if let Some(block) = self.cache.get(slot) {
            return Ok(block);
        }
        let rows = self.rows_of_block(number);
        let block = Arc::new(self.read_block(rows, search, context).await?);
        self.cache.put(slot, block.clone(), block.memory_len());
        Ok(block)
    }

    /// A block has a row of each neighbour too, so that a key which is repeated across its edge is noticed.
    fn rows_of_block(&self, number: usize) -> Range<u64> {
        let start = number as u64 * BLOCK_ROWS;
        start.saturating_sub(1)..self.stored.rows.min(start + BLOCK_ROWS + 1)
    }

    // What reads files is boxed, which keeps the futures of lookups that need none small.

    fn read_block<'a>(
        &'a self,
        rows: Range<u64>,
        search: &'a FileSearch,
        context: &'a ScanContext,
    ) -> BoxFuture<'a, Result<KeyBlock>> {
        let read = async move {
            let has_sequence_numbers = self.has_sequence_numbers;
            let shape = search.shapes.get(Purpose::Keys { strings: Strings::Utf8, has_sequence_numbers })?;
            let opened = self.open(&shape, (FileRow(rows.start)..FileRow(rows.end)).into(), context).await?;
            let batches = all_batches(opened, context).await?;
            let batch = concat_batches(shape.arrow(), &batches).map_err(Error::from_arrow)?;
            let keys = search.layout.records(&batch, &self.stored);
            search.keys.block(keys, has_sequence_numbers).at(&self.stored.location())
        };
        read.boxed()
    }

    async fn is_deleted(&self, row: u64, context: &ScanContext) -> Result<bool> {
        let Some(cache) = &self.vector_cache else { return Ok(false) };
        if let Some(deleted) = cache.get::<RoaringTreemap>(WHOLE_FILE) {
            return Ok(deleted.contains(row));
        }
        let deleted = deleted_rows(&self.stored, &context.files).boxed().await?;
        Ok(deleted.contains(row))
    }

    /// The values of these `rows`, which rise.
    pub(crate) async fn values(
        &self,
        rows: &[u64],
        search: &FileSearch,
        context: &ScanContext,
    ) -> Result<Vec<RecordBatch>> {
        if let Some(cached) = self.cache.get::<ShapedRows>(WHOLE_FILE)
            && let Some(batches) = cached.take(rows, &search.cache, context.files.account().cache())
        {
            return Ok(batches);
        }
        let read = async {
            let ranges = rows.iter().map(|&row| FileRow(row)..FileRow(row + 1)).collect();
            let opened = self.open(&search.values, ranges, context).await?;
            if let Some(cached) = opened.shaped.cached_rows() {
                let len = cached.memory_len();
                self.cache.put(WHOLE_FILE, Arc::new(cached), len);
            }
            all_batches(opened, context).await
        };
        read.boxed().await
    }

    async fn open(
        &self,
        shape: &Arc<FileShape>,
        rows: RowRanges<FileRow>,
        context: &ScanContext,
    ) -> Result<OpenedFile> {
        let mut selection = RowSelection::default();
        selection.keep(rows, SkipReason::Ranges);
        let rows = WantedRows::OfPass { selection, uncounted: &[] };
        let task = DataFileTask { file: self.stored.clone(), shape: shape.clone(), rows, limit: None };
        task.open(&context.files).await
    }
}

async fn all_batches(opened: OpenedFile, context: &ScanContext) -> Result<Vec<RecordBatch>> {
    // The same file is opened for one block after another, and would count the same rows each time.
    let mut scan = opened.scan(None, context)?.not_counting_rows(&[SkipReason::Ranges]);
    let mut batches = Vec::new();
    while let Some(batch) = scan.next_batch().await? {
        batches.push(batch);
    }
    Ok(batches)
}
