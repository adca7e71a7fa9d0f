//! Comparing an index with the values of its column, row by row.

use super::query::{IndexKey, IndexQuery};
use super::{FileIndex, Index, Kind, bitmap, bloom, bsi, modified_utf8, range_bitmap};
use crate::cursor::Cursor;
use crate::{Error, Result, Type, Value};

/// One index of one column, decoded whole.
pub struct IndexCheck<'a> {
    kind: Kind,
    query: IndexQuery<'a>,
    contents: Contents<'a>,
}

enum Contents<'a> {
    /// It was never given a value.
    Empty,
    Bitmap(bitmap::Contents<'a>),
    Bloom(bloom::BloomFilter<'a>),
    Bsi(bsi::Contents),
    RangeBitmap(range_bitmap::Contents<'a>),
}

impl FileIndex {
    /// A check for each index that [`rows`](Self::rows) would use with these arguments.
    pub fn checks(&self, column: &str, ty: &Type, row_count: u64) -> Result<Vec<IndexCheck<'_>>> {
        let name = modified_utf8(column);
        let mut checks = Vec::new();
        for index in self.indexes.iter().filter(|index| index.column == name) {
            let Some(query) = IndexQuery::everything(ty, row_count) else { continue };
            let in_index = |error: Error| error.within(format_args!("{} index", index.kind.name()));
            let contents = self.contents(index, &query).map_err(in_index)?;
            checks.push(IndexCheck { kind: index.kind, query, contents });
        }
        Ok(checks)
    }

    fn contents(&self, index: &Index, query: &IndexQuery) -> Result<Contents<'_>> {
        let Some(body) = index.body.clone() else { return Ok(Contents::Empty) };
        let body = Cursor::new(&self.bytes[body]);
        Ok(match index.kind {
            Kind::Bitmap => Contents::Bitmap(bitmap::Contents::read(body, query)?),
            Kind::Bloom => Contents::Bloom(bloom::BloomFilter::read(body)?),
            Kind::Bsi => Contents::Bsi(bsi::Contents::read(body, query)?),
            Kind::RangeBitmap => Contents::RangeBitmap(range_bitmap::Contents::read(body, query)?),
        })
    }
}

impl IndexCheck<'_> {
    /// Fails if a search for the `value` that a physical row has would miss that row.
    pub fn check(&self, row: u64, value: Option<&Value>) -> Result<()> {
        let key = value.map(Value::key);
        let stored = key.as_ref().and_then(|key| self.query.encoding.stored(key));
        if u32::try_from(row).is_ok_and(|row| self.has(row, stored)) {
            return Ok(());
        }
        Err(Error::corrupt(format!("the {} file index lacks the value of row {row}", self.kind.name())))
    }

    fn has(&self, row: u32, value: Option<IndexKey>) -> bool {
        match &self.contents {
            Contents::Empty => value.is_none(),
            Contents::Bitmap(bitmap) => bitmap.has(row, value),
            Contents::Bloom(filter) => value.is_none_or(|value| filter.may_hold(value, self.query.encoding)),
            Contents::Bsi(bsi) => bsi.has(row, value),
            Contents::RangeBitmap(range_bitmap) => range_bitmap.has(row, value),
        }
    }
}
