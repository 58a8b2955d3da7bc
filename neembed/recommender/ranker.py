"""Recommendations from a recommender's embeddings and its graph."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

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
from neembed.graph.graph import Graph
from neembed.graph.pairs import only_relation
from neembed.recommender.folding import Folding, edges_at
from neembed.recommender.likes import FADING, Likes, fading
from neembed.recommender.requests import UNKNOWN, Arguments, Request, Requests, candidate_groups
from neembed.recommender.scores import queries_of, tables_beside
from neembed.recommender.single import BUILDING, SingleLists
from neembed.table import Table
from neembed.table.shard import as_array

T = TypeVar("T")


class _BuiltOnce(cached_property[T]):
    """Threads that ask at once wait for the first of them, rather than each take the time and the memory."""

    def __get__(self, instance: Any, owner: Any = None) -> T:  # type: ignore[override]
        with BUILDING:
            return super().__get__(instance, owner)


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
        vectors, queries = tables_beside(candidates, dim)

        def made(table: Table, **role: str) -> Embedding:
            return embedding_of(Contents(graph.nodes, table, None, parameters | role))

        return cls(made(queries, role="queries"), made(candidates, role="candidates"), graph, made(vectors), recipe)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # the rest is cached

    @_BuiltOnce
    def requests(self) -> Requests:
        return Requests(self.graph)

    @_BuiltOnce
    def likes(self) -> Likes:
        return Likes.of(self.graph)

    @_BuiltOnce
    def _folding(self) -> Folding:
        return Folding(contents_of(self.candidates_).table, self.embedding_.dim, self.likes, self.graph.weighted)

    @_BuiltOnce
    def _single(self) -> SingleLists | None:
        table = contents_of(self.candidates_).table
        return None if table.group.location or self.graph.parts.on_cluster else SingleLists(self.graph, table)

    def recommend(self, given: Arguments) -> pd.DataFrame:
        ids, k, among, exclude_known, new_edges, approximate, exclude, unknown = given
        is_plain = new_edges is None and exclude is None and approximate is False and isinstance(exclude_known, bool)
        single = self._single if is_plain and isinstance(unknown, str) and unknown in UNKNOWN else None
        if single and (node := single.position(ids)) >= 0 and self.queries_.trained[node]:
            vector = contents_of(self.queries_).table.group.local("").block.rows[node : node + 1].copy()
            k, known = checks.whole_number("k", k, 1, MAX_K), single.barred(node, exclude_known)
            among = None if among is None else self.requests.among(among)
            return single.best(vector, node, known, k, single.linked(node), among)
        return pa.Table.from_batches(list(self.batches(self.requests.checked(given)))).to_pandas()

    def recommend_for(self, items: Any, k: int, among: Any) -> pd.DataFrame:
        k, items, among = checks.whole_number("k", k, 1, MAX_K), self.requests.basket(items), self.requests.among(among)
        nodes, usable = self.graph.nodes, items[self.candidates_.trained[items]]
        if len(usable):
            edges = csr_array((np.ones(len(usable)), usable, [0, len(usable)]), (1, len(nodes)))
            table, vector = contents_of(self.candidates_).table, self._folded(edges)
        else:
            table, vector = self._popular
        codes = tuple(np.unique(nodes.codes[items]).tolist()) or None
        if not codes and (relation := only_relation(self.graph)):
            codes = (nodes.types.index(relation[1]),)
        if self._single and len(usable):
            return self._single.best(vector, -1, items, k, codes, among)
        among = np.flatnonzero(np.isin(nodes.codes, codes)) if among is None and codes else among
        known = csr_array((np.ones(len(items), np.bool_), items, [0, len(items)]), (1, len(nodes)))
        (hits,) = Search(table, k, "dot", among).hits(vector.__getitem__, np.array([-1]), lambda _: known)
        return hits.as_batch(nodes.ids, nodes.ids, ("candidate", "score")).drop_columns("id").to_pandas()

    def similar(self, ids: Any, k: int, among: Any) -> pa.Table:
        e, k, among = contents_of(self.embedding_), checks.whole_number("k", k, 1, MAX_K), self.requests.among(among)
        with self.requests.explained():
            asked = trained_among(e, np.arange(len(e)) if ids is None else e.positions(ids))
        require_room_for_hits(len(asked), min(k, len(e)))
        groups = candidate_groups(e.nodes, {name: [name] for name in e.nodes.types}, e.nodes.codes[asked])
        for at, (group, own) in enumerate(groups) if among is not None else ():
            groups[at] = group, among if own is None else np.intersect1d(as_array(own), as_array(among))
        search, groups = Search(e.table, k, "cosine"), groups or [(asked, None)]  # no ids still give the columns
        found = search.hits_by_group(groups, lambda some: e.table.take(asked[some]), asked)
        return pa.table(Hits.merged(found).as_batch(e.nodes.ids.take(asked), e.nodes.ids, ("neighbor", "cosine")))

    def batches(self, request: Request) -> Generator[pa.RecordBatch, None, None]:
        """At least one, in the order of the ids. Close it, as `Search.hits`."""
        rows, candidates, (added, barred) = request.rows, contents_of(self.candidates_), self._added_and_barred(request)
        is_warm = (rows >= 0) & self.queries_.trained[rows] | (np.diff(added.indptr) > 0)
        if len(cold := np.flatnonzero((rows < 0) & (request.in_new >= 0) & ~is_warm)):
            warn(
                f"New ids with no edge to a known one, such as {request.ids[int(cold[0])].as_py()!r} ({len(cold):,} in "
                f"all), get the most popular. Known ids are such as {self.graph.ids[[0, -1]].tolist()}."
            )
        is_one_search = is_warm.all() or self._popular[0] is candidates.table
        searches = [(is_warm | is_one_search, candidates.table, lambda it: self._query_vectors(rows[it], added[it]))]
        if not is_one_search:
            searches.append((~is_warm, self._popular[0], lambda it: self._popular[1].repeat(len(it), axis=0)))
        with closing(self._hits(request, searches, barred)) as found:
            for hits in found if request.is_in_order() and is_one_search else [Hits.merged(found)]:
                yield hits.as_batch(request.ids, candidates.nodes.ids, ("candidate", "score"))

    def _added_and_barred(self, request: Request) -> tuple[csr_array, csr_array]:
        """For each id, its new edges to nodes with a vector, and the pairs that the request itself rules out."""
        nodes, count = self.graph.nodes, self.graph.num_nodes
        added = barred = csr_array((len(request.ids), count))
        if (new := request.new) is not None:
            positions = nodes.match(new.nodes)
            added = edges_at(new, request.in_new, np.where(self.candidates_.trained[positions], positions, -1), count)
            barred = _barred(new, request.in_new, request.exclude_known, positions, count)
        if (exclude := request.exclude) is not None:
            theirs = IdIndex(to_numpy(nodes.spelling(exclude.nodes))).find(request.ids)
            barred = barred + known_links(exclude, theirs, nodes.match(exclude.nodes), count)
        return added, barred

    def _hits(self, request: Request, searches: list[Any], barred: csr_array) -> Generator[Hits, None, None]:
        """Each search has flags for its ids, a table, and a function that gives their queries."""
        rows = request.rows

        def excluded(some: np.ndarray) -> csr_array:
            return barred[some] + _barred(self.graph, rows[some], request.exclude_known)

        for flags, table, queries in searches:
            groups = [(group[flags[group]], among) for group, among in request.groups]
            search = Search(table, request.k, "dot", approximate=request.approximate)
            yield from search.hits_by_group(groups, queries, rows, excluded)

    @_BuiltOnce
    def _popular(self) -> tuple[Table, np.ndarray]:
        """A table, and the query that finds the most popular in it. Faded counts are not in the order of the priors."""
        if self.recipe.popularity > 0 and self.recipe.half_life is None:
            return contents_of(self.candidates_).table, self._blank(1)
        logs = self.likes.priors(1, fading(self.graph, self.recipe.half_life) / FADING)
        return Table.of(logs[:, None], self.candidates_.trained), np.ones((1, 1), np.float32)

    def _query_vectors(self, rows: np.ndarray, added: csr_array) -> np.ndarray:
        """A node with new edges is folded in from all that it has."""
        vectors = self._blank(len(rows))
        vectors[rows >= 0] = contents_of(self.queries_).table.take(rows[rows >= 0])
        if len(moved := np.flatnonzero(np.diff(added.indptr))):
            vectors[moved] = self._folded(self._folding.usable(added[moved] + edges_at(self.graph, rows[moved])))
        return vectors

    def _folded(self, edges: csr_array) -> np.ndarray:
        return queries_of(self._folding.vectors(edges), self.embedding_.dim)

    def _blank(self, count: int) -> np.ndarray:
        (queries := np.zeros((count, self.queries_.dim), np.float32))[:, -1] = 1
        return queries


def ranker_of(model: Any) -> Ranker:
    """All that a `Recommender` answers from. An update replaces it, and changes nothing in it."""
    if not isinstance(ranker := getattr(model, "_ranker", model), Ranker):
        raise InputError("This Recommender has not been fitted. Call fit first.")
    return ranker


def _barred(
    graph: Graph, nodes: np.ndarray, exclude_known: bool, positions: np.ndarray | None = None, count: int = 0
) -> csr_array:
    """As `known_links`. Where edges may be offered again, the pairs with only rows under `min_weight` still may not."""
    if not (exclude_known or graph.parts.left_out):
        return csr_array((len(nodes), graph.num_nodes if positions is None else count), dtype=np.bool_)
    known = known_links(graph, nodes, positions, count)
    return known if exclude_known else known > links_of(graph, nodes, positions, count).astype(np.bool_)
