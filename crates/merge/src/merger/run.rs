//! The merge's place in each run.

use super::batch::Batch;
use super::head::Head;
use crate::{Record, RowKind};

#[derive(Default)]
pub(super) struct Run {
    pub(super) batch: Batch,
    /// The index in `batch` of the next row.
    pub(super) position: usize,
    pub(super) ended: bool,
}

impl Run {
    pub(super) fn needs_batch(&self) -> bool {
        !self.ended && self.position == self.batch.len()
    }

    pub(super) fn head(&self) -> Head {
        if self.ended { Head::ENDED } else { self.batch.keys.heads[self.position] }
    }

    pub(super) fn tie_breaker(&self) -> &[u8] {
        self.batch.keys.tie_breaker(self.position)
    }

    /// How many of the next rows, `most` at most, have keys below that of `rival`'s head.
    pub(super) fn count_below(&self, rival: Option<&Self>, most: usize) -> usize {
        let most = most.min(self.batch.len() - self.position);
        let Some(rival) = rival else { return most };
        let bound = rival.batch.keys.get(rival.position);
        gallop(most, |ahead| self.batch.keys.get(self.position + ahead) < bound)
    }

    /// Emits the next `count` rows, each as the only record of its key.
    pub(super) fn emit_stretch(&mut self, run: u16, count: usize, out: &mut Vec<Record>) {
        let Batch { rows, sequence_numbers, kinds, .. } = &self.batch;
        let range = self.position..self.position + count;
        let stretch = rows[range.clone()].iter().zip(&sequence_numbers[range.clone()]).zip(&kinds[range]);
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

/// The order of the current heads of `runs`. `PACKED` says that heads hold whole keys.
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
fn gallop(len: usize, holds: impl Fn(usize) -> bool) -> usize {
    let (mut found, mut stride) = (0, 1);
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
