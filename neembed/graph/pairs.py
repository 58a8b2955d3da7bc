"""More edges for nodes that are known: held-out pairs, or new rows. They take their types from those nodes.

The reader finds their columns, as for any table. But a few rows can't show whether the ends are two kinds of node.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.edges import DateOrder, DoubtfulRow, EdgeInput, Edges, EndTypes, Nodes, Schema
from neembed.base.errors import InputError
from neembed.base.ids import as_ids
from neembed.base.options import ENDS, Options
from neembed.graph.building import NoEdges, build
from neembed.graph.graph import Graph, on_shards
from neembed.graph.nodes import NO_TYPE, NodeIndex, may_be_one_type, prefixed_by
from neembed.graph.parts import Pair
from neembed.io.graphs.files import edges_in_files
from neembed.io.graphs.frames import edges_in_table
from neembed.schema.names import count_kinds, named_types

Types = dict[str, list[str]]  # each type, and those that it has edges to or from

NO_NODES = NodeIndex(pa.array([], pa.large_string()))

_TYPES = WeakKeyDictionary[Graph, Types]()  # finding them reads every arc, and a graph never changes


def types_of(graph: Graph) -> Types:
    if graph not in _TYPES:
        types, codes = graph.nodes.types, graph.nodes.codes
        linked = on_shards(graph, lambda arcs: arcs.linked(codes, len(types))) if types else np.empty((0, 0), bool)
        _TYPES[graph] = {name: list(compress(types, row)) for name, row in zip(types, linked | linked.T, strict=True)}
    return _TYPES[graph]


def only_relation(graph: Graph) -> Pair | None:
    """The source's and the target's type, if they were named and are those of every edge."""
    relations = graph._parts.end_types
    kinds = {frozenset((name, other)) for name, others in types_of(graph).items() for other in others}
    return relations[0] if len(relations) == 1 and kinds <= {frozenset(relations[0])} else None


def are_reversed(graph: Graph, source_codes: np.ndarray, target_codes: np.ndarray) -> np.ndarray:
    """For undirected edges, by their ends' places in the graph's types: which run against the graph's own tables."""
    types, relations = graph.nodes.types, graph._parts.end_types
    turns = np.zeros((len(types) + 1,) * 2, np.bool_)
    for first, last in () if graph.directed else relations:
        turns[types.index(last), types.index(first)] = (last, first) not in relations
    return turns[source_codes, target_codes]


def first_side_first(graph: Graph) -> pd.DataFrame:
    """`to_pandas`, with the edges that `are_reversed` turned round."""
    edges = graph.to_pandas()
    if graph._parts.end_types:
        ends = np.array([graph.nodes.find(edges[end]) for end in ENDS])
        edges["source"], edges["target"] = graph.ids[
            np.where(are_reversed(graph, *graph.nodes.codes[ends]), ends[::-1], ends)
        ]
    return edges


class Pairs(NamedTuple):
    """Distinct ones, by their positions among their own nodes."""

    nodes: NodeIndex
    ends: np.ndarray  # a row of sources, and one of targets


def read_pairs(data: Any, graph: Graph | None, what: str) -> Pairs:
    """Other columns than the ends mean nothing, but a row that `min_weight` or `select` left out is no pair."""
    own = edges_like(data, graph or NO_NODES, what, weight=None, directed=True)
    if graph and own and not isinstance(data, Graph) and (schema := own._parts.schema):
        reading, options = graph._parts.reading, dict[str, Any]()
        columns = {role: name for role, name in reading.names.items() if repr(name) in schema.labels}
        if (limit := reading.options.get("min_weight")) and "weight" in columns:
            options |= {"weight": columns["weight"], "min_weight": limit}
        if reading.selected and "relation" in columns:
            options["relation"] = columns["relation"]
        if options:
            own = edges_like(data, graph, what, directed=True, **{"weight": None} | options)
            own = own and selected_like(own, graph, what)
    if own is None:
        raise InputError(f"{what} is empty. Hold out some edges with evaluate.split_edges.")
    ends = np.array([own.adjacency.sources(), own.adjacency.targets])
    if not own.directed:
        ends, like = ends[:, ends[0] <= ends[1]], graph if graph and graph._parts.end_types else own
        ends = np.where(are_reversed(like, *like.nodes.codes_of(own.nodes)[ends]), ends[::-1], ends)
    return Pairs(own.nodes, ends)


