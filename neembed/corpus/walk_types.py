"""Walks that heed the types of nodes: along metapaths, or evenly among the neighbours' types."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from neembed.base.errors import InputError
from neembed.base.ids import of_type
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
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
    """Which steps a walk may take. A type's ids lie together, so a node's arcs to each type are one run."""

    def __init__(self, graph: Graph, metapaths: Metapaths | None) -> None:
        if not graph.node_types:
            raise InputError(
                "Metapaths need types of node, and this graph has none. Make it with Graph.from_relations "
                "(--relation), or use DeepWalk."
            )
        self._arcs = offsets, targets, _ = graph.adjacency
        self.types = {name: of_type(graph.ids, name) for name in sorted(graph.node_types, key="{}:".format)}
        for one, other in pairwise(self.types):
            if other.startswith(f"{one}:"):  # as two columns of a bipartite graph may be named
                raise InputError(f"The ids of the type {other!r} also start as those of {one!r} do. Rename one.")
        self._codes = np.full(graph.num_nodes, len(self.types), np.min_scalar_type(len(self.types)))
        for code, nodes in enumerate(self.types.values()):
            self._codes[nodes.start : nodes.stop] = code
        leads_to, starts_run = self._codes[targets], np.ones(len(targets) + 1, np.bool_)
        starts_run[1:-1] = leads_to[1:] != leads_to[:-1]
        starts_run[offsets] = True
        self.run_bounds = np.flatnonzero(starts_run)
        self._node_runs = np.searchsorted(self.run_bounds, offsets)
        self._run_nodes = np.arange(graph.num_nodes, dtype=np.int32).repeat(np.diff(self._node_runs))
        self._run_steps = self._codes[self._run_nodes], leads_to[self.run_bounds[:-1]]  # from which type to which
        self._given = np.zeros((len(self.types),) * 2, np.bool_)
        self._given[self._run_steps] = True

        names = list(self.types)
        for path in metapaths or ():
            _require_steps(path, names, {(names[one], names[other]) for one, other in np.argwhere(self._given)})
        self._cycles = [[names.index(name) for name in path] for path in metapaths or ()]
        self.starts = [self.types[path[0]] for path in metapaths] if metapaths else [range(graph.num_nodes)]

    def rows(self) -> tuple[np.ndarray, Routes | int]:
        """The offsets of the rows of arcs that the kernels take, and how they find a node's.

        Its rows lie at a multiple of its position, since a search or one more look-up would double a step's time.
        """
        return self._metapath_rows() if self._cycles else self._even_rows()

    def _even_rows(self) -> tuple[np.ndarray, int]:
        counts = np.diff(self._node_runs)
        table = np.empty((len(counts), counts.max() + 2), np.int64)
        table[:, 0] = counts
        for place in range(table.shape[1] - 1):
            table[:, place + 1] = self.run_bounds[self._node_runs[:-1] + np.minimum(place, counts)]
        return table.reshape(-1), table.shape[1]

    def _metapath_rows(self) -> tuple[np.ndarray, Routes]:
        """A node has a row, even if empty, for each type that its own leads to."""
        strides, shifts, count = self._given.sum(axis=1), self._given.cumsum(axis=1) - 1, 0
        for code, nodes in enumerate(self.types.values()):
            shifts[code] += count - nodes.start * strides[code]
            count += len(nodes) * strides[code]
        sizes = np.zeros(count + 1, np.int64)
        sizes[1 + self._run_nodes * strides[self._run_steps[0]] + shifts[self._run_steps]] = np.diff(self.run_bounds)
        firsts = np.cumsum([0, *(len(cycle) - 1 for cycle in self._cycles)])
        steps = [
            (strides[source], shifts[source, target], first + (place + 1) % (len(cycle) - 1))
            for cycle, first in zip(self._cycles, firsts, strict=False)
            for place, (source, target) in enumerate(pairwise(cycle))
        ]
        start_offsets, first_nodes = np.cumsum([0, *map(len, self.starts)]), [nodes.start for nodes in self.starts]
        return sizes.cumsum(), Routes(start_offsets, np.array(first_nodes), firsts, np.array(steps))

    def links(self) -> Adjacency:
        """The graph as walks see it: only the arcs that they may take, and the same weight for each run."""
        weights, firsts, sizes = self._arcs.weights, self.run_bounds[:-1], np.diff(self.run_bounds)
        shares = (
            np.ones(sizes.sum()) if weights is None else weights / np.maximum.reduceat(weights, firsts).repeat(sizes)
        )
        shares /= np.add.reduceat(shares, firsts).repeat(sizes)
        links = self._arcs._replace(weights=shares)
        unused = np.ones_like(self._given)
        for cycle in self._cycles:
            unused[cycle[:-1], cycle[1:]] = False
        return links.without(unused[self._run_steps].repeat(sizes)) if self._cycles else links

    def reach(self, length: int) -> tuple[int, dict[str, int]]:
        """How many nodes a metapath's walk of two to `length` can hold, and how many others of each type have edges."""
        missed = self._arcs.degrees() > 0
        missed[self._arcs.targets] = True
        linked = int(np.count_nonzero(missed))
        matrix = self._arcs.matrix(np.ones(len(self._arcs.targets), np.bool_))
        for cycle, starts in zip(self._cycles, self.starts, strict=True):
            seen, nodes = np.zeros((len(cycle) - 1, len(missed)), np.bool_), np.arange(starts.start, starts.stop)
            for step in range(length - 1):
                arcs, place = matrix[nodes].tocoo(), step % len(seen)
                fits = self._codes[arcs.col] == cycle[place + 1]
                missed[nodes[arcs.row[fits]]] = missed[arcs.col[fits]] = False
                if not len(nodes := np.unique(arcs.col[fits & ~seen[place, arcs.col]])):
                    break
                seen[place, nodes] = True
        counts = np.bincount(self._codes[missed], minlength=len(self.types)).tolist()
        return linked - sum(counts), {name: count for name, count in zip(self.types, counts, strict=False) if count}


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
