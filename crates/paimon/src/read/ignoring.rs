//! Passing over lost and corrupt data files, in tables whose options say so.
//!
//! Each file is tried just before it is read. A merge reads a file's keys and values apart, so it could not take back
//! the keys of a file whose values then fail. Trying first also makes the rows the same for any threads and batches.
//!
//! Only the data file itself is ever ignored. A store that fails is an error, and so is a bad deletion vector or index.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, ErrorKind, Result};
use pagehop_dataset::{Layout, Rows, ScanContext};

use super::file::WantedRows;
use super::{DataFileTask, Purpose, Reading};
use crate::data_file::StoredFile;
use crate::error::{is_missing, or_expired};
use crate::plan::Part;

/// How many files on a store are tried at once, at most.
const MAX_TRIED_TOGETHER: usize = 16;

/// Why a file cannot be read in full.
struct Fault {
    error: Error,
    /// The rows of the row groups before the one that failed.
    rows_before: u64,
}

impl Reading {
    /// As [`series`](Self::series), without what is ignored.
    pub(super) fn readable_series(&self, parts: Vec<Part>) -> Rows {
        // Under a limit, the scan may end with any file.
        let together = if self.context.limit.is_some() { 1 } else { self.tried_together(&parts) };
        let reading = self.clone();
        let read = move |parts| {
            let reading = reading.clone();
            async move { reading.series(reading.unsteered().readable(parts).await?) }
        };
        stream::iter(parts).chunks(together).then(read).try_flatten().boxed()
    }

    /// `parts` without the files and rows that are ignored, each of which is counted and warned of.
    pub(crate) async fn readable(&self, parts: Vec<Part>) -> Result<Vec<Part>> {
        if !self.ignores_files {
            return Ok(parts);
        }
        let together = self.tried_together(&parts);
        let context = self.context.divided(together).on_one_thread();
        let mut trials = Vec::new();
        for part in &parts {
            for file in part.files() {
                trials.push(self.readable_file(file, !part.is_plain() || file.may_retract, &context));
            }
        }
        let outcomes: Vec<_> = stream::iter(trials).buffered(together).try_collect().await?;

        let mut outcomes = outcomes.into_iter();
        let mut readable = Vec::with_capacity(parts.len());
        for part in parts {
            match part {
                Part::Plain { share, .. } => {
                    if let Some(file) = outcomes.next().flatten() {
                        readable.push(Part::Plain { file, share, exact_rows: None });
                    }
                }
                Part::Merge(mut merge) => {
                    for run in &mut merge.runs {
                        *run = outcomes.by_ref().take(run.len()).flatten().collect();
                    }
                    merge.runs.retain(|run| !run.is_empty());
                    if !merge.runs.is_empty() {
                        readable.push(Part::Merge(merge));
                    }
                }
            }
        }
        Ok(readable)
    }

    fn tried_together(&self, parts: &[Part]) -> usize {
        let first_file = parts.iter().flat_map(Part::files).next();
        let is_remote = first_file.is_some_and(|file| !self.context.files.is_local(&file.location()));
        if is_remote { MAX_TRIED_TOGETHER.min(self.context.budget.open_files) } else { 1 }
    }

    /// The file, perhaps cut short, or `None` if all of it is ignored.
    async fn readable_file(
        &self,
        file: &Arc<StoredFile>,
        has_records: bool,
        context: &ScanContext,
    ) -> Result<Option<Arc<StoredFile>>> {
        let options = self.bound.schema.options();
        let size = match file.find(&context.files).await {
            Ok((_, size)) => size,
            Err(error) if is_missing(&error) && options.ignores_lost_files => {
                self.report(file.rows, format!("`scan.ignore-lost-files` leaves out {}", file.location()));
                return Ok(None);
            }
            Err(error) => return Err(or_expired(error)),
        };
        if !options.ignores_corrupt_files {
            return Ok(Some(file.clone()));
        }

        let fault = if size == file.size {
            self.first_fault(file, has_records, context).await?
        } else {
            let cause = format!("the file has {size} bytes where {} are expected", file.size);
            Some(Fault { error: Error::corrupt(cause).in_file(&file.location().to_string()), rows_before: 0 })
        };
        let Some(Fault { error, rows_before }) = fault else { return Ok(Some(file.clone())) };
        if rows_before == 0 {
            self.report(file.rows, format!("`scan.ignore-corrupt-files` leaves out {error}"));
            return Ok(None);
        }
        self.report(
            0,
            format!("`scan.ignore-corrupt-files` keeps only the first {rows_before} rows of {error}"),
        );
        Ok(Some(file.within(0..rows_before)))
    }

    /// `unread_rows` are those that no reader will count as progress.
    fn report(&self, unread_rows: u64, warning: String) {
        self.context.files.warn(&warning);
        self.context.metrics.with(|metrics| {
            metrics.files_ignored += 1;
            metrics.rows_passed += unread_rows;
        });
    }

    /// The corruption before which all that the scan needs of the file can be decoded.
    async fn first_fault(
        &self,
        file: &StoredFile,
        has_records: bool,
        context: &ScanContext,
    ) -> Result<Option<Fault>> {
        let shape = self.shapes.get(Purpose::Trial { has_records })?;
        let mut first: Option<Fault> = None;
        // A reader plans ahead, so it may meet a later fault before an earlier one.
        loop {
            let readable_rows = first.as_ref().map(|fault| fault.rows_before);
            let bare = file.bare().within(0..readable_rows.unwrap_or(file.rows));
            let task =
                DataFileTask { file: bare, shape: shape.clone(), rows: WantedRows::Live(None), limit: None };
            let Err(mut fault) = decode(task, context).await else { return Ok(first) };
            if fault.error.kind() != ErrorKind::Corrupt {
                return Err(fault.error);
            }
            if readable_rows.is_some_and(|rows| fault.rows_before >= rows) {
                fault.rows_before = 0;
            }
            if fault.rows_before == 0 {
                return Ok(Some(fault));
            }
            first = Some(fault);
        }
    }
}

/// Decodes the stored values and drops them. They are not cast, since a value that fails a cast is no corruption.
async fn decode(task: DataFileTask, context: &ScanContext) -> Result<(), Fault> {
    let shaped = task.open(&context.files).await.map_err(|error| Fault { error, rows_before: 0 })?.shaped;
    let layout = shaped.file.layout();
    let placed = |error| Fault { rows_before: rows_before(&error, &layout), error };
    let mut batches = shaped.file.scan(shaped.binding, shaped.rows, None, None, context).map_err(placed)?;
    while batches.next_batch().await.map_err(placed)?.is_some() {}
    Ok(())
}

fn rows_before(error: &Error, layout: &Layout) -> u64 {
    let previous_group = error.row_group().and_then(|group| group.checked_sub(1));
    previous_group.and_then(|group| layout.group_ends.get(group).copied()).unwrap_or(0)
}
