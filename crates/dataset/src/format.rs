//! The seam between this crate and a file format.

use std::any::Any;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Fields, SchemaRef, TimeUnit};
use futures::future::BoxFuture;
use pagehop_base::{Annotations, ArrowTypes, Cache, CacheAccount, Result, SharedMetrics};
use pagehop_predicate::{Column, Domain, Filter, Test};
use pagehop_row_ranges::RowSelection;
use pagehop_storage::{Files, Location};

use crate::{Layout, ScanContext};

/// A way to store rows in a file, such as Parquet.
pub trait FileFormat: Send + Sync {
    /// Opens a file and reads what describes it. Errors name the file.
    fn open<'a>(
        &'a self,
        files: &'a Files,
        location: &'a Location,
    ) -> BoxFuture<'a, Result<Arc<dyn FormatFile>>>;
}

/// An open file.
pub trait FormatFile: Any + Send + Sync {
    /// What errors call it.
    fn name(&self) -> &str;

    /// How many bytes it has.
    fn size(&self) -> u64;

    /// How many rows it has.
    fn row_count(&self) -> u64;

    /// Where it can be cut.
    fn layout(&self) -> Layout;

    /// Whether its bytes can be read only where they are, and with a key.
    fn is_encrypted(&self) -> bool {
        false
    }

    /// A hash by which to tell that it was replaced.
    fn fingerprint(&self) -> u64;

    /// What it has in common with every file that can use the same [`FileBinding`].
    fn schema_key(&self) -> SchemaKey;

    /// How the values of a column compare, as they are stored.
    fn domain(&self, column: &Column, types: ArrowTypes) -> Result<Domain>;

    /// Whether a scan returns only rows that pass the filter. If not, the format may use the filter to skip
    /// what it can, and the rows that it returns are filtered here.
    fn applies_filter(&self) -> bool;

    /// Does all the work for a request that depends only on the schema.
    fn bind(&self, request: FileRequest) -> Result<Arc<dyn FileBinding>>;

    /// Starts to read exactly the selected `rows`. `binding` is from a file with the same key.
    ///
    /// Only a format that [applies the filter](Self::applies_filter) has to heed `tightening`, or to go in reverse.
    fn scan(
        &self,
        binding: Arc<dyn FileBinding>,
        rows: RowSelection,
        limit: Option<u64>,
        tightening: Option<Tightening>,
        context: &ScanContext,
    ) -> Result<Box<dyn FileBatches>>;

    /// A quicker way than a scan to rows that scans with `binding` have left in the cache, if the format has one.
    fn cached_rows(&self, _binding: &dyn FileBinding) -> Option<Box<dyn CachedRows>> {
        None
    }

    /// What has been learnt of the file, in a form that does not keep it open.
    fn close(&self) -> Arc<dyn ClosedFile>;
}

/// Gives the latest filter that has been added to a running scan, as a binding with the scan's own columns.
pub type Tightening = Box<dyn Fn() -> Result<Option<Arc<dyn FileBinding>>> + Send + Sync>;

/// Reads single rows of a file from the cache alone. It does not keep the file open.
pub trait CachedRows: Send + Sync {
    /// The `rows` at these positions, which rise, in that order. `None` if it takes a scan to read them.
    fn take(&self, rows: &[u64], cache: &Cache, account: &CacheAccount) -> Option<Vec<RecordBatch>>;

    /// About how much memory this takes.
    fn memory_len(&self) -> usize;
}

/// A file that has been open before.
pub trait ClosedFile: Send + Sync {
    /// About how much memory this takes.
    fn memory_len(&self) -> usize;

    /// All its columns, as a scan returns them. Errors do not name the file.
    fn schema(&self, types: ArrowTypes) -> Result<SchemaRef>;

    /// As [`FormatFile::domain`].
    fn domain(&self, column: &Column, types: ArrowTypes) -> Result<Domain>;

    /// What its statistics claim of a column that holds whole units, for engines' estimates.
    fn integer_bounds(&self, column: &Column) -> Option<RangeInclusive<i128>>;

    /// Notes each of its columns and fields, with its annotation or with none.
    fn add_annotations(&self, annotations: &mut Annotations);

    /// As [`FileFormat::open`], and quicker if the file has not changed.
    fn reopen<'a>(
        &'a self,
        files: &'a Files,
        location: &'a Location,
    ) -> BoxFuture<'a, Result<Arc<dyn FormatFile>>>;
}

/// What is asked of a file, in its own column names.
#[derive(Clone, Copy, Debug)]
pub struct FileRequest<'a> {
    /// The paths to return. Those into one top-level column give that column once.
    pub columns: &'a [Column],
    /// Bound in the [domains](FormatFile::domain) of the file. Its only row tests are callbacks.
    pub filter: &'a Filter<Test<Column>>,
    /// The name of a last column with each row's position in the file, as `Int64`.
    pub row_numbers: Option<&'a str>,
    /// The types to return, where there is a choice.
    pub types: ArrowTypes,
    /// For the INT96 values at or below some paths, in place of the unit in `types`.
    pub int96_units: &'a HashMap<Column, TimeUnit>,
    /// Whether to believe the file's statistics and indexes.
    pub use_indexes: bool,
}

/// A request in a format's own terms.
pub trait FileBinding: Any + Send + Sync {
    /// The schema of the batches.
    fn schema(&self) -> &SchemaRef;
}

/// A scan of one file, which decodes as it is polled.
pub trait FileBatches: Send {
    /// The next batch, or `None` at the end. Errors name the file.
    fn next_batch(&mut self) -> BoxFuture<'_, Result<Option<RecordBatch>>>;

    /// Requests what there is memory for, without waiting. True once nothing is left to request.
    fn prefetch(&mut self) -> bool;

    /// Ends the scan, and gives the work that it has done and avoided.
    fn finish(&mut self) -> SharedMetrics;
}

/// A file's schema, in a form that is quick to compare.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaKey {
    /// The columns, in the types that the file itself suggests.
    pub fields: Fields,
    /// Whatever else the format needs to tell schemas apart, such as the bytes that it stores for them.
    pub stored: Vec<u8>,
}

impl Hash for SchemaKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // The fields seldom differ where the bytes do not, and are slow to hash.
        self.stored.hash(state);
    }
}
