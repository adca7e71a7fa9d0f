//! What a table scan would read, and why not the rest.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use pagehop_base::{Result, SkipReason, Strings};
use pagehop_dataset::{ScanOptions, Task};
use pagehop_reader::RowGroupExplanation;
use pagehop_row_ranges::{FileRow, RowRanges};

use crate::data_file::StoredFile;
use crate::plan::{Part, Runs};
use crate::read::{DataFileTask, Purpose, Reading, SequenceNumbers, passes_to_explain};
use crate::table::BranchScan;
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
    /// With how many runs, its own counted, it is merged: 1 if with none. Under a merge, each row group has
    /// the chunks that are read for keys and then those for values, whose pages without a winner drop out later.
    pub runs: usize,
    /// Its row groups and pages.
    pub row_groups: Vec<RowGroupExplanation>,
}

impl Table {
    /// Plans a scan, reading footers, indexes and deletion vectors but no page.
    pub fn explain(&self, options: &ScanOptions) -> Task<TableExplanation> {
        self.planned(options, async |scans| {
            let mut explanation = TableExplanation { pruned: Pruned::default(), files: Vec::new() };
            for BranchScan { reading, parts, pruned } in scans {
                explanation.pruned.add(&pruned);
                for part in reading.readable(parts).await? {
                    match part {
                        Part::Plain { file, .. } if file.group.is_some() => {
                            explanation.files.extend(explain_group(&file, &reading).await?)
                        }
                        Part::Plain { file, .. } => {
                            explanation.files.push(explain_plain(file, &reading).await?)
                        }
                        Part::Merge(merge) => {
                            explanation.files.extend(explain_merge(&merge.runs, &reading).await?)
                        }
                    }
                }
            }
            Ok(explanation)
        })
    }
}

async fn explain_plain(file: Arc<StoredFile>, reading: &Reading) -> Result<FileExplanation> {
    explain_pass(DataFileTask::plain(&reading.shapes, file, None)?, &[], reading).await
}

/// Each ordinary file that is read comes once, with the chunks of its filter before those that are returned. The pages
/// that the filter's files rule out are skipped in all. More drop out once the filter has been evaluated.
async fn explain_group(anchor: &Arc<StoredFile>, reading: &Reading) -> Result<Vec<FileExplanation>> {
    let [filtering, returning] = passes_to_explain(reading, anchor)?;
    let mut files: Vec<FileExplanation> = Vec::new();
    let mut filtered = Vec::new();
    for task in filtering {
        let file = explain_pass(task, &filtered, reading).await?;
        filtered.extend_from_slice(&file.row_groups);
        files.push(file);
    }
    for task in returning {
        let file = explain_pass(task, &filtered, reading).await?;
        let Some(earlier) = files.iter_mut().find(|earlier| earlier.path == file.path) else {
            files.push(file);
            continue;
        };
        for (group, returned) in earlier.row_groups.iter_mut().zip(file.row_groups) {
            group.chunks.extend(returned.chunks);
        }
    }
    Ok(files)
}

/// A merge passes over each file twice: for its keys, and then for the values of the records that count.
async fn explain_merge(runs: &Runs, reading: &Reading) -> Result<Vec<FileExplanation>> {
    // The type of strings makes no difference to the pages.
    let strings = Strings::View;
    let has_sequence_numbers = SequenceNumbers::InOrder.must_be_read(reading, runs);
    let for_keys = Purpose::Keys { strings, has_sequence_numbers };
    let picks_whole_records = reading.bound.merge_rules()?.picks_whole_records();
    let for_values = if picks_whole_records { Purpose::Winners } else { Purpose::Values { strings } };

    let mut files = Vec::new();
    for file in runs.iter().flatten() {
        let keys = explain_pass(whole_pass(file, for_keys, reading)?, &[], reading).await?;
        let values = explain_pass(whole_pass(file, for_values, reading)?, &keys.row_groups, reading).await?;
        files.push(both_passes(keys, values, runs.len()));
    }
    Ok(files)
}

/// A pass with no limit, since how far a merge must go for its rows depends on the keys.
fn whole_pass(file: &Arc<StoredFile>, purpose: Purpose, reading: &Reading) -> Result<DataFileTask> {
    let mut task = DataFileTask::plain(&reading.shapes, file.clone(), None)?;
    task.shape = reading.shapes.get(purpose)?;
    task.limit = None;
    Ok(task)
}

/// Plans one pass over a file, without the rows whose keys the pass `for_keys` does not read.
async fn explain_pass(
    task: DataFileTask,
    for_keys: &[RowGroupExplanation],
    reading: &Reading,
) -> Result<FileExplanation> {
    let files = &reading.context.files;
    let file = task.file.clone();
    let limit = task.limit;
    let mut opened = task.open(files).await?;
    for (reason, rows) in skipped_rows(for_keys) {
        opened.shaped.rows.keep(other_rows(rows, file.rows), reason);
    }
    Ok(FileExplanation {
        path: format!("{}bucket-{}/{}", file.bucket.partition_path, file.bucket.number, file.name),
        rows: file.rows,
        indexed_rows: opened.indexed_rows,
        deleted_rows: opened.deleted_rows,
        runs: 1,
        row_groups: pagehop_scan::explain(opened.shaped, limit, files).await?,
    })
}

/// The rows of skipped row groups and pages. A pass for keys returns all its columns, so it wants none of them.
fn skipped_rows(groups: &[RowGroupExplanation]) -> BTreeMap<SkipReason, Vec<Range<u64>>> {
    let mut skipped: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for group in groups {
        if let Some(reason) = group.skipped {
            skipped.entry(reason).or_default().push(group.rows.clone());
        }
        for page in group.chunks.iter().flat_map(|chunk| &chunk.pages) {
            if let Some(reason) = page.skipped {
                skipped.entry(reason).or_default().push(page.rows.clone());
            }
        }
    }
    skipped
}

/// The rows of a file that are in none of the `skipped` ranges, which may overlap.
fn other_rows(mut skipped: Vec<Range<u64>>, file_rows: u64) -> RowRanges<FileRow> {
    skipped.sort_unstable_by_key(|rows| rows.start);
    let mut others = Vec::new();
    let mut next = 0;
    for rows in skipped {
        if next < rows.start {
            others.push(FileRow(next)..FileRow(rows.start));
        }
        next = next.max(rows.end);
    }
    others.push(FileRow(next)..FileRow(file_rows));
    others.into_iter().collect()
}

fn both_passes(keys: FileExplanation, values: FileExplanation, runs: usize) -> FileExplanation {
    let mut row_groups = keys.row_groups;
    for (group, for_values) in row_groups.iter_mut().zip(values.row_groups) {
        for chunk in &mut group.chunks {
            chunk.is_for_merge = true;
        }
        group.chunks.extend(for_values.chunks);
    }
    let indexed_rows = [keys.indexed_rows, values.indexed_rows].into_iter().flatten().min();
    FileExplanation { runs, row_groups, indexed_rows, ..keys }
}
