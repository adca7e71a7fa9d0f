//! Dividing a file into ranges of rows, and reading one.

use std::ops::Range;
use std::sync::Arc;

use datafusion::error::Result;
use futures::future::BoxFuture;
use pagehop::{Predicate, ScanOptions, Storage};

use super::ListedFile;
use crate::external;
use crate::scan::{Read, Share, Started};

#[derive(Clone, Debug)]
pub(super) struct FileShare {
    file: Arc<ListedFile>,
    rows: Range<u64>,
    planned_filters: Arc<[Predicate]>,
}

/// Equal shares of about `size` stored bytes, since a query waits for its slowest partition.
pub(super) fn divide(file: &Arc<ListedFile>, size: u64, filters: &Arc<[Predicate]>) -> Vec<FileShare> {
    let (rows, count) = (file.row_count(), file.size.div_ceil(size).max(1));
    let edge = |share: u64| {
        let even = (u128::from(rows) * u128::from(share) / u128::from(count)) as u64;
        let nearest = file
            .row_groups
            .iter()
            .flat_map(|group| [group.start, group.end])
            .min_by_key(|edge| edge.abs_diff(even));
        // Without an index, a share that starts within a row group would have to walk the pages before it.
        nearest.filter(|edge| !file.is_indexed || edge.abs_diff(even) <= rows / count / 32).unwrap_or(even)
    };
    let ranges = (0..count).map(|share| edge(share)..edge(share + 1)).filter(|rows| !rows.is_empty());
    ranges.map(|rows| FileShare { file: file.clone(), rows, planned_filters: filters.clone() }).collect()
}

impl FileShare {
    /// Where to stop, so as to read about `rows` rows.
    fn end_after(&self, rows: u64) -> u64 {
        let wanted = self.rows.start.saturating_add(rows);
        let mut edges = self.file.row_groups.iter().map(|group| group.end);
        let end = if self.file.is_indexed { Some(wanted) } else { edges.find(|&edge| edge >= wanted) };
        end.unwrap_or(wanted).min(self.rows.end)
    }
}

impl Share for FileShare {
    fn stored_bytes(&self) -> u64 {
        let part = self.row_count() as f64 / self.file.row_count() as f64;
        (part * self.file.size as f64) as u64
    }

    fn row_count(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    fn start<'a>(&'a self, storage: &'a Storage, read: Read<'a>) -> BoxFuture<'a, Result<Started>> {
        Box::pin(async move {
            let end = read.pause_after.map_or(self.rows.end, |rows| self.end_after(rows));
            let options = read.options.rows(Some(self.rows.start..end));
            let options = options.columns(read.columns.paths_in(|column| self.file.has_column(column)));
            let filters = self.planned_filters.iter().cloned().chain(read.filters);
            let options =
                filters.map(|filter| settle_absent(filter, &self.file)).fold(options, ScanOptions::filter);
            let batches = self.file.reopen(storage).await?.scan(&options).map_err(external)?;
            let rest = Some(end..self.rows.end).filter(|rows| !rows.is_empty());
            Ok(Started { batches, rest: rest.map(|rows| Arc::new(Self { rows, ..self.clone() }) as _) })
        })
    }
}

/// Replaces each test of a column that the file lacks by its outcome on a null.
///
/// A translated filter negates only single tests, so an unknown outcome can stand as false.
fn settle_absent(filter: Predicate, file: &ListedFile) -> Predicate {
    use Predicate::{And, Compare, In, IsNull, Not, Or, StartsWith};
    let settle_all = |parts: Vec<_>| parts.into_iter().map(|part| settle_absent(part, file)).collect();
    let is_absent = |test: &Predicate| match test {
        Compare(column, ..) | In(column, _) | IsNull(column) | StartsWith(column, _) => {
            !file.has_column(&column.path()[0])
        }
        _ => false,
    };
    let (always, never) = (And(Vec::new()), Or(Vec::new()));
    match filter {
        And(parts) => And(settle_all(parts)),
        Or(parts) => Or(settle_all(parts)),
        Not(test) if is_absent(&test) => never,
        IsNull(_) if is_absent(&filter) => always,
        _ if is_absent(&filter) => never,
        _ => filter,
    }
}
