"""Recommendations from a recommender's two embeddings and its graph."""

from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from neembed.base.errors import warn
from neembed.base.ids import IdIndex
from neembed.embedding.embedding import Embedding
from neembed.embedding.link_tables import Links, damped
from neembed.embedding.queries import Hits, Search, links_of
from neembed.embedding.requests import Request, Requests
from neembed.graph import Graph

_ROWS_CHECKED = 4096


class Ranker:
    """The embeddings and the graph have the same ids."""

    def __init__(self, queries: Embedding, candidates: Embedding, graph: Graph) -> None:
        self.queries_, self.candidates_, self.graph = queries, candidates, graph
        self.requests = Requests(graph, queries._index)

    @cached_property
    def _links(self) -> Links:
        return Links.of(self.graph)

    def fits_its_graph(self) -> bool:
        """Whether the candidates' last column holds this graph's log degrees, in a sample of the rows."""
        rows = np.arange(0, self.graph.num_nodes, max(1, self.graph.num_nodes // _ROWS_CHECKED))
        return np.allclose(self.candidates_._table.take(rows)[:, -1], self._links.log_degrees[rows], 0, 1e-4)

    def recommend(self, request: Request) -> pa.RecordBatch:
        (asked, rows, groups, k, exclude_known, new, approximate), count = request, self.graph.num_nodes
        known = links_of(self.graph, rows, np.arange(count), count).astype(np.bool_) if exclude_known else None
        added = csr_array((len(asked), count))
        if new is not None:
            nodes, positions = IdIndex(new.ids).find(asked), self.queries_._index.lookup.find(new.ids)
            added = links_of(new, nodes, np.where(self.queries_.trained[positions], positions, -1), count)
            known = None if known is None else known + added.astype(np.bool_)
            if len(cold := np.flatnonzero((rows < 0) & (np.diff(added.indptr) == 0))):
                first = asked[int(cold[0])].as_py()
                warn(
                    f"New ids with no edge to a known one, such as {first!r} ({len(cold):,} in all), get the most "
                    f"popular. Known ids are such as {self.graph.ids[[0, -1]].tolist()}."
                )

        def vectors(group: np.ndarray, batch: slice) -> np.ndarray:
            return self._query_vectors(rows[group[batch]], added[group[batch]])

        found = []
        for group, among in groups:
            search = Search(self.candidates_._table, k, "dot", among, approximate)
            for hits in search.hits(partial(vectors, group), rows[group], None if known is None else known[group]):
                found.append(hits._replace(queries=group[hits.queries]))
        hits = Hits(*map(np.concatenate, zip(*found, strict=True)))
        order = np.argsort(hits.queries, kind="stable")
        hits = Hits(*(column[order] for column in hits))
        return hits.as_batch(asked, self.candidates_._index.ids, ("candidate", "score"))

    def _query_vectors(self, rows: np.ndarray, added: csr_array) -> np.ndarray:
        """New edges move a vector towards their ends' mean, by their share of its node's edges."""
        table, vectors = self.queries_._table, np.zeros((len(rows), self.queries_.dim), np.float32)
        vectors[:, -1] = 1
        vectors[rows >= 0] = table.take(rows[rows >= 0])
        if not added.nnz:
            return vectors
        links, owners = self._links, added.tocoo().row
        weights = np.ones(added.nnz) if added.dtype == np.bool_ else damped(added.data, links.usual_weight)
        shares, (ends, columns) = links.shares(weights, added.indices), np.unique(added.indices, return_inverse=True)
        shares /= np.bincount(owners, shares)[owners]
        means = csr_array((shares, columns, added.indptr), (len(rows), len(ends))) @ table.take(ends)
        new, old = np.bincount(owners, weights, len(rows)), np.where(rows >= 0, links.strengths[rows], 0)
        moved = np.divide(new, old + new, out=np.zeros(len(rows)), where=new > 0)[:, None]
        return ((1 - moved) * vectors + moved * means).astype(np.float32)
