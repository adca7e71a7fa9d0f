//! The three layouts of byte arrays.

use pagehop_base::{BufferMut, Error, Result};
use pagehop_row_ranges::{Mask, low_bits};

use super::Buffers;
use super::delta::Delta;
use super::input::{cut_short, take};
use crate::Cpu;
use crate::collect::check_array_bytes;
use crate::piece::Span;

/// `PLAIN`: the string at `at`, which moves past it.
#[inline(always)]
pub(crate) fn next_plain(data: &[u8], at: &mut usize) -> Option<Span> {
    let len = u32::from_le_bytes(*data.get(*at..)?.first_chunk()?);
    let start = *at + 4;
    *at = start.checked_add(len as usize).filter(|&end| end <= data.len())?;
    Some(Span { start: start as u32, len })
}

/// Passes over `wanted.len()` strings and lists those wanted.
#[inline(always)]
fn list_wanted(
    wanted: &Mask,
    spans: &mut Vec<Span>,
    mut next: impl FnMut(usize) -> Option<Span>,
) -> Result<()> {
    spans.resize(wanted.len(), Span::default());
    if wanted.count() == wanted.len() {
        return (0..)
            .zip(spans)
            .try_for_each(|(index, span)| next(index).map(|next| *span = next))
            .ok_or_else(cut_short);
    }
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

pub(super) fn read_plain(data: &[u8], at: &mut usize, wanted: &Mask, spans: &mut Vec<Span>) -> Result<()> {
    let mut position = *at;
    list_wanted(wanted, spans, |_| next_plain(data, &mut position))?;
    *at = position;
    Ok(())
}

pub(super) fn skip_plain(data: &[u8], at: &mut usize, count: usize) -> Result<()> {
    *at =
        (0..count).try_fold(*at, |mut at, _| next_plain(data, &mut at).map(|_| at)).ok_or_else(cut_short)?;
    Ok(())
}

/// `DELTA_LENGTH_BYTE_ARRAY`: all lengths, then all bytes.
#[derive(Clone, Debug)]
pub(super) struct Concatenated {
    lengths: Delta,
    at: usize,
}

impl Concatenated {
    pub(super) fn new(data: &[u8], start: usize) -> Result<Self> {
        let lengths = Delta::new(data, start)?;
        Ok(Self { at: lengths.end(data)?, lengths })
    }

    fn read_lengths(&mut self, cpu: Cpu, data: &[u8], count: usize, buffers: &mut Buffers) -> Result<()> {
        self.lengths.read(cpu, data, &mut buffers.numbers, &mut buffers.lengths[..count], |len| len as u32)
    }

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
        take(data, &mut self.at, total.min(low_bits(32)) as usize).map(drop)
    }
}

/// `DELTA_BYTE_ARRAY`: each string is a prefix of the one before and a suffix of its own.
pub(super) struct Prefixed {
    prefixes: Delta,
    suffixes: Concatenated,
    previous: BufferMut,
    previous_len: usize,
}

/// Short strings are moved in one fixed step of this many bytes.
const SHORT: usize = 32;

impl Prefixed {
    pub(super) fn new(data: &[u8]) -> Result<Self> {
        let prefixes = Delta::new(data, 0)?;
        let suffixes = Concatenated::new(data, prefixes.end(data)?)?;
        Ok(Self { prefixes, suffixes, previous: BufferMut::default(), previous_len: 0 })
    }

    /// Rebuilds `count` strings, and copies those wanted, end to end, to `buffers.bytes`.
    pub(super) fn read(
        &mut self,
        cpu: Cpu,
        data: &[u8],
        count: usize,
        is_wanted: impl Fn(usize) -> bool,
        buffers: &mut Buffers,
    ) -> Result<()> {
        self.suffixes.read_lengths(cpu, data, count, buffers)?;
        let Buffers { numbers, lengths, prefixes, spans, bytes, .. } = buffers;
        self.prefixes.read(cpu, data, numbers, &mut prefixes[..count], |len| len as u32)?;
        let parts = || {
            prefixes
                .iter()
                .zip(&lengths[..count])
                .map(|(&prefix, &suffix)| (prefix as usize, suffix as usize))
        };

        let (mut len, mut longest, mut total, mut end) =
            (self.previous_len, self.previous_len, 0, self.suffixes.at);
        for (index, (prefix, suffix)) in parts().enumerate() {
            if prefix > len {
                return Err(Error::corrupt("a string shares more bytes with its predecessor than that has"));
            }
            take(data, &mut end, suffix)?;
            len = prefix + suffix;
            (longest, total) = (longest.max(len), total + if is_wanted(index) { len } else { 0 });
        }
        check_array_bytes(total)?;

        // Growing keeps only what counts as contents.
        self.previous.advance(self.previous_len);
        self.previous.spare(longest + SHORT);
        self.previous.clear();
        bytes.clear();
        spans.clear();
        let (current, out) = (self.previous.spare(longest + SHORT), bytes.spare(total + SHORT));
        let (mut at, mut written) = (self.suffixes.at, 0);
        for (index, (prefix, suffix)) in parts().enumerate() {
            copy_at_least(&data[at..], &mut current[prefix..], suffix);
            at += suffix;
            if is_wanted(index) {
                copy_at_least(current, &mut out[written..], prefix + suffix);
                spans.push(Span { start: written as u32, len: (prefix + suffix) as u32 });
                written += prefix + suffix;
            }
        }
        bytes.advance(total);
        (self.suffixes.at, self.previous_len) = (end, len);
        Ok(())
    }
}

/// Copies `len` bytes, and perhaps a few more where both slices have room.
#[inline(always)]
pub(crate) fn copy_at_least(from: &[u8], to: &mut [u8], len: usize) {
    match (from.first_chunk::<SHORT>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) if len <= SHORT => *to = *from,
        _ => to[..len].copy_from_slice(&from[..len]),
    }
}
