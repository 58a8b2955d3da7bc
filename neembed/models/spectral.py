"""Spectral first values, by power iteration, in which the patterns that span a graph already stand out.

In random values such a pattern is fainter the more nodes there are, and LINE would spend most of its draws on bringing
it out. Propagation does the same for one pass over the edges a step.
"""

from contextlib import AbstractContextManager, closing, nullcontext

import numpy as np

from neembed.embedding.refining import refined
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.graph.graph import with_arcs
from neembed.graph.shards import ArcShards
from neembed.kernels.streams import fill_uniform
from neembed.table import Table, TableShard
from neembed.table.shard import as_array
from neembed.training.trainer import Trainer

_MAX_WIDTH = 32
_ITERATIONS = 32
_MAX_LENGTH = 0.1  # of a row, on average


def spectral_rows(graph: Graph, arcs: ArcShards, width: int, key: np.uint64) -> AbstractContextManager[Table | None]:
    """Beside the `arcs`, which have the weights that training draws by. With only self loops there is no pattern."""
    runtime, workers = arcs.group.runtime(), arcs.group.workers
    members = np.array_split(np.arange(graph.num_nodes), len(workers))
    with arcs.scope() as scope, closing(Table.zeros(runtime, workers, members, min(width, _MAX_WIDTH))) as noise:
        if not (links := scope.changed(Adjacency.without_loops)).num_arcs:
            return nullcontext()
        is_linked = links.degrees() + (links.in_weights(unweighted=True) if graph.directed else 0) > 0
        noise.group.map(_fill, key, np.packbits(is_linked))
        linked = with_arcs(graph, links, links.count_edges(graph.directed))
        return closing(refined(noise, graph.nodes, linked, _ITERATIONS))


def add_to_first_values(spectral: Table, trainer: Trainer, draws: int) -> None:
    """They are stronger for more nodes, and for fewer draws of each. More than is needed would linger in the result."""
    enough = 120 + 0.03 * len(spectral)  # draws of each node, beyond which they need less than the full length
    length = np.float32(_MAX_LENGTH * min(enough * len(spectral) / draws, 1))
    for block in range(trainer.grid.blocks):
        tokens = trainer.grid.layout.tokens(block)
        tokens = tokens[spectral.trained[tokens]]
        rows = (selection := trainer.select(tokens)).pull()
        rows[:, : spectral.dim] += length * spectral.take(tokens)
        selection.put(rows, np.zeros(len(tokens), np.bool_))


def _fill(shard: TableShard, key: np.uint64, is_linked: np.ndarray) -> None:
    fill_uniform(shard.block.rows, shard.dim, key, int(shard.positions[0]) if len(shard.positions) else 0)
    shard.block.trained[:] = np.unpackbits(is_linked)[as_array(shard.positions)]
