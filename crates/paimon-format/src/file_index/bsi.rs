//! `bsi`: each row's magnitude in bit slices, with one part for each sign.

use roaring::RoaringBitmap;

use super::bit_slices::BitSlices;
use super::check_version;
use super::query::{Encoding, IndexQuery};
use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) fn rows(mut body: Cursor, query: &IndexQuery) -> Result<RoaringBitmap> {
    if let Encoding::Float | Encoding::Double | Encoding::Bytes = query.encoding {
        return Err(Error::corrupt("it cannot hold the column's type"));
    }
    check_version(body.u8()?)?;
    let mut nulls = query.read_all_rows(&mut body)?;
    let mut selected = RoaringBitmap::new();
    // The part for negative numbers comes second, and its magnitudes rise as the numbers fall.
    let positive: Vec<_> = query.numbers().collect();
    let negative: Vec<_> = query.numbers().rev().map(|span| (1 - span.end)..(1 - span.start)).collect();
    for magnitudes in [positive, negative] {
        let Some(SignPart { base, slices }) = read_part(&mut body, query)? else { continue };
        let spans: Vec<_> = magnitudes.iter().map(|span| (span.start - base)..(span.end - base)).collect();
        selected |= slices.select(&spans);
        nulls -= slices.rows;
    }
    Ok(if query.wants_null { selected | nulls } else { selected })
}

/// The rows of one sign.
struct SignPart {
    /// The magnitude that the slices count from.
    base: i128,
    slices: BitSlices,
}

fn read_part(body: &mut Cursor, query: &IndexQuery) -> Result<Option<SignPart>> {
    let is_present = body.u8()? != 0;
    if !is_present {
        return Ok(None);
    }
    check_version(body.u8()?)?;
    let min = body.i64()?;
    let _max = body.i64()?;
    let rows = query.check_rows(body.bitmap()?)?;
    let slice_count = body.size()?;
    let slices = BitSlices::read(rows, slice_count, || body.bitmap())?;
    Ok(Some(SignPart { base: min.into(), slices }))
}
