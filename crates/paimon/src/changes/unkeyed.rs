//! The exact changes of rows that no key tells apart: the difference of two multisets.
//!
//! Equal rows cancel by a 128-bit hash with a random key, in three phases:
//!
//! 1. Both sides are read in step and counted, until the shorter one ends. Rows that come in the same order on both
//!    take no memory.
//! 2. The rest of the longer side is a change wherever it cancels nothing.
//! 3. What is still counted is found by reading its side again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use ahash::RandomState;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Charge, Error, Result};
use pagehop_dataset::Rows;
use pagehop_merge::{RowKind, row_identities};
use pagehop_paimon_format::Field;

use super::BoundFeed;
use super::comparable::comparable;
use super::twins::without_rows_of_twins;
use crate::plan::Part;
use crate::read::Reading;

/// The raw batches of the rows that only one of `before` and `after` has.
pub(super) fn rows(feed: BoundFeed, reading: Reading, before: Vec<Part>, after: Vec<Part>) -> Rows {
    let start = async move {
        let removed = without_rows_of(&before, &after, &reading).await?;
        let added = without_rows_of(&after, &before, &reading).await?;
        let mut half = reading.context.divided(2);
        // The shorter side is read to its end, whatever the limit.
        half.limit = None;
        let difference = Difference::start(feed, reading.within(half), [removed, added]).await?;
        let next = async |mut difference: Difference| {
            let batch = difference.next_batch().await?;
            Ok::<_, Error>(batch.map(|batch| (batch, difference)))
        };
        Ok::<_, Error>(stream::try_unfold(difference, next))
    };
    stream::once(start).try_flatten().boxed()
}

/// `parts` without the rows that the very same files give among `others`.
async fn without_rows_of(parts: &[Part], others: &[Part], reading: &Reading) -> Result<Vec<Part>> {
    let plain_files = others.iter().filter(|part| part.is_plain()).flat_map(Part::files);
    let others: HashMap<_, _> = plain_files.map(|file| (file.id(), file)).collect();
    let mut left = Vec::with_capacity(parts.len());
    let mut files = Vec::new();
    for part in parts {
        match part {
            Part::Plain { file, .. } => {
                files.push((file, others.get(&file.id()).copied().filter(|twin| twin.has_records_of(file))));
            }
            Part::Merge(_) => left.push(part.clone()),
        }
    }
    let files = without_rows_of_twins(files, reading).await?;
    left.extend(files.into_iter().filter(|file| !file.span().is_empty()).map(Part::of_file));
    Ok(left)
}

#[derive(Clone, Copy)]
enum Side {
    Before,
    After,
}

impl Side {
    fn other(self) -> Self {
        match self {
            Self::Before => Self::After,
            Self::After => Self::Before,
        }
    }

    /// What one of its rows adds to a count.
    fn sign(self) -> i64 {
        match self {
            Self::Before => -1,
            Self::After => 1,
        }
    }

    fn kind(self) -> RowKind {
        match self {
            Self::Before => RowKind::Delete,
            Self::After => RowKind::Insert,
        }
    }
}

/// The second and third phase.
struct Difference {
    feed: BoundFeed,
    reading: Reading,
    /// By [`Side`].
    parts: [Vec<Part>; 2],
    balance: Balance,
    /// The rest of the longer side, until it ends.
    rest: Option<(Side, Rows)>,
    /// The second reading of a side that has rows left over.
    again: Option<(Side, Rows)>,
}

