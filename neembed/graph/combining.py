"""Graphs made from others: several on one set of nodes, or some relations of one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from neembed.base import checks
from neembed.base.edges import MAX_RELATIONS, NO_TIME, Edges
from neembed.base.errors import InputError
from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeList
from neembed.graph.nodes import NodeIndex
from neembed.graph.parts import Parts
from neembed.graph.shards import ArcShards
from neembed.graph.sorting import RunSource, arcs_of, sort_arcs, sort_edges


def on_nodes(graphs: Sequence[tuple[Parts, np.ndarray, str | None]], nodes: NodeIndex) -> Parts:
    """All their edges. Each comes with its nodes' positions among `nodes`, and a relation for edges that have none."""
    directed = any(parts.directed for parts, *_ in graphs)
    with ExitStack() as unless_done:
        arcs = _union([(parts.arcs, at) for parts, at, _ in graphs], len(nodes))
        result = Parts(nodes, arcs, directed, arcs.count_edges(directed))
        unless_done.callback(lambda: result.close())
        if light := [(ArcShards.of(parts.left_out), at) for parts, at, _ in graphs if parts.left_out]:
            result = result._replace(left_out=_union(light, len(nodes)))
        if any(parts.edges or name for parts, _, name in graphs):
            own_names = [(parts.edges and parts.edges.names) or [name] * bool(name) for parts, _, name in graphs]
            spell: Any = str if len({type(it) for own in own_names for it in own}) > 1 else lambda name: name
            names = sorted({spell(it) for own in own_names for it in own})
            if len(names) > MAX_RELATIONS:
                raise InputError(f"The tables have over {MAX_RELATIONS:,} relations in all. Leave some out.")
            has_times, sources = any(parts.edges and parts.edges.has_times for parts, *_ in graphs), []
            for (parts, at, _), own in zip(graphs, own_names, strict=True):
                codes = np.searchsorted(np.array(names, object), np.array([*map(spell, own)], object)).astype(np.uint16)
                how = at.astype(np.int32), codes, has_times, parts.directed, directed
                group = (parts.edges or parts.arcs).group
                sources.append(RunSource(group, _as_one_kind, how, 2 * parts.num_edges, undirected=not directed))
            result = result._replace(edges=sort_edges(sources, len(nodes), arcs.weighted, names)[0])
        unless_done.pop_all()
    return result.settled()


def selected(parts: Parts, relations: Any) -> Parts:
    """As `Graph.select` takes them."""
    known = {str(name): name for name in parts.relations}
    if not (parts.edges and known):
        raise InputError("This graph has no relations. Name their column with relation= when you read it.")
    if isinstance(relations, str) or not isinstance(relations, Iterable) or not len(list(relations)):
        raise InputError(f"relations must be a list of some of {list(known.values())[:20]}, not {relations!r:.60}.")
    factors, has_factors = np.zeros(len(parts.edges.names)), isinstance(relations, Mapping)
    for name in relations:
        if str(name) not in known:
            raise InputError(f"The graph has no relation {name!r}. Its relations are {list(known.values())[:20]}.")
        factor = (
            checks.number(f"The weight of {name!r}", relations[name], 0, 1e100) if isinstance(relations, Mapping) else 1
        )
        factors[parts.edges.names.index(known[str(name)])] = factor
    if not factors.any():
        raise InputError("The weights of the relations are all zero, which leaves no edge. Raise one.")
    with ExitStack() as unless_done:
        edges = unless_done.enter_context(closing(parts.edges.changed(_weighed, factors, has_factors)))
        arcs, pairs = arcs_of(edges, len(parts.nodes), parts.directed, has_factors or parts.adjacency.weighted)
        if np.isinf(unless_done.enter_context(closing(arcs)).max_weight()):
            raise InputError("A weight times its relation's is infinite. Scale them down.")
        left_out = parts.left_out and ArcShards.of(parts.left_out).detached(Adjacency._replace)
        unless_done.pop_all()
    before = parts.reading.selected or {}
    kept = {
        str(name): float(it) * before.get(str(name), 1) for name, it in zip(edges.names, factors, strict=True) if it
    }
    parts = parts._replace(reading=parts.reading._replace(selected=kept))
    return parts._replace(adjacency=arcs, num_pairs=pairs, edges=edges, left_out=left_out).settled()


def relation_arcs(parts: Parts, code: int, directed: bool, like: ArcShards) -> ArcShards:
    """Those of one relation, shared out as `like` is. Unless `directed`, they lead both ways."""
    assert parts.edges
    scale = 0.5 if parts.directed and not directed and like.weighted else 1  # two arcs may then add up
    source = RunSource(parts.edges.group, _of_relation, (code, scale), 2 * parts.edges.counts[code], not directed)
    return sort_arcs([source], like.num_nodes, like.weighted, like)[0]


def _union(parts: Sequence[tuple[ArcShards, np.ndarray]], num_nodes: int) -> ArcShards:
    """All these arcs, each part with its nodes' new positions. Weights add up, and all parts without count as one."""
    plain, weighted = ([part for part in parts if part[0].weighted == it] for it in (False, True))
    with ExitStack() as stack:
        if weighted and len(plain) > 1:
            plain = [(stack.enter_context(closing(_union(plain, num_nodes))), np.arange(num_nodes))]
        sources = [RunSource(arcs.group, _moved, (at,), arcs.num_arcs) for arcs, at in weighted + plain]
        return sort_arcs(sources, num_nodes, bool(weighted))[0]


def _moved(shard: Adjacency, positions: np.ndarray) -> Iterator[Edges]:
    positions = positions.astype(np.int32, copy=False)
    return (Edges(positions[sources], positions[targets], weights) for sources, targets, weights in shard.pieces())


def _of_relation(edges: EdgeList, code: int, scale: float) -> Iterator[Edges]:
    for piece in edges.pieces():
        sources, targets, weights = piece.take(np.flatnonzero(piece.relations == code))[:3]
        yield Edges(sources, targets, None if weights is None else np.maximum(weights * scale, 5e-324))


def _weighed(edges: EdgeList, factors: np.ndarray, has_factors: bool) -> EdgeList:
    if edges.relations is None:  # a shard without edges
        return edges
    weights = factors[edges.relations] * (1 if edges.weights is None else edges.weights)
    return (edges._replace(weights=weights) if has_factors else edges).take(weights > 0)


def _as_one_kind(
    shard: Adjacency | EdgeList,
    positions: np.ndarray,
    codes: np.ndarray,
    has_times: bool,
    was_directed: bool,
    directed: bool,
) -> Iterator[Edges]:
    """Its edges, with the nodes, the relations and the columns of the graph that they join."""
    for piece in shard.pieces():
        rows = Edges(*piece)
        if isinstance(shard, Adjacency) and not was_directed:
            rows = rows.take(rows.sources <= rows.targets)
        count = len(rows.sources)
        rows = Edges(
            positions[rows.sources],
            positions[rows.targets],
            rows.weights,
            (codes.repeat(count) if rows.relations is None else codes[rows.relations]) if len(codes) else None,
            np.full(count, NO_TIME) if has_times and rows.times is None else rows.times,
        )
        yield rows
        if directed and not was_directed:
            back = rows._replace(sources=rows.targets, targets=rows.sources)
            yield back.take(rows.sources != rows.targets)
