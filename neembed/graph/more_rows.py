"""Later rows of a graph: read as its own were, and joined to them in this process."""

import os
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from neembed.base.edges import NO_TIME
from neembed.base.errors import InputError
from neembed.base.ids import to_numpy
from neembed.base.options import DETAILS, ENDS
from neembed.base.pieces import first_ids
from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeList, EdgeShards, pack, run_starts, sum_runs, unpack
from neembed.graph.graph import Graph, with_arcs
from neembed.graph.nodes import NodeIndex
from neembed.graph.pairs import column_names, edges_like, require_types
from neembed.graph.parts import Parts
from neembed.graph.sorting import arcs_of

_NO_KEYS = np.empty(0, np.int64)


def rows_like(data: Any, like: Graph, what: str, are_whole: bool = True, **flags: Any) -> Graph | None:
    """A `Graph`, a table or a path as a graph with the direction, weights and relations of `like`. None if it is empty.

    Unless the rows `are_whole`, they may lack columns. `flags` are more options for reading them.
    """
    parts, reading = like._parts, like._parts.reading
    if isinstance(data, Graph):
        data, options = data.gather(), {"directed": data.directed}
    elif are_whole and parts.left_out and not reading.names:
        raise InputError(f"Each table of the graph has its own min_weight. Give {what} as a Graph, read likewise.")
    else:
        options = _options(data, like, are_whole) | flags
    if (read := edges_like(data, like, what, continues=True, **options)) is None:
        return None
    require_types(like.nodes, read, what)
    nodes, rows, light = read.nodes, _edge_list(read.parts), _left_out(read.parts)
    if isinstance(data, Graph) and read is not data and (lost := data.parts.left_out):  # it was read again, as a table
        more = edges_like(with_arcs(data, lost, 1), like, what, weight=None, directed=data.directed) or read
        nodes, own, theirs = nodes.union(more.nodes)
        rows, light = _moved(rows, own, read.directed), _moved(_edge_list(more.parts), theirs, read.directed)
    for role, column in zip(DETAILS, rows[1:], strict=False) if are_whole and len(rows.keys) else ():
        if column is None and (role in reading.names or (role == "relation" and like.relations)):
            raise InputError(
                f"{what} has no {role}s, but the graph that was fitted has them. Give it the column "
                f"{reading.names.get(role) or role!r}."
            )
    names = read.parts.edges.names if read.parts.edges else []
    if not (isinstance(data, Graph) and data.parts.reading.selected):
        limit = reading.options.get("min_weight")
        if limit and rows.weights is not None and not reading.options.get("count_repeats"):
            light = EdgeList(np.append(light.keys, rows.keys[rows.weights < limit]))
            rows = rows.take(rows.weights >= limit)
        if reading.selected and parts.edges and rows.relations is not None:
            known = [*map(str, parts.edges.names)]  # with those that `select` left out
            if strange := [name for name in read.relations if str(name) not in known]:
                raise InputError(
                    f"{what} has the relation {first_ids(strange)}, which the graph never had. Its relations are "
                    f"{parts.edges.names[:20]}. Mend the spelling or leave those rows out. A new one needs a new fit."
                )
            factors = np.array([reading.selected.get(str(name), 0) for name in names])[rows.relations]
            rows = rows._replace(weights=factors * (1 if rows.weights is None else rows.weights)).take(factors > 0)
    if read.directed != like.directed:
        rows, light = (_turned(it, like.directed) for it in (rows, light))
    return _graph(nodes, rows, names, light, parts._replace(edges=read.parts.edges))


def _options(data: Any, like: Graph, are_whole: bool) -> dict[str, Any]:
    """A table's columns are found by the names that the graph's had, and a file's by the options that it was given."""
    reading, columns = like._parts.reading, column_names(data)
    options: dict[str, Any] = {"directed": like.directed} | reading.options
    is_named, places = any(not name.isdecimal() for name in columns), _places(data, reading.names)
    for role in ENDS + DETAILS:
        name, chosen = reading.names.get(role), options.pop(role, None)
        if name in columns and (role in DETAILS or {reading.names.get(end) for end in ENDS} <= columns):
            options[role] = name
        elif role in places:
            options[role] = places[role]
        elif chosen is not None and (isinstance(data, str | os.PathLike) or not (is_named or name)):
            options[role] = chosen
        elif role in DETAILS[:3] and name is None and (reading.names or (role == "weight" and not like.weighted)):
            options[role] = None
    if options.get("count_repeats") or options.get("weight", "auto") == "auto":  # judged later, if there are weights
        options.pop("min_weight", None)
    return options if are_whole else options | {"time": None}


def _places(data: Any, names: dict[str, str]) -> dict[str, int]:
    """Tuples have no names. If they have a field for each of a table's columns, ends first, they are in its order."""
    row = data[0] if isinstance(data, list | tuple) and data else None
    is_alike = isinstance(row, list | tuple) and not hasattr(row, "_fields") and len(row) == len(names) > len(ENDS)
    if not (is_alike and all(names.values()) and tuple(names)[:2] == ENDS):
        return {}
    return {role: place for place, role in enumerate(names)}


