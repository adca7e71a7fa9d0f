use std::ops::Range;

use pagehop_base::{Error, Result, SharedBytes};
use pagehop_page_reader::{Encoding, Page, PageHeader, PageKind};
use pagehop_row_ranges::GroupRow;

use crate::encodings::input::{cut_short, length_prefixed};
use crate::levels::{Levels, level_width};
use crate::{Leaf, Scratch};

/// A data page whose rows are known. It is decompressed when first needed, and once for all readers.
pub struct DataPage {
    page: Page,
    ordinal: usize,
    /// The rows that start in this page.
    rows: Range<GroupRow>,
    /// Whether it opens with the rest of the row before those.
    continues_row: bool,
    /// No row from this one on is expected to be read.
    horizon: GroupRow,
    body: Option<Body>,
}

/// The decompressed start of a page, in its parts.
struct Body {
    repetition: Levels,
    definition: Levels,
    values: SharedBytes,
    is_whole: bool,
}

/// A few bytes of levels could describe one row of any length, which no batch size would bound.
const MAX_LIST_ENTRIES: usize = 1 << 27;

/// Decompressed beyond a wanted row's share of the page, for the levels and for uneven values.
const MARGIN_SHARE: f64 = 0.03;
const MARGIN_BYTES: usize = 512;

impl DataPage {
    /// Takes the chunk's data page number `ordinal`, in which `first_row` is the next row to start.
    ///
    /// Rows of lists are counted from the levels: a V1 header has no row count, and old writers
    /// put a wrong one in V2 headers.
    pub fn new(
        page: Page,
        ordinal: usize,
        first_row: GroupRow,
        leaf: &Leaf,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        let header = *page.header();
        let (rows, horizon) = (first_row..first_row + header.entries as u64, GroupRow(u64::MAX));
        let mut page = Self { page, ordinal, rows, continues_row: false, horizon, body: None };
        if leaf.max_repetition > 0 && header.entries > 0 {
            if header.entries > MAX_LIST_ENTRIES {
                return Err(Error::limit(format!(
                    "the page exceeds the limit of {MAX_LIST_ENTRIES} list elements"
                )));
            }
            let (mut repetition, _) = page.levels(leaf)?;
            let mut count = |len| scratch.count_levels(&mut repetition, len, 1);
            let (first, rest) = (count(1)?, count(header.entries - 1)?);
            page.continues_row = first == 1;
            page.rows.end = first_row + (header.entries - first - rest) as u64;
        }
        if page.continues_row && first_row == GroupRow(0) {
            return Err(Error::corrupt("the column chunk begins in the middle of a row"));
        }
        Ok(page)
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

    /// Says that rows from `horizon` on will not be read, so decompression may stop short of them.
    /// If they are read after all, that costs time only.
    pub fn expect_no_rows_from(&mut self, horizon: GroupRow) {
        self.horizon = horizon;
    }

    /// Decompresses now what would otherwise wait until it is read.
    pub fn prepare(&mut self, leaf: &Leaf) -> Result<()> {
        self.body(leaf).map(drop)
    }

    /// The repetition and definition levels, from their start.
    pub(crate) fn levels(&mut self, leaf: &Leaf) -> Result<(Levels, Levels)> {
        if let PageKind::DataV2 { repetition_len, .. } = self.header().kind {
            return self.plain_levels(repetition_len, leaf);
        }
        self.body(leaf).map(|body| (body.repetition.clone(), body.definition.clone()))
    }

    /// The encoded values, perhaps only their start.
    pub(crate) fn values(&mut self, leaf: &Leaf) -> Result<&SharedBytes> {
        self.body(leaf).map(|body| &body.values)
    }

    /// Makes [`values`](Self::values) whole.
    pub(crate) fn decompress_rest(&mut self, leaf: &Leaf) -> Result<()> {
        if !self.body(leaf)?.is_whole {
            self.body = Some(self.decompress(usize::MAX, leaf)?);
        }
        Ok(())
    }

    fn body(&mut self, leaf: &Leaf) -> Result<&Body> {
        let body = match self.body.take() {
            Some(body) => body,
            None => match self.expected_len() {
                Some(len) => self.decompress(len, leaf).or_else(|_| self.decompress(usize::MAX, leaf))?,
                None => self.decompress(usize::MAX, leaf)?,
            },
        };
        Ok(self.body.insert(body))
    }

    /// A guess at the bytes that hold the rows before the horizon, if they are not the whole page.
    fn expected_len(&self) -> Option<usize> {
        let is_in_row_order = matches!(self.header().encoding, Encoding::Plain | Encoding::Dictionary);
        let share = self.horizon.0.saturating_sub(self.rows.start.0) as f64
            / (self.rows.end - self.rows.start) as f64;
        (is_in_row_order && share < 1.0 - 2.0 * MARGIN_SHARE)
            .then(|| (self.page.body_len() as f64 * (share + MARGIN_SHARE)) as usize + MARGIN_BYTES)
    }

    fn decompress(&self, at_least: usize, leaf: &Leaf) -> Result<Body> {
        let bytes = self.page.body(at_least)?;
        let mut at = 0;
        let mut section = |encoding, max| {
            let range = match encoding {
                _ if max == 0 => at..at,
                Encoding::Rle => length_prefixed(&bytes, &mut at)?,
                Encoding::BitPacked => at..at + (self.header().entries * level_width(max)).div_ceil(8),
                other => return Err(Error::unsupported(format!("encoding {other} for levels"))),
            };
            at = Some(range.end).filter(|&end| end <= bytes.len()).ok_or_else(cut_short)?;
            Levels::new(bytes.slice(range), encoding, max)
        };
        let (repetition, definition) = match self.header().kind {
            PageKind::DataV1 { repetition, definition } => {
                (section(repetition, leaf.max_repetition)?, section(definition, leaf.max_definition)?)
            }
            PageKind::DataV2 { repetition_len, .. } => self.plain_levels(repetition_len, leaf)?,
            _ => return Err(Error::corrupt("the page is not a data page")),
        };
        Ok(Body {
            repetition,
            definition,
            is_whole: bytes.len() == self.page.body_len(),
            values: bytes.slice_from(at),
        })
    }

    fn plain_levels(&self, repetition_len: usize, leaf: &Leaf) -> Result<(Levels, Levels)> {
        let bytes = self.page.plain_levels();
        Ok((
            Levels::new(bytes.slice(0..repetition_len), Encoding::Rle, leaf.max_repetition)?,
            Levels::new(bytes.slice_from(repetition_len), Encoding::Rle, leaf.max_definition)?,
        ))
    }
}
