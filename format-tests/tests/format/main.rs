//! End-to-end tests, in one binary because linking is slow.

mod bad_input;
mod batch_bytes;
mod buffer_reuse;
mod caching;
mod datasets;
mod differential;
mod driving;
mod engine;
mod faulty_store;
mod indexes;
mod invalid_values;
mod nested;
mod odd_footers;
mod paimon;
mod release_api;
mod remote;
mod row_counts;
mod s3;
mod scanning;
mod services;
mod skipping;
mod spark_calendar;
mod statistics;
mod stores;
mod support;
mod types;
