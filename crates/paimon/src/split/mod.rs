//! A share of a scan that one worker reads.

mod java;
mod wire;

use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use futures::StreamExt;
use pagehop_base::Result;
use pagehop_dataset::{
    Batches, Order, Packable, Projection, Query, Rows, ScanContext, ScanOptions, batches, limited,
};
use pagehop_paimon_format::TableSchema;
use pagehop_predicate::Column;
use pagehop_storage::{Files, Storage};

use crate::changes::{Feed, Narrowing};
use crate::data_file::StoredFile;
use crate::plan::{ChangePart, Part};
use crate::query::{BoundQuery, FileSchemas};
use crate::read::Reading;

/// Some of the files of a scan, or of a feed of [changes](crate::Changes), with all that reading them takes but the [`Storage`].
///
/// The splits of a plan share no row, and may be read in any order, anywhere, and more than once.
/// With serde, a split is its [bytes](Self::to_bytes).
#[derive(Clone)]
pub struct Split {
    scan: Arc<PlannedScan>,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Rows(Vec<Part>),
    Changes {
        feed: Feed,
        parts: Vec<ChangePart>,
        /// Of exact changes: the columns that were chosen after planning.
        shown: Option<Projection>,
    },
}

/// What the splits of one plan share.
pub(crate) struct PlannedScan {
    pub(crate) schema: Arc<TableSchema>,
    pub(crate) file_schemas: Arc<FileSchemas>,
    pub(crate) query: Query,
}

impl Split {
    pub(crate) fn of_rows(scan: Arc<PlannedScan>, parts: Vec<Part>) -> Self {
        Self { scan, content: Content::Rows(parts) }
    }

    pub(crate) fn of_changes(scan: Arc<PlannedScan>, feed: Feed, parts: Vec<ChangePart>) -> Self {
        Self { scan, content: Content::Changes { feed, parts, shown: None } }
    }

    /// About how many rows it has before filtering and merging.
    pub fn estimated_rows(&self) -> u64 {
        match &self.content {
            Content::Rows(parts) => parts.iter().map(Part::live_rows).fold(0, u64::saturating_add),
            Content::Changes { parts, .. } => {
                parts.iter().map(ChangePart::estimated_rows).fold(0, u64::saturating_add)
            }
        }
    }

    /// How many rows it gives, apart from any limit, if the metadata alone tells.
    pub fn exact_rows(&self) -> Option<u64> {
        let Content::Rows(parts) = &self.content else { return None };
        parts.iter().try_fold(0_u64, |sum, part| sum.checked_add(part.exact_rows()?))
    }

    /// About how many stored bytes it covers, in all columns.
    pub fn estimated_bytes(&self) -> u64 {
        match &self.content {
            Content::Rows(parts) => parts.iter().map(Part::stored_bytes).fold(0, u64::saturating_add),
            Content::Changes { parts, .. } => {
                parts.iter().map(ChangePart::stored_bytes).fold(0, u64::saturating_add)
            }
        }
    }

    /// The schema of its batches.
    pub fn schema(&self) -> Result<SchemaRef> {
        match &self.content {
            Content::Rows(_) => Ok(BoundQuery::new(&self.scan.schema, &self.scan.query)?.arrow),
            Content::Changes { feed, shown, .. } => {
                let (_, narrowing) = Narrowing::new(
                    *feed,
                    &self.scan.schema,
                    &self.scan.query,
                    shown.as_ref(),
                    &Query::default(),
                )?;
                Ok(narrowing.schema)
            }
        }
    }

    fn files(&self) -> Vec<&Arc<StoredFile>> {
        match &self.content {
            Content::Rows(parts) => parts.iter().flat_map(Part::files).collect(),
            Content::Changes { parts, .. } => parts.iter().flat_map(ChangePart::files).collect(),
        }
    }

    /// The same rows with other [`columns`](ScanOptions::columns), for engines that narrow them after planning.
    ///
    /// Exact changes can be narrowed only to whole columns that they were planned with.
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
        if let Content::Changes { feed, parts, .. } = &self.content
            && feed.is_exact
        {
            let content = Content::Changes { feed: *feed, parts: parts.clone(), shown: Some(columns) };
            return Self { scan: self.scan.clone(), content };
        }
        let PlannedScan { schema, file_schemas, query } = &*self.scan;
        let query = Query { columns: Some(columns), ..query.clone() };
        let scan = PlannedScan { schema: schema.clone(), file_schemas: file_schemas.clone(), query };
        Self { scan: Arc::new(scan), content: self.content.clone() }
    }

    /// Reads it with the columns, string types, filter and limit that it was planned with.
    ///
    /// `options` say how to read: threads, batch size, memory, open files and use of indexes. A filter or limit among
    /// them holds as well, so an engine can add what it learns at run time. Their other choices are ignored.
    pub fn read(&self, storage: &Storage, options: &ScanOptions) -> Result<Batches> {
        let budget = options.budget()?;
        let query = self.scan.query.narrowed_by(options.query());
        let context = ScanContext::new(Files::new(storage, Arc::default()), budget, query.limit)
            .hosted_by(options.host());
        let meter = context.meter();
        let schemas = self.scan.file_schemas.clone();
        let (schema, rows) = match &self.content {
            Content::Rows(parts) => {
                let bound = Arc::new(BoundQuery::new(&self.scan.schema, &query.under(options.steering()))?);
                let reading = Reading::new(bound.clone(), schemas, context.steered_by(options.steering()));
                (bound.arrow.clone(), rows_of_split(reading, parts.clone()))
            }
            Content::Changes { feed, parts, shown } => {
                let order = if feed.is_exact { Order::AsReady } else { Order::ByTask };
                let (feed, narrowing) = Narrowing::new(
                    *feed,
                    &self.scan.schema,
                    &self.scan.query,
                    shown.as_ref(),
                    options.query(),
                )?;
                let schema = narrowing.schema.clone();
                let changes = feed.rows(parts.clone(), schemas, context, order);
                (schema, changes.map(move |batch| narrowing.apply(batch?)).boxed())
            }
        };
        Ok(batches(schema, meter.clone(), limited(rows, query.limit, meter.metrics)))
    }
}

/// Files that need no merge keep their order, with any threads working within each.
fn rows_of_split(reading: Reading, mut parts: Vec<Part>) -> Rows {
    if !parts.iter().all(Part::is_plain) {
        return reading.rows_on_threads(parts);
    }
    if reading.context.steering.is_reversed {
        parts.reverse();
    }
    reading.rows(parts)
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.files().into_iter().map(|file| &file.name).collect();
        f.debug_struct("Split")
            .field("files", &names)
            .field("estimated_rows", &self.estimated_rows())
            .field("estimated_bytes", &self.estimated_bytes())
            .finish()
    }
}
