"""Walks on a graph's shards. One shard makes whole walks. Several are asked for each step of a batch of walkers.

Every random number follows from the walk and the step, and both ways share their kernels' steps, so they agree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neembed.corpus.walk_types import StepRows
from neembed.graph.adjacency import Adjacency
from neembed.graph.shards import ByNode, runs_of
from neembed.kernels import steps, walks
from neembed.kernels.alias import alias_tables
from neembed.kernels.walks import Arcs
from neembed.table.shard import plain

Factors = tuple[float, float, float]  # node2vec's, for the arcs back, near and far
Route = tuple[np.ndarray, np.ndarray]  # each walk's first step, and the `steps` of `Routes`

_PROPOSALS_AT_ONCE = 2**21
_NO_ALIASES, _NO_WEIGHTS = np.empty((0, 2), np.uint32), np.empty(0)


class Turn(NamedTuple):
    """Which step it is, of the walks from number `first` on."""

    key: np.uint64
    first: int
    step: int


class Stepper:
    """One shard's tables. In its methods, `lanes` say which walks of the batch are meant."""

    def __init__(
        self, shard: Adjacency, factors: Factors | None, rows: Callable[..., StepRows] | None, *beside: Adjacency
    ) -> None:
        self._factors, self._largest_degree = factors, int(shard.degrees().max(initial=0))
        shard, offsets, self._stride = rows(shard, *beside) if rows else StepRows(shard, shard.offsets)
        aliases, running = _NO_ALIASES, _NO_WEIGHTS
        if shard.weights is not None:
            aliases = alias_tables(shard.weights, shard.offsets)
            if factors:
                running = np.empty(len(shard.weights))
                walks.running_weights(shard.weights, offsets, running)
        self._arcs = Arcs(offsets, shard.targets, aliases, running)

    def walk(self, starts: np.ndarray, turn: Turn, length: int, route: Route | None) -> np.ndarray:
        made = np.empty((len(starts), length), np.int32)
        common = self._arcs, plain(starts), turn.first, turn.key, made
        if route:
            walks.metapath_walks(*common, *map(plain, route))
        elif self._stride:
            walks.even_walks(*common, self._stride)
        elif self._factors:
            walks.node2vec_walks(*common, self._factors, np.empty(self._largest_degree, np.int32))
        else:
            walks.first_order_walks(*common)
        return made

    def step(self, rows: np.ndarray, lanes: np.ndarray, turn: Turn) -> np.ndarray:
        found = np.empty(len(rows), np.int32)
        steps.take_steps(self._arcs, rows.astype(np.int64), plain(lanes), *turn, self._stride, found)
        return found

    def degrees_of(self, nodes: np.ndarray) -> np.ndarray:
        return self._plain().degrees_of(nodes).astype(np.int32)

    def rows_of(self, nodes: np.ndarray) -> Adjacency:
        return self._plain().rows_of(nodes)

    def has_arcs(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        found = np.empty(len(sources), np.bool_)
        steps.find_arcs(self._arcs, plain(sources), plain(targets), found)
        return found

    def propose(self, walkers: np.ndarray, turn: Turn, trials: range) -> np.ndarray:
        proposals = np.zeros((len(walkers), len(trials)), np.int64)
        steps.propose_steps(self._arcs, plain(walkers), *turn, self._factors, trials.start, proposals)
        return proposals

    def step_exactly(self, walkers: np.ndarray, common: Adjacency, turn: Turn) -> np.ndarray:
        near = Arcs(plain(common.offsets), plain(common.targets), _NO_ALIASES, _NO_WEIGHTS)
        found, scratch = np.empty(len(walkers), np.int32), np.empty(self._largest_degree, np.int32)
        steps.take_exact_steps(self._arcs, near, plain(walkers), *turn, self._factors, scratch, found)
        return found

    def _plain(self) -> Adjacency:
        return Adjacency(self._arcs.offsets, self._arcs.targets, None)


def walk_in_steps(
    shards: ByNode[Stepper], starts: np.ndarray, turn: Turn, length: int, is_biased: bool, route: Route | None
) -> np.ndarray:
    """What `Stepper.walk` would give on the whole graph."""
    made, lanes = np.full((length, len(starts)), -1, np.int32), np.arange(len(starts), dtype=np.int32)
    made[0] = nodes = starts.astype(np.int32)
    degrees = np.zeros(len(starts), np.int32)
    for step in range(1, length):
        turn = turn._replace(step=step)
        if is_biased:
            before, degrees[lanes] = degrees[lanes], shards.values(Stepper.degrees_of, nodes, [nodes])
            walkers = np.column_stack([lanes, made[step - 2, lanes], nodes, before, degrees[lanes]])
            nodes = _biased_step(shards, walkers, turn)
        elif route:
            places, table = route
            shifts, places[lanes] = table[places[lanes]].T
            nodes = shards.values(Stepper.step, nodes, [nodes + shifts, lanes], turn)
        else:
            nodes = shards.values(Stepper.step, nodes, [nodes, lanes], turn)
        if nodes.min() < 0:
            lanes, nodes = lanes[nodes >= 0], nodes[nodes >= 0]
        if not len(lanes):
            break
        made[step, lanes] = nodes
    return np.ascontiguousarray(made.T)


def _biased_step(shards: ByNode[Stepper], walkers: np.ndarray, turn: Turn) -> np.ndarray:
    """A walker is a row of (lane, previous node, node, and the degrees of those two). At the first step one is 0."""
    lanes, previous, nodes, before, degrees = walkers.T
    found, trials = np.full(len(walkers), -1, np.int32), range(4)
    if (is_plain := (before == 0) | (degrees < 2)).any():
        found[is_plain] = shards.values(Stepper.step, nodes[is_plain], [nodes[is_plain], lanes[is_plain]], turn)
    max_trials, waiting = walks.MIN_TRIALS + np.minimum(before, degrees), np.flatnonzero(~is_plain)
    while len(trying := waiting[max_trials[waiting] > trials.start]):
        # The node's owner proposes, and the previous node's says which of the proposals are near.
        targets, verdicts = np.divmod(shards.values(Stepper.propose, nodes[trying], [walkers[trying]], turn, trials), 4)
        accepted, doubtful = verdicts == walks.ACCEPT, np.nonzero((verdicts > 0) & (verdicts < walks.ACCEPT))
        sources = previous[trying[doubtful[0]]]
        is_near = shards.values(Stepper.has_arcs, sources, [sources, targets[doubtful].astype(np.int32)])
        accepted[doubtful] = is_near == (verdicts[doubtful] == walks.IF_NEAR)
        has_one = accepted.any(axis=1)
        found[trying[has_one]] = targets[has_one, accepted[has_one].argmax(axis=1)]
        waiting = waiting[found[waiting] < 0]
        trials = range(trials.stop, trials.stop + min(2 * len(trials), 1 + _PROPOSALS_AT_ONCE // (1 + len(waiting))))
    for run in runs_of(max_trials[waiting], _PROPOSALS_AT_ONCE) if len(waiting) else ():
        found[waiting[run]] = _exact_step(shards, walkers[waiting[run]], turn)
    return found


@dataclass
class _Lists:
    """It is indexed as an array is."""

    arcs: Adjacency

    def __getitem__(self, rows: np.ndarray) -> Adjacency:
        return self.arcs.rows_of(rows)


def _exact_step(shards: ByNode[Stepper], walkers: np.ndarray, turn: Turn) -> np.ndarray:
    """It needs the neighbours that the two nodes share. Only the shorter list travels, so a hub's never does."""
    _, previous, nodes, before, degrees = walkers.T
    shorter, longer = np.where(degrees <= before, [nodes, previous], [previous, nodes])
    lists = shards.rows_of(shorter, Stepper.rows_of)
    others = longer[lists.sources()]
    common = lists.without(~shards.values(Stepper.has_arcs, others, [others, lists.targets]))
    return shards.values(Stepper.step_exactly, nodes, [walkers, _Lists(common)], turn)
