"""Two tables whose dot product is the recommender's score, and rows of them for nodes that a fit has not seen.

With two sides a node has one vector x. Its query is (x / TEMPERATURE, 1), and as a candidate it is (x, its prior).
Otherwise it has one as a user, u, and one as an item, v, and the two ways round are averaged: x is (u, v) / 2 in its
query, and (v, u) as a candidate.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from neembed.base.errors import closing_on_error
from neembed.base.pieces import runs
from neembed.kernels.ranking import fold_in
from neembed.kernels.softmax import BITS
from neembed.kernels.tiles import LANES, padded, zero_rows
from neembed.objectives.sampled_softmax import POPULARITY, TEMPERATURE, new_batch, room_for_queries, rounded
from neembed.table import Table, TableShard

_SAMPLE, _SAMPLE_POWER = 4096, 0.3  # of the candidates, that stand for all of them
_MEAN_POWER = -0.25  # an item that everybody has says less
_RATE, _STEPS, _AT_ONCE = 1.2, 3, 64


def queries_of(vectors: np.ndarray, dim: int) -> np.ndarray:
    """Of x, or of u and v side by side."""
    queries = np.ones((len(vectors), vectors.shape[1] + 1), np.float32)
    queries[:, :-1] = vectors * np.float32(dim / vectors.shape[1] / TEMPERATURE)
    return queries


def swapped(vectors: np.ndarray, dim: int) -> np.ndarray:
    """(v, u) for (u, v). One vector stays as it is."""
    return np.roll(vectors, dim, axis=1)


def candidates_of(users: Table, items: Table, has_sides: bool) -> Table:
    """They still lack their `set_priors`. A node with no vector gets zeros."""
    with closing_on_error(users.zeros_like(users.dim * (1 if has_sides else 2) + 1)) as candidates:
        candidates.group.map(_fill_candidates, users.group.colocated(), items.group.colocated(), has_sides)
    return candidates


def _fill_candidates(candidates: TableShard, users: TableShard, items: TableShard, has_sides: bool) -> None:
    candidates.block.trained[:] |= items.block.trained
    for run in runs(len(users.positions), 4 * candidates.dim):
        u, v = (it.block.rows[run] * it.block.trained[run, None] for it in (users, items))
        candidates.block.rows[run, :-1] = u + v if has_sides else np.hstack([v, u])


def tables_beside(candidates: Table, dim: int) -> tuple[Table, Table]:
    """Those of `embedding_` and of the queries, which follow from the candidates."""
    with closing_on_error(candidates.zeros_like(dim)) as vectors, closing_on_error(candidates.zeros_like()) as queries:
        candidates.group.map(_fill_beside, vectors.group.colocated(), queries.group.colocated())
    return vectors, queries


def _fill_beside(candidates: TableShard, vectors: TableShard, queries: TableShard) -> None:
    for run in runs(len(candidates.positions), 4 * candidates.dim):
        rows = swapped(candidates.block.rows[run, :-1], vectors.dim)
        u, v = rows[:, : vectors.dim], rows[:, -vectors.dim :]
        vectors.block.rows[run] = np.where(u.any(axis=1, keepdims=True), u, v)  # a short fit may never draw a user
        queries.block.rows[run] = queries_of(rows, vectors.dim)


def set_priors(candidates: Table, priors: np.ndarray) -> None:
    shards = range(len(candidates.group.workers))
    candidates.group.map_each(_set_last_column, ((at, (priors[candidates.owners == at],)) for at in shards))


def _set_last_column(shard: TableShard, values: np.ndarray) -> None:
    shard.block.rows[:, -1] = values


class FoldIn:
    """Makes a node's vectors from its edges alone. Any number of threads may use it at once.

    `take` gives rows of the candidates' table, and `among` has the trained ones on the side that the edges lead to.
    """

    def __init__(
        self, take: Callable[[np.ndarray], np.ndarray], dim: int, degrees: np.ndarray, among: np.ndarray
    ) -> None:
        self._take, self._dim, self._degrees = take, dim, degrees
        sample, chances = among[np.argsort(-degrees[among], kind="stable")], np.ones(len(among))
        if len(among) > _SAMPLE:
            shares = np.cumsum(weights := rounded((degrees[sample] + 1) ** _SAMPLE_POWER), dtype=np.float64)
            drawn = shares.searchsorted((np.arange(_SAMPLE) + 0.5) * shares[-1] / _SAMPLE)
            sample, chances = sample[drawn], weights[drawn] * _SAMPLE / shares[-1]
        offsets, self._batches = BITS * (POPULARITY * np.log1p(degrees[sample]) - np.log(chances)), []
        for rows in self._halves(take(sample)):
            batch = new_batch(padded(dim), padded(len(sample)))
            batch.negatives[:], batch.offsets[:] = 0, -1000
            batch.negatives[: len(sample), :dim], batch.offsets[: len(sample)] = rows, offsets
            batch.turned[:, :-LANES] = batch.negatives.T
            self._batches.append(batch._replace(**room_for_queries(0, 0, 0)))

    def _halves(self, rows: np.ndarray) -> list[np.ndarray]:
        return [rows[:, start : start + self._dim] for start in range(0, rows.shape[1] - 1, self._dim)]

    def vectors(self, edges: csr_array) -> np.ndarray:
        """For `queries_of`. `edges` has a row of damped weights for each node. One with none gets zeros."""
        ends, columns = np.unique(edges.indices, return_inverse=True)
        weights = edges.data * rounded((self._degrees[edges.indices] + 1) ** _MEAN_POWER).astype(np.float64)
        sums = csr_array((weights, columns, edges.indptr), (edges.shape[0], len(ends)))
        means, result = (sums @ self._take(ends)) / np.maximum(sums.sum(axis=1), 1e-30)[:, None], []
        for half, batch in zip(self._halves(means), self._batches, strict=True):
            (rows := zero_rows(len(half), self._dim))[:, : self._dim] = half
            room = room_for_queries(min(_AT_ONCE, -(-max(len(rows), 1) // 4) * 4), *batch.negatives.shape)
            fold_in(rows, np.float32(BITS / TEMPERATURE), np.float32(_RATE), _STEPS, batch._replace(**room))
            result.append(rows[:, : self._dim])
        return np.hstack(result)
