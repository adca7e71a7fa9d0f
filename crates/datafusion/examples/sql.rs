//! Runs SQL against a warehouse of Paimon tables, which are named `database.table`.
//!
//! ```text
//! cargo run -p pagehop-datafusion --example sql -- WAREHOUSE 'SHOW TABLES' 'SELECT ...'
//! ```

use std::process::ExitCode;
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use pagehop::{Storage, StorageOptions};
use pagehop_datafusion::{PaimonCatalog, PaimonChanges};

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [warehouse, _, ..] = &arguments[..] else {
        eprintln!("usage: sql WAREHOUSE STATEMENT...");
        return ExitCode::from(2);
    };
    match run(warehouse, &arguments[1..]).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(warehouse: &str, statements: &[String]) -> Result<()> {
    let config = SessionConfig::new().with_default_catalog_and_schema("paimon", "default");
    let context = SessionContext::new_with_config(config.with_information_schema(true));
    let storage = Storage::new(StorageOptions::new().on_warning(|message| eprintln!("warning: {message}")));
    context.register_catalog("paimon", Arc::new(PaimonCatalog::new(&storage, warehouse)));
    context.register_udtf("paimon_changes", Arc::new(PaimonChanges::new()));
    for statement in statements {
        context.sql(statement).await?.show().await?;
    }
    Ok(())
}
