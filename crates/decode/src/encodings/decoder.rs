//! One interface to all encodings: skip to a value, and read a piece from there.

use pagehop_base::{Error, Result};
use pagehop_page_reader::Encoding;
use pagehop_row_ranges::Mask;

use super::buffers::{Buffers, Decoded};
use super::delta::Delta;
use super::hybrid::Hybrid;
use super::input::{cut_short, take};
use super::prefixed::{PrefixLengths, Prefixed};
use super::strings::{self, Concatenated};
use super::{alp, split};
use crate::bits::{list_ones, push_bits};
use crate::cpu::Cpu;
use crate::kernels::code_set::CodeSet;
use crate::leaf::Physical;
use crate::piece::PIECE;

/// With fewer wanted codes than one in this many, picking them beats testing all while packed.
const MAX_ROWS_PER_TESTED_CODE: usize = 64;

/// Which of the next values, at most a piece, are wanted.
#[derive(Clone, Copy)]
pub(crate) struct WantedValues<'a> {
    pub(crate) mask: &'a Mask,
    /// The bits set in `mask`.
    pub(crate) count: usize,
    /// If codes are only to be tested: against what. A decoder may then give verdicts instead.
    pub(crate) passing: Option<&'a CodeSet>,
}

impl WantedValues<'_> {
    fn is_sparse(&self, cpu: Cpu) -> bool {
        cpu.prefers_picking(self.count, self.mask.len())
    }
}

/// A position among a page's values.
pub(crate) struct Decoder {
    cpu: Cpu,
    encoded: Encoded,
    /// How many values have been read or skipped.
    index: usize,
    data_len: usize,
}

/// An encoding of a physical type, with its position if the index of a value does not give that.
enum Encoded {
    Plain { width: usize },
    PlainStrings { at: usize },
    PlainBits,
    RleBits(Hybrid),
    Codes(Hybrid),
    Delta { stream: Delta, width: usize },
    Concatenated(Concatenated),
    Prefixed { strings: Prefixed, width: Option<usize> },
    Split { width: usize },
    Alp { width: usize },
}

/// A decoder's position apart from the index of its value, in the encodings in which that is small.
#[derive(Clone, Copy)]
pub(crate) enum Bookmark {
    /// The index is enough.
    Index,
    PlainStrings {
        at: usize,
    },
    Runs(Hybrid),
}

impl Decoder {
    /// A decoder at the first value of `data`, whose `prefixes` may have been read already.
    pub(crate) fn new(
        cpu: Cpu,
        encoding: Encoding,
        physical: Physical,
        data: &[u8],
        prefixes: Option<&PrefixLengths>,
    ) -> Result<Self> {
        use {Encoding as E, Physical as P};
        let encoded = match (encoding, physical, physical.width()) {
            (E::Plain, _, Some(width)) => Encoded::Plain { width },
            (E::Plain, P::ByteArray, _) => Encoded::PlainStrings { at: 0 },
            (E::Plain, P::Boolean, _) => Encoded::PlainBits,
            // The runs follow their four-byte length, which the page's own length makes redundant.
            (E::Rle, P::Boolean, _) => Encoded::RleBits(Hybrid::new(4, 1)?),
            (E::Dictionary, ..) if physical != P::Boolean => {
                let code_bits = *data.first().ok_or_else(cut_short)?;
                Encoded::Codes(Hybrid::new(1, code_bits)?)
            }
            (E::DeltaBinaryPacked, P::Int32 | P::Int64, Some(width)) => {
                Encoded::Delta { stream: Delta::new(data, 0)?, width }
            }
            (E::DeltaLengthByteArray, P::ByteArray, _) => Encoded::Concatenated(Concatenated::new(data, 0)?),
            (E::DeltaByteArray, P::ByteArray | P::Fixed(_), width) => {
                Encoded::Prefixed { strings: Prefixed::new(data, prefixes)?, width }
            }
            (E::ByteStreamSplit, _, Some(width)) => Encoded::Split { width },
            (E::Alp, P::Float | P::Double, Some(width)) => Encoded::Alp { width },
            _ => return Err(Error::unsupported(format!("encoding {encoding} for {physical:?} values"))),
        };
        Ok(Self { cpu, encoded, index: 0, data_len: data.len() })
    }

