//! Checking every claim that a scan might rely on against the pages themselves.

use std::sync::Arc;
use std::task::{Poll, ready};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use pagehop_base::{ArrowTypes, Budget, Error, Fetched, Result};
use pagehop_decode::{Collector, Cpu, DataPage, Dictionary, Leaf, Measurer, Physical, Scratch, WantedRows};
use pagehop_predicate::{Bounds, Domain, Key};
use pagehop_read_plan::PageLocations;
use pagehop_row_ranges::{GroupRow, Mask};
use parquet::bloom_filter::Sbbf;

use crate::claims::{self, BloomFilter, BoundsReader, ColumnIndexError};
use crate::file::{ChunkLayout, FileMetadata};
use crate::read::Sequence;
use crate::schema::LeafColumn;

/// Reads a file chunk by chunk, and compares indexes, statistics and checksums with what is there.
pub struct Verifier {
    file: Arc<FileMetadata>,
    cpu: Cpu,
    scratch: Scratch,
    /// Counted through all row groups.
    next_chunk: usize,
    /// The check of that chunk, once it has begun.
    check: Option<ChunkCheck>,
}

impl Verifier {
    /// Starts at the file's first column chunk.
    pub fn new(file: Arc<FileMetadata>) -> Result<Self> {
        let cpu = Cpu::from_environment().map_err(Error::invalid)?;
        Ok(Self { file, cpu, scratch: Scratch::new(cpu), next_chunk: 0, check: None })
    }

    /// What is wrong with the next column chunk, one error of each kind at most, or `None` after the last.
    pub fn next_chunk(&mut self, fetched: &mut Fetched) -> Poll<Option<Vec<Error>>> {
        let leaves = self.file.leaves();
        if self.next_chunk == self.file.group_count() * leaves.len() {
            return Poll::Ready(None);
        }
        let group = self.next_chunk / leaves.len();
        let leaf = self.next_chunk % leaves.len();
        let path = leaves[leaf].path().string();

        let outcome = ready!(self.check_chunk(group, leaf, fetched));
        let mut errors = self.check.take().map(|check| check.errors).unwrap_or_default();
        if let Err(fatal) = outcome {
            errors.push(fatal);
        }
        fetched.release_all();
        self.next_chunk += 1;
        let mut errors: Vec<_> =
            errors.into_iter().map(|error| error.in_row_group(group).in_column(&path)).collect();
        if leaf == 0
            && let Some(claimed) = self.file.overruled_row_count(group)
        {
            let rows = self.file.group_row_count(group);
            let cause = format!("the row group claims {claimed} rows, but its column chunks have {rows}");
            errors.push(Error::corrupt(cause).in_row_group(group));
        }
        Poll::Ready(Some(errors))
    }

