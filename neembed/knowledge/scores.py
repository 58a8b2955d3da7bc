"""ComplEx's score as a dot product: of a query, which is (head times relation, 1), and (tail, its prior).

Vectors have each complex number's two parts side by side. A head is asked for with the tail and the reversed
relation.
"""

import numpy as np
from scipy.sparse import csr_array

from neembed.corpus.triples import both_ways
from neembed.graph.edge_list import EdgeList, EdgeShards
from neembed.objectives.complex import POPULARITY
from neembed.objectives.sampled_softmax import rounded
from neembed.table import Table, TableShard


def interleaved(rows: np.ndarray, dim: int) -> np.ndarray:
    """Of rows as they train, with the real parts first."""
    return rows.reshape(len(rows), 2, rows.shape[1] // 2)[:, :, : dim // 2].transpose(0, 2, 1).reshape(len(rows), dim)


def put_by_parts(rows: np.ndarray, vectors: np.ndarray) -> None:
    """The reverse of `interleaved`."""
    for part, columns in enumerate(np.hsplit(rows, 2)):
        columns[:, : vectors.shape[1] // 2] = vectors[:, part::2]


def priors_of(counts: np.ndarray) -> np.ndarray:
    return rounded(POPULARITY * np.log1p(counts))


def candidates_of(trained: Table, dim: int, counts: np.ndarray) -> Table:
    """The entities, with their priors as one more column."""
    table, shards = trained.zeros_like(dim + 1), range(len(trained.group.workers))
    calls = ((at, (trained.group.colocated(), dim, priors_of(counts[table.owners == at]))) for at in shards)
    table.group.map_each(_fill, calls)
    return table


def _fill(table: TableShard, trained: TableShard, dim: int, priors: np.ndarray) -> None:
    for run in (slice(start, start + 2**14) for start in range(0, len(table.positions), 2**14)):
        table.block.rows[run, :dim] = interleaved(trained.block.rows[run], dim) * trained.block.trained[run, None]
    table.block.rows[:, dim] = priors


def vectors_of(candidates: Table) -> Table:
    (table := candidates.zeros_like(candidates.dim - 1)).group.map(_copy_vectors, candidates.group.colocated())
    return table


def _copy_vectors(table: TableShard, candidates: TableShard) -> None:
    table.block.rows[:] = candidates.block.rows[:, :-1]


def queries_of(entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """In float64, where the products are exact, so that every CPU rounds alike."""
    left, right = (
        np.array(it[:, : relations.shape[1]], np.float64).view(np.complex128) for it in (entities, relations)
    )
    return np.column_stack([(left * right).view(np.float64), np.ones(len(left))]).astype(np.float32)


def questions_of(triples: EdgeList, relations: int) -> tuple[np.ndarray, ...]:
    """Both ways round: the distinct queries' entities and relations, and then each answer's query and its entity."""
    rows = np.concatenate(list(both_ways(triples, relations)))
    queries, asked = np.unique(rows[:, ::2], axis=0, return_inverse=True)
    return *queries.T, asked.ravel(), rows[:, 1]


def known_answers(
    edges: EdgeShards, entities: np.ndarray, relations: np.ndarray, count: int, of_relations: bool = False
) -> csr_array:
    """For each entity and relation, perhaps reversed, flags for those of `count` entities that end such a triple.

    With `of_relations`, tails and relations change places.
    """
    keys, owners = np.unique(entities.astype(np.int64) << 32 | relations, return_inverse=True)
    found = np.concatenate(edges.group.map(_answers, keys, len(edges.names), of_relations))
    return csr_array((np.ones(len(found), np.bool_), found.T), (len(keys), count))[owners]


def _answers(edges: EdgeList, keys: np.ndarray, relations: int, of_relations: bool) -> np.ndarray:
    found, entities = [np.empty((0, 2), np.int64)], keys >> 32
    for rows in both_ways(edges, relations):
        rows = rows[::2, [0, 2, 1]] if of_relations else rows
        rows = rows[np.isin(rows[:, 0], entities)]
        own = rows[:, 0].astype(np.int64) << 32 | rows[:, 2]
        places = keys.searchsorted(own).clip(max=len(keys) - 1)
        found.append(np.column_stack([places, rows[:, 1]])[keys[places] == own])
    return np.concatenate(found)


def count_answers(edges: EdgeShards, groups: np.ndarray) -> csr_array:
    """For each relation and each reverse, how many triples end in each group. `groups` has each entity's."""
    return sum(edges.group.map(_count_answers, groups, len(edges.names)))


def _count_answers(edges: EdgeList, groups: np.ndarray, relations: int) -> csr_array:
    counts = csr_array((2 * relations, int(groups.max()) + 1))
    for rows in both_ways(edges, relations):
        counts = counts + csr_array((np.ones(len(rows)), (rows[:, 2], groups[rows[:, 1]])), counts.shape)
    return counts
