"""A graph's arcs in an actor group, which is how every job reads them. A whole graph is one shard in this process.

Each shard is an `Adjacency` of all the nodes, with only the arcs out of its own run of them. So any function of an
`Adjacency` can run there, and the shards' arcs, laid end to end, are those of the whole graph.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from copy import copy
from itertools import pairwise
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from neembed.graph.adjacency import Adjacency
from neembed.runtime import ActorGroup, Footprint, Peers, ThreadRuntime
from neembed.table.shard import plain

S = TypeVar("S")
T = TypeVar("T")

_ARCS_AT_ONCE = 2**20


class ByNode(NamedTuple, Generic[S]):
    """Shard i answers for the nodes bounds[i]:bounds[i + 1]. Tasks can carry it: a whole graph's goes as a copy."""

    group: ActorGroup[S]
    bounds: np.ndarray

    def ask(
        self, function: Callable[..., T], nodes: np.ndarray, arrays: Sequence[Any], *shared: Any
    ) -> list[tuple[np.ndarray, T]]:
        """function(shard, *its nodes' entries of `arrays`, *shared). Each reply comes with those entries' indices."""
        owners, ends = np.zeros(len(nodes), np.min_scalar_type(len(self.bounds))), []
        for bound in self.bounds[1:].tolist():  # for some dozens of shards, quicker than a search
            owners += (is_beyond := nodes >= bound)
            ends.append(len(nodes) - np.count_nonzero(is_beyond))
        shares = np.split(np.argsort(owners, kind="stable"), ends[:-1])
        asked = {shard: share for shard, share in enumerate(shares) if len(share)} or {0: shares[0]}
        calls = {shard: (*(array[share] for array in arrays), *shared) for shard, share in asked.items()}
        return list(zip(asked.values(), self.group.ask(function, calls), strict=True))

    def values(
        self, function: Callable[..., np.ndarray], nodes: np.ndarray, arrays: Sequence[Any], *shared: Any
    ) -> np.ndarray:
        """`ask`, for a function that gives a value or a row for each entry."""
        replies = self.ask(function, nodes, arrays, *shared)
        result = np.empty((len(nodes), *replies[0][1].shape[1:]), replies[0][1].dtype)
        for share, reply in replies:
            result[share] = reply
        return result

    def of_all(self, function: Callable[[S], np.ndarray]) -> np.ndarray:
        """function(shard) has a value for every node, and the one from the node's owner counts."""
        runs = enumerate(pairwise(self.bounds))
        return np.concatenate([_one(self.group, shard, _own_values, function, *run) for shard, run in runs])

    def rows_of(self, nodes: np.ndarray, function: Callable[..., Adjacency] = Adjacency.rows_of) -> Adjacency:
        """Row i has the arcs out of nodes[i]."""
        shares, replies = zip(*self.ask(function, nodes, [nodes]), strict=True)
        order = np.concatenate(shares)
        rows = Adjacency.stacked(replies)
        return rows if np.all(order[:-1] < order[1:]) else rows.rows_of(np.argsort(order))

    def each_row(self, nodes: np.ndarray) -> Iterator[tuple[slice, Adjacency]]:
        """`rows_of` in runs of a handy size, each with its place among the nodes."""
        for start in range(0, len(nodes), _ARCS_AT_ONCE):
            some = nodes[start : start + _ARCS_AT_ONCE]
            for run in runs_of(self.values(Adjacency.degrees_of, some, [some]), _ARCS_AT_ONCE):
                yield slice(start + run.start, start + run.stop), self.rows_of(some[run])


def group_here(shard: S) -> ActorGroup[S]:
    """Of one shard, in this process."""
    runtime = ThreadRuntime()
    return runtime.start(lambda _: shard, runtime.workers, [()])


def derived_group(
    group: ActorGroup[Any], make: Callable[..., T], calls: Sequence[tuple], sizes: Sequence[int] = ()
) -> ActorGroup[T]:
    """make(shard, *its call's arguments), held beside each shard."""
    return group.runtime().start(_made, group.workers, [(make, group.colocated(), *call) for call in calls], sizes)


def runs_of(sizes: np.ndarray, size: int) -> list[slice]:
    """Cut items into runs, each of which is no larger than `size` and its last item together."""
    cuts = 1 + np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // size))
    return [slice(*bounds) for bounds in pairwise([0, *cuts.tolist(), len(sizes)])]


