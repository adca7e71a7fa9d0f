//! One frame into one buffer, stopping after any sequence and going on from there later.
//!
//! ```text
//!  between blocks --raw, repeated or all literals--> between blocks --the last has ended--> done
//!         `--has sequences--> within a block --its last literals are copied--^
//! ```
//!
//! Whatever is damaged, or is more than a page's writer needs, gives `None` and is left to libzstd: checksums,
//! dictionaries and further frames.

use std::ops::Range;

use pagehop_base::BufferMut;

use super::bits::{Backward, word_at};
use super::huffman::Huffman;
use super::kernels::{self, Input, SLACK};
use super::literals::{Form, Literals, Section};
use super::sequences::{FIRST_OFFSETS, Progress, Sequences};
use super::tables::Tables;
use super::{BLOCK_LEN, Kernels};

const MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// What a frame's header says.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) first_block: usize,
    max_block_len: usize,
}

impl Header {
    /// The frame must have `len` bytes of content.
    pub(super) fn read(frame: &[u8], len: usize) -> Option<Self> {
        let &descriptor = frame.strip_prefix(&MAGIC)?.first()?;
        // The low bits announce a checksum or a dictionary.
        if descriptor & 0b1_1111 != 0 {
            return None;
        }
        let is_single_segment = descriptor & 0b10_0000 != 0;
        let mut at = MAGIC.len() + 1;
        let mut window = len as u64;
        if !is_single_segment {
            /// Windows much beyond 128 MiB are left to libzstd.
            const MAX_EXPONENT: u8 = 17;
            let byte = *frame.get(at)?;
            if byte >> 3 > MAX_EXPONENT {
                return None;
            }
            window = u64::from(8 + (byte & 7)) << (7 + (byte >> 3));
            at += 1;
        }
        let size_len = [usize::from(is_single_segment), 2, 4, 8][usize::from(descriptor >> 6)];
        let mut stated = word_at(frame.get(at..at + size_len)?, 0);
        if size_len == 2 {
            // A size of two bytes counts from 256.
            stated += 256;
        }
        if size_len > 0 && stated != len as u64 {
            return None;
        }
        Some(Self { first_block: at + size_len, max_block_len: window.min(BLOCK_LEN as u64) as usize })
    }
}

/// A block as its three bytes of header describe it.
pub(super) struct Block {
    pub(super) kind: BlockKind,
    pub(super) bytes: Range<usize>,
    pub(super) is_last: bool,
}

pub(super) enum BlockKind {
    Raw,
    /// So many of its one byte.
    Repeated(usize),
    Compressed,
}

impl Block {
    pub(super) fn read(frame: &[u8], at: usize, header: Header) -> Option<Self> {
        let word = word_at(frame.get(at..at + 3)?, 0) as usize;
        let size = word >> 3;
        let (kind, stored_len) = match word >> 1 & 3 {
            0 => (BlockKind::Raw, size),
            1 => (BlockKind::Repeated(size), 1),
            2 => (BlockKind::Compressed, size),
            _ => return None,
        };
        let bytes = at + 3..at + 3 + stored_len;
        let is_last = word & 1 == 1;
        let fits = if is_last { bytes.end == frame.len() } else { bytes.end < frame.len() };
        (fits && size <= header.max_block_len).then_some(Self { kind, bytes, is_last })
    }
}

/// Reads the count that opens a block's sequences, and gives its length too.
pub(super) fn sequence_count(bytes: &[u8]) -> Option<(usize, usize)> {
    Some(match *bytes {
        [count @ ..128, ..] => (count.into(), 1),
        [255, low, high, ..] => (usize::from(u16::from_le_bytes([low, high])) + 0x7F00, 3),
        [high @ ..=254, low, ..] => (usize::from(u16::from_le_bytes([low, high - 128])), 2),
        _ => return None,
    })
}

