"""A new space in which each node's vector mixes its first four hops. A hop is the mean of the neighbours' vectors.

Each hop is centred and at unit length. The result is the top principal components of the four side by side, each at its
spread to the power 3/4. Where smoothing adds the hops up, this lets the components choose among them.
"""

from contextlib import ExitStack, closing
from itertools import pairwise

import numpy as np

from neembed.base.errors import InputError, closing_on_error
from neembed.embedding.features import Features
from neembed.embedding.mixing import mix_features
from neembed.embedding.smoothing import propagator_of, undirected
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards
from neembed.kernels.products import directions_from
from neembed.kernels.propagation import move_to_other_side, spread_roots
from neembed.kernels.streams import permute, stream_key
from neembed.table import Table, TableShard
from neembed.table.components import Projection, apply_projection, mean_row, principal_components, softening

MAX_DIM = 1024  # the eigenproblem has four times this size, and takes its cube in time
MAX_ITERATIONS = 1000
_HOPS = 4
_BIPARTITE_SHARE = 0.9  # of the arcs, that join two sides
_SEARCH_SWEEPS, _MOVING_SWEEPS = 8, 4
_MIN_SAMPLE = 2**12
_SAMPLES_PER_COLUMN = 8


def require_refinable(dim: int) -> None:
    if dim > MAX_DIM:
        raise InputError(f"refine takes vectors of up to {MAX_DIM:,} numbers, not {dim:,}. Lower dim, or use smooth.")


def refined(table: Table, index: NodeIndex, graph: Graph, iterations: int, features: Features | None = None) -> Table:
    """It holds three more tables, in which the hops take turns, and of which one becomes the result."""
    sample, dim, threads = _sample(table), table.dim, table.group.runtime().threads
    if features is not None:
        feature_rows = features.rows_of(index, table.trained)
    with undirected(graph) as arcs:
        # Many plain hops on a bipartite graph would swing between its sides, and part linked nodes.
        lazy = bool(iterations) and _crossing_share(arcs) >= _BIPARTITE_SHARE
        propagator = propagator_of(table, index, graph, arcs)
    with closing(propagator), closing_on_error(table.zeros_like()) as result, ExitStack() as working:
        one, other = (working.enter_context(closing(table.zeros_like())) for _ in range(2))

        def directions(hop: Table, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """A hop's centre, and the sample's directions from there."""
            centre = mean_row(rows := hop.take(sample))
            return centre, directions_from(centre, rows)

        start = table
        for left in range(iterations, 0, -1):
            source, start = start, one if left % 2 else other  # the last ends in `one`
            propagator.mean_of_neighbours(source, start, lazy)
            centre, rows = directions(start, sample[:: max(1, len(sample) // (_sample_size(dim) // 2))])
            mean, variances, axes, _ = principal_components(rows, dim, threads)
            # Each component's spread becomes its square root. Whitening them fully would blow up noise.
            apply_projection(_projections([centre], mean, axes / np.sqrt(np.sqrt(variances)))[0], start, start)

        centres, side_by_side = np.empty((_HOPS, dim)), np.empty((len(sample), _HOPS, dim), np.float32)
        for number, (source, hop) in enumerate(pairwise([start, other, result, one, result])):
            propagator.mean_of_neighbours(source, hop)
            centres[number], side_by_side[:, number] = directions(hop, sample)
        mean, variances, axes, rank = principal_components(side_by_side.reshape(len(sample), -1), dim, threads)
        axes[:, rank:] = 0
        first, second, third, fourth = _projections(list(centres), mean, axes * softening(variances))

        apply_projection(fourth, result, result)
        apply_projection(third, one, result)
        apply_projection(first, other, result)
        propagator.mean_of_neighbours(other, one)  # the second hop again, since the fourth took its place
        apply_projection(second, one, result)
        if not rank:  # all neighbourhoods are alike, as with two nodes, so hops add nothing to the given vectors
            result.group.map(_keep, table.group.colocated(), True)
        if features is not None:
            one.close()
            other.close()
            mix_features(result, propagator, features, feature_rows, sample)
        result.group.map(_keep, table.group.colocated(), False)
    return result


def _crossing_share(arcs: ArcShards) -> float:
    """Put the nodes on two sides, and give the share of the arcs that go across or are self loops.

    The sides start as the parity of a breadth-first search, where one stray edge misplaces a whole branch. So nodes
    then move away from most of their neighbours.
    """
    marks = np.arange(arcs.num_nodes) << 32
    for _ in range(_SEARCH_SWEEPS):
        if np.array_equal(before := marks, marks := arcs.fold(_spread_roots, before)):
            break
    for _ in range(_MOVING_SWEEPS):
        marks = arcs.fold(_move_sides, np.append(marks[: arcs.num_nodes], 0))
    return 1 - marks[-1] / max(arcs.num_arcs, 1)


def _spread_roots(shard: Adjacency, marks: np.ndarray) -> None:
    spread_roots(shard.offsets, shard.targets, marks)


def _move_sides(shard: Adjacency, sides: np.ndarray) -> None:
    move_to_other_side(shard.offsets, shard.targets, sides)


def _sample_size(dim: int) -> int:
    """For the four hops side by side. Half of it will do for one."""
    return max(_MIN_SAMPLE, _SAMPLES_PER_COLUMN * _HOPS * dim)


def _sample(table: Table) -> np.ndarray:
    """The trained rows that the components are found on: all of them, or the same random few for any layout."""
    trained = np.flatnonzero(table.trained)
    chosen = np.arange(min(len(trained), _sample_size(table.dim)))
    permute(chosen, len(trained), stream_key("refine"))
    sample = trained[np.sort(chosen)]
    if not len(sample) or np.all((rows := table.take(sample)) == rows[0]):
        raise InputError("The embedding has no two trained vectors that differ, so there is nothing to refine.")
    return sample


def _projections(centres: list[np.ndarray], mean: np.ndarray, matrix: np.ndarray) -> list[Projection]:
    """The terms of (directions side by side - mean) @ matrix. The last one starts the sum."""
    biases = [*[None] * (len(centres) - 1), -len(mean) * mean_row(mean[:, None] * matrix)]
    return list(map(Projection, centres, np.split(matrix, len(centres)), biases))


def _keep(result: TableShard, source: TableShard, trained: bool) -> None:
    """Copy the rows that are trained, or those that are not."""
    kept = source.block.trained == trained
    result.block.rows[kept] = source.block.rows[kept]
