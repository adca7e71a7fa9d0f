//! `bsi`: each row's magnitude in bit slices, with one part for each sign.

use roaring::RoaringBitmap;

use super::bit_slices::BitSlices;
use super::check_version;
use super::query::{Encoding, Query};
use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) fn rows(mut body: Cursor, query: &Query) -> Result<RoaringBitmap> {
    if let Encoding::Float | Encoding::Double | Encoding::Bytes = query.encoding {
        return Err(Error::corrupt("it cannot hold the column's type"));
    }
    check_version(body.u8()?)?;
    let mut nulls = query.read_all_rows(&mut body)?;
    let mut selected = RoaringBitmap::new();
    let negated = query.numbers().rev().map(|span| 1 - span.end..1 - span.start);
    for magnitudes in [query.numbers().collect::<Vec<_>>(), negated.collect()] {
        if let Some((base, part)) = read_part(&mut body, query)? {
            let spans: Vec<_> = magnitudes.iter().map(|span| span.start - base..span.end - base).collect();
            selected |= part.select(&spans);
            nulls -= part.rows;
        }
    }
    Ok(if query.null { selected | nulls } else { selected })
}

/// The magnitude that the slices count from, and the slices.
fn read_part(body: &mut Cursor, query: &Query) -> Result<Option<(i128, BitSlices)>> {
    if body.u8()? == 0 {
        return Ok(None);
    }
    check_version(body.u8()?)?;
    let (min, _max) = (body.i64()?, body.i64()?);
    let (rows, slice_count) = (query.check_rows(body.bitmap()?)?, body.size()?);
    Ok(Some((min.into(), BitSlices::read(rows, slice_count, || body.bitmap())?)))
}
