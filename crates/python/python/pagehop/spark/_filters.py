"""Spark's filters as pagehop's SQL. Whatever might mean something else there is left to Spark."""

import re
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
from pyspark.sql import datasource as spark

from pagehop._filters.conditions import plain_literal, quoted

_OPERATORS: dict[type[spark.Filter], str] = {
    spark.EqualTo: "=",
    spark.LessThan: "<",
    spark.LessThanOrEqual: "<=",
    spark.GreaterThan: ">",
    spark.GreaterThanOrEqual: ">=",
}
# PySpark rounds a literal to this many digits before it hands it over.
_EXACT_DIGITS = 28
# Literals pass through Java's old calendar, which lacks some days and local times before this year.
_FIRST_SAFE_YEAR = 1901


class _Declined(Exception):
    """The filter is left to Spark."""


def condition(offered: spark.Filter, schema: pa.Schema) -> str | None:
    """The same condition in SQL, or `None` if Spark has to apply it."""
    try:
        return _condition(offered, schema)
    except _Declined:
        return None


def _condition(offered: spark.Filter, schema: pa.Schema) -> str:
    if isinstance(offered, spark.Not):
        return f"NOT ({_condition(offered.child, schema)})"
    path = getattr(offered, "attribute", ())
    name = ".".join(quoted(part, '"') for part in path)
    column = _column_type(schema, path)
    match offered:
        case spark.IsNull() | spark.EqualNullSafe(value=None):
            return f"{name} IS NULL"
        case spark.IsNotNull():
            return f"{name} IS NOT NULL"
        case spark.EqualNullSafe(value=value):
            return f"{name} IS NOT NULL AND {name} = {_literal(value, column)}"
        # In a long list, Spark tells -0.0 from 0.0.
        case spark.In(value=values) if values and not pa.types.is_floating(column):
            return f"{name} IN ({', '.join(_literal(value, column) for value in values)})"
        case spark.StringStartsWith(value=prefix):
            pattern = re.sub("[!%_]", r"!\g<0>", prefix) + "%"
            return f"{name} LIKE {_literal(pattern, column)} ESCAPE '!'"
    if type(offered) not in _OPERATORS:
        raise _Declined
    return f"{name} {_OPERATORS[type(offered)]} {_literal(vars(offered)['value'], column)}"


def _column_type(schema: pa.Schema, path: tuple[str, ...]) -> pa.DataType:
    column = pa.struct(schema)
    is_variant = False
    for name in path:
        # To pagehop, a path into a variant means a field of its value.
        if is_variant:
            raise _Declined
        if not pa.types.is_struct(column) or column.get_field_index(name) < 0:
            raise _Declined
        field = column.field(name)
        is_variant = (field.metadata or {}).get(b"ARROW:extension:name") == b"arrow.parquet.variant"
        column = field.type
    return column.value_type if pa.types.is_dictionary(column) else column


def _literal(value: object, column: pa.DataType) -> str:
    match value:
        case None if not pa.types.is_nested(column):
            return "NULL"
        case bool() if pa.types.is_boolean(column):
            return str(value).upper()
        case int() | Decimal() if _is_exact(column):
            return f"{Decimal(value):f}"
        case float() if pa.types.is_floating(column):
            return plain_literal(value)
        case str() if column in (pa.string(), pa.large_string()) and _arrived_intact(value):
            return quoted(value, "'")
        case bytes() | bytearray() if column in (pa.binary(), pa.large_binary()):
            return f"X'{value.hex()}'"
        case datetime() if pa.types.is_timestamp(column) and value.year >= _FIRST_SAFE_YEAR:
            return _timestamp(value, column)
        case date() if pa.types.is_date32(column) and value.year >= _FIRST_SAFE_YEAR:
            return f"DATE '{value}'"
    raise _Declined


def _is_exact(column: pa.DataType) -> bool:
    if pa.types.is_decimal(column):
        return bool(column.precision <= _EXACT_DIGITS)
    return bool(pa.types.is_integer(column))


def _arrived_intact(text: str) -> bool:
    """Java puts this character in place of bytes that are not UTF-8."""
    return "\N{REPLACEMENT CHARACTER}" not in text


def _timestamp(value: datetime, column: pa.TimestampType) -> str:
    if (value.tzinfo is None) != (column.tz is None):
        raise _Declined
    if value.tzinfo is not None:
        value = value.astimezone(timezone.utc)
    return f"TIMESTAMP '{value}'"
