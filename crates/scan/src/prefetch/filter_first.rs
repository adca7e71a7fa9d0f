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
        self.earlier_groups += std::mem::replace(&mut self.this_group, saving);
    }

    /// One round trip serves a whole stretch, so small row groups add up.
    pub(super) fn pays_for_pages(&self, saving: u64) -> bool {
        saving > 0 && self.earlier_groups + saving > WORTH_A_ROUND_TRIP
    }

    /// Each row group's walks take a round trip of their own.
    pub(super) fn pays_for_walks(saving: u64) -> bool {
        saving > WORTH_A_ROUND_TRIP
    }
}