class ArcShards:
    """What is derived from it is freed with it, or with the `scope` that it came from."""

    def __init__(self, by_node: ByNode[Adjacency], offsets: np.ndarray, weighted: bool) -> None:
        self.by_node, self.group, self.offsets, self.weighted = by_node, by_node.group, offsets, weighted
        self.num_nodes, self.num_arcs = len(offsets) - 1, int(offsets[-1])
        self._derived, self._kept = ExitStack(), dict[Any, Any]()

    @classmethod
    def of(cls, arcs: "Adjacency | ArcShards") -> "ArcShards":
        if isinstance(arcs, ArcShards):
            return arcs
        return cls(ByNode(group_here(arcs), np.array([0, arcs.num_nodes])), arcs.offsets, arcs.weighted)

    def settled(self) -> "Adjacency | ArcShards":
        """As a graph holds them: plain arrays, if they are in this process."""
        return self if self.group.location else self.group.local("")

    @classmethod
    def in_group(cls, by_node: ByNode[Adjacency], weighted: bool) -> "ArcShards":
        offsets = np.append(0, by_node.of_all(Adjacency.degrees))
        return cls(by_node, offsets.cumsum(out=offsets), weighted)

    @contextmanager
    def scope(self) -> Iterator["ArcShards"]:
        own = copy(self)
        with ExitStack() as own._derived:
            own._kept = dict(self._kept)
            yield own

    def close(self) -> None:
        with closing(self.group):
            self._derived.close()

    def degrees(self) -> np.ndarray:
        return np.diff(self.offsets)

    def count_edges(self, directed: bool) -> int:
        return self.num_arcs if directed else (self.num_arcs + sum(self.group.map(Adjacency.count_loops))) // 2

    def bytes_copied(self, per_arc: int, per_node: int) -> int:
        """Of something derived from the arcs, that each worker of a fit is sent."""
        return 0 if self.group.location else per_arc * self.num_arcs + per_node * self.num_nodes

    def derive(
        self,
        make: Callable[..., T],
        *arguments: Any,
        each: Sequence[Any] | None = None,
        bytes_per_arc: int = 0,
        bytes_per_node: int = 0,
    ) -> ByNode[T]:
        """make(shard, *arguments), held beside each shard. A shard's own item of `each` is one more argument."""
        workers = self.group.workers
        sizes = (bytes_per_arc * np.diff(self.offsets[self.by_node.bounds])).tolist()
        if bytes_per_arc or bytes_per_node:
            footprint = Footprint(len(workers), max(sizes) * len(workers), shared=bytes_per_node * self.num_nodes)
            self.group.runtime().place(footprint, "This job's copy of the graph", len(workers))
        own = [()] * len(workers) if each is None else [(item,) for item in each]
        group = derived_group(self.group, make, [(*arguments, *it) for it in own], sizes)
        self._derived.callback(group.close)
        return ByNode(group, self.by_node.bounds)

    def derive_once(self, key: Any, make: Callable[..., T], *arguments: Any, **sizes: Any) -> ByNode[T]:
        if key not in self._kept:
            self._kept[key] = self.derive(make, *arguments, **sizes)
        return self._kept[key]

    def changed(self, function: Callable[..., Adjacency], *arguments: Any, bytes_per_arc: int = 12) -> "ArcShards":
        """Other arcs or weights. The function may leave arcs out, but adds none."""
        by_node = self.derive(function, *arguments, bytes_per_arc=bytes_per_arc, bytes_per_node=8)
        return self.adopt(ArcShards.in_group(by_node, any(by_node.group.map(attrgetter("weighted")))))

    def with_light_loops(self) -> "ArcShards":
        """As models and hops see the arcs. A heavy self loop would leave few steps for the edges that place a node."""
        has_loops = self.weighted and any(self.group.map(Adjacency.count_loops))
        return self.changed(Adjacency.with_light_loops, bytes_per_arc=8) if has_loops else self

    def detached(self, function: Callable[..., Adjacency], *arguments: Any) -> "ArcShards":
        """`changed`, but the result outlives these."""
        with self.scope() as arcs:
            result = arcs.changed(function, *arguments)
            arcs._derived.pop_all()
        return result

    def adopt(self, other: "ArcShards") -> "ArcShards":
        self._derived.callback(other.close)
        return other

    def results(self, function: Callable[..., T], *arguments: Any, each: Sequence[Any] | None = None) -> Iterator[T]:
        """function(shard, *arguments) of each. They are worked out at once, but come here one by one."""
        with self.scope() as arcs:
            held = arcs.derive(function, *arguments, each=each).group
            for shard in range(len(held.workers)):
                yield _one(held, shard, _itself)

    def fold(self, function: Callable[..., object], state: np.ndarray, *arguments: Any) -> np.ndarray:
        """function(shard, state, *arguments) changes the state, shard after shard, and so in the order of the arcs."""
        for shard in range(len(self.group.workers)):
            state = _one(self.group, shard, _folded, function, state, *arguments)
        return plain(state)

    def out_weights(self) -> np.ndarray:
        """The sum of each node's."""
        return self.by_node.of_all(_out_weights) if self.weighted else self.degrees().astype(np.float64)

    def in_weights(self, unweighted: bool = False) -> np.ndarray:
        return self.fold(_add_in_weights, np.zeros(self.num_nodes), unweighted)

    def max_weight(self) -> float:
        return max(self.group.map(_max_weight))

    def linked(self, codes: np.ndarray, count: int) -> np.ndarray:
        """For each two of `count` codes, whether an arc leads from a node with the first to one with the second."""
        return np.any(self.group.map(_linked, codes, count), axis=0)

    def ends_between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Of the arcs between the nodes with these flags, two rows of flags: for their sources, and their targets."""
        ends = np.bitwise_or.reduce(self.group.map(_ends_between, np.packbits([sources, targets], axis=1)))
        return np.unpackbits(ends, axis=1, count=self.num_nodes).view(np.bool_)

    def sample(self, count: int, seed: int) -> np.ndarray:
        """The numbers of up to `count` different arcs, in a random order."""
        from neembed.kernels.streams import permute, stream_key

        permute(arcs := np.arange(min(count, self.num_arcs)), self.num_arcs, stream_key(seed, "arcs"))
        return arcs

    def at(self, arcs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sources, targets and weights of the arcs with these numbers."""
        sources = self.offsets.searchsorted(arcs, "right") - 1
        found = self.by_node.values(_arc_at, sources, [sources, arcs - self.offsets[sources]])
        return sources, found[:, 0].astype(np.int32), found[:, 1]

    def gather(self) -> Adjacency:
        targets = np.empty(self.num_arcs, np.int32)
        weights = np.empty(self.num_arcs) if self.weighted else None
        for column, whole in ((1, targets), (2, weights)):
            at = 0
            for piece in () if whole is None else _pieces_of(self.group, self.offsets[self.by_node.bounds], column):
                whole[at : at + len(piece)], at = piece, at + len(piece)  # type: ignore[index]
        return Adjacency(self.offsets, targets, weights)

    def fingerprint(self) -> str:
        """The same for any shards. One of them reads the others, so the arcs never come here."""
        if "fingerprint" not in self._kept:
            starts = self.offsets[self.by_node.bounds]
            self._kept["fingerprint"] = _one(self.group, 0, _fingerprint, self.group, self.offsets, starts)
        return self._kept["fingerprint"]


