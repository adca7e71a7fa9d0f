//! A block's literals (RFC 8878, section 3.1.1.3.1), decoded only as far as they are needed.

use std::ops::Range;

use super::Kernels;
use super::bits::{Backward, word_at};
use super::huffman::Huffman;

/// Where a block's literals are in the frame, and how they are stored.
#[derive(Clone, Debug)]
pub(super) struct Literals {
    pub(super) count: usize,
    pub(super) form: Form,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    /// As they are, from this byte on.
    Raw(usize),
    Repeated(u8),
    OneStream(Backward),
    /// Each has a quarter of them, rounded up, and the last has the rest.
    FourStreams([Backward; 4]),
}

/// A literals section as its header describes it.
pub(super) struct Section {
    kind: Kind,
    count: usize,
    /// All that follows the header.
    pub(super) body: Range<usize>,
}

#[derive(Clone, Copy)]
enum Kind {
    Raw,
    Repeated,
    Coded { has_tree: bool, is_one_stream: bool },
}

impl Section {
    /// Reads the header at `at`. The section must end within `frame`.
    pub(super) fn read(frame: &[u8], at: usize) -> Option<Self> {
        let header = word_at(frame, at);
        let field = |first_bit: usize, width: usize| (header >> first_bit) as usize & ((1 << width) - 1);
        let size_format = field(2, 2);
        let (kind, count, header_len, body_len) = match field(0, 2) {
            number @ (0 | 1) => {
                let (count, header_len) = match size_format {
                    1 => (field(4, 12), 2),
                    3 => (field(4, 20), 3),
                    _ => (field(3, 5), 1),
                };
                if number == 0 {
                    (Kind::Raw, count, header_len, count)
                } else {
                    (Kind::Repeated, count, header_len, 1)
                }
            }
            number => {
                let width = [10, 10, 14, 18][size_format];
                let kind = Kind::Coded { has_tree: number == 2, is_one_stream: size_format == 0 };
                (kind, field(4, width), (4 + 2 * width) / 8, field(4 + width, width))
            }
        };
        let body = at + header_len..at + header_len + body_len;
        (body.end <= frame.len()).then_some(Self { kind, count, body })
    }
}

impl Literals {
    /// Finds the streams of a section, after reading its tree if it has one.
    pub(super) fn new(frame: &[u8], section: &Section, huffman: &mut Huffman) -> Option<Self> {
        let Section { kind, count, ref body } = *section;
        let form = match kind {
            Kind::Raw => Form::Raw(body.start),
            Kind::Repeated => Form::Repeated(frame[body.start]),
            Kind::Coded { has_tree, is_one_stream } => {
                let start = if has_tree { huffman.read_tree(frame, body.clone())? } else { body.start };
                if !huffman.is_set() || count == 0 {
                    return None;
                }
                if is_one_stream {
                    Form::OneStream(Backward::new(frame, start..body.end)?)
                } else {
                    Form::FourStreams(four_streams(frame, start..body.end, count)?)
                }
            }
        };
        Some(Self { count, form })
    }

    /// Writes at least the first `wanted` to `out`, which has room for all, and gives how many it wrote.
    pub(super) fn decode(
        &self,
        frame: &[u8],
        huffman: &Huffman,
        wanted: usize,
        out: &mut [u8],
        with: Kernels,
    ) -> Option<usize> {
        let out = &mut out[..self.count];
        let quarter = self.count.div_ceil(4);
        let decode_start = |stream, out: &mut [u8]| {
            let mut streams = [stream];
            huffman.decode(frame, &mut streams, [out], with);
            streams[0]
        };
        match self.form {
            Form::Raw(start) => out.copy_from_slice(&frame[start..][..self.count]),
            Form::Repeated(byte) => out.fill(byte),
            Form::OneStream(stream) => {
                let stream = decode_start(stream, out);
                if !stream.is_at_start() {
                    return None;
                }
            }
            // The processor decodes four streams side by side in the time of one, so it is the first or all.
            Form::FourStreams([first, ..]) if wanted < quarter => {
                let stream = decode_start(first, &mut out[..wanted]);
                return if stream.is_overdrawn() { None } else { Some(wanted) };
            }
            Form::FourStreams(mut streams) => {
                let (first, rest) = out.split_at_mut(quarter);
                let (second, rest) = rest.split_at_mut(quarter);
                let (third, fourth) = rest.split_at_mut(quarter);
                huffman.decode(frame, &mut streams, [first, second, third, fourth], with);
                if !streams.iter().all(Backward::is_at_start) {
                    return None;
                }
            }
        }
        Some(self.count)
    }
}

/// Six bytes give the lengths of the first three.
fn four_streams(frame: &[u8], bytes: Range<usize>, literal_count: usize) -> Option<[Backward; 4]> {
    const MIN_LITERALS: usize = 6;
    let frame = &frame[..bytes.end];
    let lengths = word_at(frame, bytes.start);
    let mut streams = [Backward::default(); 4];
    let mut start = bytes.start + 6;
    for (number, stream) in streams.iter_mut().enumerate() {
        let end = if number < 3 { start + usize::from((lengths >> (16 * number)) as u16) } else { bytes.end };
        *stream = Backward::new(frame, start..end)?;
        start = end;
    }
    (literal_count >= MIN_LITERALS).then_some(streams)
}
