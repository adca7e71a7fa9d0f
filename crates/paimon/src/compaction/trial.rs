//! Refusing a compaction that would change a row.
//!
//! The metadata clears most picks. For the others, the keys in doubt are looked up in the files that stay, and folded
//! both ways.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;
use pagehop_base::{Error, Result};
use pagehop_merge::{Record, Rules, Trial, TrialRun};
use pagehop_paimon_format::TableSchema;

use super::Retractions;
use super::pick::Pick;
use crate::data_file::StoredFile;
use crate::plan::{Runs, runs_by_level, sections};
use crate::read::{Marks, Ordered, Reading, SequenceNumbers, Versions, file_of};

/// Which keys may read differently, among those that other files have too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Doubt {
    /// Any: a record that stays may belong between two that are folded.
    Order,
    /// Those with a retraction among the inputs, which may no longer reach the records that stay.
    Retractions,
}

pub(super) async fn check_rows_stay(reading: &Reading, pick: &Pick, retractions: Retractions) -> Result<()> {
    let rules = reading.bound.merge_rules()?;
    let inputs = pick.input_files();
    let others = pick.overlapped_files();
    let Some(doubt) = doubt(rules, &inputs, &others, retractions) else { return Ok(()) };

    let mut runs = runs_by_level(inputs);
    let picked_runs = runs.len();
    runs.extend(runs_by_level(others));
    let describe = |(run, files): (usize, &Vec<Arc<StoredFile>>)| TrialRun {
        level: files[0].level,
        is_picked: run < picked_runs,
    };
    let trial = Trial {
        runs: runs.iter().enumerate().map(describe).collect(),
        drops_retractions: retractions == Retractions::Drop,
    };

    let runs = doubtful_records(reading, &runs, picked_runs, doubt).await?;
    if runs.iter().all(Vec::is_empty) {
        return Ok(());
    }
    let ordered = Ordered::new(reading, runs.clone(), SequenceNumbers::Exact, Versions::Every)?;
    let rules = rules.clone();
    let schema = reading.bound.schema.clone();
    let check = move |values: RecordBatch, records: &[Record]| {
        let Some(row) = trial.changed_row(&rules, &values, records)? else { return Ok(Vec::new()) };
        let of_key = records[row..].chunk_by(|_, next| !next.starts_key).next().unwrap_or_default();
        let (picked, staying): (Vec<&Record>, Vec<_>) =
            of_key.iter().partition(|record| (record.run as usize) < picked_runs);
        let other = &runs[staying[0].run as usize][file_of(staying[0])].name;
        let has_retraction = picked.iter().any(|record| !record.kind.is_add());
        Err(refusal(&shown_key(&values, row, &schema)?, other, has_retraction))
    };
    ordered.rows(check).try_next().await?;
    Ok(())
}

fn doubt(
    rules: &Rules,
    inputs: &[Arc<StoredFile>],
    others: &[Arc<StoredFile>],
    retractions: Retractions,
) -> Option<Doubt> {
    if others.is_empty() {
        return None;
    }
    // In a lookup table a record above level 0 hides the higher ones, so those are not folded with it.
    let are_final =
        rules.picks_whole_records() || (rules.is_lookup() && inputs.iter().all(|file| file.level > 0));
    let folds = !are_final && sections(inputs.to_vec(), |file| file.keys()).iter().any(|runs| runs.len() > 1);

    let oldest = inputs.iter().map(|file| *file.sequence_numbers.start()).min()?;
    let newest = inputs.iter().map(|file| *file.sequence_numbers.end()).max()?;
    let is_between = |file: &Arc<StoredFile>| {
        oldest <= *file.sequence_numbers.end() && *file.sequence_numbers.start() <= newest
    };
    if folds && (rules.orders_by_values() || others.iter().any(is_between)) {
        return Some(Doubt::Order);
    }
    let loses_retractions = folds || retractions == Retractions::Drop;
    (loses_retractions && inputs.iter().any(|file| file.may_retract)).then_some(Doubt::Retractions)
}

/// `runs` with only the records of the keys in doubt.
async fn doubtful_records(reading: &Reading, runs: &Runs, picked_runs: usize, doubt: Doubt) -> Result<Runs> {
    let mut marks = Marks::new(runs);
    let is_picked = |record: &Record| (record.run as usize) < picked_runs;
    let mark = |of_key: &[Record]| {
        let is_retracted = || of_key.iter().any(|record| is_picked(record) && !record.kind.is_add());
        if !of_key.iter().all(is_picked) && (doubt == Doubt::Order || is_retracted()) {
            for record in of_key {
                marks.add(record);
            }
        }
    };
    reading.probe(runs, picked_runs, mark).await?;
    Ok(runs.iter().enumerate().map(|(run, files)| marks.narrowed(run, files)).collect())
}

fn shown_key(values: &RecordBatch, row: usize, schema: &TableSchema) -> Result<String> {
    let mut parts = Vec::new();
    for field in schema.key_fields() {
        let column = values.column_by_name(&field.name).expect("a compaction reads every column");
        let formatter = ArrayFormatter::try_new(column, &FormatOptions::new().with_null("NULL"))
            .map_err(Error::from_arrow)?;
        parts.push(format!("{} = {}", field.name, formatter.value(row).to_string().escape_debug()));
    }
    Ok(parts.join(", "))
}

fn refusal(key: &str, other: &str, has_retraction: bool) -> Error {
    let why = if has_retraction {
        "a retraction would be dropped or folded away, and no longer reach it"
    } else {
        "the picked records of that key are not adjacent in its order, or do not fold alike without it"
    };
    Error::invalid(format!(
        "this compaction would change the row with {key}: {other} is left out and has a record of that key, and {why}"
    ))
}
