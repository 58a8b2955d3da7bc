"""The caller's handle on a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from neembed.runtime import ActorGroup, Footprint, Peers, Runtime, ThreadRuntime
from neembed.table.shard import Block, TableShard, plain


def slice_of(total: int, index: int, slices: int) -> range:
    """One of `slices` nearly equal runs of range(total). Blocks are dealt to shards in this way."""
    return range(total * index // slices, total * (index + 1) // slices)


class Table:
    """`owners` has the index of the shard that holds each row."""

    def __init__(self, group: ActorGroup[TableShard], owners: np.ndarray, dim: int) -> None:
        self.group, self.owners, self.dim = group, owners, dim

    @classmethod
    def of(cls, rows: np.ndarray, trained: np.ndarray, threads: int | None = None) -> "Table":
        """A table in this process that shares these arrays."""
        runtime, (count, dim) = ThreadRuntime(threads), rows.shape
        group = runtime.start(TableShard, runtime.workers, [(range(count), Block(rows, trained))])
        return cls(group, np.broadcast_to(np.uint8(0), count), dim)

    @classmethod
    def zeros(cls, runtime: Runtime, workers: list[str], members: list[np.ndarray], dim: int) -> "Table":
        """`members` has sets of positions that stay together. Each shard gets a run of those sets."""
        owners = np.zeros(sum(map(len, members)), np.min_scalar_type(len(workers)))
        for shard in range(1, len(workers)):
            for number in slice_of(len(members), shard, len(workers)):
                owners[members[number]] = shard
        held = (np.flatnonzero(owners == at) if len(workers) > 1 else range(len(owners)) for at in range(len(workers)))
        sizes = (4 * dim * np.bincount(owners, minlength=len(workers))).tolist()
        return cls(runtime.start(TableShard.zeros, workers, ((dim, own) for own in held), sizes), owners, dim)

    def zeros_like(self, dim: int | None = None) -> "Table":
        """A table with the same flags, whose shards lie beside these and hold the same positions."""
        runtime, workers, dim = self.group.runtime(), self.group.workers, dim or self.dim
        sizes = (4 * dim * np.bincount(self.owners, minlength=len(workers))).tolist()
        footprint = Footprint(len(workers), max(sizes) * len(workers))
        runtime.place(footprint, f"Another table of {len(self):,} rows", len(workers))
        group = runtime.start(_zeros_like, workers, [(self.group.colocated(), dim)] * len(workers), sizes)
        return Table(group, self.owners, dim)

    def __len__(self) -> int:
        return len(self.owners)

    def __reduce__(self) -> tuple[Any, tuple]:
        return Table.of, tuple(self.group.local("Pickling").block)

    @cached_property
    def trained(self) -> np.ndarray:
        """A flag for each row. It is fetched once."""
        return self.group.mirror(self._fetch_flags())

    def _fetch_flags(self) -> np.ndarray:
        flags = np.empty(len(self), np.bool_)
        for index, own in enumerate(self.group.map(_flags)):
            if len(own) == len(self):
                return own
            flags[self.owners == index] = own
        return flags

    def owners_of(self, members: list[np.ndarray]) -> list[int]:
        """The shard of each of the blocks that the table was made with."""
        return [int(self.owners[own[0]]) if len(own) else 0 for own in members]

    def select(self, positions: np.ndarray) -> "RowSelection":
        return RowSelection(self.group, positions, self.owners[positions], self.dim)

    def take(self, positions: np.ndarray) -> np.ndarray:
        """A copy of some rows."""
        return self.select(positions).pull()

    def reader(self) -> Callable[[int, int], np.ndarray]:
        """read(start, stop) gives a range of rows, which may be a view. It pickles, so a shard or a task can use it."""
        return partial(_read, self.group, self.dim)

    def deferred(self, start: int, stop: int) -> Any:
        """What stands for a range of rows in a Dask graph."""
        return self.group.deferred(partial(_read_only, self.reader(), start, stop))

    def gather(self) -> "Table":
        """The table in this process. Rows that are here already are shared."""
        return Table.of(plain(self.reader()(0, len(self))), plain(self._fetch_flags()))

    def close(self) -> None:
        self.group.close()


@dataclass(frozen=True)
class RowSelection:
    """Some rows of a table. It knows only their own owners, so it is cheap to send with a task."""

    group: ActorGroup[Any]  # of shards with a `TableShard`'s `take`, `put` and `add`
    positions: np.ndarray
    owners: np.ndarray
    dim: int
    more: tuple = ()  # last arguments for those

    def pull(self) -> np.ndarray:
        rows = np.empty((len(self.positions), self.dim), np.float32)
        for which, reply in self._call("take"):
            if len(reply) == len(rows):
                return plain(reply)
            rows[which] = reply
        return rows

    def add(self, deltas: np.ndarray) -> None:
        """Exactly once. The rows must be distinct."""
        list(self._call("add", deltas))

    def put(self, values: np.ndarray, trained: np.ndarray) -> None:
        list(self._call("put", values, trained))

    def _call(self, method: str, *arrays: np.ndarray) -> Iterator[tuple[Any, Any]]:
        """Each owner gets its share of the positions and of the arrays, a message at a time. Yields the replies."""
        step = max(1, self.group.message_bytes // (4 * self.dim))
        for start in range(0, len(self.owners), step):
            owners = self.owners[start : start + step]
            shares: dict[int, Any] = {0: slice(start, start + len(owners))}
            if len(self.group.workers) > 1:
                shares = {int(owner): start + np.flatnonzero(owners == owner) for owner in np.unique(owners)}
            columns = self.positions, *arrays
            calls = {owner: (method, *(it[own] for it in columns), *self.more) for owner, own in shares.items()}
            yield from zip(shares.values(), self.group.call(_call_method, calls), strict=True)


def _call_method(shard: Any, method: str, *arguments: Any) -> Any:
    return getattr(shard, method)(*arguments)


def _read(group: ActorGroup[TableShard], dim: int, start: int, stop: int) -> np.ndarray:
    rows, step = np.empty((stop - start, dim), np.float32), max(1, group.message_bytes // (4 * dim))
    for low in range(start, stop, step):
        everyone = dict.fromkeys(range(len(group.workers)), (low, min(low + step, stop)))
        for positions, reply in group.call(TableShard.between, everyone):
            if len(reply) == len(rows):
                return reply
            rows[slice(low - start, low - start + step) if isinstance(positions, range) else positions - start] = reply
    return rows


def _read_only(read: Callable[[int, int], np.ndarray], start: int, stop: int) -> np.ndarray:
    view = read(start, stop).view()
    view.flags.writeable = False
    return view


def _flags(shard: TableShard) -> np.ndarray:
    return shard.block.trained


def _zeros_like(peers: Peers, model: TableShard, dim: int) -> TableShard:
    shard = TableShard.zeros(peers, dim, model.positions)
    shard.block.trained[:] = model.block.trained
    return shard
