//! Reading one data file: its deletion vector, its index and its share make the rows to select.

use std::sync::Arc;

use futures::try_join;
use pagehop_base::{Error, ErrorKind, Result, SkipReason};
use pagehop_dataset::{FileFormat, FileTask, ScanContext, ShapedBatches, ShapedFile, Share};
use pagehop_paimon_format::{FileIndex, read_deletion_vector};
use pagehop_row_ranges::{FileRow, RowSelection};
use pagehop_scan::Parquet;
use pagehop_storage::{Files, Location};
use roaring::{RoaringBitmap, RoaringTreemap};

use super::mapping::FieldIdMapping;
use super::shapes::{FileShape, Purpose, Shapes};
use super::{file_index, indexed_rows};
use crate::data_file::StoredFile;
use crate::error::{ErrorLocation, or_expired};
use crate::query::schema_of;

/// The format of every data file that is read. Planning refuses the others by name.
const FORMAT: &dyn FileFormat = &Parquet;
/// Up to this many rows from an index become ranges. More stay a bitmap.
const MAX_LISTED_ROWS: u64 = 1 << 16;

/// What is wanted of one data file.
pub(crate) struct DataFileTask {
    pub(crate) file: Arc<StoredFile>,
    pub(crate) shape: Arc<FileShape>,
    pub(crate) rows: WantedRows,
    /// It may stop after so many.
    pub(crate) limit: Option<u64>,
}

pub(crate) enum WantedRows {
    /// Those of a share, or of the whole file, that its deletion vector leaves.
    Live(Option<Share>),
    /// Those of one of a merge's passes over the file. The merge has applied the deletion vector, and it counts
    /// for itself the rows that are skipped for the `uncounted` reasons.
    OfMerge { selection: RowSelection, uncounted: &'static [SkipReason] },
}

/// A data file whose scan is worked out.
pub(crate) struct OpenedFile {
    pub(crate) shaped: ShapedFile,
    /// How many rows the index leaves, if it narrows them.
    pub(crate) indexed_rows: Option<u64>,
    pub(crate) deleted_rows: u64,
}

impl DataFileTask {
    /// All that the scan returns of a file that needs no merge.
    pub(crate) fn plain(shapes: &Shapes, file: Arc<StoredFile>, share: Option<Share>) -> Result<Self> {
        let purpose = if file.may_retract { Purpose::RowsWithoutRetractions } else { Purpose::Rows };
        Ok(Self { file, shape: shapes.get(purpose)?, rows: WantedRows::Live(share), limit: shapes.limit() })
    }

    /// Fetches the footer, the deletion vector and the index together, and works out the scan.
    pub(crate) async fn open(self, files: &Files) -> Result<OpenedFile> {
        let location = self.file.location();
        self.open_at(&location, files).await.at(&location)
    }

    async fn open_at(self, location: &Location, files: &Files) -> Result<OpenedFile> {
        let (opened, deleted, index) = try_join!(
            async { FORMAT.open(files, location).await.map_err(or_expired) },
            self.load_deletion_vector(files),
            self.load_index(files),
        )?;
        let Self { file, shape, rows, .. } = self;
        if opened.row_count() != file.rows {
            let cause = format!("it has {} rows where its manifest says {}", opened.row_count(), file.rows);
            return Err(Error::corrupt(cause));
        }
        let stored = schema_of(&shape.file_schemas, file.schema_id)?.clone();
        let indexed = match index {
            Some(index) => indexed_rows(&index, &shape.filter, &file, &shape.schema, &stored)?,
            None => None,
        };
        let indexed_rows = indexed.as_ref().map(RoaringBitmap::len);
        let deleted_rows = deleted.len();

        let mut selection = RowSelection::default();
        match rows {
            WantedRows::Live(None) => {}
            WantedRows::Live(Some(share)) => {
                let rows = opened.layout().rows_of(share);
                selection.keep((FileRow(rows.start)..FileRow(rows.end)).into(), SkipReason::Ranges);
            }
            WantedRows::OfMerge { selection: chosen, .. } => selection = chosen,
        }
        if !deleted.is_empty() {
            selection.exclude(deleted.into(), SkipReason::Deletes);
        }
        if let Some(indexed) = indexed {
            keep_indexed(&mut selection, indexed, file.rows);
        }

        let schema_id = stored.id;
        let mapping = Arc::new(FieldIdMapping::new(shape.clone(), file, stored, opened.clone()));
        let shaped = shape.shaper.shape(opened, mapping, selection).map_err(|error| {
            // The query fits the table's schema, so it is the file that lacks a column.
            if error.kind() == ErrorKind::InvalidArgument {
                return Error::corrupt(format!("the file does not fit schema {schema_id}: {error}"));
            }
            error
        })?;
        Ok(OpenedFile { shaped, indexed_rows, deleted_rows })
    }

