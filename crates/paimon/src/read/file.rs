//! Reading one data file as the table's schema has it today.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field as ArrowField, Schema, SchemaRef};
use futures::try_join;
use pagehop_base::{Error, ErrorKind, Result};
use pagehop_paimon_format::{Field, TableSchema, read_deletion_vector};
use pagehop_predicate::Predicate;
use pagehop_reader::{FileMetadata, Query, RowGroupExplanation, Scan};
use pagehop_row_ranges::{FileRow, RowRanges};
use pagehop_scan::{FileScan, OpenFile};
use pagehop_storage::{Files, Location};
use roaring::{RoaringBitmap, RoaringTreemap};

use super::shaping::Shaping;
use super::{Reading, file_index, indexed_rows};
use crate::data_file::StoredFile;
use crate::error::{Place, corrupt, or_expired};
use crate::plan::Share;
use crate::query::{self, Condition, Translated};

/// Up to this many rows from an index become ranges. More stay a bitmap.
const MAX_LISTED_ROWS: u64 = 1 << 16;

/// What is wanted of one file.
pub(crate) struct Ask {
    pub(crate) file: Arc<StoredFile>,
    pub(crate) columns: Vec<Field>,
    pub(crate) conditions: Vec<Arc<Condition>>,
    /// What the batches are: the columns, then the file's name and the row numbers as far as `query` asks for them.
    pub(crate) schema: SchemaRef,
    /// Its rows, limit and added columns count, and how to read.
    pub(crate) query: Query,
    pub(crate) share: Option<Share>,
    /// The rows to leave out. By default, those of the file's deletion vector.
    pub(crate) hidden: Option<RoaringTreemap>,
    pub(crate) drops_retractions: bool,
    /// Whether its end moves the scan's progress on.
    pub(crate) is_progress: bool,
}

impl Ask {
    /// All that the scan returns of a file that needs no merge.
    pub(crate) fn plain(reading: &Reading, file: Arc<StoredFile>, share: Option<Share>) -> Self {
        let (bound, Query { limit, file_names, row_numbers, .. }) = (&reading.bound, &reading.bound.query);
        let (file_names, row_numbers) = (file_names.clone(), row_numbers.clone());
        Self {
            drops_retractions: file.may_retract,
            file,
            columns: bound.columns.clone(),
            conditions: bound.conditions.clone(),
            schema: bound.arrow.clone(),
            query: Query { limit: *limit, file_names, row_numbers, ..reading.file_query() },
            share,
            hidden: None,
            is_progress: true,
        }
    }

    /// These columns of every record, as nullable fields.
    pub(crate) fn records(file: Arc<StoredFile>, columns: Vec<Field>, query: Query) -> Result<Self> {
        let fields =
            columns.iter().map(|column| Ok(query::arrow_field(column, query.strings)?.with_nullable(true)));
        let numbers = query.row_numbers.iter().map(|name| Ok(ArrowField::new(name, DataType::Int64, false)));
        let schema = Arc::new(Schema::new(fields.chain(numbers).collect::<Result<Vec<_>>>()?));
        let (conditions, share, hidden, drops_retractions, is_progress) = Default::default();
        Ok(Self { file, columns, conditions, schema, query, share, hidden, drops_retractions, is_progress })
    }

    /// Fetches the footer, the deletion vector and the index together, and works out the scan.
    pub(crate) async fn open(mut self, reading: &Reading) -> Result<Opened> {
        let (location, files, hidden) = (self.file.location(), &reading.files, self.hidden.take());
        let wants_index = !self.conditions.is_empty() && self.query.use_indexes;
        let (parquet, hidden, index) = try_join!(
            async { OpenFile::open(files, &location).await.map_err(or_expired) },
            async {
                if let Some(hidden) = hidden { Ok(hidden) } else { deleted_rows(&self.file, files).await }
            },
            async { if wants_index { file_index::load(&self.file, files).await } else { Ok(None) } },
        )
        .at(&location)?;
        let (current, stored) =
            (&reading.bound.schema, query::schema_of(&reading.schemas, self.file.schema_id)?);
        let indexed = index.map(|index| indexed_rows(&index, &self.conditions, &self.file, current, stored));
        let indexed = indexed.transpose().at(&location)?.flatten();
        Opened::new(self, parquet, hidden, indexed, current, stored).at(&location)
    }
}

/// The rows that a file's deletion vector hides.
pub(super) async fn deleted_rows(file: &StoredFile, files: &Files) -> Result<RoaringTreemap> {
    let Some(vector) = &file.vector else { return Ok(RoaringTreemap::new()) };
    let location = Location::from(&vector.file).with_size(vector.file_size).immutable();
    let whose = |error: Error| error.noting(&format!("it holds the deletion vector of {}", file.name));
    let bytes = files
        .read_range(&location, vector.bytes.clone())
        .await
        .at(&location)
        .map_err(|error| or_expired(whose(error)))?;
    let rows = read_deletion_vector(&bytes, vector.length).at(&location).map_err(whose)?;
    if rows.max().is_some_and(|last| last >= file.rows)
        || vector.cardinality.is_some_and(|count| count != rows.len())
    {
        return Err(whose(corrupt("a deletion vector does not fit its manifest entry or its data file")))
            .at(&location);
    }
    Ok(rows)
}

