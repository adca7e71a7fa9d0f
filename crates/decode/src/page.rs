//! A data page: which rows it holds, and its levels and values, decompressed on demand.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use pagehop_base::{Error, Result, SharedBytes};
use pagehop_page_reader::{Encoding, Page, PageHeader, PageKind, Paused};
use pagehop_row_ranges::GroupRow;

use crate::encodings::input::{cut_short, length_prefixed};
use crate::encodings::prefixed::PrefixLengths;
use crate::leaf::Leaf;
use crate::levels::{Levels, level_width};
use crate::limits::check_page_bytes;
use crate::scratch::Scratch;

/// A few bytes of levels could describe one row of any length, which no batch size would bound.
const MAX_LIST_ENTRIES: usize = 1 << 27;

/// Decompressed beyond a wanted row's share of the page, for the levels and for uneven values.
const MARGIN_SHARE: f64 = 0.03;
const MARGIN_BYTES: usize = 512;

/// A data page whose rows are known. It is decompressed when first needed, and once for all readers.
pub struct DataPage {
    page: Page,
    id: PageId,
    ordinal: usize,
    max_repetition: u8,
    max_definition: u8,
    /// The rows that start in this page.
    rows: Range<GroupRow>,
    /// Whether it opens with the rest of the row before those.
    continues_row: bool,
    /// No row from this one on is expected to be read.
    expected_end: GroupRow,
    body: Option<Body>,
    /// Where the decompression of `body` has stopped.
    paused: Paused,
}

/// Tells a page from every other, so that a position in one is never used in another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PageId(u64);

impl PageId {
    fn next() -> Self {
        /// Each thread takes ids so many at a time, since a shared counter would slow lookups down.
        const BLOCK: u64 = 1 << 16;
        static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
        thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });

        let mut id = NEXT.get();
        if id.is_multiple_of(BLOCK) {
            id = NEXT_BLOCK.fetch_add(BLOCK, Ordering::Relaxed);
        }
        NEXT.set(id + 1);
        Self(id)
    }
}

/// Both kinds of level, from their start.
#[derive(Clone)]
pub(crate) struct PageLevels {
    pub(crate) repetition: Levels,
    pub(crate) definition: Levels,
}

/// The decompressed start of a page, in its parts.
pub(crate) struct Body {
    levels: PageLevels,
    pub(crate) values: SharedBytes,
    /// Only for `DELTA_BYTE_ARRAY`, once [`DataPage::longest_prefix`] has been asked.
    pub(crate) prefixes: Option<PrefixLengths>,
    /// How much of the page this is, levels included.
    len: usize,
}

impl DataPage {
    /// Takes the chunk's data page number `ordinal`, in which `first_row` is the next row to start.
    pub fn new(
        page: Page,
        ordinal: usize,
        first_row: GroupRow,
        leaf: &Leaf,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        check_page_bytes(&page)?;
        let entries = page.header().entries;
        let mut page = Self {
            page,
            id: PageId::next(),
            ordinal,
            max_repetition: leaf.max_repetition,
            max_definition: leaf.max_definition,
            rows: first_row..first_row + entries as u64,
            continues_row: false,
            expected_end: GroupRow(u64::MAX),
            body: None,
            paused: Paused::default(),
        };
        if leaf.max_repetition > 0 && entries > 0 {
            page.count_rows_of_lists(scratch)?;
        }
        Ok(page)
    }

    /// Only the levels can be trusted: a V1 header has no row count, and old writers put a wrong
    /// one in V2 headers.
    fn count_rows_of_lists(&mut self, scratch: &mut Scratch) -> Result<()> {
        let entries = self.header().entries;
        if entries > MAX_LIST_ENTRIES {
            let cause = format!("the page exceeds the limit of {MAX_LIST_ENTRIES} list elements");
            return Err(Error::limit(cause));
        }
        // An entry whose repetition level is 1 or more goes on with a row.
        let mut repetition = self.levels()?.repetition;
        let first_repeats = scratch.count_levels(&mut repetition, 1, 1)?;
        let later_repeats = scratch.count_levels(&mut repetition, entries - 1, 1)?;
        self.continues_row = first_repeats == 1;
        self.rows.end = self.rows.start + (entries - first_repeats - later_repeats) as u64;
        if self.continues_row && self.rows.start == GroupRow(0) {
            return Err(Error::corrupt("the column chunk begins in the middle of a row"));
        }
        Ok(())
    }

    /// The page's header.
    pub fn header(&self) -> &PageHeader {
        self.page.header()
    }

    /// The page's position among the chunk's data pages.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// The rows that start in this page.
    pub fn rows(&self) -> Range<GroupRow> {
        self.rows.clone()
    }

    /// The rows that have entries in this page, which may include one that started earlier.
    pub fn rows_touched(&self) -> Range<GroupRow> {
        GroupRow(self.rows.start.0 - u64::from(self.continues_row))..self.rows.end
    }

    /// Whether the page's values are codes into the chunk's dictionary.
    pub fn is_coded(&self) -> bool {
        self.header().encoding == Encoding::Dictionary
    }

    /// The bytes that the page takes when it is decompressed.
    pub fn decompressed_len(&self) -> usize {
        self.page.body_len()
    }

    /// Says that rows from `end` on will not be read, so decompression may stop short of them.
    /// If they are read after all, that costs time only.
    pub fn expect_no_rows_from(&mut self, end: GroupRow) {
        self.expected_end = end;
    }

    /// Decompresses now what would otherwise wait until it is read.
    pub fn prepare(&mut self) -> Result<()> {
        self.body()?;
        Ok(())
    }

