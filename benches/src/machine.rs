//! The line of the docs that says what the figures were measured on.

use anyhow::{Result, ensure};
use parquet::file::properties::DEFAULT_CREATED_BY;

use crate::data::in_crate;
use crate::pages;
use crate::peers::python::{self, Interpreter};

/// Writes the processor, and the versions of Rust and of the peers, to `docs/performance.md`.
pub fn write() -> Result<()> {
    ensure!(
        python::has("polars") && python::has("duckdb"),
        "the pages compare with Polars, DuckDB and pyarrow, so --write needs them and numpy in `python3`"
    );
    let processor = pages::processor()?;
    let system = std::env::consts::OS;
    let rust = env!("RUSTC_VERSION");
    let parquet = DEFAULT_CREATED_BY.trim_start_matches("parquet-rs version ");
    let peers = Interpreter::on_path().versions(&["polars", "duckdb", "pyarrow", "pypaimon-rust"])?;
    let mut text =
        format!("\nMeasured on {processor}, under {system}. Versions: {rust}, parquet {parquet}, {peers}.\n");

    let pypaimon = Interpreter::for_pypaimon();
    if pypaimon.has("pypaimon") {
        let versions = pypaimon.versions(&["pypaimon", "pypaimon-rust", "polars", "duckdb", "pyarrow"])?;
        text += &format!("pypaimon's environment has {versions}.\n");
    }
    pages::write(&in_crate("../docs/performance.md"), "machine", &text)
}
