//! Reading a [`Group`] of files that each hold some columns of the same rows.
//!
//! 1. [`wanted`] starts from the rows that the deletion vector leaves.
//! 2. Each file that wins filtered columns is scanned under its conditions, among the rows that are still wanted, for
//!    nothing but the positions of those that pass. Conditions that span files come last.
//! 3. [`columns`] reads the returned columns of the rows that are left, so every file skips the pages without one.
//!
//! A scan that needs only one of the files reads that as it would any other.

mod columns;
mod unstored;
mod wanted;
mod zip;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::Poll;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Result, SkipReason};
use pagehop_dataset::{Blobs, BoundFilter, Condition, Rows, Share, batch_of, read_files};
use pagehop_paimon_format::{Field, Value, repeat};

use self::wanted::{Passing, Wanted};
use super::shapes::GroupPass;
use super::{DataFileTask, Reading, WantedRows, check_format};
use crate::data_file::{Group, Origin, StoredFile};
use crate::error::ErrorLocation;
use crate::plan::Part;
use crate::query::column_named;

impl Reading {
    /// `part` as one file of its group, if that has all that the scan needs.
    pub(super) fn in_one_file(&self, part: Part) -> Part {
        let Part::Plain { file: anchor, share, exact_rows } = &part else { return part };
        if anchor.group.is_none() {
            return part;
        }
        // What is wrong with a group is reported when it is read.
        let Ok(reader) = GroupReader::new(self.clone(), anchor) else { return part };
        // A row whose fields have all been dropped then keeps its nulls, which a plain read would lose.
        if reader.group.evolves_nested_fields {
            return part;
        }
        let conditions = self.bound.filter.all.conditions().iter();
        let returned = self.bound.columns.iter().map(|column| &column.name);
        let needed = reader.needed(conditions.flat_map(|condition| tested_names(condition)).chain(returned));
        let Some(only) = needed.only_file(reader.group.newest_ordinary()) else { return part };
        let only = reader.group.file(only);
        // Engines write deletion vectors under the file name that a scan returns, so that must be the anchor's.
        let has_wrong_name = self.bound.query.file_names.is_some() && only.name != anchor.name;
        if has_wrong_name || check_format(&only.name).is_err() {
            return part;
        }
        let subset = within_share(anchor, *share).subset.clone();
        let file = Arc::new(StoredFile { vector: anchor.vector.clone(), subset, ..StoredFile::clone(only) });
        Part::Plain { file, share: None, exact_rows: *exact_rows }
    }
}

/// The files have row groups of their own, so a group's shares are even, whichever of them are read.
fn within_share(anchor: &Arc<StoredFile>, share: Option<Share>) -> Arc<StoredFile> {
    share.map_or(anchor.clone(), |share| anchor.within(share.part_of(anchor.rows)))
}

fn tested_names(condition: &Condition) -> impl Iterator<Item = &String> {
    condition.domains.keys().map(|column| &column.path()[0])
}

/// The scan's rows in the group that `anchor` stands for.
pub(super) fn rows(reading: Reading, anchor: Arc<StoredFile>, share: Option<Share>) -> Rows {
    let start = async move {
        let anchor = within_share(&anchor, share);
        GroupReader::new(reading, &anchor)?.rows(&anchor).await.at(&anchor.location())
    };
    stream::once(start).try_flatten().boxed()
}

/// The passes over a group's ordinary files: those that apply conditions, and those that read the returned columns.
///
/// The former return what they test, so that a page is skipped only if none of its rows passes.
pub(crate) fn passes_to_explain(
    reading: &Reading,
    anchor: &Arc<StoredFile>,
) -> Result<[Vec<DataFileTask>; 2]> {
    let reader = GroupReader::new(reading.clone(), anchor)?;
    let task = |position: usize, pass| {
        let file = Arc::new(StoredFile {
            vector: anchor.vector.clone(),
            ..StoredFile::clone(reader.group.file(position))
        });
        Ok::<_, Error>(DataFileTask {
            file,
            shape: reading.shapes.for_group(pass)?,
            rows: WantedRows::Live(None),
            limit: None,
        })
    };
    let mut filtering = Vec::new();
    let mut read_columns = reading.bound.columns.to_vec();
    for Stage { file, conditions } in reader.stages() {
        let columns = reader.tested_columns(&conditions);
        match file {
            Some(position) => filtering.push(task(position, reader.pass(columns, conditions))?),
            None => read_columns.extend(columns),
        }
    }
    let mut returning = Vec::new();
    for (position, columns) in reader.ordinary_passes(&read_columns) {
        returning.push(task(position, reader.pass(columns, Vec::new()))?);
    }
    Ok([filtering, returning])
}

