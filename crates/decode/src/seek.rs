//! Places within a page at which a reader can start, so that one row costs the same wherever it lies.

use std::sync::OnceLock;

use pagehop_base::Result;

use crate::encodings::decoder::{Bookmark, Decoder};
use crate::leaf::Leaf;
use crate::levels::Position;
use crate::page::DataPage;
use crate::scratch::Scratch;

/// A lookup skips half this many rows on average. For strings, that takes about as long as the rest of its work.
pub(crate) const ROWS_PER_SEEK_POINT: usize = 256;

/// The seek points of one page that is decompressed whole. They are found when first needed.
#[derive(Default)]
pub struct SeekTable(pub(crate) OnceLock<Vec<SeekPoint>>);

/// The state of a reader before one of the page's rows, outside any list.
#[derive(Clone, Copy)]
pub(crate) struct SeekPoint {
    pub(crate) definition: Position,
    /// How many values the rows before it have.
    pub(crate) values_passed: usize,
    pub(crate) values: Bookmark,
}

impl SeekTable {
    /// The most memory that the table of a page with so many `entries` takes.
    pub fn max_memory_len(entries: usize) -> usize {
        entries / ROWS_PER_SEEK_POINT * size_of::<SeekPoint>()
    }
}

/// The points after the page's start. There are none within lists, or in the delta encodings.
pub(crate) fn find_seek_points(
    page: &mut DataPage,
    leaf: &Leaf,
    scratch: &mut Scratch,
) -> Result<Vec<SeekPoint>> {
    if leaf.max_repetition > 0 {
        return Ok(Vec::new());
    }
    let encoding = page.header().encoding;
    let count = page.header().entries / ROWS_PER_SEEK_POINT;
    let mut definition = page.levels()?.definition;
    let data = page.values()?;
    let mut decoder = Decoder::new(scratch.stretch.cpu, encoding, leaf.physical, data, None)?;
    let mut values_passed = 0;
    let mut points = Vec::new();
    for _ in 0..count {
        values_passed += scratch.count_levels(&mut definition, ROWS_PER_SEEK_POINT, leaf.max_definition)?;
        decoder.skip_to(data, values_passed, &mut scratch.decoded)?;
        let Some(values) = decoder.bookmark() else { break };
        points.push(SeekPoint { definition: definition.position(), values_passed, values });
    }
    points.shrink_to_fit();
    Ok(points)
}
