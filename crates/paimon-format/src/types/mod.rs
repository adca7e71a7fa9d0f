//! Paimon's data types.

mod arrow;
mod display;
mod parse;
mod time;

use pagehop_predicate::Domain;

pub use arrow::FIELD_ID;
pub(crate) use parse::{parse_fields, strip_keyword};
pub(crate) use time::{
    NANOS_PER_DAY, NANOS_PER_MILLI, NANOS_PER_SECOND, floor_to, tick_nanos, time_unit, unit_nanos,
};

/// The length of `STRING` and `BYTES`.
pub(crate) const UNLIMITED: u32 = i32::MAX as u32;

/// A column, or a field of a `ROW`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Stays the same through renames, and is never used again.
    pub id: i32,
    /// The name in this version of the schema, and so in the files written under it.
    pub name: String,
    /// The type in this version of the schema.
    pub ty: Type,
}

/// A data type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    /// What the values are.
    pub kind: TypeKind,
    /// False for `NOT NULL`.
    pub nullable: bool,
}

/// A data type, nullability aside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypeKind {
    /// True or false.
    Boolean,
    /// An 8-bit integer.
    TinyInt,
    /// A 16-bit integer.
    SmallInt,
    /// A 32-bit integer.
    Int,
    /// A 64-bit integer.
    BigInt,
    /// A 32-bit float.
    Float,
    /// A 64-bit float.
    Double,
    /// A fixed-point number.
    Decimal {
        /// All digits, at most 38.
        precision: u8,
        /// Digits after the point.
        scale: u8,
    },
    /// Text of this many code points.
    Char(u32),
    /// Text of at most this many code points.
    VarChar(u32),
    /// This many bytes.
    Binary(u32),
    /// At most this many bytes.
    VarBinary(u32),
    /// Days since 1970.
    Date,
    /// A time of day with this precision. Milliseconds are stored, whatever the precision.
    Time(u8),
    /// A date and time.
    Timestamp {
        /// Digits after the seconds, at most 9.
        precision: u8,
        /// Whether it is an instant: `WITH LOCAL TIME ZONE`.
        is_zoned: bool,
    },
    /// A semi-structured value.
    Variant,
    /// Some paths into a variant, which no schema has but a scan may ask for. Each field is a variant, or more of these.
    VariantFields(Vec<Field>),
    /// Bytes that are stored apart from their row.
    Blob,
    /// So many elements.
    Vector(Box<Type>, u32),
    /// `GEOMETRY` or `GEOGRAPHY`, as spelled. The values are well-known binary.
    Geometry(String),
    /// A list.
    Array(Box<Type>),
    /// Elements, each with a count.
    Multiset(Box<Type>),
    /// Keys and their values.
    Map(Box<Type>, Box<Type>),
    /// A struct.
    Row(Vec<Field>),
    /// An unknown type, as spelled. Other columns can still be read.
    Unsupported(String),
}

impl From<TypeKind> for Type {
    /// The nullable type of this kind.
    fn from(kind: TypeKind) -> Self {
        Self { kind, nullable: true }
    }
}

impl Type {
    /// How predicates see this type. Ticks are those of its Arrow type.
    pub fn domain(&self) -> Domain {
        use TypeKind::*;
        match self.kind {
            Boolean => Domain::Boolean,
            TinyInt | SmallInt | Int | BigInt => Domain::Exact { scale: 0 },
            Decimal { scale, .. } => Domain::Exact { scale: scale as i8 },
            Float | Double => Domain::Float,
            Char(_) | VarChar(_) | Binary(_) | VarBinary(_) => Domain::Bytes,
            Date => Domain::Instant { nanos_per_tick: NANOS_PER_DAY as i64 },
            Time(_) => Domain::TimeOfDay { nanos_per_tick: NANOS_PER_MILLI as i64 },
            Timestamp { precision, .. } => Domain::Instant { nanos_per_tick: tick_nanos(precision) as i64 },
            Variant | VariantFields(_) | Blob | Vector(..) | Geometry(_) | Array(_) | Multiset(_)
            | Map(..) | Row(_) | Unsupported(_) => Domain::Unordered,
        }
    }

