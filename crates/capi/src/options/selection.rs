//! The options that choose a file's rows by their positions.

use std::ops::Range;

use pagehop::roaring::RoaringTreemap;
use pagehop::{Deletes, Error, Result};

use super::{PagehopOptions, change};
use crate::arguments::{PagehopBytes, slice};
use crate::error::PagehopError;

/// From `start` up to `end`, which is left out. This struct never grows.
#[repr(C)]
pub struct PagehopRange {
    start: u64,
    end: u64,
}

impl PagehopRange {
    fn read(&self) -> Result<Range<u64>> {
        if self.end < self.start {
            return Err(Error::invalid(format!("a range from {} cannot end at {}", self.start, self.end)));
        }
        Ok(self.start..self.end)
    }
}

/// For a file: returns only the rows at these positions. Ranges may overlap, come in any order, and reach past
/// the end.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_options_set_rows(
    options: Option<&mut PagehopOptions>,
    ranges: *const PagehopRange,
    range_count: usize,
) -> Option<Box<PagehopError>> {
    change(options, |scan| {
        // SAFETY: the header's rule for arrays.
        let ranges = unsafe { slice(ranges, range_count, "`ranges`") }?;
        let ranges: Vec<_> = ranges.iter().map(PagehopRange::read).collect::<Result<_>>()?;
        Ok(scan.rows(ranges))
    })
}

/// For a file: returns only the row groups whose middle lies within these bytes, as Spark and Hive divide it.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_byte_range(
    options: Option<&mut PagehopOptions>,
    bytes: PagehopRange,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.byte_range(bytes.read()?)))
}

/// For a file: leaves out the rows at these positions, in any order, along with any given before.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_options_add_deleted_positions(
    options: Option<&mut PagehopOptions>,
    positions: *const u64,
    position_count: usize,
) -> Option<Box<PagehopError>> {
    change(options, |scan| {
        // SAFETY: the header's rule for arrays.
        let positions = unsafe { slice(positions, position_count, "`positions`") }?;
        Ok(scan.add_deletes(RoaringTreemap::from_iter(positions)))
    })
}

/// For a file: leaves out the rows in a bitmap of Roaring's portable format, 32-bit or 64-bit, along with any
/// given before.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_add_deleted_bitmap(
    options: Option<&mut PagehopOptions>,
    bitmap: PagehopBytes,
) -> Option<Box<PagehopError>> {
    change(options, |scan| match Deletes::from_portable(bitmap.read("`bitmap`")?) {
        Ok(deletes) => Ok(scan.add_deletes(deletes)),
        Err(error) => Err(Error::invalid(format!("`bitmap` is no portable Roaring bitmap: {error}"))),
    })
}
