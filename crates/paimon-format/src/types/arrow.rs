//! The Arrow type that each Paimon type is read as.

use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, Fields, TimeUnit};

use super::{Field, Type, TypeKind, time_unit};
use crate::{Error, Result};

impl Field {
    /// This field in Arrow, where text has the type `text` and bytes have the type `binary`.
    pub fn to_arrow(&self, text: &DataType, binary: &DataType) -> Result<ArrowField> {
        let field = self.ty.arrow_field(&self.name, text, binary);
        field.map_err(|error| error.within(format_args!("column `{}`", self.name)))
    }
}

impl Type {
    fn arrow_field(&self, name: &str, text: &DataType, binary: &DataType) -> Result<ArrowField> {
        Ok(ArrowField::new(name, self.to_arrow(text, binary)?, self.nullable))
    }

    /// This type in Arrow, where text has the type `text` and bytes have the type `binary`.
    pub fn to_arrow(&self, text: &DataType, binary: &DataType) -> Result<DataType> {
        use TypeKind::*;
        let child = |ty: &Self, name| ty.arrow_field(name, text, binary);
        Ok(match &self.kind {
            Boolean => DataType::Boolean,
            TinyInt => DataType::Int8,
            SmallInt => DataType::Int16,
            Int => DataType::Int32,
            BigInt => DataType::Int64,
            Float => DataType::Float32,
            Double => DataType::Float64,
            Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
            Char(_) | VarChar(_) => text.clone(),
            Binary(_) | VarBinary(_) | Geometry(_) => binary.clone(),
            Date => DataType::Date32,
            Time(_) => DataType::Time32(TimeUnit::Millisecond),
            Timestamp { precision, is_zoned } => {
                DataType::Timestamp(time_unit(*precision), is_zoned.then(|| "UTC".into()))
            }
            Variant => {
                let parts = ["value", "metadata"].map(|name| ArrowField::new(name, binary.clone(), false));
                DataType::Struct(parts.into_iter().collect())
            }
            Array(element) => DataType::List(Arc::new(child(element, "element")?)),
            Multiset(element) => {
                map(child(element, "key")?, ArrowField::new("value", DataType::Int32, false))
            }
            Map(key, value) => map(child(key, "key")?, child(value, "value")?),
            Row(fields) => DataType::Struct(
                fields.iter().map(|field| field.to_arrow(text, binary)).collect::<Result<Fields>>()?,
            ),
            Unsupported(spelling) => return Err(Error::unsupported(format_args!("the type {spelling}"))),
        })
    }
}

/// Neither Arrow nor Parquet has null keys, whatever the key's type allows.
fn map(key: ArrowField, value: ArrowField) -> DataType {
    let entry = DataType::Struct(vec![key.with_nullable(false), value].into());
    DataType::Map(Arc::new(ArrowField::new("key_value", entry, false)), false)
}
