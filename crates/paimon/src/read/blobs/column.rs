//! One column of a group, from its blob files.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::Peekable;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Schema, SchemaRef};
use futures::{StreamExt, stream};
use pagehop_base::{Error, Result, SharedBytes};
use pagehop_dataset::{Blobs, Rows, ScanContext, batch_of};
use pagehop_paimon_format::blob::Slot;
use pagehop_paimon_format::{Field, TypeKind};

use super::builder::Builder;
use super::file::{BlobFile, Entry};
use crate::data_file::StoredFile;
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
            if self.reads_entries()
                && let Some(entry) = &entry
            {
                bytes += entry.bytes.end - entry.bytes.start;
            }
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
                let (_, first) = rows[0];
                let in_ranges = first.file.fetch(&ranges, &self.context.files).await?;
                for ((row, _), bytes) in rows.iter().zip(in_ranges) {
                    fetched[*row] = Some(bytes);
                }
            }
        }

        let mut builder = Builder::new(&self.column, self.returns_descriptors);
        for (entry, bytes) in entries.iter().zip(fetched) {
            match entry {
                Some(entry) => {
                    builder.append(entry, bytes.as_deref()).map_err(|error| entry.locate(error))?
                }
                None => builder.append_null(),
            }
        }
        builder.finish()
    }
}
