//! End-to-end tests, in one binary because linking is slow.

mod bad_input;
mod batch_bytes;
mod buffer_reuse;
mod datasets;
mod differential;
mod driving;
mod faulty_store;
mod indexes;
mod nested;
mod paimon;
mod release_api;
mod remote;
mod s3;
mod scanning;
mod services;
mod skipping;
mod statistics;
mod support;
mod types;
