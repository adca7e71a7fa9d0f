//! Types as Paimon spells them in SQL.

use std::fmt;

use super::{Field, Type, TypeKind, UNLIMITED};

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.nullable { "" } else { " NOT NULL" };
        write!(f, "{}{suffix}", self.kind)
    }
}

impl fmt::Display for TypeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::TinyInt => f.write_str("TINYINT"),
            Self::SmallInt => f.write_str("SMALLINT"),
            Self::Int => f.write_str("INT"),
            Self::BigInt => f.write_str("BIGINT"),
            Self::Float => f.write_str("FLOAT"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Decimal { precision, scale } => write!(f, "DECIMAL({precision}, {scale})"),
            Self::Char(length) => write!(f, "CHAR({length})"),
            Self::VarChar(UNLIMITED) => f.write_str("STRING"),
            Self::VarChar(length) => write!(f, "VARCHAR({length})"),
            Self::Binary(length) => write!(f, "BINARY({length})"),
            Self::VarBinary(UNLIMITED) => f.write_str("BYTES"),
            Self::VarBinary(length) => write!(f, "VARBINARY({length})"),
            Self::Date => f.write_str("DATE"),
            Self::Time(precision) => write!(f, "TIME({precision})"),
            Self::Timestamp { precision, is_zoned: false } => write!(f, "TIMESTAMP({precision})"),
            Self::Timestamp { precision, is_zoned: true } => {
                write!(f, "TIMESTAMP({precision}) WITH LOCAL TIME ZONE")
            }
            Self::Variant | Self::VariantFields(_) => f.write_str("VARIANT"),
            Self::Blob => f.write_str("BLOB"),
            Self::Vector(element, length) => write!(f, "VECTOR<{element}, {length}>"),
            Self::Geometry(spelling) | Self::Unsupported(spelling) => f.write_str(spelling),
            Self::Array(element) => write!(f, "ARRAY<{element}>"),
            Self::Multiset(element) => write!(f, "MULTISET<{element}>"),
            Self::Map(key, value) => write!(f, "MAP<{key}, {value}>"),
            Self::Row(fields) => {
                let spell = |field: &Field| format!("`{}` {}", field.name.replace('`', "``"), field.ty);
                write!(f, "ROW<{}>", fields.iter().map(spell).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