    /// Frees what has been decompressed. If the page is read again, that costs time only.
    pub fn release_decompressed(&mut self) {
        self.body = None;
        self.paused = Paused::default();
    }

    pub(crate) fn id(&self) -> PageId {
        self.id
    }

    /// Refuses a leaf for which the page would split into levels and values in another way.
    pub(crate) fn check_leaf(&self, leaf: &Leaf) -> Result<()> {
        if leaf.max_repetition != self.max_repetition || leaf.max_definition != self.max_definition {
            return Err(Error::invalid("the page belongs to a column with other levels"));
        }
        Ok(())
    }

    /// A V2 page has its levels uncompressed, so reading only them decompresses nothing.
    pub(crate) fn levels(&mut self) -> Result<PageLevels> {
        if let PageKind::DataV2 { repetition_len, .. } = self.header().kind {
            return self.v2_levels(repetition_len);
        }
        Ok(self.body()?.levels.clone())
    }

    /// The encoded values, perhaps only their start.
    pub(crate) fn values(&mut self) -> Result<&SharedBytes> {
        Ok(&self.body()?.values)
    }

    /// The most bytes that a value repeats from the one before, and that the page thus does not store.
    pub(crate) fn longest_prefix(&mut self, scratch: &mut Scratch) -> Result<usize> {
        if self.header().encoding != Encoding::DeltaByteArray {
            return Ok(0);
        }
        let entries = self.header().entries;
        let Body { values, prefixes, .. } = self.body()?;
        let read = || PrefixLengths::read(scratch.stretch.cpu, values, entries, &mut scratch.decoded);
        Ok(prefixes.get_or_insert_with(read).longest())
    }

    /// Makes [`values`](Self::values) at least `len` bytes long, or whole.
    pub(crate) fn need_values(&mut self, len: usize) -> Result<()> {
        let whole_len = self.page.body_len();
        let body = self.body()?;
        if body.values.len() < len && body.len < whole_len {
            let at_least = len.saturating_add(body.len - body.values.len());
            self.body = Some(self.decompress(at_least)?);
        }
        Ok(())
    }

    /// Adds to the [`values`](Self::values), for a decoder that cannot tell how many bytes it lacks. False if
    /// they are whole.
    pub(crate) fn decompress_more(&mut self) -> Result<bool> {
        let whole_len = self.page.body_len();
        let len = self.body()?.len;
        if len == whole_len {
            return Ok(false);
        }
        // The decoder starts over each time, so the steps are few.
        self.body = Some(self.decompress(len + whole_len.div_ceil(4))?);
        Ok(true)
    }

    pub(crate) fn body(&mut self) -> Result<&mut Body> {
        if self.body.is_none() {
            self.body = Some(self.decompress_expected()?);
        }
        Ok(self.body.as_mut().expect("it was just filled"))
    }

    fn decompress_expected(&mut self) -> Result<Body> {
        let Some(len) = self.expected_len() else { return self.decompress(usize::MAX) };
        match self.decompress(len) {
            // A part that ends within the levels is only a bad guess.
            Err(error) if error.is_cut_short() => self.decompress(usize::MAX),
            outcome => outcome,
        }
    }

    /// A guess at the bytes that hold the expected rows, if they are not the whole page.
    fn expected_len(&self) -> Option<usize> {
        let is_in_row_order = matches!(self.header().encoding, Encoding::Plain | Encoding::Dictionary);
        let expected_rows = self.expected_end.0.saturating_sub(self.rows.start.0);
        let share = expected_rows as f64 / (self.rows.end - self.rows.start) as f64;
        if is_in_row_order && share < 1.0 - 2.0 * MARGIN_SHARE {
            Some((self.page.body_len() as f64 * (share + MARGIN_SHARE)) as usize + MARGIN_BYTES)
        } else {
            None
        }
    }

    fn decompress(&mut self, at_least: usize) -> Result<Body> {
        let bytes = self.page.resume_body(at_least, &mut self.paused)?;
        let mut at = 0;
        let levels = match self.header().kind {
            PageKind::DataV1 { repetition, definition } => PageLevels {
                repetition: self.v1_levels(&bytes, &mut at, repetition, self.max_repetition)?,
                definition: self.v1_levels(&bytes, &mut at, definition, self.max_definition)?,
            },
            PageKind::DataV2 { repetition_len, .. } => self.v2_levels(repetition_len)?,
            _ => return Err(Error::corrupt("the page is not a data page")),
        };
        Ok(Body { levels, values: bytes.slice_from(at), prefixes: None, len: bytes.len() })
    }

    /// The levels up to `max` that lie at `at`, which moves past them.
    fn v1_levels(&self, body: &SharedBytes, at: &mut usize, encoding: Encoding, max: u8) -> Result<Levels> {
        let range = match encoding {
            _ if max == 0 => *at..*at,
            Encoding::Rle => length_prefixed(body, at)?,
            Encoding::BitPacked => *at..*at + (self.header().entries * level_width(max)).div_ceil(8),
            other => return Err(Error::unsupported(format!("encoding {other} for levels"))),
        };
        if range.end > body.len() {
            return Err(cut_short());
        }
        *at = range.end;
        Levels::new(body.slice(range), encoding, max)
    }

    fn v2_levels(&self, repetition_len: usize) -> Result<PageLevels> {
        let bytes = self.page.plain_levels();
        Ok(PageLevels {
            repetition: Levels::new(bytes.slice(0..repetition_len), Encoding::Rle, self.max_repetition)?,
            definition: Levels::new(bytes.slice_from(repetition_len), Encoding::Rle, self.max_definition)?,
        })
    }
}
