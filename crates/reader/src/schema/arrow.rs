//! The Arrow schema that `parquet` gives, refined by the file's embedded one where that is sound.

use std::slice;
use std::sync::Arc;

use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, validate_decimal_precision_and_scale,
};
use arrow_schema::{DataType, Fields, Schema, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{self, LogicalType};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, SchemaDescriptor};

use super::normalise::normalise;

/// Even a null takes a fixed-size list's length in memory, so a longer one is read as a plain list.
const MAX_FIXED_LIST_LEN: i32 = 1 << 20;

pub(super) fn arrow_schema(stored: &SchemaDescriptor, mut key_values: Vec<KeyValue>) -> Result<Schema> {
    let root = stored.root_schema_ptr();
    let normalised_root = normalise(&root)?;
    let normalised = (!Arc::ptr_eq(&root, &normalised_root)).then(|| SchemaDescriptor::new(normalised_root));
    let schema = normalised.as_ref().unwrap_or(stored);

    let Ok(refined) = parquet_to_arrow_schema(schema, Some(&key_values)) else {
        // An embedded schema only refines types, so one that is broken or does not fit is ignored.
        key_values.retain(|entry| entry.key != ARROW_SCHEMA_META_KEY);
        return parquet_to_arrow_schema(schema, Some(&key_values));
    };
    let leaves = &mut schema.columns().iter();
    let soundness: Vec<bool> =
        refined.fields().iter().map(|field| is_sound(field.data_type(), leaves)).collect();
    if !soundness.contains(&false) {
        return Ok(refined);
    }
    let plain = parquet_to_arrow_schema(schema, None)?;
    let choices = refined.fields().iter().zip(plain.fields()).zip(soundness);
    let fields: Fields =
        choices.map(|((refined, plain), is_sound)| if is_sound { refined } else { plain }).cloned().collect();
    Ok(Schema::new_with_metadata(fields, refined.metadata().clone()))
}

/// Whether a type is valid, and means by its values what its leaves do. It takes those from `leaves`.
fn is_sound(data_type: &DataType, leaves: &mut slice::Iter<ColumnDescPtr>) -> bool {
    use DataType::*;
    match data_type {
        Struct(fields) => {
            // No early exit, since each field must take its leaves.
            let mut are_all_sound = true;
            for field in fields {
                are_all_sound &= is_sound(field.data_type(), leaves);
            }
            are_all_sound
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | Map(item, _) => {
            is_sound(item.data_type(), leaves)
        }
        FixedSizeList(item, len) => {
            is_sound(item.data_type(), leaves) && (0..=MAX_FIXED_LIST_LEN).contains(len)
        }
        Dictionary(keys, values) => {
            is_sound(values, leaves) && keys.is_dictionary_key_type() && !matches!(**values, Dictionary(..))
        }
        _ => leaves.next().is_some_and(|leaf| is_sound_leaf(data_type, leaf)),
    }
}

fn is_sound_leaf(data_type: &DataType, leaf: &ColumnDescriptor) -> bool {
    use DataType::*;
    let (validity, scale) = match *data_type {
        Decimal32(precision, scale) => {
            (validate_decimal_precision_and_scale::<Decimal32Type>(precision, scale), scale)
        }
        Decimal64(precision, scale) => {
            (validate_decimal_precision_and_scale::<Decimal64Type>(precision, scale), scale)
        }
        Decimal128(precision, scale) => {
            (validate_decimal_precision_and_scale::<Decimal128Type>(precision, scale), scale)
        }
        Decimal256(precision, scale) => {
            (validate_decimal_precision_and_scale::<Decimal256Type>(precision, scale), scale)
        }
        Time32(unit) => return matches!(unit, TimeUnit::Second | TimeUnit::Millisecond),
        Time64(unit) => return matches!(unit, TimeUnit::Microsecond | TimeUnit::Nanosecond),
        // `parquet` lets nanoseconds take any unit, which is right only for INT96.
        Timestamp(unit, _) => {
            let stores_nanos = matches!(
                leaf.logical_type_ref(),
                Some(LogicalType::Timestamp(stored)) if stored.unit == basic::TimeUnit::NANOS
            );
            return !stores_nanos || unit == TimeUnit::Nanosecond;
        }
        _ => return true,
    };
    validity.is_ok() && i32::from(scale) == leaf.type_scale()
}
