//! What an engine brings to a scan: its filters, its view of a file, and its resources.

mod language;
mod live_filters;
mod resources;
mod row_filters;
mod rows;
mod schemas;

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use bytes::Bytes;

use crate::support::{int64_column, pages_of, with_ids, write};

/// A file in pages of 1,000 rows: `id`, a `code` from 0 to 999 over and over, and one of five `colour`s or null.
fn paged_file(rows: usize, rows_per_group: usize) -> Bytes {
    let colours = [Some("red"), Some("Green"), Some("blue"), None, Some("dark green"), Some("grey")];
    let colour: ArrayRef = Arc::new(StringArray::from_iter((0..rows).map(|row| colours[row % 6])));
    let batch = with_ids(rows, [("code", int64_column(rows, |row| row % 1000)), ("colour", colour)]);
    write(&batch, pages_of(1000).set_max_row_group_row_count(Some(rows_per_group)))
}
