//! The few forms in which every decoder hands its values to every reader.

use std::ops::Range;

use pagehop_base::SharedBytes;
use pagehop_row_ranges::Mask;

/// The most entries handled at once: 16 KiB of codes, which leaves the L1 cache room for the rest.
pub(crate) const PIECE: usize = 4096;
/// How far past the last value a decoder may write, so that short runs need no tail loop.
pub(crate) const OVERRUN: usize = 32;

/// Room for a piece of codes, levels or lengths.
pub(crate) type Numbers = [u32; PIECE + 2 * OVERRUN];

/// Where a string lies in some bytes. Pages are below 2 GiB, so 32 bits suffice.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) len: u32,
}

impl Span {
    #[inline(always)]
    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// Strings in bytes that may hold other things between them.
#[derive(Clone, Copy)]
pub(crate) struct Strings<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) spans: &'a [Span],
    /// The owner of `bytes`, if an array may keep them. The spans then rise and do not overlap.
    pub(crate) owner: Option<&'a SharedBytes>,
}

impl<'a> Strings<'a> {
    #[inline]
    pub(crate) fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.spans.iter().map(move |span| &self.bytes[span.range()])
    }
}

/// Non-null values as stored, with their encoding undone.
#[derive(Clone, Copy)]
pub(crate) enum Values<'a> {
    /// Values of one width, end to end.
    Fixed(&'a [u8]),
    Strings(Strings<'a>),
    /// Booleans.
    Bits(&'a Mask),
    /// Positions in the chunk's dictionary, not yet checked against its length.
    Codes(&'a [u32]),
    /// Not values, but whether each passed the test that the decoder was given.
    Verdicts(&'a Mask),
}

/// Consecutive values of a page, or only the wanted ones among them, whichever was cheaper.
#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub(crate) values: Values<'a>,
    /// Which of `values` are wanted, unless all are. Decoders list only the wanted strings.
    pub(crate) wanted: Option<&'a Mask>,
}
