//! What a file's footer says, checked and put in the reader's own terms.

mod byte_range;
mod chunk;
mod chunk_claims;
mod encryption;
mod footer;
mod outline;
mod row_counts;
mod writer;

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use arrow_schema::Fields;
use pagehop_base::{Fetched, Result};
use pagehop_crypto::Keys;
use pagehop_row_ranges::FileRow;
use parquet::basic::ColumnOrder;
use parquet::schema::types::ColumnDescPtr;

pub(crate) use self::chunk::ChunkLayout;
pub(crate) use self::chunk_claims::{ChunkClaims, ClaimedRange, PageCounts};
pub(crate) use self::encryption::Access;
pub use self::encryption::Opener;
use self::footer::Footer;
use self::writer::Writer;
use crate::schema::FileSchema;

/// A file's footer. Any number of scans may share it.
#[derive(Clone, Debug)]
pub struct FileMetadata {
    footer: Footer,
    pub(crate) schema: Arc<FileSchema>,
    pub(crate) writer: Writer,
    /// The first row of each row group, then the file's row count.
    group_starts: Vec<FileRow>,
}

impl FileMetadata {
    /// Decodes the footer of a file of `file_len` bytes, asking first for its last `tail_len`.
    pub fn read(file_len: u64, tail_len: u64, fetched: &mut Fetched) -> Poll<Result<Self>> {
        Self::read_as(Opener { keys: &Keys::new(), name: "" }, file_len, tail_len, fetched)
    }

    /// The same for a file that may be encrypted.
    pub fn read_as(
        opener: Opener,
        file_len: u64,
        tail_len: u64,
        fetched: &mut Fetched,
    ) -> Poll<Result<Self>> {
        let (mut footer, without_rows) = ready!(Footer::read(file_len, tail_len, opener, fetched))?;
        let schema = FileSchema::shared(without_rows)?;
        let leaves = schema.stored.descriptor.columns();
        // A row group without rows needs no chunks.
        footer.groups.retain(|group| group.rows != Some(0) || group.chunks.len() == leaves.len());
        let group_starts = row_counts::group_starts(&footer, leaves)?;
        let writer = Writer::new(schema.created_by.as_deref());
        Poll::Ready(Ok(Self { footer, schema, writer, group_starts }))
    }

    /// Whether `opener` may use this. What one caller's keys have decrypted or verified is not for another.
    pub fn is_open_to(&self, opener: Opener) -> bool {
        match &self.footer.decryptor {
            Some(decryptor) => decryptor.is_for(opener.keys, opener.name),
            None => !opener.keys.requires_authentication(),
        }
    }

    /// Whether the file uses modular encryption.
    pub fn is_encrypted(&self) -> bool {
        self.footer.decryptor.is_some()
    }

    /// Whether `tail`, with which a file of `file_len` bytes ends, has all that [`read`](Self::read) needs.
    pub fn is_within(tail: &[u8], file_len: u64) -> bool {
        Footer::is_within(tail, file_len)
    }

    /// The bytes at the end of the file from which this was read.
    pub fn tail(&self) -> Vec<u8> {
        self.footer.tail()
    }

    /// A copy that keeps no other bytes of the file alive.
    #[must_use]
    pub fn detached(&self) -> Self {
        let mut copy = self.clone();
        copy.footer.stored = copy.footer.stored.detached();
        copy.footer.spare_tail = copy.footer.spare_tail.detached();
        copy
    }

    /// How many rows the file has.
    pub fn row_count(&self) -> u64 {
        self.group_starts[self.group_count()].0
    }

    /// The positions of each row group's rows in the file.
    pub fn row_groups(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.group_starts.windows(2).map(|edges| edges[0].0..edges[1].0)
    }

    /// The writer's name for itself.
    pub fn created_by(&self) -> Option<&str> {
        self.schema.created_by.as_deref()
    }

    /// The columns, in the types that the file itself suggests.
    pub fn fields(&self) -> &Fields {
        self.schema.arrow.fields()
    }

