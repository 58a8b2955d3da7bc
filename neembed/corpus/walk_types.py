"""Walks that heed the types of nodes: along metapaths, or evenly among the neighbours' types."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from neembed.base.errors import InputError
from neembed.graph.adjacency import Adjacency
from neembed.graph.shards import ArcShards
from neembed.kernels.walks import Routes

Metapaths = list[list[str]]

_EXAMPLE = "[['author', 'paper', 'author']]"


def checked_metapaths(name: str, value: Any) -> Metapaths:
    """Those checks that need no graph."""
    if not _is_list(value) or not len(value) or not all(_is_list(path) for path in value):
        raise InputError(f"{name} must be a list of one or more lists of types, as {_EXAMPLE}, not {value!r:.80}.")
    for path in map(list, value):
        if len(path) < 2 or not all(isinstance(step, str) for step in path):
            raise InputError(f"The metapath {path!r:.200} must name two or more types, as in {_EXAMPLE}.")
        if path[0] != path[-1]:
            raise InputError(
                f"The metapath {path} is not a cycle: it starts at {path[0]!r} and ends at {path[-1]!r}, so a walk "
                f"can't repeat it. Lead it back, as in {path + path[-2::-1]}."
            )
    return [list(map(str, path)) for path in value]


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence | np.ndarray) and not isinstance(value, str | bytes)


class TypedSteps:
    """Which steps a walk may take. It holds no arcs, so shards can be sent it."""

    def __init__(self, arcs: ArcShards, types: dict[str, range], metapaths: Metapaths | None) -> None:
        if not types:
            raise InputError(
                "Metapaths need types of node, and this graph has none. Make it with Graph.from_relations "
                "(--relation), or use DeepWalk."
            )
        self.types = {name: types[name] for name in sorted(types, key="{}:".format)}
        for one, other in pairwise(self.types):
            if other.startswith(f"{one}:"):  # as two columns of a bipartite graph may be named
                raise InputError(f"The ids of the type {other!r} also start as those of {one!r} do. Rename one.")
        names, self._given = list(self.types), arcs.linked(list(self.types.values()))
        for path in metapaths or ():
            _require_steps(path, names, {(names[one], names[other]) for one, other in np.argwhere(self._given)})
        self._cycles = [[names.index(name) for name in path] for path in metapaths or ()]
        self.starts = [self.types[path[0]] for path in metapaths] if metapaths else [range(arcs.num_nodes)]
        self.key = repr(metapaths)

    def rows(self, shard: Adjacency) -> tuple[np.ndarray, np.ndarray, int]:
        """The offsets of the rows of arcs that the kernels take, the runs' bounds, and the stride of `even_walks`.

        A node's rows lie at a multiple of its position, since a search or one more look-up would double a step's time.
        """
        runs = _TypeRuns(shard, self.types)
        if self._cycles:
            strides, shifts, count = self._row_numbers()
            sizes = np.zeros(count + 1, np.int64)
            sizes[1 + runs.nodes * strides[runs.steps[0]] + shifts[runs.steps]] = np.diff(runs.bounds)
            return sizes.cumsum(), runs.bounds, 0
        counts = np.diff(runs.of_nodes)
        table = np.empty((len(counts), counts.max() + 2), np.int64)
        table[:, 0] = counts
        for place in range(table.shape[1] - 1):
            table[:, place + 1] = runs.bounds[runs.of_nodes[:-1] + np.minimum(place, counts)]
        return table.reshape(-1), runs.bounds, table.shape[1]

    def _row_numbers(self) -> tuple[np.ndarray, np.ndarray, int]:
        """For metapaths, a node has a row, even if empty, for each type that its own leads to."""
        strides, shifts, count = self._given.sum(axis=1), self._given.cumsum(axis=1) - 1, 0
        for code, nodes in enumerate(self.types.values()):
            shifts[code] += count - nodes.start * strides[code]
            count += len(nodes) * strides[code]
        return strides, shifts, count

    def routes(self) -> Routes | None:
        if not self._cycles:
            return None
        (strides, shifts, _), firsts = self._row_numbers(), np.cumsum([0, *(len(it) - 1 for it in self._cycles)])
        steps = [
            (strides[source], shifts[source, target], first + (place + 1) % (len(cycle) - 1))
            for cycle, first in zip(self._cycles, firsts, strict=False)
            for place, (source, target) in enumerate(pairwise(cycle))
        ]
        start_offsets, first_nodes = np.cumsum([0, *map(len, self.starts)]), [nodes.start for nodes in self.starts]
        return Routes(start_offsets, np.array(first_nodes), firsts, np.array(steps))

    def links(self, shard: Adjacency) -> Adjacency:
        """The arcs as walks see them: only those that they may take, and the same weight for each run."""
        runs = _TypeRuns(shard, self.types)
        weights, firsts, sizes = shard.weights, runs.bounds[:-1], np.diff(runs.bounds)
        shares = (
            np.ones(sizes.sum()) if weights is None else weights / np.maximum.reduceat(weights, firsts).repeat(sizes)
        )
        shares /= np.add.reduceat(shares, firsts).repeat(sizes)
        links = shard._replace(weights=shares)
        unused = np.ones_like(self._given)
        for cycle in self._cycles:
            unused[cycle[:-1], cycle[1:]] = False
        return links.without(unused[runs.steps].repeat(sizes)) if self._cycles else links

    def reach(self, arcs: ArcShards, length: int) -> tuple[int, dict[str, int]]:
        """How many nodes a metapath's walk of two to `length` can hold, and how many others of each type have edges."""
        everyone, kinds = np.ones(arcs.num_nodes, np.bool_), list(self.types.values())
        missed = np.logical_or(*arcs.ends_between(everyone, everyone))
        linked = int(np.count_nonzero(missed))
        for cycle, starts in zip(self._cycles, self.starts, strict=True):
            seen, nodes = np.zeros((len(cycle) - 1, len(missed)), np.bool_), _flags(starts, len(missed))
            for step in range(length - 1):
                place = step % len(seen)
                sources, targets = arcs.ends_between(nodes, _flags(kinds[cycle[place + 1]], len(missed)))
                missed &= ~(sources | targets)
                if not (nodes := targets & ~seen[place]).any():
                    break
                seen[place] |= nodes
        counts = {name: int(np.count_nonzero(missed[it.start : it.stop])) for name, it in self.types.items()}
        return linked - sum(counts.values()), {name: count for name, count in counts.items() if count}


