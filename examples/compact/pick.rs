//! Which files of a bucket to compact, and to which level.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use pagehop::DataFile;

use crate::settings::Settings;

/// Once the newer runs are this many times the size of the oldest, all are compacted.
const MAX_SIZE_AMPLIFICATION: u64 = 2;

pub(crate) struct Pick {
    pub(crate) files: Vec<DataFile>,
    pub(crate) level: i32,
}

pub(crate) fn named(files: &[DataFile], names: &[String], level: i32) -> Result<Pick> {
    let mut picked = Vec::new();
    for name in names {
        let file = files.iter().find(|file| file.name() == name);
        picked.push(file.with_context(|| format!("the bucket has no file {name:?}"))?.clone());
    }
    Ok(Pick { files: picked, level })
}

/// Universal compaction: the newest runs, up to one that is larger than all of them together.
pub(crate) fn universal(mut files: Vec<DataFile>, settings: &Settings) -> Option<Pick> {
    // Newest first. Each file of level 0 is a run, and so is each higher level.
    files.sort_by_key(|file| (file.level(), Reverse(*file.sequence_numbers().end())));
    let runs: Vec<&[DataFile]> = files.chunk_by(|a, b| a.level() > 0 && a.level() == b.level()).collect();
    let level_of = |run: usize| runs[run][0].level();
    let size_of = |runs: &[&[DataFile]]| runs.iter().copied().flatten().map(DataFile::size).sum::<u64>();

    let has_too_many_runs = runs.len() >= settings.run_trigger.max(2);
    let must_empty_level_0 = settings.empties_level_0 && level_of(0) == 0;
    if !has_too_many_runs && !must_empty_level_0 {
        return None;
    }

    let (newer, oldest) = runs.split_at(runs.len() - 1);
    let mut count = if size_of(newer) > MAX_SIZE_AMPLIFICATION * size_of(oldest) {
        runs.len()
    } else if has_too_many_runs {
        // This many become one, which leaves fewer than the trigger.
        (runs.len() + 2 - settings.run_trigger).min(runs.len())
    } else {
        1
    };
    // The output needs a free level above 0, and below that of the next run.
    while count < runs.len()
        && (level_of(count) <= 1 || size_of(&runs[count..=count]) <= size_of(&runs[..count]))
    {
        count += 1;
    }

    let level =
        if count < runs.len() { level_of(count) - 1 } else { settings.top_level.max(level_of(count - 1)) };
    Some(Pick { files: runs[..count].concat(), level })
}

/// For an append table: the longest stretch of small files. Only neighbours can be joined without reordering rows.
pub(crate) fn small_neighbours(mut files: Vec<DataFile>, settings: &Settings) -> Option<Pick> {
    files.sort_by_key(|file| *file.sequence_numbers().start());
    let stretches = files.split(|file| !settings.is_small_file(file.size()));
    let longest = stretches.max_by_key(|stretch| stretch.len())?;
    (longest.len() > 1).then(|| Pick { files: longest.to_vec(), level: 0 })
}
