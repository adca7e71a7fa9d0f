//! From parts to batches.

mod blobs;
mod deletion_vector;
mod file;
mod file_columns;
mod file_index;
mod formats;
mod group;
mod ignoring;
mod mapping;
mod merge;
mod searched;
mod seek;
mod shapes;
mod tracking;

use std::sync::Arc;

use arrow_schema::DataType;
use futures::{StreamExt, stream};
use pagehop_base::{Error, Result};
use pagehop_dataset::{
    BoundFilter, Order, Packable, Projection, Query, Rows, ScanContext, Steering, overlapped, read_files,
    read_parts, tightened_rows,
};
use pagehop_predicate::col;

pub(crate) use self::blobs::{Descriptors, verify_blob_file};
pub(crate) use self::deletion_vector::{deleted_rows, read_vector};
pub(crate) use self::file::{DataFileTask, WantedRows};
pub(crate) use self::file_index::{indexed_rows, load as load_index};
pub(crate) use self::formats::check_format;
pub(crate) use self::group::passes_to_explain;
pub(crate) use self::merge::{
    FoldedOutput, Marks, Ordered, SequenceNumbers, Versions, are_ordered_by_file, file_of, wanted_rows,
};
pub(crate) use self::searched::{FileSearch, SearchedFile};
pub(crate) use self::seek::KeySeeker;
pub(crate) use self::shapes::{Purpose, Shapes};
use crate::data_file::StoredFile;
use crate::plan::{Merge, Part, cut_for_threads, may_divide};
use crate::query::{BoundQuery, FileSchemas};

/// How many small merges on a store are begun together, at most. Their round trips then overlap.
const MAX_BEGUN_TOGETHER: usize = 8;

/// What reading some parts of a scan takes.
#[derive(Clone)]
pub(crate) struct Reading {
    pub(crate) bound: Arc<BoundQuery>,
    pub(crate) shapes: Arc<Shapes>,
    pub(crate) context: ScanContext,
    /// Whether to pass over lost or corrupt files, as far as the table's options say.
    ignores_files: bool,
    /// Whether the order of the rows must not depend on timing, columns or limit.
    is_ordered: bool,
}

/// How many bytes of `VECTOR` values a batch may have. It is cut to fewer rows, since the size of the stored pages
/// says nothing of that of null vectors.
const MAX_VECTOR_BYTES: usize = 64 << 20;

/// The bytes that the vectors in a value of this type take, apart from those in lists and maps.
fn vector_bytes(data_type: &DataType) -> usize {
    match data_type {
        DataType::FixedSizeList(element, len) => {
            element.data_type().primitive_width().unwrap_or(1) * *len as usize
        }
        DataType::Struct(fields) => fields.iter().map(|field| vector_bytes(field.data_type())).sum(),
        _ => 0,
    }
}

impl Reading {
    pub(crate) fn new(bound: Arc<BoundQuery>, schemas: Arc<FileSchemas>, mut context: ScanContext) -> Self {
        // Even null vectors, which take no room in a file, take their whole width in a batch.
        let vector_bytes: usize =
            bound.arrow.fields().iter().map(|field| vector_bytes(field.data_type())).sum();
        context.budget.batch_rows =
            context.budget.batch_rows.min((MAX_VECTOR_BYTES / vector_bytes.max(1)).max(1));
        // No file is ignored under authentication, since whoever can damage a file can also set the option to drop it.
        // Nor under data evolution, where the columns of an ignored file would come from outdated files.
        let options = bound.schema.options();
        let ignores_files = options.ignores_files()
            && !options.data_evolution
            && !context.files.keys().requires_authentication();
        Self {
            shapes: Arc::new(Shapes::new(bound.clone(), schemas)),
            bound,
            context,
            ignores_files,
            is_ordered: false,
        }
    }

    /// The same reading, in which a lost or corrupt file is an error whatever the table's options say.
    pub(crate) fn strict(self) -> Self {
        Self { ignores_files: false, ..self }
    }

    /// The same reading, whose rows come in a repeatable order if `is_ordered`.
    pub(crate) fn ordered(self, is_ordered: bool) -> Self {
        Self { is_ordered, ..self }
    }

    /// The same reading with other resources.
    pub(crate) fn within(&self, context: ScanContext) -> Self {
        Self { bound: self.bound.clone(), shapes: self.shapes.clone(), context, ..*self }
    }

    /// A strict reading of the same files for another query, on one thread, whose rows are not the scan's.
    pub(crate) fn for_query(&self, query: &Query) -> Result<Self> {
        let bound = Arc::new(BoundQuery::new(&self.bound.schema, query)?);
        let mut context = self.unsteered().context.on_one_thread();
        context.limit = None;
        Ok(Self::new(bound, self.shapes.file_schemas().clone(), context).strict())
    }

    /// The query for the columns that files are sorted by.
    pub(crate) fn key_query(&self) -> Query {
        let keys = self.bound.schema.key_fields().into_iter().map(|field| col(&field.name));
        Query {
            columns: Some(Projection::Paths(keys.collect())),
            use_indexes: self.bound.query.use_indexes,
            ..Query::default()
        }
    }

