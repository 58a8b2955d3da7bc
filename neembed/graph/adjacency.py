"""A graph's arcs, without its ids. A node is its position among the ids."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neembed.base.digest import digest

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Adjacency(NamedTuple):
    """Compressed sparse rows. An undirected edge is two arcs, and a self loop is one."""

    offsets: np.ndarray  # int64: node i's arcs are offsets[i]:offsets[i + 1]
    targets: np.ndarray  # int32, ascending and distinct within each node
    weights: np.ndarray | None  # float64, finite and above zero; None for an unweighted graph

    @property
    def num_nodes(self) -> int:
        return len(self.offsets) - 1

    def degrees(self) -> np.ndarray:
        """The number of arcs out of each node."""
        return np.diff(self.offsets)

    def sources(self) -> np.ndarray:
        """The node that each arc starts from."""
        return np.repeat(np.arange(self.num_nodes, dtype=np.int32), self.degrees())

    def arcs_from(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each arc out of some nodes: its node's place among them, and its own number."""
        degrees = self.offsets[nodes + 1] - self.offsets[nodes]
        owners = np.repeat(np.arange(len(nodes)), degrees)
        return owners, np.arange(len(owners)) + (self.offsets[nodes + 1] - np.cumsum(degrees))[owners]

    def matrix(self, values: np.ndarray | None = None) -> "csr_array":
        """A value for each arc. By default that is its weight, scaled so that no sum overflows."""
        from scipy.sparse import csr_array

        if values is None:
            values = np.ones(len(self.targets)) if self.weights is None else self.weights / self.weights.max(initial=0)
        # SciPy gives both arrays of indices the wider of their types.
        offsets = self.offsets.astype(np.int32) if len(self.targets) < 2**31 else self.offsets
        return csr_array((values, self.targets, offsets), shape=(self.num_nodes,) * 2)

    def symmetrized(self) -> "Adjacency":
        """A directed graph's arcs as if it had been read undirected, but for a common factor in the weights."""
        from scipy.sparse import diags_array

        arcs = self.matrix(np.ones(len(self.targets), np.bool_) if self.weights is None else None)
        both = arcs + arcs.T if self.weights is None else arcs + arcs.T - diags_array(arcs.diagonal())
        both.sort_indices()
        weights = None if self.weights is None else both.data
        return Adjacency(both.indptr.astype(np.int64), both.indices.astype(np.int32, copy=False), weights)

    def without(self, dropped: np.ndarray) -> "Adjacency":
        """`dropped` has a flag for each arc."""
        lost = np.concatenate([[0], np.bincount(self.sources()[dropped], minlength=self.num_nodes).cumsum()])
        weights = None if self.weights is None else self.weights[~dropped]
        return Adjacency(self.offsets - lost, self.targets[~dropped], weights)

    def fingerprint(self) -> str:
        return digest(*self)
