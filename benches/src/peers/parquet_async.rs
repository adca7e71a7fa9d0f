//! `parquet`'s async reader on an OpenDAL operator.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::RecordBatch;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use pagehop::opendal::options::ReaderOptions;
use pagehop::opendal::{self, Operator};
use parquet::arrow::ParquetRecordBatchStreamBuilder;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use tokio::runtime::Runtime;

use super::{ParquetRs, Reader, quickest};
use crate::workloads::Workload;

const COALESCING_GAP: usize = 1 << 20;
/// As many as pagehop uses.
const CONNECTIONS: usize = 64;

/// It is told the file's size, and otherwise set up as [`ParquetRs`].
pub(crate) struct ParquetAsync<'a> {
    way: ParquetRs<'a>,
    runtime: &'a Runtime,
    operator: &'a Operator,
    key: &'a str,
    size: u64,
    tail_len: Option<usize>,
}

impl<'a> ParquetAsync<'a> {
    /// `key` has the content of `local`. A tail is meant to bring the footer and all page indexes at once.
    pub(crate) fn at_its_best(
        runtime: &'a Runtime,
        operator: &'a Operator,
        key: &'a str,
        local: &'a Path,
        workload: &Workload,
        tail_len: Option<usize>,
    ) -> Result<Self> {
        let size = local.metadata()?.len();
        let mut ways = Vec::new();
        for way in ParquetRs::new(local, workload)?.filterings() {
            ways.push(Self { way, runtime, operator, key, size, tail_len });
        }
        quickest(ways)
    }
}

impl Reader for ParquetAsync<'_> {
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        let options = ReaderOptions {
            gap: Some(COALESCING_GAP),
            concurrent: CONNECTIONS,
            prefetch: CONNECTIONS,
            ..Default::default()
        };
        let mut file = Object(self.runtime.block_on(self.operator.reader_options(self.key, options))?);
        let has_indexes = self.tail_len.is_some();
        let policy = if has_indexes { PageIndexPolicy::Optional } else { PageIndexPolicy::Skip };
        let footer_reader =
            self.way.footer_reader().with_prefetch_hint(self.tail_len).with_page_index_policy(policy);
        let footer = self.runtime.block_on(footer_reader.load_and_finish(&mut file, self.size))?;
        let plan = self.way.plan(footer, |mut reader| {
            if !has_indexes {
                self.runtime.block_on(reader.load_page_index(&mut file))?;
            }
            Ok(reader.finish()?)
        })?;
        let builder = ParquetRecordBatchStreamBuilder::new_with_metadata(file, plan.metadata);
        let mut stream = self.way.configure(builder, plan.groups, plan.selection).build()?;
        let mut emit = self.way.emitter(consume);
        while let Some(batch) = self.runtime.block_on(stream.try_next())? {
            emit(batch)?;
        }
        Ok(())
    }
}

/// A file in the store, as `parquet` reads one.
struct Object(opendal::Reader);

impl AsyncFileReader for Object {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        async move { Ok(self.get_byte_ranges(vec![range]).await?.remove(0)) }.boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        async move {
            let parts = self.0.fetch(ranges).await.map_err(|error| ParquetError::External(error.into()))?;
            Ok(parts.iter().map(opendal::Buffer::to_bytes).collect())
        }
        .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        async { Err(ParquetError::General("the metadata is loaded beforehand".to_owned())) }.boxed()
    }
}
