//! Reading one data file: its deletion vector, its index and its share make the rows to select.

use std::sync::Arc;

use futures::try_join;
use pagehop_base::{Error, ErrorKind, Result, SkipReason};
use pagehop_dataset::{FileTask, ScanContext, ShapedBatches, ShapedFile, Share};
use pagehop_paimon_format::FileIndex;
use pagehop_row_ranges::{FileRow, RowSelection};
use pagehop_storage::{Files, Location};
use roaring::{RoaringBitmap, RoaringTreemap};

use super::formats::open_data;
use super::mapping::FieldIdMapping;
use super::shapes::{FileShape, Purpose, Shapes};
use super::tracking::rows_by_id;
use super::{deleted_rows, file_index, indexed_rows};
use crate::data_file::StoredFile;
use crate::error::{ErrorLocation, or_expired};
use crate::query::{Tracked, schema_of};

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
    /// Those of one pass over the file, by a merge or by the reader of a group. That has applied the deletion vector, and
    /// it counts for itself the rows that are skipped for the `uncounted` reasons.
    OfPass { selection: RowSelection, uncounted: &'static [SkipReason] },
}

/// A data file whose scan is worked out.
pub(crate) struct OpenedFile {
    pub(crate) shaped: ShapedFile,
    /// How many rows the index leaves, if it narrows them.
    pub(crate) indexed_rows: Option<u64>,
    pub(crate) deleted_rows: u64,
}

impl OpenedFile {
    /// Starts to read. It may stop after `limit` rows.
    pub(super) fn scan(self, limit: Option<u64>, context: &ScanContext) -> Result<ShapedBatches> {
        Ok(self.shaped.scan(limit, context)?.explaining_errors(explain_read_error))
    }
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
        self.open_and_shape(files).await.at(&location)
    }

    async fn open_and_shape(self, files: &Files) -> Result<OpenedFile> {
        let stored = schema_of(&self.shape.file_schemas, self.file.schema_id)?.clone();
        let (opened, deleted, index) = try_join!(
            open_data(&self.file, &stored, &self.shape.schema, files),
            self.load_deletion_vector(files),
            self.load_index(files),
        )?;
        let Self { file, shape, rows, .. } = self;
        #[cfg(feature = "orc")]
        super::formats::orc::warn_of_unknown_zone(&file, &stored, &shape, files);
        if opened.row_count() != file.rows {
            let cause = format!("it has {} rows where its manifest says {}", opened.row_count(), file.rows);
            return Err(Error::corrupt(cause).in_file(opened.name()));
        }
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
            WantedRows::OfPass { selection: chosen, .. } => selection = chosen,
        }
        file.select(&mut selection);
        if !deleted.is_empty() {
            selection.exclude(Arc::unwrap_or_clone(deleted).into(), SkipReason::Deletes);
        }
        if let Some(indexed) = indexed {
            keep_indexed(&mut selection, indexed, file.rows);
        }

        let fields = opened.schema_key().fields;
        if let Some(rows) = rows_by_id(&shape.filter, &file, &shape.schema)
            && fields.find(Tracked::RowId.name()).is_none()
        {
            selection.keep(rows, SkipReason::Statistics);
        }

        let schema_id = stored.id;
        let mapping = Arc::new(FieldIdMapping::new(shape.clone(), file, stored, fields));
        let shaped = shape.shaper.shape(opened, mapping, selection).map_err(|error| {
            // The query fits the table's schema, so it is the file that lacks a column.
            if error.kind() == ErrorKind::InvalidArgument {
                return Error::corrupt(format!("the file does not fit schema {schema_id}: {error}"));
            }
            error
        })?;
        Ok(OpenedFile { shaped, indexed_rows, deleted_rows })
    }

    async fn load_deletion_vector(&self, files: &Files) -> Result<Arc<RoaringTreemap>> {
        match self.rows {
            WantedRows::Live(_) => deleted_rows(&self.file, files).await,
            WantedRows::OfPass { .. } => Ok(Arc::default()),
        }
    }

    async fn load_index(&self, files: &Files) -> Result<Option<Arc<FileIndex>>> {
        let may_use =
            self.shape.shaper.target().use_indexes && self.shape.schema.options().reads_file_indexes;
        if self.shape.filter.is_empty() || !may_use {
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
            _ => self.file.wanted_rows(),
        }
    }

    fn progress(&self) -> u64 {
        match self.rows {
            WantedRows::Live(_) => self.stored_rows(),
            // A merge or group reads a file more than once, so it reports the progress itself.
            WantedRows::OfPass { .. } => 0,
        }
    }

    async fn start(self, context: ScanContext) -> Result<ShapedBatches> {
        let limit = self.limit;
        let uncounted = match self.rows {
            WantedRows::Live(_) => &[],
            WantedRows::OfPass { uncounted, .. } => uncounted,
        };
        let opened = self.open(&context.files).await?;
        Ok(opened.scan(limit, &context)?.not_counting_rows(uncounted))
    }
}

/// A column's precision gives the unit of its INT96 values, so no setting helps with one that overflows.
fn explain_read_error(error: Error) -> Error {
    or_expired(error).advising_int96_unit(false)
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
