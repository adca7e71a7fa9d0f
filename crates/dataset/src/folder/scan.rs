//! A scan of a dataset whose files and schema are known.

use std::collections::HashSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Annotations, Budget, Error, Result};
use pagehop_predicate::{Column, Domain, Key, Predicate};
use pagehop_storage::{Account, Files, Location};

use super::bound::BoundQuery;
use super::mapping::duration_unit;
use super::part::{Content, Part, PartReader, PlannedFile};
use super::partition::typed_value;
use super::prepare::counting;
use super::prune::key_of;
use super::split::{FolderSplit, SplitPlan};
use super::take::take;
use super::unite::DatasetSchema;
use super::walk::WalkCounts;
use crate::{
    Batches, FileFormat, Host, Order, Positions, Query, ScanContext, ShapedFile, Steering, batches, limited,
    pack,
};

/// Under a smaller limit, files are read one at a time, so that little is read in vain.
const MIN_LIMIT_FOR_THREADS: u64 = 200_000;

/// A prepared scan. It can be started any number of times.
pub struct FolderScan {
    reader: PartReader,
    plan: Arc<SplitPlan>,
    budget: Budget,
    /// Has what preparing cost, until a scan takes it over.
    preparing: Files,
    files: Vec<DatasetFile>,
    counts: WalkCounts,
    host: Host,
    steering: Steering,
}

/// One of the files that a scan of a dataset may read, as it was when the scan was prepared.
#[derive(Clone)]
pub struct DatasetFile {
    planned: Arc<PlannedFile>,
    query: Arc<BoundQuery>,
}

impl FolderScan {
    pub(super) fn new(
        format: Arc<dyn FileFormat>,
        preparing: &Files,
        schema: &Arc<DatasetSchema>,
        query: &Query,
        budget: Budget,
        planned: Vec<Arc<PlannedFile>>,
        counts: WalkCounts,
    ) -> Result<Self> {
        let bound = Arc::new(BoundQuery::new(schema, query)?);
        let files =
            planned.into_iter().map(|planned| DatasetFile { planned, query: bound.clone() }).collect();
        Ok(Self {
            reader: PartReader { format, query: bound },
            plan: Arc::new(SplitPlan { schema: schema.clone(), query: query.clone() }),
            budget,
            preparing: preparing.clone(),
            files,
            counts,
            host: Host::default(),
            steering: Steering::default(),
        })
    }

    pub(super) fn under(self, host: &Host, steering: &Steering) -> Self {
        Self { host: host.clone(), steering: steering.clone(), ..self }
    }

    /// The same scan, in the same schema, with a further filter. Nothing is read.
    pub fn with_filter(&self, predicate: Predicate) -> Result<Self> {
        if self.plan.query.limit.is_some() {
            let cause = "a scan with a limit takes no further filter, since it has only the files that the limit needed";
            return Err(Error::invalid(cause));
        }
        let (plan, pruner) = self.plan.filtered(predicate)?;
        let planned = self.files.iter().filter_map(|file| file.planned.filtered(&pruner)).collect();
        self.replanned(&plan.query, planned)
    }

    /// The same scan, in the same schema, of at most so many rows. Nothing is read.
    pub fn with_limit(&self, rows: u64) -> Result<Self> {
        let limit = self.plan.query.limit.map_or(rows, |earlier| earlier.min(rows));
        self.replanned(&Query { limit: Some(limit), ..self.plan.query.clone() }, self.planned_files())
    }

