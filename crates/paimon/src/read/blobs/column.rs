//! One column of a group, from its blob files.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{ArrayRef, ListArray, MapArray, RecordBatch, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Schema, SchemaRef};
use futures::{StreamExt, stream};
use pagehop_base::{Budget, Error, Result, SharedBytes, Strings};
use pagehop_dataset::{Blobs, Rows, ScanContext, batch_of};
use pagehop_paimon_format::blob::{self, Descriptor, Slot};
use pagehop_paimon_format::{Field, Type, TypeKind, Value, array_of};
use pagehop_storage::{Files, Location};

use super::fetch;
use crate::data_file::StoredFile;
use crate::error::{ErrorLocation, or_expired};
use crate::query::{arrow_field, convert, wants_bytes};
use crate::read::Reading;

pub(in crate::read) struct BlobColumn {
    column: Field,
    schema: SchemaRef,
    returns_descriptors: bool,
    context: ScanContext,
    /// The files that begin after the last row so far, each with its rank from the newest on. The next is last.
    ahead: Vec<(usize, Arc<StoredFile>)>,
    /// By rank, those that have that row. Their indexes are read when they are first needed.
    current: BTreeMap<usize, (Arc<StoredFile>, Option<Arc<BlobFile>>)>,
}

/// A blob file whose index has been read.
struct BlobFile {
    location: Location,
    slots: Vec<Slot>,
}

/// Where a row's value is.
struct Entry {
    file: Arc<BlobFile>,
    bytes: Range<u64>,
}

impl BlobColumn {
    /// `files` come with the newest first.
    pub(in crate::read) fn new(
        reading: &Reading,
        column: &Field,
        blobs: Blobs,
        files: Vec<Arc<StoredFile>>,
    ) -> Result<Self> {
        if !column.ty.kind.holds_blobs() {
            return Err(
                Error::unsupported(format!("{} from a blob file", column.ty.kind)).in_column(&column.name)
            );
        }
        let field = arrow_field(column, reading.bound.query.types.strings)?.with_nullable(true);
        let mut ahead: Vec<_> = files.into_iter().enumerate().collect();
        ahead.sort_by_key(|(_, file)| Reverse(file.first_row_id));
        Ok(Self {
            column: column.clone(),
            schema: Arc::new(Schema::new(vec![field])),
            returns_descriptors: !wants_bytes(&reading.bound.schema, blobs),
            context: reading.context.clone(),
            ahead,
            current: BTreeMap::new(),
        })
    }

    /// The values of the rows with these ids, which rise.
    pub(in crate::read) fn rows(self, row_ids: impl Iterator<Item = i64> + Send + 'static) -> Rows {
        let next = async |(mut column, mut row_ids): (Self, Peekable<_>)| {
            let batch = column
                .next_batch(&mut row_ids)
                .await
                .map_err(|error| error.in_column(&column.column.name))?;
            Ok(batch.map(|batch| (batch, (column, row_ids))))
        };
        stream::try_unfold((self, row_ids.peekable()), next).boxed()
    }

    /// Only a list or map has to be read for the descriptors of its blobs.
    fn reads_entries(&self) -> bool {
        !self.returns_descriptors || self.column.ty.kind != TypeKind::Blob
    }

    async fn next_batch(
        &mut self,
        row_ids: &mut Peekable<impl Iterator<Item = i64>>,
    ) -> Result<Option<RecordBatch>> {
        let budget = self.context.budget;
        let mut entries = Vec::new();
        let mut bytes = 0;
        while entries.len() < budget.batch_rows
            && let Some(&row_id) = row_ids.peek()
        {
            let entry = self.find(row_id).await?;
            bytes += entry
                .as_ref()
                .filter(|_| self.reads_entries())
                .map_or(0, |entry| entry.bytes.end - entry.bytes.start);
            if bytes > budget.batch_bytes() && !entries.is_empty() {
                break;
            }
            entries.push(entry);
            row_ids.next();
        }
        if entries.is_empty() {
            return Ok(None);
        }
        let values = self.values(&entries).await?;
        let values = convert(&values, &self.column.ty, &self.column, self.schema.field(0).data_type())?;
        batch_of(&self.schema, vec![values], entries.len()).map(Some)
    }

