"""Give each distinct id its rank, without holding every spelling of a large file at once."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ahead import map_ahead, thread_count
from neembed.base.edges import MAX_NODES, check_node_count, require_room
from neembed.base.ids import as_ids, to_numpy
from neembed.base.threads import for_each

_PENDING_IDS = 1 << 21
_FEW_IDS = 1 << 15  # to hand each bucket to a thread would take longer than its work
_BUCKETS = 64  # one hash table for millions of ids misses the cache at every look-up


class Numbering:
    """Takes columns of ids, as `as_ids` makes them. One string among them makes strings of all."""

    def __init__(self) -> None:
        self._columns = 0
        self._integers: list[np.ndarray] = []
        self._low, self._high = 2**63, -(2**63)
        self._hashed: _Hashed | None = None

    def add(self, ids: pa.Array) -> int:
        """Keep a column, and return its index in the result of `finish`."""
        if self._hashed is None and ids.type != pa.int64():
            self._hashed = self._hash_integers(pa.large_string())
        if self._hashed is None:
            self._integers.append(self._narrow(to_numpy(ids)))
        else:
            self._hashed.add(ids)
        self._columns += 1
        return self._columns - 1

    def finish(self, place: str) -> tuple[pa.Array, list[np.ndarray]]:
        """The distinct ids in order, and each column as int32 positions among them."""
        if self._hashed is not None:
            hashed, self._hashed = self._hashed, None
            return hashed.finish(place)
        span = max(self._high - self._low + 1, 0)
        if span > min(2 * sum(map(len, self._integers)), MAX_NODES):
            return self._hash_integers(pa.int64()).finish(place)
        columns, self._integers = self._integers, []
        return _rank_by_table(columns, self._low if span else 0, span)

    def _narrow(self, ids: np.ndarray) -> np.ndarray:
        """A copy, in half the memory where the ids allow."""
        if len(ids):
            self._low, self._high = min(self._low, int(ids.min())), max(self._high, int(ids.max()))
        return ids.astype(np.int32 if max(-self._low, self._high) < 2**31 else np.int64)

    def _hash_integers(self, kind: pa.DataType) -> "_Hashed":
        hashed = _Hashed(kind)
        self._integers.reverse()
        while self._integers:
            hashed.add(pa.array(self._integers.pop()))
        return hashed


class _Bucket:
    def __init__(self, kind: pa.DataType) -> None:
        self.distinct = pa.array([], kind)  # in order of appearance, so that earlier codes stay true
        self.pending: list[pa.Array] = []
        self.codes: list[np.ndarray] = []  # positions in `distinct`, for each piece that is no longer pending
        self._rounds: list[np.ndarray] = []  # of which those are views

    def encode(self) -> None:
        encoded = pa.concat_arrays([self.distinct, *self.pending]).dictionary_encode()
        bounds = np.cumsum([len(self.distinct), *map(len, self.pending)]) - len(self.distinct)
        codes = to_numpy(encoded.indices)[len(self.distinct) :].copy()
        self.codes += [codes[start:end] for start, end in pairwise(bounds.tolist())]
        self.distinct, self.pending = encoded.dictionary, []
        self._rounds.append(codes)

    def renumber(self, ranks: np.ndarray) -> None:
        for codes in self._rounds:
            ranks.take(codes, out=codes)


class _Hashed:
    """Deals each column's ids to buckets, which number them by hashing."""

    def __init__(self, kind: pa.DataType) -> None:
        self._kind = kind
        self._buckets = [_Bucket(kind) for _ in range(_BUCKETS)]
        self._deals: list[np.ndarray] = []  # for each column, the bucket of each id
        self._pending = self._known = 0

    def add(self, ids: pa.Array) -> None:
        ids = ids.cast(self._kind)
        deal = _deal(ids)
        dealt = ids.take(np.argsort(deal, kind="stable"))
        bounds = [0, *np.cumsum(np.bincount(deal, minlength=_BUCKETS)).tolist()]
        for bucket, (start, end) in zip(self._buckets, pairwise(bounds), strict=True):
            bucket.pending.append(dealt.slice(start, end - start))
        self._deals.append(deal)
        self._pending += len(ids)
        # Each round hashes the known ids again, so rounds grow with them and the total stays linear.
        if self._pending > max(_PENDING_IDS, 3 * self._known):
            self._encode()

    def finish(self, place: str) -> tuple[pa.Array, list[np.ndarray]]:
        self._encode()
        check_node_count(self._known, place)
        distinct = pa.concat_arrays([bucket.distinct for bucket in self._buckets])
        order = _sorting_order(distinct)
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order), dtype=np.int32)
        ends = np.cumsum([len(bucket.distinct) for bucket in self._buckets])
        for bucket, own in zip(self._buckets, np.split(ranks, ends[:-1]), strict=True):
            bucket.renumber(own)
        columns = list(map_ahead(self._collect, range(len(self._deals))))
        self._buckets, self._deals = [], []
        return distinct.take(order), columns

    def _encode(self) -> None:
        for_each(_Bucket.encode, self._buckets, 1 if self._pending < _FEW_IDS else thread_count())
        self._pending, self._known = 0, sum(len(bucket.distinct) for bucket in self._buckets)

    def _collect(self, index: int) -> np.ndarray:
        column = np.empty(len(self._deals[index]), np.int32)
        dealt = np.concatenate([bucket.codes[index] for bucket in self._buckets])
        column[np.argsort(self._deals[index], kind="stable")] = dealt
        return column


