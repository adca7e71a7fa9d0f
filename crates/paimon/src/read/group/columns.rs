//! Some columns of a group's wanted rows, each from the files that win it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, StructArray, new_null_array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Schema, SchemaRef};
use arrow_select::nullif::nullif;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Result};
use pagehop_dataset::{Blobs, Rows, ScanContext, batch_of, read_files};
use pagehop_paimon_format::{Field, Type, TypeKind};

use super::GroupReader;
use super::wanted::Wanted;
use super::zip::zip;
use crate::data_file::Origin;
use crate::query::arrow_field;
use crate::read::blobs::BlobColumn;
use crate::read::failed;

/// What one stream reads. Files go by their positions in the group.
#[derive(Clone)]
enum Input {
    Ordinary { file: usize, columns: Vec<Field> },
    Blobs { files: Vec<usize>, column: Field },
    Vectors { files: Vec<usize>, column: Field },
    Unstored { columns: Vec<Field> },
}

/// A column of an input.
#[derive(Clone, Copy)]
struct InputColumn {
    input: usize,
    column: usize,
}

/// Where each column is read.
#[derive(Clone, Default)]
struct Layout {
    inputs: Vec<Input>,
    /// For each column. A row whose fields come from several files is read from each.
    columns: Vec<Vec<InputColumn>>,
}

impl Layout {
    fn add_to_file(&mut self, file: usize, column: Field) -> InputColumn {
        for (input, known) in self.inputs.iter_mut().enumerate() {
            if let Input::Ordinary { file: its_file, columns } = known
                && *its_file == file
            {
                columns.push(column);
                return InputColumn { input, column: columns.len() - 1 };
            }
        }
        self.add(Input::Ordinary { file, columns: vec![column] })
    }

    fn add_unstored(&mut self, column: Field) -> InputColumn {
        for (input, known) in self.inputs.iter_mut().enumerate() {
            if let Input::Unstored { columns } = known {
                columns.push(column);
                return InputColumn { input, column: columns.len() - 1 };
            }
        }
        self.add(Input::Unstored { columns: vec![column] })
    }

    fn add(&mut self, input: Input) -> InputColumn {
        self.inputs.push(input);
        InputColumn { input: self.inputs.len() - 1, column: 0 }
    }

    fn join(&self, batches: &[RecordBatch], rows: usize, schema: &SchemaRef) -> Result<RecordBatch> {
        let array_at = |at: &InputColumn| batches[at.input].column(at.column);
        let mut columns = Vec::with_capacity(self.columns.len());
        for (read, field) in self.columns.iter().zip(schema.fields()) {
            columns.push(match &read[..] {
                [only] => array_at(only).clone(),
                several => {
                    let parts: Vec<_> = several.iter().map(|at| array_at(at).as_struct()).collect();
                    joined_rows(&parts, field.data_type()).map_err(|error| error.in_column(field.name()))?
                }
            });
        }
        batch_of(schema, columns, rows)
    }
}

/// The rows that have the fields of all `parts`. A row is null where all its parts are.
fn joined_rows(parts: &[&StructArray], data_type: &DataType) -> Result<ArrayRef> {
    let DataType::Struct(fields) = data_type else {
        return Err(Error::unsupported("a cast of a row whose fields are in several files"));
    };
    let len = parts[0].len();
    let is_valid =
        |part: &StructArray| part.nulls().map_or(BooleanBuffer::new_set(len), |nulls| nulls.inner().clone());
    let mut children = Vec::with_capacity(fields.len());
    for field in fields {
        children.push(match parts.iter().find_map(|part| Some((part, part.column_by_name(field.name())?))) {
            Some((part, child)) => {
                nullif(child, &BooleanArray::from(!&is_valid(part))).map_err(Error::from_arrow)?
            }
            None => new_null_array(field.data_type(), len),
        });
    }
    let mut in_any = BooleanBuffer::new_unset(len);
    for part in parts {
        in_any = &in_any | &is_valid(part);
    }
    let rows = StructArray::try_new(fields.clone(), children, Some(in_any.into()));
    Ok(Arc::new(rows.map_err(Error::from_arrow)?))
}

/// A row with only those of its fields that have these ids.
fn with_fields(column: &Field, ids: &[i32]) -> Field {
    let TypeKind::Row(fields) = &column.ty.kind else { return column.clone() };
    let fields = fields.iter().filter(|field| ids.contains(&field.id)).cloned().collect();
    Field { id: column.id, name: column.name.clone(), ty: Type::from(TypeKind::Row(fields)) }
}

impl GroupReader {
    pub(super) fn schema_of(&self, columns: &[Field]) -> Result<SchemaRef> {
        let strings = self.reading.bound.query.types.strings;
        let fields = columns.iter().map(|column| Ok(arrow_field(column, strings)?.with_nullable(true)));
        Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
    }

