//! Tests of `pagehop-datafusion`. They are here because they need DataFusion's SQL and its Parquet crate.

mod filters;
mod folders;
mod paimon;
mod planning;
mod run_time;
mod support;
