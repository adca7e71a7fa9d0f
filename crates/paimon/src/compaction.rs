//! The read side of a compaction: some files of a bucket, as the content of the files that replace them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int8Array, Int64Array, RecordBatch};
use arrow_schema::{Field as ArrowField, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Result, Strings};
use pagehop_dataset::{Batches, Query, Rows, ScanOptions, batch_of};
use pagehop_merge::Folded;
use pagehop_paimon_format::{Field, TableSchema};

use crate::data_file::POSTPONED;
use crate::error::ErrorLocation;
use crate::plan::{Part, sections};
use crate::query::{BoundQuery, arrow_field, convert, sequence_number_field, value_kind_field};
use crate::read::{Ordered, Reading, SequenceNumbers, folder_of};
use crate::{DataFile, Table};

/// What Paimon adds to a column's id for its copy among the key's columns.
const KEY_ID_OFFSET: i32 = i32::MAX / 2;

/// What a compaction does with a key whose newest record deletes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retractions {
    /// Keeps the record, which must go on hiding older ones in files outside the compaction.
    Keep,
    /// Leaves the key out. Right only if no older record of it remains in any other file.
    Drop,
}

impl Table {
    /// Reads some [`files`](Self::files) of one bucket as the content of the files that replace them,
    /// in the table's schema and with deletion vectors applied.
    ///
    /// For a primary-key table that is one record for each key, in key order, as Paimon lays data files out:
    /// `_KEY_` columns (unless in thin mode), `_SEQUENCE_NUMBER`, `_VALUE_KIND`, then the table's columns.
    /// For an append table it is the live rows in the order in which they were written.
    ///
    /// A lost or corrupt file is an error even if the table's scans ignore it, since its rows would be gone for good.
    ///
    /// `options` say how to read, and may not choose rows or columns. Writing and committing are the caller's.
    pub fn compact(
        &self,
        files: &[DataFile],
        retractions: Retractions,
        options: &ScanOptions,
    ) -> Result<Batches> {
        let (bound, budget) = self.bind(options)?;
        check(files, &bound).at(&self.0.root)?;
        let layout = FileLayout::new(&bound.schema, bound.query.types.strings).at(&self.0.root)?;
        let inputs = files.to_vec();
        Ok(self.start(layout.arrow.clone(), budget, options.host(), None, move |table, context| async move {
            let schema_ids = inputs.iter().map(|file| file.stored.schema_id).collect();
            let schemas = table.file_schemas(&context.files, schema_ids).await?;
            let reading = Reading::new(bound, Arc::new(schemas), context).strict();
            if reading.bound.rules.is_some() {
                Ok(merged(reading, inputs, retractions, Arc::new(layout)))
            } else {
                Ok(concatenated(reading, inputs, layout))
            }
        }))
    }
}

fn check(files: &[DataFile], bound: &BoundQuery) -> Result<()> {
    let Query { columns, filter, limit, file_names, row_numbers, .. } = &bound.query;
    let chooses_rows = filter.is_some() || limit.is_some();
    let chooses_columns = columns.is_some() || file_names.is_some() || row_numbers.is_some();
    if chooses_rows || chooses_columns {
        return Err(Error::invalid("a compaction reads every row and column, and adds none"));
    }
    if !files.iter().all(|file| file.shares_bucket_with(&files[0])) {
        return Err(Error::invalid("the files of a compaction must be in one bucket of one partition"));
    }
    let names: HashSet<_> = files.iter().map(DataFile::name).collect();
    if names.len() < files.len() {
        return Err(Error::invalid("a file is given twice"));
    }
    if files.iter().any(|file| file.bucket() == POSTPONED) {
        return Err(Error::unsupported(
            "compacting postponed files, which are neither sorted nor in their buckets,",
        ));
    }
    let needs_lookup = bound.rules.as_ref().is_some_and(|rules| rules.is_lookup() || rules.is_first_row());
    if needs_lookup && files.iter().any(|file| file.level() == 0) {
        let error = Error::unsupported("compacting level 0 of a lookup, deletion-vector or first-row table");
        let why = "each key would have to be looked up in the higher levels, so a plain merge is no valid compaction";
        return Err(error.noting(why));
    }
    Ok(())
}

