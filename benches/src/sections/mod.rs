//! The sections of the suite. Each gives its results as Markdown.

pub mod against;
mod cached;
pub mod changes;
pub mod compaction;
pub mod datasets;
mod engine;
pub mod files;
pub mod lookups;
pub mod notebook;
pub mod paimon;
pub mod store;

/// Whether `--only` lets this race run.
fn is_chosen(only: &str, file: &str, workload: &str) -> bool {
    format!("{file} {workload}").contains(only)
}
