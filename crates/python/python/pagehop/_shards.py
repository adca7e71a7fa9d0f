"""Dividing a scan evenly among workers."""

import heapq
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pagehop import _native, _plan
from pagehop._arguments import Query
from pagehop._native import Batch, Input, Scan, Storage
from pagehop._plan import Split

_DEFAULT_SPLIT_SIZE = 128 << 20
# No two shards differ by more than one split, so with this many they are within about 6% of each other.
_SPLITS_PER_SHARD = 16


@dataclass(repr=False)
class Shard(Split):
    """One worker's part of a scan: some splits, which `read` gives one after another.

    Like them it can be pickled and read anywhere, any number of times, and holds no secret. Iterating over it
    gives the batches of `read()`.
    """

    # Stored pickles name this class, its module and its fields.

    splits: list[Split]
    estimated_rows: int
    encoded_schema: bytes
    """An Arrow IPC stream without rows. A shard may have no split that would tell the schema."""

    def _read(self, resources: Query, storage: Storage) -> Scan:
        scans = [split._read(resources, storage) for split in self.splits]
        return _native.chain(self.encoded_schema, scans, storage)

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.read())

    def __repr__(self) -> str:
        return f"<pagehop.Shard of about {self.estimated_rows} rows in {len(self.splits)} splits>"


def shuffled(splits: list[Split], seed: int | None) -> list[Split]:
    return splits if seed is None else random.Random(seed).sample(splits, len(splits))


def shards(opened: Input, query: Query, count: int, seed: int | None) -> list[Shard]:
    opened = opened.divisible()
    encoded_schema = opened.scan(query)._encoded_schema()
    splits = shuffled(_fine_splits(opened, query, count * _SPLITS_PER_SHARD), seed)

    # Each split goes to the shard that has the fewest rows so far, and larger splits go first. Those of about the
    # same size keep their order, so that the seed decides which shard gets which.
    members: list[list[int]] = [[] for _ in range(count)]
    loads = [(0, shard) for shard in range(count)]
    for index in sorted(range(len(splits)), key=lambda index: -splits[index].estimated_rows.bit_length()):
        rows, shard = heapq.heappop(loads)
        members[shard].append(index)
        heapq.heappush(loads, (rows + splits[index].estimated_rows, shard))

    result = []
    for indices in members:
        own = [splits[index] for index in sorted(indices)]
        result.append(Shard(own, sum(split.estimated_rows for split in own), encoded_schema))
    return result


def _fine_splits(opened: Input, query: Query, wanted: int) -> list[Split]:
    """At least `wanted` splits if the files can be cut so finely, unless the query has its own size for them."""
    size = query.split_size or _DEFAULT_SPLIT_SIZE
    splits = _plan.splits_of(opened, replace(query, split_size=size))
    if len(splits) >= wanted:
        return splits
    while query.split_size is None and 0 < len(splits) < wanted and size > 1:
        size = max(size * len(splits) // (2 * wanted), 1)
        splits = _plan.splits_of(opened, replace(query, split_size=size))

    # Estimates know nothing of filters and merges, or of where an unindexed file can be cut. Among many splits
    # those errors even out, and counting would take long. Here there is little data, so the rows are counted.
    for split in splits:
        split.estimated_rows = sum(map(len, split._read(Query(columns=[]), opened.storage)))
    return [split for split in splits if split.estimated_rows > 0]
