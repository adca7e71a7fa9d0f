//! The read side of a compaction.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int8Array, Int64Array, RecordBatch};
use arrow_schema::{Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Result, Strings};
use pagehop_dataset::{Batches, Query, Rows, ScanOptions, batch_of};
use pagehop_merge::Folded;
use pagehop_paimon_format::{Field, TableSchema};

use crate::data_file::POSTPONED;
use crate::error::{Place, invalid, unsupported};
use crate::plan::{Part, sections};
use crate::query::{Bound, arrow_field, convert, sequence_number_field, value_kind_field};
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
    /// `options` say how to read, and may not choose rows or columns. Writing and committing are the caller's.
    pub fn compact(
        &self,
        files: &[DataFile],
        retractions: Retractions,
        options: &ScanOptions,
    ) -> Result<Batches> {
        let (bound, budget) = self.bind(options)?;
        check(files, &bound).at(&self.0.root)?;
        let layout = Layout::new(&bound.schema, bound.query.types.strings).at(&self.0.root)?;
        let mut inputs = files.to_vec();
        Ok(self.start(layout.arrow.clone(), budget, None, move |table, context| async move {
            let schema_ids = inputs.iter().map(|file| file.stored.schema_id).collect();
            let schemas = table.file_schemas(&context.files, schema_ids).await?;
            let reading = Reading::new(bound, Arc::new(schemas), context);
            if reading.bound.rules.is_some() {
                return Ok(merged(reading, inputs, retractions, Arc::new(layout)));
            }
            inputs.sort_by_key(|file| *file.stored.sequence_numbers.start());
            let parts = inputs.into_iter().map(|file| Part::Plain {
                file: file.stored,
                share: None,
                exact_rows: None,
            });
            let relabel =
                move |batch: RecordBatch| batch_of(&layout.arrow, batch.columns().to_vec(), batch.num_rows());
            Ok(reading.rows(parts.collect()).map(move |batch| relabel(batch?)).boxed())
        }))
    }
}

fn check(files: &[DataFile], bound: &Bound) -> Result<()> {
    let Query { columns, filter, limit, file_names, row_numbers, .. } = &bound.query;
    let needs_lookup = bound.rules.as_ref().is_some_and(|rules| rules.is_lookup() || rules.is_first_row());
    if columns.is_some()
        || filter.is_some()
        || limit.is_some()
        || file_names.is_some()
        || row_numbers.is_some()
    {
        Err(invalid("a compaction reads every row and column, and adds none"))
    } else if !files.iter().all(|file| file.shares_bucket_with(&files[0])) {
        Err(invalid("the files of a compaction must be in one bucket of one partition"))
    } else if files.iter().map(DataFile::name).collect::<HashSet<_>>().len() < files.len() {
        Err(invalid("a file is given twice"))
    } else if files.iter().any(|file| file.bucket() == POSTPONED) {
        Err(unsupported("compacting postponed files, which are neither sorted nor in their buckets,"))
    } else if needs_lookup && files.iter().any(|file| file.level() == 0) {
        let why = "each key would have to be looked up in the higher levels, so a plain merge is no valid compaction";
        Err(unsupported("compacting level 0 of a lookup, deletion-vector or first-row table").noting(why))
    } else {
        Ok(())
    }
}

fn merged(reading: Reading, files: Vec<DataFile>, retractions: Retractions, layout: Arc<Layout>) -> Rows {
    let section = move |runs: Vec<Vec<DataFile>>| {
        let runs = runs.into_iter().map(|run| run.into_iter().map(|file| file.stored).collect()).collect();
        let (folder, layout) = (folder_of(&runs), layout.clone());
        let results =
            stream::once(Ordered::start(reading.clone(), runs, SequenceNumbers::Exact)).map_ok(move |all| {
                if retractions == Retractions::Drop { all.without_retractions() } else { all }.into_stream()
            });
        results.try_flatten().map(move |folded| folded.and_then(|folded| layout.arrange(folded)).at(&folder))
    };
    stream::iter(sections(files, |file| &file.keys)).flat_map(section).boxed()
}

/// The columns of a data file.
struct Layout {
    arrow: SchemaRef,
    fields: Vec<Field>,
    /// Which of the table's columns come first once more, as the key.
    keys: Vec<usize>,
}

impl Layout {
    fn new(schema: &TableSchema, strings: Strings) -> Result<Self> {
        let has_keys = !schema.primary_keys.is_empty();
        let copied = if schema.options().thin_mode { Vec::new() } else { schema.key_fields() };
        let copies = copied.iter().map(|key| Field {
            id: key.id.saturating_add(KEY_ID_OFFSET),
            name: format!("_KEY_{}", key.name),
            ty: key.ty.clone(),
        });
        let head: Vec<_> = copies
            .chain([sequence_number_field(), value_kind_field()].into_iter().filter(|_| has_keys))
            .collect();
        let arrow = head.iter().chain(&schema.fields).enumerate().map(|(place, field)| {
            // A retraction, or a partial update, need not have a value in every column.
            let may_lack = has_keys && place >= head.len() && !schema.primary_keys.contains(&field.name);
            let id = HashMap::from([("PARQUET:field_id".to_owned(), field.id.to_string())]);
            Ok(arrow_field(field, strings)?.with_nullable(field.ty.nullable || may_lack).with_metadata(id))
        });
        let arrow = Arc::new(Schema::new(arrow.collect::<Result<Vec<_>>>()?));
        let keys = copied
            .iter()
            .filter_map(|key| schema.fields.iter().position(|field| field.id == key.id))
            .collect();
        Ok(Self { arrow, fields: schema.fields.clone(), keys })
    }

    fn arrange(&self, Folded { values, kinds, sequence_numbers }: Folded) -> Result<RecordBatch> {
        let targets = &self.arrow.fields()[self.keys.len() + 2..];
        let columns = self.fields.iter().zip(values.columns()).zip(targets);
        let columns =
            columns.map(|((field, array), target)| convert(array, &field.ty, field, target.data_type()));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let kinds = Int8Array::from_iter_values(kinds.iter().map(|kind| *kind as i8));
        let system: [ArrayRef; 2] = [Arc::new(Int64Array::from(sequence_numbers)), Arc::new(kinds)];
        let keys: Vec<_> = self.keys.iter().map(|&place| columns[place].clone()).collect();
        batch_of(&self.arrow, [&keys[..], &system, &columns].concat(), values.num_rows())
    }
}
