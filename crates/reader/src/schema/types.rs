//! The types that a leaf is decoded to, returned as and compared in.

use arrow_cast::can_cast_types;
use arrow_schema::{DataType, IntervalUnit};
use pagehop_base::{ArrowTypes, Result, Strings};
use pagehop_decode::{Calendar, Leaf, Physical};
use pagehop_predicate::Domain;
use parquet::basic::{LogicalType, Type};
use parquet::schema::types::ColumnDescriptor;

use crate::FileMetadata;

/// One of the file's leaves, as a scan reads it.
#[derive(Clone, Debug)]
pub(crate) struct LeafColumn {
    /// Its position among the file's leaves.
    pub(crate) index: usize,
    /// With dots, for messages.
    pub(crate) path: String,
    /// How it is stored, and what it is decoded to.
    pub(crate) leaf: Leaf,
    /// What the caller gets. If the decoded type differs, the array is cast.
    pub(crate) returned: DataType,
    pub(crate) domain: Domain,
}

impl LeafColumn {
    pub(crate) fn new(file: &FileMetadata, index: usize, types: ArrowTypes) -> Result<Self> {
        let descriptor = &file.leaves()[index];
        let path = descriptor.path().string();
        let physical = physical(descriptor);
        let (keys, given) = match file.schema.leaf_fields[index].data_type() {
            DataType::Dictionary(keys, values) => (Some((**keys).clone()), &**values),
            given if types.strings == Strings::Dictionary && is_string(given) => {
                (Some(DataType::Int32), given)
            }
            given => (None, given),
        };
        let as_views = keys.is_none() && types.strings == Strings::View;
        let values = value_type(given, physical, as_views, types);
        let data_type = decoded_type(&values, physical, descriptor);
        let dictionary = keys.map(|keys| DataType::Dictionary(keys.into(), values.clone().into()));
        let returned = match dictionary {
            Some(dictionary) if can_cast_types(&data_type, &dictionary) => dictionary,
            _ => values,
        };
        let is_uuid = descriptor.logical_type_ref() == Some(&LogicalType::Uuid);
        let calendar = if types.keeps_stored_calendar {
            Calendar::Gregorian
        } else {
            file.schema.calendars.of_leaf(physical, &data_type)
        };
        Ok(Self {
            index,
            path,
            returned,
            domain: if is_uuid { Domain::Uuid } else { Domain::of(&data_type) },
            leaf: Leaf {
                physical,
                calendar,
                data_type,
                // The limit on a schema's depth keeps levels within a byte.
                max_definition: descriptor.max_def_level() as u8,
                max_repetition: descriptor.max_rep_level() as u8,
                slot_definition: descriptor.repeated_ancestor_def_level() as u8,
                signed_intervals: file.writer.signs_intervals(),
            },
        })
    }
}

fn physical(descriptor: &ColumnDescriptor) -> Physical {
    match descriptor.physical_type() {
        Type::BOOLEAN => Physical::Boolean,
        Type::INT32 => Physical::Int32,
        Type::INT64 => Physical::Int64,
        Type::INT96 => Physical::Int96,
        Type::FLOAT => Physical::Float,
        Type::DOUBLE => Physical::Double,
        Type::BYTE_ARRAY => Physical::ByteArray,
        // The stored schema has no leaf whose length is out of range.
        Type::FIXED_LEN_BYTE_ARRAY => Physical::Fixed(descriptor.type_length() as usize),
    }
}

fn is_string(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView)
}

/// The type that `parquet` gives, changed as the caller asks and where it would lose data.
fn value_type(given: &DataType, physical: Physical, as_views: bool, types: ArrowTypes) -> DataType {
    use DataType::*;
    match given {
        Utf8 | LargeUtf8 | Utf8View if as_views => Utf8View,
        Binary | LargeBinary | BinaryView if as_views => BinaryView,
        Utf8View => Utf8,
        BinaryView => Binary,
        Interval(_) => Interval(IntervalUnit::MonthDayNano),
        Timestamp(unit, zone) if physical == Physical::Int96 => {
            Timestamp(types.int96_unit.unwrap_or(*unit), zone.clone())
        }
        other => other.clone(),
    }
}

/// An embedded Arrow schema can ask for a type that the stored values reach only by a cast.
fn decoded_type(returned: &DataType, physical: Physical, descriptor: &ColumnDescriptor) -> DataType {
    use DataType::*;
    let is_narrow = matches!(physical, Physical::Fixed(..=16) | Physical::Int32 | Physical::Int64)
        || (physical == Physical::ByteArray && descriptor.type_precision() <= 38);
    match (returned, physical) {
        (Decimal32(..), Physical::Int32) | (Decimal64(..), Physical::Int64) => returned.clone(),
        (Decimal32(precision, scale) | Decimal64(precision, scale) | Decimal256(precision, scale), _)
            if is_narrow =>
        {
            Decimal128(*precision.min(&38), *scale)
        }
        (Date64, Physical::Int32) => Date32,
        (Timestamp(..), Physical::Int32) => Int32,
        _ => returned.clone(),
    }
}
