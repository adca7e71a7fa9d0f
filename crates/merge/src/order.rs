//! Paimon's order of values: null first, -0.0 below 0.0, and all NaNs equal and greatest.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_ord::ord::{DynComparator, make_comparator};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::{DataType, SortOptions};
use pagehop_base::{Error, Result};

/// Turns tuples of values into byte strings that compare as the tuples do.
pub(crate) struct TupleEncoder(RowConverter);

impl TupleEncoder {
    /// Null stays first even when the order is `descending`.
    pub(crate) fn new<'a>(types: impl IntoIterator<Item = &'a DataType>, descending: bool) -> Result<Self> {
        let options = SortOptions { descending, nulls_first: true };
        let fields = types.into_iter().map(|column| SortField::new_with_options(column.clone(), options));
        let converter = RowConverter::new(fields.collect()).map_err(Error::from_arrow)?;
        Ok(Self(converter))
    }

    pub(crate) fn encode(&self, columns: &[ArrayRef]) -> Result<Rows> {
        let columns: Vec<_> = columns.iter().map(with_canonical_nans).collect();
        self.0.convert_columns(&columns).map_err(Error::from_arrow)
    }
}

/// The rows of `columns` as byte strings, to be hashed or compared with each other.
pub(crate) fn encode_tuples(columns: &[ArrayRef]) -> Result<Rows> {
    let types = columns.iter().map(|column| column.data_type());
    TupleEncoder::new(types, false)?.encode(columns)
}

/// Compares two rows of one column.
pub(crate) fn comparator(column: &ArrayRef) -> Result<DynComparator> {
    check_ordered(column.data_type())?;
    let column = with_canonical_nans(column);
    let options = SortOptions { descending: false, nulls_first: true };
    make_comparator(&column, &column, options).map_err(Error::from_arrow)
}

/// Refuses the types for which Arrow's order is not known to be Paimon's.
pub(crate) fn check_ordered(data_type: &DataType) -> Result<()> {
    if data_type.is_nested() {
        return Err(Error::unsupported(format!("ordering by values of type {data_type}")));
    }
    Ok(())
}

/// Arrow orders NaNs by sign and payload, so each is replaced by the same positive one.
pub(crate) fn with_canonical_nans(column: &ArrayRef) -> ArrayRef {
    const NAN_32: f32 = f32::from_bits(0x7fc0 << 16);
    const NAN_64: f64 = f64::from_bits(0x7ff8 << 48);
    if let Some(floats) = column.as_primitive_opt::<Float32Type>() {
        Arc::new(floats.unary::<_, Float32Type>(|value| if value.is_nan() { NAN_32 } else { value }))
    } else if let Some(floats) = column.as_primitive_opt::<Float64Type>() {
        Arc::new(floats.unary::<_, Float64Type>(|value| if value.is_nan() { NAN_64 } else { value }))
    } else {
        column.clone()
    }
}
