//! Value decoders. Each page's own header picks one, and it lives no longer than that page.

mod alp;
mod delta;
pub(crate) mod hybrid;
pub(crate) mod input;
mod split;
pub(crate) mod strings;

use std::ops::Range;

use pagehop_base::{BufferMut, Error, Result, SharedBytes};
use pagehop_page_reader::Encoding;
use pagehop_row_ranges::Mask;

use self::delta::Delta;
use self::hybrid::Hybrid;
use self::input::{cut_short, take};
use self::strings::{Concatenated, Prefixed};
use crate::bits::{list_ones, push_bits};
use crate::kernels::CodeSet;
use crate::piece::{Numbers, OVERRUN, PIECE, Piece, Span, Strings, Values};
use crate::{Cpu, Physical};

/// With fewer wanted codes than one in this many, picking them beats testing all while packed.
const MAX_ROWS_PER_TESTED_CODE: usize = 64;

/// Where decoders put a piece. Each piece is written afresh; nothing here outlasts it.
pub(crate) struct Buffers {
    numbers: Numbers,
    lengths: Numbers,
    prefixes: Numbers,
    spans: Vec<Span>,
    bytes: BufferMut,
    bits: Mask,
}

impl Default for Buffers {
    fn default() -> Self {
        let numbers = [0; PIECE + 2 * OVERRUN];
        let (spans, bytes, bits) = Default::default();
        Self { numbers, lengths: numbers, prefixes: numbers, spans, bytes, bits }
    }
}

/// Where a decoded piece lies. It borrows nothing, so a failed attempt can be repeated.
pub(crate) enum Decoded {
    FixedInPage(Range<usize>),
    Fixed { only_wanted: bool },
    StringsInPage,
    Strings,
    Bits,
    Verdicts,
    Codes { len: usize },
}

impl Decoded {
    pub(crate) fn piece<'a>(
        self,
        page: &'a SharedBytes,
        buffers: &'a Buffers,
        mask: &'a Mask,
        count: usize,
    ) -> Piece<'a> {
        let strings = |bytes, owner| Values::Strings(Strings { bytes, spans: &buffers.spans, owner });
        let (values, only_wanted) = match self {
            Self::FixedInPage(range) => (Values::Fixed(&page[range]), false),
            Self::Fixed { only_wanted } => (Values::Fixed(&buffers.bytes), only_wanted),
            Self::StringsInPage => (strings(page, Some(page)), true),
            Self::Strings => (strings(&buffers.bytes, None), true),
            Self::Verdicts => (Values::Verdicts(&buffers.bits), false),
            Self::Bits => (Values::Bits(&buffers.bits), false),
            Self::Codes { len } => (Values::Codes(&buffers.numbers[..len]), len == count),
        };
        Piece { values, wanted: Some(mask).filter(|_| !only_wanted && count < mask.len()) }
    }
}

/// Which of the next values, at most a piece, are wanted.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub(crate) mask: &'a Mask,
    pub(crate) count: usize,
    /// If codes are only to be tested: against what. A decoder may then give verdicts instead.
    pub(crate) passing: Option<&'a CodeSet>,
}

/// A position among a page's values.
pub(crate) struct Decoder {
    cpu: Cpu,
    layout: Layout,
    /// How many values have been read or skipped.
    index: usize,
    data_len: usize,
}

enum Layout {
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

impl Decoder {
    pub(crate) fn new(cpu: Cpu, encoding: Encoding, physical: Physical, data: &[u8]) -> Result<Self> {
        use {Encoding as E, Physical as P};
        let layout = match (encoding, physical, physical.width()) {
            (E::Plain, _, Some(width)) => Layout::Plain { width },
            (E::Plain, P::ByteArray, _) => Layout::PlainStrings { at: 0 },
            (E::Plain, P::Boolean, _) => Layout::PlainBits,
            // The runs follow their length, which the page's own length makes redundant.
            (E::Rle, P::Boolean, _) => Layout::RleBits(Hybrid::new(4, 1)?),
            (E::Dictionary, ..) if physical != P::Boolean => {
                Layout::Codes(Hybrid::new(1, take(data, &mut 0, 1)?[0])?)
            }
            (E::DeltaBinaryPacked, P::Int32 | P::Int64, Some(width)) => {
                Layout::Delta { stream: Delta::new(data, 0)?, width }
            }
            (E::DeltaLengthByteArray, P::ByteArray, _) => Layout::Concatenated(Concatenated::new(data, 0)?),
            (E::DeltaByteArray, P::ByteArray | P::Fixed(_), width) => {
                Layout::Prefixed { strings: Prefixed::new(data)?, width }
            }
            (E::ByteStreamSplit, _, Some(width)) => Layout::Split { width },
            (E::Alp, P::Float | P::Double, Some(width)) => Layout::Alp { width },
            _ => return Err(Error::unsupported(format!("encoding {encoding} for {physical:?} values"))),
        };
        Ok(Self { cpu, layout, index: 0, data_len: data.len() })
    }

    pub(crate) fn was_made_for(&self, data: &[u8]) -> bool {
        self.data_len == data.len()
    }

