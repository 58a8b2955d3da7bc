"""Random walks on a graph, as a bag for users and as a corpus for training."""

import math
import sys
import threading
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise
from typing import Any, Literal

import dask
import dask.bag
import numpy as np

from neembed.base import checks
from neembed.base.errors import InputError, WorkerLost
from neembed.base.threads import Pool
from neembed.corpus.bags import Broadcast, bag_of_calls, held_as, threaded_bag
from neembed.corpus.metapaths import checked_metapaths
from neembed.corpus.stepping import Stepper, Turn, walk_in_steps
from neembed.corpus.walk_types import TypedSteps
from neembed.corpus.windows import (
    Ragged,
    WindowExpander,
    expected_pairs,
    keep_chances,
    most_blocks,
    token_bytes_per_pair,
)
from neembed.graph import Graph, require_graph
from neembed.graph.shards import ArcShards
from neembed.kernels.streams import permute, stream_key
from neembed.kernels.walks import join_walks
from neembed.kernels.windows import count_tokens
from neembed.table import slice_of
from neembed.table.shard import plain
from neembed.training.grid import Grid
from neembed.training.interface import Corpus, Feed

MAX_WALKS = 10**9  # from each node
MAX_WALK_LENGTH = 10**7
MAX_STEPS = 10**9  # of all the walks from one node
_PART_TOKENS = 2**14, 2**19  # the least and the most
_PROBE_LENGTH, _FEW_VISITS, _MAX_STARVED_SHARE = 40, 2, 0.05


def checked_bias(name: str, value: Any) -> float:
    """node2vec's p or q."""
    return checks.number(name, value, 1e-12, 1e12)


def check_steps(num_walks: int, walk_length: int) -> None:
    if num_walks * walk_length > MAX_STEPS:
        raise InputError(
            f"num_walks times walk_length is {num_walks * walk_length:,}, but the limit is {MAX_STEPS:,}. num_walks "
            "counts the walks from each node, not those of the whole graph. Lower one of them."
        )


def stepped_tokens(num_nodes: int, shards: int) -> int:
    """The least in a run of walks that take their steps together, each of which costs a message to every shard."""
    return max(2**21, min(2**19 * shards, num_nodes))


