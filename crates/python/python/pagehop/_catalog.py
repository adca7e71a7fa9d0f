"""Tables by their names."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pagehop import _arguments, _native
from pagehop._arguments import InputSpec, Path
from pagehop._native import Input
from pagehop._objects import open_in
from pagehop._origin import Connection


class Catalog:
    """A Paimon warehouse folder, or a REST catalog at an `http(s)://` URL. Its tables share connections and a cache.

    It remembers no table, so each call finds those that exist then. Its pickle has both kinds of options.

    Args:
        options: Paimon's options for a catalog, such as `warehouse` and `token`.
        storage_options: Settings of the object store, as for `scan`.
        cache_size: As for `open`.
    """

    def __init__(
        self,
        location: Path,
        options: Mapping[str, str] | None = None,
        storage_options: Mapping[str, str] | None = None,
        cache_size: int | None = None,
    ) -> None:
        self._location = _arguments.location(_arguments.with_home_expanded(location))
        self._options = _arguments.text_mapping("options", options)
        self._settings = _arguments.settings(storage_options)
        self._cache_size = cache_size
        storage = Connection(self._settings, cache_size).storage
        self._catalog = _native.Catalog(self._location, self._options, storage)

    def databases(self) -> list[str]:
        """Their names, sorted."""
        return self._catalog.databases()

    def tables(self, database: str) -> list[str]:
        """The names of a database's tables, sorted."""
        return self._catalog.tables(_arguments.required_text("database", database))

    def table(
        self,
        name: str,
        name_in_database: str | None = None,
        /,
        *,
        snapshot: int | None = None,
        tag: str | None = None,
        as_of: datetime | None = None,
        branch: str | None = None,
    ) -> Any:
        """Opens a `Table`, as `table("shop.orders")` or `table("shop", "orders")`.

        The other arguments are those of `scan`. A name such as `orders$files` gives that system table, as a
        `Relation`.

        Raises:
            FileNotFoundError: There is no such database or table.
        """
        database = _arguments.required_text("name", name)
        if name_in_database is None:
            database, _, name_in_database = database.partition(".")
            if not database or not name_in_database:
                raise ValueError(f"name: expected database.table, not {name!r}")
        origin = _CatalogTable(self, database, _arguments.required_text("name", name_in_database))
        spec = _arguments.at_revision(InputSpec(locations=(self._location,)), snapshot, tag, as_of, branch)
        return open_in(origin, spec)

    def __reduce__(self) -> tuple[object, ...]:
        return Catalog, (self._location, self._options, self._settings, self._cache_size)

    def __repr__(self) -> str:
        return f"<pagehop.Catalog at {_native.shown_location(self._location)}>"


@dataclass(frozen=True)
class _CatalogTable:
    """The origin of a catalog's table. Stored pickles name this class and its fields."""

    catalog: Catalog
    database: str
    name: str

    def open(self, spec: InputSpec) -> Input:
        name = self.name if spec.system_table is None else f"{self.name}${spec.system_table}"
        return self.catalog._catalog.open(self.database, name, spec)
