//! The narrowest type that holds the values of two others without loss.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, FieldRef, Fields, Metadata,
};

/// A field for the values of both, with the name of the first. `None` if their types conflict.
pub(super) fn widen_field(a: &FieldRef, b: &FieldRef) -> Option<FieldRef> {
    if a == b {
        return Some(a.clone());
    }
    let data_type = widen(a.data_type(), b.data_type())?;
    let holds_null = |field: &Field| field.is_nullable() || field.data_type().is_null();
    let field = Field::new(a.name(), data_type, holds_null(a) || holds_null(b));
    Some(Arc::new(field.with_metadata(common_metadata(a.metadata(), b.metadata()))))
}

/// The entries that both have.
pub(super) fn common_metadata(a: &Metadata, b: &Metadata) -> Metadata {
    let common = a.iter().filter(|(key, value)| b.get(key) == Some(*value));
    common.map(|(key, value)| (key.clone(), value.clone())).collect()
}

pub(super) fn nullable(field: &FieldRef) -> FieldRef {
    if field.is_nullable() { field.clone() } else { Arc::new(field.as_ref().clone().with_nullable(true)) }
}

/// `None` if the types conflict.
pub(super) fn widen(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    if a == b {
        return Some(a.clone());
    }
    match (a, b) {
        (Null, other) | (other, Null) => Some(other.clone()),
        (Dictionary(a_keys, a_values), Dictionary(b_keys, b_values)) => {
            let keys = widen(a_keys, b_keys).filter(DataType::is_integer).unwrap_or(Int64);
            Some(Dictionary(keys.into(), widen(a_values, b_values)?.into()))
        }
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => widen(values, other),

        (Utf8View, Utf8 | LargeUtf8) | (Utf8 | LargeUtf8, Utf8View) => Some(Utf8View),
        (Utf8, LargeUtf8) | (LargeUtf8, Utf8) => Some(LargeUtf8),
        (BinaryView, Binary | LargeBinary) | (Binary | LargeBinary, BinaryView) => Some(BinaryView),
        (Binary, LargeBinary) | (LargeBinary, Binary) => Some(LargeBinary),

        (Date32, Date64) | (Date64, Date32) => Some(Date64),
        (Time32(a_unit), Time32(b_unit)) => Some(Time32(*a_unit.max(b_unit))),
        (Time32(a_unit) | Time64(a_unit), Time32(b_unit) | Time64(b_unit)) => {
            Some(Time64(*a_unit.max(b_unit)))
        }
        (Duration(a_unit), Duration(b_unit)) => Some(Duration(*a_unit.max(b_unit))),
        (Timestamp(a_unit, a_zone), Timestamp(b_unit, b_zone)) => {
            let zone = match (a_zone, b_zone) {
                _ if a_zone == b_zone => a_zone.clone(),
                // Both are instants, and a zone only says how to show them.
                (Some(_), Some(_)) => Some("UTC".into()),
                // A time on a wall clock is no instant.
                _ => return None,
            };
            Some(Timestamp(*a_unit.max(b_unit), zone))
        }

        (Struct(a_fields), Struct(b_fields)) => widen_structs(a_fields, b_fields).map(Struct),
        (Map(a_entries, a_is_sorted), Map(b_entries, b_is_sorted)) => {
            Some(Map(widen_map_entries(a_entries, b_entries)?, *a_is_sorted && *b_is_sorted))
        }
        _ if a.is_numeric() && b.is_numeric() => widen_numbers(a, b),
        _ => widen_lists(a, b),
    }
}

fn widen_structs(a: &Fields, b: &Fields) -> Option<Fields> {
    let in_a = by_name(a)?;
    let in_b = by_name(b)?;
    let mut fields = Vec::new();
    for field in a {
        match in_b.get(field.name().as_str()) {
            Some(other) => fields.push(widen_field(field, other)?),
            None => fields.push(nullable(field)),
        }
    }
    for field in b {
        if !in_a.contains_key(field.name().as_str()) {
            fields.push(nullable(field));
        }
    }
    Some(fields.into())
}

/// `None` if two fields have one name, since neither could be matched.
fn by_name(fields: &Fields) -> Option<HashMap<&str, &FieldRef>> {
    let by_name: HashMap<_, _> = fields.iter().map(|field| (field.name().as_str(), field)).collect();
    (by_name.len() == fields.len()).then_some(by_name)
}

/// Writers differ in what they call a map's key and value, so those are matched by position.
fn widen_map_entries(a: &FieldRef, b: &FieldRef) -> Option<FieldRef> {
    let (DataType::Struct(a_parts), DataType::Struct(b_parts)) = (a.data_type(), b.data_type()) else {
        return None;
    };
    if a_parts.len() != b_parts.len() {
        return None;
    }
    let parts = a_parts.iter().zip(b_parts).map(|(a, b)| widen_field(a, b)).collect::<Option<Fields>>()?;
    Some(Arc::new(a.as_ref().clone().with_data_type(DataType::Struct(parts))))
}

/// The element of any kind of list.
pub(super) fn list_element(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match data_type {
        List(element)
        | LargeList(element)
        | ListView(element)
        | LargeListView(element)
        | FixedSizeList(element, _) => Some(element),
        _ => None,
    }
}

