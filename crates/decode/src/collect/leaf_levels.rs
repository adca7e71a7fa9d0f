//! The levels of a batch, and the nulls and offsets that they give enclosing structs and lists.

use arrow_buffer::{NullBuffer, OffsetBuffer};
use pagehop_row_ranges::{Mask, low_bits, ones};

use super::slots::null_buffer;
use crate::bits::{compress, mark};
use crate::cpu::Cpu;
use crate::leaf::Leaf;
use crate::piece::Numbers;
use crate::scratch::Stretch;

/// The levels of one leaf's entries in a batch, which describe every struct and list above it.
///
/// A node within `depth` lists has a slot for each entry that repeats at no deeper level, and that
/// is defined at least as far as `element`: the level at which the innermost list is not empty.
#[derive(Debug)]
pub struct LeafLevels {
    cpu: Cpu,
    /// Empty if the leaf is in no list.
    repetition: Vec<u8>,
    definition: Vec<u8>,
}

impl LeafLevels {
    pub(super) fn new(cpu: Cpu) -> Self {
        Self { cpu, repetition: Vec::new(), definition: Vec::new() }
    }

    /// Appends the levels of the stretch's wanted entries.
    pub(super) fn push(&mut self, leaf: &Leaf, stretch: &Stretch, spare: &mut Numbers) {
        let cpu = self.cpu;
        let wanted = &stretch.wanted;
        let is_all_wanted = cpu.count(wanted) == wanted.len();
        let mut push = |levels: &Numbers, out: &mut Vec<u8>| {
            let levels = &levels[..wanted.len()];
            let kept = if is_all_wanted { levels } else { cpu.compact_numbers(levels, wanted, spare) };
            append_as_bytes(cpu, kept, out);
        };
        push(&stretch.definition, &mut self.definition);
        if leaf.max_repetition > 0 {
            push(&stretch.repetition, &mut self.repetition);
        }
    }

    /// The entries whose definition level reaches `floor`.
    pub(super) fn defined_to(&self, floor: u8) -> Mask {
        let mut entries = Mask::default();
        mark(self.cpu, &self.definition, &mut entries, |&level| level >= floor);
        entries
    }

    /// Whether both leaves have the same repetition levels.
    pub fn repeats_like(&self, other: &Self) -> bool {
        self.repetition == other.repetition
    }

    /// The entries that are slots of a node within `depth` lists.
    pub fn slots(&self, depth: u8, element: u8) -> Mask {
        let mut slots = self.defined_to(element);
        if !self.repetition.is_empty() {
            let mut not_deeper = Mask::default();
            mark(self.cpu, &self.repetition, &mut not_deeper, |&level| level <= depth);
            slots.combine(&not_deeper, |a, b| a & b);
        }
        slots
    }

    /// Which `slots` are null, for a node that exists from definition level `defined` on.
    pub fn nulls(&self, slots: &Mask, defined: u8) -> Option<NullBuffer> {
        let mut present = Mask::default();
        compress(self.cpu, &self.defined_to(defined), slots, &mut present);
        null_buffer(self.cpu, &present)
    }

    /// The offsets of lists that start at `slots` and whose elements are at `elements`.
    pub fn offsets(&self, slots: &Mask, elements: &Mask) -> OffsetBuffer<i32> {
        let mut offsets = Vec::with_capacity(self.cpu.count(slots) + 1);
        vectorised!(self.cpu, || {
            // A batch has fewer than 2^31 entries, by the limit on an array's bytes.
            let mut before = 0;
            for (&slots, &elements) in slots.words().iter().zip(elements.words()) {
                for slot in ones(slots) {
                    offsets.push(before + (elements & low_bits(slot)).count_ones() as i32);
                }
                before += elements.count_ones() as i32;
            }
            offsets.push(before);
        });
        OffsetBuffer::new(offsets.into())
    }
}

fn append_as_bytes(cpu: Cpu, levels: &[u32], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + levels.len(), 0);
    vectorised!(cpu, || {
        for (out, &level) in out[start..].iter_mut().zip(levels) {
            *out = level as u8;
        }
    });
}
