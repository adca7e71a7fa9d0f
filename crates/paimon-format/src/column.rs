//! Between [`Value`]s and Arrow arrays of atomic types.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryViewArray, BooleanArray, DictionaryArray, Float32Array,
    Float64Array, Int32Array, PrimitiveArray, downcast_integer, downcast_temporal, new_null_array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use arrow_select::take::take;

use crate::{Error, Result, Value};

/// A column of type `to` that holds `value` `len` times. Views and dictionaries store it once.
pub fn repeat(value: Option<&Value>, to: &DataType, len: usize) -> Result<ArrayRef> {
    let Some(value) = value else { return Ok(new_null_array(to, len)) };
    let single = |to| array_of(&[Some(value.clone())], to);
    let indices = Int32Array::from(vec![0; len]);
    match to {
        DataType::Dictionary(key, values) if **key == DataType::Int32 => {
            Ok(Arc::new(DictionaryArray::try_new(indices, single(values)?).map_err(Error::corrupt)?))
        }
        _ => take(&single(to)?, &indices, None).map_err(Error::corrupt),
    }
}

/// The values of an array whose type is the Arrow type of an atomic Paimon type.
pub fn values_of(array: &dyn Array) -> Result<Vec<Option<Value>>> {
    use DataType::*;
    Ok(match array.data_type() {
        Null => vec![None; array.len()],
        Boolean => to_values(array.as_boolean(), Value::Boolean),
        Int8 | Int16 | Int32 | Int64 | Date32 | Time32(_) | Timestamp(..) => {
            to_values(cast(array, &Int64)?.as_primitive::<Int64Type>(), |number| Value::Int(number.into()))
        }
        Decimal128(..) => to_values(array.as_primitive::<Decimal128Type>(), Value::Int),
        Float32 | Float64 => to_values(cast(array, &Float64)?.as_primitive::<Float64Type>(), Value::Float),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            to_values(byte_views(array)?.iter(), |bytes| Value::Bytes(bytes.to_vec()))
        }
        Dictionary(_, values) => values_of(&cast(array, values)?)?,
        other => return Err(Error::unsupported(format_args!("a single value of Arrow type {other}"))),
    })
}

fn to_values<T>(items: impl IntoIterator<Item = Option<T>>, to_value: fn(T) -> Value) -> Vec<Option<Value>> {
    items.into_iter().map(|item| item.map(to_value)).collect()
}

/// An array of type `to` with these values.
pub fn array_of(values: &[Option<Value>], to: &DataType) -> Result<ArrayRef> {
    macro_rules! integers {
        ($native:ty) => {
            integer_array::<$native>(values, to)?
        };
    }
    let boolean = |value: &Value| if let Value::Boolean(value) = value { Some(*value) } else { None };
    let float = |value: &Value| if let Value::Float(value) = value { Some(*value) } else { None };
    Ok(downcast_integer! {
        to => (integers),
        DataType::Decimal128(..) => integers!(Decimal128Type),
        DataType::Boolean => Arc::new(collect_array::<_, BooleanArray>(values, to, boolean)?),
        DataType::Float64 => Arc::new(collect_array::<_, Float64Array>(values, to, float)?),
        DataType::Float32 => {
            Arc::new(collect_array::<_, Float32Array>(values, to, |value| Some(float(value)? as f32))?)
        }
        _ => downcast_temporal! {
            to => (integers),
            _ => bytes_array(values, to)?,
        },
    })
}

fn integer_array<T: ArrowPrimitiveType>(values: &[Option<Value>], to: &DataType) -> Result<ArrayRef>
where
    T::Native: TryFrom<i128>,
{
    let array: PrimitiveArray<T> = collect_array(values, to, |value| match value {
        Value::Int(number) => T::Native::try_from(*number).ok(),
        _ => None,
    })?;
    Ok(Arc::new(array.with_data_type(to.clone())))
}

fn bytes_array(values: &[Option<Value>], to: &DataType) -> Result<ArrayRef> {
    let views: BinaryViewArray = collect_array(values, to, |value| match value {
        Value::Bytes(bytes) => Some(bytes.as_slice()),
        _ => None,
    })?;
    match to {
        DataType::Dictionary(_, values) => cast(&cast(&views, values)?, to),
        _ => cast(&views, to),
    }
}

/// An array of what `extract` finds in each value. Where it finds nothing, the value does not fit the type `to`.
fn collect_array<'a, T, A: FromIterator<Option<T>>>(
    values: &'a [Option<Value>],
    to: &DataType,
    extract: impl Fn(&'a Value) -> Option<T>,
) -> Result<A> {
    let mut items = Vec::with_capacity(values.len());
    for value in values {
        let Some(value) = value else {
            items.push(None);
            continue;
        };
        let Some(item) = extract(value) else {
            return Err(Error::unsupported(format_args!("holding {value:?} in Arrow type {to}")));
        };
        items.push(Some(item));
    }
    Ok(items.into_iter().collect())
}

/// Any array of text or bytes as views, which share its data.
pub(crate) fn byte_views(array: &dyn Array) -> Result<BinaryViewArray> {
    Ok(match array.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            cast(array, &DataType::Utf8View)?.as_string_view().clone().to_binary_view()
        }
        _ => cast(array, &DataType::BinaryView)?.as_binary_view().clone(),
    })
}

/// Arrow's cast, made to fail where by default it would put a null.
pub(crate) fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array, to, &options).map_err(Error::corrupt)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{float, int, text, ty};

    #[test]
    fn a_repeated_value_reads_back() {
        let dictionary = |values| DataType::Dictionary(DataType::Int32.into(), Box::new(values));
        for (text_type, binary_type) in [
            (DataType::Utf8, DataType::Binary),
            (DataType::Utf8View, DataType::BinaryView),
            (dictionary(DataType::Utf8), dictionary(DataType::Binary)),
            (dictionary(DataType::Utf8View), dictionary(DataType::BinaryView)),
        ] {
            for (spelling, value) in [
                ("BOOLEAN", Some(Value::Boolean(true))),
                ("TINYINT", int(-7)),
                ("FLOAT", float(0.5)),
                ("DECIMAL(30, 2)", int(1 << 80)),
                ("DATE", int(-1)),
                ("TIME(0)", int(1000)),
                ("TIMESTAMP_LTZ(9)", int(1 << 60)),
                ("STRING", text("longer than twelve bytes")),
                ("STRING", None),
                ("BYTES", text("b")),
            ] {
                let to = ty(spelling).to_arrow(&text_type, &binary_type).unwrap();
                let array = repeat(value.as_ref(), &to, 3).unwrap();
                assert_eq!(array.data_type(), &to);
                assert_eq!(values_of(&array).unwrap(), vec![value; 3]);
            }
        }
    }

    #[test]
    fn a_value_that_does_not_fit_is_an_error() {
        assert!(repeat(int(128).as_ref(), &DataType::Int8, 1).is_err());
        assert!(repeat(Some(&Value::Bytes(vec![0xFF])), &DataType::Utf8View, 1).is_err());
    }
}