impl Difference {
    async fn start(feed: BoundFeed, reading: Reading, parts: [Vec<Part>; 2]) -> Result<Self> {
        let mut rows = parts.clone().map(|parts| reading.clone().stored_rows(parts));
        let mut balance = Balance { columns: reading.bound.columns.clone(), ..Balance::default() };
        let mut rows_read = [0; 2];
        // A side without parts ends before the other has been counted at all.
        let mut behind = if parts[Side::After as usize].is_empty() { Side::After } else { Side::Before };
        while let Some(batch) = rows[behind as usize].try_next().await? {
            balance.add(&batch, behind)?;
            rows_read[behind as usize] += batch.num_rows();
            if rows_read[behind as usize] > rows_read[behind.other() as usize] {
                behind = behind.other();
            }
        }
        let [before, after] = rows;
        let rest = match behind {
            Side::Before => (Side::After, after),
            Side::After => (Side::Before, before),
        };
        Ok(Self { feed, reading, parts, balance, rest: Some(rest), again: None })
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if let Some((side, rows)) = &mut self.rest {
            if let Some(batch) = rows.try_next().await? {
                let is_cancelled = self.balance.take(&batch, side.other())?;
                return changes_of(
                    &batch,
                    &BooleanArray::new(!is_cancelled.values(), None),
                    *side,
                    &self.feed,
                );
            }
            self.rest = None;
        }

        // No side is read further than its last row that is left over.
        if self.again.as_ref().is_some_and(|(side, _)| self.balance.rows[*side as usize] == 0) {
            self.again = None;
        }
        let Some(side) =
            [Side::Before, Side::After].into_iter().find(|&side| self.balance.rows[side as usize] > 0)
        else {
            return Ok(None);
        };
        let read_again = || (side, self.reading.clone().stored_rows(self.parts[side as usize].clone()));
        let (_, rows) = self.again.get_or_insert_with(read_again);
        let Some(batch) = rows.try_next().await? else {
            return Err(Error::invalid(
                "the same files gave other rows the second time, as under a filter that varies",
            ));
        };
        changes_of(&batch, &self.balance.take(&batch, side)?, side, &self.feed)
    }
}

fn changes_of(
    batch: &RecordBatch,
    is_change: &BooleanArray,
    side: Side,
    feed: &BoundFeed,
) -> Result<Option<RecordBatch>> {
    let rows = filter_record_batch(batch, is_change).map_err(Error::from_arrow)?;
    feed.raw_of_kind(side.kind(), &rows).map(Some)
}

/// The rows that one side has more of than the other, so far.
#[derive(Default)]
struct Balance {
    /// The columns of the rows that are counted.
    columns: Arc<[Field]>,
    hashers: [RandomState; 2],
    /// By a row's hash, with the sign of its side. An entry is removed when it reaches zero.
    counts: HashMap<u128, i64, RandomState>,
    /// How many each [`Side`] has.
    rows: [u64; 2],
    /// For the growth of `counts`, and the capacity that they cover.
    charges: Vec<Charge>,
    charged_capacity: usize,
}

impl Balance {
    fn add(&mut self, batch: &RecordBatch, side: Side) -> Result<()> {
        for hash in self.hashes(batch)? {
            if !self.take_one(hash, side.other()) {
                *self.counts.entry(hash).or_default() += side.sign();
                self.rows[side as usize] += 1;
            }
        }
        let growth = self.counts.capacity().saturating_sub(self.charged_capacity);
        if growth > 0 {
            self.charges.push(Charge::new((growth * size_of::<(u128, i64)>()) as u64));
            self.charged_capacity += growth;
        }
        Ok(())
    }

    /// Takes out a row of `side` for each row of `batch` that equals one, and says for which it could.
    fn take(&mut self, batch: &RecordBatch, side: Side) -> Result<BooleanArray> {
        if self.rows[side as usize] == 0 {
            return Ok(vec![false; batch.num_rows()].into());
        }
        Ok(self.hashes(batch)?.into_iter().map(|hash| Some(self.take_one(hash, side))).collect())
    }

    fn take_one(&mut self, hash: u128, side: Side) -> bool {
        let Entry::Occupied(mut count) = self.counts.entry(hash) else { return false };
        if count.get().signum() != side.sign() {
            return false;
        }
        *count.get_mut() -= side.sign();
        if *count.get() == 0 {
            count.remove();
        }
        self.rows[side as usize] -= 1;
        true
    }

    fn hashes(&self, batch: &RecordBatch) -> Result<Vec<u128>> {
        if batch.num_columns() == 0 {
            return Ok(vec![0; batch.num_rows()]);
        }
        let [high, low] = &self.hashers;
        let hash = |bytes: &[u8]| u128::from(high.hash_one(bytes)) << 64 | u128::from(low.hash_one(bytes));
        let rows = row_identities(&comparable(batch.columns(), &self.columns)?)?;
        Ok(rows.iter().map(|row| hash(row.data())).collect())
    }
}
