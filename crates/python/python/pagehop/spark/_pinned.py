"""One state of a file or table, which Spark opens anew to plan each query."""

from dataclasses import replace

import pyarrow as pa

from pagehop._native import Input
from pagehop._plan import Split, refuse_credentials, reopen_file, splits_of
from pagehop.spark._options import Options


class Pinned:
    def __init__(self, options: Options) -> None:
        refuse_credentials(options.source)
        opened = Input(options.source, options.settings)
        self.schema = pa.schema(opened.scan(options.query))
        self.settings = options.settings
        self._source, self._query = options.source, options.query
        self._fingerprint = opened.fingerprint()
        self._snapshot: int | None = None
        if version := opened.table_version():
            self._snapshot, schema_id = version
            # A tag outlives the expiry of its snapshot, which the id does not.
            snapshot = self._snapshot if self._source.tag is None else None
            self._source = replace(self._source, snapshot=snapshot, as_of=None, schema_id=schema_id)

    def splits(self, conditions: list[str]) -> list[Split]:
        if self._fingerprint is not None:
            opened = reopen_file(self._source, self._fingerprint, self.settings)
        elif self._snapshot is not None:
            opened = self._reopen_table()
        else:
            return []  # The table had no commit yet.
        query = replace(self._query, conditions=(*self._query.conditions, *conditions))
        return splits_of(opened, self._source, query)

    def _reopen_table(self) -> Input:
        opened = Input(self._source, self.settings)
        if opened.table_version() != (self._snapshot, self._source.schema_id):
            raise OSError(
                f"{self._source.location}: the table or tag was replaced after the DataFrame was made"
            )
        return opened