    /// False if more of the page has been decompressed since.
    pub(crate) fn was_made_for(&self, data: &[u8]) -> bool {
        self.data_len == data.len()
    }

    /// Where it is. `None` in the delta encodings.
    pub(crate) fn bookmark(&self) -> Option<Bookmark> {
        match self.encoded {
            Encoded::Plain { .. } | Encoded::PlainBits | Encoded::Split { .. } | Encoded::Alp { .. } => {
                Some(Bookmark::Index)
            }
            Encoded::PlainStrings { at } => Some(Bookmark::PlainStrings { at }),
            Encoded::RleBits(runs) | Encoded::Codes(runs) => Some(Bookmark::Runs(runs)),
            Encoded::Delta { .. } | Encoded::Concatenated(_) | Encoded::Prefixed { .. } => None,
        }
    }

    /// Moves to the value at `index`, where a decoder of the same page has made `bookmark`.
    pub(crate) fn jump_to(&mut self, index: usize, bookmark: Bookmark) {
        self.index = index;
        match (&mut self.encoded, bookmark) {
            (_, Bookmark::Index) => {}
            (Encoded::PlainStrings { at }, Bookmark::PlainStrings { at: marked }) => *at = marked,
            (Encoded::RleBits(runs) | Encoded::Codes(runs), Bookmark::Runs(marked)) => *runs = marked,
            _ => unreachable!("a page has one encoding"),
        }
    }

    /// Passes over the values before the one at `index`.
    pub(crate) fn skip_to(&mut self, data: &[u8], index: usize, buffers: &mut Buffers) -> Result<()> {
        debug_assert!(index >= self.index, "a decoder only moves forward");
        let cpu = self.cpu;
        let count = index - self.index;
        self.index = index;
        if count == 0 {
            return Ok(());
        }
        let piece_lens = (0..count).step_by(PIECE).map(|done| PIECE.min(count - done));
        match &mut self.encoded {
            Encoded::Plain { .. } | Encoded::PlainBits | Encoded::Split { .. } | Encoded::Alp { .. } => {}
            Encoded::PlainStrings { at } => strings::skip_plain(data, at, count)?,
            Encoded::RleBits(runs) | Encoded::Codes(runs) => runs.skip(data, count)?,
            Encoded::Delta { stream, .. } => {
                for len in piece_lens {
                    stream.skip(cpu, data, &mut buffers.numbers, len)?;
                }
            }
            Encoded::Concatenated(strings) => {
                for len in piece_lens {
                    strings.skip(cpu, data, len, buffers)?;
                }
            }
            Encoded::Prefixed { strings, .. } => {
                for len in piece_lens {
                    strings.read(cpu, data, len, |_| false, buffers)?;
                }
            }
        }
        Ok(())
    }

