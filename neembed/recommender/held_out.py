"""How well a search ranks held-out links."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from neembed.embedding.queries import Group, Hits, Search
from neembed.table import Table


class HeldOut(NamedTuple):
    """Some sources, and a row for each with a column for each position of the table."""

    sources: np.ndarray
    wanted: csr_array
    known: csr_array
    counts: np.ndarray  # of each one's pairs, with those that no table can find
    groups: list[Group]

    def sums(self, table: Table, metric: str, vectors: Callable[[np.ndarray], np.ndarray], k: int) -> np.ndarray:
        """Recall and NDCG at `k`, summed over the sources. `vectors` gives those of the sources with these indices."""
        found = Search(table, k, metric).hits_by_group(self.groups, vectors, self.sources, self.known.__getitem__)
        return sum((self.sums_of(hits, k) for hits in found), np.zeros(2))

    def sums_of(self, hits: Hits, k: int) -> np.ndarray:
        if not len(hits.queries):
            return np.zeros(2)
        gains = 1 / np.log2(np.arange(2, 2 + min(k, max(hits.ranks.max(), self.counts.max()))))
        is_hit = self.wanted[hits.queries, hits.positions]
        counts = self.counts[hits.queries[is_hit]]
        ideals = np.cumsum(gains)[np.minimum(counts, k) - 1]
        return np.array([np.sum(1 / counts), np.sum(gains[hits.ranks[is_hit] - 1] / ideals)])

    def popularity_sums(self, degrees: np.ndarray, k: int) -> np.ndarray:
        table = Table.of(degrees.astype(np.float32)[:, None], np.ones(len(degrees), np.bool_))
        return self.sums(table, "dot", lambda some: np.ones((len(some), 1), np.float32), k)
