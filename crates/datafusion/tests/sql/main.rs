//! Runs SQL on pagehop's providers. These tests are one program, because linking DataFusion is slow.

mod catalogs;
mod changes;
mod filters;
mod folders;
mod hive;
mod newer_types;
mod paimon;
mod planning;
mod release;
mod run_time;
mod statistics;
mod support;
