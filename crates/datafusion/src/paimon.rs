//! A Paimon table as a table provider.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use pagehop::{ErrorKind, Location, Predicate, Revision, ScanOptions, Split, Storage, Table, Task, col};

use crate::scan::{self, MAX_SPLIT_BYTES, ScanPlan, ScanRequest, ScanSplit};
use crate::{external, translate};

/// An Apache Paimon table at one snapshot. To follow commits, use a [`PaimonCatalog`](crate::PaimonCatalog).
#[derive(Clone, Debug)]
pub struct PaimonTable {
    pub(crate) table: Table,
    schema: SchemaRef,
}

impl PaimonTable {
    /// Opens a revision of the table in a folder, given as a path or URL.
    pub async fn open(storage: &Storage, location: impl Into<Location>, revision: &Revision) -> Result<Self> {
        Self::new(Table::open_in(storage, location, revision).inline().await.map_err(external)?)
    }

    /// A table that is open already, such as one from a [`Catalog`](pagehop::Catalog).
    pub fn new(table: Table) -> Result<Self> {
        let schema = match table.schema(&ScanOptions::new()) {
            Ok(schema) => schema,
            Err(_) => schema_with_stand_ins(&table).map_err(external)?,
        };
        Ok(Self { schema: translate::mark_unordered(&schema, &table), table })
    }

    /// One for each column of the schema. Only `columns`, which are those of `options`, have anything known.
    async fn column_statistics(
        &self,
        columns: &BTreeSet<usize>,
        options: &ScanOptions,
    ) -> Result<Vec<ColumnStatistics>> {
        let found = self.table.column_bounds(options).inline().await.map_err(external)?;

        let mut all = Statistics::unknown_column(&self.schema);
        for (&index, known) in columns.iter().zip(found) {
            if let Some(bounds) = &known.bounds {
                let min = ScalarValue::try_from_array(bounds, 0)?;
                let max = ScalarValue::try_from_array(bounds, 1)?;
                // DataFusion takes a column with equal bounds for a constant, whether or not it has nulls.
                if min != max || known.nulls == Some(0) {
                    all[index].min_value = precision(min, known.has_exact_bounds);
                    all[index].max_value = precision(max, known.has_exact_bounds);
                }
            }
            if let Some(nulls) = known.nulls {
                all[index].null_count = precision(nulls as usize, known.has_exact_nulls);
            }
        }
        Ok(all)
    }
}

/// A column of a type that pagehop cannot read is shown as binary, so that only the queries that use it fail.
fn schema_with_stand_ins(table: &Table) -> pagehop::Result<SchemaRef> {
    // If even a scan of no columns fails, the cause is not a column's type.
    table.schema(&ScanOptions::new().column_paths([]))?;
    let mut fields = Vec::new();
    for name in table.column_names() {
        fields.push(match table.schema(&ScanOptions::new().column_paths([col(name)])) {
            Ok(schema) => schema.field(0).clone(),
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                Field::new(name, DataType::BinaryView, true)
            }
            Err(error) => return Err(error),
        });
    }
    Ok(Arc::new(Schema::new(fields)))
}

fn precision<T: Clone + Debug + Eq + PartialOrd>(value: T, is_exact: bool) -> Precision<T> {
    if is_exact { Precision::Exact(value) } else { Precision::Inexact(value) }
}

fn filtered_by(filters: &[Predicate]) -> ScanOptions {
    let mut options = ScanOptions::new();
    for filter in filters {
        options = options.filter(filter.clone());
    }
    options
}

/// Has `plan` make splits of a size that suits the session's partitions.
pub(crate) async fn plan_splits(
    plan: impl Fn(&ScanOptions) -> Task<Vec<Split>>,
    filters: &[Predicate],
    config: &ConfigOptions,
) -> pagehop::Result<Vec<Split>> {
    let options = filtered_by(filters);
    // The size depends on how much the filter leaves, which only a plan tells.
    let splits = plan(&options.clone().split_size(MAX_SPLIT_BYTES)).inline().await?;
    let bytes = splits.iter().map(Split::estimated_bytes).fold(0, u64::saturating_add);
    let size = scan::even_split_size(bytes, config);
    if size >= bytes.min(MAX_SPLIT_BYTES) {
        return Ok(splits);
    }
    // Little is left, so planning again is cheap.
    plan(&options.split_size(size)).inline().await
}

#[async_trait]
impl TableProvider for PaimonTable {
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
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let config = state.config_options();
        let request = ScanRequest::new(&self.schema, projection, filters, limit);
        let columns: BTreeSet<usize> = match projection {
            Some(columns) => columns.iter().copied().collect(),
            None => (0..self.schema.fields().len()).collect(),
        };
        // The other columns may be some that cannot be read.
        let paths: Vec<_> = columns.iter().map(|&index| col(self.schema.field(index).name())).collect();
        let narrowed = |options: &ScanOptions| options.clone().column_paths(paths.clone());
        let column_statistics =
            self.column_statistics(&columns, &narrowed(&filtered_by(request.filters()))).await?;
        let splits = plan_splits(|options| self.table.plan(&narrowed(options)), request.filters(), config);
        let splits = splits.await.map_err(external)?;
        let plan = ScanPlan {
            storage: self.table.storage().clone(),
            location: self.table.location().to_string(),
            statistics: Statistics {
                num_rows: row_count(&splits),
                total_byte_size: Precision::Absent,
                column_statistics,
            },
            is_indexed: false,
            splits: splits.into_iter().map(ScanSplit::Table).collect(),
        };
        scan::execution_plan(request, plan, config)
    }
}

fn row_count(splits: &[Split]) -> Precision<usize> {
    if let Some(rows) = exact_row_count(splits) {
        return Precision::Exact(rows as usize);
    }
    let estimate = splits.iter().map(Split::estimated_rows).fold(0, u64::saturating_add);
    Precision::Inexact(estimate as usize)
}

fn exact_row_count(splits: &[Split]) -> Option<u64> {
    let mut rows = 0_u64;
    for split in splits {
        rows = rows.checked_add(split.exact_rows()?)?;
    }
    Some(rows)
}
