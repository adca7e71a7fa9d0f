//! Workloads, data and contenders that the suite and the criterion benchmarks share.

mod checksum;
pub mod data;
pub mod memory;
pub mod peers;
pub mod race;
pub mod report;
pub mod store;
pub mod tables;
pub mod workloads;
