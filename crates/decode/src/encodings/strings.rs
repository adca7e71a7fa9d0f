//! The two encodings that store each byte array whole: `PLAIN` and `DELTA_LENGTH_BYTE_ARRAY`.

use pagehop_base::Result;
use pagehop_row_ranges::Mask;

use super::buffers::Buffers;
use super::delta::Delta;
use super::input::{cut_short, take};
use crate::cpu::Cpu;
use crate::piece::Span;

/// Short strings are moved in one fixed step of this many bytes.
pub(super) const SHORT: usize = 32;

/// Copies `len` bytes, and perhaps a few more where both slices have room.
#[inline(always)]
pub(crate) fn copy_at_least(from: &[u8], to: &mut [u8], len: usize) {
    match (from.first_chunk::<SHORT>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) if len <= SHORT => *to = *from,
        _ => to[..len].copy_from_slice(&from[..len]),
    }
}

/// `PLAIN`: the string whose length is at `at`, which moves past it. `None` if `data` ends first.
#[inline(always)]
pub(crate) fn next_plain(data: &[u8], at: &mut usize) -> Option<Span> {
    let len = u32::from_le_bytes(*data.get(*at..)?.first_chunk()?);
    let start = *at + 4;
    *at = start.checked_add(len as usize).filter(|&end| end <= data.len())?;
    Some(Span { start: start as u32, len })
}

/// Calls `next` with each index of `wanted`, and lists the strings that are wanted.
#[inline(always)]
fn list_wanted(
    wanted: &Mask,
    spans: &mut Vec<Span>,
    mut next: impl FnMut(usize) -> Option<Span>,
) -> Result<()> {
    spans.resize(wanted.len(), Span::default());
    if wanted.count() == wanted.len() {
        for (index, span) in spans.iter_mut().enumerate() {
            *span = next(index).ok_or_else(cut_short)?;
        }
        return Ok(());
    }
    // Every span is written, and an unwanted one is overwritten by the next, which saves a branch.
    let mut kept = 0;
    for (block, &word) in wanted.words().iter().enumerate() {
        for bit in 0..(wanted.len() - block * 64).min(64) {
            spans[kept] = next(block * 64 + bit).ok_or_else(cut_short)?;
            kept += (word >> bit & 1) as usize;
        }
    }
    spans.truncate(kept);
    Ok(())
}

/// Passes over `wanted.len()` strings and lists those wanted.
pub(super) fn read_plain(data: &[u8], at: &mut usize, wanted: &Mask, spans: &mut Vec<Span>) -> Result<()> {
    // A local copy stays in a register.
    let mut position = *at;
    list_wanted(wanted, spans, |_| next_plain(data, &mut position))?;
    *at = position;
    Ok(())
}

pub(super) fn skip_plain(data: &[u8], at: &mut usize, count: usize) -> Result<()> {
    let mut position = *at;
    for _ in 0..count {
        next_plain(data, &mut position).ok_or_else(cut_short)?;
    }
    *at = position;
    Ok(())
}

/// `DELTA_LENGTH_BYTE_ARRAY`: all lengths, then all bytes.
pub(super) struct Concatenated {
    lengths: Delta,
    /// Where the next string starts.
    pub(super) at: usize,
}

impl Concatenated {
    pub(super) fn new(data: &[u8], start: usize) -> Result<Self> {
        let lengths = Delta::new(data, start)?;
        Ok(Self { at: lengths.end(data)?, lengths })
    }

    /// Reads the next `count` lengths to `buffers.lengths`. The caller moves `at` past their strings.
    pub(super) fn read_lengths(
        &mut self,
        cpu: Cpu,
        data: &[u8],
        count: usize,
        buffers: &mut Buffers,
    ) -> Result<()> {
        self.lengths.read_u32(cpu, data, &mut buffers.numbers, &mut buffers.lengths[..count])
    }

    /// Passes over `wanted.len()` strings and lists those wanted in `buffers.spans`.
    pub(super) fn read(&mut self, cpu: Cpu, data: &[u8], wanted: &Mask, buffers: &mut Buffers) -> Result<()> {
        self.read_lengths(cpu, data, wanted.len(), buffers)?;
        let mut at = self.at;
        list_wanted(wanted, &mut buffers.spans, |index| {
            let span = Span { start: at as u32, len: buffers.lengths[index] };
            at = at.checked_add(span.len as usize).filter(|&end| end <= data.len())?;
            Some(span)
        })?;
        self.at = at;
        Ok(())
    }

    pub(super) fn skip(&mut self, cpu: Cpu, data: &[u8], count: usize, buffers: &mut Buffers) -> Result<()> {
        self.read_lengths(cpu, data, count, buffers)?;
        let total: u64 = buffers.lengths[..count].iter().map(|&len| u64::from(len)).sum();
        take(data, &mut self.at, usize::try_from(total).unwrap_or(usize::MAX))?;
        Ok(())
    }
}
