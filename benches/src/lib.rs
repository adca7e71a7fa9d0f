//! Workloads, data and contenders that the suite and the criterion benchmarks share.

mod chart;
pub mod data;
pub mod machine;
pub mod memory;
mod pages;
pub mod peers;
mod process;
pub mod race;
pub mod report;
pub mod sections;
mod store;
pub mod workloads;
