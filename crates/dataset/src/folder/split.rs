//! A share of a dataset's scan that one worker reads.

use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use pagehop_base::Result;
use pagehop_predicate::{Predicate, Verdict};
use pagehop_storage::{Files, Storage};

use super::bound::BoundQuery;
use super::part::{Part, PartReader};
use super::prune::Pruner;
use super::unite::DatasetSchema;
use crate::{Batches, FileFormat, Order, Packable, Projection, Query, ScanContext, ScanOptions, batches};

/// Some files or parts of files, with all that reading them takes but their format and a [`Storage`].
#[derive(Clone)]
pub struct FolderSplit {
    pub(super) plan: Arc<SplitPlan>,
    pub(super) parts: Vec<Part>,
}

/// What the splits of one scan share.
pub(super) struct SplitPlan {
    pub(super) schema: Arc<DatasetSchema>,
    pub(super) query: Query,
}

impl SplitPlan {
    /// The same with a further filter, and what tells the files that this rules out.
    pub(super) fn filtered(&self, predicate: Predicate) -> Result<(Self, Pruner)> {
        let mut query = self.query.clone();
        query.add_filter(predicate.clone());
        let pruner = BoundQuery::new(&self.schema, &query)?.pruner(&predicate)?;
        Ok((Self { schema: self.schema.clone(), query }, pruner))
    }
}

impl FolderSplit {
    /// About how many rows it has before filtering.
    pub fn estimated_rows(&self) -> u64 {
        self.parts.iter().map(Part::estimated_rows).fold(0, u64::saturating_add)
    }

    /// How many rows it gives, apart from any limit, if the footers and partitions alone tell.
    pub fn exact_rows(&self) -> Option<u64> {
        self.parts.iter().try_fold(0_u64, |sum, part| sum.checked_add(part.exact_rows()?))
    }

    /// About how many stored bytes it covers, in all columns.
    pub fn estimated_bytes(&self) -> u64 {
        self.parts.iter().map(Part::stored_bytes).fold(0, u64::saturating_add)
    }

    /// The schema of its batches.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(BoundQuery::new(&self.plan.schema, &self.plan.query)?.output().clone())
    }

    /// The same rows with other columns.
    #[must_use]
    pub fn with_projection(&self, projection: Projection) -> Self {
        let query = Query { columns: Some(projection), ..self.plan.query.clone() };
        Self {
            plan: Arc::new(SplitPlan { schema: self.plan.schema.clone(), query }),
            parts: self.parts.clone(),
        }
    }

    /// Its rows that also pass `predicate`. `None` if the partitions of all its files fail that.
    pub fn with_filter(&self, predicate: Predicate) -> Result<Option<Self>> {
        let (plan, pruner) = self.plan.filtered(predicate)?;
        let mut parts = Vec::new();
        for part in &self.parts {
            if let Some(file) = part.file.filtered(&pruner) {
                parts.push(Part { file, extent: part.extent.clone() });
            }
        }
        Ok((!parts.is_empty()).then(|| Self { plan: Arc::new(plan), parts }))
    }

    /// About its first `stored_rows` rows, and the rest if there is one.
    pub fn split_at(&self, stored_rows: u64) -> (Self, Option<Self>) {
        let mut head = Vec::new();
        let mut rest = Vec::new();
        let mut rows_left = stored_rows.max(1);
        for part in &self.parts {
            if rows_left == 0 {
                rest.push(part.clone());
                continue;
            }
            match cut(part, rows_left) {
                Some([before, after]) => {
                    head.push(before);
                    rest.push(after);
                }
                None => head.push(part.clone()),
            }
            rows_left = rows_left.saturating_sub(part.estimated_rows());
        }
        let with_parts = |parts| Self { plan: self.plan.clone(), parts };
        (with_parts(head), (!rest.is_empty()).then(|| with_parts(rest)))
    }

    /// Fails if one of its files has changed since it was planned.
    pub async fn check(&self, format: &dyn FileFormat, storage: &Storage) -> Result<()> {
        let files = Files::new(storage, Arc::default());
        for part in &self.parts {
            part.file.open(format, &files).await?;
        }
        Ok(())
    }

    /// Reads it as it was planned, with the resources, and any further filter and limit, of `options`.
    pub fn read(
        &self,
        format: Arc<dyn FileFormat>,
        storage: &Storage,
        options: &ScanOptions,
    ) -> Result<Batches> {
        let query = self.plan.query.narrowed_by(options.query());
        let reader = PartReader { format, query: Arc::new(BoundQuery::new(&self.plan.schema, &query)?) };
        let mut parts = self.parts.clone();
        if let Some(added) = &options.query().filter {
            let pruner = reader.query.pruner(added)?;
            parts.retain(|part| pruner.verdict(&part.file.partitions) != Verdict::Never);
        }
        let context = ScanContext::new(Files::new(storage, Arc::default()), options.budget()?, query.limit)
            .hosted_by(options.host())
            .steered_by(options.steering());
        let schema = reader.query.output().clone();
        Ok(batches(schema, context.meter(), reader.read(parts, context, Order::ByTask)))
    }
}

/// Cuts a part after `len` rows, or at the next place where a reader can start. `None` if that is its end.
fn cut(part: &Part, len: u64) -> Option<[Part; 2]> {
    let rows = part.rows()?;
    let mut edge = rows.start.saturating_add(len);
    if let Some(footer) = &part.file.footer {
        edge = footer.layout.next_start(edge);
    }
    (edge < rows.end).then(|| [part.with_rows(rows.start..edge), part.with_rows(edge..rows.end)])
}

impl fmt::Debug for FolderSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DatasetSplit")
            .field("files", &self.parts.iter().map(|part| &part.file.location).collect::<Vec<_>>())
            .field("estimated_rows", &self.estimated_rows())
            .field("estimated_bytes", &self.estimated_bytes())
            .finish()
    }
}
