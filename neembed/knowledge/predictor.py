"""Answers from ComplEx's vectors and its graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.base.ids import as_ids
from neembed.base.pieces import first_ids, runs
from neembed.embedding import Contents
from neembed.embedding.index import is_collection, listed, positions_among
from neembed.embedding.queries import MAX_K, Group, Hits, Search, require_room_for_hits
from neembed.graph import Graph
from neembed.graph.nodes import NodeIndex
from neembed.knowledge.reading import triples_of
from neembed.knowledge.scores import count_answers, known_answers, queries_of
from neembed.table import Table
from neembed.table.search import pair_scores


@dataclass(frozen=True, eq=False)
class Predictor:
    """The candidates and the graph have the same ids. It never changes, so any number of threads may ask it."""

    candidates: Contents
    relations: np.ndarray  # and then their reverses
    graph: Graph

    @cached_property
    def forward(self) -> Contents:
        """The relations as candidates, with a last column of ones for the tail's prior."""
        edges = triples_of(self.graph)
        rows = np.pad(self.relations[: len(edges.names)], ((0, 0), (0, 1)), constant_values=1)
        return Contents(NodeIndex(as_ids(edges.names, what="relations")), Table.of(rows, np.array(edges.counts) > 0))

    @cached_property
    def _joined_types(self) -> csr_array:
        """For each relation, the types that it leads to. The first column is for no type."""
        return count_answers(triples_of(self.graph), self.graph.nodes.codes + 1)

    def find(self, what: str, ids: Any) -> np.ndarray:
        """The positions of heads, relations or tails, and -1 for those that have no vector."""
        own = self._side(what)
        return np.where(own.trained[positions := own.nodes.find(ids)], positions, -1)

    def require(self, what: str, ids: Any) -> np.ndarray:
        if np.any((positions := self.find(what, ids)) < 0):
            lacking, own = as_ids(ids, what=what).filter(positions < 0).unique(), self._side(what)
            way_out = (
                "A new relation needs a new fit." if what == "relation" else "Give update a triple with a known one."
            )
            raise KeyError(
                f"The model has no vector for the {what} {first_ids(lacking)}. It has ids such as "
                f"{first_ids(own.nodes.array[own.trained])}. {way_out}"
            )
        return positions

    def _side(self, what: str) -> Contents:
        return self.forward if what == "relation" else self.candidates

    def _positions(self, given: dict[str, Any]) -> dict[str, np.ndarray]:
        """A single id goes with each entry of the lists."""
        lists = {what: listed(it, what) for what, it in given.items() if is_collection(it)}
        if len({*(lengths := {what: len(it) for what, it in lists.items()}).values()}) > 1:
            raise InputError(f"The lists differ in length: {lengths}. Give lists of one length, or single ids.")
        found = (self.require(what, lists.get(what, [it])) for what, it in given.items())
        return dict(zip(given, np.broadcast_arrays(*found), strict=True))

    def queries(self, entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
        return queries_of(self.candidates.table.take(entities), self.relations[relations])

    def _relation_queries(self, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        """The tail times the head's conjugate, and the tail's prior."""
        heads, tails = map(self.candidates.table.take, (heads, tails))
        heads[:, 1::2] *= -1
        return np.column_stack([queries_of(tails, heads[:, :-1])[:, :-1], tails[:, -1]])

    def score(self, heads: Any, relations: Any, tails: Any) -> np.ndarray:
        heads, relations, tails = self._positions({"head": heads, "relation": relations, "tail": tails}).values()
        scores, table = np.empty(len(heads), np.float32), self.candidates.table
        for run in runs(len(heads), 8 * table.dim):
            scores[run] = pair_scores(self.queries(heads[run], relations[run]), table.take(tails[run]), False)
        return scores

    def _by_types(self, firsts: np.ndarray, seconds: np.ndarray, of_relations: bool) -> Iterator[Group]:
        """The queries that may have the same answers, and those answers."""
        codes, joins, count = self.graph.nodes.codes + 1, self._joined_types, len(self.forward)
        kinds = np.column_stack([codes[firsts], codes[seconds]]) if of_relations else joins[seconds].toarray() > 0
        kinds, owners = np.unique(kinds, axis=0, return_inverse=True)
        for at, it in enumerate(kinds):
            allowed = (joins[count:, it[:1]] * joins[:count, it[1:]]).toarray() if of_relations else it[codes]
            yield np.flatnonzero(owners == at), np.flatnonzero(allowed)

    def predict(self, triple: dict[str, Any], k: int, among: Any, exclude_known: bool) -> pa.RecordBatch:
        """`triple` has a head, a relation and a tail, of which one is None."""
        if len(missing := [what for what, it in triple.items() if it is None]) != 1:
            raise InputError("Give two of head, relation and tail, to predict the third.")
        k, (exclude_known,) = checks.whole_number("k", k, 1, MAX_K), checks.flags(exclude_known=exclude_known)
        (wanted,), given = missing, self._positions({what: it for what, it in triple.items() if it is not None})
        side, firsts = self._side(wanted), given["tail" if wanted == "head" else "head"]
        seconds = given["tail"] if wanted == "relation" else given["relation"] + len(self.forward) * (wanted == "head")
        chosen, nobody = positions_among(side.nodes, among), np.full(len(firsts), -1)  # a triple may be a self loop
        require_room_for_hits(len(firsts), min(k, len(side if chosen is None else chosen)))
        groups: Iterable[Group] = [(np.arange(len(firsts)), chosen)]
        if among is None and self.graph.nodes.declared and len(firsts):
            groups = self._by_types(firsts, seconds, wanted == "relation")

        def vectors(some: np.ndarray) -> np.ndarray:
            return (self._relation_queries if wanted == "relation" else self.queries)(firsts[some], seconds[some])

        def known(some: np.ndarray) -> csr_array:
            return known_answers(triples_of(self.graph), firsts[some], seconds[some], len(side), wanted == "relation")

        search = Search(side.table, k, "dot")
        hits = Hits.merged(search.hits_by_group(groups, vectors, nobody, known if exclude_known else None))
        found = {what: it[hits.queries] for what, it in given.items()} | {wanted: hits.positions}
        columns = {what: self._side(what).nodes.ids.take(found[what]) for what in triple}
        return pa.record_batch(columns | {"rank": hits.ranks, "score": hits.scores})


def predictor_of(model: Any) -> Predictor:
    """All that a `ComplEx` answers from. An update replaces it, and changes nothing in it."""
    if not (predictor := getattr(model, "__dict__", {}).get("_predictor")):
        raise InputError(f"This {type(model).__name__} is not a fitted ComplEx. Fit or load one first.")
    return predictor
