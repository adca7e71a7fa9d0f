//! Where decoders put a piece, and how it is found there.

use std::ops::Range;

use pagehop_base::{BufferMut, SharedBytes};
use pagehop_row_ranges::Mask;

use crate::piece::{Numbers, Piece, Span, Strings, Values};

/// Each piece is written afresh; nothing here outlasts it.
pub(crate) struct Buffers {
    pub(super) numbers: Numbers,
    pub(super) lengths: Numbers,
    pub(super) prefixes: Numbers,
    pub(super) spans: Vec<Span>,
    pub(super) bytes: BufferMut,
    pub(super) bits: Mask,
}

impl Default for Buffers {
    fn default() -> Self {
        Self {
            numbers: [0; _],
            lengths: [0; _],
            prefixes: [0; _],
            spans: Vec::new(),
            bytes: BufferMut::default(),
            bits: Mask::default(),
        }
    }
}

/// Where a decoded piece lies. It borrows nothing, so a failed attempt can be repeated.
pub(crate) enum Decoded {
    /// All values, as these bytes of the page.
    FixedInPage(Range<usize>),
    /// All values, in `bytes`.
    AllFixed,
    /// The wanted values, in `bytes`.
    WantedFixed,
    /// The wanted strings, as `spans` of the page.
    StringsInPage,
    /// The wanted strings, as `spans` of `bytes`.
    Strings,
    /// All booleans, in `bits`.
    Bits,
    /// Whether each code passes, in `bits`.
    Verdicts,
    /// All codes or the wanted ones, in `numbers`.
    Codes { len: usize },
}

impl Decoded {
    /// The piece, of which `mask` marks `count` values as wanted.
    pub(crate) fn piece<'a>(
        self,
        page: &'a SharedBytes,
        buffers: &'a Buffers,
        mask: &'a Mask,
        count: usize,
    ) -> Piece<'a> {
        let has_only_wanted = match self {
            Self::WantedFixed | Self::StringsInPage | Self::Strings => true,
            Self::Codes { len } => len == count,
            Self::FixedInPage(_) | Self::AllFixed | Self::Bits | Self::Verdicts => count == mask.len(),
        };
        let spans = &buffers.spans;
        let values = match self {
            Self::FixedInPage(range) => Values::Fixed(&page[range]),
            Self::AllFixed | Self::WantedFixed => Values::Fixed(&buffers.bytes),
            Self::StringsInPage => Values::Strings(Strings { bytes: page, spans, owner: Some(page) }),
            Self::Strings => Values::Strings(Strings { bytes: &buffers.bytes, spans, owner: None }),
            Self::Bits => Values::Bits(&buffers.bits),
            Self::Verdicts => Values::Verdicts(&buffers.bits),
            Self::Codes { len } => Values::Codes(&buffers.numbers[..len]),
        };
        Piece { values, wanted: if has_only_wanted { None } else { Some(mask) } }
    }
}