def selected_like(pairs: Graph, like: Graph, what: str) -> Graph:
    """Without the relations that `select` left out of `like`."""
    if not (pairs.relations and (selected := like._parts.reading.selected)):
        return pairs
    if not (kept := [name for name in pairs.relations if str(name) in selected]):
        raise InputError(
            f"{what} has none of the graph's selected relations, {list(selected)[:20]}. To score others, drop their "
            "column of relations."
        )
    return pairs.select(kept)


def edges_like(data: Any, like: Graph | NodeIndex, what: str, **options: Any) -> Graph | None:
    """A `Graph`, a table or a path as a graph whose nodes `like` can `match`. None if it has no rows."""
    nodes = like.nodes if isinstance(like, Graph) else like
    if isinstance(data, Graph):
        own = data.nodes
        if not (nodes.types and data.num_edges) or (own.types and not own.declared):
            return data
        if nodes.codes_of(own).min() >= 0 and not own.hidden_types:
            return data
        if nodes.is_spelled and not (own.types or data.directed):  # which end is of which type is lost
            require_types(nodes, data, what)
        options |= {"source": 0, "target": 1, "directed": data.directed or options.get("directed")}
        data = _as_table(data, options.get("continues", False))
    if isinstance(data, str | os.PathLike):
        storage = options.pop("storage_options", None)
        with suppress(NoEdges):
            return read_like(like, lambda it: edges_in_files(data, it, storage, on_workers=False), Options(**options))
        return None
    if isinstance(like, Graph) and (names := like._parts.reading.names):
        # The columns that the graph was read from keep their roles.
        columns = column_names(data)
        roles = {role: name for role in (*ENDS, "weight") if (name := names.get(role)) and name in columns}
        if roles.keys() >= {*ENDS} and not columns >= {*ENDS}:
            options = roles | {role: it for role, it in options.items() if role != "weight" or it != "auto"}
    try:
        return read_like(like, partial(edges_in_table, data, name=what), Options(**options, id_type="string"))
    except NoEdges:
        return None


def column_names(table: Any) -> set[str]:
    return {str(name).strip() for name in getattr(table, "column_names", getattr(table, "columns", ()))}


def read_like(like: Graph | NodeIndex, find: Callable[[Options], EdgeInput], options: Options) -> Graph:
    """The graph of what `find` gives for some options. Unless it `continues`, it has no relations or times."""
    if isinstance(like, Graph):
        known = _Known(like.nodes, only_relation(like), like._parts.end_types)
    else:
        known = _Known(like, (like.types[0], like.types[1]) if len(like.hidden_types) == 2 else None, ())
    idle: dict[str, Any] = {role: None for role in ("relation", "time") if getattr(options, role) == "auto"}
    types = known.relation or (() if known.nodes.types else None)
    # Words among numbers are a slip only if the known ids are all numbers.
    has_words = known.nodes.ids.type != pa.int64() and not pc.all(pc.utf8_is_decimal(known.nodes.bare[:1000])).as_py()
    id_type = options.id_type or ("string" if has_words else None)
    options = replace(options, **({} if options.continues else idle), types=types, adds=True, id_type=id_type)
    edges = find(options)
    return Graph(
        build(edges._replace(read=lambda part: known.typed(edges.read(part), options.continues)), options, None, None)
    )


