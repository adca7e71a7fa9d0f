//! The `parquet` crate, in each of the ways in which it can be quickest.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_arith::boolean::and;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{ArrowError, DataType, Schema};
use arrow_select::filter::filter_record_batch;
use bytes::Bytes;
use pagehop_bench_worker::BATCH_ROWS;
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
use parquet::schema::types::SchemaDescriptor;

use super::conditions::{TypedCondition, evaluate};
use super::pruning::{Pruned, prune};
use super::{Reader, quickest};
use crate::workloads::Workload;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Filtering {
    RowFilterPerColumn,
    OneRowFilter,
    AfterDecoding,
}

/// The metadata to read with, and the row groups and rows that pruning leaves.
pub(super) struct Plan {
    pub(super) metadata: ArrowReaderMetadata,
    pub(super) groups: Vec<usize>,
    pub(super) selection: Option<RowSelection>,
}

/// `parquet` with page-index pruning and string views. All that needs no data is prepared untimed,
/// even the deletes as a ready mask.
#[derive(Clone)]
pub struct ParquetRs<'a> {
    path: &'a Path,
    /// The file's content, if it is read from memory.
    bytes: Option<&'a Bytes>,
    schema: Arc<Schema>,
    columns: Vec<usize>,
    conditions: Vec<TypedCondition>,
    rows: Option<Vec<u64>>,
    /// The rows that are not deleted.
    live: Option<BooleanBuffer>,
    filtering: Filtering,
    /// Only the push decoder caches the columns that a filter has decoded.
    uses_push_decoder: bool,
}

impl<'a> ParquetRs<'a> {
    /// Tries each way that applies, and keeps the quickest.
    pub fn at_its_best(path: &'a Path, workload: &Workload) -> Result<Self> {
        Self::at_its_best_on(path, None, workload)
    }

    /// The same, on the file's `bytes` if they are given.
    pub(crate) fn at_its_best_on(
        path: &'a Path,
        bytes: Option<&'a Bytes>,
        workload: &Workload,
    ) -> Result<Self> {
        let mut ways = Vec::new();
        for way in (Self { bytes, ..Self::new(path, workload)? }).filterings() {
            ways.push(Self { uses_push_decoder: false, ..way.clone() });
            ways.push(Self { uses_push_decoder: true, ..way });
        }
        quickest(ways)
    }

    pub(super) fn new(path: &'a Path, workload: &Workload) -> Result<Self> {
        let footer = ParquetMetaDataReader::new().parse_and_finish(&File::open(path)?)?;
        let schema = schema_with_views(&footer)?;

        let mut conditions = Vec::new();
        for condition in &workload.filter {
            conditions.push(TypedCondition::new(condition, &schema)?);
        }
        let columns = match &workload.columns[..] {
            [] => (0..schema.fields().len()).collect(),
            names => names.iter().map(|name| schema.index_of(name)).collect::<Result<_, _>>()?,
        };
        let row_count = footer.file_metadata().num_rows() as usize;
        let live = workload
            .deletes
            .as_ref()
            .map(|deletes| BooleanBuffer::collect_bool(row_count, |row| !deletes.contains(row as u32)));
        Ok(Self {
            path,
            bytes: None,
            schema: Arc::new(schema),
            columns,
            conditions,
            rows: workload.rows.clone(),
            live,
            filtering: Filtering::OneRowFilter,
            uses_push_decoder: false,
        })
    }

    /// One for each way of filtering that applies.
    pub(super) fn filterings(&self) -> Vec<Self> {
        let mut filterings = Vec::new();
        if self.conditions.iter().any(|condition| condition.column != self.conditions[0].column) {
            filterings.push(Filtering::RowFilterPerColumn);
        }
        filterings.push(Filtering::OneRowFilter);
        if !self.conditions.is_empty() || self.live.is_some() {
            filterings.push(Filtering::AfterDecoding);
        }
        filterings.into_iter().map(|filtering| Self { filtering, ..self.clone() }).collect()
    }

