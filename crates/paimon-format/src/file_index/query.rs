//! A test, restated in the values that indexes store.

use std::ops::Range;

use pagehop_predicate::{Key, Test, float_rank};
use roaring::RoaringBitmap;

use crate::cursor::Cursor;
use crate::{Error, Result, Type, TypeKind};

/// How indexes store the values of a type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Int8,
    Int16,
    Int32,
    Int64,
    /// Nanoseconds, rounded down to microseconds.
    Micros,
    Float,
    Double,
    Bytes,
}

/// A stored value in a form that compares in its column's order, or one of that order's two ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum IndexKey<'a> {
    Least,
    /// An integer, or the rank of a float, which both zeros share.
    Number(i64),
    Bytes(&'a [u8]),
    Greatest,
}

/// The rows that an index is asked for.
pub(super) struct IndexQuery<'a> {
    pub(super) encoding: Encoding,
    /// The stored values whose rows may pass. None is empty, and they rise without overlapping.
    pub(super) spans: Vec<Range<IndexKey<'a>>>,
    pub(super) wants_null: bool,
    row_count: u64,
}

impl<'a> IndexQuery<'a> {
    /// `None` for a type that no index supports.
    pub(super) fn new<C>(ty: &Type, test: &'a Test<C>, row_count: u64) -> Option<Self> {
        let encoding = Encoding::of(&ty.kind)?;
        // The edges of a set of values alternate between the starts and the ends of its spans.
        let mut edges = test.values.edges().iter();
        let mut is_inside_from_least = test.values.starts_inside();
        let mut spans: Vec<Range<IndexKey>> = Vec::new();
        loop {
            let start = if is_inside_from_least {
                is_inside_from_least = false;
                IndexKey::Least
            } else {
                let Some(edge) = edges.next() else { break };
                encoding.index_key(edge, Rounding::Down)?
            };
            let end = match edges.next() {
                Some(edge) => encoding.index_key(edge, Rounding::Up)?,
                None => IndexKey::Greatest,
            };
            match spans.last_mut() {
                // Rounding outwards may make neighbours meet.
                Some(last) if last.end >= start => last.end = end,
                _ if start < end => spans.push(start..end),
                _ => {}
            }
        }
        Some(Self { encoding, spans, wants_null: test.null, row_count })
    }

    /// The query for all rows. `None` for a type that no index supports.
    pub(super) fn everything(ty: &Type, row_count: u64) -> Option<Self> {
        let spans = vec![IndexKey::Least..IndexKey::Greatest];
        Some(Self { encoding: Encoding::of(&ty.kind)?, spans, wants_null: true, row_count })
    }

    /// The query for exactly the other rows, unless a stored value stands for several real ones.
    pub(super) fn opposite(&self) -> Option<Self> {
        if self.encoding == Encoding::Micros {
            return None;
        }
        let starts = [IndexKey::Least].into_iter().chain(self.spans.iter().map(|span| span.end));
        let ends = self.spans.iter().map(|span| span.start).chain([IndexKey::Greatest]);
        let spans = starts.zip(ends).map(|(start, end)| start..end).filter(|span| !span.is_empty());
        Some(Self { spans: spans.collect(), wants_null: !self.wants_null, ..*self })
    }

    pub(super) fn wants(&self, value: IndexKey) -> bool {
        self.wants_any(value, value)
    }

    /// Whether some value from `first` to `last`, inclusive, is wanted.
    pub(super) fn wants_any(&self, first: IndexKey, last: IndexKey) -> bool {
        self.first_span_past(first).is_some_and(|span| span.start <= last)
    }

    /// True only if every value from `first` to `last`, inclusive, is wanted.
    pub(super) fn wants_all(&self, first: IndexKey, last: IndexKey) -> bool {
        self.first_span_past(first).is_some_and(|span| span.start <= first && last < span.end)
    }

