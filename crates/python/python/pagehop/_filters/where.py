"""The argument `where`: SQL text with or without parameters, or an expression of Polars or pyarrow."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from pagehop import _arguments
from pagehop._arguments import Query
from pagehop._filters.conditions import Condition
from pagehop._filters.parameters import Parameters, bind
from pagehop._native import Input, Scan, split_at_placeholders

if TYPE_CHECKING:
    import polars as pl
    import pyarrow.compute as pc

Where: TypeAlias = "str | pl.Expr | pc.Expression"


def filtered(query: Query, opened: Input, where: "Where | None", params: Parameters | None) -> Query:
    """`query` with the caller's filter."""
    if isinstance(where, str):
        condition = _arguments.required_text("where", where)
        if params is not None:
            condition = _arguments.required_text("params", bind(condition, params))
        elif "?" in condition and "/*!" not in condition and "?" in split_at_placeholders(condition)[1::2]:
            raise ValueError("where: it has the placeholder ?, and there are no params")
        return replace(query, conditions=(*query.conditions, condition))
    if params is not None:
        raise ValueError("params: these need a where that is SQL text")
    if where is None:
        return query

    # What an expression means depends on the columns' types.
    translate = _translation(where)
    all_columns = Query(strings="utf8", int96_unit=query.int96_unit, blobs=query.blobs)
    translated = translate(opened.scan(all_columns))
    if translated.left_out:
        raise ValueError(
            f"where: pagehop has no test that means the same as {translated.left_out}. Give the filter to "
            "lazy().filter() or to to_arrow_dataset().filter(), which leave such parts to their library"
        )
    return replace(query, narrowing=(translated.sql,))


def _translation(where: object) -> Callable[[Scan], Condition]:
    # Whoever has made an expression has imported its library.
    if "polars" in sys.modules:
        from pagehop._filters import polars

        if polars.is_expression(where):
            return partial(polars.translate_for_scan, where)
    if "pyarrow" in sys.modules:
        from pagehop._filters import arrow

        if arrow.is_expression(where):
            return partial(arrow.translate_for_scan, where)
    raise TypeError(
        f"where: expected a string, or an expression of Polars or pyarrow, not {type(where).__name__}"
    )
