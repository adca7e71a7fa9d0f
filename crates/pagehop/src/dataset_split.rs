//! A share of a dataset's scan that one worker reads.

use std::fmt;
use std::sync::Arc;

use pagehop_dataset::folder::FolderSplit;
use pagehop_dataset::{Projection, task};
use pagehop_scan::Parquet;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::arrow_schema::SchemaRef;
use crate::{Batches, Column, Predicate, Result, ScanOptions, Storage, Task};

/// Some files of a [`Dataset`](crate::Dataset), or a part of one, with all that reading them takes but the
/// [`Storage`].
///
/// The splits of a plan share no row, and may be read in any order, anywhere, and more than once. A file that has
/// changed since planning is an error. With serde, a split is its [bytes](Self::to_bytes).
#[derive(Clone)]
pub struct DatasetSplit(pub(crate) FolderSplit);

impl DatasetSplit {
    /// About how many rows it has before filtering.
    pub fn estimated_rows(&self) -> u64 {
        self.0.estimated_rows()
    }

    /// How many rows it gives, apart from any limit, if the footers and partitions alone tell.
    pub fn exact_rows(&self) -> Option<u64> {
        self.0.exact_rows()
    }

    /// About how many stored bytes it covers, in all columns.
    pub fn estimated_bytes(&self) -> u64 {
        self.0.estimated_bytes()
    }

    /// The schema of its batches.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.0.schema()
    }

    /// The same rows with other [`columns`](ScanOptions::columns), for engines that narrow them after planning.
    #[must_use]
    pub fn with_columns(&self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(self.0.with_projection(Projection::Names(columns.into_iter().map(Into::into).collect())))
    }

    /// The same rows with other [`column_paths`](ScanOptions::column_paths).
    #[must_use]
    pub fn with_column_paths(&self, columns: impl IntoIterator<Item = Column>) -> Self {
        Self(self.0.with_projection(Projection::Paths(columns.into_iter().collect())))
    }

    /// Its rows that also pass `predicate`, without the files whose partitions fail that. `None` if all do.
    pub fn with_filter(&self, predicate: Predicate) -> Result<Option<Self>> {
        Ok(self.0.with_filter(predicate)?.map(Self))
    }

    /// About its first `stored_rows` rows before filtering, and the rest if there is one. An engine can read
    /// the rest with a filter that the first rows have tightened.
    ///
    /// A file without an offset index is cut at the end of a row group, and one whose footer was not read for
    /// planning is not cut.
    pub fn split_at(&self, stored_rows: u64) -> (Self, Option<Self>) {
        let (head, rest) = self.0.split_at(stored_rows);
        (Self(head), rest.map(Self))
    }

    /// Fails if one of its files is gone or has changed since planning. Reading would too, on coming to that file.
    pub fn check(&self, storage: &Storage) -> Task<()> {
        let split = self.0.clone();
        let storage = storage.clone();
        task(async move { split.check(&Parquet, &storage).await })
    }

    /// Reads it with the columns, string types, filter and limit that it was planned with.
    ///
    /// `options` say how to read: threads, batch size, memory and use of indexes. A filter or limit among
    /// them holds as well, so an engine can add what it learns at run time. Their other choices are ignored.
    pub fn read(&self, storage: &Storage, options: &ScanOptions) -> Result<Batches> {
        self.0.read(Arc::new(Parquet), storage, options)
    }

    /// The split as bytes, for another process. Every later release reads them. The limit is 64 MiB.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.0.to_bytes()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, in this release or an earlier one.
    ///
    /// A split names the files to read, so take one only from a planner that you trust.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        FolderSplit::from_bytes(bytes).map(Self)
    }
}

impl Serialize for DatasetSplit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_bytes().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for DatasetSplit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&Vec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl fmt::Debug for DatasetSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
