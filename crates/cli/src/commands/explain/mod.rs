//! `explain`: which files and pages a scan plans to read, and why not the others.

mod row_groups;

use std::io::Write;

use pagehop::report::{
    DatasetExplanation, DatasetFileExplanation, FileExplanation, RowGroupExplanation, TableExplanation,
};

use self::row_groups::{Totals, write_row_groups};
use crate::arguments::ScanArguments;
use crate::failure::Result;
use crate::input::Input;
use crate::text::{count, printable};

/// Further files count in the totals, but their pages are not drawn.
const FILES_SHOWN: usize = 20;

pub(crate) fn explain(arguments: &ScanArguments, out: &mut dyn Write) -> Result<()> {
    let options = arguments.options()?;
    match arguments.open(&options)? {
        Input::File(file) => write_file_plan(&file.explain(&options)?, out),
        Input::Table(table) => write_table_plan(&table.explain(&options).wait()?, out),
        Input::Dataset(scan) => {
            arguments.refuse_output_flags("explain")?;
            write_dataset_plan(&scan.explain().wait()?, out)
        }
    }
}

pub(super) fn write_file_plan(row_groups: &[RowGroupExplanation], out: &mut dyn Write) -> Result<()> {
    write_row_groups(row_groups, out)?;
    let mut totals = Totals::default();
    totals.add(row_groups);
    totals.write(out)
}

pub(super) fn write_table_plan(plan: &TableExplanation, out: &mut dyn Write) -> Result<()> {
    let pruned = &plan.pruned;
    let read = count(pruned.manifests - pruned.manifests_skipped);
    let skipped = count(pruned.manifests_skipped);
    writeln!(out, "Manifests: {read} read, {skipped} skipped by their partition statistics")?;

    writeln!(out, "Files: {} to read", count(plan.files.len() as u64))?;
    for (files, why) in [
        (pruned.files_by_partition, "in other partitions"),
        (pruned.files_not_yet_visible, "not visible until compacted"),
        (pruned.files_by_bucket, "in other buckets"),
        (pruned.files_by_statistics, "ruled out by file statistics"),
        (pruned.files_by_index, "ruled out by a file index"),
        (pruned.files_by_limit, "beyond --limit"),
    ] {
        if files > 0 {
            writeln!(out, "  {} {why}", count(files))?;
        }
    }

    let files: Vec<FilePlan> = plan.files.iter().map(FilePlan::in_table).collect();
    write_files(&files, out)
}

fn write_dataset_plan(plan: &DatasetExplanation, out: &mut dyn Write) -> Result<()> {
    let visited = count(plan.folders_visited as u64);
    let pruned = count(plan.folders_pruned as u64);
    writeln!(out, "Folders: {visited} visited, {pruned} skipped by their partitions")?;
    writeln!(out, "Files: {} to read", count(plan.files.len() as u64))?;
    let files: Vec<FilePlan> = plan.files.iter().map(FilePlan::in_dataset).collect();
    write_files(&files, out)
}

/// The plan for one of several files.
struct FilePlan<'a> {
    heading: String,
    row_groups: &'a [RowGroupExplanation],
}

impl<'a> FilePlan<'a> {
    fn in_dataset(file: &'a DatasetFileExplanation) -> Self {
        Self {
            heading: format!("{}: {} rows", file.location, count(file.rows)),
            row_groups: &file.row_groups,
        }
    }

    fn in_table(file: &'a FileExplanation) -> Self {
        let mut heading = format!("{}: {} rows", file.path, count(file.rows));
        if file.deleted_rows > 0 {
            heading += &format!(", {} hidden by its deletion vector", count(file.deleted_rows));
        }
        if let Some(rows) = file.indexed_rows {
            heading += &format!(", {} left by its file index", count(rows));
        }
        if file.runs > 1 {
            heading +=
                &format!(", in a merge of {} runs (keys first, then only the needed values)", file.runs);
        }
        Self { heading, row_groups: &file.row_groups }
    }
}

fn write_files(files: &[FilePlan], out: &mut dyn Write) -> Result<()> {
    for file in files.iter().take(FILES_SHOWN) {
        writeln!(out, "\n{}", printable(&file.heading))?;
        write_row_groups(file.row_groups, out)?;
    }
    if files.len() > FILES_SHOWN {
        writeln!(out, "\nAnd {} more files.", count((files.len() - FILES_SHOWN) as u64))?;
    }
    let mut totals = Totals::default();
    for file in files {
        totals.add(file.row_groups);
    }
    totals.write(out)
}