/// A position in a frame, with all that its later blocks may refer to.
pub struct Decoder {
    header: Header,
    with: Kernels,
    /// The length of the frame's content.
    len: usize,
    /// `None` after the last.
    next_block: Option<usize>,
    within: Option<OpenBlock>,
    progress: Progress,
    sequences: Sequences,
    tables: Tables,
    huffman: Huffman,
    /// The open block's literals, unless they are used where they lie.
    decoded_literals: BufferMut,
}

/// A compressed block that has been begun.
struct OpenBlock {
    literals: Literals,
    /// How many of them have been decoded.
    ready: usize,
    /// Where its output starts.
    start: usize,
    has_sequences: bool,
}

impl Decoder {
    /// Starts before the first block of a frame that is to have `len` bytes of content.
    #[inline]
    pub fn new(frame: &[u8], len: usize, with: Kernels) -> Option<Self> {
        let header = Header::read(frame, len)?;
        Some(Self {
            header,
            with,
            len,
            next_block: Some(header.first_block),
            within: None,
            progress: Progress::default(),
            sequences: Sequences { recent: FIRST_OFFSETS, ..Sequences::default() },
            tables: Tables::UNSET,
            huffman: Huffman::UNSET,
            decoded_literals: BufferMut::default(),
        })
    }

    /// Gives up its pooled buffer. It must not run again.
    pub(super) fn release_literals(&mut self) {
        self.decoded_literals = BufferMut::default();
    }

    /// Goes on until `wanted` bytes are out, and gives how many are. All are out only if the frame is sound.
    ///
    /// `frame` is the same each time, and after a `None` there is no going on. `out` begins with what has been
    /// written so far. It has room for all, and is quicker with [`SLACK`] more.
    pub fn run(&mut self, frame: &[u8], out: &mut [u8], wanted: usize) -> Option<usize> {
        loop {
            let written = self.progress.written;
            if (wanted..self.len).contains(&written) {
                return Some(written);
            }
            match (self.within.take(), self.next_block) {
                (Some(block), _) => self.within = self.resume(block, frame, out, wanted)?,
                (None, Some(at)) => self.begin_block(frame, at, out)?,
                (None, None) => return (written == self.len).then_some(written),
            }
        }
    }

    fn begin_block(&mut self, frame: &[u8], at: usize, out: &mut [u8]) -> Option<()> {
        let Block { kind, bytes, is_last } = Block::read(frame, at, self.header)?;
        self.next_block = (!is_last).then_some(bytes.end);
        let room = &mut out[self.progress.written..self.len];
        match kind {
            BlockKind::Raw => {
                room.get_mut(..bytes.len())?.copy_from_slice(&frame[bytes.clone()]);
                self.progress.written += bytes.len();
            }
            BlockKind::Repeated(count) => {
                room.get_mut(..count)?.fill(frame[bytes.start]);
                self.progress.written += count;
            }
            BlockKind::Compressed => self.within = Some(self.open(frame, bytes)?),
        }
        Some(())
    }

    /// Reads a compressed block's headers and tables.
    fn open(&mut self, frame: &[u8], bytes: Range<usize>) -> Option<OpenBlock> {
        let section = Section::read(&frame[..bytes.end], bytes.start)?;
        let literals = Literals::new(frame, &section, &mut self.huffman)?;
        let mut at = section.body.end;
        let start = self.progress.written;
        if literals.count > self.header.max_block_len.min(self.len - start) {
            return None;
        }
        let (count, count_len) = sequence_count(&frame[at..bytes.end])?;
        at += count_len;
        if count > 0 {
            at += self.with.run(
                #[inline(always)]
                || self.tables.read(&frame[at..bytes.end]),
            )?;
            let mut stream = Backward::new(frame, at..bytes.end)?;
            self.sequences.states = self.tables.first_states(|bits| stream.read(frame, bits));
            self.sequences.stream = stream;
        } else if at < bytes.end {
            return None;
        }
        self.sequences.left = count;
        self.progress.literals_used = 0;
        Some(OpenBlock { literals, ready: 0, start, has_sequences: count > 0 })
    }

