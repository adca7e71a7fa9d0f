//! The `parquet` crate, in each of the ways in which it can be quickest.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_arith::boolean::{and, or};
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, Scalar, StringArray};
use arrow_buffer::BooleanBuffer;
use arrow_ord::cmp;
use arrow_schema::{ArrowError, DataType, Schema};
use arrow_select::filter::filter_record_batch;
use parquet::DecodeResult;
use parquet::arrow::arrow_reader::{
    ArrowPredicate, ArrowPredicateFn, ArrowReaderBuilder, ArrowReaderMetadata, ArrowReaderOptions,
    ParquetRecordBatchReaderBuilder, RowFilter, RowSelection,
};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::file::reader::ChunkReader;

use super::pruning::{Pruned, prune};
use super::{BATCH_ROWS, Reader, quickest};
use crate::workloads::Workload;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Filtering {
    RowFilterPerColumn,
    OneRowFilter,
    AfterDecoding,
}

/// A condition with its values cast to its column's type.
#[derive(Clone)]
pub(super) struct Test {
    /// The benchmarks' top-level columns each have one leaf, so this numbers both.
    pub(super) column: usize,
    pub(super) name: String,
    pub(super) operator: String,
    pub(super) values: Vec<Scalar<ArrayRef>>,
}

/// `parquet` with page-index pruning and string views. All that needs no data is prepared untimed,
/// even the deletes as a ready mask.
#[derive(Clone)]
pub struct ParquetRs<'a> {
    path: &'a Path,
    schema: Arc<Schema>,
    columns: Vec<usize>,
    tests: Vec<Test>,
    rows: Option<Vec<u64>>,
    live: Option<BooleanBuffer>,
    filtering: Filtering,
    /// Only the push decoder caches the columns that a filter has decoded.
    uses_push_decoder: bool,
}

impl<'a> ParquetRs<'a> {
    /// Tries each way that applies, and keeps the quickest.
    pub fn at_its_best(path: &'a Path, workload: &Workload) -> Result<Self> {
        let base = Self::new(path, workload)?;
        quickest(
            base.filterings().flat_map(|way| {
                [false, true].map(|uses_push_decoder| Self { uses_push_decoder, ..way.clone() })
            }),
        )
    }

    pub(super) fn new(path: &'a Path, workload: &Workload) -> Result<Self> {
        let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(path)?)?;
        let stored = parquet_to_arrow_schema(footer.file_metadata().schema_descr(), None)?;
        let as_view = stored.fields().iter().map(|field| match field.data_type() {
            DataType::Utf8 => field.as_ref().clone().with_data_type(DataType::Utf8View).into(),
            _ => field.clone(),
        });
        let schema = Arc::new(Schema::new(as_view.collect::<Vec<_>>()));
        let tests = workload.filter.iter().map(|condition| {
            let column = schema.index_of(&condition.column)?;
            let cast = |value: &String| {
                arrow_cast::cast(&StringArray::from(vec![value.clone()]), schema.field(column).data_type())
            };
            let values = condition
                .values
                .iter()
                .map(|value| cast(value).map(Scalar::new))
                .collect::<Result<_, _>>()?;
            Ok(Test { column, name: condition.column.clone(), operator: condition.operator.clone(), values })
        });
        let columns = match &workload.columns[..] {
            [] => (0..schema.fields().len()).collect(),
            names => names.iter().map(|name| schema.index_of(name)).collect::<Result<_, _>>()?,
        };
        let row_count = footer.file_metadata().num_rows() as usize;
        let live = workload
            .deletes
            .as_ref()
            .map(|deletes| BooleanBuffer::collect_bool(row_count, |row| !deletes.contains(row as u32)));
        let (tests, rows) = (tests.collect::<Result<_>>()?, workload.rows.clone());
        Ok(Self {
            path,
            schema,
            columns,
            tests,
            rows,
            live,
            filtering: Filtering::OneRowFilter,
            uses_push_decoder: false,
        })
    }

    fn decoded_columns(&self) -> Vec<usize> {
        let mut columns: Vec<_> =
            self.columns.iter().copied().chain(self.tests.iter().map(|test| test.column)).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    pub(super) fn configure<T>(
        &self,
        builder: ArrowReaderBuilder<T>,
        groups: Vec<usize>,
        selection: Option<RowSelection>,
    ) -> ArrowReaderBuilder<T> {
        let mask = |columns: Vec<usize>| ProjectionMask::roots(builder.parquet_schema(), columns);
        let predicate = |tests: &[Test]| {
            let (columns, tests) = (mask(tests.iter().map(|test| test.column).collect()), tests.to_vec());
            Box::new(ArrowPredicateFn::new(columns, move |batch| evaluate(&tests, &batch)))
                as Box<dyn ArrowPredicate>
        };
        let (columns, predicates): (_, Vec<_>) = match self.filtering {
            Filtering::RowFilterPerColumn => (
                self.columns.clone(),
                self.tests.chunk_by(|a, b| a.column == b.column).map(predicate).collect(),
            ),
            Filtering::OneRowFilter => {
                (self.columns.clone(), self.tests.chunk_by(|_, _| true).map(predicate).collect())
            }
            Filtering::AfterDecoding => (self.decoded_columns(), Vec::new()),
        };
        let (columns, live) =
            (mask(columns), self.live.clone().filter(|_| self.filtering != Filtering::AfterDecoding));
        let mut builder =
            builder.with_batch_size(BATCH_ROWS).with_row_groups(groups).with_projection(columns);
        if let Some(selection) = live.map(RowSelection::from_boolean_buffer).or(selection) {
            builder = builder.with_row_selection(selection);
        }
        if predicates.is_empty() { builder } else { builder.with_row_filter(RowFilter::new(predicates)) }
    }

    fn filter_after_decoding(
        &self,
        batch: &RecordBatch,
        first_row: usize,
    ) -> Result<RecordBatch, ArrowError> {
        let live =
            self.live.as_ref().map(|live| BooleanArray::new(live.slice(first_row, batch.num_rows()), None));
        let keep = match (live, self.tests.is_empty()) {
            (Some(live), true) => live,
            (Some(live), false) => and(&live, &evaluate(&self.tests, batch)?)?,
            (None, _) => evaluate(&self.tests, batch)?,
        };
        let decoded = self.decoded_columns();
        let returned: Vec<_> =
            self.columns.iter().filter_map(|column| decoded.binary_search(column).ok()).collect();
        filter_record_batch(&batch.project(&returned)?, &keep)
    }

    /// One for each way of filtering that applies.
    pub(super) fn filterings(&self) -> impl Iterator<Item = Self> {
        use Filtering::*;
        let tests_one_column = self.tests.iter().all(|test| test.column == self.tests[0].column);
        let filterings = match (self.tests.len(), &self.live) {
            (0, None) => &[OneRowFilter][..],
            _ if tests_one_column => &[OneRowFilter, AfterDecoding],
            _ => &[RowFilterPerColumn, OneRowFilter, AfterDecoding],
        };
        filterings.iter().map(|&filtering| Self { filtering, ..self.clone() })
    }

    pub(super) fn footer_reader(&self) -> ParquetMetaDataReader {
        let tested: Vec<_> = self.tests.iter().map(|test| test.column).collect();
        let options = ParquetMetaDataOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::skip_except(&tested))
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        ParquetMetaDataReader::new().with_metadata_options(Some(options))
    }

    /// The metadata to read with, and the row groups and rows that pruning leaves.
    pub(super) fn plan(
        &self,
        footer: ParquetMetaData,
        read_indexes: impl FnOnce(ParquetMetaDataReader) -> Result<ParquetMetaData>,
    ) -> Result<(ArrowReaderMetadata, Vec<usize>, Option<RowSelection>)> {
        let Pruned { footer, groups, selection } = match self.live {
            // The workloads with deletes have filters that prune nothing.
            Some(_) => Pruned { groups: (0..footer.num_row_groups()).collect(), footer, selection: None },
            None => prune(
                read_indexes,
                footer,
                &self.schema,
                &self.tests,
                self.rows.as_deref(),
                &self.decoded_columns(),
            )?,
        };
        let options = ArrowReaderOptions::new().with_schema(self.schema.clone());
        Ok((ArrowReaderMetadata::try_new(footer.into(), options)?, groups, selection))
    }

    /// Takes decoded batches in order, and passes on what is wanted of them.
    pub(super) fn emitter(
        &self,
        consume: &mut dyn FnMut(RecordBatch),
    ) -> impl FnMut(RecordBatch) -> Result<()> {
        let mut rows_seen = 0;
        move |batch| {
            let first_row = rows_seen;
            rows_seen += batch.num_rows();
            consume(if self.filtering == Filtering::AfterDecoding {
                self.filter_after_decoding(&batch, first_row)?
            } else {
                batch
            });
            Ok(())
        }
    }
}