fn widen_lists(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let element = widen_field(list_element(a)?, list_element(b)?)?;
    Some(match (a, b) {
        (FixedSizeList(_, a_len), FixedSizeList(_, b_len)) if a_len == b_len => {
            FixedSizeList(element, *a_len)
        }
        (LargeList(_) | LargeListView(_), _) | (_, LargeList(_) | LargeListView(_)) => LargeList(element),
        _ => List(element),
    })
}

fn widen_numbers(a: &DataType, b: &DataType) -> Option<DataType> {
    if a.is_floating() || b.is_floating() {
        return match float_width(a)?.max(float_width(b)?) {
            2 => Some(DataType::Float16),
            4 => Some(DataType::Float32),
            8 => Some(DataType::Float64),
            _ => None,
        };
    }
    if a.is_integer()
        && b.is_integer()
        && let Some(integer) = widen_integers(a, b)
    {
        return Some(integer);
    }
    widen_decimals(a, b)
}

/// The bytes of the narrowest float that holds every value exactly. For an integer, that is twice its own.
fn float_width(data_type: &DataType) -> Option<usize> {
    let width = data_type.primitive_width()?;
    if data_type.is_integer() {
        return Some(2 * width);
    }
    data_type.is_floating().then_some(width)
}

/// `None` for `UInt64` and a signed type, which only a decimal holds.
fn widen_integers(a: &DataType, b: &DataType) -> Option<DataType> {
    if a.is_signed_integer() == b.is_signed_integer() {
        let wider = if a.primitive_width() >= b.primitive_width() { a } else { b };
        return Some(wider.clone());
    }
    let signed_width = |integer: &DataType| {
        let width = integer.primitive_width()?;
        Some(if integer.is_signed_integer() { width } else { 2 * width })
    };
    match signed_width(a)?.max(signed_width(b)?) {
        2 => Some(DataType::Int16),
        4 => Some(DataType::Int32),
        8 => Some(DataType::Int64),
        _ => None,
    }
}

/// How many decimal digits a type has on each side of the point.
struct Digits {
    whole: i32,
    fraction: i8,
}

impl Digits {
    fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        let whole = match *data_type {
            Int8 | UInt8 => 3,
            Int16 | UInt16 => 5,
            Int32 | UInt32 => 10,
            Int64 => 19,
            UInt64 => 20,
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal128(precision, scale)
            | Decimal256(precision, scale) => {
                return Some(Self { whole: i32::from(precision) - i32::from(scale), fraction: scale });
            }
            _ => return None,
        };
        Some(Self { whole, fraction: 0 })
    }
}

fn widen_decimals(a: &DataType, b: &DataType) -> Option<DataType> {
    let a_digits = Digits::of(a)?;
    let b_digits = Digits::of(b)?;
    let scale = a_digits.fraction.max(b_digits.fraction);
    let precision = u8::try_from(a_digits.whole.max(b_digits.whole) + i32::from(scale)).ok()?;
    let is_wide = matches!(a, DataType::Decimal256(..)) || matches!(b, DataType::Decimal256(..));
    if precision <= DECIMAL128_MAX_PRECISION && !is_wide {
        return Some(DataType::Decimal128(precision, scale));
    }
    (precision <= DECIMAL256_MAX_PRECISION).then_some(DataType::Decimal256(precision, scale))
}

#[cfg(test)]
mod tests {
    use arrow_schema::DataType::*;
    use arrow_schema::TimeUnit::{Microsecond, Millisecond};

    use super::*;

    #[test]
    fn types_widen_without_loss_in_either_order() {
        let dictionary = |keys: DataType| Dictionary(keys.into(), Utf8.into());
        let cases = [
            (Int8, Int64, Int64),
            (UInt8, UInt32, UInt32),
            (UInt32, Int8, Int64),
            (UInt64, Int8, Decimal128(20, 0)),
            (Int16, Float32, Float32),
            (Int32, Float32, Float64),
            (Float16, Float64, Float64),
            (Decimal128(10, 2), Decimal64(6, 5), Decimal128(13, 5)),
            (Decimal128(38, 0), Decimal128(38, 10), Decimal256(48, 10)),
            (Int32, Decimal128(4, 2), Decimal128(12, 2)),
            (Timestamp(Millisecond, None), Timestamp(Microsecond, None), Timestamp(Microsecond, None)),
            (Time32(Millisecond), Time64(Microsecond), Time64(Microsecond)),
            (Null, Date32, Date32),
            (dictionary(Int8), dictionary(UInt8), dictionary(Int16)),
            (dictionary(Int8), LargeUtf8, LargeUtf8),
            (
                DataType::new_fixed_size_list(Int8, 2, false),
                DataType::new_large_list(Int16, true),
                DataType::new_large_list(Int16, true),
            ),
        ];
        for (a, b, expected) in cases {
            assert_eq!(widen(&a, &b).as_ref(), Some(&expected));
            assert_eq!(widen(&b, &a).as_ref(), Some(&expected));
        }
    }

    #[test]
    fn what_would_lose_values_or_change_their_meaning_conflicts() {
        let cases = [
            (Int64, Float64),
            (Decimal128(5, 2), Float64),
            (Decimal256(76, 0), Decimal128(5, 2)),
            (Int32, Utf8),
            (Utf8, Binary),
            (Boolean, Int8),
            (Timestamp(Millisecond, None), Timestamp(Millisecond, Some("UTC".into()))),
            (DataType::new_list(Int8, true), Int8),
        ];
        for (a, b) in cases {
            assert_eq!(widen(&a, &b), None);
            assert_eq!(widen(&b, &a), None);
        }
    }
}
