//! The types that a leaf is decoded to, returned as and compared in.

use arrow_cast::can_cast_types;
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use pagehop_base::{ArrowTypes, Error, Result, Strings};
use pagehop_decode::{Leaf, Physical};
use pagehop_predicate::Domain;
use parquet::basic::{LogicalType, Type};
use parquet::schema::types::ColumnDescriptor;

use crate::FileMetadata;

/// Even a null takes a column's fixed length in memory.
const MAX_FIXED_LEN: i32 = 1 << 26;

/// One of the file's leaves, as a scan reads it.
#[derive(Clone, Debug)]
pub(crate) struct LeafColumn {
    /// Its position among the file's leaves.
    pub(crate) index: usize,
    pub(crate) path: String,
    pub(crate) leaf: Leaf,
    /// What the caller gets. If the decoded type differs, the array is cast.
    pub(crate) returned: DataType,
    pub(crate) domain: Domain,
}

impl LeafColumn {
    pub(crate) fn new(file: &FileMetadata, index: usize, types: ArrowTypes) -> Result<Self> {
        let descriptor = &file.leaves()[index];
        let path = descriptor.path().string();
        let physical = physical(descriptor).map_err(|error| error.in_column(&path))?;
        let (keys, values) = match file.schema.leaf_fields[index].data_type() {
            DataType::Dictionary(keys, values) => (Some((**keys).clone()), &**values),
            other => (None, other),
        };
        let keys =
            keys.or((types.strings == Strings::Dictionary && is_string(values)).then_some(DataType::Int32));
        let values = value_type(values, physical, keys.is_none() && types.strings == Strings::View, types);
        let data_type = decoded_type(&values, physical, descriptor);
        let dictionary = keys.map(|keys| DataType::Dictionary(keys.into(), values.clone().into()));
        let is_uuid = descriptor.logical_type_ref() == Some(&LogicalType::Uuid);
        Ok(Self {
            index,
            path,
            returned: dictionary
                .filter(|dictionary| can_cast_types(&data_type, dictionary))
                .unwrap_or(values),
            domain: if is_uuid { Domain::Uuid } else { domain(&data_type) },
            leaf: Leaf {
                physical,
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

fn physical(descriptor: &ColumnDescriptor) -> Result<Physical> {
    Ok(match descriptor.physical_type() {
        Type::BOOLEAN => Physical::Boolean,
        Type::INT32 => Physical::Int32,
        Type::INT64 => Physical::Int64,
        Type::INT96 => Physical::Int96,
        Type::FLOAT => Physical::Float,
        Type::DOUBLE => Physical::Double,
        Type::BYTE_ARRAY => Physical::ByteArray,
        Type::FIXED_LEN_BYTE_ARRAY => match descriptor.type_length() {
            width @ 1..=MAX_FIXED_LEN => Physical::Fixed(width as usize),
            width @ 1.. => {
                return Err(Error::limit(format!(
                    "a fixed length of {width} bytes exceeds the limit of {MAX_FIXED_LEN}"
                )));
            }
            width => return Err(Error::unsupported(format!("a fixed length of {width} bytes"))),
        },
    })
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
        || physical == Physical::ByteArray && descriptor.type_precision() <= 38;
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

fn domain(data_type: &DataType) -> Domain {
    use DataType::*;
    let nanos = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    match data_type {
        Null => Domain::Null,
        Boolean => Domain::Boolean,
        Float16 | Float32 | Float64 => Domain::Float,
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Domain::Exact { scale: *scale }
        }
        Date32 => Domain::Instant { nanos_per_tick: 86_400 * nanos(&TimeUnit::Second) },
        Date64 => Domain::Instant { nanos_per_tick: nanos(&TimeUnit::Millisecond) },
        Timestamp(unit, _) => Domain::Instant { nanos_per_tick: nanos(unit) },
        Time32(unit) | Time64(unit) => Domain::TimeOfDay { nanos_per_tick: nanos(unit) },
        Duration(_) => Domain::Exact { scale: 0 },
        integer if integer.is_integer() => Domain::Exact { scale: 0 },
        FixedSizeBinary(_) => Domain::Bytes,
        string if is_string(string) => Domain::Bytes,
        _ => Domain::Unordered,
    }
}