    /// Whether a predicate on this type gives the same answers on values stored as `older`, so that
    /// it may be tested against an older file's statistics, indexes and pages.
    pub fn compares_like(&self, older: &Self) -> bool {
        use TypeKind::*;
        match (&self.kind, &older.kind) {
            // Writers do not enforce lengths, so even a greater one may cut a value.
            (VarChar(UNLIMITED), Char(_) | VarChar(_)) | (VarBinary(UNLIMITED), Binary(_) | VarBinary(_)) => {
                true
            }
            (new, old) => match (new.integer_bits(), old.integer_bits()) {
                (Some(new), Some(old)) => new >= old,
                _ => new == old,
            },
        }
    }

    /// If the cast from `older` does nothing but cut values: how many bytes of each are sure to stay.
    pub fn cut_length(&self, older: &Self) -> Option<u32> {
        use TypeKind::*;
        match (&self.kind, &older.kind) {
            (VarChar(length), Char(_) | VarChar(_)) | (VarBinary(length), Binary(_) | VarBinary(_)) => {
                Some(*length)
            }
            _ => None,
        }
    }
}

impl TypeKind {
    pub(crate) fn is_nested(&self) -> bool {
        use TypeKind::*;
        matches!(self, Variant | VariantFields(_) | Vector(..) | Array(_) | Multiset(_) | Map(..) | Row(_))
    }

    /// Whether it is one of the types that a blob file can hold: a blob, or a list or map of them.
    pub fn holds_blobs(&self) -> bool {
        match self {
            Self::Array(inner) | Self::Map(_, inner) => inner.kind == Self::Blob,
            other => *other == Self::Blob,
        }
    }

    pub(crate) fn integer_bits(&self) -> Option<u32> {
        match self {
            Self::TinyInt => Some(8),
            Self::SmallInt => Some(16),
            Self::Int => Some(32),
            Self::BigInt => Some(64),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::ty;

    #[test]
    fn spellings_parse_to_their_usual_form() {
        for (spelling, usual) in [
            ("integer not null", "INT NOT NULL"),
            ("DOUBLE PRECISION", "DOUBLE"),
            ("NUMERIC", "DECIMAL(10, 0)"),
            ("DEC(38,38)", "DECIMAL(38, 38)"),
            ("VARCHAR(2147483647)", "STRING"),
            ("CHAR", "CHAR(1)"),
            ("TIME WITHOUT TIME ZONE", "TIME(0)"),
            ("TIMESTAMP", "TIMESTAMP(6)"),
            ("TIMESTAMP_LTZ(9) NOT NULL", "TIMESTAMP(9) WITH LOCAL TIME ZONE NOT NULL"),
        ] {
            assert_eq!(ty(spelling).to_string(), usual);
            assert_eq!(ty(usual), ty(spelling));
        }
    }

    #[test]
    fn unknown_types_are_refused_only_when_read() {
        let any = arrow_schema::DataType::Utf8;
        for spelling in ["SKETCH", "DECIMAL(39, 0)", "DECIMAL(2, 3)", "TIMESTAMP(10)", "INT(", "é"] {
            assert!(ty(spelling).to_arrow(&any, &any).unwrap_err().to_string().contains(spelling));
        }
    }

    #[test]
    fn only_widening_keeps_comparisons() {
        for (old, new) in [("INT", "BIGINT"), ("VARCHAR(3)", "STRING"), ("VARBINARY(3)", "BYTES")] {
            assert!(ty(new).compares_like(&ty(old)));
            assert!(!ty(old).compares_like(&ty(new)));
        }
        for (old, new) in [
            ("CHAR(3)", "CHAR(4)"),
            ("VARCHAR(3)", "VARCHAR(4)"),
            ("FLOAT", "DOUBLE"),
            ("TIMESTAMP(3)", "TIMESTAMP(6)"),
        ] {
            assert!(!ty(new).compares_like(&ty(old)));
        }
        assert!(ty("DATE").compares_like(&ty("DATE NOT NULL")));
    }
}
