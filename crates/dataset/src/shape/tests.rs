//! The shaper, on a format that keeps one batch in memory and counts how often it is bound.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use futures::FutureExt;
use futures::future::BoxFuture;
use pagehop_base::{ArrowTypes, Budget, Error, Result, SharedMetrics, SkipReason};
use pagehop_predicate::{Column, Domain, Key, Predicate, col};
use pagehop_row_ranges::RowSelection;
use pagehop_storage::{Files, Storage};

use super::{ColumnSource, SchemaMapping, Shape, Shaper, TestedColumn};
use crate::{
    BoundFilter, ClosedFile, FileBatches, FileBinding, FileRequest, FormatFile, Layout, ScanContext,
    SchemaKey,
};

/// A file with one `Int32` column, "stored", of the numbers below ten. It applies no filter.
#[derive(Default)]
struct Digits {
    bindings: Arc<AtomicUsize>,
    refuses_binding: bool,
}

fn digits() -> RecordBatch {
    let values: ArrayRef = Arc::new(Int32Array::from_iter_values(0..10));
    RecordBatch::try_from_iter([("stored", values)]).unwrap()
}

struct Binding(SchemaRef);

impl FileBinding for Binding {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }
}

struct OneBatch(Option<RecordBatch>);

impl FileBatches for OneBatch {
    fn next_batch(&mut self) -> BoxFuture<'_, Result<Option<RecordBatch>>> {
        async { Ok(self.0.take()) }.boxed()
    }

    fn prefetch(&mut self) -> bool {
        true
    }

    fn finish(&mut self) -> SharedMetrics {
        SharedMetrics::default()
    }
}

impl FormatFile for Digits {
    fn name(&self) -> &str {
        "digits"
    }

    fn size(&self) -> u64 {
        40
    }

    fn row_count(&self) -> u64 {
        10
    }

    fn layout(&self) -> Layout {
        Layout { group_ends: vec![10], is_indexed: false }
    }

    fn fingerprint(&self) -> u64 {
        0
    }

    fn schema_key(&self) -> SchemaKey {
        SchemaKey { fields: digits().schema().fields().clone(), stored: Vec::new() }
    }

    fn domain(&self, _: &Column, _: ArrowTypes) -> Result<Domain> {
        Ok(Domain::Exact { scale: 0 })
    }

    fn applies_filter(&self) -> bool {
        false
    }

    fn bind(&self, request: FileRequest) -> Result<Arc<dyn FileBinding>> {
        assert_eq!(request.columns, [col("stored")]);
        self.bindings.fetch_add(1, Ordering::Relaxed);
        if self.refuses_binding {
            return Err(Error::limit("as planned"));
        }
        Ok(Arc::new(Binding(digits().schema())))
    }

    fn scan(
        &self,
        _: Arc<dyn FileBinding>,
        rows: RowSelection,
        limit: Option<u64>,
        _: Option<crate::Tightening>,
        _: &ScanContext,
    ) -> Result<Box<dyn FileBatches>> {
        // The only selection that these tests lead to is the empty one of a file that is ruled out.
        let len = if rows.is_all() { limit.unwrap_or(10).min(10) } else { 0 };
        Ok(Box::new(OneBatch(Some(digits().slice(0, len as usize)))))
    }

    fn close(&self) -> Arc<dyn ClosedFile> {
        unreachable!("a shaper closes no file")
    }
}

/// The scan's column "n" is the file's, widened, and "p" is this partition value.
struct InPartition(i64);

impl SchemaMapping for InPartition {
    fn id(&self) -> i64 {
        0
    }

    fn returned(&self, position: usize) -> Result<ColumnSource> {
        self.whole_column(["n", "p"][position]).map(|(_, source)| source)
    }

    fn whole_column(&self, name: &str) -> Result<(FieldRef, ColumnSource)> {
        let widen = |array: &ArrayRef| -> Result<ArrayRef> {
            Ok(Arc::new(array.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from)))
        };
        let source = match name {
            "n" => ColumnSource::Stored { paths: vec![col("stored")], conversion: Some(Box::new(widen)) },
            _ => ColumnSource::Partition(0),
        };
        Ok((Arc::new(Field::new(name, DataType::Int64, true)), source))
    }

    fn tested(&self, column: &Column, _: &BoundFilter) -> TestedColumn {
        if *column == col("n") { TestedColumn::Stored(col("stored")) } else { TestedColumn::Partition(0) }
    }

    fn file_name(&self) -> &str {
        "digits"
    }

    fn partition_key(&self, _: usize) -> Option<Key> {
        Some(Key::int(self.0))
    }

    fn partition_array(&self, _: usize, _: &DataType, rows: usize) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from_value(self.0, rows)))
    }
}

fn shaper(filter: &Predicate) -> Shaper {
    let fields = ["n", "p"].map(|name| Field::new(name, DataType::Int64, true));
    Shaper::new(Shape {
        schema: Arc::new(Schema::new(fields.to_vec())),
        has_file_names: false,
        has_row_numbers: false,
        filter: BoundFilter::new(Some(filter), &|_| Ok(Domain::Exact { scale: 0 })).unwrap(),
        types: ArrowTypes::default(),
        uuids: Vec::new(),
        use_indexes: true,
    })
}

fn new_context() -> ScanContext {
    ScanContext::new(Files::new(&Storage::default(), Arc::default()), Budget::default(), None)
}

/// The column "n" of a file in `partition`.
fn read(
    shaper: &Shaper,
    file: Digits,
    partition: i64,
    limit: Option<u64>,
    context: &ScanContext,
) -> Result<Vec<i64>> {
    let shaped = shaper.shape(Arc::new(file), Arc::new(InPartition(partition)), RowSelection::default())?;
    let batch = pollster::block_on(shaped.scan(limit, context)?.next_batch())?.unwrap();
    assert!(batch.column(1).as_primitive::<Int64Type>().values().iter().all(|&value| value == partition));
    Ok(batch.column(0).as_primitive::<Int64Type>().values().to_vec())
}

#[test]
fn files_share_a_binding_unless_their_partitions_settle_the_filter_differently() {
    let shaper = shaper(&col("p").lt(50).or(col("n").is_in([2, 7])).and(col("p").not_eq(99)));
    let bindings = Arc::new(AtomicUsize::new(0));
    for partition in 0..100 {
        let file = Digits { bindings: bindings.clone(), refuses_binding: false };
        let expected = match partition {
            0..50 => Vec::from_iter(0..10),
            50..99 => vec![2, 7],
            _ => Vec::new(),
        };
        assert_eq!(read(&shaper, file, partition, None, &new_context()).unwrap(), expected);
    }
    assert_eq!(bindings.load(Ordering::Relaxed), 3);
}

#[test]
fn what_the_format_leaves_over_is_filtered_and_counted_before_any_limit() {
    let context = new_context();
    assert_eq!(read(&shaper(&col("n").gt(6)), Digits::default(), 0, Some(2), &context).unwrap(), [7, 8, 9]);
    assert_eq!(context.metrics.with(|metrics| metrics.rows_skipped.by(SkipReason::Filter)), 7);
}

#[test]
fn a_failure_to_bind_is_reported_and_not_tried_again_without_the_filter() {
    let bindings = Arc::new(AtomicUsize::new(0));
    let file = Digits { bindings: bindings.clone(), refuses_binding: true };
    let error = read(&shaper(&col("n").gt(6)), file, 0, None, &new_context()).unwrap_err();
    assert_eq!(error.to_string(), "digits: as planned");
    assert_eq!(bindings.load(Ordering::Relaxed), 1);
}
