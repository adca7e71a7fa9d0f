//! Checking every claim that a scan might rely on against the pages themselves.

use std::sync::Arc;
use std::task::{Poll, ready};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use pagehop_base::{ArrowTypes, Error, Fetched, Result};
use pagehop_decode::{Collector, Cpu, DataPage, Dictionary, Leaf, Physical, Scratch, WantedRows};
use pagehop_predicate::{Bounds, Domain, Key};
use pagehop_read_plan::PageLocations;
use pagehop_row_ranges::{GroupRow, Mask};
use parquet::bloom_filter::Sbbf;

use crate::FileMetadata;
use crate::claims::{self, Believer, BloomFilter, ColumnIndexFault};
use crate::file::ChunkLayout;
use crate::read::Sequence;
use crate::schema::LeafColumn;

/// Rows decoded at once.
const STEP: u64 = 8192;

/// Reads a file chunk by chunk, and compares indexes, statistics and checksums with what is there.
pub struct Verifier {
    file: Arc<FileMetadata>,
    cpu: Cpu,
    scratch: Scratch,
    /// Counted through all row groups.
    next_chunk: usize,
    check: Option<ChunkCheck>,
}

impl Verifier {
    /// Starts at the file's first column chunk.
    pub fn new(file: Arc<FileMetadata>) -> Result<Self> {
        let cpu = Cpu::from_environment().map_err(Error::invalid)?;
        Ok(Self { file, cpu, scratch: Scratch::new(cpu), next_chunk: 0, check: None })
    }

    /// The faults of the next column chunk, one of each kind at most, or `None` after the last.
    pub fn next_chunk(&mut self, fetched: &mut Fetched) -> Poll<Option<Vec<Error>>> {
        let leaves = self.file.leaves();
        if self.next_chunk == self.file.group_count() * leaves.len() {
            return Poll::Ready(None);
        }
        let (group, leaf) = (self.next_chunk / leaves.len(), self.next_chunk % leaves.len());
        let path = leaves[leaf].path().string();
        let fatal = ready!(self.check_chunk(group, leaf, fetched)).err();
        let faults = self.check.take().map(|check| check.faults).unwrap_or_default();
        fetched.release_all();
        self.next_chunk += 1;
        Poll::Ready(Some(
            faults.into_iter().chain(fatal).map(|fault| fault.in_row_group(group).in_column(&path)).collect(),
        ))
    }

    fn check_chunk(&mut self, group: usize, leaf: usize, fetched: &mut Fetched) -> Poll<Result<()>> {
        let check = match &mut self.check {
            _ if self.file.group_rows(group).is_empty() => return Poll::Ready(Ok(())),
            Some(check) => check,
            empty => empty.insert(ready!(ChunkCheck::new(&self.file, group, leaf, self.cpu, fetched))?),
        };
        loop {
            let ordinal = check.sequence.ordinal;
            if !ready!(check.next_page(fetched, &mut self.scratch)).map_err(|error| error.in_page(ordinal))? {
                check.finish();
                return Poll::Ready(Ok(()));
            }
        }
    }
}

/// One chunk's claims. Each is dropped once it has been found false, so it is reported once.
struct ChunkCheck {
    column: LeafColumn,
    layout: ChunkLayout,
    sequence: Sequence,
    dictionary: Option<Dictionary>,
    /// Gives values in their stored form.
    collector: Collector,
    chunk_bounds: Option<Bounds>,
    locations: Option<PageLocations>,
    page_bounds: Option<Vec<Bounds>>,
    bloom_filter: Option<Sbbf>,
    claims_all_coded: bool,
    faults: Vec<Error>,
}

impl ChunkCheck {
    fn new(
        file: &FileMetadata,
        group: usize,
        leaf: usize,
        cpu: Cpu,
        fetched: &mut Fetched,
    ) -> Poll<Result<Self>> {
        let (chunk, column) = (&file.chunk(group, leaf), LeafColumn::new(file, leaf, ArrowTypes::default())?);
        let (believer, rows) = (Believer::new(file, &column), file.group_row_count(group));
        let layout = ChunkLayout::new(file, &column, chunk, rows)?;
        let bloom_blocks = ready!(BloomFilter::find(file, chunk, fetched)).map(|filter| filter.blocks());
        let indexes = fetched.get_all([
            file.checked_range(chunk.offset_index),
            file.checked_range(chunk.column_index),
            bloom_blocks,
        ]);
        let [offsets, bounds, bloom_blocks] = ready!(indexes).try_into().unwrap_or_default();

        let mut faults = Vec::new();
        let chunk_bounds = believer.chunk_bounds(chunk, rows);
        let unusable = [
            (chunk_bounds.is_none(), "the statistics contradict themselves"),
            (
                offsets.is_none() && chunk.offset_index.offset.is_some(),
                "the offset index lies outside the file",
            ),
            (
                bounds.is_none() && chunk.column_index.offset.is_some(),
                "the column index lies outside the file",
            ),
            (
                bloom_blocks.is_none() && chunk.bloom_filter.offset.is_some(),
                "the bloom filter cannot be read",
            ),
        ];
        faults
            .extend(unusable.into_iter().filter(|(holds, _)| *holds).map(|(_, cause)| Error::corrupt(cause)));
        let locations = offsets.and_then(|bytes| {
            claims::page_locations(&bytes, &layout, rows)
                .map_err(|cause| faults.push(Error::corrupt(cause)))
                .ok()
        });
        let page_bounds = bounds.zip(locations.as_ref()).and_then(|(bytes, locations)| {
            claims::page_bounds(&bytes, &believer, chunk, locations)
                .map_err(|fault| faults.push(describe(&fault)))
                .ok()
        });
        let data_type = match column.leaf.physical {
            Physical::Boolean => DataType::Boolean,
            physical => {
                physical.width().map_or(DataType::BinaryView, |width| DataType::FixedSizeBinary(width as i32))
            }
        };
        Poll::Ready(Ok(Self {
            sequence: Sequence::new(&layout, GroupRow(rows)),
            dictionary: None,
            collector: Collector::new(cpu, Leaf { data_type, slot_definition: 0, ..column.leaf.clone() })?,
            bloom_filter: bloom_blocks.map(|blocks| Sbbf::new(&blocks)),
            claims_all_coded: layout.is_all_coded(),
            column,
            layout,
            chunk_bounds,
            locations,
            page_bounds,
            faults,
        }))
    }

