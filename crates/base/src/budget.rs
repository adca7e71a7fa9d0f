//! What a scan may use, and how that is divided among its parts.
//!
//! Parts that run at once each get a fixed share, so none ever waits for another to give something back.
//! Within a share, the memory goes to these uses:
//!
//! | Use | Part | Counted as |
//! |---|---|---|
//! | Bytes fetched ahead from a store | a third of the whole scan's | requested bytes |
//! | One batch | a quarter, and half for all threads' together | decoded bytes |
//! | Batches that wait for the consumer | a quarter | decoded bytes |
//! | One step of a merge | a third | decoded bytes |
//!
//! They add up to more than the whole because no part of a scan has all four uses at their peak.

/// No batch is larger, whatever the memory. It is well below the 2 GiB that an Arrow array can hold.
const MAX_BATCH_BYTES: u64 = 256 << 20;
/// A smaller batch would take more memory and time for its upkeep than for its rows.
const MIN_BATCH_BYTES: u64 = 4 << 10;

/// The resources of a scan, or of one of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// The most rows in a batch.
    pub batch_rows: usize,
    /// How many threads may decode.
    pub threads: usize,
    /// How many data files may be open at once.
    pub open_files: usize,
    /// This part's memory, in bytes.
    memory: u64,
    /// The memory of the whole scan.
    scan_memory: u64,
}

impl Default for Budget {
    fn default() -> Self {
        let memory = 256 << 20;
        // A quarter of the usual 1,024 descriptors, which lets two threads keep merges of 50 runs open.
        Self { batch_rows: 8192, threads: 1, open_files: 256, memory, scan_memory: memory }
    }
}

impl Budget {
    /// The budget of a whole scan that has this much memory.
    #[must_use]
    pub fn with_memory(self, bytes: u64) -> Self {
        Self { memory: bytes, scan_memory: bytes, ..self }
    }

    /// What each of `parts` gets, if they run at once. Each gets at least a thread and a file.
    #[must_use]
    pub fn divided(self, parts: usize) -> Self {
        let parts = parts.max(1);
        Self {
            threads: (self.threads / parts).max(1),
            open_files: (self.open_files / parts).max(1),
            memory: self.memory / parts as u64,
            ..self
        }
    }

    /// This part's memory.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// The most decoded bytes in a batch, unless a single row has more.
    pub fn batch_bytes(&self) -> u64 {
        // Each thread has a batch in hand.
        let parts = (self.threads as u64).saturating_mul(2).max(4);
        (self.memory / parts).clamp(MIN_BATCH_BYTES, MAX_BATCH_BYTES)
    }

    /// The most decoded bytes that threads may have ready for the consumer.
    pub fn queue_bytes(&self) -> u64 {
        self.memory / 4
    }

    /// The most decoded bytes that a step of a merge may hold.
    pub fn merge_step_bytes(&self) -> u64 {
        self.memory / 3
    }

    /// The most bytes that all parts of the scan together may have requested from a store and not let go of.
    ///
    /// Pages keep their requests alive a little longer, and the allocator wastes some more.
    pub fn prefetch_bytes(&self) -> u64 {
        self.scan_memory / 3
    }

    /// The most bytes that this part requests together, so that three such rounds fit in its share.
    pub fn prefetch_round_bytes(&self) -> u64 {
        self.memory / 9
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_share_everything_but_the_scans_prefetch_allowance() {
        let whole = Budget { threads: 8, open_files: 100, ..Budget::default() }.with_memory(1200);
        let part = whole.divided(4).divided(3);
        assert_eq!((part.memory(), part.threads, part.open_files), (100, 1, 8));
        assert_eq!(part.prefetch_bytes(), whole.prefetch_bytes());
    }
}
