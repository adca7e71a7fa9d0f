//! Splits from Java's planner: those that it wrote, and those laid out here from the format.

mod answers;
mod layout;
mod reading;
mod refusals;

use std::fs;
use std::path::Path;

use pagehop::{Result, ScanOptions, Split, Storage};
use serde_json::Value;

fn read_schema(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn from_java(bytes: &[u8], schema: &Value) -> Result<Split> {
    Split::from_java(&Storage::default(), bytes, &schema.to_string(), &ScanOptions::new()).wait()
}
