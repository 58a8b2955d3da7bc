"""What a recommender is asked, checked against its graph alone, so that a slip costs no training."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.base.ids import as_ids, of_type, to_numpy
from neembed.embedding.index import RowIndex
from neembed.embedding.queries import MAX_K, require_room_for_hits
from neembed.graph import Graph
from neembed.graph.pairs import pairs_table, type_numbers, types_of
from neembed.table.approximate import require_faiss
from neembed.table.search import Among


class Request(NamedTuple):
    ids: pa.Array
    rows: np.ndarray  # -1 for an id that only `new` has
    groups: list[tuple[np.ndarray, Among]]  # indices of ids, and the candidates that they share
    k: int
    exclude_known: bool
    new: Graph | None
    approximate: bool


class Requests:
    def __init__(self, graph: Graph, index: RowIndex | None = None) -> None:
        self._graph, self._types = graph, types_of(graph)
        self._index = index or RowIndex(as_ids(graph.ids, what="the graph's ids"))

    def checked(self, ids: Any, k: int, among: Any, exclude_known: bool, new_edges: Any, approximate: bool) -> Request:
        exclude_known, approximate = checks.flags(exclude_known=exclude_known, approximate=approximate)
        if approximate:
            require_faiss()
        k, (new, first_new) = checks.whole_number("k", k, 1, MAX_K), self._new_graph(new_edges)
        with self._explained("Leave new ones out of among: they can be offered only after another fit."):
            candidates = self._index.among(among)
        reading = "" if new is None else f" The first of those given was read as {first_new}."
        with self._explained(f"To serve a new one, pass its new_edges.{reading}"):
            asked, rows = self._asked(ids, new)
        require_room_for_hits(len(asked), min(k, self._graph.num_nodes if candidates is None else len(candidates)))
        by_type = among is None and self._types and len(asked)
        groups = self._groups(asked) if by_type else [(np.arange(len(asked)), candidates)]
        return Request(asked, rows, groups, k, exclude_known, new, approximate)

    @contextmanager
    def _explained(self, way_out: str) -> Iterator[None]:
        """For an unknown id, which is more often a bare one than a new one."""
        try:
            yield
        except KeyError as error:
            problem = error.args[0].replace("the embedding", "the graph")
            spelling = f"Its ids are such as {self._graph.ids[[0, -1]].tolist()}"
            raise KeyError(f"{problem} {spelling}{', with their type' * bool(self._types)}. {way_out}") from None

    @cached_property
    def _are_linked(self) -> np.ndarray:
        """For each two types, whether an edge joins them."""
        numbers, arcs = type_numbers(self._graph.ids, self._types), self._graph.adjacency
        linked = np.zeros((len(self._types),) * 2, np.bool_)
        for number, name in enumerate(self._types):
            run = of_type(self._graph.ids, name)
            linked[number, numbers[arcs.targets[arcs.offsets[run.start] : arcs.offsets[run.stop]]]] = True
        return linked | linked.T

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
        index = self._index
        if new is not None:
            own = as_ids(new.ids, what="new_edges")
            more = own.filter(index.lookup.find(own) < 0)
            kind = pa.int64() if more.type == index.ids.type == pa.int64() else pa.large_string()
            index = RowIndex(pa.concat_arrays([index.ids.cast(kind), more.cast(kind)]))
        if ids is not None:
            positions = index.positions(ids)
        elif len(self._graph.node_types) == 2 and not self._are_linked.diagonal().any():
            positions = np.flatnonzero(type_numbers(index.array, self._types) == 0)
        else:
            positions = np.arange(len(index.ids))
        return index.ids.take(positions), np.where(positions < self._graph.num_nodes, positions, -1)

    def _groups(self, asked: pa.Array) -> list[tuple[np.ndarray, Among]]:
        """The queries of each type, and the nodes of the types that it has edges to."""
        numbers, names = type_numbers(to_numpy(asked), self._types), np.array(self._types)
        return [
            (np.flatnonzero(numbers == it), positions_of_types(self._graph.ids, names[self._are_linked[it]].tolist()))
            for it in np.unique(numbers)
        ]


def positions_of_types(ids: np.ndarray, names: list[str]) -> np.ndarray | range:
    runs = [of_type(ids, name) for name in names] or [range(0)]
    return runs[0] if len(runs) == 1 else np.unique(np.concatenate([np.arange(it.start, it.stop) for it in runs]))
