//! Workloads, data and contenders that the suite and the criterion benchmarks share.

pub mod data;
pub mod memory;
pub mod peers;
mod process;
pub mod race;
pub mod report;
pub mod sections;
mod store;
pub mod workloads;