/// A file whose scan is worked out.
pub(crate) struct Opened {
    parquet: OpenFile,
    scan: Arc<Scan>,
    shaping: Shaping,
    /// How many rows the index leaves, if it narrows them.
    pub(crate) indexed_rows: Option<u64>,
    pub(crate) hidden_rows: u64,
}

impl Opened {
    fn new(
        ask: Ask,
        parquet: OpenFile,
        mut hidden: RoaringTreemap,
        indexed: Option<RoaringBitmap>,
        current: &TableSchema,
        stored: &TableSchema,
    ) -> Result<Self> {
        let (rows, hidden_rows) = (parquet.metadata().row_count(), hidden.len());
        if rows != ask.file.rows {
            return Err(corrupt(format!("it has {rows} rows where its manifest says {}", ask.file.rows)));
        }
        let mut wanted = ask.query.rows.clone().unwrap_or_else(|| in_file(0..rows));
        if let Some(share) = ask.share {
            wanted = wanted.intersection(&in_file(rows_of(share, parquet.metadata())));
        }
        let indexed_rows = indexed.as_ref().map(RoaringBitmap::len);
        match indexed {
            Some(kept) if kept.len() <= MAX_LISTED_ROWS => {
                wanted = wanted.intersection(
                    &kept.iter().map(|row| FileRow(row.into())..FileRow(u64::from(row) + 1)).collect(),
                );
            }
            Some(kept) => {
                let mut others = RoaringTreemap::new();
                others.insert_range(0..rows);
                hidden |= others - RoaringTreemap::from_bitmaps([(0, kept)]);
            }
            None => {}
        }

        let (mut pushed, mut late) = (Vec::new(), Vec::new());
        for condition in &ask.conditions {
            match condition.translate(current, stored, &ask.file.bucket.partition)? {
                Translated::Decided(true) => {}
                Translated::Decided(false) => wanted = RowRanges::default(),
                Translated::Stored(predicate) => pushed.push(predicate),
                Translated::Untranslatable => late.push(condition.clone()),
            }
        }
        let base = Query {
            rows: Some(wanted),
            deletes: (!hidden.is_empty()).then(|| hidden.into()),
            ..ask.query.clone()
        };
        let work_out = |pushed: Vec<Predicate>, late: Vec<Arc<Condition>>| {
            let shaping = Shaping::new(&ask, late, current, stored)?;
            let query = shaping.query(base.clone(), pushed, stored);
            parquet.bind(&query).map(|scan| (scan, shaping))
        };
        // A writer may store a type in a form that compares otherwise, such as a timestamp as a plain integer.
        let (scan, shaping) = work_out(pushed, late)
            .or_else(|_| work_out(Vec::new(), ask.conditions.clone()))
            .map_err(|error| {
                let is_misfit = error.kind() == ErrorKind::InvalidArgument;
                if is_misfit {
                    corrupt(format!("the file does not fit schema {}: {error}", stored.id))
                } else {
                    error
                }
            })?;
        Ok(Self { parquet, scan, shaping, indexed_rows, hidden_rows })
    }

    pub(crate) async fn explain(self) -> Result<Vec<RowGroupExplanation>> {
        self.parquet.explain(self.scan).await
    }

    pub(crate) fn scan(self, reading: &Reading) -> Result<FileRows> {
        Ok(FileRows {
            scan: self.parquet.scan(self.scan, &reading.meter)?,
            parquet: self.parquet,
            shaping: self.shaping,
        })
    }
}

fn in_file(rows: Range<u64>) -> RowRanges<FileRow> {
    (FileRow(rows.start)..FileRow(rows.end)).into()
}

/// A share's ends move to the nearest row group's edge, unless that is far and a page index lets them stay.
fn rows_of(share: Share, file: &FileMetadata) -> Range<u64> {
    let (even, tolerance) = (share.of_amount(file.row_count()), file.row_count() / share.of.max(1) / 3);
    let settle = |row: u64| {
        let nearest =
            file.row_groups().map(|rows| rows.end).chain([0]).min_by_key(|edge| (edge.abs_diff(row), *edge));
        nearest.filter(|edge| edge.abs_diff(row) <= tolerance || !file.is_indexed()).unwrap_or(row)
    };
    settle(even.start)..settle(even.end)
}

/// A file being read.
pub(crate) struct FileRows {
    parquet: OpenFile,
    scan: FileScan,
    shaping: Shaping,
}

impl FileRows {
    /// The next batch, which may be empty.
    pub(crate) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.scan.next_batch().await.map_err(or_expired)?;
        batch.map(|batch| self.shaping.apply(&batch).map_err(|error| self.parquet.name_in(error))).transpose()
    }

    /// Requests what there is memory for. True once nothing is left to request.
    pub(crate) fn prefetch(&mut self) -> bool {
        self.scan.prefetch()
    }
}
