"""The sweeps that put a graph's nodes on two sides."""

import numpy as np
import pytest
from scipy.sparse import csgraph, csr_array

from neembed.kernels.propagation import move_to_other_side, spread_roots

NODES = 80


@pytest.fixture(params=range(3))
def links(request):
    ends = np.random.default_rng(request.param).integers(NODES, size=(2, 70))
    dense = np.zeros((NODES, NODES), bool)
    dense[*ends] = dense[*ends[::-1]] = dense[0, 0] = True
    return dense


def arcs_of(links):
    return csr_array(links).indptr.astype(np.int64), csr_array(links).indices


def test_roots_spread_to_a_breadth_first_search(links):
    marks, distances = np.arange(NODES) << 32, csgraph.shortest_path(links, unweighted=True)
    for _ in range(NODES):
        spread_roots(*arcs_of(links), marks)
    roots = np.isfinite(distances).argmax(axis=1)
    np.testing.assert_array_equal(np.divmod(marks, 2**32), [roots, distances[np.arange(NODES), roots]])


def test_nodes_move_away_from_most_of_their_neighbours(links):
    sides = np.append(np.random.default_rng(0).integers(8, size=NODES), 0)
    expected, within = sides[:-1] % 2, 0
    for node, neighbours in enumerate(links & ~np.eye(NODES, dtype=bool)):
        on_each = np.bincount(expected[neighbours], minlength=2)
        expected[node] = expected[node] if on_each[0] == on_each[1] else on_each.argmin()
        within += on_each.min()
    move_to_other_side(*arcs_of(links), sides)
    np.testing.assert_array_equal(sides[:-1] % 2, expected)
    assert sides[-1] == within
