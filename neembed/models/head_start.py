"""First values for a large graph's LINE, in which the patterns that span the graph already stand out.

In random values such a pattern is fainter the more nodes there are, and training spends most of its draws on bringing
it out. Propagation does the same for one pass over the edges a step.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import numpy as np

from neembed.embedding.refining import refined
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.graph.graph import with_arcs
from neembed.graph.shards import ArcShards
from neembed.kernels.streams import fill_uniform, stream_key
from neembed.runtime import Runtime
from neembed.table import Table, TableShard
from neembed.table.shard import as_array

_MAX_WIDTH = 32  # at the default width, its tables then fit where the pairs will be
_ITERATIONS = 32
_LENGTH = np.float32(0.1)  # of a row, on average


def peak_bytes(nodes: int, width: int) -> int:
    return 4 * 4 * nodes * min(width, _MAX_WIDTH)


@contextmanager
def propagated_noise(
    graph: Graph, arcs: ArcShards, width: int, labels: tuple[int, ...], runtime: Runtime, workers: list[str]
) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
    """Gives a function from nodes to their rows. `arcs` are the graph's, with the weights that training draws by."""
    members = np.array_split(np.arange(graph.num_nodes), len(workers))
    with arcs.scope() as scope, closing(Table.zeros(runtime, workers, members, min(width, _MAX_WIDTH))) as noise:
        links = scope.changed(Adjacency.without_loops)
        is_linked = links.degrees() + (links.in_weights(unweighted=True) if graph.directed else 0) > 0
        noise.group.map(_fill, stream_key("head start", *labels), np.packbits(is_linked))
        linked = with_arcs(graph, links, links.count_edges(graph.directed))
        table = refined(noise, graph.nodes, linked, _ITERATIONS)

    def rows_of(nodes: np.ndarray) -> np.ndarray:
        return np.pad(_LENGTH * table.take(nodes) * is_linked[nodes, None], ((0, 0), (0, width - table.dim)))

    with closing(table):
        yield rows_of


def _fill(shard: TableShard, key: np.uint64, is_linked: np.ndarray) -> None:
    fill_uniform(shard.block.rows, shard.dim, key, int(shard.positions[0]))
    shard.block.trained[:] = np.unpackbits(is_linked)[as_array(shard.positions)]
