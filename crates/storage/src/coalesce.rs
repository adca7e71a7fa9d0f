//! From the ranges that are wanted to the requests that fetch them soonest.

use std::ops::Range;

/// A gap this short costs no more than a request's own headers and upkeep.
const FREE_GAP: u64 = 4 << 10;
/// About what one connection moves in the time of a round trip: 20 ms at 80 MB/s.
const ROUND_TRIP_BYTES: u64 = 1_600_000;
/// Requests are cut to keep connections busy, but no shorter than this.
const MIN_CUT: u64 = 1 << 20;
/// A request that is far longer than the others is cut finer, but no shorter than this.
pub(crate) const MIN_STRAGGLER_CUT: u64 = 64 << 10;
/// Longer requests repeat too much when they fail, and keep their first page waiting for their last.
const MAX_REQUEST: u64 = 8 << 20;
/// Connections share a network and a processor, so only this many of them run at full speed.
const FULL_SPEED_CONNECTIONS: usize = 12;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// If set, every gap up to this is bridged and no other.
    pub(crate) max_gap: Option<u64>,
    pub(crate) connections: usize,
    /// How many bytes of gaps there is memory for.
    pub(crate) spare: u64,
}

/// Requests that cover `wanted`, which must be sorted and disjoint. They end where a wanted range does,
/// unless that alone is too long.
pub(crate) fn coalesce(wanted: &[Range<u64>], limits: Limits) -> Vec<Range<u64>> {
    debug_assert!(wanted.is_sorted_by(|a, b| a.end <= b.start), "the ranges are sorted and disjoint");
    if let Some(gap) = limits.max_gap {
        return join(wanted, gap, MAX_REQUEST, limits.spare);
    }
    let total = total_len(wanted);
    // The network may be slower than is assumed here, so a wrong guess must not fetch many unwanted bytes.
    let spare = limits.spare.min(2 * (total + ROUND_TRIP_BYTES));
    let longest = (total / limits.connections as u64).clamp(MIN_CUT, MAX_REQUEST);
    let mut best = join(wanted, FREE_GAP, longest, spare);

    // A reader waits for the longest of its requests, so idle connections take parts of those far above the mean.
    if !best.is_empty() && best.len() <= limits.connections / 2 {
        let mean = total_len(&best).div_ceil(best.len() as u64);
        return join(wanted, FREE_GAP, mean.clamp(MIN_STRAGGLER_CUT, longest), spare);
    }

    // More requests than connections take several round trips, which bridging wider gaps may save.
    let mut gap = FREE_GAP;
    while best.len() > limits.connections && gap < ROUND_TRIP_BYTES {
        gap *= 2;
        for longest in [longest, MAX_REQUEST.min(2 * longest)] {
            let candidate = join(wanted, gap, longest, spare);
            if duration(&candidate, limits.connections) < duration(&best, limits.connections) {
                best = candidate;
            }
        }
    }
    best
}

fn total_len(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

/// How long the requests take, in the bytes that one connection moves meanwhile.
fn duration(requests: &[Range<u64>], connections: usize) -> u64 {
    let round_trips = requests.len().div_ceil(connections) as u64;
    let transfer = total_len(requests) / connections.min(FULL_SPEED_CONNECTIONS) as u64;
    round_trips * ROUND_TRIP_BYTES + transfer
}

/// Joins neighbours up to `max_gap` apart into requests of about `longest` bytes, with `spare` bytes of gaps in all.
fn join(wanted: &[Range<u64>], max_gap: u64, longest: u64, mut spare: u64) -> Vec<Range<u64>> {
    let mut requests: Vec<Range<u64>> = Vec::new();
    for range in wanted {
        if let Some(last) = requests.last_mut() {
            let gap = range.start - last.end;
            if gap <= max_gap.min(spare) && range.end - last.start <= longest {
                spare -= gap;
                last.end = range.end;
                continue;
            }
        }
        cut_evenly(range, longest, &mut requests);
    }
    requests
}

/// Cuts `range` into equal requests. It takes twice `longest` to make two, unless one would exceed the maximum.
fn cut_evenly(range: &Range<u64>, longest: u64, requests: &mut Vec<Range<u64>>) {
    let len = range.end - range.start;
    let count = (len / longest).max(len.div_ceil(MAX_REQUEST)).max(1);
    let step = len.div_ceil(count).max(1);
    for start in range.clone().step_by(step as usize) {
        requests.push(start..range.end.min(start + step));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT: Limits = Limits { max_gap: None, connections: 16, spare: u64::MAX };

    fn pages(count: u64, len: u64, gap: u64) -> Vec<Range<u64>> {
        (0..count).map(|page| page * (len + gap)).map(|start| start..start + len).collect()
    }

    #[test]
    fn while_connections_are_free_only_tiny_gaps_are_bridged() {
        assert_eq!(coalesce(&pages(16, 30_000, 100_000), DEFAULT), pages(16, 30_000, 100_000));
        assert_eq!(coalesce(&pages(16, 30_000, 1000), DEFAULT).len(), 1);
    }

    #[test]
    fn idle_connections_share_a_request_that_is_far_longer_than_the_rest() {
        let mut wanted = pages(5, 10_000, 100_000);
        wanted.push(1_000_000..1_550_000);
        let requests = coalesce(&wanted, DEFAULT);
        assert_eq!(requests.len(), 10);
        assert_eq!(requests.iter().map(|range| range.end - range.start).max(), Some(110_000));
    }

    #[test]
    fn gaps_are_bridged_to_save_rounds_unless_they_cost_more() {
        assert!(coalesce(&pages(400, 10_000, 20_000), DEFAULT).len() <= 16);
        assert_eq!(coalesce(&pages(400, 10_000, 5_000_000), DEFAULT).len(), 400);
        assert_eq!(coalesce(&pages(400, 10_000, 20_000), Limits { spare: 0, ..DEFAULT }).len(), 400);
    }

    #[test]
    fn gaps_never_come_to_many_times_what_is_wanted() {
        let requests = coalesce(&pages(2000, 4000, 80_000), DEFAULT);
        assert!(requests.iter().map(|range| range.end - range.start).sum::<u64>() < 4 * 2000 * 4000);
    }

    #[test]
    fn a_set_gap_is_followed_exactly() {
        let with_gap = |gap| coalesce(&pages(400, 100, 50), Limits { max_gap: Some(gap), ..DEFAULT }).len();
        assert_eq!([0, 49, 50].map(with_gap), [400, 400, 1]);
    }

    #[test]
    fn requests_cover_all_that_is_wanted_and_are_capped() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let scale = 1 << random.u32(4..25);
            let mut wanted = Vec::new();
            let mut end = 0;
            for _ in 0..60 {
                let gap = if random.bool() { random.u64(..scale) } else { 0 };
                let start = end + gap;
                end = start + random.u64(1..scale);
                wanted.push(start..end);
            }
            let requests = coalesce(&wanted, DEFAULT);
            assert!(requests.iter().all(|range| (1..=MAX_REQUEST).contains(&(range.end - range.start))));
            assert!(requests.is_sorted_by(|a, b| a.end <= b.start));
            for range in wanted {
                let shared = |other: &Range<u64>| {
                    other.end.min(range.end).saturating_sub(other.start.max(range.start))
                };
                assert_eq!(requests.iter().map(shared).sum::<u64>(), range.end - range.start);
            }
        }
    }
}
