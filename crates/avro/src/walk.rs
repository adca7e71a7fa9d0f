//! Finding the blocks that have wanted rows.
//!
//! Avro has no index, but each block begins with its number of records and its size. A walk goes by those, and leaves
//! checkpoints from which later walks of the same file start. In a local file it reads only those few bytes of a block
//! that it skips. From a store it fetches the blocks on its way too, since a request for each would take longer.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use pagehop_base::{Budget, Error, Result, SharedBytes};
use pagehop_blocks::{FileBytes, Pieces, Scan, Window};
use pagehop_row_ranges::{FileRow, GroupRow, RowSelection, Selection};
use pagehop_storage::Wanted;

use crate::AvroFile;
use crate::checkpoints::Position;
use crate::header::{Header, Input, SYNC_LEN};

/// A sync marker and two numbers.
const MAX_BLOCK_HEADER_LEN: u64 = SYNC_LEN as u64 + 20;
/// Far above any real block: Java ends one at 64,000 bytes unless it is told otherwise.
pub(crate) const MAX_BLOCK_LEN: u64 = 1 << 30;

/// A window ends with the block that takes it to this many stored bytes, or to this many blocks.
const MAX_WINDOW_BYTES: u64 = 1 << 20;
const MAX_WINDOW_BLOCKS: usize = 1 << 10;

/// The most bytes in a read, unless a block has more.
const LOCAL_READ_BYTES: u64 = 256 << 10;
const REMOTE_READ_BYTES: u64 = 4 << 20;
/// Fewer unwanted bytes than this are read, as that is quicker than to start another read after them.
const LOCAL_GAP_BYTES: u64 = 16 << 10;
const REMOTE_GAP_BYTES: u64 = 256 << 10;

pub(crate) struct Block {
    /// Where its count is in the file.
    pub(crate) offset: u64,
    pub(crate) rows: Range<GroupRow>,
    pub(crate) compressed: SharedBytes,
}

/// The unit of work.
pub(crate) struct Blocks {
    pub(crate) blocks: VecDeque<Block>,
    /// Of the whole file, as one row group.
    pub(crate) selection: Arc<Selection>,
    stored_len: u64,
}

impl Window for Blocks {
    fn stored_len(&self) -> u64 {
        self.stored_len
    }
}

/// The blocks with the first `limit` of `rows`.
pub(crate) fn windows(
    scan: Arc<Scan<AvroFile>>,
    rows: &RowSelection,
    limit: u64,
) -> BoxStream<'static, Result<Blocks>> {
    let row_count = scan.contents.format.row_count;
    let mut selection = Selection::of(FileRow(0)..FileRow(row_count), rows);
    if limit < row_count {
        selection.truncate(limit);
    }
    scan.count(&selection);
    let planner = Planner {
        walk: Walk::new(&scan.bytes, &scan.contents.header, &scan.budget),
        selection: Arc::new(selection),
        row_count,
        stretch_end: 0,
        window_bytes: MAX_WINDOW_BYTES.min(scan.budget.prefetch_round_bytes() / scan.budget.threads as u64),
    };
    let next = async |mut planner: Planner| Ok(planner.next_window().await?.map(|window| (window, planner)));
    stream::try_unfold(planner, next).boxed()
}

struct Planner {
    walk: Walk,
    selection: Arc<Selection>,
    row_count: u64,
    /// Up to this row, the wanted ones are close enough together to be read without a break.
    stretch_end: u64,
    window_bytes: u64,
}

impl Planner {
    async fn next_window(&mut self) -> Result<Option<Blocks>> {
        let mut window = Blocks { blocks: VecDeque::new(), selection: self.selection.clone(), stored_len: 0 };
        while window.stored_len <= self.window_bytes && window.blocks.len() < MAX_WINDOW_BLOCKS {
            let Some(block) = self.next_block().await? else { break };
            window.stored_len += block.compressed.len() as u64;
            window.blocks.push_back(block);
        }
        Ok((!window.blocks.is_empty()).then_some(window))
    }

