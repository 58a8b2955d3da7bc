"""Recommendations from a recommender's embeddings and its graph."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from neembed.base import checks
from neembed.base.errors import InputError, warn
from neembed.base.ids import IdIndex, to_numpy
from neembed.embedding import Contents, Embedding, contents_of, embedding_of
from neembed.embedding.feature_map import FeatureMap
from neembed.embedding.neighbors import trained_among
from neembed.embedding.queries import MAX_K, Hits, Search, known_links, links_of, require_room_for_hits
from neembed.graph.graph import Graph, on_shards
from neembed.graph.pairs import only_relation
from neembed.recommender.folding import Folding, edges_at
from neembed.recommender.likes import FADING, Likes, fading
from neembed.recommender.requests import UNKNOWN, Request, Requests, candidate_groups, of_group
from neembed.recommender.scores import score_rows, tables_beside
from neembed.recommender.single import SingleLists
from neembed.table import Table
from neembed.table.shard import as_array

_NONE = np.empty(0, np.int64)


def link_embeddings(model: Any) -> tuple[Embedding, Embedding]:
    """The queries and the candidates of a `Recommender` or a `Ranker`."""
    if not hasattr(model, "queries_"):
        raise InputError("This Recommender has not been fitted. Call fit first.")
    return model.queries_, model.candidates_


class Recipe(NamedTuple):
    """What a fit leaves for later rows and items."""

    popularity: float
    half_life: pd.Timedelta | None
    in_fit: np.ndarray  # a flag for each node that the fit itself trained
    feature_map: FeatureMap | None = None


@dataclass(frozen=True, eq=False)
class Ranker:
    """The embeddings and the graph have the same ids. It never changes, so any number of threads may ask it."""

    queries_: Embedding
    candidates_: Embedding
    graph: Graph
    embedding_: Embedding
    recipe: Recipe

    @classmethod
    def of(cls, candidates: Table, dim: int, parameters: dict[str, Any], graph: Graph, recipe: Recipe) -> "Ranker":
        """The other tables follow from the candidates, which are in this process."""
        rows, trained = candidates.group.local("").block
        vectors, queries = (
            Table.of(it, trained.copy(), candidates.group.runtime().threads) for it in tables_beside(rows, dim)
        )

        def made(table: Table, **role: str) -> Embedding:
            return embedding_of(Contents(graph.nodes, table, None, parameters | role))

        return cls(made(queries, role="queries"), made(candidates, role="candidates"), graph, made(vectors), recipe)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # the rest is cached

    @cached_property
    def requests(self) -> Requests:
        return Requests(self.graph)

    @cached_property
    def likes(self) -> Likes:
        return on_shards(self.graph, lambda arcs: Likes.of(self.graph, arcs)[0])

    @cached_property
    def _folding(self) -> Folding:
        return Folding(contents_of(self.candidates_).table, self.embedding_.dim, self.likes, self.graph.weighted)

    @cached_property
    def _single(self) -> SingleLists | None:
        table = contents_of(self.candidates_).table
        return None if table.group.location or self.graph.parts.on_cluster else SingleLists(self.graph, table)

    def recommend(
        self,
        ids: Any,
        k: int,
        among: Any,
        exclude_known: bool,
        new_edges: Any,
        approximate: bool,
        exclude: Any,
        unknown: str,
    ) -> pd.DataFrame:
        is_plain = new_edges is None and exclude is None and approximate is False and isinstance(exclude_known, bool)
        single = self._single if is_plain and isinstance(unknown, str) and unknown in UNKNOWN else None
        if single and (node := single.position(ids)) >= 0 and self.queries_.trained[node]:
            vector = contents_of(self.queries_).table.group.local("").block.rows[node : node + 1].copy()
            k, known = checks.whole_number("k", k, 1, MAX_K), single.barred(node, exclude_known)
            among = None if among is None else self.requests.among(among)
            return single.best(vector, node, known, k, single.linked(node), among)
        request = self.requests.checked(ids, k, among, exclude_known, new_edges, approximate, exclude, unknown)
        return pa.Table.from_batches(list(self.batches(request))).to_pandas()

    def recommend_for(self, items: Any, k: int, among: Any) -> pd.DataFrame:
        k, items, among = checks.whole_number("k", k, 1, MAX_K), self.requests.basket(items), self.requests.among(among)
        nodes, usable, vector = self.graph.nodes, items[self.candidates_.trained[items]], self._blank(1)
        if len(usable):
            vector = self._folded(csr_array((np.ones(len(usable)), usable, [0, len(usable)]), (1, len(nodes))))
        codes = tuple(np.unique(nodes.codes[items]).tolist()) or None
        if not codes and (relation := only_relation(self.graph)):
            codes = (nodes.types.index(relation[1]),)
        if self._single and len(usable):
            return self._single.best(vector, -1, items, k, codes, among)
        among = np.flatnonzero(np.isin(nodes.codes, codes)) if among is None and codes else among
        table, vector = (contents_of(self.candidates_).table, vector) if len(usable) else self._popular(1)
        known = csr_array((np.ones(len(items), np.bool_), items, [0, len(items)]), (1, len(nodes)))
        (hits,) = Search(table, k, "dot", among).hits(vector.__getitem__, np.array([-1]), lambda _: known)
        return hits.as_batch(nodes.ids, nodes.ids, ("candidate", "score")).drop_columns("id").to_pandas()

    def similar(self, ids: Any, k: int, among: Any) -> pa.Table:
        e, k, among = contents_of(self.embedding_), checks.whole_number("k", k, 1, MAX_K), self.requests.among(among)
        with self.requests.explained("A new one is known only after update."):
            asked = trained_among(e, np.arange(len(e)) if ids is None else e.positions(ids))
        require_room_for_hits(len(asked), min(k, len(e)))
        found = [Hits(_NONE, _NONE, _NONE, np.empty(0, np.float32))]
        for group, own in candidate_groups(e.nodes, {name: [name] for name in e.nodes.types}, e.nodes.codes[asked]):
            if among is not None:
                own = among if own is None else np.intersect1d(as_array(own), as_array(among))
            hits = Search(e.table, k, "cosine", own).hits(of_group(e.table.take, asked[group]), asked[group])
            found += [it._replace(queries=group[it.queries]) for it in hits]
        return pa.table(Hits.merged(found).as_batch(e.nodes.ids.take(asked), e.nodes.ids, ("neighbor", "cosine")))

    def batches(self, request: Request) -> Generator[pa.RecordBatch, None, None]:
        """At least one, in the order of the ids. Close it, as `Search.hits`."""
        with closing(self._hits(request)) as found:
            is_one_search = self._faded_counts is None or np.all(
                self.queries_.trained[request.rows] & (request.rows >= 0)
            )
            for hits in found if request.is_in_order() and is_one_search else [Hits.merged(found)]:
                yield hits.as_batch(request.ids, contents_of(self.candidates_).nodes.ids, ("candidate", "score"))

    def _hits(self, request: Request) -> Generator[Hits, None, None]:
        asked, rows, groups, k, exclude_known, new, in_new, approximate, exclude = request
        nodes, count, is_warm = self.graph.nodes, self.graph.num_nodes, (rows >= 0) & self.queries_.trained[rows]
        added = barred = csr_array((len(asked), count))
        if new is not None:
            positions = nodes.match(new.nodes)
            added = edges_at(new, in_new, np.where(self.candidates_.trained[positions], positions, -1), count)
            barred = _barred(new, in_new, exclude_known, positions, count)
            is_warm |= np.diff(added.indptr) > 0
            if len(cold := np.flatnonzero((rows < 0) & (in_new >= 0) & ~is_warm)):
                first = asked[int(cold[0])].as_py()
                warn(
                    f"New ids with no edge to a known one, such as {first!r} ({len(cold):,} in all), get the most "
                    f"popular. Known ids are such as {self.graph.ids[[0, -1]].tolist()}."
                )
        if exclude is not None:
            theirs = IdIndex(to_numpy(nodes.spelling(exclude.nodes))).find(asked)
            barred = barred + known_links(exclude, theirs, nodes.match(exclude.nodes), count)

        def excluded(some: np.ndarray) -> csr_array:
            return barred[some] + _barred(self.graph, rows[some], exclude_known)

        def vectors(some: np.ndarray) -> np.ndarray:
            return self._query_vectors(rows[some], added[some])

        searches = [(is_warm | (self._faded_counts is None), contents_of(self.candidates_).table, vectors)]
        if not searches[0][0].all():
            searches.append((~is_warm, self._popular(0)[0], lambda some: np.ones((len(some), 1), np.float32)))
        for flags, table, queries in searches:
            for group, among in ((group[flags[group]], among) for group, among in groups):
                search = Search(table, k, "dot", among, approximate)
                with closing(search.hits(of_group(queries, group), rows[group], of_group(excluded, group))) as found:
                    yield from (hits._replace(queries=group[hits.queries]) for hits in found)

    def _popular(self, count: int) -> tuple[Table, np.ndarray]:
        """A table, and so many queries that find the most popular in it."""
        if self._faded_counts is None:
            return contents_of(self.candidates_).table, self._blank(count)
        return self._faded_counts, np.ones((count, 1), np.float32)

    @cached_property
    def _faded_counts(self) -> Table | None:
        """Their logs, for a query with no vector, unless the priors are in the same order."""
        if self.recipe.popularity > 0 and self.recipe.half_life is None:
            return None
        logs = self.likes.priors(1, fading(self.graph, self.recipe.half_life) / FADING)
        return Table.of(logs[:, None], self.candidates_.trained)

    def _query_vectors(self, rows: np.ndarray, added: csr_array) -> np.ndarray:
        """A node with new edges is folded in from all that it has."""
        vectors = self._blank(len(rows))
        vectors[rows >= 0] = contents_of(self.queries_).table.take(rows[rows >= 0])
        if len(moved := np.flatnonzero(np.diff(added.indptr))):
            vectors[moved] = self._folded(self._folding.usable(added[moved] + edges_at(self.graph, rows[moved])))
        return vectors

    def _folded(self, edges: csr_array) -> np.ndarray:
        queries = self._blank(edges.shape[0])
        queries[:, :-1] = score_rows(self._folding.vectors(edges), self.embedding_.dim)[0]
        return queries

    def _blank(self, count: int) -> np.ndarray:
        (queries := np.zeros((count, self.queries_.dim), np.float32))[:, -1] = 1
        return queries


def _barred(
    graph: Graph, nodes: np.ndarray, exclude_known: bool, positions: np.ndarray | None = None, count: int = 0
) -> csr_array:
    """As `known_links`. Where edges may be offered again, the pairs with only rows under `min_weight` still may not."""
    if not (exclude_known or graph.parts.left_out):
        return csr_array((len(nodes), graph.num_nodes if positions is None else count), dtype=np.bool_)
    known = known_links(graph, nodes, positions, count)
    return known if exclude_known else known > links_of(graph, nodes, positions, count).astype(np.bool_)
