//! Merge-on-read: the keys of all runs are merged first, and only then are values read.
//!
//! Where one record wins whole, the merge amounts to a deletion vector for each file, and the plain
//! reader does the rest with full pushdown. Otherwise the records are gathered in key order and folded.
//! Both go a step at a time, so that memory follows the budget and not the rows.

mod keys;
mod ordered;
mod picks;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::Result;
use pagehop_merge::Rules;
use pagehop_paimon_format::Field;

use self::keys::KeyMerge;
pub(crate) use self::keys::SequenceNumbers;
pub(crate) use self::ordered::Ordered;
use self::picks::Picks;
use super::sequence::in_sequence;
use super::{Ask, Reading, Rows};
use crate::data_file::StoredFile;
use crate::error::{Place, corrupt, unsupported};
use crate::query::{batch_of, convert, sieve};

/// The files of each sorted run.
pub(crate) type Runs = Vec<Vec<Arc<StoredFile>>>;

/// Records come from the merger in portions that stay in the processor's cache.
const PORTION: usize = 4096;
/// A longer step saves nothing, and delays the first batch.
const MAX_STEP_RECORDS: usize = 16 << 20;
/// No more runs than this have a file open at once.
const MAX_OPEN_RUNS: usize = 64;
/// What reading a column keeps in memory: a dictionary, a page, and those of a window as they are stored.
const OPEN_COLUMN_BYTES: u64 = 1 << 20;

pub(super) fn merged_rows(reading: &Reading, runs: Runs) -> Rows {
    let (reading, folder) = (reading.clone(), folder_of(&runs));
    let start = async move {
        match rules_of(&reading)?.picks_whole_records() {
            true => winners(reading, runs).await,
            false => folded(reading, runs).await,
        }
    };
    stream::once(start).try_flatten().map(move |batch| batch.at(&folder)).boxed()
}

pub(crate) fn folder_of(runs: &Runs) -> pagehop_storage::Location {
    runs.iter().flatten().next().map_or("", |file| &file.bucket.folder).into()
}

fn rules_of(reading: &Reading) -> Result<&Rules> {
    reading.bound.rules.as_ref().ok_or_else(|| corrupt("a table without a primary key has nothing to merge"))
}

/// Whether there is memory, and a modest number of files, to keep `columns` of every run open.
fn can_stay_open(runs: &Runs, columns: usize, reading: &Reading) -> bool {
    let (columns, all) = (columns as u64, reading.bound.schema.fields.len().max(columns) as u64);
    // A small file is all its own dictionary and page, a few times as large as it is stored.
    let cost = |run: &Vec<Arc<StoredFile>>| {
        let largest = run.iter().map(|file| file.size).max().unwrap_or(0);
        (largest / all).saturating_mul(4).min(OPEN_COLUMN_BYTES) * columns
    };
    runs.len() <= MAX_OPEN_RUNS && runs.iter().map(cost).sum::<u64>() <= reading.memory() / 2
}

/// Under a limit, steps start small and grow.
fn first_step(reading: &Reading) -> usize {
    reading
        .bound
        .query
        .limit
        .map_or(MAX_STEP_RECORDS, |limit| limit.clamp(1, MAX_STEP_RECORDS as u64) as usize)
}

async fn winners(reading: Reading, runs: Runs) -> Result<Rows> {
    let keys = KeyMerge::start(&reading, Arc::new(runs), SequenceNumbers::InOrder).await?;
    let step = async |(reading, mut keys, len): (Reading, KeyMerge, usize)| {
        let (mut picks, mut records, mut seen) = (Picks::new(keys.runs()), Vec::new(), 0);
        while seen < len
            && picks.bytes() <= reading.memory() / 8
            && keys.merge(&mut records, PORTION.min(len)).await?
        {
            seen += records.len();
            picks.add(records.drain(..).filter(|record| record.kind.is_add()));
        }
        let on_values = reading.bound.conditions_by_key().1;
        let asks = picks.into_runs().flatten().map(|pick| {
            let plain = Ask::plain(&reading, pick.file.clone(), None);
            pick.narrow(Ask {
                conditions: on_values.clone(),
                drops_retractions: false,
                is_progress: false,
                ..plain
            })
        });
        let rows = in_sequence(reading.clone(), asks.collect());
        Result::<_>::Ok((seen > 0).then(|| (rows, (reading, keys, MAX_STEP_RECORDS.min(len * 8)))))
    };
    let len = first_step(&reading);
    Ok(stream::try_unfold((reading, keys, len), step).try_flatten().boxed())
}

async fn folded(reading: Reading, runs: Runs) -> Result<Rows> {
    let bound = reading.bound.clone();
    if bound.query.row_numbers.is_some() || bound.query.file_names.is_some() {
        return Err(unsupported("a file name or row number for a row that is folded from several records"));
    }
    let on_values = bound.conditions_by_key().1;
    let is_wanted = |field: &&Field| {
        bound.columns.iter().any(|column| column.id == field.id)
            || on_values.iter().any(|condition| condition.columns.contains(&field.id))
    };
    let mut names: Vec<_> =
        bound.schema.fields.iter().filter(is_wanted).map(|field| field.name.clone()).collect();
    names.extend(rules_of(&reading)?.also_needs(&names));
    let fields: Vec<_> =
        bound.schema.fields.iter().filter(|field| names.contains(&field.name)).cloned().collect();

    let results =
        Ordered::start(reading, runs, fields.clone(), SequenceNumbers::InOrder).await?.without_retractions();
    let finish = move |folded: pagehop_merge::Folded| {
        let passed = sieve(folded.values, &fields, &on_values)?;
        let columns = bound.columns.iter().zip(bound.arrow.fields()).map(|(column, target)| {
            let place = fields
                .iter()
                .position(|field| field.id == column.id)
                .expect("every returned column is folded");
            convert(passed.column(place), &fields[place].ty, column, target.data_type())
        });
        batch_of(&bound.arrow, columns.collect::<Result<_>>()?, passed.num_rows())
    };
    Ok(results.into_stream().map(move |folded| finish(folded?)).boxed())
}