    /// All that a [`Binding`](crate::Binding) depends on besides the [`fields`](Self::fields): Parquet's
    /// own schema, how the writer stores intervals, and its calendars.
    pub fn stored_schema(&self) -> Vec<u8> {
        let mut bytes = self.footer.bytes()[self.footer.schema.clone()].to_vec();
        bytes.push(self.writer.signs_intervals().into());
        self.schema.calendars.append_key(&mut bytes);
        bytes
    }

    /// A hash of the footer.
    pub fn fingerprint(&self) -> u64 {
        twox_hash::XxHash64::oneshot(0, &self.footer.stored)
    }

    /// Whether a file of `file_len` bytes ends in this very footer, at the same place.
    pub fn is_footer_of(&self, file_len: u64, fetched: &mut Fetched) -> Poll<bool> {
        self.footer.is_end_of(file_len, fetched)
    }

    /// Whether the writer gave the file offset indexes, going by its first column chunk.
    pub fn is_indexed(&self) -> bool {
        self.group_count() > 0
            && !self.leaves().is_empty()
            && self.checked_range(self.footer.chunk(0, 0).offset_index).is_some()
    }

    /// About how much memory this takes.
    pub fn memory_len(&self) -> usize {
        /// A rough allowance for a leaf's descriptor, Arrow field and node.
        const BYTES_PER_LEAF: usize = 512;
        let schema_len = self.schema.encoded.len() + BYTES_PER_LEAF * self.leaves().len();
        let decrypted_len = self.footer.decrypted.as_ref().map_or(0, |bytes| bytes.len());
        self.footer.stored.len() + decrypted_len + self.footer.spare_tail.len() + schema_len
    }

    pub(crate) fn group_count(&self) -> usize {
        self.footer.groups.len()
    }

    pub(crate) fn group_rows(&self, group: usize) -> Range<FileRow> {
        self.group_starts[group]..self.group_starts[group + 1]
    }

    pub(crate) fn group_row_count(&self, group: usize) -> u64 {
        self.group_starts[group + 1] - self.group_starts[group]
    }

    /// The rows that a row group claims, if its chunks and the file's total have overruled that.
    pub(crate) fn overruled_row_count(&self, group: usize) -> Option<i64> {
        self.footer.groups[group].rows.filter(|rows| *rows != self.group_row_count(group) as i64)
    }

    pub(crate) fn leaves(&self) -> &[ColumnDescPtr] {
        self.schema.stored.descriptor.columns()
    }

    pub(crate) fn column_order(&self, leaf: usize) -> Option<ColumnOrder> {
        self.schema.stored.orders.get(leaf).copied()
    }

    /// Decodes what the footer says of a column chunk. For an encrypted one, this may call the key retriever.
    pub(crate) fn chunk(&self, group: usize, leaf: usize) -> ChunkClaims {
        match &self.footer.decryptor {
            None => self.footer.chunk(group, leaf),
            Some(decryptor) => self.decrypted_chunk(decryptor, group, leaf),
        }
    }

    /// How many data pages a chunk claims to have, or 0 if it does not say.
    pub(crate) fn data_pages(&self, group: usize, leaf: usize) -> u64 {
        self.footer.groups[group].chunks[leaf].data_pages.into()
    }

    /// The claimed range, if it has bytes and lies before the footer.
    pub(crate) fn checked_range(&self, claim: ClaimedRange) -> Option<Range<u64>> {
        let start = u64::try_from(claim.offset?).ok()?;
        let end = start + u64::try_from(claim.len?).ok()?;
        if start < end && end <= self.footer.start { Some(start..end) } else { None }
    }

    /// Lets go of all in `fetched` but the bytes that came with the footer.
    pub(crate) fn reset_to_tail(&self, fetched: &mut Fetched) {
        let Footer { start, spare_tail, .. } = &self.footer;
        fetched.release_all();
        fetched.supply(start - spare_tail.len() as u64, spare_tail.clone());
    }
}
