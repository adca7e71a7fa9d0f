"""Polars' expressions as conditions.

It reads an expression as Polars' optimiser hands it to a source. By then every cast is spelled out and every
constant has its final type, so Polars' rules for mixing types need no copy here. Polars orders NaN and
compares zeros as pagehop does. It does not promise the JSON form of an expression, so whatever is not
recognised is left to it.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, TypeGuard

import polars as pl
from polars.io.plugins import register_io_source

from pagehop._filters import conditions
from pagehop._filters.conditions import Column, Condition, Constant, Kind, Untranslatable
from pagehop._frames import polars_schema
from pagehop._native import Scan

_OPERATORS = {"Eq": "=", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_BETWEEN = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_PLAIN_TEXT = re.compile(r"[^\\.+*?()|\[\]{}^$]*")
# Numbers of up to 15 digits all become different floats, whose shortest spelling is that number again.
_MAX_UNSCALED_AS_FLOAT = 10**14
# Larger powers of ten are no floats, so dividing by them rounds twice.
_MAX_SCALE_AS_FLOAT = 22


def is_expression(value: object) -> TypeGuard[pl.Expr]:
    return isinstance(value, pl.Expr)


def translate_for_scan(expression: pl.Expr, scan: Scan) -> Condition:
    """For an expression as a user wrote it."""
    return _prepare_and_translate(expression, polars_schema(scan))


def _prepare_and_translate(expression: pl.Expr, schema: pl.Schema) -> Condition:
    """A query on a source without rows gets Polars to prepare the expression."""
    handed_over: list[pl.Expr | None] = []

    def no_rows(columns: object, predicate: pl.Expr | None, *_: object) -> Iterator[pl.DataFrame]:
        handed_over.append(predicate)
        yield pl.DataFrame(schema=schema)

    try:
        query = register_io_source(no_rows, schema=schema).filter(expression)
        query.collect(engine="in-memory")
        is_all_handed_over = query.explain().startswith("PYTHON")
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"where: {error}") from error
    if not handed_over:
        return conditions.FALSE  # Polars has found that it needs no row.
    if is_all_handed_over and len(handed_over) == 1:
        return conditions.TRUE if handed_over[0] is None else translate(handed_over[0], schema)

    # Polars keeps back a part whose cast could fail on rows that the other parts drop. Alone, it hands that over.
    match _as_json(expression):
        case {"BinaryExpr": {"op": "And" | "LogicalAnd"}}:
            return conditions.all_of(
                *(_prepare_and_translate(part, schema) for part in expression.meta.pop())
            )
    return conditions.any_row(f"{expression}, which Polars does not hand to its sources")


def translate(predicate: pl.Expr, schema: pl.Schema) -> Condition:
    """For a predicate that Polars has handed to a source."""
    try:
        return _Translator(schema).condition(_Node(predicate, _as_json(predicate)))
    except RecursionError:
        return conditions.any_row("an expression that is nested so deeply")
    except pl.exceptions.PolarsError:
        return conditions.any_row("an expression that Polars cannot write out")


def _as_json(expression: pl.Expr) -> Any:
    return json.loads(expression.meta.serialize(format="json"))


@dataclass(frozen=True)
class _Node:
    """An expression beside its JSON, which shows its structure but writes NaN and the infinities as null."""

    expression: pl.Expr
    json: Any

    def inputs(self) -> list["_Node"]:
        popped = self.expression.meta.pop()
        match self.json:
            case {"BinaryExpr": {"left": left, "right": right}}:
                pairs = zip(reversed(popped), [left, right], strict=True)
            case {"Function": {"input": inputs}}:
                pairs = zip(reversed(popped), inputs, strict=True)
            case {"Cast": {"expr": inner}}:
                pairs = zip(popped, [inner], strict=True)
            case {"Ternary": {"predicate": test, "truthy": then, "falsy": otherwise}}:
                pairs = zip([popped[0], popped[2], popped[1]], [test, then, otherwise], strict=True)
            case _:
                raise self.untranslatable()
        return [_Node(expression, part) for expression, part in pairs]

    def is_constant(self) -> bool:
        return not self.expression.meta.root_names()

    def evaluate(self) -> pl.Series:
        """The one value of a constant."""
        match self.json:
            case {"Literal": {"Dyn": _}}:
                raise self.untranslatable()  # Its type depends on what it meets.
        # Only the JSON says which input is which, so it confirms the order of `pop`.
        if not self.is_constant() or _as_json(self.expression) != self.json:
            raise self.untranslatable()
        values = pl.select(self.expression).to_series()
        if len(values) != 1:
            raise self.untranslatable()
        return values

    def untranslatable(self) -> Untranslatable:
        return Untranslatable(str(self.expression))


@dataclass(frozen=True)
class _Operand:
    """A column, perhaps under a cast."""

    column: Column
    dtype: pl.DataType
    """The type after the cast."""
    stored_scale: int | None = None
    """Set if integers or decimals of this scale are cast to floats."""


class _Translator:
    def __init__(self, schema: pl.Schema) -> None:
        self._schema = schema

    def condition(self, node: _Node) -> Condition:
        try:
            return self._condition(node)
        except Untranslatable as lacking:
            return conditions.any_row(str(lacking))

    def _condition(self, node: _Node) -> Condition:
        match node.json:
            case {"Literal": _}:
                return conditions.truth(constants_of(node.evaluate())[0])
            case {"BinaryExpr": {"op": "And" | "LogicalAnd"}}:
                return conditions.all_of(*map(self.condition, node.inputs()))
            case {"BinaryExpr": {"op": "Or" | "LogicalOr"}}:
                return conditions.any_of(*map(self.condition, node.inputs()))
            case {"BinaryExpr": {"op": "EqValidity"}}:
                return self._equals_or_both_null(*node.inputs())
            case {"BinaryExpr": {"op": "NotEqValidity"}}:
                return conditions.negated(self._equals_or_both_null(*node.inputs()))
            case {"BinaryExpr": {"op": str(name)}} if name in _OPERATORS:
                left, right = node.inputs()
                return self._compare(left, _OPERATORS[name], right)
            case {"Ternary": {"predicate": {"Function": {"function": {"Boolean": "IsNull" | "IsNotNull"}}}}}:
                return conditions.if_else(*map(self.condition, node.inputs()))
            case {"Function": {"function": {"Boolean": function}}}:
                return self._boolean_function(function, node)
            case {"Function": {"function": {"StringExpr": function}}}:
                return self._string_function(function, node)
        return conditions.compare(self._column(node), "=", Constant(Kind.BOOLEAN, True))

    def _boolean_function(self, function: Any, node: _Node) -> Condition:
        match function, node.inputs():
            case "Not", [inner]:
                return conditions.negated(self.condition(inner))
            case "IsNull", [inner]:
                return conditions.is_null(self._operand(inner).column)
            case "IsNotNull", [inner]:
                return conditions.is_not_null(self._operand(inner).column)
            case "IsNan", [inner]:
                return conditions.is_nan(self._column(inner))
            case "IsNotNan", [inner]:
                return conditions.negated(conditions.is_nan(self._column(inner)))
            case {"IsBetween": {"closed": str(closed)}}, [inner, low, high] if closed in _BETWEEN:
                from_low, to_high = _BETWEEN[closed]
                return conditions.all_of(
                    self._compare(inner, from_low, low), self._compare(inner, to_high, high)
                )
            case {"IsIn": {"nulls_equal": bool(nulls_equal)}}, [inner, values]:
                return self._is_in(inner, values, nulls_equal)
        raise node.untranslatable()

    def _string_function(self, function: Any, node: _Node) -> Condition:
        inputs = node.inputs()
        if len(inputs) != 2:
            raise node.untranslatable()
        column = self._column(inputs[0])
        text = inputs[1].evaluate().item()
        match function:
            case "StartsWith":
                return conditions.has_text(column, text, at_start=True)
            case "EndsWith":
                return conditions.has_text(column, text, at_end=True)
            case {"Contains": {"literal": is_literal}} if is_literal or _PLAIN_TEXT.fullmatch(str(text)):
                return conditions.has_text(column, text)
        raise node.untranslatable()

    def _compare(self, left: _Node, operator: str, right: _Node) -> Condition:
        if left.is_constant() and not right.is_constant():
            return self._compare(right, conditions.MIRRORED[operator], left)
        operand = self._operand(left)
        # An enum is ordered by its categories' positions.
        if isinstance(operand.dtype, pl.Enum) and operator not in ("=", "!="):
            raise Untranslatable(f"the order of the enum {operand.column.sql}")
        if right.is_constant():
            [constant] = _constants_for(operand, right.evaluate())
            return conditions.compare(operand.column, operator, constant)
        other = self._operand(right)
        if operand.dtype != other.dtype or operand.stored_scale is not None or other.stored_scale is not None:
            raise Untranslatable(f"a comparison of {operand.column.sql} with a column of another type")
        return conditions.compare(operand.column, operator, other.column)

    def _equals_or_both_null(self, left: _Node, right: _Node) -> Condition:
        if left.is_constant() and not right.is_constant():
            return self._equals_or_both_null(right, left)
        operand = self._operand(left)
        return conditions.is_in_with_nulls(operand.column, _constants_for(operand, right.evaluate()))

    def _is_in(self, tested: _Node, values: _Node, nulls_equal: bool) -> Condition:
        operand = self._operand(tested)
        items = values.evaluate().item()
        if not isinstance(items, pl.Series):
            raise values.untranslatable()
        constants = _constants_for(operand, items)
        if nulls_equal:
            return conditions.is_in_with_nulls(operand.column, constants)
        return conditions.is_in(operand.column, constants)

    def _column(self, node: _Node) -> Column:
        return self._operand(node).column

    def _operand(self, node: _Node) -> _Operand:
        match node.json:
            case {"Column": str(name)} if name in self._schema:
                return _stored((name,), self._schema[name])
            case {"Function": {"function": {"StructExpr": {"FieldByName": str(name)}}}}:
                parent = self._operand(node.inputs()[0])
                fields = parent.dtype.to_schema() if isinstance(parent.dtype, pl.Struct) else {}
                if name in fields and not conditions.may_be_variant(fields):
                    return _stored((*parent.column.path, name), pl.Schema(fields)[name])
            case {"Cast": {"options": options}}:
                inner = self._operand(node.inputs()[0])
                target = (
                    pl.LazyFrame(schema=self._schema).select(node.expression).collect_schema().dtypes()[0]
                )
                if inner.stored_scale is None:
                    if inner.column.kind is Kind.EXACT and target == pl.Float64:
                        return _Operand(inner.column, target, _scale(inner.dtype))
                    if _keeps_values(inner.dtype, target, fails_on_overflow=options == "Strict"):
                        return replace(inner, dtype=target)
        raise node.untranslatable()


def _stored(path: tuple[str, ...], dtype: pl.DataType) -> _Operand:
    return _Operand(Column(path, _kind(dtype)), dtype)


def _kind(dtype: pl.DataType) -> Kind:
    if dtype.is_integer() or dtype.is_decimal():
        return Kind.EXACT
    match dtype:
        case pl.Boolean():
            return Kind.BOOLEAN
        case pl.Float32() | pl.Float64():
            return Kind.FLOAT
        case pl.String() | pl.Categorical() | pl.Enum():
            return Kind.TEXT
        case pl.Binary():
            return Kind.BINARY
        case pl.Date() | pl.Datetime(time_zone=None):
            return Kind.LOCAL
        case pl.Datetime():
            return Kind.INSTANT
        case pl.Time():
            return Kind.TIME
    return Kind.OTHER


def _keeps_values(source: pl.DataType, target: pl.DataType, *, fails_on_overflow: bool) -> bool:
    if _kind(source) is _kind(target) is Kind.EXACT:
        if _scale(target) < _scale(source):
            return False
        least, greatest = _bounds(source)
        target_least, target_greatest = _bounds(target)
        return fails_on_overflow or (target_least <= least and greatest <= target_greatest)
    match source, target:
        case pl.Float32(), pl.Float64():
            return True
        case pl.Date(), pl.Datetime(time_unit="ms" | "us", time_zone=None):
            return True
        case pl.Categorical() | pl.Enum(), pl.String():
            return True
    return source == target


def _scale(dtype: pl.DataType) -> int:
    return dtype.scale if isinstance(dtype, pl.Decimal) else 0


def _bounds(dtype: pl.DataType) -> tuple[int, int]:
    """The least and the greatest whole part of an integer or decimal type."""
    if isinstance(dtype, pl.Decimal):
        greatest = 10 ** ((dtype.precision or 38) - dtype.scale) - 1
        return -greatest, greatest
    bits = int(str(dtype).removeprefix("U").removeprefix("Int"))
    return (0, 2**bits - 1) if dtype.is_unsigned_integer() else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def _constants_for(operand: _Operand, values: pl.Series) -> list[Constant]:
    """`values` as they have to be compared with the stored column."""
    constants = constants_of(values)
    if values.null_count() == len(values):
        return constants
    # Numbers and text compare by value. For the others Polars has its own ways to cross types.
    if values.dtype != operand.dtype and _kind(operand.dtype) not in (Kind.EXACT, Kind.TEXT):
        raise Untranslatable(f"a comparison of {operand.column.sql} with {values.dtype}")
    if operand.stored_scale is None:
        return constants
    return [_as_exact(constant, operand.column, operand.stored_scale) for constant in constants]


def _as_exact(constant: Constant, column: Column, scale: int) -> Constant:
    """The number that divides a column's stored values as this float divides their floats."""
    value = constant.value
    if not isinstance(value, float):
        return constant
    if (
        math.isfinite(value)
        and scale <= _MAX_SCALE_AS_FLOAT
        and abs(value) * 10**scale < _MAX_UNSCALED_AS_FLOAT
    ):
        return Constant(Kind.EXACT, Decimal(repr(value)))
    raise Untranslatable(f"a comparison of {column.sql} with the float {value}")


def constants_of(values: pl.Series) -> list[Constant]:
    kind = _kind(values.dtype)
    match values.dtype:
        case pl.Date():
            nanos_per_tick = conditions.NANOS_PER_DAY
        case pl.Datetime(time_unit=unit):
            nanos_per_tick = conditions.NANOS_PER_UNIT[unit]
        case pl.Time():
            nanos_per_tick = 1
        case _:
            return [Constant(kind, value) for value in values.to_list()]
    ticks = values.to_physical().to_list()
    return [Constant(kind, None if tick is None else tick * nanos_per_tick) for tick in ticks]
