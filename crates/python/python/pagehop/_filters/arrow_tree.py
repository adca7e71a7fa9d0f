"""The structure of a pyarrow expression, which Python can reach only through its pickled form.

That is an Arrow IPC file. Its schema's metadata lists the nodes in prefix order, and its one row has the
constants and the functions' options.
"""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pagehop import _native
from pagehop._filters.conditions import Untranslatable

_CHAINED_FUNCTIONS = ("and_kleene", "or_kleene")


@dataclass
class Field:
    path: tuple[str, ...]


@dataclass
class Literal:
    value: pa.Array
    """An array of one value."""


@dataclass
class Call:
    function: str
    arguments: list["Node"] = field(default_factory=list)
    options: Any = None
    """A struct scalar."""


Node = Field | Literal | Call


def parse(expression: pc.Expression) -> Node:
    """A chain of `&` or of `|` becomes one call, so that a long one is not a deep tree."""
    try:
        file = pa.ipc.open_file(expression.__reduce__()[1][0])
    except pa.ArrowException:
        raise Untranslatable(str(expression)) from None
    constants = file.get_batch(0)
    # `Schema.metadata` would drop the keys that repeat.
    entries = iter(_native.metadata_entries(file.schema.serialize().to_pybytes()))
    open_calls = [Call("")]
    for key, value in entries:
        call = open_calls[-1]
        match key:
            case "field_ref":
                call.arguments.append(Field((value,)))
            case "nested_field_ref":
                call.arguments.append(Field(tuple(next(entries)[1] for _ in range(int(value)))))
            case "literal":
                call.arguments.append(Literal(constants.column(int(value))))
            case "call" if value == call.function and value in _CHAINED_FUNCTIONS:
                open_calls.append(call)
            case "call":
                open_calls.append(Call(value))
                call.arguments.append(open_calls[-1])
            case "options":
                call.options = constants.column(int(value))[0]
            case "end":
                open_calls.pop()
            case _:
                raise Untranslatable(str(expression))
    return open_calls[0].arguments[0]


def column_names(expression: pc.Expression) -> set[str] | None:
    """The top-level columns that it uses. `None` if that cannot be told."""
    try:
        unvisited = [parse(expression)]
    except Untranslatable:
        return None
    names = set()
    while unvisited:
        match unvisited.pop():
            case Field(path):
                names.add(path[0])
            case Call(_, arguments):
                unvisited.extend(arguments)
    return names