    /// `None` if the row is null, or no file has a value for it.
    async fn find(&mut self, row_id: i64) -> Result<Option<Entry>> {
        while let Some((rank, file)) = self.ahead.pop_if(|(_, file)| file.first_row_id <= Some(row_id)) {
            self.current.insert(rank, (file, None));
        }
        self.current.retain(|_, (file, _)| file.row_ids().is_some_and(|ids| row_id < ids.end));
        for (stored, opened) in self.current.values_mut() {
            let file = match opened {
                Some(file) => file,
                None => {
                    self.context.metrics.with(|metrics| metrics.files_read += 1);
                    opened.insert(Arc::new(BlobFile::open(stored, &self.context.files).await?))
                }
            };
            let first_row_id = stored.first_row_id.expect("the files of a group have row ids");
            match &file.slots[row_id.abs_diff(first_row_id) as usize] {
                Slot::Null => return Ok(None),
                Slot::Entry(bytes) => return Ok(Some(Entry { file: file.clone(), bytes: bytes.clone() })),
                Slot::Unchanged => {}
            }
        }
        Ok(None)
    }

    async fn values(&self, entries: &[Option<Entry>]) -> Result<ArrayRef> {
        let mut fetched: Vec<Option<SharedBytes>> = vec![None; entries.len()];
        if self.reads_entries() {
            let mut by_file: BTreeMap<&str, Vec<(usize, &Entry)>> = BTreeMap::new();
            for (row, entry) in entries.iter().enumerate() {
                if let Some(entry) = entry {
                    by_file.entry(entry.file.location.as_str()).or_default().push((row, entry));
                }
            }
            for rows in by_file.into_values() {
                let ranges: Vec<_> = rows.iter().map(|(_, entry)| entry.bytes.clone()).collect();
                for ((row, _), bytes) in
                    rows.iter().zip(rows[0].1.file.fetch(&ranges, &self.context.files).await?)
                {
                    fetched[*row] = Some(bytes);
                }
            }
        }

        let mut builder = Builder::new(&self.column, self.returns_descriptors);
        for (entry, bytes) in entries.iter().zip(fetched) {
            match entry {
                Some(entry) => {
                    builder.append(entry, bytes.as_deref()).map_err(|error| entry.placed(error))?
                }
                None => builder.append_null(),
            }
        }
        builder.finish()
    }
}

impl Entry {
    fn placed(&self, error: Error) -> Error {
        error.within(format_args!("byte {}", self.bytes.start)).in_file(&self.file.location.to_string())
    }
}

impl BlobFile {
    async fn open(file: &StoredFile, files: &Files) -> Result<Self> {
        if !file.name.ends_with(".blob") {
            return Err(Error::unsupported("a file of video frames")).at(&file.location());
        }
        let open = |location: Location| async move {
            let slots = Self::read_index(&location, file, files).await.at(&location)?;
            Ok(Self { location, slots })
        };
        file.read(files, open).await.map_err(or_expired)
    }

    async fn read_index(location: &Location, file: &StoredFile, files: &Files) -> Result<Vec<Slot>> {
        if files.keys().requires_authentication() {
            return Err(Error::invalid("authentication is required, and a blob file is not encrypted"));
        }
        let object = files.open_unread(location).await?;
        let trailer = file.size.saturating_sub(blob::TRAILER_LEN)..file.size;
        let index = blob::index_range(&fetch(&object, &[trailer], files).await?[0], file.size)?;
        let slots =
            blob::read_index(&fetch(&object, std::slice::from_ref(&index), files).await?[0], index.start)?;
        if slots.len() as u64 != file.rows {
            return Err(Error::corrupt(format!(
                "it has {} rows where its manifest says {}",
                slots.len(),
                file.rows
            )));
        }
        Ok(slots)
    }

    async fn fetch(&self, ranges: &[Range<u64>], files: &Files) -> Result<Vec<SharedBytes>> {
        let fetched = async { fetch(&files.open_unread(&self.location).await?, ranges, files).await };
        fetched.await.map_err(or_expired).at(&self.location)
    }
}

