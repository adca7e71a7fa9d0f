//! Choosing between a decoder of ours and the library's, by timing both on this processor and these pages.
//!
//! Which is quicker depends on the processor, so ours runs only once it has been seen to win. A few pages are
//! decompressed by both: the 2nd, 3rd, 5th, 9th and so on, and in the end one in 256.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::time::{Duration, Instant};

/// A lead is capped, so that a change in the data is followed after a few trials.
const MAX_LEAD: i32 = 3;
/// A trial decompresses its page twice, so in the long run trials add under half a percent.
const PAGES_PER_LATE_TRIAL: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contender {
    /// Our decoder, or the kernel that suits the block.
    Ours,
    /// What runs until that has won: the library, or the plain kernel.
    Baseline,
}

/// The standing among pages of one kind. Threads may lose each other's updates, which only delays a decision.
pub(crate) struct Race {
    pages: AtomicU32,
    trials: AtomicU32,
    /// Our wins less our losses.
    lead: AtomicI32,
}

impl Race {
    pub(crate) const fn new() -> Self {
        Self { pages: AtomicU32::new(0), trials: AtomicU32::new(0), lead: AtomicI32::new(0) }
    }

    pub(crate) fn leader(&self) -> Contender {
        if self.lead.load(Relaxed) > 0 { Contender::Ours } else { Contender::Baseline }
    }

    /// Has the leader decompress a whole page, or both if a trial is due.
    pub(crate) fn run<T, E>(&self, mut decompress: impl FnMut(Contender) -> Result<T, E>) -> Result<T, E> {
        let page = self.pages.fetch_add(1, Relaxed);
        let is_due = page > 0 && (page.is_power_of_two() || page.is_multiple_of(PAGES_PER_LATE_TRIAL));
        if !is_due {
            return decompress(self.leader());
        }
        let mut timed = |contender| {
            let started = Instant::now();
            decompress(contender).map(|output| (output, started.elapsed()))
        };
        // The second finds the page in the processor's cache, so they take turns at going first.
        if self.trials.fetch_add(1, Relaxed).is_multiple_of(2) {
            let (_, theirs) = timed(Contender::Baseline)?;
            let (output, ours) = timed(Contender::Ours)?;
            self.score(ours, theirs);
            Ok(output)
        } else {
            let (_, ours) = timed(Contender::Ours)?;
            let (output, theirs) = timed(Contender::Baseline)?;
            self.score(ours, theirs);
            Ok(output)
        }
    }

    fn score(&self, ours: Duration, theirs: Duration) {
        let lead = self.lead.load(Relaxed) + if ours < theirs { 1 } else { -1 };
        self.lead.store(lead.clamp(-MAX_LEAD, MAX_LEAD), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUICK: Duration = Duration::from_micros(1);
    const SLOW: Duration = Duration::from_micros(2);

    #[test]
    fn ours_leads_only_while_it_wins_and_one_upset_changes_nothing() {
        let race = Race::new();
        assert_eq!(race.leader(), Contender::Baseline);
        for _ in 0..10 {
            race.score(QUICK, SLOW);
        }
        race.score(SLOW, QUICK);
        assert_eq!(race.leader(), Contender::Ours);
        race.score(SLOW, QUICK);
        race.score(SLOW, SLOW);
        assert_eq!(race.leader(), Contender::Baseline);
    }

    #[test]
    fn few_pages_are_decompressed_twice_and_never_the_first() {
        let race = Race::new();
        let calls_for_next_page = || {
            let mut calls = Vec::new();
            let note = |contender| {
                calls.push(contender);
                Ok::<_, ()>(())
            };
            race.run(note).unwrap();
            calls
        };
        assert_eq!(calls_for_next_page(), [Contender::Baseline]);
        assert_eq!(calls_for_next_page(), [Contender::Baseline, Contender::Ours]);
        assert_eq!(calls_for_next_page(), [Contender::Ours, Contender::Baseline]);
        assert_eq!((3..2000).filter(|_| calls_for_next_page().len() == 2).count(), 13);
    }
}