    /// A reader that skips the statistics that the filter has no use for.
    pub(super) fn footer_reader(&self) -> ParquetMetaDataReader {
        let filtered: Vec<_> = self.conditions.iter().map(|condition| condition.column).collect();
        let options = ParquetMetaDataOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::skip_except(&filtered))
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        ParquetMetaDataReader::new().with_metadata_options(Some(options))
    }

    pub(super) fn plan(
        &self,
        footer: ParquetMetaData,
        read_indexes: impl FnOnce(ParquetMetaDataReader) -> Result<ParquetMetaData>,
    ) -> Result<Plan> {
        let pruned = if self.live.is_some() {
            // The workloads with deletes have filters that prune nothing.
            Pruned { groups: (0..footer.num_row_groups()).collect(), footer, selection: None }
        } else {
            let columns = self.decoded_columns();
            prune(read_indexes, footer, &self.schema, &self.conditions, self.rows.as_deref(), &columns)?
        };
        let options = ArrowReaderOptions::new().with_schema(self.schema.clone());
        let metadata = ArrowReaderMetadata::try_new(pruned.footer.into(), options)?;
        Ok(Plan { metadata, groups: pruned.groups, selection: pruned.selection })
    }

    /// The returned columns and the filtered ones, in file order.
    fn decoded_columns(&self) -> Vec<usize> {
        let mut columns = self.columns.clone();
        columns.extend(self.conditions.iter().map(|condition| condition.column));
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    pub(super) fn configure<T>(
        &self,
        builder: ArrowReaderBuilder<T>,
        groups: Vec<usize>,
        mut selection: Option<RowSelection>,
    ) -> ArrowReaderBuilder<T> {
        let filters_after_decoding = self.filtering == Filtering::AfterDecoding;
        let columns = if filters_after_decoding { self.decoded_columns() } else { self.columns.clone() };
        let projection = ProjectionMask::roots(builder.parquet_schema(), columns);
        let predicates = self.row_filter_predicates(builder.parquet_schema());
        if let Some(live) = &self.live
            && !filters_after_decoding
        {
            selection = Some(RowSelection::from_boolean_buffer(live.clone()));
        }

        let mut builder =
            builder.with_batch_size(BATCH_ROWS).with_row_groups(groups).with_projection(projection);
        if let Some(selection) = selection {
            builder = builder.with_row_selection(selection);
        }
        if !predicates.is_empty() {
            builder = builder.with_row_filter(RowFilter::new(predicates));
        }
        builder
    }

    fn row_filter_predicates(&self, schema: &SchemaDescriptor) -> Vec<Box<dyn ArrowPredicate>> {
        match self.filtering {
            Filtering::RowFilterPerColumn => {
                let by_column = self.conditions.chunk_by(|a, b| a.column == b.column);
                by_column.map(|conditions| predicate(schema, conditions)).collect()
            }
            Filtering::OneRowFilter if !self.conditions.is_empty() => {
                vec![predicate(schema, &self.conditions)]
            }
            Filtering::OneRowFilter | Filtering::AfterDecoding => Vec::new(),
        }
    }

    /// Takes decoded batches in order, and passes on what is wanted of them.
    pub(super) fn emitter(
        &self,
        consume: &mut dyn FnMut(RecordBatch),
    ) -> impl FnMut(RecordBatch) -> Result<()> {
        let mut rows_seen = 0;
        move |mut batch| {
            let first_row = rows_seen;
            rows_seen += batch.num_rows();
            if self.filtering == Filtering::AfterDecoding {
                batch = self.filter_after_decoding(&batch, first_row)?;
            }
            consume(batch);
            Ok(())
        }
    }

    fn filter_after_decoding(
        &self,
        batch: &RecordBatch,
        first_row: usize,
    ) -> Result<RecordBatch, ArrowError> {
        let live =
            self.live.as_ref().map(|live| BooleanArray::new(live.slice(first_row, batch.num_rows()), None));
        let keep = match live {
            Some(live) if self.conditions.is_empty() => live,
            Some(live) => and(&live, &evaluate(&self.conditions, batch)?)?,
            None => evaluate(&self.conditions, batch)?,
        };
        let decoded = self.decoded_columns();
        let returned: Vec<_> =
            self.columns.iter().filter_map(|column| decoded.binary_search(column).ok()).collect();
        filter_record_batch(&batch.project(&returned)?, &keep)
    }

    fn read_blocking(
        &self,
        file: impl ChunkReader + 'static,
        plan: Plan,
        consume: &mut dyn FnMut(RecordBatch),
    ) -> Result<()> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, plan.metadata);
        let mut emit = self.emitter(consume);
        for batch in self.configure(builder, plan.groups, plan.selection).build()? {
            emit(batch?)?;
        }
        Ok(())
    }

    fn read_by_pushing(
        &self,
        file: impl ChunkReader,
        plan: Plan,
        consume: &mut dyn FnMut(RecordBatch),
    ) -> Result<()> {
        let builder = ParquetPushDecoderBuilder::new_with_metadata(plan.metadata);
        let mut decoder = self.configure(builder, plan.groups, plan.selection).build()?;
        let mut emit = self.emitter(consume);
        loop {
            match decoder.try_decode()? {
                DecodeResult::NeedsData(ranges) => {
                    let mut bytes = Vec::with_capacity(ranges.len());
                    for range in &ranges {
                        bytes.push(file.get_bytes(range.start, (range.end - range.start) as usize)?);
                    }
                    decoder.push_ranges(ranges, bytes)?;
                }
                DecodeResult::Data(batch) => emit(batch)?,
                DecodeResult::Finished => return Ok(()),
            }
        }
    }

    fn read_from(
        &self,
        file: impl ChunkReader + 'static,
        consume: &mut dyn FnMut(RecordBatch),
    ) -> Result<()> {
        let footer = self.footer_reader().parse_and_finish(&file)?;
        let plan = self.plan(footer, |mut reader| {
            reader.read_page_indexes(&file)?;
            Ok(reader.finish()?)
        })?;
        if self.uses_push_decoder {
            self.read_by_pushing(file, plan, consume)
        } else {
            self.read_blocking(file, plan, consume)
        }
    }
}

impl Reader for ParquetRs<'_> {
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        match self.bytes {
            Some(bytes) => self.read_from(bytes.clone(), consume),
            None => self.read_from(File::open(self.path)?, consume),
        }
    }
}

/// The file's schema, with strings as views.
pub(crate) fn schema_with_views(footer: &ParquetMetaData) -> Result<Schema> {
    let stored = parquet_to_arrow_schema(footer.file_metadata().schema_descr(), None)?;
    let mut fields = Vec::new();
    for field in stored.fields() {
        let mut field = field.as_ref().clone();
        if *field.data_type() == DataType::Utf8 {
            field.set_data_type(DataType::Utf8View);
        }
        fields.push(field);
    }
    Ok(Schema::new(fields))
}

fn predicate(schema: &SchemaDescriptor, conditions: &[TypedCondition]) -> Box<dyn ArrowPredicate> {
    let columns = ProjectionMask::roots(schema, conditions.iter().map(|condition| condition.column));
    let conditions = conditions.to_vec();
    Box::new(ArrowPredicateFn::new(columns, move |batch| evaluate(&conditions, &batch)))
}
