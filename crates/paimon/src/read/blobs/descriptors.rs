//! Replacing descriptors by the blobs that they point at, once a scan has chosen its rows.
//!
//! A descriptor can name any file or URL. So one is followed as it stands only if the caller asks for that. The blobs that a
//! primary-key table stores itself are sought in the table's own folder, which also finds them after it has been moved.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, ListArray, MapArray, RecordBatch, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Result, SharedBytes};
use pagehop_dataset::{Rows, ScanContext, batch_of};
use pagehop_paimon_format::blob::Descriptor;
use pagehop_storage::Location;

use super::fetch;
use crate::data_file::StoredFile;
use crate::error::ErrorLocation;
use crate::query::{BoundQuery, Followed};
use crate::read::Reading;

/// How many files are asked for their blobs, or their sizes, at once.
const MAX_FILES_TOGETHER: usize = 16;

pub(crate) struct Descriptors {
    bound: Arc<BoundQuery>,
    context: ScanContext,
    /// How many columns the batches have before those of the scan.
    added_columns: usize,
    /// Where the table's partitions are.
    data_folder: Option<String>,
    /// The folders outside it that the manifests have data files in.
    external_folders: HashSet<String>,
}

/// Some bytes of a file.
type Blob = (Location, Range<u64>);

/// One column of a batch.
struct Located {
    position: usize,
    /// The blobs of all rows, in their order.
    blobs: Vec<Option<Blob>>,
    /// Where each row's begin among those, and where the last row's end.
    offsets: Vec<usize>,
}

impl Descriptors {
    /// `None` if the scan follows no descriptor. `files` are those that its rows come from.
    pub(crate) fn new<'a>(
        reading: &Reading,
        files: impl Iterator<Item = &'a Arc<StoredFile>>,
        added_columns: usize,
    ) -> Option<Self> {
        if reading.bound.followed.is_empty() {
            return None;
        }
        let mut data_folder = None;
        let mut external_folders = HashSet::new();
        for file in files {
            if data_folder.is_none() {
                data_folder = file.bucket.data_folder().map(String::from);
            }
            if let Some((folder, _)) = file.external_path.as_ref().and_then(|path| path.rsplit_once('/')) {
                external_folders.insert(folder.to_owned());
            }
        }
        let context = reading.context.clone();
        Some(Self { bound: reading.bound.clone(), context, added_columns, data_folder, external_folders })
    }

    /// `rows` with the blobs, in batches that are cut to the budget.
    pub(crate) fn followed(self, rows: Rows) -> Rows {
        let descriptors = Arc::new(self);
        rows.and_then(move |batch| descriptors.clone().of_batch(batch)).try_flatten().boxed()
    }

    async fn of_batch(self: Arc<Self>, batch: RecordBatch) -> Result<Rows> {
        // No blob is fetched for a row beyond the limit.
        let wanted_rows =
            self.context.limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX));
        let mut columns = Vec::new();
        for &(position, followed) in &self.bound.followed {
            let located = self.locate(&batch, self.added_columns + position, followed).await;
            columns.push(located.map_err(|error| error.in_column(&self.bound.columns[position].name))?);
        }

        let mut pieces = Vec::new();
        let mut start = 0;
        let mut piece_bytes = 0_u64;
        for row in 0..batch.num_rows() {
            let blobs = columns.iter().flat_map(|column| column.blobs_of(row..row + 1)).flatten();
            let bytes = blobs.map(|(_, bytes)| bytes.end - bytes.start).fold(0, u64::saturating_add);
            let is_full = piece_bytes.saturating_add(bytes) > self.context.budget.batch_bytes()
                || row - start >= wanted_rows;
            if is_full && row > start {
                pieces.push(start..row);
                start = row;
                piece_bytes = 0;
            }
            piece_bytes = piece_bytes.saturating_add(bytes);
        }
        pieces.push(start..batch.num_rows());

        let located = Arc::new((batch, columns));
        let follow = move |rows| {
            let descriptors = self.clone();
            let located = located.clone();
            async move { descriptors.piece(&located.0, &located.1, rows).await }
        };
        Ok(stream::iter(pieces).then(follow).boxed())
    }

    async fn locate(&self, batch: &RecordBatch, position: usize, followed: Followed) -> Result<Located> {
        let (offsets, descriptors) = blobs_within(batch.column(position))?;
        let mut lookups = Vec::with_capacity(descriptors.len());
        for descriptor in &descriptors {
            lookups.push(async move {
                match descriptor {
                    Some(bytes) => self.blob(Descriptor::parse(bytes)?, followed).await.map(Some),
                    None => Ok(None),
                }
            });
        }
        let blobs = stream::iter(lookups).buffered(self.together()).try_collect().await?;
        Ok(Located { position, blobs, offsets })
    }

    async fn blob(&self, descriptor: Descriptor<'_>, followed: Followed) -> Result<Blob> {
        let location = match followed {
            Followed::Anywhere => Location::from(descriptor.uri),
            Followed::WithinTable => self.within_table(descriptor.uri)?.immutable(),
        };
        let end = match descriptor.length {
            Some(length) => descriptor.offset.saturating_add(length),
            None => self.context.files.size(&location).await.at(&location)?.max(descriptor.offset),
        };
        Ok((location, descriptor.offset..end))
    }

    /// Such a file lies in its bucket's folder, within the table or below one of the table's external paths.
    fn within_table(&self, uri: &str) -> Result<Location> {
        let refusal = || {
            Error::corrupt(format!("a descriptor names {uri:?}, which is none of the table's own blob files"))
        };
        if !uri.ends_with(".managed.blob") {
            return Err(refusal());
        }
        let (folder, _) = uri.rsplit_once('/').ok_or_else(refusal)?;
        if self.external_folders.contains(folder) {
            return Ok(Location::from(uri));
        }
        let mut names: Vec<_> = uri.rsplit('/').take(self.bound.schema.partition_keys.len() + 2).collect();
        names.reverse();
        if names.iter().any(|name| matches!(*name, "" | "." | "..") || name.contains('\\')) {
            return Err(refusal());
        }
        let below = names.join("/");
        let is_its_root = |root: &&String| segments(root).chain(names.iter().copied()).eq(segments(uri));
        let external_root = self.bound.schema.options().external_roots.iter().find(is_its_root);
        Ok(Location::from(external_root.or(self.data_folder.as_ref()).ok_or_else(refusal)?).join(&below))
    }

    fn together(&self) -> usize {
        MAX_FILES_TOGETHER.min(self.context.budget.open_files)
    }

    async fn piece(
        &self,
        batch: &RecordBatch,
        located: &[Located],
        rows: Range<usize>,
    ) -> Result<RecordBatch> {
        let mut columns = batch.slice(rows.start, rows.len()).columns().to_vec();
        for column in located {
            let name = batch.schema_ref().field(column.position).name();
            let blobs =
                self.fetch_all(column.blobs_of(rows.clone())).await.map_err(|error| error.in_column(name))?;
            columns[column.position] = with_blobs(&columns[column.position], blobs)?;
        }
        batch_of(batch.schema_ref(), columns, rows.len())
    }

    async fn fetch_all(&self, blobs: &[Option<Blob>]) -> Result<BinaryViewArray> {
        let mut by_file: BTreeMap<&str, Vec<(usize, &Blob)>> = BTreeMap::new();
        for (index, blob) in blobs.iter().enumerate() {
            if let Some(blob) = blob {
                by_file.entry(blob.0.as_str()).or_default().push((index, blob));
            }
        }
        let files = &self.context.files;
        let mut reads = Vec::with_capacity(by_file.len());
        for in_file in by_file.values() {
            let (_, (location, _)) = in_file[0];
            let ranges: Vec<_> = in_file.iter().map(|(_, (_, bytes))| bytes.clone()).collect();
            let read = async move { fetch(&files.open_unread(location).await?, &ranges, files).await };
            reads.push(async move { read.await.at(location) });
        }
        let of_files: Vec<Vec<SharedBytes>> =
            stream::iter(reads).buffered(self.together()).try_collect().await?;

        let mut fetched = vec![None; blobs.len()];
        for ((index, _), bytes) in by_file.values().flatten().zip(of_files.iter().flatten()) {
            fetched[*index] = Some(bytes);
        }
        let mut builder = BinaryViewBuilder::with_capacity(blobs.len());
        for bytes in fetched {
            builder.append_option(bytes.map(|bytes| &bytes[..]));
        }
        Ok(builder.finish())
    }
}

