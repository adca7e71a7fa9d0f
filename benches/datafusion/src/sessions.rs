//! Sessions that differ only in how they read the tables.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use datafusion::prelude::{ParquetReadOptions, SessionConfig, SessionContext};
use pagehop::{Storage, StorageOptions};
use pagehop_datafusion::{PaimonCatalog, ParquetFolder};

use crate::data::TABLES;

/// DataFusion's defaults, except that `0.06` is a decimal, as TPC-H means it.
pub(crate) fn config() -> SessionConfig {
    SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true)
}

/// pagehop, then DataFusion's reader without and with `pushdown_filters`.
pub(crate) async fn contenders(files: &Path) -> Result<[SessionContext; 3]> {
    let pushdown = config()
        .set_bool("datafusion.execution.parquet.pushdown_filters", true)
        .set_bool("datafusion.execution.parquet.reorder_filters", true);
    Ok([
        on_pagehop(files, config()).await?,
        on_own_reader(files, config()).await?,
        on_own_reader(files, pushdown).await?,
    ])
}

pub(crate) async fn on_own_reader(files: &Path, config: SessionConfig) -> Result<SessionContext> {
    let context = SessionContext::new_with_config(config);
    for table in TABLES {
        let path = table.path_in(files);
        context.register_parquet(table.name, path.to_string_lossy(), ParquetReadOptions::default()).await?;
    }
    Ok(context)
}

pub(crate) async fn on_pagehop(files: &Path, config: SessionConfig) -> Result<SessionContext> {
    let context = SessionContext::new_with_config(config);
    // DataFusion's reader keeps no pages from one run to the next, so neither does pagehop.
    let storage = Storage::new(StorageOptions::new().cache_size(0));
    for table in TABLES {
        let path = table.path_in(files);
        let provider = ParquetFolder::open(&storage, path.as_path()).await?;
        context.register_table(table.name, Arc::new(provider))?;
    }
    Ok(context)
}

pub(crate) fn on_paimon(warehouse: &Path, config: SessionConfig) -> SessionContext {
    let context = SessionContext::new_with_config(config.with_default_catalog_and_schema("paimon", "tpch"));
    context.register_catalog("paimon", Arc::new(PaimonCatalog::new(&Storage::default(), warehouse)));
    context
}