    /// False at the chunk's end.
    fn next_page(&mut self, fetched: &mut Fetched, scratch: &mut Scratch) -> Poll<Result<bool>> {
        let Some(header) = ready!(self.sequence.peek(fetched))? else { return Poll::Ready(Ok(false)) };
        if !header.is_data() {
            let page = ready!(self.sequence.read_dictionary(fetched))?;
            self.dictionary = Some(Dictionary::new(page, self.column.leaf.physical, false)?);
            return Poll::Ready(Ok(true));
        }
        let offset = self.sequence.position() - self.layout.bytes.start;
        let mut page = ready!(self.sequence.read_data(&self.column.leaf, fetched, scratch))?;
        self.check_place(&page, offset);
        let rows = page.rows_touched();
        for first in (rows.start.0..rows.end.0).step_by(STEP as usize).map(GroupRow) {
            let mask = Mask::filled(true, STEP.min(rows.end - first) as usize);
            self.collector.collect(
                &mut page,
                self.dictionary.as_ref(),
                WantedRows { first, mask: &mask },
                scratch,
            )?;
            let (values, _) = self.collector.finish()?;
            (0..values.len())
                .for_each(|index| self.check_value(stored_value(&values, index), page.ordinal()));
        }
        Poll::Ready(Ok(true))
    }

    fn report(&mut self, cause: impl std::fmt::Display, ordinal: usize) {
        self.faults.push(Error::in_page(Error::corrupt(cause), ordinal));
    }

    fn check_place(&mut self, page: &DataPage, offset: u64) {
        let (ordinal, actual) =
            (page.ordinal(), (offset, page.header().total_len() as u64, page.rows_touched()));
        let is_as_listed = |locations: &PageLocations| {
            let entry = locations.pages().get(ordinal);
            entry.is_some_and(|entry| (entry.offset, entry.size, entry.rows.clone()) == actual)
                && page.rows() == actual.2
        };
        if self.locations.take_if(|locations| !is_as_listed(locations)).is_some() {
            self.page_bounds = None;
            self.report("the offset index is wrong about the page's place, size or rows", ordinal);
        }
        if self.claims_all_coded && !page.is_coded() {
            self.claims_all_coded = false;
            self.report("the encoding statistics claim that every page uses the dictionary", ordinal);
        }
    }

    fn check_value(&mut self, stored: Option<&[u8]>, ordinal: usize) {
        let key = stored.map(|stored| claims::key_of(&self.column, stored));
        let is_nan = self.column.domain == Domain::Float && key == Some(Some(Key::float(f64::NAN)));
        let denial = |bounds: &Bounds| match &key {
            None => (!bounds.may_hold_null).then_some("a null"),
            Some(_) if is_nan => (!bounds.may_hold_nan).then_some("a NaN"),
            Some(_) if !bounds.may_hold_value => Some("a value that is not null"),
            Some(key) if key.is_some() && *key < bounds.min => Some("a value below the minimum"),
            Some(key) => (bounds.max.is_some() && *key > bounds.max).then_some("a value above the maximum"),
        };
        if let Some(found) = self.chunk_bounds.as_ref().and_then(denial) {
            self.chunk_bounds = None;
            self.report(format!("the chunk's statistics are wrong: the page holds {found}"), ordinal);
        }
        if let Some(found) = self.page_bounds.as_ref().and_then(|bounds| denial(&bounds[ordinal])) {
            self.page_bounds = None;
            self.report(format!("the column index is wrong: the page holds {found}"), ordinal);
        }
        let is_probed = !matches!(self.column.leaf.physical, Physical::Boolean | Physical::Int96) && !is_nan;
        if self
            .bloom_filter
            .take_if(|filter| is_probed && stored.is_some_and(|stored| !filter.check(stored)))
            .is_some()
        {
            self.report("the bloom filter is wrong: it lacks a value of the page", ordinal);
        }
    }

    fn finish(&mut self) {
        if self.locations.as_ref().is_some_and(|locations| locations.pages().len() != self.sequence.ordinal) {
            self.faults.push(Error::corrupt("the offset index lists more pages than the chunk has"));
        }
    }
}

fn describe(fault: &ColumnIndexFault) -> Error {
    match fault {
        ColumnIndexFault::PageCount => {
            Error::corrupt("the offset index and the column index list different pages")
        }
        ColumnIndexFault::Undecodable => Error::corrupt("the column index cannot be decoded"),
        ColumnIndexFault::Contradiction(page) => {
            Error::in_page(Error::corrupt("the column index contradicts itself"), *page)
        }
    }
}

fn stored_value(values: &dyn Array, index: usize) -> Option<&[u8]> {
    values.is_valid(index).then(|| match values.data_type() {
        DataType::Boolean => std::slice::from_ref(if values.as_boolean().value(index) { &1 } else { &0 }),
        DataType::BinaryView => values.as_binary_view().value(index),
        _ => values.as_fixed_size_binary().value(index),
    })
}