class _Known(NamedTuple):
    nodes: NodeIndex
    relation: Pair | None  # the types of two columns whose names say nothing
    end_types: tuple[Pair, ...]

    def typed(self, pieces: Iterator[Any], has_times: bool) -> Iterator[Any]:
        """What a reader yields, with each id's type before it."""
        names, is_typed, has_header = ("", ""), False, False
        for piece in pieces:
            if isinstance(piece, Schema):
                # A matrix names its sides, and a table its columns.
                has_header = bool(piece.name("source"))
                names = piece.sides if piece.kinds == "two" and not has_header else _names(piece)
                is_typed = "source_type" in piece.roles
                yield piece if piece.is_spelled and not self.nodes.types else replace(piece, kinds="one")
            elif isinstance(piece, Edges) and not is_typed:
                # Beside a column that spells its types, its place says nothing of an id such as `film:2`.
                is_spelled = not has_header and any(np.all(self.nodes.split(ids, None)[0] >= 0) for ids in piece[:2])
                yield from self._edges(piece, ("", "") if is_spelled else names)
            elif isinstance(piece, DoubtfulRow):
                if not pc.any(pc.is_in(self.nodes.bare, pa.array(piece.cells[:2], pa.large_string()))).as_py():
                    yield piece
            elif has_times if isinstance(piece, DateOrder) else not (isinstance(piece, Nodes) and self.nodes.types):
                yield piece

    def _edges(self, edges: Edges, names: tuple[str, str]) -> Iterator[Any]:
        nodes, named = self.nodes, self._types_named(names)
        (source_codes, sources), (target_codes, targets) = map(nodes.split, edges[:2], named)
        types, codes = list(nodes.types), np.array([source_codes, target_codes])
        if nodes.hidden_types:
            codes = self._guessed(codes, [sources, targets], names, types)
        elif self.relation and (
            any(named) or (np.all(codes < 0) and count_kinds(*names) == 1 and not named_types(*names))
        ):
            for row, name, own in zip(codes, names, self.relation, strict=True):
                if np.all(row < 0) and may_be_one_type(name, own):
                    row[:] = types.index(own)
        ends = [
            as_ids(prefixed_by(ids, types, row) if np.any(row >= 0) else ids, what="the ids")
            for ids, row in zip((sources, targets), codes, strict=True)
        ]
        if named not in self.end_types and named[::-1] in self.end_types:
            ends, codes = ends[::-1], codes[::-1]
        for source, target in np.unique(codes[:, codes.min(axis=0) >= 0], axis=1).T:
            yield EndTypes(types[source], types[target])
        yield edges._replace(sources=ends[0], targets=ends[1])

    def _types_named(self, names: tuple[str, str]) -> tuple[str | None, str | None]:
        """Each by itself, or together, as `citing_paper` and `cited_paper` or `user` and `friend` are."""
        source, target = map(self.nodes.type_named, names)
        if not (source and target) and all(both := [*map(self.nodes.type_named, named_types(*names) or [None])]):
            source, target = both
        if not (source and target) and count_kinds(*names) == 1:
            source = target = source or target
        return source, target

    def _guessed(self, codes: np.ndarray, ids: list[pa.Array], names: tuple[str, str], types: list[str]) -> np.ndarray:
        """Where ids do not spell their types, and columns do not name them. `types` gains any new one."""
        positions = np.array([self.nodes.find(column) for column in ids])
        found = np.where(codes >= 0, codes, np.where(positions >= 0, self.nodes.codes[positions], NO_TYPE))
        sides = np.array([[types.index(name)] for name in self.relation or types[:1] * 2])
        guesses = np.where((found == sides[::-1]).sum(axis=0) > (found == sides).sum(axis=0), sides[::-1], sides)
        for row, name in zip(guesses, names, strict=True):
            if not any(may_be_one_type(name, own) for own in self.nodes.types):
                types += [name] * (name not in types)
                row[:] = types.index(name)
        if self.nodes.ids.type != pa.int64():  # two sides may have one number by chance, but hardly one word
            guesses = np.where(found >= 0, found, guesses)
        return np.where(codes >= 0, codes, guesses)


def require_types(like: NodeIndex, edges: Graph, what: str) -> None:
    """Where all ids spell a type, one that does not can only be a slip."""
    for stray in edges.ids[like.codes_of(edges.nodes) < 0][:1].tolist() if like.is_spelled else ():
        starts = " or ".join(f"'{name}:'" for name in like.types)
        raise InputError(
            f"{what} has the id {stray!r}, but ids here start with {starts}. Give every id its type, or give a table "
            "of bare ids whose two columns are named for their types. A Graph needs them too, as with bipartite=True."
        )


def _as_table(graph: Graph, with_details: bool) -> pd.DataFrame:
    """With bare ids, under the names of its two sides or of the columns that it was read from."""
    edges, schema = first_side_first(graph), graph._parts.schema
    edges = edges if with_details else edges.drop(columns=["relation", "time"], errors="ignore")
    names = _names(schema) if schema else ENDS
    if sides := only_relation(graph):
        for end in ENDS:
            edges[end] = graph.nodes.bare.take(graph.nodes.find(edges[end])).to_numpy(zero_copy_only=False)
    names = sides or (names if all(names) and graph.directed else ENDS)
    return edges.set_axis([*names, *edges.columns[2:]], axis=1)


def _names(schema: Schema) -> tuple[str, str]:
    return schema.name("source"), schema.name("target")