def grown(nodes: NodeIndex, more: NodeIndex, what: str) -> NodeIndex:
    """Both sets, in which every old id must keep its spelling."""
    both = nodes.union(more)[0]
    if len(both) == len(nodes):
        return nodes
    if nodes.declared and both.types != nodes.types:
        raise InputError(f"{what} the types {list(more.types)}, and the model {list(nodes.types)}. Name them alike.")
    if both.is_spelled and nodes.hidden_types:
        shared = both.bare.filter(pd.Index(to_numpy(both.bare)).duplicated())
        raise InputError(
            f"{what} ids that would be on two sides, such as {first_ids(shared)}. Check the order of the "
            "columns. If it is meant, fit a graph that was read with bipartite=True, whose ids start with their side."
        )
    if both.ids.type != nodes.ids.type:  # every later list would have '7' in place of 7
        words = both.ids.filter(pc.invert(pc.match_substring_regex(both.ids, r"^(0|-?[1-9]\d{0,17})$")))
        raise InputError(
            f"The model's ids are integers, and new ones such as {first_ids(words)} are not. Mend those, or fit a "
            "graph that was read with id_type='string'."
        )
    return both


def joined(graph: Graph, more: Graph | None, nodes: NodeIndex) -> Graph:
    """All the edges, among more `nodes`. `more` is from `rows_like`."""
    parts, reading = graph.parts, graph.parts.reading
    both = [(it.parts, nodes.match(it.nodes)) for it in (graph, more) if it]
    lists = [_moved(_edge_list(own), at, parts.directed) for own, at in both]
    light = EdgeList.joined([_moved(_left_out(own), at, parts.directed) for own, at in both])
    own_names = [own.edges.names if own.edges and graph.relations else [] for own, _ in both]
    by_text = {str(name): name for own in own_names[::-1] for name in own}
    names = sorted(by_text.values()) if len({*map(type, by_text.values())}) == 1 else sorted(by_text)
    for at, (rows, own) in enumerate(zip(lists, own_names, strict=True)):
        codes = pd.Index([*map(str, names)]).get_indexer([*map(str, own)]).astype(np.uint16)
        times = np.full(len(rows.keys), NO_TIME) if rows.times is None else rows.times
        lists[at] = rows._replace(
            relations=codes[rows.relations] if names else None, times=None if lists[0].times is None else times
        )
    rows = EdgeList.joined(lists).merged()[0]
    factors = np.array([(reading.selected or {}).get(str(name), 1) for name in names])
    if reading.options.get("count_repeats") and (limit := reading.options.get("min_weight")) and graph.weighted:
        assert rows.weights is not None
        # The limit came before `select` and its factors.
        counts = np.round(rows.weights / factors[rows.relations], 9) if reading.selected else rows.weights
        totals = sum_runs(counts, starts := run_starts(rows.keys))[np.cumsum(starts) - 1]
        is_kept = (totals >= limit) | np.isin(rows.keys, lists[0].keys)
        rows, light = rows.take(is_kept), EdgeList(np.append(light.keys, rows.keys[~is_kept]))
    if reading.selected and reading.names and not ("weight" in reading.names or "count_repeats" in reading.options):
        rows = rows._replace(weights=factors[rows.relations])  # a repeated row still counts once
    return _graph(nodes, rows, names, light, parts)


def _graph(nodes: NodeIndex, rows: EdgeList, names: list[Any], light: EdgeList, like: Parts) -> Graph:
    def arcs(edges: EdgeShards, weighted: bool) -> tuple[Any, int]:
        return arcs_of(edges, len(nodes), like.directed, weighted, in_memory=True)

    weights = np.ones(len(rows.keys)) if rows.weights is None else rows.weights
    edges = EdgeShards.here(rows._replace(weights=weights if like.adjacency.weighted else None).merged()[0], names)
    adjacency, pairs = arcs(edges, like.adjacency.weighted)
    if np.isinf(adjacency.max_weight()):
        raise InputError("The weights of a repeated edge add up to infinity. Scale the weights down.")
    left_out = arcs(EdgeShards.here(light, []), False)[0] if len(light.keys) else None
    end_types = tuple(ends for ends in like.end_types if {*ends} <= {*nodes.types})
    details = end_types, like.edges and edges, left_out, like.reading
    return Graph(Parts(nodes, adjacency, like.directed, pairs, None, *details).settled())


def _edge_list(parts: Parts) -> EdgeList:
    return parts.edges.gather() if parts.edges else _listed(parts.adjacency, parts.directed)


def _left_out(parts: Parts) -> EdgeList:
    return _listed(parts.left_out, parts.directed) if parts.left_out else EdgeList(_NO_KEYS)


def _listed(arcs: Any, directed: bool) -> EdgeList:
    assert isinstance(arcs, Adjacency)
    rows = EdgeList(pack(sources := arcs.sources(), arcs.targets), arcs.weights)
    return rows if directed else rows.take(sources <= arcs.targets)


def _moved(rows: EdgeList, positions: np.ndarray, directed: bool) -> EdgeList:
    ends = [positions.astype(np.int32)[it] for it in unpack(rows.keys)]
    return rows._replace(keys=pack(*ends) if directed else pack(np.minimum(*ends), np.maximum(*ends)))


def _turned(rows: EdgeList, directed: bool) -> EdgeList:
    """Arcs as edges or, if `directed`, each edge as two arcs."""
    sources, targets = unpack(rows.keys)
    if not directed:
        return rows._replace(keys=pack(np.minimum(sources, targets), np.maximum(sources, targets)))
    return EdgeList.joined([rows, rows._replace(keys=pack(targets, sources)).take(sources != targets)])
