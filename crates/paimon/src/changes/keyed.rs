//! The exact changes of a range of keys.
//!
//! 1. The *touched* records are those that only one snapshot has: in a file of its own, or left live by its
//!    deletion vector alone.
//! 2. Their keys are looked up in the files that both have.
//! 3. All those records are merged once, folded for each snapshot as its scan would, and compared.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::{Int8Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_select::interleave::interleave;
use futures::{StreamExt, stream};
use pagehop_base::{Error, Result};
use pagehop_dataset::Rows;
use pagehop_merge::{Folded, Record, RowComparer, RowKind, RunSides, Sides, TwoSides};

use super::BoundFeed;
use super::comparable::comparable;
use super::feed::kinds_of;
use super::twins::without_rows_of_twins;
use crate::data_file::StoredFile;
use crate::plan::{Compared, Runs, is_shared};
use crate::read::{FoldedOutput, Marks, Ordered, Reading, SequenceNumbers, Versions};

/// The raw batches of `compared`.
pub(super) fn rows(feed: BoundFeed, reading: Reading, Compared { merge, sides }: Compared) -> Rows {
    reading.merging(merge, async move |reading, runs| {
        let numbers = sequence_numbers(&reading, &runs, &sides);
        let runs = of_touched_keys(&reading, &runs, &sides).await?;
        if runs.iter().all(Vec::is_empty) {
            return Ok(stream::empty().boxed());
        }
        let rules = reading.bound.merge_rules()?.clone();
        let ordered = Ordered::new(&reading, runs, numbers, Versions::Every)?;
        let output = FoldedOutput::new(reading.bound.clone(), ordered.shape().clone());
        let sides = Sides(sides);
        let batch_rows = reading.context.budget.batch_rows;
        Ok(ordered.rows(move |values, records| {
            let raw = differences(&sides.apply(&rules, &values, records)?, &output, &feed)?;
            Ok(in_batches(&raw, batch_rows))
        }))
    })
}

/// The runs of each group, with whether the group is of the later snapshot.
fn groups(sides: &[RunSides]) -> HashMap<(bool, u32), Vec<usize>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for (run, side) in sides.iter().enumerate() {
        for (is_after, group) in [(false, side.before), (true, side.after)] {
            if let Some(group) = group {
                groups.entry((is_after, group)).or_default().push(run);
            }
        }
    }
    groups
}

/// Records are only ever ordered against those of their own group.
fn sequence_numbers(reading: &Reading, runs: &Runs, sides: &[RunSides]) -> SequenceNumbers {
    for group in groups(sides).into_values().filter(|group| group.len() > 1) {
        let of_group: Runs = group.iter().map(|&run| runs[run].clone()).collect();
        if SequenceNumbers::InOrder.must_be_read(reading, &of_group) {
            return SequenceNumbers::Exact;
        }
    }
    SequenceNumbers::ByFile
}

/// `runs` with only the records that matter to a touched key.
async fn of_touched_keys(reading: &Reading, runs: &Runs, sides: &[RunSides]) -> Result<Runs> {
    let is_merged = groups(sides).values().any(|group| group.len() > 1);
    let goes_by_level = is_merged && reading.bound.merge_rules()?.is_lookup();
    let files_of = |is_on_side: fn(&RunSides) -> bool| -> HashMap<_, _> {
        let own_runs = runs.iter().zip(sides).filter(|(_, side)| is_on_side(side) && !is_shared(side));
        own_runs.flat_map(|(run, _)| run).map(|file| (file.id(), file)).collect()
    };
    let before = files_of(|side| side.before.is_some());
    let after = files_of(|side| side.after.is_some());

    // A file that both have under other vectors, or in other runs, is in a run of each.
    let mut common = vec![Vec::new(); runs.len()];
    let mut own_runs = Vec::new();
    let mut own_files = Vec::new();
    for (run, side) in sides.iter().enumerate() {
        if is_shared(side) {
            common[run].clone_from(&runs[run]);
            continue;
        }
        let other_side = if side.before.is_some() { &after } else { &before };
        for file in &runs[run] {
            let namesake = other_side.get(&file.id()).copied();
            let twin = namesake
                .filter(|other| other.has_records_of(file) && (other.level == file.level || !goes_by_level));
            if twin.is_some() {
                common[run].push(file.clone());
            }
            own_runs.push(run);
            own_files.push((file, twin));
        }
    }

    let mut touched = vec![Vec::new(); runs.len()];
    for (run, file) in own_runs.into_iter().zip(without_rows_of_twins(own_files, reading).await?) {
        if !file.span().is_empty() {
            touched[run].push(file);
        }
    }
    // Where nothing is merged, no record bears on another.
    if !is_merged || common.iter().all(Vec::is_empty) {
        return Ok(touched);
    }

    let probed = [touched, common.clone()].concat();
    let mut marks = Marks::new(&probed);
    let mark = |of_key: &[Record]| {
        for record in of_key.iter().filter(|record| record.run as usize >= runs.len()) {
            marks.add(record);
        }
    };
    reading.probe(&probed, runs.len(), mark).await?;

    let mut narrowed = Vec::with_capacity(runs.len());
    for (run, files) in runs.iter().enumerate() {
        let common_ids: HashSet<_> = common[run].iter().map(|file| file.id()).collect();
        let found = marks.narrowed(runs.len() + run, &common[run]);
        let found: HashMap<_, _> = found.iter().map(|file| (file.id(), file)).collect();
        let keep = |file: &Arc<StoredFile>| {
            if common_ids.contains(&file.id()) {
                found.get(&file.id()).copied().cloned()
            } else {
                Some(file.clone())
            }
        };
        narrowed.push(files.iter().filter_map(keep).collect());
    }
    Ok(narrowed)
}

