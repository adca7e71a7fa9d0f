//! Folders, globs and lists of Parquet files.

use std::fmt;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::Annotations;
use pagehop_dataset::folder::{FolderDataset, FolderScan};
use pagehop_dataset::{metered_task, task};
use pagehop_scan::Parquet;
use pagehop_storage::Files;

use crate::arrow_schema::SchemaRef;
use crate::report::RowGroupExplanation;
use crate::{
    Batches, DatasetFile, DatasetOptions, DatasetSplit, Location, Predicate, Result, ScanOptions, Storage,
    Task,
};

/// Parquet files in folders, behind globs or in a list, which scan like one file.
///
/// Folders named `key=value` give columns, by which a filter rules them out before they are listed. The files'
/// columns are matched by name and widened where that loses nothing.
///
/// It lists each folder and reads each footer when a scan first needs it, and remembers them, so open it again
/// to see new files. It keeps no file open. Clones share all that, and scans may run at once.
#[derive(Clone, Debug)]
pub struct Dataset(FolderDataset);

impl Dataset {
    /// Opens a folder, a glob or a file, given as a path or URL.
    pub fn open(location: impl Into<Location>) -> Result<Self> {
        Self::open_in(&Storage::default(), [location], &DatasetOptions::new()).wait()
    }

    /// Opens any number of those, with the settings and the cache of `storage`. It lists next to nothing.
    pub fn open_in(
        storage: &Storage,
        locations: impl IntoIterator<Item: Into<Location>>,
        options: &DatasetOptions,
    ) -> Task<Self> {
        Self::open_all(storage, locations.into_iter().map(Into::into).collect(), options)
    }

    /// Not generic, so that it is compiled once.
    fn open_all(storage: &Storage, locations: Vec<Location>, options: &DatasetOptions) -> Task<Self> {
        let files = Files::new(storage, Arc::default());
        let options = options.clone();
        task(async move { Self::open_with(&files, &locations, true, &options).await })
    }

    pub(crate) async fn open_with(
        files: &Files,
        locations: &[Location],
        may_be_files: bool,
        options: &DatasetOptions,
    ) -> Result<Self> {
        FolderDataset::open(Arc::new(Parquet), files, locations, may_be_files, options).await.map(Self)
    }

    /// Finds the files that a scan may read, loads their footers and unites their schemas.
    ///
    /// Those are the files that the filter's partitions leave and, under a limit, only the first that hold
    /// enough rows. So the schema can depend on the filter and the limit.
    pub fn prepare(&self, options: &ScanOptions) -> Task<DatasetScan> {
        let dataset = self.0.clone();
        let options = options.clone();
        task(async move { Ok(DatasetScan(Arc::new(dataset.prepare(&options).await?))) })
    }

    /// The schema of the batches that a scan with these options gives. It blocks to [`prepare`](Self::prepare).
    pub fn schema(&self, options: &ScanOptions) -> Result<SchemaRef> {
        Ok(self.prepare(options).wait()?.schema())
    }

    /// Starts a scan, whose rows come in the order of the files. It blocks to [`prepare`](Self::prepare).
    pub fn scan(&self, options: &ScanOptions) -> Result<Batches> {
        self.prepare(options).wait()?.scan()
    }

    /// How many rows a scan would give. Where the partitions decide the filter, only footers are read.
    pub fn count(&self, options: &ScanOptions) -> Task<u64> {
        let prepared = self.prepare(&options.clone().column_paths([])).inline();
        task(async move { prepared.await?.count().inline().await })
    }

    /// Plans a scan as splits of about [`split_size`](ScanOptions::split_size). Each applies the limit to its
    /// own rows.
    pub fn plan(&self, options: &ScanOptions) -> Task<Vec<DatasetSplit>> {
        let prepared = self.prepare(options).inline();
        task(async move { Ok(prepared.await?.splits()) })
    }
}

/// A scan of a [`Dataset`] whose files and schema are known. Clones are cheap.
#[derive(Clone)]
pub struct DatasetScan(Arc<FolderScan>);

impl DatasetScan {
    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    /// The files that it may read, in order.
    pub fn files(&self) -> &[DatasetFile] {
        self.0.files()
    }

    /// The dataset's columns that come from the files' paths, sorted by name.
    pub fn partition_keys(&self) -> &[String] {
        self.0.partition_keys()
    }

