"""Recommendations from a recommender's two embeddings and its graph."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from neembed.base import checks
from neembed.base.errors import InputError, warn
from neembed.base.ids import IdIndex, as_ids, of_type, to_numpy
from neembed.embedding.embedding import Embedding
from neembed.embedding.index import RowIndex, is_collection
from neembed.embedding.link_tables import Links, damped
from neembed.embedding.queries import MAX_K, Hits, links_of, require_room_for_hits
from neembed.graph import Graph
from neembed.graph.pairs import pairs_table, type_numbers, types_of


class Ranker:
    """The embeddings and the graph have the same ids."""

    def __init__(self, queries: Embedding, candidates: Embedding, graph: Graph) -> None:
        self.queries_, self.candidates_, self._graph, self._types = queries, candidates, graph, types_of(graph)

    @cached_property
    def _links(self) -> Links:
        return Links.of(self._graph)

    @cached_property
    def _are_linked(self) -> np.ndarray:
        """For each two types, whether an edge joins them."""
        numbers, arcs = type_numbers(self._graph.ids, self._types), self._graph.adjacency
        linked = np.zeros((len(self._types),) * 2, np.bool_)
        for number, name in enumerate(self._types):
            run = of_type(self._graph.ids, name)
            linked[number, numbers[arcs.targets[arcs.offsets[run.start] : arcs.offsets[run.stop]]]] = True
        return linked | linked.T

    def recommend(
        self, ids: Any, k: int, among: Any, exclude_known: bool, new_edges: Any, approximate: bool
    ) -> pa.RecordBatch:
        exclude_known, k = checks.flags(exclude_known=exclude_known)[0], checks.whole_number("k", k, 1, MAX_K)
        search, count = self.candidates_._search(k, "dot", among, approximate), self._graph.num_nodes
        new = self._new_graph(new_edges)
        asked, rows = self._asked(ids, new)
        require_room_for_hits(len(asked), search.k)
        known = links_of(self._graph, rows, np.arange(count), count).astype(np.bool_) if exclude_known else None
        added = csr_array((len(asked), count))
        if new is not None:
            nodes, positions = IdIndex(new.ids).find(asked), self.queries_._index.lookup.find(new.ids)
            added = links_of(new, nodes, np.where(self.queries_.trained[positions], positions, -1), count)
            known = None if known is None else known + added.astype(np.bool_)
            if len(cold := np.flatnonzero((rows < 0) & (np.diff(added.indptr) == 0))):
                first = asked[int(cold[0])].as_py()
                warn(
                    f"{len(cold):,} new ids, such as {first!r}, have no edge to a known one, and get the most popular."
                )

        def vectors(group: np.ndarray, batch: slice) -> np.ndarray:
            return self._query_vectors(rows[group[batch]], added[group[batch]])

        found = []
        groups = self._groups(asked) if among is None and self._types and len(asked) else None
        for group, candidates in groups or [(np.arange(len(asked)), search.among)]:
            excluded = None if known is None else known[group]
            for hits in search._replace(among=candidates).hits(partial(vectors, group), rows[group], excluded):
                found.append(hits._replace(queries=group[hits.queries]))
        hits = Hits(*map(np.concatenate, zip(*found, strict=True)))
        order = np.argsort(hits.queries, kind="stable")
        hits = Hits(*(column[order] for column in hits))
        return hits.as_batch(asked, self.candidates_._index.ids, ("candidate", "score"))

    def _new_graph(self, edges: Any) -> Graph | None:
        if edges is None or (table := pairs_table(edges, self._types, "new_edges", widths=(2, 3))).empty:
            return None
        if self._types:
            ends = np.concatenate([table["source"], table["target"]])
            if len(strays := ends[type_numbers(ends, self._types) < 0]):
                prefixes = " or ".join(f"'{name}:'" for name in self._types)
                raise InputError(f"new_edges has the id {strays[0]!r}, but ids here start with {prefixes}.")
        weight = "auto" if self._graph.weighted else None
        table, directed = table.infer_objects(), self._graph.directed
        return Graph.from_edges(table, source="source", target="target", weight=weight, directed=directed)

    def _asked(self, ids: Any, new: Graph | None) -> tuple[pa.Array, np.ndarray]:
        """The ids to recommend for, and their rows, or -1 for those that only `new` has."""
        index = self.queries_._index
        if new is not None:
            own = as_ids(new.ids, what="new_edges")
            more = own.filter(index.lookup.find(own) < 0)
            kind = pa.int64() if more.type == index.ids.type == pa.int64() else pa.large_string()
            index = RowIndex(pa.concat_arrays([index.ids.cast(kind), more.cast(kind)]))
        if ids is not None:
            if not is_collection(ids):
                raise InputError(f"ids must be a collection of ids, such as [{ids!r}].")
            try:
                positions = index.positions(ids)
            except KeyError as error:
                spelling = f"Its ids are such as {self._graph.ids[[0, -1]].tolist()}"
                raise KeyError(f"{error.args[0]} {spelling}. To serve a new one, pass its new_edges.") from None
        elif len(self._graph.node_types) == 2 and not self._are_linked.diagonal().any():
            positions = np.flatnonzero(type_numbers(index.array, self._types) == 0)
        else:
            positions = np.arange(len(index.ids))
        return index.ids.take(positions), np.where(positions < self._graph.num_nodes, positions, -1)

    def _groups(self, asked: pa.Array) -> Iterator[tuple[np.ndarray, np.ndarray | range]]:
        """The queries of each type, and the nodes of the types that it has edges to."""
        numbers = type_numbers(to_numpy(asked), self._types)
        for number in np.unique(numbers):
            names = [self._types[other] for other in np.flatnonzero(self._are_linked[number])]
            yield np.flatnonzero(numbers == number), positions_of_types(self._graph.ids, names)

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


def positions_of_types(ids: np.ndarray, names: list[str]) -> np.ndarray | range:
    runs = [of_type(ids, name) for name in names] or [range(0)]
    return runs[0] if len(runs) == 1 else np.unique(np.concatenate([np.arange(it.start, it.stop) for it in runs]))
