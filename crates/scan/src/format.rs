//! Parquet as a [`FileFormat`], through which scans of datasets and tables read their files.

use std::any::Any;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use pagehop_base::{Annotations, ArrowTypes, Budget, Cache, CacheAccount, Result};
use pagehop_dataset::{
    CachedRows, ClosedFile, FileBatches, FileBinding, FileFormat, FileRequest, FormatFile, Layout,
    ScanContext, SchemaKey, ShapedFile, Tightening,
};
use pagehop_predicate::{Column, Domain};
use pagehop_reader::{Binding, FileMetadata, Opener, Request, RowGroupExplanation, Scan};
use pagehop_row_ranges::RowSelection;
use pagehop_storage::{Files, Location, Stat};

use crate::binding::schema_of;
use crate::driver::Driver;
use crate::file_scan::FileScan;
use crate::open_file::{OpenFile, open_object};

/// The Parquet format.
#[derive(Clone, Copy, Debug)]
pub struct Parquet;

impl FileFormat for Parquet {
    fn open<'a>(
        &'a self,
        files: &'a Files,
        location: &'a Location,
    ) -> BoxFuture<'a, Result<Arc<dyn FormatFile>>> {
        async { Ok(Arc::new(OpenFile::open(files, location).await?) as Arc<dyn FormatFile>) }.boxed()
    }
}

/// The row groups and pages that the scan of a file would read. A file of another format has none to show.
pub async fn explain(
    shaped: ShapedFile,
    limit: Option<u64>,
    files: &Files,
) -> Result<Vec<RowGroupExplanation>> {
    let file: &dyn Any = &*shaped.file;
    let Some(file) = file.downcast_ref::<OpenFile>().cloned() else { return Ok(Vec::new()) };
    file.explain(file.scan_to_explain(shaped, limit), files.account()).await
}

impl OpenFile {
    /// `shaped` is this very file.
    pub(crate) fn scan_to_explain(&self, shaped: ShapedFile, limit: Option<u64>) -> Arc<Scan> {
        let limit = shaped.limit_for_format(limit);
        Arc::new(self.new_scan(own_binding(&*shaped.binding), shaped.rows, limit, Budget::default(), None))
    }
}

struct ParquetBinding(Arc<Binding>);

impl FileBinding for ParquetBinding {
    fn schema(&self) -> &SchemaRef {
        self.0.schema()
    }
}

fn own_binding(binding: &dyn FileBinding) -> Arc<Binding> {
    let binding: &dyn Any = binding;
    let ParquetBinding(own) = binding.downcast_ref().expect("a binding is used with files of its own schema");
    own.clone()
}

impl FormatFile for OpenFile {
    fn name(&self) -> &str {
        self.object.name()
    }

    fn size(&self) -> u64 {
        self.object.size()
    }

    fn row_count(&self) -> u64 {
        self.metadata.row_count()
    }

    fn layout(&self) -> Layout {
        let group_ends = self.metadata.row_groups().map(|rows| rows.end).collect();
        Layout { group_ends, is_indexed: self.metadata.is_indexed() }
    }

    fn is_encrypted(&self) -> bool {
        self.metadata.is_encrypted()
    }

    fn fingerprint(&self) -> u64 {
        self.metadata.fingerprint()
    }

    fn schema_key(&self) -> SchemaKey {
        SchemaKey { fields: self.metadata.fields().clone(), stored: self.metadata.stored_schema() }
    }

    fn domain(&self, column: &Column, types: ArrowTypes) -> Result<Domain> {
        self.metadata.domain(column, types)
    }

    fn applies_filter(&self) -> bool {
        true
    }

    fn bind(&self, request: FileRequest) -> Result<Arc<dyn FileBinding>> {
        let FileRequest { columns, filter, row_numbers, types, int96_units, use_indexes } = request;
        let request = Request { columns: Some(columns), filter, row_numbers, types, use_indexes };
        let binding = Binding::with_int96_units(&self.metadata, request, int96_units)?;
        Ok(Arc::new(ParquetBinding(Arc::new(binding))))
    }

    fn scan(
        &self,
        binding: Arc<dyn FileBinding>,
        rows: RowSelection,
        limit: Option<u64>,
        tightening: Option<Tightening>,
        context: &ScanContext,
    ) -> Result<Box<dyn FileBatches>> {
        let account = context.files.account();
        let scan = self.new_scan(own_binding(&*binding), rows, limit, context.budget, Some(account));
        let tightening = tightening.map(|latest| -> pagehop_reader::Tightening {
            Box::new(move || Ok(latest()?.map(|binding| own_binding(&*binding))))
        });
        let scan = Arc::new(scan.steered(context.steering.is_reversed, tightening));
        Ok(Box::new(FileScan::start(scan, Driver::new(&self.object, account), &context.host)?))
    }

    fn cached_rows(&self, binding: &dyn FileBinding) -> Option<Box<dyn CachedRows>> {
        let file = self.object.cache()?.id();
        let rows = pagehop_reader::CachedRows::new(&self.metadata, own_binding(binding), file)?;
        Some(Box::new(ParquetRows(rows)))
    }

    fn close(&self) -> Arc<dyn ClosedFile> {
        Arc::new(KeptFooter { metadata: self.metadata.clone(), stat: self.object.stat().clone() })
    }
}

struct ParquetRows(pagehop_reader::CachedRows);

impl CachedRows for ParquetRows {
    fn take(&self, rows: &[u64], cache: &Cache, account: &CacheAccount) -> Option<Vec<RecordBatch>> {
        self.0.take(rows, cache, account)
    }

    fn memory_len(&self) -> usize {
        self.0.memory_len()
    }
}

/// A footer, and the content of the file that it was read from.
struct KeptFooter {
    metadata: Arc<FileMetadata>,
    stat: Stat,
}

impl ClosedFile for KeptFooter {
    fn memory_len(&self) -> usize {
        self.metadata.memory_len()
    }

    fn schema(&self, types: ArrowTypes) -> Result<SchemaRef> {
        schema_of(&self.metadata, None, types)
    }

    fn domain(&self, column: &Column, types: ArrowTypes) -> Result<Domain> {
        self.metadata.domain(column, types)
    }

    fn integer_bounds(&self, column: &Column) -> Option<RangeInclusive<i128>> {
        self.metadata.integer_bounds(column)
    }

    fn add_annotations(&self, annotations: &mut Annotations) {
        self.metadata.add_annotations(annotations);
    }

    fn reopen<'a>(
        &'a self,
        files: &'a Files,
        location: &'a Location,
    ) -> BoxFuture<'a, Result<Arc<dyn FormatFile>>> {
        let reopen = async {
            let (object, mut tail) = open_object(files, location).await?;
            let is_unchanged = if self.stat.version.is_some() {
                *object.stat() == self.stat
            } else {
                // Without a version, only the bytes can tell. Comparing them is still quicker than decoding them.
                let mut driver = Driver::new(&object, files.account());
                driver.fetched = tail;
                let same_footer =
                    driver.run(|fetched| self.metadata.is_footer_of(object.size(), fetched).map(Ok)).await;
                tail = driver.fetched;
                same_footer.map_err(|error| error.in_file(object.name()))?
            };
            // A split may be read through another storage than the one that planned it.
            let opener = Opener { keys: files.keys(), name: object.name() };
            let file = if is_unchanged && self.metadata.is_open_to(opener) {
                OpenFile { object, metadata: self.metadata.clone() }
            } else {
                OpenFile::with_footer(object, tail, files.keys(), files.account()).await?
            };
            Ok(Arc::new(file) as Arc<dyn FormatFile>)
        };
        reopen.boxed()
    }
}
