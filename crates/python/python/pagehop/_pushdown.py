"""What a library's queries read from: fixed columns, of which each query takes some, under its own filter."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pagehop._arguments import Query
from pagehop._filters.conditions import Condition
from pagehop._native import Input, Scan

_log = logging.getLogger("pagehop")


@dataclass(frozen=True)
class Pushed:
    scan: Scan
    needs_filtering: bool
    """Whether the library still has to apply its filter. The scan then has the tested columns too, and no limit."""


class Source:
    def __init__(self, opened: Input, query: Query, progress: bool, watch: Callable[[Scan], Scan]) -> None:
        """`watch` is called with each query's scan."""
        self._opened = opened
        self._watch = watch
        self._query = replace(query, exact_names=True, narrowing=query.narrowing or ())
        self.progress = progress
        self.whole = opened.scan(self._query)
        """All the rows. It tells the schema, and reads nothing unless it is consumed."""
        self.column_names = [name for name, _ in self.whole._columns()]

    def read(
        self,
        columns: Sequence[str],
        condition: Condition | None = None,
        tested_columns: Sequence[str] = (),
        limit: int | None = None,
    ) -> Pushed:
        if condition is None:
            return Pushed(self._narrowed(columns, (), limit), needs_filtering=False)
        all_columns = columns
        if tested_columns:
            # In the schema's order, since a filter may name columns by their positions.
            needed = {*columns, *tested_columns}
            all_columns = [name for name in self.column_names if name in needed]
        try:
            if condition.left_out:
                _log.debug("left to the library: %s", condition.left_out)
                return Pushed(self._narrowed(all_columns, [condition.sql], None), needs_filtering=True)
            return Pushed(self._narrowed(columns, [condition.sql], limit), needs_filtering=False)
        except (ValueError, NotImplementedError) as refusal:
            # An Arrow type does not show all that cannot be tested: a blob looks like any other bytes.
            _log.debug("left to the library: the whole filter, since %s", refusal)
            return Pushed(self._narrowed(all_columns, (), None), needs_filtering=True)

    def _narrowed(self, columns: Sequence[str], conditions: Sequence[str], limit: int | None) -> Scan:
        narrowing = (*(self._query.narrowing or ()), *conditions)
        _log.debug("reading the columns %s where %s, with the limit %s", columns, narrowing, limit)
        query = replace(self._query, columns=list(columns), narrowing=narrowing, limit=limit)
        return self._watch(self._opened.scan(query))