def _sorting_order(ids: pa.Array) -> np.ndarray:
    """UTF-8 bytes sort as code points do. Many ids are first parted at a few of them, for the threads and the cache."""
    if 32 * len(ids) <= _PENDING_IDS:
        return to_numpy(pc.sort_indices(ids))
    parts = np.zeros(len(ids), np.uint8)
    for pivot in ids[:: max(1, len(ids) // 1024)].sort()[64::64]:
        parts += to_numpy(pc.greater_equal(ids, pivot))
    members = np.split(np.argsort(parts, kind="stable"), np.cumsum(np.bincount(parts))[:-1])
    return np.concatenate(list(map_ahead(lambda own: own[to_numpy(pc.sort_indices(ids.take(own)))], members)))


def _deal(ids: pa.Array) -> np.ndarray:
    """A bucket for each id. An uneven deal costs only time."""
    if len(ids) == 0:
        return np.empty(0, np.uint8)
    if ids.type == pa.int64():
        return (to_numpy(ids) % (_BUCKETS - 3)).astype(np.uint8)  # a prime, as ids often end in zeros
    _, offsets, data = ids.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(ids) + 1, 8 * ids.offset)
    sums = np.add.reduceat(np.frombuffer(data, np.uint8, bounds[-1]), bounds[:-1], dtype=np.uint8)  # no id is empty
    return sums % np.uint8(_BUCKETS)


def _rank_by_table(columns: list[np.ndarray], low: int, span: int) -> tuple[pa.Array, list[np.ndarray]]:
    """Integers that lie close together need no hashing."""
    present = np.zeros(span, np.bool_)

    def mark(index: int) -> None:
        positions = columns[index] - np.int64(low)
        present[positions] = True  # threads may meet here, but all write the same value
        columns[index] = columns[index].astype(np.int32, copy=False)
        columns[index][:] = positions

    list(map_ahead(mark, range(len(columns))))
    if not present.all():
        ranks = np.cumsum(present, dtype=np.int32) - 1
        list(map_ahead(lambda column: ranks.take(column, out=column), columns))
    return pa.array(np.flatnonzero(present) + low), columns


def distinct(columns: Iterable[Any], place: str) -> pa.Array:
    """The ids of some columns, in order."""
    numbering = Numbering()
    for column in filter(len, columns):
        numbering.add(column)
    return numbering.finish(place)[0]


def checked_nodes(nodes: Any, id_type: str | None) -> pa.Array | None:
    """The option `nodes`."""
    if isinstance(nodes, range):  # takes no memory yet, and may be too long for len()
        require_room(max(-((nodes.start - nodes.stop) // nodes.step), 0), 0, "nodes")
    return None if nodes is None else as_ids(nodes, what="nodes", id_type=id_type)
