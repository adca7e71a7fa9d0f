//! Where earlier scans of a file have found blocks, so that a later one need not start from its beginning.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Checkpoints are at least this far apart, and further in a file that would have more than the most.
const MIN_CHECKPOINT_DISTANCE: u64 = 16 << 10;
const MAX_CHECKPOINTS: u64 = 1 << 14;

/// The sync marker before a block, or at the end of the file.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) offset: u64,
    /// How many rows come before it.
    pub(crate) row: u64,
}

/// Some of the positions that walks have come to, in order.
pub(crate) struct Checkpoints {
    positions: Mutex<Vec<Position>>,
    distance: u64,
    file_size: u64,
}

impl Checkpoints {
    /// `first_offset` is that of the sync marker in the header.
    pub(crate) fn new(first_offset: u64, file_size: u64) -> Self {
        let distance = (file_size / MAX_CHECKPOINTS).max(MIN_CHECKPOINT_DISTANCE);
        Self { positions: Mutex::new(vec![Position { offset: first_offset, row: 0 }]), distance, file_size }
    }

    /// The memory that they take once the whole file has been walked.
    pub(crate) fn memory_len(&self) -> usize {
        (self.file_size / self.distance) as usize * size_of::<Position>()
    }

    /// Where the first block is.
    pub(crate) fn first(&self) -> Position {
        self.positions()[0]
    }

    fn positions(&self) -> MutexGuard<'_, Vec<Position>> {
        self.positions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn add(&self, position: Position) {
        let mut positions = self.positions();
        if positions.last().is_some_and(|last| position.offset >= last.offset + self.distance) {
            positions.push(position);
        }
    }

    /// The last one that is not after `row`, and the next.
    pub(crate) fn around(&self, row: u64) -> (Position, Option<Position>) {
        let positions = self.positions();
        let next = positions.partition_point(|position| position.row <= row);
        (positions[next - 1], positions.get(next).copied())
    }
}
