//! A system table of metadata, such as `$files`, as a table provider.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{TryStreamExt, stream};
use pagehop::{ScanOptions, SystemTable, col};

use crate::{external, translate};

#[derive(Debug)]
pub(crate) struct MetadataTable {
    table: SystemTable,
    schema: SchemaRef,
}

/// Metadata has no splits, so a scan is one partition.
#[derive(Debug)]
struct MetadataScan {
    table: SystemTable,
    options: ScanOptions,
    schema: SchemaRef,
}

impl MetadataTable {
    pub(crate) fn new(table: SystemTable) -> Result<Self> {
        let schema = table.schema(&ScanOptions::new()).map_err(external)?;
        Ok(Self { table, schema })
    }
}

#[async_trait]
impl TableProvider for MetadataTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(translate::support(filters, &self.schema))
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut options = ScanOptions::new();
        if let Some(columns) = projection {
            options = options.column_paths(columns.iter().map(|&index| col(self.schema.field(index).name())));
        }
        for translation in filters.iter().filter_map(|filter| translate::logical(filter, &self.schema)) {
            options = options.filter(translation.predicate);
        }
        let schema = self.table.schema(&options).map_err(external)?;
        let scan = MetadataScan { table: self.table.clone(), options, schema: schema.clone() };
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![Arc::new(scan)], None, [], false, limit)?))
    }
}

impl PartitionStream for MetadataScan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let started = self.table.scan(&self.options).map(|batches| batches.into_stream());
        let batches = stream::iter([started]).try_flatten().map_err(external);
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
