//! What a table scan would read, and why not the rest.

use std::sync::Arc;

use pagehop_base::Result;
use pagehop_reader::{RowGroupExplanation, ScanOptions};
use pagehop_scan::{Meter, Task};

use crate::plan::Part;
use crate::read::{Ask, Reading};
use crate::{Pruned, Table};

/// The plan of a table scan, from its manifests down to its pages.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableExplanation {
    /// What the metadata ruled out.
    pub pruned: Pruned,
    /// The files that are left.
    pub files: Vec<FileExplanation>,
}

/// The plan for one data file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileExplanation {
    /// Its path within the table.
    pub path: String,
    /// The records that it stores.
    pub rows: u64,
    /// How many of them its file index leaves, if it has one that helps.
    pub indexed_rows: Option<u64>,
    /// How many its deletion vector hides.
    pub deleted_rows: u64,
    /// With how many runs, its own counted, it is merged: 1 if with none. Under a merge only the
    /// filter on the key shows here, and the pages without a winner drop out later.
    pub runs: usize,
    /// Its row groups and pages.
    pub row_groups: Vec<RowGroupExplanation>,
}

impl Table {
    /// Plans a scan, reading footers, indexes and deletion vectors but no page.
    pub fn explain(&self, options: &ScanOptions) -> Task<TableExplanation> {
        self.planned(options, async |_, bound, files, plan| {
            let reading = Reading::new(bound, Arc::new(plan.schemas), files, Meter::default());
            let mut files = Vec::new();
            for part in &plan.parts {
                let runs = if let Part::Merge(runs) = part { runs.len() } else { 1 };
                for file in part.files().cloned().collect::<Vec<_>>() {
                    files.push(explain(Ask::plain(&reading, file, None), runs, &reading).await?);
                }
            }
            Ok(TableExplanation { pruned: plan.pruned, files })
        })
    }
}

async fn explain(mut ask: Ask, runs: usize, reading: &Reading) -> Result<FileExplanation> {
    if runs > 1 {
        (ask.conditions, ask.drops_retractions, ask.query.limit) =
            (reading.bound.conditions_by_key().0, false, None);
    }
    let (file, bucket) = (&ask.file, &ask.file.bucket);
    let (path, rows) =
        (format!("{}bucket-{}/{}", bucket.partition_path, bucket.number, file.name), file.rows);
    let opened = ask.open(reading).await?;
    let (indexed_rows, deleted_rows) = (opened.indexed_rows, opened.hidden_rows);
    Ok(FileExplanation { path, rows, indexed_rows, deleted_rows, runs, row_groups: opened.explain().await? })
}
