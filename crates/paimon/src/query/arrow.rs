//! A table's columns in Arrow's terms.

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field as ArrowField};
use pagehop_base::{Result, Strings};
use pagehop_paimon_format::{Field, Type, evolve};

/// The Arrow types of text and of bytes.
pub(crate) fn string_types(strings: Strings) -> (DataType, DataType) {
    let dictionary = |values: DataType| DataType::Dictionary(DataType::Int32.into(), values.into());
    match strings {
        Strings::Utf8 => (DataType::Utf8, DataType::Binary),
        Strings::Dictionary => (dictionary(DataType::Utf8), dictionary(DataType::Binary)),
        _ => (DataType::Utf8View, DataType::BinaryView),
    }
}

pub(crate) fn arrow_field(field: &Field, strings: Strings) -> Result<ArrowField> {
    let (text, binary) = string_types(strings);
    field.to_arrow(&text, &binary).map_err(|error| error.in_column(&field.name))
}

/// `array`, of the type `from`, as the column `to` with the Arrow type `target`.
pub(crate) fn convert(array: &ArrayRef, from: &Type, to: &Field, target: &DataType) -> Result<ArrayRef> {
    evolve(array, from, &to.ty, target).map_err(|error| error.in_column(&to.name))
}