    async fn next_block(&mut self) -> Result<Option<Block>> {
        let row_count = self.row_count;
        loop {
            let left = GroupRow(self.walk.position.row)..GroupRow(row_count);
            let next_range = self.selection.ranges().within(left.clone()).next();
            match next_range {
                Some(range) => self.seek_towards(range.start.0),
                // After the last row, the walk goes on to see that the file ends there.
                None if left.is_empty() => {}
                None => return Ok(None),
            }
            let selection = &self.selection;
            let step = self.walk.step(|rows| rows.end.0 <= row_count && selection.wants_any(rows)).await?;
            let passed = self.walk.position.row;
            if passed > row_count {
                return Err(Error::corrupt(format!("it has more rows than the {row_count} that it should")));
            }
            match step {
                Some(Step::Read(block)) => return Ok(Some(block)),
                Some(Step::Skipped) => {}
                None if passed == row_count => return Ok(None),
                None => {
                    return Err(Error::corrupt(format!(
                        "it breaks off after {passed} of its {row_count} rows"
                    )));
                }
            }
        }
    }

    /// Jumps as near to the wanted `row` as checkpoints allow, and decides how far to read ahead.
    fn seek_towards(&mut self, row: u64) {
        let (checkpoint, _) = self.walk.header.checkpoints.around(row);
        if checkpoint.offset > self.walk.position.offset {
            self.walk.position = checkpoint;
        }
        let gap_rows = self.rows_in(self.walk.gap_bytes);
        if row >= self.stretch_end {
            self.stretch_end = row;
            for range in self.selection.ranges().within(GroupRow(row)..GroupRow(self.row_count)) {
                if range.start.0 - self.stretch_end > gap_rows {
                    break;
                }
                self.stretch_end = range.end.0;
            }
        }
        let is_near = row - self.walk.position.row <= gap_rows;
        let reads_on = is_near || self.walk.file.object.is_remote();
        self.walk.read_ahead_end = if reads_on { self.offset_after(self.stretch_end) } else { 0 };
    }

    /// About how many rows so many stored bytes hold.
    fn rows_in(&self, bytes: u64) -> u64 {
        proportion(self.row_count, bytes, self.walk.file.object.size())
    }

    /// About where the block ends that has the last of the first `rows` rows.
    fn offset_after(&self, rows: u64) -> u64 {
        let offset = match self.walk.header.checkpoints.around(rows - 1) {
            (_, Some(next)) => next.offset,
            (last, None) => {
                let unwalked = self.walk.file.object.size() - last.offset;
                last.offset + proportion(unwalked, rows - last.row, self.row_count - last.row)
            }
        };
        offset + MAX_BLOCK_HEADER_LEN
    }
}

/// `part` in `whole` of `amount`, and no more than all of it.
fn proportion(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part.min(whole)) / u128::from(whole.max(1))) as u64
}

enum Step {
    Read(Block),
    Skipped,
}

struct Walk {
    file: FileBytes,
    header: Arc<Header>,
    position: Position,
    /// The bytes up to here are likely to be needed.
    read_ahead_end: u64,
    /// Neighbouring ranges that have been requested.
    reads: VecDeque<(Range<u64>, Pieces)>,
    read_bytes: u64,
    gap_bytes: u64,
    /// How far beyond what is needed requests may go.
    ahead_bytes: u64,
}

impl Walk {
    fn new(file: &FileBytes, header: &Arc<Header>, budget: &Budget) -> Self {
        let is_remote = file.object.is_remote();
        let allowance = budget.prefetch_round_bytes();
        let gap_bytes = if is_remote { REMOTE_GAP_BYTES } else { LOCAL_GAP_BYTES };
        let read_bytes = if is_remote { REMOTE_READ_BYTES } else { LOCAL_READ_BYTES };
        Self {
            file: file.clone(),
            header: header.clone(),
            position: header.checkpoints.first(),
            read_ahead_end: 0,
            reads: VecDeque::new(),
            read_bytes: (allowance / 2).clamp(gap_bytes, read_bytes),
            gap_bytes,
            ahead_bytes: if is_remote { allowance } else { 0 },
        }
    }