class Walker:
    """Makes any run of a graph's walks. Each pass of `num_starts` walks takes every start once, in a new order.

    It pickles with a whole graph's tables, or with the address of a partitioned one's.
    """

    def __init__(
        self, arcs: ArcShards, length: int, p: float, q: float, seed: int, steps: TypedSteps | None = None
    ) -> None:
        self.num_nodes, self.length, self._seed = arcs.num_nodes, length, seed
        self.num_starts = steps.num_starts if steps else self.num_nodes
        factors = None if p == q == 1 else (1 / p, 1.0, 1 / q)
        self._is_biased, self._routes = bool(factors), steps.routes if steps else None
        table_bytes = arcs.weighted * (16 if factors else 8)
        per_arc, per_node = steps.sizes if steps else (table_bytes, 0)
        how = (factors, steps.rows, *steps.beside) if steps else (factors, None)
        key = factors, steps and steps.key
        self._shards = arcs.derive_once(key, Stepper, *how, bytes_per_arc=per_arc, bytes_per_node=per_node)
        self._bytes = arcs.bytes_copied(max(per_arc, 4 + table_bytes), max(per_node, 8))
        self._is_in_steps = len(arcs.group.workers) > 1
        least = stepped_tokens(self.num_nodes, len(arcs.group.workers))
        self._run_tokens = (least, 2 * least) if self._is_in_steps else _PART_TOKENS

    def __sizeof__(self) -> int:
        return self._bytes

    def walk(self, numbers: range) -> Ragged:
        starts, turn = np.arange(numbers.start, numbers.stop), Turn(stream_key(self._seed, "walks"), numbers.start, 0)
        permute(starts, self.num_starts, stream_key(self._seed, "starts"))
        route = None
        if self._routes:
            starts, first_steps = self._routes.begin(starts)
            route = first_steps, self._routes.steps
        if self._is_in_steps and len(starts):
            walks = walk_in_steps(self._shards, starts, turn, self.length, self._is_biased, route)
        else:
            walks = plain(*self._shards.group.ask(Stepper.walk, {0: (starts, turn, self.length, route)}))
        tokens, offsets = walks.reshape(-1), np.empty(len(numbers) + 1, np.int64)
        join_walks(walks, tokens, offsets)
        return Ragged(tokens if offsets[-1] == len(tokens) else tokens[: offsets[-1]].copy(), offsets)

    def split(self, numbers: range, wanted: int = 1) -> list[range]:
        """Runs of a handy size: a multiple of `wanted` of them, unless they would be tiny."""
        tokens, (least, most) = len(numbers) * self.length, self._run_tokens
        count = -(-tokens // (most * wanted)) * wanted
        count = max(1, min(count, tokens // least, len(numbers)))
        runs = (slice_of(len(numbers), index, count) for index in range(count))
        return [numbers[run.start : run.stop] for run in runs]


def checked_walker(
    graph: Graph,
    num_walks: int = 10,
    walk_length: int = 80,
    p: float = 1.0,
    q: float = 1.0,
    seed: int = 0,
    metapaths: Any = None,
) -> tuple[Walker, range]:
    """A walker for a user's parameters, and the numbers of its walks."""
    require_graph(graph, "random_walks")
    num_walks = checks.whole_number("num_walks", num_walks, 1, MAX_WALKS)
    length = checks.whole_number("walk_length", walk_length, 1, MAX_WALK_LENGTH)
    check_steps(num_walks, length)
    p, q, seed = checked_bias("p", p), checked_bias("q", q), checks.whole_number("seed", seed, 0)
    arcs, steps = ArcShards.of((parts := graph.parts).adjacency), None
    is_even = isinstance(metapaths, str) and metapaths == "even"
    with arcs.scope() as own:  # a relation's arcs are needed only to make the walker
        if graph.node_types if is_even else metapaths is not None:
            if not p == q == 1:
                raise InputError("Walks with metapaths take no p or q. Leave out one or the other.")
            metapaths = None if is_even else checked_metapaths('metapaths, unless it is None or "even",', metapaths)
            steps = TypedSteps(parts, own, metapaths, graph.directed)
        walker = Walker(arcs, length, p, q, seed, steps)
    return walker, range(walker.num_starts * num_walks)


def random_walks(
    graph: Graph,
    *,
    num_walks: int = 10,
    walk_length: int = 80,
    p: float = 1.0,
    q: float = 1.0,
    seed: int = 0,
    metapaths: Sequence[Sequence[str]] | Literal["even"] | None = None,
) -> dask.bag.Bag:
    """A lazy bag of `num_walks` walks from each node. Each is a list of at most `walk_length` ids.

    A step follows an edge by its weight. After a step t -> v, that weight is multiplied by 1/p for the edge back to t,
    and by 1/q for one to a node that t has no edge to. A walk ends at a dead end. These are the walks that `DeepWalk`
    and `Node2Vec` train on, given the same parameters, unless those have to lighten self loops or ignore direction.

    They ignore types and relations unless `metapaths` is given: a list of them as `MetaPath2Vec` takes it, or `"even"`
    for an even pick among the neighbours' types. Then they are the walks of `MetaPath2Vec`.
    """
    walker, numbers = checked_walker(graph, num_walks, walk_length, p, q, seed, metapaths)
    shared_walker, shared_ids = dask.delayed(walker, traverse=False), dask.delayed(graph.ids, traverse=False)
    return threaded_bag(dask.delayed(_listed)(shared_walker, shared_ids, run) for run in walker.split(numbers))


def _listed(walker: Walker, ids: np.ndarray, numbers: range) -> list[list[Any]]:
    try:
        made = walker.walk(numbers)
    except WorkerLost:  # by now its address may be a sound worker's, whose shard was freed
        raise WorkerLost(
            "The graph of these walks has lost a worker, or was closed. Call random_walks again."
        ) from None
    if len(ids) < len(made.tokens):
        ids = ids.astype(object, copy=False)  # one int for each node, not for each step: a fifth of the memory
    names = ids[made.tokens].tolist()
    return [names[start:end] for start, end in pairwise(made.offsets.tolist())]


def _ragged(walker: str, numbers: range) -> list[Ragged]:
    return [held_as(walker).walk(numbers)]


def _count_walks(
    _shard: Any, walker: Walker, window: int, threads: int | None, walks: range
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each node's visits, whether one of them is in a pair, and the pairs."""
    (counts, alone), lock = np.zeros((2, walker.num_nodes), np.int64), threading.Lock()

    def count(numbers: range) -> int:
        made = walker.walk(numbers)
        lengths = np.diff(made.offsets)
        with lock:
            count_tokens(made.tokens, counts)
            count_tokens(made.tokens[made.offsets[:-1][lengths == 1]], alone)
        return expected_pairs(lengths, window)

    with closing(Pool(threads)) as pool:
        pairs = sum(pool.map(count, walker.split(walks, wanted=4)))
    return counts.astype(np.min_scalar_type(counts.max())), counts > alone, pairs


def _count_visits(
    arcs: ArcShards, walker: Walker, walks: int, window: int, threads: int | None
) -> tuple[np.ndarray, int]:
    """How often the first walks visit each node, and the pairs that they hold."""
    counts, is_paired = np.zeros(arcs.num_nodes, np.int64), np.zeros(arcs.num_nodes, np.bool_)
    pairs, shards = 0, len(arcs.group.workers)
    shares = [slice_of(walks, shard, shards) for shard in range(shards)]
    for own in arcs.results(_count_walks, walker, window, threads, each=shares):
        np.add(counts, own[0], out=counts, casting="unsafe")
        is_paired, pairs = is_paired | own[1], pairs + own[2]
    # A node seen only as its own one-node walk is in no pair, so drawing it as a negative would teach nothing.
    return counts * is_paired, pairs


def direction_starves(arcs: ArcShards, threads: int | None) -> bool:
    """Whether walks along the arcs leave many nodes with few pairs, as they end early or are caught in a few cycles."""
    with arcs.scope() as own:
        visits, _ = _count_visits(own, Walker(own, _PROBE_LENGTH, 1, 1, seed=0), own.num_nodes, 1, threads)
    everyone = np.ones(arcs.num_nodes, np.bool_)
    is_linked = arcs.ends_between(everyone, everyone).any(axis=0)
    return bool(np.mean(visits[is_linked] <= _FEW_VISITS) > _MAX_STARVED_SHARE)


class WalkCorpus(Corpus):
    """`num_walks` walks from each start, the same ones in every epoch. They are made anew, never stored."""

    def __init__(
        self,
        arcs: ArcShards,
        walker: Walker,
        num_walks: int,
        epochs: int,
        window: int,
        sample: float,
        threads: int | None,
    ) -> None:
        self._walker, self._window, self._walks_per_epoch = walker, window, walker.num_starts * num_walks
        passes = min(num_walks, -(-walker.num_nodes // walker.num_starts))  # a metapath may have few starts
        counts, pairs = _count_visits(arcs, walker, passes * walker.num_starts, window, threads)
        chances = keep_chances(counts, sample)
        self._keep_chances = chances if sample else np.empty(0)
        self.counts = counts * chances
        self.examples = math.ceil(pairs * num_walks * epochs * math.fsum(self.counts) / max(passes * counts.sum(), 1))
        tokens = max(int(counts.sum()) // passes, walker.num_starts) * num_walks * epochs
        self.bytes_on_all, self.held_bytes = token_bytes_per_pair(tokens, self.examples), sys.getsizeof(walker)
        self.max_episodes, self.max_blocks = self._walks_per_epoch * epochs, most_blocks(counts)

    def feed(self, grid: Grid) -> Feed:
        walker, per_epoch = Broadcast(self._walker), self._walks_per_epoch

        def bag(episode: int, threads: int) -> dask.bag.Bag:
            numbers, runs = grid.episodes.part_of(self.max_episodes, episode), []
            for start in range(numbers.start - numbers.start % per_epoch, numbers.stop, per_epoch):
                in_epoch = range(max(numbers.start - start, 0), min(numbers.stop - start, per_epoch))
                runs += self._walker.split(in_epoch, threads)
            return bag_of_calls(_ragged, ((walker.name, run) for run in runs))

        return Feed(bag, WindowExpander(grid, self._window, self._keep_chances), walker)