/// The raw batch of the changes between two sides.
fn differences(sides: &TwoSides, output: &FoldedOutput, feed: &BoundFeed) -> Result<RecordBatch> {
    const BEFORE: usize = 0;
    const AFTER: usize = 1;
    let old_is_wanted = wanted_rows(&sides.before, output)?;
    let new_is_wanted = wanted_rows(&sides.after, output)?;
    let old_columns = output.columns(&sides.before.values)?;
    let new_columns = output.columns(&sides.after.values)?;
    let old_compared = comparable(&old_columns, &feed.bound.columns)?;
    let new_compared = comparable(&new_columns, &feed.bound.columns)?;
    let comparer = RowComparer::new(old_compared.iter().zip(&new_compared))?;

    let mut kinds = Vec::new();
    let mut rows = Vec::new();
    let mut add = |kind: RowKind, side, row| {
        kinds.push(kind as i8);
        rows.push((side, row));
    };
    let mut old_rows = Vec::new();
    let mut new_rows = Vec::new();
    for key in &sides.keys {
        old_rows.clear();
        old_rows.extend(key.before.clone().filter(|&row| old_is_wanted.value(row)));
        new_rows.clear();
        // A key has several rows only if the table is out of order. Those that both sides have are still no change.
        for new in key.after.clone().filter(|&row| new_is_wanted.value(row)) {
            match old_rows.iter().position(|&old| comparer.are_equal(old, new)) {
                Some(same) => {
                    old_rows.remove(same);
                }
                None => new_rows.push(new),
            }
        }
        for (&old, &new) in old_rows.iter().zip(&new_rows) {
            add(RowKind::UpdateBefore, BEFORE, old);
            add(RowKind::UpdateAfter, AFTER, new);
        }
        for &old in old_rows.iter().skip(new_rows.len()) {
            add(RowKind::Delete, BEFORE, old);
        }
        for &new in new_rows.iter().skip(old_rows.len()) {
            add(RowKind::Insert, AFTER, new);
        }
    }

    let mut columns = Vec::with_capacity(old_columns.len());
    for (old, new) in old_columns.iter().zip(&new_columns) {
        columns.push(interleave(&[old, new], &rows).map_err(Error::from_arrow)?);
    }
    feed.raw(Int8Array::from(kinds), None, &columns)
}

/// Which results are rows of a scan: live, and passing its filter.
fn wanted_rows(results: &Folded, output: &FoldedOutput) -> Result<BooleanBuffer> {
    let is_live: BooleanBuffer = results.kinds.iter().map(|kind| kind.is_add()).collect();
    Ok(match output.passing(&results.values)? {
        Some(passes) => &is_live & &passes,
        None => is_live,
    })
}

/// `raw` in batches of at most `batch_rows`, or of two where that is one. No update is cut in half.
fn in_batches(raw: &RecordBatch, batch_rows: usize) -> Vec<RecordBatch> {
    let kinds = kinds_of(raw).values();
    let mut batches = Vec::new();
    let mut start = 0;
    while start < kinds.len() {
        let mut end = kinds.len().min(start.saturating_add(batch_rows));
        if kinds[end - 1] == RowKind::UpdateBefore as i8 {
            end = if end - start > 1 { end - 1 } else { end + 1 };
        }
        batches.push(raw.slice(start, end - start));
        start = end;
    }
    batches
}
