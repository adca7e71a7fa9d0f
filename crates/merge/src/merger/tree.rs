//! A loser tree: the least of `n` heads, kept up in `log n` comparisons for each replacement.

use std::hint::select_unpredictable;

use super::head::Head;

/// Node `i` has the children `2i` and `2i + 1`, and run `r` is the leaf `n + r`. Each inner node
/// holds the head that lost there. Node 0 is unused.
pub(super) struct LoserTree {
    losers: Vec<Head>,
    winner: Head,
}

impl LoserTree {
    /// `heads` has one head for each run, in order.
    pub(super) fn new(heads: &[Head], precedes: impl Fn(Head, Head) -> bool) -> Self {
        let mut losers = vec![Head::ENDED; heads.len()];
        let mut winners = [&losers, heads].concat();
        for node in (1..heads.len()).rev() {
            let (left, right) = (winners[2 * node], winners[2 * node + 1]);
            (winners[node], losers[node]) = if precedes(right, left) { (right, left) } else { (left, right) };
        }
        Self { losers, winner: winners.get(1).copied().unwrap_or(Head::ENDED) }
    }

    pub(super) fn winner(&self) -> Head {
        self.winner
    }

    /// Replaces the winner by the next head of the same run.
    #[inline(always)]
    pub(super) fn replace_winner(&mut self, mut head: Head, precedes: impl Fn(Head, Head) -> bool) {
        let mut node = self.parent_of_winner();
        while node > 0 {
            let rival = self.losers[node];
            // Interleaved runs make this outcome random, so a branch would mostly be mispredicted.
            let rival_wins = precedes(rival, head);
            self.losers[node] = select_unpredictable(rival_wins, head, rival);
            head = select_unpredictable(rival_wins, rival, head);
            node /= 2;
        }
        self.winner = head;
    }

    /// The least head of the other runs. It can only have lost to the winner itself.
    pub(super) fn runner_up(&self, precedes: impl Fn(Head, Head) -> bool) -> Head {
        let mut least = Head::ENDED;
        let mut node = self.parent_of_winner();
        while node > 0 {
            if precedes(self.losers[node], least) {
                least = self.losers[node];
            }
            node /= 2;
        }
        least
    }

    fn parent_of_winner(&self) -> usize {
        (self.losers.len() + usize::from(self.winner.run())) / 2
    }
}