/// Checks the index of a blob file, and the checksum of each of its entries.
pub(crate) async fn verify_blob_file(stored: &StoredFile, files: &Files) -> Result<()> {
    let file = Arc::new(BlobFile::open(stored, files).await?);
    let mut entries = file
        .slots
        .iter()
        .filter_map(|slot| if let Slot::Entry(bytes) = slot { Some(bytes) } else { None })
        .peekable();
    while let Some(first) = entries.next() {
        let mut ranges = vec![first.clone()];
        while let Some(next) =
            entries.next_if(|next| next.end - first.start <= Budget::default().batch_bytes())
        {
            ranges.push(next.clone());
        }
        for (fetched, bytes) in file.fetch(&ranges, files).await?.iter().zip(ranges) {
            blob::payload(fetched).map_err(|error| Entry { file: file.clone(), bytes }.placed(error))?;
        }
    }
    Ok(())
}

/// Builds the column's values with views for all bytes.
struct Builder<'a> {
    column: &'a Field,
    returns_descriptors: bool,
    blobs: BinaryViewBuilder,
    /// For lists and maps: how many elements each has, unless it is null.
    lengths: Vec<Option<usize>>,
    keys: Vec<Option<Value>>,
}

impl<'a> Builder<'a> {
    fn new(column: &'a Field, returns_descriptors: bool) -> Self {
        Self {
            column,
            returns_descriptors,
            blobs: BinaryViewBuilder::new(),
            lengths: Vec::new(),
            keys: Vec::new(),
        }
    }

    fn key_type(&self) -> Option<&'a Type> {
        if let TypeKind::Map(key, _) = &self.column.ty.kind { Some(key) } else { None }
    }

    fn append_null(&mut self) {
        if self.column.ty.kind == TypeKind::Blob {
            self.blobs.append_null();
        } else {
            self.lengths.push(None);
        }
    }

    /// `bytes` are those of the entry, if it has been read.
    fn append(&mut self, entry: &Entry, bytes: Option<&[u8]>) -> Result<()> {
        let payload = bytes.map(blob::payload).transpose()?.unwrap_or_default();
        let in_file = blob::payload_range(&entry.bytes);
        if self.column.ty.kind == TypeKind::Blob {
            return self.append_blob(entry, in_file, payload);
        }
        let elements = blob::read_elements(payload, self.key_type())?;
        self.lengths.push(Some(elements.len()));
        for element in elements {
            self.keys.push(element.key);
            match element.blob {
                Some(blob) => {
                    let in_file = in_file.start + blob.start as u64..in_file.start + blob.end as u64;
                    self.append_blob(entry, in_file, &payload[blob])?;
                }
                None => self.blobs.append_null(),
            }
        }
        Ok(())
    }

    fn append_blob(&mut self, entry: &Entry, in_file: Range<u64>, blob: &[u8]) -> Result<()> {
        if !self.returns_descriptors {
            return self.blobs.try_append_value(blob).map_err(Error::limit);
        }
        let length = Some(in_file.end - in_file.start);
        let descriptor = Descriptor { uri: entry.file.location.as_str(), offset: in_file.start, length };
        self.blobs.try_append_value(descriptor.to_bytes()).map_err(Error::limit)
    }

    fn finish(mut self) -> Result<ArrayRef> {
        let blobs = Arc::new(self.blobs.finish());
        let offsets = OffsetBuffer::from_lengths(self.lengths.iter().map(|length| length.unwrap_or(0)));
        let nulls = Some(self.lengths.iter().map(Option::is_some).collect());
        Ok(match arrow_field(self.column, Strings::View)?.data_type() {
            DataType::List(element) => Arc::new(
                ListArray::try_new(element.clone(), offsets, blobs, nulls).map_err(Error::from_arrow)?,
            ),
            DataType::Map(entry, _) => {
                let DataType::Struct(parts) = entry.data_type() else {
                    unreachable!("a map's entries are structs")
                };
                let keys = array_of(&self.keys, parts[0].data_type())?;
                let entries = StructArray::try_new(parts.clone(), vec![keys, blobs], None)
                    .map_err(Error::from_arrow)?;
                Arc::new(
                    MapArray::try_new(entry.clone(), offsets, entries, nulls, false)
                        .map_err(Error::from_arrow)?,
                )
            }
            _ => blobs,
        })
    }
}