    async fn load_deletion_vector(&self, files: &Files) -> Result<RoaringTreemap> {
        match self.rows {
            WantedRows::Live(_) => deleted_rows(&self.file, files).await,
            WantedRows::OfMerge { .. } => Ok(RoaringTreemap::new()),
        }
    }

    async fn load_index(&self, files: &Files) -> Result<Option<Arc<FileIndex>>> {
        if self.shape.filter.is_empty() || !self.shape.shaper.target().use_indexes {
            return Ok(None);
        }
        file_index::load(&self.file, files).await
    }
}

impl FileTask for DataFileTask {
    fn location(&self) -> Location {
        self.file.location()
    }

    fn stored_rows(&self) -> u64 {
        match self.rows {
            WantedRows::Live(Some(share)) => share.len_of(self.file.rows),
            _ => self.file.rows,
        }
    }

    fn progress(&self) -> u64 {
        match self.rows {
            WantedRows::Live(_) => self.stored_rows(),
            // A merge moves the progress on at its end.
            WantedRows::OfMerge { .. } => 0,
        }
    }

    async fn start(self, context: ScanContext) -> Result<ShapedBatches> {
        let limit = self.limit;
        let uncounted = match self.rows {
            WantedRows::Live(_) => &[],
            WantedRows::OfMerge { uncounted, .. } => uncounted,
        };
        let opened = self.open(&context.files).await?;
        let batches = opened.shaped.scan(limit, &context)?;
        Ok(batches.not_counting_rows(uncounted).explaining_errors(or_expired))
    }
}

fn keep_indexed(selection: &mut RowSelection, indexed: RoaringBitmap, file_rows: u64) {
    if indexed.len() <= MAX_LISTED_ROWS {
        let ranges = indexed.iter().map(|row| FileRow(row.into())..FileRow(u64::from(row) + 1));
        selection.keep(ranges.collect(), SkipReason::FileIndex);
        return;
    }
    let mut others = RoaringTreemap::new();
    others.insert_range(0..file_rows);
    others -= RoaringTreemap::from_bitmaps([(0, indexed)]);
    selection.exclude(others.into(), SkipReason::FileIndex);
}

/// The rows that a file's deletion vector hides.
pub(crate) async fn deleted_rows(file: &StoredFile, files: &Files) -> Result<RoaringTreemap> {
    let Some(vector) = &file.vector else { return Ok(RoaringTreemap::new()) };
    let location = Location::from(&vector.file).with_size(vector.file_size).immutable();
    let read = async {
        let bytes = files.read_range(&location, vector.bytes.clone()).await?;
        let rows = read_deletion_vector(&bytes, vector.length)?;
        let passes_end = rows.max().is_some_and(|last| last >= file.rows);
        let has_other_count = vector.cardinality.is_some_and(|count| count != rows.len());
        if passes_end || has_other_count {
            return Err(Error::corrupt("a deletion vector does not fit its manifest entry or its data file"));
        }
        Ok(rows)
    };
    let explain =
        |error: Error| or_expired(error.noting(&format!("it holds the deletion vector of {}", file.name)));
    read.await.map_err(explain).at(&location)
}