impl Located {
    fn blobs_of(&self, rows: Range<usize>) -> &[Option<Blob>] {
        &self.blobs[self.offsets[rows.start]..self.offsets[rows.end]]
    }
}

/// The blobs in a column of blobs, or of lists or maps of them, and where those of each row begin.
fn blobs_within(column: &ArrayRef) -> Result<(Vec<usize>, BinaryViewArray)> {
    let (offsets, values): (Vec<_>, _) = match column.data_type() {
        DataType::List(_) => (positions(column.as_list::<i32>().offsets()), column.as_list::<i32>().values()),
        DataType::Map(..) => (positions(column.as_map().offsets()), column.as_map().values()),
        _ => ((0..=column.len()).collect(), column),
    };
    let first = offsets[0];
    let used = cast(&values.slice(first, offsets[column.len()] - first), &DataType::BinaryView)
        .map_err(Error::from_arrow)?;
    Ok((offsets.iter().map(|offset| offset - first).collect(), used.as_binary_view().clone()))
}

fn positions(offsets: &OffsetBuffer<i32>) -> Vec<usize> {
    offsets.iter().map(|&offset| offset as usize).collect()
}

/// Such a column with other blobs.
fn with_blobs(column: &ArrayRef, blobs: BinaryViewArray) -> Result<ArrayRef> {
    let replaced = || -> Result<ArrayRef, ArrowError> {
        let nulls = column.nulls().cloned();
        Ok(match column.data_type() {
            DataType::List(element) => {
                let offsets = OffsetBuffer::from_lengths(column.as_list::<i32>().offsets().lengths());
                Arc::new(ListArray::try_new(
                    element.clone(),
                    offsets,
                    in_type(&blobs, element.data_type())?,
                    nulls,
                )?)
            }
            DataType::Map(entry, _) => {
                let map = column.as_map();
                let keys = map.keys().slice(map.offsets()[0] as usize, blobs.len());
                let parts = vec![keys, in_type(&blobs, map.value_type())?];
                let entries = StructArray::try_new(map.entries().fields().clone(), parts, None)?;
                let offsets = OffsetBuffer::from_lengths(map.offsets().lengths());
                Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, false)?)
            }
            other => in_type(&blobs, other)?,
        })
    };
    replaced().map_err(Error::from_arrow)
}

/// Arrow casts views to a dictionary only through plain bytes.
fn in_type(blobs: &BinaryViewArray, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    match data_type {
        DataType::Dictionary(_, values) => cast(&cast(blobs, values)?, data_type),
        _ => cast(blobs, data_type),
    }
}

/// Java writes `file:///a` as `file:/a`.
fn segments(uri: &str) -> impl Iterator<Item = &str> {
    uri.split('/').filter(|segment| !segment.is_empty())
}
