//! A single Parquet file, as users see it.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow_schema::{SchemaRef, TimeUnit};
use futures::{StreamExt, stream};
use pagehop_base::{Annotations, Error, Result};
use pagehop_dataset::{
    Batches, Meter, RequiredSchema, Rows, ScanContext, ScanOptions, ShapedBatches, ShapedFile, Steering,
    Task, batches, limited, metered_task,
};
use pagehop_predicate::Column;
use pagehop_reader::{ColumnLayout, Inspector, RowGroupExplanation, Scan, Verifier};
use pagehop_row_ranges::RowSelection;
use pagehop_storage::{Account, Files, Storage, StorageOptions};
use pollster::block_on;

use crate::binding::{bind, tightening};
use crate::driver::Driver;
use crate::file_scan::FileScan;
use crate::open_file::OpenFile;

/// `inspect` reads only indexes and page headers, so it fetches a remote file in small blocks.
const INSPECT_BLOCK_BYTES: u64 = 1 << 20;
/// `verify` reads every byte, so larger blocks waste nothing and save requests.
const VERIFY_BLOCK_BYTES: u64 = 8 << 20;

/// An open Parquet file with its footer decoded. Clones share both, and scans may run at once.
#[derive(Clone)]
pub struct ParquetFile {
    pub(crate) file: OpenFile,
    /// What opening cost, until a scan takes it over.
    pub(crate) opening: Arc<Account>,
}

impl ParquetFile {
    /// The schema of the batches that a scan with these options gives.
    pub fn schema(&self, options: &ScanOptions) -> Result<SchemaRef> {
        match options.file_schema() {
            Some(required) => Ok(self.shape(required, options)?.0),
            None => Ok(self.new_scan(options, None)?.schema().clone()),
        }
    }

    /// How many rows the file has.
    pub fn row_count(&self) -> u64 {
        self.file.metadata.row_count()
    }

    /// The positions of each row group's rows, at which work divides best.
    pub fn row_groups(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.file.metadata.row_groups()
    }

    /// Whether it has offset indexes, with which a scan goes straight to any row within a row group.
    pub fn is_indexed(&self) -> bool {
        self.file.metadata.is_indexed()
    }

    /// What the footer claims of an integer, decimal, date, time or timestamp column: that its values,
    /// unscaled or in stored ticks, lie in this range. The ends need not occur.
    pub fn integer_bounds(&self, column: &Column) -> Option<RangeInclusive<i128>> {
        self.file.metadata.integer_bounds(column)
    }

    /// The writer's name for itself.
    pub fn created_by(&self) -> Option<&str> {
        self.file.metadata.created_by()
    }

    /// A hash of the footer, by which a worker can tell that the file was replaced after planning.
    pub fn fingerprint(&self) -> u64 {
        self.file.metadata.fingerprint()
    }

