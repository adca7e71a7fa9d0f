"""Values for the placeholders in a condition. Each becomes one literal, whatever it holds."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

from pagehop import _native
from pagehop._filters.conditions import Constant, Untranslatable, literal, plain_literal, quoted

Parameters = Sequence[object] | Mapping[str, object]

_OPEN_LIST = re.compile(r"\bIN\s*\(\s*\Z", re.IGNORECASE)


def bind(condition: str, parameters: Parameters) -> str:
    pieces = _native.split_at_placeholders(condition)
    placeholders = pieces[1::2]
    values = _values(placeholders, parameters)
    for number, (placeholder, value) in enumerate(zip(placeholders, values, strict=True)):
        position = 2 * number + 1
        label = f"parameter {number + 1}" if placeholder == "?" else placeholder
        try:
            text = _literal(label, value)
        except Untranslatable as lacking:
            raise ValueError(f"params: {label} is {lacking}") from None
        # `IN (?)` takes a list as `IN ?` does.
        has_parentheses = _OPEN_LIST.search(pieces[position - 1]) and pieces[position + 1].lstrip()[:1] == ")"
        if has_parentheses and text.startswith("("):
            text = text[1:-1]
        # The spaces keep it from forming one token with its neighbours, as `-` and `-1` would.
        pieces[position] = f" {text} "
    return "".join(pieces)


def _values(placeholders: list[str], parameters: object) -> list[object]:
    if isinstance(parameters, Mapping):
        if "?" in placeholders:
            raise ValueError("params: a mapping needs placeholders with names, such as :name, and not ?")
        for placeholder in placeholders:
            if placeholder[1:] not in parameters:
                raise ValueError(f"params: there is no value for {placeholder}")
        return [parameters[placeholder[1:]] for placeholder in placeholders]

    if isinstance(parameters, str | bytes | bytearray) or not isinstance(parameters, Sequence):
        raise TypeError(f"params: expected a list or a mapping, not {type(parameters).__name__}")
    if all(placeholder == "?" for placeholder in placeholders):
        numbers = list(range(1, len(placeholders) + 1))
    elif all(re.fullmatch(r"\$[0-9]{1,9}", placeholder) for placeholder in placeholders):
        numbers = [int(placeholder[1:]) for placeholder in placeholders]
    else:
        raise ValueError("params: a list needs placeholders that are all ? or all numbered, such as $1")
    if set(numbers) != set(range(1, len(parameters) + 1)):
        raise ValueError(f"params: its {len(parameters)} values do not fit the placeholders {placeholders}")
    return [parameters[number - 1] for number in numbers]


def _literal(label: str, value: object, depth: int = 0) -> str:
    value = _unwrapped(value)
    match value:
        case None | bool() | int() | Decimal() | float() | str() | bytes():
            return plain_literal(value)
        case Constant():
            return literal(value)
        case bytearray() | memoryview():
            return plain_literal(bytes(value))
        case UUID():
            return plain_literal(str(value))
        case datetime() if value.utcoffset() is not None:
            return _typed("TIMESTAMP", value.astimezone(timezone.utc).isoformat())
        case datetime():
            return _typed("TIMESTAMP", value.isoformat())
        case date():
            return _typed("DATE", value.isoformat())
        case time() if value.tzinfo is None:
            return _typed("TIME", value.isoformat())
        case _ if type(value).__name__ == "datetime64":
            return _typed("TIMESTAMP", str(value))
        # Iterating over a data frame would give its columns, or their names.
        case _ if hasattr(value, "collect") or hasattr(value, "columns"):
            raise TypeError(f"params: {label} is a data frame; give one of its columns")
        # A list for IN, or a list of tuples.
        case Iterable() if not isinstance(value, Mapping) and depth < 2:
            return f"({', '.join(_literal(label, item, depth + 1) for item in value)})"
    raise TypeError(f"params: {label} cannot be of the type {type(value).__name__}")


def _unwrapped(value: Any) -> object:
    """A library's scalar or series as plain values. Python's own times would drop their nanoseconds."""
    library = type(value).__module__.partition(".")[0]
    match library, type(value).__name__:
        case "pandas", "NAType" | "NaTType":
            return None
        case "numpy", "datetime64":
            if str(value) == "NaT":
                return None
            # Adding no time spells out a year or a month down to the second, and keeps any finer unit.
            return value + sys.modules["numpy"].timedelta64(0, "s")
        case "numpy", "timedelta64":
            return value  # `item` would pass it off as a number.
        case "numpy", "ndarray":
            return _unwrapped(value[()]) if value.ndim == 0 else value
        case "numpy", _:
            return value.item()
        case "polars", "Series" if value.dtype.base_type().__name__ in ("Datetime", "Time"):
            from pagehop._filters.polars import constants_of

            return constants_of(value)
        case "pyarrow", "TimestampScalar" | "Time64Scalar":
            import pyarrow as pa

            from pagehop._filters import arrow

            return arrow.constants_of(pa.repeat(value, 1))[0]
    return value.as_py() if hasattr(value, "as_py") else value


def _typed(keyword: str, text: str) -> str:
    return keyword + " " + quoted(text, "'")
