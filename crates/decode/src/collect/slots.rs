//! Turning values that were gathered without their nulls into Arrow's buffers.

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use pagehop_base::{BufferMut, SharedBytes};
use pagehop_row_ranges::Mask;

use crate::cpu::Cpu;

/// The slots of an array under construction.
pub(super) struct Slots<'a> {
    pub(super) cpu: Cpu,
    /// For each slot, whether it has a value.
    pub(super) present: &'a Mask,
    /// The same in Arrow's form, if any slot has none.
    pub(super) nulls: Option<NullBuffer>,
}

impl<'a> Slots<'a> {
    pub(super) fn new(cpu: Cpu, present: &'a Mask) -> Self {
        Self { cpu, present, nulls: null_buffer(cpu, present) }
    }

    /// Takes the `width`-byte values and moves each to its slot, in a buffer of the array's own.
    /// The slots of nulls are zeros.
    pub(super) fn spread(&self, width: usize, values: &mut BufferMut) -> Buffer {
        let values = std::mem::take(values);
        if self.nulls.is_none() {
            return arrow_buffer(values.freeze());
        }
        let mut spread = BufferMut::default();
        self.cpu.spread(width, &values, self.present.words(), spread.append(self.present.len() * width));
        arrow_buffer(spread.freeze())
    }
}

pub(super) fn arrow_buffer(bytes: SharedBytes) -> Buffer {
    // An empty slice has no alignment, which Arrow demands even then.
    if bytes.is_empty() { Buffer::default() } else { bytes::Bytes::from(bytes).into() }
}

pub(super) fn boolean_buffer(bits: Mask) -> BooleanBuffer {
    let len = bits.len();
    BooleanBuffer::new(Buffer::from_vec(bits.into_words()), 0, len)
}

/// `None` if all are present.
pub(super) fn null_buffer(cpu: Cpu, present: &Mask) -> Option<NullBuffer> {
    if cpu.count(present) == present.len() {
        return None;
    }
    Some(boolean_buffer(present.clone()).into())
}
