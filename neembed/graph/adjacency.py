"""A graph's arcs, without its ids."""

from typing import NamedTuple

import numpy as np


class Adjacency(NamedTuple):
    """Compressed sparse rows. An undirected edge is two arcs, and a self loop is one."""

    offsets: np.ndarray  # int64: node i's arcs are offsets[i]:offsets[i + 1]
    targets: np.ndarray  # int32, ascending and distinct within each node
    weights: np.ndarray | None  # float64, finite and above zero; None for an unweighted graph

    @property
    def num_nodes(self) -> int:
        return len(self.offsets) - 1
