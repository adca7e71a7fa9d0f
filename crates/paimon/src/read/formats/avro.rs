//! A postponed file in Avro, behind the seam that all data files are read through.
//!
//! Avro has no footer, so the file's columns and its number of rows come from the table. It is read from start to end,
//! and nothing in it can be skipped.

use std::any::Any;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{BooleanArray, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field as ArrowField, Fields, Schema, SchemaRef};
use arrow_select::filter::filter_record_batch;
use futures::FutureExt;
use futures::future::BoxFuture;
use pagehop_base::{Annotations, ArrowTypes, Error, Result, SharedMetrics, Strings};
use pagehop_dataset::{
    ClosedFile, FileBatches, FileBinding, FileRequest, FormatFile, Layout, ScanContext, SchemaKey, batch_of,
};
use pagehop_paimon_format::{AvroBlocks, Field, TableSchema, TypeKind, read_avro_columns};
use pagehop_predicate::{Column, Domain};
use pagehop_row_ranges::{FileRow, GroupRow, Mask, RowSelection, Selection};
use pagehop_storage::{Files, Location};

use crate::error::ErrorLocation;
use crate::query::{arrow_field, sequence_number_field, value_kind_field};

/// How much of the file one request asks for, unless a block is larger.
const REQUEST_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct AvroFile {
    location: Location,
    name: String,
    size: u64,
    rows: u64,
    /// The fields of a record, after any copies of its key.
    columns: Vec<Field>,
    /// The same in Arrow.
    fields: Fields,
}

impl AvroFile {
    /// `rows` and `schema` are what the manifest says of the file.
    pub(super) async fn open(
        files: &Files,
        location: Location,
        rows: u64,
        schema: &TableSchema,
    ) -> Result<Self> {
        let (object, _) = files.open(&location).await.at(&location)?;
        let mut columns = vec![sequence_number_field(), value_kind_field()];
        columns.extend_from_slice(&schema.fields);
        let mut fields = Vec::with_capacity(columns.len());
        for column in &columns {
            // A retraction need not have a value in every column.
            fields.push(arrow_field(column, Strings::Utf8)?.with_nullable(true));
        }
        let name = location.to_string();
        Ok(Self { location, name, size: object.size(), rows, columns, fields: fields.into() })
    }
}

fn unknown(column: &Column) -> Error {
    Error::invalid(format!("there is no column {column}"))
}

impl FormatFile for AvroFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn row_count(&self) -> u64 {
        self.rows
    }

    fn layout(&self) -> Layout {
        Layout { group_ends: vec![self.rows], is_indexed: false }
    }

    /// A table never replaces a file, so the size will do.
    fn fingerprint(&self) -> u64 {
        self.size
    }

    fn schema_key(&self) -> SchemaKey {
        SchemaKey { fields: self.fields.clone(), stored: b"avro".to_vec() }
    }

    fn domain(&self, column: &Column, _: ArrowTypes) -> Result<Domain> {
        let mut siblings = &self.columns[..];
        let mut domain = Domain::Unordered;
        for name in column.path() {
            let field = siblings.iter().find(|field| field.name == *name).ok_or_else(|| unknown(column))?;
            siblings = if let TypeKind::Row(inner) = &field.ty.kind { inner } else { &[] };
            domain = field.ty.domain();
        }
        Ok(domain)
    }

    fn applies_filter(&self) -> bool {
        false
    }

    fn bind(&self, request: FileRequest) -> Result<Arc<dyn FileBinding>> {
        let mut positions = Vec::new();
        let mut fields = Vec::new();
        for column in request.columns {
            let (position, field) = self.fields.find(&column.path()[0]).ok_or_else(|| unknown(column))?;
            if !positions.contains(&position) {
                positions.push(position);
                fields.push(field.clone());
            }
        }
        if let Some(name) = request.row_numbers {
            fields.push(Arc::new(ArrowField::new(name, DataType::Int64, false)));
        }
        let has_row_numbers = request.row_numbers.is_some();
        Ok(Arc::new(AvroBinding { positions, has_row_numbers, schema: Arc::new(Schema::new(fields)) }))
    }

    fn scan(
        &self,
        binding: Arc<dyn FileBinding>,
        rows: RowSelection,
        _limit: Option<u64>,
        _tightening: Option<pagehop_dataset::Tightening>,
        context: &ScanContext,
    ) -> Result<Box<dyn FileBatches>> {
        let binding: Arc<dyn Any + Send + Sync> = binding;
        let binding: Arc<AvroBinding> =
            binding.downcast().expect("a binding is used with files of its own schema");
        Ok(Box::new(AvroScan {
            file: self.clone(),
            ready: RecordBatch::new_empty(binding.schema.clone()),
            binding,
            selection: Selection::of(FileRow(0)..FileRow(self.rows), &rows),
            context: context.clone(),
            blocks: AvroBlocks::default(),
            fetched_bytes: 0,
            decoded_rows: 0,
        }))
    }

    fn close(&self) -> Arc<dyn ClosedFile> {
        Arc::new(self.clone())
    }
}

