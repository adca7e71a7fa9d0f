//! A format's files as the [`FormatFile`]s that scans of datasets and tables read.

use std::any::Any;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use pagehop_base::{Annotations, ArrowTypes, Result};
use pagehop_dataset::{
    ClosedFile, FileBatches, FileBinding, FileFormat, FileRequest, FormatFile, Layout, ScanContext,
    SchemaKey, Tightening, field_at,
};
use pagehop_predicate::{Column, Domain, Filter, col};
use pagehop_row_ranges::RowSelection;
use pagehop_storage::{Files, Location};

use crate::driver::Driver;
use crate::{FileBytes, Scan, Window, WindowReader};

/// What a format has learnt of a file in opening it.
pub trait Contents: Send + Sync + Sized + 'static {
    /// A request in the format's own terms.
    type Bound: Send + Sync;
    /// The unit of work.
    type Window: Window;
    /// What decodes it.
    type Reader: WindowReader<Self>;

    /// The format, with the settings that the file was opened under.
    fn format(&self) -> &dyn FileFormat;

    /// As [`FormatFile::schema_key`].
    fn schema_key(&self) -> SchemaKey;

    /// As [`FormatFile::row_count`].
    fn row_count(&self) -> u64;

    /// As [`FormatFile::layout`].
    fn layout(&self) -> Layout;

    /// As [`FormatFile::fingerprint`].
    fn fingerprint(&self) -> u64;

    /// About how much memory this takes.
    fn memory_len(&self) -> usize;

    /// The columns that `request` gives, without any row numbers, and how to read them.
    fn bind(&self, request: &FileRequest) -> Result<(Fields, Self::Bound)>;

    /// The windows that have the first `limit` of `rows`, in order. It counts what it skips in the scan's metrics.
    fn windows(
        scan: Arc<Scan<Self>>,
        rows: RowSelection,
        limit: u64,
    ) -> BoxStream<'static, Result<Self::Window>>;
}

/// An open file.
pub struct OpenFile<C> {
    bytes: FileBytes,
    contents: Arc<C>,
}

pub(crate) struct Binding<C: Contents> {
    pub(crate) schema: SchemaRef,
    pub(crate) has_row_numbers: bool,
    pub(crate) bound: C::Bound,
}

impl<C: Contents> FileBinding for Binding<C> {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }
}

impl<C: Contents> OpenFile<C> {
    /// The file with these bytes and contents.
    pub fn of(bytes: FileBytes, contents: C) -> Arc<dyn FormatFile> {
        Arc::new(Self { bytes, contents: Arc::new(contents) })
    }
}

/// The fields that a scan of `columns` gives.
fn fields_of(contents: &impl Contents, columns: &[Column], types: ArrowTypes) -> Result<Fields> {
    let (fields, _) = contents.bind(&FileRequest {
        columns,
        filter: &Filter::All(Vec::new()),
        row_numbers: None,
        types,
        int96_units: &HashMap::new(),
        use_indexes: false,
    })?;
    Ok(fields)
}

fn domain_of(contents: &impl Contents, column: &Column, types: ArrowTypes) -> Result<Domain> {
    let fields = fields_of(contents, std::slice::from_ref(column), types)?;
    Ok(field_at(&fields, column).map_or(Domain::Unordered, |field| Domain::of(field.data_type())))
}

impl<C: Contents> FormatFile for OpenFile<C> {
    fn name(&self) -> &str {
        self.bytes.object.name()
    }

    fn size(&self) -> u64 {
        self.bytes.object.size()
    }

    fn row_count(&self) -> u64 {
        self.contents.row_count()
    }

    fn layout(&self) -> Layout {
        self.contents.layout()
    }

    fn fingerprint(&self) -> u64 {
        self.contents.fingerprint()
    }

    fn schema_key(&self) -> SchemaKey {
        self.contents.schema_key()
    }

    fn domain(&self, column: &Column, types: ArrowTypes) -> Result<Domain> {
        domain_of(&*self.contents, column, types)
    }

    fn applies_filter(&self) -> bool {
        false
    }

    fn bind(&self, request: FileRequest) -> Result<Arc<dyn FileBinding>> {
        let (fields, bound) = self.contents.bind(&request)?;
        let mut fields = fields.to_vec();
        if let Some(name) = request.row_numbers {
            fields.push(Arc::new(Field::new(name, DataType::Int64, false)));
        }
        let schema = Arc::new(Schema::new(fields));
        Ok(Arc::new(Binding::<C> { schema, has_row_numbers: request.row_numbers.is_some(), bound }))
    }

    fn scan(
        &self,
        binding: Arc<dyn FileBinding>,
        rows: RowSelection,
        limit: Option<u64>,
        _: Option<Tightening>,
        context: &ScanContext,
    ) -> Result<Box<dyn FileBatches>> {
        let binding: Arc<dyn Any + Send + Sync> = binding;
        let scan = Scan {
            contents: self.contents.clone(),
            bytes: self.bytes.counted_on(context.files.account()),
            budget: context.budget,
            metrics: Default::default(),
            binding: binding.downcast().expect("a binding is used with files of its own schema"),
        };
        let driver = Driver::start(Arc::new(scan), rows, limit, context);
        Ok(Box::new(driver.map_err(|error| error.in_file(self.name()))?))
    }

    fn close(&self) -> Arc<dyn ClosedFile> {
        Arc::new(Closed(self.contents.clone()))
    }
}

struct Closed<C>(Arc<C>);

impl<C: Contents> ClosedFile for Closed<C> {
    fn memory_len(&self) -> usize {
        self.0.memory_len()
    }

    fn schema(&self, types: ArrowTypes) -> Result<SchemaRef> {
        let columns: Vec<_> = self.0.schema_key().fields.iter().map(|field| col(field.name())).collect();
        Ok(Arc::new(Schema::new(fields_of(&*self.0, &columns, types)?)))
    }

    fn domain(&self, column: &Column, types: ArrowTypes) -> Result<Domain> {
        domain_of(&*self.0, column, types)
    }

    fn integer_bounds(&self, _: &Column) -> Option<RangeInclusive<i128>> {
        None
    }

    /// Annotations are Parquet's.
    fn add_annotations(&self, _: &mut Annotations) {}

    fn reopen<'a>(
        &'a self,
        files: &'a Files,
        location: &'a Location,
    ) -> BoxFuture<'a, Result<Arc<dyn FormatFile>>> {
        self.0.format().open(files, location)
    }
}