    /// Whether its merges can be cut by key range, and are worth it.
    pub(crate) fn may_divide(&self) -> bool {
        may_divide(&self.bound, self.shapes.file_schemas())
    }

    /// Whether they are to be cut for its own threads.
    pub(crate) fn divides_among_threads(&self) -> bool {
        let ScanContext { budget, limit, steering, .. } = &self.context;
        budget.threads > 1
            && limit.is_none()
            && !steering.is_reversed
            && !self.is_ordered
            && self.may_divide()
    }

    /// The rows of `parts`, read on all the threads of the budget.
    pub(crate) fn rows_on_threads(self, mut parts: Vec<Part>) -> Rows {
        if !parts.iter().all(Part::is_plain) && self.divides_among_threads() {
            for part in &mut parts {
                part.allow_cutting();
            }
            parts = cut_for_threads(parts, self.context.budget.threads, Part::merge);
        }
        let context = self.context.clone();
        let split_size = self.bound.query.split_size;
        let order = if self.is_ordered { Order::ByTask } else { Order::AsReady };
        read_parts(parts, context, order, split_size, move |parts, context| self.within(context).rows(parts))
    }

    /// The rows of `parts`, one after the other.
    pub(crate) fn rows(self, parts: Vec<Part>) -> Rows {
        let Some(descriptors) = Descriptors::new(&self, parts.iter().flat_map(Part::files), 0) else {
            return self.stored_rows(parts);
        };
        // A live filter tests the blobs, so it is applied after their descriptors have been followed.
        self.tightened(descriptors.followed(self.unsteered().stored_rows(parts)))
    }

    /// The same with any descriptors as they are stored.
    pub(crate) fn stored_rows(self, parts: Vec<Part>) -> Rows {
        // Neighbouring plain files are read as one sequence, which fetches ahead across them.
        let mut all_series: Vec<Vec<Part>> = Vec::new();
        for part in parts {
            let part = self.in_one_file(part);
            match all_series.last_mut() {
                Some(last) if last[0].is_one_file() && part.is_one_file() => last.push(part),
                _ => all_series.push(vec![part]),
            }
        }
        let are_small = all_series.iter().flatten().all(|part| self.is_small(part));
        let together = if are_small { self.begun_together(&all_series) } else { 1 };
        let each = self.within(self.context.divided(together));
        let read = move |series| {
            if each.ignores_files {
                return each.readable_series(series);
            }
            each.series(series).unwrap_or_else(failed)
        };
        overlapped(all_series.into_iter().map(read), together)
    }

    /// Whether the stored bytes of as many such parts as are begun together fit an eighth of the memory.
    pub(crate) fn is_small(&self, part: &impl Packable) -> bool {
        part.stored_bytes() <= self.context.budget.memory() / (8 * MAX_BEGUN_TOGETHER as u64)
    }

    /// How many of these to begin at once, if each takes little memory.
    pub(crate) fn begun_together(&self, groups: &[Vec<Part>]) -> usize {
        self.begun_together_at(groups.iter().flatten().flat_map(Part::files).next(), groups.len())
    }

    /// The same for `count` groups, of which the first has this file.
    pub(crate) fn begun_together_at(&self, first_file: Option<&Arc<StoredFile>>, count: usize) -> usize {
        let is_remote = first_file.is_some_and(|file| !self.context.files.is_local(&file.location()));
        if !is_remote || self.context.limit.is_some() {
            return 1;
        }
        // A merge needs two files open.
        MAX_BEGUN_TOGETHER.min(count).min(self.context.budget.open_files / 2).max(1)
    }

    /// The rows of one merge, of one group, or of some plain files.
    fn series(&self, parts: Vec<Part>) -> Result<Rows> {
        let mut tasks = Vec::with_capacity(parts.len());
        for part in parts {
            match part {
                Part::Plain { file, share, .. } if file.group.is_some() => {
                    return Ok(self.tightened(group::rows(self.unsteered(), file, share)));
                }
                Part::Plain { file, share, .. } => {
                    tasks.push(DataFileTask::plain(&self.shapes, file, share)?)
                }
                Part::Merge(merge) => return Ok(self.merged(merge)),
            }
        }
        Ok(read_files(tasks, self.context.clone()))
    }

    /// A merge needs all versions of a key in their order, so only its results are steered.
    fn merged(&self, merge: Merge) -> Rows {
        self.tightened(merge::merged_rows(self.unsteered(), merge))
    }

    /// Those of `rows`, which were read without steering, that pass any live filter.
    fn tightened(&self, rows: Rows) -> Rows {
        let Some(filter) = self.context.steering.live_filter.clone() else { return rows };
        tightened_rows(
            rows,
            filter,
            self.shapes.returned(&BoundFilter::default()),
            self.context.metrics.clone(),
        )
    }

    /// The same reading, for passes over files whose rows are not the scan's.
    fn unsteered(&self) -> Self {
        self.within(self.context.clone().steered_by(&Steering::default()))
    }
}

/// Rows that end in `error` at once.
pub(crate) fn failed(error: Error) -> Rows {
    stream::iter([Err(error)]).boxed()
}
