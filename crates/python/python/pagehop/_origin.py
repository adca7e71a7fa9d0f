"""Where an object came from, which opens it again: at another snapshot, or in another process."""

from collections.abc import Mapping
from typing import Protocol

from pagehop import _arguments
from pagehop._arguments import InputSpec
from pagehop._native import Input, Storage


class Origin(Protocol):
    """It can be pickled."""

    def open(self, spec: InputSpec) -> Input: ...


class Connection:
    """A storage, which opens paths and URLs. Its pickle has the settings, and neither connections nor cache."""

    def __init__(self, storage_options: Mapping[str, str] | None, cache_size: int | None) -> None:
        self._settings = _arguments.settings(storage_options)
        self._cache_size = _arguments.number("cache_size", cache_size)
        self.storage = Storage(self._settings, self._cache_size)

    def open(self, spec: InputSpec) -> Input:
        return Input(spec, self.storage)

    def __reduce__(self) -> tuple[object, ...]:
        return Connection, (self._settings, self._cache_size)