    /// Starts a scan. The options are checked now; errors in the data come with the batches.
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        let (schema, meter, rows) = self.start(options)?;
        Ok(batches(schema, meter, rows))
    }

    pub(crate) fn start(&self, options: &ScanOptions) -> Result<(SchemaRef, Meter, Rows)> {
        if let Some(required) = options.file_schema() {
            return self.start_shaped(required, options);
        }
        let account = Arc::new(Account::default());
        let scan = self.new_scan(options, Some(&account))?;
        account.take_over(&self.opening);
        let schema = scan.schema().clone();
        let meter = Meter { metrics: scan.metrics().clone(), account, host: options.host().for_new_scan() };
        let file_scan = FileScan::start(scan, Driver::new(&self.file.object, &meter.account), &meter.host)?;
        Ok((schema, meter, file_scan.into_stream()))
    }

    fn start_shaped(
        &self,
        required: &RequiredSchema,
        options: &ScanOptions,
    ) -> Result<(SchemaRef, Meter, Rows)> {
        let (schema, shaped) = self.shape(required, options)?;
        let limit = options.query().limit;
        // The file is open, so only the account of these is used.
        let storage = Storage::new(StorageOptions::new().cache_size(0));
        let files = Files::new(&storage, Arc::new(self.opening.hand_over()));
        let context = ScanContext::new(files, options.budget()?, limit)
            .hosted_by(options.host())
            .steered_by(options.steering());
        let next =
            async |mut batches: ShapedBatches| Ok(batches.next_batch().await?.map(|batch| (batch, batches)));
        let rows = stream::try_unfold(shaped.scan(limit, &context)?, next).boxed();
        Ok((schema, context.meter(), limited(rows, limit, context.metrics)))
    }

    /// Plans a scan, reading indexes but no page, and tells what it would read and why not the rest.
    pub fn explain(&self, options: &ScanOptions) -> Result<Vec<RowGroupExplanation>> {
        self.explain_task(options).wait()
    }

    /// The same as a task, which has metrics. No part of the public API.
    #[doc(hidden)]
    pub fn explain_task(&self, options: &ScanOptions) -> Task<Vec<RowGroupExplanation>> {
        let file = self.file.clone();
        let scan = match options.file_schema() {
            Some(required) => self
                .shape(required, options)
                .map(|(_, shaped)| file.scan_to_explain(shaped, options.query().limit)),
            None => self.new_scan(options, None),
        };
        let meter = Meter { host: options.host().for_new_scan(), ..Meter::default() };
        let account = meter.account.clone();
        metered_task(meter, self.opening.clone(), async move { file.explain(scan?, &account).await })
    }

    /// Where its UUIDs, JSON and variants are. No part of the public API.
    #[doc(hidden)]
    pub fn annotations(&self) -> Annotations {
        let mut annotations = Annotations::default();
        self.file.metadata.add_annotations(&mut annotations);
        annotations
    }

    /// Tells how each leaf column is stored and indexed.
    pub fn inspect(&self) -> Result<Vec<ColumnLayout>> {
        let mut inspector = Inspector::new(self.file.metadata.clone());
        let mut driver = self.file.uncounted_driver().in_blocks(INSPECT_BLOCK_BYTES);
        let columns = block_on(driver.collect(|fetched| inspector.next_column(fetched)));
        columns.map_err(|error| self.file.name_in(error))
    }

    /// Reads everything, and compares checksums, statistics, page indexes and bloom filters with the
    /// data. Returns the errors found: none if every scan of this file can be trusted.
    pub fn verify(&self) -> Result<Vec<Error>> {
        let mut verifier = Verifier::new(self.file.metadata.clone())?;
        let mut driver = self.file.uncounted_driver().in_blocks(VERIFY_BLOCK_BYTES);
        let chunks = block_on(driver.collect(|fetched| verifier.next_chunk(fetched).map(Ok)));
        let chunks = chunks.map_err(|error| self.file.name_in(error))?;
        let errors: Vec<_> = chunks.into_iter().flatten().map(|error| self.file.name_in(error)).collect();
        if !errors.is_empty() {
            return Ok(errors);
        }
        // What only shows in Arrow's types: invalid text, or leaves that disagree on their nesting.
        let mut batches = self.scan(&ScanOptions::new().use_indexes(false).int96_unit(TimeUnit::Second))?;
        loop {
            match batches.next_batch() {
                Ok(Some(_)) => {}
                Ok(None) => return Ok(Vec::new()),
                Err(error) => return Ok(vec![error]),
            }
        }
    }

    /// Names this file in `error`.
    pub(crate) fn name_in(&self, error: Error) -> Error {
        self.file.name_in(error)
    }

    fn new_scan(&self, options: &ScanOptions, account: Option<&Account>) -> Result<Arc<Scan>> {
        let budget = options.budget()?;
        let query = options.query();
        let metadata = &self.file.metadata;
        let rows = self.selected_rows(options)?;
        let binding = bind(metadata, query, query.filter.as_ref()).map_err(|error| self.name_in(error))?;
        let Steering { live_filter, is_reversed } = options.steering().clone();
        let tightening = live_filter.map(|filter| tightening(metadata.clone(), query.clone(), filter));
        let scan = self.file.new_scan(Arc::new(binding), rows, query.limit, budget, account);
        Ok(Arc::new(scan.steered(is_reversed, tightening)))
    }

    fn shape(&self, required: &RequiredSchema, options: &ScanOptions) -> Result<(SchemaRef, ShapedFile)> {
        options.budget()?;
        let rows = self.selected_rows(options)?;
        required
            .shape(Arc::new(self.file.clone()), options.query(), rows)
            .map_err(|error| self.name_in(error))
    }

    fn selected_rows(&self, options: &ScanOptions) -> Result<RowSelection> {
        if options.query().file_names.is_some() {
            let cause = "a column of file names is for tables and datasets, not for a single file";
            return Err(self.name_in(Error::invalid(cause)));
        }
        Ok(options.row_selection(|bytes| self.file.metadata.rows_in_bytes(bytes)))
    }
}

impl fmt::Debug for ParquetFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParquetFile")
            .field("name", self.file.object.name())
            .field("rows", &self.row_count())
            .finish_non_exhaustive()
    }
}