def _one(group: ActorGroup[Any], shard: int, function: Callable[..., T], *arguments: Any) -> T:
    return group.map_each(function, [(shard, arguments)])[0]


def _made(_peers: Peers, make: Callable[..., T], *arguments: Any) -> T:
    return make(*arguments)


def _itself(shard: T) -> T:
    return shard


def _folded(shard: Adjacency, function: Callable[..., object], state: np.ndarray, *arguments: Any) -> np.ndarray:
    function(shard, state := state.copy(), *arguments)
    return state


def _own_values(shard: S, function: Callable[[S], np.ndarray], start: int, stop: int) -> np.ndarray:
    return function(shard)[start:stop]


def _out_weights(shard: Adjacency) -> np.ndarray:
    return shard.matrix(shard.weights).sum(axis=1)


def _add_in_weights(shard: Adjacency, sums: np.ndarray, unweighted: bool) -> None:
    np.add.at(sums, shard.targets, 1.0 if unweighted or shard.weights is None else shard.weights)


def _max_weight(shard: Adjacency) -> float:
    return 1.0 if shard.weights is None else float(shard.weights.max(initial=0))


def _linked(shard: Adjacency, codes: np.ndarray, count: int) -> np.ndarray:
    linked = np.zeros((count + 1, count + 1), np.bool_)
    for sources, targets, _ in shard.pieces():
        linked[codes[sources], codes[targets]] = True
    return linked[:-1, :-1]


def _ends_between(shard: Adjacency, packed: np.ndarray) -> np.ndarray:
    allowed = np.unpackbits(packed, axis=1, count=shard.num_nodes).view(np.bool_)
    ends = np.zeros_like(allowed)
    for sources, targets, _ in shard.pieces():
        fits = allowed[0, sources] & allowed[1, targets]
        ends[0, sources[fits]] = ends[1, targets[fits]] = True
    return np.packbits(ends, axis=1)


def _arc_at(shard: Adjacency, nodes: np.ndarray, places: np.ndarray) -> np.ndarray:
    arcs = shard.offsets[nodes] + places
    return np.column_stack([shard.targets[arcs], np.ones(len(arcs)) if shard.weights is None else shard.weights[arcs]])


def _piece(shard: Adjacency, column: int, start: int) -> Any:
    return shard[column][start : start + _ARCS_AT_ONCE]  # type: ignore[index]


def _pieces_of(group: ActorGroup[Adjacency], starts: np.ndarray, column: int) -> Iterator[np.ndarray]:
    """All the targets (column 1) or weights (2), in order. `starts` has each shard's first arc, and then the end."""
    for shard, size in enumerate(np.diff(starts)):
        for start in range(0, size, _ARCS_AT_ONCE):
            yield from group.ask(_piece, {shard: (column, start)})


def _fingerprint(shard: Adjacency, group: ActorGroup[Adjacency], offsets: np.ndarray, starts: np.ndarray) -> str:
    """What `digest` gives for the three whole arrays, which checkpoints have stored."""
    result = hashlib.sha256(f"{offsets.dtype.str}{offsets.shape}".encode())
    result.update(np.ascontiguousarray(offsets).data)
    for column, array in enumerate(shard):
        if column and array is not None and starts[-1]:
            result.update(f"{array.dtype.str}{(int(starts[-1]),)}".encode())
            for piece in _pieces_of(group, starts, column):
                result.update(np.ascontiguousarray(piece).data)
    return result.hexdigest()
