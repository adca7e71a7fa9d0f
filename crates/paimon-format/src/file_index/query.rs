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

/// A stored value's place in its column's order, or one of that order's two ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place<'a> {
    Least,
    /// An integer, or the rank of a float, which both zeros share.
    Number(i64),
    Bytes(&'a [u8]),
    Greatest,
}

pub(super) struct Query<'a> {
    pub(super) encoding: Encoding,
    /// The stored values whose rows may pass. None is empty, and they rise without overlapping.
    pub(super) spans: Vec<Range<Place<'a>>>,
    /// Whether null passes.
    pub(super) null: bool,
    row_count: u64,
}

impl<'a> Query<'a> {
    /// `None` for a type that no index supports.
    pub(super) fn new<C>(ty: &Type, test: &'a Test<C>, row_count: u64) -> Option<Self> {
        let encoding = Encoding::of(&ty.kind)?;
        let opening = test.values.starts_inside().then_some(None);
        let mut edges = opening.into_iter().chain(test.values.edges().iter().map(Some));
        let mut spans: Vec<Range<Place>> = Vec::new();
        while let Some(start) = edges.next() {
            let start = start.map_or(Some(Place::Least), |key| encoding.place(key, false))?;
            let end =
                edges.next().flatten().map_or(Some(Place::Greatest), |key| encoding.place(key, true))?;
            match spans.last_mut() {
                Some(last) if last.end >= start => last.end = end,
                _ if start < end => spans.push(start..end),
                _ => {}
            }
        }
        Some(Self { encoding, spans, null: test.null, row_count })
    }

    /// The query for exactly the other rows, unless a stored value stands for several real ones.
    pub(super) fn opposite(&self) -> Option<Self> {
        if self.encoding == Encoding::Micros {
            return None;
        }
        let starts = [Place::Least].into_iter().chain(self.spans.iter().map(|span| span.end));
        let ends = self.spans.iter().map(|span| span.start).chain([Place::Greatest]);
        let spans = starts.zip(ends).map(|(start, end)| start..end).filter(|span| !span.is_empty());
        Some(Self { spans: spans.collect(), null: !self.null, ..*self })
    }

    pub(super) fn wants(&self, value: Place) -> bool {
        self.wants_any(value, value)
    }

    /// Whether some value from `first` to `last`, inclusive, is wanted.
    pub(super) fn wants_any(&self, first: Place, last: Place) -> bool {
        self.first_span_past(first).is_some_and(|span| span.start <= last)
    }

    /// True only if every value from `first` to `last`, inclusive, is wanted.
    pub(super) fn wants_all(&self, first: Place, last: Place) -> bool {
        self.first_span_past(first).is_some_and(|span| span.start <= first && last < span.end)
    }

    fn first_span_past(&self, value: Place) -> Option<&Range<Place<'a>>> {
        self.spans.get(self.spans.partition_point(|span| span.end <= value))
    }

    /// The spans of a column that is stored as numbers.
    pub(super) fn numbers(&self) -> impl DoubleEndedIterator<Item = Range<i128>> + Clone {
        let number = |place| match place {
            Place::Least => i128::from(i64::MIN),
            Place::Number(number) => i128::from(number),
            Place::Bytes(_) | Place::Greatest => i128::from(i64::MAX) + 1,
        };
        self.spans.iter().map(move |span| number(span.start)..number(span.end))
    }

    /// Reads an index's row count, which must be the file's, and gives that many rows.
    pub(super) fn read_all_rows(&self, body: &mut Cursor) -> Result<RoaringBitmap> {
        let (indexed, expected) = (body.size()?, self.row_count);
        if indexed as u64 != expected {
            return Err(Error::corrupt(format!("it covers {indexed} rows, but the file has {expected}")));
        }
        let mut rows = RoaringBitmap::new();
        rows.insert_range(0..indexed as u32);
        Ok(rows)
    }

    pub(super) fn check_rows(&self, rows: RoaringBitmap) -> Result<RoaringBitmap> {
        match rows.max().filter(|last| u64::from(*last) >= self.row_count) {
            Some(last) => Err(Error::corrupt(format!("it names row {last} of {}", self.row_count))),
            None => Ok(rows),
        }
    }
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

    /// Where a span starts or ends, rounded outwards. `None` for a key of the wrong kind.
    fn place(self, key: &Key, is_end: bool) -> Option<Place<'_>> {
        let number = match (key, self == Self::Bytes) {
            (Key::Bytes(bytes), true) => return Some(Place::Bytes(bytes)),
            (Key::Int(number), false) => number,
            _ => return None,
        };
        let beyond = if number.is_negative() { Place::Least } else { Place::Greatest };
        let stored = number.to_i128().map(|number| match self {
            Self::Micros => number.div_euclid(1000) + i128::from(is_end && number % 1000 != 0),
            _ => number,
        });
        Some(stored.and_then(|number| number.try_into().ok()).map_or(beyond, Place::Number))
    }

    pub(super) fn read<'a>(self, input: &mut Cursor<'a>) -> Result<Place<'a>> {
        Ok(Place::Number(match self {
            Self::Int8 => i8::from_be_bytes(input.array()?).into(),
            Self::Int16 => i16::from_be_bytes(input.array()?).into(),
            Self::Int32 => input.i32()?.into(),
            Self::Int64 | Self::Micros => input.i64()?,
            Self::Float => float_rank(f32::from_be_bytes(input.array()?).into()),
            Self::Double => float_rank(f64::from_be_bytes(input.array()?)),
            Self::Bytes => return Ok(Place::Bytes(input.sized_section()?.rest())),
        }))
    }
}
