"""pyarrow's expressions as conditions. DuckDB's filters arrive as such expressions too.

pyarrow differs from pagehop in three ways. NaN is neither equal to, less nor greater than anything. `is_in` is
never null, and compares floats by their bits. And beside a float, a decimal is cast inexactly.
"""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TypeGuard

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from pagehop._filters import conditions
from pagehop._filters.arrow_tree import Call, Field, Literal, Node, parse
from pagehop._filters.conditions import Column, Condition, Constant, Kind, Untranslatable
from pagehop._native import Scan

_OPERATORS = {
    "equal": "=",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
# Values of SetLookupOptions' null_matching_behavior.
_NULLS_MATCH = 0
_NULLS_ARE_SKIPPED = 1
# pyarrow may compare an integer with a float in 32 bits, which hold every integer up to this.
_MAX_INTEGER_AS_FLOAT = 2**24


def is_expression(value: object) -> TypeGuard[pc.Expression]:
    return isinstance(value, pc.Expression)


def translate_for_scan(expression: pc.Expression, scan: Scan) -> Condition:
    """It first has pyarrow check the expression's names and types."""
    schema = pa.schema(scan._reshaped(keep_views=False))
    try:
        ds.dataset([], schema=schema).to_table(filter=expression)
    except pa.ArrowException as error:
        raise ValueError(f"where: {error}") from error
    return translate(expression, schema)


def translate(expression: pc.Expression, schema: pa.Schema) -> Condition:
    try:
        return _Translator(schema).condition(parse(expression))
    except Untranslatable as lacking:
        return conditions.any_row(str(lacking))
    except RecursionError:
        return conditions.any_row("an expression that is nested so deeply")


@dataclass(frozen=True)
class _Operand:
    column: Column
    type: pa.DataType


class _Translator:
    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema

    def condition(self, node: Node) -> Condition:
        try:
            return self._condition(node)
        except Untranslatable as lacking:
            return conditions.any_row(str(lacking))

    def _condition(self, node: Node) -> Condition:
        match node:
            case Literal(value):
                return conditions.truth(constants_of(value)[0])
            case Call("and_kleene", parts):
                return conditions.all_of(*map(self.condition, parts))
            case Call("or_kleene", parts):
                return conditions.any_of(*map(self.condition, parts))
            case Call("invert", [inner]):
                return conditions.negated(self.condition(inner))
            case Call("if_else", [Call("is_valid" | "is_null"), _, _] as parts):
                return conditions.if_else(*map(self.condition, parts))
            case Call("is_valid", [inner]):
                return conditions.is_not_null(self._operand(inner).column)
            case Call("is_null", [inner], options):
                column = self._operand(inner).column
                if options is None or not options["nan_is_null"].as_py():
                    return conditions.is_null(column)
                return _is_null_or_nan(column)
            case Call("is_nan", [inner]):
                return conditions.is_nan(self._operand(inner).column)
            case Call("is_in", [inner], options) if options is not None:
                return _is_in(self._operand(inner), options)
            case Call("starts_with" | "ends_with" | "match_substring" as name, [inner], options) if options:
                return _has_text(self._operand(inner).column, name, options)
            case Call(name, [left, right]) if name in _OPERATORS:
                return self._compare(left, _OPERATORS[name], right)
        return conditions.compare(self._operand(node).column, "=", Constant(Kind.BOOLEAN, True))

    def _compare(self, left: Node, operator: str, right: Node) -> Condition:
        if isinstance(left, Literal) and not isinstance(right, Literal):
            return self._compare(right, conditions.MIRRORED[operator], left)
        operand = self._operand(left)
        if isinstance(right, Literal):
            return _compare_with_literal(operand, operator, right.value)
        other = self._operand(right)
        if operand.column.kind is Kind.FLOAT:
            raise Untranslatable(f"a comparison of the floats in {operand.column.sql} with another column")
        return conditions.compare(operand.column, operator, other.column)

    def _operand(self, node: Node) -> _Operand:
        if not isinstance(node, Field):
            raise Untranslatable(
                f"the function {node.function}" if isinstance(node, Call) else "a bare constant"
            )
        data_type = pa.struct(self._schema)
        for depth, name in enumerate(node.path):
            names = [field.name for field in data_type] if pa.types.is_struct(data_type) else []
            if names.count(name) != 1 or (depth > 0 and conditions.may_be_variant(names)):
                raise Untranslatable(f"the field {'.'.join(node.path)}")
            data_type = data_type.field(name).type
        if pa.types.is_dictionary(data_type):
            data_type = data_type.value_type
        return _Operand(Column(node.path, _kind(data_type)), data_type)


def _is_null_or_nan(column: Column) -> Condition:
    if column.kind is Kind.OTHER:
        raise Untranslatable(f"a test of {column.sql} for NaN")
    if column.kind is Kind.FLOAT:
        return conditions.any_of(conditions.is_null(column), conditions.is_nan(column))
    return conditions.is_null(column)


def _has_text(column: Column, function: str, options: pa.StructScalar) -> Condition:
    if options["ignore_case"].as_py():
        raise Untranslatable(f"{function} with ignore_case")
    try:
        text = options["pattern"].as_buffer().to_pybytes().decode()
    except UnicodeDecodeError:
        raise Untranslatable("a pattern that is not UTF-8") from None
    return conditions.has_text(
        column, text, at_start=function == "starts_with", at_end=function == "ends_with"
    )


def _compare_with_literal(operand: _Operand, operator: str, literal: pa.Array) -> Condition:
    column = operand.column
    [constant] = constants_of(literal)
    if column.kind is Kind.EXACT and isinstance(constant.value, float):
        return conditions.compare(column, operator, _as_exact(operand, literal))
    if column.kind is not Kind.FLOAT or constant.value is None:
        return conditions.compare(column, operator, constant)

    if constant.kind is not Kind.FLOAT:
        constant = _as_float(operand, constant)
    if isinstance(constant.value, float) and math.isnan(constant.value):
        no_value = conditions.is_in(column, [])
        return conditions.negated(no_value) if operator == "!=" else no_value
    comparison = conditions.compare(column, operator, constant)
    if operator in (">", ">="):
        return conditions.all_of(comparison, conditions.negated(conditions.is_nan(column)))
    return comparison


def _as_exact(operand: _Operand, literal: pa.Array) -> Constant:
    """The number that divides a column's values as the float `literal` does in pyarrow."""
    value = literal[0].as_py()
    if pa.types.is_integer(operand.type) and abs(value) < _MAX_INTEGER_AS_FLOAT:
        return Constant(Kind.EXACT, Decimal(value))
    if pa.types.is_decimal(operand.type) and math.isfinite(value):
        # How the nearest decimals are rounded is pyarrow's business, so it is asked.
        scale = operand.type.scale
        nearest = round(Fraction(value) * Fraction(10) ** scale)
        if abs(nearest) + 1 < 10 ** min(operand.type.precision, 14):
            around = pa.array([Decimal(f"{nearest + step}e{-scale}") for step in (-1, 0, 1)], operand.type)
            around = ds.dataset(pa.table({"x": around}))
            below = around.count_rows(filter=pc.field("x") < literal[0])
            above = around.count_rows(filter=pc.field("x") > literal[0])
            if below > 0 and above > 0:
                tenths = 10 * nearest + 5 * (below - above)
                return Constant(Kind.EXACT, Decimal(f"{tenths}e{-scale - 1}"))
    raise Untranslatable(f"a comparison of {operand.column.sql} with the float {value}")


def _as_float(operand: _Operand, constant: Constant) -> Constant:
    """An integer or a float that the column's own type holds, so that no cast on either side changes it."""
    value = constant.value
    if constant.kind in (Kind.EXACT, Kind.FLOAT) and isinstance(value, int | float):
        held: float = pa.scalar(float(value), operand.type).as_py()
        if held == value:
            return Constant(Kind.FLOAT, held)
    raise Untranslatable(f"a comparison of {operand.column.sql} with {value!r}")


def _is_in(operand: _Operand, options: pa.StructScalar) -> Condition:
    values = options["value_set"].values
    null_matching = options["null_matching_behavior"].as_py()
    if null_matching not in (_NULLS_MATCH, _NULLS_ARE_SKIPPED):
        raise Untranslatable("is_in with that treatment of nulls")
    # The values are cast to the column's type, which would cut a timestamp down to its date.
    if pa.types.is_date(operand.type) and pa.types.is_timestamp(values.type):
        raise Untranslatable(f"a search for timestamps among the dates in {operand.column.sql}")
    if null_matching == _NULLS_ARE_SKIPPED:
        values = values.drop_null()

    constants = constants_of(values)
    if operand.column.kind is Kind.FLOAT:
        if any(constant.value == 0 for constant in constants):
            raise Untranslatable("is_in with a zero, whose sign counts there")
        constants = [each if each.value is None else _as_float(operand, each) for each in constants]
    return conditions.is_in_with_nulls(operand.column, constants)


def _kind(data_type: pa.DataType) -> Kind:
    types = pa.types
    if types.is_boolean(data_type):
        return Kind.BOOLEAN
    if types.is_integer(data_type) or types.is_decimal(data_type):
        return Kind.EXACT
    if data_type in (pa.float32(), pa.float64()):
        return Kind.FLOAT
    if data_type in (pa.string(), pa.large_string(), pa.string_view()):
        return Kind.TEXT
    if data_type in (pa.binary(), pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(
        data_type
    ):
        return Kind.BINARY
    if types.is_timestamp(data_type):
        return Kind.LOCAL if data_type.tz is None else Kind.INSTANT
    if types.is_date(data_type):
        return Kind.LOCAL
    return Kind.TIME if types.is_time(data_type) else Kind.OTHER


def constants_of(values: pa.Array) -> list[Constant]:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = _kind(values.type)
    if kind is Kind.OTHER and values.null_count < len(values):
        raise Untranslatable(f"a constant of the type {values.type}")
    if kind not in (Kind.LOCAL, Kind.INSTANT, Kind.TIME):
        return [Constant(kind, value) for value in values.to_pylist()]

    if values.type == pa.date32():
        nanos_per_tick = conditions.NANOS_PER_DAY
    else:
        nanos_per_tick = conditions.NANOS_PER_UNIT["ms" if values.type == pa.date64() else values.type.unit]
    ticks = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64()).to_pylist()
    return [Constant(kind, None if tick is None else tick * nanos_per_tick) for tick in ticks]
