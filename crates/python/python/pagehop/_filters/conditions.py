"""Conditions in pagehop's SQL, which know whether they say all that a library's expression does."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum, auto

NANOS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
NANOS_PER_DAY = 86_400 * 10**9
MIRRORED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

_EPOCH = datetime(1970, 1, 1)


class Untranslatable(Exception):
    """pagehop has no test that means the same. The message names what it lacks."""


class Kind(Enum):
    """What a column or a constant holds. Only two of one kind are compared."""

    BOOLEAN = auto()
    EXACT = auto()
    """Integers and decimals."""
    FLOAT = auto()
    TEXT = auto()
    BINARY = auto()
    LOCAL = auto()
    """Dates, and timestamps without a time zone."""
    INSTANT = auto()
    """Timestamps with a time zone."""
    TIME = auto()
    OTHER = auto()
    """Whatever is tested only for null."""


@dataclass(frozen=True)
class Column:
    path: tuple[str, ...]
    kind: Kind

    @property
    def sql(self) -> str:
        return ".".join(quoted(name, '"') for name in self.path)


@dataclass(frozen=True)
class Constant:
    """Dates, timestamps and times are counts of nanoseconds."""

    kind: Kind
    value: bool | int | Decimal | float | str | bytes | None


@dataclass(frozen=True)
class Condition:
    """A condition that is true wherever the library's expression is."""

    sql: str
    left_out: str | None = None
    """What could not be translated. With nothing, both are true, false and null for the same rows."""
    junction: str | None = None
    """`AND` or `OR`, if `sql` is a chain of that and so needs parentheses within anything else."""

    def within(self, junction: str) -> str:
        return self.sql if self.junction in (None, junction) else f"({self.sql})"


TRUE = Condition("TRUE")
FALSE = Condition("FALSE")
NULL = Condition("NULL")


def any_row(left_out: str) -> Condition:
    """Stands for an expression that has no translation."""
    return Condition(TRUE.sql, left_out)


def all_of(*parts: Condition) -> Condition:
    return _chain("AND", parts)


def any_of(*parts: Condition) -> Condition:
    return _chain("OR", parts)


def _chain(junction: str, parts: Sequence[Condition]) -> Condition:
    left_out = next((part.left_out for part in parts if part.left_out), None)
    return Condition(f" {junction} ".join(part.within(junction) for part in parts), left_out, junction)


def negated(condition: Condition) -> Condition:
    # The negation of a condition that keeps too many rows would keep too few.
    if condition.left_out:
        return any_row(condition.left_out)
    return Condition(f"NOT {condition.within('NOT')}")


def if_else(test: Condition, then: Condition, otherwise: Condition) -> Condition:
    """`test` must never be null."""
    return any_of(all_of(test, then), all_of(negated(test), otherwise))


def truth(constant: Constant) -> Condition:
    if constant.value is not None and constant.kind is not Kind.BOOLEAN:
        raise Untranslatable("a constant that is no condition")
    return Condition(literal(constant))


def is_null(column: Column) -> Condition:
    return Condition(f"{column.sql} IS NULL")


def is_not_null(column: Column) -> Condition:
    return Condition(f"{column.sql} IS NOT NULL")


def is_nan(column: Column) -> Condition:
    return compare(column, "=", Constant(Kind.FLOAT, math.nan))


def compare(column: Column, operator: str, other: Column | Constant) -> Condition:
    """As pagehop compares: NaN equals itself and is greater than any number."""
    _check_kinds(column, other)
    operand = other.sql if isinstance(other, Column) else literal(other)
    return Condition(f"{column.sql} {operator} {operand}")


def is_in(column: Column, constants: Iterable[Constant]) -> Condition:
    """Null for a null, and otherwise true or false. Nulls among the constants are passed over."""
    _check_kinds(column, column)
    literals = []
    for constant in constants:
        if constant.value is not None:
            _check_kinds(column, constant)
            literals.append(literal(constant))
    return Condition(f"{column.sql} IN ({', '.join(literals)})")


def is_in_with_nulls(column: Column, constants: Sequence[Constant]) -> Condition:
    """Never null: a null is among the constants if one of them is null."""
    if any(constant.value is None for constant in constants):
        return any_of(is_in(column, constants), is_null(column))
    return all_of(is_in(column, constants), is_not_null(column))


def has_text(column: Column, text: object, *, at_start: bool = False, at_end: bool = False) -> Condition:
    if column.kind is not Kind.TEXT or not isinstance(text, str):
        raise Untranslatable(f"a search in {column.sql} for anything but constant text")
    pattern = ("" if at_start else "%") + re.sub("[!%_]", r"!\g<0>", text) + ("" if at_end else "%")
    return Condition(f"{column.sql} LIKE {plain_literal(pattern)} ESCAPE '!'")


def _check_kinds(column: Column, other: Column | Constant) -> None:
    is_null_constant = isinstance(other, Constant) and other.value is None
    if column.kind is Kind.OTHER or (column.kind is not other.kind and not is_null_constant):
        raise Untranslatable(f"a comparison of {column.sql} with a value of that type")


def literal(constant: Constant) -> str:
    match constant.kind, constant.value:
        case Kind.LOCAL | Kind.INSTANT, int(nanos):
            # pagehop takes a timestamp without an offset as UTC for a column with a time zone.
            return f"TIMESTAMP '{_timestamp_text(nanos)}'"
        case Kind.TIME, int(nanos):
            if not 0 <= nanos < NANOS_PER_DAY:
                raise Untranslatable("a time outside the day")
            return f"TIME '{_timestamp_text(nanos).partition(' ')[2]}'"
    return plain_literal(constant.value)


def _timestamp_text(nanos: int) -> str:
    seconds, fraction = divmod(nanos, NANOS_PER_UNIT["s"])
    try:
        time = _EPOCH + timedelta(seconds=seconds)
    except OverflowError:
        raise Untranslatable("a date outside the years 1 to 9999") from None
    return f"{time.isoformat(' ')}.{fraction:09}"


def plain_literal(value: bool | Decimal | float | str | bytes | None) -> str:
    """It calls the built-in types' methods, since a subclass such as an enum may print as its name."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case int():
            return int.__repr__(value)
        case Decimal() if value.is_finite():
            return Decimal.__str__(value)
        case float() | Decimal():
            text = repr(float(value))
            return text if math.isfinite(value) else f"'{text}'"
        case str():
            return quoted(value, "'")
        case bytes():
            return f"X'{value.hex()}'"


def quoted(text: str, quote: str) -> str:
    return quote + str.replace(text, quote, quote * 2) + quote


def may_be_variant(field_names: Iterable[str]) -> bool:
    """To pagehop a path into a variant means a field of its value, and to a library one of its struct."""
    names = set(field_names)
    return "metadata" in names and not names.isdisjoint({"value", "typed_value"})
