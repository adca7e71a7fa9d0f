//! Testing the wanted rows of successive pages, without building an array.

pub(crate) mod matcher;
mod numbers;
mod patterns;
mod strings;
pub(crate) mod tester;
