//! The merge's position in each run, and the order of the runs' heads.

use super::batch::Batch;
use super::head::Head;
use crate::{Record, RowKind};

/// One run: its current batch, and how far that has been merged. By default it awaits its first batch.
#[derive(Default)]
pub(super) struct Run {
    pub(super) batch: Batch,
    /// The index in `batch` of the next row.
    pub(super) position: usize,
    pub(super) has_ended: bool,
}

impl Run {
    pub(super) fn at_start_of(batch: Batch) -> Self {
        Self { batch, position: 0, has_ended: false }
    }

    pub(super) fn ended() -> Self {
        Self { batch: Batch::default(), position: 0, has_ended: true }
    }

    /// How many rows of the current batch are still to be merged.
    pub(super) fn rows_left(&self) -> usize {
        self.batch.len() - self.position
    }

    pub(super) fn needs_batch(&self) -> bool {
        !self.has_ended && self.rows_left() == 0
    }

    pub(super) fn head(&self) -> Head {
        if self.has_ended { Head::ENDED } else { self.batch.keys.heads[self.position] }
    }

    pub(super) fn tie_breaker(&self) -> &[u8] {
        self.batch.keys.tie_breaker(self.position)
    }

    /// How many of the next `most` rows have keys below that of `other`'s head.
    pub(super) fn count_below(&self, other: &Self, most: usize) -> usize {
        debug_assert!(most <= self.rows_left());
        let bound = other.batch.keys.get(other.position);
        gallop(most, |ahead| self.batch.keys.get(self.position + ahead) < bound)
    }

    /// Emits the next `count` rows, each as the only record of its key.
    pub(super) fn emit_stretch(&mut self, run: u16, count: usize, out: &mut Vec<Record>) {
        let range = self.position..self.position + count;
        let rows = &self.batch.rows[range.clone()];
        let sequence_numbers = &self.batch.sequence_numbers[range.clone()];
        let kinds = &self.batch.kinds[range];
        // An iterator of known length lets `extend` check the capacity once, not for each record.
        let stretch = rows.iter().zip(sequence_numbers).zip(kinds);
        out.extend(stretch.map(|((&row, &sequence_number), &kind)| Record {
            row: row as u64,
            sequence_number,
            run: run.into(),
            kind: RowKind::from_checked(kind),
            starts_key: true,
            is_result: true,
        }));
        self.position += count;
    }
}

/// Whether one current head of `runs` comes before another. `PACKED` says that heads hold whole keys.
#[inline(always)]
pub(super) fn head_order<const PACKED: bool>(runs: &[Run]) -> impl Fn(Head, Head) -> bool {
    move |a, b| {
        if PACKED || a.key() != b.key() || a == Head::ENDED {
            return a < b;
        }
        let tie_breaker = |head: Head| runs[usize::from(head.run())].tie_breaker();
        (tie_breaker(a), a) < (tie_breaker(b), b)
    }
}

/// The length of the prefix of `0..len` that `holds`, in time logarithmic in that length.
///
/// The stride doubles until it overshoots, and then halves to find the end.
fn gallop(len: usize, holds: impl Fn(usize) -> bool) -> usize {
    let mut found = 0;
    let mut stride = 1;
    while found + stride <= len && holds(found + stride - 1) {
        found += stride;
        stride *= 2;
    }
    while stride > 1 {
        stride /= 2;
        if found + stride <= len && holds(found + stride - 1) {
            found += stride;
        }
    }
    found
}
