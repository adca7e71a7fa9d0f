//! Rows by their positions among all of a dataset's rows.

use std::sync::Arc;

use pagehop_base::{Result, SkipReason};
use pagehop_row_ranges::{FileRow, RowSelection};
use pagehop_storage::Location;

use super::part::{PartReader, PlannedFile};
use crate::{FileTask, Positions, Rows, ScanContext, ShapedBatches, read_files};

/// The rows at `positions`, which count through `files` in their order.
pub(super) async fn take(
    reader: PartReader,
    files: Vec<Arc<PlannedFile>>,
    mut positions: Positions,
    context: ScanContext,
) -> Result<Rows> {
    let mut tasks = Vec::new();
    for file in files {
        if !positions.wants_more() {
            break;
        }
        let row_count = match file.content {
            Some(content) => content.rows,
            None => file.open(&*reader.format, &context.files).await?.row_count(),
        };
        let rows = positions.in_next_part(row_count);
        if !rows.is_empty() {
            tasks.push(TakeTask { reader: reader.clone(), file, rows });
        }
    }
    let budget = context.budget;
    positions.reorder(read_files(tasks, context), reader.query.output().clone(), budget).await
}

struct TakeTask {
    reader: PartReader,
    file: Arc<PlannedFile>,
    rows: Vec<u64>,
}

impl FileTask for TakeTask {
    fn location(&self) -> Location {
        self.file.location.clone()
    }

    fn stored_rows(&self) -> u64 {
        self.rows.len() as u64
    }

    async fn start(self, context: ScanContext) -> Result<ShapedBatches> {
        let mut selection = RowSelection::default();
        let ranges = self.rows.iter().map(|&row| FileRow(row)..FileRow(row + 1));
        selection.keep(ranges.collect(), SkipReason::Ranges);
        let opened = self.file.open(&*self.reader.format, &context.files).await?;
        self.reader.shape_selection(&self.file, opened, selection)?.scan(None, &context)
    }
}