    /// Each ordinary file that gives some of `columns`, with those.
    pub(super) fn ordinary_passes(&self, columns: &[Field]) -> Vec<(usize, Vec<Field>)> {
        let mut passes = Vec::new();
        for input in self.layout(columns).inputs {
            if let Input::Ordinary { file, columns } = input {
                passes.push((file, columns));
            }
        }
        passes
    }

    /// The `wanted` rows in these columns, in their order.
    pub(super) fn columns(&self, columns: &[Field], blobs: Blobs, wanted: &Wanted) -> Result<Rows> {
        if wanted.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let schema = self.schema_of(columns)?;
        let layout = self.layout(columns);
        let context = &self.reading.context;
        let count = layout.inputs.len();
        let each = if count > 1 { context.divided(count).on_one_thread() } else { context.clone() };
        let in_turns = count > context.budget.open_files;
        let mut streams = Vec::with_capacity(count);
        for input in &layout.inputs {
            streams.push(if in_turns {
                self.read_in_windows(input, blobs, wanted, &each)
            } else {
                self.read(input, blobs, wanted, &each)?
            });
        }
        let join = move |batches: &[RecordBatch], rows| layout.join(batches, rows, &schema);
        Ok(zip(streams, wanted.len(), context.budget.batch_rows, in_turns, join))
    }

    fn layout(&self, columns: &[Field]) -> Layout {
        let mut layout = Layout::default();
        for column in columns.iter().cloned() {
            let read = match self.group.origin(&column.name) {
                Origin::Unstored => vec![layout.add_unstored(column)],
                Origin::File(file) => vec![layout.add_to_file(file, column)],
                Origin::Fields(winners) => winners
                    .iter()
                    .map(|(file, ids)| layout.add_to_file(*file, with_fields(&column, ids)))
                    .collect(),
                Origin::Blobs(files) => vec![layout.add(Input::Blobs { files, column })],
                Origin::Vectors(files) => vec![layout.add(Input::Vectors { files, column })],
            };
            layout.columns.push(read);
        }
        layout
    }

    fn read(&self, input: &Input, blobs: Blobs, wanted: &Wanted, context: &ScanContext) -> Result<Rows> {
        match input {
            Input::Ordinary { file, columns } => self.read_file(*file, columns, wanted, context),
            Input::Unstored { columns } => self.unstored(columns, wanted),
            Input::Blobs { files, column } => {
                let files = files.iter().map(|&file| self.group.file(file).clone()).collect();
                let first_row_id = self.group.row_ids().start;
                let row_ids =
                    wanted.clone().into_positions().map(move |position| first_row_id + i64::from(position));
                Ok(BlobColumn::new(&self.reading.within(context.clone()), column, blobs, files)?
                    .rows(row_ids))
            }
            Input::Vectors { files, column } => {
                let columns = std::slice::from_ref(column);
                let mut segments = Vec::new();
                for (positions, file) in self.segments(files) {
                    let wanted = wanted.within(positions);
                    if wanted.is_empty() {
                        continue;
                    }
                    match file {
                        Some(file) => segments.push(self.read_file(file, columns, &wanted, context)?),
                        None => segments.push(self.unstored(columns, &wanted)?),
                    }
                }
                Ok(stream::iter(segments).flatten().boxed())
            }
        }
    }

    fn read_file(
        &self,
        file: usize,
        columns: &[Field],
        wanted: &Wanted,
        context: &ScanContext,
    ) -> Result<Rows> {
        let task = self.task(file, self.pass(columns.to_vec(), Vec::new()), wanted)?;
        Ok(read_files(vec![task], context.clone()))
    }

    /// Reads a batch's worth of rows at a time, and has no file open in between.
    fn read_in_windows(&self, input: &Input, blobs: Blobs, wanted: &Wanted, context: &ScanContext) -> Rows {
        let windows = wanted.clone().into_windows(context.budget.batch_rows);
        let reader = self.clone();
        let input = input.clone();
        let context = context.clone();
        let read = move |window| {
            reader.read(&input, blobs, &window, &context).unwrap_or_else(failed).try_collect::<Vec<_>>()
        };
        stream::iter(windows).then(read).map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten().boxed()
    }

    /// The group's positions in consecutive ranges, each with the newest of `files` that covers it.
    fn segments(&self, files: &[usize]) -> Vec<(Range<u32>, Option<usize>)> {
        let group = self.group.row_ids();
        let position = |id: i64| (id.clamp(group.start, group.end) - group.start) as u32;
        // The files that begin or end at each position.
        let mut edges: BTreeMap<u32, Vec<usize>> = [(position(group.end), Vec::new())].into();
        for &file in files {
            let ids = self.group.file(file).row_ids().expect("the files of a group have row ids");
            edges.entry(position(ids.start)).or_default().push(file);
            edges.entry(position(ids.end)).or_default().push(file);
        }

        let mut segments = Vec::new();
        let mut covering = BTreeSet::new();
        let mut start = 0;
        for (end, files) in edges {
            segments.push((start..end, covering.first().copied()));
            for file in files {
                if !covering.remove(&file) {
                    covering.insert(file);
                }
            }
            start = end;
        }
        segments
    }
}
