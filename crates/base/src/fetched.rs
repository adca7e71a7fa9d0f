use std::ops::Range;
use std::task::Poll;

use crate::{SharedBytes, merge_sorted_ranges};

/// Where a reader and its driver meet: the bytes supplied so far, and the ranges found missing.
///
/// Bytes may be supplied in any order and cut in any way. Whatever reports [`Poll::Pending`] has
/// noted at least one missing range here.
#[derive(Debug, Default)]
pub struct Fetched {
    /// Sorted by offset; none lies wholly within another.
    segments: Vec<(u64, SharedBytes)>,
    missing: Vec<Range<u64>>,
}

fn end_of((offset, bytes): &(u64, SharedBytes)) -> u64 {
    offset + bytes.len() as u64
}

impl Fetched {
    /// Adds the file's bytes from `offset` on.
    pub fn supply(&mut self, offset: u64, bytes: SharedBytes) {
        let segment = (offset, bytes);
        if self.segment_at(offset).is_some_and(|held| end_of(held) >= end_of(&segment)) {
            return;
        }
        let first = self.segments.partition_point(|(start, _)| *start < offset);
        let covered = self.segments[first..].partition_point(|held| end_of(held) <= end_of(&segment));
        self.segments.splice(first..first + covered, [segment]);
    }

    /// The bytes in `range`. If some are missing, they are noted and the result is pending.
    pub fn get(&mut self, range: Range<u64>) -> Poll<SharedBytes> {
        let part = |(start, bytes): &(u64, SharedBytes), from: u64| {
            bytes.slice((from - start) as usize..bytes.len().min((range.end - start) as usize))
        };
        if let Some(segment) = self.segment_at(range.start)
            && end_of(segment) >= range.end
        {
            return Poll::Ready(part(segment, range.start));
        }
        if !self.require(range.clone()) {
            return Poll::Pending;
        }
        let mut parts = Vec::new();
        let mut at = range.start;
        while at < range.end
            && let Some(segment) = self.segment_at(at)
        {
            parts.push(part(segment, at));
            at = end_of(segment);
        }
        Poll::Ready(SharedBytes::joined(&parts))
    }

    /// The bytes in each range that is given. Pending, with all that is missing noted, unless all are here.
    pub fn get_all(
        &mut self,
        ranges: impl IntoIterator<Item = Option<Range<u64>>>,
    ) -> Poll<Vec<Option<SharedBytes>>> {
        let mut is_complete = true;
        let mut all = Vec::new();
        for range in ranges {
            let Some(range) = range else {
                all.push(None);
                continue;
            };
            match self.get(range) {
                Poll::Ready(bytes) => all.push(Some(bytes)),
                Poll::Pending => is_complete = false,
            }
        }
        if is_complete { Poll::Ready(all) } else { Poll::Pending }
    }

    /// Whether all of `range` is here. What is not is noted as missing.
    pub fn require(&mut self, range: Range<u64>) -> bool {
        let noted = self.missing.len();
        let mut at = range.start;
        while at < range.end {
            if let Some(segment) = self.segment_at(at) {
                at = end_of(segment);
                continue;
            }
            let next = self.segments.partition_point(|(start, _)| *start <= at);
            let gap_end = match self.segments.get(next) {
                Some((start, _)) => range.end.min(*start),
                None => range.end,
            };
            self.missing.push(at..gap_end);
            at = gap_end;
        }
        self.missing.len() == noted
    }

    /// Takes the ranges noted as missing, just as they were asked for.
    pub fn take_missing_as_noted(&mut self) -> Vec<Range<u64>> {
        std::mem::take(&mut self.missing)
    }

    /// Moves the ranges noted as missing to `ranges`, in order and with neighbours merged.
    pub fn take_missing(&mut self, ranges: &mut Vec<Range<u64>>) {
        ranges.clear();
        ranges.append(&mut self.missing);
        ranges.sort_unstable_by_key(|range| range.start);
        merge_sorted_ranges(ranges);
    }

    /// Lets go of the segments that lie wholly in `range`.
    pub fn release(&mut self, range: Range<u64>) {
        let first = self.segments.partition_point(|(start, _)| *start < range.start);
        let inside = self.segments[first..].partition_point(|held| end_of(held) <= range.end);
        self.segments.drain(first..first + inside);
    }

    /// Lets go of all bytes.
    pub fn release_all(&mut self) {
        self.segments.clear();
    }

    fn segment_at(&self, offset: u64) -> Option<&(u64, SharedBytes)> {
        let before = &self.segments[..self.segments.partition_point(|(start, _)| *start <= offset)];
        before.last().filter(|segment| offset < end_of(segment))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_in_any_order_give_the_right_bytes_or_exactly_the_gaps() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut random_range = move || {
            let start = random.u64(..40);
            start..start + random.u64(..12)
        };
        let bytes_of = |range: Range<u64>| range.map(|at| at as u8).collect::<Vec<_>>();
        for _ in 0..2000 {
            let mut fetched = Fetched::default();
            let supplied = [(); 8].map(|()| random_range());
            for range in &supplied {
                fetched.supply(range.start, bytes_of(range.clone()).into());
            }
            let wanted = random_range();
            let absent: Vec<_> =
                wanted.clone().filter(|at| !supplied.iter().any(|range| range.contains(at))).collect();
            let got = fetched.get(wanted.clone()).map(|bytes| bytes.to_vec());
            assert_eq!(got, if absent.is_empty() { Poll::Ready(bytes_of(wanted)) } else { Poll::Pending });
            let mut missing = Vec::new();
            fetched.take_missing(&mut missing);
            assert_eq!(missing.into_iter().flatten().collect::<Vec<_>>(), absent);
        }
    }
}
