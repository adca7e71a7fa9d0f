//! The Arrow type that each Paimon type is read as.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, Fields, TimeUnit};

use super::{Field, Type, TypeKind, time_unit};
use crate::{Error, Result};

/// The key of an Arrow field's metadata under which Parquet readers and writers have its id.
pub const FIELD_ID: &str = "PARQUET:field_id";

/// Java derives the ids of elements, keys and values from that of their field, around this number.
const NESTED_ID_BASE: i32 = i32::MAX / 4;
/// How many ids it sets aside for each field, one for each depth.
const NESTED_IDS_PER_FIELD: i32 = 1 << 10;

impl Field {
    /// `arrow`, which is this field in Arrow, with Java's ids at every depth, where Parquet writers look for them.
    pub fn with_ids(&self, arrow: &ArrowField) -> ArrowField {
        with_id(arrow, self.id, self.ty.with_ids(arrow.data_type(), self.id, 1))
    }

    /// This field in Arrow, where text has the type `text` and bytes have the type `binary`.
    pub fn to_arrow(&self, text: &DataType, binary: &DataType) -> Result<ArrowField> {
        let field = self.ty.arrow_field(&self.name, text, binary);
        field.map_err(|error| error.within(format_args!("column `{}`", self.name)))
    }
}

impl Type {
    /// `depth` counts the lists and maps between the field `id` and this type's children.
    fn with_ids(&self, arrow: &DataType, id: i32, depth: i32) -> DataType {
        let offset = id.wrapping_mul(NESTED_IDS_PER_FIELD).wrapping_add(depth);
        let child = |ty: &Self, field: &ArrowField, child_id| {
            with_id(field, child_id, ty.with_ids(field.data_type(), id, depth + 1))
        };
        let entries = |key: &Self, value: &Self, entry: &ArrowField| {
            let DataType::Struct(parts) = entry.data_type() else {
                unreachable!("a map's entries are structs")
            };
            let key = child(key, &parts[0], NESTED_ID_BASE.wrapping_sub(offset));
            map(key, child(value, &parts[1], NESTED_ID_BASE.wrapping_add(offset)))
        };
        match (&self.kind, arrow) {
            (TypeKind::Array(element), DataType::List(field)) => {
                DataType::List(Arc::new(child(element, field, NESTED_ID_BASE.wrapping_add(offset))))
            }
            (TypeKind::Vector(element, _), DataType::FixedSizeList(field, length)) => {
                let element = child(element, field, NESTED_ID_BASE.wrapping_add(offset));
                DataType::FixedSizeList(Arc::new(element), *length)
            }
            (TypeKind::Map(key, value), DataType::Map(entry, _)) => entries(key, value, entry),
            (TypeKind::Multiset(key), DataType::Map(entry, _)) => entries(key, &TypeKind::Int.into(), entry),
            (TypeKind::Row(fields), DataType::Struct(children)) => DataType::Struct(
                fields.iter().zip(children).map(|(field, arrow)| field.with_ids(arrow)).collect(),
            ),
            _ => arrow.clone(),
        }
    }

    fn arrow_field(&self, name: &str, text: &DataType, binary: &DataType) -> Result<ArrowField> {
        let field = ArrowField::new(name, self.to_arrow(text, binary)?, self.nullable);
        // The extension type does not allow a dictionary of values.
        let is_variant = self.kind == TypeKind::Variant && binary.is_binary();
        Ok(if is_variant { pagehop_variant::marked(field) } else { field })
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
            Binary(_) | VarBinary(_) | Blob | Geometry(_) => binary.clone(),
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
            Vector(element, length) => {
                DataType::FixedSizeList(Arc::new(child(element, "element")?), *length as i32)
            }
            Multiset(element) => {
                map(child(element, "key")?, ArrowField::new("value", DataType::Int32, false))
            }
            Map(key, value) => map(child(key, "key")?, child(value, "value")?),
            Row(fields) | VariantFields(fields) => DataType::Struct(
                fields.iter().map(|field| field.to_arrow(text, binary)).collect::<Result<Fields>>()?,
            ),
            Unsupported(spelling) => return Err(Error::unsupported(format_args!("the type {spelling}"))),
        })
    }
}

fn with_id(field: &ArrowField, id: i32, data_type: DataType) -> ArrowField {
    let metadata = HashMap::from([(FIELD_ID.to_owned(), id.to_string())]);
    ArrowField::new(field.name(), data_type, field.is_nullable()).with_metadata(metadata)
}

/// Neither Arrow nor Parquet has null keys, whatever the key's type allows.
fn map(key: ArrowField, value: ArrowField) -> DataType {
    let entry = DataType::Struct(vec![key.with_nullable(false), value].into());
    DataType::Map(Arc::new(ArrowField::new("key_value", entry, false)), false)
}
