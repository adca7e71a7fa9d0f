//! Carrying a compaction out: each part is promoted, copied or rewritten, by one of several threads.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{panic, thread};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use pagehop::compaction::{Compaction, CompactionBatch, CompactionPart, Reusable};
use pagehop::{DataFile, ScanOptions};

use crate::settings::Settings;
use crate::writer::{Format, RollingWriter};

/// What has become of the inputs. The new files are in key order.
#[derive(Default)]
pub(crate) struct Written {
    pub(crate) promoted: Vec<DataFile>,
    pub(crate) data_files: Vec<PathBuf>,
    pub(crate) changelog_files: Vec<PathBuf>,
    pub(crate) copied_row_groups: usize,
}

struct Step<'a> {
    part: &'a CompactionPart,
    /// The file that stays as it is, in place of the part's records.
    promoted: Option<&'a DataFile>,
}

/// What the threads share.
struct Job<'a> {
    format: Format<'a>,
    progress: ProgressBar,
    has_failed: AtomicBool,
}

pub(crate) fn carry_out(
    compaction: &Compaction,
    settings: &Settings,
    out: &Path,
    threads: u64,
) -> Result<Written> {
    let steps = steps(compaction.parts(), settings);
    let rows = compaction.parts().iter().map(CompactionPart::estimated_rows).sum();
    let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} records, {eta} left")?;
    let job = &Job {
        format: Format::new(compaction.schema(), settings, out)?,
        // It draws only on a terminal.
        progress: ProgressBar::new(rows).with_style(style),
        has_failed: AtomicBool::new(false),
    };

    let results: Vec<Result<Written>> = thread::scope(|scope| {
        let spawn = |share| scope.spawn(move || job.run(share));
        let workers: Vec<_> = shares(&steps, threads).into_iter().map(spawn).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
            .collect()
    });
    job.progress.finish_and_clear();

    let mut all = Written::default();
    for written in results {
        let written = written?;
        all.promoted.extend(written.promoted);
        all.data_files.extend(written.data_files);
        all.changelog_files.extend(written.changelog_files);
        all.copied_row_groups += written.copied_row_groups;
    }
    Ok(all)
}

/// Java's rule: a large file stays, and a small one is rewritten with its neighbours unless it is alone.
fn steps<'a>(parts: &'a [CompactionPart], settings: &Settings) -> Vec<Step<'a>> {
    let is_large =
        |part: &CompactionPart| whole_file(part).is_some_and(|file| !settings.is_small_file(file.size()));
    let mut steps = Vec::new();
    for neighbours in parts.chunk_by(|a, b| !is_large(a) && !is_large(b)) {
        match neighbours {
            [part] => steps.push(Step { part, promoted: whole_file(part) }),
            _ => steps.extend(neighbours.iter().map(|part| Step { part, promoted: None })),
        }
    }
    steps
}

fn whole_file(part: &CompactionPart) -> Option<&DataFile> {
    match part.reusable() {
        Some(Reusable::File(file) | Reusable::Unchanged(file)) => Some(file),
        _ => None,
    }
}

/// A stretch of steps for each thread, with about equal numbers of bytes to write.
fn shares<'a>(steps: &'a [Step<'a>], threads: u64) -> Vec<&'a [Step<'a>]> {
    let bytes_of = |step: &Step| if step.promoted.is_some() { 0 } else { step.part.estimated_bytes() };
    let share_bytes = steps.iter().map(bytes_of).sum::<u64>() / threads + 1;

    let mut shares = Vec::new();
    let mut start = 0;
    let mut bytes = 0;
    for (position, step) in steps.iter().enumerate() {
        bytes += bytes_of(step);
        if bytes >= share_bytes * (shares.len() as u64 + 1) || position + 1 == steps.len() {
            shares.push(&steps[start..=position]);
            start = position + 1;
        }
    }
    shares
}

impl Job<'_> {
    fn run(&self, steps: &[Step]) -> Result<Written> {
        self.write(steps).inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed))
    }

    fn write(&self, steps: &[Step]) -> Result<Written> {
        let options = ScanOptions::new().threads(1);
        let mut data = RollingWriter::new(&self.format, "data");
        let mut changelog = RollingWriter::new(&self.format, "changelog");
        let mut written = Written::default();

        for Step { part, promoted } in steps {
            let mut is_reused = false;
            if let Some(file) = *promoted {
                // No new file may span the keys of one that stays.
                data.roll()?;
                written.promoted.push(file.clone());
                is_reused = true;
            } else if let Some(Reusable::RowGroups { file, row_groups }) = part.reusable()
                && data.try_copy(file, row_groups.clone())?
            {
                written.copied_row_groups += row_groups.len();
                is_reused = true;
            }

            let mut batches = if is_reused { part.read_changelog(&options)? } else { part.read(&options)? };
            let mut shown_rows = 0;
            while let Some(batch) = batches.next() {
                if self.has_failed.load(Ordering::Relaxed) {
                    // The thread that has failed reports why, and all files are removed.
                    return Ok(Written::default());
                }
                match batch? {
                    CompactionBatch::Records(records) => data.write(&records)?,
                    CompactionBatch::Changelog(records) => changelog.write(&records)?,
                }
                let rows = batches.metrics().rows_passed.clamp(shown_rows, part.estimated_rows());
                self.progress.inc(rows - shown_rows);
                shown_rows = rows;
            }
            self.progress.inc(part.estimated_rows() - shown_rows);
        }
        written.data_files = data.finish()?;
        written.changelog_files = changelog.finish()?;
        Ok(written)
    }
}
