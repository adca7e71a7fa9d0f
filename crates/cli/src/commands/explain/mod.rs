//! `explain`: which files and pages a scan plans to read, and why not the others.

mod chunks;
mod row_groups;

use std::io::Write;
use std::time::Instant;

use pagehop::Location;
use pagehop::report::{
    DatasetExplanation, DatasetFileExplanation, FileExplanation, RowGroupExplanation, TableExplanation,
};

use self::row_groups::{Totals, write_row_groups};
use crate::arguments::ScanArguments;
use crate::failure::Result;
use crate::input::{Input, no_system_table};
use crate::output::{Format, stats_as_json};
use crate::text::{count, printable};

/// Further files count in the totals, but their pages are not drawn.
const FILES_SHOWN: usize = 20;

enum Plan {
    /// With the file's name.
    File(String, Vec<RowGroupExplanation>),
    Table(TableExplanation),
    Dataset(DatasetExplanation),
}

pub(crate) fn explain(arguments: &ScanArguments) -> Result<()> {
    let options = arguments.options()?;
    let started = Instant::now();
    let input = arguments.open(&options)?;
    let mut outputs = arguments.open_outputs(&input)?;

    let (plan, metrics) = match input {
        Input::File(file) => {
            let (row_groups, metrics) = file.explain_task(&options).wait_with_metrics()?;
            // A location shows no password.
            let name = Location::from(&*arguments.input.paths[0].to_string_lossy()).to_string();
            (Plan::File(name, row_groups), metrics)
        }
        Input::Table(table) => {
            let (plan, metrics) = table.explain(&options).wait_with_metrics()?;
            (Plan::Table(plan), metrics)
        }
        Input::Changes(_) | Input::System(_) => return Err(no_system_table("explain")),
        Input::Dataset(scan) => {
            let (plan, metrics) = scan.explain().wait_with_metrics()?;
            (Plan::Dataset(plan), metrics)
        }
    };
    let files = plan.files();
    let mut stats = stats_as_json(&metrics, started.elapsed());
    stats["planned_bytes"] = totals_of(&files).planned_bytes.into();

    if outputs.format == Format::Table {
        plan.draw(&mut outputs.main.writer)?;
    } else {
        outputs.write_batch(chunks::as_batch(&files)?)?;
    }
    outputs.commit(&stats)
}

impl Plan {
    fn files(&self) -> Vec<FilePlan<'_>> {
        match self {
            Self::File(name, row_groups) => {
                vec![FilePlan { name: name.clone(), summary: String::new(), row_groups }]
            }
            Self::Table(plan) => plan.files.iter().map(FilePlan::in_table).collect(),
            Self::Dataset(plan) => plan.files.iter().map(FilePlan::in_dataset).collect(),
        }
    }

    fn draw(&self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::File(_, row_groups) => write_file_plan(row_groups, out),
            Self::Table(plan) => write_table_plan(plan, out),
            Self::Dataset(plan) => write_dataset_plan(plan, out),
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
    write_files(&files, out)?;
    let others = plan.files.iter().filter(|file| !file.path.to_lowercase().ends_with(".parquet")).count();
    if others > 0 {
        let others = count(others as u64);
        writeln!(
            out,
            "{others} of the files are not Parquet, so their bytes are neither drawn nor counted."
        )?;
    }
    Ok(())
}

fn write_dataset_plan(plan: &DatasetExplanation, out: &mut dyn Write) -> Result<()> {
    let visited = count(plan.folders_visited as u64);
    let pruned = count(plan.folders_pruned as u64);
    writeln!(out, "Folders: {visited} visited, {pruned} skipped by their partitions")?;
    writeln!(out, "Files: {} to read", count(plan.files.len() as u64))?;
    let files: Vec<FilePlan> = plan.files.iter().map(FilePlan::in_dataset).collect();
    write_files(&files, out)
}

/// The plan for one file.
struct FilePlan<'a> {
    name: String,
    summary: String,
    row_groups: &'a [RowGroupExplanation],
}

impl<'a> FilePlan<'a> {
    fn in_dataset(file: &'a DatasetFileExplanation) -> Self {
        Self {
            name: file.location.to_string(),
            summary: format!("{} rows", count(file.rows)),
            row_groups: &file.row_groups,
        }
    }

    fn in_table(file: &'a FileExplanation) -> Self {
        let mut summary = format!("{} rows", count(file.rows));
        if file.deleted_rows > 0 {
            summary += &format!(", {} hidden by its deletion vector", count(file.deleted_rows));
        }
        if let Some(rows) = file.indexed_rows {
            summary += &format!(", {} left by its file index", count(rows));
        }
        if file.runs > 1 {
            summary +=
                &format!(", in a merge of {} runs (keys first, then only the needed values)", file.runs);
        }
        Self { name: file.path.clone(), summary, row_groups: &file.row_groups }
    }
}

fn write_files(files: &[FilePlan], out: &mut dyn Write) -> Result<()> {
    for file in files.iter().take(FILES_SHOWN) {
        writeln!(out, "\n{}: {}", printable(&file.name), file.summary)?;
        write_row_groups(file.row_groups, out)?;
    }
    if files.len() > FILES_SHOWN {
        writeln!(out, "\nAnd {} more files.", count((files.len() - FILES_SHOWN) as u64))?;
    }
    totals_of(files).write(out)
}

fn totals_of(files: &[FilePlan]) -> Totals {
    let mut totals = Totals::default();
    for file in files {
        totals.add(file.row_groups);
    }
    totals
}
