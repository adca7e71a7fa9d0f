//! A share of a scan that one worker reads.

mod java;
mod wire;

use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use pagehop_base::Result;
use pagehop_dataset::{Batches, Packable, Projection, Query, ScanContext, ScanOptions, batches, limited};
use pagehop_paimon_format::TableSchema;
use pagehop_predicate::Column;
use pagehop_storage::{Files, Storage};

use crate::plan::Part;
use crate::query::{BoundQuery, FileSchemas};
use crate::read::Reading;

/// Some of a scan's files, with all that reading them takes but the [`Storage`].
///
/// The splits of a plan share no row, and may be read in any order, anywhere, and more than once.
/// With serde, a split is its [bytes](Self::to_bytes).
#[derive(Clone)]
pub struct Split {
    pub(crate) scan: Arc<PlannedScan>,
    pub(crate) parts: Vec<Part>,
}

/// What the splits of one plan share.
pub(crate) struct PlannedScan {
    pub(crate) schema: Arc<TableSchema>,
    pub(crate) file_schemas: Arc<FileSchemas>,
    pub(crate) query: Query,
}

impl Split {
    /// About how many rows it has before filtering and merging.
    pub fn estimated_rows(&self) -> u64 {
        self.parts.iter().map(Part::live_rows).fold(0, u64::saturating_add)
    }

    /// How many rows it gives, apart from any limit, if the metadata alone tells.
    pub fn exact_rows(&self) -> Option<u64> {
        self.parts.iter().try_fold(0_u64, |sum, part| sum.checked_add(part.exact_rows()?))
    }

    /// About how many stored bytes it covers, in all columns.
    pub fn estimated_bytes(&self) -> u64 {
        self.parts.iter().map(Part::stored_bytes).fold(0, u64::saturating_add)
    }

    /// The schema of its batches.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(BoundQuery::new(&self.scan.schema, &self.scan.query)?.arrow)
    }

    /// The same rows with other [`columns`](ScanOptions::columns), for engines that narrow them after planning.
    #[must_use]
    pub fn with_columns(&self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.with_projection(Projection::Names(columns.into_iter().map(Into::into).collect()))
    }

    /// The same rows with other [`column_paths`](ScanOptions::column_paths).
    #[must_use]
    pub fn with_column_paths(&self, columns: impl IntoIterator<Item = Column>) -> Self {
        self.with_projection(Projection::Paths(columns.into_iter().collect()))
    }

    fn with_projection(&self, columns: Projection) -> Self {
        let PlannedScan { schema, file_schemas, query } = &*self.scan;
        let query = Query { columns: Some(columns), ..query.clone() };
        let scan = PlannedScan { schema: schema.clone(), file_schemas: file_schemas.clone(), query };
        Self { scan: Arc::new(scan), parts: self.parts.clone() }
    }

    /// Reads it with the columns, string types, filter and limit that it was planned with.
    ///
    /// `options` say how to read: threads, batch size, memory, open files and use of indexes. A filter or limit among
    /// them holds as well, so an engine can add what it learns at run time. Their other choices are ignored.
    pub fn read(&self, storage: &Storage, options: &ScanOptions) -> Result<Batches> {
        let budget = options.budget()?;
        let query = self.scan.query.narrowed_by(options.query());
        let bound = Arc::new(BoundQuery::new(&self.scan.schema, &query.under(options.steering()))?);
        let context = ScanContext::new(Files::new(storage, Arc::default()), budget, query.limit)
            .hosted_by(options.host())
            .steered_by(options.steering());
        let meter = context.meter();
        let mut parts = self.parts.clone();
        if context.steering.is_reversed {
            parts.reverse();
        }
        let rows = Reading::new(bound.clone(), self.scan.file_schemas.clone(), context).rows(parts);
        Ok(batches(bound.arrow.clone(), meter.clone(), limited(rows, query.limit, meter.metrics)))
    }
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.parts.iter().flat_map(Part::files).map(|file| &file.name).collect();
        f.debug_struct("Split")
            .field("files", &names)
            .field("estimated_rows", &self.estimated_rows())
            .field("estimated_bytes", &self.estimated_bytes())
            .finish()
    }
}
