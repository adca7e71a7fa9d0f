//! Working memory. Nothing in it outlasts the piece that it was written for.

use pagehop_base::{BufferMut, Result};
use pagehop_row_ranges::{GroupRow, Mask};

use crate::cpu::Cpu;
use crate::dictionary::Picked;
use crate::encodings::buffers::Buffers;
use crate::levels::Levels;
use crate::piece::Numbers;

/// Working memory for one thread, used by all its columns in turn.
pub struct Scratch {
    pub(crate) stretch: Box<Stretch>,
    pub(crate) decoded: Box<Buffers>,
    pub(crate) spare: Box<Spare>,
}

/// Working memory for whoever consumes a piece.
pub(crate) struct Spare {
    pub(crate) numbers: Numbers,
    pub(crate) bytes: BufferMut,
    pub(crate) picked: Picked,
    pub(crate) masks: [Mask; 2],
}

/// What the levels say about some consecutive entries of a page, at most a piece of them.
pub(crate) struct Stretch {
    pub(crate) cpu: Cpu,
    /// The first row that starts here.
    pub(crate) first_row: GroupRow,
    /// The entries that belong to wanted rows.
    pub(crate) wanted: Mask,
    pub(crate) all_present: bool,
    /// The entries that have a value. Not written if `all_present`.
    pub(crate) present: Mask,
    /// The entries that start a row. Written only for columns within lists.
    pub(crate) starts: Mask,
    /// Written only for columns within lists.
    pub(crate) repetition: Numbers,
    /// Written only for a reader that needs levels.
    pub(crate) definition: Numbers,
    /// The page's index for the first value here.
    pub(crate) first_value: usize,
    /// `wanted` without the bits of null entries. Not written if `all_present`.
    pub(crate) wanted_present: Mask,
    pub(crate) wanted_value_count: usize,
}

impl Scratch {
    /// Working memory for kernels of `cpu`'s level.
    pub fn new(cpu: Cpu) -> Self {
        Self {
            stretch: Box::new(Stretch {
                cpu,
                first_row: GroupRow(0),
                wanted: Mask::default(),
                all_present: true,
                present: Mask::default(),
                starts: Mask::default(),
                repetition: [0; _],
                definition: [0; _],
                first_value: 0,
                wanted_present: Mask::default(),
                wanted_value_count: 0,
            }),
            decoded: Box::default(),
            spare: Box::new(Spare {
                numbers: [0; _],
                bytes: BufferMut::default(),
                picked: Picked::default(),
                masks: [Mask::default(), Mask::default()],
            }),
        }
    }

    /// Passes over `len` of `levels` and counts those that reach `floor`. It overwrites the stretch.
    pub(crate) fn count_levels(&mut self, levels: &mut Levels, len: usize, floor: u8) -> Result<usize> {
        let Stretch { cpu, definition, present, .. } = &mut *self.stretch;
        levels.count(*cpu, len, floor, definition, present)
    }
}

impl Stretch {
    /// One bit for each value here: whether it is wanted.
    pub(crate) fn wanted_values(&self) -> &Mask {
        if self.all_present { &self.wanted } else { &self.wanted_present }
    }
}
