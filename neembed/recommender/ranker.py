"""Recommendations from a recommender's two embeddings and its graph."""

from collections.abc import Generator, Iterable
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from neembed.base.errors import InputError, warn
from neembed.embedding import contents_of
from neembed.embedding.embedding import Embedding
from neembed.embedding.queries import Hits, Search, known_links, links_of
from neembed.graph.adjacency import Adjacency
from neembed.graph.graph import Graph, on_shards
from neembed.recommender.likes import Likes, damped
from neembed.recommender.requests import Request, Requests, of_group

_ROWS_CHECKED = 4096


def link_embeddings(model: Any) -> tuple[Embedding, Embedding]:
    """The queries and the candidates of a `Recommender` or a `Ranker`."""
    if not hasattr(model, "queries_"):
        raise InputError("This Recommender has not been fitted. Call fit first.")
    return model.queries_, model.candidates_


class Ranker:
    """The embeddings and the graph have the same ids."""

    def __init__(self, queries: Embedding, candidates: Embedding, graph: Graph) -> None:
        self.queries_, self.candidates_, self.graph = queries, candidates, graph
        self.requests = Requests(graph)

    @cached_property
    def _links(self) -> Likes:
        return on_shards(self.graph, lambda arcs: Likes.of(self.graph, arcs)[0])

    def fits_its_graph(self) -> bool:
        """Whether the candidates' last column holds this graph's log degrees, in a sample of the rows."""
        rows = np.arange(0, self.graph.num_nodes, max(1, self.graph.num_nodes // _ROWS_CHECKED))
        return np.allclose(
            contents_of(self.candidates_).table.take(rows)[:, -1], self._links.log_degrees[rows], 0, 1e-4
        )

    def recommend(self, request: Request) -> pa.Table:
        return pa.Table.from_batches(list(self.batches(request)))

    def batches(self, request: Request) -> Generator[pa.RecordBatch, None, None]:
        """At least one, in the order of the ids. Close it, as `Search.hits`."""
        with closing(self._hits(request)) as found:
            for hits in found if request.is_in_order() else [_merged(found)]:
                yield hits.as_batch(request.ids, contents_of(self.candidates_).nodes.ids, ("candidate", "score"))

    def _hits(self, request: Request) -> Generator[Hits, None, None]:
        (asked, rows, groups, k, exclude_known, new, in_new, approximate), count = request, self.graph.num_nodes
        added = seen = csr_array((len(asked), count))
        if new is not None:
            new, positions = _as_in(self.graph, new), self.graph.nodes.match(new.nodes)
            added = links_of(new, in_new, np.where(self.queries_.trained[positions], positions, -1), count)
            seen = known_links(new, in_new, positions, count)
            if len(cold := np.flatnonzero((rows < 0) & (np.diff(added.indptr) == 0))):
                first = asked[int(cold[0])].as_py()
                warn(
                    f"New ids with no edge to a known one, such as {first!r} ({len(cold):,} in all), get the most "
                    f"popular. Known ids are such as {self.graph.ids[[0, -1]].tolist()}."
                )

        def vectors(some: np.ndarray) -> np.ndarray:
            return self._query_vectors(rows[some], added[some])

        def known(some: np.ndarray) -> csr_array:
            return known_links(self.graph, rows[some]) + seen[some].astype(np.bool_)

        for group, among in groups:
            search = Search(contents_of(self.candidates_).table, k, "dot", among, approximate)
            excluded = of_group(known, group) if exclude_known else None
            with closing(search.hits(of_group(vectors, group), rows[group], excluded)) as found:
                yield from (hits._replace(queries=group[hits.queries]) for hits in found)

    def _query_vectors(self, rows: np.ndarray, added: csr_array) -> np.ndarray:
        """New edges move a vector towards their ends' mean, by their share of its node's edges."""
        table, vectors = contents_of(self.queries_).table, np.zeros((len(rows), self.queries_.dim), np.float32)
        vectors[:, -1] = 1
        vectors[rows >= 0] = table.take(rows[rows >= 0])
        if not added.nnz:
            return vectors
        links, owners = self._links, added.tocoo().row
        weights = np.ones(added.nnz) if added.dtype == np.bool_ else damped(added.data, links.usual_weight)
        shares = shares_in_mean(weights, added.indices, links.strengths)
        ends, columns = np.unique(added.indices, return_inverse=True)
        shares /= np.bincount(owners, shares)[owners]
        means = csr_array((shares, columns, added.indptr), (len(rows), len(ends))) @ table.take(ends)
        new, old = np.bincount(owners, weights, len(rows)), np.where(rows >= 0, links.strengths[rows], 0)
        moved = np.divide(new, old + new, out=np.zeros(len(rows)), where=new > 0)[:, None]
        return ((1 - moved) * vectors + moved * means).astype(np.float32)


def _as_in(graph: Graph, new: Graph) -> Graph:
    """New edges have a direction, and weights, only if the graph does."""

    def changed(arcs: Adjacency) -> Adjacency:
        arcs = arcs if graph.weighted else arcs._replace(weights=None)
        return arcs.symmetrized() if new.directed and not graph.directed else arcs

    left_out: Any = new.parts.left_out
    return Graph(new.parts._replace(adjacency=changed(new.adjacency), left_out=left_out and changed(left_out)))


def _merged(found: Iterable[Hits]) -> Hits:
    hits = Hits(*map(np.concatenate, zip(*found, strict=True)))
    order = np.argsort(hits.queries, kind="stable")
    return Hits(*(column[order] for column in hits))
