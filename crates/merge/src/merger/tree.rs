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
        // The winner below each node. The second half are the leaves.
        let mut winners = vec![Head::ENDED; heads.len()];
        winners.extend_from_slice(heads);
        for node in (1..heads.len()).rev() {
            let left = winners[2 * node];
            let right = winners[2 * node + 1];
            if precedes(right, left) {
                winners[node] = right;
                losers[node] = left;
            } else {
                winners[node] = left;
                losers[node] = right;
            }
        }
        // Node 1 is the root. Without runs there is none.
        let winner = winners.get(1).copied().unwrap_or(Head::ENDED);
        Self { losers, winner }
    }

    pub(super) fn winner(&self) -> Head {
        self.winner
    }

    /// Replaces the winner by the next head of the same run.
    #[inline(always)]
    pub(super) fn replace_winner(&mut self, mut head: Head, precedes: impl Fn(Head, Head) -> bool) {
        debug_assert!(head == Head::ENDED || head.run() == self.winner.run());
        let mut node = self.parent_of_winner();
        while node > 0 {
            let opponent = self.losers[node];
            // Interleaved runs make this outcome random, so a branch would mostly be mispredicted.
            let opponent_wins = precedes(opponent, head);
            self.losers[node] = select_unpredictable(opponent_wins, head, opponent);
            head = select_unpredictable(opponent_wins, opponent, head);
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
