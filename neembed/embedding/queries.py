"""Questions put to a whole table, a batch at a time."""

from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.pieces import runs
from neembed.embedding.rows import as_float32, require_room
from neembed.table import Table
from neembed.table.approximate import ShardIndex, start_index
from neembed.table.search import NOTHING, Among, Queries, best_of, nearest, pair_scores

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from neembed.graph import Graph

Excluded = Callable[[slice], "csr_array"]  # a row for each query of a batch, so that only its edges are held
Group = tuple[np.ndarray, Among]  # indices of queries, and the candidates that they share

MAX_K = 10**6
_BATCH_QUERIES, _BATCH_FLOATS = 2**15, 2**22
_RESULT_FLOATS = 24  # the memory for a row of a result, on its way to a data frame
_LARGEST_DELTA = 1e30  # adding less than this to the largest float32 leaves it finite


class Hits(NamedTuple):
    """An entry for each row found, by query and then by rank."""

    queries: np.ndarray  # indices
    positions: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray

    @classmethod
    def merged(cls, found: Iterable["Hits"]) -> "Hits":
        hits = cls(*map(np.concatenate, zip(*found, strict=True)))
        order = np.argsort(hits.queries, kind="stable")
        return cls(*(column[order] for column in hits))

    def as_batch(self, asked: pa.Array, ids: pa.Array, names: tuple[str, str]) -> pa.RecordBatch:
        """`names` are those of the columns of ids found and of scores."""
        columns = asked.take(self.queries), ids.take(self.positions), self.ranks, self.scores
        return pa.record_batch(list(columns), ["id", names[0], "rank", names[1]])


class Search(NamedTuple):
    table: Table
    k: int
    metric: str
    among: Among = None
    approximate: bool = False

    def hits(
        self, vectors: Callable[[slice], np.ndarray], own: np.ndarray, excluded: Excluded | None = None
    ) -> Generator[Hits, None, None]:
        """At least one batch. Query i finds neither position `own[i]` nor the columns of its row of `excluded(batch)`.

        An approximate search holds actors until it ends or is closed.
        """
        table, by_cosine = self.table, self.metric == "cosine"
        k = max(1, min(self.k, len(table if self.among is None else self.among)))
        batches = -(-len(own) // max(1, min(_BATCH_QUERIES, _BATCH_FLOATS // max(4 * k, table.dim))))
        if not batches:
            yield Hits(own, own, own, np.empty(0, np.float32))
        with ExitStack() as stack:
            index = start_index(table, by_cosine, self.among, len(own) // max(batches, 1)) if self.approximate else None
            if index is not None:
                stack.enter_context(closing(index))
            for number in range(batches):
                batch = slice(len(own) * number // batches, len(own) * (number + 1) // batches)
                queries = Queries(vectors(batch), own[batch], *_lists(excluded, batch))
                if index is not None:
                    found = index.map(ShardIndex.nearest, queries, k)
                else:
                    found = table.group.map(nearest, queries, k, by_cosine, self.among)
                positions, scores = best_of(found, k)
                query, place = kept = np.nonzero(positions != NOTHING)
                yield Hits(batch.start + query, positions[kept], place + 1, _finite(scores[kept]))

    def hits_by_group(
        self,
        groups: Iterable[Group],
        vectors: Callable[[np.ndarray], np.ndarray],
        own: np.ndarray,
        excluded: Callable[[np.ndarray], "csr_array"] | None = None,
    ) -> Generator[Hits, None, None]:
        """As `hits`, one group after another. The functions take the indices of some queries."""
        for group, among in groups:
            batches = _of_group(vectors, group), own[group], excluded and _of_group(excluded, group)
            with closing(self._replace(among=among).hits(*batches)) as found:
                yield from (hits._replace(queries=group[hits.queries]) for hits in found)


def _of_group(function: Callable[[np.ndarray], Any], group: np.ndarray) -> Callable[[slice], Any]:
    return lambda batch: function(group[batch])


def _lists(excluded: Excluded | None, batch: slice) -> tuple[np.ndarray, np.ndarray]:
    if excluded is None:
        return np.zeros(batch.stop - batch.start + 1, np.int64), np.empty(0, np.int64)
    rows = excluded(batch).sorted_indices()
    return rows.indptr, rows.indices


def _finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise InputError("A dot product is too large for a float32. Scale the vectors down.")
    return scores


def known_links(graph: "Graph", nodes: np.ndarray, positions: np.ndarray | None = None, count: int = 0) -> "csr_array":
    """As `links_of`, with flags for weights, and with the rows that `min_weight` left out."""
    from neembed.graph.graph import with_arcs

    graphs = [graph, *(with_arcs(graph, arcs, 0) for arcs in [graph.parts.left_out] if arcs)]
    return reduce(add, (links_of(it, nodes, positions, count).astype(np.bool_) for it in graphs))


def links_of(graph: "Graph", nodes: np.ndarray, positions: np.ndarray | None = None, count: int = 0) -> "csr_array":
    """For each of `nodes`, its arcs' weights. A node's column is its own position, or its entry of `positions`.

    Those are below `count`. In either array, -1 is none.
    """
    from scipy.sparse import csr_array

    arcs = graph.shards.by_node.rows_of(nodes[known := np.flatnonzero(nodes >= 0)])
    columns, count = (arcs.targets, graph.num_nodes) if positions is None else (positions[arcs.targets], count)
    kept = columns >= 0
    values = np.ones(np.count_nonzero(kept), np.bool_) if arcs.weights is None else arcs.weights[kept]
    return csr_array((values, (known[arcs.sources()[kept]], columns[kept])), shape=(len(nodes), count))


def require_room_for_hits(queries: int, k: int) -> None:
    way_out = "Lower k, or ask for fewer ids at a time."
    require_room(queries * k, _RESULT_FLOATS, way_out, f"A result of {k:,} rows for each of {queries:,} ids")


def scores_of_pairs(left: Table, sources: np.ndarray, right: Table, targets: np.ndarray, metric: str) -> np.ndarray:
    if len(sources) != len(targets):
        raise InputError(f"There are {len(sources):,} sources but {len(targets):,} targets. Give one of each per pair.")
    result = np.empty(len(sources), np.float32)
    for run in runs(len(sources), 2 * left.dim):
        result[run] = pair_scores(left.take(sources[run]), right.take(targets[run]), metric == "cosine")
    return _finite(result)


def summed_deltas(positions: np.ndarray, deltas: Any, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Distinct positions, each with the sum of its deltas, which cannot make a vector infinite."""
    deltas = as_float32(deltas, "deltas")
    if deltas.shape != (len(positions), dim) and (len(positions) or deltas.size):
        raise InputError(
            f"deltas must have one row per id, so the shape ({len(positions)}, {dim}), but its shape is {deltas.shape}."
        )
    deltas = deltas.reshape(-1, dim)
    distinct, firsts, rows = np.unique(positions, return_index=True, return_inverse=True)
    sums, repeats = deltas[firsts], np.delete(np.arange(len(rows)), firsts)
    with np.errstate(over="ignore", invalid="ignore"):
        np.add.at(sums, rows[repeats], deltas[repeats])  # which is slow, so only for these
    is_sane = (sums.max(axis=1) < _LARGEST_DELTA) & (sums.min(axis=1) > -_LARGEST_DELTA)
    if not is_sane.all():
        raise InputError(
            f"Row {np.argmin(is_sane[rows])} of deltas, with any others for its id, is not finite or reaches "
            f"{_LARGEST_DELTA:g}. Nothing was added. Mend or scale the deltas."
        )
    return distinct, sums
