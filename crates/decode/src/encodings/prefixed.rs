//! `DELTA_BYTE_ARRAY`: each string is a prefix of the one before and a suffix of its own.
//!
//! A page has the lengths of all prefixes, and then the suffixes as `DELTA_LENGTH_BYTE_ARRAY`.

use pagehop_base::{BufferMut, Error, Result, SharedBytes};

use super::buffers::Buffers;
use super::delta::Delta;
use super::input::take;
use super::strings::{Concatenated, SHORT, copy_at_least};
use crate::cpu::Cpu;
use crate::limits::check_array_bytes;
use crate::piece::{PIECE, Span};

/// A few bytes can describe any number of prefixes, so no more than this many are kept unpacked.
const MAX_KEPT_PREFIXES: usize = 1 << 20;

/// A page's prefix lengths, read ahead of its strings in order to know how far those expand.
pub(crate) struct PrefixLengths {
    longest: u32,
    /// The first lengths, as `u32`s, so that reading ahead does not mean unpacking twice.
    kept: SharedBytes,
}

impl PrefixLengths {
    /// Reads up to `max_count` lengths. It stops at damage, which is the decoder's to report if it gets there.
    pub(crate) fn read(cpu: Cpu, data: &[u8], max_count: usize, buffers: &mut Buffers) -> Self {
        let mut longest = 0;
        let mut kept = BufferMut::default();
        if let Ok(mut stream) = Delta::new(data, 0) {
            let count = stream.left().min(max_count as u64) as usize;
            let keeps = count <= MAX_KEPT_PREFIXES;
            if keeps {
                kept.spare(count * size_of::<u32>());
            }
            for done in (0..count).step_by(PIECE) {
                let lengths = &mut buffers.prefixes[..PIECE.min(count - done)];
                if stream.read_u32(cpu, data, &mut buffers.numbers, lengths).is_err() {
                    break;
                }
                longest = longest.max(cpu.max(lengths));
                if keeps {
                    kept.extend(bytemuck::cast_slice(lengths));
                }
            }
        }
        Self { longest, kept: kept.freeze() }
    }

    pub(crate) fn longest(&self) -> usize {
        self.longest as usize
    }
}

/// Where the lengths of the next prefixes come from.
enum Prefixes {
    Packed(Delta),
    Unpacked { lengths: SharedBytes, at: usize },
}

impl Prefixes {
    /// Reads the next `count` lengths to `buffers.prefixes`.
    fn read(&mut self, cpu: Cpu, data: &[u8], count: usize, buffers: &mut Buffers) -> Result<()> {
        let out = &mut buffers.prefixes[..count];
        match self {
            Self::Packed(stream) => stream.read_u32(cpu, data, &mut buffers.numbers, out),
            Self::Unpacked { lengths, at } => {
                let out: &mut [u8] = bytemuck::cast_slice_mut(out);
                out.copy_from_slice(take(lengths, at, out.len())?);
                Ok(())
            }
        }
    }
}

/// A position among a page's strings.
pub(super) struct Prefixed {
    prefixes: Prefixes,
    suffixes: Concatenated,
    /// The last string, in the spare room of a buffer that is otherwise empty.
    previous: BufferMut,
    previous_len: usize,
}

/// What the lengths of some strings add up to.
struct Totals {
    longest: usize,
    last_len: usize,
    wanted_bytes: usize,
    /// Where the suffix after theirs starts.
    suffixes_end: usize,
}

impl Prefixed {
    pub(super) fn new(data: &[u8], read_ahead: Option<&PrefixLengths>) -> Result<Self> {
        let stream = Delta::new(data, 0)?;
        let suffixes = Concatenated::new(data, stream.end(data)?)?;
        let prefixes = match read_ahead {
            Some(PrefixLengths { kept, .. }) if (kept.len() / size_of::<u32>()) as u64 == stream.left() => {
                Prefixes::Unpacked { lengths: kept.clone(), at: 0 }
            }
            _ => Prefixes::Packed(stream),
        };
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
        self.prefixes.read(cpu, data, count, buffers)?;
        let Buffers { lengths, prefixes, spans, bytes, .. } = buffers;
        let parts = prefixes.iter().zip(&lengths[..count]);
        let parts = parts.map(|(&prefix, &suffix)| (prefix as usize, suffix as usize));
        let totals = self.check_lengths(data, parts.clone(), &is_wanted)?;
        check_array_bytes(totals.wanted_bytes)?;

        // Growing keeps only what counts as contents, so the last string must count for a moment.
        self.previous.advance(self.previous_len);
        self.previous.spare(totals.longest + SHORT);
        self.previous.clear();
        bytes.clear();
        spans.clear();

        let current = self.previous.spare(totals.longest + SHORT);
        let out = bytes.spare(totals.wanted_bytes + SHORT);
        let mut at = self.suffixes.at;
        let mut written = 0;
        for (index, (prefix, suffix)) in parts.enumerate() {
            copy_at_least(&data[at..], &mut current[prefix..], suffix);
            at += suffix;
            if is_wanted(index) {
                copy_at_least(current, &mut out[written..], prefix + suffix);
                spans.push(Span { start: written as u32, len: (prefix + suffix) as u32 });
                written += prefix + suffix;
            }
        }
        debug_assert_eq!(written, totals.wanted_bytes);
        bytes.advance(totals.wanted_bytes);
        self.suffixes.at = totals.suffixes_end;
        self.previous_len = totals.last_len;
        Ok(())
    }

    /// Checks the lengths of each prefix and suffix, so that the loop that copies them need not.
    #[inline(always)]
    fn check_lengths(
        &self,
        data: &[u8],
        parts: impl Iterator<Item = (usize, usize)>,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Totals> {
        let mut len = self.previous_len;
        let mut longest = self.previous_len;
        let mut wanted_bytes = 0;
        let mut suffixes_end = self.suffixes.at;
        for (index, (prefix, suffix)) in parts.enumerate() {
            if prefix > len {
                return Err(Error::corrupt("a string shares more bytes with its predecessor than that has"));
            }
            take(data, &mut suffixes_end, suffix)?;
            len = prefix + suffix;
            longest = longest.max(len);
            wanted_bytes += if is_wanted(index) { len } else { 0 };
        }
        Ok(Totals { longest, last_len: len, wanted_bytes, suffixes_end })
    }
}
