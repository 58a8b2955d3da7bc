"""What a recommender is asked, checked against its graph alone, so that a slip costs no training."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.base.ids import IdIndex, as_ids, of_type, to_numpy
from neembed.embedding.combining import refuse_near_misses
from neembed.embedding.index import RowIndex, listed
from neembed.embedding.queries import MAX_K, require_room_for_hits
from neembed.graph import Graph
from neembed.graph.pairs import Types, only_relation, pairs_table, type_numbers, types_of
from neembed.graph.types import positions_of_types
from neembed.table.approximate import require_faiss
from neembed.table.search import Among

Group = tuple[np.ndarray, Among]  # indices of queries, and the candidates that they share


class Request(NamedTuple):
    ids: pa.Array
    rows: np.ndarray  # -1 for an id that only `new` has
    groups: list[Group]
    k: int
    exclude_known: bool
    new: Graph | None
    approximate: bool

    def is_in_order(self) -> bool:
        """Whether one group after another gives the ids as they were asked for."""
        return all(np.all(np.diff(group) == 1) for group, _ in self.groups)


class Requests:
    def __init__(self, graph: Graph, index: RowIndex | None = None) -> None:
        self._graph, self._types = graph, types_of(graph)
        self._index = index or RowIndex(as_ids(graph.ids, what="the graph's ids"))

    def checked(
        self,
        ids: Any,
        k: int,
        among: Any,
        exclude_known: bool,
        new_edges: Any,
        approximate: bool,
        are_kept: bool = True,
    ) -> Request:
        """Unless the results `are_kept`, they need no room if they can be passed on in batches."""
        exclude_known, approximate = checks.flags(exclude_known=exclude_known, approximate=approximate)
        if approximate:
            require_faiss()
        k, (new, first_new) = checks.whole_number("k", k, 1, MAX_K), self._new_graph(new_edges)
        with self._explained("Leave new ones out of among: they can be offered only after another fit."):
            candidates = self._index.among(among)
        reading = "" if new is None else f" The first of those given was read as {first_new}."
        with self._explained(f"To serve a new one, pass its new_edges.{reading}"):
            asked, rows = self._asked(ids, new)
        groups: list[Group] = [(np.arange(len(asked)), candidates)]
        if among is None and self._types and len(asked):
            groups = candidate_groups(self._graph.ids, self._types, to_numpy(asked))
        request = Request(asked, rows, groups, k, exclude_known, new, approximate)
        if are_kept or not request.is_in_order():
            require_room_for_hits(len(asked), min(k, self._graph.num_nodes if candidates is None else len(candidates)))
        return request

    @contextmanager
    def _explained(self, way_out: str) -> Iterator[None]:
        """For an unknown id, which is more often a bare one than a new one."""
        try:
            yield
        except KeyError as error:
            problem = error.args[0].replace("the embedding", "the graph")
            spelling = f"Its ids are such as {self._graph.ids[[0, -1]].tolist()}"
            raise KeyError(f"{problem} {spelling}{', with their type' * bool(self._types)}. {way_out}") from None

    def _new_graph(self, edges: Any) -> tuple[Graph | None, tuple[Any, ...]]:
        """The graph, and its first edge as it was understood."""
        if edges is None or (table := pairs_table(edges, self._graph, "new_edges", widths=(2, 3))).empty:
            return None, ()
        for ends in (table["source"].to_numpy(), table["target"].to_numpy()) if self._types else ():
            if len(strays := ends[type_numbers(ends, self._types) < 0]):
                prefixes = " or ".join(f"'{name}:'" for name in self._types)
                raise InputError(
                    f"new_edges has the id {strays.tolist()[0]!r}, but ids here start with {prefixes}. Give every id "
                    "its type, or give a table of bare ids whose two columns are named for their types."
                )
        weight = "auto" if self._graph.weighted else None
        table, directed = table.infer_objects(), self._graph.directed
        graph = Graph.from_edges(table, source="source", target="target", weight=weight, directed=directed)
        return graph, next(table.itertuples(index=False, name=None))[:2]

    def _asked(self, ids: Any, new: Graph | None) -> tuple[pa.Array, np.ndarray]:
        """New ids are looked up apart, so that serving one costs nothing for each of the graph's."""
        index, more = self._index, self._index.ids[:0]
        if new is not None:
            more = (own := as_ids(new.ids, what="new_edges")).filter(index.lookup.find(own) < 0)
            refuse_near_misses(index.lookup, more, "new_edges has")
        kind = pa.int64() if more.type == index.ids.type == pa.int64() else pa.large_string()
        if ids is not None:
            rows = index.lookup.find(ids := listed(ids))
            index.require(ids, (rows >= 0) | (IdIndex(to_numpy(more)).find(ids) >= 0))
            return as_ids(ids, what="ids").cast(kind), rows
        run = range(len(index.ids))
        if relation := only_relation(self._graph):
            run, more = of_type(index.array, relation[0]), more.filter(type_numbers(to_numpy(more), relation[:1]) == 0)
        asked = pa.concat_arrays([index.ids[run.start : run.stop].cast(kind), more.cast(kind)])
        return asked, np.concatenate([np.arange(run.start, run.stop), np.full(len(more), -1)])


def candidate_groups(ids: np.ndarray, types: Types, asked: np.ndarray) -> list[Group]:
    """The `asked` of each type, in order of appearance, with those of `ids` whose types it has edges to."""
    numbers, linked = type_numbers(asked, types), list(types.values())
    return [
        (np.flatnonzero(numbers == number), None if number < 0 else positions_of_types(ids, linked[number]))
        for number in numbers[np.sort(np.unique(numbers, return_index=True)[1])]
    ]


def of_group(function: Callable[[np.ndarray], Any], group: np.ndarray) -> Callable[[slice], Any]:
    """A function of queries' indices, as one of a batch of the group."""
    return lambda batch: function(group[batch])
