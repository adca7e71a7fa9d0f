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
use crate::plan::{Pruner, Runs, runs_by_level, sections};
use crate::read::{Marks, Ordered, Reading, SequenceNumbers, Versions, file_of, wanted_rows};

/// Which keys may read differently, among those that other files have too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Doubt {
    /// Any: a record that stays may belong between two that are folded, or the engine may mind how they are grouped.
    Order,
    /// Those with a retraction among the inputs, which may no longer reach the records that stay.
    Retractions,
}

/// The files whose records a compaction folds, and those beside them that may have the same keys.
pub(super) struct TriedPick {
    inputs: Vec<Arc<StoredFile>>,
    others: Vec<Arc<StoredFile>>,
    retractions: Retractions,
    looks_up: bool,
}

impl TriedPick {
    pub(super) fn of(pick: &Pick, retractions: Retractions) -> Self {
        Self { inputs: pick.input_files(), others: pick.overlapped_files(), retractions, looks_up: false }
    }

    /// The same for a compaction to `level` that folds in what the higher levels hold.
    ///
    /// What a key then reads is for that very compaction to say, unless a visible record of it stays at level 0.
    pub(super) fn with_lookups(mut self, level: i32, reading: &Reading) -> Self {
        let sees_level_0 = Pruner::new(&reading.bound).first_visible_level() == 0;
        self.inputs.extend(self.others.iter().filter(|file| file.level > level).cloned());
        self.others.retain(|file| file.level == 0 && sees_level_0);
        Self { looks_up: true, ..self }
    }

    pub(super) async fn check_rows_stay(self, reading: &Reading) -> Result<()> {
        let rules = reading.bound.merge_rules()?.clone();
        let Some(doubt) = self.doubt(&rules) else { return Ok(()) };
        let Probed { runs, sought_runs, roles } = Probed::new(self.inputs, self.others);
        let is_picked = |record: &Record| roles[record.run as usize].is_picked;
        let mut marks = Marks::new(&runs);
        let mark = |of_key: &[Record]| {
            let is_divided = of_key.iter().any(is_picked) && !of_key.iter().all(is_picked);
            let is_retracted = || of_key.iter().any(|record| is_picked(record) && !record.kind.is_add());
            if is_divided && (doubt == Doubt::Order || is_retracted()) {
                for record in of_key {
                    marks.add(record);
                }
            }
        };
        reading.probe(&runs, sought_runs, mark).await?;
        let runs: Runs = runs.iter().enumerate().map(|(run, files)| marks.narrowed(run, files)).collect();
        if runs.iter().all(Vec::is_empty) {
            return Ok(());
        }

        let trial = Trial {
            runs: roles,
            drops_retractions: self.retractions == Retractions::Drop,
            looks_up: self.looks_up,
        };
        let ordered = Ordered::new(reading, runs.clone(), SequenceNumbers::Exact, Versions::Every)?;
        let schema = reading.bound.schema.clone();
        let check = move |values: RecordBatch, records: &[Record]| {
            let Some(row) = trial.changed_row(&rules, &values, records)? else { return Ok(Vec::new()) };
            let of_key = records[row..].chunk_by(|_, next| !next.starts_key).next().unwrap_or_default();
            let (picked, staying): (Vec<&Record>, Vec<_>) =
                of_key.iter().partition(|record| trial.runs[record.run as usize].is_picked);
            let other = &runs[staying[0].run as usize][file_of(staying[0])].name;
            let has_retraction = picked.iter().any(|record| !record.kind.is_add());
            Err(refusal(&shown_key(&values, row, &schema)?, other, has_retraction))
        };
        ordered.rows(check).try_next().await?;
        Ok(())
    }

    /// In a lookup table, the lowest level that has a key hides the others. So no one level can take the place of two
    /// that have a third between them, if that has keys of theirs.
    pub(super) async fn check_skips_no_level(&self, reading: &Reading) -> Result<()> {
        let levels = self.inputs.iter().map(|file| file.level);
        let (Some(lowest), Some(highest)) = (levels.clone().min(), levels.max()) else { return Ok(()) };
        let mut between = self.others.clone();
        between.retain(|file| lowest < file.level && file.level < highest);

        let Probed { runs, sought_runs, roles } = Probed::new(self.inputs.clone(), between);
        let is_picked = |record: &&Record| roles[record.run as usize].is_picked;
        let mut skipped = None;
        let note = |of_key: &[Record]| {
            if skipped.is_none() && of_key.iter().any(|record| is_picked(&record)) {
                skipped = of_key.iter().find(|record| !is_picked(record)).copied();
            }
        };
        reading.probe(&runs, sought_runs, note).await?;
        let Some(record) = skipped else { return Ok(()) };
        let StoredFile { name, level, .. } = &*runs[record.run as usize][file_of(&record)];
        Err(Error::invalid(format!(
            "the runs of a compaction must be adjacent, but {name} is left out at level {level}, between {lowest} and {highest}"
        )))
    }

    fn doubt(&self, rules: &Rules) -> Option<Doubt> {
        let Self { inputs, others, .. } = self;
        if others.is_empty() {
            return None;
        }
        // In a lookup table a record above level 0 hides the higher ones, so those are not folded with it.
        let are_final =
            rules.picks_whole_records() || (rules.is_lookup() && inputs.iter().all(|file| file.level > 0));
        let overlap = || sections(inputs.clone(), |file| file.keys()).iter().any(|runs| runs.len() > 1);
        let folds = !are_final && (self.looks_up || overlap());

        let oldest = inputs.iter().map(|file| *file.sequence_numbers.start()).min()?;
        let newest = inputs.iter().map(|file| *file.sequence_numbers.end()).max()?;
        let is_between = |file: &Arc<StoredFile>| {
            oldest <= *file.sequence_numbers.end() && *file.sequence_numbers.start() <= newest
        };
        if folds && (!rules.folds_adjacent_records_alike() || others.iter().any(is_between)) {
            return Some(Doubt::Order);
        }
        let loses_retractions = folds || self.retractions == Retractions::Drop;
        (loses_retractions && inputs.iter().any(|file| file.may_retract)).then_some(Doubt::Retractions)
    }
}

/// The runs of both sides for a probe, which seeks the keys of the smaller side.
struct Probed {
    runs: Runs,
    sought_runs: usize,
    roles: Vec<TrialRun>,
}

impl Probed {
    fn new(inputs: Vec<Arc<StoredFile>>, others: Vec<Arc<StoredFile>>) -> Self {
        let mut sides = [(runs_by_level(inputs), true), (runs_by_level(others), false)];
        sides.sort_by_key(|(runs, _)| wanted_rows(runs));
        let mut probed = Self { runs: Vec::new(), sought_runs: sides[0].0.len(), roles: Vec::new() };
        for (runs, is_picked) in sides {
            probed.roles.extend(runs.iter().map(|run| TrialRun { level: run[0].level, is_picked }));
            probed.runs.extend(runs);
        }
        probed
    }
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