#[derive(Clone)]
struct GroupReader {
    reading: Reading,
    group: Arc<Group>,
}

/// Conditions that are applied together, by their positions in the filter.
struct Stage {
    /// The one file that wins all their columns, if there is one.
    file: Option<usize>,
    conditions: Vec<usize>,
}

/// The files that some columns need.
#[derive(Clone, Copy)]
enum Needed {
    NoFile,
    OneOrdinaryFile(usize),
    More,
}

impl Needed {
    /// The one file to read for the columns. Any ordinary file gives those that need none, so `spare` is taken.
    fn only_file(self, spare: Option<usize>) -> Option<usize> {
        match self {
            Self::NoFile => spare,
            Self::OneOrdinaryFile(file) => Some(file),
            Self::More => None,
        }
    }
}

impl GroupReader {
    fn new(reading: Reading, anchor: &StoredFile) -> Result<Self> {
        let group = Group::new(anchor, &reading.bound.schema, reading.shapes.file_schemas())?;
        Ok(Self { reading, group: Arc::new(group) })
    }

    fn needed<'a>(&self, names: impl Iterator<Item = &'a String>) -> Needed {
        let mut only = None;
        for name in names {
            match self.group.origin(name) {
                Origin::Unstored => {}
                Origin::File(position) if only.is_none_or(|only| only == position) => only = Some(position),
                _ => return Needed::More,
            }
        }
        only.map_or(Needed::NoFile, Needed::OneOrdinaryFile)
    }

    fn stages(&self) -> Vec<Stage> {
        let conditions = self.reading.bound.filter.all.conditions();
        let needs: Vec<_> = conditions.iter().map(|condition| self.needed(tested_names(condition))).collect();
        let spare = needs.iter().find_map(|needed| needed.only_file(None));
        let mut stages: Vec<Stage> = Vec::new();
        for (position, needed) in needs.into_iter().enumerate() {
            let file = needed.only_file(spare);
            match stages.iter_mut().find(|stage| stage.file == file) {
                Some(stage) => stage.conditions.push(position),
                None => stages.push(Stage { file, conditions: vec![position] }),
            }
        }
        stages.sort_by_key(|stage| stage.file.is_none());
        stages
    }

    fn filter_of(&self, conditions: &[usize]) -> BoundFilter {
        let all = self.reading.bound.filter.all.conditions();
        conditions.iter().map(|&position| all[position].clone()).collect()
    }

    fn tested_columns(&self, conditions: &[usize]) -> Vec<Field> {
        let filter = self.filter_of(conditions);
        let names: BTreeSet<_> =
            filter.conditions().iter().flat_map(|condition| tested_names(condition)).collect();
        let column =
            |name: &String| column_named(&self.reading.bound.schema, name).expect("the filter is bound");
        names.into_iter().map(|name| column(name).into_owned()).collect()
    }

    async fn rows(self, anchor: &StoredFile) -> Result<Rows> {
        let context = &self.reading.context;
        let limit = self.reading.bound.query.limit;
        let mut wanted = Wanted::live_in(anchor, context).await?;
        let stages = self.stages();
        for (number, stage) in stages.iter().enumerate() {
            if wanted.is_empty() {
                break;
            }
            let is_last = number + 1 == stages.len();
            let mut passing = Passing::up_to(if is_last { limit } else { None });
            match stage.file {
                Some(file) => self.filter_in_file(file, &stage.conditions, &wanted, &mut passing).await?,
                None => self.filter_across_files(&stage.conditions, &wanted, &mut passing).await?,
            }
            wanted.keep(passing, context);
        }
        if let Some(limit) = limit {
            wanted.truncate(limit, context);
        }

        let columns = self.columns(&self.reading.bound.columns, self.reading.bound.query.blobs, &wanted)?;
        let mut positions = wanted.into_positions();
        let name = Value::Bytes(anchor.name.clone().into_bytes());
        let metrics = context.metrics.clone();
        let stored_rows = anchor.wanted_rows();
        let finish = stream::poll_fn(move |_| {
            metrics.with(|metrics| metrics.rows_passed += stored_rows);
            Poll::Ready(None)
        });
        let location = anchor.location();
        let returned =
            move |batch: Result<RecordBatch>| self.returned(batch?, &name, &mut positions).at(&location);
        Ok(columns.map(returned).chain(finish.fuse()).boxed())
    }

    async fn filter_in_file(
        &self,
        file: usize,
        conditions: &[usize],
        wanted: &Wanted,
        passing: &mut Passing,
    ) -> Result<()> {
        let pass = self.pass(Vec::new(), conditions.to_vec());
        let task = self.task(file, pass, wanted)?;
        let mut batches = read_files(vec![task], self.reading.context.clone());
        while !passing.is_full()
            && let Some(batch) = batches.try_next().await?
        {
            for &row in batch.column(0).as_primitive::<Int64Type>().values() {
                passing.push(row as u32);
            }
        }
        Ok(())
    }

    async fn filter_across_files(
        &self,
        conditions: &[usize],
        wanted: &Wanted,
        passing: &mut Passing,
    ) -> Result<()> {
        let filter = self.filter_of(conditions);
        // Unless a callback looks at them, blobs are only tested for null, which their bytes are not needed for.
        let has_callback = filter.conditions().iter().any(|condition| condition.filter.has_callback());
        let blobs = if has_callback { self.reading.bound.query.blobs } else { Blobs::Descriptors };
        let columns = self.tested_columns(conditions);
        let schema = self.schema_of(&columns)?;
        let evaluator = filter.evaluator(&schema)?;
        let mut batches = self.columns(&columns, blobs, wanted)?;
        let mut positions = wanted.clone().into_positions();
        while !passing.is_full()
            && let Some(batch) = batches.try_next().await?
        {
            let passes = evaluator.evaluate(&batch)?;
            for (is_passing, row) in passes.iter().zip(&mut positions) {
                if is_passing {
                    passing.push(row);
                }
            }
        }
        Ok(())
    }

    fn pass(&self, columns: Vec<Field>, conditions: Vec<usize>) -> GroupPass {
        GroupPass { columns, conditions, evolves_nested_fields: self.group.evolves_nested_fields }
    }

    /// A pass over the wanted rows of one file. Skipped rows are counted once for the group, and not for each file.
    fn task(&self, file: usize, pass: GroupPass, wanted: &Wanted) -> Result<DataFileTask> {
        let file = self.group.file(file).clone();
        check_format(&file.name).at(&file.location())?;
        let first_row_id = file.first_row_id.expect("the files of a group have row ids");
        let selection = wanted.selection(first_row_id - self.group.row_ids().start, file.rows);
        let rows = WantedRows::OfPass { selection, uncounted: SkipReason::ALL };
        Ok(DataFileTask { file, shape: self.reading.shapes.for_group(pass)?, rows, limit: None })
    }

    /// A batch of the returned columns, with any file names and row numbers.
    fn returned(
        &self,
        batch: RecordBatch,
        name: &Value,
        positions: &mut impl Iterator<Item = u32>,
    ) -> Result<RecordBatch> {
        let bound = &self.reading.bound;
        let rows = batch.num_rows();
        let mut columns = batch.columns().to_vec();
        for (column, field) in columns.iter().zip(bound.arrow.fields()) {
            if !field.is_nullable() && column.null_count() > 0 {
                return Err(
                    Error::corrupt("it is NOT NULL, but the files hold a null").in_column(field.name())
                );
            }
        }
        if bound.query.file_names.is_some() {
            columns.push(repeat(Some(name), bound.arrow.field(columns.len()).data_type(), rows)?);
        }
        if bound.query.row_numbers.is_some() {
            columns.push(Arc::new(Int64Array::from_iter_values(positions.take(rows).map(i64::from))));
        }
        batch_of(&bound.arrow, columns, rows)
    }
}