/// It holds nothing open.
impl ClosedFile for AvroFile {
    fn memory_len(&self) -> usize {
        size_of::<Self>() + self.fields.size()
    }

    fn schema(&self, _: ArrowTypes) -> Result<SchemaRef> {
        Ok(Arc::new(Schema::new(self.fields.clone())))
    }

    fn domain(&self, column: &Column, types: ArrowTypes) -> Result<Domain> {
        FormatFile::domain(self, column, types)
    }

    fn integer_bounds(&self, _: &Column) -> Option<RangeInclusive<i128>> {
        None
    }

    /// A table's annotations come from its own schema.
    fn add_annotations(&self, _: &mut Annotations) {}

    fn reopen<'a>(&'a self, _: &'a Files, _: &'a Location) -> BoxFuture<'a, Result<Arc<dyn FormatFile>>> {
        async { Ok(Arc::new(self.clone()) as Arc<dyn FormatFile>) }.boxed()
    }
}

struct AvroBinding {
    /// Among the file's fields.
    positions: Vec<usize>,
    has_row_numbers: bool,
    schema: SchemaRef,
}

impl FileBinding for AvroBinding {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }
}

struct AvroScan {
    file: AvroFile,
    binding: Arc<AvroBinding>,
    selection: Selection,
    context: ScanContext,
    blocks: AvroBlocks,
    fetched_bytes: u64,
    decoded_rows: u64,
    /// The selected rows of the last block that are still to be given out.
    ready: RecordBatch,
}

impl AvroScan {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while self.ready.num_rows() == 0 {
            if let Some(block) = self.blocks.next_block() {
                let records = read_avro_columns(&block, &self.file.fields, &self.binding.positions)?;
                self.ready = self.select(&records)?;
            } else if self.fetched_bytes < self.file.size {
                self.fetch().await?;
            } else if self.blocks.pending_len() > 0 || self.decoded_rows < self.file.rows {
                let cause =
                    format!("it breaks off after {} of its {} rows", self.decoded_rows, self.file.rows);
                return Err(Error::corrupt(cause));
            } else {
                return Ok(None);
            }
        }
        let len = self.ready.num_rows().min(self.context.budget.batch_rows);
        let batch = self.ready.slice(0, len);
        self.ready = self.ready.slice(len, self.ready.num_rows() - len);
        Ok(Some(batch))
    }

    async fn fetch(&mut self) -> Result<()> {
        // Doubling keeps the copying linear in the size of a large block.
        let len = REQUEST_BYTES.max(self.blocks.pending_len() as u64);
        let end = self.file.size.min(self.fetched_bytes + len);
        let bytes = self.context.files.read_range(&self.file.location, self.fetched_bytes..end).await?;
        self.blocks.supply(&bytes);
        self.fetched_bytes = end;
        Ok(())
    }

    /// The selected rows among the next `records`.
    fn select(&mut self, records: &RecordBatch) -> Result<RecordBatch> {
        let rows = self.decoded_rows..self.decoded_rows + records.num_rows() as u64;
        if rows.end > self.file.rows {
            return Err(Error::corrupt(format!(
                "it has more rows than the {} that its manifest says",
                self.file.rows
            )));
        }
        self.decoded_rows = rows.end;

        let mut columns = records.columns().to_vec();
        if self.binding.has_row_numbers {
            columns.push(Arc::new(Int64Array::from_iter_values(rows.start as i64..rows.end as i64)));
        }
        let mut mask = Mask::default();
        self.selection.write_mask(GroupRow(rows.start)..GroupRow(rows.end), &mut mask);
        let is_selected: BooleanArray = (0..mask.len()).map(|row| Some(mask.get(row))).collect();
        let all = batch_of(&self.binding.schema, columns, records.num_rows())?;
        filter_record_batch(&all, &is_selected).map_err(Error::from_arrow)
    }
}

impl FileBatches for AvroScan {
    fn next_batch(&mut self) -> BoxFuture<'_, Result<Option<RecordBatch>>> {
        async { self.next().await.at(&self.file.name) }.boxed()
    }

    fn prefetch(&mut self) -> bool {
        true
    }

    /// It has neither row groups nor pages to count.
    fn finish(&mut self) -> SharedMetrics {
        SharedMetrics::default()
    }
}
