"""A graph's arcs, without its ids. A node is its position among the ids."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ARCS_AT_ONCE = 2**20


class Adjacency(NamedTuple):
    """Compressed sparse rows. An undirected edge is two arcs, and a self loop is one."""

    offsets: np.ndarray  # int64: node i's arcs are offsets[i]:offsets[i + 1]
    targets: np.ndarray  # int32, ascending and distinct within each node
    weights: np.ndarray | None  # float64, finite and above zero; None for an unweighted graph

    @property
    def num_nodes(self) -> int:
        return len(self.offsets) - 1

    @property
    def weighted(self) -> bool:
        return self.weights is not None

    @classmethod
    def stacked(cls, parts: Sequence["Adjacency"]) -> "Adjacency":
        """The rows of each in turn."""
        offsets = np.concatenate([[0], *(part.degrees() for part in parts)]).cumsum()
        weights = np.concatenate([part.weights for part in parts]) if parts[0].weighted else None
        return cls(offsets, np.concatenate([part.targets for part in parts]), weights)

    def degrees(self) -> np.ndarray:
        """The number of arcs out of each node."""
        return np.diff(self.offsets)

    def degrees_of(self, nodes: np.ndarray) -> np.ndarray:
        return self.offsets[nodes + 1] - self.offsets[nodes]

    def sources(self) -> np.ndarray:
        """The node that each arc starts from."""
        return np.repeat(np.arange(self.num_nodes, dtype=np.int32), self.degrees())

    def arcs_from(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each arc out of some nodes: its node's place among them, and its own number."""
        degrees = self.degrees_of(nodes)
        owners = np.repeat(np.arange(len(nodes)), degrees)
        return owners, np.arange(len(owners)) + (self.offsets[nodes + 1] - np.cumsum(degrees))[owners]

    def rows_of(self, nodes: np.ndarray) -> "Adjacency":
        """Row i has the arcs out of nodes[i]."""
        offsets = np.concatenate([[0], self.degrees_of(nodes).cumsum()])
        is_run = len(nodes) and np.all(np.diff(nodes) == 1)
        arcs = slice(self.offsets[nodes[0]], self.offsets[nodes[-1] + 1]) if is_run else self.arcs_from(nodes)[1]
        return Adjacency(offsets, self.targets[arcs], None if self.weights is None else self.weights[arcs])

    def pieces(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
        """The sources, targets and weights of the arcs, in order and so few at a time that they take little memory."""
        for start in range(0, len(self.targets), _ARCS_AT_ONCE):
            stop = min(start + _ARCS_AT_ONCE, len(self.targets))
            first, last = self.offsets.searchsorted([start, stop - 1], "right") - 1
            degrees = np.diff(self.offsets[first : last + 2].clip(start, stop))
            sources = np.repeat(np.arange(first, last + 1, dtype=np.int32), degrees)
            yield sources, self.targets[start:stop], None if self.weights is None else self.weights[start:stop]

    def count_loops(self) -> int:
        return sum(int(np.count_nonzero(sources == targets)) for sources, targets, _ in self.pieces())

    def without_loops(self) -> "Adjacency":
        return self.without(self.sources() == self.targets) if self.count_loops() else self

    def with_light_loops(self) -> "Adjacency":
        """No self loop weighs more than its node's other arcs together, if it has any."""
        assert self.weights is not None
        is_loop = (sources := self.sources()) == self.targets
        others = np.bincount(sources, np.where(is_loop, 0, self.weights))[sources[is_loop]]
        weights = self.weights.copy()
        weights[is_loop] = np.minimum(weights[is_loop], np.where(others > 0, others, np.inf))
        return self._replace(weights=weights)

    def matrix(self, values: np.ndarray | None = None) -> "csr_array":
        """A value for each arc. By default that is its weight, scaled so that no sum overflows."""
        from scipy.sparse import csr_array

        if values is None:
            values = np.ones(len(self.targets)) if self.weights is None else self.weights / self.weights.max(initial=0)
        # SciPy gives both arrays of indices the wider of their types.
        offsets = self.offsets.astype(np.int32) if len(self.targets) < 2**31 else self.offsets
        return csr_array((values, self.targets, offsets), shape=(self.num_nodes,) * 2)

    def symmetrized(self, scaled: bool = True) -> "Adjacency":
        """A directed graph's arcs as if it had been read undirected. If `scaled`, no sum of weights can overflow."""
        arcs = self.matrix(
            np.ones(len(self.targets), np.bool_) if self.weights is None else None if scaled else self.weights
        )
        both = arcs + arcs.T
        if len(loops := np.flatnonzero(diagonal := arcs.diagonal())):  # which stay one arc
            both[loops, loops] = diagonal[loops]
        both.sort_indices()
        weights = None if self.weights is None else both.data
        return Adjacency(both.indptr.astype(np.int64), both.indices.astype(np.int32, copy=False), weights)

    def without(self, dropped: np.ndarray) -> "Adjacency":
        """`dropped` has a flag for each arc."""
        lost = np.concatenate([[0], np.bincount(self.sources()[dropped], minlength=self.num_nodes).cumsum()])
        weights = None if self.weights is None else self.weights[~dropped]
        return Adjacency(self.offsets - lost, self.targets[~dropped], weights)
