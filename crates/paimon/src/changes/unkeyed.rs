//! The exact changes of rows that no key tells apart: the difference of two multisets.
//!
//! A first pass reads both sides in step, and cancels equal rows by a 128-bit hash with a random key. A compaction keeps
//! the order of rows, so few are unmatched at any time. A second pass gives the rows that were left over.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use ahash::RandomState;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Charge, Error, Result};
use pagehop_dataset::Rows;
use pagehop_merge::{RowKind, row_identities};

use super::BoundFeed;
use super::keyed::live_only_in;
use crate::plan::Part;
use crate::read::Reading;

/// The raw batches of the rows that only `before` has, and then of those that only `after` has.
pub(super) fn rows(feed: BoundFeed, reading: Reading, before: Vec<Part>, after: Vec<Part>) -> Rows {
    let start = async move {
        let removed = without_rows_of(&before, &after, &reading).await?;
        let added = without_rows_of(&after, &before, &reading).await?;
        if removed.is_empty() || added.is_empty() {
            let deletes = feed.rows_of_kind(reading.clone().rows(removed), RowKind::Delete);
            return Ok(deletes.chain(feed.rows_of_kind(reading.rows(added), RowKind::Insert)).boxed());
        }

        let mut half = reading.context.divided(2);
        // Both sides are read to their ends, whatever the limit.
        half.limit = None;
        let half = reading.within(half);
        let balance = Balance::of(half.clone().rows(removed.clone()), half.rows(added.clone())).await?;
        let [deleted, inserted] = balance.into_sides();
        let deletes = feed.rows_of_kind(deleted.among(reading.clone().rows(removed)), RowKind::Delete);
        let inserts = feed.rows_of_kind(inserted.among(reading.rows(added)), RowKind::Insert);
        Ok::<_, Error>(deletes.chain(inserts).boxed())
    };
    stream::once(start).try_flatten().boxed()
}

/// `parts` without the rows that the very same files give among `others`.
async fn without_rows_of(parts: &[Part], others: &[Part], reading: &Reading) -> Result<Vec<Part>> {
    let plain_files = others.iter().filter(|part| part.is_plain()).flat_map(Part::files);
    let others: HashMap<_, _> = plain_files.map(|file| (file.id(), file)).collect();
    let mut left = Vec::with_capacity(parts.len());
    for part in parts {
        if let Part::Plain { file, .. } = part
            && let Some(twin) = others.get(&file.id()).filter(|twin| twin.has_records_of(file))
        {
            let file = live_only_in(file, twin, reading).await?;
            if !file.span().is_empty() {
                left.push(Part::of_file(file));
            }
        } else {
            left.push(part.clone());
        }
    }
    Ok(left)
}

/// By the hash of a row, how many more of it one side has than the other.
#[derive(Default)]
struct Balance {
    hashers: [RandomState; 2],
    /// Positive for the later side. None is zero.
    counts: HashMap<u128, i64, RandomState>,
    charge: Charge,
}

impl Balance {
    async fn of(mut before: Rows, mut after: Rows) -> Result<Self> {
        let mut balance = Self::default();
        // How many more rows of the later side have been read.
        let mut lead = 0;
        loop {
            let (behind, ahead, sign) =
                if lead < 0 { (&mut after, &mut before, 1) } else { (&mut before, &mut after, -1) };
            let Some(batch) = behind.try_next().await? else {
                while let Some(batch) = ahead.try_next().await? {
                    balance.add(&batch, -sign)?;
                }
                return Ok(balance);
            };
            balance.add(&batch, sign)?;
            lead += sign * batch.num_rows() as i64;
        }
    }

    fn add(&mut self, batch: &RecordBatch, sign: i64) -> Result<()> {
        for hash in self.hashes(batch)? {
            self.count(hash, sign);
        }
        self.charge = Charge::default();
        self.charge = Charge::new((self.counts.capacity() * size_of::<(u128, i64)>()) as u64);
        Ok(())
    }

    fn count(&mut self, hash: u128, change: i64) {
        match self.counts.entry(hash) {
            Entry::Occupied(entry) if *entry.get() == -change => {
                entry.remove();
            }
            entry => *entry.or_default() += change,
        }
    }

    fn hashes(&self, batch: &RecordBatch) -> Result<Vec<u128>> {
        if batch.num_columns() == 0 {
            return Ok(vec![0; batch.num_rows()]);
        }
        let [high, low] = &self.hashers;
        let hash = |bytes: &[u8]| u128::from(high.hash_one(bytes)) << 64 | u128::from(low.hash_one(bytes));
        Ok(row_identities(batch.columns())?.iter().map(|row| hash(row.data())).collect())
    }

    /// What is left over on the earlier side, and on the later one.
    fn into_sides(self) -> [LeftOver; 2] {
        let total = |sign: i64| self.counts.values().map(|count| (count * sign).max(0)).sum();
        let totals = [(-1, total(-1)), (1, total(1))];
        let balance = Arc::new(Mutex::new(self));
        totals.map(|(sign, rows)| LeftOver { balance: balance.clone(), sign, rows })
    }
}

/// The rows that one side has more of.
struct LeftOver {
    balance: Arc<Mutex<Balance>>,
    sign: i64,
    /// How many are yet to be found.
    rows: i64,
}

impl LeftOver {
    /// Finds them among all `rows` of that side, and reads no further than the last.
    fn among(self, rows: Rows) -> Rows {
        let next = async |(mut left_over, mut rows): (Self, Rows)| {
            if left_over.rows == 0 {
                return Ok(None);
            }
            let Some(batch) = rows.try_next().await? else {
                return Err(Error::invalid(
                    "the same files gave other rows the second time, as under a filter that varies",
                ));
            };
            Ok(Some((left_over.take_from(&batch)?, (left_over, rows))))
        };
        stream::try_unfold((self, rows), next).boxed()
    }

    fn take_from(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut balance = self.balance.lock().unwrap_or_else(PoisonError::into_inner);
        let mut is_left_over = Vec::with_capacity(batch.num_rows());
        for hash in balance.hashes(batch)? {
            let is_wanted = balance.counts.get(&hash).is_some_and(|count| count.signum() == self.sign);
            if is_wanted {
                balance.count(hash, -self.sign);
                self.rows -= 1;
            }
            is_left_over.push(is_wanted);
        }
        filter_record_batch(batch, &BooleanArray::from(is_left_over)).map_err(Error::from_arrow)
    }
}