    /// Passes over the values before the one at `index`.
    pub(crate) fn skip_to(&mut self, data: &[u8], index: usize, buffers: &mut Buffers) -> Result<()> {
        let (cpu, count) = (self.cpu, index - std::mem::replace(&mut self.index, index));
        if count == 0 {
            return Ok(());
        }
        let mut pieces = (0..count).step_by(PIECE).map(|done| PIECE.min(count - done));
        match &mut self.layout {
            Layout::Plain { .. } | Layout::PlainBits | Layout::Split { .. } | Layout::Alp { .. } => Ok(()),
            Layout::PlainStrings { at } => strings::skip_plain(data, at, count),
            Layout::RleBits(runs) | Layout::Codes(runs) => runs.skip(data, count),
            Layout::Delta { stream, .. } => pieces.try_for_each(|len| {
                stream.read(cpu, data, &mut buffers.numbers, &mut [(); PIECE][..len], drop)
            }),
            Layout::Concatenated(strings) => pieces.try_for_each(|len| strings.skip(cpu, data, len, buffers)),
            Layout::Prefixed { strings, .. } => {
                pieces.try_for_each(|len| strings.read(cpu, data, len, |_| false, buffers))
            }
        }
    }

    /// Passes over `wanted.mask.len()` values and decodes at least those wanted.
    pub(crate) fn read(&mut self, data: &[u8], wanted: Wanted, buffers: &mut Buffers) -> Result<Decoded> {
        let (cpu, first, mask, len) = (self.cpu, self.index, wanted.mask, wanted.mask.len());
        let is_sparse = cpu.prefers_picking(wanted.count, len);
        self.index += len;
        buffers.bytes.clear();
        let all_fixed = |()| Decoded::Fixed { only_wanted: false };
        if let (Layout::Codes(runs), Some(passing)) = (&mut self.layout, wanted.passing)
            && wanted.count * MAX_ROWS_PER_TESTED_CODE >= len
            && runs.test(cpu, data, len, passing, &mut buffers.bits)
        {
            return Ok(Decoded::Verdicts);
        }
        match &mut self.layout {
            &mut Layout::Plain { width } => {
                let end =
                    self.index.checked_mul(width).filter(|&end| end <= data.len()).ok_or_else(cut_short)?;
                if !is_sparse {
                    return Ok(Decoded::FixedInPage(first * width..end));
                }
                let positions = vectorised!(cpu, || list_ones(mask, &mut buffers.numbers).len(),);
                assert!(cpu.gather(
                    width,
                    &data[first * width..end],
                    &buffers.numbers[..positions],
                    buffers.bytes.append(positions * width)
                ));
                Ok(Decoded::Fixed { only_wanted: true })
            }
            Layout::PlainStrings { at } => {
                strings::read_plain(data, at, mask, &mut buffers.spans).map(|()| Decoded::StringsInPage)
            }
            Layout::PlainBits => {
                take(data, &mut 0, self.index.div_ceil(8))?;
                buffers.bits.clear();
                push_bits(data, first, len, &mut buffers.bits);
                Ok(Decoded::Bits)
            }
            Layout::RleBits(runs) => {
                runs.read_bits(cpu, data, len, &mut buffers.bits).map(|()| Decoded::Bits)
            }
            Layout::Codes(runs) if is_sparse => runs
                .pick(cpu, data, mask, &mut buffers.numbers)
                .map(|()| Decoded::Codes { len: wanted.count }),
            Layout::Codes(runs) => {
                runs.read(cpu, data, len, &mut buffers.numbers).map(|()| Decoded::Codes { len })
            }
            Layout::Delta { stream, width } => {
                let (scratch, out) = (&mut buffers.numbers, buffers.bytes.append(len * *width));
                match width {
                    4 => stream
                        .read(cpu, data, scratch, out.as_chunks_mut().0, |sum| (sum as u32).to_le_bytes()),
                    _ => stream.read(cpu, data, scratch, out.as_chunks_mut().0, u64::to_le_bytes),
                }
                .map(all_fixed)
            }
            Layout::Concatenated(strings) => {
                strings.read(cpu, data, mask, buffers).map(|()| Decoded::StringsInPage)
            }
            Layout::Prefixed { strings, width } => {
                strings.read(cpu, data, len, |index| mask.get(index), buffers)?;
                match *width {
                    None => Ok(Decoded::Strings),
                    Some(width) if buffers.spans.iter().all(|span| span.len as usize == width) => {
                        Ok(Decoded::Fixed { only_wanted: true })
                    }
                    Some(width) => {
                        Err(Error::corrupt(format!("a value is not of the column's {width} bytes")))
                    }
                }
            }
            &mut Layout::Split { width } if len.saturating_mul(width) > data.len() => Err(cut_short()),
            &mut Layout::Split { width } if is_sparse => {
                split::pick(data, width, first, mask, buffers.bytes.append(wanted.count * width))?;
                Ok(Decoded::Fixed { only_wanted: true })
            }
            &mut Layout::Split { width } => {
                split::read(cpu, data, width, first, buffers.bytes.append(len * width)).map(all_fixed)
            }
            &mut Layout::Alp { width } => {
                let read = if width == 4 { alp::read::<f32, 4> } else { alp::read::<f64, 8> };
                read(cpu, data, first, &mut buffers.numbers, buffers.bytes.append(len * width)).map(all_fixed)
            }
        }
    }
}