    fn replanned(&self, query: &Query, planned: Vec<Arc<PlannedFile>>) -> Result<Self> {
        let format = self.reader.format.clone();
        let scan =
            Self::new(format, &self.preparing, &self.plan.schema, query, self.budget, planned, self.counts)?;
        Ok(scan.under(&self.host, &self.steering))
    }

    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.reader.query.output().clone()
    }

    /// The files that it may read, in order.
    pub fn files(&self) -> &[DatasetFile] {
        &self.files
    }

    /// The columns that come from the files' paths.
    pub fn partition_keys(&self) -> &[String] {
        &self.plan.schema.partition_keys
    }

    /// The annotations on which the files agree, as far as their footers have been read.
    pub fn annotations(&self) -> Annotations {
        let mut annotations = Annotations::default();
        let mut known_schemas = HashSet::new();
        for footer in self.files.iter().filter_map(|file| file.planned.footer.as_ref()) {
            if known_schemas.insert(Arc::as_ptr(&footer.same_schema).addr()) {
                footer.same_schema.add_annotations(&mut annotations);
            }
        }
        for key in self.partition_keys() {
            annotations.add(std::slice::from_ref(key), None);
        }
        annotations
    }

    /// What preparing cost, until a scan takes it over.
    pub fn preparing(&self) -> &Arc<Account> {
        self.preparing.account()
    }

    /// A context for counting or explaining, with an account of its own.
    pub fn new_context(&self) -> ScanContext {
        ScanContext::new(self.uncounted_files(), self.budget, None).hosted_by(&self.host)
    }

    /// How many folders preparing looked into.
    pub fn folders_visited(&self) -> usize {
        self.counts.folders_visited
    }

    /// How many folders and given locations the filter ruled out by their partitions.
    pub fn folders_pruned(&self) -> usize {
        self.counts.pruned
    }

    /// The most rows that it gives.
    pub fn limit(&self) -> Option<u64> {
        self.plan.query.limit
    }

    /// The budget that it was prepared with.
    pub fn budget(&self) -> Budget {
        self.budget
    }

    /// Starts to read.
    pub fn scan(&self) -> Batches {
        let small_limit = self.plan.query.limit.filter(|&limit| limit < MIN_LIMIT_FOR_THREADS);
        let context = ScanContext::new(self.files_after_preparing(), self.budget, small_limit)
            .hosted_by(&self.host)
            .steered_by(&self.steering);
        batches(self.schema(), context.meter(), self.reader.read(self.parts(), context, Order::ByTask))
    }

    /// Starts to read the rows at these positions, which count through the files in their order.
    pub fn take(&self, positions: Vec<u64>) -> Result<Batches> {
        let positions = Positions::new(positions, &self.plan.query)?;
        let context = ScanContext::new(self.files_after_preparing(), self.budget, None).hosted_by(&self.host);
        let meter = context.meter();
        let rows = stream::once(take(self.reader.clone(), self.planned_files(), positions, context));
        Ok(batches(self.schema(), meter.clone(), limited(rows.try_flatten().boxed(), None, meter.metrics)))
    }

    /// How many rows it would give. Files of which every row passes are not opened.
    pub async fn count(&self, context: ScanContext) -> Result<u64> {
        let query = Arc::new(BoundQuery::new(&self.plan.schema, &counting(&self.plan.query))?);
        let reader = PartReader { query, ..self.reader.clone() };
        reader.count(self.parts(), context).await
    }

    /// Splits of about `size` stored bytes, or else of the query's split size.
    pub fn splits(&self, size: Option<u64>) -> Vec<FolderSplit> {
        let mut splits = Vec::new();
        for mut parts in pack(self.parts(), size.unwrap_or(self.plan.query.split_size)) {
            // A file without an index is cut only between row groups, which may leave a share with nothing.
            parts.retain(|part| !part.rows().is_some_and(|rows| rows.is_empty()));
            if !parts.is_empty() {
                splits.push(FolderSplit { plan: self.plan.clone(), parts });
            }
        }
        splits
    }

    /// A split for each row group.
    pub async fn splits_by_row_group(&self) -> Result<Vec<FolderSplit>> {
        let mut splits = Vec::new();
        for file in &self.files {
            let (planned, layout) = match &file.planned.footer {
                Some(footer) => (file.planned.clone(), footer.layout.clone()),
                None => {
                    let opened = file.planned.open(&*self.reader.format, &self.uncounted_files()).await?;
                    let content = Content { rows: opened.row_count(), fingerprint: opened.fingerprint() };
                    (
                        Arc::new(PlannedFile { content: Some(content), ..(*file.planned).clone() }),
                        opened.layout(),
                    )
                }
            };
            let mut start = 0;
            for end in layout.group_ends {
                let part = Part::whole(&planned).with_rows(start..end);
                splits.push(FolderSplit { plan: self.plan.clone(), parts: vec![part] });
                start = end;
            }
        }
        Ok(splits)
    }

    /// Opens one of its files and works out its scan, for the format to explain.
    pub async fn shape(&self, file: &DatasetFile, files: &Files) -> Result<ShapedFile> {
        self.reader.shape(&Part::whole(&file.planned), files).await
    }

    fn parts(&self) -> Vec<Part> {
        self.files.iter().map(|file| Part::whole(&file.planned)).collect()
    }

    fn planned_files(&self) -> Vec<Arc<PlannedFile>> {
        self.files.iter().map(|file| file.planned.clone()).collect()
    }

    /// Files whose account starts with what preparing cost, if no earlier scan has taken that over.
    fn files_after_preparing(&self) -> Files {
        Files::new(self.preparing.storage(), Arc::new(self.preparing.account().hand_over()))
    }

    fn uncounted_files(&self) -> Files {
        Files::new(self.preparing.storage(), Arc::default())
    }
}

