"""From Arrow's types to the fewer that Spark has, without changing a value."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import types

_MAX_PRECISION = 38
_SIMPLE: dict[pa.DataType, types.DataType] = {
    pa.null(): types.NullType(),
    pa.bool_(): types.BooleanType(),
    pa.int8(): types.ByteType(),
    pa.int16(): types.ShortType(),
    pa.int32(): types.IntegerType(),
    pa.int64(): types.LongType(),
    pa.uint8(): types.ShortType(),
    pa.uint16(): types.IntegerType(),
    pa.uint32(): types.LongType(),
    pa.uint64(): types.DecimalType(20, 0),
    pa.float16(): types.FloatType(),
    pa.float32(): types.FloatType(),
    pa.float64(): types.DoubleType(),
    pa.string(): types.StringType(),
    pa.large_string(): types.StringType(),
    pa.binary(): types.BinaryType(),
    pa.large_binary(): types.BinaryType(),
    pa.date32(): types.DateType(),
    pa.date64(): types.DateType(),
}
_EXPECTED: dict[types.DataType, pa.DataType] = {
    types.NullType(): pa.null(),
    types.BooleanType(): pa.bool_(),
    types.ByteType(): pa.int8(),
    types.ShortType(): pa.int16(),
    types.IntegerType(): pa.int32(),
    types.LongType(): pa.int64(),
    types.FloatType(): pa.float32(),
    types.DoubleType(): pa.float64(),
    types.StringType(): pa.string(),
    types.BinaryType(): pa.binary(),
    types.DateType(): pa.date32(),
    types.TimestampType(): pa.timestamp("us", "UTC"),
    types.TimestampNTZType(): pa.timestamp("us"),
    types.DayTimeIntervalType(): pa.duration("us"),
}


def spark_schema(schema: pa.Schema) -> types.StructType:
    return _struct(schema, prefix="")


def converted(batches: Iterable[pa.RecordBatch], schema: types.StructType) -> Iterator[pa.RecordBatch]:
    """The batches in exactly the Arrow types that Spark expects for `schema`."""
    expected = pa.schema(_arrow_fields(schema))
    for batch in batches:
        columns = [_cast(column, field) for column, field in zip(batch.columns, expected, strict=True)]
        yield pa.record_batch(columns, schema=expected)


def _arrow_fields(struct: types.StructType) -> list[pa.Field]:
    return [pa.field(field.name, _arrow_type(field.dataType)) for field in struct.fields]


def _arrow_type(spark: types.DataType) -> pa.DataType:
    """PySpark's own conversion is internal, and its arguments differ from release to release."""
    match spark:
        case types.StructType():
            return pa.struct(_arrow_fields(spark))
        case types.MapType():
            return pa.map_(_arrow_type(spark.keyType), _arrow_type(spark.valueType))
        case types.ArrayType():
            return pa.list_(pa.field("element", _arrow_type(spark.elementType)))
        case types.DecimalType():
            return pa.decimal128(spark.precision, spark.scale)
    return _EXPECTED[spark]


def _cast(column: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return column.cast(field.type, safe=True)
    except pa.ArrowInvalid as error:
        raise ValueError(f"column {field.name!r} has a value that Spark cannot hold: {error}") from None


def _struct(fields: Iterable[pa.Field], prefix: str) -> types.StructType:
    return types.StructType(
        [types.StructField(field.name, _spark_type(field.type, prefix + field.name)) for field in fields]
    )


def _spark_type(arrow: pa.DataType, path: str) -> types.DataType:
    match arrow:
        case pa.BaseExtensionType():
            return _spark_type(arrow.storage_type, path)
        case pa.DictionaryType():
            return _spark_type(arrow.value_type, path)
        case pa.StructType():
            return _struct(arrow, f"{path}.")
        case pa.MapType():
            return types.MapType(_spark_type(arrow.key_type, path), _spark_type(arrow.item_type, path))
        case pa.ListType() | pa.LargeListType() | pa.FixedSizeListType():
            return types.ArrayType(_spark_type(arrow.value_type, path))
        case pa.TimestampType():
            return types.TimestampType() if arrow.tz else types.TimestampNTZType()
        case pa.DurationType():
            return types.DayTimeIntervalType()
    if pa.types.is_decimal(arrow) and arrow.precision <= _MAX_PRECISION:
        return types.DecimalType(arrow.precision, arrow.scale)
    if pa.types.is_fixed_size_binary(arrow):
        return types.BinaryType()
    if arrow in _SIMPLE:
        return _SIMPLE[arrow]
    raise NotImplementedError(
        f"column {path!r} is {arrow}, for which Spark has no type; leave it out with the option 'columns'"
    )