    /// The annotations on which its files agree. No part of the public API.
    #[doc(hidden)]
    pub fn annotations(&self) -> Annotations {
        self.0.annotations()
    }

    /// The same scan with a further filter, and without the files whose partitions fail that.
    ///
    /// Nothing is read and the schema stays, which suits an engine that fixes its schema before it has a query.
    /// A scan with a limit is refused.
    pub fn with_filter(&self, predicate: Predicate) -> Result<Self> {
        Ok(Self(Arc::new(self.0.with_filter(predicate)?)))
    }

    /// The same scan of at most so many rows. Unlike a limit that is given for preparing, it leaves the schema alone.
    pub fn with_limit(&self, rows: u64) -> Result<Self> {
        Ok(Self(Arc::new(self.0.with_limit(rows)?)))
    }

    /// The rows at these positions, in this order and as often as they are named.
    ///
    /// Positions count from 0 through the files in their order, and one past the end is an error. So is a filter or a
    /// limit. Each page is read once, so all the distinct rows are in memory before the first batch comes.
    pub fn take(&self, positions: impl IntoIterator<Item = u64>) -> Result<Batches> {
        self.0.take(positions.into_iter().collect())
    }

    /// Starts to read, as often as you like. The metrics of the first scan include the traffic of preparing.
    pub fn scan(&self) -> Result<Batches> {
        Ok(self.0.scan())
    }

    /// How many rows it gives. Files of which every row passes are not opened again.
    pub fn count(&self) -> Task<u64> {
        let scan = self.0.clone();
        let context = scan.new_context();
        metered_task(context.meter(), scan.preparing().clone(), async move { scan.count(context).await })
    }

    /// Splits of about [`split_size`](ScanOptions::split_size), in the order of the rows.
    pub fn splits(&self) -> Vec<DatasetSplit> {
        self.0.splits(None).into_iter().map(DatasetSplit).collect()
    }

    /// Splits of about this many stored bytes, for an engine that chooses the size by the [`files`](Self::files).
    pub fn splits_of_size(&self, bytes: u64) -> Vec<DatasetSplit> {
        self.0.splits(Some(bytes)).into_iter().map(DatasetSplit).collect()
    }

    /// A split for each row group. It reads footers only if the dataset has a fixed schema.
    pub fn splits_by_row_group(&self) -> Task<Vec<DatasetSplit>> {
        let scan = self.0.clone();
        task(async move { Ok(scan.splits_by_row_group().await?.into_iter().map(DatasetSplit).collect()) })
    }

    /// Plans the scan of each file, reading indexes but no page.
    pub fn explain(&self) -> Task<DatasetExplanation> {
        let scan = self.0.clone();
        let context = scan.new_context();
        metered_task(context.meter(), scan.preparing().clone(), async move {
            let explanations =
                stream::iter(0..scan.files().len()).map(|index| explain_file(&scan, index, &context.files));
            let files = explanations.buffered(scan.budget().open_files).try_collect().await?;
            Ok(DatasetExplanation {
                folders_visited: scan.folders_visited(),
                folders_pruned: scan.folders_pruned(),
                files,
            })
        })
    }
}

async fn explain_file(scan: &FolderScan, index: usize, files: &Files) -> Result<DatasetFileExplanation> {
    let file = &scan.files()[index];
    let shaped = scan.shape(file, files).await?;
    let rows = shaped.file.row_count();
    let row_groups = pagehop_scan::explain(shaped, scan.limit(), files).await?;
    Ok(DatasetFileExplanation { location: file.location().clone(), rows, row_groups })
}

impl fmt::Debug for DatasetScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DatasetScan")
            .field("files", &self.files().len())
            .field("partition_keys", &self.partition_keys())
            .finish_non_exhaustive()
    }
}

/// The plan of a dataset's scan, from its folders down to its pages.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DatasetExplanation {
    /// The folders that were looked into.
    pub folders_visited: usize,
    /// The folders and given locations that the filter ruled out by their partitions, without a look inside.
    pub folders_pruned: usize,
    /// The files that are left.
    pub files: Vec<DatasetFileExplanation>,
}

/// The plan for one file of a dataset.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DatasetFileExplanation {
    /// Its absolute path, or its URL.
    pub location: Location,
    /// The rows that it stores.
    pub rows: u64,
    /// Its row groups and pages.
    pub row_groups: Vec<RowGroupExplanation>,
}