class _TypeRuns:
    """A type's ids lie together, so a node's arcs to each type are one run."""

    def __init__(self, shard: Adjacency, types: dict[str, range]) -> None:
        codes = np.full(shard.num_nodes, len(types), np.min_scalar_type(len(types)))
        for code, nodes in enumerate(types.values()):
            codes[nodes.start : nodes.stop] = code
        leads_to, starts_run = codes[shard.targets], np.ones(len(shard.targets) + 1, np.bool_)
        starts_run[1:-1] = leads_to[1:] != leads_to[:-1]
        starts_run[shard.offsets] = True
        self.bounds = np.flatnonzero(starts_run)
        self.of_nodes = np.searchsorted(self.bounds, shard.offsets)
        self.nodes = np.arange(shard.num_nodes, dtype=np.int32).repeat(np.diff(self.of_nodes))
        self.steps = codes[self.nodes], leads_to[self.bounds[:-1]]  # from which type to which


def _flags(nodes: range, count: int) -> np.ndarray:
    flags = np.zeros(count, np.bool_)
    flags[nodes.start : nodes.stop] = True
    return flags


def _require_steps(path: list[str], types: list[str], given: set[tuple[str, str]]) -> None:
    for name in path:
        if name not in types:
            raise InputError(f"The metapath {path} has the unknown type {name!r}. The graph has {types}.")
    for source, target in pairwise(path):
        if (source, target) not in given:
            onward = [name for name in types if (source, name) in given]
            way_out = f"From {source!r}, edges lead to {onward}."
            if (target, source) in given:
                way_out = "Its edges lead only the other way. Read the graph undirected."
            raise InputError(
                f"The metapath {path} has a step from {source!r} to {target!r}, which no relation gives. {way_out}"
            )