impl DatasetFile {
    /// Its absolute path, or its URL.
    pub fn location(&self) -> &Location {
        &self.planned.location
    }

    /// How many bytes it has.
    pub fn size(&self) -> u64 {
        self.planned.size
    }

    /// How many rows it has. `None` if the dataset has a fixed schema, and so has not read the footer.
    pub fn row_count(&self) -> Option<u64> {
        Some(self.planned.content?.rows)
    }

    /// Whether its footer was read, and shows offset indexes.
    pub fn is_indexed(&self) -> bool {
        self.planned.footer.as_ref().is_some_and(|footer| footer.layout.is_indexed)
    }

    /// What its path or footer claims of an integer, decimal, date, time or timestamp column: that its values,
    /// unscaled or in ticks of the dataset's type, lie in this range. The ends need not occur.
    pub fn integer_bounds(&self, column: &Column) -> Option<RangeInclusive<i128>> {
        let field = self.query.field_at(column)?;
        let domain = Domain::of(field.data_type());
        if self.query.partition_number(&column.path()[0]).is_some() {
            // Booleans and floats have integer keys too.
            units_per_stored_unit(domain, domain)?;
            let partition =
                self.planned.partitions.iter().find(|partition| *partition.key == **field.name())?;
            let Key::Int(value) = key_of(&typed_value(partition, field.data_type()).ok()?)? else {
                return None;
            };
            let value = value.to_i128()?;
            return Some(value..=value);
        }
        // A footer's bounds do not say in which unit they count a duration.
        if duration_unit(field.data_type()).is_some() {
            return None;
        }
        let footer = self.planned.footer.as_ref()?.kept.as_ref()?;
        let stored = footer.integer_bounds(column)?;
        // The footer counts in the file's own unit, whichever the scan asks for.
        let factor = units_per_stored_unit(footer.domain(column, Default::default()).ok()?, domain)?;
        Some(stored.start().checked_mul(factor)?..=stored.end().checked_mul(factor)?)
    }
}

/// `None` unless both count whole units, and those of `united` are no coarser.
fn units_per_stored_unit(stored: Domain, united: Domain) -> Option<i128> {
    use Domain::{Exact, Instant, TimeOfDay};
    match (stored, united) {
        (Exact { scale: stored }, Exact { scale: united }) => {
            10_i128.checked_pow((i32::from(united) - i32::from(stored)).try_into().ok()?)
        }
        (Instant { nanos_per_tick: stored }, Instant { nanos_per_tick: united })
        | (TimeOfDay { nanos_per_tick: stored }, TimeOfDay { nanos_per_tick: united }) => {
            (stored >= united).then(|| i128::from(stored / united))
        }
        _ => None,
    }
}

impl fmt::Debug for DatasetFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DatasetFile")
            .field("location", self.location())
            .field("size", &self.size())
            .field("rows", &self.row_count())
            .finish()
    }
}
