"""Two tables whose dot product is the recommender's score, and rows of them for nodes that a fit has not seen.

With two sides a node has one vector x. Its query is (x / TEMPERATURE, 1), and as a candidate it is (x, its prior).
Otherwise it has one as a user, u, and one as an item, v, and the two ways round are averaged: x is (u, v) / 2 in its
query, and (v, u) as a candidate.
"""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
from scipy.sparse import csr_array

from neembed.base.errors import closing_on_error
from neembed.kernels.ranking import fold_in
from neembed.kernels.softmax import BITS
from neembed.kernels.tiles import LANES, padded, zero_rows
from neembed.objectives.sampled_softmax import POPULARITY, TEMPERATURE, new_batch, room_for_queries, rounded
from neembed.table import Table, TableShard

_SAMPLE, _SAMPLE_POWER = 4096, 0.3  # of the candidates, that stand for all of them
_MEAN_POWER = -0.25  # an item that everybody has says less
_RATE, _STEPS, _AT_ONCE = 1.2, 3, 64


def score_rows(vectors: np.ndarray, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """The queries and the candidates of x, or of u and v side by side, without their last columns."""
    return vectors * np.float32(dim / vectors.shape[1] / TEMPERATURE), np.roll(vectors, dim, axis=1)


def tables_beside(candidates: np.ndarray, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `embedding_` and of the queries that go with these of the candidates."""
    vectors, queries = np.roll(candidates[:, :-1], dim, axis=1), np.ones_like(candidates)
    queries[:, :-1] = score_rows(vectors, dim)[0]
    return np.ascontiguousarray(vectors[:, :dim]), queries


def score_tables(users: Table, items: Table, has_sides: bool) -> tuple[Table, Table]:
    """The queries and the candidates, which still lack their `set_priors`. A node with no vector gets zeros."""
    with ExitStack() as stack:
        width = users.dim * (1 if has_sides else 2) + 1
        queries, candidates = (stack.enter_context(closing_on_error(users.zeros_like(width))) for _ in range(2))
        queries.group.map(_fill, *(table.group.colocated() for table in (candidates, users, items)))
    return queries, candidates


def _fill(queries: TableShard, candidates: TableShard, users: TableShard, items: TableShard) -> None:
    queries.block.trained[:] = candidates.block.trained[:] = users.block.trained | items.block.trained
    for start in range(0, len(queries.positions), 2**14):
        run = slice(start, start + 2**14)
        u, v = (it.block.rows[run] * it.block.trained[run, None] for it in (users, items))
        rows = score_rows(u + v if queries.dim == users.dim + 1 else np.hstack([u, v]), users.dim)
        queries.block.rows[run, :-1], candidates.block.rows[run, :-1] = rows
    queries.block.rows[:, -1] = 1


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
            batch = new_batch(padded(dim), -(-len(sample) // LANES) * LANES)
            batch.negatives[:], batch.offsets[:] = 0, -1000
            batch.negatives[: len(sample), :dim], batch.offsets[: len(sample)] = rows, offsets
            batch.turned[:, :-LANES] = batch.negatives.T
            self._batches.append(batch._replace(**room_for_queries(0, 0, 0)))

    def _halves(self, rows: np.ndarray) -> list[np.ndarray]:
        return [rows[:, start : start + self._dim] for start in range(0, rows.shape[1] - 1, self._dim)]

    def vectors(self, edges: csr_array) -> np.ndarray:
        """For `score_rows`. `edges` has a row of damped weights for each node. One with none gets zeros."""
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
