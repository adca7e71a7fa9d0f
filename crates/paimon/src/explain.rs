//! What a table scan would read, and why not the rest.

use std::sync::Arc;

use pagehop_base::Result;
use pagehop_dataset::{ScanOptions, Task};
use pagehop_reader::RowGroupExplanation;

use crate::data_file::StoredFile;
use crate::plan::Part;
use crate::read::{DataFileTask, Purpose, Reading};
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
        self.planned(options, async |reading, parts, pruned| {
            let mut files = Vec::new();
            for part in parts {
                let runs = if let Part::Merge(runs) = &part { runs.len() } else { 1 };
                let part_files: Vec<_> = part.files().cloned().collect();
                for file in part_files {
                    files.push(explain_file(file, runs, &reading).await?);
                }
            }
            Ok(TableExplanation { pruned, files })
        })
    }
}

async fn explain_file(file: Arc<StoredFile>, runs: usize, reading: &Reading) -> Result<FileExplanation> {
    let mut task = DataFileTask::plain(&reading.shapes, file.clone(), None)?;
    if runs > 1 {
        task.shape = reading.shapes.get(Purpose::Candidates)?;
        task.limit = None;
    }
    let limit = task.limit;
    let opened = task.open(&reading.context.files).await?;
    Ok(FileExplanation {
        path: format!("{}bucket-{}/{}", file.bucket.partition_path, file.bucket.number, file.name),
        rows: file.rows,
        indexed_rows: opened.indexed_rows,
        deleted_rows: opened.deleted_rows,
        runs,
        row_groups: pagehop_scan::explain(opened.shaped, limit).await?,
    })
}