    /// Decodes more of `block`. `None` if it is damaged, `Some(None)` if it has ended, and otherwise the block.
    fn resume(
        &mut self,
        mut block: OpenBlock,
        frame: &[u8],
        out: &mut [u8],
        wanted: usize,
    ) -> Option<Option<OpenBlock>> {
        let count = block.literals.count;
        let end_limit = self.len.min(block.start + self.header.max_block_len);
        // The blocks before may have given more than is wanted.
        let wanted_here = wanted.saturating_sub(block.start);
        if !block.has_sequences {
            // The literals are the output.
            let room = &mut out[block.start..];
            let written = block.literals.decode(frame, &self.huffman, wanted_here, room, self.with)?;
            self.progress.written = block.start + written;
            return Some((written < count).then_some(block));
        }

        // The literals are likely to be spread evenly over the block.
        let share = wanted_here as f64 / (end_limit - block.start).max(1) as f64;
        self.prepare_literals(&mut block, frame, (1.1 * share * count as f64) as usize + SLACK)?;
        self.run_sequences(&mut block, frame, out, end_limit, wanted)?;
        if self.sequences.left > 0 {
            // All of the content cannot be out while a sequence is left.
            return (self.progress.written < self.len).then_some(Some(block));
        }
        if !self.sequences.stream.is_at_start() {
            return None;
        }

        self.prepare_literals(&mut block, frame, count)?;
        let Progress { literals_used, written } = self.progress;
        let rest = &literal_bytes(&block, frame, &self.decoded_literals)[literals_used..count];
        out[..end_limit].get_mut(written..written + rest.len())?.copy_from_slice(rest);
        self.progress.written += rest.len();
        Some(None)
    }

    /// Makes the first `wanted` literals ready, or all if there are fewer.
    fn prepare_literals(&mut self, block: &mut OpenBlock, frame: &[u8], wanted: usize) -> Option<()> {
        let count = block.literals.count;
        if matches!(block.literals.form, Form::Raw(_)) {
            block.ready = count;
        } else if block.ready < wanted.min(count) {
            self.decoded_literals.clear();
            let room = self.decoded_literals.append(count + SLACK);
            // A second attempt starts over, so it is made the last.
            let wanted = if block.ready == 0 { wanted } else { count };
            block.ready = block.literals.decode(frame, &self.huffman, wanted, room, self.with)?;
        }
        Some(())
    }

    /// Executes sequences until `wanted` bytes are out or none is left. The block must end by `end_limit`.
    fn run_sequences(
        &mut self,
        block: &mut OpenBlock,
        frame: &[u8],
        out: &mut [u8],
        end_limit: usize,
        wanted: usize,
    ) -> Option<()> {
        let forecast = self.tables.forecast();
        while self.sequences.left > 0 && self.progress.written < wanted {
            let input = Input {
                frame,
                tables: &self.tables,
                literals: literal_bytes(block, frame, &self.decoded_literals),
                literals_ready: block.ready,
                stop: wanted.min(end_limit),
            };
            let unexecuted = kernels::run_sequences(
                self.with,
                forecast,
                input,
                &mut self.sequences,
                out,
                &mut self.progress,
            );
            let sequence = match unexecuted {
                Some(sequence) => sequence,
                None => self.sequences.next(frame, &self.tables)?,
            };
            self.prepare_literals(block, frame, self.progress.literals_used + sequence.literal_len)?;
            let literals = &literal_bytes(block, frame, &self.decoded_literals)[..block.ready];
            self.progress = sequence.execute(literals, &mut out[..end_limit], self.progress)?;
        }
        if self.sequences.stream.is_overdrawn() { None } else { Some(()) }
    }
}

/// The block's literals, and whatever lies after them.
fn literal_bytes<'a>(block: &OpenBlock, frame: &'a [u8], decoded: &'a [u8]) -> &'a [u8] {
    match block.literals.form {
        Form::Raw(start) => &frame[start..],
        _ => decoded,
    }
}
