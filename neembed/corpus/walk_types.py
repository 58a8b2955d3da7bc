"""Walks that heed types and relations: along metapaths, or evenly among the neighbours' types."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neembed.base.digest import digest
from neembed.base.errors import InputError
from neembed.corpus.metapaths import Step, steps_of
from neembed.graph.adjacency import Adjacency
from neembed.graph.combining import relation_arcs
from neembed.graph.edge_list import EdgeList
from neembed.graph.nodes import NO_TYPE
from neembed.graph.parts import Parts
from neembed.graph.shards import ArcShards


class StepRows(NamedTuple):
    """A shard's arcs as the kernels take them."""

    runs: Adjacency  # a row for each set of arcs that a step may draw from
    offsets: np.ndarray  # those of `runs`, or the table of `even_walks`
    stride: int = 0


class Routes(NamedTuple):
    """Metapaths, end to end."""

    starts: np.ndarray  # nodes
    ends: np.ndarray  # of each metapath's starts
    first_steps: np.ndarray
    steps: np.ndarray  # rows of (shift, the next step). A step takes an arc of the row node + shift.

    def begin(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes and the steps that these starts stand for."""
        return self.starts[numbers], self.first_steps[self.ends.searchsorted(numbers, "right")]


class _Hop(NamedTuple):
    """A `Step` by numbers."""

    arcs: int  # 0 for the graph's, and then those of each relation that is named
    source: int
    target: int
    span: range  # from the first node of the source's type to the last


class TypedSteps:
    """Which steps a walk may take. The arcs of its relations are freed with `arcs`, which are those that walks follow.

    rows(shard, *beside) gives a shard's `StepRows`. Their tables take `sizes` bytes for each arc, and for each node.
    """

    def __init__(
        self, parts: Parts, arcs: ArcShards, metapaths: Any, directed: bool, light_loops: bool = False
    ) -> None:
        self._nodes, self._types = parts.nodes, list(parts.nodes.declared)
        named = zip(parts.edges.names, parts.edges.counts, strict=False) if parts.edges else ()
        relations = {str(name): code for code, (name, count) in enumerate(named) if count}
        if not (self._types or (relations and metapaths)):
            way_out = f"List some of its relations as a metapath, as in [{list(relations)[:2]}]"
            raise InputError(
                "These walks need types of node, and this graph has none. "
                f"{way_out if relations else 'Make it with Graph.from_relations (--relation)'}, or use DeepWalk."
            )
        self._codes = self._nodes.codes if self._types else np.full(arcs.num_nodes, NO_TYPE, np.int16)
        self.key, self._arcs, self.routes, self.num_starts = repr(metapaths), [arcs], None, arcs.num_nodes
        if metapaths is None:
            _, firsts, codes = np.unique(self._codes, return_index=True, return_inverse=True)
            ranks = firsts.argsort().argsort().astype(np.int16)[codes]  # so that arcs seldom have to move
            self._links: Callable[..., Any] = partial(_even_links, ranks)
            self.rows: Callable[..., StepRows] = partial(_even_rows, ranks)
            self.sizes = 8 * arcs.weighted, 8 * (len(self._types) + 2)
            return
        given = self._given(parts, directed)
        cycles = [steps_of(path, self._types, list(relations), given) for path in metapaths]
        used = list(dict.fromkeys([None, *(step.relation for cycle in cycles for step in cycle)]))
        for name in used[1:]:
            own = arcs.adopt(relation_arcs(parts, relations[str(name)], directed, like=arcs))
            self._arcs.append(own.with_light_loops() if light_loops else own)
        self._cycles = [[self._hop(step, used.index(step.relation)) for step in cycle] for cycle in cycles]
        hops = list(dict.fromkeys(hop for cycle in self._cycles for hop in cycle))
        self.rows, self._links = partial(_hop_rows, self._codes, hops), partial(_hop_links, self._codes, hops)
        self.routes = self._routes(hops)
        self.num_starts, rows = len(self.routes.starts), sum(len(hop.span) for hop in hops)
        copies = sum(self._arcs[at].num_arcs for at in {hop.arcs for hop in hops}) / arcs.num_arcs
        self.sizes = math.ceil(copies * (4 + 8 * arcs.weighted)), math.ceil(8 * rows / arcs.num_nodes)

    @property
    def beside(self) -> list[Any]:
        return [arcs.group.colocated() for arcs in self._arcs[1:]]

    def _given(self, parts: Parts, directed: bool) -> set[Step]:
        names: list[Any] = [*self._types, None]
        relations = [*map(str, parts.edges.names if parts.edges else ()), None]
        found = set().union(*(parts.edges or self._arcs[0]).group.map(_kinds_of_edges, self._codes, len(names)))
        steps = {Step(names[one], name, names[other]) for one, at, other in found for name in (relations[at], None)}
        return steps if directed else steps | {Step(*step[::-1]) for step in steps}

    def _hop(self, step: Step, arcs: int) -> _Hop:
        source, target = (NO_TYPE if name is None else self._types.index(name) for name in (step.source, step.target))
        nodes = np.flatnonzero(self._codes == source)
        return _Hop(arcs, source, target, range(nodes[0], nodes[-1] + 1))

    def _routes(self, hops: list[_Hop]) -> Routes:
        """A hop has a row for each node of its span, even of another type: a look-up would double a step's time."""
        ends = np.cumsum([len(hop.span) for hop in hops])
        shifts = {hop: end - hop.span.stop for hop, end in zip(hops, ends, strict=True)}
        firsts = np.cumsum([0, *map(len, self._cycles)])
        steps = [
            (shifts[hop], first + place % len(cycle))
            for cycle, first in zip(self._cycles, firsts, strict=False)
            for place, hop in enumerate(cycle, 1)
        ]
        starts = [np.flatnonzero(self._codes == cycle[0].source).astype(np.int32) for cycle in self._cycles]
        return Routes(np.concatenate(starts), np.cumsum(list(map(len, starts))), firsts, np.array(steps))

    def links(self) -> ArcShards:
        """The arcs as walks see them: only those that they may take, and the same weight for each run."""
        return self._arcs[0].changed(self._links, *self.beside)

    def fingerprint(self) -> str:
        """Of what decides the walks, beyond the ids and the graph's arcs."""
        types = "" if self._nodes.is_spelled else f"{self._types}{digest(self._codes)}"
        return types + "".join(arcs.fingerprint() for arcs in self._arcs[1:])

    def reach(self, length: int) -> tuple[int, int, list[tuple[int, str]]]:
        """The starts that can take a step, the nodes that a walk of two to `length` can hold, and the others.

        Of those, it counts the ones with edges, type by type, and says of which nodes they are.
        """
        everyone, starts = np.ones(len(self._codes), np.bool_), 0
        missed = np.logical_or(*self._arcs[0].ends_between(everyone, everyone))
        linked = int(np.count_nonzero(missed))
        for cycle in self._cycles:
            seen, nodes = np.zeros((len(cycle), len(missed)), np.bool_), self._codes == cycle[0].source
            for step in range(length - 1):
                hop = cycle[place := step % len(cycle)]
                sources, targets = self._arcs[hop.arcs].ends_between(nodes, self._codes == hop.target)
                starts += 0 if step else int(np.count_nonzero(sources))
                missed &= ~(sources | targets)
                if not (nodes := targets & ~seen[place]).any():
                    break
                seen[place] |= nodes
        others = []
        for code in np.unique(self._codes[missed]):
            own, kind = self._codes == code, "nodes" if code == NO_TYPE else f"of type {self._types[code]!r}"
            others.append((int(np.count_nonzero(missed & own)), f"the {np.count_nonzero(own):,} {kind}"))
        return starts, linked - int(np.count_nonzero(missed)), others


def _kinds_of_edges(shard: Adjacency | EdgeList, codes: np.ndarray, types: int) -> set[tuple[int, int, int]]:
    """The source's type, the relation or -1, and the target's type, of each."""
    found, codes = set[tuple[int, int, int]](), codes.astype(np.int64) % types
    for sources, targets, _, *more in shard.pieces():
        relations = np.asarray(more[0], np.int64) if more and more[0] is not None else -1
        for kind in np.unique((relations * types + codes[sources]) * types + codes[targets]).tolist():
            found.add((kind // types % types, kind // types**2, kind % types))
    return found


def _hop_arcs(codes: np.ndarray, hops: list[_Hop], shards: Sequence[Adjacency]) -> Iterator[Adjacency]:
    """For each hop, the rows of its span."""
    for hop in hops:
        nodes = np.arange(hop.span.start, hop.span.stop)
        rows = shards[hop.arcs].rows_of(nodes)
        yield rows.without((codes[nodes] != hop.source).repeat(rows.degrees()) | (codes[rows.targets] != hop.target))


def _hop_rows(codes: np.ndarray, hops: list[_Hop], *shards: Adjacency) -> StepRows:
    runs = Adjacency.stacked(list(_hop_arcs(codes, hops, shards)))
    return StepRows(runs, runs.offsets)


def _hop_links(codes: np.ndarray, hops: list[_Hop], *shards: Adjacency) -> Adjacency:
    matrices = (
        Adjacency(np.pad(runs.offsets, (hop.span.start, len(codes) - hop.span.stop), "edge"), *runs[1:]).matrix(
            _shares(runs)
        )
        for hop, runs in zip(hops, _hop_arcs(codes, hops, shards), strict=True)
    )
    total = sum(matrices, next(matrices))
    return Adjacency(total.indptr.astype(np.int64), total.indices.astype(np.int32, copy=False), total.data)


def _by_type(ranks: np.ndarray, shard: Adjacency) -> tuple[Adjacency, Any]:
    """A row for each node's arcs to each type, and the order in which that has the shard's arcs."""
    leads_to, order = ranks[shard.targets], slice(None)
    starts_run = np.zeros(len(leads_to) + 1, np.bool_)
    starts_run[shard.offsets] = True
    if np.any((leads_to[1:] < leads_to[:-1]) & ~starts_run[1:-1]):
        leads_to = leads_to[order := np.lexsort((leads_to, shard.sources()))]  # type: ignore[assignment]
    starts_run[1:-1] |= leads_to[1:] != leads_to[:-1]
    weights = None if shard.weights is None else shard.weights[order]
    return Adjacency(np.flatnonzero(starts_run), shard.targets[order], weights), order


def _even_rows(ranks: np.ndarray, shard: Adjacency) -> StepRows:
    runs = _by_type(ranks, shard)[0]
    firsts = runs.offsets.searchsorted(shard.offsets)
    counts = np.diff(firsts)
    table = np.empty((len(counts), counts.max() + 2), np.int64)
    table[:, 0] = counts
    for place in range(table.shape[1] - 1):
        table[:, place + 1] = runs.offsets[firsts[:-1] + np.minimum(place, counts)]
    return StepRows(runs, table.reshape(-1), table.shape[1])


def _even_links(ranks: np.ndarray, shard: Adjacency) -> Adjacency:
    (runs, order), shares = _by_type(ranks, shard), np.empty(len(shard.targets))
    shares[order] = _shares(runs)
    return shard._replace(weights=shares)


def _shares(runs: Adjacency) -> np.ndarray:
    """Each arc's of its row's weight."""
    sizes, weights = runs.degrees(), runs.weights
    firsts, sizes = runs.offsets[:-1][sizes > 0], sizes[sizes > 0]
    shares = np.ones(sizes.sum()) if weights is None else weights / np.maximum.reduceat(weights, firsts).repeat(sizes)
    return shares / np.add.reduceat(shares, firsts).repeat(sizes)