    /// Passes the next block, and reads it if its rows are wanted. `None` at the end of the file.
    async fn step(&mut self, is_wanted: impl Fn(Range<GroupRow>) -> bool) -> Result<Option<Step>> {
        let offset = self.position.offset + SYNC_LEN as u64;
        let step = self.pass_block(offset, is_wanted).await;
        step.map_err(|error| error.within(format_args!("Avro block at byte {offset}")))
    }

    async fn pass_block(
        &mut self,
        offset: u64,
        is_wanted: impl Fn(Range<GroupRow>) -> bool,
    ) -> Result<Option<Step>> {
        let size = self.file.object.size();
        let start = self.position;
        let block_header = self.read(start.offset..size.min(start.offset + MAX_BLOCK_HEADER_LEN)).await?;
        let mut input = Input(&block_header);
        self.check_sync_marker(input.take(SYNC_LEN as u64)?)?;
        self.header.checkpoints.add(start);
        if offset == size {
            return Ok(None);
        }
        let count = input.amount()?;
        let len = input.amount()?;
        let records_offset = start.offset + (block_header.len() - input.0.len()) as u64;
        if len + SYNC_LEN as u64 > size - records_offset {
            return Err(Error::corrupt("the file breaks off"));
        }
        let end_row =
            start.row.checked_add(count).ok_or_else(|| Error::corrupt("it has too many records"))?;
        self.position = Position { offset: records_offset + len, row: end_row };

        let rows = GroupRow(start.row)..GroupRow(end_row);
        if !is_wanted(rows.clone()) {
            return Ok(Some(Step::Skipped));
        }
        if len > MAX_BLOCK_LEN {
            return Err(Error::limit(format!("it has more than {MAX_BLOCK_LEN} bytes")));
        }
        let bytes = self.read(records_offset..self.position.offset + SYNC_LEN as u64).await?;
        self.check_sync_marker(&bytes[len as usize..])?;
        Ok(Some(Step::Read(Block { offset, rows, compressed: bytes.slice(0..len as usize) })))
    }

    fn check_sync_marker(&self, found: &[u8]) -> Result<()> {
        if found != self.header.sync_marker {
            return Err(Error::corrupt("a sync marker is wrong"));
        }
        Ok(())
    }

    /// No range may start before the last one did.
    async fn read(&mut self, range: Range<u64>) -> Result<SharedBytes> {
        while self.reads.pop_front_if(|(read, _)| read.end <= range.start).is_some() {}
        let size = self.file.object.size();
        let read_ahead_end = self.read_ahead_end.min(size);
        let min_len = if self.file.object.is_remote() { self.gap_bytes } else { 0 };
        let mut requested_end = self.reads.back().map_or(range.start, |(read, _)| read.end);
        while requested_end < range.end.max(read_ahead_end.min(range.end + self.ahead_bytes)) {
            let len = read_ahead_end.saturating_sub(requested_end).clamp(min_len, self.read_bytes);
            let read = requested_end..range.end.max(requested_end + len).min(size);
            requested_end = read.end;
            let wanted = Wanted { once: vec![read.clone()], reusable: Vec::new() };
            self.reads.push_back((read, self.file.request(wanted, &Pieces::default())?));
        }
        let mut parts = Vec::new();
        for (read, pieces) in self.reads.iter().take_while(|(read, _)| read.start < range.end) {
            parts.push(pieces.read(read.start.max(range.start)..read.end.min(range.end)).await?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { SharedBytes::joined(&parts) })
    }
}
