"""Values for the placeholders in a condition. Each becomes one literal, whatever it holds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

from pagehop import _native
from pagehop._filters.conditions import plain_literal, quoted

Parameters = Sequence[object] | Mapping[str, object]

_OPEN_LIST = re.compile(r"\bIN\s*\(\s*\Z", re.IGNORECASE)


def bind(condition: str, parameters: Parameters) -> str:
    pieces = _native.split_at_placeholders(condition)
    placeholders = pieces[1::2]
    values = _values(placeholders, parameters)
    for number, (placeholder, value) in enumerate(zip(placeholders, values, strict=True)):
        position = 2 * number + 1
        label = f"parameter {number + 1}" if placeholder == "?" else placeholder
        literal = _literal(label, value)
        # `IN (?)` takes a list as `IN ?` does.
        has_parentheses = _OPEN_LIST.search(pieces[position - 1]) and pieces[position + 1].lstrip()[:1] == ")"
        if has_parentheses and literal.startswith("("):
            literal = literal[1:-1]
        # The spaces keep it from forming one token with its neighbours, as `-` and `-1` would.
        pieces[position] = f" {literal} "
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
        # A list for IN, or a list of tuples.
        case Iterable() if not isinstance(value, Mapping) and depth < 2:
            return f"({', '.join(_literal(label, item, depth + 1) for item in value)})"
    raise TypeError(f"params: {label} cannot be of the type {type(value).__name__}")


def _unwrapped(value: Any) -> object:
    """Python's own value for a scalar of numpy, pandas or pyarrow."""
    type_name = type(value).__name__
    if type_name in ("NAType", "NaTType"):
        return None
    # `item` would turn their nanoseconds into a bare number.
    if type_name in ("datetime64", "timedelta64"):
        return None if str(value) == "NaT" else value
    if hasattr(value, "as_py"):
        return value.as_py()
    if getattr(value, "shape", None) == ():
        return _unwrapped(value[()]) if type_name == "ndarray" else value.item()
    return value


def _typed(keyword: str, text: str) -> str:
    return keyword + " " + quoted(text, "'")
