//! `bsi`: each row's magnitude in bit slices, with one part for each sign.

use roaring::RoaringBitmap;

use super::bit_slices::BitSlices;
use super::check_version;
use super::query::{Encoding, IndexKey, IndexQuery};
use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) fn rows(mut body: Cursor, query: &IndexQuery) -> Result<RoaringBitmap> {
    let mut nulls = read_head(&mut body, query)?;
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

/// Gives all the file's rows.
fn read_head(body: &mut Cursor, query: &IndexQuery) -> Result<RoaringBitmap> {
    if let Encoding::Float | Encoding::Double | Encoding::Bytes = query.encoding {
        return Err(Error::corrupt("it cannot hold the column's type"));
    }
    check_version(body.u8()?)?;
    query.read_all_rows(body)
}

/// The whole index.
pub(super) struct Contents {
    positive: Option<SignPart>,
    negative: Option<SignPart>,
}

impl Contents {
    pub(super) fn read(mut body: Cursor, query: &IndexQuery) -> Result<Self> {
        read_head(&mut body, query)?;
        let positive = read_part(&mut body, query)?;
        let negative = read_part(&mut body, query)?;
        Ok(Self { positive, negative })
    }

    /// Whether it gives `row` this value, where `None` is null.
    pub(super) fn has(&self, row: u32, value: Option<IndexKey>) -> bool {
        let magnitude = |part: &Option<SignPart>| {
            let SignPart { base, slices } = part.as_ref()?;
            Some(base + i128::from(slices.number(row)?))
        };
        let indexed = magnitude(&self.positive).or_else(|| Some(-magnitude(&self.negative)?));
        match value {
            None => indexed.is_none(),
            Some(IndexKey::Number(number)) => indexed == Some(number.into()),
            Some(_) => false,
        }
    }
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
