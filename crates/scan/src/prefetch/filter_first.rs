//! Whether returned columns should wait for the filter, given the bytes that this is likely to save.

/// Filtering first costs a round trip, in which a connection or two would move this much.
const WORTH_A_ROUND_TRIP: u64 = 2 << 20;

/// What filtering first would likely have saved so far.
#[derive(Default)]
pub(super) struct FilterFirst {
    earlier_groups: u64,
    this_group: u64,
}

impl FilterFirst {
    pub(super) fn enter_group(&mut self, saving: u64) {
        self.earlier_groups += self.this_group;
        self.this_group = saving;
    }

    /// One round trip serves a whole round of windows, so small row groups add up.
    pub(super) fn pays_for_pages(&self, saving: u64) -> bool {
        saving > 0 && self.earlier_groups + saving > WORTH_A_ROUND_TRIP
    }

    /// Chunks that are read in sequence cost a round trip in every row group.
    pub(super) fn pays_for_sequential_chunks(saving: u64) -> bool {
        saving > WORTH_A_ROUND_TRIP
    }
}