    /// Passes over `wanted.mask.len()` values and decodes at least those wanted.
    pub(crate) fn read(
        &mut self,
        data: &[u8],
        wanted: WantedValues,
        buffers: &mut Buffers,
    ) -> Result<Decoded> {
        let cpu = self.cpu;
        let first = self.index;
        let len = wanted.mask.len();
        debug_assert!(len <= PIECE);
        self.index += len;
        buffers.bytes.clear();
        match &mut self.encoded {
            Encoded::Plain { width } => read_plain(cpu, data, *width, first, wanted, buffers),
            Encoded::PlainStrings { at } => {
                strings::read_plain(data, at, wanted.mask, &mut buffers.spans)?;
                Ok(Decoded::StringsInPage)
            }
            Encoded::PlainBits => {
                take(data, &mut 0, self.index.div_ceil(8))?;
                buffers.bits.clear();
                push_bits(data, first, len, &mut buffers.bits);
                Ok(Decoded::Bits)
            }
            Encoded::RleBits(runs) => {
                runs.read_bits(cpu, data, len, &mut buffers.bits)?;
                Ok(Decoded::Bits)
            }
            Encoded::Codes(runs) => read_codes(cpu, data, runs, wanted, buffers),
            Encoded::Delta { stream, width } => {
                let out = buffers.bytes.append(len * *width);
                if *width == 4 {
                    stream.read_u32(cpu, data, &mut buffers.numbers, bytemuck::cast_slice_mut(out))?;
                } else {
                    stream.read_u64(cpu, data, &mut buffers.numbers, bytemuck::cast_slice_mut(out))?;
                }
                Ok(Decoded::AllFixed)
            }
            Encoded::Concatenated(strings) => {
                strings.read(cpu, data, wanted.mask, buffers)?;
                Ok(Decoded::StringsInPage)
            }
            Encoded::Prefixed { strings, width } => {
                strings.read(cpu, data, len, |index| wanted.mask.get(index), buffers)?;
                let Some(width) = *width else {
                    return Ok(Decoded::Strings);
                };
                if buffers.spans.iter().any(|span| span.len as usize != width) {
                    return Err(Error::corrupt(format!("a value is not of the column's {width} bytes")));
                }
                Ok(Decoded::WantedFixed)
            }
            Encoded::Split { width } => read_split(cpu, data, *width, first, wanted, buffers),
            Encoded::Alp { width } => {
                let read = if *width == 4 { alp::read::<f32, 4> } else { alp::read::<f64, 8> };
                read(cpu, data, first, &mut buffers.numbers, buffers.bytes.append(len * *width))?;
                Ok(Decoded::AllFixed)
            }
        }
    }
}

/// `PLAIN` values of `width` bytes, from index `first` on.
fn read_plain(
    cpu: Cpu,
    data: &[u8],
    width: usize,
    first: usize,
    wanted: WantedValues,
    buffers: &mut Buffers,
) -> Result<Decoded> {
    let end = (first + wanted.mask.len()).saturating_mul(width);
    if end > data.len() {
        return Err(cut_short());
    }
    let range = first * width..end;
    if !wanted.is_sparse(cpu) {
        return Ok(Decoded::FixedInPage(range));
    }
    let count = vectorised!(cpu, || list_ones(wanted.mask, &mut buffers.numbers).len());
    let positions = &buffers.numbers[..count];
    let has_all = cpu.gather(width, &data[range], positions, buffers.bytes.append(count * width));
    assert!(has_all, "the range has a value for each bit of the mask");
    Ok(Decoded::WantedFixed)
}

fn read_codes(
    cpu: Cpu,
    data: &[u8],
    runs: &mut Hybrid,
    wanted: WantedValues,
    buffers: &mut Buffers,
) -> Result<Decoded> {
    let len = wanted.mask.len();
    if let Some(passing) = wanted.passing
        && wanted.count * MAX_ROWS_PER_TESTED_CODE >= len
        && runs.test(cpu, data, len, passing, &mut buffers.bits)
    {
        return Ok(Decoded::Verdicts);
    }
    if wanted.is_sparse(cpu) {
        runs.pick(cpu, data, wanted.mask, &mut buffers.numbers)?;
        return Ok(Decoded::Codes { len: wanted.count });
    }
    runs.read(cpu, data, len, &mut buffers.numbers)?;
    Ok(Decoded::Codes { len })
}

/// `BYTE_STREAM_SPLIT` values of `width` bytes, from index `first` on.
fn read_split(
    cpu: Cpu,
    data: &[u8],
    width: usize,
    first: usize,
    wanted: WantedValues,
    buffers: &mut Buffers,
) -> Result<Decoded> {
    let len = wanted.mask.len();
    // Checked before room is made, since the width is only the file's claim.
    if len.saturating_mul(width) > data.len() {
        return Err(cut_short());
    }
    if wanted.is_sparse(cpu) {
        split::pick(data, width, first, wanted.mask, buffers.bytes.append(wanted.count * width))?;
        return Ok(Decoded::WantedFixed);
    }
    split::read(cpu, data, width, first, buffers.bytes.append(len * width))?;
    Ok(Decoded::AllFixed)
}