    /// Fails if the rest of the chunk cannot be read. False claims are only noted in the check.
    fn check_chunk(&mut self, group: usize, leaf: usize, fetched: &mut Fetched) -> Poll<Result<()>> {
        if self.file.group_rows(group).is_empty() {
            return Poll::Ready(Ok(()));
        }
        let check = match &mut self.check {
            Some(check) => check,
            empty => empty.insert(ready!(ChunkCheck::new(&self.file, group, leaf, self.cpu, fetched))?),
        };
        loop {
            let ordinal = check.sequence.ordinal();
            let outcome = ready!(check.next_page(fetched, &mut self.scratch));
            let has_more = outcome.map_err(|error| error.in_page(ordinal))?;
            if !has_more {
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
    /// Gives values in their stored form.
    collector: Collector,
    /// Gives them as a scan does, if their type forbids some of the stored forms.
    typed_collector: Option<Collector>,
    measurer: Measurer,
    chunk_bounds: Option<Bounds>,
    locations: Option<PageLocations>,
    page_bounds: Option<Vec<Bounds>>,
    bloom_filter: Option<Sbbf>,
    claims_all_coded: bool,
    errors: Vec<Error>,
}

impl ChunkCheck {
    /// Reads the chunk's claims, and notes those that are false in themselves.
    fn new(
        file: &FileMetadata,
        group: usize,
        leaf: usize,
        cpu: Cpu,
        fetched: &mut Fetched,
    ) -> Poll<Result<Self>> {
        let chunk = &file.chunk(group, leaf);
        let column = LeafColumn::new(file, leaf, ArrowTypes::default())?;
        let bounds_reader = BoundsReader::for_checking(file, &column);
        let rows = file.group_row_count(group);
        let layout = ChunkLayout::new(file, &column, chunk, rows)?;
        let bloom_filter = match ready!(BloomFilter::find(file, chunk, fetched)) {
            Some(filter) => Some(ready!(filter.whole(fetched))),
            None => None,
        };
        let indexes =
            fetched.get_all([file.checked_range(chunk.offset_index), file.checked_range(chunk.column_index)]);
        let [offset_index, column_index] = ready!(indexes).try_into().unwrap_or_default();

        let mut errors = Vec::new();
        let chunk_bounds = bounds_reader.chunk_bounds(chunk, rows);
        if chunk_bounds.is_none() {
            errors.push(Error::corrupt("the statistics contradict themselves"));
        }
        if offset_index.is_none() && chunk.offset_index.offset.is_some() {
            errors.push(Error::corrupt("the offset index lies outside the file"));
        }
        if column_index.is_none() && chunk.column_index.offset.is_some() {
            errors.push(Error::corrupt("the column index lies outside the file"));
        }
        if bloom_filter.is_none() && chunk.bloom_filter.offset.is_some() {
            errors.push(Error::corrupt("the bloom filter cannot be read"));
        }

        let mut locations = None;
        if let Some(bytes) = offset_index {
            match claims::page_locations(&bytes, &layout, rows) {
                Ok(checked) => locations = Some(checked),
                Err(cause) => errors.push(Error::corrupt(cause)),
            }
        }
        let mut page_bounds = None;
        if let Some(bytes) = column_index
            && let Some(locations) = &locations
        {
            match claims::page_bounds(&bytes, &bounds_reader, chunk, locations) {
                Ok(bounds) => page_bounds = Some(bounds),
                Err(error) => errors.push(describe(&error)),
            }
        }

        let as_stored = as_stored(&column.leaf);
        let typed_collector = if forbids_values(&column.leaf.data_type) {
            Some(Collector::new(cpu, column.leaf.clone())?)
        } else {
            None
        };
        Poll::Ready(Ok(Self {
            sequence: Sequence::new(&layout, GroupRow(rows)),
            measurer: Measurer::new(as_stored.clone(), &as_stored.data_type),
            collector: Collector::new(cpu, as_stored)?,
            typed_collector,
            bloom_filter,
            claims_all_coded: layout.is_all_coded(),
            column,
            layout,
            chunk_bounds,
            locations,
            page_bounds,
            errors,
        }))
    }

    /// Checks the next page. False at the chunk's end.
    fn next_page(&mut self, fetched: &mut Fetched, scratch: &mut Scratch) -> Poll<Result<bool>> {
        let Some(header) = ready!(self.sequence.peek(fetched))? else {
            return Poll::Ready(Ok(false));
        };
        if header.is_data() {
            let offset = self.sequence.position() - self.layout.bytes.start;
            let mut page = ready!(self.sequence.read_data(&self.column.leaf, fetched, scratch))?;
            self.check_location(&page, offset);
            self.check_encoding(&page);
            self.check_values(&mut page, scratch)?;
        } else {
            let page = ready!(self.sequence.read_dictionary(fetched))?;
            let dictionary = Dictionary::new(page, self.column.leaf.physical, false)?;
            self.collector.set_dictionary(&dictionary)?;
            self.measurer.set_dictionary(&dictionary)?;
            if let Some(collector) = &mut self.typed_collector {
                collector.set_dictionary(&dictionary)?;
            }
        }
        Poll::Ready(Ok(true))
    }

    fn report(&mut self, cause: impl std::fmt::Display, ordinal: usize) {
        self.errors.push(Error::corrupt(cause).in_page(ordinal));
    }

    /// Compares the offset index with `page`, which lies at `offset` in its chunk.
    fn check_location(&mut self, page: &DataPage, offset: u64) {
        let Some(locations) = &self.locations else { return };
        let is_as_listed = locations.pages().get(page.ordinal()).is_some_and(|entry| {
            entry.offset == offset
                && entry.size == page.header().total_len() as u64
                && entry.rows == page.rows()
                && entry.rows == page.rows_touched()
        });
        if !is_as_listed {
            self.locations = None;
            self.page_bounds = None;
            self.report("the offset index is wrong about the page's place, size or rows", page.ordinal());
        }
    }

    fn check_encoding(&mut self, page: &DataPage) {
        if self.claims_all_coded && !page.is_coded() {
            self.claims_all_coded = false;
            self.report("the encoding statistics claim that every page uses the dictionary", page.ordinal());
        }
    }

    fn check_values(&mut self, page: &mut DataPage, scratch: &mut Scratch) -> Result<()> {
        let rows = page.rows_touched();
        let step = self.rows_per_step(page, scratch)?;
        for first in (rows.start.0..rows.end.0).step_by(step).map(GroupRow) {
            let mask = Mask::filled(true, step.min((rows.end - first) as usize));
            self.collector.collect(page, WantedRows { first, mask: &mask }, scratch)?;
            let (values, _) = self.collector.finish()?;
            for index in 0..values.len() {
                self.check_value(stored_value(&values, index), page.ordinal());
            }
            self.check_type(page, WantedRows { first, mask: &mask }, scratch);
        }
        Ok(())
    }

    fn check_type(&mut self, page: &mut DataPage, rows: WantedRows, scratch: &mut Scratch) {
        let Some(collector) = &mut self.typed_collector else { return };
        if let Err(error) = collector.collect(page, rows, scratch).and_then(|_| collector.finish()) {
            self.typed_collector = None;
            self.errors.push(error.in_page(page.ordinal()));
        }
    }

    /// How many rows of `page` are sure to fit in an ordinary batch, but at least one.
    fn rows_per_step(&self, page: &mut DataPage, scratch: &mut Scratch) -> Result<usize> {
        let budget = Budget::default();
        let bound = self.measurer.bound(page, scratch)?;
        let fitting = budget.batch_bytes().saturating_sub(bound.shared) / bound.per_row;
        Ok(fitting.clamp(1, budget.batch_rows as u64) as usize)
    }

    /// Compares the statistics, the column index and the bloom filter with one value, or a null.
    fn check_value(&mut self, stored: Option<&[u8]>, ordinal: usize) {
        let value = match stored.map(|stored| claims::key_of(&self.column, stored)) {
            None => Value::Null,
            Some(Some(key)) if self.column.domain == Domain::Float && key == Key::float(f64::NAN) => {
                Value::Nan
            }
            Some(key) => Value::Other(key),
        };
        if let Some(bounds) = &self.chunk_bounds
            && let Some(found) = value.contradiction(bounds)
        {
            self.chunk_bounds = None;
            self.report(format!("the chunk's statistics are wrong: the page holds {found}"), ordinal);
        }
        if let Some(bounds) = &self.page_bounds
            && let Some(found) = value.contradiction(&bounds[ordinal])
        {
            self.page_bounds = None;
            self.report(format!("the column index is wrong: the page holds {found}"), ordinal);
        }
        // No scan looks these up in a bloom filter.
        let is_probed = !matches!(self.column.leaf.physical, Physical::Boolean | Physical::Int96)
            && !matches!(value, Value::Nan);
        if is_probed
            && let Some(filter) = &self.bloom_filter
            && let Some(stored) = stored
            && !filter.check(stored)
        {
            self.bloom_filter = None;
            self.report("the bloom filter is wrong: it lacks a value of the page", ordinal);
        }
    }

    fn finish(&mut self) {
        if let Some(locations) = &self.locations
            && locations.pages().len() != self.sequence.ordinal()
        {
            self.errors.push(Error::corrupt("the offset index lists more pages than the chunk has"));
        }
    }
}

/// A value, as far as bounds speak of it.
enum Value {
    Null,
    Nan,
    /// With its key, if its type has an order.
    Other(Option<Key>),
}

impl Value {
    /// What this value is, in words, if `bounds` rule it out.
    fn contradiction(&self, bounds: &Bounds) -> Option<&'static str> {
        match self {
            Self::Null if !bounds.may_hold_null => Some("a null"),
            Self::Nan if !bounds.may_hold_nan => Some("a NaN"),
            Self::Other(_) if !bounds.may_hold_value => Some("a value that is not null"),
            Self::Other(key) if key.is_some() && *key < bounds.min => Some("a value below the minimum"),
            Self::Other(key) if bounds.max.is_some() && *key > bounds.max => {
                Some("a value above the maximum")
            }
            _ => None,
        }
    }
}

/// The same leaf, decoded to its stored bytes, with a slot for every entry.
fn as_stored(leaf: &Leaf) -> Leaf {
    let data_type = match leaf.physical.width() {
        Some(width) => DataType::FixedSizeBinary(width as i32),
        None if leaf.physical == Physical::Boolean => DataType::Boolean,
        None => DataType::BinaryView,
    };
    Leaf { data_type, slot_definition: 0, ..leaf.clone() }
}

/// Whether a stored value may be one that the type cannot hold.
fn forbids_values(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_decimal()
        || matches!(data_type, Int8 | Int16 | UInt8 | UInt16 | Time32(_) | Time64(_) | Date64 | Utf8View)
}

fn describe(error: &ColumnIndexError) -> Error {
    match error {
        ColumnIndexError::PageCount => {
            Error::corrupt("the offset index and the column index list different pages")
        }
        ColumnIndexError::Undecodable => Error::corrupt("the column index cannot be decoded"),
        ColumnIndexError::Contradiction(page) => {
            Error::corrupt("the column index contradicts itself").in_page(*page)
        }
        ColumnIndexError::ContradictsFooter(page) => {
            Error::corrupt("the column index contradicts the chunk's statistics").in_page(*page)
        }
    }
}

/// The bytes of a value that was decoded [`as_stored`], or `None` for a null.
fn stored_value(values: &dyn Array, index: usize) -> Option<&[u8]> {
    if values.is_null(index) {
        return None;
    }
    Some(match values.data_type() {
        DataType::Boolean if values.as_boolean().value(index) => &[1],
        DataType::Boolean => &[0],
        DataType::BinaryView => values.as_binary_view().value(index),
        _ => values.as_fixed_size_binary().value(index),
    })
}
