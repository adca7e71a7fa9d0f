//! The columns and constants that both engines compare alike.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{self, CastExpr};
use pagehop::{Column, Literal, col};

use super::Expression;
use super::unordered::is_unordered;

/// The column that an expression is, or a field within structs, or a cast of either that changes no value.
pub(super) fn column(expression: &Expression, schema: &Schema) -> Option<Column> {
    let Some(cast) = expression.downcast_ref::<CastExpr>() else {
        let data_type = expression.data_type(schema).ok()?;
        return field_path(expression, schema).filter(|path| !is_unordered(path, &data_type, schema));
    };
    let from = cast.expr().data_type(schema).ok()?;
    if !keeps_values(&from, cast.cast_type()) {
        return None;
    }
    column(cast.expr(), schema)
}

/// The column, or the field within structs, that an expression is.
pub(crate) fn field_path(expression: &Expression, schema: &Schema) -> Option<Column> {
    if let Some(column) = expression.downcast_ref::<expressions::Column>() {
        return Some(col(schema.fields().get(column.index())?.name()));
    }
    let call = ScalarFunctionExpr::try_downcast_func::<GetFieldFunc>(expression.as_ref())?;
    let (base, names) = call.args().split_first()?;
    let mut path = field_path(base, schema)?;
    let mut parent = base.return_field(schema).ok()?;
    for name in names {
        // The same function looks up the keys of maps.
        let DataType::Struct(fields) = parent.data_type() else { return None };
        // To pagehop, a path into a variant names a key within it, and not its `value` or `metadata`.
        if parent.extension_type_name().is_some() {
            return None;
        }
        let (_, field) = fields.find(constant(name)?.try_as_str()??)?;
        path = path.field(field.name());
        parent = field.clone();
    }
    Some(path)
}

/// Whether a cast changes no value, and so no comparison.
fn keeps_values(from: &DataType, to: &DataType) -> bool {
    use DataType::{Decimal128, Dictionary};
    match (from, to) {
        (Dictionary(_, values), _) => **values == *to || keeps_values(values, to),
        (&Decimal128(digits, scale), &Decimal128(to_digits, to_scale)) => {
            let whole_digits = |digits, scale| i16::from(digits) - i16::from(scale);
            to_scale >= scale && whole_digits(to_digits, to_scale) >= whole_digits(digits, scale)
        }
        _ if from.is_integer() && to.is_integer() => {
            let keeps_sign = to.is_signed_integer() || from.is_unsigned_integer();
            keeps_sign && to.primitive_width() > from.primitive_width()
        }
        _ => from.is_string() && to.is_string(),
    }
}

/// Whether both engines put two values of this type in the same order. On NaNs they differ.
pub(super) fn compares_alike(data_type: &DataType) -> bool {
    use DataType::{Boolean, Date32, Time32, Time64, Timestamp};
    data_type.is_integer()
        || data_type.is_decimal()
        || data_type.is_string()
        || matches!(data_type, Boolean | Date32 | Time32(_) | Time64(_) | Timestamp(..))
}

pub(super) fn constant(expression: &Expression) -> Option<&ScalarValue> {
    expression.downcast_ref::<expressions::Literal>().map(expressions::Literal::value)
}

/// The constant that an expression is, if pagehop compares with it as DataFusion does.
pub(super) fn literal(expression: &Expression) -> Option<Literal> {
    literal_of(constant(expression)?)
}

fn literal_of(value: &ScalarValue) -> Option<Literal> {
    use ScalarValue as S;
    let instant = |ticks: i64, nanos_per_tick: i128| Literal::Timestamp(i128::from(ticks) * nanos_per_tick);
    if value.is_null() && !value.data_type().is_nested() {
        return Some(Literal::Null);
    }
    Some(match *value {
        S::Dictionary(_, ref value) => literal_of(value)?,
        S::Boolean(value) => value?.into(),
        S::Int8(value) => value?.into(),
        S::Int16(value) => value?.into(),
        S::Int32(value) => value?.into(),
        S::Int64(value) => value?.into(),
        S::UInt8(value) => value?.into(),
        S::UInt16(value) => value?.into(),
        S::UInt32(value) => value?.into(),
        S::UInt64(value) => value?.into(),
        // DataFusion tells NaNs apart by their bits, and pagehop does not.
        S::Float32(value) => value.filter(|value| !value.is_nan())?.into(),
        S::Float64(value) => value.filter(|value| !value.is_nan())?.into(),
        S::Decimal32(unscaled, _, scale) => Literal::decimal(unscaled?.into(), scale),
        S::Decimal64(unscaled, _, scale) => Literal::decimal(unscaled?.into(), scale),
        S::Decimal128(unscaled, _, scale) => Literal::decimal(unscaled?, scale),
        S::Utf8(ref text) | S::LargeUtf8(ref text) | S::Utf8View(ref text) => text.clone()?.into(),
        S::Binary(ref bytes)
        | S::LargeBinary(ref bytes)
        | S::BinaryView(ref bytes)
        | S::FixedSizeBinary(_, ref bytes) => bytes.clone()?.into(),
        S::Date32(days) => Literal::Date(days?),
        S::Time32Millisecond(ticks) => Literal::Time(i64::from(ticks?) * 1_000_000),
        S::Time64Microsecond(ticks) => Literal::Time(ticks?.checked_mul(1000)?),
        S::Time64Nanosecond(ticks) => Literal::Time(ticks?),
        S::TimestampSecond(ticks, _) => instant(ticks?, 1_000_000_000),
        S::TimestampMillisecond(ticks, _) => instant(ticks?, 1_000_000),
        S::TimestampMicrosecond(ticks, _) => instant(ticks?, 1000),
        S::TimestampNanosecond(ticks, _) => instant(ticks?, 1),
        _ => return None,
    })
}