impl Reader for ParquetRs<'_> {
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        let file = File::open(self.path)?;
        let footer = self.footer_reader().parse_and_finish(&file)?;
        let (metadata, groups, selection) = self.plan(footer, |mut reader| {
            Ok(reader.read_page_indexes(&file).and_then(|()| reader.finish())?)
        })?;
        let mut emit = self.emitter(consume);
        if !self.uses_push_decoder {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
            return self.configure(builder, groups, selection).build()?.try_for_each(|batch| emit(batch?));
        }
        let mut decoder = self
            .configure(ParquetPushDecoderBuilder::new_with_metadata(metadata), groups, selection)
            .build()?;
        loop {
            match decoder.try_decode()? {
                DecodeResult::NeedsData(ranges) => {
                    let bytes = ranges
                        .iter()
                        .map(|range| file.get_bytes(range.start, (range.end - range.start) as usize));
                    let bytes = bytes.collect::<Result<_, _>>()?;
                    decoder.push_ranges(ranges, bytes)?;
                }
                DecodeResult::Data(batch) => emit(batch)?,
                DecodeResult::Finished => return Ok(()),
            }
        }
    }
}

pub(super) fn compare(
    values: &ArrayRef,
    operator: &str,
    to: &Scalar<ArrayRef>,
) -> Result<BooleanArray, ArrowError> {
    match operator {
        "=" => cmp::eq(values, to),
        "!=" => cmp::neq(values, to),
        "<" => cmp::lt(values, to),
        "<=" => cmp::lt_eq(values, to),
        ">" => cmp::gt(values, to),
        _ => cmp::gt_eq(values, to),
    }
}

/// Joins one or more results.
pub(super) fn join(
    results: impl Iterator<Item = Result<BooleanArray, ArrowError>>,
    by: fn(&BooleanArray, &BooleanArray) -> Result<BooleanArray, ArrowError>,
) -> Result<BooleanArray, ArrowError> {
    results.reduce(|all, next| by(&all?, &next?)).expect("there is a result")
}

fn evaluate(tests: &[Test], batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
    let passes = |test: &Test| {
        join(test.values.iter().map(|value| compare(&batch[&test.name], &test.operator, value)), or)
    };
    join(tests.iter().map(passes), and)
}