/// The live rows of an append table's files, in the order in which they were written.
fn concatenated(reading: Reading, mut files: Vec<DataFile>, layout: FileLayout) -> Rows {
    files.sort_by_key(|file| *file.stored.sequence_numbers.start());
    let mut parts = Vec::with_capacity(files.len());
    for file in files {
        parts.push(Part::Plain { file: file.stored, share: None, exact_rows: None });
    }
    let add_field_ids =
        move |batch: RecordBatch| batch_of(&layout.arrow, batch.columns().to_vec(), batch.num_rows());
    reading.rows(parts).map(move |batch| add_field_ids(batch?)).boxed()
}

/// One record for each key of a primary-key table's files, in key order.
fn merged(reading: Reading, files: Vec<DataFile>, retractions: Retractions, layout: Arc<FileLayout>) -> Rows {
    let read = move |section| merged_section(reading.clone(), section, retractions, layout.clone());
    stream::iter(sections(files, |file| &file.keys)).flat_map(read).boxed()
}

fn merged_section(
    reading: Reading,
    section: Vec<Vec<DataFile>>,
    retractions: Retractions,
    layout: Arc<FileLayout>,
) -> Rows {
    let mut runs = Vec::with_capacity(section.len());
    for run in section {
        runs.push(run.into_iter().map(|file| file.stored).collect());
    }
    let folder = folder_of(&runs);
    let start = async move {
        let mut results = Ordered::start(reading, runs, SequenceNumbers::Exact).await?;
        if retractions == Retractions::Drop {
            results = results.without_retractions();
        }
        Ok::<_, Error>(results.into_stream().map(move |folded| layout.arrange(folded?)))
    };
    stream::once(start).try_flatten().map(move |batch| batch.at(&folder)).boxed()
}

/// The columns of a data file. In a primary-key table, copies of the key's columns and two system columns come before
/// the table's own.
struct FileLayout {
    arrow: SchemaRef,
    /// The table's own columns.
    fields: Vec<Field>,
    /// Which of those are copied as the key.
    key_positions: Vec<usize>,
}

impl FileLayout {
    fn new(schema: &TableSchema, strings: Strings) -> Result<Self> {
        let has_keys = !schema.primary_keys.is_empty();
        let mut columns = Vec::new();
        let mut key_positions = Vec::new();
        if !schema.options().thin_mode {
            for key in schema.key_fields() {
                let id = key.id.saturating_add(KEY_ID_OFFSET);
                let copy = Field { id, name: format!("_KEY_{}", key.name), ty: key.ty.clone() };
                columns.push(field_with_id(&copy, strings)?);
                key_positions.push(schema.position_by_id(key.id).expect("a key is one of the columns"));
            }
        }
        if has_keys {
            columns.push(field_with_id(&sequence_number_field(), strings)?);
            columns.push(field_with_id(&value_kind_field(), strings)?);
        }
        for field in &schema.fields {
            // A retraction, or a partial update, need not have a value in every column.
            let may_lack_value = has_keys && !schema.primary_keys.contains(&field.name);
            columns.push(field_with_id(field, strings)?.with_nullable(field.ty.nullable || may_lack_value));
        }
        Ok(Self { arrow: Arc::new(Schema::new(columns)), fields: schema.fields.clone(), key_positions })
    }

    /// The results of a merge in this layout.
    fn arrange(&self, Folded { values, kinds, sequence_numbers }: Folded) -> Result<RecordBatch> {
        let targets = &self.arrow.fields()[self.arrow.fields().len() - self.fields.len()..];
        let mut own_columns = Vec::with_capacity(self.fields.len());
        for (position, field) in self.fields.iter().enumerate() {
            own_columns.push(convert(
                values.column(position),
                &field.ty,
                field,
                targets[position].data_type(),
            )?);
        }

        let mut columns: Vec<ArrayRef> = Vec::with_capacity(self.arrow.fields().len());
        for &position in &self.key_positions {
            columns.push(own_columns[position].clone());
        }
        columns.push(Arc::new(Int64Array::from(sequence_numbers)));
        columns.push(Arc::new(Int8Array::from_iter_values(kinds.iter().map(|kind| *kind as i8))));
        columns.extend(own_columns);
        batch_of(&self.arrow, columns, values.num_rows())
    }
}

/// The field in Arrow, with its id where Parquet writers look for it.
fn field_with_id(field: &Field, strings: Strings) -> Result<ArrowField> {
    let metadata = HashMap::from([("PARQUET:field_id".to_owned(), field.id.to_string())]);
    Ok(arrow_field(field, strings)?.with_metadata(metadata))
}