    /// The first span that ends after `value`.
    fn first_span_past(&self, value: IndexKey) -> Option<&Range<IndexKey<'a>>> {
        self.spans.get(self.spans.partition_point(|span| span.end <= value))
    }

    /// The spans of a column that is stored as numbers.
    pub(super) fn numbers(&self) -> impl DoubleEndedIterator<Item = Range<i128>> + Clone {
        let number = |key| match key {
            IndexKey::Least => i128::from(i64::MIN),
            IndexKey::Number(number) => i128::from(number),
            IndexKey::Bytes(_) | IndexKey::Greatest => i128::from(i64::MAX) + 1,
        };
        self.spans.iter().map(move |span| number(span.start)..number(span.end))
    }

    /// Reads an index's row count, which must be the file's, and gives that many rows.
    pub(super) fn read_all_rows(&self, body: &mut Cursor) -> Result<RoaringBitmap> {
        let indexed = body.size()?;
        let expected = self.row_count;
        if indexed as u64 != expected {
            return Err(Error::corrupt(format!("it covers {indexed} rows, but the file has {expected}")));
        }
        let mut rows = RoaringBitmap::new();
        rows.insert_range(0..indexed as u32);
        Ok(rows)
    }

    /// Passes `rows` on, unless one lies beyond the file's end.
    pub(super) fn check_rows(&self, rows: RoaringBitmap) -> Result<RoaringBitmap> {
        if let Some(last) = rows.max()
            && u64::from(last) >= self.row_count
        {
            return Err(Error::corrupt(format!("it names row {last} of {}", self.row_count)));
        }
        Ok(rows)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rounding {
    Down,
    Up,
}

impl Encoding {
    fn of(kind: &TypeKind) -> Option<Self> {
        use TypeKind::*;
        Some(match kind {
            Boolean | TinyInt => Self::Int8,
            SmallInt => Self::Int16,
            Int | Date | Time(_) => Self::Int32,
            BigInt | Decimal { precision: ..=18, .. } | Timestamp { precision: ..=6, .. } => Self::Int64,
            Timestamp { .. } => Self::Micros,
            Float => Self::Float,
            Double => Self::Double,
            Char(_) | VarChar(_) | Binary(_) | VarBinary(_) => Self::Bytes,
            _ => return None,
        })
    }

    /// A column's value as an index stores it. `None` for a key of the wrong kind.
    pub(super) fn stored(self, key: &Key) -> Option<IndexKey<'_>> {
        self.index_key(key, Rounding::Down)
    }

    /// The edge of a span as an index would store it. `None` for a key of the wrong kind.
    fn index_key(self, key: &Key, rounding: Rounding) -> Option<IndexKey<'_>> {
        let number = match key {
            Key::Bytes(bytes) if self == Self::Bytes => return Some(IndexKey::Bytes(bytes)),
            Key::Int(number) if self != Self::Bytes => number,
            _ => return None,
        };
        let out_of_range = if number.is_negative() { IndexKey::Least } else { IndexKey::Greatest };
        let Some(mut stored) = number.to_i128() else { return Some(out_of_range) };
        if self == Self::Micros {
            let rounds_up = rounding == Rounding::Up && stored % 1000 != 0;
            stored = stored.div_euclid(1000) + i128::from(rounds_up);
        }
        Some(stored.try_into().map_or(out_of_range, IndexKey::Number))
    }

    pub(super) fn read<'a>(self, input: &mut Cursor<'a>) -> Result<IndexKey<'a>> {
        Ok(IndexKey::Number(match self {
            Self::Int8 => i8::from_be_bytes(input.array()?).into(),
            Self::Int16 => i16::from_be_bytes(input.array()?).into(),
            Self::Int32 => input.i32()?.into(),
            Self::Int64 | Self::Micros => input.i64()?,
            Self::Float => float_rank(f32::from_be_bytes(input.array()?).into()),
            Self::Double => float_rank(f64::from_be_bytes(input.array()?)),
            Self::Bytes => return Ok(IndexKey::Bytes(input.sized_section()?.rest())),
        }))
    }
}
