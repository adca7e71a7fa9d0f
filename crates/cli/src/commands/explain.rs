use std::collections::BTreeSet;
use std::io::Write;

use pagehop::report::{ChunkExplanation, PageExplanation, RowGroupExplanation, TableExplanation};
use pagehop::{Input, SkipReason};

use crate::arguments::ScanArguments;
use crate::failure::Result;
use crate::text::{Grid, count, percent, printable, size};

/// Every column's map has this many cells, so that the same rows line up.
const MAP_WIDTH: usize = 48;
const FILES_SHOWN: usize = 20;
const READ: char = '█';
const PARTLY_READ: char = '▄';

pub(crate) fn explain(arguments: &ScanArguments, out: &mut impl Write) -> Result<()> {
    let options = arguments.options()?;
    match arguments.open()? {
        Input::File(file) => write_plan(&file.explain(&options)?, out),
        Input::Table(table) => write_table_plan(&table.explain(&options).wait()?, out),
    }
}

pub(super) fn write_table_plan(
    TableExplanation { pruned, files, .. }: &TableExplanation,
    out: &mut impl Write,
) -> Result<()> {
    let (read, skipped) =
        (count(pruned.manifests - pruned.manifests_skipped), count(pruned.manifests_skipped));
    writeln!(out, "Manifests: {read} read, {skipped} skipped by their partition statistics")?;
    let removed = [
        (pruned.files_by_partition, "in other partitions"),
        (pruned.files_not_yet_visible, "not visible until compacted"),
        (pruned.files_by_bucket, "in other buckets"),
        (pruned.files_by_statistics, "ruled out by file statistics"),
        (pruned.files_by_index, "ruled out by a file index"),
        (pruned.files_by_limit, "beyond --limit"),
    ];
    writeln!(out, "Files: {} to read", count(files.len() as u64))?;
    for (files, why) in removed.into_iter().filter(|(files, _)| *files > 0) {
        writeln!(out, "  {} {why}", count(files))?;
    }
    for file in files.iter().take(FILES_SHOWN) {
        let notes = [
            (file.deleted_rows > 0)
                .then(|| format!(", {} hidden by its deletion vector", count(file.deleted_rows))),
            file.indexed_rows.map(|rows| format!(", {} left by its file index", count(rows))),
            (file.runs > 1).then(|| {
                format!(", in a merge of {} runs (keys first, then only the needed values)", file.runs)
            }),
        ];
        let notes: String = notes.into_iter().flatten().collect();
        writeln!(out, "\n{}: {} rows{notes}", printable(&file.path), count(file.rows))?;
        write_groups(&file.row_groups, out)?;
    }
    if files.len() > FILES_SHOWN {
        writeln!(out, "\nAnd {} more files.", count((files.len() - FILES_SHOWN) as u64))?;
    }
    write_totals(&files.iter().flat_map(|file| &file.row_groups).collect::<Vec<_>>(), out)
}

pub(super) fn write_plan(groups: &[RowGroupExplanation], out: &mut impl Write) -> Result<()> {
    write_groups(groups, out)?;
    write_totals(&groups.iter().collect::<Vec<_>>(), out)
}

fn write_groups(groups: &[RowGroupExplanation], out: &mut impl Write) -> Result<()> {
    let mut first = 0;
    for alike in groups.chunk_by(|a, b| a.skipped.is_some() && a.skipped == b.skipped) {
        let (last, rows) = (first + alike.len() - 1, alike[0].rows.start..alike[alike.len() - 1].rows.end);
        let name = if first == last {
            format!("Row group {first}")
        } else {
            format!("Row groups {first} to {last}")
        };
        write!(out, "{name} (rows {rows:?}): ")?;
        match alike[0].skipped {
            Some(reason) => writeln!(out, "skipped, {}", describe(reason).1)?,
            None => write_group(&alike[0], out)?,
        }
        first = last + 1;
    }
    Ok(())
}

fn write_totals(groups: &[&RowGroupExplanation], out: &mut impl Write) -> Result<()> {
    let chunks = || groups.iter().flat_map(|group| &group.chunks);
    let total = |bytes: fn(&ChunkExplanation) -> u64| chunks().map(bytes).fold(0, u64::saturating_add);
    let (planned, all) = (total(|chunk| chunk.planned_bytes), total(|chunk| chunk.bytes));
    writeln!(
        out,
        "\nPlanned: {} of these columns' {} ({}).",
        size(planned),
        size(all),
        percent(planned, all)
    )?;
    if planned > 0 && chunks().any(|chunk| chunk.is_tested) {
        writeln!(out, "Columns marked * are tested first. Pages where no row passes are then left out too.")?;
    }
    let reasons: BTreeSet<_> =
        chunks().flat_map(|chunk| &chunk.pages).filter_map(|page| page.skipped).collect();
    let legend: String =
        reasons.into_iter().map(describe).map(|(mark, why)| format!("   {mark} {why}")).collect();
    Ok(writeln!(out, "{READ} read   {PARTLY_READ} partly read{legend}")?)
}

fn write_group(group: &RowGroupExplanation, out: &mut impl Write) -> Result<()> {
    writeln!(out, "{} rows to look at", count(group.candidate_rows))?;
    let line = |chunk: &ChunkExplanation| {
        let planned = chunk.pages.iter().filter(|page| page.skipped.is_none()).count();
        let (pages, note) = match chunk.planned_dictionary_bytes {
            _ if chunk.pages.is_empty() => {
                (String::new(), "no offset index in use: read in sequence".to_owned())
            }
            0 => (format!("{planned}/{} pages", chunk.pages.len()), String::new()),
            bytes => {
                (format!("{planned}/{} pages", chunk.pages.len()), format!("dictionary {}", size(bytes)))
            }
        };
        let name = format!("{}{}", printable(&chunk.column), if chunk.is_tested { " *" } else { "" });
        vec![name, page_map(group, &chunk.pages), pages, size(chunk.planned_bytes), note]
    };
    let lines: Vec<_> = group.chunks.iter().map(line).collect();
    let grid = Grid::fitting(&lines, |column| matches!(column, 2 | 3));
    Ok(lines.iter().try_for_each(|line| writeln!(out, "  {}", grid.line(line, "  ").trim_end()))?)
}

/// Each cell stands for an equal share of the row group's rows.
fn page_map(group: &RowGroupExplanation, pages: &[PageExplanation]) -> String {
    let rows = u128::from(group.rows.end - group.rows.start);
    let edge = |cell: usize| group.rows.start + (rows * cell as u128 / MAP_WIDTH as u128) as u64;
    let cell = |cell| {
        let later = &pages[pages.partition_point(|page| page.rows.end <= edge(cell))..];
        let here =
            &later[..later.partition_point(|page| page.rows.start < edge(cell + 1).max(edge(cell) + 1))];
        match here.iter().find_map(|page| page.skipped) {
            None => READ,
            Some(_) if here.iter().any(|page| page.skipped.is_none()) => PARTLY_READ,
            Some(reason) => describe(reason).0,
        }
    };
    (0..MAP_WIDTH).map(cell).collect()
}

fn describe(reason: SkipReason) -> (char, &'static str) {
    match reason {
        SkipReason::Ranges => ('-', "outside --rows or the file index"),
        SkipReason::Statistics => ('·', "ruled out by statistics"),
        SkipReason::BloomFilter => ('·', "ruled out by a bloom filter"),
        SkipReason::PageIndex => ('·', "settled by the page index"),
        SkipReason::Deletes => ('x', "all deleted"),
        SkipReason::Limit => ('_', "beyond --limit"),
        other => ('?', other.name()),
    }
}
