//! End-to-end tests, in one binary because linking is slow.

mod bad_input;
mod buffer_reuse;
mod differential;
mod driving;
mod indexes;
mod nested;
mod scanning;
mod skipping;
mod statistics;
mod support;
mod types;
